"""The tape's header, in which a family finds its step, and notes a likelihood or a broken rule.

Whatever takes a tape serves compiled and interpreted models alike, and so keeps to the plain Python
that `loops` can translate. A broken rule ends the block and raises nothing, because a function that
cannot raise compiles to much faster code.
"""

import math
import zlib
from typing import Any, NamedTuple

Tape = Any

ROW = 0  # where on the tape this trial begins
END = 1  # where this block ends
WIDTH = 2  # of a trial
STEP = 3  # how many responses this trial has had, or else one of the two values below
N_STEPS = 4  # in each trial
PRODUCT = 5  # of the probabilities that are not yet in LOG_SUM
LOG_SUM = 6
ERROR = 7  # the first rule that was broken
DETAIL = 8  # a number for that rule's message
BY_RATE = 9
N_IMPOSSIBLE = 10  # responses that the model cannot give, such as times before its delay
KEPT_AT, KEPT_END = 11, 12  # the room that is left, after the trials, for what a search records
ENTRIES = 13  # from here on, one for each response of a trial
BEFORE_BLOCK, AFTER_BLOCK = -1, -2

# Within an entry. N_PROBABILITIES is negative unless the step takes plain probabilities, which lets
# the commonest kind of model get by with one check. From OWN on are the family's own numbers.
OFFSET, FAMILY, N_PROBABILITIES, OWN = range(4)
ENTRY_WIDTH = 16

PROBABILITY_FLOOR = 1e-100  # keeps the likelihood of an "impossible" response finite


class Rule(NamedTuple):
    message: str  # may hold {detail}
    of_parameters: bool  # whether it may be broken at some values only


RULES: dict[int, Rule] = {}


def code_of(text: str) -> int:
    """Stands for the text on a tape. It is the same in every process, as compiled code is kept."""
    return zlib.crc32(text.encode())


def rule(message: str, of_parameters: bool = True, is_joint: bool = False) -> int:
    """Declares a rule of the contract, and returns the code that `fail` takes.

    One that `is_joint` ties parameters to each other, which their bounds cannot. A fit passes over
    the values that break it, and its code is negative.
    """
    code = -code_of(message) if is_joint else code_of(message)
    RULES[code] = Rule(message, of_parameters)
    return code


TOO_MANY = rule("{functions} was called too often or outside a trial: {each_trial}", False)
WRONG_KIND = rule("{expected}", False)


def fail(tape: Tape, error: int, detail: float) -> None:
    if not tape[ERROR]:
        tape[ERROR], tape[DETAIL] = error, detail
    tape[STEP] = AFTER_BLOCK


def entry_for(tape: Tape, family: int) -> int:
    """That of the trial's next step, which must be of the family whose `commit` has this code."""
    step = int(tape[STEP])
    entry = ENTRIES + ENTRY_WIDTH * step
    if step < 0 or step == tape[N_STEPS]:
        fail(tape, TOO_MANY, step)
    elif tape[entry + FAMILY] != family:
        fail(tape, WRONG_KIND, step)
    return entry


def first_slot(tape: Tape, entry: int) -> int:
    """Where on the tape that step's response is, in this trial."""
    return int(tape[ROW] + tape[entry + OFFSET])


def score(tape: Tape, probability: float) -> None:
    # A running product needs one logarithm in hundreds of choices, not one in each.
    tape[PRODUCT] *= max(probability, PROBABILITY_FLOOR)
    if tape[PRODUCT] < 1e-150:
        tape[LOG_SUM] += math.log(tape[PRODUCT])
        tape[PRODUCT] = 1.0
