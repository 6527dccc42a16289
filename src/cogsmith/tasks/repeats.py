"""Finds rows and people that are there twice, as after a merge or a second upload."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cogsmith.data import tables
from cogsmith.errors import Doubt
from cogsmith.tasks import columns
from cogsmith.tasks.columns import PARTICIPANT
from cogsmith.tasks.filters import in_order
from cogsmith.tasks.layout import Layout, Trials
from cogsmith.tasks.task_file import TaskFile

_BEYOND_CHANCE = 15  # different rows
_SWITCHES_OF_A_COPY = 5  # two people who never switch may well choose alike
_FAR = 10  # responses that differ from the nearest other person's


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
        notes.append(
            f"Left out by `repeats: drop`, as copies: participant {in_order(set(copies))}."
        )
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
