"""The harness behind `task`: it reveals each trial in order, and alone computes the likelihood.

Its whole state is one flat run of numbers, the tape: a header, then a participant's rows.
Compiled code holds a bare pointer to it, which needs no reference counting, and interpreted code
holds a list; the same functions serve both. A broken rule is noted in the header and ends the
block, because a function that cannot raise compiles to much faster code.
"""

import math
from typing import Any

import numpy as np

from cogsmith.models.sandbox import pulse
from cogsmith.tasks.layout import CHOSEN, MASK, SCORED, Floats, Layout, Trials

Tape = Any

# The header's slots.
ROW = 0  # where on the tape this trial begins
END = 1  # where this block ends
WIDTH = 2  # of a trial
STEP = 3  # how many choices this trial has had, or else one of the two values below
N_CHOICES = 4  # in each trial
PRODUCT = 5  # of the probabilities that are not yet in LOG_SUM
LOG_SUM = 6
ERROR = 7  # the first rule that was broken
DETAIL = 8  # a number for that rule's message
BY_RATE = 9
CHOICES = 10  # from here on, an entry for each choice
OFFSET, N_OPTIONS, ENTRY_WIDTH = range(3)  # within such an entry

BEFORE_BLOCK, AFTER_BLOCK = -1, -2
# The values of ERROR.
TOO_EARLY, TOO_FEW, TOO_MANY, WRONG_LENGTH, NOT_PROBABILITY, WRONG_SUM, NONE_AVAILABLE = range(1, 8)
STOPPED_EARLY, RAISED = 8, 9

SUM_TOLERANCE = 1e-4
PROBABILITY_FLOOR = 1e-100  # keeps the likelihood of an "impossible" choice finite


def write_tape(layout: Layout, trials: Trials) -> tuple[Floats, Floats]:
    """The tape, and where on it each block begins and the last one ends."""
    header = np.zeros(CHOICES)
    header[WIDTH], header[N_CHOICES] = layout.width, len(layout.choices)
    header[BY_RATE] = layout.by_rate
    choices = np.ravel([(choice.offset, choice.n_options) for choice in layout.choices])
    # The spare row is what a model reads, harmlessly, after the end of the last block.
    tape = np.concatenate([header, choices, trials.rows.ravel(), np.zeros(layout.width)])
    return tape, CHOICES + len(choices) + layout.width * np.array([0.0, *trials.block_ends])


def fail(tape: Tape, error: int, detail: float) -> None:
    if not tape[ERROR]:
        tape[ERROR], tape[DETAIL] = error, detail
    tape[STEP] = AFTER_BLOCK


def next_trial(tape: Tape) -> bool:
    if tape[STEP] == tape[N_CHOICES]:
        tape[ROW] += tape[WIDTH]
        pulse.beat()
    elif tape[STEP] != BEFORE_BLOCK:
        if tape[STEP] != AFTER_BLOCK:
            fail(tape, TOO_FEW, tape[STEP])
        return False
    if tape[ROW] >= tape[END]:
        tape[STEP] = AFTER_BLOCK
        return False
    tape[STEP] = 0
    return True


def see(tape: Tape, offset: int, after: int) -> float:
    if tape[STEP] < after:
        fail(tape, TOO_EARLY, offset)
        return 0.0
    return float(tape[int(tape[ROW]) + offset])


def see_array(tape: Tape, offset: int, after: int, size: int) -> Floats:
    values = np.zeros(size)  # a copy, so that a model cannot write to the tape
    for index in range(size):
        values[index] = see(tape, offset + index, after)
    return values


def see_table(
    tape: Tape, offset: int, after: int, n_rows: int, room: int, lengths_at: int
) -> Floats:
    """As wide as this trial's longest row, so that it does not show how long others' are."""
    width = 0
    for row in range(n_rows):
        width = max(width, int(see(tape, lengths_at + row, after)))
    values = np.zeros((n_rows, width))
    for row in range(n_rows):
        for index in range(width):
            values[row, index] = see(tape, offset + row * room + index, after)
    return values


def choose(tape: Tape, probabilities: Any) -> int:
    step = int(tape[STEP])
    if step < 0 or step == tape[N_CHOICES]:
        fail(tape, TOO_MANY, step)
        return 0
    entry = CHOICES + ENTRY_WIDTH * step
    at = int(tape[ROW] + tape[entry + OFFSET])
    n_options = int(tape[entry + N_OPTIONS])
    if len(probabilities) != n_options:
        fail(tape, WRONG_LENGTH, n_options)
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
        error = WRONG_SUM if abs(total - 1) > SUM_TOLERANCE else NONE_AVAILABLE
        fail(tape, NOT_PROBABILITY if total == math.inf else error, total)
        return 0
    if tape[BY_RATE]:
        choice = 0  # a model never learns anything of a rate
        for option in range(len(probabilities)):
            people = tape[at + SCORED] * (tape[at + CHOSEN] if option else 1 - tape[at + CHOSEN])
            tape[LOG_SUM] += people * math.log(
                max(probabilities[option] / total, PROBABILITY_FLOOR)
            )
    elif tape[at + SCORED]:
        # A running product needs one logarithm in hundreds of choices, not one in each.
        tape[PRODUCT] *= max(taken / available, PROBABILITY_FLOOR)
        if tape[PRODUCT] < 1e-150:
            tape[LOG_SUM] += math.log(tape[PRODUCT])
            tape[PRODUCT] = 1.0
    tape[STEP] += 1
    return choice


def call(model: Any, tape: Tape, parameters: Any) -> None:
    """Compiled code has its own version of this, in which `model` is an address."""
    model(tape, parameters)


def negative_log_likelihood(model: Any, tape: Tape, edges: Floats, parameters: Any) -> float:
    """Calls the model afresh for each block. NaN if it broke a rule."""
    tape[PRODUCT], tape[LOG_SUM], tape[ERROR] = 1.0, 0.0, 0.0
    for block in range(len(edges) - 1):
        tape[ROW], tape[END], tape[STEP] = edges[block], edges[block + 1], BEFORE_BLOCK
        call(model, tape, parameters)
        if next_trial(tape):
            fail(tape, STOPPED_EARLY, 0.0)
        if tape[ERROR]:
            return math.nan
    return float(-tape[LOG_SUM] - math.log(tape[PRODUCT]))


def broken_rule(tape: Tape, layout: Layout) -> str:
    """Says in words what the header notes."""
    error, detail = int(tape[ERROR]), tape[DETAIL]
    names = [choice.name for choice in layout.choices]
    if error == TOO_EARLY:
        field = next(f for f in layout.fields if f.span.start <= detail < f.span.stop)
        moment = f"task.choose for {names[field.after - 1]}" if field.after else "task.next_trial()"
        return f"task.{field.name} was read before it is revealed; read it after {moment}"
    if error == NOT_PROBABILITY and math.isnan(detail) and np.isnan(tape[CHOICES:]).any():
        return (
            "task.choose got nan. Some trials lack a number, which is then NaN: skip what uses it "
            "with `if not np.isnan(...)`"
        )
    each_trial = f"call task.choose once for each of {', '.join(names)} in every trial"
    return {
        TOO_FEW: f"a trial ended after {detail:g} choices: {each_trial}",
        TOO_MANY: f"task.choose was called too often or outside a trial: {each_trial}",
        WRONG_LENGTH: f"task.choose needs {detail:g} probabilities, one for each option",
        NOT_PROBABILITY: f"task.choose got {detail:g}: probabilities are finite and not negative",
        WRONG_SUM: f"the probabilities given to task.choose sum to {detail:g}, not 1",
        NONE_AVAILABLE: "task.choose got probability zero for every available option",
        RAISED: "the compiled model raised an error",
        STOPPED_EARLY: "the model stopped before task.next_trial() returned False",
    }[error]
