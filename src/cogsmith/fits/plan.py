"""What is asked of a fit, and on whom. It is checked against the data before anything is fitted."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PositiveInt

from cogsmith.data import tables
from cogsmith.errors import CogsmithError
from cogsmith.fits.comparison import responses_in_common
from cogsmith.fits.convergence import LEAST_SIZE
from cogsmith.fits.held_out import Fold, blocks_to_hold, folds_of
from cogsmith.fits.people import FitSettings
from cogsmith.fits.population import Request
from cogsmith.fits.scores import SCORES
from cogsmith.models import contract, plain_code
from cogsmith.models.contract import Model, ModelError, failure_of
from cogsmith.models.edits import with_fixed
from cogsmith.models.slopes import with_slopes
from cogsmith.responses.choices import CHOICES
from cogsmith.settings import Settings, as_list
from cogsmith.storage import fingerprint
from cogsmith.tasks.cohort import Cohort, cohort_of, plain_cohort, require_whole_people
from cogsmith.tasks.covariates import column_of_people
from cogsmith.tasks.layout import Layout, Trials, key_of
from cogsmith.tasks.measures import with_measures
from cogsmith.tasks.rates import Rates
from cogsmith.tasks.task import Task


def _as_names(value: Any) -> Any:
    """YAML reads a column called 2020 as a number."""
    if value is None:
        return []
    return [str(name) if isinstance(name, int) else name for name in as_list(value)]


Names = Annotated[tuple[str, ...], BeforeValidator(_as_names)]
HeldOut = Literal["people", "blocks"] | PositiveInt


class AnalysisSettings(Settings):
    """From `fit`'s arguments, or for a task under `analysis` in params.yaml."""

    covariates: Names = ()  # what is known of each person; NAME=VALUE also gives a reference group
    formulas: Names = ()  # such as "beta ~ group * age"; with no left side, for every parameter
    by: Names = ()  # columns of sessions or conditions; each crossing has its own parameters
    mixture: bool = False  # each person follows one of the models
    sample_rivals: bool = True  # or else only the first model gets intervals and effects
    draws: int = Field(default=LEAST_SIZE, ge=LEAST_SIZE, le=20_000)  # effective ones, at least
    shared: Names = ()  # parameters with one value for everyone
    fixed: dict[str, float] = {}  # parameters that are not fitted
    hold_out: Annotated[tuple[HeldOut, ...], BeforeValidator(as_list)] = ()  # numbers are blocks
    gru: bool = False  # adds the network's row, on whatever is held out
    sensitivity: str | None = None  # a column of `include` or `exclude`; effects without it too
    conditions: Names = ()  # more columns to draw the predictive checks against
    recovery: int = Field(default=100, ge=3)  # at most, people simulated from each model

    @property
    def needs_population(self) -> bool:
        return bool(self.model_dump(exclude={"fixed"}, exclude_defaults=True))


@dataclass(frozen=True)
class Plan:
    layout: Layout
    cohort: Cohort
    fitting: FitSettings
    has_population: bool = False  # or else each person is fitted alone
    folds: Sequence[Fold] = ()  # of people to hold out
    blocks: Sequence[int] = ()  # to hold out
    widens: bool = False  # a bound that the population crowds
    settings: AnalysisSettings = field(default_factory=AnalysisSettings)
    wider: Cohort | None = None  # with those whom the criterion of `sensitivity` leaves out
    source: Task | Rates | None = None  # where the trials are from, if more than scores is wanted
    given: Any = None  # that task as its user named it, to read other trials in the same way
    # Without a population: the parameters whose bounds no one has stated, which may be widened.
    movable: Mapping[Model, Collection[str]] = field(default_factory=dict)
    columns: Mapping[str, str] | None = None  # for functions in the paper's format

    @property
    def task(self) -> Task:
        if not isinstance(self.source, Task):
            raise CogsmithError("This needs people's trials, which choice rates are not.")
        return self.source

    @property
    def people(self) -> list[Trials]:
        return [sitting.trials for sitting in self.cohort.sittings]

    def request(self, model: Model) -> Request:
        return Request(model, self.layout, self.fitting, self.settings.shared)

    @cached_property
    def key(self) -> str:
        """Of all in it that decides a model's scores."""
        cohorts = [self.cohort, *(part for fold in self.folds for part in fold)]
        return fingerprint(
            self.layout.to_json(),
            list(map(_described, cohorts)),
            self.fitting.model_dump(exclude={"workers"}),
            [self.has_population, self.blocks, self.widens],
        )


def _described(cohort: Cohort) -> list[object]:
    sittings = [(x.person, x.level) for x in cohort.sittings]
    rows = key_of([x.trials for x in cohort.sittings])
    design = cohort.design
    return [sittings, rows, design.values.tolist(), repr((design.columns, cohort.factors))]


def plan_for(metric: str, layout: Layout, people: Sequence[Trials], fitting: FitSettings) -> Plan:
    """The least that gives this score, with the bounds as they are."""
    score, cohort = SCORES[metric], plain_cohort(people)
    folds = folds_of(cohort, fitting.seed) if score.holds_out else []
    return Plan(layout, cohort, fitting, score.needs_population, folds)


def plan_analysis(
    task: Task,
    people: Sequence[Trials],
    settings: AnalysisSettings,
    fitting: FitSettings,
    lifted: Task | None = None,
) -> Plan:
    """Of a population. `lifted` is the task without the criterion that `sensitivity` names."""
    if settings.gru and not settings.hold_out:
        settings = settings.changed(hold_out=["people"])
    task, cohort = _measured_cohort(task, {person.id for person in people}, settings)
    require_whole_people(task, cohort)
    blocks = []
    if set(settings.hold_out) - {"people"}:
        numbers = [x for x in settings.hold_out if isinstance(x, int)]
        blocks = blocks_to_hold(cohort, task.layout, numbers)
    wider = _wider_cohort(lifted, people, cohort, settings) if lifted else None
    folds = folds_of(cohort, fitting.seed) if "people" in settings.hold_out else []
    return Plan(task.layout, cohort, fitting, True, folds, blocks, True, settings, wider, task)


def _measured_cohort(
    task: Task, ids: Collection[str], settings: AnalysisSettings
) -> tuple[Task, Cohort]:
    """With the task that shows the trials' own measures, if a formula has any."""
    measured = with_measures(task, settings.formulas, settings.by)
    people = [person for person in measured.task.participants() if person.id in ids]
    cohort = cohort_of(measured.task, people, settings.covariates, settings.by, measured.formulas)
    notes = (*measured.notes, *cohort.notes)
    return measured.task, replace(cohort, slopes=measured.slopes, notes=notes)


def _wider_cohort(
    lifted: Task, people: Sequence[Trials], cohort: Cohort, settings: AnalysisSettings
) -> Cohort:
    """Whoever has no value in that column stays out, as nothing is known of them."""
    assert settings.sensitivity
    values = column_of_people(lifted, settings.sensitivity)
    assert values is not None
    wanted = {person.id for person in people} | set(values.index[~tables.is_empty(values)])
    _, wider = _measured_cohort(lifted, wanted, settings)
    if len(wider.ids) == len(cohort.ids):
        raise CogsmithError(f"No one is left out for their {settings.sensitivity!r} alone.")
    return replace(wider, design=wider.design.in_terms_of(cohort.design))


def constrained(models: Sequence[Model], plan: Plan) -> list[Model]:
    """With the slopes and the fixed parameters written in. Refuses a name that no model has."""
    settings, slopes = plan.settings, plan.cohort.slopes
    known = set[str]()
    changed = []
    for model in models:
        if plain_code.is_plain(model.source):
            raise CogsmithError(
                f"{model.name} returns its own likelihood. Population fits, fixed parameters and "
                "exports need a model that calls task.choose."
            )
        try:
            source = with_slopes(model.source, slopes)
            known.update(contract.parameter_names(source))
            changed.append(replace(model, source=with_fixed(source, settings.fixed)))
        except ModelError as error:
            raise failure_of(model, error) from None
    require_parameters([*(x.parameter for x in slopes), *settings.shared, *settings.fixed], known)
    if both := set(settings.shared) & set(settings.fixed):
        raise CogsmithError(f"{min(both)} cannot be both shared and fixed.")
    return changed


def require_parameters(names: Sequence[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            listed = ", ".join(sorted(known)) or "none"
            raise CogsmithError(f"No model has a parameter {name}. They have: {listed}.")


def require_different_names(models: Sequence[Model]) -> None:
    names = [model.name for model in models]
    if len(set(names)) < len(names):
        raise CogsmithError(f"The models need different names, and they are {', '.join(names)}.")


def check_models(plan: Plan, models: Sequence[Model]) -> None:
    """Refuses those that this population fit cannot take."""
    known = {name for model in models for name in contract.parameter_names(model.source)}
    for name in plan.cohort.named:
        if name in plan.settings.shared or name in plan.settings.fixed:
            raise CogsmithError(f"{name} is the same for everyone, so it can have no formula.")
    require_parameters(plan.cohort.named, known)
    if plan.settings.mixture:
        if len(models) < 2:
            raise CogsmithError("A mixture needs at least two models.")
        responses_in_common(models, plan.layout)
        if bare := [x.name for x in models if not contract.parameter_names(x.source)]:
            raise CogsmithError(
                f"{bare[0]} has no parameter, and each model of a mixture needs one. Every fit "
                "already allows for people who guess."
            )
    require_different_names(models)
    for model in models if plan.settings.gru else ():
        if (predicted := contract.as_predicted(model.source, plan.layout).responses) != (CHOICES,):
            raise CogsmithError(
                f"The GRU predicts choices alone, so it is no reference for {model.name}, which "
                f"predicts {contract.in_words(predicted)}."
            )
