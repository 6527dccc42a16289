"""R-hat and effective sample sizes, by ranks (Vehtari et al. 2021), for many quantities at once.

They are ArviZ's figures. Its loop over quantities would take longer than the sampling.
"""

import numpy as np

from cogsmith.engine.bayes.prior import Floats

_CHUNK = 256  # quantities at a time


def diagnose(draws: Floats) -> Floats:
    """From (chains, draws, quantities): rows of R-hat, and of the bulk's and the tails' sizes."""
    chunks = [draws[..., first : first + _CHUNK] for first in range(0, draws.shape[2], _CHUNK)]
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.hstack([_diagnose(chunk) for chunk in chunks])


def _diagnose(draws: Floats) -> Floats:
    n_chains, n_draws, count = draws.shape
    halves = draws[:, : n_draws // 2 * 2].reshape(2 * n_chains, -1, count)
    values = np.ascontiguousarray(halves.transpose(2, 0, 1))
    scores = _normal_scores(values)
    folded = _normal_scores(np.abs(values - np.median(values, axis=(1, 2), keepdims=True)))
    ends = np.quantile(values, [0.05, 0.95], axis=(1, 2), keepdims=True)
    tails = np.minimum(*(_size((values <= end).astype(np.float32)) for end in ends))
    return np.array([np.maximum(_r_hat(scores), _r_hat(folded)), _size(scores), tails])


def _normal_scores(values: Floats) -> Floats:
    from scipy.special import ndtri

    flat = values.reshape(len(values), -1)
    n = flat.shape[1]
    scores = np.empty(flat.shape, np.float32)
    ordered = ndtri((np.arange(1, n + 1) - 3 / 8) / (n + 1 / 4))
    np.put_along_axis(scores, flat.argsort(axis=1), ordered, axis=1)
    return scores.reshape(values.shape)


def _variances(values: Floats) -> tuple[Floats, Floats]:
    """Within the chains, and in all."""
    n = values.shape[2]
    within = values.var(axis=2, ddof=1).mean(axis=1)
    return within, within * (n - 1) / n + values.mean(axis=2).var(axis=1, ddof=1)


def _r_hat(values: Floats) -> Floats:
    within, whole = _variances(values)
    return np.asarray(np.sqrt(whole / within))


def _size(values: Floats) -> Floats:
    """By Geyer's sums of pairs of autocorrelations, while they are positive and fall."""
    from scipy import fft

    _, n_chains, n = values.shape
    length = fft.next_fast_len(2 * n, real=True)
    spectrum = fft.rfft(values - values.mean(axis=2, keepdims=True), length)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    covariances = fft.irfft(power, length)[:, : n // 2 * 2] / n
    within, whole = _variances(values)
    correlations = 1 - (within[:, None] - covariances) / whole[:, None]
    correlations[:, 0] = 1
    pairs = np.minimum.accumulate(correlations[:, ::2] + correlations[:, 1::2], axis=1)
    n_positive = np.minimum((pairs > 0).sum(axis=1), pairs.shape[1] - 1)
    following = correlations[np.arange(len(values)), 2 * n_positive].clip(0)
    time = 2 * pairs.clip(0).sum(axis=1) - 1 + following
    return np.asarray(n_chains * n / np.maximum(time, 1 / np.log10(n_chains * n)))
