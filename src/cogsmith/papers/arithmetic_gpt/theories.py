"""Theories of choice, each fitted to the rates: the classical ones, and then a discovered one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from cogsmith.data.problems import DAYS_IN, Problem, Targets
from cogsmith.fits.cross_validation import Predict
from cogsmith.tasks.layout import Floats


def as_arrays(problems: Sequence[Problem]) -> Floats:
    """(problems, option, [outcome, probability, days], outcomes), padded with probability zero."""
    width = max(len(option.outcomes) for p in problems for option in (p.a, p.b))
    arrays = np.zeros((len(problems), 2, 3, width))
    for row, problem in zip(arrays, problems, strict=True):
        for side, option in zip(row, (problem.a, problem.b), strict=True):
            side[:2, : len(option.outcomes)] = option.outcomes, option.probabilities
            side[2] = option.delay * DAYS_IN[problem.unit]
    return arrays


def utility(x: Floats, alpha: float, beta: float, loss_aversion: float) -> Floats:
    return np.where(x >= 0, 1, -loss_aversion) * np.abs(x) ** np.where(x >= 0, alpha, beta)


def probability_weight(p: Floats, gamma: float | Floats) -> Floats:
    p = np.clip(p, 0, 1)
    raised = p**gamma
    return np.asarray(raised / (raised + (1 - p) ** gamma) ** (1 / gamma))


def hyperbolic_discount(delay: Floats, k: float) -> Floats:
    return 1 / (1 + k * delay)


def _prospect(arrays: Floats, alpha: float, beta: float, aversion: float, gamma: float) -> Floats:
    real = arrays[:, :, 1] > 0  # most entries are padding, and powers are slow
    outcomes, chances, values = arrays[:, :, 0][real], arrays[:, :, 1][real], np.zeros(real.shape)
    values[real] = probability_weight(chances, gamma) * utility(outcomes, alpha, beta, aversion)
    return np.asarray(values.sum(axis=-1))


def _cumulative_prospect(
    arrays: Floats, alpha: float, beta: float, aversion: float, gamma: float, delta: float
) -> Floats:
    """Gains rank from the best down, and losses from the worst up (Tversky & Kahneman 1992)."""
    real = arrays[:, :, 1] > 0
    outcomes, chances, values = arrays[:, :, 0][real], arrays[:, :, 1][real], np.zeros(real.shape)
    at_least = arrays[:, :, 1].cumsum(axis=-1)[real]
    as_extreme = np.where(outcomes >= 0, at_least, 1 - at_least + chances)
    # Rounded, since the weighting is so steep at its ends that it would magnify float error.
    ends = np.round([as_extreme, as_extreme - chances], 7)
    upper, lower = probability_weight(ends, np.where(outcomes >= 0, gamma, delta))
    values[real] = (upper - lower) * utility(outcomes, alpha, beta, aversion)
    return np.asarray(values.sum(axis=-1))


def _hyperbolic(arrays: Floats, log_k: float) -> Floats:
    discounted = arrays[:, :, 0] * hyperbolic_discount(arrays[:, :, 2], np.exp(log_k))
    return np.asarray((discounted * arrays[:, :, 1]).sum(axis=-1))


def _hyperbolic_power(arrays: Floats, log_k: float, alpha: float) -> Floats:
    utilities = arrays.copy()
    utilities[:, :, 0] = utility(arrays[:, :, 0], alpha, alpha, 1)
    return _hyperbolic(utilities, log_k)


def itch_terms(problems: Sequence[Problem]) -> Floats:
    """The intertemporal choice heuristic (Ericson, White, Laibson & Cohen 2015) is a logistic
    regression on these: which option is later, and how the amounts and the delays differ,
    absolutely and against their midpoint."""
    arrays = as_arrays(problems)
    amounts = (arrays[:, :, 0] * arrays[:, :, 1]).sum(axis=-1)
    days = arrays[:, :, 2, 0]
    terms = [np.sign(days[:, 1] - days[:, 0])]
    for pair in (amounts, days):
        gap = pair[:, 1] - pair[:, 0]
        midpoint = np.abs(pair).mean(axis=1)
        terms += [gap, gap / np.where(midpoint > 0, midpoint, 1)]
    return np.column_stack(terms)


def _lowest_point(loss: Callable[[Floats], float], limits: Floats) -> Floats:
    """`limits` has each parameter's start, lowest and highest value.

    In a curved valley, L-BFGS can stall and report success. A fresh run from there goes on.
    """
    start, height = limits[:, 0], np.inf
    while (found := minimize(loss, start, bounds=limits[:, 1:], tol=1e-9)).fun < height - 1e-7:
        start, height = found.x, found.fun
    return np.asarray(found.x)


@dataclass(frozen=True)
class Theory:
    """With a logistic choice rule."""

    values: Callable[..., Floats]  # (problems, option)
    parameters: dict[str, tuple[float, float, float]]  # start, lowest, highest

    def fit(self, arrays: Floats, targets: Targets) -> Floats:
        """The parameters in their order, then the logarithm of the inverse temperature."""
        limits = np.array([*self.parameters.values(), (0, -15, 6)], dtype=float)

        def loss(point: Floats) -> float:
            logits = self._logits(arrays, point)
            losses = np.logaddexp(0, logits) - targets.rates * logits
            return float(np.average(losses, weights=targets.weights))

        limits[-1, 0] = -np.log(np.abs(self._logits(arrays, limits[:, 0])).mean() + 1e-6)
        return _lowest_point(loss, limits)

    def __call__(self, arrays: Floats, targets: Targets) -> Predict:
        point = self.fit(arrays, targets)
        return lambda new: expit(self._logits(new, point))

    def _logits(self, arrays: Floats, point: Floats) -> Floats:
        values = self.values(arrays, *point[:-1])
        return np.asarray(np.exp(point[-1]) * (values[:, 1] - values[:, 0]))


_CURVATURE, _WEIGHTING = (0.8, 0.05, 2), (0.8, 0.28, 2)  # below 0.28 the weighting is not monotonic
_VALUE = {"alpha": _CURVATURE, "beta": _CURVATURE, "lambda": (1.5, 1, 10)}

PROSPECT = Theory(_prospect, {**_VALUE, "gamma": _WEIGHTING})
CUMULATIVE_PROSPECT = Theory(
    _cumulative_prospect, {**_VALUE, "gamma": _WEIGHTING, "delta": _WEIGHTING}
)
_DISCOUNTING = {"log k": (-3.0, -15.0, 5.0)}  # k is per day
HYPERBOLIC = Theory(_hyperbolic, _DISCOUNTING)
HYPERBOLIC_POWER = Theory(_hyperbolic_power, {**_DISCOUNTING, "alpha": (0.5, 0.001, 2)})


# The theory of risky choice that `cogsmith discover choices13k --llm none` finds. It is written out
# for whole tables, so that the predictor can refit it in every fold and needs no sandbox. A test
# holds it to the library's own model.
DISCOVERED = {  # start, lowest, highest; the bounds are the library's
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
    """`theory` is a typical amount, and then the values of DISCOVERED."""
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
    return fit_rates(lambda theory: predict_discovered(theory, gambles), scale, DISCOVERED, targets)


def fit_rates(
    predict: Callable[[Floats], Floats],
    scale: float,
    parameters: Mapping[str, tuple[float, float, float]],
    targets: Targets,
) -> Floats:
    """The scale, which is given, and then the likeliest values of the parameters."""

    def loss(point: Floats) -> float:
        rates = predict(np.append(scale, point)).clip(1e-9, 1 - 1e-9)
        logs = targets.rates * np.log(rates) + (1 - targets.rates) * np.log1p(-rates)
        return -float(np.average(logs, weights=targets.weights))

    return np.append(scale, _lowest_point(loss, np.array([*parameters.values()], dtype=float)))
