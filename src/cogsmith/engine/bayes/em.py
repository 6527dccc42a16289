"""Scores a model by its evidence, under the population that fits a sample best.

Laplace steps get close. A bounded parameter's posterior is skewed, which biases them, so the last
rounds draw from each posterior, and maximise the evidence itself by reweighting the draws. The
result ranks models, and starts the sampler. No interval comes from it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cogsmith.engine.bayes import laplace
from cogsmith.engine.bayes.importance import draw, integrate, matched, normalised
from cogsmith.engine.bayes.laplace import Normal, laplace_em
from cogsmith.engine.bayes.prior import (
    Floats,
    LogLikelihood,
    Prior,
    Shape,
    even_prior,
    share_of_range,
)
from cogsmith.engine.bayes.weights import (
    best_nearby,
    evidence_slope,
    n_terms,
    reweighted,
    round_of,
    wobble_of,
)

MOST_ROUNDS = 25
_DRAWS_PER_ROUND = 400  # for each person
_MOST_POOLED = 10  # rounds
_LAPLACE_ROUNDS = 6
_SETTLED = 0.005  # a round's gain for each number in the prior: a tenth of its standard error


@dataclass(frozen=True)
class Sample:
    people: Sequence[LogLikelihood]
    design: Floats  # (people, levels, columns)
    seeds: Sequence[int]


@dataclass(frozen=True)
class Solution:
    prior: Prior
    normals: list[Normal]  # near each person's posterior
    n_rounds: int
    wobble: Floats  # rows, whose products add up to the Monte Carlo covariance of its vector
    shortfall: float  # of the summed log evidence, that this noise or stopping here may cost


@dataclass(frozen=True)
class Scores:
    """For each person."""

    log_evidence: list[float]
    errors: list[float]  # of the integrals
    means: list[list[float]]  # of the posterior, as shares of each parameter's range
    moves: list[float]  # of the summed log evidence, with each row of the wobble


def bytes_per_person(shape: Shape) -> int:
    """The most that the draws take: twice their size, while they are pooled."""
    return 16 * (2 + n_terms(shape) + _MOST_POOLED) * _MOST_POOLED * _DRAWS_PER_ROUND


def solve(sample: Sample, shape: Shape) -> Solution:
    start = even_prior(shape, _first_shared(sample, shape))
    prior, normals = laplace_em(sample.people, sample.design, start, sample.seeds, _LAPLACE_ROUNDS)
    if not len(prior.vector):
        return Solution(prior, normals, 0, np.zeros((0, 0)), 0)
    design = sample.design
    earlier = None
    for n_rounds in range(1, MOST_ROUNDS + 1):
        draws = [
            draw(person, row, prior, normal, _DRAWS_PER_ROUND, [seed, n_rounds])
            for person, row, normal, seed in _each(sample, normals)
        ]
        rounds = round_of(sample.people, draws, prior)
        rounds = earlier.extended(rounds, _MOST_POOLED) if earlier else rounds
        pool = rounds.pool()
        prior, gain, stopped_short = best_nearby(pool, design, prior)
        _, shares, _ = reweighted(pool, design, prior)
        logits = pool.terms[:, : shape.n_logits].transpose(0, 2, 1)
        normals = list(map(matched, normals, logits, shares))
        if earlier and not stopped_short and gain < _SETTLED * shape.n_fitted:
            break
        # After a long step, these draws would only add noise. After any other they must stay: with
        # many parameters, one round's draws alone would be fitted in place of the people.
        earlier = None if gain > shape.n_fitted else rounds
    wobble, cost = wobble_of(pool, design, prior, n_rounds)
    return Solution(prior, normals, n_rounds, wobble, float(np.hypot(cost, gain)))


def scores_of(sample: Sample, solution: Solution, is_new: bool = False) -> Scores:
    """From fresh draws. If the sample `is_new`, it had no part in the solution."""
    prior = solution.prior
    normals = solution.normals
    # At the solution, its own people's evidence balances the weak priors.
    slope = -prior.plausibility()[1]
    if is_new:
        modes = laplace.find_modes(sample.people, sample.design, prior, sample.seeds)
        draws = [
            draw(person, row, prior, normal, _DRAWS_PER_ROUND, [seed])
            for person, row, normal, seed in _each(sample, modes)
        ]
        pool = round_of(sample.people, draws, prior).pool()
        _, shares, _ = reweighted(pool, sample.design, prior)
        normals = list(map(matched, modes, [x.logits for x in draws], shares))
        slope = evidence_slope(pool, sample.design, prior)[1] if len(slope) else slope
    scores = Scores([], [], [], (solution.wobble @ slope).tolist())
    for person, row, normal, seed in _each(sample, normals):
        integral = integrate(person, row, prior, normal, seed)
        weights = normalised(integral.draws.log_weights(prior, row))[1]
        scores.log_evidence.append(integral.log_evidence)
        scores.errors.append(integral.error)
        scores.means.append((weights @ share_of_range(integral.draws.logits)).tolist())
    return scores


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

    free = replace(
        shape, n_varying=n_logits + shape.n_shared, n_levels=1, n_columns=1, n_shared=0, held=()
    )
    people = [freed(person) for person in sample.people]
    start = even_prior(free, np.zeros(0))
    prior, _ = laplace_em(people, sample.design[:, :1, :1], start, sample.seeds, _LAPLACE_ROUNDS)
    return prior.coefficients[0, n_logits:]
