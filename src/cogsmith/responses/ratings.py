"""Ratings and estimates: a normal variable, cut into intervals for the points of a scale.

A point's probability cannot pass one, however often a rating is repeated.
"""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from cogsmith.responses import header
from cogsmith.responses.family import SCORED, Distribution, Floats, Guess, Scale, Summary
from cogsmith.responses.header import ERROR, OWN, Tape, fail, rule

RATINGS = "ratings"

# A prediction's numbers. From CUTS on, an ordinal one has a cut between each two points.
KIND, MEAN, SD, CUTS = range(4)
NORMAL, ORDINAL = range(2)

_FAMILY = header.code_of(RATINGS)
_LOW, _SPACING, _N_POINTS = range(OWN, OWN + 3)
_NARROWEST = 1e-100
_FINEST = 1000  # steps, for ratings that keep to no coarser ones
_CONVINCING = 4  # distinct ratings, before their spacing is taken as the scale's
_MOST_LEVELS = 11  # of a scale for which cuts are worth their parameters

_BAD_MEAN = rule("a rating's mean must be finite, and it is {detail:g}")
_BAD_SD = rule("a rating's sd must be finite and not negative, and it is {detail:g}")
_BAD_CUTS = rule(
    "ordinal needs {detail:g} cuts, one between each two points, and they must not fall. "
    "np.cumsum of positive gaps never does"
)


class Rated(NamedTuple):
    numbers: Floats


def normal(mean: float, sd: float) -> Rated:
    numbers = np.zeros(CUTS)
    numbers[KIND], numbers[MEAN], numbers[SD] = NORMAL, mean, sd
    return Rated(numbers)


def ordinal(mean: float, cuts: Any) -> Rated:
    numbers = np.zeros(CUTS + len(cuts))
    numbers[KIND], numbers[MEAN], numbers[SD] = ORDINAL, mean, 1
    for index in range(len(cuts)):
        numbers[CUTS + index] = cuts[index]
    return Rated(numbers)


def rate(tape: Tape, numbers: Any) -> float:
    entry = header.entry_for(tape, _FAMILY)
    if tape[ERROR]:
        return 0.0
    n_points = int(tape[entry + _N_POINTS])
    check_scale(tape, numbers, n_points)
    if tape[ERROR]:
        return 0.0
    at = header.first_slot(tape, entry)
    if tape[at + SCORED]:
        low = tape[entry + _LOW]
        step = tape[entry + _SPACING]
        point = nearest_point(tape[at], low, step, n_points)
        header.score(tape, probability_of(numbers, point, low, step, n_points))
    tape[header.STEP] += 1
    return float(tape[at])


def check_scale(tape: Tape, numbers: Any, n_points: int) -> None:
    if not abs(numbers[MEAN]) < math.inf:
        fail(tape, _BAD_MEAN, numbers[MEAN])
    if not (numbers[SD] >= 0 and numbers[SD] < math.inf):
        fail(tape, _BAD_SD, numbers[SD])
    if numbers[KIND] == ORDINAL:
        is_sound = len(numbers) == CUTS + n_points - 1
        below = -math.inf
        for index in range(len(numbers) - CUTS):
            is_sound = is_sound and numbers[CUTS + index] >= below
            below = numbers[CUTS + index]
        if not is_sound:
            fail(tape, _BAD_CUTS, n_points - 1.0)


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


@dataclass(frozen=True)
class Rating(Scale):
    """Its scale has `n_points`, from `low` and `step` apart."""

    low: float
    step: float
    n_points: int

    kind = RATINGS
    noun = "rating"
    distributions = (Distribution(normal), Distribution(ordinal, takes_arrays=True))
    prediction = Rated
    commit = rate
    score_note = "Each rating counts as a choice among the points of its scale."
    quantile_note = "Each rating is spread evenly over its step of the scale."

    @classmethod
    def check_keys(cls, step: Any) -> None:
        if bool(step.range) == bool(step.levels) or len(step.levels) == 1:
            raise ValueError(
                "a rating needs either a `range`, such as [0, 100], or at least 2 `levels`. For a "
                "number without ends, give ends that no answer reaches"
            )
        if step.range and not 0 < step.range[1] - step.range[0] < 1e12:
            raise ValueError("`range` is the lowest and then the highest rating, under 1e12 apart")
        if step.step:
            n_steps = (step.range[1] - step.range[0]) / step.step if step.range else 0
            if not 1 <= n_steps < 1e12 or abs(n_steps - round(n_steps)) > 1e-3:
                raise ValueError("`step` goes with a `range`, and must divide it")

    @classmethod
    def of(cls, step: Any, offset: int, values: Floats) -> Self:
        if not step.range:
            return cls(step.name, offset, 0, 1, len(step.levels))
        low, high = step.range
        if step.step:
            n_steps = round((high - low) / step.step)
        else:
            n_steps = _n_steps(np.unique(values[np.isfinite(values)]) - low, high - low)
        return cls(step.name, offset, low, (high - low) / n_steps, n_steps + 1)

    @property
    def high(self) -> float:
        return self.low + self.step * (self.n_points - 1)

    def entry(self) -> tuple[float, float, int]:
        return self.low, self.step, self.n_points

    def guess(self, suffix: str) -> Guess:
        span = self.high - self.low
        parameters = [
            f"baseline{suffix}=({self.low - span / 2:g}, {self.high + span / 2:g})",
            f"rating_noise{suffix}=(0, {span:g})",
        ]
        return Guess(f"normal(baseline{suffix}, rating_noise{suffix})", parameters)

    def log_chance(self, rows: Floats) -> float:
        return -float(rows[:, self.scored].sum() * np.log(self.n_points))

    def draw(self, row: list[float], numbers: list[float], rng: np.random.Generator) -> list[float]:
        return [self._rating_at(numbers, rng.standard_normal())]

    def summary(self, row: list[float], numbers: list[float]) -> Summary:
        found: Summary = {"median": self._rating_at(numbers, 0)}
        if row[self.scored]:
            point = nearest_point(row[self.offset], *self.entry())
            below = tail(-edge(numbers, point, *self.entry()))
            likelihood = probability_of(numbers, point, *self.entry())
            found |= {"likelihood": likelihood, "below": below, "up_to": below + likelihood}
        return found

    def _rating_at(self, numbers: list[float], z: float) -> float:
        latent = numbers[MEAN] + numbers[SD] * z
        point = nearest_point(latent, *self.entry())
        if numbers[KIND] == ORDINAL:
            point = bisect_right(numbers[CUTS:], latent)
        return self.low + self.step * point

    def quantiles(self, values: Floats, levels: Sequence[float]) -> Floats:
        """Each rating is spread evenly over its step, or a short scale's would only jump."""
        points, counts = np.unique(np.round((values - self.low) / self.step), return_counts=True)
        ends = counts.cumsum()
        ranks = np.multiply(levels, len(values))
        within = np.searchsorted(ends, ranks)
        places = points[within] + 0.5 - (ends[within] - ranks) / counts[within]
        return np.asarray(self.low + self.step * places)

    def describe(self, step: Any) -> str:
        line = f"{self.name} is a rating from {self.low:g} to {self.high:g}"
        if step.levels:
            return f"{line} for models, where 0 is {step.codes[0]!r}."
        return f"{line}, in steps of {self.step:g}" + ("." if step.step else " (see `step`).")

    def instructions(self) -> str:
        ways = "normal(mean, sd)"
        if self.n_points <= _MOST_LEVELS:
            ways += f", or ordinal(mean, cuts) with {self.n_points - 1} rising cuts on unit noise"
        return (
            f"predicts a rating from {self.low:g} to {self.high:g}. p is {ways}. It returns the "
            "person's rating, or nan if there was none; call it either way"
        )

    def methods(self) -> list[str]:
        return [
            f"The likelihood of {self.name} was the probability of the nearest of "
            f"{self.n_points:,} points from {self.low:g} to {self.high:g}, whose ends took the "
            "distribution's tails."
        ]


def _n_steps(distinct: Floats, width: float) -> int:
    """The fewest on which every rating falls."""
    whole = [int(width)] if width > 1 and width % 1 == 0 else []
    for count in sorted({*range(1, _FINEST), *whole}):
        places = distinct * count / width
        is_shown = count in whole or len(distinct) >= min(count + 1, _CONVINCING)
        if is_shown and np.allclose(places, places.round(), rtol=0, atol=1e-6):
            return count
    return _FINEST
