"""Gets machine code to a child: what was kept if there is any, or else the means to compile.

The server calls `prepare` before it forks, and `keep` after. The key comes from the client, so
whatever a child hands back only ever reaches another child with the same model and layout.
Numba is imported only when something needs it, as that takes longer than most fits.
"""

import ast
import gc
import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from cogsmith.engine.compiler import code_cache, derivatives, machine_code
from cogsmith.engine.compiler.machine_code import Loaded, MachineCode
from cogsmith.engine.harness import compile_harness
from cogsmith.engine.kernels import compile_kernels
from cogsmith.storage import fingerprint

# Our own code, by keys that are no model's, since those are hexadecimal.
_OURS = {"harness": compile_harness, "kernels": compile_kernels}


@dataclass(frozen=True)
class Outcome:
    """Of compiling something: its code, or else why there is none."""

    digest: str  # of what was compiled
    code: MachineCode | None
    why_not: str | None = None


@dataclass
class _Stock:
    ours: dict[str, MachineCode] = field(default_factory=dict)
    known: dict[str, Outcome] = field(default_factory=dict)  # offered to a child, or made by it
    has_grown: bool = False  # in this child
    n_compilations: int = 0  # that this server has prepared for


_stock = _Stock()


def prepare(folder: Path, key: str, has_kernels: bool) -> None:
    for name in ("harness", "kernels") if has_kernels else ("harness",):
        if (kept := _decode(code_cache.read(folder, name)).get(name)) and kept.code:
            _stock.ours[name] = kept.code
        else:
            code_cache.write(folder, name, _encode([Outcome(name, our_code(name))]))
    _stock.known = _decode(code_cache.read(folder, key))
    if not _stock.known:
        _stock.n_compilations += 1
        _numba()
        if _stock.n_compilations > 1:  # many more are likely, as in a search
            _warm_up()
    elif any(x.code and machine_code.missing(x.code) for x in _stock.known.values()):
        _numba()


def keep(folder: Path, key: str, made: bytes) -> None:
    _stock.known = {}
    if _decode(made):
        code_cache.write(folder, key, made)


def our_code(name: str) -> MachineCode:
    if name not in _stock.ours:
        _stock.ours[name] = _OURS[name]()
    return _stock.ours[name]


@cache
def loaded_kernels() -> Loaded:
    return machine_code.load(our_code("kernels"))


def model_code(tree: ast.Module, define: Callable[..., Any], source: str) -> Outcome:
    """In a child. The arguments are those of `numba_model.compile_model`."""
    if (digest := fingerprint(ast.dump(tree))) not in _stock.known:
        _add(Outcome(digest, *_numba().compile_model(tree, define, source)))
    return _stock.known[digest]


def differentiated_code(tree: ast.Module, n_parameters: int) -> MachineCode | None:
    """In a child, after `model_code`."""
    plain = _stock.known[fingerprint(ast.dump(tree))]
    if not (plain.code and plain.code.bitcode and plain.code.is_portable):
        return None
    if (digest := f"slopes of {plain.digest}") not in _stock.known:
        try:
            _add(Outcome(digest, derivatives.differentiated(plain.code, n_parameters)))
        except derivatives.NoDerivative as error:
            _add(Outcome(digest, None, str(error)))
    return _stock.known[digest].code


def _add(outcome: Outcome) -> None:
    _stock.known[outcome.digest] = outcome
    _stock.has_grown = True


def made() -> bytes:
    """In a child: one line, for `keep`."""
    portable = [x for x in _stock.known.values() if not x.code or x.code.is_portable]
    return _encode(portable) if _stock.has_grown else b""


@cache
def _numba() -> Any:
    from cogsmith.engine.compiler import numba_internals, numba_model

    numba_internals.prepare()
    gc.freeze()
    return numba_model


@cache
def _warm_up() -> None:
    _numba().warm_up()
    gc.freeze()


def _encode(outcomes: list[Outcome]) -> bytes:
    return json.dumps([asdict(outcome) for outcome in outcomes]).encode()


def _decode(entry: bytes | None) -> dict[str, Outcome]:
    found = {}
    try:
        for values in json.loads(entry or b""):
            code = MachineCode(**values["code"]) if values["code"] else None
            if code and not all(name.isascii() for name in code.needs):
                return {}
            found[values["digest"]] = Outcome(values["digest"], code, values["why_not"])
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return {}
    return found
