"""Special functions and quadrature, in the plain Python that `loops` can translate.

SciPy's cannot be compiled into a model, or differentiated with it.
"""

import math
from typing import Any

import numpy as np
from numpy.polynomial import legendre, polynomial

LOG_ROOT_TAU = 0.5 * math.log(2 * math.pi)
TINY = 1e-300
MOST_NODES = 24

# The Gauss-Legendre rules for a mean from 0 to 1, with one node, then two, and so on.
_RULES = [legendre.leggauss(count) for count in range(1, MOST_NODES + 1)]
NODES = tuple(float(0.5 + x / 2) for nodes, _ in _RULES for x in nodes)
NODE_WEIGHTS = tuple(float(x / 2) for _, weights in _RULES for x in weights)

_SINE = tuple((-1) ** k * math.pi ** (2 * k + 1) / math.factorial(2 * k + 1) for k in range(9))
_STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188)
_N_PIECES, _N_TERMS, _KNEE = 16, 8, 3.0


def _bessel_pieces() -> tuple[float, ...]:
    """Polynomials in u = _KNEE / (_KNEE + kappa), for `mean_height` over the root of u."""
    within = (1 + np.cos(np.pi * (np.arange(_N_TERMS) + 0.5) / _N_TERMS)) / 2
    u = (within[:, None] + np.arange(_N_PIECES)) / _N_PIECES
    drops = np.cos(np.pi * (np.arange(400) + 0.5) / 400) - 1
    heights = np.exp((_KNEE / u - _KNEE)[..., None] * drops).mean(axis=-1)
    return tuple(polynomial.polyfit(within, heights / np.sqrt(u), _N_TERMS - 1).T.ravel().tolist())


_BESSEL = _bessel_pieces()


def n_nodes(steepness: float) -> int:
    """For seven digits of the mean of a function whose log changes by twice this much."""
    if steepness < 3e-4:
        return 1
    return int(min(2.3 + 2.8 * math.sqrt(steepness), MOST_NODES))


def first_node(count: int) -> int:
    """Where the rule with so many begins."""
    return int(0.5 * count * (count - 1))


def series(coefficients: Any, x: float) -> float:
    """From the constant term up."""
    total = coefficients[len(coefficients) - 1]
    for power in range(1, len(coefficients)):
        total = total * x + coefficients[len(coefficients) - 1 - power]
    return float(total)


def sine_of_half_turns(x: float) -> float:
    """sin(pi x), from -1/2 to 1/2. The C library's takes four times as long."""
    return x * series(_SINE, x * x)


def mean_height(kappa: float) -> float:
    """Of exp(kappa (cos x - 1)) around the circle, which is the scaled Bessel function I0."""
    u = _KNEE / (_KNEE + kappa)
    piece = min(int(u * _N_PIECES), _N_PIECES - 1)
    own = _BESSEL[piece * _N_TERMS : (piece + 1) * _N_TERMS]
    return series(own, u * _N_PIECES - piece) * math.sqrt(u)


def log_rising(x: float, count: float) -> float:
    """Of x (x + 1) ... with so many factors. It keeps its digits where x is huge."""
    ratio = 1.0
    while x < 10:
        ratio *= x / (x + count)
        x += 1
    top = x + count
    rest = series(_STIRLING, 1 / (top * top)) / top - series(_STIRLING, 1 / (x * x)) / x
    return (x - 0.5) * math.log1p(count / x) + count * (math.log(top) - 1) + rest + math.log(ratio)


def log_sum(first: float, second: float) -> float:
    """Of two numbers that are given by their logs."""
    if first == -math.inf:
        return second
    return max(first, second) + math.log(1 + math.exp(-abs(first - second)))


def tail(z: float) -> float:
    """The chance that a standard normal variable lies above z."""
    return 0.5 * math.erfc(z * 0.7071067811865476)


def bell(z: float) -> float:
    """Its density."""
    return math.exp(-0.5 * z * z - LOG_ROOT_TAU)


def normal_between(low: float, high: float) -> float:
    side = -1.0 if low > 0 else 1.0  # the small tails have all their digits
    return side * (tail(-side * high) - tail(-side * low))


def log_tail(z: float) -> float:
    if z < 35:
        return math.log(tail(z))
    small = 1 / (z * z)
    terms = 1 - small * (1 - 3 * small * (1 - 5 * small * (1 - 7 * small)))
    return math.log(terms / z) - 0.5 * z * z - LOG_ROOT_TAU
