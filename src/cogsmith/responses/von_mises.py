"""The von Mises distribution, and its chance of an arc."""

import math
from typing import Any

import numpy as np

from cogsmith.responses.header import Tape, code_of, fail, rule
from cogsmith.responses.mixtures import Prediction, blank_part
from cogsmith.responses.points import BAD_MEAN, CENTRE, LOW, N_POINTS, SPACING, SPREAD
from cogsmith.responses.special import (
    NODE_WEIGHTS,
    NODES,
    first_node,
    mean_height,
    n_nodes,
    sine_of_half_turns,
)

VON_MISES = code_of("von_mises")
_SHARPEST = 1e12

_BAD_KAPPA = rule("von_mises needs a kappa that is finite and not negative, and it is {detail:g}")


def von_mises(mean: Any, kappa: float) -> Prediction:
    """`mean` may be an array, whose numbers are then equally likely. Its NaNs do not count."""
    numbers = blank_part(VON_MISES, CENTRE + np.size(mean))
    numbers[SPREAD] = kappa
    put_means(numbers, mean)
    return Prediction(numbers)


def put_means(numbers: Any, mean: Any) -> None:
    """Compiled code has its own version of this, which goes by type."""
    numbers[CENTRE:] = np.ravel(mean)


def check_von_mises(tape: Tape, part: Any) -> None:
    if not (part[SPREAD] >= 0 and part[SPREAD] < math.inf):
        fail(tape, _BAD_KAPPA, part[SPREAD])
    for index in range(CENTRE, len(part)):
        if abs(part[index]) == math.inf:
            fail(tape, BAD_MEAN, part[index])


def von_mises_between(part: Any, scale: Any, first: float, last: float) -> float:
    kappa = min(part[SPREAD], _SHARPEST)
    width = (last - first + 1) / scale[N_POINTS]  # in turns, as are the gaps
    middle = scale[LOW] + scale[SPACING] * 0.5 * (first + last)
    per_unit = 1 / (scale[SPACING] * scale[N_POINTS])
    is_short = width * width * (kappa + 5) < 1e-3
    total = 0.0
    count = 0
    for index in range(CENTRE, len(part)):
        if not math.isnan(part[index]):
            gap = (middle - part[index]) * per_unit
            gap -= math.floor(gap + 0.5)
            if is_short:
                total += short_arc(kappa, gap, width)
            else:
                total += long_arc(kappa, gap - 0.5 * width, gap + 0.5 * width)
            count += 1
    return total / (count * mean_height(kappa))


def short_arc(kappa: float, gap: float, width: float) -> float:
    """The height at its middle, corrected by the second and fourth derivatives there."""
    sine = sine_of_half_turns(gap)
    drop = 2 * sine * sine  # of the cosine, from 1
    bend = kappa * (1 - drop)
    slope = kappa * kappa * drop * (2 - drop)  # squared
    square = math.tau * math.tau * width * width
    fourth = slope * (slope - 6 * bend - 4) + bend * (3 * bend + 1)
    correction = square * ((slope - bend) * (1 / 24) + square * (1 / 1920) * fourth)
    return width * math.exp(-kappa * drop) * (1 + correction)


def long_arc(kappa: float, begins: float, ends: float) -> float:
    """By quadrature on each half turn, over which the height only falls or only rises."""
    total = 0.0
    for half in range(int(2 * begins + 4) - 4, int(2 * ends + 4) - 3):
        peak = math.floor(0.5 * half + 0.5)
        one = abs(max(begins, 0.5 * half) - peak)
        other = abs(min(ends, 0.5 * half + 0.5) - peak)
        near = min(one, other)
        far = min(max(one, other), math.sqrt(near * near + 2.5 / max(kappa, 1.0)))
        length = math.tau * (far - near)
        count = n_nodes(0.5 * length * (kappa * min(math.tau * far, 1.0) + math.sqrt(kappa) + 1))
        for node in range(first_node(count), first_node(count + 1)):
            sine = sine_of_half_turns(near + (far - near) * NODES[node])
            total += (far - near) * NODE_WEIGHTS[node] * math.exp(-2 * kappa * sine * sine)
    return total


def drawn_from_von_mises(part: Any, scale: Any, rng: np.random.Generator) -> float:
    means = [x for x in part[CENTRE:] if not math.isnan(x)]
    turns = rng.vonmises(0, min(part[SPREAD], _SHARPEST)) / math.tau
    return float(means[rng.integers(len(means))] + turns * scale[SPACING] * scale[N_POINTS])
