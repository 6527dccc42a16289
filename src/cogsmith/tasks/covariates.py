"""Turns what is known of people into the columns of a regression."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cogsmith.datasets import tables
from cogsmith.datasets.numbers import Notation, numbers, parse_numbers, sentinels
from cogsmith.errors import CogsmithError
from cogsmith.tasks.columns import PARTICIPANT
from cogsmith.tasks.layout import Floats
from cogsmith.tasks.task import Task

MOST_GROUPS = 12
_BASELINES = r"(healthy[ _]?)?controls?|healthy|hc|ctrl|placebo|baseline|pre|before"
_SOURCE = "The participants"


@dataclass(frozen=True)
class Term:
    """A column of the design: a number in standard deviations, or a group against another."""

    covariate: str
    centre: float  # what was taken off, so that the first column is the sample's average
    scale: float = 1
    group: str | None = None
    reference: str | None = None

    @property
    def label(self) -> str:
        if self.group is None:
            return f"{self.covariate}, per SD ({self.scale:.3g})"
        return f"{self.covariate}: {self.group} - {self.reference}"

    def column(self, values: pd.Series) -> Floats:
        raw = values if self.group is None else values == self.group
        return (np.asarray(raw, float) - self.centre) / self.scale


def named_with_reference(task: Task, text: str) -> tuple[str, str | None]:
    """`group=control` names a column and the value with which its others are compared."""
    name, equals, reference = text.rpartition("=")
    if not equals or text in task.rows.people or text in task.cells:
        return text, None
    return name.strip(), reference.strip()


def column_of_people(task: Task, name: str) -> pd.Series | None:
    """Text by id, from a participant table or from the trials. None if it changes within one."""
    known = task.rows.people
    if name in known:
        return known[name]
    tables.require_columns(
        pd.DataFrame(columns=[*known, *(x for x in task.cells if not x.startswith("("))]),
        [name],
        "The data, with its participant tables,",
    )
    filled = task.cells[~tables.is_empty(task.cells[name])]
    if tables.labels(filled[name]).groupby(filled[PARTICIPANT]).nunique().max() > 1:
        return None
    return filled.groupby(PARTICIPANT)[name].first().reindex(known.index, fill_value="")


def in_one_spelling(cells: pd.Series) -> pd.Series:
    return cells.groupby(tables.labels(cells).to_numpy()).transform("first")


def ordered_levels(cells: pd.Series, reference: str | None) -> list[str]:
    """The reference first: the one given, or else one that is named like a control."""
    levels = sorted(cells.unique(), key=lambda x: tables.natural_order(tables.label(x)))
    if all(map(tables.is_number, levels)):
        levels.sort(key=lambda level: float(level.replace(",", ".")))
    if reference is None:
        return sorted(levels, key=lambda x: not re.fullmatch(_BASELINES, tables.label(x)))
    if tables.label(reference) not in map(tables.label, levels):
        raise CogsmithError(f"{cells.name!r} has no {reference!r}, but {tables.listed(levels)}.")
    return sorted(levels, key=lambda level: tables.label(level) != tables.label(reference))


def as_values(task: Task, cells: pd.Series, is_groups: bool = False) -> pd.Series:
    """Numbers, if most of the cells are and they have more than two values. Otherwise groups."""
    cells = in_one_spelling(cells)
    if is_groups or cells.nunique() < 3:
        return cells
    index = pd.MultiIndex.from_product([[_SOURCE], task.rows.people.index])
    marks = [table.decimal for table in task.spec.participants if table.decimal]
    notation = Notation(task.rows.people.set_axis(index), {}, next(iter(marks), task.spec.decimal))
    plain = notation.plain(cells.set_axis(pd.MultiIndex.from_product([[_SOURCE], cells.index])))
    if np.isfinite(parse_numbers(plain)).mean() < 0.5:
        return cells
    values = numbers(plain)
    reason = "looks like a code for no value. List it under its participant table's `missed`"
    tables.refuse(plain, values.isin(sentinels(values)), reason)
    return values.set_axis(cells.index)


def transformed(values: pd.Series, function: str | None) -> pd.Series:
    if not function:
        return values
    if not pd.api.types.is_float_dtype(values):
        raise CogsmithError(f"{values.name!r} is taken as groups, so it has no {function}.")
    with np.errstate(all="ignore"):
        result = {"log": np.log, "sqrt": np.sqrt, "square": np.square}[function](values)
    if not np.isfinite(result).all():
        raise CogsmithError(
            f"{values.name!r} goes down to {values.min():g}, which has no {function}."
        )
    return result


def terms_of(values: pd.Series, reference: str | None) -> list[Term]:
    name = str(values.name)
    if values.nunique() < 2:
        raise CogsmithError(f"The covariate {name!r} is the same for everyone.")
    if pd.api.types.is_float_dtype(values):
        return [Term(name, float(values.mean()), float(values.std()))]
    first, *others = ordered_levels(values, reference)
    if len(others) >= MOST_GROUPS:
        raise CogsmithError(
            f"The covariate {name!r} is neither numbers nor at most {MOST_GROUPS} groups: it has "
            f"{tables.listed([first, *others], 4)}."
        )
    return [Term(name, float((values == group).mean()), 1, group, first) for group in others]
