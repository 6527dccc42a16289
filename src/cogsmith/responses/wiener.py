"""When evidence with unit noise first reaches the lower of two boundaries that begin 1 apart.

The density's series are those of Navarro & Fuss (2009). Its integral is that of Blurton,
Kesselmeier & Gondan (2017), with a drift that varies. Boundaries that close in straight lines only
change the clock, and weigh each term (Anderson 1960). A `motion` is the drift's mean and variance,
and the share of their distance that the boundaries lose in a unit of time.
"""

import math
from typing import Any

from cogsmith.responses.special import LOG_ROOT_TAU, TINY, log_tail, sine_of_half_turns, tail

PI_SQUARED = math.pi**2
LATEST = 8.0  # on the changed clock; all but 1e-16 of the trials have ended by then
_LONG = 0.5  # a time from which the other series is the shorter


def wiener_series(start: float, time: float) -> float:
    """The density without drift, less `wiener_exponent`. Each is exact to rounding on its side."""
    if time < _LONG:
        near = math.exp(-2 * (1 - start) / time)
        far = math.exp(-2 * (1 + start) / time)
        near_3 = near * near * near
        far_3 = far * far * far
        total = start + (start - 2) * near + (start + 2) * far
        total += (start - 4) * near_3 * far + (start + 4) * far_3 * near
        total += near_3 * far_3 * ((start - 6) * near_3 + (start + 6) * far_3)
        return total / (time * math.sqrt(time))
    cubed = math.exp(-1.5 * PI_SQUARED * time)
    cosine = sine_of_half_turns(0.5 - start)
    later = 4 * cosine + 3 * math.exp(-2.5 * PI_SQUARED * time) * (4 * cosine * cosine - 1)
    return math.pi * sine_of_half_turns(min(start, 1 - start)) * (1 + cubed * later)


def wiener_exponent(start: float, time: float) -> float:
    """Of the series' first term."""
    return -0.5 * start * start / time - LOG_ROOT_TAU if time < _LONG else -0.5 * PI_SQUARED * time


def log_wiener(drift: float, start: float, time: float, second: float) -> float:
    """Of the density in seconds, each of which is this long."""
    exponent = wiener_exponent(start, time) - drift * (start + 0.5 * drift * time)
    return exponent + math.log(max(wiener_series(start, time) * second, TINY))


def moving_density(motion: Any, start: float, time: float) -> float:
    drift, variance, closing = motion
    left = 1 - closing * time
    if left < 1e-9:
        return 0.0
    clock = time / left
    way = start - 0.5 * closing * time
    spread = 1 + variance * time
    exponent = (variance * way * way - drift * (2 * way + drift * time)) * (0.5 / spread)
    exponent += closing * (0.125 * left - 0.5 * (start - 0.5) * (start - 0.5))
    height = math.exp(exponent + wiener_exponent(start, clock)) * wiener_series(start, clock)
    return height * (1 / math.sqrt(spread * left * left * left))


def clock_at(time: float, closing: float) -> float:
    return time / max(1 - closing * time, time / LATEST)


def time_at(clock: float, closing: float) -> float:
    return clock / (1 + closing * clock)


def absorbed(motion: Any, start: float, time: float) -> float:
    """The chance of having ended there by this time, from the start's mirror images."""
    drift, variance, closing = motion
    clock = clock_at(time, closing)
    time = time_at(clock, closing)
    drift -= 0.5 * closing
    per_root = 1 / math.sqrt(time * (1 + variance * time))
    total = 0.0
    for image in range(40):
        distance = image + (1 - start if image % 2 else start)
        excess = distance * distance - start * start
        if excess > 56 * clock:
            break
        for side in range(2):
            signed = distance * (1 - 2 * side)
            pull = start + signed
            z = (distance - (1 - 2 * side) * (drift - pull * variance) * time) * per_root
            exponent = pull * (0.5 * pull * variance - drift) + 0.5 * closing * excess
            total += (1 - 2 * (image % 2)) * scaled_tail(z, exponent)
    return total


def scaled_tail(z: float, exponent: float) -> float:
    if z < 30:
        return tail(z) * math.exp(exponent)
    return math.exp(log_tail(z) + exponent)


def ever_absorbed(drift: float, start: float) -> float:
    if abs(drift) < 1e-5:  # the form below has no slope at zero
        return (1 - start) * (1 - drift * start)
    share = math.expm1(-2 * abs(drift) * (1 - start)) / math.expm1(-2 * abs(drift))
    return share * math.exp(-2 * max(drift, 0.0) * start)


def still_to_come(drift: float, start: float, time: float) -> float:
    """The chance of ending there after this time, which is not an early one."""
    total = 0.0
    for term in range(10):
        wave = math.pi * (term + 1)
        rate = drift * drift + wave * wave
        size = math.exp(-drift * start - 0.5 * rate * time)
        total += 2 * wave * math.sin(wave * start) * size / rate
        if (wave * wave - PI_SQUARED) * time > 60:
            break
    return total
