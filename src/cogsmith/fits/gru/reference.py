"""The GRU's row in a comparison: trained and scored on the same choices as the models."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from cogsmith.console import progress
from cogsmith.executor import compute, in_own_process, parallel_map
from cogsmith.fits.gru.events import Events, events_of
from cogsmith.fits.held_out import Fold
from cogsmith.fits.result import Fit, ParticipantFit
from cogsmith.models.contract import Model
from cogsmith.tasks.cohort import Cohort
from cogsmith.tasks.layout import Floats, Layout

GRU = "GRU"
# With less, it is usually beaten by a model of a few parameters.
_ENOUGH_PEOPLE = 60
_ENOUGH_CHOICES_PER_WEIGHT = 5

_Job = tuple[Sequence[Events], Sequence[Events]]  # what is trained on, and what is scored


def reference_fit(
    cohort: Cohort, layout: Layout, folds: Sequence[Fold], blocks: Collection[int], seed: int
) -> Fit:
    """For the people of `cohort`, each of whom is held out in one of any `folds`."""
    jobs: list[_Job] = [(events_of(a, layout), events_of(b, layout)) for a, b in folds]
    events = events_of(cohort, layout, blocks)
    if blocks:
        jobs.append(([x.taken(np.flatnonzero(~x.is_held)) for x in events if _is_left(x)], events))
    # In a process of its own, on one thread, so that the result does not depend on the cores.
    done = parallel_map(lambda job: compute(in_own_process, _score, job, seed), jobs)
    results = list(progress("training the GRU", done, len(jobs), unit="network", leave=False))
    people = {
        name: ParticipantFit(name, int(person.scored.sum()), math.nan, {})
        for name, person in zip(cohort.ids, events, strict=True)
    }
    for (_, held), (_, scored), (scores, _) in zip(folds, jobs, results, strict=False):
        for name, person, log_p in zip(held.ids, scored, scores, strict=True):
            people[name] = replace(people[name], log_new_person=float(log_p[person.scored].sum()))
    if blocks:
        for name, person, log_p in zip(cohort.ids, events, results[-1][0], strict=True):
            wanted = log_p[person.scored & person.is_held]
            people[name] = replace(
                people[name], log_new_blocks=float(wanted.sum()), n_in_new_blocks=len(wanted)
            )
    notes = _too_few([training for training, _ in jobs], results[0][1])
    return Fit(Model(GRU, ""), tuple(people.values()), True, (), notes=notes, is_reference=True)


def _is_left(person: Events) -> bool:
    return not person.is_held.all()


def _score(job: _Job, seed: int) -> tuple[list[Floats], int]:
    from cogsmith.fits.gru.network import train_and_score

    return train_and_score(*job, seed)


def _too_few(trainings: Sequence[Sequence[Events]], n_weights: int) -> tuple[str, ...]:
    n_people = min(map(len, trainings))
    n_choices = min(sum(int(person.scored.sum()) for person in people) for people in trainings)
    if n_people >= _ENOUGH_PEOPLE and n_choices >= _ENOUGH_CHOICES_PER_WEIGHT * n_weights:
        return ()
    return (
        f"the data are too few for it ({n_choices:,} choices of {n_people} people, for "
        f"{n_weights:,} weights), so it does not show how much is left to explain",
    )
