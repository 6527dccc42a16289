"""A likelihood function in the paper's format, bound by name to a task's columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cogsmith.data import tables
from cogsmith.engine.sandbox.client import MEGABYTES, run_in_sandbox
from cogsmith.errors import CogsmithError
from cogsmith.executor import compute
from cogsmith.models import plain_code
from cogsmith.models.contract import Bounds, Model
from cogsmith.tasks.columns import PARTICIPANT
from cogsmith.tasks.layout import Floats, Trials
from cogsmith.tasks.steps import Choose, Code, leaves
from cogsmith.tasks.task import Task


@dataclass(frozen=True)
class Column:
    places: NDArray[np.int64]  # in a trial's row, in the shape that the function sees
    codes: tuple[Code, ...] = ()

    def values(self, rows: Floats) -> Any:
        """Codes that are numbers come as the file writes them, and others as 0 to n - 1."""
        values = rows[:, self.places]
        if self.codes and not any(isinstance(code, str) for code in self.codes):
            positions = np.nan_to_num(values, nan=-1).clip(-1).astype(int)
            values = np.array([*self.codes, np.nan], float)[positions]
        return (values.astype(int) if np.all(values % 1 == 0) else values).tolist()


@dataclass(frozen=True)
class Likelihood:
    model: Model
    task: Task
    bounds: Bounds
    columns: Mapping[str, Column]  # by argument
    constants: Mapping[str, Any]

    @cached_property
    def places(self) -> set[int]:
        """Those of a row that the function is given."""
        return {int(place) for column in self.columns.values() for place in column.places.flat}

    def rows_of(self, person: Trials) -> Floats:
        """The participant's rows, and after them the block and order columns."""
        cells = self.task.coder.cells
        cells = cells[cells[PARTICIPANT] == person.id]
        extra = []
        for name in _structure(self.task):
            numbers = pd.to_numeric(cells[name], errors="coerce")
            extra.append(pd.factorize(cells[name])[0] if numbers.isna().any() else numbers)
        return np.column_stack([person.rows, *extra])

    def arguments(self, rows: Floats) -> dict[str, Any]:
        return {**self.constants, **{name: c.values(rows) for name, c in self.columns.items()}}

    def evaluate(self, calls: Sequence[tuple[Floats, Floats]]) -> list[float | str]:
        """For each set of rows and parameters, the function's result or its error."""
        function = plain_code.likelihood_function(self.model.source)
        vector = str(plain_code.vector_name(function))
        listed = [{**self.arguments(rows), vector: point.tolist()} for rows, point in calls]
        return call_function(self.model.source, function.name, listed)


def call_function(
    source: str, name: str, calls: Sequence[Mapping[str, Any]], seconds: float = 30
) -> list[float | str]:
    job = {"kind": "call", "source": source, "function": name, "calls": calls}
    return list(compute(run_in_sandbox, job, seconds, MEGABYTES)["results"])


def bind(model: Model, task: Task, mapping: Mapping[str, str] | None = None) -> Likelihood:
    """`mapping` gives the column for an argument that is named otherwise."""
    plain_code.checked_tree(model.source)
    function, mapping = plain_code.likelihood_function(model.source), mapping or {}
    names = [argument.arg for argument in function.args.args]
    optional = names[len(names) - len(function.args.defaults) :]
    offered: dict[str, Any] = {**task.spec.constants, **_columns(task)}
    spelled = {tables.column_key(name): name for name in offered}
    bound = {}
    for name in names:
        wanted = mapping.get(name, name)
        found = wanted if wanted in offered else spelled.get(tables.column_key(wanted))
        if name == plain_code.vector_name(function):
            continue
        if found:
            bound[name] = offered[found]
        elif name in mapping or name not in optional:
            raise CogsmithError(
                f"{model.name} takes {name!r}, and {task.name} has no column {wanted!r}. Bind it "
                f"with --map {name}=COLUMN, to one of: {', '.join(offered)}."
            )
    columns = {name: x for name, x in bound.items() if isinstance(x, Column)}
    constants = {name: x for name, x in bound.items() if name not in columns}
    return Likelihood(model, task, plain_code.bounds_of(model.source), columns, constants)


def _structure(task: Task) -> list[str]:
    return [*task.spec.block, *task.spec.order]


def _columns(task: Task) -> dict[str, Column]:
    """Each step under its own name, and each of its columns under the file's."""
    width = task.layout.width
    columns = {name: Column(np.array(width + i)) for i, name in enumerate(_structure(task))}
    for step in task.spec.trial:
        field = task.layout.field(step.name)
        places = np.arange(width)[field.span]
        for name, place in zip(leaves(step.source), places, strict=True):
            columns[name] = Column(np.array(place), step.codes)
        columns[step.name] = Column(places.reshape(field.shape), step.codes)
        if isinstance(step, Choose) and step.scored_if:
            columns[step.scored_if] = Column(np.array(task.layout.choice(step.name).scored))
        if isinstance(step, Choose) and step.time:
            time = task.layout.field(task.spec.time_names[step.name])
            columns[time.name] = columns[step.time] = Column(np.array(time.offset))
            columns[f"{step.name}_scored"] = Column(np.array(task.layout.choice(step.name).scored))
        if isinstance(step, Choose) and step.available:
            mask = task.layout.field(f"{step.name}_available")
            columns[mask.name] = Column(np.arange(width)[mask.span])
    return columns
