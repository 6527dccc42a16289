"""Scores a model by its evidence, under the population that fits a sample best.

Laplace steps get close. A bounded parameter's posterior is skewed, which biases them, so the last
rounds draw from each posterior, and maximise the evidence itself by reweighting the draws. The
result ranks models, and starts the sampler. No interval comes from it.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cogsmith.engine.bayes import laplace
from cogsmith.engine.bayes.laplace import Normal, laplace_em
from cogsmith.engine.bayes.prior import (
    MEAN_SCALE,
    Floats,
    LogLikelihood,
    Prior,
    Shape,
    even_prior,
    joined,
    normalised,
    share_of_range,
)

_MOST_ROUNDS = 25
_DRAWS_PER_ROUND = 400  # for each person
_MOST_POOLED = 10  # rounds
_LAPLACE_ROUNDS = 6
_SETTLED = 0.005  # a round's gain for each number in the prior: a tenth of its standard error

_GOOD_ERROR = 0.05  # of a log evidence; more is drawn until it is reached
_POOR_ERROR = 0.15  # above this, the draws go on to the last of these counts
_FIRST_DRAWS, _MANY_DRAWS, _MOST_DRAWS = 1000, 16_000, 64_000
# The proposal mixes the person's normal, a wider copy, and the prior, which bounds the weights.
_SHARES = (0.6, 0.2, 0.2)
_WIDTHS = (1.1, 1.8)

_CHUNK = 32  # people who are _reweighted at once, so that their draws stay in the cache
_CAUTION = 20  # effective draws at which a move is held back as by as many people again
_ADDING_UP = 3
_N_PARTS = 10  # of the draws, whose differences show their noise
_STEP = 1e-4  # of the finite differences for the Hessian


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


@dataclass(frozen=True)
class Pool:
    """Gives everyone's evidence under any nearby prior, from draws that were made once.

    A draw's log weight is its base plus a weighted sum of its terms. Those are the prior's
    statistics, and then the log likelihood as a quadratic in the shared parameters."""

    bases: Floats  # (people, draws)
    terms: Floats  # (people, terms, draws)


@dataclass(frozen=True)
class Rounds:
    """Equally many draws from each of several proposals for each person."""

    likelihoods: Pool  # whose bases leave out the proposals
    proposals: list[list[Proposal]]  # (people, rounds)
    log_densities: Floats  # (people, rounds, draws)

    def pool(self) -> Pool:
        """Each draw counts as one from the mixture of all rounds. By its own round's proposal, an
        early draw could gain all the weight as a spread shrinks, and shrink it further."""
        log_mixtures = np.array([normalised(own.T)[0] for own in self.log_densities])
        return Pool(self.likelihoods.bases - log_mixtures, self.likelihoods.terms)

    def extended(self, new: "Rounds", most: int) -> "Rounds":
        """By one round, keeping at most this many, the newest."""
        _, n_old, n_draws = self.log_densities.shape
        first = max(0, n_old + 1 - most)
        kept = slice(first * n_draws // n_old, None)
        bases = np.concatenate([self.likelihoods.bases[:, kept], new.likelihoods.bases], axis=1)
        terms = np.concatenate([self.likelihoods.terms[..., kept], new.likelihoods.terms], axis=2)
        proposals = [old[first:] + x for old, x in zip(self.proposals, new.proposals, strict=True)]
        known = self.log_densities[:, first:, kept]
        n_known = known.shape[2]
        log_densities = np.empty((len(bases), n_old + 1 - first, bases.shape[1]))
        log_densities[:, :-1, :n_known] = known
        for own, block, its_terms in zip(proposals, log_densities, terms, strict=True):
            logits = its_terms[: own[0].centres.shape[1]].T
            block[:-1, n_known:] = [x.log_density(logits[n_known:]) for x in own[:-1]]
            block[-1] = own[-1].log_density(logits)
        return Rounds(Pool(bases, terms), proposals, log_densities)


@dataclass(frozen=True)
class Sample:
    people: Sequence[LogLikelihood]
    design: Floats  # (people, levels, columns)
    seeds: Sequence[int]

    def each(self, normals: Sequence[Normal]) -> Iterator[tuple[Any, ...]]:
        return zip(self.people, self.design, normals, self.seeds, strict=True)

    def draws(self, prior: Prior, normals: Sequence[Normal], *number: int) -> list[Draws]:
        """For one round, whose `number` adds to the seeds."""
        return [
            draw(person, row, prior, normal, _DRAWS_PER_ROUND, [seed, *number])
            for person, row, normal, seed in self.each(normals)
        ]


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
    errors: list[float]  # of the integrals, as Monte Carlo standard errors
    means: list[list[float]]  # of the posterior, as shares of each parameter's range
    logits: list[list[float]]  # the means of those too
    moves: list[float]  # of the summed log evidence, with each row of the wobble


def bytes_per_person(shape: Shape) -> int:
    """The most that the draws take: twice their size, while they are pooled."""
    return 16 * (2 + _n_terms(shape) + _MOST_POOLED) * _MOST_POOLED * _DRAWS_PER_ROUND


def solve(sample: Sample, shape: Shape) -> Solution:
    start = even_prior(shape, _first_shared(sample, shape))
    prior, normals = laplace_em(sample.people, sample.design, start, sample.seeds, _LAPLACE_ROUNDS)
    if not len(prior.vector):
        return Solution(prior, normals, 0, np.zeros((0, 0)), 0)
    design = sample.design
    earlier = None
    for n_rounds in range(1, _MOST_ROUNDS + 1):
        rounds = round_of(sample.people, sample.draws(prior, normals, n_rounds), prior)
        rounds = earlier.extended(rounds, _MOST_POOLED) if earlier else rounds
        pool = rounds.pool()
        prior, gain, stopped_short = _best_nearby(pool, design, prior)
        _, shares, _ = _reweighted(pool, design, prior)
        logits = pool.terms[:, : shape.n_logits].transpose(0, 2, 1)
        normals = list(map(_matched, normals, logits, shares))
        if earlier and not stopped_short and gain < _SETTLED * shape.n_fitted:
            break
        # After a long step, these draws would only add noise. After any other they must stay: with
        # many parameters, one round's draws alone would be fitted in place of the people.
        earlier = None if gain > shape.n_fitted else rounds
    wobble, cost = _wobble_of(pool, design, prior, n_rounds)
    return Solution(prior, normals, n_rounds, wobble, float(np.hypot(cost, gain)))


def scores_of(sample: Sample, solution: Solution, is_new: bool = False) -> Scores:
    """From fresh draws. If the sample `is_new`, it had no part in the solution."""
    prior = solution.prior
    normals = solution.normals
    # At the solution, its own people's evidence balances the weak priors.
    slope = -prior.plausibility()[1]
    if is_new:
        modes = laplace.find_modes(sample.people, sample.design, prior, sample.seeds)
        draws = sample.draws(prior, modes)
        pool = round_of(sample.people, draws, prior).pool()
        _, shares, _ = _reweighted(pool, sample.design, prior)
        normals = list(map(_matched, modes, [x.logits for x in draws], shares))
        slope = _evidence_slope(pool, sample.design, prior)[1] if len(slope) else slope
    integrals = [_integrate(prior, *own) for own in sample.each(normals)]
    log_evidence, errors, means, logits = map(list, zip(*integrals, strict=True))
    return Scores(log_evidence, errors, means, logits, (solution.wobble @ slope).tolist())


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


def _matched(normal: Normal, logits: Floats, weights: Floats) -> Normal:
    """With the weighted draws' moments, as far as there are enough of them to trust."""
    n_effective = 1 / np.square(weights).sum()
    trust = n_effective / (n_effective + len(normal.mean) + 2)
    mean = normal.mean + trust * (weights @ logits - normal.mean)
    gaps = logits - mean
    return Normal(mean, trust * (gaps.T * weights) @ gaps + (1 - trust) * normal.covariance)


def _integrate(
    prior: Prior, person: LogLikelihood, row: Floats, normal: Normal, seed: int
) -> tuple[float, float, list[float], list[float]]:
    """The person's likelihood, averaged over the prior. Returns their part of the `Scores`."""
    [factors], [constant] = prior.log_density(row[None])
    count = _FIRST_DRAWS
    while True:
        draws = draw(person, row, prior, normal, count, [seed, count])
        log_priors = prior.shape.statistics(draws.logits) @ factors + constant
        log_proposals = draws.proposal.log_density(draws.logits)
        log_sum, weights = normalised(draws.log_likelihoods + log_priors - log_proposals)
        error = math.sqrt(max(0, np.square(weights).sum() - 1 / len(weights)))
        most = _MOST_DRAWS if error > _POOR_ERROR else _MANY_DRAWS
        if error <= _GOOD_ERROR or count >= most:
            means, logits = weights @ share_of_range(draws.logits), weights @ draws.logits
            return float(log_sum) - math.log(len(weights)), error, means.tolist(), logits.tolist()
        normal = _matched(normal, draws.logits, weights)
        count = min(most, int(count * np.clip(1.2 * (error / _GOOD_ERROR) ** 2, 1.5, 4)))


def _n_terms(shape: Shape) -> int:
    return shape.n_logits + len(shape.pairs[0]) + shape.n_shared * (1 + shape.n_shared)


def round_of(people: Sequence[LogLikelihood], draws: Sequence[Draws], prior: Prior) -> Rounds:
    bases = np.array([drawn.log_likelihoods for drawn in draws])
    terms = np.empty((len(people), _n_terms(prior.shape), bases.shape[1]))
    shared = prior.shared
    for person, drawn, base, block in zip(people, draws, bases, terms, strict=True):
        parts = [prior.shape.statistics(drawn.logits)]
        if len(shared):
            moved = [person(drawn.logits, shared + x) for x in laplace.stencil(len(shared))[1:]]
            values = np.column_stack([drawn.log_likelihoods, *moved])
            slopes, hessians = laplace.derivatives(values, len(shared))
            # Expanded about zero, so that rounds with other shared values can be pooled.
            base += (0.5 * hessians @ shared - slopes) @ shared
            parts += [slopes - hessians @ shared, hessians.reshape(len(base), -1)]
        block[:] = np.hstack(parts).T
    log_densities = np.array([[x.proposal.log_density(x.logits)] for x in draws])
    return Rounds(Pool(bases, terms), [[x.proposal] for x in draws], log_densities)


def _reweighted(pool: Pool, design: Floats, prior: Prior) -> tuple[float, Floats, Floats]:
    """The summed log evidence but for a constant, each draw's share of its person's posterior, and
    each person's expected terms."""
    weights, constants = prior.log_density(design)
    powers = np.concatenate([prior.shared, 0.5 * np.outer(prior.shared, prior.shared).ravel()])
    weights = np.hstack([weights, np.tile(powers, (len(design), 1))])
    total = constants.sum()
    shares = np.empty(pool.bases.shape)
    expected = np.empty(weights.shape)
    for first in range(0, len(design), _CHUNK):
        some = slice(first, first + _CHUNK)
        log_weights = pool.bases[some] + (weights[some, None] @ pool.terms[some])[:, 0]
        log_sums, shares[some] = normalised(log_weights)
        total += log_sums.sum()
        expected[some] = (pool.terms[some] @ shares[some, :, None])[..., 0]
    return float(total), shares, expected


def _evidence_slope(pool: Pool, design: Floats, prior: Prior) -> tuple[float, Floats]:
    """The summed log evidence but for a constant, with its gradient in the prior's vector."""
    n_shared = prior.shape.n_shared
    n_statistics = _n_terms(prior.shape) - n_shared * (1 + n_shared)
    evidence, _, expected = _reweighted(pool, design, prior)
    gradient = prior.gradient(design, expected[:, :n_statistics])
    slope, curvature = np.split(expected[:, n_statistics:].sum(axis=0), [n_shared])
    by_shared = slope + curvature.reshape(n_shared, n_shared) @ prior.shared
    gradient[len(gradient) - n_shared :] += by_shared
    return evidence, gradient


def log_posterior(pool: Pool, design: Floats, prior: Prior) -> tuple[float, Floats]:
    """Of the prior's vector, with its gradient."""
    evidence, slope = _evidence_slope(pool, design, prior)
    plausibility, gradient = prior.plausibility()
    return evidence + plausibility, slope + gradient


def _restraint(pool: Pool, design: Floats, prior: Prior) -> tuple[Floats, Floats]:
    """How far each number may move in a round, and the stiffness that holds back such a move.

    A free search would go where a few draws carry all the weight, and fit those. So a move costs
    its divergence from this prior, the more the fewer draws are effective.
    """
    shape = prior.shape
    _, n_spreads, n_correlations, n_shared = shape.sizes
    reach = joined(
        np.tile(prior.spreads.reshape(-1, shape.n_levels).mean(axis=1), shape.n_columns),
        np.full(n_spreads, 0.5),
        np.full(n_correlations, 0.7),
        np.full(n_shared, 0.3),
    )
    reach[list(shape.held)] = 0
    n_effective = 1 / np.square(_reweighted(pool, design, prior)[1]).sum(axis=1)
    divergences = np.repeat([shape.n_levels, 0.5, 0.25 * shape.n_levels, 0], shape.sizes)
    return reach, _CAUTION * len(design) / np.median(n_effective) * divergences


def _best_nearby(pool: Pool, design: Floats, prior: Prior) -> tuple[Prior, float, bool]:
    """Only as far as the draws can be trusted. Also the gain, and whether it stopped short."""
    from scipy.optimize import Bounds, minimize

    shape = prior.shape
    reach, stiffness = _restraint(pool, design, prior)
    before, _ = log_posterior(pool, design, prior)

    def loss(move: Floats) -> tuple[float, Floats]:
        value, gradient = log_posterior(pool, design, Prior(shape, prior.vector + reach * move))
        pull = stiffness * move
        return before - value + pull @ move / 2, pull - reach * gradient

    start = np.zeros(len(reach))
    options = {"ftol": 1e-4, "maxfun": 200}
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=Bounds(-1, 1), options=options)
    return Prior(shape, prior.vector + reach * best.x), -best.fun, np.abs(best.x).max() >= 1


def _wobble_of(pool: Pool, design: Floats, prior: Prior, n_rounds: int) -> tuple[Floats, float]:
    """How far other draws would move the best prior, by a Newton step from each part of these.

    Returns rows whose products add up to that covariance, and the log posterior that it costs.
    """
    fitted = np.delete(np.eye(len(prior.vector)), list(prior.shape.held), axis=0)
    vectors = [prior.vector, *(prior.vector + _STEP * fitted)]
    slopes = np.array([log_posterior(pool, design, Prior(prior.shape, x))[1] for x in vectors])
    precision = (slopes[0] - slopes[1:]) @ fitted.T / _STEP
    # Where the data say nothing, sampling noise could leave less than the weak priors' precision.
    precision = laplace.at_least((precision + precision.T) / 2, 1 / MEAN_SCALE**2)
    reach, stiffness = _restraint(pool, design, prior)
    restraint = np.diag(fitted @ stiffness / (fitted @ reach) ** 2 / n_rounds)
    slices = [slice(first, None, _N_PARTS) for first in range(_N_PARTS)]
    parts = [Pool(pool.bases[:, some], pool.terms[..., some]) for some in slices]
    pulls = np.array([_evidence_slope(part, design, prior)[1] for part in parts]) @ fitted.T
    pulls = (pulls - pulls.mean(axis=0)) / np.sqrt(_N_PARTS * (_N_PARTS - 1))
    cost = (np.linalg.solve(precision + restraint, pulls.T).T * pulls).sum() / 2
    # Where the evidence is flat, the noise of every round adds up. That costs these people little,
    # but it moves the scores of others.
    steps = np.linalg.solve(precision + restraint / _ADDING_UP, pulls.T).T
    return steps @ fitted, float(cost)
