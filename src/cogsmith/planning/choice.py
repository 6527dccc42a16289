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
    values: Mapping[str, Sequence[float]]  # of each varied column, in each phase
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
    choice = Choice(best.name, candidates.values(point), aim.pinned, _gain(aim, best), listed)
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
    """Over the better baseline, in rounds of people whom the search never saw."""
    candidates, settings = aim.study.candidates, aim.study.settings
    rng = np.random.default_rng(aim.study.fitting.seed)
    n_files = len(candidates.schedules)
    count = n_files if n_files <= _FEW_FILES and not settings.ranges else 2
    # Stimuli that change in every trial may do better than any few that are repeated.
    restless = replace(candidates, settings=settings.model_copy(update={"phases": best.n_trials}))
    jobs = []
    for number in range(settings.n_batches):
        rivals = [("random", x) for x in candidates.at_random(count, rng)]
        rivals += [
            ("random trials", x) for x in restless.at_random(int(bool(settings.ranges)), rng)
        ]
        jobs += [(kind, number, x, f"{kind} {number} {i}") for i, (kind, x) in enumerate(rivals)]
        jobs.append(("chosen", number, best, f"plan {number}"))  # the plan's own people
    done = parallel_map(lambda job: aim.judged(*job[2:]), jobs)
    found = pd.DataFrame(list(progress("judging", done, len(jobs), unit="batch", leave=False)))
    rounds = found.groupby([[x[0] for x in jobs], [x[1] for x in jobs]], sort=False).mean()
    rows = []
    for n, scores in rounds.items():
        means = scores.groupby(level=0, sort=False).mean()
        gains = scores["chosen"] - scores[means.drop("chosen").idxmax()]
        rows.append({"people": n, **means, **studies.mean_of(gains.to_numpy()).cells("gain", -1)})
    return pd.DataFrame(rows)
