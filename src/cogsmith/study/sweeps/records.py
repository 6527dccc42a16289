"""Runs the stretches of training that have no result yet, and keeps each in Optuna's storage.

Optuna's grid samplers never retry a failed cell and refuse a new level. So the cells are listed
here, and each stretch is added to its studies once it has ended; a killed sweep leaves nothing
half-done.
"""

from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import optuna
from optuna import Study
from optuna.distributions import CategoricalDistribution, FloatDistribution
from optuna.trial import TrialState, create_trial

from cogsmith.console import progress, say
from cogsmith.storage import atomic_path
from cogsmith.study.sweeps.cells import CellRecipe, Job, cells_at_once, run_cell
from cogsmith.study.sweeps.coordinator import FOLDER, STORAGE, Datasets

Results = dict[str, dict[str, Any]]  # by a stretch's key

STATES = FOLDER / "paused"
_REFRESH_SECONDS = 10  # a stretch can take many minutes, and a still clock looks like a hang


@dataclass(frozen=True)
class Cell:
    table: str
    levels: dict[str, Any]  # an untrained control has only its hidden size
    recipe: CellRecipe

    @property
    def name(self) -> str:
        levels = ", ".join(f"{name} {level}" for name, level in self.levels.items())
        control = "" if self.recipe.trained else "untrained, "
        return f"{control}{levels}, seed {self.recipe.training.seed}"


@dataclass(frozen=True)
class Stretch:
    """A cell's training from one rung to the next. Cells that agree so far have the same key."""

    cell: Cell
    checks: int  # at its end
    key: str
    before: "Stretch | None"

    @property
    def equations(self) -> int:
        return self.cell.recipe.equations_by(self.checks)

    def cost(self) -> float:
        return self.cell.recipe.cost(self.equations - (self.before.equations if self.before else 0))


def finished() -> Results:
    return {
        trial.user_attrs["key"]: trial.user_attrs["result"]
        for name in optuna.get_all_study_names(STORAGE)
        for trial in optuna.load_study(study_name=name, storage=STORAGE).trials
        if trial.state == TrialState.COMPLETE and "key" in trial.user_attrs
    }


def run_missing(
    stretches: Sequence[Stretch], datasets: Datasets, studies: dict[str, Study], results: Results
) -> None:
    """Adds to `results`."""

    def record(key: str, outcome: dict[str, Any]) -> None:
        for stretch in stretches:
            if stretch.key == key:
                _add_trial(studies[stretch.cell.table], stretch, outcome)

    distinct = {stretch.key: stretch for stretch in stretches}
    for key in distinct.keys() & results.keys():  # another table may have run it
        record(key, {"result": results[key]})
    missing = [stretch for key, stretch in distinct.items() if key not in results]
    # The longest first, so that no worker is left with one at the end.
    missing.sort(key=lambda stretch: -stretch.cost())
    if not missing:
        return
    workers = cells_at_once()
    say(
        f"Up to {max(x.equations for x in missing):,} equations: {len(missing)} of {len(distinct)} "
        f"cells to run, {workers} at a time. If it is stopped, finished cells are kept."
    )
    total, shape = sum(x.cost() for x in missing), "{l_bar}{bar}| {elapsed}<{remaining}"
    pool = ThreadPoolExecutor(workers)
    try:
        with progress("sweeping", total=total, bar_format=shape, smoothing=0) as bar:
            jobs = {pool.submit(_run, stretch, datasets): stretch for stretch in missing}
            while jobs:
                for future in wait(jobs, _REFRESH_SECONDS, FIRST_COMPLETED).done:
                    stretch = jobs.pop(future)
                    if error := future.exception():
                        say(f"The cell with {stretch.cell.name} failed: {error}")
                        record(stretch.key, {"error": str(error)})
                    else:
                        results[stretch.key] = future.result()
                        record(stretch.key, {"result": future.result()})
                    bar.update(stretch.cost())
                bar.refresh()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C must not start the waiting cells
    for stretch in missing:
        if stretch.before:
            _state_file(stretch.before).unlink(missing_ok=True)


def _state_file(stretch: Stretch) -> Path:
    return STATES / f"{stretch.key}.ckpt"


def _run(stretch: Stretch, datasets: Datasets) -> dict[str, Any]:
    """Without the state before it, it trains from the start, and comes to the same network."""
    before, recipe = stretch.before, stretch.cell.recipe.as_far_as(stretch.checks)
    state = _state_file(before).read_bytes() if before and _state_file(before).exists() else None
    scored_until = before.equations if before else 0
    result = run_cell(Job(recipe, datasets.tables, {}, stretch.checks, state, scored_until))
    if (state := result.pop("state", None)) and stretch.checks < recipe.training.checks:
        with atomic_path(_state_file(stretch)) as scratch:
            scratch.write_bytes(state)
    return result


def _add_trial(study: Study, stretch: Stretch, outcome: dict[str, Any]) -> None:
    done = study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
    if any(trial.user_attrs["key"] == stretch.key for trial in done):
        return
    # A word is part of its parameter's name, since Optuna refuses a new choice for an old name.
    cell, params, distributions = stretch.cell, dict[str, Any](), dict[str, Any]()
    more = {"seed": cell.recipe.training.seed, "equations": stretch.equations}
    for name, level in (cell.levels | more).items():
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
        user_attrs={"key": stretch.key, "trained": cell.recipe.trained, **outcome},
    )
    study.add_trial(trial)
