"""How people differ: in the model that they follow, and in its parameters.

Unbounded numbers become a root of the parameters' covariance, and slopes are pulled back again. A
parameter's variance is shared out among strata, as in an analysis of variance: what lasts through a
person's sittings, and how that person responds to each factor and interaction. Parameters are
correlated, by one matrix in the first stratum and by another in the rest.

These are kernels, in the plain Python that the sandbox translates.
"""

import math

import numpy as np

from cogsmith.engine.bayes.placement import N_LANES
from cogsmith.engine.bayes.prior import (
    ATTENTIVE_COUNT,
    LKJ_SHAPE,
    NARROW_RATIO,
    SPREAD_SCALE,
    Floats,
)

# The rows of `sizes`, with a column for each parameter that varies between people. NOISE is the
# variance of a person's estimate, and USUAL that plus the usual variance between people.
PLACE, SOFTNESS, SPREAD, NOISE, USUAL, N_FITTED = range(6)


def softplus(x: float) -> float:
    return max(x, 0.0) + math.log(1 + math.exp(-abs(x))) if x > -30 else math.exp(x)


def logistic(x: float) -> float:
    return 1 / (1 + math.exp(-x))


def secant(x: float, scale: float) -> float:
    """The hyperbolic secant's density, but for a constant."""
    return 1 / (scale * (math.exp(x / scale) + math.exp(-x / scale)))


def build_root(
    spreads: Floats,
    shares: Floats,
    angles: Floats,
    contrasts: Floats,
    strata: Floats,
    sizes: Floats,
    fractions: Floats,
    triangles: Floats,
    root: Floats,
    total: Floats,
) -> None:
    """Fills in the SDs, the strata's `fractions`, the correlations' `triangles` and the `root`.
    Adds their log prior to `total`."""
    n_varying = len(spreads)
    n_levels = len(contrasts)
    for k in range(n_varying):
        # Unlike an exponential, a softplus puts no steep wall above an SD that could be zero.
        spread = sizes[SOFTNESS, k] * softplus(spreads[k])
        sizes[SPREAD, k] = spread
        total[0] -= 0.5 * spread * spread / (SPREAD_SCALE * SPREAD_SCALE) + softplus(-spreads[k])
        whole = sum(math.exp(shares[k, stratum]) for stratum in range(shares.shape[1]))
        for stratum in range(shares.shape[1]):
            fractions[k, stratum] = math.exp(shares[k, stratum]) / whole
            total[0] += math.log(fractions[k, stratum])
        for matrix in range(len(angles)):
            length = 1.0
            for j in range(k):
                grown = math.exp(angles[matrix, k, j])
                triangles[matrix, k, j] = (grown - 1 / grown) / 2
                length += triangles[matrix, k, j] * triangles[matrix, k, j]
                total[0] += math.log(grown + 1 / grown)
            triangles[matrix, k, k] = 1.0
            total[0] -= (n_varying + 2 * LKJ_SHAPE - 1) / 2 * math.log(length)
            for j in range(k + 1):
                triangles[matrix, k, j] /= math.sqrt(length)
        for column in range(n_levels):
            stratum = int(strata[column])
            scale = spread * math.sqrt(fractions[k, stratum])
            for level in range(n_levels):
                row = int(sizes[PLACE, k]) * n_levels + level
                for j in range(k + 1):
                    entry = contrasts[level, column] * scale * triangles[min(stratum, 1), k, j]
                    root[row, column_of(root, column * n_varying + j)] = entry


def column_of(root: Floats, index: int) -> int:
    """The columns run backwards, so that `placement`'s A T' is triangular. Otherwise a change in
    the population would turn the logits of someone whose data hold them in place."""
    return root.shape[1] - 1 - index


def stretch_of(sizes: Floats, k: int) -> float:
    """A mean is as uncertain as the SD between people and the noise within them make it. The
    sampler moves it in those units, or a small sample would have a funnel between the two."""
    return math.sqrt((sizes[SPREAD, k] * sizes[SPREAD, k] + sizes[NOISE, k]) / sizes[USUAL, k])


def stretch(centres: Floats, sizes: Floats, coefficients: Floats, total: Floats) -> None:
    for k in range(sizes.shape[1]):
        factor = stretch_of(sizes, k)
        total[0] += sizes[N_FITTED, k] * math.log(factor)
        place = int(sizes[PLACE, k])
        for column in range(len(centres)):
            gap = coefficients[column, place] - centres[column, place]
            coefficients[column, place] = centres[column, place] + factor * gap


def pull_back_stretch(
    centres: Floats,
    sizes: Floats,
    coefficients: Floats,
    spreads: Floats,
    by_coefficients: Floats,
    by_spreads: Floats,
) -> None:
    for k in range(len(spreads)):
        factor = stretch_of(sizes, k)
        place = int(sizes[PLACE, k])
        by_log_factor = sizes[N_FITTED, k]
        for column in range(len(centres)):
            gap = coefficients[column, place] - centres[column, place]
            by_log_factor += by_coefficients[column, place] * gap
            by_coefficients[column, place] *= factor
        by_spread = by_log_factor * sizes[SPREAD, k] / (factor * factor * sizes[USUAL, k])
        by_spreads[k] += by_spread * sizes[SOFTNESS, k] * logistic(spreads[k])


def pull_back_root(
    spreads: Floats,
    contrasts: Floats,
    strata: Floats,
    sizes: Floats,
    fractions: Floats,
    triangles: Floats,
    by_root: Floats,
    by_spreads: Floats,
    by_shares: Floats,
    by_angles: Floats,
) -> None:
    """From the slopes in the root, lane by lane, to those in `build_root`'s first three tables."""
    n_varying = len(spreads)
    n_levels = len(contrasts)
    for k in range(n_varying):
        spread = sizes[SPREAD, k]
        by_log_spread = 0.0
        for stratum in range(fractions.shape[1]):
            by_shares[k, stratum] = 1.0
        for matrix in range(len(triangles)):
            for j in range(k + 1):
                by_angles[matrix, k, j] = 0.0
        for column in range(n_levels):
            stratum = int(strata[column])
            matrix = min(stratum, 1)
            scale = spread * math.sqrt(fractions[k, stratum])
            for level in range(n_levels):
                row = int(sizes[PLACE, k]) * n_levels + level
                for j in range(k + 1):
                    place = column_of(by_root, column * n_varying + j)
                    slope = sum(by_root[row, place, lane] for lane in range(N_LANES))
                    slope *= contrasts[level, column] * scale
                    by_angles[matrix, k, j] += slope
                    by_log_spread += slope * triangles[matrix, k, j]
                    by_shares[k, stratum] += slope * triangles[matrix, k, j] / 2
        by_spread = by_log_spread / spread - spread / (SPREAD_SCALE * SPREAD_SCALE)
        rise = logistic(spreads[k])
        by_spreads[k] = by_spread * sizes[SOFTNESS, k] * rise + 1 - rise
        whole = sum(by_shares[k, stratum] for stratum in range(fractions.shape[1]))
        for stratum in range(fractions.shape[1]):
            by_shares[k, stratum] -= fractions[k, stratum] * whole
        for matrix in range(len(triangles)):
            along = n_varying + 2 * LKJ_SHAPE - 1
            for j in range(k + 1):
                along += by_angles[matrix, k, j] * triangles[matrix, k, j]
            shrink = triangles[matrix, k, k]
            for j in range(k):
                sinh = triangles[matrix, k, j] / shrink
                cosh = math.sqrt(1 + sinh * sinh)
                by_sinh = shrink * (by_angles[matrix, k, j] - along * triangles[matrix, k, j])
                by_angles[matrix, k, j] = by_sinh * cosh + sinh / cosh


def pull_back_regression(
    coefficients: Floats,
    ratios: Floats,
    scales: Floats,
    widths: Floats,
    lanes_of_coefficients: Floats,
    lanes_of_ratios: Floats,
    by_coefficients: Floats,
    by_ratios: Floats,
    total: Floats,
) -> None:
    """Adds up the lanes' slopes in the means' coefficients and the log ratios of SDs, with their
    priors'. Adds their log prior to `total`. `scales` are the coefficients' priors' SDs, and
    `widths` has the wide secant's weights and scales."""
    for k in range(coefficients.shape[1]):
        for column in range(len(coefficients)):
            standard = coefficients[column, k] / scales[column]
            total[0] -= 0.5 * standard * standard
            by_coefficients[column, k] = -standard / scales[column]
            for lane in range(N_LANES):
                by_coefficients[column, k] += lanes_of_coefficients[column, k, lane]
        for column in range(len(ratios)):
            ratio = ratios[column, k]
            scale = widths[1, column]
            narrow = (1 - widths[0, column]) * secant(ratio, NARROW_RATIO)
            wide = widths[0, column] * secant(ratio, scale)
            total[0] += math.log(narrow + wide)
            pull = narrow * (1 - 2 * logistic(2 * ratio / NARROW_RATIO)) / NARROW_RATIO
            pull += wide * (1 - 2 * logistic(2 * ratio / scale)) / scale
            by_ratios[column, k] = pull / (narrow + wide)
            for lane in range(N_LANES):
                by_ratios[column, k] += lanes_of_ratios[column, k, lane]


def mix(
    logits: Floats,
    log_weights: Floats,
    log_likelihoods: Floats,
    chance: Floats,
    shares: Floats,
    belonging: Floats,
    by_logits: Floats,
    total: Floats,
) -> None:
    """Each person follows one of the models, or else guesses. Which, is summed over and never
    drawn. Under a model that someone does not follow, their standard numbers stay standard normal
    (Carlin & Chib 1995). Their logits then wait where that model fits them best, so the sampler has
    no gap to cross between the models.

    `logits` are each model's among those who do not guess, and lastly that of guessing. Fills in
    everyone's `shares` and each person's `belonging`, and adds the log density to `total`."""
    n_models = len(log_weights)
    whole = sum(math.exp(logits[model]) for model in range(n_models))
    log_shares = np.zeros(n_models + 1)
    log_attentive = -softplus(logits[n_models])
    log_shares[n_models] = -softplus(-logits[n_models])
    total[0] += log_shares[n_models] + ATTENTIVE_COUNT * log_attentive
    for model in range(n_models):
        total[0] += logits[model] - math.log(whole)
        log_shares[model] = log_attentive + logits[model] - math.log(whole)
    counts = np.zeros(n_models + 1)
    for person in range(len(chance)):
        largest = log_shares[n_models] + chance[person]
        belonging[n_models, person] = largest
        for model in range(n_models):
            height = log_weights[model, person] + log_likelihoods[model, person]
            belonging[model, person] = log_shares[model] + height
            largest = max(largest, belonging[model, person])
        mass = 0.0
        for model in range(n_models + 1):
            belonging[model, person] = math.exp(belonging[model, person] - largest)
            mass += belonging[model, person]
        total[0] += largest + math.log(mass)
        for model in range(n_models + 1):
            belonging[model, person] /= mass
            counts[model] += belonging[model, person]
    for model in range(n_models + 1):
        shares[model] = math.exp(log_shares[model])
    n_attentive = len(chance) - counts[n_models]
    for model in range(n_models):
        share = math.exp(logits[model]) / whole
        by_logits[model] = 1 + counts[model] - share * (n_models + n_attentive)
    everyone = 1 + ATTENTIVE_COUNT + len(chance)
    by_logits[n_models] = 1 + counts[n_models] - shares[n_models] * everyone


KERNELS = [build_root, stretch, pull_back_stretch, pull_back_root, pull_back_regression, mix]
