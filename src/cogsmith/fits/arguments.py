"""From the arguments of `fit` to its models and its plan. Mistakes are refused before any work."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from cogsmith.console import say
from cogsmith.errors import CogsmithError
from cogsmith.fits.comparison import responses_in_common
from cogsmith.fits.people import FitSettings
from cogsmith.fits.plan import AnalysisSettings, Plan, constrained, plan_analysis
from cogsmith.models.catalog import GivenModel, find_models, is_composed
from cogsmith.models.contract import Model, bounds_of
from cogsmith.tasks.cohort import cohort_of, plain_cohort
from cogsmith.tasks.given import Data, open_task
from cogsmith.tasks.rates import Rates, as_trials
from cogsmith.tasks.task import GivenTask, Task, load_task


@dataclass(frozen=True)
class Asked:
    task: GivenTask | pd.DataFrame
    data: Data
    split: str | None
    fitting: FitSettings
    analysis: AnalysisSettings
    population: bool
    columns: Mapping[str, str] | None
    bounds: Mapping[str, Sequence[float]] | None
    report: str | Path | None
    export: str | Path | None

    @property
    def needs_population(self) -> bool:
        return bool(self.population or self.report or self.analysis.needs_population)


def prepare(asked: Asked, names: Sequence[GivenModel]) -> tuple[list[Model], Plan]:
    _check(asked)
    task = open_task(asked.task, asked.data, asked.split is not None, asked.analysis.by)
    if isinstance(task, Rates) and (asked.needs_population or asked.export):
        raise CogsmithError("Choice rates have no participants, so no population and no export.")
    models = find_models(task, names, asked.bounds)
    if isinstance(task, Rates):
        fitted = replace(task, table=task.problems(asked.split))
        layout, trials = as_trials(fitted.table)
        cohort = plain_cohort([trials])
        plan = Plan(layout, cohort, asked.fitting, settings=asked.analysis, source=fitted)
        return constrained(models, plan) if asked.analysis.fixed else models, plan
    if asked.report:
        responses_in_common(models, task.layout)
    if asked.needs_population:
        plan = _of_population(task, asked)
    else:
        cohort = cohort_of(task, task.participants(asked.split))
        plan = Plan(task.layout, cohort, asked.fitting, settings=asked.analysis, source=task)
    if asked.needs_population or asked.export or asked.analysis.fixed:
        models = constrained(models, plan)
    movable = {
        model: set(bounds_of(model.source)) - set(asked.bounds or ())
        for name, model in zip(names, models, strict=True)
        if is_composed(task, name) and not asked.needs_population
    }
    return models, replace(plan, movable=movable, given=asked.task, columns=asked.columns)


def _check(asked: Asked) -> None:
    analysis = asked.analysis
    if asked.report and Path(asked.report).suffix.lower() not in (".html", ".htm", ".docx", ".tex"):
        raise CogsmithError(f"A report's name ends in .html, .docx or .tex, unlike {asked.report}.")
    if asked.export and Path(asked.export).suffix.lower() == ".csv":
        raise CogsmithError(f"The export is a folder of several tables, not {asked.export}.")
    if analysis.conditions and not asked.report:
        raise CogsmithError("Conditions are for the predictive checks, so they need a report.")
    if analysis.sensitivity and not (analysis.covariates or analysis.formulas or analysis.by):
        raise CogsmithError("`sensitivity` repeats the effects, so it needs a covariate or `by`.")
    if analysis.sensitivity and asked.split:
        raise CogsmithError("Those who are excluded have no split, so `sensitivity` takes none.")


def _of_population(task: Task, asked: Asked) -> Plan:
    analysis = asked.analysis
    lifted = None
    if analysis.sensitivity:
        lifted = load_task(asked.task, asked.data, lifted=analysis.sensitivity, by=analysis.by)
    people = task.participants(asked.split)
    if asked.report and len(people) > 1:
        analysis = analysis.changed(hold_out=[*analysis.hold_out, "people"])
    plan = plan_analysis(task, people, analysis, asked.fitting, lifted)
    for note in plan.cohort.notes:
        say(f"  {note}")
    if plan.blocks:
        say(f"  Held out: block {', '.join(map(str, plan.blocks))}, counting from 1.")
    return plan
