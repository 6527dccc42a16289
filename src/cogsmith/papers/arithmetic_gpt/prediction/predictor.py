"""A fitted predictor of choice rates: what it says of new problems, and its file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from cogsmith.data.problems import Problem, problems_in
from cogsmith.errors import CogsmithError
from cogsmith.migrations.predictor import EarlierPredictor, earlier_predictor
from cogsmith.papers.arithmetic_gpt.baselines import Forest, derived_features
from cogsmith.papers.arithmetic_gpt.embeddings import probe_features
from cogsmith.papers.arithmetic_gpt.network.gpt import GPT
from cogsmith.papers.arithmetic_gpt.network.weights import (
    network_from,
    part_of,
    read_tensors,
    write_tensors,
)
from cogsmith.papers.arithmetic_gpt.prediction import intervals
from cogsmith.papers.arithmetic_gpt.prediction.combined import COMBINED, Combined, Regression
from cogsmith.papers.arithmetic_gpt.prediction.intervals import Familiar, Ranges
from cogsmith.papers.arithmetic_gpt.prediction.offers import offers_in
from cogsmith.papers.arithmetic_gpt.probe import Probe, ProbeSettings
from cogsmith.tasks.layout import Floats

EVERYONE = "all"  # as a choice of people: those of every dataset, with each dataset counting alike
_IN_HEADER = ("trained_on", "errors", "reaches", "ranges")


@dataclass(frozen=True)
class Predictor:
    trained_on: str
    model: GPT
    reading: ProbeSettings
    probe: Probe
    forest: Forest
    combined: Combined
    familiar: Familiar
    # By method, on that dataset: the cross-validated "rmse" and "r2", and the intervals' "reach".
    errors: dict[str, dict[str, float]]
    # By people, with that dataset's first. The ranges have EVERYONE's too.
    reaches: dict[str, float]  # of the combined method
    ranges: dict[str, Ranges]

    @property
    def best(self) -> str:
        return min(self.errors, key=lambda method: self.errors[method]["rmse"])

    def predict(
        self, table: pd.DataFrame, people: str | None = None
    ) -> tuple[pd.DataFrame, list[str]]:
        """The share choosing B, and notes on what was changed to fit the network. A problem far
        outside the training range gets no rate."""
        [own, *others] = self.reaches
        people = own if people in (None, self.trained_on) else people
        if people not in self.ranges:
            raise CogsmithError(
                f"This predictor knows no people {people!r}; it knows {', '.join(self.ranges)}."
            )
        problems = problems_in(table)
        factors, reasons = intervals.outside(intervals.measures_of(problems), self.ranges[people])
        near = np.flatnonzero(factors <= intervals.FAR)
        if not len(near):
            raise CogsmithError(
                f"{'This' if len(problems) == 1 else 'Each'} problem is too far from those that "
                f"the predictor learnt from: {reasons[0]}."
            )
        # Only the combined method knows other people than its own dataset's.
        best = self.best if people == own or not others else COMBINED
        found, notes = self._rates([problems[row] for row in near], people, best, factors[near])
        found = found.set_axis(near).reindex(range(len(problems)))
        columns: dict[str, Any] = {**found[["rate", "low", "high"]], "best": best}
        for method, errors in self.errors.items():
            columns |= {method: found[method], f"{method}_rmse": errors["rmse"]}
        warnings = np.where(factors > intervals.FAR, "refused: ", "") + np.array(reasons, object)
        about = {"trained_on": self.trained_on, "people": people, "warning": list(warnings)}
        return pd.DataFrame(columns | about), notes

    def _rates(
        self, problems: list[Problem], people: str, best: str, factors: Floats
    ) -> tuple[pd.DataFrame, list[str]]:
        embedded, notes = probe_features(self.model, problems, self.reading)
        offers, chosen = offers_in(problems), [people in (name, EVERYONE) for name in self.reaches]
        by_people = {
            "trees": self.forest.predict(derived_features(problems))[:, None],
            "probe": self.probe.predict(embedded)[:, None],
            COMBINED: self.combined.predict(offers)[:, chosen],
        }
        reaches = [self.errors[best]["reach"]]
        if best == COMBINED:
            reaches = np.compress(chosen, [*self.reaches.values()]).tolist()
        widening = self.familiar.widening(offers) * intervals.widening_outside(factors)
        rate, low, high = intervals.interval(by_people[best], reaches, widening)
        rates = {method: x.mean(axis=1) for method, x in by_people.items()}
        return pd.DataFrame({"rate": rate, "low": low, "high": high, **rates}), notes


def save_predictor(path: Path, predictor: Predictor) -> None:
    """As one safetensors file, so that opening it unpickles nothing."""
    combined = predictor.combined
    parts = {name: vars(getattr(predictor, name)) for name in ("probe", "forest", "familiar")}
    parts |= {"regression": vars(combined.regression), "combined_forest": vars(combined.forest)}
    tensors = {f"gpt.{name}": weight for name, weight in predictor.model.state_dict().items()}
    tensors["theories"] = torch.tensor(combined.theories)
    for part, arrays in parts.items():
        tensors |= {f"{part}.{name}": torch.tensor(np.array(x)) for name, x in arrays.items()}
    about = {name: getattr(predictor, name) for name in _IN_HEADER}
    about |= predictor.reading.model_dump(include={"layers", "pairs", "mirrored"})
    about["network"] = predictor.model.settings.model_dump()
    write_tensors(path, "predictor", tensors, about)


def load_predictor(path: Path) -> Predictor | EarlierPredictor:
    tensors, about = read_tensors(path, "predictor")

    def arrays(part: str) -> dict[str, Any]:
        return {name: x.numpy() for name, x in part_of(tensors, part).items()}

    single = {
        "model": network_from(part_of(tensors, "gpt"), about["network"], path),
        "probe": Probe(**arrays("probe")),
        "forest": Forest(**arrays("forest")),
    }
    if "reaches" not in about:
        return earlier_predictor(single, arrays, about)
    regression, forest = Regression(**arrays("regression")), Forest(**arrays("combined_forest"))
    return Predictor(
        reading=ProbeSettings(
            layers=about["layers"], pairs=about["pairs"], mirrored=about["mirrored"]
        ),
        combined=Combined(tensors["theories"].numpy(), regression, forest),
        familiar=Familiar(**arrays("familiar")),
        **single,  # type: ignore[arg-type]
        **{name: about[name] for name in _IN_HEADER},
    )
