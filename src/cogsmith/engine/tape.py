"""The harness behind `task`: it reveals each trial in order, and alone computes the likelihood.

Its whole state is one flat run of numbers, the tape: a header, then a participant's rows.
Compiled code holds a bare pointer to it, which needs no reference counting, and interpreted code
holds a list; the same functions serve both. Each family of responses scores its own steps.
"""

import math
from typing import Any

import numpy as np

from cogsmith.engine.sandbox import pulse
from cogsmith.responses import choices, header
from cogsmith.responses.family import Response
from cogsmith.responses.header import (
    AFTER_BLOCK,
    BEFORE_BLOCK,
    END,
    ENTRIES,
    ERROR,
    LOG_SUM,
    N_STEPS,
    PRODUCT,
    ROW,
    STEP,
    WIDTH,
    Tape,
    fail,
    rule,
)
from cogsmith.tasks.layout import Floats, Layout, Trials

TOO_EARLY = rule("task.{field} was read before it is revealed; read it after {moment}", False)
TOO_FEW = rule("a trial ended after {detail:g} {responses}: {each_trial}", False)
STOPPED_EARLY = rule("the model stopped before task.next_trial() returned False", False)
RAISED = rule("the compiled model raised an error", False)
RULED_OUT = rule("task.require rules these values out", is_joint=True)

RULED_OUT_NLL = 1e7  # finite, for the optimiser, and far above any that data can give
_IF_ABSENT = (
    "Some trials lack a number, which is then NaN: skip what uses it with `if not np.isnan(...)`"
)


def write_tape(layout: Layout, trials: Trials) -> tuple[Floats, Floats]:
    """The tape, and where on it each block begins and the last one ends."""
    start = np.zeros(ENTRIES)
    start[[WIDTH, N_STEPS, header.BY_RATE]] = layout.width, len(layout.steps), layout.by_rate
    entries = np.ravel([_entry(step) for step in layout.steps])
    # The spare row is what a model reads, harmlessly, after the end of the last block.
    tape = np.concatenate([start, entries, trials.rows.ravel(), np.zeros(layout.width)])
    return tape, ENTRIES + len(entries) + layout.width * np.array([0.0, *trials.block_ends])


def _entry(step: Response) -> Floats:
    n_probabilities = step.n_options if type(step) is choices.Choice else -1
    numbers = [step.offset, header.code_of(step.commit.__name__), n_probabilities, *step.entry()]
    entry = np.zeros(header.ENTRY_WIDTH)
    entry[: len(numbers)] = numbers
    return entry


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


def keep(tape: Tape, value: float) -> float:
    """No model can call it. `engine/recording.py` writes the calls."""
    if tape[header.KEPT_AT] < tape[header.KEPT_END]:
        tape[int(tape[header.KEPT_AT])] = value
        tape[header.KEPT_AT] += 1
    return value


def keep_all(tape: Tape, values: Any) -> None:
    for value in values:
        keep(tape, value)


def log_likelihood(tape: Tape) -> float:
    """Of the responses so far."""
    return float(tape[LOG_SUM] + math.log(tape[PRODUCT]))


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
            return RULED_OUT_NLL if tape[ERROR] < 0 else math.nan
    return -log_likelihood(tape)


def trial_number(tape: Tape, first: int) -> int:
    """Of the current one, from 1. A row begins with the number of missed trials before it."""
    missed = tape[first : int(tape[ROW]) + 1 : int(tape[WIDTH])]
    return len(missed) + int(sum(missed))


def broken_rule(tape: Tape, layout: Layout) -> str:
    """Says in words which rule of the contract the header notes as broken."""
    error, detail = int(tape[ERROR]), tape[header.DETAIL]
    steps = layout.steps
    functions = " or ".join(dict.fromkeys(f"task.{step.verb}" for step in steps))
    names = ", ".join(step.name for step in steps)
    words = {
        "functions": functions,
        "each_trial": f"call {functions} once for each of {names} in every trial",
        "responses": "responses" if layout.scales else "choices",
    }
    if error == TOO_EARLY:
        field = next(f for f in layout.fields if f.span.start <= detail < f.span.stop)
        moments = ["task.next_trial()", *(f"task.{step.verb} for {step.name}" for step in steps)]
        words |= {"field": field.name, "moment": moments[layout.steps_before(field)]}
    elif error == header.WRONG_KIND:
        words["expected"] = steps[int(detail)].expected()
    message = header.RULES[error].message.format(detail=detail, **words)
    if math.isnan(detail) and np.isnan(tape[ENTRIES:]).any():
        message = "task.choose got nan" if error == choices.NOT_PROBABILITY else message
        return f"{message}. {_IF_ABSENT}"
    return message
