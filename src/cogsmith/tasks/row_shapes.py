"""Makes one row a trial, from one row a person or one row a stage."""

from collections.abc import Mapping, Sequence

import pandas as pd

from cogsmith.data import tables
from cogsmith.data.sheets import ROW_NAME
from cogsmith.errors import CogsmithError
from cogsmith.tasks.codes import derivable
from cogsmith.tasks.columns import BLOCK, FILE, PARTICIPANT, ROW, joined, pattern_regex
from cogsmith.tasks.task_file import PLACEHOLDER, TaskFile


def lengthen(cells: pd.DataFrame, wide: Mapping[str, str], source: str) -> pd.DataFrame:
    """Each row counts as a file of its own, so that two with one id are noticed."""
    names = PLACEHOLDER.findall(next(iter(wide.values())))
    trials: dict[tuple[str, ...], dict[str, str]] = {}  # by the placeholders' values
    for new, pattern in wide.items():
        matches = [x for x in map(pattern_regex(pattern).fullmatch, cells.columns) if x]
        # choice_1_rt also fits choice_{trial}, so numbers are taken if there are any.
        matches = [x for x in matches if all(map(str.isdigit, x.groups()))] or matches
        if not matches:
            found = tables.listed(map(repr, cells.columns), 30)
            raise CogsmithError(f"{source} has no column like {pattern!r}. It has {found}.")
        for match in matches:
            trials.setdefault(tuple(tables.label(match[x]) for x in names), {})[new] = match.string
    old = {name for columns in trials.values() for name in columns.values()}
    shared = cells.drop(columns=list(old))
    rows = cells.index.get_level_values(1)
    parts = []
    for key in sorted(trials, key=lambda key: [tables.natural_order(x) for x in key]):
        values = {new: cells[trials[key][new]] if new in trials[key] else "" for new in wide}
        part = shared.assign(**dict(zip(names, key, strict=True)), **values)
        part[FILE] = [f"{source} row {row}" for row in rows]
        places = [f"{row} ({' '.join(names)} {' '.join(key)})" for row in rows]
        part.index = pd.MultiIndex.from_product([[source], places], names=cells.index.names)
        parts.append(part.assign(**{ROW: rows}))
    return pd.concat(parts).sort_values(ROW, kind="stable").drop(columns=ROW)


def joined_variables(
    sheets: Sequence[pd.DataFrame], wide: Mapping[str, str], ids: Sequence[str]
) -> pd.DataFrame | None:
    """One table, if each of these has a row for each person and only some of the variables."""
    kinds: dict[tuple[str, ...], list[pd.DataFrame]] = {}
    for cells in sheets:
        held = [x for x, y in wide.items() if any(map(pattern_regex(y).fullmatch, cells.columns))]
        if held:
            kinds.setdefault(tuple(held), []).append(cells)
    if sorted(name for kind in kinds for name in kind) != sorted(wide) or len(kinds) < 2:
        return None
    first, *others = (pd.concat(parts).fillna("") for parts in kinds.values())
    keys = [x for x in ids or [ROW_NAME] if all(x in part for part in [first, *others])]
    for other in others:
        names = tables.listed({part.index[0][0]: 0 for part in (first, other)})
        if keys:
            own, theirs = (joined(part, keys, "/").rename(keys[-1]) for part in (first, other))
            for these, those in ((own, theirs), (theirs, own)):
                tables.refuse(these, these.duplicated(), "has another row")
                tables.refuse(these, ~these.isin(those), f"is not in both of {names}")
            other = other.set_axis(theirs).loc[own]
        elif len(other) != len(first):
            raise CogsmithError(f"{names} differ in their number of rows, and have no ids.")
        added = other.drop(columns=[name for name in other if name in first])
        first = pd.concat([first, added.set_axis(first.index)], axis=1)
    return first


def join_stages(cells: pd.DataFrame, spec: TaskFile) -> pd.DataFrame:
    assert spec.stages
    cells = cells.assign(**{ROW: cells.index.get_level_values(1).astype(str)})
    stage = tables.labels(cells[spec.stages.stage])
    within = [PARTICIPANT, BLOCK, FILE] if spec.several_files else [PARTICIPANT, BLOCK]
    trial = cells.groupby([*within, tables.labels(cells[spec.stages.trial])]).ngroup()
    repeated = pd.concat([trial, stage], axis=1).duplicated()
    tables.refuse(
        cells[spec.stages.stage],
        repeated,
        "appears twice in one trial. If trials are counted afresh, say where with `block` or "
        "`several_files`",
    )
    whole = cells[~trial.duplicated()]
    for name in stage.unique():
        part = cells[stage == name].set_axis(trial[stage == name]).add_suffix(f"_{name}")
        part = part.reindex(trial[~trial.duplicated()]).fillna("").set_axis(whole.index)
        whole = whole.assign(**{column: part[column] for column in part})
    spelling = {tables.column_key(name): name for name in spec.trial_columns()}
    whole = whole.rename(columns=lambda name: spelling.get(tables.column_key(name), name))
    needed = [name for name in spec.trial_columns() if name not in derivable(spec)]
    tables.require_columns(whole, needed, "With its stages joined, the data")
    return whole


def stage_names(cells: pd.DataFrame) -> list[str]:
    return [name.removeprefix(f"{ROW}_") for name in cells if name.startswith(f"{ROW}_")]


def split_stages(cells: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """Back to one row a stage, with the columns that the file had."""
    spelled = {tables.column_key(name): name for name in cells}
    parts = []
    for stage in stage_names(cells):
        own = [spelled[tables.column_key(f"{name}_{stage}")] for name in columns]
        parts.append(cells[own].set_axis(columns, axis=1).reset_index(drop=True))
    rows = pd.concat(parts).sort_index(kind="stable")
    return rows[rows[PARTICIPANT] != ""]


def as_in_file(spec: TaskFile, rows: pd.DataFrame, column: str) -> pd.Series:
    """A column, indexed by where its cells stand in the file: for a stage, in that stage's row."""
    stages = [x for x in stage_names(rows) if tables.column_key(column).endswith(f"_{x}")]
    if not stages or column not in spec.trial_columns():
        return rows[column]
    numbers = rows[f"{ROW}_{stages[0]}"]
    numbers = numbers.mask(numbers == "", rows[ROW]).astype(int)
    return rows[column].set_axis([rows.index.get_level_values(0), numbers])
