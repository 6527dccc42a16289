"""The probability of each point of a rating scale: a normal variable, cut into intervals.

A probability cannot pass one, however often a rating is repeated. These functions keep to the plain
Python that `loops` can translate.
"""

import math
from typing import Any

# A prediction's numbers. From CUTS on, an ordinal one has a cut between each two points.
KIND, MEAN, SD, CUTS = range(4)
NORMAL, ORDINAL = range(2)

_NARROWEST = 1e-100


def tail(z: float) -> float:
    """The chance that a standard normal variable lies above z."""
    return 0.5 * math.erfc(z * 0.7071067811865476)


def edge(numbers: Any, point: int, low: float, step: float, n_points: int) -> float:
    """Where this point begins, in standard deviations. The ends take all that lies beyond them."""
    if point <= 0:
        return -math.inf
    if point >= n_points:
        return math.inf
    cut = low + step * (point - 0.5)
    if numbers[KIND] == ORDINAL:
        cut = numbers[CUTS + point - 1]
    return float((cut - numbers[MEAN]) / max(numbers[SD], _NARROWEST))


def nearest_point(value: float, low: float, step: float, n_points: int) -> int:
    return int(min(max((value - low) / step + 0.5, 0.0), n_points - 1.0))


def probability_of(numbers: Any, point: int, low: float, step: float, n_points: int) -> float:
    begins = edge(numbers, point, low, step, n_points)
    ends = edge(numbers, point + 1, low, step, n_points)
    if begins > 0:  # the small tails have all their digits
        return tail(begins) - tail(ends)
    return tail(-ends) - tail(-begins)
