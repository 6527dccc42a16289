"""Response times: reading them, refusing those that cannot be, and saying which are scored."""

import math

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cogsmith.data import tables
from cogsmith.data.numbers import numbers, parse_numbers, sentinels
from cogsmith.data.tables import in_order
from cogsmith.errors import CogsmithError, Doubt
from cogsmith.responses.timed_trial import Timing
from cogsmith.tasks import columns
from cogsmith.tasks.answers import was_asked
from cogsmith.tasks.columns import PARTICIPANT
from cogsmith.tasks.layout import Floats
from cogsmith.tasks.row_shapes import as_in_file
from cogsmith.tasks.steps import FLAG, Choose
from cogsmith.tasks.task_file import TaskFile

_PLAUSIBLE = (0.03, 60)  # seconds, for a median
_OTHER_UNIT = 100  # times the median, or that much less
_VERY_SLOW = 30  # times the median
_NEVER = 8  # choices of an option without a time, before that is no longer chance
_PILE = 5  # trials at the very longest time
_MOST_CODES = 3  # different negative times
_MOST_DEADLINES = 20  # that are each checked for such a pile
_NEAR = 0.8  # of a deadline
_DEADLINE_NAMES = r"(.*[_.])?(deadline|(time_?)?limit|timeout|max_?rt|response_window)(_m?s)?"
_ACCURACY_NAMES = r".*(correct|corr|acc|accuracy|accurate|error|hit)"
_CUT_OFF = 0.015  # a share of the times within a tenth of the longest, which no free tail has
_BLANK = np.array([1.0, 5.0])  # stand in for the times of a design that has none yet


def seconds_of(spec: TaskFile, step: Choose, cells: pd.DataFrame) -> Floats:
    """NaN where there is no time."""
    values = _as_written(step, cells).to_numpy()
    is_time = np.isfinite(values) & (values > 0) & was_asked(spec, step, cells).to_numpy()
    return np.where(is_time, values / step.per_second, np.nan)


def deadlines_of(step: Choose, cells: pd.DataFrame) -> Floats:
    """Each trial's, in seconds. An empty cell is none."""
    if not isinstance(step.deadline, str):
        return np.full(len(cells), (step.deadline or math.inf) / step.per_second)
    limits = numbers(cells[step.deadline], optional=True)
    tables.refuse(cells[step.deadline], limits <= step.too_fast, "is too early for a deadline")
    return np.asarray(limits.fillna(math.inf) / step.per_second)


def are_scored(step: Choose, seconds: Floats, cells: pd.DataFrame) -> NDArray[np.bool_]:
    """Where no trial has a time, models of choices alone can still be fitted."""
    if np.isnan(seconds).all():
        return np.ones(len(seconds), bool)
    is_slow_enough = seconds >= step.too_fast / step.per_second
    if step.withheld_option >= 0:  # then a late response is one that was not made in time
        return is_slow_enough | _is_withheld(step, cells)
    return is_slow_enough & (seconds < deadlines_of(step, cells))


def _is_withheld(step: Choose, cells: pd.DataFrame) -> NDArray[np.bool_]:
    if step.withheld is None:
        return np.zeros(len(cells), bool)
    return np.asarray(step.codebook.positions(cells[step.source]) == step.withheld_option)


def timing_of(spec: TaskFile, step: Choose, cells: pd.DataFrame, offset: int) -> Timing:
    seconds = seconds_of(spec, step, cells)
    is_scored = are_scored(step, seconds, cells) & _is_free(spec, step, cells)
    scored = seconds[is_scored & (seconds < deadlines_of(step, cells))]
    earliest = step.too_fast / step.per_second
    latest = float(deadlines_of(step, cells).max())
    deadline = latest if math.isfinite(latest) else None
    sample = scored if len(scored) else earliest + _BLANK
    return Timing(
        field=spec.time_names[step.name],
        offset=offset,
        earliest=earliest,
        deadline=deadline,
        contaminants=step.contaminants,
        longest=deadline or math.floor(sample.max()) + 1,
        typical=float(f"{np.quantile(sample, 0.5, method='lower'):.1g}"),
        own_deadline=offset + 2 if isinstance(step.deadline, str) else None,
        withheld=step.withheld_option,
    )


def with_withheld(spec: TaskFile, cells: pd.DataFrame) -> TaskFile:
    """Of a timed choice's two options, one that is no response by its code or name, and has no
    times of its own, is withheld."""
    steps = list(spec.trial)
    for step in spec.choices:
        if not step.time or step.withheld is not None or not step.may_be_go_no_go:
            continue
        chosen = step.codebook.positions(cells[step.source])
        values = _as_written(step, cells)
        option = _waiting_option(step, values.notna().any(), (chosen == 0).sum())
        if option is None:
            continue
        own, others = values[chosen == option].dropna(), values[chosen == 1 - option].dropna()
        is_a_code = own.nunique() == 1 and (len(own) >= _NEVER or own.iloc[0] <= 0)
        is_timeless = own.empty or is_a_code or own.min() >= others.quantile(0.99)
        if is_timeless and (own.empty or others.nunique() > 1):
            steps[spec.trial.index(step)] = step.model_copy(update={"withheld": step.codes[option]})
    return spec.model_copy(update={"trial": tuple(steps)})


def _waiting_option(step: Choose, has_times: bool, n_first: int) -> int | None:
    """Without times to go by, to wait may be a key like any other."""
    names = [tables.label(code) for code in step.codes]
    if (waiting := step.waiting_option) is not None:
        return waiting if has_times or names[waiting] != "wait" else None
    is_flag = names in (["0", "1"], ["false", "true"])
    is_accuracy = columns.named_like(_ACCURACY_NAMES, [step.name, step.source])
    return 0 if is_flag and has_times and n_first >= _NEVER and not is_accuracy else None


def check_times(spec: TaskFile, cells: pd.DataFrame) -> None:
    """For trials that have every choice."""
    for step in spec.choices:
        if not step.time:
            continue
        free = cells[_is_free(spec, step, cells)]
        if (values := _as_written(step, free)).isna().all():
            continue
        _refuse_codes(step, as_in_file(spec, free, step.time), values)
        deadlines = deadlines_of(step, free) * step.per_second
        _refuse_other_unit(step, values, free[PARTICIPANT], deadlines)
        for deadline in np.unique(deadlines)[:_MOST_DEADLINES]:
            if len(own := values[deadlines == deadline].dropna()):
                _refuse_timeouts(step, own, deadline)
        _refuse_unnamed_deadlines(step, free, values)
        seconds = values.to_numpy() / step.per_second
        _refuse_untimed_option(step, free, are_scored(step, seconds, free))
        if step.withheld_option >= 0 and not step.deadline:
            _refuse_cut_off(step, free, values.dropna())


def without_breaks(spec: TaskFile, cells: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """A time that long is no decision's, and would widen the contaminants' range for everyone."""
    for step in spec.choices:
        if step.time and not step.deadline:
            seconds = pd.Series(seconds_of(spec, step, cells), cells.index)
            limit = _VERY_SLOW * seconds.median()
            if (is_break := seconds > limit).any():
                cells = cells.assign(**{step.time: cells[step.time].mask(is_break, "")})
                notes.append(
                    f"Of {step.time!r}, {is_break.sum():,} over {limit:.3g} s are taken as breaks, "
                    "and have no time. A `deadline` sets another limit."
                )
    return cells


def describe_times(spec: TaskFile, cells: pd.DataFrame) -> list[str]:
    notes = []
    for step in (step for step in spec.choices if step.time):
        free = cells[_is_free(spec, step, cells)]
        if np.isnan(seconds := seconds_of(spec, step, free)).all():
            notes.append(f"{step.time!r} is empty, so times can be simulated, but not fitted.")
        else:
            notes += _described(step, timing_of(spec, step, cells, 0), seconds, free)
    return notes


def _is_free(spec: TaskFile, step: Choose, cells: pd.DataFrame) -> NDArray[np.bool_]:
    is_free = was_asked(spec, step, cells)
    if step.scored_if:
        is_free = is_free & (FLAG.positions(cells[step.scored_if]) == 1)
    return np.asarray(is_free)


def _as_written(step: Choose, cells: pd.DataFrame) -> pd.Series:
    """NaN where a cell is empty, missed or of no response, and infinity where it is no number."""
    column = cells[step.time].mask(_is_withheld(step, cells), "")
    values = parse_numbers(column.str.strip("[] "))  # PsychoPy may write a list of one
    is_code = step.codebook.is_missed(column)
    others = values[~is_code & np.isfinite(values) & (values > 0)]
    # 999 may be the code for no key, and in milliseconds it is also a real time.
    return values.mask(is_code & ~values.between(others.min(), others.max()))


def _refuse_codes(step: Choose, column: pd.Series, values: pd.Series) -> None:
    remedy = f"If it means no time, list it under the `missed` of {step.name}"
    tables.refuse(column, np.isinf(values), f"is not one response time. {remedy}")
    codes = sentinels(values)
    if (longest := values.max()) in (9999, 99_999, 999_999):
        codes.append(longest)
    tables.refuse(column, values.isin(codes), f"looks like a code, and no response time. {remedy}")
    negative = values[values < 0]
    if negative.nunique() > _MOST_CODES and len(step.options) == 2:
        raise Doubt(
            f"{step.time!r} is negative in {len(negative):,} trials. If its sign is the response, "
            f"as in HDDM, give {step.name} `signed: true`.",
            {"signed": True},
            step.name,
        )
    tables.refuse(column, values <= 0, f"is no response time, as those are positive. {remedy}")


def _refuse_other_unit(
    step: Choose, values: pd.Series, people: pd.Series, deadlines: Floats
) -> None:
    median = values.median()
    found = f"The median of {step.time!r} is {median:g}"
    if median / step.per_second > _PLAUSIBLE[1]:
        if step.unit == "s":
            raise CogsmithError(f"{found}, which looks like milliseconds. If so, say `unit: ms`.")
        raise CogsmithError(
            f"{found} ms, over the limit of {_PLAUSIBLE[1]} s. Is it a clock's reading? A response "
            "time counts from the stimulus."
        )
    if median / step.per_second < _PLAUSIBLE[0]:
        raise CogsmithError(
            f"{found} {step.unit}, which no one can do. If it is in seconds, say `unit: s`."
        )
    medians = values.groupby(people.to_numpy()).median()
    if len(odd := medians[np.abs(np.log(medians / median)) > math.log(_OTHER_UNIT)]):
        raise CogsmithError(
            f"{found}, but for participant {in_order(odd.index)} it is about {odd.median():g}. If "
            "their files have another unit, milliseconds or seconds, convert them; otherwise "
            "`exclude` them."
        )
    finite = deadlines[np.isfinite(deadlines)]
    for key, limit in (("too_fast", step.too_fast), ("deadline", finite.max(initial=0))):
        is_far = limit and not median / _OTHER_UNIT < limit < median * _OTHER_UNIT
        if is_far or (limit and (limit > median) == (key == "too_fast")):
            raise CogsmithError(
                f"{found} {step.unit}, so a `{key}` of {limit:g} {step.unit} cannot be right. It "
                "has the unit of the times."
            )


def _refuse_timeouts(step: Choose, values: pd.Series, deadline: float) -> None:
    """Software may write the deadline as the time of a response that never came."""
    counts = values.value_counts().sort_index(ascending=False)
    longest = counts.index[0]
    is_pile = len(counts) > 2 * _PILE and counts.iloc[0] >= max(
        _PILE, counts.iloc[1:_PILE].sum() + 1
    )
    if is_pile and longest < deadline:
        raise CogsmithError(
            f"{step.time!r} is {longest:g} in {counts.iloc[0]:,} trials, and never more. If time "
            f"ran out there, say `deadline: {longest:g}`; if it means no time, list it under the "
            f"`missed` of {step.name}."
        )


def _refuse_unnamed_deadlines(step: Choose, cells: pd.DataFrame, values: pd.Series) -> None:
    """A short one cuts off slow responses, which would pass for a lower boundary."""
    named = [] if isinstance(step.deadline, str) else columns.named_like(_DEADLINE_NAMES, cells)
    for name in named:
        limits = parse_numbers(cells[name])
        shares = (values / limits)[limits < (step.deadline or math.inf)].dropna()
        if np.isfinite(limits).all() and len(shares) and _NEAR < shares.quantile(0.98) <= 1:
            raise Doubt(
                f"{step.time!r} comes close to {name!r}, and stays under it. If that is each "
                f"trial's deadline, give {step.name} `deadline: {name}`.",
                {"deadline": name},
                step.name,
            )


def _refuse_untimed_option(step: Choose, cells: pd.DataFrame, scored: NDArray[np.bool_]) -> None:
    chosen = step.codebook.positions(cells[step.source]).to_numpy()
    for option, code in enumerate(step.codes):
        if (chosen == option).sum() >= _NEVER and not scored[chosen == option].any():
            found = f"The option {code!r} of {step.name} never has a time that is scored"
            if step.may_be_go_no_go and step.withheld is None:
                raise Doubt(
                    f"{found}. If it is no response, as in go/no-go, say `withheld: {code}`. If "
                    "its times were not recorded, leave out `time`.",
                    {"withheld": code},
                    step.name,
                )
            raise CogsmithError(
                f"{found}, so it would never count. Leave out `time`, or list it under `missed`."
            )


def _refuse_cut_off(step: Choose, cells: pd.DataFrame, values: pd.Series) -> None:
    """Responses that came too late are among the withheld, and would pass for a lower drift."""
    longest = values.max()
    waited = parse_numbers(cells[step.time][_is_withheld(step, cells)].str.strip("[] ")).median()
    n_near = (values > 0.9 * longest).sum()
    is_waited = 0.95 * longest <= waited < 3 * longest
    if is_waited or n_near >= max(_PILE, _CUT_OFF * len(values)):
        limit = float(f"{waited if is_waited else longest:.2g}")
        raise Doubt(
            f"{step.time!r} seems to end at about {limit:g}. A response that came later counts "
            f"as withheld, so {step.name} needs the time that was allowed, as in "
            f"`deadline: {limit:g}`. If there was no limit, give a deadline that no one neared.",
            {"deadline": limit},
            step.name,
        )


def _described(step: Choose, timing: Timing, seconds: Floats, cells: pd.DataFrame) -> list[str]:
    is_late = seconds >= deadlines_of(step, cells)
    scored = seconds[are_scored(step, seconds, cells) & ~is_late & ~np.isnan(seconds)]
    unit = "milliseconds" if step.unit == "ms" else "seconds"
    line = (
        f"The times of {step.name} are read as {unit}. Models see task.{timing.field} in seconds: "
        f"{scored.min():.3g} to {scored.max():.3g}, with a median of {np.median(scored):.3g}. "
    )
    if timing.contaminants:
        line += (
            f"{100 * timing.contaminants:g}% are taken as contaminants, from {timing.earliest:g} "
            f"to {timing.longest:g} s."
        )
    else:
        line += "None is taken as a contaminant."
    notes = [line]
    if timing.withheld >= 0:
        when = "by the deadline" if step.deadline else "however long they had, with no `deadline`"
        notes.append(f"{step.codes[timing.withheld]!r} is no response {when}, and has no time.")
    counts = {
        "too fast": (seconds < timing.earliest).sum(),
        "at or past the deadline": is_late.sum() * (timing.withheld < 0),
        "without a time": (np.isnan(seconds) & ~_is_withheld(step, cells)).sum(),
    }
    if found := [f"{count:,} {why}" for why, count in counts.items() if count]:
        notes.append(f"Of {step.name}, models learn from but are not scored on {', '.join(found)}.")
    return notes
