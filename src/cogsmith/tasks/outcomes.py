"""Which of the numbers that people saw is learned from, and in which state. A number is refused
if it may not be what they saw, but a code or the total so far."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cogsmith.data import tables
from cogsmith.data.numbers import sentinels
from cogsmith.errors import CogsmithError, Doubt
from cogsmith.tasks import columns
from cogsmith.tasks.coder import Coder
from cogsmith.tasks.columns import BLOCK
from cogsmith.tasks.layout import Floats
from cogsmith.tasks.row_shapes import as_in_file
from cogsmith.tasks.steps import See, grid_columns, grid_shape
from cogsmith.tasks.task_file import TaskFile

_VERY_FAR = 20  # from the other values, in spans of theirs
# Shares of the trials.
_RARE = 0.05
_MINORITY = 0.25
_MOST_CODES = 4
_SMOOTH = 0.4  # a trial's change, in SDs of the values; independent ones have 1.4
_FEWEST_STEPS = 30


@dataclass(frozen=True)
class Learning:
    """What the generic models learn from."""

    outcome: str | None = None
    rivals: tuple[str, ...] = ()  # the other steps that could be the outcome

    def question(self) -> str:
        return (
            f"It is not clear if people learn from {' or '.join(self.rivals)}. Give the one `see` "
            "that they learn from the key `role: outcome`."
        )


def learning_in(coder: Coder) -> Learning:
    spec = coder.spec
    numbers = [step for step in spec.sees if not step.levels and not grid_shape(step.source)]
    last_choice = spec.trial.index(spec.choices[-1]) if spec.choices else -1
    if not spec.choices:  # then nothing but its name tells an outcome from a stimulus
        numbers = [
            x for x in numbers if x.role or columns.named_like(columns.OUTCOME_NAMES, [x.name])
        ]
    declared = [step for step in numbers if step.role == "outcome"]
    candidates = declared or [
        x for x in numbers if not x.role and spec.trial.index(x) > last_choice
    ]
    chosen = declared or _likely_outcomes(candidates)
    if len(chosen) != 1:
        return Learning(rivals=tuple(step.name for step in candidates))
    [step] = chosen
    rivals = tuple(other.name for other in candidates if other != step)
    return Learning(step.name, rivals)


def _likely_outcomes(steps: list[See]) -> list[See]:
    """The first, if the names say so. A response time is never one."""

    def is_called(pattern: str, step: See) -> bool:
        return bool(columns.named_like(pattern, [step.name, step.source]))

    named = [step for step in steps if is_called(columns.OUTCOME_NAMES, step)]
    steps = [step for step in steps if step in named or not is_called(columns.TIME_NAMES, step)]
    return named if named == steps[:1] else steps


def typical_size(values: Floats) -> float:
    """It is 1 for outcomes of 0 and 1, or -1 and 1, and scales with them. A rare jackpot does not
    change it, and outcomes that differ little from one another make it small."""
    values = values[np.isfinite(values)]
    if not values.any():
        return 1
    low, high = np.quantile(values, [0.25, 0.75], method="nearest")
    size = np.quantile(np.abs(values[values != 0]), 0.5, method="lower")
    return float(min(size, high - low or np.ptp(values) or size))


def state_of(spec: TaskFile, number: int) -> tuple[See | None, list[See]]:
    """For the choice of this number, the category that has values of its own, and those that it
    could be. Without a role, it is the last one seen since the previous choice."""
    end = spec.trial.index(spec.choices[number])
    start = spec.trial.index(spec.choices[number - 1]) if number else 0
    categories = [
        x for x in spec.trial[:end] if isinstance(x, See) and x.levels and not grid_shape(x.source)
    ]
    declared = [step for step in categories if step.role == "state"]
    recent = [x for x in categories if not x.role and spec.trial.index(x) >= start]
    candidates = declared[-1:] or recent
    return (candidates[-1] if candidates else None), candidates


def check_numbers(coder: Coder, learning: Learning, notes: list[str]) -> None:
    for step in coder.spec.sees:
        if step.levels:
            continue
        values = coder.seen(step).reshape(len(coder.cells), -1)
        if n_absent := int(np.isnan(values).any(axis=1).sum()):
            notes.append(f"{step.name} is absent in {n_absent:,} trials, where models see NaN.")
        if not (step.range or step.is_recoded):
            _refuse_codes_for_none(coder, step, values)
        is_outcome = step.role == "outcome" or step.name == learning.outcome
        if is_outcome and coder.spec.choices and not step.is_recoded and values.shape[1] == 1:
            _refuse_running_total(coder, step, pd.Series(values[:, 0]))
            _refuse_coded_outcome(coder, step, pd.Series(values[:, 0]))
    _refuse_outcome_for_each_option(coder)


def _refuse_codes_for_none(coder: Coder, step: See, values: Floats) -> None:
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    codes: list[float] = [*sentinels(distinct)]
    if len(distinct) > 2:
        miss_codes = {tables.label(code) for x in coder.spec.choices for code in x.missed}
        codes = codes or _odd_ends(distinct, counts / counts.sum(), miss_codes | {"-1", "9"})
    for name, column in zip(grid_columns(step.source), values.T, strict=True):
        if (is_code := np.isin(column, codes)).any():
            listed = [float(x) if x % 1 else int(x) for x in codes]
            reason = (
                "lies far from the other values, and looks like a code for none. If it is, give "
                f"its `see` `missed: {listed}`; if it is real, "
                f"`range: [{distinct[0]:g}, {distinct[-1]:g}]`"
            )
            cells = as_in_file(coder.spec, coder.cells, name)[is_code]
            real = {"range": [distinct[0], distinct[-1]]}
            keys = {"missed": listed} if sentinels(distinct) or min(codes) < 0 else real
            raise Doubt(tables.describe_cells(cells, reason)[0], keys, step.name)


def _odd_ends(distinct: Floats, shares: Floats, miss_codes: set[str]) -> list[float]:
    """A lowest or highest value that may be a code or a slip, but may as well be real."""
    found = []
    for end, others in ((0, distinct[1:]), (-1, distinct[:-1])):
        gap = np.abs(others - distinct[end]).min() / np.ptp(others)
        is_like_code = tables.label(distinct[end]) in miss_codes and gap >= 1
        if (gap > _VERY_FAR and shares[end] < _MINORITY) or (is_like_code and shares[end] < _RARE):
            found.append(float(distinct[end]))
    return found


def _refuse_running_total(coder: Coder, step: See, values: pd.Series) -> None:
    """It moves little from trial to trial. So may a drifting reward, but that falls as well as
    rises, and has about as many different steps as values."""
    blocks = coder.cells[BLOCK].to_numpy()
    steps = values.groupby(blocks).diff().dropna().round(9)
    if step.running_total is False or len(steps) < _FEWEST_STEPS or values.nunique() <= _MOST_CODES:
        return
    is_named = columns.named_like(columns.RUNNING_NAMES, [step.name, step.source])
    is_smooth = steps.std() < _SMOOTH * values.std()
    is_one_way = min((steps < 0).mean(), (steps > 0).mean()) < _RARE * (steps != 0).mean()
    has_few_steps = 2 * steps.nunique() < values.nunique() and _ignores_switches(coder, values)
    # A count of trials never stands still, as a total does when nothing is won.
    is_clock = steps.value_counts(normalize=True).max() > 1 - _RARE and (steps != 0).all()
    if not is_clock and (is_one_way or (is_smooth and (is_named or has_few_steps))):
        raise Doubt(
            f"{step.source!r} looks like a running total: it goes from {values.min():g} to "
            f"{values.max():g}, in steps of {steps.min():g} to {steps.max():g}. If it is, give its "
            "`see` `running_total: true`, and models see what each trial added. If it is each "
            "trial's own outcome, say `running_total: false`.",
            {"running_total": True},
            step.name,
        )


def _ignores_switches(coder: Coder, values: pd.Series) -> bool:
    """An outcome of the option that was chosen would jump when people switch."""
    blocks = coder.cells[BLOCK].to_numpy()
    jumps = values.groupby(blocks).diff().abs()
    choices = pd.Series(coder.seen(coder.spec.choices[-1]))
    return not jumps[choices.diff() != 0].mean() > 2 * jumps[choices.diff() == 0].mean()


def _refuse_coded_outcome(coder: Coder, step: See, values: pd.Series) -> None:
    """Codes such as 1 and 2 say nothing of which is better. People tend to repeat after it."""
    codes = np.unique(values.dropna())
    if not 2 <= len(codes) <= _MOST_CODES:
        return
    if (codes != np.arange(len(codes)) + max(1, codes[0] // 1)).any():
        return
    choices = pd.Series(coder.seen(coder.spec.choices[-1]))
    following = choices.groupby(coder.cells[BLOCK].to_numpy()).shift(-1)
    stays = (following == choices)[following.notna()].groupby(values).mean().reindex(codes)
    ranks = stays.fillna(0.5).rank(method="first") - (1 if len(codes) == 2 else 2)
    likely = {int(code): int(rank) for code, rank in zip(codes, ranks, strict=True)}
    plain = {int(code): int(code) for code in codes}
    raise Doubt(
        f"{step.source!r} is {' or '.join(map(str, plain))}, which may be codes. Give its "
        f"`see` what each is worth, as in `values: {likely}`, or `values: {plain}` if they are "
        "amounts.",
        {"values": likely},
        step.name,
    )


def _refuse_outcome_for_each_option(coder: Coder) -> None:
    """Several outcomes are added up, which is right for a win and a loss."""
    spec = coder.spec
    steps = [x for x in spec.sees if x.role == "outcome" and not grid_shape(x.source)]
    if not spec.choices or len(steps) != len(spec.choices[-1].options):
        return
    choice = spec.choices[-1]
    own = "|".join(re.escape(tables.label(code)) for code in choice.codes)
    mark = rf"\d+|(?<![a-z])({own}|left|right|[a-dlr])(?![a-z])"
    if len({re.sub(mark, "", tables.column_key(step.name)) for step in steps}) == 1:
        names = ", ".join(step.source for step in steps)
        raise CogsmithError(
            f"{names} may be what each option pays, or parts of one outcome. If people received "
            f"the chosen option's, replace them with `{{see: pays, column: [{names}], by_option: "
            f"{choice.name}, role: outcome}}`. If they received the sum, name the steps for what "
            "they are, as in `{see: bonus, column: " + f"{steps[0].source}, role: outcome}}`."
        )
