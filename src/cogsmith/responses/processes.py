"""The likelihood of a choice and its time, under any mixture of diffusions, races and guesses.

`offered` has a 1 for each option that can be chosen. `withheld` is the option that is no response,
and so has no time; or -1.
"""

import math
from typing import Any

from cogsmith.responses import diffusions, header, races
from cogsmith.responses.diffusions import DELAY, DELAY_RANGE, DIFFUSION, FULL_DIFFUSION
from cogsmith.responses.header import Tape, fail, rule
from cogsmith.responses.mixtures import UNIFORM, WEIGHT, check_weights, is_kind, is_mixed, part_at
from cogsmith.responses.races import BALLISTIC, RACE, RUNNER_SIZE, RUNNERS
from cogsmith.responses.special import TINY, log_sum

SOONEST = 1e-12  # seconds; nothing has happened before this
LEAST_INSIDE = 1e-6  # a smaller chance of answering in time is not known well enough to divide by
LOG_FLOOR = math.log(header.PROBABILITY_FLOOR)

# Times are measured to a millisecond at best, so a spike on a repeated time gains nothing more.
_LOG_HIGHEST = math.log(1000)
# Without contaminants, the floor falls this much for each second by which the delay is too late,
# which leads the optimiser back. The fall begins just early enough to leave no flat stretch.
_FALL = 1e5
_FALL_BEGINS = 0.02

_BAD_DELAY = rule("a delay must be finite and not negative, and it is {detail:g}")


def check_processes(tape: Tape, numbers: Any, n_options: int, withheld: int) -> None:
    if is_mixed(numbers):
        check_weights(tape, numbers)
    at = 0
    while at < len(numbers):
        part = part_at(numbers, at)
        at += len(part)
        if part[WEIGHT] > 0:
            is_suited = check_process(tape, part, n_options, withheld)
            if not is_suited:
                fail(tape, header.WRONG_KIND, tape[header.STEP])


def check_process(tape: Tape, part: Any, n_options: int, withheld: int) -> bool:
    """Returns whether it suits this choice."""
    if is_kind(part, RACE) or is_kind(part, BALLISTIC):
        if withheld >= 0 or len(part) != RUNNERS + RUNNER_SIZE * n_options:
            return False
        races.check_runners(tape, part, n_options)
    elif (is_kind(part, DIFFUSION) or is_kind(part, FULL_DIFFUSION)) and n_options == 2:
        diffusions.check_diffusion(tape, part)
    else:
        return is_kind(part, UNIFORM)
    if not (part[DELAY] >= 0 and part[DELAY] < math.inf):
        fail(tape, _BAD_DELAY, part[DELAY])
    if is_kind(part, FULL_DIFFUSION):
        diffusions.check_variation(tape, part)
    return True


def onset(part: Any) -> float:
    """Its shortest delay."""
    if is_kind(part, FULL_DIFFUSION):
        return float(part[DELAY] - 0.5 * part[DELAY_RANGE])
    return float(part[DELAY])


def log_density(part: Any, offered: Any, option: int, time: float) -> float:
    if time - onset(part) < SOONEST:
        return -math.inf
    if is_kind(part, RACE) or is_kind(part, BALLISTIC):
        return races.log_race(part, offered, option, time - part[DELAY])
    total = -math.inf
    for other in range(2 - int(offered[1 - option])):  # both boundaries end in a lone option
        if is_kind(part, FULL_DIFFUSION):
            own = diffusions.log_full_density(part, (option + other) % 2, time - part[DELAY])
        else:
            own = diffusions.log_plain_density(part, (option + other) % 2, time - part[DELAY])
        total = log_sum(total, own)
    return total


def undecided(part: Any, offered: Any, withheld: int, time: float) -> float:
    """The chance of no response by this time, which may be infinite."""
    if time - onset(part) < SOONEST:
        return 1.0
    if is_kind(part, RACE) or is_kind(part, BALLISTIC):
        return math.exp(races.log_race(part, offered, -1, time - part[DELAY]))
    if time == math.inf and withheld < 0:
        return 0.0
    total = float(is_kind(part, FULL_DIFFUSION))
    for option in range(2):
        if not is_kind(part, FULL_DIFFUSION):
            since = 0.0 if option == withheld else time - part[DELAY]
            total += diffusions.plainly_to_come(part, option, since)
        elif option != withheld:
            total -= diffusions.fully_reached(part, option, time - part[DELAY])
    return total


def log_joint(
    numbers: Any, offered: Any, withheld: int, choice: int, time: float, limits: Any
) -> float:
    """Given that the trial is one that is scored. If there is no response in time, it is a
    probability, and otherwise a density."""
    earliest, deadline, longest, contaminants = limits
    is_silent = withheld >= 0 and (choice == withheld or time >= deadline)
    room = sum(offered[option] for option in range(len(offered)))
    room *= 1.0 if is_silent else longest - earliest
    guess = (is_silent or time <= longest) / room
    total = -math.inf
    inside = 0.0
    soonest = math.inf
    at = 0
    while at < len(numbers):
        part = part_at(numbers, at)
        at += len(part)
        if part[WEIGHT] > 0:
            kept = 1.0
            if is_kind(part, UNIFORM):
                own = math.log(max(guess, TINY))
                soonest = 0.0
            else:
                left = 0.0
                for end in range(1 + (withheld < 0 or is_silent)):
                    left = undecided(part, offered, withheld, deadline if end else earliest)
                    kept = kept - left * (withheld < 0) if end else left
                if is_silent:
                    own = math.log(max(left, TINY))
                else:
                    own = log_density(part, offered, choice, time)
                soonest = min(soonest, onset(part))
            if is_mixed(numbers):
                own += math.log(part[WEIGHT])
            total = log_sum(total, own)
            inside += part[WEIGHT] * kept
    if inside < 1:
        total -= math.log(max(inside, LEAST_INSIDE))
    total = min(total, _LOG_HIGHEST)
    if contaminants == 0:
        lateness = 0.0 if is_silent else min(time - soonest - _FALL_BEGINS, 0.0)
        return max(total, LOG_FLOOR + _FALL * lateness)
    mixed = (1 - contaminants) * math.exp(total) + contaminants * guess
    return math.log(max(mixed, header.PROBABILITY_FLOOR))
