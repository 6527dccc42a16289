"""A choice with its time, which a model predicts with a diffusion or a race."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from cogsmith.responses import header, processes
from cogsmith.responses.choices import CHOICES, CHOSEN, MASK, NOT_ASKED, Choice
from cogsmith.responses.diffusions import FULL_DIFFUSION, diffusion
from cogsmith.responses.family import SCORED, Guess, Summary
from cogsmith.responses.header import ERROR, OWN, Tape, fail, rule
from cogsmith.responses.mixtures import OF_ANY_RESPONSE, Distribution, Floats
from cogsmith.responses.races import lba, race
from cogsmith.responses.timed_trial import Timing, draw_trial, trial_summary

TIMES = "times"

_FAMILY = header.code_of("choose_in_time")
# Where each trial has its own deadline, _DEADLINE holds minus its slot.
_N_OPTIONS, _WITHHELD, _EARLIEST, _DEADLINE, _LONGEST, _CONTAMINANTS = range(OWN, OWN + 6)

_NO_TIME = rule("it predicts times, and the data has none", False)


def choose_in_time(tape: Tape, numbers: Any) -> int:
    entry = header.entry_for(tape, _FAMILY)
    if tape[ERROR]:
        return 0
    n_options = int(tape[entry + _N_OPTIONS])
    withheld = int(tape[entry + _WITHHELD])
    processes.check_processes(tape, numbers, n_options, withheld)
    at = header.first_slot(tape, entry)
    choice = int(tape[at + CHOSEN])
    time = tape[at + MASK + n_options]
    if tape[at + SCORED] and math.isnan(time) and choice != withheld:
        fail(tape, _NO_TIME, 0.0)
    if tape[ERROR]:
        return 0
    if tape[at + SCORED]:
        offered = tape[at + MASK : at + MASK + n_options]
        deadline = tape[entry + _DEADLINE]
        if deadline < 0:
            deadline = tape[int(tape[header.ROW] - deadline)]
        longest = min(tape[entry + _LONGEST], deadline)
        limits = (tape[entry + _EARLIEST], deadline, longest, tape[entry + _CONTAMINANTS])
        log_density = processes.log_joint(numbers, offered, withheld, choice, time, limits)
        tape[header.LOG_SUM] += log_density
        tape[header.N_IMPOSSIBLE] += log_density <= processes.LOG_FLOOR
    tape[header.STEP] += 1
    return choice


@dataclass(frozen=True)
class TimedChoice(Choice):
    timing: Timing

    kind = TIMES
    declared_by = "`time` to its choice"
    distributions = (
        Distribution(diffusion, neutral={2: 0.5}, fuller_kind=FULL_DIFFUSION),
        Distribution(race, takes_arrays=True),
        Distribution(lba, takes_arrays=True),
        *OF_ANY_RESPONSE,
    )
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
        limits = (timing.earliest, deadline, timing.longest, timing.contaminants)
        return self.n_options, timing.withheld, *limits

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
        return draw_trial(self.timing.in_trial(row), numbers, row[self.mask], rng)

    def summary(self, row: list[float], numbers: list[float]) -> Summary:
        choice = int(row[self.chosen]) if row[self.scored] else None
        timing = self.timing.in_trial(row)
        return trial_summary(timing, numbers, row[self.mask], choice, row[timing.offset])

    def plotted(self, history: Floats, made: Floats) -> Floats:
        """A response that came too late counts as withheld."""
        timing = self.timing
        times = made[:, timing.offset]
        own = timing.own_deadline
        return np.where(times < (history[:, own] if own else timing.limits[1]), times, np.nan)

    def instructions(self) -> str:
        ways = []
        if self.n_options == 2:
            ways.append(
                "diffusion(drift, boundary, bias, delay), in which a positive drift favours option "
                "1 and a bias of 0.5 starts half way. It may also take drift_sd=, start_range= (a "
                "share of the boundary), delay_range= and collapse= (the share lost each second)"
            )
        if self.timing.withheld < 0:
            ways.append(
                f"race(drifts, boundary, delay), in which {self.n_options} drifts race to the "
                "boundary; or lba(drifts, boundary, start_range, delay)"
            )
        silence = f" Option {self.timing.withheld} is no response, and has no time."
        return (
            f"predicts the choice and its time, typically {self.timing.typical:g} s. p is "
            f"{'; or '.join(ways)}; or mixture((weight, p), ...) of these and uniform(). The noise "
            "is 1, the boundary is positive, and the delay is the non-decision time in seconds."
            f"{silence * (self.timing.withheld >= 0)} It returns the option that the person chose"
        )

    def expected(self) -> str:
        ways = ["diffusion(drift, boundary, bias, delay)"] * (self.n_options == 2)
        if self.timing.withheld < 0:
            ways.append(f"race(drifts, boundary, delay), with {self.n_options} drifts, or lba")
        return (
            f"the timed choice {self.name} comes next. In a model that predicts times, it always "
            f"needs task.choose with {' or '.join(ways)}"
        )

    def methods(self) -> list[str]:
        timing = self.timing
        sentences = [
            f"The likelihood of {self.name} was the joint density of option and time, with unit "
            "noise and no variability between trials beyond the model's own."
        ]
        latest = "the trial's deadline" if timing.own_deadline else f"{timing.longest:g} s"
        has_deadline = bool(timing.deadline or timing.own_deadline)
        limits = [f"from {timing.earliest:g} s"] if timing.earliest else []
        if timing.withheld >= 0:
            sentences.append(
                "A withheld response had the probability that the response's boundary was not the "
                f"first to be reached{f', before {latest}' * has_deadline}."
            )
        elif has_deadline:
            limits.append(f"under {latest}")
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
