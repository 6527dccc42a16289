"""Scores a finished search's winner on the test participants, beside the literature's models."""

from dataclasses import dataclass, replace
from typing import Literal

import pandas as pd
from pydantic import PositiveInt

from cogsmith.checks.predictive import predictive_check
from cogsmith.console import progress, say
from cogsmith.inference.comparison import compare
from cogsmith.inference.fitting import Fit, FitSettings, Metric, fit_model, held_out_nll
from cogsmith.mechanisms.catalog import find_model, literature_models
from cogsmith.models.contract import Model, ModelError
from cogsmith.settings import Settings
from cogsmith.tasks.task import Task

WINNER = "winner"


class ComparisonSettings(Settings):
    literature: Literal["main", "all"] = "all"
    held_out_trials: bool = True  # refits every model on three quarters of each person's trials
    simulations: PositiveInt = 5  # of each participant, for the predictive check


@dataclass(frozen=True)
class Verdict:
    fits: tuple[Fit, ...]  # on the test participants; the winner first, if it ran
    table: pd.DataFrame
    rival_on_validation: Fit  # the main literature model, or else the template
    check: pd.DataFrame | None
    notes: tuple[str, ...]


def judge(
    task: Task,
    winner: Model | None,
    metric: Metric,
    settings: ComparisonSettings,
    fitting: FitSettings,
) -> Verdict:
    literature = literature_models(task)[: 1 if settings.literature == "main" else None]
    rivals = [*literature, find_model(task, "template"), find_model(task, "random")]
    models = [replace(winner, name=WINNER), *rivals] if winner else rivals
    people, fits, held_out, notes = task.participants("test"), [], [], []
    for model in progress(f"testing {task.name}", models, unit="model"):
        try:
            fit = fit_model(model, task.layout, people, fitting)
            if settings.held_out_trials:
                held_out.append(held_out_nll(model, task.layout, people, fitting).mean())
            fits.append(fit)
        except ModelError as error:
            if model.name != WINNER:
                raise
            notes.append(
                f"The winner has no test score, since it failed on a test participant: {error}"
            )
    table = compare(fits, metric)
    if held_out:
        table.insert(5, "held_out_nll", held_out)
    check = None
    if not task.spec.unexplained_outcomes():
        shown = [fit for fit in fits if fit.model.name in (WINNER, rivals[0].name)]
        try:
            check = predictive_check(task, shown, settings.simulations, fitting.seed)
        except ModelError as error:
            notes.append(f"There is no predictive check, since a simulation failed: {error}")
    for note in notes:
        say(note)
    on_validation = fit_model(rivals[0], task.layout, task.participants("validation"), fitting)
    return Verdict(tuple(fits), table, on_validation, check, tuple(notes))
