"""Predictors of versions 1 and 2. Their trees cannot be refitted, so they predict as they did."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cogsmith.data.problems import DAYS_IN, Problem, problems_in
from cogsmith.errors import CogsmithError
from cogsmith.papers.arithmetic_gpt.baselines import Forest, derived_features
from cogsmith.papers.arithmetic_gpt.embeddings import probe_features
from cogsmith.papers.arithmetic_gpt.network.gpt import GPT
from cogsmith.papers.arithmetic_gpt.prediction.intervals import interval
from cogsmith.papers.arithmetic_gpt.probe import Probe, ProbeSettings
from cogsmith.papers.arithmetic_gpt.theories import gambles_in, predict_discovered
from cogsmith.tasks.layout import Floats


@dataclass(frozen=True)
class _Combined:
    theories: Floats  # a row for each dataset, the predicted one first; none for delays
    axes: Floats  # principal axes of the embeddings
    forest: Forest

    def predict(self, problems: Sequence[Problem], described: Floats, embedded: Floats) -> Floats:
        rates = [predict_discovered(theory, gambles_in(problems)) for theory in self.theories]
        dataset = np.zeros(len(problems))
        features = np.column_stack([described, embedded @ self.axes, dataset, *rates])
        return np.clip((rates[0] if rates else 0) + self.forest.predict(features), 0, 1)


@dataclass(frozen=True)
class EarlierPredictor:
    about: dict[str, Any]
    combined: _Combined | None  # version 1 has none, and calibrated no intervals
    model: GPT
    probe: Probe
    forest: Forest

    def predict(
        self, table: pd.DataFrame, people: str | None = None
    ) -> tuple[pd.DataFrame, list[str]]:
        problems, errors, dataset = (
            problems_in(table),
            self.about["errors"],
            self.about["trained_on"],
        )
        if people not in (None, dataset, "all"):  # it knows no others
            raise CogsmithError(
                f"This predictor is from an earlier cogsmith, and knows only the people of "
                f"{dataset}. Run the study again for a new one."
            )
        reading = ProbeSettings(layers=self.about["layers"], pairs=self.about.get("pairs", False))
        embedded, notes = probe_features(self.model, problems, reading)
        described = derived_features(problems)
        rates = {"trees": self.forest.predict(described), "probe": self.probe.predict(embedded)}
        if self.combined:
            rates["combined"] = self.combined.predict(problems, described, embedded)
        best = min(errors, key=lambda method: errors[method]["rmse"])
        rate, low, high = interval(rates[best][:, None], [errors[best].get("reach", math.nan)])
        columns = {"rate": rate, "low": low, "high": high, "best": best}
        for method, predicted in rates.items():
            columns |= {method: predicted, f"{method}_rmse": errors[method]["rmse"]}
        columns |= {"trained_on": dataset, "warning": list(map(self._warning, problems))}
        return pd.DataFrame(columns), notes

    def _warning(self, problem: Problem) -> str:
        """Each option has its own ranges, since these trees tell A from B."""
        measures = {"correlation": problem.correlation, "feedback": float(problem.feedback)}
        for side, option in (("A", problem.a), ("B", problem.b)):
            measures |= {
                f"{side}'s highest outcome": option.outcomes[0],
                f"{side}'s lowest outcome": option.outcomes[-1],
                f"{side}'s number of outcomes": len(option.outcomes),
                f"{side}'s smallest probability": min(option.probabilities),
                f"{side}'s delay in days": option.delay * DAYS_IN[problem.unit],
                f"{side}'s ambiguity": float(option.ambiguous),
            }
        return "; ".join(
            f"{name} {measures[name]:g} is outside the training range, {low:g} to {high:g}"
            for name, (low, high) in self.about["ranges"].items()
            if not low - 1e-9 <= measures[name] <= high + 1e-9
        )


def earlier_predictor(
    single: dict[str, Any], arrays: Callable[[str], dict[str, Any]], about: dict[str, Any]
) -> EarlierPredictor:
    """`single` has the network, the probe and the trees, and `arrays` gives any other part."""
    combined = None
    if arrays("combined"):
        combined = _Combined(**arrays("combined"), forest=Forest(**arrays("combined_forest")))
    return EarlierPredictor(about, combined, **single)
