"""Compiles a model, with the functions that it is given."""

import ast
import copy
import math
from collections.abc import Callable
from itertools import chain
from typing import Any

import numpy as np
from numba import types

from cogsmith.engine import given, tape
from cogsmith.engine.compiler import everyday, machine_code, numba_internals
from cogsmith.engine.compiler.machine_code import MachineCode
from cogsmith.engine.compiler.refusals import Truncation, explain
from cogsmith.engine.compiler.simplify import begin_with_floats, simplify
from cogsmith.responses import mixtures, points, races, von_mises
from cogsmith.responses.header import code_of
from cogsmith.responses.registry import DISTRIBUTIONS

Define = Callable[[ast.Module], dict[str, Any]]  # runs a module, and gives its namespace

_BUILDERS: list[Any] = [x.make for x in DISTRIBUTIONS.values() if x.make is not mixtures.mixture]
_BUILDERS += [mixtures.blank_part, mixtures.mixed, points.located, races.runners]
for _function in (tape.see_array, tape.see_table, tape.keep_all, given.sigmoid, *_BUILDERS):
    numba_internals.compiled(_function)


def compile_model(
    tree: ast.Module, define: Define, source: str
) -> tuple[MachineCode | None, str | None]:
    """Its machine code, or else why there is none."""
    try:
        code = numba_internals.build(_translate(simplify(copy.deepcopy(tree)), define))
    except Exception as error:  # Numba rejects valid Python with many kinds of error
        if "MemoryError" in repr(error):  # perhaps wrapped; it says nothing about the model
            raise MemoryError from None
        return None, explain(error, source)
    if machine_code.missing(code):
        return None, "its helpers call each other in a circle"
    return code, None


def _translate(tree: ast.Module, define: Define) -> Any:
    namespace = define(tree)
    namespace.update(_everyday=everyday, _shaped=numba_internals.shaped, _mixture=mixtures.mixed)
    helpers = {node.name for node in tree.body if isinstance(node, ast.FunctionDef)} - {"_model"}
    for name in helpers:
        namespace[name] = numba_internals.helper(namespace[name])
    model = numba_internals.translate(namespace["_model"], _kinds_in(tree))
    results = [model, *(x for name in sorted(helpers) for x in namespace[name].overloads.values())]
    if line := next(chain.from_iterable(map(numba_internals.truncating_lines, results)), None):
        if not begin_with_floats(tree, line):
            raise Truncation(line)
        return _translate(tree, define)
    return model


def _kinds_in(tree: ast.Module) -> set[int]:
    """Of the distributions that it names. Densities are long, and most models need one."""
    calls = {x.func: x for x in ast.walk(tree) if isinstance(x, ast.Call)}
    kinds = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and (named := DISTRIBUTIONS.get(node.id.lstrip("_"))):
            call = calls.get(node)
            is_plain = call and len(call.args) + len(call.keywords) == len(named.required)
            kinds |= {code_of(named.name), 0 if is_plain else named.fuller_kind}
    return kinds - {0}


def warm_up() -> None:
    """Has Numba do once, in the server, the work that most models share."""

    def typical(cells: Any, parameters: Any) -> None:
        values = np.zeros(2) + np.ones(2) + np.full(2, 0.5)
        table = np.zeros((2, 2)) + np.ones((2, 2)) + np.full((2, 2), 0.5)
        while tape.next_trial(cells):
            chance = given.sigmoid(everyday.max_of(everyday.flat(values)))
            choice = given.choose(cells, (chance, 1 - chance))
            choice += given.choose(cells, given.softmax(parameters[0] * table[choice]))
            values += everyday.array((chance, everyday.sum_of(values)))
            values[choice] += max(tape.see(cells, 0, 0), tape.see_array(cells, 0, 0, 1)[0])

    numba_internals.translate(typical)


@numba_internals.version_of(given.softmax)
def _softmax(values: Any) -> Any:
    holds_numbers = isinstance(getattr(values, "dtype", None), types.Number)
    if not holds_numbers or getattr(values, "ndim", 1) != 1:
        return None

    def loops(values: Any) -> Any:  # one allocation, where the array form makes three
        largest, total = -math.inf, 0.0
        for option in range(len(values)):
            largest = max(largest, values[option])
        weights = np.empty(len(values))
        for option in range(len(values)):
            gap = values[option] - largest
            weights[option] = 1.0 if gap == 0 else math.exp(gap)
            total += weights[option]
        for option in range(len(values)):
            weights[option] /= total
        return weights

    return loops


@numba_internals.version_of(von_mises.put_means)
def _put_means(numbers: Any, mean: Any) -> Any:
    def put_one(numbers: Any, mean: Any) -> None:
        numbers[points.CENTRE] = mean

    def put_each(numbers: Any, mean: Any) -> None:
        for index in range(len(mean)):
            numbers[points.CENTRE + index] = mean[index]

    return put_one if isinstance(mean, types.Number) else put_each


@numba_internals.version_of(races.one_of)
def _one_of(values: Any, option: Any, count: Any) -> Any:
    def of_several(values: Any, option: Any, count: Any) -> Any:
        is_fitting = len(values) == count or len(values) == 1
        return values[min(option, len(values) - 1)] if is_fitting else math.nan

    return (
        (lambda values, option, count: values) if isinstance(values, types.Number) else of_several
    )
