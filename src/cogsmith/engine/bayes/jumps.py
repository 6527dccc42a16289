"""Metropolis jumps for one person's logits, in every draw at once, each given its own population.

Where parameters trade off, or one can run to a bound, a person's posterior has long thin arms,
which a chain visits seldom and leaves slowly. Jumps reach them directly. They leave the posterior
as it is, so they change only how alike neighbouring draws are.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cogsmith.engine.bayes.prior import Floats, normalised

_N_COMPONENTS = 8
_MOST_LEARNT_FROM = 1200  # draws
_EM_ROUNDS = 8
_FREEDOM = 6  # of each component's t distribution, whose tails reach beyond the draws
_NARROWEST = 0.2  # the variance that a component is shrunk to, as a share of the whole
_N_FREE_JUMPS = 6  # in a sweep


@dataclass(frozen=True)
class Conditional:
    """The person's prior and likelihood in each of some draws."""

    means: Floats  # (draws, logits)
    precisions: Floats  # (draws, logits, logits)
    log_likelihood: Callable[[Floats], Floats]

    def log_prior(self, logits: Floats) -> Floats:
        gaps = logits - self.means
        return np.asarray(-0.5 * np.einsum("ni,nij,nj->n", gaps, self.precisions, gaps))


@dataclass(frozen=True)
class _Mixture:
    weights: Floats
    centres: Floats  # (components, logits)
    roots: Floats  # of their scale matrices

    def squares_and_heights(self, points: Floats) -> tuple[Floats, Floats]:
        """For each component: the points' squared distances, and its log height at its centre."""
        standard = (points - self.centres[:, None]) @ np.linalg.inv(self.roots).mT
        heights = np.log(self.weights) - np.linalg.slogdet(self.roots)[1]
        return np.einsum("kni,kni->kn", standard, standard), heights[:, None]

    def log_density(self, points: Floats) -> Floats:
        squares, heights = self.squares_and_heights(points)
        power = (_FREEDOM + points.shape[1]) / 2
        return np.asarray(np.logaddexp.reduce(heights - power * np.log1p(squares / _FREEDOM)))

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        chosen = rng.choice(len(self.weights), count, p=self.weights)
        noise = rng.standard_normal((count, self.centres.shape[1]))
        noise /= np.sqrt(rng.chisquare(_FREEDOM, (count, 1)) / _FREEDOM)
        return np.asarray(self.centres[chosen] + np.einsum("nij,nj->ni", self.roots[chosen], noise))


def sweep(
    target: Conditional, logits: Floats, values: Floats, others: Floats, rng: np.random.Generator
) -> None:
    """Moves `logits`, and their log likelihoods `values`. The shape of the jumps is learnt from
    `others`, which must be of other chains: a jump may not depend on where it starts."""

    def offer(proposed: Floats, log_odds: Floats | float) -> Floats:
        new = target.log_likelihood(proposed)
        is_taken = -rng.exponential(size=len(new)) < new - values + log_odds
        logits[is_taken], values[is_taken] = proposed[is_taken], new[is_taken]
        return np.asarray(is_taken)

    for axis in rng.permutation(logits.shape[1]):  # one logit, from its prior given the rest
        row = target.precisions[:, axis]
        pull = np.einsum("ni,ni->n", row, target.means - logits)
        proposed = logits.copy()
        proposed[:, axis] += pull / row[:, axis] + rng.normal(scale=row[:, axis] ** -0.5)
        offer(proposed, 0)
    mixture = _mixture_like(rng.permutation(others)[:_MOST_LEARNT_FROM], rng)
    current = target.log_prior(logits) - mixture.log_density(logits)
    for _ in range(_N_FREE_JUMPS):
        proposed = mixture.sample(len(logits), rng)
        offered = target.log_prior(proposed) - mixture.log_density(proposed)
        current = np.where(offer(proposed, offered - current), offered, current)


def _mixture_like(points: Floats, rng: np.random.Generator) -> _Mixture:
    """By a few rounds of EM. Small components get more than their share, as they hold the arms."""
    size = points.shape[1]
    whole = np.atleast_2d(np.cov(points.T)) + 1e-12 * np.eye(size)
    even = np.full(_N_COMPONENTS, 1 / _N_COMPONENTS)
    roots = np.tile(np.linalg.cholesky(_NARROWEST * whole), (_N_COMPONENTS, 1, 1))
    mixture = _Mixture(even, rng.choice(points, _N_COMPONENTS), roots)
    for _ in range(_EM_ROUNDS):
        squares, heights = mixture.squares_and_heights(points)
        shares = normalised((heights - squares / 2).T)[1].T + 1e-9
        counts = shares.sum(axis=1)
        centres = shares @ points / counts[:, None]
        gaps = points - centres[:, None]
        scatter = (gaps * shares[..., None]).mT @ gaps + size * _NARROWEST * whole
        roots = np.linalg.cholesky(scatter / (counts + size)[:, None, None])
        mixture = _Mixture(0.8 * counts / counts.sum() + 0.2 * even, centres, roots)
    return mixture
