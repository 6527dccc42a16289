"""Fits each person's site: a normal curve that stands in for their likelihood where it matters."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cogsmith.engine.bayes.laplace import at_least
from cogsmith.engine.bayes.prior import Floats, normalised

# From a row of logits for each person: their log likelihoods, and the slopes of those.
Slopes = Callable[[Floats], tuple[Floats, Floats]]

_FIRST_WIDTH = 0.3  # as a share of the population's
_DRAWS = (2, 2, 4, 8)  # in each round, for each logit and a few more
_LONGEST_MOVE = 3.0  # in the last round's standard deviations
_KNOWN = (0.7, 0.95)  # shares of a logit's variance that the data explain: no hold, and a full one


@dataclass(frozen=True)
class Sites:
    curvature: Floats  # (people, logits, logits)
    slope: Floats  # (people, logits), at zero


def fit_sites(
    slopes: Slopes, means: Floats, covariances: Floats, points: Floats, rng: np.random.Generator
) -> Sites:
    """Under each person's normal prior, from `points` near their posterior's mean.

    The curvature is minus the regression of slopes on logits, over that posterior. By Stein's
    identity the site then gives it the right covariance, with no noise where it is flat.
    """
    n_people, size = means.shape
    precisions = np.linalg.inv(covariances)
    centres, roots = points, _FIRST_WIDTH * np.linalg.cholesky(covariances)
    for number, multiple in enumerate(_DRAWS):
        half = rng.standard_normal((n_people, multiple * (size + 6), size))
        noise = np.concatenate([half, -half], axis=1)
        logits = centres[:, None] + noise @ roots.mT
        found = [slopes(logits[:, draw]) for draw in range(logits.shape[1])]
        values, gradients = (np.stack(part, axis=1) for part in zip(*found, strict=True))
        gaps = logits - means[:, None]
        log_weights = values + ((noise**2).sum(axis=2) - (gaps @ precisions * gaps).sum(axis=2)) / 2
        weights = _tempered(log_weights - log_weights.mean(axis=1, keepdims=True), number)[:, None]
        middle, pull = (weights @ noise)[:, 0], (weights @ gradients)[:, 0]
        weighted = (noise - middle[:, None]).mT * weights
        scatter = weighted @ (noise - middle[:, None]) + 1e-6 * np.eye(size)
        bend = -np.linalg.solve(scatter, weighted @ gradients @ roots)
        inverse = np.linalg.inv(roots)
        curvature = inverse.mT @ at_least((bend + bend.mT) / 2, 0) @ inverse
        centres = centres + _times(roots, middle)
        posterior = np.linalg.inv(precisions + curvature)
        move = _times(posterior, pull - _times(precisions, centres - means))
        length = np.linalg.norm(_times(inverse, move), axis=1, keepdims=True)
        centres = centres + move / np.maximum(1, length / _LONGEST_MOVE)
        roots = np.linalg.cholesky((posterior + posterior.mT) / 2)
    # The regression suits a posterior's width, and the mean second derivative its steepest wall.
    # Halfway between them, the sampler takes the longest steps.
    second = roots.mT @ ((gradients - pull[:, None]).mT * weights) @ (gradients - gaps @ precisions)
    inverse = np.linalg.inv(roots)
    second = inverse.mT @ at_least((second @ roots + roots.mT @ second.mT) / 2, 0) @ inverse
    curvature = (curvature + second) / 2
    return Sites(curvature, _times(curvature, centres) + _times(precisions, centres - means))


def loosened(sites: Sites, means: Floats, covariances: Floats, is_slow: Floats) -> Sites:
    """Without a hold on the logits that are `is_slow`, except where someone's data fix them.

    Near a bound, as for a lapse rate, a likelihood is a wall with a plain behind it. A site would
    tie people to the wall while their population wanders over the plain.
    """
    precisions = np.linalg.inv(covariances)
    posterior = np.linalg.inv(precisions + sites.curvature)
    centres = _times(posterior, sites.slope + _times(precisions, means))
    known = 1 - posterior.diagonal(axis1=1, axis2=2) / covariances.diagonal(axis1=1, axis2=2)
    holds = np.where(is_slow, np.interp(known, _KNOWN, (0, 1)), 1)
    curvature = sites.curvature * holds[:, :, None] * holds[:, None]
    pull = holds * _times(precisions, centres - means)
    return Sites(curvature, _times(curvature, centres) + pull)


def _tempered(log_weights: Floats, number: int) -> Floats:
    """Flattened for each person, until a third of the draws count. The first round's are too narrow
    to reweight."""
    powers = np.full((len(log_weights), 1), float(number > 0))
    for _ in range(30):
        weights = normalised(powers * log_weights)[1]
        if not (is_uneven := np.square(weights).sum(axis=1) > 3 / weights.shape[1]).any():
            break
        powers[is_uneven] *= 0.6
    return weights


def _times(matrices: Floats, vectors: Floats) -> Floats:
    return np.asarray((matrices @ vectors[..., None])[..., 0])
