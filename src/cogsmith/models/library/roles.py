"""What each choice of a task offers to mechanisms: its state, its outcome, its inputs."""

from collections.abc import Sequence

import numpy as np

from cogsmith.data.tables import label
from cogsmith.errors import CogsmithError
from cogsmith.models.contract import task_attributes
from cogsmith.models.library.answers import ANSWER_ROLES, answer_targets
from cogsmith.models.library.inputs import (
    Sample,
    Seen,
    Stage,
    number,
    targets_of,
)
from cogsmith.models.library.options import add_attributes, add_problems, add_prospects
from cogsmith.responses.timed_trial import Timing
from cogsmith.responses.times import TimedChoice
from cogsmith.tasks import columns
from cogsmith.tasks.layout import Floats, Layout, Trials
from cogsmith.tasks.outcomes import state_of, typical_size
from cogsmith.tasks.steps import Choose, See, grid_shape
from cogsmith.tasks.task import Task

# Names that a mechanism's lines may use. One that uses a name which a choice lacks does not apply.
ROLES = frozenset(
    """n_options n_states guess go typical_trial outcome forgone won amount_won amount_lost
    origin opposite span unit outcome_scale next_state n_next_states next_choice next_values
    given_amounts given_chances given_delays typical_amount typical_delay typical_log_rate hidden
    attributes attribute_ranges n_attributes stated ranks cue_order input input_spread
    target is_on_offer n_on_offer""".split()
)
# Those that come from the data, so that a printed equation gives their values.
SCALES = frozenset(
    """origin opposite span unit outcome_scale won amount_won amount_lost go typical_trial
    typical_amount typical_delay typical_time evidence_unit attribute_ranges input input_spread
    scale_middle scale_span felt_unit coming_middle coming_span to_report distractors items_held
    typical_miss shown_later""".split()
)
# Only a task with times or ratings reserves these.
RESPONSE_ROLES = ANSWER_ROLES | {"response_time", "typical_time", "evidence_unit"}
TIME_FACTS = frozenset({"timed", "two_options", "many_options", "all_timed"})
FACTS = frozenset(
    """states contexts fixed_options graded_outcomes outcome_sizes negative_outcomes transitions
    partial_feedback risk losses validities""".split()
)
_GO = r".*(go|press|resp|act).*"


def task_stages(task: Task, people: Sequence[Trials], describes: bool = True) -> list[Stage]:
    """Scales and thresholds come from these people's trials alone. Unless it `describes` the
    options, their amounts and attributes are not read."""
    spec = task.spec
    sample = Sample(task.layout, np.vstack([person.rows for person in people]))
    design = Sample(task.layout, np.vstack([person.rows for person in task.everyone]))
    lengths = np.concatenate([np.diff([0, *person.block_ends]) for person in people])
    stages = []
    for index, step in enumerate(spec.choices if task.layout.choices else ()):
        stage = _plain_stage(len(step.options), task.layout)
        stage.choice = f"choice_{index + 1}" if len(spec.choices) > 1 else "choice"
        stage.may_be_unasked = bool(step.asked_if)
        if isinstance(timed := task.layout.choices[index], TimedChoice):
            _add_time(stage, timed.timing)
        if step.available:
            stage.offered = f"task.{step.name}_available"
            stage.roles["is_on_offer"] = stage.offered
            stage.roles["n_on_offer"] = f"{stage.offered}.sum()"
            stage.roles["guess"] = f"{stage.offered} / {stage.offered}.sum()"
        before = [x for x in spec.trial[: spec.trial.index(step)] if isinstance(x, See)]
        seen = [sample.seen(see) for see in before]
        used = _add_context(stage, task, index, seen)
        _add_outcome(stage, task, step, sample)
        _add_go(stage, step, len(spec.choices) == 1)
        chosen = sample.rows[:, task.layout.choices[index].chosen]
        # What describes one choice's options says nothing of a later choice's.
        recent = [x for x in seen if describes and task.layout.field(x.step.name).after == index]
        add_prospects(stage, recent, step, chosen, design)
        add_attributes(stage, recent, task.layout.constants)
        stage.targets = targets_of([x for x in seen if x not in used], step)
        stages.append(stage)
    for index in range(len(stages) - 1):
        _link(stages[index], stages[index + 1], task, index)
    stages = stages or [Stage(0, readable=set(task_attributes(task.layout)))]
    for stage in stages if np.median(lengths) > 1 else ():
        stage.roles["typical_trial"] = str(round(np.median(lengths) / 2))
    _add_ratings(stages, task, sample)
    return stages


def _add_time(stage: Stage, timing: Timing) -> None:
    stage.facts |= {"timed", "two_options" if stage.n_options == 2 else "many_options"}
    stage.facts |= {"all_timed"} if timing.withheld < 0 else set()
    stage.roles |= {
        "response_time": f"task.{timing.field}",
        "typical_time": number(timing.typical),
        "evidence_unit": f"{timing.typical**0.5:.2g}",  # how far unit noise goes in that time
    }


def _add_ratings(stages: Sequence[Stage], task: Task, sample: Sample) -> None:
    """Each goes with the latest choice before it, or else with the first."""
    for rating in task.layout.scales:
        n_before = task.layout.field(rating.name).after
        stage = stages[max(0, n_before - 1)]
        (stage.rated_after if n_before else stage.rated_before).append(rating.name)
        choice = task.layout.choices[n_before - 1] if n_before else None
        found, notes = answer_targets(task, rating, sample, choice, stage.choice)
        stage.notes += notes
        for kind, targets in found.items():
            stage.targets.setdefault(kind, []).extend(targets)


def rate_stages(layout: Layout, trials: Trials) -> list[Stage]:
    sample = Sample(layout, trials.rows)
    stage = _plain_stage(2, layout)
    stage.facts.add("one_shot")
    add_problems(stage, sample)
    inputs = [sample.seen(See(see=name)) for name in ("correlation", "feedback")]
    stage.targets = targets_of(inputs, Choose(choose="choice", options=("A", "B")))
    return [stage]


def _plain_stage(n_options: int, layout: Layout) -> Stage:
    roles = {"n_options": str(n_options), "guess": f"1 / {n_options}"}
    roles |= {"is_on_offer": "1", "n_on_offer": str(n_options)}
    return Stage(n_options, roles=roles, readable=set(task_attributes(layout)))


def _add_context(stage: Stage, task: Task, index: int, seen: Sequence[Seen]) -> list[Seen]:
    """Returns the inputs that name stimuli, which are no numbers to be weighed."""
    n_options = stage.n_options
    state, candidates = state_of(task.spec, index)
    lists = [x for x in seen if x.step.levels and x.shape == (n_options,)]
    alike = [x for x in seen if x.step in candidates and state and x.step.codes == state.codes]
    is_declared = bool(state and state.role)
    shown = lists[-1:] or (alike if len(alike) == n_options else [])
    if shown and not is_declared and not any(x.step.may_be_absent for x in shown):
        names = ", ".join(x.code for x in shown)
        stage.items = names if lists else f"np.array([{names}])"
        stage.roles["n_states"] = str(len(shown[0].step.codes))
        stage.facts.add("contexts")
        stage.notes.append(f"Values belong to the stimuli in {names}, one for each option.")
        return shown
    stage.facts.add("fixed_options")
    if state:
        stage.state = f"task.{state.name}"
        stage.roles["n_states"] = str(len(state.codes) + state.may_be_absent)  # -1 is a spare row
        stage.facts |= {"states", "contexts"}
        stage.notes.append(f"Each level of {state.name} has its own values.")
    return []


def _add_go(stage: Stage, step: Choose, is_only_choice: bool) -> None:
    if len(step.options) != 2 or step.relabel:
        return
    names = [label(code) for code in step.codes]
    waiting = step.waiting_option if step.withheld is None else step.withheld_option
    could_be = "negative_outcomes" in stage.facts or columns.named_like(_GO, [step.name])
    if waiting is not None or (names == ["0", "1"] and is_only_choice and could_be):
        stage.roles["go"] = str(1 - (waiting or 0))


def _add_outcome(stage: Stage, task: Task, step: Choose, sample: Sample) -> None:
    spec = task.spec
    after = [x for x in spec.trial[spec.trial.index(step) :] if isinstance(x, See)]
    declared = [x for x in after if x.role == "outcome" and not grid_shape(x.source)]
    steps = declared or [x for x in after if x.name == task.learning.outcome]
    if not steps:
        if task.learning.rivals and not any(x.role == "outcome" for x in spec.sees):
            raise CogsmithError(
                f"{task.learning.question()} If they learn from none, leave those steps out."
            )
        return
    parts = [sample.seen(x) for x in steps]
    terms = [x.signed() if len(parts) > 1 else (x.code, x.values) for x in parts]
    if len(parts) > 1:
        pairs = zip(parts, terms, strict=True)
        terms = [(x.or_zero(code), np.nan_to_num(values)) for x, (code, values) in pairs]
    elif steps[0].may_be_absent:
        stage.optional.add("outcome")
    outcome = " + ".join(code for code, _ in terms).replace("+ -", "- ")
    values: Floats = np.sum([values for _, values in terms], axis=0)
    chosen = sample.values(step.name)[np.isfinite(values)]
    values = values[np.isfinite(values)]
    stage.notes.append(f"The outcome of {step.name} is {outcome.replace('task.', '')}.")
    stage.roles |= {"outcome": outcome, "origin": "0.0", "unit": number(typical_size(values))}
    if not len(values) or not np.ptp(values):  # a blank design, to simulate from
        return
    if "relabel" not in step.model_fields_set:
        stage.gives_answer_away = _has_better_option(chosen, values)
    low, high = values.min(), values.max()
    is_graded = len(np.unique(values)) > 2
    middle = float(number(values.mean())) if is_graded else (low + high) / 2
    has_losses = low < 0 < high and (values <= 0).mean() > 0.02  # rarer ones are mere noise
    threshold = 0 if has_losses else middle if is_graded else low
    origin = 0.0 if low <= 0 <= high else float(middle)
    stage.roles |= {
        "won": f"{outcome} > {threshold:.12g}",
        "origin": repr(origin),
        "opposite": "0" if low < 0 < high else f"{2 * middle:.12g}",
        "span": number(high - low),
        # Curvature leaves this size as it is, or it would also move where values start.
        "outcome_scale": f"{abs(origin):.12g}" if origin else stage.roles["unit"],
    }
    stage.roles |= {} if origin else _wins_and_losses(terms)
    stage.facts |= {"graded_outcomes"} if is_graded else set()
    stage.facts |= {"outcome_sizes"} if np.ptp(np.abs(values[values != 0])) else set()
    stage.facts |= {"negative_outcomes"} if low < 0 < high else set()
    for see in after:
        if see.role == "forgone" and grid_shape(see.source) in ((), (stage.n_options,)):
            index = "[other]" if grid_shape(see.source) else ""
            stage.roles["forgone"] = f"task.{see.name}{index}"
            stage.optional |= {"forgone"} if see.may_be_absent else set()
    if "forgone" not in stage.roles or "forgone" in stage.optional:
        stage.facts.add("partial_feedback")


def _wins_and_losses(terms: Sequence[tuple[str, Floats]]) -> dict[str, str]:
    roles = {}
    for role, sign in (("amount_won", 1), ("amount_lost", -1)):
        parts = []
        for code, values in terms:
            signed = code if sign > 0 else f"-{code}".removeprefix("--")
            if (sign * values > 0).any():
                parts.append(f"max({signed}, 0)" if (sign * values < 0).any() else signed)
        roles[role] = " + ".join(parts)
    return roles if all(roles.values()) else {}


def _has_better_option(chosen: Floats, outcomes: Floats) -> bool:
    """One that leads by half a standard deviation, and by four standard errors. No bias
    stands in for learning that if people mostly leave it, as they do an option to cash out."""
    options = [int(x) for x in np.unique(chosen[chosen >= 0])]
    if len(options) < 2:
        return False
    best = max(options, key=lambda option: outcomes[chosen == option].mean())
    its, others = outcomes[chosen == best], outcomes[(chosen != best) & (chosen >= 0)]
    if len(its) < 0.8 * (len(its) + len(others)) / len(options):
        return False
    lead = (its.mean() - others.mean()) / outcomes.std()
    return bool(lead > max(0.5, 4 * np.sqrt(1 / len(its) + 1 / len(others))))


def _link(stage: Stage, following: Stage, task: Task, index: int) -> None:
    """What a choice needs to know of the next one, if that is always made in a state."""
    state, _ = state_of(task.spec, index + 1)
    if not (state and following.state) or following.may_be_unasked:
        return
    stage.roles |= {
        "next_state": following.state,
        "n_next_states": following.roles["n_states"],
        "next_choice": following.choice,
        "next_values": f"values_{index + 2}",
    }
    if task.layout.field(state.name).after == index + 1:
        stage.facts.add("transitions")
