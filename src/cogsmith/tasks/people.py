"""What is known of each participant, and who is included."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from cogsmith.data import tables
from cogsmith.data.formats import read_sheet
from cogsmith.data.numbers import Notation, codes_beyond, numbers, sentinels
from cogsmith.errors import CogsmithError, MissingData
from cogsmith.tasks import columns
from cogsmith.tasks.columns import PARTICIPANT
from cogsmith.tasks.filters import among, in_order
from cogsmith.tasks.identity import matching_ids
from cogsmith.tasks.steps import Codebook, Codes
from cogsmith.tasks.task_file import PeopleTable, Range, TaskFile


def read_people(
    cells: pd.DataFrame, spec: TaskFile, folder: Path, notes: list[str]
) -> pd.DataFrame:
    """Text cells, a row for each id: the participant tables' columns, and any of the trials' that
    the task file needs of a person. A name that two tables use otherwise becomes `table.name`."""
    ids = pd.Index(cells[PARTICIPANT].unique())
    people = pd.DataFrame(index=ids)
    origins: dict[str, str] = {}
    for table in spec.participants:
        stem = Path(table.file).stem
        for name, values in _read_table(table, spec, folder, ids, notes).items():
            if name not in origins:
                people[name] = values
                origins[name] = stem
            elif name in people and _agree(people[name], values):
                people[name] = people[name].mask(tables.is_empty(people[name]), values)
            else:
                people = people.rename(columns={name: f"{origins[name]}.{name}"})
                people[f"{stem}.{name}"] = values
    for name in spec.people_columns():
        if name not in people and name not in origins and name in cells:
            people[name] = _of_each_person(cells, name).reindex(ids, fill_value="")
    tables.require_columns(people, spec.people_columns(), "What is known of the participants")
    return people


def included(
    people: pd.DataFrame, spec: TaskFile, all_ids: Collection[str] | None, notes: list[str]
) -> pd.DataFrame:
    """An unknown value passes no `include`, and meets no `exclude`. An excluded id must be one of
    `all_ids`, if they are given: from a simulation or a pilot, it may rightly be absent."""
    reasons: dict[str, pd.Series] = {}
    criteria = spec.exclude if isinstance(spec.exclude, dict) else {}
    for name, wanted in spec.include.items():
        passes = _meets(people[name], wanted, "include", criteria.get(name), notes)
        reasons[f"`include`, with no {name!r}"] = ~passes & tables.is_empty(people[name])
        reasons[f"`include` on {name!r}"] = ~passes
    for name, wanted in criteria.items():
        meets = _meets(people[name], wanted, "exclude", spec.include.get(name), notes)
        reasons[f"`exclude` on {name!r}"] = meets
        if len(unknown := people.index[tables.is_empty(people[name]) & ~meets]):
            notes.append(f"Not excluded, with no {name!r}: participant {in_order(unknown)}.")
    if isinstance(spec.exclude, tuple):
        reasons["`exclude`"] = _named(people.index, spec.exclude, all_ids, notes)
    kept = pd.Series(True, people.index)
    for reason, is_out in reasons.items():
        if len(out := people.index[kept & is_out]):
            notes.append(f"Left out by {reason} ({len(out)}): participant {in_order(out)}.")
        kept &= ~is_out
    if not kept.any():
        raise CogsmithError(" ".join(["`include` and `exclude` leave no one.", *notes]))
    return people[kept]


def without_criterion(spec: TaskFile, name: str) -> TaskFile:
    excluding = spec.exclude if isinstance(spec.exclude, dict) else {}
    if name not in spec.include and name not in excluding:
        used = tables.listed([*spec.include, *excluding]) or "none"
        raise CogsmithError(
            f"`sensitivity` needs a column of `include` or `exclude`, and they use {used}."
        )
    kept = {
        key: {column: x for column, x in criteria.items() if column != name}
        for key, criteria in (("include", spec.include), ("exclude", excluding))
        if name in criteria
    }
    return spec.model_copy(update=kept)


def _read_table(
    table: PeopleTable, spec: TaskFile, folder: Path, ids: pd.Index, notes: list[str]
) -> pd.DataFrame:
    if not (path := folder / table.file).is_file():
        raise MissingData(f"The participant table {path} does not exist.")
    if "encoding" not in table.model_fields_set:
        table = table.model_copy(update={"encoding": spec.encoding})
    sheet = read_sheet(path, [*(table.id or spec.id_columns), *spec.people_columns()], table)
    cells = sheet.cells
    if cells.empty:
        raise CogsmithError(f"{sheet.name} has no rows.")
    notes += [f"{sheet.name}: {note}" for note in sheet.notes]
    keys = _id_columns(table, spec, cells)
    is_missed = cells.apply(Codebook(missed=table.missed).is_missed)
    cells = cells.mask(is_missed & ~cells.columns.isin(keys), "")
    notation = Notation(cells, {sheet.name: sheet.separator}, table.decimal, notes)
    for name in spec.people_columns(ranges_only=True):
        if name in cells:
            cells = cells.assign(**{name: notation.plain(cells[name])})
            refuse_codes(spec, cells[name], numbers(cells[name], optional=True))
    cells = cells.drop_duplicates()
    written = columns.joined(cells, keys, "/")
    tables.refuse(written, tables.is_empty(written), "is no id")
    matches = pd.Series(matching_ids(written, ids), cells.index)
    if spec.similar_ids == "different":
        matches = matches.where(written.isin(ids), pd.Series([[]] * len(cells), cells.index))
    tables.refuse(written, matches.map(len) > 1, "fits several ids in the trials")
    has_trials = matches.map(len) == 1
    if not has_trials.any():
        raise CogsmithError(
            f"No id in {sheet.name} ({tables.listed(written, 3)}) is in the trials "
            f"({tables.listed(ids, 3)}). Name its column: `participants: {{file: ..., id: ...}}`."
        )
    owners = matches[has_trials].map(min)
    tables.refuse(written[has_trials], owners.duplicated(), "has another row, with other values")
    if not has_trials.all():
        notes.append(f"In {sheet.name}, but with no trials: {tables.listed(written[~has_trials])}.")
    if len(absent := ids.difference(list(owners))):
        notes.append(f"Not in {sheet.name} ({len(absent)}): participant {in_order(absent)}.")
    return cells[has_trials].set_axis(list(owners)).reindex(ids, fill_value="")


def refuse_codes(spec: TaskFile, cells: pd.Series, values: pd.Series) -> None:
    """In a column with a number for each person. One that bounds an `include` is real."""
    name = str(cells.name)
    wanted = spec.include.get(name)
    real = (wanted.min, wanted.max) if isinstance(wanted, Range) else ()
    for code in sorted({*sentinels(values), *codes_beyond(values)} - set(real)):
        end = "max" if code > values.median() else "min"
        reason = (
            "looks like a code for no value. If it is, list it under its participant table's "
            f"`missed`; if it is real, say `include: {{{name}: {{{end}: {code}}}}}`"
        )
        tables.refuse(cells, values == code, reason)


def _id_columns(table: PeopleTable, spec: TaskFile, cells: pd.DataFrame) -> list[str]:
    if table.id:
        tables.require_columns(cells, table.id, table.file)
        return list(table.id)
    if spec.id_columns and set(spec.id_columns) <= set(cells):
        return list(spec.id_columns)
    if len(spec.id_columns) < 2 and (found := columns.id_column(cells)):
        return [found]
    raise CogsmithError(
        f"{table.file} has no column that is named like the id, but "
        f"{tables.listed(cells.columns)}. Name it: "
        f"`participants: {{file: {table.file}, id: COLUMN}}`."
    )


def _agree(first: pd.Series, second: pd.Series) -> bool:
    same = tables.labels(first) == tables.labels(second)
    return bool((same | tables.is_empty(first) | tables.is_empty(second)).all())


def _of_each_person(cells: pd.DataFrame, name: str) -> pd.Series:
    filled = cells[~tables.is_empty(cells[name])]
    labels = tables.labels(filled[name])
    changes = labels != labels.groupby(filled[PARTICIPANT]).transform("first")
    reason = "is not what this participant's other rows have. To leave out rows, use `keep`"
    tables.refuse(filled[name], changes, reason)
    return filled.groupby(PARTICIPANT)[name].first()


def _meets(
    values: pd.Series,
    wanted: Codes | Range,
    key: str,
    opposed: Codes | Range | None,
    notes: list[str],
) -> pd.Series:
    if not isinstance(wanted, Range):
        return among(values, wanted, key, opposed if isinstance(opposed, tuple) else (), notes)
    placed = values.set_axis(pd.MultiIndex.from_product([["The participants"], values.index]))
    low = -np.inf if wanted.min is None else wanted.min
    high = np.inf if wanted.max is None else wanted.max
    return numbers(placed, optional=True).between(low, high).set_axis(values.index)


def _named(
    ids: pd.Index, names: Codes, all_ids: Collection[str] | None, notes: list[str]
) -> pd.Series:
    found = []
    for name, matches in zip(names, matching_ids(names, ids), strict=True):
        if len(matches) > 1:
            raise CogsmithError(f"`exclude` has {name!r}, which fits {matches}. Quote it.")
        if all_ids is not None and not any(matching_ids([name], all_ids)):
            near = tables.closest(str(name), ids)
            hint = f" Is {near!r} meant?" if near else ""
            raise CogsmithError(f"`exclude` has {name!r}, who is not in the data.{hint}")
        if not matches:
            notes.append(f"`exclude` has {name!r}, who has no trials here.")
        found += matches
    return pd.Series(ids.isin(found), ids)
