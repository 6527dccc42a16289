"""The NumPy that `simplify` routes here: what Numba lacks, or is slow to compile or to run.

These functions exist only in compiled code. Where NumPy would raise they raise too, and the
interpreter then runs the model's own line for the message.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types

from cogsmith.engine.compiler.numba_internals import (
    as_dtype,
    compiled,
    present,
    tuple_setitem,
    version_of,
)

_SCALAR = (types.Number, types.Boolean)


def by_type(choose: Callable[..., Any]) -> Callable[..., Any]:
    """`choose` gets the arguments' types, and returns the code for them, or None if it has none."""
    version_of(choose)(choose)
    return choose


def _is_vector(values: Any) -> bool:
    """Whether `len` and an index give its numbers."""
    is_sequence = isinstance(values, types.UniTuple | types.List | types.Array)
    return is_sequence and isinstance(values.dtype, _SCALAR) and getattr(values, "ndim", 1) == 1


@by_type
def array(values: Any) -> Any:
    if isinstance(values, types.Array):
        return lambda values: values.copy()
    if _is_vector(values):
        dtype = types.unliteral(values.dtype)

        def of_numbers(values: Any) -> Any:
            result = np.empty(len(values), dtype)
            for i in range(len(values)):
                result[i] = values[i]
            return result

        return of_numbers
    if isinstance(values, types.List):  # of arrays, lists or tuples

        def of_rows(values: Any) -> Any:
            if len(values) == 0:
                raise ValueError
            first = asarray(values[0])
            result = np.empty((len(values), *first.shape), first.dtype)
            for i in range(len(values)):
                row = asarray(values[i])
                if row.shape != first.shape:
                    raise ValueError
                result[i] = row
            return result

        return of_rows
    if isinstance(values, types.BaseTuple) and any(isinstance(x, types.Array) for x in values):
        return lambda values: np.stack(values)
    return lambda values: np.array(values)


@by_type
def asarray(values: Any) -> Any:
    if isinstance(values, types.Array):
        return lambda values: values
    if isinstance(values, types.Optional):
        return lambda values: asarray(present(values))
    return lambda values: array(values)


@by_type
def numeric(values: Any) -> Any:
    """An array for a list or a tuple."""
    if isinstance(values, types.List | types.BaseTuple):
        return lambda values: array(values)
    return lambda values: values


@by_type
def flat(values: Any) -> Any:
    if _is_vector(values):
        return lambda values: values
    if isinstance(values, _SCALAR):
        return lambda values: (values,)
    return lambda values: asarray(values).ravel()


@by_type
def backwards(values: Any) -> Any:
    if isinstance(values, types.RangeType):
        return lambda values: list(values)[::-1]
    return lambda values: values[::-1]


@by_type
def where(condition: Any, chosen: Any, other: Any) -> Any:
    if all(isinstance(x, _SCALAR) for x in (condition, chosen, other)):
        return lambda condition, chosen, other: chosen if condition else other
    return lambda condition, chosen, other: np.where(condition, chosen, other)


@by_type
def tile(values: Any, repeats: Any) -> Any:
    def side_by_side(values: Any, repeats: Any) -> Any:
        result = np.empty(len(values) * repeats, values.dtype)
        for i in range(len(result)):
            result[i] = values[i % len(values)]
        return result

    def in_rows(values: Any, repeats: Any) -> Any:
        n_rows, across = repeats
        return tile(values, n_rows * across).reshape(n_rows, across * len(values))

    if _is_vector(values):
        return side_by_side if isinstance(repeats, types.Integer) else in_rows
    return None


@by_type
def dot(left: Any, right: Any) -> Any:
    """Numba's own takes only floats, and calls BLAS, which is slow for a few values."""
    if not all(isinstance(x, types.Array) for x in (left, right)):
        if any(isinstance(x, _SCALAR) for x in (left, right)):
            return lambda left, right: numeric(left) * numeric(right)
        return lambda left, right: dot(asarray(left), asarray(right))
    dtype = np.result_type(as_dtype(left.dtype), as_dtype(right.dtype)).type

    def vectors(left: Any, right: Any) -> Any:
        if len(left) != len(right):
            raise ValueError
        total = 0
        for i in range(len(left)):
            total += left[i] * right[i]
        return dtype(total)

    def by_rows(left: Any, right: Any) -> Any:
        result = np.empty(len(left), dtype)
        for row in range(len(left)):
            result[row] = dot(left[row], right)
        return result

    def matrices(left: Any, right: Any) -> Any:
        result = np.empty((len(left), right.shape[1]), dtype)
        for row in range(len(left)):
            for column in range(right.shape[1]):
                result[row, column] = dot(left[row], right[:, column])
        return result

    return {
        (1, 1): vectors,
        (2, 1): by_rows,
        (1, 2): lambda left, right: dot(right.T, left),
        (2, 2): matrices,
    }.get((left.ndim, right.ndim))


@by_type
def along(reduce: Any, values: Any, axis: Any, options: Any) -> Any:
    def of_vector(reduce: Any, values: Any, axis: Any, options: Any) -> Any:
        _counted_from_start(axis, 1)
        return reduce(values, *options)

    def of_table(reduce: Any, values: Any, axis: Any, options: Any) -> Any:
        axis = _counted_from_start(axis, values.ndim)
        shape = values.shape[1:]
        for before in range(axis):
            shape = tuple_setitem(shape, before, values.shape[before])
        return _reduce_lanes(reduce, values, axis, options, shape)

    if not isinstance(axis, types.Integer):
        return None
    return of_vector if values.ndim == 1 else of_table


@compiled
def along_keeping(reduce: Any, values: Any, axis: int, options: Any) -> Any:
    axis = _counted_from_start(axis, values.ndim)
    return _reduce_lanes(reduce, values, axis, options, tuple_setitem(values.shape, axis, 1))


@by_type
def whole_keeping(reduce: Any, values: Any, options: Any) -> Any:
    shape = (1,) * values.ndim
    return lambda reduce, values, options: np.full(shape, reduce(flat(values), *options))


@compiled
def _counted_from_start(axis: int, n_axes: int) -> int:
    if not -n_axes <= axis < n_axes:
        raise ValueError
    return axis + n_axes if axis < 0 else axis


@compiled
def _reduce_lanes(reduce: Any, values: Any, axis: int, options: Any, shape: Any) -> Any:
    stride = 1
    for later in range(axis + 1, values.ndim):
        stride *= values.shape[later]
    reach = stride * values.shape[axis]
    cells = values.ravel()
    result = np.full(shape, reduce(cells[:reach:stride], *options))
    results = result.ravel()
    for lane in range(1, len(results)):
        start = lane // stride * reach + lane % stride
        results[lane] = reduce(cells[start : start + reach : stride], *options)
    return result


@compiled
def argmax_of(values: Any) -> int:
    if len(values) == 0:
        raise ValueError
    best = 0
    for i in range(1, len(values)):
        if values[best] == values[best] and not values[i] <= values[best]:  # the first NaN wins
            best = i
    return best


@compiled
def argmin_of(values: Any) -> int:
    if len(values) == 0:
        raise ValueError
    best = 0
    for i in range(1, len(values)):
        if values[best] == values[best] and not values[i] >= values[best]:
            best = i
    return best


@compiled
def max_of(values: Any) -> Any:
    return values[argmax_of(values)]


@compiled
def min_of(values: Any) -> Any:
    return values[argmin_of(values)]


@compiled
def sum_of(values: Any) -> Any:
    total = 0
    for i in range(len(values)):
        total += values[i]
    return total


@compiled
def prod_of(values: Any) -> Any:
    product = 1
    for i in range(len(values)):
        product *= values[i]
    return product


@compiled
def mean_of(values: Any) -> Any:
    return sum_of(values) / len(values)


@compiled
def var_of(values: Any, ddof: int = 0) -> float:
    mean = mean_of(values)
    total = 0.0
    for i in range(len(values)):
        total += (values[i] - mean) * (values[i] - mean)
    return total / max(len(values) - ddof, 0)


@compiled
def std_of(values: Any, ddof: int = 0) -> float:
    return math.sqrt(var_of(values, ddof))


@compiled
def count_nonzero_of(values: Any) -> int:
    count = 0
    for i in range(len(values)):
        count += values[i] != 0
    return count


@compiled
def any_of(values: Any) -> Any:
    return count_nonzero_of(values) > 0


@compiled
def all_of(values: Any) -> Any:
    return count_nonzero_of(values) == len(values)


@compiled
def median_of(values: Any) -> Any:
    if len(values) == 0 or math.isnan(max_of(values)):
        return math.nan
    ordered = np.empty(len(values))
    for i in range(len(values)):  # an insertion sort compiles in a tenth of the time of Numba's
        place = i
        while place > 0 and ordered[place - 1] > values[i]:
            ordered[place] = ordered[place - 1]
            place -= 1
        ordered[place] = values[i]
    return (ordered[(len(values) - 1) // 2] + ordered[len(values) // 2]) / 2


@compiled
def nansum_of(values: Any) -> Any:
    total = 0
    for i in range(len(values)):
        if values[i] == values[i]:
            total += values[i]
    return total


@compiled
def nanmean_of(values: Any) -> Any:
    count = 0
    for i in range(len(values)):
        count += values[i] == values[i]
    return nansum_of(values) / count


average_of = mean_of


@compiled
def average_with_of(values: Any, given: Any) -> float:
    weights = asarray(given)
    total = sum_of(weights)
    if total == 0:
        raise ZeroDivisionError
    return dot(asarray(values), weights) / total


@compiled
def norm_of(values: Any) -> float:
    total = 0.0
    for i in range(len(values)):
        total += float(values[i]) * values[i]
    return math.sqrt(total)


@compiled
def norm_with_of(values: Any, order: float) -> float:
    sizes = np.empty(len(values))
    for i in range(len(values)):
        sizes[i] = abs(values[i])
    if math.isinf(order):
        return max_of(sizes) if order > 0 else min_of(sizes)
    if order == 0:
        return float(count_nonzero_of(sizes))
    return sum_of(sizes**order) ** (1 / order)
