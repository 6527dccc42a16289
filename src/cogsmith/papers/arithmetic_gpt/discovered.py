"""The theory of risky choice that `cogsmith discover choices13k --llm none` finds.

It is written out for whole tables, so that the predictor can refit it in every fold and needs no
sandbox. A test holds it to the library's own model.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from cogsmith.data.problems import Problem, Targets
from cogsmith.papers.arithmetic_gpt.theories import as_arrays, lowest_point
from cogsmith.tasks.layout import Floats

PARAMETERS = {  # start, lowest, highest; the bounds are the library's
    "sensitivity": (2, 0, 50),
    "curvature": (0.8, 0.01, 2),
    "distortion": (0.8, 0.05, 2),
    "pessimism": (0, -1, 1),
    "optimism": (0, -1, 1),
    "range_scaling": (0.5, 0, 1.5),
    "variability_scaling": (0.3, 0, 0.999),
    "regret_weight": (0, -5, 5),
    "lapse": (0.1, 0, 1),
}


@dataclass(frozen=True)
class Gambles:
    """All outcomes end to end, with what no parameter changes. Option 2i is problem i's A."""

    amounts: Floats
    chances: Floats
    options: NDArray[np.int64]  # which option each outcome belongs to
    highest: NDArray[np.int64]  # for each option, the place of its highest outcome
    lowest: NDArray[np.int64]
    spreads: Floats  # for each problem, the root of the options' summed variance
    advantages: Floats  # P(B pays more than A) - P(A pays more than B)


def gambles_in(problems: Sequence[Problem]) -> Gambles:
    arrays = as_arrays(problems)
    amounts, chances = arrays[:, :, 0], arrays[:, :, 1]
    gaps = amounts - (chances * amounts).sum(axis=2, keepdims=True)
    b_pays_more = np.sign(amounts[:, 1, :, None] - amounts[:, 0, None, :])
    real = chances > 0
    counts = real.sum(axis=2).ravel()
    return Gambles(
        amounts[real],
        chances[real],
        np.repeat(np.arange(len(counts)), counts),
        counts.cumsum() - counts,
        counts.cumsum() - 1,
        np.sqrt((chances * gaps**2).sum(axis=(1, 2))),
        np.einsum("pb,pba,pa->p", chances[:, 1], b_pays_more, chances[:, 0]),
    )


def predict_discovered(theory: Floats, gambles: Gambles) -> Floats:
    """`theory` is a typical amount, and then the values of PARAMETERS."""
    scale, sensitivity, curvature, distortion, pessimism, optimism, *rest = theory
    range_scaling, variability_scaling, regret_weight, lapse = rest
    utilities = np.sign(gambles.amounts) * np.abs(gambles.amounts / scale) ** curvature
    weights = gambles.chances**distortion
    best, worst = utilities[gambles.highest], utilities[gambles.lowest]
    totals = np.bincount(gambles.options, weights)
    worth = np.bincount(gambles.options, weights * utilities) / totals
    worth += pessimism * (worst - worth)
    worth += optimism * (best - worth)
    reach = np.maximum(best[::2], best[1::2]) - np.minimum(worst[::2], worst[1::2])
    lead = (worth[1::2] - worth[::2]) / (reach + 1e-9) ** range_scaling
    lead /= 1 + variability_scaling * (gambles.spreads / scale - 1)
    policy = expit(sensitivity * lead + 2 * regret_weight * gambles.advantages)
    return np.asarray(policy + lapse * (0.5 - policy))


def fit_discovered(gambles: Gambles, targets: Targets) -> Floats:
    scale = float(np.abs(gambles.amounts).mean()) or 1.0

    def loss(point: Floats) -> float:
        rates = predict_discovered(np.append(scale, point), gambles).clip(1e-9, 1 - 1e-9)
        logs = targets.rates * np.log(rates) + (1 - targets.rates) * np.log1p(-rates)
        return -float(np.average(logs, weights=targets.weights))

    start, *limits = np.array([*PARAMETERS.values()], dtype=float).T
    return np.append(scale, lowest_point(loss, start, np.transpose(limits)))
