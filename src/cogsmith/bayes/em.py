"""Fits a population, and then each person under it.

Laplace steps get close. A bounded parameter's posterior is skewed, which biases them, so the last
rounds draw from each posterior, and maximise the evidence itself by reweighting the draws. Its
curvature gives the population's uncertainty.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cogsmith.bayes import laplace
from cogsmith.bayes.laplace import Normal, laplace_em
from cogsmith.bayes.prior import (
    Floats,
    LogLikelihood,
    Prior,
    Shape,
    even_prior,
    prior_draws,
    share_of_range,
)
from cogsmith.bayes.reweighting import best_nearby, covariance_of, pool_of, reweighted
from cogsmith.bayes.sampling import draw, integrate, matched, normalised

LEVEL = 0.9  # of intervals around estimates
KEPT_DRAWS = 10  # from each posterior, for predictive checks
MOST_POOLED = 3200  # draws for each person
MOST_ROUNDS = 25
_DRAWS_PER_ROUND = 400
_LAPLACE_ROUNDS = 6
_SETTLED = 0.01  # a round's gain for each number in the prior: a seventh of its standard error
_N_PRIORS = 24  # over which a person's posterior is averaged


@dataclass(frozen=True)
class Sample:
    people: Sequence[LogLikelihood]
    design: Floats  # a row for each
    seeds: Sequence[int]


@dataclass(frozen=True)
class Solution:
    prior: Prior
    covariance: Floats  # of its vector
    normals: list[Normal]  # near each person's posterior
    n_rounds: int
    converged: bool


@dataclass(frozen=True)
class Posterior:
    """One person's, with each logit as a share of its parameter's range."""

    log_evidence: float
    error: float
    mean: list[float]
    low: list[float]
    high: list[float]
    draws: list[list[float]]


def solve(sample: Sample, shape: Shape) -> Solution:
    start = even_prior(shape, _first_shared(sample, shape))
    prior, normals = laplace_em(sample.people, sample.design, start, sample.seeds, _LAPLACE_ROUNDS)
    if not len(prior.vector):
        return Solution(prior, np.zeros((0, 0)), normals, 0, True)
    design = sample.design
    earlier = None
    n_rounds = 0
    converged = False
    while n_rounds < MOST_ROUNDS and not converged:
        n_rounds += 1
        draws = [
            draw(person, row, prior, normal, _DRAWS_PER_ROUND, [seed, n_rounds])
            for person, row, normal, seed in _each(sample, normals)
        ]
        pool = pool_of(sample.people, draws, prior)
        pool = earlier.extended(pool, MOST_POOLED) if earlier else pool
        prior, gain, stopped_short = best_nearby(pool, design, prior)
        _, shares, _ = reweighted(pool, design, prior)
        logits = pool.terms[:, : shape.n_logits].transpose(0, 2, 1)
        normals = list(map(matched, normals, logits, shares))
        converged = n_rounds > 1 and not stopped_short and gain < _SETTLED * len(prior.vector)
        # After a long step, these draws would only add noise.
        earlier = None if stopped_short or gain > len(prior.vector) else pool
    return Solution(prior, covariance_of(pool, design, prior), normals, n_rounds, converged)


def posteriors(sample: Sample, solution: Solution, seed: int) -> list[Posterior]:
    """From fresh draws. Estimates and intervals allow for the uncertainty of the population."""
    prior = solution.prior
    vectors = prior_draws(prior, solution.covariance, _N_PRIORS, seed)
    densities = np.array([Prior(prior.shape, x).log_density(sample.design)[0] for x in vectors])
    results = []
    for index, (person, row, normal, its_seed) in enumerate(_each(sample, solution.normals)):
        integral = integrate(person, row, prior, normal, its_seed)
        draws = integral.draws
        log_priors = densities[:, index] @ prior.shape.statistics(draws.logits).T
        _, weights = normalised(log_priors + draws.log_likelihoods - draws.log_proposals)
        shares, weights = share_of_range(draws.logits), weights.mean(axis=0)
        kept = np.random.default_rng(its_seed).choice(shares, KEPT_DRAWS, p=weights).tolist()
        summary = _summary(shares, weights)
        results.append(Posterior(integral.log_evidence, integral.error, *summary, kept))
    return results


def evidence_under(sample: Sample, prior: Prior) -> list[tuple[float, float]]:
    """Each person's log evidence and its error, under a population that they do not change."""
    modes = laplace.find_modes(sample.people, sample.design, prior, sample.seeds)
    results = []
    for person, row, normal, seed in _each(sample, modes):
        draws = draw(person, row, prior, normal, _DRAWS_PER_ROUND, [seed])
        normal = matched(normal, draws.logits, normalised(draws.log_weights(prior, row))[1])
        integral = integrate(person, row, prior, normal, seed)
        results.append((integral.log_evidence, integral.error))
    return results


def _each(
    sample: Sample, normals: Sequence[Normal]
) -> Iterator[tuple[LogLikelihood, Floats, Normal, int]]:
    return zip(sample.people, sample.design, normals, sample.seeds, strict=True)


def _first_shared(sample: Sample, shape: Shape) -> Floats:
    """The shared parameters start at their population means, had they varied."""
    if not shape.n_shared:
        return np.zeros(0)
    n_logits = shape.n_logits

    def freed(person: LogLikelihood) -> LogLikelihood:
        return lambda logits, _: person(logits[:, :n_logits], logits[:, n_logits:])

    free = replace(shape, n_varying=n_logits + shape.n_shared, n_levels=1, n_columns=1, n_shared=0)
    people = [freed(person) for person in sample.people]
    start = even_prior(free, np.zeros(0))
    prior, _ = laplace_em(people, sample.design[:, :1], start, sample.seeds, _LAPLACE_ROUNDS)
    return prior.coefficients[0, n_logits:]


def _summary(values: Floats, weights: Floats) -> tuple[list[float], list[float], list[float]]:
    if not values.size:
        return [], [], []
    tails = [(1 - LEVEL) / 2, (1 + LEVEL) / 2]
    low, high = np.quantile(values, tails, axis=0, weights=weights, method="inverted_cdf")
    return (weights @ values).tolist(), low.tolist(), high.tolist()
