"""Finds the best of a likelihood's minima in the unit cube, by BFGS from many starts.

The functions from `value_at` on are compiled for a compiled model and run as they are for any
other, so both reach the same optimum. They keep to the plain Python that `loops` can translate.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from cogsmith.tasks.layout import Floats

EDGE = 1e-9  # bounds are open, so that a model may divide by a parameter that starts at zero
# A descent has joined an earlier one if it is this little above its end, and this near to it.
LEVEL = 0.3
_NEAR = 0.15
_DIFFERENCE = 1e-8
# The whole gradient would throw most starts into a corner of the cube, and past narrow optima.
_FIRST_STEP = 0.1
_MAX_STEPS = 500
_MAX_TRIES = 20  # in a line search
_SUFFICIENT = 1e-4  # the share of the slope's promise that a step must keep
_NEGLIGIBLE = 1e-9  # a step's gain, as a share of the value

# Takes points, their NLLs and a number of rows to pass over. It moves the other rows downhill, and
# fills in their NLLs.
Descent = Callable[[Floats, Floats, int], None]

_AGREEMENT = 0.75  # the share of starts that must end level with the best, for it to be trusted
_MAX_ROUNDS = 3


def best_minimum(
    descend: Descent, starts: Floats, rounds: int = _MAX_ROUNDS
) -> tuple[Floats, float]:
    points = starts.copy()
    values = np.zeros(len(points))
    descend(points, values, 0)
    agreement = np.mean(values < values.min() + LEVEL)
    for _ in range(rounds if agreement < _AGREEMENT else 0):
        n_done = len(points)
        before = values.min()
        points = np.vstack([points, _neighbours(points[values.argmin()])])
        values = np.append(values, np.zeros(len(points) - n_done))
        descend(points, values, n_done)
        if values.min() > before - 1e-3:
            break
    return points[values.argmin()], float(values.min())


def _neighbours(point: Floats) -> Floats:
    """The point with each parameter in turn far away. A weight at zero can hide a better minimum,
    since the parameters behind it then have no slope."""
    far_side = np.where(point < 0.5, 0.9, 0.1)
    far = np.where(abs(point - 0.5) > 0.25, 0.5, far_side)
    return np.where(np.eye(len(point), dtype=bool), far, point)


def value_at(function: Any, point: Floats) -> float:
    """Compiled code has its own version of this, in which `function` is a model with its data."""
    return float(function(point))


def exact_slope(function: Any, point: Floats, slope: Floats) -> bool:
    """Fills it in, and says so. Only the compiled version can, for a differentiated model."""
    return False


def descend_all(
    function: Any, points: Floats, values: Floats, n_done: int, n: int, tolerance: float
) -> None:
    """`points` has `n` numbers for each value. Those after the first `n_done` go to minima, as far
    as a step gains more than `tolerance`."""
    point = np.zeros(n)
    for row in range(n_done, len(values)):
        for i in range(n):
            point[i] = points[row * n + i]
        values[row] = descend(function, point, points, values, row, tolerance)
        for i in range(n):
            points[row * n + i] = point[i]


def descend(
    function: Any, point: Floats, ends: Floats, values: Floats, n_ends: int, tolerance: float
) -> float:
    """Moves `point` downhill, and returns the value there, which is NaN if any value was.

    It stops at a minimum, or on joining an earlier descent: those ended at `ends`, with `values`.
    """
    n = len(point)
    slope = np.zeros(n)
    change = np.zeros(n)  # in the slope, over the last step
    step = np.zeros(n)
    scratch = np.zeros(n)
    column = np.zeros(n)
    inverse = np.zeros(n * n)  # of the Hessian, row by row
    reduced = np.zeros(n * n)
    value = value_at(function, point)
    age = 0  # the steps since the curvature was last forgotten
    gain_since = 0.0
    for _ in range(_MAX_STEPS):
        steepest = measure_slope(function, point, value, slope, change)
        if math.isnan(steepest):
            return math.nan
        if age == 0:
            set_diagonal(inverse, n, _FIRST_STEP / max(steepest, 1e-5))
        else:
            learn_curvature(inverse, step, change, column, age == 1)
        propose_step(inverse, slope, point, step, reduced, scratch, column)
        gain = value
        value = search_line(function, point, value, slope, step, scratch)
        if math.isnan(value):
            return math.nan
        if has_joined(point, value, ends, values, n_ends):
            break
        gain -= value
        gain_since += gain
        age += 1
        negligible = max(_NEGLIGIBLE * max(abs(value), 1.0), tolerance)
        if gain <= negligible:
            # Stale curvature can stall the descent, so it ends when a fresh start gains little.
            if gain_since <= 1000 * negligible:
                break
            age = 0
            gain_since = 0.0
    return value


def has_joined(point: Floats, value: float, ends: Floats, values: Floats, n_ends: int) -> bool:
    n = len(point)
    for row in range(n_ends):
        distance = 0.0
        for i in range(n):
            distance = max(distance, abs(point[i] - ends[row * n + i]))
        above = value - values[row]
        if distance < _NEAR and above >= 0 and above < LEVEL:
            return True
    return False


def measure_slope(
    function: Any, point: Floats, value: float, slope: Floats, change: Floats
) -> float:
    """Exactly, or else by forward differences. Returns its largest size, which is NaN if any
    value was."""
    steepest = 0.0
    is_exact = exact_slope(function, point, change)
    for i in range(len(point)):
        measured = change[i]
        if not is_exact:
            before = point[i]
            difference = _DIFFERENCE if before < 0.5 else -_DIFFERENCE
            point[i] = before + difference
            measured = (value_at(function, point) - value) / difference
            point[i] = before
        if math.isnan(measured):
            return math.nan
        change[i] = measured - slope[i]
        slope[i] = measured
        steepest = max(steepest, abs(measured))
    return steepest


def set_diagonal(matrix: Floats, n: int, value: float) -> None:
    for i in range(n * n):
        matrix[i] = value if i % (n + 1) == 0 else 0.0


def inner(first: Floats, second: Floats) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


def multiply(matrix: Floats, vector: Floats, product: Floats) -> None:
    n = len(vector)
    for i in range(n):
        total = 0.0
        for j in range(n):
            total += matrix[i * n + j] * vector[j]
        product[i] = total


def learn_curvature(
    inverse: Floats, step: Floats, change: Floats, predicted: Floats, is_first: bool
) -> None:
    """The BFGS update, after scaling up a matrix whose steps have proved too short."""
    n = len(step)
    for i in range(n):
        if step[i] == 0:  # held at a bound, where its slope says nothing of the others' curvature
            change[i] = 0.0
    multiply(inverse, change, predicted)
    curvature = inner(step, change)
    expected = inner(predicted, change)
    if not (curvature > 0 and expected > 0):
        return
    scale = curvature / expected if is_first or curvature > expected else 1.0
    weight = 1 + scale * expected / curvature
    for i in range(n):
        for j in range(n):
            crossed = scale * (step[i] * predicted[j] + predicted[i] * step[j])
            update = (weight * step[i] * step[j] - crossed) / curvature
            inverse[i * n + j] = scale * inverse[i * n + j] + update


def propose_step(
    inverse: Floats,
    slope: Floats,
    point: Floats,
    step: Floats,
    reduced: Floats,
    uphill: Floats,
    column: Floats,
) -> None:
    """Heads for the quadratic's minimum, and holds each parameter at any bound that it meets."""
    n = len(point)
    for i in range(n * n):
        reduced[i] = inverse[i]
    multiply(inverse, slope, uphill)
    for i in range(n):
        step[i] = 0.0
        if room_for(point[i], -slope[i]) <= 0:
            hold(i, reduced, uphill, column)
    for _ in range(n):
        share = 1.0
        blocked = -1
        for i in range(n):
            room = room_for(point[i] + step[i], -uphill[i])
            if room < share:
                share = max(room, 0.0)
                blocked = i
        for i in range(n):
            step[i] -= share * uphill[i]
            uphill[i] *= 1 - share
        if blocked < 0:
            break
        hold(blocked, reduced, uphill, column)


def room_for(position: float, move: float) -> float:
    """How many such moves there are to the bound."""
    if move == 0:
        return math.inf
    return ((1 - EDGE if move > 0 else EDGE) - position) / move


def hold(held: int, inverse: Floats, uphill: Floats, column: Floats) -> None:
    """Makes these the inverse Hessian and the Newton direction of the other parameters alone."""
    n = len(uphill)
    pivot = inverse[held * n + held]
    lost = uphill[held]
    for i in range(n):
        column[i] = inverse[i * n + held]
    for i in range(n):
        ratio = column[i] / pivot if pivot > 0 else 0.0
        uphill[i] = 0.0 if i == held else uphill[i] - ratio * lost
        for j in range(n):
            is_held = i == held or j == held
            inverse[i * n + j] = 0.0 if is_held else inverse[i * n + j] - ratio * column[j]


def search_line(
    function: Any, point: Floats, value: float, slope: Floats, step: Floats, tried: Floats
) -> float:
    """Moves `point` by a multiple of `step`, which becomes the move made. Returns the new value."""
    promise = inner(slope, step)
    length = 1.0
    best = value
    best_length = 0.0
    for _ in range(_MAX_TRIES if promise < 0 else 0):
        for i in range(len(point)):
            tried[i] = inside(point[i] + length * step[i])
        found = value_at(function, tried)
        if math.isnan(found):
            return math.nan
        kept = (found - value) / (length * promise)
        if found < best and (kept >= _SUFFICIENT or best_length > 0):
            best = found
            best_length = length
            if kept < 0.85 or length < 1:
                break
            length *= 3  # it is still falling almost as steeply
        elif best_length > 0 or -length * promise < 1e-3 * _NEGLIGIBLE:
            break
        else:
            length *= max(0.1, 0.5 / (1 - kept))  # the minimum of a parabola through both
    for i in range(len(point)):
        moved = inside(point[i] + best_length * step[i]) if best_length > 0 else point[i]
        step[i] = moved - point[i]
        point[i] = moved
    return best


def inside(position: float) -> float:
    """Within the cube, and exactly on a bound if it is there but for rounding."""
    if position < 1.001 * EDGE:
        return EDGE
    return 1 - EDGE if position > 1 - 1.001 * EDGE else position
