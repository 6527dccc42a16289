"""Fits each model to a population, with its held-out scores and its posterior."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

import pandas as pd

from cogsmith.console import progress
from cogsmith.data import tables
from cogsmith.errors import CogsmithError
from cogsmith.executor import parallel_map
from cogsmith.fits import held_out
from cogsmith.fits.bounds import solve_within_room
from cogsmith.fits.cache import recalled
from cogsmith.fits.comparison import responses_in_common
from cogsmith.fits.gru.reference import GRU, reference_fit
from cogsmith.fits.people import FitSettings
from cogsmith.fits.population import Request, as_fit, solve
from cogsmith.fits.posterior import with_posterior, without_estimates
from cogsmith.fits.result import Fit
from cogsmith.fits.settings import AnalysisSettings
from cogsmith.models import contract, plain_code
from cogsmith.models.contract import Model, ModelError, failure_of
from cogsmith.models.edits import with_fixed
from cogsmith.tasks.cohort import Cohort, cohort_of, require_whole_people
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
        return Request(model, self.task.layout, self.fitting, self.settings.shared)

    @property
    def folds(self) -> list[held_out.Fold]:
        if "people" not in self.settings.hold_out:
            return []
        return held_out.folds_of(self.cohort, self.fitting.seed)


@dataclass(frozen=True)
class Estimates:
    fits: list[Fit]  # with the network's last, if there is one
    wider: list[Fit]
    known: pd.DataFrame | None = None  # each person's covariates

    @property
    def models(self) -> list[Fit]:
        return [fit for fit in self.fits if not fit.is_reference]

    @property
    def estimated(self) -> list[Fit]:
        return [fit for fit in self.models if not fit.refusal]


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
    cohort = cohort_of(task, people, settings.covariates, settings.by, settings.formulas)
    require_whole_people(task, cohort)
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
    wider = cohort_of(lifted, everyone, settings.covariates, settings.by, settings.formulas)
    if len(wider.ids) == len(cohort.ids):
        raise CogsmithError(f"No one is left out for their {settings.sensitivity!r} alone.")
    return replace(wider, design=wider.design.in_terms_of(cohort.design))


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
            raise failure_of(model, error) from None
    _require_parameters([*settings.shared, *settings.fixed], known)
    if both := set(settings.shared) & set(settings.fixed):
        raise CogsmithError(f"{min(both)} cannot be both shared and fixed.")
    return changed


def _require_parameters(names: Sequence[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            listed = ", ".join(sorted(known)) or "none"
            raise CogsmithError(f"No model has a parameter {name}. They have: {listed}.")


def estimate(plan: Plan, models: Sequence[Model], goes_on: bool = False) -> Estimates:
    """If it `goes_on`, a model whose posterior is refused keeps its scores, and says why."""
    _check(plan, models)
    plans = [plan]
    if plan.wider:
        alone = plan.settings.changed(hold_out=[])
        plans.append(replace(plan, cohort=plan.wider, settings=alone, blocks=[]))
    jobs = [(one, model) for one in plans for model in models]
    done = parallel_map(lambda job: _scored(*job, goes_on), jobs, plan.fitting.workers)
    scored = iter(list(progress("fitting", done, len(jobs), unit="model", leave=False)))
    samples = []
    for one in plans:
        fits = [next(scored) for _ in models]
        groups = [fits] if plan.settings.mixture else [[fit] for fit in fits]
        wanted = groups if plan.settings.sample_rivals else groups[:1]
        sampled = [fit for group in wanted for fit in _sampled(one, group, goes_on)]
        samples.append(sampled + fits[len(sampled) :])
    reference = [_reference(plan)] if plan.settings.gru else []
    return Estimates([*samples[0], *reference], samples[1] if plan.wider else [], plan.cohort.known)


def _check(plan: Plan, models: Sequence[Model]) -> None:
    known = {name for model in models for name in contract.parameter_names(model.source)}
    for name in plan.cohort.named:
        if name in plan.settings.shared or name in plan.settings.fixed:
            raise CogsmithError(f"{name} is the same for everyone, so it can have no formula.")
    _require_parameters(plan.cohort.named, known)
    if plan.settings.mixture:
        if len(models) < 2:
            raise CogsmithError("A mixture needs at least two models.")
        responses_in_common(models, plan.task.layout)
        if bare := [x.name for x in models if not contract.parameter_names(x.source)]:
            raise CogsmithError(
                f"{bare[0]} has no parameter, and each model of a mixture needs one. Every fit "
                "already allows for people who guess."
            )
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


def _scored(plan: Plan, model: Model, goes_on: bool) -> Fit:
    request = plan.request(model)

    def work(solver: held_out.Solver) -> Fit:
        fit = as_fit(solver(request, plan.cohort, None), plan.cohort)
        assert fit.population
        now = contract.bounds_of(fit.model.source)
        widened = {name: list(x) for name, x in request.bounds.items() if x != now[name]}
        fit = replace(fit, population=replace(fit.population, widened=widened))
        # Each fold widens bounds for itself, so that no one who is held out has a say in them.
        if folds := plan.folds:
            fit = held_out.with_new_people(fit, request, folds, solver)
        if plan.blocks:
            fit = held_out.with_new_blocks(fit, request, plan.cohort, plan.blocks, solver)
        return fit

    try:
        inputs = [_inputs(plan), request.shared_names]
        try:
            widening = partial(work, solve_within_room)
            return recalled(model, plan.task.layout, plan.fitting, inputs, widening)
        except ModelError as error:
            if not (goes_on and error.kind == "bound"):
                raise
            return without_estimates(work(solve), error)
    except ModelError as error:
        raise failure_of(model, error) from None


def _sampled(plan: Plan, fits: Sequence[Fit], goes_on: bool) -> list[Fit]:
    """One model, or the several of a mixture."""
    requests = [plan.request(fit.model) for fit in fits]
    work = partial(with_posterior, fits, requests, plan.cohort, plan.settings.draws)
    try:
        if refused := [fit.model.name for fit in fits if fit.refusal]:
            reason = ModelError("bound", f"{refused[0]}, of the same mixture, has no estimates")
            return [fit if fit.refusal else without_estimates(fit, reason) for fit in fits]
        if len(fits) > 1:
            return work()
        inputs = [_inputs(plan), fits[0].to_json() | {"name": None}, plan.settings.draws]
        return [recalled(fits[0].model, plan.task.layout, plan.fitting, inputs, lambda: work()[0])]
    except ModelError as error:
        if goes_on and error.kind in ("convergence", "timeout"):
            return [without_estimates(fit, error) for fit in fits]
        names = " and ".join(fit.model.name for fit in fits)
        what = "model" if len(fits) == 1 else "mixture of"
        raise CogsmithError(f"The {what} {names} failed: {error}.") from None


def _reference(plan: Plan) -> Fit:
    layout = plan.task.layout

    def work() -> Fit:
        return reference_fit(plan.cohort, layout, plan.folds, plan.blocks, plan.fitting.seed)

    return recalled(Model(GRU, ""), layout, plan.fitting, _inputs(plan), work)


def _inputs(plan: Plan) -> list[object]:
    cohort = plan.cohort
    sittings = [(x.person, x.level, x.trials.to_json()) for x in cohort.sittings]
    described = repr((cohort.design.columns, cohort.factors))
    return [sittings, cohort.design.values.tolist(), described, bool(plan.folds), plan.blocks]
