"""A choice among options, which a model predicts with a probability for each."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from cogsmith.responses import header
from cogsmith.responses.family import SCORED, Guess, Response, Summary
from cogsmith.responses.header import PROBABILITY_FLOOR, STEP, Tape, fail, rule
from cogsmith.responses.mixtures import SUM_TOLERANCE, Floats

CHOICES = "choices"

# A choice's other slots in a trial's row, counted from its offset. The mask has one an option.
CHOSEN, MASK = 0, 2
# What a model gets for a choice that was not asked. As an index, -1 would be the last option.
NOT_ASKED = -999

NOT_PROBABILITY = rule("task.choose got {detail:g}: probabilities are finite and not negative")
_WRONG_SUM = rule("the probabilities given to task.choose sum to {detail:g}, not 1")
_WRONG_LENGTH = rule("task.choose needs {detail:g} probabilities, one for each option", False)
_NONE_AVAILABLE = rule("task.choose got probability zero for every available option", False)


def choose(tape: Tape, probabilities: Any) -> int:
    step = int(tape[STEP])
    if step < 0 or step == tape[header.N_STEPS]:
        fail(tape, header.TOO_MANY, step)
        return 0
    entry = header.ENTRIES + header.ENTRY_WIDTH * step
    at = int(tape[header.ROW] + tape[entry + header.OFFSET])
    n_options = int(tape[entry + header.N_PROBABILITIES])
    if len(probabilities) != n_options:
        error = _WRONG_LENGTH if n_options > 0 else header.WRONG_KIND
        fail(tape, error, n_options if n_options > 0 else step)
        return 0
    choice = int(tape[at + CHOSEN])
    total = 0.0
    available = 0.0
    taken = 0.0
    for option in range(len(probabilities)):
        probability = probabilities[option]
        if not probability >= 0:
            fail(tape, NOT_PROBABILITY, probability)
            return 0
        total += probability
        available += probability * tape[at + MASK + option]
        # An index would be a branch that is hard to guess.
        taken += probability * (option == choice)
    if abs(total - 1) > SUM_TOLERANCE or available == 0:
        error = _WRONG_SUM if abs(total - 1) > SUM_TOLERANCE else _NONE_AVAILABLE
        fail(tape, NOT_PROBABILITY if total == math.inf else error, total)
        return 0
    if tape[header.BY_RATE]:
        choice = 0  # a model never learns anything of a rate
        for option in range(len(probabilities)):
            people = tape[at + SCORED] * (tape[at + CHOSEN] if option else 1 - tape[at + CHOSEN])
            chance = max(probabilities[option] / total, PROBABILITY_FLOOR)
            tape[header.LOG_SUM] += people * math.log(chance)
    elif tape[at + SCORED]:
        header.score(tape, taken / available)
    tape[STEP] += 1
    return choice


def pick(weights: list[float] | Floats, rng: np.random.Generator) -> int:
    totals = np.cumsum(weights)
    return min(int(totals.searchsorted(rng.random() * totals[-1], "right")), len(weights) - 1)


@dataclass(frozen=True)
class Choice(Response):
    n_options: int

    kind = CHOICES
    noun = "choice"
    declared_by = "a `choose` step"
    verb = "choose"
    returns = int
    commit: ClassVar[Any] = choose
    absent: ClassVar[tuple[float, ...]] = (NOT_ASKED,)

    @property
    def chosen(self) -> int:
        """The slot of the option that was taken."""
        return self.offset + CHOSEN

    @property
    def mask(self) -> slice:
        """The slots that are 1 for each option on offer."""
        return slice(self.offset + MASK, self.offset + MASK + self.n_options)

    def only(self, kinds: Collection[str]) -> "Choice":
        """For a model that predicts the choice, and of all else that it records just these."""
        return self if self.kind in kinds else Choice(self.name, self.offset, self.n_options)

    def guess(self, suffix: str) -> Guess:
        values = f"values{suffix}"
        return Guess(f"softmax({values})", setup=[f"{values} = np.zeros({self.n_options})"])

    def log_chance(self, rows: Floats) -> float | None:
        return -float(rows[:, self.scored] @ np.log(rows[:, self.mask].sum(axis=1).clip(1)))

    def draw(self, row: list[float], numbers: list[float], rng: np.random.Generator) -> list[float]:
        return [pick(np.multiply(numbers, row[self.mask]), rng)]

    def summary(self, row: list[float], numbers: list[float]) -> Summary:
        weights = np.multiply(numbers, row[self.mask])
        return {"probabilities": (weights / weights.sum()).tolist()}

    def instructions(self) -> str:
        return f"takes {self.n_options} probabilities and returns the option that the person chose"

    def expected(self) -> str:
        return f"the choice {self.name} comes next, and needs {self.n_options} probabilities"
