"""The expectation suite that a task file implies, run over its rows before anything is fitted."""

from pathlib import Path

import pandas as pd

from cogsmith.datasets import tables
from cogsmith.datasets.expectations import Failure, Suite, check_tables, refuse_if_any
from cogsmith.tasks.coding import complete_trials
from cogsmith.tasks.task_file import Choose, Code, See, TaskFile, grid_columns
from cogsmith.tasks.trial_files import BLOCK, PARTICIPANT, as_in_file


def validate_rows(spec: TaskFile, rows: pd.DataFrame, docs: Path | None = None) -> int:
    """Returns how many expectations held, or raises with every one that did not."""
    choices = [step for step in spec.trial if isinstance(step, Choose)]
    structure = [name for name in (spec.participant, spec.block) if name]
    every_row = Suite(
        codes={step.source: _labels(step.options + step.missed) for step in choices},
        ranges={spec.order: (None, None)} if spec.order else {},
        present=structure,
        optional=[step.source for step in choices],
        unique=[PARTICIPANT, BLOCK, spec.order] if spec.order else (),
    )
    # What else a missed trial holds is never read.
    complete = complete_trials(spec, rows).to_numpy()
    checked = {"every row": (_comparable(rows, every_row), every_row)}
    if complete.any():
        suite = _suite_for_complete_trials(spec)
        checked["trials with every response"] = (_comparable(rows, suite)[complete], suite)
    n_held, failures = check_tables(checked, docs)
    refuse_if_any([line for failure in failures for line in _describe(failure, spec, rows)])
    return n_held


def _labels(codes: tuple[Code, ...]) -> list[str]:
    return [tables.label(code) for code in codes]


def _suite_for_complete_trials(spec: TaskFile) -> Suite:
    codes, numeric, optional = dict[str, list[str]](), list[str](), list[str]()
    for step in spec.trial:
        if isinstance(step, Choose):
            flags = grid_columns([step.scored_if, step.available and step.available.mask])
            codes |= dict.fromkeys(flags, _labels((0, 1)))
            continue
        columns = grid_columns(step.source)
        optional += columns * step.optional
        if step.levels:
            codes |= dict.fromkeys(columns, _labels(step.levels))
        else:
            numeric += columns
    ranges = {name: (None, None) for name in numeric if name not in codes}
    return Suite(ranges=ranges, codes=codes, optional=optional)


def _comparable(rows: pd.DataFrame, suite: Suite) -> pd.DataFrame:
    """Numbers as numbers, codes in one spelling, and nothing where a cell is empty."""
    columns = {}
    for name in suite.columns():
        cells = rows[name]
        if name in suite.ranges:
            columns[name] = tables.parse_numbers(cells, rows.attrs["decimal_comma"])
        elif name in suite.codes:
            labels = tables.labels(cells)
            columns[name] = labels.mask(tables.is_empty(cells) & ~labels.isin(suite.codes[name]))
        else:
            columns[name] = (
                cells if name in (PARTICIPANT, BLOCK) else cells.mask(tables.is_empty(cells))
            )
    return pd.DataFrame({name: x.to_numpy() for name, x in columns.items()}, range(len(rows)))


def _describe(failure: Failure, spec: TaskFile, rows: pd.DataFrame) -> list[str]:
    repeated = len(failure.columns) > 1
    column, reason = str(spec.order) if repeated else failure.columns[0], failure.rule
    step = next((s for s in spec.trial if column in grid_columns(s.source)), None)
    if repeated:
        reason = "appears twice in one block"
    elif isinstance(step, Choose):
        reason = (
            f"is not one of the options {list(step.options)}. If it means no response, list it "
            "under `missed`"
        )
    elif isinstance(step, See) and failure.rule == "needs a value":
        reason = "stands in a trial with a response. If it may, mark its `see` as `optional`"
    elif failure.rule == "needs a value":
        reason += ". If these rows are not trials, leave them out with `keep` or `filled`"
    return tables.describe_cells(as_in_file(spec, rows, column).iloc[failure.rows], reason)
