"""Finds the table among the variables of a JSON, MATLAB or R file."""

from collections import Counter
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from cogsmith.datasets import tables
from cogsmith.datasets.grids import Rows
from cogsmith.errors import CogsmithError

ELEMENT = "element"  # the column that numbers the elements of a MATLAB struct array


def from_r(objects: Any, table: str | None, source: str) -> pd.DataFrame:
    objects = _descend(objects, table, source)
    if isinstance(objects, dict):
        frames = {name: x for name, x in objects.items() if isinstance(x, pd.DataFrame)}
        objects = _only(frames, objects, source)
    if not isinstance(objects, pd.DataFrame):
        raise CogsmithError(f"{source} holds no data frame.")
    return objects.convert_dtypes()


def from_json(
    document: Any, columns: Collection[str], table: str | None, source: str
) -> pd.DataFrame:
    """A list of trials, as jsPsych writes it; an object around one; or an object of columns."""
    value = _descend(document, table, source)
    if _is_records(value):
        return pd.json_normalize(value)
    if not isinstance(value, dict):
        raise CogsmithError(f"{source} holds neither a list of trials nor an object of columns.")
    if all(isinstance(x, dict) and all(map(str.isdigit, x)) for x in value.values()):
        return pd.DataFrame(value)  # as pandas writes it
    if lists := {name: x for name, x in value.items() if x and _is_records(x)}:
        trials = pd.json_normalize(_only(lists, value, source))
        return trials.assign(**{k: x for k, x in _scalars(value).items() if k not in trials})
    return _from_vectors(value, columns, source)


def from_matlab(
    variables: dict[str, Any], columns: Collection[str], table: str | None, source: str
) -> pd.DataFrame | Rows:
    """Vectors of one length, a struct of them, a struct array, or a matrix, which has no header."""
    value = _descend(variables, table, source)
    while isinstance(value, dict):
        inner = {name: x for name, x in value.items() if _is_container(x)}
        if _vectors(value) and (not inner or _wanted(_vectors(value), columns)):
            return _from_vectors(value, columns, source).convert_dtypes()
        value = _only(inner, value, source)
    if _is_records(value):
        parts = [
            _from_vectors(x, columns, source) if _vectors(x) else pd.DataFrame([_scalars(x)])
            for x in value
        ]
        numbered = [part.assign(**{ELEMENT: number}) for number, part in enumerate(parts, 1)]
        return pd.concat(numbered).convert_dtypes()
    if not _is_container(value):
        raise CogsmithError(f"In {source}, {table} is neither a matrix nor a struct.")
    return list(pd.DataFrame(value).convert_dtypes().astype(str).fillna("").to_numpy().tolist())


def _descend(value: Any, table: str | None, source: str) -> Any:
    if table and isinstance(value, dict) and table in value:  # R's names may have dots
        return value[table]
    for name in table.split(".") if table else ():
        if not isinstance(value, dict) or name not in value:
            found = tables.listed(value) if isinstance(value, dict) else "nothing by name"
            raise CogsmithError(f"`table` is {table!r}, but {source} holds {found}.")
        value = value[name]
    return value


def _only(candidates: dict[str, Any], everything: dict[str, Any], source: str) -> Any:
    if len(candidates) > 1:
        raise CogsmithError(f"{source} holds {tables.listed(candidates)}. Name one under `table`.")
    if not candidates:
        raise CogsmithError(
            f"{source} holds no trials that cogsmith can read, but {tables.listed(everything)}. "
            "A MATLAB table must be saved with table2struct or writetable."
        )
    return next(iter(candidates.values()))


def _is_records(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(x, dict) for x in value)


def _is_container(value: Any) -> bool:
    is_matrix = isinstance(value, np.ndarray) and value.ndim == 2
    return is_matrix or isinstance(value, dict) or _is_records(value)


def _scalars(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: x for name, x in fields.items() if np.isscalar(x)}


def _vectors(fields: dict[str, Any]) -> dict[str, Any]:
    """An empty cell of a MATLAB cell array is an empty array."""
    return {
        name: [item if np.size(item) else None for item in x]
        for name, x in fields.items()
        if (isinstance(x, list) and not _is_records(x))
        or (isinstance(x, np.ndarray) and x.ndim == 1 and len(x) and not x.dtype.names)
    }


def _wanted(vectors: dict[str, Any], columns: Collection[str]) -> dict[str, Any]:
    keys = set(map(tables.column_key, columns))
    return {name: x for name, x in vectors.items() if tables.column_key(name) in keys}


def _from_vectors(fields: dict[str, Any], columns: Collection[str], source: str) -> pd.DataFrame:
    """A single value, such as an id, is repeated."""
    if not (vectors := _vectors(fields)):
        raise CogsmithError(f"{source} holds {tables.listed(fields)}. Name the trials' `table`.")
    wanted = _wanted(vectors, columns)
    if len(set(map(len, wanted.values()))) > 1:
        lengths = tables.listed(f"{name} has {len(x)}" for name, x in wanted.items())
        raise CogsmithError(f"In {source}, the columns differ in length: {lengths}.")
    counts = Counter(map(len, (wanted or vectors).values()))
    length = max(counts, key=lambda n: (counts[n], n))
    trials = pd.DataFrame({name: x for name, x in vectors.items() if len(x) == length})
    return trials.assign(**_scalars(fields))
