"""A penalised logistic regression from embeddings to choice rates, and its rows of the tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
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
    Row,
    cross_predict,
    cross_validate,
    over_seeds,
    score_held_out,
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
    """`layers` and `pairs` describe a second probe, beside the paper's."""

    penalty: Penalty = "ridge"
    layers: tuple[PositiveInt, ...] = ()  # from 1, read together; by default the last
    pairs: bool = False  # also reads B - A, and the differences of single outcomes

    @property
    def name(self) -> str:
        parts = [f"layers {'+'.join(map(str, self.layers))}"] if self.layers else []
        if self.pairs:
            parts.append("outcome pairs")
        return ", ".join(parts) or PAPERS_PROBE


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


def probe_learner(penalty: Penalty) -> Learner:
    return lambda features, targets: fit_probe(features, targets, penalty).predict


def regression_row(
    name: str, features: Floats, table: pd.DataFrame, folds: FoldSettings, penalty: Penalty
) -> Row:
    held_out = cross_validate(probe_learner(penalty), features, table, folds)
    return Row(name, held_out, _adjusted_r2(features, table))


def _adjusted_r2(features: Floats, table: pd.DataFrame) -> float | None:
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


def probe_rows(
    networks: Sequence[Floats], table: pd.DataFrame, settings: ProbeSettings, folds: FoldSettings
) -> Iterator[Row]:
    """From the embeddings of each seed's network. The paper's probe always comes first, and the
    last probe is also scored on the mean of the seeds' predictions."""
    readings = {PAPERS_PROBE: (3, tuple[int, ...]())}
    if settings.name != PAPERS_PROBE:
        readings[settings.name] = (networks[0].shape[1], settings.layers)
    for name, (n_sums, layers) in readings.items():
        predictions, adjusted = [], []
        for embeddings in networks:
            features = layer_features(embeddings[:, :n_sums], layers)
            learner = probe_learner(settings.penalty)
            predictions.append(cross_predict(learner, features, table, folds))
            adjusted.append(_adjusted_r2(features, table))
        scores = [score_held_out(predicted, table, folds) for predicted in predictions]
        known = [r2 for r2 in adjusted if r2 is not None]
        yield Row(name, over_seeds(scores), float(np.mean(known)) if known else None)
    if len(networks) > 1:
        pooled = score_held_out(np.mean(predictions, axis=0), table, folds)
        yield Row(f"{name}, {len(networks)} seeds pooled", pooled, None)
