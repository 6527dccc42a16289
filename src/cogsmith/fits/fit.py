"""The one way to a fit: for the commands, the Python API, the search and the stages."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from cogsmith.console import progress, say
from cogsmith.errors import CogsmithError
from cogsmith.executor import parallel_map
from cogsmith.fits import held_out
from cogsmith.fits.bounds import fit_within_room, solve_within_room, widenings
from cogsmith.fits.cache import recalled
from cogsmith.fits.gru.reference import GRU, reference_fit
from cogsmith.fits.likelihood import bind
from cogsmith.fits.people import fit_likelihood, fit_model
from cogsmith.fits.plan import Plan, check_models
from cogsmith.fits.population import fit_evidence, solve, with_scores
from cogsmith.fits.posterior import with_posterior, without_estimates
from cogsmith.fits.result import Fit, Fits
from cogsmith.fits.scores import FEWEST_IN_POPULATION
from cogsmith.models import plain_code
from cogsmith.models.contract import Model, ModelError, failure_of


def fit(model: Model, plan: Plan, near: Mapping[str, float] | None = None) -> Fit:
    """One model's estimates and scores, without a posterior. Raises ModelError.

    Where each person is fitted alone, a point that is `near` the best replaces the starts.
    """
    request = plan.request(model)
    movable = plan.movable.get(model, ())

    def work() -> Fit:
        if plan.has_population:
            return _in_population(model, plan)
        if near:
            return fit_model(model, plan.layout, plan.people, plan.fitting, near)
        return fit_within_room(request, plan.cohort, movable)

    inputs = [model.source, plan.key, request.shared_names, sorted(movable), near]
    return _named(recalled(inputs, work), model)


def fit_all(models: Sequence[Model], plan: Plan, goes_on: bool = False) -> Fits:
    """As a user asks for them: a population gets its posterior, and a failure names its model.
    If it `goes_on`, a model whose posterior is refused keeps its scores, and says why."""
    if not plan.has_population:
        shown = progress("fitting", models, unit="model", leave=False)
        return Fits(replace(_alone(model, plan), plan=plan) for model in shown)
    check_models(plan, models)
    plans = [plan]
    if plan.wider:
        plans.append(replace(plan, cohort=plan.wider, folds=(), blocks=()))
    jobs = [(model, one) for one in plans for model in models]
    done = parallel_map(lambda job: _scored(*job, goes_on), jobs, plan.fitting.workers)
    scored = iter(list(progress("fitting", done, len(jobs), unit="model", leave=False)))
    samples = []
    for one in plans:
        fits = [next(scored) for _ in models]
        groups = [fits] if plan.settings.mixture else [[x] for x in fits]
        wanted = groups if plan.settings.sample_rivals else groups[:1]
        sampled = [x for group in wanted for x in _sampled(group, one, goes_on)]
        samples.append([replace(x, plan=one) for x in sampled + fits[len(sampled) :]])
    if plan.settings.gru:
        samples[0].append(fit_reference(plan))
    return Fits(*samples)


def fit_reference(plan: Plan) -> Fit:
    """The GRU's row, on whatever the plan holds out."""
    given = (plan.cohort, plan.layout, plan.folds, plan.blocks, plan.fitting.seed)
    return recalled([GRU, plan.key], partial(reference_fit, *given))


def _named(found: Fit, model: Model) -> Fit:
    """One that was recalled may have had another name. Its source may have wider bounds."""
    return replace(found, model=replace(found.model, name=model.name))


def _in_population(model: Model, plan: Plan) -> Fit:
    request = plan.request(model)
    solver = solve_within_room if plan.widens else solve
    found = fit_evidence(request, plan.cohort, solver)
    # Each fold widens bounds for itself, so that no one who is held out has a say in them.
    if plan.folds:
        of_folds = solver if plan.widens else held_out.quick_solver
        found = held_out.with_new_people(found, request, plan.folds, of_folds)
    if plan.blocks:
        found = held_out.with_new_blocks(found, request, plan.cohort, plan.blocks, solver)
    return found


def _alone(model: Model, plan: Plan) -> Fit:
    try:
        if plain_code.is_plain(model.source):
            return fit_likelihood(bind(model, plan.task, plan.columns), plan.people, plan.fitting)
        found = fit(model, plan)
    except ModelError as error:
        raise failure_of(model, error) from None
    if len(plan.people) < FEWEST_IN_POPULATION:
        return found
    return replace(found, add_evidence=partial(_with_evidence, model, plan))


def _with_evidence(model: Model, plan: Plan, alone: Fit) -> Fit:
    """It is the evidence of a population fit, which widens bounds for itself."""
    request = plan.request(model)

    def work() -> Fit:
        if not alone.compiled:
            say(
                f"{model.name} runs interpreted, so its evidence takes many times as long as its "
                f"fit. To be quick, rewrite what Numba cannot type: {alone.why_interpreted}."
            )
        solved = solve_within_room(request, plan.cohort)
        lines = [f"for its evidence, {x}" for x in widenings(request.bounds, solved.request.bounds)]
        return with_scores(replace(alone, notes=(*alone.notes, *lines)), solved, plan.cohort)

    try:
        found = recalled([model.source, plan.key, alone.to_json() | {"name": None}], work)
    except ModelError as error:
        raise CogsmithError(
            f"The model {model.name} has no evidence to be compared by: {error}. Or compare by "
            "BIC, with --metric bic."
        ) from None
    return replace(_named(found, alone.model), plan=plan, add_evidence=None)


def _scored(model: Model, plan: Plan, goes_on: bool) -> Fit:
    try:
        try:
            return fit(model, plan)
        except ModelError as error:
            if not (goes_on and error.kind == "bound"):
                raise
            return without_estimates(fit(model, replace(plan, widens=False)), error)
    except ModelError as error:
        raise failure_of(model, error) from None


def _sampled(fits: Sequence[Fit], plan: Plan, goes_on: bool) -> list[Fit]:
    """One model, or the several of a mixture."""
    if refused := [x.model.name for x in fits if x.refusal]:
        reason = ModelError("bound", f"{refused[0]}, of the same mixture, has no estimates")
        return [x if x.refusal else without_estimates(x, reason) for x in fits]
    requests = [plan.request(x.model) for x in fits]
    work = partial(with_posterior, fits, requests, plan.cohort, plan.settings.draws)
    try:
        if len(fits) > 1:
            return work()
        inputs = [plan.key, fits[0].to_json() | {"name": None}, plan.settings.draws]
        return [_named(recalled(inputs, lambda: work()[0]), fits[0].model)]
    except ModelError as error:
        if goes_on and error.kind in ("convergence", "timeout"):
            return [without_estimates(x, error) for x in fits]
        names = " and ".join(x.model.name for x in fits)
        what = "model" if len(fits) == 1 else "mixture of"
        raise CogsmithError(f"The {what} {names} failed: {error}.") from None
