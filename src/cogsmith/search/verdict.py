"""Scores a finished search's winner on the test participants, beside the literature's models."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import pandas as pd
from pydantic import PositiveInt

from cogsmith.checks.signatures import predictive_check
from cogsmith.console import progress, say
from cogsmith.errors import CogsmithError
from cogsmith.fits.comparison import compare
from cogsmith.fits.fit import fit, fit_reference
from cogsmith.fits.people import FitSettings, held_out_nll
from cogsmith.fits.plan import Plan, plan_for
from cogsmith.fits.result import Fit
from cogsmith.fits.scores import SCORES
from cogsmith.models import contract
from cogsmith.models.catalog import find_model, literature_models
from cogsmith.models.contract import Model, ModelError
from cogsmith.models.guesser import random_source
from cogsmith.responses.choices import CHOICES
from cogsmith.search.record import Search
from cogsmith.settings import Settings
from cogsmith.tasks.cohort import plain_cohort
from cogsmith.tasks.task import Task

WINNER = "winner"


class ComparisonSettings(Settings):
    literature: Literal["main", "all"] = "all"
    held_out_trials: bool = True  # refits every model on three quarters of each person's trials
    simulations: PositiveInt = 5  # of each participant, for the predictive check
    gru: bool = False  # adds a small network, trained on those outside the test split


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
    metric: str,
    settings: ComparisonSettings,
    fitting: FitSettings,
    controls: Mapping[str, Fit] | None = None,
) -> Verdict:
    """`controls` are the other models of the search to be scored, by the names to show."""
    literature = literature_models(task)[: 1 if settings.literature == "main" else None]
    template = find_model(task, "template")
    layout = contract.as_predicted(template.source, task.layout)
    notes = []
    for model in list(literature):
        if (other := contract.as_predicted(model.source, task.layout)) != layout:
            literature.remove(model)
            notes.append(
                f"{model.name} is left out: it predicts {contract.in_words(other.responses)}, and "
                f"the template {contract.in_words(layout.responses)}."
            )
    has_gru = settings.gru and layout.responses == (CHOICES,)
    if settings.gru and not has_gru:
        notes.append("The GRU is left out: it predicts choices alone.")
    guessing = Model("random", random_source(layout))
    rivals = [
        *literature,
        template,
        find_model(task, "random") if layout.responses == (CHOICES,) else guessing,
    ]
    found = [replace(winner, name=WINNER)] if winner else []
    found += [replace(x.model, name=name) for name, x in (controls or {}).items()]
    models = [*found[:1], *rivals, *found[1:]]
    people = task.participants("test")
    tested = {person.id for person in people}
    others = [person for person in task.participants() if person.id not in tested]
    cohort = plain_cohort(people)
    plan = Plan(task.layout, cohort, fitting, True, [(plain_cohort(others), cohort)])
    fits, held_out = [], []
    for model in progress(f"testing {task.name}", models, unit="model"):
        try:
            scored = _scored(model, plan, metric)
            if settings.held_out_trials:
                held_out.append(held_out_nll(model, layout, people, fitting).mean())
            fits.append(scored)
        except ModelError as error:
            if model not in found:
                raise
            what = "The winner" if model.name == WINNER else f"The model of the {model.name} search"
            notes.append(
                f"{what} has no test score, since it failed on a test participant: {error}"
            )
    references = [fit_reference(plan)] if has_gru else []
    table = compare([*fits, *references], metric)
    if held_out:
        table.insert(5, "held_out_nll", pd.Series(held_out))
    check = None
    if not task.spec.unexplained_outcomes():
        shown = [x for x in fits if x.model.name in (WINNER, rivals[0].name)]
        try:
            check = predictive_check(task, shown, settings.simulations, fitting.seed)
        except ModelError as error:
            notes.append(f"There is no predictive check, since a simulation failed: {error}")
    for note in notes:
        say(note)
    validation = task.participants("validation")
    on_validation = fit(rivals[0], plan_for(metric, task.layout, validation, fitting))
    return Verdict(tuple(fits), table, on_validation, check, tuple(notes))


def judge_search(task: Task, search: Search, fitting: FitSettings) -> Verdict:
    """Of one that was made outside a study, perhaps on other splits."""
    if both := set(search.participants_seen) & set(task.ids_in("test")):
        raise CogsmithError(f"Participant {min(both)} was part of the search, and cannot test it.")
    winner = search.winner.model if search.winner else None
    return judge(
        task,
        winner,
        search.settings.metric,
        ComparisonSettings(gru=search.template.responses == (CHOICES,)),
        fitting,
        search.controls(),
    )


def _scored(model: Model, plan: Plan, metric: str) -> Fit:
    """Under BIC or AIC, the parameters stay those of maximum likelihood, and a model that fails
    only in a population fit keeps its other scores."""
    needs_population = SCORES[metric].needs_population
    try:
        found = fit(model, plan)
    except ModelError as error:
        if needs_population:
            raise
        alone = fit(model, replace(plan, has_population=False, folds=()))
        return replace(alone, notes=(f"its population fit failed: {error}",))
    if needs_population:
        return found
    people = [replace(x, parameters=x.best_point) for x in found.participants]
    return replace(found, participants=tuple(people))
