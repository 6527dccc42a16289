"""What follows from the numbers that a model commits to: random responses, and summaries."""

import math
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cogsmith.engine import first_passage, scales
from cogsmith.engine.tape_responses import LEAST_INSIDE, log_joint
from cogsmith.tasks.layout import Choice, Rating, Timing

Summary = dict[str, float | list[float]]

_LATEST = 1e9  # seconds
_MOST_STEPS = 100  # towards a quantile
_NODES, _WEIGHTS = (x.tolist() for x in np.polynomial.legendre.leggauss(32))
_LEFT_OUT = 1e-7  # of each tail, when a density is integrated


def of(
    step: Choice | Rating, row: list[float], numbers: list[float]
) -> "OfChoice | OfTimedChoice | OfRating":
    if isinstance(step, Rating):
        return OfRating(step, numbers)
    if step.timing:
        return OfTimedChoice(step, step.timing.in_trial(row), numbers, row[step.mask])
    return OfChoice(step, np.multiply(numbers, row[step.mask]).tolist())


@dataclass(frozen=True)
class OfChoice:
    step: Choice
    weights: list[float]

    def draw(self, rng: np.random.Generator) -> list[float]:
        return [_pick(self.weights, rng)]

    def summary(self, row: list[float]) -> Summary:
        return {"probabilities": np.divide(self.weights, np.sum(self.weights)).tolist()}


@dataclass(frozen=True)
class OfRating:
    step: Rating
    numbers: list[float]

    def draw(self, rng: np.random.Generator) -> list[float]:
        return [self._rating_at(rng.standard_normal())]

    def summary(self, row: list[float]) -> Summary:
        """`below` and `up_to` are the chances of a lower rating, and of one that is no higher."""
        found: Summary = {"median": self._rating_at(0)}
        if row[self.step.scored]:
            scale = (self.step.low, self.step.step, self.step.n_points)
            point = scales.nearest_point(row[self.step.offset], *scale)
            below = scales.tail(-scales.edge(self.numbers, point, *scale))
            likelihood = scales.probability_of(self.numbers, point, *scale)
            found |= {"likelihood": likelihood, "below": below, "up_to": below + likelihood}
        return found

    def _rating_at(self, z: float) -> float:
        step = self.step
        latent = self.numbers[scales.MEAN] + self.numbers[scales.SD] * z
        point = scales.nearest_point(latent, step.low, step.step, step.n_points)
        if self.numbers[scales.KIND] == scales.ORDINAL:
            point = bisect_right(self.numbers[scales.CUTS :], latent)
        return step.low + step.step * point


@dataclass(frozen=True)
class OfTimedChoice:
    step: Choice
    timing: Timing
    numbers: list[float]
    offered: list[float]

    def draw(self, rng: np.random.Generator) -> list[float]:
        """A choice and a time that would be scored."""
        timing = self.timing
        if rng.random() < timing.contaminants or self._inside < LEAST_INSIDE:
            return [_pick(self.offered, rng), rng.uniform(timing.earliest, timing.longest)]
        decided = self._quantile(rng.uniform(1e-12, 1 - 1e-12))
        return [_pick(self._densities(decided), rng), self._delay + decided]

    def summary(self, row: list[float]) -> Summary:
        """The `median` time leaves the contaminants out; the rest has them."""
        timing = self.timing
        share = timing.contaminants
        guesses = np.divide(self.offered, sum(self.offered))
        found: Summary = {"probabilities": guesses.tolist()}
        if self._inside >= LEAST_INSIDE:
            found["probabilities"] = ((1 - share) * self._shares() + share * guesses).tolist()
            found["median"] = self._delay + self._quantile(0.5)
        if row[self.step.scored]:
            time = row[timing.offset]
            limits = ((timing.earliest, timing.deadline or math.inf), (share, timing.longest))
            choice = int(row[self.step.chosen])
            log_density = log_joint(self.numbers, self.offered, choice, time, *limits)
            sooner = self._undecided(self._window[0]) - self._undecided(time - self._delay)
            strays = min(1, (time - timing.earliest) / (timing.longest - timing.earliest))
            below = (1 - share) * sooner / max(self._inside, LEAST_INSIDE) + share * strays
            found |= {"likelihood": math.exp(log_density), "below": below, "up_to": below}
        return found

    @property
    def _delay(self) -> float:
        return self.numbers[first_passage.DELAY]

    @cached_property
    def _window(self) -> tuple[float, float]:
        """Of decision times."""
        first = max(self.timing.earliest - self._delay, first_passage.SOONEST)
        return first, (self.timing.deadline or math.inf) - self._delay

    @cached_property
    def _inside(self) -> float:
        return self._undecided(self._window[0]) - self._undecided(self._window[1])

    def _undecided(self, time: float) -> float:
        return first_passage.undecided(self.numbers, self.offered, time)

    def _densities(self, time: float) -> list[float]:
        return [
            is_offered
            and math.exp(first_passage.log_density(self.numbers, self.offered, option, time))
            for option, is_offered in enumerate(self.offered)
        ]

    def _quantile(self, share: float) -> float:
        """Newton's method on the log of the time, which falls back on halving."""
        wanted = self._undecided(self._window[0]) - share * self._inside
        low, high = math.log(self._window[0]), math.log(min(self._window[1], _LATEST))
        guess = min(max(math.log(self.timing.typical / 2), low), high)
        for _ in range(_MOST_STEPS):
            time = math.exp(guess)
            excess = self._undecided(time) - wanted
            low, high = (guess, high) if excess > 0 else (low, guess)
            move = min(max(excess / (time * sum(self._densities(time)) + 1e-300), -1.5), 1.5)
            guess = guess + move if low <= guess + move <= high else (low + high) / 2
            if min(abs(move), high - low) < 1e-5:
                break
        return math.exp(guess)

    def _shares(self) -> np.ndarray:
        """Of the options, by Gauss-Legendre quadrature over the log of the time."""
        first, last = (math.log(self._quantile(x)) for x in (_LEFT_OUT, 1 - _LEFT_OUT))
        times = [math.exp(first + (last - first) * (node + 1) / 2) for node in _NODES]
        masses = np.multiply(_WEIGHTS, times) @ [self._densities(time) for time in times]
        return np.asarray(masses / masses.sum())


def _pick(weights: list[float], rng: np.random.Generator) -> int:
    totals = np.cumsum(weights)
    return min(int(totals.searchsorted(rng.random() * totals[-1], "right")), len(weights) - 1)
