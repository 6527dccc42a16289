"""Scores a model on people or blocks that had no part in its fit."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from cogsmith.errors import CogsmithError
from cogsmith.executor import parallel_map
from cogsmith.inference.fits import POPULATION_METRICS, Fit, Metric
from cogsmith.inference.fitting import FitSettings, fit_model
from cogsmith.inference.population import Request, doubts, fit_population, run_population
from cogsmith.models.contract import Model
from cogsmith.storage import fingerprint
from cogsmith.tasks.cohort import Cohort, plain_cohort, scoring_blocks
from cogsmith.tasks.layout import Layout, Trials

N_FOLDS = 5

Fold = tuple[Cohort, Cohort]  # those who are fitted, and those who are scored


def folds_of(cohort: Cohort, seed: int) -> list[Fold]:
    if len(cohort.ids) < 2:
        raise CogsmithError("Holding people out takes at least 2 participants.")
    drawn = sorted(cohort.ids, key=lambda name: fingerprint(seed, "fold", name))
    held = [set(drawn[start::N_FOLDS]) for start in range(min(N_FOLDS, len(drawn)))]
    return [(cohort.only(set(drawn) - ids), cohort.only(ids)) for ids in held]


def with_new_people(fit: Fit, request: Request, folds: Sequence[Fold]) -> Fit:
    """Each person's evidence under a population that was fitted to others, and then frozen."""
    answers = list(
        parallel_map(
            lambda fold: run_population(request, *fold, estimates=False),
            folds,
            request.settings.workers,
        )
    )
    scores = {
        name: score
        for (_, held), answer in zip(folds, answers, strict=True)
        for name, score in zip(held.ids, answer["others"], strict=True)
    }
    people = tuple(replace(x, log_new_person=scores[x.id][0]) for x in fit.participants)
    notes = doubts(all(x["converged"] for x in answers), [error for _, error in scores.values()])
    notes = [f"with people held out, {note}" for note in notes]
    return replace(fit, participants=people, notes=(*fit.notes, *notes))


def blocks_to_hold(cohort: Cohort, layout: Layout, numbers: Collection[int]) -> list[int]:
    """With no numbers: every third block, or the second of two."""
    most = max(len(sitting.trials.block_ends) for sitting in cohort.sittings)
    if most < 2:
        raise CogsmithError("No block can be held out, as everyone has only one. Hold out people.")
    chosen = sorted(set(numbers)) or list(range(min(3, most), most + 1, 3))
    if chosen[0] < 1 or chosen[-1] > most or len(chosen) == most:
        raise CogsmithError(f"Blocks count from 1 to {most}, and one must be left to fit.")
    if not sum(choices_in_blocks(cohort, layout, chosen)):
        raise CogsmithError("The blocks to hold out have no scored choice.")
    return chosen


def choices_in_blocks(cohort: Cohort, layout: Layout, numbers: Collection[int]) -> list[int]:
    held = scoring_blocks(cohort, layout, numbers, held=True).by_person()
    return [sum(x.trials.n_scored(layout) for x in sittings) for sittings in held.values()]


def with_new_blocks(fit: Fit, request: Request, cohort: Cohort, numbers: Collection[int]) -> Fit:
    """p(these blocks | the person's others) is the evidence of all over that of the others, both
    under the population that the others gave."""
    fitted = scoring_blocks(cohort, request.layout, numbers, held=False)
    answer = run_population(request, fitted, cohort)
    counts = choices_in_blocks(cohort, request.layout.only(fit.responses), numbers)
    people = []
    errors = []
    parts = zip(fit.participants, answer["people"], answer["others"], counts, strict=True)
    for person, rest, (whole, error), count in parts:
        log_p = whole - rest["log_evidence"] if count else 0.0
        people.append(replace(person, log_new_blocks=log_p, n_in_new_blocks=count))
        errors.append(max(error, rest["error"]))
    notes = [f"with blocks held out, {note}" for note in doubts(answer["converged"], errors)]
    return replace(fit, participants=tuple(people), notes=(*fit.notes, *notes))


def fit_for(
    metric: Metric, model: Model, layout: Layout, people: Sequence[Trials], settings: FitSettings
) -> Fit:
    """The least that gives this score."""
    if metric not in POPULATION_METRICS:
        return fit_model(model, layout, people, settings)
    request = Request(model, layout, settings)
    cohort = plain_cohort(people)
    fit = fit_population(request, cohort)
    if metric == "new_person":
        return with_new_people(fit, request, folds_of(cohort, settings.seed))
    return fit
