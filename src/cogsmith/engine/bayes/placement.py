"""Places each person's logits, given the population, from numbers that are nearly standard normal.

A person's logits are `mean + A v`, where `v` is standard normal in the population. Their site is a
normal curve near their likelihood, with curvature `J` and slope `h` at zero. Were it exact, `v`
would have the precision `I + A'JA = RR'`, and `z` in `v = T'(T A'(h - J mean) + z)`, where `T` is
the inverse of `R`, would be standard normal whatever the population. So the sampler moves in `z`,
and meets no funnel, whether someone's data say much or little. A poor site only costs time.

`place` and `pull_back` are kernels, in the plain Python that the sandbox translates.
"""

from typing import Annotated

import numpy as np

from cogsmith.engine.bayes.prior import Floats

# The rows of `kept`: what `place` leaves for `pull_back`, and then room for the latter's own.
SCALE, PULL, SHIFT, STANDARD, BY_W, BY_B = range(6)
N_KEPT = 6

N_LANES = 8  # people lie side by side, so that one instruction serves eight of them
Lanes = Annotated[Floats, "lanes"]  # the first axis counts eights of people, and the last is eight


def in_lanes(values: Floats) -> Floats:
    """From a row for each person. The last eight is filled with zeros."""
    n_eights = -(-len(values) // N_LANES)
    padded = np.zeros((n_eights * N_LANES, *values.shape[1:]))
    padded[: len(values)] = values
    return np.moveaxis(padded.reshape(n_eights, N_LANES, *values.shape[1:]), 1, -1).copy()


def places_in_lanes(n_people: int, width: int) -> Floats:
    """Where each number of a row for each person lies, in the flat array that `in_lanes` makes."""
    person, column = np.indices((n_people, width))
    return ((person // N_LANES * width + column) * N_LANES + person % N_LANES).ravel()


def place(
    coefficients: Floats,
    ratios: Floats,
    root: Floats,
    design: Lanes,
    groups: Lanes,
    curvature: Lanes,
    slope: Lanes,
    z: Lanes,
    kept: Lanes,
    own_root: Lanes,
    bent: Lanes,
    inverse: Lanes,
    logits: Lanes,
    log_weights: Lanes,
) -> None:
    """A log weight is the population's density of those logits over the standard density of z."""
    n_logits = len(root)
    size = root.shape[1]
    n_levels = design.shape[1]
    width = len(coefficients)
    for n in range(len(z)):
        for k in range(coefficients.shape[1]):
            for level in range(n_levels):
                d = k * n_levels + level
                logits[n, d] = sum(design[n, level, c] * coefficients[c, k] for c in range(width))
                log_scale = sum(groups[n, level, c] * ratios[c, k] for c in range(len(ratios)))
                kept[n, SCALE, d] = 1.0
                if len(ratios):
                    kept[n, SCALE, d] = np.exp(log_scale)
                for j in range(size):
                    own_root[n, j, d] = kept[n, SCALE, d] * root[d, j]
        for d in range(n_logits):
            fall = sum(curvature[n, d, e] * logits[n, e] for e in range(n_logits))
            kept[n, PULL, d] = slope[n, d] - fall
            for j in range(size):
                bent[n, j, d] = sum(curvature[n, d, e] * own_root[n, j, e] for e in range(n_logits))
        determinant = 1.0
        for i in range(size):
            # Row i of R goes above the diagonal, where T has nothing, and then gives T's row.
            for j in range(i + 1):
                entry = sum(own_root[n, i, d] * bent[n, j, d] for d in range(n_logits))
                for m in range(j):
                    entry -= inverse[n, m, i] * inverse[n, m, j]
                if j < i:
                    inverse[n, j, i] = entry * inverse[n, j, j]
                else:
                    inverse[n, i, i] = 1 / np.sqrt(1 + entry)
            for j in range(i):
                entry = sum(inverse[n, m, i] * inverse[n, m, j] for m in range(j, i))
                inverse[n, i, j] = -entry * inverse[n, i, i]
            determinant *= inverse[n, i, i]
            kept[n, BY_B, i] = sum(own_root[n, i, d] * kept[n, PULL, d] for d in range(n_logits))
            kept[n, SHIFT, i] = sum(inverse[n, i, j] * kept[n, BY_B, j] for j in range(i + 1))
        squares = 0.0
        for j in range(size):
            v = sum(inverse[n, m, j] * (kept[n, SHIFT, m] + z[n, m]) for m in range(j, size))
            kept[n, STANDARD, j] = v
            squares += z[n, j] * z[n, j] - v * v
            for d in range(n_logits):
                logits[n, d] += own_root[n, j, d] * v
        log_weights[n] = np.log(determinant) + squares / 2


def pull_back(
    design: Lanes,
    groups: Lanes,
    z: Lanes,
    kept: Lanes,
    own_root: Lanes,
    bent: Lanes,
    inverse: Lanes,
    by_logits: Lanes,
    belonging: Lanes,
    work: Lanes,
    by_z: Lanes,
    by_coefficients: Lanes,
    by_ratios: Lanes,
    by_root: Lanes,
) -> None:
    """From the slopes of each log likelihood to those of the whole density. `belonging` is the
    chance that the person follows this model. The last three are added to, lane by lane."""
    n_logits = len(by_root)
    size = by_root.shape[1]
    n_levels = design.shape[1]
    for n in range(len(z)):
        for i in range(size):
            by_v = sum(own_root[n, i, d] * by_logits[n, d] for d in range(n_logits))
            kept[n, BY_B, i] = by_v - kept[n, STANDARD, i]
            by_w = sum(inverse[n, i, j] * kept[n, BY_B, j] for j in range(i + 1))
            kept[n, BY_W, i] = by_w
            by_z[n, i] = belonging[n] * (by_w + z[n, i]) - z[n, i]
            # Twice the slope in the precision is T' S T, and this is S.
            for j in range(i + 1):
                entry = (kept[n, SHIFT, i] + z[n, i]) * kept[n, BY_W, j]
                entry = -(entry + by_w * kept[n, SHIFT, j] + (i == j))
                work[0, i, j] = entry
                work[0, j, i] = entry
        for j in range(size):
            kept[n, BY_B, j] = sum(inverse[n, m, j] * kept[n, BY_W, m] for m in range(j, size))
            for i in range(size):
                work[1, j, i] = sum(work[0, i, m] * inverse[n, m, j] for m in range(j, size))
        for i in range(size):
            for j in range(i + 1):
                entry = sum(inverse[n, m, i] * work[1, j, m] for m in range(i, size))
                work[0, i, j] = entry
                work[0, j, i] = entry
        for k in range(by_coefficients.shape[1]):
            for level in range(n_levels):
                d = k * n_levels + level
                by_mean = 0.0
                by_log_scale = 0.0
                for j in range(size):
                    by_mean -= bent[n, j, d] * kept[n, BY_B, j]
                    total = by_logits[n, d] * kept[n, STANDARD, j]
                    total += kept[n, PULL, d] * kept[n, BY_B, j]
                    for i in range(size):
                        total += bent[n, i, d] * work[0, j, i]
                    total *= belonging[n]
                    by_root[d, j] += total * kept[n, SCALE, d]
                    by_log_scale += total * own_root[n, j, d]
                by_mean = belonging[n] * (by_mean + by_logits[n, d])
                for column in range(len(by_coefficients)):
                    by_coefficients[column, k] += design[n, level, column] * by_mean
                for column in range(len(by_ratios)):
                    by_ratios[column, k] += groups[n, level, column] * by_log_scale


KERNELS = [place, pull_back]
