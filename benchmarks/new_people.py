"""How well a library search by evidence predicts new people, with the search inside the folds.

Only people outside the test split take part.
"""

import math
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np

from benchmarks.measuring import finish, report
from cogsmith import fetch_data
from cogsmith.fits.held_out import folds_of
from cogsmith.fits.people import FitSettings
from cogsmith.fits.population import Request, solve
from cogsmith.llm.interface import LLMSettings
from cogsmith.models.catalog import literature_models
from cogsmith.search.run import search_to_folder
from cogsmith.search.settings import SearchSettings
from cogsmith.search.subject import task_subject
from cogsmith.tasks.cohort import plain_cohort
from cogsmith.tasks.task import built_in_tasks, load_task

SETTINGS = SearchSettings(library=True)


def gain_on(name: str, settings: SearchSettings = SETTINGS) -> float:
    """In exp(mean log p) of a choice, over the main literature model."""
    task = load_task(name)
    people = [*task.participants("prompt"), *task.participants("validation")]
    fitting = FitSettings()
    gaps = []
    totals = np.zeros(2)
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for index, (fitted, held) in enumerate(folds_of(plain_cohort(people), fitting.seed)):
            subject = task_subject(task, [sitting.trials for sitting in fitted.sittings])
            no_llm = LLMSettings(backend="none")
            chosen = search_to_folder(subject, Path(str(index)), settings, no_llm, fitting).chosen
            print(f"  {name}, fold {index + 1}: {chosen.job or chosen.name}")
            scores = []
            for model in (chosen.fit.model, literature_models(task)[0]):
                request = Request(model, task.layout, fitting)
                scores.append(solve(request, fitted, held, scores_people=False).others.log_evidence)
            totals += np.sum(scores, axis=1)
            gaps += list(np.subtract(*scores))
    winner, literature = np.exp(totals / sum(x.n_scored(task.layout) for x in people))
    error = np.std(gaps, ddof=1) / math.sqrt(len(gaps))
    print(
        f"{name}: {winner:.4f} against the literature's {literature:.4f}; a gain in log p of "
        f"{np.mean(gaps):.2f} (SE {error:.2f}) for each of {len(gaps)} people",
        flush=True,
    )
    return winner - literature


if __name__ == "__main__":
    fetch_data()
    gains = [gain_on(name) for name in sys.argv[1:] or built_in_tasks()]
    report("Tasks on which the winners predict new people better", sum(x > 0 for x in gains), 3)
    finish()
