"""Small local LLMs at equal time: their edits to the template, and to the library's best model.

Each has the same CPU time on one thread, apart from loading and from reading the prompt's opening.
Finished cells are kept in .cogsmith/, so a stopped run goes on.
"""

import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, product
from pathlib import Path

import pandas as pd

import cogsmith
from cogsmith.code_hashes import code_hash
from cogsmith.inference.fitting import FitSettings
from cogsmith.llm.interface import SHORTEST_LIMIT, LLMSettings, Reply, Request
from cogsmith.llm.local import LocalLLM
from cogsmith.search.evaluator import Evaluator
from cogsmith.search.population import Population
from cogsmith.search.proposers.llm import LLMProposer, opening_for
from cogsmith.search.proposers.meter import Meter
from cogsmith.search.record import Arm, Search
from cogsmith.search.selection import Selection
from cogsmith.search.settings import SearchSettings
from cogsmith.search.simplifying import simplify_leader
from cogsmith.search.subject import task_subject
from cogsmith.storage import fingerprint, read_record, resumable, write_record
from cogsmith.tasks.task import load_task

MODELS = (
    "HuggingFaceTB/SmolLM2-1.7B-Instruct",
    "ibm-granite/granite-3.3-2b-instruct",
    "HuggingFaceTB/SmolLM3-3B",
)
TASKS = ("learning_full", "memory")
SEEDS = (0, 1, 2)
ARMS: dict[Arm, str] = {"llm": "template", "both": "library"}  # and what each starts from
SECONDS = 150
SEARCH = SearchSettings(
    library=True, protocol="edit", candidates=6, repairs=0, reruns=0, prompt_trials=2
)
FITTING = FitSettings(seconds=15, seconds_per_participant=2, workers=1)


@dataclass
class Clocked:
    llm: LocalLLM
    seconds: float = 0

    def context(self) -> int:
        return self.llm.context()

    def count_tokens(self, text: str) -> int:
        return self.llm.count_tokens(text)

    def complete(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        start = time.process_time()
        replies = list(self.llm.complete(requests))
        self.seconds += time.process_time() - start
        return iter(replies)


def cell(llm: LocalLLM, task: str, arm: Arm, seed: int, library: Search, fits: Path) -> dict:
    settings = SEARCH.changed(seed=seed)
    subject = task_subject(load_task(task))
    evaluator = Evaluator(subject.layout, subject.validation, "bic", FITTING, fits)
    clocked = Clocked(llm)
    meter = Meter(clocked, llm.settings)
    opening, _ = opening_for(subject, settings, meter)
    list(llm.complete([Request(settings.system_prompt, opening, 0, guide=lambda _: "done")]))
    given = list(library.candidates) if arm == "both" else []
    population = Population(library.template, settings, given)
    before = population.ranked()[0]
    proposer = LLMProposer(subject, "edit", opening, meter, evaluator, population, arm, 1)
    for iteration in count(1):
        simplify_leader(proposer, proposer.iterate(iteration))
        if clocked.seconds * (1 + 0.5 / iteration) > SECONDS:  # the nearest whole round
            break
    proposals = [x for x in population.candidates if x.proposer == "llm"]
    best = population.ranked()[0]
    picked = Selection(settings, None).pick(population.ranked())
    return {
        "seconds": clocked.seconds,
        "proposals": len(proposals),
        "valid": sum(not x.failure for x in proposals),
        "gain": population.score(before) - population.score(best),
        "best": population.score(best),
        "is_picked": picked.arm == arm and picked.run > 0,
        "source": best.source,
    }


def cells_of(model: str, work: Path) -> Iterator[dict]:
    llm = LocalLLM(LLMSettings(model=model, max_tokens=SHORTEST_LIMIT))
    for task in TASKS:
        library = cogsmith.discover(task, work / task, llm="none")
        for seed, arm in product(SEEDS, ARMS):
            path = work / "cells" / f"{fingerprint(model, task, arm, seed)}.json"
            if not path.exists():
                write_record(path, cell(llm, task, arm, seed, library, work / "fits" / task))
            names = {"model": model, "task": task, "from": ARMS[arm], "seed": seed}
            yield names | read_record(path)


if __name__ == "__main__":
    cogsmith.fetch_data()
    key = fingerprint(SECONDS, code_hash(LocalLLM), code_hash(LLMProposer))
    with resumable(f"local-llms-{key}", locked=False) as work:
        cells = pd.DataFrame(x for model in sys.argv[1:] or MODELS for x in cells_of(model, work))
    table = cells.groupby(["task", "from", "model"], sort=False).agg(
        seconds=("seconds", "mean"),
        proposals=("proposals", "sum"),
        valid=("valid", "sum"),
        gain=("gain", "mean"),
        sem=("gain", "sem"),
        lowest=("best", "min"),
        picked=("is_picked", "sum"),
    )
    print(table.sort_index().round(1).to_string())
