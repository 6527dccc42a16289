"""Finds the table among the variables of a JSON, MATLAB or R file."""

import json
import re
from collections import Counter, defaultdict
from typing import Any

import numpy as np
import pandas as pd

from cogsmith.data import tables
from cogsmith.data.sheets import Request, Rows, Sheet, sheet_of
from cogsmith.errors import CogsmithError

ELEMENT = "element"  # the column that numbers the elements of a MATLAB struct array
MATRIX_ROW, MATRIX_COLUMN = "matrix_row", "matrix_column"  # where each variable is a matrix
_MOST_IN_FIELD = 32  # numbers of one trial; more are a recording, such as of the gaze
_GAP = re.compile(r"\s*")

Fields = dict[str, Any]  # of a workspace, a struct or an object


def from_r(objects: Any, request: Request) -> pd.DataFrame:
    objects = _descend(objects, request)
    if isinstance(objects, dict):
        frames = {name: x for name, x in objects.items() if isinstance(x, pd.DataFrame)}
        if not frames and (matrices := _matrices(objects, request)):
            return _from_matrices(matrices, objects, request)
        objects = _only(frames, objects, request)
    if not isinstance(objects, pd.DataFrame):
        raise _unusable(request, "no data frame.")
    return objects.convert_dtypes()


def from_json_text(text: str, request: Request) -> list[Sheet]:
    """Where each line holds many trials, as from JATOS, it is a sheet of its own."""
    lines = _documents_by_line(text)
    documents = [document for line in lines.values() for document in line]
    if len(documents) == 1:
        return [sheet_of(_from_json(documents[0], request), request)]
    if all(_is_one_trial(x, request) for x in documents):
        return [sheet_of(pd.json_normalize(documents), request)]

    def trials_in(document: Any) -> pd.DataFrame:
        if _is_one_trial(document, request):
            return pd.json_normalize([document])
        return _from_json(document, request)

    found = {number: pd.concat(map(trials_in, line)) for number, line in lines.items()}
    if len(found) == 1 or max(map(len, found.values())) == 1:
        return [sheet_of(pd.concat(found.values()), request)]
    return [sheet_of(part, request.for_part(f"line {number}")) for number, part in found.items()]


def _documents_by_line(text: str) -> dict[int, list[Any]]:
    decoder = json.JSONDecoder(parse_int=str, parse_float=str)  # as text, ids keep their digits
    lines = defaultdict(list)
    number, end = 1, 0
    while (gap := _GAP.match(text, end)) and gap.end() < len(text):
        number += gap[0].count("\n")
        document, end = decoder.raw_decode(text, gap.end())
        lines[number].append(document)
    return lines


def _is_one_trial(value: Any, request: Request) -> bool:
    if request.reading.table or not isinstance(value, dict):
        return False
    return not (_lists_of_records(value) or _has_columns(value, request))


def _lists_of_records(fields: Fields) -> Fields:
    return {name: x for name, x in fields.items() if x and _is_records(x)}


def _has_columns(fields: Fields, request: Request) -> bool:
    """Whether its vectors run over trials. One trial may have a vector too, such as a position."""
    vectors = _vectors(fields)
    if request.columns:
        return any(len(x) > 1 for x in _wanted(vectors, request).values())
    return len(vectors) >= max(2, len(_scalars(fields)))


def _from_json(document: Any, request: Request) -> pd.DataFrame:
    """A list of trials, as jsPsych writes it; an object around one; or an object of columns."""
    value = _descend(document, request)
    if _is_records(value):
        return pd.json_normalize(value)
    if not isinstance(value, dict):
        raise _unusable(request, "neither a list of trials nor an object of columns.")
    if all(isinstance(x, dict) and all(map(str.isdigit, x)) for x in value.values()):
        return pd.DataFrame(value)  # as pandas writes it
    if lists := _lists_of_records(value):
        trials = pd.json_normalize(_only(lists, value, request))
        return trials.assign(**{k: x for k, x in _scalars(value).items() if k not in trials})
    return _from_vectors(value, request)


def from_matlab(variables: Fields, request: Request) -> pd.DataFrame | Rows:
    """Vectors of one length, a struct of them, a struct array, or a matrix, which has no header."""
    value = _descend(variables, request)
    while isinstance(value, dict):
        if matrices := _matrices(value, request):
            return _from_matrices(matrices, value, request)
        inner = {name: x for name, x in value.items() if _is_container(x)}
        if _vectors(value) and (not inner or _wanted(_vectors(value), request)):
            return _from_vectors(value, request).convert_dtypes()
        value = _only(inner, value, request)
    if _is_records(value):
        return _from_elements(value, request).convert_dtypes()
    if not _is_container(value):
        table = request.reading.table
        raise CogsmithError(f"In {request.name}, {table} is neither a matrix nor a struct.")
    return list(pd.DataFrame(value).convert_dtypes().astype(str).fillna("").to_numpy().tolist())


def _from_elements(elements: list[Fields], request: Request) -> pd.DataFrame:
    """Each is a trial, or else each holds the columns of several."""
    if not any(_has_columns(x, request) for x in elements):
        trials = pd.DataFrame(list(map(_one_row, elements)))
        return trials.assign(**{ELEMENT: range(1, len(trials) + 1)})
    parts = [
        _from_vectors(x, request) if _has_columns(x, request) else pd.DataFrame([_scalars(x)])
        for x in elements
    ]
    return pd.concat(part.assign(**{ELEMENT: number}) for number, part in enumerate(parts, 1))


def _one_row(fields: Fields) -> Fields:
    """A short vector becomes several columns, as in `position.1`."""
    row = _scalars(fields)
    for name, vector in _vectors(fields).items():
        if len(vector) <= _MOST_IN_FIELD:
            row |= {f"{name}.{number}": x for number, x in enumerate(vector, 1)}
    return row


def _matrices(fields: Fields, request: Request) -> Fields:
    """Those that are each one variable of the trials."""
    matrices = {name: x for name, x in fields.items() if getattr(x, "ndim", 0) == 2}
    if request.columns:
        return _wanted(matrices, request)
    shapes = Counter(x.shape for x in matrices.values())
    alike = {name: x for name, x in matrices.items() if shapes[x.shape] > 1}
    return alike if len({x.shape for x in alike.values()}) == 1 and not _vectors(fields) else {}


def _from_matrices(matrices: Fields, fields: Fields, request: Request) -> pd.DataFrame:
    """A row for each cell. Only the task file can say which of the two axes is the people."""
    if len(shapes := {x.shape for x in matrices.values()}) > 1:
        sizes = tables.listed(f"{name} is {x.shape}" for name, x in matrices.items())
        raise CogsmithError(f"In {request.name}, the matrices differ in size: {sizes}.")
    [shape] = shapes
    places = np.indices(shape).reshape(2, -1)
    found = {MATRIX_ROW: places[0] + 1, MATRIX_COLUMN: places[1] + 1}
    found |= {name: np.asarray(getattr(x, "values", x)).ravel() for name, x in matrices.items()}
    for name, vector in _wanted(_vectors(fields), request).items():
        if shape.count(len(vector)) == 1:
            found[name] = np.array(vector)[places[shape.index(len(vector))]]
    trials = pd.DataFrame({name: pd.Series(x) for name, x in found.items()})
    # People with fewer trials are filled up with nothing.
    return trials.dropna(subset=list(matrices), how="all").convert_dtypes()


def _descend(value: Any, request: Request) -> Any:
    table = request.reading.table
    if table and isinstance(value, dict) and table in value:  # R's names may have dots
        return value[table]
    for name in table.split(".") if table else ():
        if not isinstance(value, dict) or name not in value:
            found = tables.listed(value) if isinstance(value, dict) else "nothing by name"
            raise CogsmithError(f"`table` is {table!r}, but {request.name} holds {found}.")
        value = value[name]
    return value


def _only(candidates: Fields, everything: Fields, request: Request) -> Any:
    if len(candidates) > 1:
        raise _unusable(request, f"{tables.listed(candidates)}. Name one under `table`.")
    if not candidates:
        hint = "A MATLAB table must be saved with table2struct or writetable."
        found = tables.listed(everything)
        raise _unusable(request, f"no trials that cogsmith can read, but {found}. {hint}")
    return next(iter(candidates.values()))


def _unusable(request: Request, what: str) -> CogsmithError:
    return CogsmithError(f"{request.name} holds {what}")


def _is_records(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(x, dict) for x in value)


def _is_container(value: Any) -> bool:
    is_matrix = isinstance(value, np.ndarray) and value.ndim == 2
    return is_matrix or isinstance(value, dict) or _is_records(value)


def _scalars(fields: Fields) -> Fields:
    return {name: x for name, x in fields.items() if np.isscalar(x)}


def _vectors(fields: Fields) -> Fields:
    """An empty cell of a MATLAB cell array is an empty array."""
    return {
        name: [item if np.size(item) else None for item in x]
        for name, x in fields.items()
        if (isinstance(x, list) and not _is_records(x))
        or (isinstance(x, np.ndarray) and x.ndim == 1 and len(x) and not x.dtype.names)
    }


def _wanted(vectors: Fields, request: Request) -> Fields:
    keys = set(map(tables.column_key, request.columns))
    return {name: x for name, x in vectors.items() if tables.column_key(name) in keys}


def _from_vectors(fields: Fields, request: Request) -> pd.DataFrame:
    """A single value, such as an id, is repeated."""
    if not (vectors := _vectors(fields)):
        raise _unusable(request, f"{tables.listed(fields)}. Name the trials' `table`.")
    wanted = _wanted(vectors, request)
    if len(set(map(len, wanted.values()))) > 1:
        lengths = tables.listed(f"{name} has {len(x)}" for name, x in wanted.items())
        raise CogsmithError(f"In {request.name}, the columns differ in length: {lengths}.")
    counts = Counter(map(len, (wanted or vectors).values()))
    length = max(counts, key=lambda n: (counts[n], n))
    trials = pd.DataFrame({name: x for name, x in vectors.items() if len(x) == length})
    return trials.assign(**_scalars(fields))
