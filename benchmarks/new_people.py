"""How well a default search predicts new people, with the search inside the folds.

Only people outside the test split take part.
"""

import math
import sys
import tempfile
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.measuring import finish, report
from cogsmith import fetch_data
from cogsmith.executor import parallel_map
from cogsmith.fits.held_out import N_FOLDS, Fold, folds_of
from cogsmith.fits.people import FitSettings
from cogsmith.fits.population import Request, solve
from cogsmith.llm.interface import LLMSettings
from cogsmith.models.catalog import literature_models
from cogsmith.models.contract import Model
from cogsmith.search.record import Search
from cogsmith.search.run import search_to_folder
from cogsmith.search.settings import SearchSettings
from cogsmith.search.subject import task_subject
from cogsmith.tasks.cohort import plain_cohort
from cogsmith.tasks.layout import Trials
from cogsmith.tasks.task import Task, built_in_tasks, load_task

FITTING = FitSettings()


@dataclass(frozen=True)
class Leads:
    """The winners', in standard errors of the paired differences over people."""

    over_literature: float
    over_library: float


def scores_of(task: Task, search: Search, fold: Fold) -> list[list[float]]:
    """Each new person's log p, under the winner, the literature's model and the library's pick."""
    alone = search.candidate(search.explanation.arms[0]["model"])
    sources = [search.chosen.source, literature_models(task)[0].source, alone.source]

    def scores(source: str) -> list[float]:
        request = Request(Model("model", source), task.layout, FITTING)
        return solve(request, *fold, scores_people=False).others.log_evidence

    distinct = list(dict.fromkeys(sources))
    found = dict(zip(distinct, parallel_map(scores, distinct), strict=True))
    return [found[source] for source in sources]


def leads_in(task: Task, people: list[Trials], scores: np.ndarray) -> Leads:
    chances = np.exp(scores.sum(axis=1) / sum(x.n_scored(task.layout) for x in people))
    gaps = scores[0] - scores[1:]
    errors = gaps.std(axis=1, ddof=1) / math.sqrt(len(people))
    print(f"{task.name}, {len(people)} people: winners {chances[0]:.4f}", end="")
    for index, name in enumerate(("literature", "library alone")):
        gain = f"gain in log p {gaps[index].mean():.2f} (SE {errors[index]:.2f})"
        print(f"; {name} {chances[1 + index]:.4f}, {gain}", end="")
    print(flush=True)
    return Leads(*(gaps.mean(axis=1) / np.maximum(errors, 1e-9)))


def leads_on(task: Task, n_folds: int = N_FOLDS) -> Leads:
    people = [*task.participants("prompt"), *task.participants("validation")]
    settings, no_llm = SearchSettings(library=True), LLMSettings(backend="none")
    parts = []
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for number, fold in enumerate(folds_of(plain_cohort(people), FITTING.seed, n_folds), 1):
            subject = task_subject(task, [sitting.trials for sitting in fold[0].sittings])
            search = search_to_folder(subject, Path(str(number)), settings, no_llm, FITTING)
            print(f"  {task.name}, fold {number}: {search.chosen.job or search.chosen.name}")
            parts.append(scores_of(task, search, fold))
    return leads_in(task, people, np.hstack(parts))


def report_leads(leads: list[Leads], fewest_better: int) -> None:
    report(
        "Tasks better than the literature by two SEs",
        sum(x.over_literature > 2 for x in leads),
        fewest_better,
    )
    report(
        "Tasks worse than the literature by an SE",
        sum(x.over_literature < -1 for x in leads),
        at_most=0,
    )
    report(
        "Tasks worse than the library alone by an SE",
        sum(x.over_library < -1 for x in leads),
        at_most=0,
    )


if __name__ == "__main__":
    fetch_data()
    report_leads([leads_on(load_task(name)) for name in sys.argv[1:] or built_in_tasks()], 2)
    finish()
