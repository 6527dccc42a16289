"""The job that works out the grammar's phrases in every trial, each when a model would."""

from typing import Any

import numpy as np

from cogsmith.engine.recording import keeping_program
from cogsmith.models.contract import ModelError
from cogsmith.models.kept import kept_names
from cogsmith.tasks.layout import Floats, Layout, Trials

_MOST_ENTRIES = 4096  # of one phrase in one trial


def phrases_job(job: dict[str, Any]) -> dict[str, Any]:
    """An array for each name that the source keeps. What it keeps as None is NaN there."""
    program = keeping_program(job["source"], Layout.from_json(job["layout"]))
    names = kept_names(job["source"])
    kept: list[Any] = []
    namespace = program.define()
    namespace["_keep_all"] = lambda _, value: kept.append(value)
    found: dict[str, list[tuple[Any, Floats]]] = {name: [] for name in job["names"]}
    for person in job["people"]:
        kept.clear()
        program.interpret(Trials.from_json(person), job["point"], namespace["_model"])
        for name, parts in found.items():
            values = kept[names.index(name) :: len(names)]
            is_known = [value is not None for value in values]
            parts.append((is_known, _as_array([x for x in values if x is not None])))
    return {name: _joined(parts) for name, parts in found.items()}


def _as_array(values: list[Any]) -> Floats:
    try:
        if not values or np.size(values[0]) <= _MOST_ENTRIES:
            return np.array(values, np.float32)
    except (ValueError, TypeError):
        pass
    raise ModelError("contract", "it is neither a number nor a short array of numbers")


def _joined(parts: list[tuple[Any, Floats]]) -> Floats:
    is_known = np.concatenate([known for known, _ in parts])
    values = np.concatenate([x for _, x in parts if len(x)] or [np.zeros(0)])
    joined: Any = np.full((len(is_known), *values.shape[1:]), np.nan, np.float32)
    joined[is_known] = values
    return np.asarray(joined)
