"""The points of a scale, and the distributions on a line that are cut up to give them chances."""

import math
from bisect import bisect_right
from typing import Any

import numpy as np

from cogsmith.responses.header import Tape, code_of, fail, rule
from cogsmith.responses.mixtures import OWN_NUMBERS, Prediction, blank_part, is_kind
from cogsmith.responses.special import normal_between

# A scale's numbers. A uniform guess is among its first N_GUESSED points, as it may have no top.
SHAPE, LOW, SPACING, N_POINTS, N_GUESSED, LIMIT_SLOT = range(6)
LINE, WHOLE_NUMBERS, CIRCLE = range(3)

# A part's numbers. After its CENTRE, an ordinal one has a cut between each two points.
SPREAD, CENTRE, CUTS = range(OWN_NUMBERS, OWN_NUMBERS + 3)
NORMAL, ORDINAL, LOGNORMAL, POINT_MASS = map(code_of, "normal ordinal lognormal point_mass".split())

_NARROWEST = 1e-100

BAD_MEAN = rule("a mean must be finite, and it is {detail:g}")
_BAD_SD = rule("an sd must be finite and not negative, and it is {detail:g}")
_BAD_MEDIAN = rule("lognormal's median cannot be negative, and it is {detail:g}")
_BAD_CUTS = rule(
    "ordinal needs {detail:g} cuts, one between each two points, and they must not fall. "
    "np.cumsum of positive gaps never does"
)


def located(kind: int, centre: float, spread: float) -> Prediction:
    numbers = blank_part(kind, CENTRE + 1)
    numbers[CENTRE], numbers[SPREAD] = centre, spread
    return Prediction(numbers)


def normal(mean: float, sd: float) -> Prediction:
    return located(NORMAL, mean, sd)


def lognormal(median: float, sd: float) -> Prediction:
    """`sd` is that of the log."""
    return located(LOGNORMAL, median, sd)


def point_mass(value: float) -> Prediction:
    return located(POINT_MASS, value, 0.0)


def ordinal(mean: float, cuts: Any) -> Prediction:
    numbers = blank_part(ORDINAL, CUTS + len(cuts))
    numbers[CENTRE], numbers[SPREAD] = mean, 1
    for index in range(len(cuts)):
        numbers[CUTS + index] = cuts[index]
    return Prediction(numbers)


def place_of(value: float, scale: Any) -> float:
    """In steps from the lowest point. On a line it is the nearest point's. A circle has no ends
    to respect, so there a value is the middle of a step of its own."""
    place = (value - scale[LOW]) / scale[SPACING]
    if scale[SHAPE] == CIRCLE:
        return float(place)
    return float(int(min(max(place + 0.5, 0.0), scale[N_POINTS] - 1)))


def check_bell(tape: Tape, part: Any, scale: Any) -> None:
    if not abs(part[CENTRE]) < math.inf:
        fail(tape, BAD_MEAN, part[CENTRE])
    if not (part[SPREAD] >= 0 and part[SPREAD] < math.inf):
        fail(tape, _BAD_SD, part[SPREAD])
    if is_kind(part, LOGNORMAL) and part[CENTRE] < 0:
        fail(tape, _BAD_MEDIAN, part[CENTRE])
    if is_kind(part, ORDINAL):
        is_sound = len(part) == CUTS + scale[N_POINTS] - 1
        below = -math.inf
        for index in range(CUTS, len(part)):
            is_sound = is_sound and part[index] >= below
            below = part[index]
        if not is_sound:
            fail(tape, _BAD_CUTS, scale[N_POINTS] - 1)


def edge(part: Any, scale: Any, point: float) -> float:
    """Where this point begins, in standard deviations. The ends take all that lies beyond them."""
    if point <= 0:
        return -math.inf
    if point >= scale[N_POINTS]:
        return math.inf
    cut = scale[LOW] + scale[SPACING] * (point - 0.5)
    if is_kind(part, ORDINAL):
        cut = part[CUTS + int(point) - 1]
    gap = cut - part[CENTRE]
    if is_kind(part, LOGNORMAL):
        if cut <= 0:
            return -math.inf
        gap = math.log(cut / max(part[CENTRE], _NARROWEST))
    return float(gap / max(part[SPREAD], _NARROWEST))


def bell_between(part: Any, scale: Any, first: float, last: float) -> float:
    if scale[SHAPE] == CIRCLE:
        return wrapped_between(part, scale, first, last)
    return normal_between(edge(part, scale, first), edge(part, scale, last + 1))


def wrapped_between(part: Any, scale: Any, first: float, last: float) -> float:
    """A normal distribution, wound around a circle."""
    n_points = scale[N_POINTS]
    sd = max(part[SPREAD], _NARROWEST) / scale[SPACING]
    if sd > n_points:  # it is flat to eight digits
        return float((last - first + 1) / n_points)
    begins = first - 0.5 - place_of(part[CENTRE], scale)
    begins -= n_points * math.floor(begins / n_points)
    reach = 1 + int(8 * sd / n_points)
    total = 0.0
    for turn in range(-1 - reach, reach):
        own = begins + turn * n_points
        total += normal_between(own / sd, (own + last - first + 1) / sd)
    return total


def mass_between(part: Any, scale: Any, first: float, last: float) -> float:
    ahead = place_of(part[CENTRE], scale) - first + 0.5
    if scale[SHAPE] == CIRCLE:
        ahead -= scale[N_POINTS] * math.floor(ahead / scale[N_POINTS])
    return float(ahead >= 0 and ahead < last - first + 1)


def uniform_between(scale: Any, first: float, last: float) -> float:
    if scale[SHAPE] != CIRCLE:
        last = min(last, scale[N_GUESSED] - 1)
    return float(max(last - first + 1, 0.0) / scale[N_GUESSED])


def drawn_from_bell(part: Any, scale: Any, rng: np.random.Generator) -> float:
    noise = part[SPREAD] * rng.standard_normal()
    if is_kind(part, ORDINAL):
        return float(scale[LOW] + scale[SPACING] * bisect_right(part[CUTS:], part[CENTRE] + noise))
    if is_kind(part, LOGNORMAL):
        return float(part[CENTRE] * math.exp(min(noise, 100)))
    return float(part[CENTRE] + noise)
