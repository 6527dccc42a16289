"""Finds rows that are there twice, as after a merge or a second upload."""

import numpy as np
import pandas as pd

from cogsmith.datasets import tables
from cogsmith.errors import CogsmithError
from cogsmith.tasks import columns
from cogsmith.tasks.columns import PARTICIPANT
from cogsmith.tasks.filters import in_order

_BEYOND_CHANCE = 15  # different rows, or different times


def check_repeats(cells: pd.DataFrame, notes: list[str]) -> None:
    """Only a count of trials or a time can tell a copy from a trial that went the same way."""
    counters = columns.named_like(columns.COUNTER_NAMES, cells)
    times = columns.named_like(columns.TIME_NAMES, cells)
    if not (counters or times):
        return
    twins = cells[cells.duplicated(keep=False)]
    if twins.empty:
        return
    sizes = cells[PARTICIPANT].value_counts()
    doubtful = set()
    for person, rows in twins.groupby(PARTICIPANT, sort=False):
        n_copies = rows.value_counts().to_numpy()
        is_doubled = len(rows) == sizes[person] and np.gcd.reduce(n_copies) > 1
        if is_doubled and any(rows[name].nunique() > _BEYOND_CHANCE for name in times):
            raise CogsmithError(
                f"Every row of participant {person} is there more than once, with the same "
                f"{tables.listed(map(repr, times))}. Remove the copies, or `exclude` that person."
            )
        if is_doubled and len(n_copies) > _BEYOND_CHANCE:
            doubtful.add(str(person))
    if counters:
        doubtful |= set(cells[PARTICIPANT][~columns.starts(cells, list(cells))])
    if doubtful:
        notes.append(
            f"Rows repeat in every column, {tables.listed(map(repr, [*counters, *times]))} too, "
            f"for participant {in_order(doubtful, 10)}. Each counts as a trial, so remove any "
            "that are copies."
        )
