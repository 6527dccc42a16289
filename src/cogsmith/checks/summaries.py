"""What a predictive curve counts in each choice, and what it is drawn against."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cogsmith.data import tables
from cogsmith.data.numbers import parse_numbers
from cogsmith.errors import CogsmithError
from cogsmith.tasks import covariates
from cogsmith.tasks.cohort import Cohort, block_numbers, column_of_trials
from cogsmith.tasks.columns import BLOCK
from cogsmith.tasks.layout import Field, Floats
from cogsmith.tasks.outcomes import state_of
from cogsmith.tasks.rules import table_of
from cogsmith.tasks.steps import Choose, Outcome, Respond, See, Step
from cogsmith.tasks.task import Task

TRIAL = "trial"
_MOST_TRIAL_POINTS = 30
_MOST_OPTIONS = 4  # that each get a curve
_MOST_OUTCOMES = 3  # more are split at their median
_MOST_STEPS = 3  # that a time or a rating is drawn against, unasked
_MOST_CROSSED = 48
_N_BINS = 4  # of a number with many values

Indices = NDArray[np.intp]
Axis = tuple[list[str], Indices]  # its labels, and each trial's place on it, or -1


@dataclass(frozen=True)
class Setting:
    """What no simulation changes, for a cohort's trials one after another."""

    task: Task
    places: Indices  # among the task's complete trials
    people: Indices
    blocks: Indices
    trials: Indices  # within its block, from 1
    axes: dict[str, Axis]
    conditions: Sequence[str]
    better: list[Floats | None]  # for each choice, 1 for the options that pay most on average
    crossings: Sequence[Sequence[str]]  # of conditions

    @classmethod
    def of(cls, task: Task, cohort: Cohort, conditions: Sequence[str]) -> "Setting":
        sittings = cohort.sittings
        lengths = [len(sitting.places) for sitting in sittings]
        places = np.concatenate([sitting.places for sitting in sittings])
        owners = np.repeat([sitting.person for sitting in sittings], lengths)
        starts = [np.diff(block_numbers(sitting.trials), prepend=0) for sitting in sittings]
        blocks = np.concatenate(starts).cumsum()
        # Missed trials count, so that a point is the same moment for everyone.
        in_block = task.cells.groupby(BLOCK).cumcount()[task.complete].to_numpy()[places]
        if cohort.factors:
            in_block = in_block - pd.Series(in_block).groupby(blocks).transform("min").to_numpy()
        axes = {TRIAL: _in_runs(in_block)}
        crossings = [_crossed_names(task, text) for text in conditions]
        conditions = list(dict.fromkeys(name for names in crossings for name in names))
        for name, values in cohort.known.items():
            axes[name] = _axis(values[owners])
        for name in dict.fromkeys([*cohort.factors, *conditions]):
            if name not in axes and not _simulated_step(task, name):
                axes[name] = _axis(_as_read(column_of_trials(task, name).iloc[places]))
        better = [_better(task, step) for step in task.spec.choices]
        shown = [None if x is None else x[places] for x in better]
        people = pd.factorize(owners)[0]
        return cls(
            task,
            places,
            people,
            blocks,
            in_block + 1,
            axes,
            conditions,
            shown,
            [x for x in crossings if len(x) > 1],
        )


def _crossed_names(task: Task, text: str) -> list[str]:
    """`a * b` or `a:b` crosses two conditions, unless a column is called so."""
    if text in task.cells or text in task.rows.people:
        return [text]
    return [name.strip() for name in re.split(r"[*:]", text)]


def _with_crossings(setting: Setting, axes: dict[str, Axis]) -> dict[str, Axis]:
    for names in setting.crossings:
        steps = [_simulated_step(setting.task, name) for name in names]
        called = [
            [x, y.name, f"last {x}", f"last {y.name}"] if y else [x]
            for x, y in zip(names, steps, strict=True)
        ]
        keys = [key for group in called if (key := next((x for x in group if x in axes), None))]
        labels, places = [""], np.zeros(len(setting.places), int)
        for own, levels in map(axes.__getitem__, keys):
            labels = [f"{x}, {y}".removeprefix(", ") for x in labels for y in own]
            places = np.where((places >= 0) & (levels >= 0), places * len(own) + levels, -1)
        if len(labels) > _MOST_CROSSED:
            raise CogsmithError(
                f"{' and '.join(names)} cross into {len(labels)} cells. A plot has room for "
                f"{_MOST_CROSSED}."
            )
        axes = axes | {" x ".join(keys): (labels, places)}
    return axes


def _simulated_step(task: Task, name: str) -> Choose | See | None:
    """The step of this name or column, if simulation changes it."""
    for step in task.spec.trial:
        own = [step.name, step.source] if isinstance(step, Respond) else []
        if isinstance(step, Choose) and step.time:
            own = [step.time, task.spec.time_names[step.name]]
        if name in own:
            raise CogsmithError(f"{name!r} is a time or a rating, so it is no condition.")
        if isinstance(step, Respond):
            continue
        changes = isinstance(step, Choose) or isinstance(step.simulate, Outcome)
        if changes and name in (step.name, step.source):
            if task.layout.field(step.name).shape:
                raise CogsmithError(
                    f"{name!r} has several values in a trial, so it is no condition."
                )
            return step
    return None


def _in_runs(counts: Indices) -> Axis:
    # Where blocks differ in length, the few longest would make most of the curve.
    longest = int(np.quantile(counts, 0.99, method="higher")) + 1
    width = -(-longest // _MOST_TRIAL_POINTS)
    middles = np.arange(0, longest, width) + (width + 1) / 2
    return [f"{x:g}" for x in middles], np.where(counts < longest, counts // width, -1)


def _as_read(cells: pd.Series) -> pd.Series:
    cells = cells.mask(tables.is_empty(cells))
    values = parse_numbers(cells.fillna("").str.replace(",", "."))
    return cells if np.isinf(values).any() or cells.nunique() < 3 else values


def _axis(values: pd.Series, most: int = covariates.MOST_GROUPS) -> Axis:
    known = values.dropna()
    if not pd.api.types.is_float_dtype(values):
        levels = covariates.ordered_levels(known, None)
        if len(levels) > most:
            raise CogsmithError(f"The condition {values.name!r} has more than {most} values.")
        return levels, pd.Index(levels).get_indexer(values)
    return _binned(values.to_numpy(), known.to_numpy(), most, _N_BINS)


def _binned(values: Floats, real: Floats, most: int, n_bins: int) -> Axis:
    """Each of the `real` values is a bin, or else their quantiles make `n_bins`."""
    distinct = np.unique(real)
    labels, tops = [f"{x:g}" for x in distinct], distinct[:-1]
    if len(distinct) > most:
        cuts = np.quantile(real, np.arange(1, n_bins) / n_bins, method="lower")
        tops = np.unique(np.minimum(cuts, distinct[-2]))
        shown = [f"{top:.3g}" if top % 1 else f"{top:g}" for top in tops]
        labels = [*(f"to {top}" for top in shown), f"over {shown[-1]}"]
    return labels, np.where(np.isnan(values), -1, np.searchsorted(tops, values))


def _better(task: Task, choice: Choose) -> Floats | None:
    """NaN where no option is. None unless a `simulate` rule says what each option pays."""
    name = task.learning.outcome
    rule = task.spec.outcomes().get(name or "")
    if not name or not rule or rule.given != (choice.name,):
        return None
    step = task.spec.step(name)
    assert isinstance(step, See)
    if any(mismatch.rules_it_out for mismatch in task.mismatches):
        return None
    pays = table_of(task.coder, step, rule)
    if rule.mean is None and rule.stored is None:
        pays = pays @ np.array(rule.values)
    if choice.available and not choice.available.given:
        pays = np.where(task.coder.grid(choice.available.mask) > 0, pays, np.nan)
    table = pd.DataFrame(pays)
    most = table.max(axis=1).to_numpy()[:, None]
    return np.where(table.min(axis=1).to_numpy()[:, None] < most, pays == most, np.nan)


def _earlier(setting: Setting, number: int, rows: Floats) -> Indices:
    """Each trial's latest forerunner in its block, and in the same state; or -1."""
    layout = setting.task.layout
    keys = [setting.blocks]
    if state := state_of(setting.task.spec, number)[0]:
        keys.append(rows[:, layout.field(state.name).offset].astype(int))
    asked = pd.Series(np.arange(len(rows))).where(rows[:, layout.choices[number].chosen] >= 0)
    return np.asarray(asked.groupby(keys).ffill().groupby(keys).shift().fillna(-1), int)


def _as_written(setting: Setting, number: int, rows: Floats) -> Indices:
    choice = setting.task.layout.choices[number]
    return setting.task.coder.as_written(choice.name, rows[:, choice.chosen], setting.places)


def measures_of(setting: Setting, number: int, history: Floats, made: Floats) -> dict[str, Floats]:
    """For the choice of this number: 1 or 0 in each trial, or NaN where it does not apply."""
    chosen = _as_written(setting, number, made)
    earlier = _earlier(setting, number, history)
    repeats = chosen == _as_written(setting, number, history)[earlier]
    measures = {}
    codes = setting.task.spec.choices[number].codes
    if (better := setting.better[number]) is not None:
        measures["chose the better option"] = better[np.arange(len(chosen)), chosen.clip(0)]
    else:  # the first option has the rest
        for option, code in list(enumerate(codes))[1:_MOST_OPTIONS]:
            measures[f"chose {code}"] = (chosen == option).astype(float)
    return measures | {"repeated the last choice": np.where(earlier >= 0, repeats, np.nan)}


def axes_of(setting: Setting, number: int, history: Floats) -> dict[str, Axis]:
    task = setting.task
    earlier = _earlier(setting, number, history)
    labels = [str(code) for code in task.spec.choices[number].codes]
    places = _as_written(setting, number, history)
    name = "last choice"
    if outcome := task.learning.outcome:
        values, levels = _of_step(setting, task.spec.step(outcome), history, _MOST_OUTCOMES, 2)
        if len(labels) <= _MOST_OPTIONS:
            name = f"last choice and {outcome}"
            labels = [f"{label}, {value}" for label in labels for value in values]
            places = np.where(levels >= 0, places * len(values) + levels, -1)
        else:
            name, labels, places = f"last {outcome}", values, levels
    trial, *others = setting.axes.items()
    axes = dict([trial, (name, (labels, np.where(earlier >= 0, places[earlier], -1))), *others])
    for condition in setting.conditions:
        if step := _simulated_step(task, condition):
            values, levels = _of_step(setting, step, history)
            if task.layout.field(step.name).after <= number:
                axes[condition] = (values, levels)
            else:  # it follows this choice, so what can matter is the last trial's
                axes[f"last {condition}"] = (values, np.where(earlier >= 0, levels[earlier], -1))
    return _with_crossings(setting, axes)


def options_of(setting: Setting, number: int, made: Floats) -> Axis:
    """What was chosen: the better option or another if that is known, and otherwise which."""
    chosen = _as_written(setting, number, made)
    if (better := setting.better[number]) is not None:
        is_worse = 1 - better[np.arange(len(chosen)), chosen.clip(0)]
        return ["the better option", "a worse option"], np.nan_to_num(is_worse, nan=-1).astype(int)
    codes = setting.task.spec.choices[number].codes
    if len(codes) > _MOST_OPTIONS:
        return ["any option"], np.zeros(len(chosen), int)
    return [f"option {code}" for code in codes], chosen


def axes_before(setting: Setting, field: Field, history: Floats) -> dict[str, Axis]:
    """For a time or a rating: the trial, the conditions, and the steps just before it."""
    task = setting.task
    axes = setting.axes | {TRIAL: _axis(pd.Series(setting.trials, dtype=float), most=_N_BINS)}
    earlier = [
        step
        for step in task.spec.trial
        if (its := task.layout.field(step.name)).offset < field.offset and not its.shape
        if task.spec.time_names.get(step.name) != field.name
        if len(step.codes) <= covariates.MOST_GROUPS and not isinstance(step, Respond)
    ]
    for step in earlier:
        is_asked_for = {step.name, step.source} & set(setting.conditions)
        if step.source not in axes and (is_asked_for or step in earlier[-_MOST_STEPS:]):
            axes[step.name] = _of_step(setting, step, history)
    later = [x for name in setting.conditions if (x := _simulated_step(task, name))]
    for step in (x for x in later if x not in earlier):
        labels, levels = _of_step(setting, step, history)
        goes_on = np.diff(setting.blocks, prepend=-1) == 0
        axes[f"last {step.name}"] = (labels, np.where(goes_on, np.roll(levels, 1), -1))
    return _with_crossings(setting, axes)


def _of_step(
    setting: Setting,
    step: Step,
    rows: Floats,
    most: int = covariates.MOST_GROUPS,
    n_bins: int = _N_BINS,
) -> Axis:
    """Numbers are binned as in the real data."""
    task = setting.task
    labels = [str(code) for code in step.codes]
    if isinstance(step, Choose):
        return labels, _as_written(setting, task.spec.choices.index(step), rows)
    offset = task.layout.field(step.name).offset
    if labels:
        return labels, rows[:, offset].astype(int)
    real = np.concatenate([person.rows[:, offset] for person in task.everyone])[setting.places]
    return _binned(rows[:, offset], real[~np.isnan(real)], most, n_bins)
