"""Scores a model by its evidence in a population, in the sandbox."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from cogsmith.engine.bayes.em import Scores, bytes_per_person
from cogsmith.engine.bayes.prior import Prior, Shape, share_of_range
from cogsmith.engine.sandbox.client import run_in_sandbox
from cogsmith.executor import compute
from cogsmith.fits.people import FitSettings, fit_model
from cogsmith.fits.result import Fit, ParticipantFit, Population
from cogsmith.models import contract
from cogsmith.models.contract import Bounds, Model, ModelError
from cogsmith.storage import seed_from
from cogsmith.tasks.cohort import Cohort
from cogsmith.tasks.layout import Floats, Layout

_WORST_ERROR = 1.0  # of the mean log evidence; beyond it there is no score


@dataclass(frozen=True)
class Request:
    """All that a population fit needs besides its people."""

    model: Model
    layout: Layout
    settings: FitSettings
    shared: Collection[str] = ()  # those of other models are ignored

    @property
    def bounds(self) -> Bounds:
        return contract.bounds_of(self.model.source)

    @property
    def shared_names(self) -> list[str]:
        return [name for name in self.bounds if name in self.shared]

    @property
    def varying_names(self) -> list[str]:
        return [name for name in self.bounds if name not in self.shared]

    def shape(self, cohort: Cohort) -> Shape:
        columns, varying = cohort.design.columns, self.varying_names
        held = np.flatnonzero([[not x.is_for(name) for name in varying] for x in columns])
        sizes = (len(varying), len(cohort.levels), len(columns), len(self.shared_names))
        return Shape(*sizes, held.tolist())


@dataclass(frozen=True)
class Solved:
    """What EM found."""

    request: Request
    vector: list[float]
    n_rounds: int
    shortfall: float  # as in `engine.bayes.em.Solution`
    people: Scores | None
    others: Scores | None

    def typical(self, cohort: Cohort) -> dict[str, Any]:
        """The logits' coefficients, and their covariance by parameter and then level."""
        request = self.request
        prior = Prior(request.shape(cohort), np.array(self.vector))
        varies = ~np.isin(list(request.bounds), request.shared_names)
        coefficients = np.zeros((prior.shape.n_columns, len(varies)))
        coefficients[:, varies], coefficients[0, ~varies] = prior.coefficients, prior.shared
        places = varies.repeat(prior.shape.n_levels)
        covariance = np.zeros((len(places), len(places)))
        covariance[np.ix_(places, places)] = prior.covariance
        return {"coefficients": coefficients.tolist(), "covariance": covariance.tolist()}

    def shares(self, cohort: Cohort) -> Floats:
        """Each person's estimates as shares of their ranges: (people, parameters, levels)."""
        assert self.people
        request = self.request
        shape = request.shape(cohort)
        is_shared = np.isin(list(request.bounds), request.shared_names)
        found = np.empty((len(cohort.ids), len(is_shared), shape.n_levels))
        found[:, ~is_shared] = np.reshape(self.people.means, (len(found), -1, shape.n_levels))
        found[:, is_shared] = share_of_range(shape.parts(np.array(self.vector))[3])[:, None]
        return found


Solver = Callable[[Request, Cohort, Cohort | None], Solved]  # as `solve`


def error_of(*parts: Sequence[float]) -> float:
    """Of a sum, from those of its independent parts."""
    return math.hypot(*(error for part in parts for error in part))


def with_scores(separate: Fit, solved: Solved, cohort: Cohort) -> Fit:
    """Each person's own best fit, with their evidence."""
    request, scores = solved.request, solved.people
    assert scores
    errors = {"evidence": error_of(scores.errors, scores.moves, [solved.shortfall])}
    n_fitted = request.shape(cohort).n_fitted
    population = Population(n_fitted, solved.n_rounds, request.shared_names, [], errors=errors)
    parts = zip(separate.participants, scores.log_evidence, scores.errors, strict=True)
    people = tuple(
        replace(person, log_evidence=log_evidence, evidence_error=error)
        for person, log_evidence, error in parts
    )
    return replace(separate, participants=people, population=population)


def on_own_scale(request: Request, shares: Floats) -> Floats:
    """Its last two axes are the parameters and the levels."""
    low, high = np.reshape([*request.bounds.values()], (-1, 2, 1)).transpose(1, 0, 2)
    return np.asarray(low.astype(shares.dtype) + (high - low).astype(shares.dtype) * shares)


def by_key(request: Request, cohort: Cohort, values: Floats) -> list[dict[str, Any]]:
    """From (people, parameters, levels, ...). Levels that someone lacks are left out."""
    levels, shared, names = cohort.levels, request.shared_names, list(request.bounds)
    return [
        {
            name if name in shared else x.key(name): own[index, levels.index(x.level)].tolist()
            for index, name in enumerate(names)
            for x in sittings
        }
        for own, sittings in zip(values, cohort.by_person().values(), strict=True)
    ]


def solve(
    request: Request, cohort: Cohort, others: Cohort | None = None, scores_people: bool = True
) -> Solved:
    """One job, as everyone's fit depends on everyone else's. `others` are only scored."""
    settings = request.settings
    contract.check(request.model.source, request.layout)
    shape = request.shape(cohort)
    job = {
        "kind": "population",
        "source": request.model.source,
        "layout": request.layout.to_json(),
        "shape": asdict(shape),
        "shared": request.shared_names,
        "scores_people": scores_people,
        "people": _as_json(cohort, settings.seed),
        "others": _as_json(others, settings.seed) if others else [],
    }
    sittings = [*cohort.sittings, *(others.sittings if others else ())]
    seconds = settings.seconds_for(len(sittings))
    # The draws and the trials are not the model's doing.
    n_bytes = bytes_per_person(shape) * len(cohort.ids)
    n_bytes += 64 * sum(sitting.trials.rows.size for sitting in sittings)
    answer = compute(run_in_sandbox, job, seconds, settings.megabytes + (n_bytes >> 20))
    scores = [Scores(**answer[name]) if name in answer else None for name in ("people", "others")]
    solved = Solved(request, answer["vector"], answer["n_rounds"], answer["shortfall"], *scores)
    errors = [error_of(x.errors) / len(x.errors) for x in scores if x]
    if (worst := max([solved.shortfall / len(cohort.ids), *errors])) > _WORST_ERROR:
        raise ModelError(
            "convergence",
            f"its evidence has not settled in {solved.n_rounds} rounds, and may "
            f"be {2 * worst:.1f} out. Fix or share a parameter that the data cannot tell apart",
        )
    return solved


def fit_evidence(request: Request, cohort: Cohort, solver: Solver = solve) -> Fit:
    """Each person's evidence and rough estimates. Intervals and effects need the posterior.
    BIC and AIC are still those of each person's own best fit."""
    stated, solved = request.bounds, solver(request, cohort, None)
    request = solved.request
    fit = with_scores(separate_fit(request, cohort), solved, cohort)
    assert fit.population
    widened = {name: list(x) for name, x in stated.items() if x != request.bounds[name]}
    typical = solved.typical(cohort)
    population = replace(fit.population, vector=solved.vector, typical=typical, widened=widened)
    estimates = by_key(request, cohort, on_own_scale(request, solved.shares(cohort)))
    people = tuple(
        replace(person, parameters=point, maximum_likelihood=person.parameters)
        for person, point in zip(fit.participants, estimates, strict=True)
    )
    return replace(fit, participants=people, population=population)


def trials_by_level(cohort: Cohort) -> list[list[dict[str, Any] | None]]:
    people = [{x.level: x.trials.to_json() for x in own} for own in cohort.by_person().values()]
    return [[trials.get(level) for level in cohort.levels] for trials in people]


def _as_json(cohort: Cohort, seed: int) -> list[dict[str, Any]]:
    parts = zip(cohort.ids, trials_by_level(cohort), cohort.design.values, strict=True)
    return [
        {"levels": levels, "design": rows.tolist(), "seed": seed_from(seed, name)}
        for name, levels, rows in parts
    ]


def separate_fit(request: Request, cohort: Cohort) -> Fit:
    """By maximum likelihood, with a person's sittings added up."""
    trials = [sitting.trials for sitting in cohort.sittings]
    fit = fit_model(request.model, request.layout, trials, request.settings)
    by_id = {part.id: part for part in fit.participants}
    people = []
    for name, sittings in cohort.by_person().items():
        parts = [(sitting, by_id[sitting.trials.id]) for sitting in sittings]
        point = {s.key(x): value for s, part in parts for x, value in part.parameters.items()}
        n_choices = sum(part.n_choices for _, part in parts)
        nll = sum(part.nll for _, part in parts)
        people.append(ParticipantFit(name, n_choices, nll, point, person=parts[0][1].person))
    return replace(fit, participants=tuple(people))


def points_of(fit: Fit, cohort: Cohort, draw: int | None = None) -> list[dict[str, float]]:
    """The parameters of each sitting: its estimates, or one of its draws if any were kept."""
    people = {
        person.id: {key: values[draw % len(values)] for key, values in person.draws.items()}
        if person.draws and draw is not None
        else person.parameters
        for person in fit.participants
    }
    names = contract.parameter_names(fit.model.source)
    return [sitting.point(people[sitting.person], names) for sitting in cohort.sittings]
