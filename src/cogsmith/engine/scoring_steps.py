"""Fits choice rates by damped Fisher scoring, which needs a quarter of BFGS's evaluations."""

from collections.abc import Callable

import numpy as np

from cogsmith.engine.optimiser import EDGE
from cogsmith.tasks.layout import Floats

_DIFFERENCE = 1e-7
_LONGEST_STEP = 0.25
_SETTLED = 0.02  # a gain in NLL
_MOST_STEPS = 40
_MOST_TRIES = 8


def fit_rates(
    predict: Callable[[Floats], Floats], rates: Floats, counts: Floats, start: Floats
) -> tuple[Floats, float]:
    """`predict` gives every problem's rate at a point in the unit cube. Returns the best point,
    and its NLL."""

    def predicted(point: Floats) -> tuple[Floats, float]:
        p = np.clip(predict(point), 1e-12, 1 - 1e-12)
        return p, float(-counts @ (rates * np.log(p) + (1 - rates) * np.log1p(-p)))

    point = start
    p, nll = predicted(point)
    damping = 1e-3
    for _ in range(_MOST_STEPS if len(point) else 0):
        nudges = np.diag(np.where(point < 0.5, _DIFFERENCE, -_DIFFERENCE))
        slopes = np.array([(predicted(point + x)[0] - p) / x.sum() for x in nudges])
        weighted = slopes * counts / (p * (1 - p))
        gradient = weighted @ (p - rates)
        is_free = np.where(gradient > 0, point > 2 * EDGE, point < 1 - 2 * EDGE)
        information = (weighted @ slopes.T)[np.ix_(is_free, is_free)]
        before = nll
        for _try in range(_MOST_TRIES):
            step = np.zeros(len(point))
            damped = information + damping * np.diag(np.diag(information) + 1)
            step[is_free] = np.linalg.solve(damped, gradient[is_free])
            step /= max(1, np.abs(step).max() / _LONGEST_STEP)
            moved = np.clip(point - step, EDGE, 1 - EDGE)
            if (found := predicted(moved))[1] < nll:
                point = moved
                p, nll = found
                damping /= 5
                break
            damping = max(10 * damping, 1e-3)
        if before - nll < _SETTLED:
            break
    return point, nll
