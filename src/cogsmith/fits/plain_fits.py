"""Each person's own best fit, as `fit` gives it unless asked for more."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

from cogsmith.console import say
from cogsmith.errors import CogsmithError
from cogsmith.fits.bounds import fit_within_room, solve_within_room, widenings
from cogsmith.fits.cache import recalled
from cogsmith.fits.people import FitSettings
from cogsmith.fits.population import Request, with_scores
from cogsmith.fits.result import FEWEST_IN_POPULATION, Fit
from cogsmith.models import contract
from cogsmith.models.contract import Model, ModelError
from cogsmith.tasks.cohort import plain_cohort
from cogsmith.tasks.layout import Layout, Trials


def plain_fit(
    model: Model,
    layout: Layout,
    people: Sequence[Trials],
    settings: FitSettings,
    unstated: Collection[str],
) -> Fit:
    """The bounds of the `unstated` parameters are only defaults, and may be widened."""
    request = Request(model, layout, settings)
    fit = fit_within_room(request, people, unstated)
    lines = widenings(request.bounds, contract.bounds_of(fit.model.source))
    adding = partial(_with_evidence, request, people)
    has_population = len(people) >= FEWEST_IN_POPULATION
    return replace(fit, notes=(*fit.notes, *lines), add_evidence=adding if has_population else None)


def _with_evidence(request: Request, people: Sequence[Trials], fit: Fit) -> Fit:
    """It is the evidence of a population fit, which widens bounds for itself."""
    cohort = plain_cohort(people)

    def work() -> Fit:
        if not fit.compiled:
            say(
                f"{fit.model.name} runs interpreted, so its evidence takes many times as long as "
                f"its fit. To be quick, rewrite what Numba cannot type: {fit.why_interpreted}."
            )
        solved = solve_within_room(request, cohort)
        lines = [f"for its evidence, {x}" for x in widenings(request.bounds, solved.request.bounds)]
        return with_scores(
            replace(fit, notes=(*fit.notes, *lines), add_evidence=None), solved, cohort
        )

    inputs = [[person.to_json() for person in people], fit.to_json() | {"name": None}]
    model = replace(request.model, name=fit.model.name)
    try:
        return recalled(model, request.layout, request.settings, inputs, work)
    except ModelError as error:
        raise CogsmithError(
            f"The model {model.name} has no evidence to be compared by: {error}. Or compare by "
            "BIC, with --metric bic."
        ) from None
