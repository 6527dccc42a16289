"""The harness behind `task`: it reveals each trial in order, and alone computes the likelihood.

Its whole state is one flat run of numbers, the tape: a header, then a participant's rows.
Compiled code holds a bare pointer to it, which needs no reference counting, and interpreted code
holds a list; the same functions serve both. A broken rule is noted in the header and ends the
block, because a function that cannot raise compiles to much faster code.
"""

import math
from typing import Any

import numpy as np

from cogsmith.engine.sandbox import pulse
from cogsmith.tasks.layout import CHOSEN, MASK, SCORED, Choice, Floats, Layout, Rating, Trials

Tape = Any

# The header's slots.
ROW = 0  # where on the tape this trial begins
END = 1  # where this block ends
WIDTH = 2  # of a trial
STEP = 3  # how many choices and ratings this trial has had, or else one of the two values below
N_STEPS = 4  # in each trial
PRODUCT = 5  # of the probabilities that are not yet in LOG_SUM
LOG_SUM = 6
ERROR = 7  # the first rule that was broken
DETAIL = 8  # a number for that rule's message
BY_RATE = 9
N_IMPOSSIBLE = 10  # times that came before the model's delay, and could be no contaminants
ENTRIES = 11  # from here on, one for each choice and rating

# Within an entry. Of the three counts, only that of the step's own kind is positive.
OFFSET, N_OPTIONS, N_TIMED_OPTIONS, N_POINTS = range(4)
EARLIEST, DEADLINE, LONGEST, CONTAMINANTS = range(4, 8)  # of a timed choice
# Where each trial has its own deadline, DEADLINE holds minus its slot.
LOW, SPACING = range(4, 6)  # of a rating
ENTRY_WIDTH = 8

BEFORE_BLOCK, AFTER_BLOCK = -1, -2
# The values of ERROR.
TOO_EARLY, TOO_FEW, TOO_MANY, WRONG_LENGTH, NOT_PROBABILITY, WRONG_SUM, NONE_AVAILABLE = range(1, 8)
STOPPED_EARLY, RAISED, NO_TIME, WRONG_KIND = range(8, 12)
BAD_DRIFT, BAD_BOUNDARY, BAD_BIAS, BAD_DELAY, BAD_MEAN, BAD_SD, BAD_CUTS = range(12, 19)
RULED_OUT = 19  # no fault: the model says that it is undefined at these values
OF_PARAMETERS = (NOT_PROBABILITY, WRONG_SUM, *range(BAD_DRIFT, RULED_OUT + 1))  # may depend on them

RULED_OUT_NLL = 1e7  # finite, for the optimiser, and far above any that data can give
SUM_TOLERANCE = 1e-4
PROBABILITY_FLOOR = 1e-100  # keeps the likelihood of an "impossible" choice finite


def write_tape(layout: Layout, trials: Trials) -> tuple[Floats, Floats]:
    """The tape, and where on it each block begins and the last one ends."""
    header = np.zeros(ENTRIES)
    header[WIDTH], header[N_STEPS] = layout.width, len(layout.steps)
    header[BY_RATE] = layout.by_rate
    entries = np.ravel([_entry(step) for step in layout.steps])
    # The spare row is what a model reads, harmlessly, after the end of the last block.
    tape = np.concatenate([header, entries, trials.rows.ravel(), np.zeros(layout.width)])
    return tape, ENTRIES + len(entries) + layout.width * np.array([0.0, *trials.block_ends])


def _entry(step: Choice | Rating) -> Floats:
    entry = np.full(ENTRY_WIDTH, -1.0)
    entry[OFFSET] = step.offset
    if isinstance(step, Rating):
        entry[[N_POINTS, LOW, SPACING]] = step.n_points, step.low, step.step
    elif timing := step.timing:
        entry[N_TIMED_OPTIONS] = step.n_options
        entry[[EARLIEST, DEADLINE]] = timing.earliest, timing.deadline or math.inf
        if timing.own_deadline:
            entry[DEADLINE] = -timing.own_deadline
        entry[[LONGEST, CONTAMINANTS]] = timing.longest, timing.contaminants
    else:
        entry[N_OPTIONS] = step.n_options
    return entry


def fail(tape: Tape, error: int, detail: float) -> None:
    if not tape[ERROR]:
        tape[ERROR], tape[DETAIL] = error, detail
    tape[STEP] = AFTER_BLOCK


def rule_out(tape: Tape) -> bool:
    fail(tape, RULED_OUT, 0.0)
    return False


def next_trial(tape: Tape) -> bool:
    if tape[STEP] == tape[N_STEPS]:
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
    if step < 0 or step == tape[N_STEPS]:
        fail(tape, TOO_MANY, step)
        return 0
    entry = ENTRIES + ENTRY_WIDTH * step
    at = int(tape[ROW] + tape[entry + OFFSET])
    n_options = int(tape[entry + N_OPTIONS])
    if len(probabilities) != n_options:
        fail(
            tape,
            WRONG_LENGTH if n_options > 0 else WRONG_KIND,
            n_options if n_options > 0 else step,
        )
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
        score(tape, taken / available)
    tape[STEP] += 1
    return choice


def score(tape: Tape, probability: float) -> None:
    # A running product needs one logarithm in hundreds of choices, not one in each.
    tape[PRODUCT] *= max(probability, PROBABILITY_FLOOR)
    if tape[PRODUCT] < 1e-150:
        tape[LOG_SUM] += math.log(tape[PRODUCT])
        tape[PRODUCT] = 1.0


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
            return RULED_OUT_NLL if tape[ERROR] == RULED_OUT else math.nan
    return float(-tape[LOG_SUM] - math.log(tape[PRODUCT]))
