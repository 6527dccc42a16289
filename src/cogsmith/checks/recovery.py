"""Whether simulated participants give back their parameters and their model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cogsmith.checks.simulation import draw_parameters, simulate_people
from cogsmith.console import progress
from cogsmith.errors import CogsmithError
from cogsmith.inference.fitting import FitSettings, Metric, committed_probabilities, fit_model
from cogsmith.models.contract import Model
from cogsmith.storage import seed_from
from cogsmith.tasks.layout import Layout, Trials
from cogsmith.tasks.task import Task


@dataclass(frozen=True)
class Recovery:
    parameters: pd.DataFrame  # model, participant, parameter, true, fitted
    confusion: pd.DataFrame  # of each row's simulated participants, the share that a column wins

    def agreement(self) -> pd.DataFrame:
        """For each parameter: the correlation of true and fitted, the bias and the error."""
        rows = []
        for (model, name), own in self.parameters.groupby(["model", "parameter"], sort=False):
            misses = own["fitted"] - own["true"]
            r = own["true"].corr(own["fitted"]) if own["fitted"].nunique() > 1 else np.nan
            rows.append((model, name, r, misses.mean(), (misses**2).mean() ** 0.5))
        return pd.DataFrame(rows, columns=["model", "parameter", "r", "bias", "rmse"])


def recover_models(
    task: Task,
    models: Sequence[Model],
    people: Sequence[Trials],
    count: int,
    metric: Metric,
    fitting: FitSettings,
) -> Recovery:
    """Simulates `count` participants from each model on these people's trials, with parameters
    drawn uniformly within the bounds, and fits every model to each."""
    names = [model.name for model in models]
    if len(set(names)) < len(names):
        raise CogsmithError(f"The models need different names, and they are {', '.join(names)}.")
    rows, shares = [], []
    for model in progress("recovering", models, unit="model", leave=False):
        simulated, truths = list[Trials](), list[Mapping[str, float]]()
        while len(simulated) < count:
            seed = seed_from(fitting.seed, model.name, len(simulated))
            drawn = draw_parameters(model, [p.id for p in people[: count - len(simulated)]], seed)
            for person in simulate_people(task, model, drawn, seed):
                truths.append(drawn[person.id])
                simulated.append(replace(person, id=f"simulated {len(truths)}"))
        fits = {rival.name: fit_model(rival, task.layout, simulated, fitting) for rival in models}
        for fitted, truth in zip(fits[model.name].participants, truths, strict=True):
            rows += [(model.name, fitted.id, n, truth[n], x) for n, x in fitted.parameters.items()]
        scores = np.column_stack([fit.values(metric) for fit in fits.values()])
        best = scores <= scores.min(axis=1, keepdims=True) + 1e-3  # a tie is shared
        shares.append((best / best.sum(axis=1, keepdims=True)).mean(axis=0))
    return Recovery(
        pd.DataFrame(rows, columns=["model", "participant", "parameter", "true", "fitted"]),
        pd.DataFrame(
            shares, pd.Index(names, name="simulated from"), pd.Index(names, name="fits best")
        ),
    )


def look_ahead(
    model: Model, layout: Layout, person: Trials, parameters: Mapping[str, float], seed: int = 0
) -> float:
    """The most that any earlier probability moves when the later trials are replaced by others.

    The contract should make it zero. Each run has a fresh process, so nothing is carried over.
    """
    rng, n_trials, largest = np.random.default_rng(seed), len(person.rows), 0.0
    original = committed_probabilities(model, layout, person, parameters)
    for cut in sorted({max(1, n_trials * quarter // 4) for quarter in (0, 1, 2, 3)}):
        rows = person.rows.copy()
        rows[cut:] = person.rows[rng.integers(0, n_trials, n_trials - cut)]
        changed = committed_probabilities(model, layout, replace(person, rows=rows), parameters)
        n_earlier = cut * len(layout.choices)
        first, second = (np.concatenate(x[:n_earlier]) for x in (original, changed))
        largest = max(largest, float(np.abs(first - second).max()))
    return largest
