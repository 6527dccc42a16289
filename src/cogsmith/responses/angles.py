"""Answers on a circle, such as a colour on a wheel, a direction or an orientation."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from cogsmith.errors import CogsmithError
from cogsmith.responses import points
from cogsmith.responses.family import Guess
from cogsmith.responses.mixtures import (
    OF_ANY_RESPONSE,
    WEIGHT,
    Distribution,
    Floats,
    parts_of,
)
from cogsmith.responses.points import CENTRE, normal, point_mass
from cogsmith.responses.scales import (
    Scale,
    check_step_divides,
    fewest_steps,
    is_placed,
    spread_quantiles,
)
from cogsmith.responses.von_mises import von_mises

ANGLES = "angles"

_TURNS = {360: "degrees", 180: "degrees", math.tau: "radians", math.pi: "radians"}
_ROUNDED = 0.002  # how far off a turn in radians may be written, as a share: 3.14 for pi
_MANY = 30  # distinct answers, which show their step though they are written to few decimals
_CLEAR = 12  # Rayleigh's z, which chance passes once in 160,000 times
_TARGET_NAMES = ("target", "stimulus")


def wrapped(gap: Any, period: float) -> Any:
    return (gap + period / 2) % period - period / 2


def period_of(step: Any) -> float:
    """One turn. A range may name the same place twice, or stop a step short, as 1 to 360 does."""
    low, high = step.range
    width = high - low
    if step.circular is not True:
        if not width * (1 - _ROUNDED) <= step.circular <= 2 * width:
            raise ValueError("`circular` is true, or one whole turn in the unit of the `range`")
        is_turn = [x for x in (math.tau, math.pi) if abs(step.circular / x - 1) < _ROUNDED]
        return float(min(is_turn, default=step.circular))
    for turn, unit in _TURNS.items():
        last_step = step.step or (1 if unit == "degrees" else math.pi / 180)
        slack = _ROUNDED * turn if unit == "radians" else 0
        could_be = unit == "degrees" or low % 1 or high % 1
        if could_be and turn - last_step - slack <= width <= turn + slack:
            return turn
    raise ValueError(
        f"a `range` from {low:g} to {high:g} is no turn in degrees or radians. If {high:g} is the "
        f"same place as {low:g}, say `circular: {width:g}`; if it is one step before it, "
        f"`circular: {width + (step.step or 1):g}`"
    )


def closeness(answers: Floats, values: Floats, period: float) -> float:
    """Rayleigh's z for the answers' gaps from these values, if they lie around them."""
    known = np.isfinite(answers - values)
    if not known.any():
        return 0
    given, back = (np.exp(1j * x[known] * math.tau / period) for x in (answers, -values))
    # Answers that merely cluster would otherwise be close to any number that hardly changes.
    beyond_chance = (given * back).mean() - given.mean() * back.mean()
    return float(known.sum() * max(beyond_chance.real, 0) ** 2)


@dataclass(frozen=True)
class Angle(Scale):
    kind = ANGLES
    noun = "angle"
    declared_by = "`circular: true` to its `respond` step"
    shape = points.CIRCLE
    keys = {"circular": bool | float}
    distributions = (
        Distribution(von_mises, takes_arrays=True),
        Distribution(normal),
        Distribution(point_mass),
        *OF_ANY_RESPONSE,
    )
    score_note = "Each angle counts as a choice among the points of its circle."
    quantile_note = "Where a trial has a target, these are errors: the answer less the target."

    @classmethod
    def check_keys(cls, step: Any) -> None:
        if step.levels or step.limit or step.censored_if or step.count:
            raise ValueError("a circle has no `levels`, `limit`, `censored_if` or `count`")
        if not (step.range and 0 < step.range[1] - step.range[0] < 1e12):
            raise ValueError("a circle needs a `range`, such as [0, 360] or [-3.1416, 3.1416]")
        period = period_of(step)
        if period not in (math.tau, math.pi):  # a step in radians is rounded
            check_step_divides(step, period)

    @classmethod
    def of(cls, step: Any, offset: int, values: Floats, seen: Mapping[int, Any]) -> Self:
        period, low = period_of(step), step.range[0]
        known = np.unique(values[np.isfinite(values)])
        _refuse_other_unit(step, period, known)
        is_radians = _TURNS.get(period) == "radians"
        if is_radians and abs(low + period / 2) < _ROUNDED * period:
            low = -period / 2
        if step.step:
            n_points = max(2, round(period / step.step))
        else:
            is_rounded = is_radians and len(known) >= _MANY
            n_points = fewest_steps(known - low, period, 0.05 if is_rounded else 1e-6)
        target = _target_of(step, period, values, seen)
        return cls(step.name, offset, low, period / n_points, n_points, target=target)

    @classmethod
    def allowed(cls, step: Any) -> tuple[float, float]:
        """A range in radians is rounded, and so may the answers be."""
        period = period_of(step)
        slack = _ROUNDED * period * (_TURNS.get(period) == "radians")
        return step.range[0] - slack, step.range[1] + slack

    @property
    def period(self) -> float:
        return self.step * self.n_points

    @property
    def unit(self) -> str:  # type: ignore[override]
        return next((x for turn, x in _TURNS.items() if math.isclose(turn, self.period)), "")

    def guess(self, suffix: str) -> Guess:
        return Guess("uniform()")

    def _origin(self, numbers: list[float]) -> int:
        """Opposite the likeliest centre."""
        placed = [x for x in parts_of(numbers) if len(x) > CENTRE and is_placed(x)]
        if not placed:
            return 0
        centres = max(placed, key=lambda x: x[WEIGHT] / (len(x) - CENTRE))[CENTRE:]
        return self._point_of(next(x for x in centres if not math.isnan(x)) + self.period / 2)

    def plotted(self, history: Floats, made: Floats) -> Floats:
        if self.target is None:
            return made[:, self.offset]
        return np.asarray(wrapped(made[:, self.offset] - history[:, self.target], self.period))

    def quantiles(self, values: Floats, levels: Sequence[float]) -> Floats:
        if self.target is None:
            return super().quantiles(values, levels)
        return spread_quantiles(values, self.step, levels)

    @property
    def _circle(self) -> str:
        return f"a circle of {self.period:g} {self.unit}".strip()

    def describe(self, step: Any) -> str:
        line = f"{self.name} is an angle on {self._circle}, in steps of {self.step:g}"
        return line + ("." if step.step else " (see `step`).")

    def instructions(self) -> str:
        ways = (
            "von_mises(mean, kappa), with the mean in those units, and kappa = 1 / the variance in "
            "radians. An array of means makes each as likely, and skips any nan; or "
            "normal(mean, sd), which wraps"
        )
        return self.told(f"an angle on {self._circle}, from {self.low:g}", ways)

    def methods(self) -> list[str]:
        return [
            f"The likelihood of {self.name} was the probability of the arc of one step around it, "
            f"with {self.n_points:,} steps to {self._circle}."
        ]


def _refuse_other_unit(step: Any, period: float, known: Floats) -> None:
    if _TURNS.get(period) == "degrees" and len(known) >= _MANY and abs(known).max() < 6.3:
        raise CogsmithError(
            f"{step.source!r} runs from {known[0]:.3g} to {known[-1]:.3g}, which looks like "
            f"radians. If so, give {step.name} a `range` such as [-3.1416, 3.1416] or [0, 6.2832]."
        )
    is_whole_turn = step.circular is True and period in (360, math.tau)
    if is_whole_turn and len(known) >= 4 * _MANY and 0.48 < np.ptp(known) / period < 0.501:
        raise CogsmithError(
            f"{step.source!r} covers just half of its circle, as orientations do. If its two ends "
            f"are one place, halve the `range` of {step.name}; if they are not, say "
            f"`circular: {period:g}`."
        )


def _target_of(step: Any, period: float, values: Floats, seen: Mapping[int, Any]) -> int | None:
    """The one with that role, or else the one that answers lie around."""
    declared = {slot: x for slot, x in seen.items() if x[0].role == "target"}
    candidates = dict(list(declared.items())[-1:]) or {
        slot: x for slot, x in seen.items() if not x[0].role
    }
    scores = {slot: closeness(values, x, period) for slot, (_, x) in candidates.items()}
    if scores and max(scores.values()) > _CLEAR:
        return max(scores, key=scores.__getitem__)
    for see, numbers in candidates.values():
        for factor, unit in ((math.pi / 180, "degrees"), (180 / math.pi, "radians")):
            if (
                _TURNS.get(period, unit) != unit
                and closeness(values, factor * numbers, period) > 50
            ):
                raise CogsmithError(
                    f"{step.name} is in {_TURNS[period]}, and follows {see.name}, which looks like "
                    f"{unit}. Convert one of them, so that both have one unit."
                )
    # The answers are too few or too poor to tell, as in a design that has not been run.
    named = [slot for slot, (x, _) in candidates.items() if x.role or x.name in _TARGET_NAMES]
    return min(named, default=None)
