"""`softmax` and `sigmoid`, as models get them, interpreted and compiled."""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload, register_jitable


@register_jitable
def sigmoid(x: Any) -> Any:
    return 1.0 / (1.0 + np.exp(-x))


def softmax(values: Any) -> Any:
    if np.ndim(values) != 1:
        raise TypeError("softmax needs one value for each option")
    weights = np.exp(np.subtract(values, np.max(values)))
    return weights / weights.sum()


@overload(softmax, jit_options={"error_model": "numpy"})
def _compiled_softmax(values: Any) -> Any:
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
