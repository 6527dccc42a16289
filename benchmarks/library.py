"""The library's search on the human data's validation splits: its speed and its winners."""

import os
import tempfile
from contextlib import chdir
from pathlib import Path

import cogsmith
from benchmarks.measuring import finish, report, timed
from cogsmith.engine.sandbox.client import stop_workers
from cogsmith.fits.people import FitSettings
from cogsmith.models.catalog import task_library
from cogsmith.models.contract import Model
from cogsmith.search.evaluator import Evaluator
from cogsmith.search.proposers.library import library_search
from cogsmith.search.selection import front_of, n_lines
from cogsmith.search.settings import SearchSettings
from cogsmith.tasks.task import load_task

MOST_BIC = {
    "decision": 38,
    "learning_full": 73.5,
    "learning_partial": 118,
    "planning": 385,
    "memory": 224,
    "choices13k": 34_250,
    "ericson15": None,
}
BY_BIC = {"library": True, "grammar": False, "metric": "bic"}


def speed() -> None:
    """From cold, so with the one compilation."""
    task = load_task("planning")
    people = task.participants("validation")
    evaluator = Evaluator(task.layout, people, "bic", FitSettings(workers=2))
    search = library_search(task_library(task, people), evaluator, SearchSettings(**BY_BIC))
    _, seconds = timed(search.run)
    report(
        "Library candidates a minute on planning, two cores", 60 * len(search.tried) / seconds, 300
    )
    finalists = front_of(search.ranked())
    models = [Model("x", search.bench.source(x)) for x in finalists]
    _, fitting = timed(lambda: list(map(evaluator.fit, models)))
    each = 2 * seconds / len(search.tried)
    report("  as times the speed of compiling and fitting each", fitting / len(finalists) / each)


def winners() -> None:
    for name, most in MOST_BIC.items():
        search, seconds = timed(
            lambda name=name: cogsmith.discover(name, name, llm="none", search=BY_BIC)
        )
        chosen = search.chosen
        print(f"{name}: {chosen.job}; size {chosen.size}, of {len(search.screened)} models")
        report(
            f"{name}: validation BIC, with shared values charged", chosen.score("bic"), at_most=most
        )
        report("  lines", n_lines(chosen.source), at_most=40)
        report("  seconds", seconds, at_most=300)


if __name__ == "__main__":
    cogsmith.fetch_data()
    data = Path("data").absolute()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        os.environ["COGSMITH_CACHE"] = str(Path(scratch, "first"))
        Path("data").symlink_to(data)
        speed()
        stop_workers()
        os.environ["COGSMITH_CACHE"] = str(Path(scratch, "second"))
        winners()
    finish()
