"""Finds the separator, the header and the body in rows of text."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Collection, Sequence

import pandas as pd

from cogsmith.data import tables
from cogsmith.errors import CogsmithError

Rows = list[list[str]]
Header = int | Sequence[str] | None  # its row, or the names that a file lacks

ROW_NAME = "row"  # the column of a matrix's row names, which has no header
_HEADER_WITHIN = 20  # rows; a title may stand above the header


def split_text(text: str, columns: Collection[str], header: Header) -> tuple[Rows, str]:
    top = text.split("\n", _HEADER_WITHIN)[:_HEADER_WITHIN]

    def n_named(mark: str) -> int:
        return max(_n_named(_cells(line, mark), columns) for line in top)

    def evenness(mark: str) -> tuple[bool, int]:
        widths = Counter(len(_cells(line, mark)) for line in top)
        width, n_lines = max(widths.items(), key=lambda pair: (pair[0] > 1, pair[1]))
        fits = width == len(header) if isinstance(header, Sequence) else width > 1
        return fits, n_lines

    separator = max(",;\t| ", key=n_named)
    if not n_named(separator):
        separator = max("\t;|, ", key=evenness)
    if separator == " ":
        text = "\n".join(line.strip() for line in text.replace("\t", " ").split("\n"))
    # Unless cells are padded, one that holds a space alone may be the space bar.
    mark = re.escape(separator)
    is_padded = (
        separator == " "
        or re.search(rf'{mark} +"[^"\n{mark}]', text)
        or any(
            f"{separator} " in line for line in top if _n_named(_cells(line, separator), columns)
        )
    )
    csv.field_size_limit(max(len(text), csv.field_size_limit()))  # jsPsych keeps pages in a cell
    quote = "'" if re.search(rf"^'[^']+'{mark} *'[^']+'", "\n".join(top), re.M) else '"'
    reader = csv.reader(
        io.StringIO(text),
        delimiter=separator,
        quotechar=quote,
        skipinitialspace=bool(is_padded),
        strict=True,
    )
    return list(reader), separator


def under_header(
    rows: Rows,
    columns: Collection[str],
    header: Header,
    skipped: Collection[int],
    source: str,
    separator: str,
) -> pd.DataFrame:
    if not any(cell.strip() for row in rows for cell in row):
        return pd.DataFrame()
    tables.check_size(source, len(rows), max(map(len, rows)))
    if isinstance(header, Sequence):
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
