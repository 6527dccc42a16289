"""The expectation suite that a task file implies, run over its rows before anything is fitted."""

from pathlib import Path

import pandas as pd

from cogsmith.data import tables
from cogsmith.data.expectations import Failure, Suite, check_tables, refuse_if_any
from cogsmith.data.numbers import parse_numbers
from cogsmith.tasks.answers import complete_trials
from cogsmith.tasks.columns import BLOCK, FILE
from cogsmith.tasks.row_shapes import as_in_file
from cogsmith.tasks.steps import FLAG, Choose, Respond, See, Step, grid_columns
from cogsmith.tasks.task_file import TaskFile


def validate_rows(spec: TaskFile, rows: pd.DataFrame, docs: Path | None = None) -> int:
    """For rows whose blocks are numbered. Returns how many expectations held, or raises with every
    one that did not."""
    codes = {step.source: [*step.codebook.labels()] for step in spec.choices}
    for step in spec.trial:
        if (
            not isinstance(step, See)
            and isinstance(step.asked_if, str)
            and not spec.asked_by(step)[1]
        ):
            codes.setdefault(step.asked_if, [*FLAG.labels()])
    within = [BLOCK, FILE] if spec.several_files else [BLOCK]
    every_row = Suite(
        codes=codes,
        ranges=dict.fromkeys(spec.order, (None, None)),
        present=[*spec.id_columns, *spec.block],
        optional=list(codes),
        unique=[*within, *spec.order] if spec.order else (),
    )
    # What else a missed trial holds is never read.
    complete = complete_trials(spec, rows).to_numpy()
    checked = {"every row": (_comparable(spec, rows, every_row), every_row)}
    if complete.any():
        suite = _suite_for_complete_trials(spec)
        checked["trials with every response"] = (_comparable(spec, rows, suite)[complete], suite)
    n_held, failures = check_tables(checked, docs)
    refuse_if_any([line for failure in failures for line in _describe(failure, spec, rows)])
    return n_held


def _suite_for_complete_trials(spec: TaskFile) -> Suite:
    codes = {name: [*FLAG.labels()] for step in spec.choices for name in step.flags}
    ranges: dict[str, tuple[float | None, float | None]] = {}
    optional = []
    for step in spec.trial:
        if isinstance(step, Choose):
            continue
        columns = grid_columns(step.source)
        if isinstance(step, Respond) or step.may_be_absent or step.codebook.blank is not None:
            optional += columns
        if step.levels:
            codes |= {name: [*step.codebook.labels()] for name in columns}
        elif isinstance(step, Respond):
            ranges[step.source] = step.family.allowed(step)
        else:
            ranges |= dict.fromkeys(columns, step.range or (None, None))
    ranges = {name: limits for name, limits in ranges.items() if name not in codes}
    return Suite(ranges=ranges, codes=codes, optional=optional)


def _comparable(spec: TaskFile, rows: pd.DataFrame, suite: Suite) -> pd.DataFrame:
    """Numbers as numbers, codes in one spelling, and nothing where a cell is empty or missed."""
    columns = {}
    for name in suite.columns():
        cells = rows[name]
        if step := _step_of(spec, name):
            cells = cells.mask(step.codebook.is_missed(cells), "")
        if name in suite.ranges:
            columns[name] = parse_numbers(cells)
        elif name in suite.codes:
            labels = tables.labels(cells)
            columns[name] = labels.mask(tables.is_empty(cells) & ~labels.isin(suite.codes[name]))
        else:
            columns[name] = cells if name == BLOCK else cells.mask(tables.is_empty(cells))
    return pd.DataFrame({name: x.to_numpy() for name, x in columns.items()}, range(len(rows)))


def _step_of(spec: TaskFile, column: str) -> Step | None:
    return next((step for step in spec.trial if column in grid_columns(step.source)), None)


def _describe(failure: Failure, spec: TaskFile, rows: pd.DataFrame) -> list[str]:
    repeated = len(failure.columns) > 1
    column = spec.order[-1] if repeated else failure.columns[0]
    cells = as_in_file(spec, rows, column).iloc[failure.rows]
    step = _step_of(spec, column)
    reason = failure.rule
    if repeated:
        reason = (
            "appears twice in one block. If sessions use the same numbers, name their column too, "
            "as in `block: [session, block]`, or say `several_files: restart`"
        )
    elif isinstance(step, Choose):
        reason = (
            f"is not one of the options {list(step.codebook.labels())}. If it means no response, "
            "list it under `missed`; an option can also have several codes, as in "
            "`options: {left: [f, d], right: [j, k]}`"
        )
    elif isinstance(step, See) and failure.rule == "needs a value":
        reason = "stands in a trial with a response. If it may, mark its `see` as `optional`"
    elif failure.rule == "needs a value":
        reason += ". If these rows are not trials, leave them out with `keep` or `filled`"
    elif step:
        reason += ". If it means no value, list it under `missed`"
    if len(values := cells.unique()) > 1 and not repeated:
        reason += f". The values are {tables.listed((f'{x!r:.30}' for x in values), 6)}"
    return tables.describe_cells(cells, reason)
