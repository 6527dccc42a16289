"""A penalised logistic regression from embeddings to choice rates, and its rows of the tables."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import PositiveInt
from scipy.optimize import minimize
from scipy.special import expit, logit

from cogsmith.data.problems import Targets, targets_in
from cogsmith.errors import CogsmithError
from cogsmith.fits.cross_validation import (
    FoldSettings,
    Learner,
    Predict,
    Row,
    cross_predict,
    cross_validate,
    squared_r,
)
from cogsmith.settings import Settings
from cogsmith.tasks.layout import Floats

Penalty = Literal["ridge", "lasso"]

PAPERS_PROBE = "final layer"
UNPENALISED = 1e-3  # only enough to settle directions that the data leave open
_RIDGE_PENALTIES = np.logspace(-1, 5, 19)
_LASSO_SHARES = np.logspace(-0.5, -3, 6)  # of the smallest penalty that keeps no predictor
_INNER_FOLDS = 3


class ProbeSettings(Settings):
    """`layers`, `pairs` and `mirrored` describe a second probe, beside the paper's."""

    penalty: Penalty = "ridge"
    layers: tuple[PositiveInt, ...] = ()  # from 1, read together; by default the last
    pairs: bool = False  # also reads B - A, and the differences of single outcomes
    mirrored: bool = False  # reads only what changes when the options are swapped

    @property
    def name(self) -> str:
        parts = [f"layers {'+'.join(map(str, self.layers))}"] if self.layers else []
        if self.pairs:
            parts.append("outcome pairs")
        if self.mirrored:
            parts.append("mirrored")
        return ", ".join(parts) or PAPERS_PROBE


@dataclass(frozen=True)
class Probe:
    coefficients: Floats  # on the features' own scale
    intercept: float
    penalty: float
    error: float = math.nan  # squared, on rows that it held out to pick the penalty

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
    intercept = float(scaled.intercept - centre @ coefficients)
    return replace(scaled, coefficients=coefficients, intercept=intercept)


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
    curvature, errors = mean_rate * (1 - mean_rate), np.array([math.nan])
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
    return Probe(axes @ beta[:-1], float(beta[-1]), penalty, errors.min() / len(x))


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
        products = ((blocks * blocks[:, [i]]).reshape(rows.size, -1) for i in range(size))
        leverage = np.stack([(x @ inverses).reshape(*rows.shape, -1) for x in products], axis=1)
        left = np.eye(size) - leverage.transpose(0, 3, 1, 2)  # (groups, penalties, size, size)
        held_out = np.linalg.solve(left, residuals[rows].mT[..., None])
        errors += (held_out**2).sum(axis=(0, 2, 3))
    return errors


def _fit_lasso(x: Floats, targets: Targets, penalty: float | None) -> Probe:
    errors = np.array([math.nan])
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
    return Probe(model.coef_[0], float(model.intercept_[0]), penalty, errors.min() / len(x))


def probe_learner(penalty: Penalty) -> Learner:
    return lambda features, targets: fit_probe(features, targets, penalty).predict


@dataclass(frozen=True)
class Candidate:
    """One of several checkpoints, as cross-validated."""

    predicted: Floats  # each problem's rate, from the other folds
    errors: Floats  # for each fold, of the probe that predicts it; its own rates have no say


def cross_candidate(
    features: Floats, table: pd.DataFrame, folds: FoldSettings, penalty: Penalty
) -> Candidate:
    errors = []

    def learner(training: Floats, targets: Targets) -> Predict:
        probe = fit_probe(training, targets, penalty)
        errors.append(probe.error)
        return probe.predict

    predicted = cross_predict(learner, features, table, folds)
    return Candidate(predicted, np.array(errors))


def by_best(candidates: Sequence[Candidate], table: pd.DataFrame, folds: FoldSettings) -> Floats:
    """Each fold is predicted by the candidate that does best on the other folds."""
    chosen = np.argmin([candidate.errors for candidate in candidates], axis=0)[folds.of(table)]
    return np.array([candidate.predicted for candidate in candidates])[chosen, range(len(table))]


def best_of(candidates: Sequence[Candidate]) -> int:
    """The one to keep. Its own score would flatter it, so report that of `by_best`."""
    return int(np.argmin([candidate.errors.mean() for candidate in candidates]))


def regression_row(
    name: str, features: Floats, table: pd.DataFrame, folds: FoldSettings, penalty: Penalty
) -> Row:
    held_out = cross_validate(probe_learner(penalty), features, table, folds)
    return Row(name, held_out, adjusted_r2(features, table))


def adjusted_r2(features: Floats, table: pd.DataFrame) -> float | None:
    targets = targets_in(table)
    n, varying = len(features), features[:, features.std(axis=0) > 1e-6]
    if varying.shape[1] >= n - 1:
        return None
    # Columns that repeat others explain nothing more, so they are not charged.
    scaled = (varying - varying.mean(axis=0)) / varying.std(axis=0)
    n_predictors = int(np.linalg.matrix_rank(scaled.T @ scaled, rtol=1e-9, hermitian=True))
    fitted = fit_probe(features, targets, penalty=UNPENALISED).predict(features)
    unexplained = 1 - squared_r(fitted, targets.rates)
    return 1 - unexplained * (n - 1) / (n - n_predictors - 1)


def layer_features(embeddings: Floats, layers: Sequence[int] = ()) -> Floats:
    """Every sum's state in these layers, or the last, from (problems, sums, layers, hidden)."""
    n_layers = embeddings.shape[2]
    if max(layers, default=0) > n_layers:
        raise CogsmithError(f"The probe reads layer {max(layers)}, and the model has {n_layers}.")
    chosen = [layer - 1 for layer in layers or [n_layers]]
    return embeddings[:, :, chosen].reshape(len(embeddings), -1).astype(float)
