"""Finds the best of a likelihood's minima in the unit cube, from many starts."""

from collections.abc import Callable

import numpy as np

from cogsmith.engine.optimiser import LEVEL
from cogsmith.tasks.layout import Floats

# Takes points, their NLLs and a number of rows to pass over. It moves the other rows downhill, and
# fills in their NLLs.
Descent = Callable[[Floats, Floats, int], None]

_AGREEMENT = 0.75  # the share of starts that must end level with the best, for it to be trusted
_MAX_ROUNDS = 3


def best_minimum(
    descend: Descent, starts: Floats, rounds: int = _MAX_ROUNDS
) -> tuple[Floats, float]:
    points = starts.copy()
    values = np.zeros(len(points))
    descend(points, values, 0)
    agreement = np.mean(values < values.min() + LEVEL)
    for _ in range(rounds if agreement < _AGREEMENT else 0):
        n_done = len(points)
        before = values.min()
        points = np.vstack([points, _neighbours(points[values.argmin()])])
        values = np.append(values, np.zeros(len(points) - n_done))
        descend(points, values, n_done)
        if values.min() > before - 1e-3:
            break
    return points[values.argmin()], float(values.min())


def _neighbours(point: Floats) -> Floats:
    """The point with each parameter in turn far away. A weight at zero can hide a better minimum,
    since the parameters behind it then have no slope."""
    far_side = np.where(point < 0.5, 0.9, 0.1)
    far = np.where(abs(point - 0.5) > 0.25, 0.5, far_side)
    return np.where(np.eye(len(point), dtype=bool), far, point)
