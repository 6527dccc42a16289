"""Each person's posterior as a normal at its mode, and EM with those normals."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import compress

import numpy as np

from cogsmith.engine.bayes.prior import (
    MEAN_SCALE,
    Floats,
    LogLikelihood,
    Prior,
    by_logit,
    joined,
)

_STEP = 1e-3  # of the finite differences, in logits
_LONGEST_MOVE = 3.0
_STEP_LENGTHS = np.array([0, 0.03, 0.15, 0.5, 1, 2])
_SETTLED = 0.005  # a gain in log posterior
_DRAWS_PER_LOGIT = 25  # screened for starting points
_FIRST_STEPS, _LATER_STEPS = 20, 2


@dataclass(frozen=True)
class Normal:
    mean: Floats
    covariance: Floats


@cache
def stencil(size: int) -> Floats:
    """The offsets at which `derivatives` needs a function."""
    units = np.eye(size)
    first, second = np.triu_indices(size, 1)
    return _STEP * np.vstack([np.zeros((1, size)), units, -units, units[first] + units[second]])


def derivatives(values: Floats, size: int) -> tuple[Floats, Floats]:
    """The gradient and Hessian for each row of values on the stencil."""
    centre, up, down, both = np.split(values, [1, 1 + size, 1 + 2 * size], axis=1)
    first, second = np.triu_indices(size, 1)
    hessians = np.zeros((len(values), size, size))
    hessians[:, range(size), range(size)] = up + down - 2 * centre
    hessians[:, first, second] = both - up[:, first] - up[:, second] + centre
    hessians[:, second, first] = hessians[:, first, second]
    return (up - down) / (2 * _STEP), hessians / _STEP**2


def find_modes(
    people: Sequence[LogLikelihood], design: Floats, prior: Prior, seeds: Sequence[int]
) -> list[Normal]:
    """From the population's mean and from the best of some draws, as there may be several."""
    means = prior.means(design)
    root = np.linalg.cholesky(prior.covariance)
    screened = np.empty_like(means)
    for index, person in enumerate(people):
        size = (1 + _DRAWS_PER_LOGIT * len(root), len(root))
        noise = np.random.default_rng(seeds[index]).standard_normal(size)
        logits = means[index] + noise @ root.T
        heights = person(logits, prior.shared) - 0.5 * np.square(noise).sum(axis=1)
        screened[index] = logits[heights.argmax()]
    central, central_heights = _climb(people, design, prior, means, _FIRST_STEPS)
    drawn, drawn_heights = _climb(people, design, prior, screened, _FIRST_STEPS)
    is_higher = drawn_heights > central_heights
    return [(drawn if higher else central)[index] for index, higher in enumerate(is_higher)]


def laplace_em(
    people: Sequence[LogLikelihood],
    design: Floats,
    prior: Prior,
    seeds: Sequence[int],
    n_rounds: int,
) -> tuple[Prior, list[Normal]]:
    """Shared parameters stay as they are."""
    normals = find_modes(people, design, prior, seeds)
    for _ in range(n_rounds):
        prior = _best_prior(prior, design, normals)
        normals, _heights = _climb(people, design, prior, _modes(normals), _LATER_STEPS)
    return prior, normals


def _modes(normals: Sequence[Normal]) -> Floats:
    return np.array([normal.mean for normal in normals])


def _climb(
    people: Sequence[LogLikelihood], design: Floats, prior: Prior, starts: Floats, n_steps: int
) -> tuple[list[Normal], Floats]:
    """Newton's method for everyone at once. A person who cannot climb stays at their start."""
    size, means = prior.shape.n_logits, prior.means(design)
    modes = starts.copy()
    heights = np.zeros(len(people))
    precisions = np.zeros((len(people), size, size))
    active = list(range(len(people)))
    for _ in range(n_steps):
        values = np.array([people[i](modes[i] + stencil(size), prior.shared) for i in active])
        slopes, hessians = derivatives(values, size)
        slopes -= (modes[active] - means[active]) @ prior.precision
        precisions[active] = at_least(-hessians, 0) + prior.precision
        moves = np.linalg.solve(precisions[active], slopes[..., None])[..., 0]
        moves /= np.abs(moves / _LONGEST_MOVE).max(axis=1, initial=1, keepdims=True)
        tried = modes[active, None] + _STEP_LENGTHS[:, None] * moves[:, None]
        gaps = tried - means[active, None]
        reached = np.array([people[i](x, prior.shared) for i, x in zip(active, tried, strict=True)])
        reached -= 0.5 * (gaps @ prior.precision * gaps).sum(axis=2)
        modes[active] = tried[np.arange(len(active)), reached.argmax(axis=1)]
        heights[active] = reached.max(axis=1)
        active = list(compress(active, heights[active] - reached[:, 0] > _SETTLED))
        if not active:
            break
    return list(map(Normal, modes, np.linalg.inv(precisions))), heights


def at_least(matrices: Floats, floor: float) -> Floats:
    """Symmetric matrices, with no eigenvalue below the floor."""
    values, vectors = np.linalg.eigh(matrices)
    return vectors * np.maximum(values, floor)[..., None, :] @ np.swapaxes(vectors, -1, -2)


def _best_prior(prior: Prior, design: Floats, normals: Sequence[Normal]) -> Prior:
    """The M step."""
    shape = prior.shape
    modes = _modes(normals)
    rows = design.reshape(-1, shape.n_columns)
    by_level = modes.reshape(len(modes), shape.n_varying, shape.n_levels)
    coefficients = np.ones((shape.n_columns, shape.n_varying))
    coefficients.flat[list(shape.held)] = 0
    for parameter, own in enumerate(coefficients.T):
        used = rows[:, own > 0]
        ridge = np.eye(used.shape[1]) / MEAN_SCALE**2
        targets = by_level[:, parameter].ravel()
        own[own > 0] = np.linalg.solve(used.T @ used + ridge, used.T @ targets)
    residuals = modes - by_logit(design, coefficients)
    # With one more person, of unit spread, so that a tiny sample cannot make it singular.
    scatter = residuals.T @ residuals + sum(x.covariance for x in normals) + np.eye(shape.n_logits)
    covariance = scatter / (len(normals) + 1)
    spreads = np.sqrt(np.diag(covariance))
    correlations = np.zeros(0)
    if (n_levels := shape.n_levels) > 1:
        sums = (covariance / np.outer(spreads, spreads) * shape.same_parameter).sum(axis=1)
        average = (sums - 1).reshape(-1, n_levels).mean(axis=1) / (n_levels - 1)
        correlations = np.log((average - shape.lowest_correlation) / (1 - average))
    return Prior(shape, joined(coefficients, np.log(spreads), correlations, prior.shared))
