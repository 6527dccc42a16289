"""A TPE study over pretraining settings, with pruning.

A trial trains a rung at a time, and its state comes back here between rungs. So a worker never
talks to Optuna.
"""

from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import optuna
import pandas as pd
from optuna.trial import TrialState
from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from cogsmith.console import progress, say
from cogsmith.data.problems import hold_out
from cogsmith.errors import CogsmithError
from cogsmith.report.sections import Section
from cogsmith.report.tables import Table
from cogsmith.settings import Settings
from cogsmith.storage import atomic_path, fingerprint, resumable
from cogsmith.study.params import Name, Params
from cogsmith.study.stages.logs import tracker
from cogsmith.study.stages.sections import save_section
from cogsmith.study.sweeps.cells import CellRecipe, Job, cells_at_once, run_cell
from cogsmith.study.sweeps.coordinator import FOLDER, Level, base_recipe, load_datasets, open_study
from cogsmith.study.tracker import log_files, log_metrics

_JUDGED = (TrialState.COMPLETE, TrialState.PRUNED)


class Range(Settings):
    """Whole numbers if both ends are."""

    low: int | float
    high: int | float
    log: bool = False

    @model_validator(mode="after")
    def _rises(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("low must be below high, and above zero on a log scale")
        return self


class TuneSettings(Settings):
    objective: Name = "loss"  # the validation loss, or a choice dataset
    space: dict[str, Range | list[Level]] = Field(min_length=1)
    fixed: dict[str, Any] = {}
    trials: PositiveInt = 20
    rungs: PositiveInt = 3  # a trial is judged this often, and pruned if worse than the median
    unpruned: PositiveInt = 4  # the first trials, which are drawn at random and always finish
    held_out: float = Field(default=0.3, gt=0, lt=1)  # of a dataset's problems, for the figure
    seed: NonNegativeInt = 0


@dataclass(frozen=True)
class _Running:
    trial: optuna.Trial
    recipe: CellRecipe
    rung: int


def run_tuning(params: Params) -> str:
    log = tracker(params)
    settings = params.section("tune", TuneSettings)
    base = base_recipe(params).with_settings({"snapshots": 0, **settings.fixed})
    for name, levels in settings.space.items():  # a misspelt name stops here, not in every trial
        base.sections_with(name)
        if not levels:
            raise CogsmithError(f"`tune.space.{name}` has no levels.")
    with resumable("sweep"):
        datasets = load_datasets([] if settings.objective == "loss" else [settings.objective])
        tables = datasets.tables
        held = {name: hold_out(x, settings.held_out, settings.seed) for name, x in tables.items()}
        key = fingerprint(settings.model_dump(exclude={"trials"}), base.key(datasets.fingerprint()))
        study = _resumed_study(f"tune-{key}", settings, bool(held))
        tuned_on = {name: table[~held[name]] for name, table in tables.items()}
        _optimise(study, settings, base, tuned_on)

        best, figure = study.best_trial, None
        finding = f"The best of {len(study.trials)} trials has " + ", ".join(
            f"{name} {value:.3g}" if isinstance(value, float) else f"{name} {value}"
            for name, value in best.params.items()
        )
        if held:
            state = _state_file(study, best.number).read_bytes()
            recipe = base.with_settings(best.params)
            job = Job(recipe, tables, held, best.user_attrs["checks"], state)
            [(dataset, score)] = run_cell(job)["scores"].items()
            figure = score["r2"]
            finding += (
                f". Its R² is {100 * figure:.1f}% on the {held[dataset].sum()} problems of "
                f"{dataset} that tuning never saw"
            )
        section = Section(
            "Tuning",
            f"TPE with median pruning; a budget of {base.training.budget:,} equations a trial.",
            [f"{finding}."],
            [_trials_table(study, bool(held), finding)],
        )
        folder = save_section(params, "tuning", section)
        with log.run("Sweep", f"tune for {settings.objective}", best.params, datasets.files):
            log_metrics((0, {"objective": best.value, "held_out_r2": figure}))
            log_files(folder)
            for trial in study.get_trials(states=_JUDGED):
                logged = {**trial.params, "state": trial.state.name}
                assert trial.datetime_start and trial.datetime_complete
                span = (trial.datetime_start.timestamp(), trial.datetime_complete.timestamp())
                name = f"trial {trial.number}"
                with log.during(*span).run("Sweep", name, logged, datasets.files):
                    rungs = trial.intermediate_values.items()
                    log_metrics(*((rung, {"objective": value}) for rung, value in rungs))
    return (folder / "summary.txt").read_text("utf-8")


def _resumed_study(name: str, settings: TuneSettings, on_people: bool) -> optuna.Study:
    study = open_study(name, on_people, optuna.pruners.MedianPruner(settings.unpruned))
    for trial in study.get_trials(states=[TrialState.RUNNING]):  # of a coordinator that was killed
        study.tell(trial.number, state=TrialState.FAIL)
        if trial.params.keys() == settings.space.keys():
            study.enqueue_trial(trial.params)
    # The seed moves on with the study, or a resumed one would draw its first trials again.
    seed = settings.seed + len(study.trials)
    study.sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=settings.unpruned)
    return study


def _suggest(trial: optuna.Trial, name: str, levels: Range | list[Any]) -> Any:
    if isinstance(levels, list):
        return trial.suggest_categorical(name, levels)
    if isinstance(levels.low, int) and isinstance(levels.high, int):
        return trial.suggest_int(name, levels.low, levels.high, log=levels.log)
    return trial.suggest_float(name, levels.low, levels.high, log=levels.log)


def _state_file(study: optuna.Study, number: int) -> Path:
    return FOLDER / study.study_name / f"{number}.ckpt"


def _optimise(
    study: optuna.Study, settings: TuneSettings, base: CellRecipe, datasets: dict[str, pd.DataFrame]
) -> None:
    n_left = max(0, settings.trials - len(study.get_trials(states=_JUDGED)))
    running: dict[Future[dict[str, Any]], _Running] = {}
    workers = cells_at_once()

    def checks_by(recipe: CellRecipe, rung: int) -> int:
        return int(np.ceil(recipe.training.checks * rung / settings.rungs))

    def climb(at: _Running, state: bytes | None) -> None:
        job = Job(at.recipe, datasets, {}, checks_by(at.recipe, at.rung), state)
        running[pool.submit(run_cell, job)] = at

    def judge(at: _Running, result: dict[str, Any]) -> None:
        history, trial = result["history"], at.trial
        losses = [entry["validation_loss"] for entry in history]
        value = next((score["r2"] for score in result["scores"].values()), min(losses))
        trial.report(value, at.rung)
        stopped_early = len(history) < checks_by(at.recipe, at.rung)
        if at.rung == settings.rungs or stopped_early:
            with atomic_path(_state_file(study, trial.number)) as scratch:
                scratch.write_bytes(result["state"])
            trial.set_user_attr("checks", len(history))
            study.tell(trial, value)
        elif trial.should_prune():
            study.tell(trial, state=TrialState.PRUNED)
        else:
            climb(_Running(trial, at.recipe, at.rung + 1), result["state"])
            return
        bar.update()

    def fail(trial: optuna.Trial, error: BaseException) -> None:
        say(f"Trial {trial.number}, with {trial.params}, failed: {error}")
        study.tell(trial, state=TrialState.FAIL)
        bar.update()

    with ThreadPoolExecutor(workers) as pool, progress("tuning", total=n_left, unit="trial") as bar:
        while n_left or running:
            if n_left and len(running) < workers:
                n_left, trial = n_left - 1, study.ask()
                drawn = {name: _suggest(trial, name, x) for name, x in settings.space.items()}
                try:
                    climb(_Running(trial, base.with_settings(drawn), 1), None)
                except CogsmithError as error:
                    fail(trial, error)
                continue
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                at = running.pop(future)
                if failure := future.exception():
                    fail(at.trial, failure)
                else:
                    judge(at, future.result())
    if not study.get_trials(states=[TrialState.COMPLETE]):
        raise CogsmithError("Every trial failed; their messages are above.")


def _trials_table(study: optuna.Study, on_people: bool, finding: str) -> Table:
    objective = "R² while tuning" if on_people else "validation loss"
    rows = [
        {"trial": t.number, "state": t.state.name.lower(), **t.params, objective: t.value}
        for t in study.trials
    ]
    return Table("trials", "Trials", pd.DataFrame(rows), (f"{finding}.",), headline=True)
