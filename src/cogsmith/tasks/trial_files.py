"""Finds a task's data and turns it into text cells, one row a trial, in order."""

import glob
import re
from pathlib import Path

import pandas as pd

from cogsmith.console import say
from cogsmith.datasets import tables
from cogsmith.errors import CogsmithError, MissingData
from cogsmith.tasks.task_file import TaskFile, grid_columns

PARTICIPANT, BLOCK, ROW = "(participant)", "(block)", "(row)"  # added columns


def matching_files(folder: Path, pattern: str) -> list[Path]:
    if (folder / pattern).is_file():
        return [folder / pattern]
    paths = [folder / name for name in sorted(glob.glob(pattern, root_dir=folder, recursive=True))]
    if not paths:
        raise MissingData(f"No file matches {folder / pattern}.")
    return paths


def read_rows(spec: TaskFile, data: list[Path] | pd.DataFrame) -> pd.DataFrame:
    """The kept rows, one a trial, as they come. Nothing in them has been checked."""
    structure = [spec.participant, spec.block, spec.order, *spec.keep, *spec.filled]
    structure += [spec.stages.trial, spec.stages.stage] if spec.stages else []
    required = [name for name in structure if name] + ([] if spec.stages else spec.trial_columns())
    wanted = [*required, *spec.trial_columns()]
    wanted += [name for outcome in spec.outcomes().values() for name in grid_columns(outcome.grid)]
    if isinstance(data, pd.DataFrame):
        parts = {Path("DataFrame"): tables.as_cells(data, wanted, "DataFrame")}
    else:
        parts = {path: tables.read_table(path, wanted, spec.encoding) for path in data}
    for path, part in parts.items():
        tables.require_columns(part, dict.fromkeys(required), path)
    ids = _ids_from_names(list(parts))
    for path, part in parts.items():
        part[PARTICIPANT] = part[spec.participant] if spec.participant else ids[path]
        if ids[path] != path.stem:  # the name alone would not say which file a message means
            part.index = part.index.set_levels([ids[path]], level=0)
    cells = pd.concat(parts.values()).fillna("")

    n_read = len(cells)
    for column, codes in spec.keep.items():
        cells = cells[tables.labels(cells[column]).isin([tables.label(code) for code in codes])]
    for column in spec.filled:
        cells = cells[~tables.is_empty(cells[column])]
    if cells.empty:
        filtered = f"`keep` and `filled` leave none of the {n_read} rows."
        raise CogsmithError(filtered if n_read else "The data has no rows.")
    cells[BLOCK] = tables.labels(cells[spec.block]) if spec.block else ""
    about = {
        "decimal_comma": any(part.attrs.get("decimal_comma") for part in parts.values()),
        "n_filtered": n_read - len(cells),
        "columns": list(cells.columns),
    }
    if spec.stages:
        cells = _join_stages(
            cells.assign(**{ROW: cells.index.get_level_values(1).astype(str)}), spec
        )
    cells.attrs = about
    return cells


def arrange(spec: TaskFile, rows: pd.DataFrame) -> pd.DataFrame:
    """The rows in order, with their blocks numbered."""
    _refuse_respelled_ids(rows[PARTICIPANT].rename(spec.participant))
    cells = _in_order(rows, spec, rows.attrs["decimal_comma"])
    cells.attrs = rows.attrs
    return cells


def as_in_file(spec: TaskFile, rows: pd.DataFrame, column: str) -> pd.Series:
    """A column, indexed by where its cells stand in the file: for a stage, in that stage's row."""
    stages = [name for name in rows if name.startswith(f"{ROW}_")]
    own = [name for name in stages if tables.column_key(column).endswith(name.removeprefix(ROW))]
    if not own or column not in spec.trial_columns():
        return rows[column]
    numbers = rows[own[0]].mask(rows[own[0]] == "", rows[ROW]).astype(int)
    return rows[column].set_axis([rows.index.get_level_values(0), numbers])


def natural_order(text: str) -> list[str | int]:
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", text))]


def _ids_from_names(paths: list[Path]) -> dict[Path, str]:
    """File names without their ending, or with their folder where the names alone repeat."""
    repeats = len({path.stem for path in paths}) < len(paths)
    return {path: f"{path.parent.name}/{path.name}" if repeats else path.stem for path in paths}


def _refuse_respelled_ids(ids: pd.Series) -> None:
    first_spelling = ids.groupby(ids.str.casefold()).transform("first")
    tables.refuse(ids, ids != first_spelling, "differs from another id in letter case only")


def _join_stages(cells: pd.DataFrame, spec: TaskFile) -> pd.DataFrame:
    assert spec.stages
    stage = tables.labels(cells[spec.stages.stage])
    trial = cells.groupby([PARTICIPANT, BLOCK, tables.labels(cells[spec.stages.trial])]).ngroup()
    repeated = pd.concat([trial, stage], axis=1).duplicated()
    tables.refuse(cells[spec.stages.stage], repeated, "appears twice in one trial")
    joined = cells[~trial.duplicated()]
    for name in stage.unique():
        part = cells[stage == name].set_axis(trial[stage == name]).add_suffix(f"_{name}")
        part = part.reindex(trial[~trial.duplicated()]).fillna("").set_axis(joined.index)
        joined = joined.assign(**{column: part[column] for column in part})
    spelling = {tables.column_key(name): name for name in spec.trial_columns()}
    joined = joined.rename(columns=lambda name: spelling.get(tables.column_key(name), name))
    tables.require_columns(joined, spec.trial_columns(), "With its stages joined, the data")
    return joined


def split_stages(cells: pd.DataFrame, spec: TaskFile, columns: list[str]) -> pd.DataFrame:
    """Back to one row a stage, with the columns that the file had."""
    assert spec.stages
    spelled = {tables.column_key(name): name for name in cells}
    stages = [name.removeprefix(f"{BLOCK}_") for name in cells if name.startswith(f"{BLOCK}_")]
    parts = []
    for stage in stages:
        joined = [spelled[tables.column_key(f"{name}_{stage}")] for name in columns]
        parts.append(cells[joined].set_axis(columns, axis=1).reset_index(drop=True))
    rows = pd.concat(parts).sort_index(kind="stable")
    return rows[rows[PARTICIPANT] != ""]


def _in_order(cells: pd.DataFrame, spec: TaskFile, decimal_comma: bool) -> pd.DataFrame:
    """By participant. Without `order`, a new block starts wherever the block column changes."""
    ranks = {name: i for i, name in enumerate(sorted(set(cells[PARTICIPANT]), key=natural_order))}
    keys = pd.DataFrame({"participant": cells[PARTICIPANT].map(ranks)})
    if spec.order:
        blocks = sorted(set(cells[BLOCK]), key=natural_order)
        keys["block"] = cells[BLOCK].map({name: i for i, name in enumerate(blocks)})
        keys["trial"] = tables.numbers(cells[spec.order], decimal_comma)
    ordered = cells.iloc[keys.reset_index(drop=True).sort_values([*keys], kind="stable").index]
    starts = (ordered[[PARTICIPANT, BLOCK]] != ordered[[PARTICIPANT, BLOCK]].shift()).any(axis=1)
    if starts.sum() > len(ordered[[PARTICIPANT, BLOCK]].drop_duplicates()):
        say(
            f"A value of {spec.block!r} comes back after another, and starts a new block each "
            "time. If the rows are out of order, name the trial column under `order`."
        )
    return ordered.assign(**{BLOCK: starts.cumsum()})
