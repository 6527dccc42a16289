"""Counts, with the Poisson distribution: a whole family, which a test adds to the package."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cogsmith.responses import header
from cogsmith.responses.family import SCORED, Distribution, Floats, Guess, Scale
from cogsmith.responses.header import ERROR, Tape

COUNTS = "counts"
_FAMILY = header.code_of(COUNTS)
_BAD_MEAN = header.rule("a count's mean must be finite and positive, and it is {detail:g}")


class Counted(NamedTuple):
    numbers: Floats


def poisson(mean: float) -> Counted:
    return Counted(np.full(1, 1.0 * mean))


def log_poisson(mean: float, count: int) -> float:
    total = -mean
    for earlier in range(count):
        total += math.log(mean / (earlier + 1))
    return total


def score_count(tape: Tape, numbers: Any) -> float:
    entry = header.entry_for(tape, _FAMILY)
    if not (numbers[0] > 0 and numbers[0] < math.inf):
        header.fail(tape, _BAD_MEAN, numbers[0])
    if tape[ERROR]:
        return 0.0
    at = header.first_slot(tape, entry)
    if tape[at + SCORED]:
        tape[header.LOG_SUM] += log_poisson(numbers[0], int(tape[at]))
    tape[header.STEP] += 1
    return float(tape[at])


@dataclass(frozen=True)
class Count(Scale):
    highest: float

    kind = COUNTS
    noun = "count"
    keys = {"count": bool}
    distributions = (Distribution(poisson),)
    prediction = Counted
    commit = score_count

    @classmethod
    def check_keys(cls, step):
        if step.levels or step.step:
            raise ValueError("a `count` has no `levels` and no `step`")

    @classmethod
    def of(cls, step, offset, values):
        return cls(step.name, offset, float(np.nanmax(values, initial=1)))

    def is_off_scale(self, values):
        return (values < 0) | (values % 1 > 0)

    def guess(self, suffix):
        return Guess(f"poisson(usual{suffix})", [f"usual{suffix}=(0.01, {self.highest:g})"])

    def draw(self, row, numbers, rng):
        return [float(rng.poisson(numbers[0]))]

    def summary(self, row, numbers):
        [mean] = numbers
        found = {"median": math.floor(mean + 1 / 3 - 0.02 / mean)}
        if row[self.scored]:
            *fewer, own = (math.exp(log_poisson(mean, x)) for x in range(int(row[self.offset]) + 1))
            found |= {"likelihood": own, "below": sum(fewer), "up_to": sum(fewer) + own}
        return found

    def describe(self, step):
        return f"{self.name} is a count, of up to {self.highest:g}."

    def instructions(self):
        return "predicts a count. p is poisson(mean). It returns the count, or nan if it has none"

    def methods(self):
        return [f"The likelihood of {self.name} was a Poisson probability."]
