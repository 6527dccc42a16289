"""What every reader is asked for, and what it gives: a sheet of text cells under a header."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal

import pandas as pd
from pydantic import BeforeValidator, PositiveInt, Tag, field_validator

from cogsmith.data import tables
from cogsmith.errors import CogsmithError
from cogsmith.settings import LIST, SINGLE, Settings, as_list, by_shape

Rows = list[list[str]]

ROW_NAME = "row"  # the column of a matrix's row names, which has no header
_HEADER_WITHIN = 20  # rows; a title may stand above the header
_Header = Annotated[
    Annotated[PositiveInt, Tag(SINGLE)] | Annotated[tuple[str, ...], Tag(LIST)],
    by_shape("a row's number, or a list of names"),
]


class Reading(Settings):
    """How to read a file that does not speak for itself."""

    encoding: str = "utf-8-sig"
    # The header's row or, for a file without one, the columns' names.
    header: _Header | None = None
    skip_rows: Annotated[tuple[PositiveInt, ...], BeforeValidator(as_list)] = ()
    table: str | None = None  # the variable, sheets or zipped files, where there are several
    decimal: Literal[".", ","] | None = None

    @field_validator("header", mode="before")
    @classmethod
    def _has_names(cls, header: Any) -> Any:
        if header in (False, [], "no", "none"):
            raise ValueError("for a file without one, name its columns, as in [choice, reward]")
        return header


@dataclass(frozen=True)
class Request:
    name: str  # of the file, as messages give it
    columns: Collection[str] = ()  # that are needed; they help to find and spell the header
    reading: Reading = field(default_factory=Reading)

    def for_part(self, name: object) -> "Request":
        return replace(self, name=f"{self.name}/{name}")


@dataclass(frozen=True)
class Sheet:
    name: str  # as messages give it
    cells: pd.DataFrame
    separator: str = ""  # of a text file
    notes: tuple[str, ...] = ()  # on what else its file holds


def sheet_of(table: pd.DataFrame | Rows, request: Request, separator: str = "") -> Sheet:
    """From a table with named columns, or from rows among which the header is yet to be found."""
    if isinstance(table, pd.DataFrame):
        return Sheet(request.name, tables.as_cells(table, request.columns, request.name))
    return Sheet(request.name, _under_header(table, request, separator), separator)


def sheet_of_text(text: str, request: Request) -> Sheet:
    tables.check_size(request.name, text.count("\n") - 1, 0)
    top = text.split("\n", _HEADER_WITHIN)[:_HEADER_WITHIN]
    separator = _separator(top, request)
    if separator == " ":
        text = "\n".join(line.strip() for line in text.replace("\t", " ").split("\n"))
    # Unless cells are padded, one that holds a space alone may be the space bar.
    mark = re.escape(separator)
    headers = [line for line in top if _n_named(_cells(line, separator), request.columns)]
    is_padded = separator == " " or any(f"{separator} " in line for line in headers)
    is_padded = is_padded or bool(re.search(rf'{mark} +"[^"\n{mark}]', text))
    csv.field_size_limit(max(len(text), csv.field_size_limit()))  # jsPsych keeps pages in a cell
    quote = "'" if re.search(rf"^'[^']+'{mark} *'[^']+'", "\n".join(top), re.M) else '"'
    lines = io.StringIO(text)
    rows = csv.reader(
        lines, delimiter=separator, quotechar=quote, skipinitialspace=is_padded, strict=True
    )
    return sheet_of(list(rows), request, separator)


def _separator(top: list[str], request: Request) -> str:
    """The one that brings out the columns' names or, failing that, gives the most even rows."""
    header = request.reading.header

    def n_named(mark: str) -> int:
        return max(_n_named(_cells(line, mark), request.columns) for line in top)

    def evenness(mark: str) -> tuple[bool, int]:
        widths = Counter(len(_cells(line, mark)) for line in top)
        width, n_lines = max(widths.items(), key=lambda pair: (pair[0] > 1, pair[1]))
        fits = width == len(header) if isinstance(header, tuple) else width > 1
        return fits, n_lines

    best = max(",;\t| ", key=n_named)
    return best if n_named(best) else max("\t;|, ", key=evenness)


def _under_header(rows: Rows, request: Request, separator: str) -> pd.DataFrame:
    source, columns = request.name, request.columns
    header, skipped = request.reading.header, request.reading.skip_rows
    if not any(cell.strip() for row in rows for cell in row):
        return pd.DataFrame()
    tables.check_size(source, len(rows), max(map(len, rows)))
    if isinstance(header, tuple):
        names = list(header)
        header_row = 0
    else:
        header_row = header or _header_row(rows[:_HEADER_WITHIN], columns)
        names = rows[header_row - 1] if header_row <= len(rows) else []
    body = {n: row for n, row in enumerate(rows, 1) if n > header_row and n not in skipped}
    if header_row and _has_row_names(names, [row for row in body.values() if row]):
        names = [ROW_NAME, *filter(None, names)]
    # There, nothing shows which cell a short row lacks.
    must_be_full = separator == " " or not header_row
    for number, row in body.items():
        if any(cell.strip() for cell in row[len(names) :]):
            hint = ""
            if header_row and {len(x) for x in body.values() if x} == {len(names) + 1}:
                hint = (
                    " So has every row. If each begins with its name, as from R's write.table, "
                    f"say `header: {json.dumps(['row', *names])}` and `skip_rows: [{header_row}]`."
                )
            raise CogsmithError(f"{source}, row {number} has more cells than the header.{hint}")
        if must_be_full and 0 < len(row) < len(names):
            raise CogsmithError(f"{source}, row {number} has fewer cells than the header.")
    padding = [""] * len(names)
    padded = [(row + padding)[: len(names)] for row in body.values()]
    return tables.as_cells(pd.DataFrame(padded, columns=names, dtype=str), columns, source, [*body])


def _has_row_names(names: list[str], body: Rows) -> bool:
    """As R writes a matrix: its columns are numbered, and those names have no header."""
    numbered = names[1:] if names[:1] == [""] else names
    return (
        all(re.search(r"\d$", name) for name in numbered)
        and {len(row) for row in body} == {len(numbered) + 1}
        and len({row[0] for row in body}) == len(body)
        and all(row[0] for row in body)
        and any(row[-1] for row in body)
    )


def _cells(line: str, mark: str) -> list[str]:
    return line.split() if mark == " " else line.split(mark)


def _n_named(row: list[str], columns: Collection[str]) -> int:
    found = {tables.column_key(cell.strip(" \"'")) for cell in row}
    return len(found & set(map(tables.column_key, columns)))


def _header_row(top: Rows, columns: Collection[str]) -> int:
    """The first that names the most of `columns` or else has the most different words. E-Prime's
    rows of types, above its header, repeat theirs."""

    def likeness(row: list[str]) -> tuple[int, int]:
        n_named = _n_named(row, columns)
        return n_named, 0 if n_named else len({x for x in row if any(map(str.isalpha, x))})

    return top.index(max(top, key=likeness)) + 1
