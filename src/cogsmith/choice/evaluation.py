"""Scores one way of predicting a dataset's rates: a row of the tables."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeInt, PositiveInt

from cogsmith.choice.probe import Floats, Penalty, fit_probe
from cogsmith.choice.scoring import (
    Learner,
    Score,
    assign_folds,
    held_out_predictions,
    score,
    squared_r,
    targets_in,
)
from cogsmith.errors import CogsmithError
from cogsmith.settings import Settings

UNPENALISED = 1e-3  # only enough to settle directions that the data leave open


class FoldSettings(Settings):
    count: int = Field(default=10, ge=2)
    seed: NonNegativeInt = 0


class ProbeSettings(Settings):
    penalty: Penalty = "ridge"
    layers: tuple[PositiveInt, ...] = ()  # from 1; a second probe that reads these together


@dataclass(frozen=True)
class Row:
    name: str
    score: Score
    in_sample: float | None  # adjusted for regressions; None where predictors outnumber problems

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> "Row":
        return cls(values["name"], Score(**values["score"]), values["in_sample"])


def cross_validate(
    learner: Learner, features: Floats, table: pd.DataFrame, folds: FoldSettings
) -> Score:
    targets = targets_in(table)
    if np.ptp(targets.rates) == 0:
        raise CogsmithError("Every problem has the same rate, so there is nothing to explain.")
    assigned = assign_folds(targets, folds.count, folds.seed)
    return score(
        held_out_predictions(learner, features, targets, assigned), targets.rates, assigned
    )


def learner_row(
    name: str, learner: Learner, features: Floats, table: pd.DataFrame, folds: FoldSettings
) -> Row:
    targets = targets_in(table)
    fitted = learner(features, targets)(features)
    return Row(
        name, cross_validate(learner, features, table, folds), squared_r(fitted, targets.rates)
    )


def regression_row(
    name: str,
    features: Floats,
    table: pd.DataFrame,
    folds: FoldSettings,
    penalty: Penalty = "ridge",
) -> Row:
    targets = targets_in(table)
    held_out = cross_validate(lambda x, t: fit_probe(x, t, penalty).predict, features, table, folds)
    n, n_predictors = len(features), int((features.std(axis=0) > 1e-6).sum())
    if n_predictors >= n - 1:
        return Row(name, held_out, None)
    fitted = fit_probe(features, targets, penalty=UNPENALISED).predict(features)
    unexplained = 1 - squared_r(fitted, targets.rates)
    return Row(name, held_out, 1 - unexplained * (n - 1) / (n - n_predictors - 1))


def layer_features(embeddings: Floats, layers: Sequence[int] = ()) -> Floats:
    """e_A, e_B and e_(A-B) of these layers, or the last, from (problems, 3, layers, hidden)."""
    n_layers = embeddings.shape[2]
    if max(layers, default=0) > n_layers:
        raise CogsmithError(f"The probe reads layer {max(layers)}, and the model has {n_layers}.")
    chosen = [layer - 1 for layer in layers or [n_layers]]
    return embeddings[:, :, chosen].reshape(len(embeddings), -1).astype(float)


def probe_rows(
    embeddings: Floats, table: pd.DataFrame, settings: ProbeSettings, folds: FoldSettings
) -> Iterator[Row]:
    """The paper's final-layer probe always comes first."""
    readings: dict[str, tuple[int, ...]] = {"final layer": ()}
    if settings.layers:
        readings[f"layers {'+'.join(map(str, settings.layers))}"] = settings.layers
    for name, layers in readings.items():
        features = layer_features(embeddings, layers)
        yield regression_row(name, features, table, folds, settings.penalty)
