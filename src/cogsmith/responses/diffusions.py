"""The diffusion, plain or in full: with a drift, start and delay that vary, and closing boundaries.

Times here count from the mean delay. Option 1 is the upper boundary, which is the lower one of the
mirrored process. Starts and delays are averaged over by quadrature, to about seven digits.
"""

import math
from typing import Any

import numpy as np

from cogsmith.responses import wiener
from cogsmith.responses.header import Tape, code_of, fail, rule
from cogsmith.responses.mixtures import KIND, OWN_NUMBERS, Prediction, blank_part
from cogsmith.responses.special import NODE_WEIGHTS, NODES, TINY, first_node, n_nodes
from cogsmith.responses.wiener import LATEST, PI_SQUARED, clock_at, time_at

DELAY, DRIFT, BOUNDARY, BIAS, DRIFT_SD, START_RANGE, DELAY_RANGE, COLLAPSE = range(
    OWN_NUMBERS, OWN_NUMBERS + 8
)
DIFFUSION, FULL_DIFFUSION = code_of("diffusion"), code_of("diffusion in full")

_EARLY = 0.1  # a scaled time before which mirror images are the quicker way
_MOST_TIME_NODES = 7  # with more, two values of the integral are quicker
_PANEL = 3.0  # times as long as the one before

BAD_DRIFT = rule("a drift must be finite, and it is {detail:g}")
BAD_BOUNDARY = rule("a boundary must be finite and not negative, and it is {detail:g}")
BAD_VARIATION = rule(
    "drift_sd, start_range, delay_range and collapse must be finite and not negative, and one is "
    "{detail:g}"
)
_BAD_BIAS = rule(
    "a diffusion's bias is a share of the way to the upper boundary, from 0 to 1, and it is "
    "{detail:g}"
)
_START_OUTSIDE = rule(
    "a start_range of {detail:g} around this bias passes a boundary. Both are shares of the "
    "distance between the boundaries",
    is_joint=True,
)
_DELAY_OUTSIDE = rule("a delay_range of {detail:g} around this delay passes zero", is_joint=True)


def diffusion(
    drift: float,
    boundary: float,
    bias: float,
    delay: float,
    drift_sd: float = 0.0,
    start_range: float = 0.0,
    delay_range: float = 0.0,
    collapse: float = 0.0,
) -> Prediction:
    numbers = blank_part(DIFFUSION, COLLAPSE + 1)
    numbers[DELAY], numbers[DRIFT], numbers[BOUNDARY], numbers[BIAS] = delay, drift, boundary, bias
    numbers[DRIFT_SD], numbers[START_RANGE] = drift_sd, start_range
    numbers[DELAY_RANGE], numbers[COLLAPSE] = delay_range, collapse
    if drift_sd != 0 or start_range != 0 or delay_range != 0 or collapse != 0:
        numbers[KIND] = FULL_DIFFUSION
    return Prediction(numbers)


def check_diffusion(tape: Tape, part: Any) -> None:
    if not (part[BIAS] >= 0 and part[BIAS] <= 1):
        fail(tape, _BAD_BIAS, part[BIAS])
    if not abs(part[DRIFT]) < math.inf:
        fail(tape, BAD_DRIFT, part[DRIFT])
    if not (part[BOUNDARY] >= 0 and part[BOUNDARY] < math.inf):
        fail(tape, BAD_BOUNDARY, part[BOUNDARY])


def check_variation(tape: Tape, part: Any) -> None:
    for index in range(DRIFT_SD, COLLAPSE + 1):
        if not (part[index] >= 0 and part[index] < math.inf):
            fail(tape, BAD_VARIATION, part[index])
    if part[START_RANGE] > 2 * min(part[BIAS], 1 - part[BIAS]) + 1e-12:
        fail(tape, _START_OUTSIDE, part[START_RANGE])
    if part[DELAY_RANGE] > 2 * part[DELAY] + 1e-12:
        fail(tape, _DELAY_OUTSIDE, part[DELAY_RANGE])


# Beyond these limits nothing that can be measured changes, and the sums would lose their digits.
def held_drift(drift: float) -> float:
    return min(max(drift, -1e4), 1e4)


def held_boundary(boundary: float) -> float:
    return min(max(boundary, 1e-4), 1e3)


def held_start(start: float) -> float:
    return min(max(start, 1e-6), 1 - 1e-6)


def scaled(part: Any, option: int) -> tuple[float, float, float]:
    """The drift and start for boundaries 1 apart, with this option's below; and their second."""
    boundary = held_boundary(part[BOUNDARY])
    side = 1 - 2 * option
    start = option + held_start(part[BIAS]) * side
    return held_drift(part[DRIFT]) * boundary * side, start, 1 / (boundary * boundary)


def log_plain_density(part: Any, option: int, time: float) -> float:
    drift, start, second = scaled(part, option)
    return wiener.log_wiener(drift, start, time * second, second)


def plainly_to_come(part: Any, option: int, time: float) -> float:
    """The chance of this option, later than this."""
    drift, start, second = scaled(part, option)
    if time * second >= _EARLY:
        return wiener.still_to_come(drift, start, time * second) if time < math.inf else 0.0
    ever = wiener.ever_absorbed(drift, start)
    if time <= 0:
        return ever
    return ever - wiener.absorbed((drift, 0.0, 0.0), start, time * second)


def in_full(part: Any, option: int) -> tuple[float, float, float, float, float, float]:
    """Its motion, its lowest and its highest start, and a second, all as `scaled`."""
    drift, start, second = scaled(part, option)
    variance = min(part[DRIFT_SD] * part[DRIFT_SD] / second, 1e4)
    low = held_start(start - 0.5 * part[START_RANGE])
    high = held_start(start + 0.5 * part[START_RANGE])
    return drift, variance, min(part[COLLAPSE] / second, 1e4), low, high, second


def over_starts(process: Any, time: float, is_density: bool) -> float:
    """The mean density at this time, or else the mean chance of having ended by it."""
    drift, variance, closing, low, high, _ = process
    time = min(time, time_at(LATEST, closing)) if not is_density else time
    moved = (drift - 0.5 * closing) * time
    spread = time * (1 + variance * time)
    gap = max(low + moved, 0.0)
    if not is_density and gap * gap > 64 * spread and low * low > 64 * time:
        return 0.0
    # Starts that are much further off than the nearest add nothing.
    width = min(high - low, max(math.sqrt(gap * gap + 40 * spread) - moved - low, 0.5 * low))
    slope = (abs(low + 0.5 * width + moved) + 1.3 * width) / spread + 1 / math.sqrt(time) + 2
    if not is_density:
        slope += 2 * (max(drift, 0.0) + math.sqrt(variance)) + closing
    count = n_nodes(0.5 * width * slope)
    total = 0.0
    for node in range(first_node(count), first_node(count + 1)):
        start = low + width * NODES[node]
        if is_density:
            height = wiener.moving_density((drift, variance, closing), start, time)
        else:
            height = wiener.absorbed((drift, variance, closing), start, time)
        total += NODE_WEIGHTS[node] * height
    return total if width >= high - low else total * width / (high - low)


def n_time_nodes(process: Any, early: float, late: float) -> int:
    drift, variance, closing, low, high, _ = process
    first = clock_at(early, closing)
    last = clock_at(late, closing)
    speed = drift - 0.5 * closing
    fading = speed * speed / (1 + variance * early)
    rise = 0.25 * (low + high) * (low + high) * (1 / early - 1 / late)
    fall = fading * (late - early) + PI_SQUARED * (last - first)
    reach = (last - first) / (last + first)  # towards zero, where no polynomial can follow
    return n_nodes(0.25 * max(rise, fall) + reach * (2 + 10 * reach))


def over_times(process: Any, early: float, late: float, count: int, is_density: bool) -> float:
    total = 0.0
    for node in range(first_node(count), first_node(count + 1)):
        time = early + (late - early) * NODES[node]
        total += NODE_WEIGHTS[node] * over_starts(process, time, is_density)
    return total


def log_full_density(part: Any, option: int, time: float) -> float:
    process = in_full(part, option)
    drift, variance, closing, _, _, second = process
    width = part[DELAY_RANGE] * second
    late = time * second + 0.5 * width
    early = late - width
    if early * closing >= 1:
        return -math.inf
    # In the tail, the integral is its total to all but a few digits.
    past_peak = early * drift * drift / (1 + variance * max(early, 0.0)) - 2 * abs(drift)
    is_tail = past_peak > 16 or early > time_at(0.6, closing)
    if is_tail and early < time_at(0.5 * LATEST, closing):
        late = min(late, time_at(LATEST, closing))
    count = n_time_nodes(process, early, late) if early > 0 else _MOST_TIME_NODES + 1
    if count <= _MOST_TIME_NODES or is_tail:
        mean = over_times(process, early, late, count, True)
        mean *= (late - early) / width if late - early < 0.999999 * width else 1.0
    else:
        mean = 0.0
        for end in range(1 + (early > 0)):
            mean += over_starts(process, early if end else late, False) * (1 - 2 * end) / width
    return math.log(max(mean * second, TINY))


def fully_reached(part: Any, option: int, time: float) -> float:
    """The chance of this option by this time. Delays are taken in ever shorter panels, as the
    chance is steepest just after the longest."""
    process = in_full(part, option)
    _, _, closing, _, _, second = process
    width = max(part[DELAY_RANGE] * second, 1e-9)
    over = time_at(LATEST, closing)
    late = min(time * second + 0.5 * width, over + width)
    earliest = late - width
    total = 0.0
    while late > max(earliest, 1e-4 * width):
        early = max(earliest, time_at(clock_at(late, closing) / _PANEL, closing))
        count = n_time_nodes(process, early, late)
        if late > over * (1 + 1e-12):
            early, count = max(earliest, over), 1
        mean = over_times(process, early, late, count, False)
        total += mean * ((late - early) / width if late - early < 0.999999 * width else 1.0)
        late = early if mean > 1e-9 else 0.0
    return total


def realised(part: Any, rng: np.random.Generator) -> list[float]:
    """With one trial's own drift, start and delay."""
    drift = part[DRIFT] + part[DRIFT_SD] * rng.standard_normal()
    bias = part[BIAS] + part[START_RANGE] * (rng.random() - 0.5)
    delay = part[DELAY] + part[DELAY_RANGE] * (rng.random() - 0.5)
    return list(
        diffusion(drift, part[BOUNDARY], bias, delay, collapse=part[COLLAPSE]).numbers.tolist()
    )
