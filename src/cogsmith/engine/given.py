"""The functions that models are given."""

from typing import Any, NamedTuple

import numpy as np

from cogsmith.engine.first_passage import DIFFUSION, DRIFTS, RACE
from cogsmith.engine.scales import CUTS, NORMAL, ORDINAL
from cogsmith.tasks.layout import Floats


class Timed(NamedTuple):
    """A distribution over choice and time."""

    numbers: Floats  # as `first_passage` reads them


class Rated(NamedTuple):
    """A distribution over the points of a scale."""

    numbers: Floats  # as `scales` reads them


def sigmoid(x: Any) -> Any:
    return 1.0 / (1.0 + np.exp(-x))


def softmax(values: Any) -> Any:
    if np.ndim(values) != 1:
        raise TypeError("softmax needs one value for each option")
    weights = np.exp(np.subtract(values, np.max(values)))
    return weights / weights.sum()


def diffusion(drift: float, boundary: float, bias: float, delay: float) -> Timed:
    numbers = np.zeros(5)
    numbers[0], numbers[1] = DIFFUSION, delay
    numbers[2], numbers[3], numbers[4] = drift, boundary, bias
    return Timed(numbers)


def race(drifts: Any, boundary: Any, delay: float) -> Timed:
    """`boundary` is one number, or one for each option."""
    count = len(drifts)
    boundaries = np.zeros(count) + boundary
    numbers = np.zeros(DRIFTS + 2 * count)
    numbers[0], numbers[1] = RACE, delay
    for option in range(count):
        numbers[DRIFTS + option] = drifts[option]
        numbers[DRIFTS + count + option] = boundaries[option]
    return Timed(numbers)


def normal(mean: float, sd: float) -> Rated:
    numbers = np.zeros(3)
    numbers[0], numbers[1], numbers[2] = NORMAL, mean, sd
    return Rated(numbers)


def ordinal(mean: float, cuts: Any) -> Rated:
    numbers = np.zeros(CUTS + len(cuts))
    numbers[0], numbers[1], numbers[2] = ORDINAL, mean, 1
    for index in range(len(cuts)):
        numbers[CUTS + index] = cuts[index]
    return Rated(numbers)
