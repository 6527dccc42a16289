"""Decides whose each row is, and reads what the participant tables know of them.

It refuses where one person could pass for two, or two for one.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

import pandas as pd

from cogsmith.data import tables
from cogsmith.data.formats import JATOS_RESULT, read_sheet
from cogsmith.data.nested import MATRIX_COLUMN, MATRIX_ROW
from cogsmith.data.numbers import Notation, codes_beyond, numbers, parse_numbers, sentinels
from cogsmith.data.tables import in_order
from cogsmith.errors import CogsmithError, Doubt, MissingData
from cogsmith.tasks import columns
from cogsmith.tasks.columns import FILE, PARTICIPANT
from cogsmith.tasks.steps import Codebook
from cogsmith.tasks.task_file import PeopleTable, Range, TaskFile

_PREFIXES = ("sub", "subj", "subject", "participant", "id")
_PART_OF_NAME = re.compile(rf"(?<![a-z])({columns.SESSION_WORDS}|block|part)[-_ ]?\d+", re.I)
_DATE_ONWARDS = re.compile(r"(?<=[_ -])20\d\d([-_]?)(0\d|1[0-2]|[A-Z][a-z]{2})\1[0-3]\d(?!\d)[^/]*")
_MOST_DATES = 3  # for each person, on average; with more, the rest of a name is no id
_CHANGES_OF_A_COPY = 10  # from trial to trial; with fewer, two files may agree by chance
_SHORT = 0.75
_MOST_PARTS = 4  # files of one person, on average, whose names begin alike
_FEW = 0.25  # of the people
_ONE_IN_EACH = 'If each file is one person, say `participant: {from_file: "{id}"}`.'
JATOS_IDS = "study_result_{id}/*/data"
_ROUNDED = r"\d(\.\d+)?E\+\d+"  # as a spreadsheet shortens a long number


def _id_key(name: object) -> tuple[str, ...]:
    """Equal for spellings of one id: 7, 007, 7.0 and sub-07; P1 and p_01; Zoë and zoe."""
    unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", str(name)))
    text = re.sub(r"^(\d+)[.,]0+$", r"\1", unicodedata.normalize("NFC", unaccented).casefold())
    words = re.findall(r"\d+|[^\W\d_]+", text)
    parts = [(x.lstrip("0") or "0") if x.isdigit() else x for x in words]
    return tuple(parts[1:] if len(parts) > 1 and parts[0] in _PREFIXES else parts) or (text,)


def matching_ids(names: Iterable[object], ids: Collection[str]) -> list[list[str]]:
    """For each name, the id that is written so, or else those that are spelt like it."""
    alike = defaultdict(list)
    for one in ids:
        alike[_id_key(one)].append(one)
    exact = set(ids)
    return [[str(name)] if str(name) in exact else alike[_id_key(name)] for name in names]


def ids_from_names(names: Collection[str]) -> dict[str, str]:
    """File names without their ending, or with their folder where the names alone repeat."""
    stems = {name: PurePosixPath(name).stem for name in names}
    return stems if len(set(stems.values())) == len(names) else {name: name for name in names}


def parts_of_name(path: str, pattern: str) -> dict[str, str]:
    """The values of the pattern's placeholders. It needs no ending, and only the last folders."""
    name = "/".join(PurePosixPath(path).parts[-1 - pattern.count("/") :])
    regex = columns.pattern_regex(pattern)
    match = regex.fullmatch(name.removesuffix(PurePosixPath(name).suffix)) or regex.fullmatch(name)
    if not match:
        raise CogsmithError(
            f"{name} does not fit `from_file`, which is {pattern!r}. Change that, or leave the "
            "file out of `data`."
        )
    return match.groupdict()


def pattern_for_parts(names: Collection[str]) -> str | None:
    """A `from_file` pattern, if some of these names differ only in a run, a session or a date."""
    if all(map(JATOS_RESULT.fullmatch, names)):
        results = {PurePosixPath(name).parts[-3] for name in names}
        return JATOS_IDS if len(results) < len(names) else None
    undated = {_DATE_ONWARDS.sub("*", name) for name in names}
    is_numbered = all(re.search(r"\d", name) for name in undated)
    if is_numbered and max(2, len(names) / _MOST_DATES) <= len(undated) < len(names):
        return _with_id_marked(min(undated))
    people = {_PART_OF_NAME.sub("", name) for name in names}
    if len(people) == len(names):
        return None
    name = min(names)
    if "sub-" in PurePosixPath(name).name:  # as BIDS has it
        return re.sub(r"sub-.*", "sub-{id}_*", PurePosixPath(name).name)
    return _with_id_marked(_PART_OF_NAME.sub(lambda found: f"{found[1]}*", name))


def _with_id_marked(starred: str) -> str | None:
    """The id is the first word with a digit, or else the first word."""
    word = re.search(r"[^\W_]*\d[^\W_]*", starred) or re.match(r"[^\W_]+(?=[-_ /])", starred)
    return starred.replace(word[0], "{id}", 1) if word else None


def check_files_are_people(parts: Mapping[str, pd.DataFrame]) -> None:
    """For a task file without `participant`."""
    ids = ids_from_names(parts)
    everything = pd.concat(parts.values())
    if MATRIX_ROW in everything:
        sizes = everything[[MATRIX_ROW, MATRIX_COLUMN]].nunique()
        raise Doubt(
            f"{min(parts)} has matrices of {sizes[MATRIX_ROW]} rows and {sizes[MATRIX_COLUMN]} "
            f"columns. Say which are the people: `participant: {MATRIX_ROW}` or `participant: "
            f"{MATRIX_COLUMN}`. {_ONE_IN_EACH}",
            {"participant": str(sizes.idxmin())},
        )
    if pattern := pattern_for_parts(list(ids.values())):
        raise Doubt(
            f"Files such as {min(parts)} look like several runs or sessions of one person, and "
            f"each would be a participant. Say where the id is: `participant: {{from_file: "
            f'"{pattern}"}}`. {_ONE_IN_EACH}',
            {"participant": {"from_file": pattern}},
        )
    if name := columns.id_column(everything):
        _check_id_column(everything, name, len(parts))
    leading = {re.split(r"[_/ ]|(?<=\d)(?:[-.(]|[A-Za-z]$)", name)[0] for name in ids.values()}
    are_parts = len({_PART_OF_NAME.sub("", name) for name in ids.values()}) < len(ids)
    are_ids = all(re.search(r"\d", x) for x in leading) and len(leading) > 1
    if are_parts or (are_ids and len(ids) / _MOST_PARTS <= len(leading) < len(ids)):
        raise Doubt(
            f"Some file names begin alike, among {tables.listed(parts, 4)}. If the beginning "
            f'is the id, say so, as in `participant: {{from_file: "{{id}}_*"}}`. {_ONE_IN_EACH}'
        )


def _check_id_column(everything: pd.DataFrame, name: str, n_files: int) -> None:
    values = everything[[name]].dropna()
    values = values[~tables.is_empty(values[name])]
    n_values = values[name].nunique()
    has_several = (values[name].groupby(level=0).nunique() > 1).any()
    in_stretches = columns.starts(values, [name]).sum() <= 2 * n_values <= len(values)
    is_named = columns.named_like(columns.PERSON_NAMES, [name]) and 2 * n_values <= len(values)
    if has_several and (in_stretches or is_named):
        raise Doubt(
            f"The column {name!r} has {n_values} values in one table, which would be fitted "
            f"as one person. Say `participant: {name}`. {_ONE_IN_EACH}",
            {"participant": name},
        )
    if not has_several and 1 < n_values < n_files:
        raise Doubt(
            f"Several files have the same {name!r}. If that is the id, say `participant: "
            f"{name}`. {_ONE_IN_EACH}",
            {"participant": name},
        )


def settle_spellings(ids: pd.Series, spec: TaskFile, notes: list[str]) -> pd.Series:
    if spec.similar_ids == "different":
        return ids
    named = ids.rename("/".join(spec.id_columns) or "file name")
    reason = "is an id that a spreadsheet has rounded, so several people may share it"
    tables.refuse(named, ids.str.fullmatch(_ROUNDED), reason)
    spellings = defaultdict(list)
    for name in ids[~tables.is_empty(ids)].unique():
        spellings[_id_key(name)].append(name)
    _join_stray_prefixes(spellings)
    similar = [names for names in spellings.values() if len(names) > 1]
    if not similar:
        return ids
    shown = tables.listed(" and ".join(map(repr, names)) for names in similar)
    if spec.similar_ids is None:
        raise Doubt(
            f"These ids differ only in zeros, letter case, accents, punctuation or a prefix: "
            f"{shown}. Say `similar_ids: same` if each is one person, or "
            "`similar_ids: different`.",
            {"similar_ids": "same"},
        )
    notes.append(f"Taken as one person each: {shown}.")
    return ids.replace({name: min(names) for names in similar for name in names})


def _join_stray_prefixes(spellings: dict[tuple[str, ...], list[str]]) -> None:
    """A lone P2 among numbers may be 2. Where there are many, they are patients beside controls."""
    prefixed = [key for key in spellings if len(key) == 2 and key[0].isalpha()]
    n_bare = sum(len(key) == 1 for key in spellings)
    if min(len(prefixed), n_bare) <= max(1, _FEW * len(spellings)):
        for key in prefixed:
            if key[1:] in spellings:
                spellings[key[1:]] += spellings.pop(key)


def settle_files(cells: pd.DataFrame, spec: TaskFile, notes: list[str]) -> pd.DataFrame:
    """Where one id is in several files: sessions, or an experiment that was started again."""
    named = cells[~tables.is_empty(cells[PARTICIPANT])]
    sizes = named.groupby([PARTICIPANT, FILE], sort=False).size()
    by_person = sizes.groupby(level=0, sort=False)
    counts = by_person.size()
    if not (counts > 1).any():
        return cells
    if spec.several_files in ("first", "last", "longest"):
        ends = {"first": by_person.head(1).index, "last": by_person.tail(1).index}
        kept = ends.get(spec.several_files, by_person.idxmax())
        dropped = [f"{file} ({person})" for person, file in sizes.index.difference(kept)]
        names = tables.listed(dropped, len(dropped))
        notes.append(f"Left out by `several_files: {spec.several_files}`: {names}.")
        return cells[pd.MultiIndex.from_frame(cells[[PARTICIPANT, FILE]]).isin(list(kept))]
    usual = 1 if spec.wide else counts.mode().min()
    if spec.several_files is None:
        lengths = by_person.agg(tuple)
        # As when an experiment crashed and was started again.
        begins_short = by_person.min() < _SHORT * by_person.last()
        is_odd = (counts > usual) | (begins_short & ~lengths.duplicated(keep=False))
        unclear = [
            f"Participant {person} is in {tables.listed(sizes[person].index)}."
            for person, rows in cells.groupby(PARTICIPANT, sort=False)
            if counts.get(person, 0) > 1
            if _has_copy(rows, spec) or (is_odd[person] and not _files_follow_on(rows, spec))
        ]
        if unclear:
            raise Doubt(
                f"{' '.join(unclear[:10])} Say what that means with `several_files`: `first`, "
                "`last` or `longest` keeps one; `restart` keeps all, and models start afresh in "
                "each; `continue` makes them one sequence.",
                {"several_files": "longest"},
            )
    person = counts.idxmax()
    notes.append(
        f"Participants with several files: {(counts > 1).sum()} of {len(counts)}. They are read in "
        f"the order of their names, as for {person}: {tables.listed(sizes[person].index, 4)}."
    )
    if usual > 1 and len(fewer := counts.index[counts < usual]):
        who = tables.listed(fewer)
        notes.append(f"With fewer than the usual {usual} files: participant {who}.")
    return cells


def _has_copy(cells: pd.DataFrame, spec: TaskFile) -> bool:
    """Whether two files hold the same trials, as when a merged file lies beside its parts."""
    names = [name for name in spec.trial_columns() if name in cells]
    labels = cells[names].apply(tables.labels)
    contents = [
        str(part.to_numpy().tolist())
        for _, part in labels.groupby(cells[FILE])
        if names and columns.starts(part, names).sum() > _CHANGES_OF_A_COPY
    ]
    return len(set(contents)) < len(contents)


def _files_follow_on(cells: pd.DataFrame, spec: TaskFile) -> bool:
    """Whether each has blocks of its own, or the count of trials goes on from one to the next."""
    sessions = columns.named_like(columns.SESSION_NAMES, cells)
    labels = [*spec.block, *sessions]
    if spec.block and not cells.drop_duplicates([FILE, *labels]).duplicated(labels).any():
        return True
    for name in [*spec.order[:1], *columns.named_like(columns.COUNTER_NAMES, cells)]:
        spans = parse_numbers(cells[name]).groupby(cells[FILE], sort=False).agg(["min", "max"])
        spans = spans.sort_values("min") if spec.order else spans
        if (spans["min"].to_numpy()[1:] > spans["max"].to_numpy()[:-1]).all():
            return True
    return False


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
    if spec.similar_ids == "different":
        matches = written.map(lambda name: [name] if name in ids else [])
    else:
        matches = pd.Series(matching_ids(written, ids), cells.index)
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


def with_source(by_id: Any) -> Any:
    """A column or a table of people, indexed as cells are, so that a message can name one."""
    return by_id.set_axis(pd.MultiIndex.from_product([["The participants"], by_id.index]))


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
