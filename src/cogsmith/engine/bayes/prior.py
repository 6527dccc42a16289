"""The population, as a prior: each parameter's logit is normal, with a mean that follows a design.

A person has a value of each varying parameter at each level, such as a session. One parameter's
values are correlated between levels, and different parameters are independent.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cogsmith.engine.optimiser import EDGE

Floats = NDArray[Any]  # NumPy's annotations of linear algebra do not keep float64
# One person's, at each row of logits, given the shared parameters' logits for all rows or for each.
LogLikelihood = Callable[[Floats, Floats], Floats]

# Weak priors on the population itself, on the logit scale. They keep a mean finite when everyone
# is at a bound, and a spread above zero when the sample is small.
MEAN_SCALE = 3.0  # normal, for means and shared parameters, and for effects in EM
# Normal, for one SD of an effect's column in the posterior. A wider prior would favour switching a
# mechanism off, by a rate of zero say, since each effect that is then free gains its whole width.
EFFECT_SCALE = 1.0
SPREAD_SCALE = 2.5  # half-normal. The prior of a correlation between levels is uniform
LKJ_SHAPE = 2.0  # of the correlations between parameters
# The log ratio of two groups' SDs is a mixture of two hyperbolic secants. The narrow one keeps
# chance differences from reweighting the groups. As in a t test, pooling so is safe only for groups
# of about one size: otherwise a small group's wide spread would pass for an effect.
NARROW_RATIO = 0.1  # its scale
IMBALANCES = (0.1, 0.3)  # a group's share of the people, less the others'
WIDE_SHARES, WIDE_RATIOS = (0.3, 1.0), (0.5, 1.0)  # the other's weight and scale, at those two
ATTENTIVE_COUNT = 9.0  # the share of people who guess is beta(1, this)
EVEN_SPREAD = 1.75  # with a mean of zero, it covers the bounds about evenly


def share_of_range(logits: Floats) -> Floats:
    return EDGE + (1 - 2 * EDGE) * (0.5 + 0.5 * np.tanh(0.5 * logits))


def normalised(log_weights: Floats) -> tuple[Floats, Floats]:
    """Along the last axis: the log of the weights' sum, and their shares of it."""
    largest = log_weights.max(axis=-1, keepdims=True)
    weights = np.exp(log_weights - largest)
    total = weights.sum(axis=-1, keepdims=True)
    return (largest + np.log(total))[..., 0], weights / total


def coefficient_scales(design: Floats) -> Floats:
    """The SDs of the posterior's priors, for the mean and then for each effect."""
    return np.array([MEAN_SCALE, *EFFECT_SCALE / design[..., 1:].std(axis=(0, 1))])


def wide_secants(groups: Floats) -> Floats:
    """Rows of weights and scales. A column of `groups` is an indicator, less its mean."""
    imbalances = abs(groups.max(axis=(0, 1)) + groups.min(axis=(0, 1)))
    return np.array([np.interp(imbalances, IMBALANCES, x) for x in (WIDE_SHARES, WIDE_RATIOS)])


def by_logit(design: Floats, coefficients: Floats) -> Floats:
    """A row for each person: the first parameter at each level, then the second, and so on.

    A design is (people, levels, columns), and the coefficients are (columns, parameters).
    """
    return (design @ coefficients).mT.reshape(len(design), design.shape[1] * coefficients.shape[1])


@dataclass(frozen=True)
class Shape:
    n_varying: int
    n_levels: int
    n_columns: int  # of the design, whose first is all ones
    n_shared: int
    held: Sequence[int] = ()  # the coefficients that stay at zero, by their places in the vector

    @property
    def n_fitted(self) -> int:
        return sum(self.sizes) - len(self.held)

    @property
    def n_logits(self) -> int:
        """Of one person: the first parameter at each level, then the second, and so on."""
        return self.n_varying * self.n_levels

    @property
    def sizes(self) -> tuple[int, int, int, int]:
        """Of the parts of a prior's vector: coefficients, log spreads, correlations, shared."""
        n_correlations = self.n_varying if self.n_levels > 1 else 0
        return self.n_columns * self.n_varying, self.n_logits, n_correlations, self.n_shared

    @property
    def lowest_correlation(self) -> float:
        return -1 / max(1, self.n_levels - 1)

    @cached_property
    def same_parameter(self) -> Floats:
        """For each pair of a person's logits, 1 if they are one parameter's."""
        return np.kron(np.eye(self.n_varying), np.ones((self.n_levels, self.n_levels)))

    @cached_property
    def pairs(self) -> tuple[NDArray[np.intp], ...]:
        """The logits whose products the density depends on."""
        return np.nonzero(self.same_parameter)

    def parts(self, vectors: Floats) -> list[Floats]:
        """Of a vector, or of each row."""
        coefficients, *others = np.split(vectors, np.cumsum(self.sizes)[:-1], axis=-1)
        return [coefficients.reshape(*vectors.shape[:-1], self.n_columns, self.n_varying), *others]

    def correlations(self, logits: Floats) -> Floats:
        return self.lowest_correlation + (1 - self.lowest_correlation) * share_of_range(logits)

    def statistics(self, logits: Floats) -> Floats:
        """For each row, the numbers in which a prior's log density is linear."""
        first, second = self.pairs
        return np.hstack([logits, logits[:, first] * logits[:, second]])


@dataclass(frozen=True)
class Prior:
    shape: Shape
    vector: Floats  # every part is unbounded

    @cached_property
    def parts(self) -> list[Floats]:
        return self.shape.parts(self.vector)

    @property
    def coefficients(self) -> Floats:
        """(columns of the design, parameters)"""
        return self.parts[0]

    @property
    def spreads(self) -> Floats:
        return np.exp(self.parts[1])

    @property
    def shared(self) -> Floats:
        return self.parts[3]

    @cached_property
    def covariance(self) -> Floats:
        shape = self.shape
        correlation = np.eye(shape.n_logits)
        if shape.n_levels > 1:
            by_logit = np.repeat(shape.correlations(self.parts[2]), shape.n_levels)
            correlation = correlation + (shape.same_parameter - correlation) * by_logit
        return correlation * np.outer(self.spreads, self.spreads)

    @cached_property
    def precision(self) -> Floats:
        return np.linalg.inv(self.covariance)

    def means(self, design: Floats) -> Floats:
        """Of each person's logits."""
        return by_logit(design, self.coefficients)

    def log_density(self, design: Floats) -> tuple[Floats, Floats]:
        """For each person, the weights of `Shape.statistics` and the constant."""
        means = self.means(design)
        linear = means @ self.precision
        quadratic = np.tile(-0.5 * self.precision[self.shape.pairs], (len(design), 1))
        volume = np.linalg.slogdet(2 * math.pi * self.covariance)[1]
        return np.hstack([linear, quadratic]), -0.5 * ((linear * means).sum(axis=1) + volume)

    def gradient(self, design: Floats, expected: Floats) -> Floats:
        """Of the summed log density, from each person's expected statistics."""
        shape = self.shape
        means = self.means(design)
        logits = expected[:, : shape.n_logits]
        scatter = means.T @ means - logits.T @ means - means.T @ logits
        scatter[shape.pairs] += expected[:, shape.n_logits :].sum(axis=0)
        by_covariance = self.precision @ scatter @ self.precision - len(design) * self.precision
        by_covariance *= 0.5 * shape.same_parameter
        by_correlation = np.zeros(0)
        if shape.n_levels > 1:
            scaled = by_covariance * np.outer(self.spreads, self.spreads)
            np.fill_diagonal(scaled, 0)
            share = share_of_range(self.parts[2])
            by_correlation = scaled.sum(axis=1).reshape(-1, shape.n_levels).sum(axis=1)
            by_correlation *= (1 - shape.lowest_correlation) * share * (1 - share)
        pulls = ((logits - means) @ self.precision).reshape(len(design), -1, shape.n_levels)
        return joined(
            np.einsum("nlc,nkl->ck", design, pulls),
            2 * (by_covariance * self.covariance).sum(axis=1),
            by_correlation,
            np.zeros(shape.n_shared),
        )

    def plausibility(self) -> tuple[float, Floats]:
        """The log of the weak priors on this vector, and its gradient."""
        coefficients, log_spreads, correlations, shared = self.parts
        stretch = (self.spreads / SPREAD_SCALE) ** 2
        share = share_of_range(correlations)
        value = (
            -0.5 * (np.square(coefficients).sum() + np.square(shared).sum()) / MEAN_SCALE**2
            + (log_spreads - 0.5 * stretch).sum()
            + np.log(share * (1 - share)).sum()
        )
        return float(value), joined(
            -coefficients / MEAN_SCALE**2, 1 - stretch, 1 - 2 * share, -shared / MEAN_SCALE**2
        )


def joined(coefficients: Floats, spreads: Floats, correlations: Floats, shared: Floats) -> Floats:
    return np.concatenate([coefficients.ravel(), spreads, correlations, shared])


def even_prior(shape: Shape, shared: Floats) -> Prior:
    n_coefficients, n_spreads, n_correlations, _ = shape.sizes
    log_spreads = np.full(n_spreads, math.log(EVEN_SPREAD))
    vector = joined(np.zeros(n_coefficients), log_spreads, np.zeros(n_correlations), shared)
    return Prior(shape, vector)
