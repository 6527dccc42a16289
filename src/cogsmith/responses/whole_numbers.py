"""The Poisson, negative binomial and binomial distributions, and their chances of a stretch."""

import math
from typing import Any

import numpy as np

from cogsmith.responses.header import Tape, code_of, fail, rule
from cogsmith.responses.mixtures import Prediction, is_kind
from cogsmith.responses.points import CENTRE, LOW, N_POINTS, SPREAD, located
from cogsmith.responses.special import log_rising

POISSON, NEGATIVE_BINOMIAL, BINOMIAL = map(code_of, "poisson negative_binomial binomial".split())

_LEAST = 1e-12  # of a mean, a shape or a chance
_LARGEST = 1e12
_MOST_TERMS = 200_000  # of a tail

_BAD_MEAN = rule("a count's mean must be finite and not negative, and it is {detail:g}")
_BAD_SHAPE = rule("negative_binomial's shape cannot be negative, and it is {detail:g}")
_BAD_TRIES = rule("binomial's n must be a whole number, not negative, and it is {detail:g}")
_BAD_CHANCE = rule("binomial's p lies from 0 to 1, and it is {detail:g}")


def poisson(mean: float) -> Prediction:
    return located(POISSON, mean, 0.0)


def negative_binomial(mean: float, shape: float) -> Prediction:
    """Its variance is mean + mean ** 2 / shape."""
    return located(NEGATIVE_BINOMIAL, mean, shape)


def binomial(n: float, p: float) -> Prediction:
    return located(BINOMIAL, n * p, n)


def check_count(tape: Tape, part: Any) -> None:
    if is_kind(part, BINOMIAL):
        tries = part[SPREAD]
        if not (tries >= 0 and tries < _LARGEST) or tries != math.floor(tries):
            fail(tape, _BAD_TRIES, tries)
        if not (part[CENTRE] >= 0 and part[CENTRE] <= tries):
            fail(tape, _BAD_CHANCE, part[CENTRE] / max(tries, 1.0))
    if not (part[CENTRE] >= 0 and part[CENTRE] < math.inf):
        fail(tape, _BAD_MEAN, part[CENTRE])
    if not part[SPREAD] >= 0:
        fail(tape, _BAD_SHAPE, part[SPREAD])


def mean_of(part: Any) -> float:
    highest = part[SPREAD] * (1 - _LEAST) if is_kind(part, BINOMIAL) else _LARGEST
    return float(max(min(part[CENTRE], highest), _LEAST))


def shape_of(part: Any) -> float:
    return float(min(max(part[SPREAD], _LEAST), _LARGEST))


def chance_of_count(part: Any, count: float) -> float:
    mean = mean_of(part)
    total = count * math.log(mean) - log_rising(1.0, count)
    if is_kind(part, BINOMIAL):
        tries = part[SPREAD]
        if count > tries or tries == 0:
            return float(count == 0)
        total += log_rising(tries - count + 1, count) - count * math.log(tries)
        return math.exp(total + (tries - count) * math.log1p(-mean / tries))
    if is_kind(part, NEGATIVE_BINOMIAL):
        shape = shape_of(part)
        total += log_rising(shape, count) - count * math.log(shape + mean)
        return math.exp(total - shape * math.log1p(mean / shape))
    return math.exp(total - mean)


def rise_after(part: Any, count: float) -> float:
    """The chance of the next count, over that of this one."""
    mean = mean_of(part)
    if is_kind(part, BINOMIAL):
        return float(mean * (part[SPREAD] - count) / ((part[SPREAD] - mean) * (count + 1)))
    if is_kind(part, NEGATIVE_BINOMIAL):
        return mean * (shape_of(part) + count) / ((shape_of(part) + mean) * (count + 1))
    return mean / (count + 1)


def chance_of_at_least(part: Any, count: float) -> float:
    """Sums outwards from this count, on the side that keeps the digits and ends soon."""
    if count <= 0:
        return 1.0
    is_upwards = count > mean_of(part)
    if is_kind(part, NEGATIVE_BINOMIAL):  # its tail may be very long
        is_upwards = count > mean_of(part) * (1 + 4 / shape_of(part))
    if not is_upwards:
        count -= 1
    term = chance_of_count(part, count)
    total = term
    for _ in range(_MOST_TERMS):
        if term <= 1e-16 * total or (count == 0 and not is_upwards):
            break
        if is_upwards:
            term *= rise_after(part, count)
            count += 1
        else:
            count -= 1
            term /= rise_after(part, count)
        total += term
    return total if is_upwards else 1 - total


def count_between(part: Any, scale: Any, first: float, last: float) -> float:
    """The ends of the scale take all that lies beyond them."""
    lowest = scale[LOW] + first if first > 0 else 0.0
    highest = scale[LOW] + last
    has_top = last < scale[N_POINTS] - 1
    if has_top and lowest == highest:
        return chance_of_count(part, lowest)
    total = 0.0
    for side in range(1 + has_top):
        total += (1 - 2 * side) * chance_of_at_least(part, highest + 1 if side else lowest)
    return max(total, 0.0)


def drawn_count(part: Any, rng: np.random.Generator) -> float:
    mean = mean_of(part)
    if is_kind(part, BINOMIAL):
        return float(rng.binomial(int(part[SPREAD]), mean / max(part[SPREAD], 1)))
    if is_kind(part, NEGATIVE_BINOMIAL):
        mean *= rng.gamma(shape_of(part)) / shape_of(part)
    return float(rng.poisson(min(mean, _LARGEST)))
