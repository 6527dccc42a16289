"""Turns columns into what people did and saw: codes into values, totals into outcomes, and signs
into choices. A simulation's output has all of that done already."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from cogsmith.data import tables
from cogsmith.data.numbers import Notation, numbers, parse_numbers
from cogsmith.errors import CogsmithError
from cogsmith.tasks import columns
from cogsmith.tasks.columns import FILE, PARTICIPANT
from cogsmith.tasks.steps import Choose, Outcome, See, grid_columns, grid_shape
from cogsmith.tasks.task_file import TaskFile

_ODD = 0.1  # of the first trials, as a share whose outcomes no other trial has


def derivable(spec: TaskFile) -> list[str]:
    """The columns that a file need not have, since they follow from others."""
    return [
        *(step.source for step in spec.choices if step.signed),
        *(step.source for step in spec.sees if _stored_rule(step)),
    ]


def _stored_rule(step: See) -> Outcome | None:
    rule = step.simulate
    if not isinstance(rule, Outcome) or grid_shape(step.source) or step.running_total:
        return None
    return rule if rule.stored is not None and rule.given else None


def with_received_outcomes(spec: TaskFile) -> TaskFile:
    """Where the outcome is an entry for each option, people receive that of the one they chose."""
    steps = []
    for step in spec.trial:
        if not (isinstance(step, See) and step.role == "outcome" and step.by_option):
            steps.append(step)
        elif len(shape := grid_shape(step.source)) != 1:
            raise CogsmithError(
                f"The outcome {step.name} has one number for each option, not {shape}."
            )
        else:
            rule = Outcome(given=(step.by_option,), stored=step.source)
            own = {"see": f"{step.name}_received", "column": None, "by_option": None}
            steps.append(step.model_copy(update={**own, "simulate": rule}))
            steps.append(step.model_copy(update={"role": "forgone"}))
    return spec.model_copy(update={"trial": tuple(steps)})


def with_derived(spec: TaskFile, cells: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    for step in spec.trial:
        if isinstance(step, Choose) and step.signed:
            cells = _unsigned(step, cells)
        if isinstance(step, See) and (rule := _stored_rule(step)) and step.source not in cells:
            cells = cells.assign(**{step.source: _picked(spec, rule, cells)})
            listed = tables.listed(map(repr, grid_columns(rule.stored)))
            notes.append(f"{step.name} is one of {listed}, by {' and '.join(rule.given)}.")
    return cells


def _unsigned(step: Choose, cells: pd.DataFrame) -> pd.DataFrame:
    """A negative time is the first option's."""
    assert step.time
    times = cells[step.time]
    values = parse_numbers(times).mask(step.codebook.is_missed(times))
    is_time = np.isfinite(values) & (values != 0)
    if step.source not in cells:
        tables.refuse(times, np.isinf(values) | (values == 0), "is no signed response time")
        options = pd.Series(np.where(values < 0, *step.codebook.written()), cells.index, str)
        cells = cells.assign(**{step.source: options.where(is_time, "")})
    return cells.assign(**{step.time: times.mask(is_time, times.str.lstrip("-"))})


def _picked(spec: TaskFile, rule: Outcome, cells: pd.DataFrame) -> pd.Series:
    tables.require_columns(cells, grid_columns(rule.stored), "The data")
    steps = [spec.step(name) for name in rule.given]
    given = np.column_stack([x.codebook.positions(cells[x.source]) for x in steps])
    picked = pd.Series("", cells.index, str)
    grid = np.array(rule.stored, object)
    for place in np.ndindex(grid.shape):
        value = cells[grid[place]] if isinstance(grid[place], str) else str(grid[place])
        picked = picked.mask((given == place).all(axis=1), value)
    return picked


def with_values(spec: TaskFile, cells: pd.DataFrame) -> pd.DataFrame:
    """Codes become the numbers that `values` gives them."""
    done = set()
    for step in spec.sees:
        worth = {tables.label(code): f"{value:.12g}" for code, value in step.values.items()}
        stored = step.simulate.stored if isinstance(step.simulate, Outcome) else None
        for name in grid_columns([step.source, stored]) if worth else ():
            if name not in cells or name in done:
                continue
            done.add(name)
            labels = tables.labels(cells[name])
            is_absent = tables.is_empty(cells[name]) | step.codebook.is_missed(cells[name])
            is_answered = _is_answered(spec, cells)
            reason = f"is not among the `values` of {step.name}, nor under its `missed`"
            tables.refuse(cells[name], ~labels.isin(worth) & ~is_absent & is_answered, reason)
            cells = cells.assign(**{name: labels.map(worth).fillna("").astype(str)})
    return cells


def as_recoded(spec: TaskFile) -> TaskFile:
    """What was `missed` is empty by now, and its code may be one of the new numbers."""
    steps = [
        step.model_copy(update={"missed": (), "optional": step.may_be_absent})
        if isinstance(step, See) and step.is_recoded
        else step
        for step in spec.trial
    ]
    return spec.model_copy(update={"trial": tuple(steps)})


def _is_answered(spec: TaskFile, cells: pd.DataFrame) -> pd.Series:
    answered = pd.Series(True, cells.index)
    for step in spec.choices:
        if step.source in cells and not step.asked_if:
            answered &= step.codebook.positions(cells[step.source]).notna()
    return answered


def with_gains(
    spec: TaskFile, everything: pd.DataFrame, kept: Collection[object], notation: Notation
) -> dict[str, pd.Series]:
    """What each of the `kept` rows added to each running total. The others count too."""
    gains = {}
    for step in spec.sees:
        if step.running_total:
            column = notation.plain(everything[step.source])
            column = column.mask(step.codebook.is_missed(column), "")
            column = column.where(column.index.isin(kept) | np.isfinite(parse_numbers(column)), "")
            rows = everything.assign(**{step.source: numbers(column, optional=True)})
            gain = _gains(spec, step, _in_time(spec, rows.dropna(subset=step.source)))
            gains[step.source] = gain.reindex(kept).map("{:.10g}".format).replace("nan", "")
    return gains


def _in_time(spec: TaskFile, rows: pd.DataFrame) -> pd.DataFrame:
    """By `order`, if that counts through all of a person's rows."""
    keys = rows[list(spec.order)].apply(parse_numbers).assign(**{PARTICIPANT: rows[PARTICIPANT]})
    if not spec.order or keys.duplicated().any() or keys.isna().any(axis=None):
        return rows
    return rows.loc[keys.sort_values(list(spec.order), kind="stable").index]


def _gains(spec: TaskFile, step: See, rows: pd.DataFrame) -> pd.Series:
    """A total may go on through a person's blocks, sessions and files, or begin again in each."""
    totals = rows[step.source]
    sessions = columns.named_like(columns.PART_NAMES, rows)
    parts = list(dict.fromkeys([FILE, *sessions, *spec.block]))

    def gains_within(names: list[str]) -> pd.Series:
        own = totals.groupby([rows[name] for name in [PARTICIPANT, *names]])
        if step.running_total == "before":
            return own.shift(-1) - totals
        return totals - own.shift(1, fill_value=step.start)

    inner = totals.groupby([rows[name] for name in [PARTICIPANT, *parts]]).diff()
    edges = inner.isna() if step.running_total is True else gains_within(parts).isna()
    readings = [gains_within(names) for names in [[], *([name] for name in parts), parts]]
    slack = 1e-6 + (0 if inner.nunique() < len(inner) / 10 else inner.std())

    def share_odd(gains: pd.Series) -> float:
        is_usual = gains[edges].between(inner.min() - slack, inner.max() + slack)
        return float((~is_usual & gains[edges].notna()).mean())

    gains = min(readings, key=share_odd)
    firsts = totals.groupby(rows[PARTICIPANT]).first()
    if share_odd(gains) > _ODD or not (
        step.running_total == "before" or _is_like(firsts - step.start, inner, slack)
    ):
        raise CogsmithError(
            f"The total {step.source!r} begins at about {firsts.median():g}, or jumps between "
            f"blocks, while a trial adds {inner.min():g} to {inner.max():g}. Give its `see` what "
            "people began with, as in `start: 100`, and name under `block` where it begins again."
        )
    never_adds = (inner.dropna() == 0).mean() ** len(firsts) < 1e-3
    if step.running_total is True and (firsts == step.start).all() and never_adds:
        raise CogsmithError(
            f"No one's first trial adds to {step.source!r}, so it may be the total before each "
            "trial. If so, say `running_total: before`."
        )
    return gains.round(9) + 0.0


def _is_like(firsts: pd.Series, gains: pd.Series, slack: float) -> bool:
    return bool(firsts.between(gains.min() - slack, gains.max() + slack).mean() >= 1 - _ODD)
