"""Finds a task's data and turns it into text cells, one row a trial."""

import glob
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

import pandas as pd

from cogsmith.datasets import tables
from cogsmith.datasets.formats import Reading, Sheet, read_sheets
from cogsmith.datasets.numbers import Notation
from cogsmith.errors import CogsmithError, MissingData
from cogsmith.tasks import columns, identity
from cogsmith.tasks.columns import BLOCK, FILE, PARTICIPANT, SIMULATED_FROM
from cogsmith.tasks.filters import filter_rows
from cogsmith.tasks.people import included, read_people
from cogsmith.tasks.repeats import check_repeats
from cogsmith.tasks.reshaping import join_stages, lengthen
from cogsmith.tasks.steps import grid_columns
from cogsmith.tasks.task_file import FromFile, TaskFile

_BETWEEN_LABELS = "\x1f"


@dataclass(frozen=True)
class Rows:
    """Who and what is kept. The cells have not been checked."""

    cells: pd.DataFrame
    people: pd.DataFrame  # what is known of each id
    all_ids: tuple[str, ...]  # with those who were left out
    n_filtered: int
    file_columns: tuple[str, ...]  # as they were before any stages were joined
    notes: tuple[str, ...]


def matching_files(folder: Path, pattern: str) -> list[Path]:
    if (folder / pattern).is_file():
        return [folder / pattern]
    names = sorted(glob.glob(pattern, root_dir=folder, recursive=True), key=tables.natural_order)
    # Excel keeps a ~$ file beside one that is open.
    paths = [
        folder / x for x in names if (folder / x).is_file() and not Path(x).name.startswith("~$")
    ]
    if not paths:
        raise MissingData(f"No file matches {folder / pattern}.")
    return paths


def read_rows(
    spec: TaskFile, data: list[Path] | pd.DataFrame, folder: Path, is_own_data: bool = True
) -> Rows:
    """`folder` is the task file's. `is_own_data` is false if other data stands in for its own."""
    opened = _open(spec, data)
    notes = []
    if unread := dict.fromkeys(note for sheet in opened.values() for note in sheet.notes):
        notes.append(f"{' '.join(unread)} `table` names what to read, and may have a *.")
    try:
        sheets = _whole_sheets(opened, spec, notes)
    except CogsmithError as error:  # the trials may be in what was not read
        raise CogsmithError(" ".join([str(error), *notes])) from None
    if not spec.participant and not any(SIMULATED_FROM in x.cells for x in sheets.values()):
        identity.check_files_are_people({x.name: x.cells for x in sheets.values()}, notes)
    ids = identity.ids_from_names([sheet.name for sheet in sheets.values()])
    parts = [_with_ids(sheet, ids[sheet.name], spec) for sheet in sheets.values()]
    everything = pd.concat(parts).fillna("")

    tables.require_columns(everything, spec.carry, "For `carry`, the data")
    cells = filter_rows(everything, spec, notes)
    cells[PARTICIPANT] = identity.settle_spellings(cells[PARTICIPANT], spec, notes)
    all_ids = tuple(everything[PARTICIPANT].unique())
    people = read_people(cells, spec, folder, notes)
    people = included(people, spec, all_ids if is_own_data else None, notes)
    cells = identity.settle_files(cells[cells[PARTICIPANT].isin(people.index)], spec, notes)
    check_repeats(cells, notes)
    cells[BLOCK] = _block_labels(cells, spec)
    n_filtered = len(everything) - len(cells)
    file_columns = tuple(cells.columns)
    if spec.stages:
        cells = join_stages(cells, spec)
    separators = {sheet.name: sheet.separator for sheet in sheets.values()}
    decimal = "." if SIMULATED_FROM in everything else spec.decimal
    notation = Notation(everything, separators, decimal, notes)
    for name in _number_columns(spec):
        if name in cells:
            cells[name] = notation.plain(cells[name])
    return Rows(cells, people, all_ids, n_filtered, file_columns, tuple(notes))


def _required(spec: TaskFile) -> list[str]:
    names = [*spec.id_columns, *spec.block, *spec.order, *spec.keep, *spec.filled]
    names += [spec.stages.trial, spec.stages.stage] if spec.stages else spec.trial_columns()
    return list(dict.fromkeys(names))


def _number_columns(spec: TaskFile) -> list[str]:
    names = [name for step in spec.sees if not step.levels for name in grid_columns(step.source)]
    names += [step.source for step in spec.ratings if not step.levels]
    names += [step.time for step in spec.choices if step.time]
    return list(dict.fromkeys([*names, *spec.order, *spec.rule_columns()]))


def _open(spec: TaskFile, data: list[Path] | pd.DataFrame) -> dict[str, Sheet]:
    """By their full paths."""
    wanted = [*_required(spec), *spec.trial_columns(), *spec.rule_columns(), *spec.carry]
    wanted += spec.people_columns()
    if isinstance(data, pd.DataFrame):
        return {"DataFrame": Sheet("DataFrame", tables.as_cells(data, wanted, "DataFrame"))}
    sheets = {}
    for path, name in _names_of(data).items():
        reading = Reading() if _is_simulation(path) else spec
        for sheet in read_sheets(path, wanted, reading, name):
            sheets[path.absolute().as_posix().removesuffix(name) + sheet.name] = sheet
    return sheets


def _names_of(paths: list[Path]) -> dict[Path, str]:
    """With as many of their folders as it takes to tell them apart."""
    depth = 1 if len({path.stem for path in paths}) == len(paths) else 2
    while len({path.absolute().parts[-depth:] for path in paths}) < len(set(paths)):
        depth += 1
    return {path: Path(*path.absolute().parts[-depth:]).as_posix() for path in paths}


def _is_simulation(path: Path) -> bool:
    """What `simulate` writes is a plain table, however the data that it stands in for was saved."""
    with path.open("rb") as file:
        return f",{SIMULATED_FROM}".encode() in file.readline(100_000)


def _whole_sheets(
    sheets: Mapping[str, Sheet], spec: TaskFile, notes: list[str]
) -> dict[str, Sheet]:
    """Without those of sessions that were given up before the trials began."""
    shaped = {
        path: _shaped(path, sheet, spec) for path, sheet in sheets.items() if len(sheet.cells)
    }
    if not shaped:
        raise CogsmithError(
            f"There are no rows in {tables.listed(x.name for x in sheets.values())}."
        )
    required = _required(spec)
    whole = {path: x for path, x in shaped.items() if set(required) <= set(x.cells)}
    usual = median(len(sheet.cells) for sheet in whole.values()) if whole else 0
    for sheet in shaped.values():
        has_choices = any(step.source in sheet.cells for step in spec.choices or spec.ratings)
        if len(sheet.cells) > usual / (10 if has_choices else 2):
            as_saved = sheet.cells.drop(columns=[FILE, PARTICIPANT], errors="ignore")
            tables.require_columns(as_saved, required, sheet.name)
    if aborted := [sheet.name for path, sheet in sheets.items() if path not in whole]:
        notes.append(f"Left out, as files with no trials: {tables.listed(aborted, len(aborted))}.")
    return whole


def _shaped(path: str, sheet: Sheet, spec: TaskFile) -> Sheet:
    """One row a trial or a stage, with the columns that its name gives."""
    cells = sheet.cells.assign(**{FILE: sheet.name})
    if SIMULATED_FROM in cells:
        cells[FILE] = cells.get(columns.SIMULATED_FILE, sheet.name)
        return replace(sheet, cells=cells)
    if cells.iloc[:3, 0].str.startswith('{"ImportId"').any():
        raise CogsmithError(f"{sheet.name} has Qualtrics's extra headers. Say `skip_rows: [2, 3]`.")
    if isinstance(spec.participant, FromFile):
        parts = identity.parts_of_name(path, spec.participant.from_file)
        cells = cells.assign(**{PARTICIPANT: parts.pop("id")})
        if clashes := [
            x
            for x in parts
            if x in cells and (tables.labels(cells[x]) != tables.label(parts[x])).any()
        ]:
            raise CogsmithError(
                f"{sheet.name} has a column {clashes[0]!r}. Rename it in `from_file`."
            )
        cells = cells.assign(**parts)
    return replace(sheet, cells=lengthen(cells, spec.wide, sheet.name) if spec.wide else cells)


def _with_ids(sheet: Sheet, file_id: str, spec: TaskFile) -> pd.DataFrame:
    cells = sheet.cells
    if spec.id_columns:
        return cells.assign(**{PARTICIPANT: columns.joined(cells, spec.id_columns, "/")})
    if SIMULATED_FROM in cells and columns.SIMULATED_ID in cells:
        return cells.assign(**{PARTICIPANT: cells[columns.SIMULATED_ID]})
    return cells if PARTICIPANT in cells else cells.assign(**{PARTICIPANT: file_id})


def _block_labels(cells: pd.DataFrame, spec: TaskFile) -> pd.Series | str:
    labels = pd.DataFrame({name: tables.labels(cells[name]) for name in spec.block}, cells.index)
    if spec.several_files == "restart":
        labels.insert(0, FILE, cells[FILE])
    return columns.joined(labels, labels.columns, _BETWEEN_LABELS) if len(labels.columns) else ""
