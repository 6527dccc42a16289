"""Simulates participants on a task's own trials, with the same model function that is fitted."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from cogsmith.checks.simulated_table import as_table, as_written
from cogsmith.errors import CogsmithError
from cogsmith.fits.people import FitSettings, point_in, run_on_people
from cogsmith.models import contract
from cogsmith.models.contract import Model, ModelError
from cogsmith.storage import seed_from
from cogsmith.syntax import parse_code
from cogsmith.tasks.answers import asking_options, was_asked
from cogsmith.tasks.coder import Coder
from cogsmith.tasks.cohort import Sitting, whole_sittings
from cogsmith.tasks.layout import Floats, Layout, Lookup, Trials
from cogsmith.tasks.rules import chances_of, given_codes, values_of
from cogsmith.tasks.steps import Choose, Outcome, Respond, See
from cogsmith.tasks.task import Task

Parameters = Mapping[str, Mapping[str, float]]  # by participant

_NEVER = 8  # trials without an outcome, before that is no longer chance


def draw_parameters(model: Model, ids: list[str], seed: int) -> dict[str, dict[str, float]]:
    """Uniformly within the bounds."""
    rng, bounds = np.random.default_rng(seed), contract.bounds_of(model.source)
    return {person: {name: rng.uniform(*pair) for name, pair in bounds.items()} for person in ids}


def simulate_trials(
    task: Task, model: Model, parameters: Parameters, seed: int = 0
) -> pd.DataFrame:
    """The task's table for those participants, with choices and what follows from them replaced."""
    table, _ = as_table(task, simulate_cells(task, model, parameters, seed))
    return table.reset_index(drop=True)


def simulate_cells(task: Task, model: Model, parameters: Parameters, seed: int) -> pd.DataFrame:
    return as_written(task, simulate_people(task, model, parameters, seed))


def simulate_people(task: Task, model: Model, parameters: Parameters, seed: int) -> list[Trials]:
    if unknown := set(parameters) - {person.id for person in task.everyone}:
        raise CogsmithError(f"Participant {min(unknown)} is not in the data of {task.name}.")
    sittings = whole_sittings(task, [x for x in task.everyone if x.id in parameters])
    return simulate_sittings(task, model, sittings, [parameters[x.person] for x in sittings], seed)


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
    if unexplained := task.spec.unexplained_outcomes():
        raise CogsmithError(
            f"To simulate {task.name}, its task file must say how {unexplained[0]} follows from "
            "the responses: add a `simulate` rule, or `simulate: replay` if it does not."
        )
    task.require_sound_rules()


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
            table = _with_absences(task.coder, step, rule, _draw(task.coder, step, rule, rng))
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


def _draw(coder: Coder, step: See, rule: Outcome, rng: np.random.Generator) -> Floats:
    if rule.stored is not None:
        return coder.grid(rule.stored, step.codebook, step.may_be_absent)
    if rule.mean is not None:
        drawn = rng.normal(coder.grid(rule.mean), rule.sd)
        return np.clip(drawn, *step.range) if step.range else drawn
    chances = chances_of(coder, step, rule)
    shape = (*chances.shape[:-1], 1)
    # A certain rule uses no random numbers, so that it does not change the others' draws.
    draws = np.zeros(shape) if rule.correct and rule.chances == (0, 1) else rng.random(shape)
    picked = (draws >= chances.cumsum(axis=-1)[..., :-1]).sum(axis=-1)
    return np.asarray(values_of(step, rule)[picked])


def _with_absences(coder: Coder, step: See, rule: Outcome, table: Floats) -> Floats:
    """An outcome is absent after the options that never had one, and otherwise in the same trials
    as in the data."""
    given = given_codes(coder, rule).astype(int)
    follows = (given >= 0).all(axis=0)
    if not step.may_be_absent and not follows.all():
        raise CogsmithError(
            f"{step.name} is simulated from a step that some trials lack. Mark it `optional`, and "
            "it is absent there."
        )
    seen = coder.seen(step)
    absent = -1 if step.levels else np.nan
    if rule.stored is not None or seen.ndim > 1:
        return table
    is_absent = (seen < 0 if step.levels else np.isnan(seen)) & follows
    table = table.astype(float)
    for codes in np.unique(given[:, is_absent], axis=1).T if rule.given else ():
        after = (codes == given.T).all(axis=1)
        if is_absent[after].all() and after.sum() >= _NEVER:
            table[(slice(None), *codes)] = absent
            is_absent &= ~after
    table[is_absent] = absent
    return table
