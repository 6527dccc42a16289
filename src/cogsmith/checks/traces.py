"""What a fitted model expects and holds in each of people's real trials."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cogsmith.fits.people import FitSettings, point_in, run_on_people
from cogsmith.models import contract
from cogsmith.models.contract import Model
from cogsmith.responses.choices import Choice
from cogsmith.storage import seed_from
from cogsmith.tasks.cohort import Sitting
from cogsmith.tasks.layout import Floats, Layout

_AT_ONCE = 50_000  # trials, which keeps a job's answer within its limit
_SUMMARY = ["median", "likelihood", "below", "up_to"]


@dataclass(frozen=True)
class Trace:
    """The sittings' trials, one after another."""

    layout: Layout  # with only what the model predicts
    probabilities: list[Floats]  # for each choice: (trials, options), over those on offer
    # By the field of each time and rating: the predicted median; and of what was observed, its
    # likelihood, and the chances of less (`below`) and of no more (`up_to`).
    summaries: dict[str, pd.DataFrame]
    variables: pd.DataFrame


def trace_model(
    model: Model,
    layout: Layout,
    sittings: Sequence[Sitting],
    points: Sequence[Mapping[str, float]],
    with_variables: bool = False,
    settings: FitSettings | None = None,
) -> Trace:
    asked = {"variables": with_variables, "draws": False}
    results = _run(model, layout, sittings, points, asked, settings or FitSettings())
    layout = contract.as_predicted(model.source, layout)
    probabilities = []
    summaries = {}
    for step in layout.steps:
        rows = [row for result in results for row in result["predicted"][step.name]]
        if isinstance(step, Choice):
            probabilities.append(np.array([row["probabilities"] for row in rows]))
        if step.measure:
            summaries[step.measure] = pd.DataFrame(rows, columns=_SUMMARY, dtype=float)
    variables = [
        pd.DataFrame(result["variables"], range(len(sitting.places)), dtype=float)
        for result, sitting in zip(results, sittings, strict=True)
    ]
    return Trace(layout, probabilities, summaries, pd.concat(variables, ignore_index=True))


def drawn_one_step_ahead(
    model: Model,
    layout: Layout,
    sittings: Sequence[Sitting],
    points: Sequence[Mapping[str, float]],
    seed: int,
) -> Floats:
    """The real trials, with each response drawn given the person's real past."""
    asked = {"variables": False, "draws": True}
    results = _run(model, layout, sittings, points, asked, FitSettings(seed=seed))
    rows = np.concatenate([sitting.trials.rows for sitting in sittings])
    for step in contract.as_predicted(model.source, layout).steps:
        rows[:, step.slots] = [x for result in results for x in result["predicted"][step.name]]
    return rows


def _run(
    model: Model,
    layout: Layout,
    sittings: Sequence[Sitting],
    points: Sequence[Mapping[str, float]],
    asked: dict[str, Any],
    settings: FitSettings,
) -> list[dict[str, Any]]:
    bounds = contract.check(model.source, layout)
    batches = np.cumsum([len(sitting.places) for sitting in sittings]) // _AT_ONCE
    results = []
    for batch in np.unique(batches):
        some = np.flatnonzero(batches == batch).tolist()
        extras = [
            {"point": point_in(bounds, points[i]), "seed": seed_from(settings.seed, i), **asked}
            for i in some
        ]
        people = [sittings[index].trials for index in some]
        results += run_on_people("trace", model, layout, people, extras, settings)[0]
    return results
