"""What a planned study can expect: its power, its recovery, and if it tells its models apart."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import softmax

from cogsmith.console import progress
from cogsmith.errors import CogsmithError
from cogsmith.executor import parallel_map
from cogsmith.fits.result import Row
from cogsmith.planning import studies
from cogsmith.planning.arguments import Study
from cogsmith.planning.batches import Batch, Simulator, Source
from cogsmith.planning.chooser import best_point
from cogsmith.planning.schedules import Schedule, trial_list
from cogsmith.planning.settings import BATCH
from cogsmith.planning.stand_ins import stand_in_task
from cogsmith.planning.studies import Estimate
from cogsmith.tasks.task import Task

Pool = Mapping[tuple[int, int], Sequence[Batch]]  # by the place of a source, and the trials


@dataclass(frozen=True)
class Choice:
    """Of a schedule."""

    name: str
    values: Mapping[str, Sequence[float]]  # of each varied column, in each phase
    pinned: Sequence[str]  # with none, it is to tell the models apart
    gain: pd.DataFrame
    trial_list: pd.DataFrame


@dataclass(frozen=True)
class Forecast:
    study: Study
    power: pd.DataFrame
    needed: pd.DataFrame
    recovery: pd.DataFrame
    identification: pd.DataFrame
    choice: Choice | None


def forecast(study: Study) -> Forecast:
    choice = None
    if study.candidates.are_several:
        study, choice, pool = _with_best_schedule(study)
    else:
        pool = _pool(study, study.settings.trials)
    power, needed = _power(study, pool)
    return Forecast(study, power, needed, _recovery(study, pool), _identified(study, pool), choice)


def _simulator(study: Study, task: Task) -> Simulator:
    return Simulator(task, [x.expected.model for x in study.sources], study.fitting)


def _pool(study: Study, trials: Sequence[int]) -> Pool:
    simulator, places = _simulator(study, study.task), range(len(study.sources))
    jobs = list(product(places, range(-(-study.settings.simulations // BATCH))))

    def work(job: tuple[int, int]) -> list[Batch]:
        return simulator.batches(study.sources[job[0]], BATCH, f"plan {job[1]}", trials)

    done = progress("simulating", parallel_map(work, jobs), len(jobs), unit="batch", leave=False)
    pool: dict[tuple[int, int], list[Batch]] = {key: [] for key in product(places, trials)}
    for (place, _), batches in zip(jobs, done, strict=True):
        for count, batch in zip(trials, batches, strict=True):
            pool[place, count].append(batch)
    return pool


def _power(study: Study, pool: Pool) -> tuple[pd.DataFrame, pd.DataFrame]:
    settings = study.settings
    rows, needed = list[Row](), list[Row]()
    for (place, trials), batches in pool.items():
        source = study.sources[place]
        for name, size in source.effect.items():
            about = {"trials": trials, "parameter": name, "effect": size}
            for n in settings.people:
                found = studies.power(batches, source, name, n, settings.alpha)
                rows.append({"people": n, **about, **found.cells("power")})
            if size:
                least = studies.people_needed(batches, source, name, settings.alpha, settings.power)
                needed.append(about | {"people": least})
    fewest = pd.DataFrame(needed, columns=["trials", "parameter", "effect", "people"])
    return pd.DataFrame(rows), fewest.astype({"people": "Int64"})


def _recovery(study: Study, pool: Pool) -> pd.DataFrame:
    rows = []
    for (place, trials), batches in pool.items():
        expected = study.sources[place].expected
        found = np.transpose([studies.recovery(batch) for batch in batches])
        for name, own in zip(expected.normals, found, strict=True):
            about = {"model": expected.model.name, "parameter": name, "trials": trials}
            rows.append(about | studies.mean_of(own).cells("r", -1))
    return pd.DataFrame(rows)


def _told_apart(study: Study, pool: Pool, place: int, trials: int) -> dict[int, Estimate]:
    """By the number of people, where 1 is a person alone."""
    batches, settings = pool[place, trials], study.settings
    return {1: studies.identified_alone(batches, place)} | {
        n: studies.identified(batches, study.sources, place, n * settings.n_groups)
        for n in settings.people
    }


def _identified(study: Study, pool: Pool) -> pd.DataFrame:
    return pd.DataFrame(
        {"model": study.sources[place].expected.model.name, "trials": trials, "people": n}
        | found.cells("identified")
        for place, trials in (pool if len(study.sources) > 1 else ())
        for n, found in _told_apart(study, pool, place, trials).items()
    )


def _pinned(study: Study) -> tuple[int, list[str]]:
    """The parameters that a schedule is to pin down, and the place of their model."""
    settings, sources = study.settings, study.sources
    if len(sources) > 1 and not settings.pin:
        return 0, []
    wanted = [settings.pin] if settings.pin else list(settings.effect)
    place = next(i for i, x in enumerate(sources) if set(wanted) <= set(x.expected.normals))
    normals = sources[place].expected.normals
    if not (names := [name for name in wanted or normals if normals[name].sd]):
        raise CogsmithError(
            "To choose a schedule, name a rival model, or a parameter that differs between people."
        )
    return place, names


def _recovered(batch: Batch, source: Source, names: Sequence[str]) -> float:
    is_wanted = np.isin(list(source.expected.normals), names)
    return float(np.nan_to_num(studies.recovery(batch)[is_wanted]).mean())


def _with_best_schedule(study: Study) -> tuple[Study, Choice, Pool]:
    """Every try has the same simulated people, and the winner is then judged on others."""
    place, names = _pinned(study)
    longest, spec, sources = study.settings.trials[-1:], study.task.spec, study.sources
    size = BATCH // 2 if study.settings.ranges else 2 * BATCH  # a few files can each have more

    def merit(schedule: Schedule) -> float:
        simulator = _simulator(study, stand_in_task(spec, study.task.folder, schedule))
        if names:
            alone = replace(simulator, models=[sources[place].expected.model])
            [batch] = alone.batches(sources[place], size, "search", longest)
            return _recovered(batch, sources[place], names)
        # The chance that is given to the right model is smoother than the count of its wins.
        batches = [simulator.batches(x, size, "search", longest)[0] for x in sources]
        chances = [softmax(x.log_evidence, axis=1)[:, own] for own, x in enumerate(batches)]
        return float(np.mean(chances))

    def judged(pool: Pool) -> dict[int, Estimate]:
        if names:
            each = [_recovered(x, sources[place], names) for x in pool[place, longest[0]]]
            return {1: studies.mean_of(each)}
        found = [_told_apart(study, pool, own, longest[0]) for own in range(len(sources))]
        return {n: studies.average([x[n] for x in found]) for n in found[0]}

    point = best_point(study.candidates, merit, study.fitting.seed)
    best = study.candidates.at(point)
    chosen = replace(study, task=stand_in_task(spec, study.task.folder, best))
    pool = _pool(chosen, study.settings.trials)
    before, after = judged(_pool(study, longest)), judged(pool)
    gain = pd.DataFrame(
        {"people": n, "random": before[n].value, "chosen": after[n].value}
        | after[n].over(before[n]).cells("gain", -1)
        for n in after
    )
    values = study.candidates.values(point)
    return chosen, Choice(best.name, values, names, gain, trial_list(spec, best)), pool
