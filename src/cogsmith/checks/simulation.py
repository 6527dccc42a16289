"""Runs a model on a task's own trials, with the same function that is fitted: freely, to simulate
participants, or along their real responses, to trace what it expects and holds in each trial."""

import ast
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cogsmith.checks.simulated_table import as_table, as_written
from cogsmith.errors import CogsmithError
from cogsmith.fits.people import FitSettings, point_in, run_on_people
from cogsmith.fits.population import points_of
from cogsmith.fits.result import Fit
from cogsmith.models import contract
from cogsmith.models.contract import Model, ModelError
from cogsmith.responses.choices import Choice
from cogsmith.storage import seed_from
from cogsmith.syntax import parse_code
from cogsmith.tasks.answers import asking_options, was_asked
from cogsmith.tasks.cohort import Cohort, Sitting, whole_sittings
from cogsmith.tasks.layout import Floats, Layout, Lookup, Trials
from cogsmith.tasks.rules import drawn_outcomes
from cogsmith.tasks.steps import Choose, Outcome, Respond, See
from cogsmith.tasks.task import Task
from cogsmith.tasks.task_file import TaskFile

Parameters = Mapping[str, Mapping[str, float]]  # by participant

_AT_ONCE = 50_000  # trials, which keeps a job's answer within its limit
_MOST_DRAWS, _TRIED_TRIALS = 30, 30  # for parameters that are not ruled out
_TRACES, _DRAWS_A_TRACE = 5, 8
_SUMMARY = ["median", "likelihood", "below", "up_to"]


@dataclass(frozen=True)
class Trace:
    """The sittings' trials, one after another."""

    layout: Layout  # with only what the model predicts
    probabilities: list[Floats]  # for each choice: (trials, options), over those on offer
    # By the field of each time and rating: the predicted median; and of what was observed, its
    # likelihood, and the chances of less (`below`) and of no more (`up_to`).
    summaries: dict[str, pd.DataFrame]
    variables: pd.DataFrame


def taken_evenly(count: int, n_real: int) -> NDArray[np.intp]:
    """Whose trials each simulated person has. If those are too few, they are taken in turn."""
    return np.arange(count) * max(count, n_real) // count % n_real


def possible_draws(
    model: Model,
    layout: Layout,
    people: Sequence[Sequence[Sitting]],
    draw: Callable[[int], dict[str, float]],
) -> list[dict[str, float]]:
    """The parameters that `draw` gives each person, drawn again while they are ruled out."""
    drawn = [draw(index) for index in range(len(people))]
    bounds = contract.check(model.source, layout)
    may_be = "task.require" in model.source or contract.as_predicted(model.source, layout).measures
    waiting = list(range(len(people))) if may_be and bounds else []
    for _ in range(_MOST_DRAWS):
        if not (pairs := [(index, x) for index in waiting for x in people[index]]):
            break
        firsts = [x.trials.first(min(_TRIED_TRIALS, x.trials.block_ends[0])) for _, x in pairs]
        extras = [{"point": point_in(bounds, x.point(drawn[i], bounds))} for i, x in pairs]
        results, _ = run_on_people("rule_out", model, layout, firsts, extras, FitSettings())
        waiting = sorted({i for (i, _), x in zip(pairs, results, strict=True) if x["is_ruled_out"]})
        for index in waiting:
            drawn[index] = draw(index)
    return drawn


def simulate_trials(
    task: Task, model: Model, parameters: Parameters, seed: int = 0
) -> pd.DataFrame:
    """The task's table for those participants, with choices and what follows from them replaced."""
    table, _ = as_table(task, simulate_cells(task, model, parameters, seed))
    return table.reset_index(drop=True)


def simulate_cells(task: Task, model: Model, parameters: Parameters, seed: int) -> pd.DataFrame:
    if unknown := set(parameters) - {person.id for person in task.everyone}:
        raise CogsmithError(f"Participant {min(unknown)} is not in the data of {task.name}.")
    sittings = whole_sittings(task, [x for x in task.everyone if x.id in parameters])
    points = [parameters[sitting.person] for sitting in sittings]
    return as_written(task, simulate_sittings(task, model, sittings, points, seed))


def simulate_sittings(
    task: Task,
    model: Model,
    sittings: Sequence[Sitting],
    points: Sequence[Mapping[str, float]],
    seed: int,
) -> list[Trials]:
    bounds = contract.check(model.source, task.layout)
    predicted = contract.as_predicted(model.source, task.layout)
    lookups = _lookups(task, predicted, np.random.default_rng(seed))
    people = _without_unpredicted([x.trials for x in sittings], model, task.layout, predicted)
    for step in (x for x in task.spec.choices if x.available and not x.time and predicted.choices):
        # A simulated history may offer several options where the real one left a single one.
        slots, is_free = task.layout.choice(step.name), task.coder.is_free(step)
        for person, sitting in zip(people, sittings, strict=True):
            is_lone = person.rows[:, slots.mask].sum(axis=1) == 1
            person.rows[is_lone, slots.scored] = is_free[sitting.places][is_lone]
    extras = [
        {
            "point": point_in(bounds, point),
            "seed": seed_from(seed, sitting.trials.id),
            "lookups": [replace(x, table=x.table[sitting.places]).to_json() for x in lookups],
        }
        for sitting, point in zip(sittings, points, strict=True)
    ]
    results, _ = run_on_people("simulate", model, task.layout, people, extras, FitSettings())
    for person, result in zip(people, results, strict=True):
        person.rows[:] = np.reshape(result["rows"], person.rows.shape)
        task.layout.unscore_lone_options(person.rows)
    return people


def _without_unpredicted(
    people: Sequence[Trials], model: Model, layout: Layout, predicted: Layout
) -> list[Trials]:
    """Real times and ratings do not go with simulated choices. If only ratings are simulated, the
    choices and times are replayed."""
    replayed = () if predicted.choices else layout.choices
    lost = {x: y for x, y in layout.measures.items() if y not in (*predicted.steps, *replayed)}
    emptied = [replace(person, rows=person.rows.copy()) for person in people]
    for person, step in product(emptied, lost.values()):
        person.rows[:, step.slots[-1]] = np.nan
        person.rows[:, step.scored] = person.rows[:, step.is_free] if step in layout.choices else 0
    nodes = ast.walk(parse_code(model.source))
    read = {ast.unparse(node) for node in nodes if isinstance(node, ast.Attribute)}
    if needed := [name for name in lost if f"task.{name}" in read]:
        raise ModelError(
            "contract",
            f"{model.name} cannot be simulated: it reads task.{needed[0]} without predicting it.",
        )
    return emptied


def require_simulation(task: Task) -> None:
    require_rules(task.spec)
    task.require_sound_rules()


def require_rules(spec: TaskFile) -> None:
    if unexplained := spec.unexplained_outcomes():
        raise CogsmithError(
            f"To simulate {spec.name}, its task file must say how {unexplained[0]} follows from "
            f"the responses: add a `simulate` rule{_example_rule(spec, unexplained[0])}, or "
            "`simulate: replay` if it does not."
        )
    if flagged := [step.name for step in spec.scales if step.censored_if]:
        raise CogsmithError(
            f"To simulate {spec.name}, every trial's limit must be known: give {flagged[0]} that "
            "column as its `limit`, in place of `censored_if`."
        )


def _example_rule(spec: TaskFile, name: str) -> str:
    earlier = spec.trial[: spec.trial.index(spec.step(name))]
    if not (choices := [step for step in earlier if isinstance(step, Choose)]):
        return ""
    count = len(choices[-1].options)
    chances = ", ".join(f"{x:.1f}" for x in np.linspace(0.3, 0.7, count)) if count < 6 else "..."
    return f" such as `simulate: {{given: [{choices[-1].name}], probability: [{chances}]}}`"


def _lookups(task: Task, predicted: Layout, rng: np.random.Generator) -> list[Lookup]:
    """Draws what would follow from every possible choice, so the sandbox only looks it up."""
    require_simulation(task)
    lookups: dict[str, Lookup] = {}
    drawn = [step.name for step in predicted.steps]
    for step in task.spec.trial:
        if not isinstance(step, See):
            if step.name not in drawn:
                continue
            if isinstance(step, Choose) and step.available:
                name = f"{step.name}_available"
                lookups[name] = Lookup(name, step.available.given, task.coder.masks(step))
            if step.asked_if and (asking := _asking(task, step, lookups)):
                lookups[step.name] = asking
        elif isinstance(rule := step.simulate, Outcome):
            table = drawn_outcomes(task.coder, step, rule, rng)
            axes = [*rule.given, *filter(None, [step.by_option])]
            lookups[step.name] = Lookup(step.name, rule.given, task.coder.relabel_axes(table, axes))
    return list(lookups.values())


def _asking(task: Task, choice: Choose | Respond, lookups: Mapping[str, Lookup]) -> Lookup | None:
    """Whether a choice is asked, if that follows from a step that is simulated."""
    _, earlier = task.spec.asked_by(choice)
    if earlier and earlier.codes:
        asks = np.isin(range(len(earlier.codes)), asking_options(choice, earlier.codebook))
        table = np.tile(asks.astype(float), (len(task.coder.cells), 1))
        return Lookup(choice.name, (earlier.name,), task.coder.relabel_axes(table, [earlier.name]))
    if earlier and (drawn := lookups.get(earlier.name)):
        values = task.coder.seen(earlier)[was_asked(task.spec, choice, task.coder.cells)]
        return Lookup(choice.name, drawn.given, np.isin(drawn.table, values).astype(float))
    return None


def trace_model(
    model: Model,
    layout: Layout,
    sittings: Sequence[Sitting],
    points: Sequence[Mapping[str, float]],
    with_variables: bool = False,
    settings: FitSettings | None = None,
) -> Trace:
    asked = {"variables": with_variables, "draws": False}
    results = _run_traces(model, layout, sittings, points, asked, settings or FitSettings())
    layout = contract.as_predicted(model.source, layout)
    probabilities = []
    summaries = {}
    for step in layout.steps:
        rows = _predicted(results, step.name)
        if isinstance(step, Choice):
            probabilities.append(np.array([row["probabilities"] for row in rows]))
        if step.measure:
            summaries[step.measure] = pd.DataFrame(rows, columns=_SUMMARY, dtype=float)
    variables = [
        pd.DataFrame(result["variables"], range(len(sitting.places)), dtype=float)
        for result, sitting in zip(results, sittings, strict=True)
    ]
    return Trace(layout, probabilities, summaries, pd.concat(variables, ignore_index=True))


def _run_traces(
    model: Model,
    layout: Layout,
    sittings: Sequence[Sitting],
    points: Sequence[Mapping[str, float]],
    asked: dict[str, Any],
    settings: FitSettings,
) -> list[dict[str, Any]]:
    bounds = contract.check(model.source, layout)
    batches = np.cumsum([len(sitting.places) for sitting in sittings]) // _AT_ONCE
    results = []
    for batch in np.unique(batches):
        some = np.flatnonzero(batches == batch).tolist()
        extras = [
            {"point": point_in(bounds, points[i]), "seed": seed_from(settings.seed, i), **asked}
            for i in some
        ]
        people = [sittings[index].trials for index in some]
        results += run_on_people("trace", model, layout, people, extras, settings)[0]
    return results


def twins_of(task: Task, cohort: Cohort, fit: Fit, n_repeats: int, seed: int) -> Iterator[Floats]:
    """The cohort's rows, simulated at draws from each posterior. At its mean, even the true model
    is too consistent."""
    for repeat in range(n_repeats):
        points = points_of(fit, cohort, repeat)
        twins = simulate_sittings(task, fit.model, cohort.sittings, points, seed_from(seed, repeat))
        yield np.concatenate([twin.rows for twin in twins])


def drawn_one_step_ahead(
    task: Task, cohort: Cohort, fit: Fit, n_repeats: int, seed: int
) -> Iterator[Floats]:
    """Likewise, but each response is drawn given the person's real past."""
    real = np.concatenate([sitting.trials.rows for sitting in cohort.sittings])
    layout = contract.as_predicted(fit.model.source, task.layout)
    runs = [
        (fit.model, task.layout, cohort.sittings, points_of(fit, cohort, x))
        for x in range(n_repeats)
    ]
    if layout.measures:
        for repeat, run in enumerate(runs):
            settings = FitSettings(seed=seed_from(seed, repeat))
            results = _run_traces(*run, {"variables": False, "draws": True}, settings)
            rows = real.copy()
            for step in layout.steps:
                rows[:, step.slots] = _predicted(results, step.name)
            yield rows
        return
    # Plain choices can be drawn here, so a few traces serve for many repeats.
    rng = np.random.default_rng(seed)
    for trace in [trace_model(*run) for run in runs[:_TRACES]] * _DRAWS_A_TRACE:
        rows = real.copy()
        for choice, chances in zip(layout.choices, trace.probabilities, strict=True):
            passed = rng.random((len(rows), 1)) >= chances.cumsum(axis=1)[:, :-1]
            rows[:, choice.chosen] = passed.sum(axis=1)
        yield rows


def _predicted(results: Sequence[dict[str, Any]], step: str) -> list[Any]:
    return [trial for result in results for trial in result["predicted"][step]]
