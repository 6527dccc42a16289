"""Atomic writes, versioned JSON records, and the hashes that key resumable work."""

import hashlib
import json
import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout

from cogsmith.console import say
from cogsmith.errors import CogsmithError

Stored = TypeVar("Stored")
RECORD_FORMAT = 1
WORK = Path(".cogsmith")
STUDIES = Path("studies")  # in a study, those that it made for other profiles


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yields a scratch path that replaces `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_record(path: Path, record: dict[str, Any], version: int = RECORD_FORMAT) -> None:
    write_text(path, json.dumps({"format": version, **record}, indent=1) + "\n")


def read_record(path: Path, newest: int = RECORD_FORMAT) -> dict[str, Any]:
    try:
        record: dict[str, Any] = json.loads(path.read_bytes())
        version = record.pop("format")
    except (ValueError, KeyError, TypeError, AttributeError):
        raise CogsmithError(f"{path} is not a cogsmith record.") from None
    if version not in range(1, newest):
        check_format(path, version, newest)
    return record


def to_plain(value: Any, **options: Any) -> Any:
    """A dataclass or a pydantic model as plain values, with the options of `model_dump`."""
    return _adapter(type(value)).dump_python(value, **options)


def from_plain(kind: type[Stored], values: Any) -> Stored:
    """The reverse. Keys that are no field are left out."""
    found: Stored = _adapter(kind).validate_python(values)
    return found


def _new_adapter(kind: Any) -> Any:
    from pydantic import TypeAdapter  # the sandbox imports this module, and must start quickly

    return TypeAdapter(kind)


_adapter: Callable[[Any], Any] = cache(_new_adapter)


def check_format(source: object, found: object, supported: int) -> None:
    if str(found) != str(supported):
        raise CogsmithError(
            f"{source} has format version {found}, and this cogsmith reads version {supported}. "
            "Upgrade cogsmith to open it."
        )


def fingerprint(*parts: Any) -> str:
    """A short, stable hash of plain values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def file_hash(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def study_root() -> Path:
    """`dvc exp run --temp` works in a copy, and names the real study in DVC_ROOT."""
    return Path(os.environ.get("DVC_ROOT", "."))


def work_folder(study: Path) -> Path:
    """For what is worth keeping but is no result. git and DVC ignore it."""
    folder = study / WORK
    folder.mkdir(exist_ok=True)
    (folder / ".gitignore").write_text("*\n")
    return folder


@contextmanager
def holding(path: Path) -> Iterator[None]:
    """Waits for any other process that holds this file, and says so."""
    lock = FileLock(path)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        say(f"Waiting for another process that is working in {path.parent}.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextmanager
def resumable(name: str, locked: bool = True) -> Iterator[Path]:
    """A folder for unfinished work, outside DVC's outputs.

    It is locked, because killing DVC leaves its stage running.
    """
    folder = work_folder(study_root()) / name
    folder.mkdir(parents=True, exist_ok=True)
    with holding(folder / "lock") if locked else nullcontext():
        yield folder


def seed_from(*parts: Any) -> int:
    """A seed that depends on what is computed, not on the order or the process it runs in."""
    return int(fingerprint(*parts)[:8], 16)
