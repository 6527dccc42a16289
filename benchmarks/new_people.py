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
from cogsmith.search.run import search_to_folder
from cogsmith.search.settings import SearchSettings
from cogsmith.search.subject import task_subject
from cogsmith.tasks.cohort import plain_cohort
from cogsmith.tasks.task import Task, built_in_tasks, load_task

FITTING = FitSettings()


@dataclass(frozen=True)
class Leads:
    """The winners', in standard errors of the paired differences over people."""

    over_literature: float
    over_library: float


def held_out_scores(task: Task, fold: Fold, folder: Path) -> list[list[float]]:
    """Each new person's log p, under the winner, the literature's model and the library's pick."""
    fitted, held = fold
    subject = task_subject(task, [sitting.trials for sitting in fitted.sittings])
    settings, no_llm = SearchSettings(library=True), LLMSettings(backend="none")
    search = search_to_folder(subject, folder, settings, no_llm, FITTING)
    print(f"  {task.name}, fold {folder}: {search.chosen.job or search.chosen.name}", flush=True)
    alone = search.candidate(search.explanation.arms[0]["model"])
    sources = [search.chosen.source, literature_models(task)[0].source, alone.source]

    def scores(source: str) -> list[float]:
        request = Request(Model("model", source), task.layout, FITTING)
        return solve(request, fitted, held, scores_people=False).others.log_evidence

    distinct = list(dict.fromkeys(sources))
    found = dict(zip(distinct, parallel_map(scores, distinct), strict=True))
    return [found[source] for source in sources]


def leads_on(task: Task, n_folds: int = N_FOLDS) -> Leads:
    people = [*task.participants("prompt"), *task.participants("validation")]
    folds = folds_of(plain_cohort(people), FITTING.seed, n_folds)
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        parts = [held_out_scores(task, x, Path(str(i))) for i, x in enumerate(folds, 1)]
    scores = np.hstack(parts)
    chances = np.exp(scores.sum(axis=1) / sum(x.n_scored(task.layout) for x in people))
    gaps = scores[0] - scores[1:]
    errors = gaps.std(axis=1, ddof=1) / math.sqrt(len(people))
    rivals = zip(
        ("literature", "library alone"), chances[1:], gaps.mean(axis=1), errors, strict=True
    )
    listed = [
        f"{name} {p:.4f}, gain in log p {gain:.2f} (SE {se:.2f})" for name, p, gain, se in rivals
    ]
    print(
        f"{task.name}, {len(people)} people: winners {chances[0]:.4f}; {'; '.join(listed)}",
        flush=True,
    )
    return Leads(*(gaps.mean(axis=1) / np.maximum(errors, 1e-9)))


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
