"""Ratings, estimates and amounts: answers on a line with two ends."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from cogsmith.responses.family import Guess
from cogsmith.responses.mixtures import OF_ANY_RESPONSE, Distribution, Floats
from cogsmith.responses.points import lognormal, normal, ordinal, point_mass
from cogsmith.responses.scales import Scale, check_step_divides, fewest_steps, limit_keys

RATINGS = "ratings"

_MOST_LEVELS = 11  # of a scale for which cuts are worth their parameters


@dataclass(frozen=True)
class Rating(Scale):
    kind = RATINGS
    noun = "rating"
    declared_by = "a `respond` step"
    distributions = (
        Distribution(normal),
        Distribution(ordinal, takes_arrays=True),
        Distribution(lognormal),
        Distribution(point_mass),
        *OF_ANY_RESPONSE,
    )
    score_note = "Each rating counts as a choice among the points of its scale."
    quantile_note = "Each rating is spread evenly over its step of the scale."

    @classmethod
    def check_keys(cls, step: Any) -> None:
        if bool(step.range) == bool(step.levels) or len(step.levels) == 1:
            raise ValueError(
                "a rating needs either a `range`, such as [0, 100], or at least 2 `levels`. For a "
                "number without ends, give ends that no answer reaches"
            )
        width = step.range[1] - step.range[0] if step.range else 0
        if step.range and not 0 < width < 1e12:
            raise ValueError("`range` is the lowest and then the highest rating, under 1e12 apart")
        if step.limit and step.levels:
            raise ValueError("`limit` goes with a `range`")
        check_step_divides(step, width)

    @classmethod
    def of(cls, step: Any, offset: int, values: Floats, seen: Mapping[int, Any]) -> Self:
        if not step.range:
            return cls(step.name, offset, 0, 1, len(step.levels), **limit_keys(step))
        low, high = step.range
        width = high - low
        n_steps = round(width / step.step) if step.step else fewest_steps(values - low, width)
        return cls(step.name, offset, low, width / n_steps, n_steps + 1, **limit_keys(step))

    def guess(self, suffix: str) -> Guess:
        span = self.high - self.low
        parameters = [
            f"baseline{suffix}=({self.low - span / 2:g}, {self.high + span / 2:g})",
            f"rating_noise{suffix}=(0, {span:g})",
        ]
        return Guess(f"normal(baseline{suffix}, rating_noise{suffix})", parameters)

    def describe(self, step: Any) -> str:
        line = f"{self.name} is a rating from {self.low:g} to {self.high:g}"
        if step.levels:
            return f"{line} for models, where 0 is {step.codes[0]!r}."
        return f"{line}, in steps of {self.step:g}" + ("." if step.step else " (see `step`).")

    def instructions(self) -> str:
        ways = "normal(mean, sd)"
        if self.n_points <= _MOST_LEVELS:
            ways += f", or ordinal(mean, cuts) with {self.n_points - 1} rising cuts on unit noise"
        elif self.low >= 0:
            ways += ", or lognormal(median, sd) with the sd of the log"
        return self.told(f"a rating from {self.low:g} to {self.high:g}", ways)

    def methods(self) -> list[str]:
        return [
            f"The likelihood of {self.name} was the probability of the nearest of "
            f"{self.n_points:,} points from {self.low:g} to {self.high:g}, whose ends took the "
            "distribution's tails.",
            *self.censoring(),
        ]
