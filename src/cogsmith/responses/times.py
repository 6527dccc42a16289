"""A choice with its time, which a model predicts with a diffusion or a race."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from cogsmith.responses import first_passage, header
from cogsmith.responses.choices import CHOICES, CHOSEN, MASK, NOT_ASKED, Choice, pick
from cogsmith.responses.family import SCORED, Distribution, Floats, Guess, Summary
from cogsmith.responses.first_passage import BIAS, DELAY, DIFFUSION, DRIFTS, KIND, RACE
from cogsmith.responses.header import ERROR, OWN, Tape, fail, rule

TIMES = "times"

_FAMILY = header.code_of(TIMES)
# Where each trial has its own deadline, _DEADLINE holds minus its slot.
_N_OPTIONS, _EARLIEST, _DEADLINE, _LONGEST, _CONTAMINANTS = range(OWN, OWN + 5)

# Times are measured to a millisecond at best, so a spike on a repeated time gains nothing more.
_LOG_HIGHEST = math.log(1000)
_LOG_FLOOR = math.log(header.PROBABILITY_FLOOR)
# Without contaminants, the floor falls this much for each second by which the delay is too late,
# which leads the optimiser back. The fall begins just early enough to leave no flat stretch.
_FALL = 1e5
_FALL_BEGINS = 0.02
_LEAST_INSIDE = 1e-6  # a smaller chance of answering in time is not known well enough to divide by

_LATEST = 1e9  # seconds
_MOST_STEPS = 100  # towards a quantile
_NODES, _WEIGHTS = (x.tolist() for x in np.polynomial.legendre.leggauss(32))
_LEFT_OUT = 1e-7  # of each tail, when a density is integrated

_NO_TIME = rule("it predicts times, and the data has none", False)
_BAD_DRIFT = rule("a drift must be finite, and it is {detail:g}")
_BAD_BOUNDARY = rule("a boundary must be finite and not negative, and it is {detail:g}")
_BAD_DELAY = rule("a delay must be finite and not negative, and it is {detail:g}")
_BAD_BIAS = rule(
    "a diffusion's bias is a share of the way to the upper boundary, from 0 to 1, and it is "
    "{detail:g}"
)


class Timed(NamedTuple):
    numbers: Floats  # as `first_passage` reads them


def diffusion(drift: float, boundary: float, bias: float, delay: float) -> Timed:
    numbers = np.zeros(5)
    numbers[0], numbers[1] = DIFFUSION, delay
    numbers[2], numbers[3], numbers[4] = drift, boundary, bias
    return Timed(numbers)


def race(drifts: Any, boundary: Any, delay: float) -> Timed:
    """`boundary` is one number, or one for each option."""
    count = len(drifts)
    boundaries = np.zeros(count) + boundary
    numbers = np.zeros(DRIFTS + 2 * count)
    numbers[0], numbers[1] = RACE, delay
    for option in range(count):
        numbers[DRIFTS + option] = drifts[option]
        numbers[DRIFTS + count + option] = boundaries[option]
    return Timed(numbers)


def choose_in_time(tape: Tape, numbers: Any) -> int:
    entry = header.entry_for(tape, _FAMILY)
    if tape[ERROR]:
        return 0
    n_options = int(tape[entry + _N_OPTIONS])
    check_process(tape, numbers, n_options)
    at = header.first_slot(tape, entry)
    time = tape[at + MASK + n_options]
    if tape[at + SCORED] and math.isnan(time):
        fail(tape, _NO_TIME, 0.0)
    if tape[ERROR]:
        return 0
    choice = int(tape[at + CHOSEN])
    if tape[at + SCORED]:
        offered = np.zeros(n_options)
        for option in range(n_options):
            offered[option] = tape[at + MASK + option]
        deadline = tape[entry + _DEADLINE]
        if deadline < 0:
            deadline = tape[int(tape[header.ROW] - deadline)]
        window = (tape[entry + _EARLIEST], deadline)
        strays = (tape[entry + _CONTAMINANTS], min(tape[entry + _LONGEST], deadline))
        log_density = log_joint(numbers, offered, choice, time, window, strays)
        tape[header.LOG_SUM] += log_density
        tape[header.N_IMPOSSIBLE] += log_density <= _LOG_FLOOR
    tape[header.STEP] += 1
    return choice


def log_joint(
    numbers: Any, offered: Any, choice: int, time: float, window: Any, strays: Any
) -> float:
    """The density of a choice and its time, given that the time is one that is scored."""
    earliest, deadline = window
    share, longest = strays
    decided = time - numbers[DELAY]
    log_density = first_passage.log_density(numbers, offered, choice, decided)
    inside = first_passage.undecided(numbers, offered, earliest - numbers[DELAY])
    inside -= first_passage.undecided(numbers, offered, deadline - numbers[DELAY])
    if inside < 1:
        log_density -= math.log(max(inside, _LEAST_INSIDE))
    log_density = min(log_density, _LOG_HIGHEST)
    if share == 0:
        return float(max(log_density, _LOG_FLOOR + _FALL * min(decided - _FALL_BEGINS, 0.0)))
    n_offered = 0.0
    for option in range(len(offered)):
        n_offered += offered[option]
    stray = share / (n_offered * (longest - earliest)) if time <= longest else 0.0
    return math.log(max((1 - share) * math.exp(log_density) + stray, header.PROBABILITY_FLOOR))


def check_process(tape: Tape, numbers: Any, n_options: int) -> None:
    n_drifts = n_options
    if numbers[KIND] == DIFFUSION and len(numbers) == BIAS + 1 and n_options == 2:
        n_drifts = 1
        if not (numbers[BIAS] >= 0 and numbers[BIAS] <= 1):
            fail(tape, _BAD_BIAS, numbers[BIAS])
    elif numbers[KIND] == DIFFUSION or len(numbers) != DRIFTS + 2 * n_options:
        fail(tape, header.WRONG_KIND, tape[header.STEP])
        return
    for index in range(n_drifts):
        if not abs(numbers[DRIFTS + index]) < math.inf:
            fail(tape, _BAD_DRIFT, numbers[DRIFTS + index])
        boundary = numbers[DRIFTS + n_drifts + index]
        if not (boundary >= 0 and boundary < math.inf):
            fail(tape, _BAD_BOUNDARY, boundary)
    if not (numbers[DELAY] >= 0 and numbers[DELAY] < math.inf):
        fail(tape, _BAD_DELAY, numbers[DELAY])


@dataclass(frozen=True)
class Timing:
    """Of a timed choice, in seconds. Only times between `earliest` and `deadline` are scored."""

    field: str
    offset: int  # of the time, which is NaN if there is none
    earliest: float
    deadline: float | None
    contaminants: float  # the share of responses that are guesses at a random time
    longest: float  # that such a guess may take
    typical: float
    # The slot of each trial's deadline, if they differ. `deadline` is then the latest.
    own_deadline: int | None = None

    def in_trial(self, row: Sequence[float]) -> "Timing":
        if self.own_deadline is None:
            return self
        deadline = row[self.own_deadline]
        return replace(self, deadline=deadline, longest=min(deadline, self.longest))


@dataclass(frozen=True)
class TimedChoice(Choice):
    timing: Timing

    kind = TIMES
    declared_by = "`time` to its choice"
    distributions = (
        Distribution(diffusion, neutral={2: 0.5}),
        Distribution(race, takes_arrays=True),
    )
    prediction = Timed
    commit = choose_in_time
    absent = (NOT_ASKED, math.nan)
    is_density = True
    unit = "s"
    score_note = "With times, p is a density per second: it may pass 1, and scores may be negative."

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        return super().from_json(values | {"timing": Timing(**values["timing"])})

    @property
    def kinds(self) -> tuple[str, ...]:
        return CHOICES, TIMES

    @property
    def slots(self) -> list[int]:
        return [self.chosen, self.timing.offset]

    @property
    def is_free(self) -> int:
        return self.timing.offset + 1

    @property
    def measure(self) -> str:
        return self.timing.field

    def entry(self) -> Sequence[float]:
        timing = self.timing
        deadline = -timing.own_deadline if timing.own_deadline else timing.deadline or math.inf
        return self.n_options, timing.earliest, deadline, timing.longest, timing.contaminants

    def strict(self) -> Self:
        """Above most of someone's times, a delay makes them all contaminants, and has no slope.
        Without contaminants it is driven below them, which gives a start on the right side."""
        return replace(self, timing=replace(self.timing, contaminants=0))

    @property
    def may_be_impossible(self) -> bool:
        return not self.timing.contaminants

    def guess(self, suffix: str) -> Guess:
        """A guess still takes time, so it is a diffusion or a race that favours no option."""
        unit = self.timing.typical**0.5
        values, boundary, delay = f"values{suffix}", f"boundary{suffix}", f"delay{suffix}"
        parameters = [
            f"{boundary}=({0.1 * unit:.2g}, {6 * unit:.2g})",
            f"{delay}=(0, {2 * self.timing.typical:g})",
        ]
        prediction = f"diffusion({values}[1] - {values}[0], {boundary}, 0.5, {delay})"
        if self.n_options > 2:
            parameters.append(f"urgency{suffix}=(0, {8 / unit:.2g})")
            prediction = f"race(urgency{suffix} + {values}, {boundary}, {delay})"
        return Guess(prediction, parameters, super().guess(suffix).setup)

    def log_chance(self, rows: Floats) -> None:
        return None

    def draw(self, row: list[float], numbers: list[float], rng: np.random.Generator) -> list[float]:
        return _Process(self.timing.in_trial(row), numbers, row[self.mask]).draw(rng)

    def summary(self, row: list[float], numbers: list[float]) -> Summary:
        process = _Process(self.timing.in_trial(row), numbers, row[self.mask])
        choice = int(row[self.chosen]) if row[self.scored] else None
        return process.summary(choice, row[self.timing.offset])

    def instructions(self) -> str:
        ways = (
            f"race(drifts, boundary, delay), in which {self.n_options} drifts race to the boundary"
        )
        if self.n_options == 2:
            ways = (
                "diffusion(drift, boundary, bias, delay), in which a positive drift favours option "
                f"1 and a bias of 0.5 starts half way; or {ways}"
            )
        return (
            f"predicts the choice and its time, typically {self.timing.typical:g} s. p is {ways}. "
            "The noise is 1, the boundary is positive, and the delay is the non-decision time in "
            "seconds. It returns the option that the person chose"
        )

    def expected(self) -> str:
        either = "diffusion(drift, boundary, bias, delay) or " if self.n_options == 2 else ""
        return (
            f"the timed choice {self.name} comes next. In a model that predicts times, it always "
            f"needs task.choose with {either}race(drifts, boundary, delay), with {self.n_options} "
            "drifts"
        )

    def methods(self) -> list[str]:
        timing = self.timing
        sentences = [
            f"The likelihood of {self.name} was the joint density of option and time, with unit "
            "noise and no variability between trials beyond the model's own."
        ]
        limits = [f"from {timing.earliest:g} s"] if timing.earliest else []
        latest = "the trial's deadline" if timing.own_deadline else f"{timing.longest:g} s"
        limits += [f"under {latest}"] if timing.deadline or timing.own_deadline else []
        if scored := " and ".join(limits):
            sentences.append(
                f"Only times {scored} were scored, and the density was truncated to them."
            )
        if timing.contaminants:
            sentences.append(
                f"A fixed {100 * timing.contaminants:g}% of responses were contaminants: guesses "
                f"at a uniform time from {timing.earliest:g} to {latest}."
            )
        return sentences


@dataclass(frozen=True)
class _Process:
    """One trial's distribution of choice and time."""

    timing: Timing
    numbers: list[float]
    offered: list[float]

    def draw(self, rng: np.random.Generator) -> list[float]:
        """A choice and a time that would be scored."""
        timing = self.timing
        if rng.random() < timing.contaminants or self._inside < _LEAST_INSIDE:
            return [pick(self.offered, rng), rng.uniform(timing.earliest, timing.longest)]
        decided = self._quantile(rng.uniform(1e-12, 1 - 1e-12))
        return [pick(self._densities(decided), rng), self._delay + decided]

    def summary(self, choice: int | None, time: float) -> Summary:
        """The `median` time leaves the contaminants out; the rest has them. `choice` is None
        unless it is scored."""
        timing = self.timing
        share = timing.contaminants
        guesses = np.divide(self.offered, sum(self.offered))
        found: Summary = {"probabilities": guesses.tolist()}
        if self._inside >= _LEAST_INSIDE:
            found["probabilities"] = ((1 - share) * self._shares() + share * guesses).tolist()
            found["median"] = self._delay + self._quantile(0.5)
        if choice is not None:
            limits = ((timing.earliest, timing.deadline or math.inf), (share, timing.longest))
            log_density = log_joint(self.numbers, self.offered, choice, time, *limits)
            sooner = self._undecided(self._window[0]) - self._undecided(time - self._delay)
            strays = min(1, (time - timing.earliest) / (timing.longest - timing.earliest))
            below = (1 - share) * sooner / max(self._inside, _LEAST_INSIDE) + share * strays
            found |= {"likelihood": math.exp(log_density), "below": below, "up_to": below}
        return found

    @property
    def _delay(self) -> float:
        return self.numbers[DELAY]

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
