"""Reads cells as numbers. The rest of the file decides if 1.000 is one or a thousand."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from cogsmith.data import tables

_LEAD = r"[-+]?[1-9][0-9]{0,2}"
_EITHER = re.compile(rf"{_LEAD}[.,][0-9]{{3}}")
_GAPS = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
_SPACED = rf"{_LEAD}(?:[{_GAPS}][0-9]{{3}})+(?:[.,][0-9]+)?"
_SENTINEL = re.compile(r"-?(9{2,}[78]?|8{3,}|7{3,}|6{3,})|-(9|88|77|66|32768)")
_FAR = 2  # from the other values, in spans of theirs
# By decimal mark.
_DECIMAL = {x: re.compile(rf"[-+]?[0-9]*[{x}][0-9]+(?:[eE][-+]?[0-9]+)?") for x in ".,"}
_GROUPED = {
    mark: re.compile(rf"{_LEAD}(?:[{other}][0-9]{{3}})+(?:[{mark}][0-9]+)?")
    for mark, other in (".,", ",.")
}


def parse_numbers(cells: pd.Series) -> pd.Series:
    """From plain cells. NaN where one is empty, and infinity where it is no number."""
    codes, distinct = pd.factorize(cells.str.lower())
    text = pd.Series(distinct, dtype=str).replace({"true": "1", "false": "0"})
    values = pd.to_numeric(text, errors="coerce").astype(float)
    values = values.fillna(np.inf).mask(tables.is_empty(text))
    return values.take(codes).set_axis(cells.index).rename(cells.name)


def numbers(cells: pd.Series, optional: bool = False) -> pd.Series:
    """Finite numbers; NaN where a cell is empty and may be."""
    values = parse_numbers(cells)
    allowed = np.isfinite(values) | (tables.is_empty(cells) & optional)
    tables.refuse(cells, ~allowed, "is not a number")
    return values


def _codes_and_others(values: ArrayLike) -> tuple[dict[int, int], NDArray[np.float64]]:
    """How often each value occurs that looks like a code for none, and the others, in order."""
    floats = np.asarray(values, float)
    distinct, counts = np.unique(floats[np.isfinite(floats)], return_counts=True)
    is_code = np.array([bool(_SENTINEL.fullmatch(tables.label(x))) for x in distinct], bool)
    return dict(zip(map(int, distinct[is_code]), counts[is_code], strict=True)), distinct[~is_code]


def sentinels(values: ArrayLike) -> list[int]:
    """Those that look like a code for no value, such as -999, and lie far from the others."""
    codes, others = _codes_and_others(values)
    if len(others) < 2:
        return []
    reach = _FAR * np.ptp(others)
    low, high = others[0] - reach, others[-1] + reach
    # Where nothing else is negative, one of several digits stands out at any distance.
    return [x for x in codes if not low <= x <= high or (x < -9 and others[0] >= 0)]


def codes_beyond(values: ArrayLike) -> list[int]:
    """Among people's scores, those that look like a code for no value, and lie beyond all others by
    a gap that chance would hardly leave."""
    codes, others = _codes_and_others(values)
    if len(others) < 3:
        return []
    least = max(np.ptp(others) / 2, np.diff(others).max())
    return [x for x, n in codes.items() if max(x - others[-1], others[0] - x) * min(n, 3) > least]


@dataclass(frozen=True)
class Notation:
    """How some files write their numbers."""

    cells: pd.DataFrame  # all that they hold
    separators: Mapping[str, str]  # by file
    decimal: str | None = None  # the mark, if the user has named it
    notes: list[str] = field(default_factory=list)

    def plain(self, column: pd.Series) -> pd.Series:
        """With decimal points, and nothing between thousands. What is no number stays as it is."""
        column = tables.each_distinct(column, _unspaced, str)
        if not column.str.contains(r",|\.[0-9]{3}$").any():
            return column
        rewritten = column.to_numpy(object, copy=True)
        grouped: list[str] = []
        for source, places in column.groupby(level=0, sort=False).indices.items():
            mark = self.decimal or self._mark(column, column.iloc[places], str(source))
            grouped += filter(_GROUPED[mark].fullmatch, rewritten[places])
            rewritten[places] = [_with_point(cell, mark) for cell in rewritten[places]]
        if grouped:
            self.notes.append(f"In {column.name!r}, {grouped[0]} is read as having thousands.")
        return pd.Series(rewritten, column.index, str, column.name)

    def _mark(self, column: pd.Series, part: pd.Series, source: str) -> str:
        """The column's cells in this file decide, or else the whole file, or else the others."""
        cells = part.unique().tolist()
        marks = _marks_shown(cells)
        if len(marks) > 1:
            has_point = part.map(lambda cell: _marks_shown([cell]) == {"."})
            tables.refuse(part, has_point, "has a point among decimal commas")
        if marks or not (unclear := list(filter(_EITHER.fullmatch, cells))):
            return min(marks, default=".")
        separator = self.separators.get(source, "")
        marks = _marks_shown(_listed_numbers(self.cells.loc[source]))
        marks = marks or _marks_shown(column.unique())
        if separator in (",", "") and "," in marks:
            # There a comma is as likely to part a list, so it cannot make a point mean thousands.
            marks = {"."} if "." in marks else {".", ","}
        if not marks and separator != ";" and not _may_be_thousands(cells, unclear):
            return "."
        if len(marks) != 1:
            tables.refuse(
                part,
                part.isin(unclear),
                "may have decimals or thousands, and the file does not show which. Write it "
                'plainly or, in a task file, give `decimal: "."` or `decimal: ","`',
            )
        return marks.pop()


def _unspaced(cell: str) -> str:
    cell = cell.replace("\N{MINUS SIGN}", "-")
    return re.sub(r"[^-+.,0-9]", "", cell) if re.fullmatch(_SPACED, cell) else cell


def _with_point(cell: str, mark: str) -> str:
    if _GROUPED[mark].fullmatch(cell):
        cell = cell.replace("." if mark == "," else ",", "")
    return cell.replace(mark, ".") if _DECIMAL[mark].fullmatch(cell) else cell


def _marks_shown(cells: Iterable[str]) -> set[str]:
    """The decimal marks of those numbers that can be read in only one way."""
    clear = [cell for cell in cells if not _EITHER.fullmatch(cell)]
    return {
        mark
        for mark in ".,"
        if any(_DECIMAL[mark].fullmatch(x) or _GROUPED[mark].fullmatch(x) for x in clear)
    }


def _listed_numbers(cells: pd.DataFrame) -> list[str]:
    """Leaves out prose, and what looks like an IP address."""
    texts = [
        x for x in pd.unique(cells.to_numpy().ravel()) if re.fullmatch(r"[-+\d\s.,;|\[\]]+", x)
    ]
    parts = (part.rstrip(",") for text in texts for part in re.split(r"[\s;|\[\]]+", text))
    return [part for part in parts if part.count(".") < 3]


def _may_be_thousands(cells: list[str], unclear: list[str]) -> bool:
    """What writes one and a half as 1.500 would write 500 as 500.000."""
    has_whole = any(re.fullmatch(_LEAD, cell) for cell in cells)
    return any("," in cell or (has_whole and cell.endswith("0")) for cell in unclear)
