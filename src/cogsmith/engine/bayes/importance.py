"""Importance sampling of one person's posterior."""

import math
from dataclasses import dataclass

import numpy as np

from cogsmith.engine.bayes.laplace import Normal
from cogsmith.engine.bayes.prior import Floats, LogLikelihood, Prior

GOOD_ERROR = 0.05  # of a log evidence; more is drawn until it is reached
_POOR_ERROR = 0.15  # above this, the draws go on to the last of these counts
_FIRST_DRAWS, _MANY_DRAWS, _MOST_DRAWS = 1000, 16_000, 64_000
# The proposal mixes the person's normal, a wider copy, and the prior, which bounds the weights.
_SHARES = (0.6, 0.2, 0.2)
_WIDTHS = (1.1, 1.8)


@dataclass(frozen=True)
class Proposal:
    """A mixture of normals."""

    shares: Floats
    centres: Floats  # (normals, logits)
    roots: Floats  # of their covariances

    def log_density(self, logits: Floats) -> Floats:
        standard = np.linalg.inv(self.roots) @ (logits.T - self.centres[..., None])
        volumes = np.log(math.sqrt(2 * math.pi) * self.roots.diagonal(0, 1, 2)).sum(axis=1)
        heights = (np.log(self.shares) - volumes)[:, None] - 0.5 * np.square(standard).sum(axis=1)
        return normalised(heights.T)[0]


@dataclass(frozen=True)
class Draws:
    logits: Floats
    log_likelihoods: Floats
    proposal: Proposal

    def log_weights(self, prior: Prior, row: Floats) -> Floats:
        """For a person with this row of the design."""
        [weights], [constant] = prior.log_density(row[None])
        log_priors = prior.shape.statistics(self.logits) @ weights + constant
        return self.log_likelihoods + log_priors - self.proposal.log_density(self.logits)


@dataclass(frozen=True)
class Integral:
    log_evidence: float
    error: float  # its Monte Carlo standard error
    draws: Draws


def draw(
    person: LogLikelihood, row: Floats, prior: Prior, normal: Normal, count: int, seed: list[int]
) -> Draws:
    from scipy.special import ndtri

    rng = np.random.default_rng(seed)
    root = np.linalg.cholesky(normal.covariance)
    centres = [normal.mean, normal.mean, prior.means(row[None])[0]]
    roots = [*(width * root for width in _WIDTHS), np.linalg.cholesky(prior.covariance)]
    counts = [round(share * count) for share in _SHARES]
    parts = []
    for centre, scale, n in zip(centres, roots, counts, strict=True):
        # A Latin hypercube: its moments, which decide the population's, have little noise.
        strata = rng.permuted(np.tile(np.arange(n), (len(root), 1)), axis=1).T
        noise = ndtri((strata + rng.uniform(1e-12, 1 - 1e-12, strata.shape)) / n)
        parts.append(centre + noise @ scale.T)
    logits = np.vstack(parts)
    proposal = Proposal(np.divide(counts, len(logits)), np.array(centres), np.array(roots))
    return Draws(logits, person(logits, prior.shared), proposal)


def normalised(log_weights: Floats) -> tuple[Floats, Floats]:
    """Along the last axis: the log of the weights' sum, and their shares of it."""
    largest = log_weights.max(axis=-1, keepdims=True)
    weights = np.exp(log_weights - largest)
    total = weights.sum(axis=-1, keepdims=True)
    return (largest + np.log(total))[..., 0], weights / total


def matched(normal: Normal, logits: Floats, weights: Floats) -> Normal:
    """With the weighted draws' moments, as far as there are enough of them to trust."""
    n_effective = 1 / np.square(weights).sum()
    trust = n_effective / (n_effective + len(normal.mean) + 2)
    mean = normal.mean + trust * (weights @ logits - normal.mean)
    gaps = logits - mean
    return Normal(mean, trust * (gaps.T * weights) @ gaps + (1 - trust) * normal.covariance)


def integrate(
    person: LogLikelihood, row: Floats, prior: Prior, normal: Normal, seed: int
) -> Integral:
    """The person's likelihood, averaged over the prior."""
    count = _FIRST_DRAWS
    while True:
        draws = draw(person, row, prior, normal, count, [seed, count])
        log_sum, weights = normalised(draws.log_weights(prior, row))
        error = math.sqrt(max(0, np.square(weights).sum() - 1 / len(weights)))
        most = _MOST_DRAWS if error > _POOR_ERROR else _MANY_DRAWS
        if error <= GOOD_ERROR or count >= most:
            return Integral(float(log_sum) - math.log(len(weights)), error, draws)
        normal = matched(normal, draws.logits, weights)
        count = min(most, int(count * np.clip(1.2 * (error / GOOD_ERROR) ** 2, 1.5, 4)))
