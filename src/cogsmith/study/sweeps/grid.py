"""Tables A3 and A4: their cells, the tables of their results, and their runs in MLflow."""

import math
import os
import shutil
from itertools import product
from typing import Any, Self

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from cogsmith.errors import CogsmithError
from cogsmith.fits.cross_validation import Score, over_seeds, score_held_out
from cogsmith.papers.arithmetic_gpt.probe import Candidate, by_best
from cogsmith.papers.arithmetic_gpt.report.sweep_tables import RISING, CellResult, sweep_section
from cogsmith.settings import Settings
from cogsmith.storage import fingerprint, resumable
from cogsmith.study.params import Name, Params
from cogsmith.study.stages.logs import tracker
from cogsmith.study.stages.sections import save_section
from cogsmith.study.sweeps.cells import CellRecipe
from cogsmith.study.sweeps.coordinator import (
    Datasets,
    Level,
    base_recipe,
    load_datasets,
    open_study,
)
from cogsmith.study.sweeps.records import STATES, Cell, Stretch
from cogsmith.study.sweeps.rungs import Climbed, climb
from cogsmith.study.tracker import Tracker, log_files, log_metrics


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
    validation: PositiveInt = 2000  # equations, the same for all cells of one distribution
    # `budget` is the last rung's, and each rung before it has half as much.
    rungs: int = Field(default=1, ge=1, le=12)
    minutes: PositiveFloat | None = None  # no rung but the first starts if it would end later
    tables: dict[Name, Grid] = Field(min_length=1)


def run_sweep(params: Params) -> str:
    """Runs the cells that have no result yet, and returns the tables."""
    settings = params.section("sweep", SweepSettings)
    with resumable("sweep"):
        datasets = load_datasets(settings.datasets)
        cells = plan_cells(base_recipe(params), settings)
        studies = {name: open_study(name, is_maximised=True) for name in settings.tables}
        climbed = climb(cells, settings.rungs, settings.minutes, datasets, studies)
        shutil.rmtree(STATES, ignore_errors=True)
        results = [_result(x, climbed, datasets) for x in climbed.by_cell(climbed.stretches)]
        factors = {name: grid.factors for name, grid in settings.tables.items()}
        published = {n: bool(table.attrs.get("published")) for n, table in datasets.tables.items()}
        folder = save_section(params, "sweep", sweep_section(results, factors, published))
        for name, study in studies.items():
            done = [
                x for x in climbed.stretches if x.cell.table == name and x.key in climbed.results
            ]
            own = {x.cell.name: x for x in done}.values()  # the last rung
            mark = fingerprint([x.key for x in own], os.environ.get("MLFLOW_TRACKING_URI"))
            if own and mark not in study.user_attrs:
                log = _spanning(params, climbed, done)
                with log.run("Sweep", f"Table {name}", factors[name], datasets.files):
                    log_files(*folder.glob(f"{name}-*"))
                    for stretch in own:
                        _log_cell(params, stretch, climbed, datasets)
                study.set_user_attr(mark, "logged to MLflow")
    summary = (folder / "summary.txt").read_text("utf-8")
    if n_failed := len({stretch.key for stretch in climbed.stretches} - set(climbed.results)):
        print(summary)
        raise CogsmithError(
            f"{n_failed} cells failed. The rest are kept; run again to retry these."
        )
    return summary


def plan_cells(base: CellRecipe, settings: SweepSettings) -> list[Cell]:
    cells: dict[tuple[str, str], Cell] = {}
    first_rungs = 2 ** (settings.rungs - 1)  # in the whole budget; a rung ends at a check
    if settings.rungs > 1:
        base = base.with_settings({"schedule": "constant"})
    for (table, grid), seed in product(settings.tables.items(), settings.seeds):
        for values in product(*grid.factors.values()):
            levels = dict(zip(grid.factors, values, strict=True))
            recipe = base.with_settings({**settings.fixed, **grid.fixed, **levels, "seed": seed})
            if settings.rungs > 1 and recipe.training.schedule != "constant":
                raise CogsmithError(
                    "With several `sweep.rungs`, training can end at any of them, so its "
                    "learning rate is constant. Remove `schedule` from `sweep`, or set `rungs: 1`."
                )
            checks = first_rungs * math.ceil(recipe.training.checks / first_rungs)
            snapshots = max(recipe.training.snapshots, settings.rungs + 1)
            recipe = recipe.with_settings({"checks": checks, "snapshots": snapshots})
            recipe = recipe.changed(validation=settings.validation)
            control = ({"hidden": recipe.network.hidden}, recipe.changed(trained=False))
            for shown, own in ((levels, recipe), control):
                cell = Cell(table, shown, own)
                cells[table, cell.name] = cell
    return list(cells.values())


def _result(seeds: list[Stretch], climbed: Climbed, datasets: Datasets) -> CellResult:
    cell, records = seeds[0].cell, [climbed.results[stretch.key] for stretch in seeds]
    papers, best = {}, {}
    for name, table in datasets.tables.items():
        papers[name] = over_seeds([Score(**record["scores"][name]) for record in records])
        scores = []
        for stretch, record in zip(seeds, records, strict=True):
            stored = [record["final"][name], *climbed.snapshots(stretch, name).values()]
            candidates = [
                Candidate(np.array(x["predicted"]), np.array(x["errors"])) for x in stored
            ]
            predicted = by_best(candidates, table, cell.recipe.folds)
            scores.append(score_held_out(predicted, table, cell.recipe.folds))
        best[name] = over_seeds(scores)
    return CellResult(
        cell.table,
        cell.levels,
        cell.recipe.settings(),
        seeds[0].checks,
        seeds[0].equations,
        is_rising=climbed.gain(seeds, datasets) >= RISING,
        has_stopped=cell.recipe.trained
        and any(len(record["history"]) < seeds[0].checks for record in records),
        papers=papers,
        best=best,
    )


def _spanning(params: Params, climbed: Climbed, stretches: list[Stretch]) -> Tracker:
    times = [moment for x in stretches for moment in climbed.results[x.key]["span"]]
    return tracker(params).during(min(times), max(times))


def _log_cell(params: Params, stretch: Stretch, climbed: Climbed, datasets: Datasets) -> None:
    cell, recipe, result = stretch.cell, stretch.cell.recipe, _result([stretch], climbed, datasets)
    factors = {"table": cell.table, **cell.levels, "trained": recipe.trained}
    logged = {**recipe.settings(), **factors, "seed": recipe.training.seed}
    with _spanning(params, climbed, [stretch]).run("Sweep", cell.name, logged, datasets.files):
        scores = {
            f"{dataset}/{name}": getattr(score, name)
            for dataset, score in result.papers.items()
            for name in ("r2", "se", "pooled_r2", "mse")
        }
        scores |= {f"{dataset}/best_checkpoint_r2": x.r2 for dataset, x in result.best.items()}
        scores |= {"budget": result.budget, "undertrained": result.is_rising}
        curve = [(entry["equations"], entry) for entry in climbed.results[stretch.key]["history"]]
        log_metrics((0, scores), *curve)
