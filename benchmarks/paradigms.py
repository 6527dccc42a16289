"""A default search on tasks that are not built in: its time, and how it predicts new people.

PARADIGMS names a folder with a folder for each task, whose task.yaml lists a literature model.
Arguments: `time` or `folds` for one part alone, and the names of tasks. With `test`, the timed
search's winner is then scored on the test people. Do that once.
"""

import os
import sys
import tempfile
import threading
from contextlib import chdir, suppress
from pathlib import Path

import numpy as np
import psutil

import cogsmith
from benchmarks.measuring import finish, report, timed
from benchmarks.new_people import leads_in, leads_on, report_leads, scores_of
from cogsmith.report.search_tables import outcome
from cogsmith.search.record import Search
from cogsmith.settings import read_yaml
from cogsmith.tasks.cohort import plain_cohort
from cogsmith.tasks.task import GivenTask, Task, load_task

N_FOLDS = 3
# Tasks whose folders have only a stand-in: the keys of their scale, and the literature's mixture.
_MIXTURES = {
    "colour_wheel": ({"circular": True}, "three_part_mixture.py"),
    "helicopter": ({}, "reduced_bayesian.py"),
}


def task_file(path: Path) -> GivenTask:
    if path.parent.name not in _MIXTURES:
        return path
    keys, literature = _MIXTURES[path.parent.name]
    task = read_yaml(path)
    return task | {
        "data": str(path.with_name(task["data"])),
        "trial": [step | keys if "respond" in step else step for step in task["trial"]],
        "literature": [str(Path(__file__).parents[1] / "examples" / literature)],
    }


def watch_memory(peaks: list[float], stopped: threading.Event) -> None:
    """Of this process and its workers together, with what they share counted once."""
    own = psutil.Process()
    while not stopped.wait(1):
        with suppress(psutil.Error):
            sizes = [x.memory_full_info() for x in [own, *own.children(recursive=True)]]
            peaks.append(sum(getattr(x, "pss", x.uss) for x in sizes) / 2**30)


def timed_search(path: Path) -> Search:
    peaks, stopped = [0.0], threading.Event()
    threading.Thread(target=watch_memory, args=(peaks, stopped), daemon=True).start()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        search, seconds = timed(lambda: cogsmith.discover(task_file(path), "found"))
    stopped.set()
    print(search.winner.model.source, outcome(search))
    report(
        f"{path.parent.name}: seconds for a search of {search.n_terms:,} terms",
        seconds,
        at_most=120,
    )
    report("  GB", max(peaks), at_most=2)
    return search


def score_test_people(task: Task, search: Search) -> None:
    """Under a population that is fitted to the validation people."""
    fitted, tested = task.participants("validation"), task.participants("test")
    scores = scores_of(task, search, (plain_cohort(fitted), plain_cohort(tested)))
    leads_in(task, tested, np.array(scores))


if __name__ == "__main__":
    paths = sorted(Path(os.environ.get("PARADIGMS", "paradigms")).absolute().glob("*/task.yaml"))
    if not paths:
        sys.exit("Set PARADIGMS to a folder of tasks, each in a folder with its task.yaml.")
    parts = {"time", "folds"} & set(sys.argv) or {"time", "folds"}
    paths = [x for x in paths if x.parent.name in sys.argv] or paths
    for path in paths if "time" in parts else ():
        search = timed_search(path)
        if "test" in sys.argv:
            score_test_people(load_task(task_file(path)), search)
    if "folds" in parts:
        leads = {x.parent.name: leads_on(load_task(task_file(x)), N_FOLDS) for x in paths}
        if of_choices := [lead for name, lead in leads.items() if name not in _MIXTURES]:
            report_leads(of_choices, 4)
        for name in leads.keys() & _MIXTURES:
            report(f"{name}: SEs ahead of the literature's mixture", leads[name].over_literature, 0)
    finish()
