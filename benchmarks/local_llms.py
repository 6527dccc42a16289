"""Small local LLMs: their edits to the template and to the library's best model, and their choice
of a mechanism to add.

For the edits, each has the same CPU time on one thread, apart from loading and from reading the
prompt's opening. Finished cells are kept in .cogsmith/, so a stopped run goes on.
"""

import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, product
from pathlib import Path

import numpy as np
import pandas as pd

import cogsmith
from cogsmith.code_hashes import code_hash
from cogsmith.fits.people import FitSettings
from cogsmith.llm.interface import SHORTEST_LIMIT, Guidance, LLMSettings, Reply, Request
from cogsmith.llm.local import LocalLLM
from cogsmith.models.library.moves import named, neighbours
from cogsmith.search.evaluator import Evaluator
from cogsmith.search.population import Population
from cogsmith.search.proposers.library import library_search
from cogsmith.search.proposers.llm import LLMProposer, opening_for
from cogsmith.search.proposers.meter import Meter
from cogsmith.search.proposers.prompt import fenced
from cogsmith.search.record import Arm, Search
from cogsmith.search.selection import Selection
from cogsmith.search.settings import SYSTEM, SearchSettings
from cogsmith.search.simpler import simplify_leader
from cogsmith.search.subject import task_subject
from cogsmith.storage import fingerprint, read_record, resumable, seed_from, write_record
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
PICKS = 4  # of a mechanism, for each seed's order of the list
CHOOSING = (
    "{description}\n\nA model of these people:\n{model}\n\nMechanisms that could be added:\n"
    "{options}\n\nWhich one would improve the model most?"
)
CHOICE = "The best mechanism to add is `"
SEARCH = SearchSettings(
    library=True, metric="bic", protocol="edit", candidates=6, repairs=0, reruns=0, prompt_trials=2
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


def edits(llm: LocalLLM, task: str, arm: Arm, seed: int, library: Search) -> dict:
    settings = SEARCH.changed(seed=seed)
    subject = task_subject(load_task(task))
    evaluator = Evaluator(subject.layout, subject.validation, "bic", FITTING)
    clocked = Clocked(llm)
    meter = Meter(clocked, llm.settings)
    opening, _ = opening_for(subject, settings, meter)
    reading = Request(settings.system_prompt, opening, 0, "```", lambda _: "done")
    list(llm.complete([reading]))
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


def moves(llm: LocalLLM, task: str, seed: int) -> dict:
    """Where its picks stand among all single additions to the delta rule; chance is 50."""
    subject = task_subject(load_task(task))
    library = subject.library()
    evaluator = Evaluator(subject.layout, subject.validation, "bic", FITTING)
    search = library_search(library, evaluator, SEARCH)
    start = named(library, "delta_rule")
    search.screen([(start, None, "")])
    parent = search.tried[start]
    added = {
        words.removeprefix("add "): composition
        for composition, words in neighbours(library, start, ["add"]).items()
        if words.removeprefix("add ") in library.parts
    }
    search.screen([(x, parent, "add") for x in added.values()])
    gains = pd.Series({name: parent.score - search.tried[x].score for name, x in added.items()})
    names = np.random.default_rng(seed).permutation(list(added)).tolist()
    prompt = CHOOSING.format(
        description=subject.brief.description,
        model=fenced(search.bench.source(parent)),
        options="\n".join(f"- {x}: {library.parts[x].definition.equation}" for x in names),
    )

    def guide(reply: str) -> Guidance:
        written = reply.removeprefix(CHOICE)
        if written.partition("`")[:2] in [(name, "`") for name in names]:
            return "done"
        return "continue" if any(name.startswith(written) for name in names) else "redo_token"

    seeds = [seed_from(seed, index) for index in range(PICKS)]
    requests = [Request(SYSTEM, prompt, x, CHOICE, guide, needs_prefill=True) for x in seeds]
    clocked = Clocked(llm)
    picks = [reply.text.split("`")[1] for _, reply in clocked.complete(requests)]
    picks = [name for name in picks if name in names]
    return {
        "seconds": clocked.seconds,
        "options": len(names),
        "percentile": (100 * (gains.rank() - 0.5) / len(gains))[picks].mean(),
        "found_best": gains.idxmax() in picks,
        "picks": picks,
    }


def cells_of(model: str, work: Path) -> Iterator[dict]:
    llm = LocalLLM(LLMSettings(model=model, max_tokens=SHORTEST_LIMIT))
    for task in TASKS:
        library = cogsmith.discover(task, work / task, search={"metric": "bic", "grammar": False})
        # The moves have another prompt, and come last so that the opening is read only once.
        for arm, seed in product([*ARMS, None], SEEDS):
            path = work / "cells" / f"{fingerprint(model, task, arm, seed)}.json"
            if not path.exists() and arm:
                write_record(path, edits(llm, task, arm, seed, library))
            elif not path.exists():
                write_record(path, moves(llm, task, seed))
            names = {"model": model, "task": task, "from": arm and ARMS[arm], "seed": seed}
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
    chosen = cells[cells["from"].isna()].groupby(["task", "model"])
    table = chosen[["seconds", "options", "percentile"]].mean()
    table["sem"] = chosen["percentile"].sem()
    table["found_best"] = chosen["found_best"].sum()
    print(table.round(1).to_string())
