"""From the arguments of `plan` to its schedules and populations. Mistakes are refused first."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from cogsmith.checks.simulation import require_rules
from cogsmith.console import say
from cogsmith.data import tables
from cogsmith.errors import CogsmithError, MissingData
from cogsmith.executor import parallel_map
from cogsmith.fits.comparison import responses_in_common
from cogsmith.fits.people import FitSettings
from cogsmith.fits.plan import (
    AnalysisSettings,
    Plan,
    constrained,
    require_different_names,
    require_parameters,
)
from cogsmith.fits.result import Fit
from cogsmith.fits.scores import FEWEST_IN_POPULATION
from cogsmith.models.catalog import GivenModel, find_models
from cogsmith.models.contract import Model, bounds_of
from cogsmith.planning import populations, schedules
from cogsmith.planning.batches import Source
from cogsmith.planning.candidates import Candidates
from cogsmith.planning.populations import Expected
from cogsmith.planning.schedules import Schedule
from cogsmith.planning.settings import PlanSettings
from cogsmith.planning.stand_ins import stand_in_task, with_scales_of
from cogsmith.tasks import codes
from cogsmith.tasks.cohort import cohort_of
from cogsmith.tasks.columns import SIMULATED_FROM
from cogsmith.tasks.given import Data, open_trials, outside_test
from cogsmith.tasks.layout import Trials
from cogsmith.tasks.task import GivenTask, Task, read_task
from cogsmith.tasks.task_file import TaskFile

_USUAL_TRIALS = 100


@dataclass(frozen=True)
class Asked:
    task: GivenTask
    models: Sequence[GivenModel | Fit]
    settings: PlanSettings
    fitting: FitSettings
    pilot: Data = None
    schedules: Sequence[str | Path | pd.DataFrame] = ()
    bounds: Mapping[str, Sequence[float]] | None = None
    fixed: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Study:
    """One that is yet to be run."""

    task: Task  # of stand-ins
    candidates: Candidates
    sources: Sequence[Source]  # one for each model
    fitting: FitSettings

    @property
    def settings(self) -> PlanSettings:
        return self.candidates.settings

    @property
    def models(self) -> list[Model]:
        return [source.expected.model for source in self.sources]


def prepare(asked: Asked) -> Study:
    if not asked.models:
        raise CogsmithError("A plan needs a model.")
    spec, path, own_data = read_task(asked.task)
    spec = codes.with_received_outcomes(spec)
    require_rules(spec)
    given = [schedules.read_schedule(spec, x, i + 1) for i, x in enumerate(asked.schedules)]
    real = _with_data(asked, bool(own_data is not None or spec.data or spec.dataset), spec)
    mark = "simulated " * bool(real and SIMULATED_FROM in real.cells)
    origin = f"the task's {mark}data" if asked.pilot is None else f"the {mark}pilot"
    people = outside_test(real, asked.task, asked.pilot) if real else []
    spec = with_scales_of(real) if real else codes.as_recoded(spec)
    if real and not given:
        given = [schedules.schedule_in(real, origin, {x.id for x in people})]
    candidates = _candidates(spec, given, asked.settings, is_from_data=not asked.schedules)
    for schedule in candidates.schedules:
        schedules.require_design(spec, schedule.with_values(candidates.settings.ranges))
    task = stand_in_task(spec, path.parent, candidates.mixed())
    pilot = _pilot(real, people, asked) if real else None
    models = _models(pilot.task if pilot else task, asked)
    settings = candidates.settings
    known = {name for model in models for name in bounds_of(model.source)}
    require_parameters(
        [*settings.effect, *settings.parameters, *filter(None, [settings.pin])], known
    )
    if settings.pin and not candidates.are_several:
        raise CogsmithError("`pin` chooses among schedules, so give several, or a range to `vary`.")
    expected = parallel_map(
        lambda pair: _expected(*pair, pilot, origin, settings),
        zip(models, asked.models, strict=True),
    )
    return Study(task, candidates, _sources(list(expected), settings), asked.fitting)


def _with_data(asked: Asked, names_data: bool, spec: TaskFile) -> Task | None:
    if asked.pilot is None and not names_data:
        return None
    try:
        real = open_trials(asked.task, asked.pilot)
    except MissingData as error:
        if asked.pilot is not None or spec.dataset:
            raise
        say(f"{error} So this plan uses no data.")
        return None
    real.require_sound_rules()
    return real


def _pilot(real: Task, people: Sequence[Trials], asked: Asked) -> Plan | None:
    """The task's own data is none if it is a blank design."""
    responses = np.vstack([x.rows[:, [step.offset for step in real.layout.steps]] for x in people])
    is_blank = bool((pd.DataFrame(responses).nunique() < 2).all())
    if not is_blank and len(people) >= FEWEST_IN_POPULATION:
        return Plan(real.layout, cohort_of(real, people), asked.fitting, source=real)
    if asked.pilot is not None:
        raise CogsmithError(
            f"A pilot needs at least {FEWEST_IN_POPULATION} people whose responses vary. With "
            "fewer, give its trials as a --schedule, and state each --parameter."
        )
    return None


def _candidates(
    spec: TaskFile, given: Sequence[Schedule], settings: PlanSettings, is_from_data: bool
) -> Candidates:
    """All as long as the longest study."""
    lengths = {schedule.n_trials for schedule in given} or {_USUAL_TRIALS}
    if not settings.trials and len(lengths) > 1:
        raise CogsmithError("The schedules differ in length. Say how many --trials to compare at.")
    settings = settings.changed(trials=settings.trials or list(lengths))
    n_trials = settings.trials[-1]
    _require_varied(spec, settings.vary)
    if settings.phases > n_trials:
        raise CogsmithError(f"{n_trials} trials cannot have {settings.phases} phases.")
    steady = {name: ends[:1] for name, ends in settings.vary.items() if name not in settings.ranges}
    for schedule in given:
        if settings.trials != (schedule.n_trials,):
            say(
                f"There are {schedule.n_trials} trials in {schedule.name}. A shorter study stops "
                "early, and a longer one starts them again."
            )
    if settings.ranges and is_from_data:  # one list is to be written
        given = [replace(x, lists=x.lists[:1]) for x in given]
    whole = [
        x.of_length(n_trials, settings.block_length).with_values(steady)
        for x in given or [schedules.blank_schedule(n_trials)]
    ]
    if all(x.n_blocks == 1 for x in whole):
        say("All trials are one block, so models never restart (see --block-length).")
    return Candidates(whole, settings, [x for x in settings.ranges if x in spec.trial_columns()])


def _require_varied(spec: TaskFile, names: Collection[str]) -> None:
    known = schedules.design_columns(spec)
    if unknown := [name for name in names if name not in known]:
        raise CogsmithError(
            f"The task reads no column {unknown[0]!r} that could be varied. It reads "
            f"{tables.listed(map(repr, known)) or 'none'}. In a `simulate` rule, a name may stand "
            "for a number, as in `probability: [p_left, p_right]`."
        )


def _models(task: Task, asked: Asked) -> list[Model]:
    given = [x.model if isinstance(x, Fit) else x for x in asked.models]
    models = find_models(task, given, asked.bounds)
    fixing = AnalysisSettings.parse({"fixed": asked.fixed})
    cohort = cohort_of(task, task.participants())
    models = constrained(models, Plan(task.layout, cohort, asked.fitting, settings=fixing))
    require_different_names(models)
    responses_in_common(models, task.layout)
    return models


def _expected(
    model: Model, given: GivenModel | Fit, pilot: Plan | None, origin: str, settings: PlanSettings
) -> Expected:
    fitted = {}
    if isinstance(given, Fit):
        if not (given.population and given.population.typical and given.model == model):
            raise CogsmithError(
                f"To plan from the fit of {model.name}, fit it with population=True, and with any "
                "bounds and fixed parameters."
            )
        fitted = populations.normals_in(model, given.population.typical, "its fit")
    elif pilot and set(bounds_of(model.source)) - set(settings.parameters):
        model, fitted = populations.piloted(model, pilot, origin)
    return populations.expected_of(model, settings.parameters, fitted)


def _sources(expected: Sequence[Expected], settings: PlanSettings) -> list[Source]:
    """The effects are on the first model that has all their parameters."""
    effect = settings.effect
    if not (tested := next((x for x in expected if effect.keys() <= x.normals.keys()), None)):
        raise CogsmithError(f"No one model has all of {tables.listed(effect)}.")
    if alike := [name for name in effect if not tested.normals[name].sd]:
        raise CogsmithError(
            f"An effect is measured in SDs, and {alike[0]} is the same for everyone. Give it one, "
            f"as in --parameter {alike[0]}=MEAN,SD."
        )
    if len(expected) == 1 and not any(x.sd for x in tested.normals.values()):
        raise CogsmithError(
            f"There is nothing to plan for: name a rival of {tested.model.name}, or give it a "
            "parameter that differs between people."
        )
    design = (settings.design, settings.retest)
    return [Source(x, effect if x is tested else {}, *design) for x in expected]
