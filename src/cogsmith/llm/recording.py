"""Keeps every reply: in the study's cache, so that none is asked for twice, and beside the result
that used it, for replay.

The cache's keys hold nothing of cogsmith's code, and must stay as they are in later releases.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from cogsmith.console import say
from cogsmith.errors import CogsmithError
from cogsmith.llm.interface import LLM, LLMSettings, Reply, Request
from cogsmith.storage import (
    STUDIES,
    WORK,
    fingerprint,
    read_record,
    study_root,
    work_folder,
    write_record,
)

SETTINGS_FILE = "settings.json"  # beside the replies; its `llm` says who gave them
# How a request travels does not change its reply.
TRANSPORT = {"timeout", "retries", "concurrency", "api_key_variable", "base_url", "device_map"}
_VERSION_1_CODE = "8eed5b931bf1776b"  # it was part of the name of each folder of unfinished work


class RecordedLLM:
    """Asks `llm` only for what the cache lacks. A replay is passed through."""

    def __init__(self, llm: LLM, settings: LLMSettings) -> None:
        self.llm = llm
        self.settings = settings
        self.used: dict[Path, dict[str, Any]] = {}  # records, by their path in a result's folder

    def context(self) -> int:
        return self._number(_count_path(Path(), None), self.llm.context)

    def count_tokens(self, text: str) -> int:
        return self._number(_count_path(Path(), text), lambda: self.llm.count_tokens(text))

    def complete(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        missing = []
        for index, request in enumerate(requests):
            path = _reply_path(Path(), request)
            asked = _as_asked(request)
            # Version 1 did not record a guide's rules.
            unruled = {name: text for name, text in asked.items() if name != "rules"}
            if record := self._recall(path, asked) or self._recall(path, unruled):
                yield index, Reply(**record["reply"])
            else:
                missing.append(index)
        for position, reply in self.llm.complete([requests[i] for i in missing]) if missing else ():
            request = requests[missing[position]]
            record = {"request": _as_asked(request), "reply": asdict(reply)}
            self._keep(_reply_path(Path(), request), record)
            yield missing[position], reply

    def save_to(self, folder: Path) -> None:
        for path, record in self.used.items():
            write_record(folder / path, record)

    def _number(self, path: Path, compute: Callable[[], int]) -> int:
        if not self._recall(path, None):
            self._keep(path, {"tokens": compute()})
        return int(self.used[path]["tokens"])

    def _recall(self, path: Path, asked: dict[str, str] | None) -> dict[str, Any] | None:
        cached = _cached_path(self.settings, path, asked)
        if not cached or not cached.exists():
            return None
        self.used[path] = read_record(cached)
        return self.used[path]

    def _keep(self, path: Path, record: dict[str, Any]) -> None:
        self.used[path] = record
        _cache(self.settings, path, record)


def cache_replies_in(outputs: Path) -> None:
    """Of every search and control at or below this folder, which another machine may have run."""
    for path in outputs.rglob(SETTINGS_FILE):
        if (path.parent / "replies").is_dir():
            cache_replies(path.parent, LLMSettings.parse(read_record(path)["llm"], path))


def cache_replies(folder: Path, settings: LLMSettings) -> None:
    for path in [*folder.glob("replies/[!.]*.json"), *folder.glob("token_counts/[!.]*.json")]:
        _cache(settings, path.relative_to(folder), read_record(path))


def cache_version_1_replies(name: str, settings: LLMSettings, *key: Any) -> None:
    """Version 1 kept them in a folder for each piece of work, which only that work can name."""
    code = [*key, _VERSION_1_CODE]
    for mark in (fingerprint(*code), fingerprint(code)):  # a search's, and a control's
        cache_replies(study_root() / WORK / f"{name}-{mark}", settings)


def _cache(settings: LLMSettings, path: Path, record: dict[str, Any]) -> None:
    cached = _cached_path(settings, path, record.get("request"))
    if cached and not cached.exists():
        write_record(cached, record)


def _cached_path(settings: LLMSettings, path: Path, asked: dict[str, str] | None) -> Path | None:
    """For the record that a result's folder has at `path`, whose name stands for the seed."""
    if settings.backend == "replay":
        return None
    limits = [settings.temperature, settings.max_tokens] if asked else [settings.context]
    key = fingerprint(settings.backend, settings.model, limits, path.name, asked)
    study = study_root().resolve()
    if study.parent.name == STUDIES.name and (study.parents[1] / "params.yaml").is_file():
        study = study.parents[1]  # `run --profile controls` repeats the searches of its maker
    return work_folder(study) / "llm" / f"{key}.json"


def _as_asked(request: Request) -> dict[str, str]:
    asked = {"system": request.system, "prompt": request.prompt, "prefill": request.prefill}
    return {**asked, "rules": request.rules} if request.rules else asked


class ReplayLLM:
    """Answers from a recorded search's folder, with no model."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.warned = folder, False

    def context(self) -> int:
        return int(read_record(_count_path(self.folder, None))["tokens"])

    def count_tokens(self, text: str) -> int:
        path = _count_path(self.folder, text)
        return int(read_record(path)["tokens"]) if path.exists() else 0

    def complete(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        for index, request in enumerate(requests):
            if not (path := _reply_path(self.folder, request)).exists():
                raise CogsmithError(
                    f"The replay has left the search recorded in {self.folder}, which never made "
                    "this request. Replay it on the same task and data."
                )
            record = read_record(path)
            if record["request"]["prompt"] != request.prompt and not self.warned:
                self.warned = True
                say(
                    "A prompt differs from the recorded one: the task, data or wording has changed."
                )
            yield index, Reply(**record["reply"])


def _reply_path(folder: Path, request: Request) -> Path:
    # Not keyed by the prompt, whose scores may differ in their last digit on another machine.
    return folder / "replies" / f"{fingerprint(request.seed, request.prefill)}.json"


def _count_path(folder: Path, text: str | None) -> Path:
    return folder / "token_counts" / f"{fingerprint(text)}.json"


def open_llm(settings: LLMSettings) -> LLM:
    """Nothing is loaded or contacted until it is needed."""
    if settings.backend == "replay":
        return ReplayLLM(Path(settings.model))
    if settings.backend == "none":
        raise CogsmithError("This needs an LLM. The back end `none` is for a search alone.")
    if settings.backend == "endpoint":
        from cogsmith.llm.endpoint import EndpointLLM

        return EndpointLLM(settings)
    from cogsmith.llm.local import LocalLLM

    return LocalLLM(settings)
