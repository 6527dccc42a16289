"""How fitting grows with ten times the participants, and ten times the trials."""

import resource
from dataclasses import replace

import numpy as np

from benchmarks.measuring import finish, peak_gigabytes, report, timed
from cogsmith.data.download import fetch_data
from cogsmith.engine.sandbox.client import stop_workers
from cogsmith.fits.people import FitSettings, fit_model
from cogsmith.models.catalog import find_model
from cogsmith.tasks.layout import Trials
from cogsmith.tasks.task import load_task

_ROUNDS = 4


def main() -> None:
    fetch_data()
    task = load_task("planning")
    hybrid, people = find_model(task, "hybrid"), task.participants()

    def seconds(group: list[Trials]) -> float:
        return timed(lambda: fit_model(hybrid, task.layout, group, FitSettings(workers=1)))[1]

    seconds(people[:1])  # starts the sandbox, whose fixed cost would flatter the ratios
    more_people = [replace(p, id=f"{p.id}-{copy}") for p in people for copy in range(10)]
    more_trials = [Trials(p.id, np.tile(p.rows, (10, 1)), (10 * len(p.rows),)) for p in people]
    # They take turns, as the small fit lasts about a second and a machine's speed drifts.
    groups = (people, more_people, people, more_trials, people)
    times = np.mean([[seconds(group) for group in groups] for _ in range(_ROUNDS)], axis=0)
    base = times[::2].mean()
    report("ten times the participants: times the time", times[1] / base, at_most=12)
    report("ten times the trials: times the time", times[3] / base, at_most=12)
    stop_workers()
    peak = peak_gigabytes() + peak_gigabytes(resource.RUSAGE_CHILDREN)
    report("peak memory of this process and the sandbox: GB", peak, at_most=2)
    finish()


if __name__ == "__main__":
    main()
