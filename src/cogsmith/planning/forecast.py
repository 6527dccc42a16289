"""What a planned study can expect: its power, its recovery, and if it tells its models apart."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from cogsmith.console import progress
from cogsmith.executor import parallel_map
from cogsmith.fits.result import Row
from cogsmith.planning import studies
from cogsmith.planning.arguments import Study
from cogsmith.planning.batches import Batch, Simulator
from cogsmith.planning.choice import Choice, with_best_schedule
from cogsmith.planning.settings import BATCH

Pool = Mapping[tuple[int, int], Sequence[Batch]]  # by the place of a source, and the trials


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
        study, choice = with_best_schedule(study)
    pool = _pool(study)
    power, needed = _power(study, pool)
    return Forecast(study, power, needed, _recovery(study, pool), _identified(study, pool), choice)


def _pool(study: Study) -> Pool:
    trials = study.settings.trials
    simulator, places = (
        Simulator(study.task, study.models, study.fitting),
        range(len(study.sources)),
    )
    jobs = list(product(places, range(study.settings.n_batches)))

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


def _identified(study: Study, pool: Pool) -> pd.DataFrame:
    """A study of 1 is a person alone."""
    settings, sources, rows = study.settings, study.sources, []
    for (place, trials), batches in pool.items() if len(sources) > 1 else ():
        found = {1: studies.mean_of([studies.identified_alone(x, place) for x in batches])}
        for n in settings.people:
            found[n] = studies.identified(batches, sources, place, n * settings.n_groups)
        about = {"model": sources[place].expected.model.name, "trials": trials}
        rows += [about | {"people": n} | x.cells("identified") for n, x in found.items()]
    return pd.DataFrame(rows)
