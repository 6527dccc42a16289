"""Reads a user's table as text cells, with the row numbers that they see in the file."""

import csv
import io
import unicodedata
import zipfile
from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet

from cogsmith.errors import CogsmithError

ENDINGS = (".csv", ".tsv", ".xlsx", ".parquet")
MAX_BYTES = 500_000_000
MAX_ROWS = 5_000_000
MAX_COLUMNS = 2_000
_HEADER_WITHIN = 20  # rows; a title may stand above the header
_EMPTY = {"", "na", "n/a", "#n/a", "nan", "null", "none", "<na>"}


def label(value: object) -> str:
    """What a header, code or category is compared by: 1, 1.0 and ' 1' agree, as do A and a."""
    text = _folded(value).strip()
    try:
        number = float({"true": "1", "false": "0"}.get(text, text).replace(",", "."))
    except ValueError:
        return " ".join(text.split())
    return repr(number + 0.0).removesuffix(".0")


def column_key(name: object) -> str:
    return "_".join(_folded(name).replace("-", " ").split())


def _folded(text: object) -> str:
    """Some systems write an accent apart from its letter."""
    return unicodedata.normalize("NFC", str(text).casefold())


def read_table(path: Path, columns: Collection[str], encoding: str = "utf-8-sig") -> pd.DataFrame:
    """Reads CSV, TSV, xlsx or Parquet. The header is the row that names most of `columns` or,
    if none is given, the one with the most words."""
    if not path.is_file():
        raise CogsmithError(f"{path} does not exist.")
    _check_unpacked(path, path.stat().st_size)
    try:
        if path.suffix.lower() == ".parquet":
            about = pyarrow.parquet.read_metadata(path)
            _check_size(path.name, about.num_rows, about.num_columns)
            groups = map(about.row_group, range(about.num_row_groups))
            _check_unpacked(path, sum(group.total_byte_size for group in groups))
            return as_cells(pd.read_parquet(path), columns, path.name)
        if path.suffix.lower() == ".xlsx":
            with zipfile.ZipFile(path) as archive:
                _check_unpacked(path, sum(part.file_size for part in archive.infolist()))
            sheet = pd.read_excel(path, header=None, dtype=str, keep_default_na=False)
            rows, separator = sheet.to_numpy().tolist(), ""
        else:
            text = path.read_text(encoding=encoding)
            _check_size(path.name, text.count("\n") - 1, 0)
            rows, separator = _split(text, columns)
    except (UnicodeError, LookupError):
        raise CogsmithError(
            f"{path} is not {encoding.removesuffix('-sig')} text. Save it as UTF-8, or name its "
            "encoding in the `encoding` setting (for example cp1252 or utf-16)."
        ) from None
    except (ValueError, KeyError, csv.Error, zipfile.BadZipFile) as error:
        raise CogsmithError(f"{path} cannot be read: {error}") from None
    if not rows:
        raise CogsmithError(f"{path} is empty.")
    _check_size(path.name, len(rows), max(map(len, rows)))
    header_at = int(np.argmax([_matches(row, columns) for row in rows[:_HEADER_WITHIN]]))
    header, body = rows[header_at], rows[header_at + 1 :]
    for number, row in enumerate(body, header_at + 2):
        if any(cell.strip() for cell in row[len(header) :]):
            raise CogsmithError(f"{path.name}, row {number} has more cells than the header.")
    padding = [""] * len(header)
    table = pd.DataFrame(
        [(row + padding)[: len(header)] for row in body], columns=header, dtype=str
    )
    table = as_cells(table, columns, path.name, first_row=header_at + 2)
    table.attrs["decimal_comma"] = separator in (";", "\t")
    return table


def as_cells(
    table: pd.DataFrame, columns: Collection[str], source: str, first_row: int = 1
) -> pd.DataFrame:
    """Trimmed text, "" where empty, indexed by (source, row), with `columns` spelled as given."""
    _check_size(source, *table.shape)
    spelling = {column_key(name): name for name in columns}
    names = [
        name if name in columns else spelling.get(column_key(name), name)
        for name in (str(name).strip() for name in table.columns)
    ]
    for name in columns:
        if names.count(name) > 1:
            raise CogsmithError(f"{source} has {names.count(name)} columns called {name!r}.")
    cells = table.set_axis(names, axis=1).astype(str).fillna("")
    cells = cells.loc[:, ~cells.columns.duplicated() & (cells.columns != "")]
    cells = cells.apply(lambda column: column.str.strip())
    rows = range(first_row, first_row + len(cells))
    cells.index = pd.MultiIndex.from_product([[source], rows], names=["source", "source_row"])
    return cells[(cells != "").any(axis=1)]


def require_columns(cells: pd.DataFrame, columns: Iterable[str], source: object) -> None:
    if missing := [name for name in columns if name not in cells]:
        found = ", ".join(map(repr, cells.columns[:30]))
        raise CogsmithError(
            f"{source} has no column {', '.join(map(repr, missing))}. It has {found}."
        )


def labels(cells: pd.Series) -> pd.Series:
    return cells.map({cell: label(cell) for cell in cells.unique()})


def is_empty(cells: pd.Series) -> pd.Series:
    return cells.str.casefold().isin(_EMPTY)


def parse_numbers(cells: pd.Series, decimal_comma: bool) -> pd.Series:
    """NaN where a cell is empty, and infinity where it is no number."""
    text = cells.str.replace("\N{MINUS SIGN}", "-").str.casefold()
    text = text.replace({"true": "1", "false": "0"})
    text = text.str.replace(",", ".") if decimal_comma else text
    values = pd.to_numeric(text, errors="coerce").astype(float)
    return values.fillna(np.inf).mask(is_empty(cells))


def numbers(cells: pd.Series, decimal_comma: bool, optional: bool | pd.Series = False) -> pd.Series:
    """Finite numbers; NaN where a cell is empty and may be."""
    if decimal_comma and (has_comma := cells.str.contains(",")).any():
        grouped = cells.str.fullmatch("[-\N{MINUS SIGN}]?[1-9][0-9]{0,2},[0-9]{3}")
        if grouped[has_comma].all():
            refuse(cells, grouped, "may be decimals or thousands; write decimals with a point")
        refuse(cells, cells.str.contains(".", regex=False), "has a point among decimal commas")
    values = parse_numbers(cells, decimal_comma)
    refuse(cells, ~np.isfinite(values) & ~(is_empty(cells) & optional), "is not a number")
    return values


def refuse(cells: pd.Series, bad: pd.Series, reason: str) -> None:
    if bad.any():
        raise CogsmithError(describe_cells(cells[bad], reason)[0])


def describe_cells(cells: pd.Series, reason: str) -> list[str]:
    """For each file with some of these cells: the column, the rows and one value."""
    lines = []
    for source, own in cells.groupby(level=0, sort=False):
        rows, value = describe_rows(own.index.get_level_values(1).tolist()), own.iloc[0]
        shown = f"{value!r:.60}" if value != "" else "an empty cell"
        lines.append(f"{source}, column {cells.name!r}, {rows}: {shown} {reason}.")
    return lines


def describe_rows(rows: list[int]) -> str:
    more = f" and {len(rows) - 5} more" if len(rows) > 5 else ""
    return f"row{'s' * (len(rows) > 1)} {', '.join(map(str, rows[:5]))}{more}"


def _split(text: str, columns: Collection[str]) -> tuple[list[list[str]], str]:
    top = text.split("\n", _HEADER_WITHIN)[:_HEADER_WITHIN]
    separator = max(
        ",;\t|", key=lambda mark: max(_matches(line.split(mark), columns) for line in top)
    )
    csv.field_size_limit(MAX_BYTES)  # jsPsych keeps whole pages in one cell
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    return list(reader), separator


def _matches(row: list[str], columns: Collection[str]) -> int:
    if not columns:
        return sum(any(map(str.isalpha, cell)) for cell in row)
    return len({column_key(cell.strip(' "')) for cell in row} & set(map(column_key, columns)))


def _check_size(source: str, n_rows: int, n_columns: int) -> None:
    for n, limit, what in ((n_rows, MAX_ROWS, "rows"), (n_columns, MAX_COLUMNS, "columns")):
        if n > limit:
            raise CogsmithError(f"{source} has {n:,} {what}, and the limit is {limit:,}.")


def _check_unpacked(path: Path, n_bytes: int) -> None:
    if n_bytes > MAX_BYTES:
        raise CogsmithError(f"{path} holds more than the limit of {MAX_BYTES // 10**6} MB.")
