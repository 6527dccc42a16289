"""Lets a model that Numba compiles call the tape's functions, which `loops` translates.

Numba would spend longer on them than on the model.
"""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, overload, type_callable

from cogsmith.engine import given, tape, tape_responses
from cogsmith.engine.compiler import loops
from cogsmith.engine.harness import write_beat
from cogsmith.engine.sandbox import pulse

POINTER = types.CPointer(types.float64)
OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "forceinline": True}

_VECTOR = types.Array(types.float64, 1, "C")


def _call(builder: Any, function: Any, cells: Any, *others: Any) -> Any:
    arguments = [loops.pack(builder, cells, loops.INT(0)), *others]
    return loops.inline(builder, function, arguments, {pulse.beat: loops.Written(write_beat)})


def _offer_step(function: Any) -> None:
    """One of the tape's functions that takes nothing else."""
    type_callable(function)(lambda context: lambda cells: types.boolean)

    @lower_builtin(function, POINTER)
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, function, *arguments)


_offer_step(tape.next_trial)
_offer_step(tape.rule_out)


@type_callable(tape.see)
def _type_see(context: Any) -> Any:
    return lambda cells, offset, after: types.float64


@lower_builtin(tape.see, POINTER, types.int64, types.int64)
def _see(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return _call(builder, tape.see, *arguments)


def _is_direct(probabilities: Any) -> bool:
    if isinstance(probabilities, types.BaseTuple):
        return all(isinstance(x, types.Float | types.Integer) for x in probabilities)
    return bool(probabilities == _VECTOR)


@type_callable(tape.choose)
def _type_choose(context: Any) -> Any:
    return lambda cells, probabilities: types.int64 if _is_direct(probabilities) else None


@lower_builtin(tape.choose, POINTER, types.BaseTuple)
def _choose_from_tuple(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kinds = signature.args[1]
    values = cgutils.alloca_once(builder, loops.FLOAT, len(kinds))
    for index, kind in enumerate(kinds):
        value = builder.extract_value(arguments[1], index)
        place = builder.gep(values, [loops.INT(index)])
        builder.store(context.cast(builder, value, kind, types.float64), place)
    vector = loops.pack(builder, values, loops.INT(len(kinds)))
    return _call(builder, tape.choose, arguments[0], vector)


@lower_builtin(tape.choose, POINTER, _VECTOR)
def _choose_from_array(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return _call(builder, tape.choose, arguments[0], _vector(context, builder, arguments[1]))


def _vector(context: Any, builder: Any, value: Any) -> Any:
    array = context.make_array(_VECTOR)(context, builder, value)
    return loops.pack(builder, array.data, array.nitems)


def _offer(function: Any, result: Any) -> None:
    """One of the tape's functions that takes a vector."""
    type_callable(function)(lambda context: lambda cells, numbers: result)

    @lower_builtin(function, POINTER, _VECTOR)
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, function, arguments[0], _vector(context, builder, arguments[1]))


_offer(tape_responses.choose_in_time, types.int64)
_offer(tape_responses.rate, types.float64)


@overload(tape_responses.respond, jit_options=OPTIONS)
def _respond(cells: Any, prediction: Any) -> Any:
    def rating(cells: Any, prediction: Any) -> Any:
        return tape_responses.rate(cells, prediction.numbers)

    return rating if getattr(prediction, "instance_class", None) is given.Rated else None


@overload(tape.choose, jit_options=OPTIONS)
def _choose_from_other(cells: Any, probabilities: Any) -> Any:
    def timed(cells: Any, probabilities: Any) -> Any:
        return tape_responses.choose_in_time(cells, probabilities.numbers)

    def copying(cells: Any, probabilities: Any) -> Any:
        values = np.empty(len(probabilities))
        for option in range(len(values)):
            values[option] = probabilities[option]
        return tape.choose(cells, values)

    if getattr(probabilities, "instance_class", None) is given.Timed:
        return timed
    return None if _is_direct(probabilities) else copying
