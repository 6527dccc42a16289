"""A user's table as text cells, with the row numbers that they see in the file."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable
from difflib import get_close_matches
from typing import Any

import pandas as pd

from cogsmith.errors import CogsmithError

MAX_ROWS = 5_000_000
MAX_COLUMNS = 2_000
SPACE = " "  # a cell of nothing but white space, which is how some software writes the space bar
DECLARED_MISSING = "(missing)"  # in place of a code that SPSS or Stata has declared to be none
_EMPTY = {"", SPACE, DECLARED_MISSING, "na", "n/a", "#n/a", "nan", "null", "none", "<na>"}
_GUARDED = r"^'(\s*[=+\-@])"  # as text is written that a spreadsheet would take for a formula
# Quotes that stop a spreadsheet from taking a cell for a number.
_QUOTED = r"""^(?:="([^"]*)"|"([-+]?[0-9.,]+)"|'([-+]?[0-9.,]+)')$"""


def label(value: object) -> str:
    """What a code or category is compared by: 1, 1.0 and ' 1' agree, as do A and a."""
    text = "" if value is None else _folded(value)
    if text.isspace():
        return SPACE
    text = " ".join(text.split())
    text = {"true": "1", "false": "0"}.get(text, text)
    if re.fullmatch(r"[-+]?[0-9]{1,99}", text):  # a float would merge long ids
        return str(int(text))
    if re.fullmatch(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[-+]?[0-9]+)?", text):
        return repr(float(text.replace(",", ".")) + 0.0).removesuffix(".0")
    return text


def column_key(name: object) -> str:
    return "_".join(_folded(name).replace("-", " ").split())


def natural_order(text: str) -> list[str | int]:
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d{1,99})", text))]


def _folded(text: object) -> str:
    """Some systems write an accent apart from its letter."""
    return unicodedata.normalize("NFC", _bare(str(text)).casefold())


def _bare(text: str) -> str:
    return re.sub(_QUOTED, r"\1\2\3", re.sub(_GUARDED, r"\1", text))


def as_cells(
    table: pd.DataFrame, columns: Collection[str], source: str, rows: Iterable[int] | None = None
) -> pd.DataFrame:
    """Trimmed text, "" where empty, indexed by (source, row), with `columns` spelled as given."""
    check_size(source, *table.shape)
    if in_index := [x for x in table.index.names if x is not None and x not in table]:
        table = table.reset_index(in_index)
    spelling = {column_key(name): name for name in columns}
    names = [
        name if name in columns else spelling.get(column_key(name), name)
        for name in (str(name).strip() for name in table.columns)
    ]
    for name in columns:
        if names.count(name) > 1:
            raise CogsmithError(f"{source} has {names.count(name)} columns called {name!r}.")
    cells = table.set_axis(names, axis=1).astype(str).fillna("")
    cells = cells.loc[:, ~cells.columns.duplicated() & (cells.columns != "")].apply(_trimmed)
    numbers = range(1, len(cells) + 1) if rows is None else rows
    cells.index = pd.MultiIndex.from_product([[source], numbers], names=["source", "source_row"])
    return cells[(~cells.isin(["", SPACE])).any(axis=1)]


def _trimmed(column: pd.Series) -> pd.Series:
    trimmed = column.str.strip().mask(column.str.isspace(), SPACE)
    if trimmed.str.startswith(("'", '"', '="')).any():
        return each_distinct(trimmed, _bare, str)
    return trimmed


def each_distinct(cells: pd.Series, function: Callable[[str], Any], dtype: type) -> pd.Series:
    """As `map`, but it calls the function only once for each value."""
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    results = pd.Series([function(cell) for cell in distinct.tolist()], dtype=dtype)
    return results.take(codes).set_axis(cells.index).rename(cells.name)


def require_columns(cells: pd.DataFrame, columns: Iterable[str], source: object) -> None:
    wanted = list(columns)
    if not (missing := [name for name in wanted if name not in cells]):
        return
    message = f"{source} has no column {', '.join(map(repr, missing))}. "
    message += f"It has {listed(map(repr, cells.columns), 30) or 'none'}."
    if near := closest(missing[0], [name for name in cells if name not in wanted]):
        message += f" Is {near!r} meant?"
    elif any(map(is_number, cells.columns)):
        message += " If it has no header, name its columns, as in `header: [choice, reward]`."
    raise CogsmithError(message)


def closest(text: str, candidates: Iterable[str], cutoff: float = 0.7) -> str | None:
    """The candidate of which `text` may be a misspelling."""
    by_key = {column_key(name)[:100]: name for name in candidates}
    found = get_close_matches(column_key(text)[:100], by_key, 1, cutoff)
    return by_key[found[0]] if found else None


def is_respelling(code: str, cell: str) -> bool:
    other = unicodedata.normalize("NFKC", label(cell))
    is_alike = closest(code, [other], cutoff=0.75) or code == other.strip(".?!*")
    return bool(numbers_in(other) == numbers_in(code) and is_alike and not is_number(cell))


def numbers_in(text: str) -> list[str]:
    """block5 is no misspelling of block4, but block_4 and block04 are."""
    return re.findall(r"[1-9]\d*", text)


def is_number(text: str) -> bool:
    return bool(re.fullmatch(r"[-+]?[0-9]*[.,]?[0-9]+([eE][-+]?[0-9]+)?", text.strip()))


def labels(cells: pd.Series) -> pd.Series:
    return each_distinct(cells, label, str)


def varies_within(cells: pd.Series, groups: Any) -> bool:
    """Whether some group has more than one label."""
    return bool(labels(cells).groupby(groups).nunique().max() > 1)


def is_empty(cells: pd.Series) -> pd.Series:
    return cells.str.lower().isin(_EMPTY)


def means_empty(code: object) -> bool:
    return label(code) in _EMPTY


def refuse(cells: pd.Series, bad: pd.Series, reason: str) -> None:
    if bad.any():
        raise CogsmithError(describe_cells(cells[bad], reason)[0])


def describe_cells(cells: pd.Series, reason: str) -> list[str]:
    """For each file with some of these cells: the column, the rows and one value."""
    lines = []
    for source, part in cells.groupby(level=0, sort=False):
        rows = describe_rows(part.index.get_level_values(1).unique().tolist())
        shown = f"{part.iloc[0]!r:.60}" if part.iloc[0] != "" else "an empty cell"
        lines.append(f"{source}, column {cells.name!r}, {rows}: {shown} {reason}.")
    return lines


def describe_rows(rows: list[int]) -> str:
    return f"{'rows' if len(rows) > 1 else 'row'} {listed(rows, 5)}"


def listed(items: Iterable[object], limit: int = 10) -> str:
    texts = [f"{item!s:.120}" for item in items]
    more = f" and {len(texts) - limit} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + more


def in_order(ids: Collection[str] | pd.Index, limit: int | None = None) -> str:
    return listed(sorted(ids, key=natural_order), limit or len(ids))


def check_size(source: str, n_rows: int, n_columns: int) -> None:
    for n, limit, what in ((n_rows, MAX_ROWS, "rows"), (n_columns, MAX_COLUMNS, "columns")):
        if n > limit:
            raise CogsmithError(f"{source} has {n:,} {what}, and the limit is {limit:,}.")
