"""Parameters that follow a trial's own measure, such as a pupil size.

A formula's term that changes from trial to trial becomes a number that the task shows, and a slope
on it becomes one more of each person's parameters.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd

from cogsmith.data import tables
from cogsmith.errors import CogsmithError
from cogsmith.tasks import covariates
from cogsmith.tasks.columns import PARTICIPANT
from cogsmith.tasks.design import Formula, Variable, read_formula
from cogsmith.tasks.steps import Choose, Outcome, See, grid_columns
from cogsmith.tasks.task import Task, with_steps


@dataclass(frozen=True)
class Slope:
    parameter: str  # that follows the measure
    name: str  # of the new parameter
    field: str  # by which models read the measure
    label: str


@dataclass(frozen=True)
class Measured:
    task: Task  # which shows each measure
    formulas: tuple[Formula, ...]  # without them, and with what moves their slopes
    slopes: tuple[Slope, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class _Measure:
    word: str
    label: str
    values: pd.Series  # for each complete trial
    place: int  # among the trial's steps, from which it is known


def with_measures(task: Task, texts: Sequence[str], by: Sequence[str] = ()) -> Measured:
    factors = [covariates.named_with_reference(task, name)[0] for name in by]
    formulas, slopes = list[Formula](), dict[str, Slope]()
    shown: dict[str, _Measure] = {}
    notes: list[str] = []
    for formula in (read_formula(x, [*task.rows.people, *task.cells]) for x in texts):
        changing = [x for x in dict.fromkeys(formula.variables) if _changes(task, x, factors)]
        if not (changing and formula.parameters):
            formulas.append(formula)
            continue
        coded = {x: _measures(task, x, formula, notes) for x in changing}
        if steady := tuple(x for x in formula.products if not set(x) & set(changing)):
            formulas.append(replace(formula, products=steady))
        for term in (x for x in formula.products if x not in steady):
            rest = tuple(x for x in term if x not in coded)
            for measure in map(_joined, product(*(coded[x] for x in term if x in coded))):
                shown[field := _unused(f"{measure.word}_in_trial", task)] = measure
                own = [
                    Slope(x, f"{x}_by_{measure.word}", field, measure.label)
                    for x in formula.parameters
                ]
                slopes |= {slope.name: slope for slope in own}
                names = tuple(slope.name for slope in own)
                formulas += [Formula(names, (rest,), formula.references)] if rest else []
    return Measured(
        _showing(task, shown), tuple(formulas), tuple(slopes.values()), tuple(dict.fromkeys(notes))
    )


def _changes(task: Task, variable: Variable, factors: Sequence[str]) -> bool:
    cells = task.coder.cells
    if variable.column in factors or variable.column not in cells:
        return False
    sittings = cells.groupby([PARTICIPANT, *(x for x in factors if x in cells)]).ngroup()
    owned = cells[variable.column].set_axis(sittings)
    return covariates.one_for_each(owned, pd.Index(sittings.unique())) is None


def _measures(task: Task, variable: Variable, formula: Formula, notes: list[str]) -> list[_Measure]:
    """A number, in each person's own SDs from their mean; or each level against the reference."""
    name, cells = variable.column, task.coder.cells
    place = _place_of(task, name)
    reference = formula.references.get(name)
    steps = [x for x in task.spec.sees if x.source == name]
    is_absent = covariates.is_absent(cells[name], reference)
    is_absent |= steps[0].codebook.is_missed(cells[name]) if steps else False
    known = cells[name][~is_absent]
    by_person = known.set_axis(cells[PARTICIPANT][~is_absent])
    values = covariates.as_values(task, by_person, name in formula.references, variable.is_number)
    values = covariates.transformed(values, variable.function).rename(variable.name)
    word = re.sub(r"\W+", "_", variable.name, flags=re.ASCII).strip("_") or "measure"
    when = "where the task file lists it" if steps else "before a trial's first response"
    notes.append(f"{name!r} changes from trial to trial, and is taken as known {when}.")
    if is_absent.any():
        notes.append(f"{is_absent.sum():,} trials lack {name!r}, and count as being at its mean.")

    def measure(word: str, label: str, numbers: pd.Series) -> _Measure:
        whole = numbers.set_axis(known.index).reindex(cells.index).fillna(0)
        return _Measure(word, label, whole, place)

    if pd.api.types.is_float_dtype(values):
        own = values.groupby(level=0)
        scores = (values - own.transform("mean")) / own.transform("std").replace(0, np.nan)
        return [measure(word, f"{variable.name}, per SD within a person", scores)]
    return [
        measure(
            f"{word}_{re.sub(r'[^a-z0-9]+', '_', tables.label(term.group).replace('-', 'minus_'))}",
            f"{term.label}, within a person",
            pd.Series(term.column(values)),
        )
        for term in covariates.terms_of(values, reference)
    ]


def _place_of(task: Task, column: str) -> int:
    for index, step in enumerate(task.spec.trial):
        own = grid_columns([step.source, step.time if isinstance(step, Choose) else None])
        if column not in own:
            continue
        is_drawn = isinstance(step, See) and isinstance(step.simulate, Outcome)
        if not isinstance(step, See) or (is_drawn and index < task.spec.first_response):
            raise CogsmithError(
                f"{column!r} is a response, or is simulated, so a formula cannot have it. Let the "
                f"model itself read task.{step.name}."
            )
        return index + 1
    return 0


def _joined(measures: Sequence[_Measure]) -> _Measure:
    if len(measures) == 1:
        return measures[0]
    return _Measure(
        "_and_".join(x.word for x in measures),
        " x ".join(f"({x.label})" for x in measures),
        pd.concat([x.values for x in measures], axis=1).prod(axis=1),
        max(x.place for x in measures),
    )


def _unused(name: str, task: Task) -> str:
    name = name if name[0].isalpha() else f"x{name}"
    taken = {*task.cells, *(field.name for field in task.layout.fields), *task.spec.constants}
    return _unused(f"{name}_", task) if name in taken else name


def _showing(task: Task, shown: dict[str, _Measure]) -> Task:
    """One that follows a response is replayed in a simulation only if what it is made of is."""
    if not shown:
        return task
    steps = list(task.spec.trial)
    for name, measure in sorted(shown.items(), key=lambda pair: -pair[1].place):
        earlier = task.spec.trial[task.spec.first_response : measure.place]
        is_replayed = earlier and earlier[-1].simulate == "replay"  # type: ignore[union-attr]
        steps.insert(measure.place, See(see=name, simulate="replay" if is_replayed else None))
    columns = {name: x.values.map("{:.9g}".format) for name, x in shown.items()}
    return with_steps(task, steps, pd.DataFrame(columns))
