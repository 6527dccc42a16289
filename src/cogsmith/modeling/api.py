"""Fitting, comparing and simulating, as the commands and the Python API offer them."""

from collections.abc import Mapping
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from cogsmith.console import progress, say
from cogsmith.errors import CogsmithError
from cogsmith.modeling.comparison import compare
from cogsmith.modeling.contract import ModelError
from cogsmith.modeling.fitting import Fit, FitSettings, fit_model
from cogsmith.modeling.simulation import draw_parameters, simulate_trials
from cogsmith.modeling.task import describe_data, load_task

__all__ = ["compare", "fit", "simulate"]

Data: TypeAlias = str | Path | pd.DataFrame | None


def fit(
    task: str | Path,
    *models: str | Path,
    data: Data = None,
    split: str | None = None,
    starts: int = 20,
    seed: int = 0,
    workers: int | None = None,
) -> list[Fit]:
    """Fits each model to every participant, or to those of one split."""
    settings = FitSettings.parse({"starts": starts, "seed": seed, "workers": workers})
    loaded = load_task(task, data)
    chosen, people, fits = [loaded.model(name) for name in models], loaded.participants(split), []
    say(describe_data(loaded))
    for model in progress("fitting", chosen, unit="model", leave=False):
        try:
            fits.append(fit_model(model, loaded.layout, people, settings))
        except ModelError as error:
            raise CogsmithError(f"The model {model.name} failed: {error}") from None
    return fits


def simulate(
    task: str | Path,
    model: str | Path,
    *,
    parameters: Mapping[str, float] | Fit | None = None,
    data: Data = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Simulated participants on the task's own trials, with a `true_` column for each parameter.

    Parameters come from a fit, or are the same for everyone. Those not given are drawn uniformly.
    """
    seed, loaded = FitSettings.parse({"seed": seed}).seed, load_task(task, data)
    chosen = loaded.model(model)
    if isinstance(parameters, Fit):
        values = {person.id: person.parameters for person in parameters.participants}
    else:
        drawn = draw_parameters(chosen, [person.id for person in loaded.participants()], seed)
        values = {person: {**own, **(parameters or {})} for person, own in drawn.items()}
    trials = simulate_trials(loaded, chosen, values, seed)
    truth = (
        pd.DataFrame(values)
        .T.add_prefix("true_")
        .reindex(trials[loaded.spec.participant or "participant"])
    )
    return trials.assign(simulated_from=chosen.name, **truth.reset_index(drop=True))
