"""Keeps compiled code between jobs, and on disk between commands.

Only the server reads and writes here, and it never loads what it keeps. A folder that cannot be
written, or a damaged file, costs a compilation and nothing else.
"""

import hashlib
import os
import sys
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

from cogsmith.engine.compiler.machine_code import processor
from cogsmith.storage import atomic_path, file_hash

MAX_ENTRY_BYTES = 4 << 20
MAX_FOLDER_BYTES = 64 << 20
_MAX_REMEMBERED = 32
_SUFFIX = ".code"

_remembered: dict[Path, bytes] = {}  # the latest last


def read(folder: Path, key: str) -> bytes | None:
    path = _path(folder, key)
    with suppress(OSError):
        os.utime(path)  # the files that were used longest ago are removed first
    if path in _remembered:
        return _remembered[path]
    try:
        checksum, _, entry = path.read_bytes().partition(b"\n")
    except OSError:
        return None
    return entry if checksum == _checksum(path, entry) else None


def write(folder: Path, key: str, entry: bytes) -> None:
    if len(entry) > MAX_ENTRY_BYTES:
        return
    path = _path(folder, key)
    _remembered.pop(path, None)
    _remembered[path] = entry
    if len(_remembered) > _MAX_REMEMBERED:
        del _remembered[next(iter(_remembered))]
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with atomic_path(path) as scratch:
            scratch.write_bytes(_checksum(path, entry) + b"\n" + entry)
        _make_room(folder)


def _make_room(folder: Path) -> None:
    found = []
    for path in folder.glob(f"*{_SUFFIX}"):
        with suppress(FileNotFoundError):  # another server removed it
            status = path.stat()
            found.append((status.st_mtime_ns, status.st_size, path))
    total = 0
    for _, size, path in sorted(found, reverse=True):
        total += size
        if total > MAX_FOLDER_BYTES:
            path.unlink(missing_ok=True)


def _checksum(path: Path, entry: bytes) -> bytes:
    """It covers the name too, so that a file is of no use under another model's."""
    return hashlib.sha256(path.name.encode() + entry).hexdigest().encode()


def _path(folder: Path, key: str) -> Path:
    return folder / (hashlib.sha256(f"{toolchain()} {key}".encode()).hexdigest() + _SUFFIX)


@cache
def toolchain() -> str:
    """Everything but the model that decides what the machine code is."""
    package = Path(__file__).parents[2]
    patterns = ("engine/**/*.py", "models/*.py", "responses/*.py", "tasks/layout.py")
    sources = [path for pattern in patterns for path in sorted(package.glob(pattern))]
    libraries = [version(name) for name in ("numba", "llvmlite", "numpy")]
    return repr((sys.version, libraries, processor(), [file_hash(path) for path in sources]))
