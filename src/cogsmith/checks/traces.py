"""What a fitted model expects and holds in each of people's real trials."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cogsmith.inference.fitting import FitSettings, point_in, run_on_people
from cogsmith.models import contract
from cogsmith.models.contract import Model
from cogsmith.tasks.cohort import Sitting
from cogsmith.tasks.layout import Floats, Layout

_AT_ONCE = 50_000  # trials, which keeps a job's answer within its limit


@dataclass(frozen=True)
class Trace:
    """The sittings' trials, one after another."""

    probabilities: list[Floats]  # for each choice: (trials, options), over those on offer
    variables: pd.DataFrame


def trace_model(
    model: Model,
    layout: Layout,
    sittings: Sequence[Sitting],
    points: Sequence[Mapping[str, float]],
    with_variables: bool = False,
) -> Trace:
    bounds = contract.check(model.source, layout)
    batches = np.cumsum([len(sitting.places) for sitting in sittings]) // _AT_ONCE
    results = []
    for batch in np.unique(batches):
        some = np.flatnonzero(batches == batch).tolist()
        extras = [{"point": point_in(bounds, points[i]), "variables": with_variables} for i in some]
        people = [sittings[index].trials for index in some]
        results += run_on_people("trace", model, layout, people, extras, FitSettings())[0]
    rows = np.concatenate([sitting.trials.rows for sitting in sittings])
    committed = [chances for result in results for chances in result["probabilities"]]
    probabilities = []
    for number, choice in enumerate(layout.choices):
        offered = np.array(committed[number :: len(layout.choices)]) * rows[:, choice.mask]
        probabilities.append(offered / offered.sum(axis=1, keepdims=True))
    variables = [
        pd.DataFrame(result["variables"], range(len(sitting.places)), dtype=float)
        for result, sitting in zip(results, sittings, strict=True)
    ]
    return Trace(probabilities, pd.concat(variables, ignore_index=True))
