"""The study's cache of replies, so that none is asked for twice.

Its keys hold nothing of cogsmith's code, and must stay readable in later releases.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cogsmith.llm.interface import LLMSettings
from cogsmith.storage import (
    STUDIES,
    fingerprint,
    read_record,
    study_root,
    work_folder,
    write_record,
)

Record = dict[str, Any]

SETTINGS_FILE = "settings.json"  # beside the replies; its `llm` and `server` say who gave them
REPLIES_FORMAT = 2  # of that file and of each reply. Version 1 does not say what was sent, or where


@dataclass(frozen=True)
class Cache:
    """One LLM's share of it. A record goes by the `path` that it has in a result's folder, whose
    name stands for the seed."""

    settings: LLMSettings
    server: str | None

    def recall(self, path: Path, asked: dict[str, str] | None) -> Record | None:
        cached = self._file(path, asked)
        return read_record(cached, REPLIES_FORMAT) if cached and cached.exists() else None

    def keep(self, path: Path, record: Record, replaces: bool = False) -> None:
        """Not a request that failed: the server may be to blame, so it is made again."""
        cached = self._file(path, record.get("request"))
        is_failure = record.get("reply", {}).get("error")
        if cached and not is_failure and (replaces or not cached.exists()):
            write_record(cached, record, REPLIES_FORMAT)

    def take_in(self, folder: Path) -> None:
        for path in [*folder.glob("replies/[!.]*.json"), *folder.glob("token_counts/[!.]*.json")]:
            self.keep(path.relative_to(folder), read_record(path, REPLIES_FORMAT))

    def _file(self, path: Path, asked: dict[str, str] | None) -> Path | None:
        settings = self.settings
        if settings.backend == "replay":
            return None
        limits: list[Any] = [settings.context]
        if asked:
            limits = [settings.temperature, settings.max_tokens]
            limits += [self.server, settings.options] if self.server or settings.options else []
        key = fingerprint(settings.backend, settings.model, limits, path.name, asked)
        study = study_root().resolve()
        if study.parent.name == STUDIES.name and (study.parents[1] / "params.yaml").is_file():
            study = study.parents[1]  # `run --profile controls` repeats the searches of its maker
        return work_folder(study) / "llm" / f"{key}.json"


def read_settings(folder: Path) -> Record:
    return read_record(folder / SETTINGS_FILE, REPLIES_FORMAT)


def cache_replies_in(outputs: Path) -> None:
    """Of every search and control at or below this folder, which another machine may have run."""
    for path in outputs.rglob(SETTINGS_FILE):
        if (path.parent / "replies").is_dir():
            stored = read_settings(path.parent)
            Cache(LLMSettings.parse(stored["llm"], path), stored.get("server")).take_in(path.parent)
