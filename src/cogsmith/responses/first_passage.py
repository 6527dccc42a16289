"""When, and where, evidence with unit noise first reaches a boundary.

The series are those of Navarro & Fuss (2009) for the density, and of Gondan, Blurton & Kesselmeier
(2014) for its integral. These functions keep to the plain Python that `loops` can translate.
Times here are decision times, without the delay.
"""

import math
from typing import Any

from cogsmith.responses.ratings import tail

# A prediction's numbers. From DRIFTS on, a race has each option's drift and then each's boundary.
KIND, DELAY, DRIFT, BOUNDARY, BIAS = range(5)
DRIFTS = DRIFT
DIFFUSION, RACE = range(2)

SOONEST = 1e-12  # seconds; nothing has happened before this
_LOG_ROOT_TAU = 0.5 * math.log(2 * math.pi)
_PI_SQUARED = math.pi**2
_TINY = 1e-300


def log_density(numbers: Any, offered: Any, option: int, time: float) -> float:
    """`offered` has a 1 for each option that can be chosen."""
    if time < SOONEST:
        return -math.inf
    if numbers[KIND] == DIFFUSION:
        chosen = log_wiener(numbers, option, time)
        if offered[1 - option]:
            return chosen
        other = log_wiener(numbers, 1 - option, time)  # it too ends in the only response there is
        return max(chosen, other) + math.log(1 + math.exp(-abs(chosen - other)))
    total = 0.0
    for runner in range(len(offered)):
        drift = drift_at(numbers, DRIFTS + runner)
        boundary = boundary_at(numbers, DRIFTS + len(offered) + runner)
        if runner == option:
            total += log_wald(drift, boundary, time)
        elif offered[runner]:
            total += log_still_running(drift, boundary, time)
    return total


def undecided(numbers: Any, offered: Any, time: float) -> float:
    """The chance that no boundary has been reached by this time, which may be infinite."""
    if time < SOONEST:
        return 1.0
    if numbers[KIND] == DIFFUSION:
        if time == math.inf:
            return 0.0
        boundary = boundary_at(numbers, BOUNDARY)
        drift = drift_at(numbers, DRIFT) * boundary
        start = start_of(numbers)
        scaled = time / (boundary * boundary)
        if scaled < 0.1:
            return 1 - absorbed(drift, start, scaled) - absorbed(-drift, 1 - start, scaled)
        return still_to_come(drift, start, scaled) + still_to_come(-drift, 1 - start, scaled)
    total = 0.0
    for runner in range(len(offered)):
        if offered[runner]:
            boundary = boundary_at(numbers, DRIFTS + len(offered) + runner)
            total += log_still_running(drift_at(numbers, DRIFTS + runner), boundary, time)
    return math.exp(total)


# Beyond these limits nothing that can be measured changes, and the sums would lose their digits.
def drift_at(numbers: Any, place: int) -> float:
    return float(min(max(numbers[place], -1e4), 1e4))


def boundary_at(numbers: Any, place: int) -> float:
    return float(min(max(numbers[place], 1e-4), 1e3))


def start_of(numbers: Any) -> float:
    return float(min(max(numbers[BIAS], 1e-6), 1 - 1e-6))


def log_wiener(numbers: Any, option: int, time: float) -> float:
    """Option 1 is the upper boundary, which is the lower one of the mirrored process."""
    boundary = boundary_at(numbers, BOUNDARY)
    drift = drift_at(numbers, DRIFT) * boundary * (1 - 2 * option)
    start = option + start_of(numbers) * (1 - 2 * option)
    area = boundary * boundary
    scaled = time / area
    exponent = -drift * (start + 0.5 * drift * scaled)
    # Each series has its first term's exponent taken out, and is exact to rounding on its side.
    if scaled < 0.5:
        near = math.exp(-2 * (1 - start) / scaled)
        far = math.exp(-2 * (1 + start) / scaled)
        near_3 = near * near * near
        far_3 = far * far * far
        series = start + (start - 2) * near + (start + 2) * far
        series += (start - 4) * near_3 * far + (start + 4) * far_3 * near
        series += near_3 * far_3 * ((start - 6) * near_3 + (start + 6) * far_3)
        series /= scaled * math.sqrt(scaled)
        exponent -= 0.5 * start * start / scaled + _LOG_ROOT_TAU
    else:
        fading = math.exp(-0.5 * _PI_SQUARED * scaled)
        cubed = fading * fading * fading
        cosine = math.cos(math.pi * start)
        later = 4 * cosine + 3 * cubed * fading * fading * (4 * cosine * cosine - 1)
        series = math.pi * math.sin(math.pi * start) * (1 + cubed * later)
        exponent -= 0.5 * _PI_SQUARED * scaled
    return exponent + math.log(max(series / area, _TINY))


def absorbed(drift: float, start: float, time: float) -> float:
    """By this early time, at the lower of two boundaries that are 1 apart."""
    root = math.sqrt(time)
    total = 0.0
    for image in range(4):
        distance = image + (1 - start if image % 2 else start)
        towards = log_tail((distance - drift * time) / root) - drift * (start + distance)
        away = log_tail((distance + drift * time) / root) - drift * (start - distance)
        total += (math.exp(towards) + math.exp(away)) * (1 - 2 * (image % 2))
    return total


def still_to_come(drift: float, start: float, time: float) -> float:
    """The chance of ending at that boundary after this later time."""
    total = 0.0
    for term in range(10):
        wave = math.pi * (term + 1)
        rate = drift * drift + wave * wave
        size = math.exp(-drift * start - 0.5 * rate * time)
        total += 2 * wave * math.sin(wave * start) * size / rate
        if (wave * wave - _PI_SQUARED) * time > 60:
            break
    return total


def log_wald(drift: float, boundary: float, time: float) -> float:
    gap = boundary - drift * time
    return math.log(boundary / (time * math.sqrt(time))) - 0.5 * gap * gap / time - _LOG_ROOT_TAU


def log_still_running(drift: float, boundary: float, time: float) -> float:
    """With a negative drift, a runner may never arrive."""
    if time == math.inf:
        return math.log(max(1 - math.exp(min(2 * boundary * drift, 0.0)), _TINY))
    root = math.sqrt(time)
    below = log_tail((drift * time - boundary) / root)
    came_back = 2 * boundary * drift + log_tail((drift * time + boundary) / root)
    return below + math.log(max(1 - math.exp(min(came_back - below, 0.0)), _TINY))


def log_tail(z: float) -> float:
    if z < 35:
        return math.log(tail(z))
    small = 1 / (z * z)
    series = 1 - small * (1 - 3 * small * (1 - 5 * small * (1 - 7 * small)))
    return math.log(series / z) - 0.5 * z * z - _LOG_ROOT_TAU
