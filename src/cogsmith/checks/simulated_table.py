"""Writes simulated participants as a table that reads like the data, without its real responses."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from cogsmith.data import tables
from cogsmith.tasks import columns
from cogsmith.tasks.columns import BLOCK, FILE, PARTICIPANT
from cogsmith.tasks.layout import Floats, Trials
from cogsmith.tasks.row_shapes import split_stages, stage_names
from cogsmith.tasks.steps import Choose, Outcome, Respond, See, Step, leaves
from cogsmith.tasks.task import Task


def as_written(task: Task, people: Sequence[Trials]) -> pd.DataFrame:
    """The task's cells for these people, with the simulated steps replaced."""
    ids = [person.id for person in people]
    rows = np.concatenate([person.rows for person in people])
    cells = task.cells[task.cells[PARTICIPANT].isin(ids)].copy()
    simulated = task.coder.cells[PARTICIPANT].isin(ids).to_numpy()
    complete = task.complete[cells.index].to_numpy()
    for step in task.spec.trial:
        if isinstance(step, See) and not isinstance(step.simulate, Outcome):
            continue
        field = task.layout.field(step.name)
        values = rows[:, field.span]
        if isinstance(step, Choose):
            values = task.coder.as_written(step.name, values[:, 0], simulated)[:, None]
            if step.time:
                times = rows[:, task.layout.field(task.spec.time_names[step.name]).offset]
                cells[step.time] = ""
                cells.loc[complete, step.time] = _figures(times * step.per_second)
        elif isinstance(step, Respond):
            values = np.nan_to_num(values, nan=-1) if step.levels else values
        elif step.by_option:
            inverse = task.coder.orders[step.by_option][simulated].argsort(axis=1)
            by_option = values.reshape(len(rows), field.shape[0], -1)
            values = np.take_along_axis(by_option, inverse[:, :, None], 1).reshape(len(rows), -1)
        absent = _absent_cell(step)
        codes = [*step.codebook.written(), absent]  # -1 picks the last
        for column, numbers in zip(leaves(step.source), values.T, strict=True):
            if step.codes:
                cells.loc[complete, column] = [codes[int(x)] for x in numbers]
            else:
                cells.loc[complete, column] = _figures(numbers)
            # A missed trial stays missed, and loses whatever the person did do in it.
            is_real = step.codebook.positions(cells[column]).notna() if step.codes else True
            cells.loc[~complete & is_real, column] = absent
    return cells


def as_table(task: Task, cells: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Also names the columns that it leaves out, since they may hold real people's responses."""
    spec = task.spec
    names = [name for name in task.rows.file_columns if name not in (PARTICIPANT, FILE, BLOCK)]
    if spec.stages:
        cells = split_stages(cells, list(task.rows.file_columns))
    cells = cells.reset_index(drop=True)
    kept = [name for name in names if name in _needed(task) or _is_design(cells, name)]
    table = cells[kept].apply(_as_numbers)
    # So that the task's filters pass every row.
    fillers = dict.fromkeys(spec.filled, "simulated") | {x: spec.keep[x][0] for x in spec.keep}
    fillers = dict.fromkeys(spec.drop, "simulated") | fillers
    table = table.assign(**{name: x for name, x in fillers.items() if name not in kept})
    if len(spec.id_columns) > 1:
        table = table.assign(**cells[list(spec.id_columns)])
    else:
        table[min(spec.id_columns, default=columns.SIMULATED_ID)] = cells[PARTICIPANT]
    if cells.groupby(PARTICIPANT)[FILE].nunique().max() > 1:
        table[columns.SIMULATED_FILE] = cells[FILE]
    table.index = pd.Index(cells[PARTICIPANT], name=None)
    return table, [name for name in names if name not in table]


def _figures(numbers: Floats) -> list[str]:
    return ["" if np.isnan(x) else f"{x:.12g}" for x in numbers]


def _absent_cell(step: Step) -> str:
    """Where an empty cell is an option, it takes a code to say that there was none."""
    has_code = step.codebook.blank is not None and step.missed and step.missed[0] is not None
    return str(step.missed[0]) if has_code else ""


def _needed(task: Task) -> set[str]:
    spec = task.spec
    names = {*spec.id_columns, *spec.block, *spec.order, *spec.carry, *spec.people_columns()}
    names |= {*spec.trial_columns(), *spec.rule_columns()}
    if spec.stages:
        joined = set(map(tables.column_key, names))
        names |= {spec.stages.trial, spec.stages.stage}
        names |= {
            name
            for name in task.rows.file_columns
            for stage in stage_names(task.cells)
            if tables.column_key(f"{name}_{stage}") in joined
        }
    return names


def _is_design(cells: pd.DataFrame, name: str) -> bool:
    """A count of trials, blocks or sessions; words that last for a block; or what is the same for
    everyone, trial by trial."""
    counts = "|".join((columns.COUNTER_NAMES, columns.BLOCK_NAMES, columns.SESSION_NAMES))
    if columns.named_like(counts, [name]):
        return True
    column = cells[name]
    is_words = not any(tables.is_number(tables.label(x)) for x in column.unique())
    if is_words and (column.groupby(cells[BLOCK]).nunique() == 1).all():
        return bool(cells[BLOCK].nunique() < len(cells) / 2)
    trial = cells.groupby(PARTICIPANT).cumcount()
    return cells[PARTICIPANT].nunique() > 2 and (column.groupby(trial).nunique() == 1).all()


def _as_numbers(column: pd.Series) -> pd.Series:
    if not (column == tables.SPACE).any():
        with suppress(ValueError):  # it is text
            return pd.to_numeric(column)
    return column
