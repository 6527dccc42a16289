"""Whether a laptop LLM's ideas add anything to the grammar, on validation people, over three seeds.

Arguments: a model's name, and then tasks. The LLM writes no models here; `local_llms` times that.
"""

import sys
import tempfile
from contextlib import chdir
from dataclasses import replace

import cogsmith
from benchmarks.measuring import finish, report
from cogsmith.fits.people import FitSettings
from cogsmith.llm.interface import SHORTEST_LIMIT, LLMSettings
from cogsmith.llm.local import LocalLLM
from cogsmith.search.composed import search_composed, try_ideas
from cogsmith.search.evaluator import Evaluator
from cogsmith.search.population import Population
from cogsmith.search.proposers.ideas import ask_for_ideas
from cogsmith.search.proposers.llm import opening_for
from cogsmith.search.proposers.meter import Meter
from cogsmith.search.selection import Selection
from cogsmith.search.settings import SearchSettings
from cogsmith.search.subject import task_subject
from cogsmith.tasks.task import Task, load_task

SETTINGS = SearchSettings(library=True, protocol="edit", prompt_trials=2)
SEEDS = (0, 1, 2)


def wins_on(task: Task, meter: Meter) -> int:
    subject = task_subject(task)
    evaluator = Evaluator(subject.layout, subject.validation, SETTINGS.metric, FitSettings())
    population = Population(evaluator.fit(subject.brief.template), SETTINGS)
    selection = Selection(SETTINGS)
    found = search_composed(subject, population, evaluator, selection)
    opening, _ = opening_for(subject, SETTINGS, meter)
    best, wins = found.picks["grammar"], 0
    for seed in SEEDS:
        lines = ask_for_ideas(meter, opening, best, subject.layout, SETTINGS.changed(seed=seed))
        own = replace(population, candidates=list(population.candidates), seen={})
        tried = try_ideas(found, lines, own, evaluator, selection)
        picked = tried.picks.get("both", best)
        wins += picked is not best
        n_usable = sum(not row["error"] for row in tried.ideas)
        gain = own.score(best) - own.score(picked)
        print(
            f"{task.name}, seed {seed}: {n_usable} of {lines}; gain {gain:.2f}; {picked.job}",
            flush=True,
        )
    return wins


if __name__ == "__main__":
    cogsmith.fetch_data()
    model, *names = sys.argv[1:] or [LLMSettings().model, "decision", "learning_full"]
    settings = LLMSettings(model=model, max_tokens=SHORTEST_LIMIT)
    meter, tasks = Meter(LocalLLM(settings), settings), list(map(load_task, names))
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        wins = sum(wins_on(task, meter) for task in tasks)
    report(f"Of {len(tasks) * len(SEEDS)} searches, those whose winner has an LLM's idea", wins)
    finish()
