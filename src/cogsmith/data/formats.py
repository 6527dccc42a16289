"""Opens a user's file, in any of the formats that cogsmith reads, as tables of text cells."""

import gzip
import re
import tempfile
import zipfile
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath
from typing import Any

import pandas as pd
import pyarrow.parquet

from cogsmith.data import event_logs, nested, tables
from cogsmith.data.sheets import Reading, Request, Sheet, sheet_of, sheet_of_text
from cogsmith.errors import CogsmithError, Doubt

JATOS_RESULT = re.compile(r"(.*/)?study_result_\d+/comp-result_\d+/data\.txt")
MAX_BYTES = 500_000_000
_JSON = (".json", ".jsonl", ".ndjson")


def read_sheet(path: Path, columns: Collection[str], reading: Reading) -> Sheet:
    """From a file that must hold one table, which may be in several parts."""
    sheets = read_sheets(path, Request(path.name, columns, reading))
    if len({tuple(sheet.cells) for sheet in sheets}) > 1:
        names = tables.listed(sheet.name for sheet in sheets)
        raise CogsmithError(f"{path} holds several tables, where one is needed: {names}.")
    if sheets[0].cells.columns.empty:
        raise CogsmithError(f"{path} is empty.")
    return replace(sheets[0], cells=pd.concat(sheet.cells for sheet in sheets))


def read_sheets(path: Path, request: Request) -> list[Sheet]:
    """One, or several of an archive or a workbook."""
    name, ending = request.name, path.suffix.lower()
    if not path.is_file():
        raise CogsmithError(f"{path} does not exist.")
    _check_unpacked(name, path.stat().st_size)
    if not path.stat().st_size:
        return [Sheet(name, pd.DataFrame())]
    try:
        return _READERS.get(ending, _text)(path, request)
    except (CogsmithError, MemoryError):
        raise
    except Exception as error:  # each format's library has its own kinds of error
        encoding = request.reading.encoding.removesuffix("-sig")
        if ending not in ENDINGS:
            raise CogsmithError(
                f"{name} is not a table in {encoding} text (see the `encoding` setting), and the "
                f"other formats are {', '.join(ENDINGS)}."
            ) from None
        if isinstance(error, UnicodeError) or type(error) is LookupError:
            raise CogsmithError(
                f"{name} is not {encoding} text. Save it as UTF-8, or name its encoding in the "
                "`encoding` setting or with --encoding (for example cp1252 or utf-16)."
            ) from None
        cause = str(error) or type(error).__name__
        raise CogsmithError(f"{name} cannot be read as a {ending} file: {cause:.300}") from None


def _text(path: Path, request: Request) -> list[Sheet]:
    """Its content says what it is: JATOS gives its JSON the ending .txt."""
    text = path.read_text(request.reading.encoding)
    if path.suffix.lower() in _JSON or re.match(r'\s*(\[\s*)?{\s*"', text):
        return nested.from_json_text(text, request)
    if text.startswith("Scenario -"):  # Presentation's log
        return [sheet_of(event_logs.stimuli_of(text, request.name), request)]
    return [sheet_of_text(text, request)]


def _parquet(path: Path, request: Request) -> list[Sheet]:
    about = pyarrow.parquet.read_metadata(path)
    tables.check_size(request.name, about.num_rows, about.num_columns)
    groups = map(about.row_group, range(about.num_row_groups))
    _check_unpacked(request.name, sum(group.total_byte_size for group in groups))
    table = pd.read_parquet(path, dtype_backend="numpy_nullable")  # long ids keep their digits
    return [sheet_of(table, request)]


def _spss_or_stata(path: Path, request: Request) -> list[Sheet]:
    """A code that is declared as missing is kept apart from an empty cell, which may be a no-go."""
    if path.suffix.lower() == ".sav":
        import pyreadstat

        table = pyreadstat.read_sav(path)[0]
        coded = pyreadstat.read_sav(path, user_missing=True)[0]
    else:
        table = pd.read_stata(path, convert_categoricals=False)
        coded = pd.read_stata(path, convert_categoricals=False, convert_missing=True)
    is_declared = table.isna() & coded.notna() & (coded.astype(str) != ".")
    table = table.convert_dtypes().astype(str).mask(is_declared, tables.DECLARED_MISSING)
    return [sheet_of(table, request)]


def _matlab(path: Path, request: Request) -> list[Sheet]:
    from scipy.io import loadmat

    try:
        variables = loadmat(path, simplify_cells=True)
    except NotImplementedError:
        message = f"{request.name} is a MATLAB 7.3 file. Save it again with '-v7'."
        raise CogsmithError(message) from None
    variables = {key: value for key, value in variables.items() if not key.startswith("__")}
    return [sheet_of(nested.from_matlab(variables, request), request)]


def _r(path: Path, request: Request) -> list[Sheet]:
    from cogsmith.data.r_files import r_objects

    return [sheet_of(nested.from_r(r_objects(path), request), request)]


def _workbook(path: Path, request: Request) -> list[Sheet]:
    name, wanted = request.name, request.reading.table
    with zipfile.ZipFile(path) as archive:
        _check_unpacked(name, sum(part.file_size for part in archive.infolist()))
    with pd.ExcelFile(path) as book:
        titles = list(map(str, book.sheet_names))

        def read(title: str, asked: Request = request) -> list[Sheet]:
            table = pd.read_excel(book, title, header=None, dtype=str, keep_default_na=False)
            return [sheet_of(table.fillna("").to_numpy().tolist(), asked)]

        if wanted in titles:
            return read(wanted)
        if wanted:
            if not (chosen := [x for x in titles if fnmatch(x, wanted)]):
                found = tables.listed(titles)
                raise CogsmithError(f"`table` is {wanted!r}, but {name} has {found}.")
            return [sheet for title in chosen for sheet in read(title, request.for_part(title))]
        [first] = read(titles[0])
        alike = sheets_like(first, titles[1:], read, request.columns)
    if alike:
        raise Doubt(
            f"In {name}, the sheet {titles[0]!r} has the same columns as "
            f'{tables.listed(map(repr, alike))}. Say `table: "*"` to read every sheet, or '
            f"`table: {titles[0]!r}` for that one alone.",
            {"table": "*"},
        )
    note = f"Only a workbook's first sheet is read, and not {tables.listed(map(repr, titles[1:]))}."
    return [replace(first, notes=(note,) if titles[1:] else ())]


def _archive(path: Path, request: Request) -> list[Sheet]:
    pattern = request.reading.table
    inner = replace(request, reading=request.reading.model_copy(update={"table": None}))
    with zipfile.ZipFile(path) as archive:
        _check_unpacked(request.name, sum(part.file_size for part in archive.infolist()))
        files = [PurePosixPath(member) for member in archive.namelist() if member[-1] != "/"]
        files = [file for file in files if not file.name.startswith(".")]  # macOS adds ._NAME
        if pattern:
            chosen = [x for x in files if fnmatch(x.name, pattern) or fnmatch(str(x), pattern)]
        else:
            chosen = of_preferred_format(files)
        if not chosen:
            raise CogsmithError(
                f"{request.name} holds no table to read, but {tables.listed(files) or 'nothing'}. "
                "Name the files under `table`."
            )

        def read(member: PurePosixPath) -> list[Sheet]:
            return _member(archive.read(str(member)), inner.for_part(member))

        chosen.sort(key=lambda member: tables.natural_order(str(member)))
        sheets = [sheet for member in chosen for sheet in read(member)]
        longest = max(sheets, key=lambda sheet: len(sheet.cells))
        others = [] if pattern else of_other_formats(files, chosen)
        alike = sheets_like(longest, others, read, request.columns)
    sheets += [sheet for member in alike for sheet in alike[member]]
    unread = tables.listed(member.name for member in others if member not in alike)
    notes = (f"Not read, as they lack the trials' columns: {unread}.",) if unread else ()
    return [replace(sheet, notes=(*notes, *sheet.notes)) for sheet in sheets]


def _gzip(path: Path, request: Request) -> list[Sheet]:
    with gzip.open(path) as file:
        content = file.read(MAX_BYTES + 1)
    return _member(content, replace(request, name=request.name.removesuffix(path.suffix)))


def _member(content: bytes, request: Request) -> list[Sheet]:
    ending = PurePosixPath(request.name).suffix
    if _READERS.get(ending.lower()) in (_archive, _gzip):
        raise CogsmithError(f"{request.name} is an archive within another archive. Unpack it.")
    _check_unpacked(request.name, len(content))
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, f"table{ending}")
        copy.write_bytes(content)
        return read_sheets(copy, request)


def _check_unpacked(name: str, n_bytes: int) -> None:
    if n_bytes > MAX_BYTES:
        raise CogsmithError(f"{name} holds more than the limit of {MAX_BYTES // 10**6} MB.")


# In the order in which they are preferred, where the same data is there in several.
_READERS: dict[str, Callable[[Path, Request], list[Sheet]]] = {
    **dict.fromkeys((".csv", ".tsv", ".iqdat"), _text),
    ".xlsx": _workbook,
    ".parquet": _parquet,
    **dict.fromkeys((".sav", ".dta"), _spss_or_stata),
    ".mat": _matlab,
    **dict.fromkeys((".rds", ".rda", ".rdata"), _r),
    **dict.fromkeys((".zip", ".jrzip"), _archive),
    ".gz": _gzip,
    **dict.fromkeys((*_JSON, ".txt", ".dat", ".log"), _text),
}
ENDINGS = tuple(_READERS)


def sheets_like(
    usual: Sheet, places: list[Any], read: Callable[[Any], list[Sheet]], columns: Collection[str]
) -> dict[Any, list[Sheet]]:
    """By their places, those with rows under every column that is needed of the usual one."""
    needed = [name for name in usual.cells if name in columns]
    needed = needed if len(needed) > 1 else list(usual.cells)  # any table may have the ids
    keys = set(map(tables.column_key, needed))
    found: dict[Any, list[Sheet]] = {}
    for place in places if keys else ():
        with suppress(CogsmithError):  # it is no table
            for sheet in read(place):
                if len(sheet.cells) and keys <= set(map(tables.column_key, sheet.cells)):
                    found.setdefault(place, []).append(sheet)
    return found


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
