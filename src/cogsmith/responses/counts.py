"""Counts, such as pumps or presses: whole numbers, which need have no top."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from cogsmith.responses import points
from cogsmith.responses.family import Guess
from cogsmith.responses.mixtures import Distribution, Floats
from cogsmith.responses.ratings import Rating
from cogsmith.responses.scales import Scale, limit_keys
from cogsmith.responses.whole_numbers import binomial, negative_binomial, poisson

COUNTS = "counts"

_ENDLESS = 10**9  # points
_BLANK = 20  # stands in for the highest count of a design that has none yet


@dataclass(frozen=True)
class Count(Scale):
    highest: int  # the top of its range, or else the highest in the data

    kind = COUNTS
    noun = "count"
    declared_by = "`count: true` to its `respond` step"
    shape = points.WHOLE_NUMBERS
    keys = {"count": bool}
    distributions = (
        Distribution(poisson),
        Distribution(negative_binomial),
        Distribution(binomial),
        *Rating.distributions,
    )
    score_note = "Each count has a probability, as a choice does."
    quantile_note = "Each count is spread evenly from a half below it to a half above."

    @classmethod
    def check_keys(cls, step: Any) -> None:
        if step.levels or step.step not in (None, 1):
            raise ValueError("a `count` has no `levels`, and its `step` is 1")
        low, high = step.range or (0, np.inf)
        if not 0 <= low < min(high, _ENDLESS) or low % 1 or (high < np.inf and high % 1):
            raise ValueError("a count's `range` is two whole numbers that rise, from 0 or more")

    @classmethod
    def of(cls, step: Any, offset: int, values: Floats, seen: Mapping[int, Any]) -> Self:
        low, high = step.range or (0, np.inf)
        n_points, highest = high - low + 1, high
        if n_points >= _ENDLESS:
            known = values[np.isfinite(values)]
            n_points, highest = _ENDLESS, known.max(initial=low + 1) if len(known) else low + _BLANK
        return cls(step.name, offset, low, 1, int(n_points), int(highest), **limit_keys(step))

    @property
    def n_guessed(self) -> int:
        return int(self.highest - self.low + 1)

    def off_scale(self, values: Floats) -> tuple[Any, str]:
        is_off = (values < 0) | (values % 1 > 0) | (values >= _ENDLESS)
        return is_off, "is no count. If it means no answer, list it under `missed`"

    def guess(self, suffix: str) -> Guess:
        parameters = [f"usual{suffix}=(0, {2 * self.highest})", f"spread{suffix}=(0.01, 2)"]
        return Guess(f"negative_binomial(usual{suffix}, 1 / spread{suffix} ** 2)", parameters)

    @property
    def _range(self) -> str:
        return f"from {self.low:g} " + ("up" if self.n_points == _ENDLESS else f"to {self.high:g}")

    def describe(self, step: Any) -> str:
        return f"{self.name} is a count, {self._range}."

    def instructions(self) -> str:
        ways = (
            "poisson(mean), negative_binomial(mean, shape) with variance mean + mean**2 / shape, "
            "binomial(n, p) or normal(mean, sd)"
        )
        return self.told(f"a count, {self._range}", ways)

    def methods(self) -> list[str]:
        return [
            f"The likelihood of {self.name} was the probability of that count, {self._range}. An "
            "end of that range took the distribution's tail.",
            *self.censoring(),
        ]
