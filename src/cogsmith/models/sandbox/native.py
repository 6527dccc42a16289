"""Compiles a model, and evaluates it with its gradient without returning to Python.

The evaluator takes the model as an address. So it is compiled once for all models, and a call
avoids Numba's handling of function arguments, which costs as much as the likelihood itself.
"""

from dataclasses import dataclass
from typing import Any

import numba
from numba import types
from numba.extending import intrinsic, overload, register_jitable

from cogsmith.models.sandbox import tape
from cogsmith.tasks.layout import Floats

STEP = 1e-8  # of the finite differences, as a share of a parameter's range

_POINTER = types.CPointer(types.float64)
_MODEL = types.void(_POINTER, _POINTER)

for _function in (
    tape.fail,
    tape.next_trial,
    tape.see,
    tape.see_array,
    tape.see_table,
    tape.choose,
):
    register_jitable(error_model="numpy", forceinline=True)(_function)
register_jitable(tape.negative_log_likelihood)


@dataclass(frozen=True)
class Compiled:
    address: int
    owner: Any  # keeps the machine code alive


def compile_model(namespace: dict[str, Any], helpers: list[str]) -> Compiled | None:
    """None if Numba cannot type it."""
    checked = {"boundscheck": True, "error_model": "numpy"}
    options = {**checked, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    for name in helpers:
        namespace[name] = numba.njit(**options)(namespace[name])
    try:
        [result] = numba.njit(_MODEL, **options)(namespace["_model"]).overloads.values()
    except Exception:  # Numba rejects valid Python with many kinds of error
        return None
    return Compiled(result.library.get_pointer_to_function(result.fndesc.llvm_func_name), result)


@intrinsic
def _pointer(typing_context: Any, array: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.make_array(signature.args[0])(context, builder, arguments[0]).data

    return _POINTER(array), generate


@intrinsic
def _raises(typing_context: Any, address: Any, cells: Any, parameters: Any) -> Any:
    """Calls the model at `address`, and says whether it raised."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        convention, shape = context.call_conv, (_MODEL.return_type, _MODEL.args)
        model = builder.inttoptr(arguments[0], convention.get_function_type(*shape).as_pointer())
        return convention.call_function(builder, model, *shape, arguments[1:])[0].is_error

    return types.boolean(address, cells, parameters), generate


@overload(tape.call, strict=False)
def _call(model: Any, cells: Any, parameters: Any) -> Any:
    def by_address(model: Any, cells: Any, parameters: Any) -> None:
        if _raises(model, cells, parameters):
            tape.fail(cells, tape.RAISED, 0.0)

    return by_address


@numba.njit(error_model="numpy")
def value_and_gradient(
    model: int, cells: Floats, edges: Floats, low: Floats, span: Floats, unit: Floats, slope: Floats
) -> float:
    """Forward differences in the unit cube."""
    point = low + span * unit
    value = tape.negative_log_likelihood(model, _pointer(cells), edges, _pointer(point))
    for index in range(len(slope)):
        if cells[tape.ERROR]:
            break
        step = STEP if unit[index] < 0.5 else -STEP
        before = point[index]
        point[index] += step * span[index]
        moved = tape.negative_log_likelihood(model, _pointer(cells), edges, _pointer(point))
        slope[index], point[index] = (moved - value) / step, before
    return value


@numba.njit(error_model="numpy")
def values_at(model: int, cells: Floats, edges: Floats, points: Floats, values: Floats) -> None:
    for index in range(len(points)):
        point = _pointer(points[index])
        values[index] = tape.negative_log_likelihood(model, _pointer(cells), edges, point)


def compile_evaluator() -> None:
    vector = types.float64[::1]
    values_at.compile(types.void(types.intp, vector, vector, types.float64[:, ::1], vector))
    value_and_gradient.compile(types.float64(types.intp, *[types.float64[::1]] * 6))
    value_and_gradient.disable_compile()
