"""Finds a task's data and turns it into text cells, one row a trial."""

import glob
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

import pandas as pd

from cogsmith.data import tables
from cogsmith.data.formats import read_sheets
from cogsmith.data.nested import ELEMENT
from cogsmith.data.numbers import Notation
from cogsmith.data.sheets import ROW_NAME, Reading, Request, Sheet, sheet_of
from cogsmith.errors import CogsmithError, MissingData
from cogsmith.tasks import codes, columns, people
from cogsmith.tasks.columns import BLOCK, FILE, PARTICIPANT, SIMULATED_FROM
from cogsmith.tasks.exclusions import filter_rows, included, without_repeats
from cogsmith.tasks.row_shapes import join_stages, joined_variables, lengthen
from cogsmith.tasks.steps import See, grid_columns
from cogsmith.tasks.task_file import FromFile, TaskFile

_BETWEEN_LABELS = "\x1f"
_FEW_ELEMENTS = 5  # so few may be people or blocks with one response throughout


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
    paths = [folder / name for name in names if not Path(name).name.startswith("~$")]
    if not (paths := [path for path in paths if path.is_file()]):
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
    is_simulated = any(SIMULATED_FROM in sheet.cells for sheet in opened.values())
    if spec.wide and not is_simulated:
        opened = _with_a_row_for_each_person(opened, spec)
    try:
        sheets = _whole_sheets(opened, spec, notes)
    except CogsmithError as error:  # the trials may be in what was not read
        raise CogsmithError(" ".join([str(error), *notes])) from None
    if not spec.participant and not is_simulated:
        unnamed = {x.name: x.cells for x in sheets.values() if PARTICIPANT not in x.cells}
        if unnamed:
            people.check_files_are_people(unnamed)
    ids = people.ids_from_names([sheet.name for sheet in sheets.values()])
    parts = [_with_ids(sheet, ids[sheet.name], spec) for sheet in sheets.values()]
    everything = pd.concat(parts).fillna("")

    tables.require_columns(everything, spec.carry, "For `carry`, the data")
    cells = filter_rows(everything, spec, notes)
    cells[PARTICIPANT] = people.settle_spellings(cells[PARTICIPANT], spec, notes)
    all_ids = tuple(everything[PARTICIPANT].unique())
    known = people.read_people(cells, spec, folder, notes)
    known = included(known, spec, all_ids if is_own_data else None, notes)
    cells = people.settle_files(cells[cells[PARTICIPANT].isin(known.index)], spec, notes)
    cells = without_repeats(spec, cells, notes)
    cells[BLOCK] = _block_labels(cells, spec)
    n_filtered = len(everything) - len(cells)
    file_columns = tuple(cells.columns)
    separators = {sheet.name: sheet.separator for sheet in sheets.values()}
    notation = Notation(everything, separators, "." if is_simulated else spec.decimal, notes)
    if spec.stages:
        cells = counted = join_stages(cells, spec)
    else:
        counted = everything[~everything.duplicated()] if spec.repeats == "drop" else everything
    if not is_simulated:
        cells = cells.assign(**codes.with_gains(spec, counted, cells.index, notation))
    for name in number_columns(spec):
        if name in cells:
            cells[name] = notation.plain(cells[name])
    if not is_simulated:
        cells = codes.with_values(spec, cells)
    cells = codes.with_derived(spec, cells, notes)
    if not spec.stages:
        file_columns += tuple(x for x in codes.derivable(spec) if x not in file_columns)
    return Rows(cells, known, all_ids, n_filtered, file_columns, tuple(notes))


def _with_a_row_for_each_person(sheets: dict[str, Sheet], spec: TaskFile) -> dict[str, Sheet]:
    """For `wide` tables. In a single one without ids, each row is a person."""
    filled = {path: sheet for path, sheet in sheets.items() if len(sheet.cells)}
    whole = joined_variables([x.cells for x in filled.values()], spec.wide, spec.id_columns)
    if whole is not None:
        sheets = filled = {min(filled): replace(filled[min(filled)], cells=whole)}
    longer = [x for x in filled.values() if len(x.cells) > 1]
    if spec.participant or not longer or any(columns.id_column(x.cells) for x in longer):
        return sheets
    if len(filled) > 1:
        raise CogsmithError(
            f"{longer[0].name} has {len(longer[0].cells)} rows, and no id. If each is a person, "
            "give the files a column of ids, and name it as `participant`. If each file is one "
            'person, say `participant: {from_file: "{id}"}`.'
        )
    [(path, sheet)] = filled.items()
    numbers = pd.Series(range(1, len(sheet.cells) + 1), sheet.cells.index).astype(str)
    ids = sheet.cells.get(ROW_NAME, numbers)
    return {path: replace(sheet, cells=sheet.cells.assign(**{ROW_NAME: ids, PARTICIPANT: ids}))}


def _required(spec: TaskFile) -> list[str]:
    names = [*spec.id_columns, *spec.block, *spec.order, *spec.keep, *spec.drop, *spec.filled]
    names += [spec.stages.trial, spec.stages.stage] if spec.stages else spec.trial_columns()
    return [name for name in dict.fromkeys(names) if name not in codes.derivable(spec)]


def number_columns(spec: TaskFile) -> list[str]:
    numeric = [step for step in spec.sees if not (step.levels or step.running_total)]
    names = [name for step in numeric for name in grid_columns(step.source)]
    names += [step.source for step in spec.scales if not step.levels]
    names += grid_columns([step.limit for step in spec.scales])
    names += grid_columns([[step.time, step.deadline] for step in spec.choices])
    return list(dict.fromkeys([*names, *spec.order, *spec.rule_columns()]))


def _open(spec: TaskFile, data: list[Path] | pd.DataFrame) -> dict[str, Sheet]:
    """By their full paths."""
    wanted = [*_required(spec), *spec.trial_columns(), *spec.rule_columns(), *spec.carry]
    wanted += spec.people_columns()
    if isinstance(data, pd.DataFrame):
        return {"DataFrame": sheet_of(data, Request("DataFrame", wanted))}
    sheets = {}
    for path, name in _names_of(data).items():
        reading = Reading() if _is_simulation(path) else spec
        for sheet in read_sheets(path, Request(name, wanted, reading)):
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
    shaped = {path: _shaped(path, x, spec) for path, x in sheets.items() if len(x.cells)}
    if not shaped:
        names = tables.listed(sheet.name for sheet in sheets.values())
        raise CogsmithError(f"There are no rows in {names}.")
    required = _required(spec)
    whole = {path: x for path, x in shaped.items() if set(required) <= set(x.cells)}
    usual = median(len(sheet.cells) for sheet in whole.values()) if whole else 0
    for sheet in shaped.values():
        has_choices = any(step.source in sheet.cells for step in spec.choices or spec.scales)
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
    if ELEMENT in cells:
        _refuse_spread_trials(cells, spec, sheet.name)
    if isinstance(spec.participant, FromFile):
        parts = people.parts_of_name(path, spec.participant.from_file)
        cells = cells.assign(**{PARTICIPANT: parts.pop("id")})
        for name, value in parts.items():
            if name in cells and (tables.labels(cells[name]) != tables.label(value)).any():
                raise CogsmithError(
                    f"{sheet.name} has a column {name!r}. Rename it in `from_file`."
                )
        cells = cells.assign(**parts)
    return replace(sheet, cells=lengthen(cells, spec.wide, sheet.name) if spec.wide else cells)


def _refuse_spread_trials(cells: pd.DataFrame, spec: TaskFile, source: str) -> None:
    """A struct's element that is one trial must not become a row for each number of a field."""
    counts = cells.groupby(ELEMENT)[[x for x in spec.trial_columns() if x in cells]].nunique()
    responses = [x.source for x in spec.trial if not isinstance(x, See) and x.source in counts]
    varying = [name for name in counts if counts[name].max() > 1]
    if len(counts) > _FEW_ELEMENTS and responses and varying and not set(responses) & set(varying):
        raise CogsmithError(
            f"In {source}, {varying[0]!r} has several numbers in each trial. Name them apart, as "
            f"in `column: [{varying[0]}.1, {varying[0]}.2]`."
        )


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
