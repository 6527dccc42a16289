"""Simulates participants on a task's own trials, with the same model function that is fitted."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from cogsmith.errors import CogsmithError
from cogsmith.inference.fitting import FitSettings, point_in, run_on_people
from cogsmith.models import contract
from cogsmith.models.contract import Model
from cogsmith.storage import seed_from
from cogsmith.tasks.coding import Coder
from cogsmith.tasks.layout import Floats, Lookup, Trials
from cogsmith.tasks.task import Task
from cogsmith.tasks.task_file import Choose, Outcome, See, leaves
from cogsmith.tasks.trial_files import BLOCK, PARTICIPANT, split_stages

Parameters = Mapping[str, Mapping[str, float]]  # by participant


def draw_parameters(model: Model, ids: list[str], seed: int) -> dict[str, dict[str, float]]:
    """Uniformly within the bounds."""
    rng, bounds = np.random.default_rng(seed), contract.bounds_of(model.source)
    return {person: {name: rng.uniform(*pair) for name, pair in bounds.items()} for person in ids}


def simulate_trials(
    task: Task, model: Model, parameters: Parameters, seed: int = 0
) -> pd.DataFrame:
    """The task's table for those participants, with choices and what follows from them replaced.

    Missed trials stay as they are, so the result reads like the data that it stands in for.
    """
    cells = simulate_cells(task, model, parameters, seed)
    if task.spec.stages:
        cells = split_stages(cells, task.spec, task.cells.attrs["columns"])
    table = cells.drop(columns=[PARTICIPANT, BLOCK]).reset_index(drop=True)
    for name, column in table.items():
        with suppress(ValueError):  # it is text
            table[name] = pd.to_numeric(
                column.str.replace(",", ".") if task.coder.decimal_comma else column
            )
    return table.assign(**{task.spec.participant or "participant": cells[PARTICIPANT].to_numpy()})


def simulate_cells(task: Task, model: Model, parameters: Parameters, seed: int) -> pd.DataFrame:
    rows = np.concatenate(
        [person.rows for person in simulate_people(task, model, parameters, seed)]
    )
    return _as_written(task, rows, list(parameters))


def simulate_people(task: Task, model: Model, parameters: Parameters, seed: int) -> list[Trials]:
    bounds = contract.check(model.source, task.layout)
    if unknown := set(parameters) - {person.id for person in task.everyone}:
        raise CogsmithError(f"Participant {min(unknown)} is not in the data of {task.name}.")
    people = [person for person in task.everyone if person.id in parameters]
    owners = task.coder.cells[PARTICIPANT].to_numpy()
    lookups = _lookups(task, np.random.default_rng(seed))
    extras = [
        {
            "point": point_in(bounds, parameters[person.id]),
            "seed": seed_from(seed, person.id),
            "lookups": [replace(x, table=x.table[owners == person.id]).to_json() for x in lookups],
        }
        for person in people
    ]
    results, _ = run_on_people("simulate", model, task.layout, people, extras, FitSettings())
    return [
        replace(person, rows=np.reshape(result["rows"], person.rows.shape))
        for person, result in zip(people, results, strict=True)
    ]


def _lookups(task: Task, rng: np.random.Generator) -> list[Lookup]:
    """Draws what would follow from every possible choice, so the sandbox only looks it up."""
    if unexplained := task.spec.unexplained_outcomes():
        raise CogsmithError(
            f"To simulate {task.name}, its task file must say how {unexplained[0]} follows from "
            "the choices: add a `simulate` rule, or `simulate: replay` if it does not."
        )
    lookups = []
    for step in task.spec.trial:
        if isinstance(step, Choose):
            if step.available:
                masks = task.coder.masks(step)
                lookups.append(Lookup(f"{step.name}_available", step.available.given, masks))
        elif isinstance(step.simulate, Outcome):
            table = _draw(task.coder, step, step.simulate, rng)
            axes = [*step.simulate.given, *filter(None, [step.by_option])]
            lookups.append(
                Lookup(step.name, step.simulate.given, task.coder.relabel_axes(table, axes))
            )
    return lookups


def _draw(coder: Coder, step: See, rule: Outcome, rng: np.random.Generator) -> Floats:
    values = np.arange(len(step.levels), dtype=float) if step.levels else np.array(rule.values)
    if rule.stored is not None:
        return coder.grid(rule.stored, step.levels, step.optional)
    if rule.mean is not None:
        return rng.normal(coder.grid(rule.mean), rule.sd)
    if rule.correct:
        options = coder.spec.step(rule.given[0]).codes
        correct = coder.grid(rule.correct, options)[:, None] == np.arange(len(options))
        return np.asarray(values[correct.astype(int)])
    chances = coder.grid(rule.probability)
    if chances.ndim == 1 + len(rule.given):
        chances = np.stack([1 - chances, chances], axis=-1)
    if (chances < 0).any() or not np.allclose(chances.sum(axis=-1), 1, atol=1e-3):
        raise CogsmithError(
            f"The probabilities that simulate {step.name} must be 0 to 1, summing to 1."
        )
    draws = rng.random((*chances.shape[:-1], 1))
    return np.asarray(values[(draws >= chances.cumsum(axis=-1)[..., :-1]).sum(axis=-1)])


def _as_written(task: Task, rows: Floats, ids: list[str]) -> pd.DataFrame:
    cells = task.cells[task.cells[PARTICIPANT].isin(ids)].copy()
    simulated = task.coder.cells[PARTICIPANT].isin(ids).to_numpy()
    complete = task.complete[cells.index].to_numpy()
    for step in task.spec.trial:
        if isinstance(step, See) and not isinstance(step.simulate, Outcome):
            continue
        field = task.layout.field(step.name)
        values = rows[:, field.span]
        if isinstance(step, Choose):
            values = np.take_along_axis(
                task.coder.orders[step.name][simulated], values.astype(int), 1
            )
        elif step.by_option:
            inverse = task.coder.orders[step.by_option][simulated].argsort(axis=1)
            by_option = values.reshape(len(rows), field.shape[0], -1)
            values = np.take_along_axis(by_option, inverse[:, :, None], 1).reshape(len(rows), -1)
        codes = [*map(str, step.codes), ""]  # -1, an empty category, picks the last
        for column, numbers in zip(leaves(step.source), values.T, strict=True):
            written = [codes[int(x)] if step.codes else f"{x:.12g}" for x in numbers]
            cells.loc[complete, column] = written
    return cells
