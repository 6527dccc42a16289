"""Scores one way of predicting a dataset's rates: a row of the tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from cogsmith.data.problems import targets_in
from cogsmith.errors import CogsmithError
from cogsmith.fits.cross_validation import (
    FoldSettings,
    Learner,
    Score,
    cross_predict,
    cross_validate,
    over_seeds,
    score_held_out,
    squared_r,
)
from cogsmith.papers.arithmetic_gpt.probe import Penalty, fit_probe
from cogsmith.settings import Settings
from cogsmith.tasks.layout import Floats

PAPERS_PROBE = "final layer"
UNPENALISED = 1e-3  # only enough to settle directions that the data leave open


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
class Row:
    name: str
    score: Score
    in_sample: float | None  # adjusted for regressions; None where predictors outnumber problems


def probe_learner(penalty: Penalty) -> Learner:
    return lambda features, targets: fit_probe(features, targets, penalty).predict


def learner_row(
    name: str, learner: Learner, features: Floats, table: pd.DataFrame, folds: FoldSettings
) -> Row:
    targets = targets_in(table)
    in_sample = squared_r(learner(features, targets)(features), targets.rates)
    return Row(name, cross_validate(learner, features, table, folds), in_sample)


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
