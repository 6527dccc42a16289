"""What a new weight would add to a population's log evidence, with no refit (after Rao 1948).

A person's gain at weight w is about U w - I w² / 2, which integrates over a normal population in
closed form. From I goes what the parameters that are there already would take up: each person's
own, and the population's means.
"""

from dataclasses import dataclass

import numpy as np

from cogsmith.engine.bayes.prior import MEAN_SCALE, Floats

CLOSE_RIVALS = 3  # of the leading terms, which may be alike: a rate from the grid can mislead
_VARIANCES = (0, 0.1, 0.4, 1.5, 6, 25)  # of the weight over people, times their mean information
_LEAST_LEFT = 0.01  # of the information; below it, what is left is rounding and unfinished fitting


@dataclass(frozen=True)
class Parent:
    """Of its parameters' logits."""

    scores: Floats  # (people, parameters)
    covariances: Floats  # of each person's posterior
    precision: Floats  # of the population, for each parameter
    freedom: Floats  # the covariance of the population's means
    varies: bool  # or else the people are only parts of one sample, with one weight

    @classmethod
    def of(cls, scores: Floats, information: Floats, precision: Floats, varies: bool) -> "Parent":
        covariances = np.linalg.inv(information + np.diag(precision))
        stiffness = (precision[:, None] * covariances @ information).sum(axis=0)
        freedom = np.linalg.inv(stiffness + np.eye(len(precision)) / MEAN_SCALE**2)
        return cls(scores, covariances, precision, freedom, varies)


def gains(parent: Parent, sums: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """`sums` is (people, terms, ...): U, I, and what is shared with each parameter. Each row of
    `counts` says how often each person is in a sample. Returns each sample's and term's gain, and
    the mean weight that gives it."""
    scores, whole, shared = sums[..., 0], sums[..., 1], sums[..., 2:]
    taken = shared @ parent.covariances
    left = np.maximum(whole - np.einsum("nmp,nmp->nm", taken, shared), _LEAST_LEFT * whole)
    typical = left.mean(axis=0) + 1e-9
    least = _LEAST_LEFT * whole.sum(axis=0) / 4 + 1e-9
    best = np.zeros((2, len(counts), len(typical)))
    for variance in _VARIANCES if parent.varies else _VARIANCES[:1]:
        variances = variance / typical
        shrinking = 1 / (1 + variances * left)
        link = np.einsum("nm,nmp->mp", shrinking, taken) * parent.precision
        follows = link @ parent.freedom
        stiffness = (shrinking * left).sum(axis=0) + 1e-12
        share_left = 1 - (follows * link).sum(axis=1) / stiffness
        stiffness = np.maximum(counts @ (shrinking * left) * share_left, least / (1 + variance))
        pull = counts @ (shrinking * scores) - counts @ parent.scores @ follows.T
        own = counts @ (variances * shrinking * scores**2 + np.log(shrinking))
        found = np.array([(own + pull**2 / stiffness) / 2, pull / stiffness])
        best = np.where(found[0] > best[0], found, best)
    return best[0], best[1]
