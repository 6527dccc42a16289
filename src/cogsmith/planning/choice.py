"""Chooses the schedule that best tells the models apart, or pins a parameter down."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cogsmith.console import progress
from cogsmith.errors import CogsmithError
from cogsmith.executor import parallel_map
from cogsmith.planning import studies
from cogsmith.planning.arguments import Study
from cogsmith.planning.batches import Batch, Simulator
from cogsmith.planning.candidates import best_point
from cogsmith.planning.schedules import Schedule, trial_list
from cogsmith.planning.settings import BATCH
from cogsmith.planning.stand_ins import stand_in_task
from cogsmith.tasks.task import Task

_FEW_FILES = 4  # so few are all in each round of the baseline


@dataclass(frozen=True)
class Choice:
    name: str
    spans: Mapping[str, Sequence[Sequence[float]]]  # of each varied column, in each phase
    pinned: Sequence[str]  # with none, it is to tell the models apart
    gain: pd.DataFrame
    trial_list: pd.DataFrame


@dataclass(frozen=True)
class _Aim:
    study: Study  # with only the models that matter to it
    pinned: Sequence[str]

    def task(self, schedule: Schedule) -> Task:
        return stand_in_task(self.study.task.spec, self.study.task.folder, schedule)

    def batches(self, schedule: Schedule, size: int, name: str) -> list[Batch]:
        """One from each model."""
        study = self.study
        simulator = Simulator(self.task(schedule), study.models, study.fitting)
        longest = study.settings.trials[-1:]
        return [simulator.batches(source, size, name, longest)[0] for source in study.sources]

    def recovered(self, batch: Batch) -> float:
        is_pinned = np.isin(list(self.study.sources[0].expected.normals), self.pinned)
        return float(np.nan_to_num(studies.recovery(batch)[is_pinned]).mean())

    def merit(self, schedule: Schedule) -> float:
        """Every try has the same simulated people. A few files can each have more of them."""
        size = BATCH // 2 if self.study.settings.ranges else 2 * BATCH
        batches, sources = self.batches(schedule, size, "search"), self.study.sources
        if self.pinned:
            return self.recovered(batches[0])
        return float(np.mean([studies.separation(x, sources, i) for i, x in enumerate(batches)]))

    def judged(self, schedule: Schedule, name: str) -> dict[int, float]:
        """By the number of people, where 1 is a person alone."""
        batches = self.batches(schedule, BATCH, name)
        if self.pinned:
            return {1: self.recovered(batches[0])}
        settings, sources = self.study.settings, self.study.sources
        each = [
            {1: studies.identified_alone(batch, place)}
            | {
                n: studies.identified_in(batch, sources, place, n * settings.n_groups)
                for n in settings.people
            }
            for place, batch in enumerate(batches)
        ]
        return dict(pd.DataFrame(each).mean())


def with_best_schedule(study: Study) -> tuple[Study, Choice]:
    aim, candidates = _aim_of(study), study.candidates
    point = best_point(candidates, aim.merit, study.fitting.seed)
    best = candidates.at(point)
    listed = trial_list(study.task.spec, best)
    choice = Choice(best.name, candidates.spans(point), aim.pinned, _gain(aim, best), listed)
    return replace(study, task=aim.task(best)), choice


def _aim_of(study: Study) -> _Aim:
    settings = study.settings
    if len(study.sources) > 1 and not settings.pin:
        return _Aim(study, [])
    wanted = [settings.pin] if settings.pin else list(settings.effect)
    source = next(x for x in study.sources if set(wanted) <= set(x.expected.normals))
    normals = source.expected.normals
    if not (names := [name for name in wanted or normals if normals[name].sd]):
        raise CogsmithError(f"{settings.pin} is the same for everyone, so give it an SD to pin it.")
    return _Aim(replace(study, sources=[source]), names)


def _gain(aim: _Aim, best: Schedule) -> pd.DataFrame:
    """In rounds of people whom the search never saw. Those on the best are the plan's own."""
    candidates, rounds = aim.study.candidates, range(aim.study.settings.n_batches)
    rng = np.random.default_rng(aim.study.fitting.seed + 1)
    n_files = len(candidates.schedules)
    count = n_files if n_files <= _FEW_FILES and not candidates.settings.ranges else 2
    jobs = [("chosen", number, best, f"plan {number}") for number in rounds]
    for number in rounds:
        drawn = enumerate(candidates.at_random(count, rng))
        jobs += [("random", number, x, f"random {number} {place}") for place, x in drawn]
    done = parallel_map(lambda job: aim.judged(*job[2:]), jobs)
    found = pd.DataFrame(list(progress("judging", done, len(jobs), unit="batch", leave=False)))
    means = found.groupby([[job[0] for job in jobs], [job[1] for job in jobs]]).mean()
    before, after = means.loc["random"], means.loc["chosen"]
    return pd.DataFrame(
        {"people": n, "random": before[n].mean(), "chosen": after[n].mean()}
        | studies.mean_of((after[n] - before[n]).to_numpy()).cells("gain", -1)
        for n in found
    )
