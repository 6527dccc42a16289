"""Predicts choice rates for new problems by three methods, and gives the best one an interval."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from cogsmith.console import progress
from cogsmith.data.problems import DAYS_IN, Problem, problems_in, targets_in
from cogsmith.fits.cross_validation import FoldSettings, Row, cross_predict, score_held_out
from cogsmith.migrations.predictor import header_of_version_2
from cogsmith.papers.arithmetic_gpt import baselines
from cogsmith.papers.arithmetic_gpt.combined import (
    COMBINED,
    THEORY,
    WITHOUT_EMBEDDINGS,
    Combined,
    combined_learner,
    fit_combined,
    has_delays,
    material_from,
    theory_learner,
)
from cogsmith.papers.arithmetic_gpt.embeddings import probe_features
from cogsmith.papers.arithmetic_gpt.network.gpt import GPT
from cogsmith.papers.arithmetic_gpt.network.weights import network_from, read_tensors, write_tensors
from cogsmith.papers.arithmetic_gpt.probe import Probe, ProbeSettings, fit_probe, probe_learner
from cogsmith.tasks.layout import Floats

LEVEL = 0.9  # of the conformal intervals, which the errors on held-out problems size
THIRDS = ("lowest third", "middle third", "highest third")


@dataclass(frozen=True)
class Predictor:
    trained_on: str
    model: GPT
    reading: ProbeSettings
    probe: Probe
    forest: baselines.Forest
    combined: Combined | None  # version 1 has none
    # By method: the cross-validated "rmse" and "r2", and the intervals' "reach".
    errors: dict[str, dict[str, float]]
    ranges: dict[str, list[float]]

    @property
    def best(self) -> str:
        return min(self.errors, key=lambda method: self.errors[method]["rmse"])

    def predict(self, table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
        """The share choosing B, and notes on what was changed to fit the network."""
        problems = problems_in(table)
        embedded, notes = probe_features(self.model, problems, self.reading)
        described = baselines.derived_features(problems)
        rates = {"trees": self.forest.predict(described), "probe": self.probe.predict(embedded)}
        if self.combined:
            rates[COMBINED] = self.combined.predict(problems, described, embedded)
        rate = rates[self.best]
        low, high = _interval(rate, self.errors[self.best]["reach"])
        columns = {"rate": rate, "low": low, "high": high, "best": self.best}
        for method, predicted in rates.items():
            columns |= {method: predicted, f"{method}_rmse": self.errors[method]["rmse"]}
        columns |= {"trained_on": self.trained_on, "warning": self._warnings(problems)}
        return pd.DataFrame(columns), notes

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


@dataclass(frozen=True)
class Assessment:
    rows: list[Row]  # the combined method, and its parts
    coverage: dict[str, float]  # of the best method's intervals


def fit_predictor(
    model: GPT,
    name: str,
    table: pd.DataFrame,
    related: pd.DataFrame,
    settings: ProbeSettings,
    folds: FoldSettings,
) -> tuple[Predictor, Assessment]:
    """Only the combined method learns from `related`, which `related_problems` gives."""
    joined = pd.concat([table.assign(source=""), related], ignore_index=True)
    material = material_from(joined, probe_features(model, problems_in(joined), settings)[0])
    rows, targets = np.arange(len(table)), targets_in(table)
    described, embedded = material.described[rows], material.embedded[rows]
    learners = {
        "trees": (baselines.trees_learner, described),
        "probe": (probe_learner(settings.penalty), embedded),
        COMBINED: (combined_learner(material), rows),
        WITHOUT_EMBEDDINGS: (combined_learner(material.without_embeddings()), rows),
    }
    if not has_delays(table):
        learners[THEORY] = (theory_learner(material), rows)
    held_out = {}
    for method, (learner, features) in progress("cross-validating", learners.items(), leave=False):
        held_out[method] = cross_predict(learner, features, table, folds)
    scores = {method: score_held_out(x, table, folds) for method, x in held_out.items()}
    errors = {
        method: {
            "rmse": scores[method].mse ** 0.5,
            "r2": scores[method].r2,
            "reach": calibrate(held_out[method], targets.rates),
        }
        for method in ("trees", "probe", COMBINED)
    }
    predictor = Predictor(
        name,
        model,
        settings,
        fit_probe(embedded, targets, settings.penalty),
        baselines.fit_forest(described, targets),
        fit_combined(material, rows),
        errors,
        _measures(problems_in(table)).agg(["min", "max"]).astype(float).to_dict("list"),
    )
    parts = [Row(x, scores[x], None) for x in (THEORY, WITHOUT_EMBEDDINGS, COMBINED) if x in scores]
    covered = coverage(held_out[predictor.best], targets.rates, folds.of(table))
    return predictor, Assessment(parts, covered)


def calibrate(predicted: Floats, rates: Floats) -> float:
    """How many binomial spreads an interval must reach to hold LEVEL of new rates."""
    misses = np.sort(np.abs(rates - predicted) / _spread(predicted))
    return float(misses[min(len(misses), math.ceil(LEVEL * (len(misses) + 1))) - 1])


def _interval(predicted: Floats, reach: float) -> tuple[Floats, Floats]:
    half = reach * _spread(predicted)
    return np.clip(predicted - half, 0, 1), np.clip(predicted + half, 0, 1)


def coverage(predicted: Floats, rates: Floats, folds: NDArray[np.int64]) -> dict[str, float]:
    """The share of rates inside intervals that were calibrated on the other folds: of all problems,
    and by their predicted rate. Also the intervals' mean width."""
    low, high = np.empty((2, len(rates)))
    for fold in np.unique(folds):
        held = folds == fold
        reach = calibrate(predicted[~held], rates[~held])
        low[held], high[held] = _interval(predicted[held], reach)
    inside = (low <= rates) & (rates <= high)
    thirds = np.array_split(inside[np.argsort(predicted, kind="stable")], len(THIRDS))
    shares = {name: float(part.mean()) for name, part in zip(THIRDS, thirds, strict=True)}
    return {"all": float(inside.mean()), **shares, "width": float((high - low).mean())}


def _spread(predicted: Floats) -> Floats:
    shares = np.clip(predicted, 0.05, 0.95)  # a predicted 0 or 1 is not certain
    return np.sqrt(shares * (1 - shares))


def save_predictor(path: Path, predictor: Predictor) -> None:
    """As one safetensors file, so that opening it unpickles nothing."""
    parts = {"probe": vars(predictor.probe), "forest": vars(predictor.forest)}
    if combined := predictor.combined:
        parts["combined"] = {"theories": combined.theories, "axes": combined.axes}
        parts["combined_forest"] = vars(combined.forest)
    tensors = {f"gpt.{name}": weight for name, weight in predictor.model.state_dict().items()}
    for part, arrays in parts.items():
        tensors |= {f"{part}.{name}": torch.tensor(np.array(x)) for name, x in arrays.items()}
    about = {name: getattr(predictor, name) for name in ("trained_on", "errors", "ranges")}
    about |= predictor.reading.model_dump(include={"layers", "pairs"})
    about["network"] = predictor.model.settings.model_dump()
    write_tensors(path, "predictor", tensors, about)


def load_predictor(path: Path) -> Predictor:
    tensors, about = read_tensors(path, "predictor")
    about = header_of_version_2(about)

    def part(prefix: str) -> dict[str, Any]:
        return {n.removeprefix(prefix): x for n, x in tensors.items() if n.startswith(prefix)}

    def arrays(prefix: str) -> dict[str, Any]:
        return {name: x.numpy() for name, x in part(prefix).items()}

    combined = None
    if arrays("combined."):
        combined = Combined(
            **arrays("combined."), forest=baselines.Forest(**arrays("combined_forest."))
        )
    return Predictor(
        about["trained_on"],
        network_from(part("gpt."), about["network"], path),
        ProbeSettings(layers=about["layers"], pairs=about["pairs"]),
        Probe(**arrays("probe.")),
        baselines.Forest(**arrays("forest.")),
        combined,
        about["errors"],
        about["ranges"],
    )
