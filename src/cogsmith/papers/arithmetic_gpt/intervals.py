"""Conformal intervals for a predicted rate, sized by the errors on held-out problems."""

import math

import numpy as np
from numpy.typing import NDArray

from cogsmith.tasks.layout import Floats

LEVEL = 0.9
THIRDS = ("lowest third", "middle third", "highest third")


def calibrate(predicted: Floats, rates: Floats) -> float:
    """How many binomial spreads an interval must reach to hold LEVEL of new rates."""
    misses = np.sort(np.abs(rates - predicted) / _spread(predicted))
    return float(misses[min(len(misses), math.ceil(LEVEL * (len(misses) + 1))) - 1])


def interval(predicted: Floats, reach: float) -> tuple[Floats, Floats]:
    half = reach * _spread(predicted)
    return np.clip(predicted - half, 0, 1), np.clip(predicted + half, 0, 1)


def coverage(predicted: Floats, rates: Floats, folds: NDArray[np.int64]) -> dict[str, float]:
    """The share of rates inside intervals that were calibrated on the other folds: of all problems,
    and by their predicted rate. Also the intervals' mean width."""
    low, high = np.empty((2, len(rates)))
    for fold in np.unique(folds):
        held = folds == fold
        reach = calibrate(predicted[~held], rates[~held])
        low[held], high[held] = interval(predicted[held], reach)
    inside = (low <= rates) & (rates <= high)
    thirds = np.array_split(inside[np.argsort(predicted, kind="stable")], len(THIRDS))
    shares = {name: float(part.mean()) for name, part in zip(THIRDS, thirds, strict=True)}
    return {"all": float(inside.mean()), **shares, "width": float((high - low).mean())}


def _spread(predicted: Floats) -> Floats:
    shares = np.clip(predicted, 0.05, 0.95)  # a predicted 0 or 1 is not certain
    return np.sqrt(shares * (1 - shares))
