"""Scores a model on people or blocks that had no part in its fit."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from cogsmith.errors import CogsmithError
from cogsmith.executor import parallel_map
from cogsmith.fits.population import Request, Solved, Solver, error_of, solve
from cogsmith.fits.result import Fit
from cogsmith.storage import fingerprint
from cogsmith.tasks.cohort import Cohort, scoring_blocks
from cogsmith.tasks.layout import Layout

N_FOLDS = 5

Fold = tuple[Cohort, Cohort]  # those who are fitted, and those who are scored


def folds_of(cohort: Cohort, seed: int, count: int = N_FOLDS) -> list[Fold]:
    owners = {x.person: x.trials.person or x.person for x in cohort.sittings}
    if len(set(owners.values())) < 2:
        raise CogsmithError("Holding people out takes at least 2 participants.")
    drawn = sorted(set(owners.values()), key=lambda name: fingerprint(seed, "fold", name))
    held = [set(drawn[start::count]) for start in range(min(count, len(drawn)))]
    held = [{name for name in owners if owners[name] in people} for people in held]
    return [(cohort.only(set(owners) - ids), cohort.only(ids)) for ids in held]


def with_new_people(fit: Fit, request: Request, folds: Sequence[Fold], solver: Solver) -> Fit:
    """Each person's evidence under a population that was fitted to others, and then frozen."""
    done = parallel_map(lambda fold: solver(request, *fold).others, folds, request.settings.workers)
    answers = [scores for scores in done if scores]
    found = {
        name: score
        for (_, held), scores in zip(folds, answers, strict=True)
        for name, score in zip(held.ids, scores.log_evidence, strict=True)
    }
    people = tuple(replace(x, log_new_person=found[x.id]) for x in fit.participants)
    error = error_of(*(scores.errors + scores.moves for scores in answers))
    return _with_error(replace(fit, participants=people), "new_person", error)


def _with_error(fit: Fit, measure: str, error: float) -> Fit:
    assert fit.population
    errors = fit.population.errors | {measure: error}
    return replace(fit, population=replace(fit.population, errors=errors))


def quick_solver(request: Request, fitted: Cohort, held: Cohort | None) -> Solved:
    """It keeps the bounds as they are, and scores only those who are held out."""
    return solve(request, fitted, held, scores_people=False)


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


def with_new_blocks(
    fit: Fit, request: Request, cohort: Cohort, numbers: Collection[int], solver: Solver
) -> Fit:
    """p(these blocks | the person's others) is the evidence of all over that of the others, both
    under the population that the others gave."""
    solved = solver(request, scoring_blocks(cohort, request.layout, numbers, held=False), cohort)
    rest, whole = solved.people, solved.others
    assert rest
    assert whole
    counts = choices_in_blocks(cohort, request.layout.only(fit.responses), numbers)
    gains = np.subtract(whole.log_evidence, rest.log_evidence).tolist()
    people = tuple(
        replace(person, log_new_blocks=gain if count else 0.0, n_in_new_blocks=count)
        for person, gain, count in zip(fit.participants, gains, counts, strict=True)
    )
    error = error_of(rest.errors, whole.errors, np.subtract(whole.moves, rest.moves).tolist())
    return _with_error(replace(fit, participants=people), "new_blocks", error)
