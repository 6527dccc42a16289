"""Opens a user's file, in any of the formats that cogsmith reads, as tables of text cells."""

import gzip
import json
import tempfile
import warnings
import zipfile
from collections.abc import Collection
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal

import pandas as pd
import pyarrow.parquet
from pydantic import BeforeValidator, PositiveInt, Tag, field_validator

from cogsmith.datasets import grids, nested, tables
from cogsmith.errors import CogsmithError
from cogsmith.settings import LIST, SINGLE, Settings, as_list, by_shape

_R = (".rds", ".rda", ".rdata")
_PACKED = (".zip", ".gz")
# In the order in which they are preferred, where the same data is there in several.
ENDINGS = (
    *(".csv", ".tsv", ".xlsx", ".parquet", ".sav", ".mat", *_R, *_PACKED),
    *(".json", ".txt", ".dat"),
)
MAX_BYTES = 500_000_000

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
class Sheet:
    name: str  # as messages give it
    cells: pd.DataFrame
    separator: str = ""  # of a text file
    notes: tuple[str, ...] = ()  # on what else its file holds


def read_sheet(path: Path, columns: Collection[str], reading: Reading) -> Sheet:
    """From a file that must hold one table."""
    sheets = read_sheets(path, columns, reading, path.name)
    if len(sheets) > 1:
        names = tables.listed(sheet.name for sheet in sheets)
        raise CogsmithError(f"{path} holds several tables, where one is needed: {names}.")
    if sheets[0].cells.columns.empty:
        raise CogsmithError(f"{path} is empty.")
    return sheets[0]


def read_sheets(path: Path, columns: Collection[str], reading: Reading, name: str) -> list[Sheet]:
    """One, or several of an archive or a workbook. `columns` help to find and spell the header."""
    if not path.is_file():
        raise CogsmithError(f"{path} does not exist.")
    _check_unpacked(name, path.stat().st_size)
    if not path.stat().st_size:
        return [Sheet(name, pd.DataFrame())]
    ending = path.suffix.lower()
    try:
        if ending in _PACKED:
            return _unpack(path, columns, reading, name)
        if ending == ".xlsx":
            return _workbook(path, columns, reading, name)
        return [_read(path, columns, reading, name)]
    except (CogsmithError, MemoryError):
        raise
    except Exception as error:  # each format's library has its own kinds of error
        if ending not in ENDINGS:
            raise CogsmithError(
                f"{name} is not a table in {reading.encoding.removesuffix('-sig')} text (see the "
                f"`encoding` setting), and the other formats are {', '.join(ENDINGS)}."
            ) from None
        if isinstance(error, UnicodeError) or type(error) is LookupError:
            raise CogsmithError(
                f"{name} is not {reading.encoding.removesuffix('-sig')} text. Save it as UTF-8, or "
                "name its encoding in the `encoding` setting or with --encoding (for example "
                "cp1252 or utf-16)."
            ) from None
        raise CogsmithError(f"{name} cannot be read as a {ending} file: {error!s:.300}") from None


def _read(path: Path, columns: Collection[str], reading: Reading, name: str) -> Sheet:
    ending = path.suffix.lower()
    table: pd.DataFrame | grids.Rows
    separator = ""
    if ending == ".parquet":
        table = _parquet(path, name)
    elif ending == ".sav":
        table = pd.read_spss(path, convert_categoricals=False).convert_dtypes()
    elif ending in _R:
        table = nested.from_r(_r_objects(path), reading.table, name)
    elif ending == ".mat":
        table = nested.from_matlab(_matlab_variables(path, name), columns, reading.table, name)
    elif ending == ".json":
        # As text, ids keep their digits.
        document = json.loads(path.read_text(reading.encoding), parse_int=str, parse_float=str)
        table = nested.from_json(document, columns, reading.table, name)
    else:
        text = path.read_text(reading.encoding)
        tables.check_size(name, text.count("\n") - 1, 0)
        table, separator = grids.split_text(text, columns, reading.header)
    if isinstance(table, pd.DataFrame):
        return Sheet(name, tables.as_cells(table, columns, name))
    cells = grids.under_header(table, columns, reading.header, reading.skip_rows, name, separator)
    return Sheet(name, cells, separator)


def _parquet(path: Path, name: str) -> pd.DataFrame:
    about = pyarrow.parquet.read_metadata(path)
    tables.check_size(name, about.num_rows, about.num_columns)
    groups = map(about.row_group, range(about.num_row_groups))
    _check_unpacked(name, sum(group.total_byte_size for group in groups))
    return pd.read_parquet(path)


def _workbook(path: Path, columns: Collection[str], reading: Reading, name: str) -> list[Sheet]:
    with zipfile.ZipFile(path) as archive:
        _check_unpacked(name, sum(part.file_size for part in archive.infolist()))
    sheets = []
    with pd.ExcelFile(path) as book:
        titles = list(map(str, book.sheet_names))
        pattern = reading.table or titles[0]
        chosen = [pattern] if pattern in titles else [x for x in titles if fnmatch(x, pattern)]
        if not chosen:
            raise CogsmithError(f"`table` is {pattern!r}, but {name} has {tables.listed(titles)}.")
        for title in chosen:
            table = pd.read_excel(book, title, header=None, dtype=str, keep_default_na=False)
            rows = table.fillna("").to_numpy().tolist()
            source = name if title == pattern else f"{name}/{title}"
            cells = grids.under_header(rows, columns, reading.header, reading.skip_rows, source, "")
            sheets.append(Sheet(source, cells))
    if reading.table or len(titles) == 1:
        return sheets
    note = f"Only a workbook's first sheet is read, and not {tables.listed(map(repr, titles[1:]))}."
    return [replace(sheets[0], notes=(note,))]


def _r_objects(path: Path) -> Any:
    import rdata

    with warnings.catch_warnings(action="ignore"):  # about classes such as a tibble's
        return (rdata.read_rds if path.suffix.lower() == ".rds" else rdata.read_rda)(path)


def _matlab_variables(path: Path, name: str) -> dict[str, Any]:
    from scipy.io import loadmat

    try:
        variables = loadmat(path, simplify_cells=True)
    except NotImplementedError:
        raise CogsmithError(f"{name} is a MATLAB 7.3 file. Save it again with '-v7'.") from None
    return {key: value for key, value in variables.items() if not key.startswith("__")}


def _unpack(path: Path, columns: Collection[str], reading: Reading, name: str) -> list[Sheet]:
    notes: tuple[str, ...] = ()
    if path.suffix.lower() == ".gz":
        with gzip.open(path) as file:
            members = {name.removesuffix(path.suffix): file.read(MAX_BYTES + 1)}
    else:
        members, notes = _zipped(path, reading.table, name)
        reading = reading.model_copy(update={"table": None})
    sheets = []
    with tempfile.TemporaryDirectory() as folder:
        for member, content in members.items():
            copy = Path(folder, f"table{PurePosixPath(member).suffix}")
            if copy.suffix.lower() in _PACKED:
                raise CogsmithError(f"{name} holds another archive. Unpack it.")
            _check_unpacked(name, len(content))
            copy.write_bytes(content)
            sheets += read_sheets(copy, columns, reading, member)
    return [replace(sheet, notes=(*notes, *sheet.notes)) for sheet in sheets]


def _zipped(path: Path, pattern: str | None, name: str) -> tuple[dict[str, bytes], tuple[str, ...]]:
    with zipfile.ZipFile(path) as archive:
        _check_unpacked(name, sum(part.file_size for part in archive.infolist()))
        files = [PurePosixPath(member) for member in archive.namelist() if member[-1] != "/"]
        files = [file for file in files if not file.name.startswith(".")]  # macOS adds ._NAME
        if pattern:
            chosen = [x for x in files if fnmatch(x.name, pattern) or fnmatch(str(x), pattern)]
        else:
            chosen = of_preferred_format(files)
        if not chosen:
            raise CogsmithError(
                f"{name} holds no table to read, but {tables.listed(files) or 'nothing'}. Name "
                "the files under `table`."
            )
        members = sorted(map(str, chosen), key=tables.natural_order)
        notes = () if pattern else other_tables_note(files, chosen)
        return {f"{name}/{member}": archive.read(member) for member in members}, notes


def of_preferred_format(paths: Collection[Any]) -> list[Any]:
    """Exports keep logs and other copies beside their tables."""
    endings = {path.suffix.lower() for path in paths}
    best = next((ending for ending in ENDINGS if ending in endings), None)
    return [path for path in paths if path.suffix.lower() == best]


def other_tables_note(paths: Collection[Any], chosen: Collection[Any]) -> tuple[str, ...]:
    """On those that may be other people's, since no chosen one has their name."""
    stems = {path.stem.lower() for path in chosen} | {"readme"}
    others = [x.name for x in paths if x.suffix.lower() in ENDINGS and x.stem.lower() not in stems]
    return (f"Not read, being of another format: {tables.listed(others)}.",) if others else ()


def _check_unpacked(name: str, n_bytes: int) -> None:
    if n_bytes > MAX_BYTES:
        raise CogsmithError(f"{name} holds more than the limit of {MAX_BYTES // 10**6} MB.")
