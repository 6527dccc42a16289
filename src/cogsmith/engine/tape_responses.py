"""The harness's side of a timed choice and of a rating: it checks a prediction, and scores it.

Like `tape`, it serves compiled and interpreted models alike.
"""

import math
from typing import Any

import numpy as np

from cogsmith.engine import first_passage, given, scales
from cogsmith.engine import tape as slots
from cogsmith.engine.first_passage import BIAS, DELAY, DIFFUSION, DRIFTS, KIND
from cogsmith.engine.tape import ENTRIES, ENTRY_WIDTH, ERROR, ROW, STEP, Tape, fail
from cogsmith.tasks.layout import CHOSEN, MASK, SCORED

# Times are measured to a millisecond at best, so a spike on a repeated time gains nothing more.
_LOG_HIGHEST = math.log(1000)
_LOG_FLOOR = math.log(slots.PROBABILITY_FLOOR)
# Without contaminants, the floor falls this much for each second by which the delay is too late,
# which leads the optimiser back. The fall begins just early enough to leave no flat stretch.
_FALL = 1e5
_FALL_BEGINS = 0.02
LEAST_INSIDE = 1e-6  # a smaller chance of answering in time is not known well enough to divide by


def choose_in_time(tape: Tape, numbers: Any) -> int:
    entry = entry_for(tape, slots.N_TIMED_OPTIONS)
    if tape[ERROR]:
        return 0
    n_options = int(tape[entry + slots.N_TIMED_OPTIONS])
    check_process(tape, numbers, n_options)
    at = int(tape[ROW] + tape[entry + slots.OFFSET])
    time = tape[at + MASK + n_options]
    if tape[at + SCORED] and math.isnan(time):
        fail(tape, slots.NO_TIME, 0.0)
    if tape[ERROR]:
        return 0
    choice = int(tape[at + CHOSEN])
    if tape[at + SCORED]:
        offered = np.zeros(n_options)
        for option in range(n_options):
            offered[option] = tape[at + MASK + option]
        deadline = tape[entry + slots.DEADLINE]
        if deadline < 0:
            deadline = tape[int(tape[ROW] - deadline)]
        window = (tape[entry + slots.EARLIEST], deadline)
        strays = (tape[entry + slots.CONTAMINANTS], min(tape[entry + slots.LONGEST], deadline))
        log_density = log_joint(numbers, offered, choice, time, window, strays)
        tape[slots.LOG_SUM] += log_density
        tape[slots.N_IMPOSSIBLE] += log_density <= _LOG_FLOOR
    tape[STEP] += 1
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
        log_density -= math.log(max(inside, LEAST_INSIDE))
    log_density = min(log_density, _LOG_HIGHEST)
    if share == 0:
        return float(max(log_density, _LOG_FLOOR + _FALL * min(decided - _FALL_BEGINS, 0.0)))
    n_offered = 0.0
    for option in range(len(offered)):
        n_offered += offered[option]
    stray = share / (n_offered * (longest - earliest)) if time <= longest else 0.0
    return math.log(max((1 - share) * math.exp(log_density) + stray, slots.PROBABILITY_FLOOR))


def check_process(tape: Tape, numbers: Any, n_options: int) -> None:
    n_drifts = n_options
    if numbers[KIND] == DIFFUSION and len(numbers) == BIAS + 1 and n_options == 2:
        n_drifts = 1
        if not (numbers[BIAS] >= 0 and numbers[BIAS] <= 1):
            fail(tape, slots.BAD_BIAS, numbers[BIAS])
    elif numbers[KIND] == DIFFUSION or len(numbers) != DRIFTS + 2 * n_options:
        fail(tape, slots.WRONG_KIND, tape[STEP])
        return
    for index in range(n_drifts):
        if not abs(numbers[DRIFTS + index]) < math.inf:
            fail(tape, slots.BAD_DRIFT, numbers[DRIFTS + index])
        boundary = numbers[DRIFTS + n_drifts + index]
        if not (boundary >= 0 and boundary < math.inf):
            fail(tape, slots.BAD_BOUNDARY, boundary)
    if not (numbers[DELAY] >= 0 and numbers[DELAY] < math.inf):
        fail(tape, slots.BAD_DELAY, numbers[DELAY])


def respond(tape: Tape, prediction: Any) -> float:
    """Compiled code has its own version of this, which goes straight to `rate`."""
    if not isinstance(prediction, given.Rated):
        raise TypeError("task.respond needs normal(mean, sd) or ordinal(mean, cuts)")
    return np.float64(rate(tape, prediction.numbers.tolist()))


def rate(tape: Tape, numbers: Any) -> float:
    entry = entry_for(tape, slots.N_POINTS)
    if tape[ERROR]:
        return 0.0
    n_points = int(tape[entry + slots.N_POINTS])
    check_scale(tape, numbers, n_points)
    if tape[ERROR]:
        return 0.0
    at = int(tape[ROW] + tape[entry + slots.OFFSET])
    if tape[at + SCORED]:
        low = tape[entry + slots.LOW]
        step = tape[entry + slots.SPACING]
        point = scales.nearest_point(tape[at], low, step, n_points)
        slots.score(tape, scales.probability_of(numbers, point, low, step, n_points))
    tape[STEP] += 1
    return float(tape[at])


def check_scale(tape: Tape, numbers: Any, n_points: int) -> None:
    if not abs(numbers[scales.MEAN]) < math.inf:
        fail(tape, slots.BAD_MEAN, numbers[scales.MEAN])
    if not (numbers[scales.SD] >= 0 and numbers[scales.SD] < math.inf):
        fail(tape, slots.BAD_SD, numbers[scales.SD])
    if numbers[scales.KIND] == scales.ORDINAL:
        is_sound = len(numbers) == scales.CUTS + n_points - 1
        below = -math.inf
        for index in range(len(numbers) - scales.CUTS):
            is_sound = is_sound and numbers[scales.CUTS + index] >= below
            below = numbers[scales.CUTS + index]
        if not is_sound:
            fail(tape, slots.BAD_CUTS, n_points - 1.0)


def entry_for(tape: Tape, count: int) -> int:
    """That of the trial's next step, which must be of the kind that has this count."""
    step = int(tape[STEP])
    entry = ENTRIES + ENTRY_WIDTH * step
    if step < 0 or step == tape[slots.N_STEPS]:
        fail(tape, slots.TOO_MANY, step)
    elif tape[entry + count] < 0:
        fail(tape, slots.WRONG_KIND, step)
    return entry
