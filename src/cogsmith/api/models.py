"""Validating, fitting, auditing and simulating, as the commands and the Python API offer them."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from cogsmith.checks.audit import Audit, audit_likelihood
from cogsmith.checks.recovery import Recovery, recover_models
from cogsmith.checks.simulation import draw_parameters, simulate_trials
from cogsmith.console import progress, say
from cogsmith.datasets import readers, sources
from cogsmith.datasets.choice_files import is_choice_data, read_rates
from cogsmith.errors import CogsmithError
from cogsmith.inference.comparison import compare
from cogsmith.inference.fitting import Fit, FitSettings, Metric, fit_likelihood
from cogsmith.inference.kept_fits import fit_or_recall
from cogsmith.mechanisms.catalog import find_model
from cogsmith.models.contract import Model, ModelError
from cogsmith.models.paper_format import plain_code
from cogsmith.models.paper_format.likelihood import Likelihood, bind
from cogsmith.tasks.task import Task, describe_data, load_task

__all__ = ["audit", "compare", "fit", "recover", "simulate", "validate"]

Data: TypeAlias = str | Path | pd.DataFrame | None


@dataclass(frozen=True)
class Validation:
    summary: str
    n_expectations: int  # all of which held
    docs: Path | None  # the first page of the Data Docs


def validate(task: str | Path, *, data: Data = None, docs: str | Path | None = None) -> Validation:
    """Checks a task's trials, a public dataset or a file of choice rates. Raises with every
    problem that it finds; Data Docs are written to `docs` either way."""
    folder = Path(docs) if docs else None
    page = folder / "index.html" if folder else None
    if not is_choice_data(task):
        loaded = load_task(task, data, folder, always_validate=True)
        loaded.ids_in("test")  # refuses splits that overlap or ask for too many
        return Validation(describe_data(loaded), loaded.cells.attrs["n_expectations"], page)
    if data is not None:
        raise CogsmithError(f"{task} is its own data; leave out --data.")
    if task not in readers.TIDIERS:
        return Validation(f"{task}: {len(read_rates(task)):,} problems", 0, None)
    from cogsmith.datasets.suites import validate_dataset

    n_held = validate_dataset(sources.folder_name(str(task)), sources.read_files(str(task)), folder)
    return Validation(f"{task}: {len(sources.load_dataset(str(task))):,} rows", n_held, page)


def fit(
    task: str | Path,
    *models: str | Path,
    data: Data = None,
    split: str | None = None,
    starts: int = 20,
    seed: int = 0,
    workers: int | None = None,
    columns: Mapping[str, str] | None = None,
) -> list[Fit]:
    """Fits each model to every participant, or to those of one split.

    A function in the paper's format is audited first. `columns` binds its arguments.
    """
    settings = FitSettings.parse({"starts": starts, "seed": seed, "workers": workers})
    loaded = load_task(task, data)
    chosen, people, fits = (
        [find_model(loaded, name) for name in models],
        loaded.participants(split),
        [],
    )
    say(describe_data(loaded))
    for model in progress("fitting", chosen, unit="model", leave=False):
        try:
            if plain_code.is_plain(model.source):
                likelihood = _audited(model, loaded, split, columns)
                fits.append(fit_likelihood(likelihood, people, settings))
            else:
                fits.append(fit_or_recall(model, loaded.layout, people, settings))
        except ModelError as error:
            raise CogsmithError(f"The model {model.name} failed: {error}") from None
    return fits


def _audited(
    model: Model, task: Task, split: str | None, columns: Mapping[str, str] | None
) -> Likelihood:
    likelihood = bind(model, task, columns)
    result = audit_likelihood(likelihood, task.participants(split))
    # An idle parameter only costs the model BIC, and the fit reports it.
    if serious := [str(finding) for finding in result.findings if finding.kind != "no effect"]:
        raise CogsmithError("\n  ".join([f"{model.name} failed its audit:", *serious]))
    say(f"{model.name}: {result.coverage()}")
    return likelihood


def audit(
    task: str | Path,
    function: str | Path,
    *,
    data: Data = None,
    columns: Mapping[str, str] | None = None,
    seed: int = 0,
) -> Audit:
    """Tests a likelihood function in the paper's format for leaks and other faults."""
    seed, loaded = FitSettings.parse({"seed": seed}).seed, load_task(task, data)
    model = find_model(loaded, function)
    try:
        return audit_likelihood(bind(model, loaded, columns), loaded.participants(), seed)
    except ModelError as error:
        raise CogsmithError(f"{function} cannot be audited: {error}") from None


def recover(
    task: str | Path,
    *models: str | Path,
    data: Data = None,
    participants: int = 40,
    metric: Metric = "bic",
    starts: int = 20,
    seed: int = 0,
) -> Recovery:
    """Simulates from each model, with parameters drawn within its bounds, and fits them all."""
    settings, loaded = FitSettings.parse({"starts": starts, "seed": seed}), load_task(task, data)
    if participants < 3 or not models:
        raise CogsmithError("Recovery needs a model, and at least 3 participants.")
    chosen = [find_model(loaded, name) for name in models]
    return recover_models(loaded, chosen, loaded.participants(), participants, metric, settings)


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
    chosen = find_model(loaded, model)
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
