"""A penalised logistic regression from embeddings to choice rates."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from cogsmith.data.problems import Targets
from cogsmith.tasks.layout import Floats

Penalty = Literal["ridge", "lasso"]

_RIDGE_PENALTIES = np.logspace(-1, 5, 19)
_LASSO_SHARES = np.logspace(-0.5, -3, 6)  # of the smallest penalty that keeps no predictor
_INNER_FOLDS = 3


@dataclass(frozen=True)
class Probe:
    coefficients: Floats  # on the features' own scale
    intercept: float
    penalty: float

    def predict(self, features: Floats) -> Floats:
        return np.asarray(expit(features @ self.coefficients + self.intercept))


def fit_probe(
    features: Floats, targets: Targets, kind: Penalty = "ridge", penalty: float | None = None
) -> Probe:
    """Scales the features and, unless one is given, picks the penalty, from these rows alone.

    It minimises the summed cross-entropy plus `penalty` times half the squared norm of the scaled
    coefficients (ridge) or times their absolute sum (lasso).
    """
    weights = targets.weights / targets.weights.mean()
    targets = Targets(targets.rates, weights, targets.groups)
    centre = np.average(features, axis=0, weights=weights)
    spread = np.sqrt(np.average((features - centre) ** 2, axis=0, weights=weights))
    spread[spread < 1e-6] = np.inf  # a constant column, such as the embedding of "1 now"
    fit = _fit_ridge if kind == "ridge" else _fit_lasso
    scaled = fit((features - centre) / spread, targets, penalty)
    coefficients = scaled.coefficients / spread
    return Probe(coefficients, float(scaled.intercept - centre @ coefficients), scaled.penalty)


def _fit_ridge(x: Floats, targets: Targets, penalty: float | None) -> Probe:
    """Works in the principal axes, where one decomposition serves every penalty and the fit."""
    rates, weights = targets.rates, targets.weights
    weighted = x * np.sqrt(weights)[:, None]
    wide = x.shape[1] > len(x)
    variances, vectors = np.linalg.eigh(weighted @ weighted.T if wide else weighted.T @ weighted)
    kept = variances > 1e-9 * max(variances[-1], 1)
    variances, vectors = variances[kept], vectors[:, kept]
    axes = weighted.T @ vectors / np.sqrt(variances) if wide else vectors
    scores = x @ axes
    mean_rate = float(np.clip(np.average(rates, weights=weights), 1e-3, 1 - 1e-3))
    curvature = mean_rate * (1 - mean_rate)
    if penalty is None:
        errors = _held_out_errors(scores, variances, targets, _RIDGE_PENALTIES / curvature)
        penalty = float(_RIDGE_PENALTIES[np.argmin(errors)])

    # Scaled by the curvature, the problem is nearly spherical and takes a dozen steps.
    penalties = np.append(np.full(len(variances), penalty), 0)
    steps = (curvature * np.append(variances, len(x)) + penalties) ** -0.5
    design = np.column_stack([scores, np.ones(len(x))])

    def objective(position: Floats) -> tuple[float, Floats]:
        beta = position * steps
        logits = design @ beta
        loss = weights @ (np.logaddexp(0, logits) - rates * logits) + penalties @ beta**2 / 2
        return loss, steps * (design.T @ (weights * (expit(logits) - rates)) + penalties * beta)

    start = np.append(np.zeros(len(variances)), logit(mean_rate)) / steps
    beta = steps * minimize(objective, start, jac=True, method="L-BFGS-B", tol=1e-12).x
    return Probe(axes @ beta[:-1], float(beta[-1]), penalty)


def _held_out_errors(
    scores: Floats, variances: Floats, targets: Targets, penalties: Floats
) -> Floats:
    """Leave-one-group-out error of the linearised probe at each penalty, in closed form."""
    root_weights = np.sqrt(targets.weights)
    design = np.column_stack([scores, np.ones(len(scores))]) * root_weights[:, None]
    rates = targets.rates * root_weights
    inverses = np.vstack(
        [1 / (variances[:, None] + penalties), np.full(len(penalties), 1 / len(scores))]
    )  # (axes, penalties)
    residuals = rates[:, None] - design @ (inverses * (design.T @ rates)[:, None])
    order = np.argsort(targets.groups, kind="stable")
    sizes = np.bincount(targets.groups)[targets.groups[order]]
    errors = np.zeros(len(penalties))
    for size in np.unique(sizes):
        rows = order[sizes == size].reshape(-1, size)  # (groups, size)
        blocks = design[rows]
        for index, inverse in enumerate(inverses.T):
            leverage = (blocks * inverse) @ blocks.transpose(0, 2, 1)  # (groups, size, size)
            held_out = np.linalg.solve(np.eye(size) - leverage, residuals[rows, index, None])
            errors[index] += (held_out**2).sum()
    return errors


def _fit_lasso(x: Floats, targets: Targets, penalty: float | None) -> Probe:
    if penalty is None:
        centred = targets.rates - np.average(targets.rates, weights=targets.weights)
        penalties = _LASSO_SHARES * max(np.abs(x.T @ (targets.weights * centred)).max(), 1e-6)
        folds = np.unique(targets.groups, return_inverse=True)[1] % _INNER_FOLDS
        errors = np.zeros(len(penalties))
        for fold in np.unique(folds):
            held = folds == fold
            for index, candidate in enumerate(penalties):
                probe = _fit_lasso(x[~held], targets[~held], candidate * (~held).mean())
                misses = probe.predict(x[held]) - targets.rates[held]
                errors[index] += targets.weights[held] @ misses**2
        penalty = float(penalties[np.argmin(errors)])

    from sklearn.linear_model import LogisticRegression

    # A rate is a weighted "B" and a weighted "A". The large intercept scale leaves it unpenalised.
    shares = np.append(targets.rates, 1 - targets.rates) * np.tile(targets.weights, 2)
    model = LogisticRegression(
        C=1 / penalty, l1_ratio=1, solver="liblinear", intercept_scaling=100, random_state=0
    )
    model.fit(np.vstack([x, x]), np.repeat([1, 0], len(x)), sample_weight=shares)
    return Probe(model.coef_[0], float(model.intercept_[0]), penalty)
