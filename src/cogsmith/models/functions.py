"""Reads a Python function as a model's code, which then runs in the sandbox like any other."""

import ast
import dis
import inspect
import re
import textwrap
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from cogsmith.errors import CogsmithError
from cogsmith.models.contract import Model
from cogsmith.responses.registry import DISTRIBUTIONS
from cogsmith.syntax import parse_code, parse_expression

_GIVEN = {"softmax": softmax, "sigmoid": expit}
_TAKEN = {*_GIVEN, *DISTRIBUTIONS}  # a user's function of such a name gets another in the code


def model_of_function(function: Callable[..., Any]) -> Model:
    """With its user's own functions that it calls, and the numbers that it reads from outside."""
    name = getattr(function, "__name__", repr(function))
    pieces: dict[str, str] = {}
    pending = [(name, function)]
    while pending:
        called, one = pending.pop()
        if not isinstance(one, FunctionType) or one.__name__ == "<lambda>":
            raise CogsmithError(f"{called} must be a plain function, written with `def`.")
        if called not in pieces:
            outside = _outside_values(one)
            helpers = {x: value for x, value in outside.items() if _is_helper(x, value)}
            pieces[called] = _source(called, one, outside, helpers)
            pending += helpers.items()
    return Model(name, "\n\n".join(reversed(pieces.values())))


def _outside_values(function: FunctionType) -> dict[str, Any]:
    """Also those that only its inner functions and comprehensions read."""
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    names = [
        step.argval
        for code in _codes_in(function.__code__)
        for step in dis.get_instructions(code)
        if step.opname == "LOAD_GLOBAL" and step.argval in function.__globals__
    ]
    return {x: function.__globals__[x] for x in names} | {x: y.cell_contents for x, y in cells}


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes_in(constant)


def _is_helper(name: str, value: object) -> bool:
    """SciPy's softmax is the one that every model is given. Nothing else may pass for that."""
    if name in _TAKEN and callable(value):
        return value is not _GIVEN.get(name)
    return isinstance(value, FunctionType) and not value.__module__.startswith(("scipy", "numpy"))


def _source(
    name: str, function: FunctionType, outside: dict[str, Any], helpers: Collection[str]
) -> str:
    """As it was typed, unless values from outside have to be written in."""
    try:
        text = textwrap.dedent(inspect.getsource(function.__code__))
        [node] = parse_code(text).body
    except (OSError, SyntaxError, ValueError):
        raise CogsmithError(
            f"Python has not kept the code of {name}. Define it in a notebook or a file."
        ) from None
    if not isinstance(node, ast.FunctionDef) or _was_edited(function):
        raise CogsmithError(f"The file of {name} has changed since it was imported. Reload it.")
    typed = ast.unparse(node)
    node.name = f"own_{name}" if name in _TAKEN else name
    for used in ast.walk(node):
        if isinstance(used, ast.Name) and used.id in _TAKEN and used.id in helpers:
            used.id = f"own_{used.id}"
    defaults = zip(node.args.defaults, function.__defaults__ or (), strict=True)
    node.args.defaults = [parse_expression(_literal(x) or ast.unparse(y)) for y, x in defaults]
    lines = [f"{x} = {literal}" for x, value in outside.items() if (literal := _literal(value))]
    first = 0 if ast.get_docstring(node) is None else 1
    node.body[first:first] = parse_code("\n".join(lines)).body
    return text if ast.unparse(node) == typed else ast.unparse(node) + "\n"


def _was_edited(function: FunctionType) -> bool:
    """Python reads the code from the file as it is now. A notebook's cell has no file."""
    if not (path := Path(function.__code__.co_filename)).is_file():
        return False
    try:
        now = compile(path.read_bytes(), path, "exec", dont_inherit=True)
    except SyntaxError:
        return True
    loaded = function.__code__
    in_place = [x for x in _codes_in(now) if x.co_firstlineno == loaded.co_firstlineno]
    return _gist(loaded) not in map(_gist, in_place)


def _gist(code: CodeType) -> list[tuple[str, object]]:
    """What it does, apart from how it makes calls, which differs if an editor ran it as a cell."""
    steps = [step for inner in _codes_in(code) for step in dis.get_instructions(inner)]
    return [
        (x.opname.replace("METHOD", "ATTR"), None if x.opcode in dis.hasjrel else x.argval)
        for x in steps
        if x.opname not in ("PUSH_NULL", "EXTENDED_ARG") and not isinstance(x.argval, CodeType)
    ]


def _literal(value: object) -> str | None:
    """Code for a number or an array of them."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, bool | int | float):
        return repr(value) if np.isfinite(value) else re.sub("inf|nan", r"np.\g<0>", repr(value))
    if isinstance(value, np.ndarray):
        return (listed := _literal(value.tolist())) and f"np.array({listed})"
    if isinstance(value, tuple | list) and value and all(items := [_literal(x) for x in value]):
        text = ", ".join(map(str, items))
        return f"[{text}]" if isinstance(value, list) else f"({text},)"
    return None
