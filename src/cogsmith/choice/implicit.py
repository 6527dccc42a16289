"""The probability, value and discount functions that are implicit in a model's embeddings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares
from scipy.spatial.distance import pdist, squareform

from cogsmith.choice.expressions import write_number
from cogsmith.choice.probe import Floats
from cogsmith.choice.theories import hyperbolic_discount, probability_weight, utility

Embed = Callable[[Sequence[str]], NDArray[Any]]  # (texts, hidden)

PROBABILITIES, VALUES, DELAYS = np.arange(101) / 100, np.arange(-300.0, 301), np.arange(31.0)


@dataclass(frozen=True)
class Curve:
    inputs: Floats
    positions: Floats
    fitted: Floats
    parameters: dict[str, float]

    @property
    def r2(self) -> float:
        """How well the theory's form describes the points; its parameters mean little without."""
        return float(1 - np.mean((self.fitted - self.positions) ** 2) / self.positions.var())


def implicit_functions(embed: Embed) -> dict[str, Curve]:
    """Each input is embedded as a sum of its own, with the other factor at one."""
    probabilities = embed([f"{write_number(p)}*1=" for p in PROBABILITIES])
    values = embed([f"{'-' * bool(x < 0)}1*{write_number(abs(x))}=" for x in VALUES])
    delays = embed([f"0.99^{t:g}*1=" for t in DELAYS])
    return {
        "probability": fit_probability(one_dimension(probabilities, PROBABILITIES)),
        "value": fit_value(one_dimension(values, VALUES)),
        "discount": fit_discount(one_dimension(delays, -DELAYS)),
    }


def one_dimension(embeddings: NDArray[Any], rising_with: Floats) -> Floats:
    """Metric MDS. It starts from the first principal axis, not at random, and is turned so that
    it rises with `rising_with`."""
    centred = embeddings.astype(float) - embeddings.mean(axis=0)
    distances = squareform(pdist(centred))
    positions = centred @ np.linalg.svd(centred, full_matrices=False)[2][0]
    for _ in range(500):  # in one dimension, a SMACOF step needs only the points' order
        positions, previous = (
            (distances * np.sign(positions[:, None] - positions)).mean(1),
            positions,
        )
        if np.allclose(positions, previous):
            break
    return positions if positions @ (rising_with - rising_with.mean()) >= 0 else -positions


def fit_probability(positions: Floats) -> Curve:
    limits = {"gamma": (0.7, 0.05, 5.0)}
    return _fit(PROBABILITIES, _zero_to_one(positions), probability_weight, limits)


def fit_value(positions: Floats) -> Curve:
    """MDS has no origin or unit, so zero is put at zero, and the scale is a free parameter."""
    shifted = positions - positions[VALUES == 0]
    limits = {"alpha": (0.7, 0.01, 3), "beta": (0.7, 0.01, 3), "lambda": (1, 0.01, 20)}
    return _fit(
        VALUES,
        shifted / max(np.abs(shifted).max(), 1e-12),
        lambda x, alpha, beta, aversion, scale: scale * utility(x, alpha, beta, aversion),
        {**limits, "scale": (0.02, 0, np.inf)},
    )


def fit_discount(positions: Floats) -> Curve:
    """The points run from one down to zero, which no hyperbola does, so it is rescaled alike."""

    def form(delays: Floats, k: float) -> Floats:
        return _zero_to_one(hyperbolic_discount(delays, k))

    return _fit(DELAYS, _zero_to_one(positions), form, {"k": (0.1, 1e-6, 100)})


def _zero_to_one(positions: Floats) -> Floats:
    return np.asarray((positions - positions.min()) / max(np.ptp(positions), 1e-12))


def _fit(
    inputs: Floats,
    positions: Floats,
    form: Callable[..., Floats],
    parameters: dict[str, tuple[float, float, float]],  # start, lowest, highest
) -> Curve:
    start, *limits = np.array([*parameters.values()], dtype=float).T
    point = least_squares(
        lambda p: form(inputs, *p) - positions, start, bounds=limits, x_scale="jac"
    ).x
    return Curve(
        inputs, positions, form(inputs, *point), dict(zip(parameters, point.tolist(), strict=True))
    )
