"""The library's winner on `dezfouli19`, under the protocol of SPICE's notebook.

Blocks 3, 6 and 9 are cut out before the search, and scored once, without each one's first choice.
"""

import math
import tempfile
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.measuring import finish, report, timed
from cogsmith import fetch_data
from cogsmith.fits.people import FitSettings, evaluate_model
from cogsmith.fits.population import Request, fit_evidence
from cogsmith.llm.interface import LLMSettings
from cogsmith.search.record import Candidate
from cogsmith.search.run import search_to_folder
from cogsmith.search.settings import SearchSettings
from cogsmith.search.subject import task_subject
from cogsmith.tasks.cohort import plain_cohort
from cogsmith.tasks.layout import Layout, Trials
from cogsmith.tasks.task import Task, load_task

HELD_OUT = (3, 6, 9)
PUBLISHED_GQL = 0.7174
SEARCHED = 12  # of the validation participants, for time's sake
FITTING = FitSettings(starts=5)


def blocks_of(person: Trials, layout: Layout, held_out: bool) -> Trials:
    blocks = np.split(person.rows.copy(), person.block_ends[:-1])
    kept = [rows for n, rows in enumerate(blocks, 1) if (n in HELD_OUT) == held_out]
    for rows in kept:
        rows[0, layout.choices[0].scored] = 0
    ends = np.cumsum([len(rows) for rows in kept]).tolist()
    return replace(person, rows=np.vstack(kept), block_ends=tuple(ends))


def search(task: Task) -> Candidate:
    people = [blocks_of(x, task.layout, False) for x in task.participants("validation")[:SEARCHED]]
    settings = SearchSettings(library_candidates=450, grammar=False)
    subject = task_subject(task, people)
    return search_to_folder(
        subject, Path("found"), settings, LLMSettings(backend="none"), FITTING
    ).chosen


def score(task: Task, chosen: Candidate) -> float:
    """Each person's parameters are their posterior means, from their nine other blocks."""
    layout = task.layout
    fitted = [blocks_of(person, layout, False) for person in task.participants()]
    held = [blocks_of(person, layout, True) for person in task.participants()]
    fit = fit_evidence(Request(chosen.fit.model, layout, FITTING), plain_cohort(fitted))
    points = [person.parameters for person in fit.participants]
    nll = evaluate_model(fit.model, layout, held, points, FITTING).sum()
    n_choices = sum(person.n_scored(layout) for person in held)
    print(f"{n_choices:,} held-out choices of {len(held)} people. {' '.join(fit.notes)}")
    return math.exp(-nll / n_choices)


if __name__ == "__main__":
    fetch_data(Path("data"), example="dezfouli19")
    dezfouli19 = load_task(Path("examples", "dezfouli19.yaml").absolute())
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        winner, seconds = timed(lambda: search(dezfouli19))
        print(f"{winner.source}\nFound in {seconds:.0f} s.", flush=True)
        report("Parameters a person", winner.n_parameters, at_most=12)
        report("Held-out exp(mean log p), %", 100 * score(dezfouli19, winner), 100 * PUBLISHED_GQL)
    finish()
