"""A default search on tasks that are not built in: its time, and how it predicts new people.

PARADIGMS names a folder with a folder for each task, whose task.yaml lists a literature model.
Arguments: `time` or `folds` for one part alone, and the names of tasks.
"""

import os
import sys
import tempfile
import threading
from contextlib import chdir, suppress
from pathlib import Path

import psutil

import cogsmith
from benchmarks.measuring import finish, report, timed
from benchmarks.new_people import leads_on, report_leads
from cogsmith.responses.choices import CHOICES
from cogsmith.tasks.task import load_task

N_FOLDS = 3


def watch_memory(peaks: list[float], stopped: threading.Event) -> None:
    """Of this process and its workers together, with what they share counted once."""
    own = psutil.Process()
    while not stopped.wait(1):
        with suppress(psutil.Error):
            sizes = [x.memory_full_info() for x in [own, *own.children(recursive=True)]]
            peaks.append(sum(getattr(x, "pss", x.uss) for x in sizes) / 2**30)


def time_search(path: Path) -> None:
    peaks, stopped = [0.0], threading.Event()
    threading.Thread(target=watch_memory, args=(peaks, stopped), daemon=True).start()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        search, seconds = timed(lambda: cogsmith.discover(path, "found"))
    stopped.set()
    print(search.winner.model.source)
    report(
        f"{path.parent.name}: seconds for a search of {search.n_terms:,} terms",
        seconds,
        at_most=120,
    )
    report("  GB", max(peaks), at_most=2)


if __name__ == "__main__":
    paths = sorted(Path(os.environ.get("PARADIGMS", "paradigms")).absolute().glob("*/task.yaml"))
    if not paths:
        sys.exit("Set PARADIGMS to a folder of tasks, each in a folder with its task.yaml.")
    parts = {"time", "folds"} & set(sys.argv) or {"time", "folds"}
    paths = [x for x in paths if x.parent.name in sys.argv] or paths
    for path in paths if "time" in parts else ():
        time_search(path)
    if "folds" in parts:
        tasks = [x for x in map(load_task, paths) if x.layout.responses == (CHOICES,)]
        report_leads([leads_on(task, N_FOLDS) for task in tasks], 4)
    finish()
