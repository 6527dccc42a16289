"""A population's evidence in a few steps, for ranking many models: each person's log likelihood
is taken as a quadratic in their logits, and the population is fitted to those."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cogsmith.engine.bayes.prior import MEAN_SCALE, SPREAD_SCALE, Floats

Quadratic = tuple[float, Floats, Floats]  # a log likelihood, its slope, and its information

_MOST_ROUNDS = 12
_INNER_ROUNDS = 3
_FIRST_VARIANCE = 0.2  # beyond that of the starts
# How far the quadratics are trusted in a round: for a person's logit, a mean and a variance.
_LONGEST_MOVE, _LONGEST_SHIFT, _MOST_GROWTH = 2.0, 0.75, 6.0
_BOLD_LENGTHS, _STEP_LENGTHS = (16, 4), (1, 0.4, 0.1)
_LEAPS = (-0.2, 0.2)  # along each logit
_SETTLED = 0.02  # a round's gain in log evidence, for each person
_UNSETTLED = 0.1  # its loss, which shows that it overshot


@dataclass
class _People:
    """Each one's quadratic, about their own logits."""

    logits: Floats
    heights: Floats
    slopes: Floats
    information: Floats

    def posteriors(self, means: Floats, variances: Floats) -> tuple[Floats, Floats]:
        """The moves towards their modes, and their covariances. Where a quadratic is flat, a whole
        move would be endless, and the population's spread would follow it."""
        covariances = np.linalg.inv(self.information + np.diag(1 / variances))
        pulls = self.slopes - (self.logits - means) / variances
        moves = (covariances @ pulls[..., None])[..., 0]
        return moves / np.abs(moves / _LONGEST_MOVE).max(1, initial=1, keepdims=True), covariances

    def log_evidence(self, means: Floats, variances: Floats) -> Floats:
        """By Laplace's method, as if each stood at their mode."""
        volumes = np.linalg.slogdet(np.eye(len(means)) + self.information * variances)[1]
        return self.heights + _log_prior(self.logits, means, variances) - volumes / 2


def quick_evidence(
    height: Callable[[int, Floats], float],
    expand: Callable[[int, Floats], Quadratic],
    starts: Floats,
    is_rugged: bool,
    is_timid: bool = False,
) -> tuple[Floats, Floats]:
    """Each person's log evidence, and their mode. Both functions take a person and their logits.

    Where a likelihood `is_rugged`, as that of times is in their delay, a person could stay on a low
    peak. So they also try points around the population's mean. Where the information `is_timid`, it
    is far too high at a poor start, so they try longer steps first."""
    found = [expand(person, logits) for person, logits in enumerate(starts)]
    people = _People(starts.copy(), *map(np.array, zip(*found, strict=True)))

    def climb(tried: Floats, means: Floats, variances: Floats) -> None:
        """Each person takes the first of their points that is better than where they stand."""
        to_beat = people.heights + _log_prior(people.logits, means, variances)
        to_beat = to_beat - _log_prior(tried, means, variances)
        for person in range(len(starts)):
            for logits, least in zip(tried[:, person], to_beat[:, person], strict=True):
                if height(person, logits) > least:
                    people.logits[person] = logits
                    quadratic = expand(person, logits)
                    people.heights[person], people.slopes[person] = quadratic[:2]
                    people.information[person] = quadratic[2]
                    break

    means, variances = starts.mean(axis=0), starts.var(axis=0) + _FIRST_VARIANCE
    best, modes = np.full(len(starts), -np.inf), starts
    last = -np.inf
    for _ in range(_MOST_ROUNDS):
        means, variances = _next_population(people, means, variances)
        moves, _ = people.posteriors(means, variances)
        steps = people.logits + np.multiply.outer(_BOLD_LENGTHS * is_timid + _STEP_LENGTHS, moves)
        climb(steps, means, variances)
        if is_rugged:
            leaps = means + np.multiply.outer(_LEAPS, np.eye(len(means))).reshape(-1, len(means))
            climb(np.repeat(np.vstack([means, leaps])[:, None], len(starts), 1), means, variances)
        evidence = people.log_evidence(means, variances)
        if evidence.mean() > best.mean():
            best, modes = evidence, people.logits.copy()
        change, last = evidence.mean() - last, evidence.mean()
        if not (change > _SETTLED or change < -_UNSETTLED):
            break
    return best, modes


def _log_prior(logits: Floats, means: Floats, variances: Floats) -> Floats:
    return np.asarray(-0.5 * (np.square(logits - means) / variances).sum(axis=-1))


def _next_population(people: _People, means: Floats, variances: Floats) -> tuple[Floats, Floats]:
    """Under the full fit's weak priors. Plain EM would crawl where people hardly differ, so the
    means take Newton's step, and the variances MacKay's (1992)."""
    old_means, old_variances = means, variances
    for _ in range(_INNER_ROUNDS):
        moves, covariances = people.posteriors(means, variances)
        precision = np.diag(1 / variances)
        stiffness = len(moves) * precision - precision @ covariances.sum(axis=0) @ precision
        gaps = people.logits + moves - means
        pull = gaps.sum(axis=0) / variances - means / MEAN_SCALE**2
        shift = means - old_means
        shift += np.linalg.solve(stiffness + np.eye(len(means)) / MEAN_SCALE**2, pull)
        shift /= np.abs(shift / _LONGEST_SHIFT).max(initial=1)
        change = old_means + shift - means
        gaps += covariances @ (change / variances) - change
        means = old_means + shift
        scatter = np.square(gaps).sum(axis=0)
        spare = (1 - covariances.diagonal(0, 1, 2) / variances).sum(axis=0) - 1
        root = np.sqrt(spare**2 + 4 * scatter / SPREAD_SCALE**2)
        wanted = np.sqrt(variances * SPREAD_SCALE**2 * (root - spare) / 2)
        variances = np.clip(wanted, old_variances / _MOST_GROWTH, old_variances * _MOST_GROWTH)
    return means, variances
