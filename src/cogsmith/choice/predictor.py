"""Predicts choice rates for new problems, by the embedding probe and by the trees."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from cogsmith.arithmetic.gpt import GPT
from cogsmith.arithmetic.weights import network_from, read_tensors, write_tensors
from cogsmith.choice.baselines import trees_learner
from cogsmith.choice.embedding import embed_problems
from cogsmith.choice.evaluation import FoldSettings, ProbeSettings, cross_validate, layer_features
from cogsmith.choice.features import derived_features
from cogsmith.choice.probe import Probe, fit_probe
from cogsmith.choice.problems import Problem, problems_in
from cogsmith.choice.scoring import targets_in
from cogsmith.choice.trees import Forest, fit_forest
from cogsmith.datasets.choice_table import DAYS_IN


@dataclass(frozen=True)
class Predictor:
    trained_on: str
    model: GPT
    layers: tuple[int, ...]
    probe: Probe
    forest: Forest
    errors: dict[str, dict[str, float]]  # cross-validated "rmse" and "r2" of "probe" and "trees"
    ranges: dict[str, list[float]]

    def predict(self, table: pd.DataFrame) -> pd.DataFrame:
        """The share choosing B by each method, with its error and any warning."""
        problems = problems_in(table)
        embeddings, notes = embed_problems(self.model, problems)
        rates = {
            "trees": self.forest.predict(derived_features(problems)),
            "probe": self.probe.predict(layer_features(embeddings, self.layers)),
        }
        best = min(rates, key=lambda method: self.errors[method]["rmse"])
        columns: dict[str, Any] = {"best": best}
        for method, predicted in rates.items():
            columns |= {method: predicted, f"{method}_rmse": self.errors[method]["rmse"]}
        result = pd.DataFrame({**columns, "warning": self._warnings(problems)})
        result.attrs["notes"] = notes
        return result

    def _warnings(self, problems: Sequence[Problem]) -> list[str]:
        warnings = []
        for _, measures in _measures(problems).iterrows():
            outside = [
                f"{name} {measures[name]:g} is outside the training range, {low:g} to {high:g}"
                for name, (low, high) in self.ranges.items()
                if not low - 1e-9 <= measures[name] <= high + 1e-9
            ]
            warnings.append("; ".join(outside))
        return warnings


def _measures(problems: Sequence[Problem]) -> pd.DataFrame:
    """Each option on its own, since most datasets always put the same kind of option first."""
    rows = []
    for problem in problems:
        row = {"correlation": problem.correlation, "feedback": float(problem.feedback)}
        for side, option in (("A", problem.a), ("B", problem.b)):
            row |= {
                f"{side}'s highest outcome": option.outcomes[0],
                f"{side}'s lowest outcome": option.outcomes[-1],
                f"{side}'s number of outcomes": len(option.outcomes),
                f"{side}'s smallest probability": min(option.probabilities),
                f"{side}'s delay in days": option.delay * DAYS_IN[problem.unit],
                f"{side}'s ambiguity": float(option.ambiguous),
            }
        rows.append(row)
    return pd.DataFrame(rows)


def fit_predictor(
    model: GPT, table: pd.DataFrame, name: str, settings: ProbeSettings, folds: FoldSettings
) -> Predictor:
    problems, targets = problems_in(table), targets_in(table)
    embedded = layer_features(embed_problems(model, problems)[0], settings.layers)
    described = derived_features(problems)
    scores = {
        "probe": cross_validate(
            lambda x, t: fit_probe(x, t, settings.penalty).predict, embedded, table, folds
        ),
        "trees": cross_validate(trees_learner, described, table, folds),
    }
    return Predictor(
        name,
        model,
        settings.layers,
        fit_probe(embedded, targets, settings.penalty),
        fit_forest(described, targets),
        {method: {"rmse": score.mse**0.5, "r2": score.r2} for method, score in scores.items()},
        _measures(problems).agg(["min", "max"]).astype(float).to_dict("list"),
    )


def save_predictor(path: Path, predictor: Predictor) -> None:
    tensors = {f"gpt.{name}": weight for name, weight in predictor.model.state_dict().items()}
    for part in ("probe", "forest"):
        arrays = vars(getattr(predictor, part))
        tensors |= {f"{part}.{name}": torch.tensor(np.asarray(x)) for name, x in arrays.items()}
    about = {
        name: getattr(predictor, name) for name in ("trained_on", "layers", "errors", "ranges")
    }
    write_tensors(
        path, "predictor", tensors, {**about, "network": predictor.model.settings.model_dump()}
    )


def load_predictor(path: Path) -> Predictor:
    tensors, about = read_tensors(path, "predictor")

    def part(prefix: str) -> dict[str, Any]:
        return {n.removeprefix(prefix): x for n, x in tensors.items() if n.startswith(prefix)}

    return Predictor(
        about["trained_on"],
        network_from(part("gpt."), about["network"], path),
        tuple(about["layers"]),
        Probe(**{name: x.numpy() for name, x in part("probe.").items()}),
        Forest(**{name: x.numpy() for name, x in part("forest.").items()}),
        about["errors"],
        about["ranges"],
    )
