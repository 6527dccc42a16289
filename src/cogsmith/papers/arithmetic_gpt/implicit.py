"""The probability, value and discount functions that are implicit in a model's embeddings."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares
from scipy.spatial.distance import pdist, squareform

from cogsmith.papers.arithmetic_gpt.expressions import write_number
from cogsmith.papers.arithmetic_gpt.theories import hyperbolic_discount, probability_weight, utility
from cogsmith.tasks.layout import Floats

Embed = Callable[[Sequence[str]], NDArray[Any]]  # (texts, hidden)

PROBABILITIES, VALUES, DELAYS = np.arange(101) / 100, np.arange(-300.0, 301), np.arange(31.0)

# The paper does not say in what text it embeds a number. Each has a weight's, and an amount's.
ONE_TERM, TWO_TERMS = "one term", "two terms"
WORDINGS = {
    "number alone": ("{}", "{}{}"),
    ONE_TERM: ("{}*1=", "{}1*{}="),
    TWO_TERMS: ("{}*100+0*1=", "{}1*{}+0*1="),
}
# A straight line has gamma, alpha, beta and lambda of 1, and 0.99^t itself a k of about 0.01.
BENDS = {
    "gamma": (0.3, 0.9),
    "alpha": (0.2, 0.9),
    "beta": (0.2, 0.9),
    "lambda": (1.1, 5),
    "k": (0.03, 0.3),
}
GOOD_FIT = 0.8


@dataclass(frozen=True)
class Curve:
    inputs: Floats
    positions: Floats
    fitted: Floats
    parameters: dict[str, float]

    @property
    def r2(self) -> float:
        """How well the theory's form describes the points; its parameters mean little without."""
        variance = self.positions.var()
        return float(1 - np.mean((self.fitted - self.positions) ** 2) / variance) if variance else 0


def as_json(curves: Mapping[str, Curve]) -> dict[str, Any]:
    records = {}
    for name, curve in curves.items():
        points = {x: getattr(curve, x).tolist() for x in ("inputs", "positions", "fitted")}
        records[name] = {**points, "parameters": curve.parameters, "r2": curve.r2}
    return records


def implicit_functions(embed: Embed, wording: str = ONE_TERM) -> dict[str, Curve]:
    """The paper's method: one-dimensional MDS of the inputs' embeddings."""
    return _curves(lambda texts, rising: one_dimension(embed(texts), rising), wording)


def mds_name(wording: str) -> str:
    return f"MDS, {wording}"


def read_out_functions(read_out: Callable[[Sequence[str]], Floats]) -> dict[str, Curve]:
    """From a linear estimate of a sum's answer. A faultless one would give straight lines."""
    return _curves(lambda texts, _: read_out(texts), TWO_TERMS)


def _curves(place: Callable[[list[str], Floats], Floats], wording: str) -> dict[str, Curve]:
    weight, amount = WORDINGS[wording]
    probabilities = [weight.format(write_number(p)) for p in PROBABILITIES]
    values = [amount.format("-" if x < 0 else "", write_number(abs(x))) for x in VALUES]
    discounts = [weight.format(f"0.99^{t:g}") for t in DELAYS]
    return {
        "probability": fit_probability(place(probabilities, PROBABILITIES)),
        "value": fit_value(place(values, VALUES)),
        "discount": fit_discount(place(discounts, -DELAYS)),
    }


def has_papers_shape(parameters: Mapping[str, float], r2: float) -> bool:
    """Whether a theory's form fits a curve, and bends it as it bends people's."""
    bends = [low <= parameters[x] <= high for x, (low, high) in BENDS.items() if x in parameters]
    return r2 >= GOOD_FIT and all(bends)


def one_dimension(embeddings: NDArray[Any], rising_with: Floats) -> Floats:
    """Metric MDS. It starts from the first principal axis, not at random, and is turned so that
    it rises with `rising_with`."""
    centred = embeddings.astype(float) - embeddings.mean(axis=0)
    distances = squareform(pdist(centred))
    positions = centred @ np.linalg.svd(centred, full_matrices=False)[2][0]
    for _ in range(500):  # in one dimension, a SMACOF step needs only the points' order
        previous = positions
        positions = (distances * np.sign(previous[:, None] - previous)).mean(1)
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
    fit = least_squares(lambda p: form(inputs, *p) - positions, start, bounds=limits, x_scale="jac")
    values = dict(zip(parameters, fit.x.tolist(), strict=True))
    return Curve(inputs, positions, form(inputs, *fit.x), values)
