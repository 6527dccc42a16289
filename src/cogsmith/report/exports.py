"""Tables for other software: a row for each person, and for each trial."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cogsmith import __version__
from cogsmith.checks.simulation import trace_model
from cogsmith.data import tables
from cogsmith.errors import CogsmithError
from cogsmith.fits.plan import Plan
from cogsmith.fits.population import points_of
from cogsmith.fits.result import PARTS, Fit, population_rows
from cogsmith.models import contract
from cogsmith.report.tables import as_csv
from cogsmith.storage import atomic_path, write_text
from cogsmith.tasks.cohort import Cohort
from cogsmith.tasks.columns import BLOCK, PARTICIPANT, SIMULATED_FROM
from cogsmith.tasks.task import Task


def participant_table(fits: Sequence[Fit], known: pd.DataFrame | None = None) -> pd.DataFrame:
    """`known` has each person's covariates."""
    people = pd.concat([fit.to_frame() for fit in fits], ignore_index=True)
    if known is None:
        return people
    return _beside(people, known.loc[people["participant"]].reset_index(drop=True), "covariate_")


_DRAWS = ("chain", "draw")
_FILES = r"(population|effects|correlations|reliability|shares)\.csv|posterior(-\d+-.*)?\.nc"


def export(folder: Path, plan: Plan, fits: Sequence[Fit]) -> list[str]:
    """Returns the files' names. The first model's draws are posterior.nc."""
    task, cohort = plan.task, plan.cohort
    found = {f"{name}.csv": x for name, x in exported_tables(task, cohort, fits).items()}
    sampled = {_draws_name(index, fit): fit for index, fit in enumerate(fits) if fit.posterior}
    names = [*found, *sampled]
    own = [path.name for path in sorted(folder.glob("*")) if re.fullmatch(_FILES, path.name)]
    if stale := [name for name in own if name not in names]:
        raise CogsmithError(
            f"{folder} holds {tables.listed(stale)}, which this fit would not replace, so they "
            "could pass for its own. Remove them, or export to another folder. The fit is kept."
        )
    for name, table in found.items():
        write_text(folder / name, as_csv(table))
    for name, fit in sampled.items():
        with atomic_path(folder / name) as scratch:
            posterior_tree(fit, plan).to_netcdf(scratch, engine="h5netcdf")
    return names


def _draws_name(index: int, fit: Fit) -> str:
    plain = re.sub(r"[^\w+-]", "_", fit.model.name)
    return f"posterior-{index + 1}-{plain}.nc" if index else "posterior.nc"


def exported_tables(task: Task, cohort: Cohort, fits: Sequence[Fit]) -> dict[str, pd.DataFrame]:
    """By their files' names."""
    models = [fit for fit in fits if not (fit.is_reference or fit.refusal)]
    found = {"participants": participant_table(fits, cohort.known)}
    if models:
        found["trials"] = pd.concat(
            [trial_table(task, cohort, x) for x in models], ignore_index=True
        )
    for part in PARTS:
        name = "population" if part == "parameters" else part
        if len(rows := population_rows(models, part)):
            found[name] = rows.dropna(axis=1, how="all")
    if SIMULATED_FROM in task.cells:
        return {name: table.assign(data="simulated") for name, table in found.items()}
    return found


def trial_table(task: Task, cohort: Cohort, fit: Fit) -> pd.DataFrame:
    """Missed trials have rows too, so that it lines up with a recording. Theirs are empty."""
    sittings = cohort.sittings
    trace = trace_model(fit.model, task.layout, sittings, points_of(fit, cohort), True)
    places = np.concatenate([sitting.places for sitting in sittings])
    rows = np.concatenate([sitting.trials.rows for sitting in sittings])
    predicted = {}
    for slots, chances in zip(trace.layout.choices, trace.probabilities, strict=True):
        step = task.spec.step(slots.name)
        chosen = rows[:, slots.chosen].astype(int)
        chances = np.where(chosen[:, None] >= 0, chances, np.nan)
        written = np.take_along_axis(chances, task.coder.orders[step.name][places].argsort(1), 1)
        predicted[f"{step.name}_scored"] = rows[:, slots.scored]
        predicted[f"p_{step.name}"] = chances[np.arange(len(rows)), chosen.clip(0)]
        predicted |= {f"p_{step.name}_{x}": p for x, p in zip(step.codes, written.T, strict=True)}
    for name, summary in trace.summaries.items():
        kind = "density" if trace.layout.measures[name].is_density else "p"
        predicted[f"median_{name}"] = summary["median"].to_numpy()
        predicted[f"{kind}_{name}"] = summary["likelihood"].to_numpy()
    modelled = _beside(pd.DataFrame(predicted), trace.variables, "model_")
    modelled.index = pd.Index(np.flatnonzero(task.complete)[places])
    return _beside(_identified(task, cohort, fit.model.name), modelled, "model_")


def _identified(task: Task, cohort: Cohort, model: str) -> pd.DataFrame:
    """Which trial each row is, and its cells as the data has them."""
    cells = task.cells.reset_index(drop=True)
    ids = task.coder.cells[PARTICIPANT].to_numpy()
    owners = {ids[sitting.places[0]]: sitting.person for sitting in cohort.sittings}
    table = pd.DataFrame(
        {
            "model": model,
            "participant": cells[PARTICIPANT].map(owners),
            "block_number": cells[BLOCK] - cells.groupby(PARTICIPANT)[BLOCK].transform("min") + 1,
            "trial_number": cells.groupby(BLOCK).cumcount() + 1,
            "missed": (~task.complete.to_numpy()).astype(int),
        }
    )
    spec = task.spec
    names = [*cohort.factors, *spec.block, *spec.order, *spec.carry, *spec.trial_columns()]
    shown = cells[[name for name in dict.fromkeys(names) if name in cells]]
    shown = shown.mask(shown.apply(tables.is_empty), "")
    return _beside(table, shown, "data_").dropna(subset="participant")


def _beside(table: pd.DataFrame, more: pd.DataFrame, prefix: str) -> pd.DataFrame:
    """A name that is taken gets the prefix."""
    return table.join(more.rename(columns={x: prefix + x for x in more if x in table}))


def posterior_tree(fit: Fit, plan: Plan) -> Any:
    """The draws, in the groups that ArviZ expects."""
    import xarray

    arrays, population, cohort = fit.posterior, fit.population, plan.cohort
    assert arrays
    assert population
    n_chains, n_draws = arrays["energy"].shape
    draws: dict[str, Any] = {"chain": np.arange(n_chains), "draw": np.arange(n_draws)}
    people = draws | {"participant": cohort.ids}
    axes = people | ({"level": cohort.levels} if cohort.factors else {})
    variables: dict[str, Any] = {}
    for name in (x for x in arrays if x.startswith("population_")):
        axis = f"{name.removeprefix('population_')}_of"
        variables[name], axes[axis] = ((*_DRAWS, axis), arrays[name]), arrays[axis].tolist()
    taken = {*variables, *axes}
    for index, name in enumerate(contract.parameter_names(fit.model.source)):
        values, dims = arrays["people"][:, :, :, index], (*_DRAWS, "participant", "level")
        if name in population.shared:
            values = values[:, :, 0, 0]
        elif not cohort.factors:
            values = values[..., 0]
        variables[f"parameter_{name}" if name in taken else name] = (dims[: values.ndim], values)
    names = ("energy", "n_steps", "step_size")
    statistics: dict[str, Any] = {name: (_DRAWS, arrays[name]) for name in names}
    statistics["diverging"] = (_DRAWS, arrays["diverging"] > 0)
    likelihood = {"responses": ((*_DRAWS, "participant"), arrays["log_likelihood"])}
    about = {"model": fit.model.name, "software": f"cogsmith {__version__}"}
    about |= {"data": "simulated"} if SIMULATED_FROM in plan.task.cells else {}
    groups = {
        "posterior": xarray.Dataset(variables, axes, about),
        "sample_stats": xarray.Dataset(statistics, draws),
        "log_likelihood": xarray.Dataset(likelihood, people),
    }
    return xarray.DataTree.from_dict(groups)
