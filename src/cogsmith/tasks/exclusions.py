"""Leaves out rows and people: those that the task file filters, and those that are there twice."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from cogsmith.data import tables
from cogsmith.data.numbers import numbers
from cogsmith.data.tables import in_order
from cogsmith.errors import CogsmithError, Doubt
from cogsmith.tasks import columns
from cogsmith.tasks.columns import PARTICIPANT
from cogsmith.tasks.layout import Layout, Trials
from cogsmith.tasks.people import matching_ids, with_source
from cogsmith.tasks.steps import Codes
from cogsmith.tasks.task_file import Range, TaskFile

_RARE = 0.5  # of the cells with the right spelling
_MOST_COMPARED = 1000  # spellings
_OPPOSITES = {"keep": "drop", "drop": "keep", "include": "exclude", "exclude": "include"}
_BEYOND_CHANCE = 15  # different rows
_SWITCHES_OF_A_COPY = 5  # two people who never switch may well choose alike
_FAR = 10  # responses that differ from the nearest other person's


def filter_rows(cells: pd.DataFrame, spec: TaskFile, notes: list[str]) -> pd.DataFrame:
    tests = {
        f"`keep` on {name!r}": _among(cells[name], codes, "keep", spec.drop.get(name, ()), notes)
        for name, codes in spec.keep.items()
    }
    tests |= {
        f"`drop` on {name!r}": ~_among(cells[name], codes, "drop", spec.keep.get(name, ()), notes)
        for name, codes in spec.drop.items()
    }
    tests |= {f"`filled` on {name!r}": ~tables.is_empty(cells[name]) for name in spec.filled}
    kept = pd.Series(True, cells.index)
    for name, passes in tests.items():
        before = kept
        kept = kept & passes
        if not kept.any():
            raise CogsmithError(f"{name} leaves none of the {len(cells)} rows.")
        if n_dropped := int(before.sum() - kept.sum()):
            lost = set(cells[PARTICIPANT][before]) - set(cells[PARTICIPANT][kept])
            lost = {one for one in lost if not tables.means_empty(one)}
            whom = f", and with them participant {in_order(lost)}" if lost else ""
            notes.append(f"Left out by {name}: {n_dropped:,} rows{whom}.")
    return cells[kept]


def _among(cells: pd.Series, codes: Codes, key: str, opposed: Codes, notes: list[str]) -> pd.Series:
    """Which cells are one of these codes. What looks like a slip, in a code or in a few cells, is
    refused, since the rows that were meant would be lost. `opposed` codes are known to differ."""
    labels = tables.labels(cells)
    is_empty = tables.is_empty(cells)
    found = labels.isin([tables.label(code) for code in codes]) | (is_empty & (None in codes))
    others = {x: tables.label(x) for x in cells[~found & ~is_empty].unique()[:_MOST_COMPARED]}
    counts = labels.value_counts()
    known = list(map(tables.label, opposed))
    for code in (code for code in codes if code is not None):
        own = tables.label(code)
        listing = f"`{key}` has {code!r} for {cells.name!r}"
        if own not in counts:
            values = tables.listed(map(repr, cells.unique()))
            message = f"{listing}, which matches nothing. The values are {values}."
            if _is_slip(own, list(others.values())):
                raise CogsmithError(message)
            notes.append(message)
            continue
        is_jumbled = counts.index.map(_letters) == _letters(own)
        rare = counts.index[(counts < _RARE * counts[own]) | is_jumbled].difference(known)
        if near := [x for x in others if others[x] in rare and tables.is_respelling(own, x)]:
            raise CogsmithError(
                f"{listing}, and some cells have {tables.listed(map(repr, near))}. If they mean "
                f"the same, list them too. If not, list them under `{_OPPOSITES[key]}`."
            )
    return found


def _letters(text: str) -> str:
    return "".join(sorted(filter(str.isalnum, text)))


def _is_slip(code: str, others: list[str]) -> bool:
    if others and all(tables.is_number(x) != tables.is_number(code) for x in others):
        return True
    if tables.is_number(code):
        return False
    alike = [x for x in others if tables.numbers_in(x) == tables.numbers_in(code)]
    is_part = any(x in code or code in x for x in alike if min(len(x), len(code)) > 2)
    return is_part or bool(tables.closest(code, alike))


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


def _meets(
    values: pd.Series, wanted: Codes | Range, key: str, opposed: object, notes: list[str]
) -> pd.Series:
    if not isinstance(wanted, Range):
        return _among(values, wanted, key, opposed if isinstance(opposed, tuple) else (), notes)
    low = -np.inf if wanted.min is None else wanted.min
    high = np.inf if wanted.max is None else wanted.max
    return numbers(with_source(values), optional=True).between(low, high).set_axis(values.index)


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


def without_repeats(spec: TaskFile, cells: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Only a count of trials or a time can tell a copy from a trial that went the same way."""
    counters = columns.named_like(columns.COUNTER_NAMES, cells)
    times = columns.named_like(columns.TIME_NAMES, cells)
    if spec.repeats == "keep" or not (counters or times):
        return cells
    twins = cells[cells.duplicated(keep=False)]
    sizes = cells[PARTICIPANT].value_counts()
    doubtful = set()
    for person, rows in twins.groupby(PARTICIPANT, sort=False):
        n_copies = rows.value_counts().to_numpy()
        is_doubled = len(rows) == sizes[person] and np.gcd.reduce(n_copies) > 1
        if is_doubled and len(n_copies) > _BEYOND_CHANCE:
            doubtful.add(str(person))
    is_copy = cells[PARTICIPANT].isin(doubtful) & cells.duplicated()
    if counters and len(twins):
        is_copy |= ~columns.starts(cells, list(cells))
    if not is_copy.any():
        return cells
    whose = f"participant {in_order(set(cells[PARTICIPANT][is_copy]), 10)}"
    if spec.repeats is None:
        raise Doubt(
            f"Rows of {whose} repeat in every column, "
            f"{tables.listed(map(repr, [*counters, *times]))} too. Say `repeats: drop` if they are "
            "copies, or `repeats: keep` if each is a trial.",
            {"repeats": "drop"},
        )
    notes.append(f"Left out by `repeats: drop`: {is_copy.sum():,} rows, of {whose}.")
    return cells[~is_copy]


def without_copied_people(
    spec: TaskFile, layout: Layout, people: Sequence[Trials], notes: list[str]
) -> list[Trials]:
    """Two may well answer alike in a short questionnaire, or where others come near them too."""
    responses = [step.offset for step in layout.steps]
    originals: dict[bytes, Trials] = {}
    copies = {}
    for person in people if spec.repeats != "keep" else ():
        original = originals.setdefault(person.rows.tobytes(), person)
        if original is not person and _is_unusual(person, people, responses):
            copies[person.id] = original.id
    pairs = tables.listed(f"{original} and {copy}" for copy, original in copies.items())
    if copies and spec.repeats is None:
        raise Doubt(
            f"These participants have the very same trials, as if a file were copied: {pairs}. Say "
            "`repeats: drop` to keep the first of each, or `repeats: keep` if all are real.",
            {"repeats": "drop"},
        )
    if copies:
        notes.append(f"Left out by `repeats: drop`, as copies: participant {in_order(copies)}.")
    return [person for person in people if person.id not in copies]


def _is_unusual(person: Trials, people: Sequence[Trials], responses: list[int]) -> bool:
    own = np.nan_to_num(person.rows[:, responses])
    if np.diff(own, axis=0).any(axis=1).sum() < _SWITCHES_OF_A_COPY:
        return False
    gaps = [
        (own != np.nan_to_num(x.rows[:, responses])).any(axis=1).sum()
        for x in people
        if x.rows.shape == person.rows.shape and x.rows.tobytes() != person.rows.tobytes()
    ]
    return bool(min(gaps, default=len(own) / 3) > _FAR)
