"""What a `respond` step offers to mechanisms: its scale, and what came before and after it."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cogsmith.models.library.inputs import Sample, Seen, Target, number, trial_terms
from cogsmith.responses.angles import Angle, wrapped
from cogsmith.responses.choices import Choice
from cogsmith.responses.counts import Count
from cogsmith.responses.scales import Scale
from cogsmith.tasks import columns
from cogsmith.tasks.layout import Floats
from cogsmith.tasks.outcomes import typical_size
from cogsmith.tasks.task import Task

ANSWER_ROLES = frozenset(
    """rated scale_span scale_middle chosen choice_time felt was_felt felt_unit coming
    coming_middle coming_span to_report distractors items_held most_items typical_miss
    shown_later spread_around gap_between""".split()
)
ANSWER_FACTS = frozenset(
    "on_a_line on_a_circle counted has_target set_sizes follows_outcome".split()
)

_DISTRACTOR_NAMES = r".*(other|non_?target|distract|lure|flank|unprobed|uncued).*|nt_?\d*"
_SET_SIZE_NAMES = r"set_?size|ss|load|memory_?load|(n|num)_?items"
_NOISE_NAMES = r"(.*_)?(noise|sd|sigma|std|stdev)"
_FEWEST_VALUES = 6  # of a number that lies on a scale


def answer_targets(
    task: Task, scale: Scale, sample: Sample, choice: Choice | None, variable: str
) -> tuple[dict[str, list[Target]], list[str]]:
    """With notes on what was assumed. `choice` is the latest before it, which the model holds in
    `variable`."""
    seen = [sample.seen(step) for step in task.spec.sees]
    earlier = [x for x in seen if task.layout.field(x.step.name).offset < scale.offset]
    later = [x for x in seen if x not in earlier and not (x.shape or x.step.levels)]
    roles, facts = _of_scale(scale)
    if choice and not any(x.asked_if for x in task.spec.choices if x.name == choice.name):
        roles["chosen"] = variable
    if choice and choice.measure:
        roles["choice_time"] = f"task.{choice.measure}"
    for outcome in (x for x in seen if x.step.name == task.learning.outcome):
        roles |= _of_outcome(outcome, outcome in earlier) if np.nanstd(outcome.values) > 0 else {}
    if isinstance(scale, Angle):  # a circle has no middle to forecast from
        roles.pop("coming_middle", None)
    on_scale = [x for x in later if lies_on(scale, x.values)]
    followed = [x for x in on_scale if x.step.name == task.learning.outcome]
    if not task.spec.choices and not task.learning.outcome:
        followed = [x for x in on_scale if not x.step.may_be_absent][:1]
    notes = []
    if followed:
        facts.add("follows_outcome")
        roles["coming"] = followed[0].code
        roles["typical_miss"] = _typical_miss(scale, followed[0], earlier)
        noise = roles["typical_miss"].removeprefix("task.")
        notes.append(
            f"{scale.name} may track {followed[0].step.name}, whose SD is taken as {noise}."
        )
    if isinstance(scale, Angle):
        around = [x for x in earlier if _is_angle(x, scale, task)]
        notes += _add_items(roles, facts, scale, task, around, earlier)
        earlier = [x for x in earlier if x not in around]
    name = scale.name if len(task.layout.scales) > 1 else ""
    own = Target(name, roles, scale.name, frozenset(facts), name)

    def target(of: str, more: dict[str, str]) -> Target:
        return replace(own, name="_on_".join(filter(None, [of, name])), roles=roles | more)

    inputs = [target(x.name, x.roles) for one in earlier for x in trial_terms(one, n_options=0)]
    shown = [target(x.step.name, {"shown_later": x.code}) for x in on_scale if x not in followed]
    return {"rating": [own], "rating_input": inputs, "rating_feedback": shown}, notes


def _of_scale(scale: Scale) -> tuple[dict[str, str], set[str]]:
    """A role with {0} and {1} is called with two arguments."""
    roles = {"rated": f"task.{scale.name}", "gap_between": "{0} - {1}"}
    if isinstance(scale, Angle):
        turn, half = f"{scale.period:.12g}", f"{scale.period / 2:.12g}"
        radian = scale.period / math.tau
        roles |= {
            "scale_span": turn,
            "gap_between": f"({{0}} - {{1}} + {half}) % {turn} - {half}",
            "spread_around": f"von_mises({{0}}, ({radian:.9g} / {{1}}) ** 2)",
        }
        return roles, {"on_a_circle"}
    roles["scale_span"] = f"{scale.high - scale.low:.12g}"
    roles["scale_middle"] = f"{(scale.high + scale.low) / 2:.12g}"
    if isinstance(scale, Count):
        roles["spread_around"] = "negative_binomial(max({0}, 0.01), (max({0}, 0.01) / {1}) ** 2)"
        return roles, {"counted"}
    return roles | {"spread_around": "normal({0}, {1})"}, {"on_a_line"}


def _of_outcome(outcome: Seen, is_earlier: bool) -> dict[str, str]:
    if is_earlier:
        was_felt = f"(not np.isnan({outcome.code}))" if outcome.step.may_be_absent else "1"
        unit = number(typical_size(outcome.values))
        return {"felt": outcome.or_zero(outcome.code), "felt_unit": unit, "was_felt": was_felt}
    low, high = np.nanmin(outcome.values), np.nanmax(outcome.values)
    middle, span = number((low + high) / 2), number(high - low)
    return {"coming": outcome.code, "coming_middle": middle, "coming_span": span}


def lies_on(scale: Scale, values: Floats) -> bool:
    """Whether these numbers could be places on it: they cover much of it, and hardly more."""
    known = values[np.isfinite(values)]
    if len(np.unique(known)) < _FEWEST_VALUES:
        return False
    low, high = np.quantile(known, [0.02, 0.98])
    span = scale.high - scale.low
    if isinstance(scale, Angle):
        is_count = scale.unit == "radians" and not (known % 1).any()
        return bool(0.5 < (high - low) / scale.period < 1.02 and not is_count)
    is_within = scale.low - 0.2 * span <= low and high <= scale.high + 0.2 * span
    return bool(is_within and high - low > 0.2 * span)


def _typical_miss(scale: Scale, outcome: Seen, earlier: Sequence[Seen]) -> str:
    """The outcome's SD about its mean: as each trial states it, or else from its usual step."""
    stated = _with_role("noise", _NOISE_NAMES, [x for x in earlier if not x.shape])
    steps = np.diff(outcome.values[np.isfinite(outcome.values)])
    steps = wrapped(steps, scale.period) if isinstance(scale, Angle) else steps
    usual = max(np.median(np.abs(steps)) / 0.954, scale.step)  # of two normal draws
    for one in stated:
        is_in_units = one.step.role or 0.3 < np.median(one.values) / usual < 3
        if is_in_units and (one.values > 0).all():
            return one.code
    return number(usual)


def _with_role(role: str, names: str, among: Sequence[Seen]) -> list[Seen]:
    """Those that have it, or else those without any that are named like it."""
    numbers = [x for x in among if not x.step.levels]
    named = [x for x in numbers if not x.step.role and columns.named_like(names, [x.step.name])]
    return [x for x in numbers if x.step.role == role] or named


def _is_angle(seen: Seen, scale: Angle, task: Task) -> bool:
    is_target = task.layout.field(seen.step.name).offset == scale.target
    if is_target or seen.step.role or seen.step.levels:
        return is_target or seen.step.role == "distractor"
    return lies_on(scale, seen.values)


def _add_items(
    roles: dict[str, str],
    facts: set[str],
    scale: Angle,
    task: Task,
    around: Sequence[Seen],
    earlier: Sequence[Seen],
) -> list[str]:
    """What was to be remembered. `around` are the earlier numbers that lie on the circle."""
    targets = [x for x in around if task.layout.field(x.step.name).offset == scale.target]
    roles["to_report"] = targets[0].or_zero(targets[0].code) if targets else "0.0"
    if not targets:
        return []
    facts.add("has_target")
    rest = [x for x in around if x not in targets and len(x.shape) < 2]
    others = _with_role("distractor", _DISTRACTOR_NAMES, rest) or [x for x in rest if x.shape]
    notes = []
    held = None
    if others:
        codes = [x.code if x.shape else f"np.array([{x.code}])" for x in others]
        roles["distractors"] = codes[0] if len(codes) == 1 else f"np.hstack(({', '.join(codes)}))"
        if not any(x.shape for x in others):
            roles["distractors"] = f"np.array([{', '.join(x.code for x in others)}])"
        held = 1 + np.isfinite(np.column_stack([x.values for x in others])).sum(axis=1)
        roles["items_held"] = f"1 + np.isfinite({roles['distractors']}).sum()"
        names = ", ".join(x.step.name for x in others)
        notes.append(f"{scale.name} may be swapped with {names}.")
    sizes = _with_role("set_size", _SET_SIZE_NAMES, [x for x in earlier if not x.shape])
    if sizes and (sizes[0].values >= 1).all():
        held, roles["items_held"] = sizes[0].values, sizes[0].code
    if held is not None and np.ptp(held):
        facts.add("set_sizes")
        roles["most_items"] = f"{held.max():g}"
    return notes
