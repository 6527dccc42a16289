"""What a study remembers in git: who is in which split, and each scoring of a test split."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from typing import Any

from filelock import FileLock

from cogsmith.console import warn
from cogsmith.errors import CogsmithError
from cogsmith.storage import fingerprint, read_record, work_folder, write_record
from cogsmith.tasks.splits import SPLITS

SPLITS_FOLDER = Path("splits")
SCORINGS_FOLDER = Path("scorings")
_IN_ORDER: dict[str, Any] = {"seed": None, "stratify": []}


def splits_file(name: str) -> Path:
    return SPLITS_FOLDER / f"{name}.json"


def is_study(folder: Path) -> bool:
    pipeline = folder / "dvc.yaml"
    return (
        (folder / "params.yaml").is_file()
        and pipeline.is_file()
        and b"cogsmith" in pipeline.read_bytes()
    )


@dataclass(frozen=True)
class Ledger:
    """For one task or dataset of a study."""

    study: Path
    name: str

    @classmethod
    def of_task_file(cls, path: Path) -> "Ledger | None":
        if not (study := next(filter(is_study, path.resolve().parents), None)):
            return None
        inside = path.resolve().relative_to(study)
        is_listed = inside.parent.name == "tasks" and len(inside.parts) == 2
        return cls(study, inside.stem if is_listed else "--".join(inside.parts))

    @property
    def path(self) -> Path:
        return self.study / splits_file(self.name)

    @contextmanager
    def locked(self) -> Iterator[None]:
        with FileLock(work_folder(self.study) / "splits.lock"):
            yield

    def method(self) -> dict[str, Any] | None:
        """By which the splits were drawn, if they have been."""
        return read_record(self.path).get("method", _IN_ORDER) if self.path.is_file() else None

    def frozen(self, method: Mapping[str, Any] | None = None) -> dict[str, str]:
        """Each id's split. `method` must be the one by which they were drawn."""
        if not self.path.is_file():
            return {}
        record = read_record(self.path)
        lists = [record.get(split) for split in SPLITS]
        if not all(isinstance(ids, list) for ids in lists):
            raise CogsmithError(f"{self.path} needs a list of ids for each of {', '.join(SPLITS)}.")
        assigned = {str(name): split for split in SPLITS for name in record[split]}
        if len(assigned) < sum(len(record[split]) for split in SPLITS):
            raise CogsmithError(f"{self.path} lists someone twice. Restore it with git.")
        if method and record.get("method", method) != method:
            raise CogsmithError(
                f"The splits in {splits_file(self.name)} were drawn with {record['method']}, and "
                "no one moves. Change `splits` back or, if no model has been chosen on them yet, "
                "delete that file to draw again."
            )
        return assigned

    def freeze(self, assigned: Mapping[str, str], method: Mapping[str, Any] | None) -> None:
        ids = {split: sorted(x for x in assigned if assigned[x] == split) for split in SPLITS}
        write_record(self.path, {"method": method, **ids} if method else ids)

    def record_scoring(self, by: str, models: Sequence[Any]) -> None:
        """Of these models, each with a name and a source. Only the first scoring is a clean test.
        Each has a file of its own, so that git can merge colleagues'."""
        now = datetime.now(UTC)
        record = {"name": self.name, "when": now.isoformat(timespec="seconds"), "by": by}
        sources = {model.name: model.source for model in models}
        scored = {"models": list(sources), "hash": fingerprint(sorted(set(sources.values())))}
        path = SCORINGS_FOLDER / f"{self.name}-{now:%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:6]}.json"
        write_record(self.study / path, {**record, **scored})
        if (count := sum(x["name"] == self.name for x in read_scorings(self.study))) > 1:
            warn(f"The test split of {self.name} has now been scored {count} times in this study.")


def read_scorings(study: Path) -> list[dict[str, Any]]:
    records = [read_record(path) for path in (study / SCORINGS_FOLDER).glob("[!.]*.json")]
    return sorted(records, key=lambda record: record["when"])


def repeated_scorings(study: Path) -> list[str]:
    """A line for each test split that was scored more than once."""
    lines = []
    by_name = sorted(read_scorings(study), key=lambda scoring: scoring["name"])
    for name, group in groupby(by_name, lambda scoring: scoring["name"]):
        if len(scorings := list(group)) > 1:
            n_sets = len({scoring["hash"] for scoring in scorings})
            models = "the same models" if n_sets == 1 else f"{n_sets} different sets of models"
            lines.append(
                f"The test split of {name} was scored {len(scorings)} times, with {models}, from "
                f"{scorings[0]['when'][:10]} on ({SCORINGS_FOLDER}/ lists them). Only the first "
                "was on data that no one had looked at."
            )
    return lines
