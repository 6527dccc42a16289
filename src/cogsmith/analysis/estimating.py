"""Fits each model to a population, with its held-out scores."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from cogsmith.analysis.settings import AnalysisSettings
from cogsmith.console import progress
from cogsmith.datasets import tables
from cogsmith.errors import CogsmithError
from cogsmith.executor import parallel_map
from cogsmith.inference import held_out
from cogsmith.inference.fits import Fit
from cogsmith.inference.fitting import FitSettings
from cogsmith.inference.kept_fits import recalled
from cogsmith.inference.population import Request, fit_population
from cogsmith.inference.reference import GRU, reference_fit
from cogsmith.models import contract
from cogsmith.models.contract import Model, ModelError
from cogsmith.models.fixing import with_fixed
from cogsmith.models.paper_format import plain_code
from cogsmith.tasks.cohort import Cohort, cohort_of
from cogsmith.tasks.covariates import column_of_people
from cogsmith.tasks.layout import CHOICES, Trials
from cogsmith.tasks.task import Task


@dataclass(frozen=True)
class Plan:
    """An analysis, checked against its data before anything is fitted."""

    task: Task
    cohort: Cohort
    settings: AnalysisSettings
    fitting: FitSettings
    blocks: Sequence[int]  # that are held out
    wider: Cohort | None  # with those whom the criterion of `sensitivity` leaves out

    def request(self, model: Model) -> Request:
        return Request(
            model, self.task.layout, self.fitting, self.settings.shared, keeps_draws=True
        )

    @property
    def folds(self) -> list[held_out.Fold]:
        if "people" not in self.settings.hold_out:
            return []
        return held_out.folds_of(self.cohort, self.fitting.seed)


@dataclass(frozen=True)
class Estimates:
    fits: list[Fit]  # with the network's last, if there is one
    wider: list[Fit]

    @property
    def models(self) -> list[Fit]:
        return [fit for fit in self.fits if not fit.is_reference]


def plan_analysis(
    task: Task,
    people: Sequence[Trials],
    settings: AnalysisSettings,
    fitting: FitSettings,
    lifted: Task | None = None,
) -> Plan:
    """`lifted` is the task without the criterion that `settings.sensitivity` names."""
    if settings.gru and not settings.hold_out:
        settings = settings.changed(hold_out=["people"])
    cohort = cohort_of(task, people, settings.covariates, settings.by)
    blocks = []
    if set(settings.hold_out) - {"people"}:
        numbers = [x for x in settings.hold_out if isinstance(x, int)]
        blocks = held_out.blocks_to_hold(cohort, task.layout, numbers)
    wider = _wider_cohort(lifted, people, cohort, settings) if lifted else None
    return Plan(task, cohort, settings, fitting, blocks, wider)


def _wider_cohort(
    lifted: Task, people: Sequence[Trials], cohort: Cohort, settings: AnalysisSettings
) -> Cohort:
    """Whoever has no value in that column stays out, as nothing is known of them."""
    assert settings.sensitivity
    values = column_of_people(lifted, settings.sensitivity)
    assert values is not None
    wanted = {person.id for person in people} | set(values.index[~tables.is_empty(values)])
    everyone = [person for person in lifted.participants() if person.id in wanted]
    wider = cohort_of(lifted, everyone, settings.covariates, settings.by)
    if len(wider.ids) == len(cohort.ids):
        raise CogsmithError(f"No one is left out for their {settings.sensitivity!r} alone.")
    return wider.in_terms_of(cohort)


def constrained(models: Sequence[Model], settings: AnalysisSettings) -> list[Model]:
    """With the fixed parameters written in. Refuses a name that no model has."""
    known = set[str]()
    changed = []
    for model in models:
        if plain_code.is_plain(model.source):
            raise CogsmithError(
                f"{model.name} returns its own likelihood. Population fits, fixed parameters and "
                "exports need a model that calls task.choose."
            )
        try:
            known.update(contract.parameter_names(model.source))
            changed.append(replace(model, source=with_fixed(model.source, settings.fixed)))
        except ModelError as error:
            raise CogsmithError(f"The model {model.name} failed: {error}") from None
    _require_parameters([*settings.shared, *settings.fixed], known)
    if both := set(settings.shared) & set(settings.fixed):
        raise CogsmithError(f"{min(both)} cannot be both shared and fixed.")
    return changed


def _require_parameters(names: Sequence[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            listed = ", ".join(sorted(known)) or "none"
            raise CogsmithError(f"No model has a parameter {name}. They have: {listed}.")


def estimate(plan: Plan, models: Sequence[Model]) -> Estimates:
    names = [model.name for model in models]
    if len(set(names)) < len(names):
        raise CogsmithError(f"The models need different names, and they are {', '.join(names)}.")
    for model in models if plan.settings.gru else ():
        if (predicted := contract.as_predicted(model.source, plan.task.layout).responses) != (
            CHOICES,
        ):
            raise CogsmithError(
                f"The GRU predicts choices alone, so it is no reference for {model.name}, which "
                f"predicts {contract.in_words(predicted)}."
            )
    jobs = [(plan, model) for model in models]
    if plan.wider:
        alone = plan.settings.changed(hold_out=[])
        jobs += [(replace(plan, cohort=plan.wider, settings=alone, blocks=[]), x) for x in models]
    done = parallel_map(lambda job: _fit(*job), jobs, plan.fitting.workers)
    fits = list(progress("fitting", done, len(jobs), unit="model", leave=False))
    reference = [_reference(plan)] if plan.settings.gru else []
    return Estimates([*fits[: len(models)], *reference], fits[len(models) :])


def _fit(plan: Plan, model: Model) -> Fit:
    request = plan.request(model)

    def work() -> Fit:
        fit = fit_population(request, plan.cohort)
        if folds := plan.folds:
            fit = held_out.with_new_people(fit, request, folds)
        if plan.blocks:
            fit = held_out.with_new_blocks(fit, request, plan.cohort, plan.blocks)
        return fit

    try:
        inputs = [_inputs(plan), request.shared_names]
        return recalled(model, plan.task.layout, plan.fitting, inputs, work)
    except ModelError as error:
        raise CogsmithError(f"The model {model.name} failed: {error}") from None


def _reference(plan: Plan) -> Fit:
    layout = plan.task.layout

    def work() -> Fit:
        return reference_fit(plan.cohort, layout, plan.folds, plan.blocks, plan.fitting.seed)

    return recalled(Model(GRU, ""), layout, plan.fitting, _inputs(plan), work)


def _inputs(plan: Plan) -> list[object]:
    cohort = plan.cohort
    sittings = [(x.person, x.level, x.trials.to_json()) for x in cohort.sittings]
    described = repr((cohort.terms, cohort.by, cohort.levels))
    return [sittings, cohort.design.tolist(), described, bool(plan.folds), plan.blocks]
