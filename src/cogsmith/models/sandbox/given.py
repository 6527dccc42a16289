"""`softmax` and `sigmoid`, as models get them."""

from typing import Any

import numpy as np


def sigmoid(x: Any) -> Any:
    return 1.0 / (1.0 + np.exp(-x))


def softmax(values: Any) -> Any:
    if np.ndim(values) != 1:
        raise TypeError("softmax needs one value for each option")
    weights = np.exp(np.subtract(values, np.max(values)))
    return weights / weights.sum()
