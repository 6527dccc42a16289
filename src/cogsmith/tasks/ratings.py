"""Ratings and estimates: their values, and the points of their scales."""

import numpy as np
import pandas as pd

from cogsmith.data.numbers import numbers
from cogsmith.tasks.answers import was_asked
from cogsmith.tasks.layout import Floats, Rating
from cogsmith.tasks.steps import Respond
from cogsmith.tasks.task_file import TaskFile

_FINEST = 1000  # steps, for ratings that keep to no coarser ones
_CONVINCING = 4  # distinct ratings, before their spacing is taken as the scale's


def values_of(spec: TaskFile, step: Respond, cells: pd.DataFrame) -> Floats:
    """NaN where there is none. Levels count from 0."""
    column = cells[step.source]
    if step.levels:
        values = step.codebook.positions(column)
    else:
        values = numbers(column.mask(step.codebook.is_missed(column), ""), optional=True)
    return np.where(was_asked(spec, step, cells), values, np.nan)


def scale_of(spec: TaskFile, step: Respond, cells: pd.DataFrame, offset: int) -> Rating:
    if not step.range:
        return Rating(step.name, offset, 0, 1, len(step.levels))
    low, high = step.range
    values = values_of(spec, step, cells)
    if step.step:
        n_steps = round((high - low) / step.step)
    else:
        n_steps = _n_steps(np.unique(values[np.isfinite(values)]) - low, high - low)
    return Rating(step.name, offset, low, (high - low) / n_steps, n_steps + 1)


def _n_steps(distinct: Floats, width: float) -> int:
    """The fewest on which every rating falls."""
    whole = [int(width)] if width > 1 and width % 1 == 0 else []
    for count in sorted({*range(1, _FINEST), *whole}):
        places = distinct * count / width
        is_shown = count in whole or len(distinct) >= min(count + 1, _CONVINCING)
        if is_shown and np.allclose(places, places.round(), rtol=0, atol=1e-6):
            return count
    return _FINEST


def check_ratings(spec: TaskFile, cells: pd.DataFrame) -> list[str]:
    """Notes on how each was read."""
    notes = []
    for step in spec.ratings:
        scale = scale_of(spec, step, cells, 0)
        n_absent = int(np.isnan(values_of(spec, step, cells)).sum())
        line = f"{step.name} is a rating from {scale.low:g} to {scale.high:g}"
        if step.levels:
            line += f" for models, where 0 is {step.codes[0]!r}."
        else:
            line += f", in steps of {scale.step:g}" + ("." if step.step else " (see `step`).")
        if n_absent:
            line += f" {n_absent:,} trials have none; there, task.respond returns NaN."
        notes.append(line)
    return notes
