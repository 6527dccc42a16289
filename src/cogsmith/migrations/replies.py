"""Replies of version 1, which name no server, and whose default limit was 400 tokens."""

from pathlib import Path
from typing import Any

from cogsmith.llm.cache import Cache, Record
from cogsmith.llm.interface import SHORTEST_LIMIT, LLMSettings
from cogsmith.storage import WORK, fingerprint, study_root

_CODE = "8eed5b931bf1776b"  # it is part of the name of each folder of unfinished work


def earlier_reply(cache: Cache, path: Path, asked: dict[str, str]) -> Record | None:
    """The first server to ask is taken to be the one that answered."""
    settings = cache.settings
    earlier = Cache(settings.changed(max_tokens=settings.max_tokens or SHORTEST_LIMIT), None)
    unruled = {name: text for name, text in asked.items() if name != "rules"}  # as it kept them
    if not (record := earlier.recall(path, asked) or earlier.recall(path, unruled)):
        return None
    if record["reply"].get("truncated") and not settings.max_tokens:
        return None
    if cache.server and "taken_for" not in record:
        record["taken_for"] = cache.server
        earlier.keep(path, record, replaces=True)
    return record if record.get("taken_for") == cache.server else None


def as_version_1(settings: LLMSettings) -> dict[str, Any]:
    """Those that it had, and hashed."""
    names = {"backend", "model", "temperature", "max_tokens", "context", "token_budget"}
    return settings.model_dump(include=names)


def cache_version_1_replies(name: str, settings: LLMSettings, *key: Any) -> None:
    """They were kept in a folder for each piece of work, which only that work can name."""
    code = [*key, _CODE]
    for mark in (fingerprint(*code), fingerprint(code)):  # a search's, and a control's
        Cache(settings, None).take_in(study_root() / WORK / f"{name}-{mark}")
