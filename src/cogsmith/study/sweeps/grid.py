"""Tables A3 and A4: an Optuna study for each, with a trial for each cell and seed.

Optuna's grid samplers never retry a failed cell and refuse a new level. So the cells are listed
here, and each is added to its studies once it has ended; a killed sweep leaves nothing half-done.
"""

import os
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import optuna
from optuna import Study
from optuna.distributions import CategoricalDistribution, FloatDistribution
from optuna.trial import TrialState, create_trial
from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from cogsmith.console import progress, say
from cogsmith.errors import CogsmithError
from cogsmith.papers.arithmetic_gpt.report.sweep_tables import CellResult, sweep_section
from cogsmith.settings import Settings
from cogsmith.storage import fingerprint, resumable
from cogsmith.study.params import Name, Params
from cogsmith.study.stages.logs import tracker
from cogsmith.study.stages.sections import save_section
from cogsmith.study.sweeps.cells import CellRecipe, Job, cells_at_once, run_cell, still_improving
from cogsmith.study.sweeps.coordinator import (
    STORAGE,
    Datasets,
    Level,
    base_recipe,
    load_datasets,
    open_study,
)
from cogsmith.study.tracker import Tracker, log_files, log_metrics

Results = dict[str, dict[str, Any]]  # by a cell's key

_REFRESH_SECONDS = 10  # the first cells take many minutes, and a still clock looks like a hang


class Grid(Settings):
    # Two settings and their levels: the first gives the rows, and the second the columns.
    factors: dict[str, list[Level]] = Field(min_length=2, max_length=2)
    fixed: dict[str, Any] = {}

    @model_validator(mode="after")
    def _levels_are_distinct(self) -> Self:
        if any(not levels or len(set(levels)) < len(levels) for levels in self.factors.values()):
            raise ValueError("each factor needs one or more levels, all different")
        return self


class SweepSettings(Settings):
    # `intertemporal` is agrawal23 when it is there, and otherwise ericson15.
    datasets: list[Name] = Field(min_length=1)
    seeds: list[NonNegativeInt] = Field(default=[0], min_length=1)
    fixed: dict[str, Any] = {}  # changes to the study's recipe, for every cell
    validation: PositiveInt = 2000  # the most equations that a cell validates on
    tables: dict[Name, Grid] = Field(min_length=1)


@dataclass(frozen=True)
class Cell:
    table: str
    levels: dict[str, Any]  # an untrained control has only its hidden size
    recipe: CellRecipe
    key: str

    @property
    def name(self) -> str:
        levels = ", ".join(f"{name} {level}" for name, level in self.levels.items())
        control = "" if self.recipe.trained else "untrained, "
        return f"{control}{levels}, seed {self.recipe.training.seed}"


def run_sweep(params: Params) -> str:
    """Runs the cells that have no result yet, and returns the tables."""
    settings = params.section("sweep", SweepSettings)
    with resumable("sweep"):
        datasets = load_datasets(settings.datasets)
        cells = plan_cells(base_recipe(params), settings, datasets.fingerprint())
        studies = {name: open_study(name, is_maximised=True) for name in settings.tables}
        results = _run_missing(cells, datasets, studies)
        finished = [_result(cell, results[cell.key]) for cell in cells if cell.key in results]
        factors = {name: grid.factors for name, grid in settings.tables.items()}
        published = {n: bool(table.attrs.get("published")) for n, table in datasets.tables.items()}
        folder = save_section(params, "sweep", sweep_section(finished, factors, published))
        for name, study in studies.items():
            own = [cell for cell in cells if cell.table == name and cell.key in results]
            mark = fingerprint([c.key for c in own], os.environ.get("MLFLOW_TRACKING_URI"))
            if own and mark not in study.user_attrs:
                log = _spanning(params, [results[cell.key] for cell in own])
                with log.run("Sweep", f"Table {name}", factors[name], datasets.files):
                    log_files(*folder.glob(f"{name}-*"))
                    for cell in own:
                        _log_cell(params, cell, results[cell.key], datasets)
                study.set_user_attr(mark, "logged to MLflow")
    summary = (folder / "summary.txt").read_text("utf-8")
    if n_failed := len({cell.key for cell in cells} - set(results)):
        print(summary)
        raise CogsmithError(
            f"{n_failed} cells failed. The rest are kept; run again to retry these."
        )
    return summary


def plan_cells(base: CellRecipe, settings: SweepSettings, data: str) -> list[Cell]:
    cells: dict[tuple[str, str], Cell] = {}
    for (table, grid), seed in product(settings.tables.items(), settings.seeds):
        for values in product(*grid.factors.values()):
            levels = dict(zip(grid.factors, values, strict=True))
            recipe = base.with_settings({**settings.fixed, **grid.fixed, **levels, "seed": seed})
            most = settings.validation / recipe.equations.count
            share = min(recipe.training.validation_share, most)
            recipe = recipe.with_settings({"validation_share": share})
            control = ({"hidden": recipe.network.hidden}, recipe.changed(trained=False))
            for shown, own in ((levels, recipe), control):
                cell = Cell(table, shown, own, own.key(data))
                cells[table, cell.name] = cell
    return list(cells.values())


def _finished() -> Results:
    return {
        trial.user_attrs["key"]: trial.user_attrs["result"]
        for name in optuna.get_all_study_names(STORAGE)
        for trial in optuna.load_study(study_name=name, storage=STORAGE).trials
        if trial.state == TrialState.COMPLETE and "key" in trial.user_attrs
    }


def _run_missing(cells: list[Cell], datasets: Datasets, studies: dict[str, Study]) -> Results:
    def record(key: str, outcome: dict[str, Any]) -> None:
        for cell in cells:
            if cell.key == key:
                _add_trial(studies[cell.table], cell, outcome)

    results, distinct = _finished(), {cell.key: cell for cell in cells}
    for key in distinct.keys() & results.keys():  # another table may have run it
        record(key, {"result": results[key]})
    missing = [cell for key, cell in distinct.items() if key not in results]
    # The longest first, so that no worker is left with one at the end.
    missing.sort(key=lambda cell: -cell.recipe.cost())
    if not missing:
        return results
    workers = cells_at_once()
    say(
        f"{len(missing)} of {len(distinct)} cells to run, {workers} at a time. "
        "If it is stopped, finished cells are kept."
    )
    total, shape = sum(c.recipe.cost() for c in missing), "{l_bar}{bar}| {elapsed}<{remaining}"
    pool = ThreadPoolExecutor(workers)
    try:
        with progress("sweeping", total=total, bar_format=shape, smoothing=0) as bar:
            jobs = {pool.submit(run_cell, Job(c.recipe, datasets.tables)): c for c in missing}
            while jobs:
                for future in wait(jobs, _REFRESH_SECONDS, FIRST_COMPLETED).done:
                    cell = jobs.pop(future)
                    if error := future.exception():
                        say(f"The cell with {cell.name} failed: {error}")
                        record(cell.key, {"error": str(error)})
                    else:
                        results[cell.key] = future.result()
                        record(cell.key, {"result": future.result()})
                    bar.update(cell.recipe.cost())
                bar.refresh()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C must not start the waiting cells
    return results


def _add_trial(study: Study, cell: Cell, outcome: dict[str, Any]) -> None:
    done = study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
    if any(trial.user_attrs["key"] == cell.key for trial in done):
        return
    # A word is part of its parameter's name, since Optuna refuses a new choice for an old name.
    params, distributions = dict[str, Any](), dict[str, Any]()
    for name, level in {**cell.levels, "seed": cell.recipe.training.seed}.items():
        if isinstance(level, str):
            params[f"{name}={level}"] = True
            distributions[f"{name}={level}"] = CategoricalDistribution([True])
        else:
            params[name], distributions[name] = level, FloatDistribution(level, level)
    scores = list(outcome["result"]["scores"].values()) if "result" in outcome else []
    trial = create_trial(
        state=TrialState.COMPLETE if scores else TrialState.FAIL,
        value=scores[0]["r2"] if scores else None,
        params=params,
        distributions=distributions,
        user_attrs={"key": cell.key, "trained": cell.recipe.trained, **outcome},
    )
    study.add_trial(trial)


def _result(cell: Cell, result: dict[str, Any]) -> CellResult:
    improving = still_improving(result["history"])
    return CellResult(cell.table, cell.levels, cell.recipe.settings(), improving, result["scores"])


def _spanning(params: Params, results: list[dict[str, Any]]) -> Tracker:
    times = [moment for result in results for moment in result["span"]]
    return tracker(params).during(min(times), max(times))


def _log_cell(params: Params, cell: Cell, result: dict[str, Any], datasets: Datasets) -> None:
    recipe = cell.recipe
    factors = {"table": cell.table, **cell.levels, "trained": recipe.trained}
    logged = {**recipe.settings(), **factors, "seed": recipe.training.seed}
    with _spanning(params, [result]).run("Sweep", cell.name, logged, datasets.files):
        scores = {
            f"{dataset}/{name}": score[name]
            for dataset, score in result["scores"].items()
            for name in ("r2", "se", "pooled_r2", "mse")
        }
        curve = [(entry["equations"], entry) for entry in result["history"]]
        log_metrics((0, {**scores, "undertrained": still_improving(result["history"])}), *curve)
