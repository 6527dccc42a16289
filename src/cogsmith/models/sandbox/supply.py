"""Gets machine code to a child: what was kept if there is any, or else the means to compile.

The server calls `prepare` before it forks, and `keep` after. The key comes from the client, so
whatever a child hands back only ever reaches another child with the same model and layout.
Numba is imported only when something needs it, as that takes longer than most fits.
"""

import ast
import gc
import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

from cogsmith.models.sandbox import code_cache, machine_code
from cogsmith.models.sandbox.harness import compile_harness
from cogsmith.models.sandbox.machine_code import MachineCode
from cogsmith.storage import fingerprint

_HARNESS = "harness"  # no model's key, since those are hexadecimal


@dataclass(frozen=True)
class Outcome:
    """Of compiling something: its code, or else why there is none."""

    digest: str  # of what was compiled
    code: MachineCode | None
    why_not: str | None = None


@dataclass
class _Stock:
    harness: MachineCode | None = None
    offered: Outcome | None = None  # to the next child
    made: Outcome | None = None  # by this child
    n_compilations: int = 0  # that this server has prepared for


_stock = _Stock()


def prepare(folder: Path, key: str) -> None:
    kept = _decode(code_cache.read(folder, _HARNESS))
    _stock.harness = kept.code if kept else _stock.harness
    if not kept:
        code_cache.write(folder, _HARNESS, _encode(Outcome(_HARNESS, harness_code())))
    _stock.offered = _decode(code_cache.read(folder, key))
    if not _stock.offered:
        _stock.n_compilations += 1
        _numba()
        if _stock.n_compilations > 1:  # many more are likely, as in a search
            _warm_up()
    elif _stock.offered.code and machine_code.missing(_stock.offered.code):
        _numba()


def keep(folder: Path, key: str, made: bytes) -> None:
    _stock.offered = None
    if _decode(made):
        code_cache.write(folder, key, made)


def harness_code() -> MachineCode:
    _stock.harness = _stock.harness or compile_harness()
    return _stock.harness


def model_code(tree: ast.Module, define: Callable[..., Any], source: str) -> Outcome:
    """In a child. The arguments are those of `numba_model.compile_model`."""
    digest = fingerprint(ast.dump(tree))
    if _stock.offered and _stock.offered.digest == digest:
        return _stock.offered
    code, why_not = _numba().compile_model(tree, define, source)
    outcome = Outcome(digest, code, why_not)
    if not code or code.is_portable:
        _stock.made = outcome
    return outcome


def made() -> bytes:
    """In a child: one line, for `keep`."""
    return _encode(_stock.made) if _stock.made else b""


@cache
def _numba() -> Any:
    from cogsmith.models.sandbox import compiler, numba_model

    compiler.prepare()
    gc.freeze()
    return numba_model


@cache
def _warm_up() -> None:
    _numba().warm_up()
    gc.freeze()


def _encode(outcome: Outcome) -> bytes:
    return json.dumps(asdict(outcome)).encode()


def _decode(entry: bytes | None) -> Outcome | None:
    try:
        values = json.loads(entry or b"")
        code = MachineCode(**values["code"]) if values["code"] else None
        if code and not all(name.isascii() for name in code.needs):
            return None
        return Outcome(values["digest"], code, values["why_not"])
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return None
