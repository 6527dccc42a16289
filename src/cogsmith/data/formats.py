"""Opens a user's file, in any of the formats that cogsmith reads, as tables of text cells."""

import gzip
import re
import tempfile
import zipfile
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal

import pandas as pd
import pyarrow.parquet
from pydantic import BeforeValidator, PositiveInt, Tag, field_validator

from cogsmith.data import event_logs, grids, nested, tables
from cogsmith.errors import CogsmithError, Doubt
from cogsmith.settings import LIST, SINGLE, Settings, as_list, by_shape

_R = (".rds", ".rda", ".rdata")
_JSON = (".json", ".jsonl", ".ndjson")
_PACKED = (".zip", ".jrzip", ".gz")
# In the order in which they are preferred, where the same data is there in several.
ENDINGS = (
    *(".csv", ".tsv", ".iqdat", ".xlsx", ".parquet", ".sav", ".dta", ".mat", *_R, *_PACKED),
    *(*_JSON, ".txt", ".dat", ".log"),
)
JATOS_RESULT = re.compile(r"(.*/)?study_result_\d+/comp-result_\d+/data\.txt")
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
    """From a file that must hold one table, which may be in several parts."""
    sheets = read_sheets(path, columns, reading, path.name)
    if len({tuple(sheet.cells) for sheet in sheets}) > 1:
        names = tables.listed(sheet.name for sheet in sheets)
        raise CogsmithError(f"{path} holds several tables, where one is needed: {names}.")
    if sheets[0].cells.columns.empty:
        raise CogsmithError(f"{path} is empty.")
    return replace(sheets[0], cells=pd.concat(sheet.cells for sheet in sheets))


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
        return _read(path, columns, reading, name)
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
        cause = str(error) or type(error).__name__
        raise CogsmithError(f"{name} cannot be read as a {ending} file: {cause:.300}") from None


def _read(path: Path, columns: Collection[str], reading: Reading, name: str) -> list[Sheet]:
    ending = path.suffix.lower()
    table: pd.DataFrame | grids.Rows
    separator = ""
    if ending == ".parquet":
        table = _parquet(path, name)
    elif ending in (".sav", ".dta"):
        table = _with_declared_missing(path)
    elif ending in _R:
        from cogsmith.data.r_files import r_objects

        table = nested.from_r(r_objects(path), columns, reading.table, name)
    elif ending == ".mat":
        table = nested.from_matlab(_matlab_variables(path, name), columns, reading.table, name)
    elif _is_json(ending, text := path.read_text(reading.encoding)):
        found = nested.from_json_text(text, columns, reading.table, name)
        return [Sheet(part, tables.as_cells(x, columns, part)) for part, x in found.items()]
    elif event_logs.is_presentation_log(text):
        table = event_logs.stimuli_of(text, name)
    else:
        tables.check_size(name, text.count("\n") - 1, 0)
        table, separator = grids.split_text(text, columns, reading.header)
    if isinstance(table, pd.DataFrame):
        return [Sheet(name, tables.as_cells(table, columns, name))]
    cells = grids.under_header(table, columns, reading.header, reading.skip_rows, name, separator)
    return [Sheet(name, cells, separator)]


def _is_json(ending: str, text: str) -> bool:
    """JATOS gives its results the ending .txt."""
    return ending in _JSON or bool(re.match(r'\s*(\[\s*)?{\s*"', text))


def _with_declared_missing(path: Path) -> pd.DataFrame:
    """A code that is declared as missing is kept apart from an empty cell, which may be a no-go."""
    if path.suffix.lower() == ".sav":
        import pyreadstat

        table, coded = (pyreadstat.read_sav(path, user_missing=x)[0] for x in (False, True))
    else:
        table, coded = (
            pd.read_stata(path, convert_categoricals=False, convert_missing=x)
            for x in (False, True)
        )
    is_declared = table.isna() & coded.notna() & (coded.astype(str) != ".")
    return table.convert_dtypes().astype(str).mask(is_declared, tables.DECLARED_MISSING)


def _parquet(path: Path, name: str) -> pd.DataFrame:
    about = pyarrow.parquet.read_metadata(path)
    tables.check_size(name, about.num_rows, about.num_columns)
    groups = map(about.row_group, range(about.num_row_groups))
    _check_unpacked(name, sum(group.total_byte_size for group in groups))
    return pd.read_parquet(path, dtype_backend="numpy_nullable")  # long ids keep their digits


def _workbook(path: Path, columns: Collection[str], reading: Reading, name: str) -> list[Sheet]:
    with zipfile.ZipFile(path) as archive:
        _check_unpacked(name, sum(part.file_size for part in archive.infolist()))
    with pd.ExcelFile(path) as book:
        titles = list(map(str, book.sheet_names))

        def read(title: str, source: str) -> Sheet:
            table = pd.read_excel(book, title, header=None, dtype=str, keep_default_na=False)
            rows = table.fillna("").to_numpy().tolist()
            skipped = reading.skip_rows
            return Sheet(
                source, grids.under_header(rows, columns, reading.header, skipped, source, "")
            )

        if reading.table in titles:
            return [read(reading.table, name)]
        if reading.table:
            if not (chosen := [x for x in titles if fnmatch(x, reading.table)]):
                found = tables.listed(titles)
                raise CogsmithError(f"`table` is {reading.table!r}, but {name} has {found}.")
            return [read(title, f"{name}/{title}") for title in chosen]
        first = read(titles[0], name)
        others = {}
        for title in titles[1:]:
            with suppress(CogsmithError):  # it is no table
                others[title] = read(title, title)
    if alike := [title for title, x in others.items() if holds_the_same(x, first, columns)]:
        raise Doubt(
            f"In {name}, the sheet {titles[0]!r} has the same columns as "
            f'{tables.listed(map(repr, alike))}. Say `table: "*"` to read every sheet, or '
            f"`table: {titles[0]!r}` for that one alone.",
            {"table": "*"},
        )
    note = f"Only a workbook's first sheet is read, and not {tables.listed(map(repr, titles[1:]))}."
    return [replace(first, notes=(note,) if titles[1:] else ())]


def holds_the_same(other: Sheet, read: Sheet, columns: Collection[str]) -> bool:
    """Whether it has rows, under every column that is needed of a table that is read."""
    needed = [name for name in read.cells if name in columns]
    needed = needed if len(needed) > 1 else list(read.cells)  # any table may have the ids
    keys = set(map(tables.column_key, other.cells))
    return bool(needed and len(other.cells)) and keys >= set(map(tables.column_key, needed))


def _matlab_variables(path: Path, name: str) -> dict[str, Any]:
    from scipy.io import loadmat

    try:
        variables = loadmat(path, simplify_cells=True)
    except NotImplementedError:
        raise CogsmithError(f"{name} is a MATLAB 7.3 file. Save it again with '-v7'.") from None
    return {key: value for key, value in variables.items() if not key.startswith("__")}


def _unpack(path: Path, columns: Collection[str], reading: Reading, name: str) -> list[Sheet]:
    if path.suffix.lower() == ".gz":
        with gzip.open(path) as file:
            content = file.read(MAX_BYTES + 1)
        return _read_member(content, columns, reading, name.removesuffix(path.suffix))
    inner = reading.model_copy(update={"table": None})
    with zipfile.ZipFile(path) as archive:
        _check_unpacked(name, sum(part.file_size for part in archive.infolist()))
        files = [PurePosixPath(member) for member in archive.namelist() if member[-1] != "/"]
        files = [file for file in files if not file.name.startswith(".")]  # macOS adds ._NAME
        chosen = _chosen_members(files, reading.table, name)

        def read(member: PurePosixPath) -> list[Sheet]:
            return _read_member(archive.read(str(member)), columns, inner, f"{name}/{member}")

        sheets = [sheet for member in chosen for sheet in read(member)]
        longest = max(sheets, key=lambda sheet: len(sheet.cells))
        unread = [] if reading.table else of_other_formats(files, chosen)
        for member in list(unread):
            with suppress(CogsmithError):  # it is no table
                if alike := [x for x in read(member) if holds_the_same(x, longest, columns)]:
                    sheets += alike
                    unread.remove(member)
    names = tables.listed(member.name for member in unread)
    notes = (f"Not read, as they lack the trials' columns: {names}.",) if unread else ()
    return [replace(sheet, notes=(*notes, *sheet.notes)) for sheet in sheets]


def _chosen_members(
    files: list[PurePosixPath], pattern: str | None, name: str
) -> list[PurePosixPath]:
    if pattern:
        chosen = [x for x in files if fnmatch(x.name, pattern) or fnmatch(str(x), pattern)]
    else:
        chosen = of_preferred_format(files)
    if not chosen:
        raise CogsmithError(
            f"{name} holds no table to read, but {tables.listed(files) or 'nothing'}. Name "
            "the files under `table`."
        )
    return sorted(chosen, key=lambda member: tables.natural_order(str(member)))


def _read_member(
    content: bytes, columns: Collection[str], reading: Reading, name: str
) -> list[Sheet]:
    if (ending := PurePosixPath(name).suffix).lower() in _PACKED:
        raise CogsmithError(f"{name} is an archive within another archive. Unpack it.")
    _check_unpacked(name, len(content))
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, f"table{ending}")
        copy.write_bytes(content)
        return read_sheets(copy, columns, reading, name)


def of_preferred_format(paths: Collection[Any]) -> list[Any]:
    """Exports keep logs and other copies beside their tables."""
    if results := [path for path in paths if JATOS_RESULT.fullmatch(path.as_posix())]:
        return results
    endings = {path.suffix.lower() for path in paths}
    best = next((ending for ending in ENDINGS if ending in endings), None)
    return [path for path in paths if path.suffix.lower() == best]


def of_other_formats(paths: Collection[Any], chosen: Collection[Any]) -> list[Any]:
    """Those that may be other people's, since no chosen one has their name."""
    stems = {path.stem.lower() for path in chosen} | {"readme"}
    return [x for x in paths if x.suffix.lower() in ENDINGS and x.stem.lower() not in stems]


def _check_unpacked(name: str, n_bytes: int) -> None:
    if n_bytes > MAX_BYTES:
        raise CogsmithError(f"{name} holds more than the limit of {MAX_BYTES // 10**6} MB.")
