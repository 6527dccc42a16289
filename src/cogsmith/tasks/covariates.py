"""Turns what is known of people into the columns of a regression."""

import re

import numpy as np
import pandas as pd

from cogsmith.data import tables
from cogsmith.data.numbers import Notation, numbers, parse_numbers
from cogsmith.errors import CogsmithError
from cogsmith.tasks.columns import PARTICIPANT, named_like
from cogsmith.tasks.design import Term
from cogsmith.tasks.layout import Floats
from cogsmith.tasks.people import refuse_codes, with_source
from cogsmith.tasks.task import Task

MOST_GROUPS = 12
_BASELINES = r"(healthy[ _]?)?controls?|healthy|hc|ctrl|placebo|baseline|pre|before"
_PEOPLE, _TRIALS = "participants", "trials"  # before a point, they say whose column is meant
_LARGER = 4  # times the people of a group that may be a slip for it
_FEW_CODES = 4
_GROUP_NAMES = (
    r"(.*_)?(group|grp|cond(ition)?|site|diagnosis|dx|arm|treatment|cohort|category|type|"
    r"ethnicity|race|gender|sex|country|genotype|version)(_?(id|code|no|num))?"
)


def named_with_reference(task: Task, text: str) -> tuple[str, str | None]:
    """`group=control` names a column and the value with which its others are compared."""
    name, equals, reference = text.rpartition("=")
    if not equals or text in task.rows.people or text in task.cells:
        return text, None
    return name.strip(), reference.strip()


def column_of_people(task: Task, name: str) -> pd.Series | None:
    """Text by id, from a participant table or from the trials. None if it changes within one."""
    known = task.rows.people
    source, _, own = name.partition(".")
    if name not in known and name not in task.cells:
        if source == _PEOPLE and own in known:
            return known[own]
        if source == _TRIALS and own in task.cells:
            return _from_trials(task, own)
    everything = [*known, *(x for x in task.cells if not x.startswith("("))]
    whole = "The data, with its participant tables,"
    tables.require_columns(pd.DataFrame(columns=everything), [name], whole)
    of_trials = _from_trials(task, name) if name in task.cells else None
    if of_trials is None:
        return known.get(name)
    for twin in known:
        if tables.column_key(twin) == tables.column_key(name) and _differ(known[twin], of_trials):
            own = f"{_PEOPLE}.{twin}" if twin == name else twin
            raise CogsmithError(
                f"The participant table has {twin!r}, and the trials have {name!r}, with other "
                f"values. Name one: {own} or {_TRIALS}.{name}."
            )
    return known.get(name, of_trials)


def _from_trials(task: Task, name: str) -> pd.Series | None:
    return one_for_each(task.cells[name].set_axis(task.cells[PARTICIPANT]), task.rows.people.index)


def one_for_each(cells: pd.Series, owners: pd.Index) -> pd.Series | None:
    """From cells that are indexed by their owners. None if one has several values."""
    filled = cells[~is_absent(cells).to_numpy()]
    if tables.varies_within(filled, filled.index):
        return None
    return filled.groupby(level=0).first().reindex(owners, fill_value="")


def _differ(first: pd.Series, second: pd.Series) -> bool:
    """Other codes for the same groups are no difference."""
    both = pd.DataFrame({0: first, 1: second})[~(is_absent(first) | is_absent(second))]
    pairs = both.apply(tables.labels).drop_duplicates()
    return bool(pairs[0].duplicated().any() or pairs[1].duplicated().any())


def is_absent(cells: pd.Series, reference: str | None = None) -> pd.Series:
    """Among words, `None` may be a group, as with a medication. So is any reference."""
    labels = tables.labels(cells)
    is_empty = tables.is_empty(cells)
    has_words = not np.isfinite(parse_numbers(cells[~is_empty])).any()
    named = [tables.label(reference)] if reference else []
    return is_empty & ~labels.isin(named + ["none"] * has_words)


def check_groups(task: Task, groups: pd.Series, reference: str | None) -> None:
    """`groups` is by id, with one for each person or for each of their sessions."""
    name = str(groups.name)
    nones = groups[tables.labels(groups) == "none"]
    if len(nones) and "none" not in _meant(task, name, reference):
        raise CogsmithError(
            f"{name!r} is {nones.iloc[0]!r} for {nones.index.nunique()} participants. If that is a "
            f"group, name it as the reference: {name}={nones.iloc[0]}. If it means no value, list "
            f"it under its participant table's `missed`, or say `exclude: {{{name}: [None]}}`."
        )
    refuse_slips(task, groups, reference)


def _meant(task: Task, name: str, reference: str | None) -> set[str]:
    """The groups that the user has named."""
    listed = [task.spec.include.get(name), task.spec.keep.get(name), (reference,)]
    return {tables.label(x) for codes in listed if isinstance(codes, tuple) for x in codes}


def refuse_slips(task: Task, groups: pd.Series, reference: str | None) -> None:
    """A group of one, or a small one that is spelt nearly like a large one."""
    name = str(groups.name)
    key = "include" if name in task.rows.people else "keep"
    counts = groups.groupby(groups.to_numpy()).apply(lambda x: x.index.nunique())
    for group, count in counts.items():
        if tables.label(group) in _meant(task, name, reference):
            continue
        larger = [str(x) for x in counts.index[counts >= _LARGER * count]]
        near = [x for x in larger if abs(len(x) - len(str(group))) < 2]
        near = [x for x in near if tables.is_respelling(tables.label(x), str(group))]
        if near or (count == 1 and larger and len(counts) > 2):
            people = tables.listed(groups.index[groups == group].unique())
            raise CogsmithError(
                f"Only participant {people} has the {name!r} {group!r}. If that is a slip for "
                f"{' or '.join(map(repr, near or larger))}, correct it or `exclude` them. If it is "
                f"a group, list them all: `{key}: {{{name}: [{', '.join(counts.index)}]}}`."
            )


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


def as_values(task: Task, cells: pd.Series, is_groups: bool, is_number: bool) -> pd.Series:
    """Numbers, if most of the cells are and they have more than two values. Otherwise groups."""
    cells = in_one_spelling(cells)
    if is_groups or cells.nunique() < 3:
        return cells
    marks = [table.decimal for table in task.spec.participants if table.decimal]
    notation = Notation(with_source(task.rows.people), {}, next(iter(marks), task.spec.decimal))
    plain = notation.plain(with_source(cells))
    if np.isfinite(parse_numbers(plain)).mean() < 0.5:
        return cells
    values = numbers(plain)
    refuse_codes(task.spec, plain, values)
    if not is_number:
        _refuse_coded_groups(str(cells.name), np.unique(values))
    return values.set_axis(cells.index)


def _refuse_coded_groups(name: str, values: Floats) -> None:
    is_named = named_like(_GROUP_NAMES, [name]) and len(values) <= MOST_GROUPS
    is_count = values[0] in (-1, 0, 1) and (np.diff(values) == 1).all()
    if not (values % 1).any() and (is_named or (is_count and len(values) <= _FEW_CODES)):
        raise CogsmithError(
            f"{name!r} is {tables.listed(f'{x:g}' for x in values)}. If those are groups, name the "
            f"reference: {name}={values[0]:g}, or C({name}) in a formula. For a slope, write "
            f"scale({name})."
        )


def transformed(values: pd.Series, function: str | None) -> pd.Series:
    if not function:
        return values
    if not pd.api.types.is_float_dtype(values):
        raise CogsmithError(f"{values.name!r} is taken as groups, so it has no {function}.")
    with np.errstate(all="ignore"):
        result = {"log": np.log, "sqrt": np.sqrt, "square": np.square}[function](values)
    if not np.isfinite(result).all():
        lowest = values.min()
        raise CogsmithError(f"{values.name!r} goes down to {lowest:g}, which has no {function}.")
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
