"""Conformal intervals: sized by the errors on held-out problems, and wider for unfamiliar ones."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

from cogsmith.data.problems import DAYS_IN, Problem
from cogsmith.papers.arithmetic_gpt.prediction.combined import centres_and_spreads
from cogsmith.papers.arithmetic_gpt.prediction.offers import Offers
from cogsmith.tasks.layout import Floats

LEVEL = 0.9
FAR = 10  # times beyond the training range, where a problem is refused
Ranges = dict[str, list[float]]  # the lowest and highest of each measure

_NEIGHBOURS = 10
_FAMILIAR = 0.95  # the share of training problems that count as near enough to the others
_PRESENT = ("risk", "a loss", "hidden probabilities", "correlated outcomes", "feedback", "a delay")


def calibrate(predicted: Floats, rates: Floats) -> float:
    """How many binomial spreads an interval must reach to hold LEVEL of new rates."""
    misses = np.sort(np.abs(rates - predicted) / _spread(predicted))
    return float(misses[min(len(misses), math.ceil(LEVEL * (len(misses) + 1))) - 1])


def interval(
    by_people: Floats, reaches: Sequence[float], widening: Floats | float = 1.0
) -> tuple[Floats, Floats, Floats]:
    """The rate, low and high, for people who may be like those of any of these columns."""
    rate = by_people.mean(axis=1)
    within = np.sqrt(np.mean(np.square(reaches))) * _spread(rate)
    half = widening * np.hypot(within, ndtri((1 + LEVEL) / 2) * by_people.std(axis=1))
    return rate, np.clip(rate - half, 0, 1), np.clip(rate + half, 0, 1)


def _spread(predicted: Floats) -> Floats:
    shares = np.clip(predicted, 0.05, 0.95)  # a predicted 0 or 1 is not certain
    return np.sqrt(shares * (1 - shares))


@dataclass(frozen=True)
class Familiar:
    """The training problems, as points."""

    centres: Floats
    spreads: Floats
    points: Floats
    edge: float  # of how far they lie from their neighbours

    def widening(self, offers: Offers) -> Floats:
        distances = _distances(_points(offers, self.centres, self.spreads), self.points, offers)
        return np.maximum(1, np.sqrt(distances.mean(axis=1)) / self.edge)


def familiar_with(offers: Offers) -> Familiar:
    centres, spreads = centres_and_spreads(offers.leads, offers.context)
    points = _points(offers, centres, spreads)
    sample = np.random.default_rng(0).permutation(points)[:1000]
    others = _distances(sample, points, offers)[:, 1:]  # the nearest is the problem itself
    edge = float(np.quantile(np.sqrt(others.mean(axis=1)), _FAMILIAR))
    return Familiar(centres, spreads, points, max(edge, 1.0))


def _points(offers: Offers, centres: Floats, spreads: Floats) -> Floats:
    return ((np.hstack([offers.leads, offers.context]) - centres) / spreads).astype(np.float32)


def _distances(points: Floats, known: Floats, offers: Offers) -> Floats:
    """Squared, to the nearest known points, with the options in whichever order is nearer."""
    n_leads, nearest = offers.leads.shape[1], []
    count, sizes = min(_NEIGHBOURS, len(known)), (known**2).sum(axis=1)
    for chunk in np.array_split(points, math.ceil(len(points) / 250)):
        products = np.abs(chunk[:, :n_leads] @ known[:, :n_leads].T)
        products += chunk[:, n_leads:] @ known[:, n_leads:].T
        squares = (chunk**2).sum(axis=1, keepdims=True) - 2 * products + sizes
        nearest.append(np.sort(np.partition(squares, count - 1)[:, :count]))
    return np.vstack(nearest).clip(0).astype(float)


def measures_of(problems: Sequence[Problem]) -> pd.DataFrame:
    """None is negative. Those of _PRESENT are 0 or 1."""
    rows = []
    for problem in problems:
        a, b = problem.a, problem.b
        amounts, n_outcomes = (*a.outcomes, *b.outcomes), max(len(a.outcomes), len(b.outcomes))
        days = max(a.delay, b.delay) * DAYS_IN[problem.unit]
        present = (n_outcomes > 1, min(amounts) < 0, a.ambiguous or b.ambiguous)
        present_too = (bool(problem.correlation), problem.feedback, problem.delayed)
        sizes = (max(map(abs, amounts)), n_outcomes, min(*a.probabilities, *b.probabilities), days)
        rows.append((*present, *present_too, *sizes))
    names = ("largest amount", "number of outcomes", "smallest probability", "delay in days")
    return pd.DataFrame(rows, columns=[*_PRESENT, *names], dtype=float)


def ranges_of(measures: pd.DataFrame) -> Ranges:
    """An amount or a delay of zero says nothing of how small one may be."""
    sizes = measures.drop(columns=list(_PRESENT))
    ends = measures.assign(**sizes.where(sizes > 0)).agg(["min", "max"]).fillna(0)
    return {str(name): column.tolist() for name, column in ends.items()}


def outside(measures: pd.DataFrame, ranges: Ranges) -> tuple[Floats, list[str]]:
    """How many times beyond the ranges each problem lies, at its worst, and why."""
    factors, reasons = np.ones(len(measures)), [list[str]() for _ in range(len(measures))]
    for name, (low, high) in ranges.items():
        values = measures[name].to_numpy()
        is_outside = (values < low * (1 - 1e-9)) | (values > high * (1 + 1e-9))
        if name not in _PRESENT:
            is_outside &= (values > 0) & (high > 0)  # which _PRESENT has covered
        for row in np.flatnonzero(is_outside):
            if name in _PRESENT:
                factors[row] = np.inf
                reasons[row].append(
                    f"{'no' if values[row] else 'every'} training problem has {name}"
                )
            else:
                factors[row] = max(factors[row], values[row] / high, low / values[row])
                reasons[row].append(
                    f"the {name}, {values[row]:g}, is outside the training range, "
                    f"{low:g} to {high:g}"
                )
    return factors, ["; ".join(own) for own in reasons]


def widening_outside(factors: Floats) -> Floats:
    """Up to twice as wide, where refusal begins."""
    return np.asarray(1 + np.log(factors) / np.log(FAR))
