"""Leaves out rows, and says who is lost with them."""

import re
import unicodedata

import pandas as pd

from cogsmith.data import tables
from cogsmith.errors import CogsmithError
from cogsmith.tasks.columns import PARTICIPANT
from cogsmith.tasks.steps import Codes
from cogsmith.tasks.task_file import TaskFile

_RARE = 0.5  # of the cells with the right spelling
_OPPOSITES = {"keep": "drop", "drop": "keep", "include": "exclude", "exclude": "include"}


def filter_rows(cells: pd.DataFrame, spec: TaskFile, notes: list[str]) -> pd.DataFrame:
    tests = {
        f"`keep` on {name!r}": among(cells[name], codes, "keep", spec.drop.get(name, ()), notes)
        for name, codes in spec.keep.items()
    }
    tests |= {
        f"`drop` on {name!r}": ~among(cells[name], codes, "drop", spec.keep.get(name, ()), notes)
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


def among(cells: pd.Series, codes: Codes, key: str, opposed: Codes, notes: list[str]) -> pd.Series:
    """Which cells are one of these codes. What looks like a slip, in a code or in a few cells, is
    refused, since the rows that were meant would be lost. `opposed` codes are known to differ."""
    labels = tables.labels(cells)
    is_empty = tables.is_empty(cells)
    found = labels.isin([tables.label(code) for code in codes]) | (is_empty & (None in codes))
    present = set(labels)
    others = cells[~found & ~is_empty].unique().tolist()
    counts = labels.value_counts()
    known = set(map(tables.label, opposed))
    for code in codes:
        if code is None:
            continue
        if tables.label(code) in present:
            own = tables.label(code)
            is_jumbled = counts.index.map(_letters) == _letters(own)
            rare = counts.index[(counts < _RARE * counts[own]) | is_jumbled].difference(list(known))
            near = [
                x
                for x in others[:1000]
                if tables.label(x) in rare and is_respelling(tables.label(code), x)
            ]
            if near:
                raise CogsmithError(
                    f"`{key}` has {code!r} for {cells.name!r}, and some cells have "
                    f"{tables.listed(map(repr, near))}. If they mean the same, list them too. If "
                    f"not, list them under `{_OPPOSITES[key]}`."
                )
            continue
        message = (
            f"`{key}` has {code!r} for {cells.name!r}, which matches nothing. The values are "
            f"{tables.listed(map(repr, cells.unique()))}."
        )
        if _is_slip(tables.label(code), [tables.label(x) for x in others[:1000]]):
            raise CogsmithError(message)
        notes.append(message)
    return found


def _letters(text: str) -> str:
    return "".join(sorted(filter(str.isalnum, text)))


def is_respelling(code: str, cell: str) -> bool:
    other = unicodedata.normalize("NFKC", tables.label(cell))
    has_same_digits = re.findall(r"[1-9]\d*", other) == re.findall(r"[1-9]\d*", code)
    is_alike = tables.closest(code, [other], cutoff=0.75) or code == other.strip(".?!*")
    return bool(has_same_digits and is_alike and not tables.is_number(cell))


def _is_slip(code: str, others: list[str]) -> bool:
    if others and all(tables.is_number(x) != tables.is_number(code) for x in others):
        return True
    # block5 is no misspelling of block4, but block_4 and block04 are.
    unnumbered = [x for x in others if re.findall(r"[1-9]\d*", x) == re.findall(r"[1-9]\d*", code)]
    if tables.is_number(code):
        return False
    return bool(tables.closest(code, unnumbered)) or any(
        x in code or code in x for x in unnumbered if min(len(x), len(code)) > 2
    )


def in_order(ids: set[str] | pd.Index, limit: int | None = None) -> str:
    return tables.listed(sorted(ids, key=tables.natural_order), limit or len(ids))
