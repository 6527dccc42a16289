"""Fits a model to a population, in the sandbox: estimates with intervals, and evidence."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from cogsmith.bayes.em import KEPT_DRAWS, MOST_POOLED, MOST_ROUNDS
from cogsmith.bayes.prior import Prior, Shape
from cogsmith.bayes.reweighting import n_terms
from cogsmith.executor import compute
from cogsmith.inference import effects
from cogsmith.inference.effects import Estimated
from cogsmith.inference.fits import Fit, ParticipantFit, Population
from cogsmith.inference.fitting import FitSettings, fit_model
from cogsmith.models import contract
from cogsmith.models.contract import Model
from cogsmith.models.sandbox.client import run_in_sandbox
from cogsmith.storage import seed_from
from cogsmith.tasks.cohort import Cohort, Sitting, key_of
from cogsmith.tasks.layout import Layout

POOR_ERROR = 0.15  # of one person's log evidence
_FEW_PEOPLE = 10
_NATURAL_BOUNDS = {-1, 0, 1}  # of rates, weights and signs
_NEAR_BOUND = 0.1  # as a share of the range
_CROWD = 0.25  # of the participants


@dataclass(frozen=True)
class Request:
    """All that a population fit needs besides its people."""

    model: Model
    layout: Layout
    settings: FitSettings
    shared: Collection[str] = ()  # those of other models are ignored
    keeps_draws: bool = False  # a search's records would be mostly draws

    @property
    def shared_names(self) -> list[str]:
        return [name for name in contract.bounds_of(self.model.source) if name in self.shared]

    def shape(self, cohort: Cohort) -> Shape:
        n_shared = len(self.shared_names)
        n_varying = len(contract.bounds_of(self.model.source)) - n_shared
        return Shape(n_varying, len(cohort.levels), cohort.design.shape[1], n_shared)


def fit_population(request: Request, cohort: Cohort) -> Fit:
    """BIC and AIC are still those of each person's own best fit."""
    separate = separate_fit(request, cohort)
    answer = run_population(request, cohort)
    bounds = contract.bounds_of(request.model.source)
    prior = Prior(request.shape(cohort), np.array(answer["vector"]))
    covariance = np.reshape(answer["covariance"], (len(prior.vector),) * 2)
    estimated = Estimated(prior, covariance, bounds, request.shared_names, cohort)
    population = Population(
        parameters=effects.parameter_rows(estimated, request.settings.seed),
        effects=effects.effect_rows(estimated),
        trends=effects.trend_rows(estimated),
        reliability=effects.reliability_rows(estimated),
        n_parameters=len(prior.vector),
        converged=answer["converged"],
        n_rounds=answer["n_rounds"],
        shared=request.shared_names,
        vector=answer["vector"],
    )
    sittings = cohort.by_person()
    people = tuple(
        _with_posterior(person, sittings[person.id], posterior, estimated, population)
        for person, posterior in zip(separate.participants, answer["people"], strict=True)
    )
    if not request.keeps_draws:
        people = tuple(replace(person, draws=None) for person in people)
    notes = list(separate.notes)
    notes += doubts(answer["converged"], [posterior["error"] for posterior in answer["people"]])
    notes += _crowded_bounds(people, bounds)
    if len(people) < _FEW_PEOPLE and prior.shape.n_varying:
        notes.append(f"with a sample of {len(people)}, the population leans on its weak priors")
    return replace(separate, participants=people, population=population, notes=tuple(notes))


def doubts(converged: bool, errors: Sequence[float]) -> list[str]:
    notes = []
    if not converged:
        notes.append(
            f"EM has not converged in {MOST_ROUNDS} rounds, so the population, its intervals and "
            "its scores are unsure. Fix or share a parameter that the data cannot tell apart"
        )
    if n_poor := sum(error > POOR_ERROR for error in errors):
        notes.append(
            f"sampling is poor for {n_poor} of {len(errors)} participants: their log evidence has "
            f"a Monte Carlo error of up to {max(errors):.2f}, and may be too low. They are kept"
        )
    return notes


def _crowded_bounds(
    people: Sequence[ParticipantFit], bounds: Mapping[str, tuple[float, float]]
) -> list[str]:
    notes = []
    for key, values in pd.DataFrame([person.parameters for person in people]).items():
        low, high = bounds[key.partition("[")[0]]
        for bound in sorted({low, high} - _NATURAL_BOUNDS):
            share = ((values.dropna() - bound).abs() < _NEAR_BOUND * (high - low)).mean()
            if share >= _CROWD:
                notes.append(
                    f"{key} is near its bound of {bound:g} for {share:.0%} of participants, so "
                    "that bound shapes its estimates and effects. Widen it"
                )
    return notes


def run_population(
    request: Request, cohort: Cohort, others: Cohort | None = None, estimates: bool = True
) -> dict[str, Any]:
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
        "seed": settings.seed,
        "estimates": estimates,
        "people": _as_json(cohort, settings.seed),
        "others": _as_json(others, settings.seed) if others else [],
    }
    sittings = [*cohort.sittings, *(others.sittings if others else ())]
    seconds = settings.seconds + settings.seconds_per_participant * len(sittings)
    # The draws, twice while they are pooled, and the trials are not the model's doing.
    n_bytes = 16 * (2 + n_terms(shape)) * MOST_POOLED * len(cohort.ids)
    n_bytes += 64 * sum(sitting.trials.rows.size for sitting in sittings)
    return compute(run_in_sandbox, job, seconds, settings.megabytes + (n_bytes >> 20))


def _as_json(cohort: Cohort, seed: int) -> list[dict[str, Any]]:
    people = []
    for (name, sittings), row in zip(cohort.by_person().items(), cohort.design, strict=True):
        trials = {sitting.level: sitting.trials.to_json() for sitting in sittings}
        levels = [trials.get(level) for level in cohort.levels]
        people.append({"levels": levels, "design": row.tolist(), "seed": seed_from(seed, name)})
    return people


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
        people.append(ParticipantFit(name, n_choices, sum(part.nll for _, part in parts), point))
    return replace(fit, participants=tuple(people))


def _with_posterior(
    person: ParticipantFit,
    sittings: Sequence[Sitting],
    posterior: dict[str, Any],
    estimated: Estimated,
    population: Population,
) -> ParticipantFit:
    shares = np.array([posterior["mean"], posterior["low"], posterior["high"], *posterior["draws"]])
    keys = [key_of(name, level) for name, level in estimated.logits]
    found = dict(zip(keys, estimated.on_own_scale(shares).T.tolist(), strict=True))
    for row in population.parameters:
        if row["parameter"] in population.shared:
            summary = [row["mean"], row["mean_low"], row["mean_high"]]
            found[row["parameter"]] = summary + [row["mean"]] * KEPT_DRAWS
    # A level that the person lacks has a posterior too, but it is no estimate of theirs.
    wanted = [
        name if name in population.shared else sitting.key(name)
        for name in estimated.bounds
        for sitting in sittings
    ]
    return replace(
        person,
        parameters={key: found[key][0] for key in wanted},
        intervals={key: found[key][1:3] for key in wanted},
        draws={key: found[key][3:] for key in wanted},
        maximum_likelihood=person.parameters,
        log_evidence=posterior["log_evidence"],
        evidence_error=posterior["error"],
    )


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
