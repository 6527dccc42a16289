"""A `respond` step: one number a trial, which is scored by the chance of its point of a scale.

A point's probability cannot pass one, however often an answer is repeated.
"""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from cogsmith.responses import header, points, von_mises, whole_numbers
from cogsmith.responses.choices import pick
from cogsmith.responses.family import SCORED, Response, Summary
from cogsmith.responses.header import ERROR, OWN, Tape, fail, rule
from cogsmith.responses.mixtures import (
    KIND,
    UNIFORM,
    WEIGHT,
    Floats,
    check_weights,
    is_kind,
    is_mixed,
    part_at,
    parts_of,
)
from cogsmith.responses.points import (
    CENTRE,
    CIRCLE,
    LIMIT_SLOT,
    LOGNORMAL,
    N_POINTS,
    NORMAL,
    ORDINAL,
    POINT_MASS,
    SHAPE,
    WHOLE_NUMBERS,
    place_of,
)
from cogsmith.responses.von_mises import VON_MISES
from cogsmith.responses.whole_numbers import BINOMIAL, NEGATIVE_BINOMIAL, POISSON

_FAMILY = header.code_of("respond_on_scale")
_FINEST = 1000  # steps, for answers that keep to no coarser ones
_CONVINCING = 4  # distinct answers, before their spacing is taken as the scale's

_NOWHERE = rule("every distribution given to task.respond has a mean or a value of {detail:g}")


def respond_on_scale(tape: Tape, numbers: Any) -> float:
    entry = header.entry_for(tape, _FAMILY)
    if tape[ERROR]:
        return 0.0
    scale = tape[entry + OWN : entry + OWN + LIMIT_SLOT + 1]
    if is_mixed(numbers):
        check_weights(tape, numbers)
    check_parts(tape, numbers, scale)
    if tape[ERROR]:
        return 0.0
    at = header.first_slot(tape, entry)
    if tape[at + SCORED]:
        first = place_of(tape[at], scale)
        last = first
        if scale[LIMIT_SLOT]:
            last = last_meant(first, tape[int(tape[header.ROW] + scale[LIMIT_SLOT])], scale)
        header.score(tape, chance_between(numbers, scale, first, last))
    tape[header.STEP] += 1
    return float(tape[at])


def last_meant(point: float, limit: float, scale: Any) -> float:
    """An answer at its trial's limit stands for all from there up."""
    return float(scale[N_POINTS] - 1 if point >= place_of(limit, scale) else point)


def is_placed(part: Any) -> bool:
    """A point mass at NaN, or a von Mises with no other mean, leaves its weight to the rest."""
    if is_kind(part, POINT_MASS) or is_kind(part, VON_MISES):
        at = CENTRE
        while at < len(part):
            if not math.isnan(part[at]):
                break
            at += 1
        return at < len(part)
    return True


def check_parts(tape: Tape, numbers: Any, scale: Any) -> None:
    is_any_placed = False
    at = 0
    while at < len(numbers):
        part = part_at(numbers, at)
        at += len(part)
        if part[WEIGHT] > 0:
            is_any_placed = is_any_placed or is_placed(part)
            if not check_part(tape, part, scale):
                fail(tape, header.WRONG_KIND, tape[header.STEP])
    if not is_any_placed:
        fail(tape, _NOWHERE, math.nan)


def check_part(tape: Tape, part: Any, scale: Any) -> bool:
    """Returns whether it suits this scale."""
    if is_kind(part, VON_MISES):
        von_mises.check_von_mises(tape, part)
        return bool(scale[SHAPE] == CIRCLE)
    if is_kind(part, POISSON) or is_kind(part, NEGATIVE_BINOMIAL) or is_kind(part, BINOMIAL):
        whole_numbers.check_count(tape, part)
        return bool(scale[SHAPE] == WHOLE_NUMBERS)
    if is_kind(part, NORMAL) or is_kind(part, ORDINAL) or is_kind(part, LOGNORMAL):
        points.check_bell(tape, part, scale)
        return bool(scale[SHAPE] != CIRCLE or is_kind(part, NORMAL))
    if is_kind(part, POINT_MASS):
        if abs(part[CENTRE]) == math.inf:
            fail(tape, points.BAD_MEAN, part[CENTRE])
        return True
    return is_kind(part, UNIFORM)


def chance_between(numbers: Any, scale: Any, first: float, last: float) -> float:
    """Of the points from the first to the last."""
    total = 0.0
    weights = 0.0
    at = 0
    while at < len(numbers):
        part = part_at(numbers, at)
        at += len(part)
        if part[WEIGHT] > 0 and is_placed(part):
            total += part[WEIGHT] * part_between(part, scale, first, last)
            weights += part[WEIGHT]
    return total / weights if is_mixed(numbers) else total


def part_between(part: Any, scale: Any, first: float, last: float) -> float:
    if is_kind(part, VON_MISES):
        return von_mises.von_mises_between(part, scale, first, last)
    if is_kind(part, POISSON) or is_kind(part, NEGATIVE_BINOMIAL) or is_kind(part, BINOMIAL):
        return whole_numbers.count_between(part, scale, first, last)
    if is_kind(part, NORMAL) or is_kind(part, ORDINAL) or is_kind(part, LOGNORMAL):
        return points.bell_between(part, scale, first, last)
    if is_kind(part, POINT_MASS):
        return points.mass_between(part, scale, first, last)
    return points.uniform_between(scale, first, last)


@dataclass(frozen=True)
class Scale(Response):
    """It has `n_points`, from `low` and `step` apart. Its answer is NaN in a trial without one.
    In the methods that take a `step`, that is the task file's."""

    low: float
    step: float
    n_points: int
    # Each trial has a limit in a slot of its own. It is unknown if only its reaching is marked.
    has_limit: bool = field(default=False, kw_only=True)
    is_limit_unknown: bool = field(default=False, kw_only=True)
    target: int | None = field(default=None, kw_only=True)  # the slot of what was to be reported

    verb = "respond"
    returns = np.float64
    commit = respond_on_scale
    shape: ClassVar[int] = points.LINE
    # The step's keys that select this family, with their types. Without any, it is a rating.
    keys: ClassVar[Mapping[str, Any]] = {}

    @classmethod
    @abstractmethod
    def check_keys(cls, step: Any) -> None:
        """Raises ValueError if they do not fit together."""

    @classmethod
    @abstractmethod
    def of(cls, step: Any, offset: int, values: Floats, seen: Mapping[int, Any]) -> Self:
        """`values` has every trial's. `seen` has, by its slot, each single number that comes
        before it in a trial, with its step."""

    @abstractmethod
    def describe(self, step: Any) -> str:
        """Tells the user how it was read."""

    @classmethod
    def allowed(cls, step: Any) -> tuple[float | None, float | None]:
        """The lowest and highest answers that the data may have."""
        low, high = step.range or (None, None)
        return low, None if high == math.inf else high

    def off_scale(self, values: Floats) -> tuple[Any, str]:
        """Which values are refused, besides those that are not `allowed`, and why."""
        return np.zeros(len(values), bool), ""

    @property
    def measure(self) -> str:
        return self.name

    @property
    def limit_slot(self) -> int:
        return self.scored + 1 if self.has_limit else 0

    @property
    def end(self) -> int:
        """The first slot that is not its own."""
        return self.scored + 1 + self.has_limit

    @property
    def n_guessed(self) -> int:
        return self.n_points

    @property
    def high(self) -> float:
        """The highest answer that a guess may give."""
        return self.low + self.step * (self.n_guessed - 1)

    def entry(self) -> Sequence[float]:
        return self._numbers

    @cached_property
    def _numbers(self) -> tuple[float, ...]:
        return self.shape, self.low, self.step, self.n_points, self.n_guessed, self.limit_slot

    def log_chance(self, rows: Floats) -> float | None:
        scored = rows[rows[:, self.scored] > 0]
        n_meant = np.ones(len(scored))
        if self.has_limit:
            at_limit = scored[:, self.offset] > scored[:, self.limit_slot] - self.step / 2
            n_meant += at_limit * np.round((self.high - scored[:, self.offset]) / self.step)
        return float(np.log(n_meant / self.n_guessed).sum())

    def draw(self, row: list[float], numbers: list[float], rng: np.random.Generator) -> list[float]:
        parts = [part for part in parts_of(numbers) if is_placed(part)]
        part = parts[pick([x[WEIGHT] for x in parts], rng) if len(parts) > 1 else 0]
        return [self._value_at(min(self._point_of(self._drawn(part, rng)), self._top(row)))]

    def _drawn(self, part: Any, rng: np.random.Generator) -> float:
        if is_kind(part, VON_MISES):
            return von_mises.drawn_from_von_mises(part, self._numbers, rng)
        if is_kind(part, UNIFORM):
            return self._value_at(int(rng.integers(self.n_guessed)))
        if is_kind(part, POINT_MASS):
            return float(part[CENTRE])
        if part[KIND] in (NORMAL, ORDINAL, LOGNORMAL):
            return points.drawn_from_bell(part, self._numbers, rng)
        return whole_numbers.drawn_count(part, rng)

    def _point_of(self, value: float) -> int:
        return math.floor(place_of(value, self._numbers) + 0.5) % self.n_points

    def _value_at(self, point: float) -> float:
        return self.low + self.step * (point % self.n_points)

    def _top(self, row: list[float]) -> int:
        is_known = self.has_limit and not self.is_limit_unknown
        return self._point_of(row[self.limit_slot]) if is_known else self.n_points - 1

    def _origin(self, numbers: list[float]) -> int:
        """The point from which answers are ranked."""
        return 0

    def summary(self, row: list[float], numbers: list[float]) -> Summary:
        scale, origin = self._numbers, self._origin(numbers)
        low, high = -1, min(self._top(row), max(self.n_guessed, 2))
        while high < self._top(row) and chance_between(numbers, scale, origin, origin + high) < 0.5:
            low, high = high, min(2 * high, self._top(row))
        while high - low > 1:
            middle = (low + high) // 2
            is_past = chance_between(numbers, scale, origin, origin + middle) >= 0.5
            low, high = (low, middle) if is_past else (middle, high)
        found: Summary = {"median": self._value_at(origin + high)}
        if row[self.scored]:
            first = origin + (place_of(row[self.offset], scale) - origin) % self.n_points
            last = last_meant(first, row[self.limit_slot], scale) if self.has_limit else first
            own = chance_between(numbers, scale, first, last)
            below = chance_between(numbers, scale, origin, first - 1) if first > origin else 0.0
            found |= {"likelihood": own, "below": below, "up_to": min(below + own, 1.0)}
        return found

    def plotted(self, history: Floats, made: Floats) -> Floats:
        """Predictions cannot be cut short as the answers were, unless the limits are known."""
        return made[:, self.offset] * (np.nan if self.is_limit_unknown else 1)

    def quantiles(self, values: Floats, levels: Sequence[float]) -> Floats:
        """Each answer is spread evenly over its step, or a short scale's would only jump."""
        return spread_quantiles(values - self.low, self.step, levels) + self.low

    def expected(self) -> str:
        ways = ", ".join(map(str, self.distributions))
        return f"the {self.noun} {self.name} comes next, and needs task.respond with one of {ways}"

    def told(self, what: str, ways: str) -> str:
        """For `instructions`."""
        limit = " An answer at its trial's limit counts as that or more." * self.has_limit
        return (
            f"predicts {what}. p is {ways}; or mixture((weight, p), ...) of these, uniform() and "
            f"point_mass(value), with weights that sum to 1.{limit} It returns the person's "
            f"{self.noun}, or nan if there was none; call it either way"
        )

    def censoring(self) -> list[str]:
        """For `methods`."""
        sentence = f"Where {self.name} reached its trial's limit, it counted as that or more."
        return [sentence] * self.has_limit


def spread_quantiles(values: Floats, step: float, levels: Sequence[float]) -> Floats:
    places, counts = np.unique(np.floor(values / step + 0.5), return_counts=True)
    ends = counts.cumsum()
    ranks = np.multiply(levels, len(values))
    within = np.searchsorted(ends, ranks)
    return np.asarray(step * (places[within] + 0.5 - (ends[within] - ranks) / counts[within]))


def limit_keys(step: Any) -> dict[str, bool]:
    return {
        "has_limit": bool(step.limit or step.censored_if),
        "is_limit_unknown": bool(step.censored_if),
    }


def check_step_divides(step: Any, width: float) -> None:
    n_steps = width / step.step if step.step else 1
    if not 1 <= n_steps < 1e12 or abs(n_steps - round(n_steps)) > 1e-3:
        raise ValueError("`step` goes with a `range`, and must divide it")


def fewest_steps(values: Floats, width: float, tolerance: float = 1e-6) -> int:
    """Over this width from zero, on which every value falls."""
    distinct = np.unique(values[np.isfinite(values)])
    whole = [int(width)] if width > 1 and width % 1 == 0 else []
    for count in sorted({*range(1, _FINEST), *whole}):
        places = distinct * count / width
        is_shown = count in whole or len(distinct) >= min(count + 1, _CONVINCING)
        if is_shown and np.allclose(places, places.round(), rtol=0, atol=tolerance):
            return count
    return _FINEST
