"""Everyone's evidence under any nearby prior, from draws that were made once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cogsmith.engine.bayes import laplace
from cogsmith.engine.bayes.importance import Draws, Proposal, normalised
from cogsmith.engine.bayes.prior import MEAN_SCALE, Floats, LogLikelihood, Prior, Shape, joined

_CHUNK = 32  # people who are reweighted at once, so that their draws stay in the cache
_CAUTION = 20  # effective draws at which a move is held back as by as many people again
_ADDING_UP = 3
_N_PARTS = 10  # of the draws, whose differences show their noise
_STEP = 1e-4  # of the finite differences for the Hessian


@dataclass(frozen=True)
class Pool:
    """A draw's log weight is its base plus a weighted sum of its terms. Those are the prior's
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


def n_terms(shape: Shape) -> int:
    return shape.n_logits + len(shape.pairs[0]) + shape.n_shared * (1 + shape.n_shared)


def round_of(people: Sequence[LogLikelihood], draws: Sequence[Draws], prior: Prior) -> Rounds:
    bases = np.array([drawn.log_likelihoods for drawn in draws])
    terms = np.empty((len(people), n_terms(prior.shape), bases.shape[1]))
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


def reweighted(pool: Pool, design: Floats, prior: Prior) -> tuple[float, Floats, Floats]:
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


def evidence_slope(pool: Pool, design: Floats, prior: Prior) -> tuple[float, Floats]:
    """The summed log evidence but for a constant, with its gradient in the prior's vector."""
    n_shared = prior.shape.n_shared
    n_statistics = n_terms(prior.shape) - n_shared * (1 + n_shared)
    evidence, _, expected = reweighted(pool, design, prior)
    gradient = prior.gradient(design, expected[:, :n_statistics])
    slope, curvature = np.split(expected[:, n_statistics:].sum(axis=0), [n_shared])
    by_shared = slope + curvature.reshape(n_shared, n_shared) @ prior.shared
    gradient[len(gradient) - n_shared :] += by_shared
    return evidence, gradient


def log_posterior(pool: Pool, design: Floats, prior: Prior) -> tuple[float, Floats]:
    """Of the prior's vector, with its gradient."""
    evidence, slope = evidence_slope(pool, design, prior)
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
    n_effective = 1 / np.square(reweighted(pool, design, prior)[1]).sum(axis=1)
    divergences = np.repeat([shape.n_levels, 0.5, 0.25 * shape.n_levels, 0], shape.sizes)
    return reach, _CAUTION * len(design) / np.median(n_effective) * divergences


def best_nearby(pool: Pool, design: Floats, prior: Prior) -> tuple[Prior, float, bool]:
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


def wobble_of(pool: Pool, design: Floats, prior: Prior, n_rounds: int) -> tuple[Floats, float]:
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
    parts = [
        Pool(pool.bases[:, x::_N_PARTS], pool.terms[..., x::_N_PARTS]) for x in range(_N_PARTS)
    ]
    pulls = np.array([evidence_slope(part, design, prior)[1] for part in parts]) @ fitted.T
    pulls = (pulls - pulls.mean(axis=0)) / np.sqrt(_N_PARTS * (_N_PARTS - 1))
    cost = (np.linalg.solve(precision + restraint, pulls.T).T * pulls).sum() / 2
    # Where the evidence is flat, the noise of every round adds up. That costs these people little,
    # but it moves the scores of others.
    steps = np.linalg.solve(precision + restraint / _ADDING_UP, pulls.T).T
    return steps @ fitted, float(cost)
