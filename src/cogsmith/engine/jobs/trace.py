"""The job that records, trial by trial, a model's predictions and its own variables."""

import ast
import sys
from collections import Counter
from typing import Any

import numpy as np

from cogsmith.engine import tape
from cogsmith.engine.program import Program
from cogsmith.responses.family import Response
from cogsmith.responses.header import BEFORE_BLOCK, ROW, STEP
from cogsmith.syntax import parse_code
from cogsmith.tasks.layout import Layout, Trials

MOST_ENTRIES = 64  # of an array; a larger one is not recorded


def trace_job(job: dict[str, Any]) -> dict[str, Any]:
    instrument = _add_notes if any(person["variables"] for person in job["people"]) else None
    program = Program(job["source"], Layout.from_json(job["layout"]), instrument)
    return {"people": [_trace(program, person, bool(instrument)) for person in job["people"]]}


def _trace(program: Program, person: dict[str, Any], with_variables: bool) -> dict[str, Any]:
    """What a model carries into a trial is recorded at its start. Whatever else it assigns is
    recorded then, so that a trial that skips a line has no stale value."""
    trials = Trials.from_json(person["trials"])
    predicted: dict[str, list[Any]] = {step.name: [] for step in program.layout.steps}
    rng = np.random.default_rng(person["seed"])
    columns: dict[str, list[float | None]] = {}
    carried: list[str] = []
    trial = -1

    def record(name: str, value: Any) -> None:
        for label, number in _entries(name, value):
            if label not in columns:
                columns[label] = [None] * len(trials.rows)
            columns[label][trial] = number

    def next_trial(cells: tape.Tape) -> bool:
        nonlocal trial
        variables = sys._getframe(1).f_locals
        if cells[STEP] == BEFORE_BLOCK:
            hidden = {"task", *program.bounds}
            carried[:] = [x for x in variables if x not in hidden and not x.startswith("_")]
        if goes_on := tape.next_trial(cells):
            trial += 1
            for name in carried:
                record(name, variables.get(name))
        return goes_on

    def note(cells: tape.Tape, name: str, label: str, value: Any) -> None:
        if cells[STEP] >= 0 and name not in carried:
            record(label, value)

    def watch(cells: list[float], step: Response, numbers: list[float]) -> None:
        row = cells[int(cells[ROW]) : int(cells[ROW]) + program.layout.width]
        found = step.draw(row, numbers, rng) if person["draws"] else step.summary(row, numbers)
        predicted[step.name].append(found)

    namespace = program.define(watch)
    if with_variables:
        namespace.update(_next_trial=next_trial, _note=note)
    program.interpret(trials, person["point"], namespace["_model"])
    return {"predicted": predicted, "variables": columns}


def _entries(name: str, value: Any) -> list[tuple[str, float]]:
    if isinstance(value, int | float):
        return [(name, float(value))]
    try:
        array = np.asarray(value)
    except ValueError:  # it is ragged
        return []
    if array.dtype.kind not in "biuf" or array.size > MOST_ENTRIES:
        return []
    return [("_".join([name, *map(str, at)]), float(x)) for at, x in np.ndenumerate(array)]


def _add_notes(function: ast.FunctionDef) -> None:
    function.body = _noted(function.body, Counter())


def _noted(statements: list[ast.stmt], counts: Counter[str]) -> list[ast.stmt]:
    """A name that is assigned again in the same trial gets a second label, `error.2`. The branches
    of an `if` exclude each other, and so share theirs."""
    noted = []
    for statement in statements:
        noted.append(statement)
        if isinstance(statement, ast.If):
            otherwise = counts.copy()
            statement.body = _noted(statement.body, counts)
            statement.orelse = _noted(statement.orelse, otherwise)
            counts |= otherwise
        elif isinstance(statement, ast.For | ast.While):
            statement.body = _noted(statement.body, counts)
        for name in _assigned(statement):
            # `+=` and `x[0] =` change a variable that is there; `=` makes a new one.
            counts[name.id] += isinstance(statement, ast.Assign) and isinstance(name.ctx, ast.Store)
            label = name.id if counts[name.id] < 2 else f"{name.id}.{counts[name.id]}"
            [note] = parse_code(f"_note(task, {name.id!r}, {label!r}, {name.id})").body
            for part in ast.walk(note):
                ast.copy_location(part, statement)
            noted.append(note)
    return noted


def _assigned(statement: ast.stmt) -> list[ast.Name]:
    pending: list[ast.expr] = []
    if isinstance(statement, ast.Assign):
        pending = list(statement.targets)
    elif isinstance(statement, ast.AugAssign | ast.AnnAssign) and statement.value:
        pending = [statement.target]
    names = []
    while pending:
        target = pending.pop(0)
        if isinstance(target, ast.Name):
            names.append(target)
        elif isinstance(target, ast.Tuple | ast.List):
            pending += target.elts
        elif isinstance(target, ast.Subscript):
            pending.append(target.value)
    return names
