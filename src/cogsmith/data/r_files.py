"""Reads R's files with rdata, and adds the kinds of column that it lacks."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import rdata
from rdata.parser import RData, RObject, RObjectType

_DATA = (RObjectType.VEC, RObjectType.REAL, RObjectType.INT, RObjectType.LGL, RObjectType.STR)


def r_objects(path: Path) -> Any:
    """The one of an .rds file, or a workspace's data by name."""
    with warnings.catch_warnings(action="ignore"):  # about classes such as a tibble's
        parsed = rdata.parser.parse_file(path, extension=path.suffix.lower())
        if parsed.object.info.type != RObjectType.LIST:
            return _converted(parsed, parsed.object)
        return dict(_variables(parsed))


def _variables(parsed: RData) -> Iterator[tuple[str, Any]]:
    """Functions, fitted models and plots are passed over."""
    node = parsed.object
    while node.info.type == RObjectType.LIST:
        value, following = node.value
        attributes = _converted(parsed, value.attributes) if value.info.type in _DATA else None
        classes = list((attributes or {}).get("class", ["list"]))
        is_other = value.info.type == RObjectType.VEC and not {"list", "data.frame"} & set(classes)
        if value.info.type in _DATA and not is_other:
            yield str(_converted(parsed, node.tag)), _converted(parsed, value)
        node = following


def _converted(parsed: RData, part: RObject | None) -> Any:
    constructors = {"data.frame": _frame, "integer64": _integers}
    constructors |= dict.fromkeys(["factor", "ordered"], _labels)
    classes: Any = {**rdata.conversion.DEFAULT_CLASS_MAP, **constructors}
    return part and rdata.conversion.convert(replace(parsed, object=part), classes)


def _frame(columns: Any, attributes: Mapping[str, Any]) -> pd.DataFrame:
    """A column that is a matrix or a table becomes several, as in `position.1`."""
    flat = {}
    for name, column in columns.items():
        if isinstance(column, list):
            flat[name] = pd.Series([str(np.squeeze(x)) for x in column])
            continue
        table = pd.DataFrame(getattr(column, "values", column))
        for number, (_, part) in enumerate(table.items(), 1):
            flat[f"{name}.{number}" if table.shape[1] > 1 else name] = part
    return pd.DataFrame(flat)


def _labels(codes: Any, attributes: Mapping[str, Any]) -> Any:
    levels = np.array([None, *attributes["levels"]], object)
    return levels[np.ma.filled(codes, 0)]


def _integers(doubles: Any, attributes: Mapping[str, Any]) -> Any:
    """bit64 keeps each in the bits of a double, and the lowest stands for NA."""
    values = np.asarray(doubles, np.float64).view(np.int64)
    return np.where(values == np.iinfo(np.int64).min, "", values.astype(str))
