"""Compiles a model, with the functions that it is given."""

import ast
import copy
import math
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import ir
from numba.extending import overload, register_jitable

from cogsmith.engine import given, tape
from cogsmith.engine.compiler import everyday, front_end, machine_code
from cogsmith.engine.compiler.machine_code import MachineCode
from cogsmith.engine.compiler.numba_tape import OPTIONS, POINTER
from cogsmith.engine.compiler.refusals import Truncation, explain
from cogsmith.engine.compiler.simplify import begin_with_floats, simplify

Define = Callable[[ast.Module], dict[str, Any]]  # runs a module, and gives its namespace

_MODEL = types.void(POINTER, POINTER)

_DISTRIBUTIONS = (given.diffusion, given.race, given.normal, given.ordinal)
for _function in (tape.see_array, tape.see_table, given.sigmoid, *_DISTRIBUTIONS):
    register_jitable(**OPTIONS)(_function)


def compile_model(
    tree: ast.Module, define: Define, source: str
) -> tuple[MachineCode | None, str | None]:
    """Its machine code, or else why there is none."""
    try:
        code = front_end.build(_translate(simplify(copy.deepcopy(tree)), define))
    except Exception as error:  # Numba rejects valid Python with many kinds of error
        if "MemoryError" in repr(error):  # perhaps wrapped; it says nothing about the model
            raise MemoryError from None
        return None, explain(error, source)
    if machine_code.missing(code):
        return None, "its helpers call each other in a circle"
    return code, None


def _translate(tree: ast.Module, define: Define) -> Any:
    namespace = define(tree)
    namespace.update(_everyday=everyday, _shaped=everyday.shaped)
    helpers = {node.name for node in tree.body if isinstance(node, ast.FunctionDef)} - {"_model"}
    for name in helpers:
        namespace[name] = numba.njit(**front_end.OPTIONS, boundscheck=True)(namespace[name])
    model = front_end.translate(namespace["_model"], _MODEL, boundscheck=True)
    results = [model, *(x for name in sorted(helpers) for x in namespace[name].overloads.values())]
    if line := next(chain.from_iterable(map(_truncating_lines, results)), None):
        if not begin_with_floats(tree, line):
            raise Truncation(line)
        return _translate(tree, define)
    return model


def _truncating_lines(result: Any) -> Iterator[int]:
    """Python's `[0, 0]` can take a float, where Numba's would round it."""
    typed = result.type_annotation
    for block in typed.blocks.values():
        for store in block.find_insts((ir.SetItem, ir.StaticSetItem)):
            target = typed.typemap[store.target.name]
            held = (
                target.dtype
                if isinstance(target, types.List)
                else getattr(target, "value_type", None)
            )
            is_float = isinstance(typed.typemap[store.value.name], types.Float)
            if is_float and isinstance(held, types.Integer | types.Boolean):
                yield store.loc.line


def warm_up() -> None:
    """Has Numba do once, in the server, the work that most models share."""

    def typical(cells: Any, parameters: Any) -> None:
        values = np.zeros(2) + np.ones(2) + np.full(2, 0.5)
        table = np.zeros((2, 2)) + np.ones((2, 2)) + np.full((2, 2), 0.5)
        while tape.next_trial(cells):
            chance = given.sigmoid(everyday.max_of(everyday.flat(values)))
            choice = tape.choose(cells, (chance, 1 - chance))
            choice += tape.choose(cells, given.softmax(parameters[0] * table[choice]))
            values += everyday.array((chance, everyday.sum_of(values)))
            values[choice] += max(tape.see(cells, 0, 0), tape.see_array(cells, 0, 0, 1)[0])

    front_end.translate(typical, _MODEL, boundscheck=True)


@overload(given.softmax, jit_options=OPTIONS)
def _softmax(values: Any) -> Any:
    if (
        not isinstance(getattr(values, "dtype", None), types.Number)
        or getattr(values, "ndim", 1) != 1
    ):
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
