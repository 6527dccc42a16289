"""Races, in which each option has a runner: a diffusion with one boundary, or the linear ballistic
accumulator of Brown & Heathcote (2008), whose drifts are kept above zero. Times here are decision
times."""

import math
from typing import Any

import numpy as np

from cogsmith.responses.diffusions import (
    BAD_BOUNDARY,
    BAD_DRIFT,
    BAD_VARIATION,
    DELAY,
    held_boundary,
    held_drift,
)
from cogsmith.responses.header import Tape, code_of, fail, rule
from cogsmith.responses.mixtures import Prediction, blank_part, is_kind
from cogsmith.responses.special import (
    LOG_ROOT_TAU,
    NODE_WEIGHTS,
    NODES,
    TINY,
    bell,
    first_node,
    log_tail,
    normal_between,
    tail,
)

RACE, BALLISTIC = code_of("race"), code_of("lba")

# From RUNNERS on, a part has each runner's numbers in turn.
RUNNERS = DELAY + 1
SPEED, GOAL, HEAD_START, SPEED_SD, RUNNER_SIZE = range(5)

_SHORT = 0.02  # a stretch of z scores over which closed forms lose their digits

_START_BEYOND = rule("lba's start_range of {detail:g} passes its boundary", is_joint=True)


def runners(
    kind: int, drifts: Any, boundary: Any, delay: float, starts: Any, sds: Any
) -> Prediction:
    count = len(drifts)
    numbers = blank_part(kind, RUNNERS + RUNNER_SIZE * count)
    numbers[DELAY] = delay
    for option in range(count):
        at = RUNNERS + RUNNER_SIZE * option
        numbers[at + SPEED] = drifts[option]
        numbers[at + GOAL] = one_of(boundary, option, count)
        numbers[at + HEAD_START] = one_of(starts, option, count)
        numbers[at + SPEED_SD] = one_of(sds, option, count)
    return Prediction(numbers)


def one_of(values: Any, option: int, count: int) -> float:
    """Compiled code has its own version of this, which goes by type."""
    return float(np.broadcast_to(values, count)[option] if np.ndim(values) else values)


def race(drifts: Any, boundary: Any, delay: float) -> Prediction:
    """`boundary` is one number, or one for each option."""
    return runners(RACE, drifts, boundary, delay, 0.0, 0.0)


def lba(
    drifts: Any, boundary: Any, start_range: Any, delay: float, drift_sd: Any = 1.0
) -> Prediction:
    """Starts are uniform from 0 to `start_range`. It, `boundary` and `drift_sd` are each one
    number, or one for each option."""
    return runners(BALLISTIC, drifts, boundary, delay, start_range, drift_sd)


def check_runners(tape: Tape, part: Any, n_options: int) -> None:
    for option in range(n_options):
        at = RUNNERS + RUNNER_SIZE * option
        if not abs(part[at + SPEED]) < math.inf:
            fail(tape, BAD_DRIFT, part[at + SPEED])
        if not (part[at + GOAL] >= 0 and part[at + GOAL] < math.inf):
            fail(tape, BAD_BOUNDARY, part[at + GOAL])
        for index in range(at + HEAD_START, at + RUNNER_SIZE):
            if not (part[index] >= 0 and part[index] < math.inf):
                fail(tape, BAD_VARIATION, part[index])
        if part[at + HEAD_START] > part[at + GOAL]:
            fail(tape, _START_BEYOND, part[at + HEAD_START])


def log_race(part: Any, offered: Any, winner: int, time: float) -> float:
    """The density of this winner at this time. With -1, the chance that there is none yet."""
    total = 0.0
    for option in range(len(offered)):
        runner = part[RUNNERS + RUNNER_SIZE * option : RUNNERS + RUNNER_SIZE * (option + 1)]
        if offered[option]:
            if is_kind(part, BALLISTIC):
                total += math.log(max(ballistic(runner, time, option == winner), TINY))
            elif is_kind(part, RACE):
                total += log_wald(runner, time, option == winner)
    return total


def log_wald(runner: Any, time: float, arrives: bool) -> float:
    """Its density if it `arrives`, and else the chance that it is still running. With a negative
    drift, it may be for ever."""
    drift = held_drift(runner[SPEED])
    boundary = held_boundary(runner[GOAL])
    if time == math.inf:
        return math.log(max(1 - math.exp(min(2 * boundary * drift, 0.0)), TINY))
    root = math.sqrt(time)
    z = (drift * time - boundary) / root
    if arrives:
        return math.log(boundary / (time * root)) - 0.5 * z * z - LOG_ROOT_TAU
    below = log_tail(z)
    came_back = 2 * boundary * drift + log_tail((drift * time + boundary) / root)
    return below + math.log(max(1 - math.exp(min(came_back - below, 0.0)), TINY))


def ballistic(runner: Any, time: float, arrives: bool) -> float:
    """Likewise. It arrives now if its drift, in SDs from the mean, is some z from near to far."""
    if time == math.inf:
        return 0.0
    sd = min(max(runner[SPEED_SD], 1e-4), 1e4)
    still = min(-held_drift(runner[SPEED]) / sd, 25.0)  # the z of a drift of zero
    far = held_boundary(runner[GOAL]) / (time * sd) + still
    width = min(runner[HEAD_START], 1e3) / (time * sd)
    near = far - width
    total = 0.0
    if width < _SHORT:
        for node in range(first_node(3), first_node(4)):
            z = near + width * NODES[node]
            height = (z - still) * bell(z) / time if arrives else normal_between(still, z)
            total += NODE_WEIGHTS[node] * height
    elif arrives:
        total = (bell(near) - bell(far) - still * normal_between(near, far)) / (width * time)
    else:
        mean_of_rest = far * normal_between(near, far) - bell(near) + bell(far)
        total = normal_between(still, near) + mean_of_rest / width
    return total / tail(still)
