"""Timed choices beside SciPy over hddm-wfpt and beside a softmax, and what choices alone pay."""

import os
import shutil
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from hddm_wfpt import wfpt
from scipy.optimize import minimize

from benchmarks.measuring import finish, report, timed
from cogsmith.data.download import fetch_data
from cogsmith.engine.sandbox.client import CACHE_VARIABLE, stop_workers
from cogsmith.fits.people import FitSettings, fit_model, starting_points
from cogsmith.fits.population import Request, fit_evidence
from cogsmith.models.contract import Model, bounds_of, read_model
from cogsmith.tasks.cohort import plain_cohort
from cogsmith.tasks.layout import Floats, Trials
from cogsmith.tasks.task import Task, load_task

_ROUNDS = 5
_ONE_CORE = FitSettings(workers=1)
_CUTS = [10.5, 13.5, 16.5, 19.5]
_SERIES_ERROR = 1e-4  # HDDM's own default, which is looser than ours
_TWIN = """
def model(task, learning_rate=(0, 1), scale=(0, 20)):
    values = np.full(2, 0.5)
    while task.next_trial():
        choice = task.choose(softmax(scale * values))
        values[choice] += learning_rate * (task.feedback - values[choice])
"""


def fit_with_scipy(task: Task, model: Model, person: Trials) -> float:
    """Its delay is held under the fastest time, or it would stop at an infinite likelihood."""
    names = ("strength", "response", "rt")
    strength, light, times = person.rows[:, [task.layout.field(x).offset for x in names]].T
    bands = np.searchsorted(_CUTS, strength)
    signed = [(times * (2 * light - 1))[bands == band] for band in range(len(_CUTS) + 1)]

    def nll(point: Floats) -> float:
        boundary, bias, delay, *drifts = point
        return -sum(
            wfpt.wiener_like(
                x, drift, 0, boundary, bias, 0, delay, 0, _SERIES_ERROR, p_outlier=1e-30
            )
            for x, drift in zip(signed, drifts, strict=True)
        )

    bounds = bounds_of(model.source)
    low, high = np.transpose([*bounds.values()])
    starts = low + (high - low) * starting_points(bounds, person.id, _ONE_CORE)
    limits = [*(bounds | {"delay": (0, times.min() - 1e-3)}).values()]
    return min(minimize(nll, x, method="L-BFGS-B", bounds=limits).fun for x in starts)


def against_scipy(examples: Path) -> None:
    task = load_task(examples / "ratcliff98_times.yaml")
    model = read_model(examples / "five_drifts.py")
    people = task.participants()
    fit, ours = timed(lambda: fit_model(model, task.layout, people, _ONE_CORE))
    optima, theirs = timed(lambda: [fit_with_scipy(task, model, person) for person in people])
    report("ratcliff98, 6 fits x 20 starts, one core, from cold: seconds", ours)
    report("times faster than SciPy over hddm-wfpt", theirs / ours, at_least=1)
    report("largest NLL above SciPy's", max(fit.values("nll") - optima), at_most=0.1)


def against_softmax(examples: Path) -> None:
    task = load_task(examples / "hddm_rlddm.yaml")
    cohort = plain_cohort(task.participants())
    models = [read_model(examples / "rl_ddm.py"), Model("twin", _TWIN)]
    fits = [partial(fit_evidence, Request(x, task.layout, _ONE_CORE), cohort) for x in models]
    stop_workers()
    # The first round compiles, whose fixed cost would flatter the ratio.
    _, *rounds = [[timed(fit)[1] for fit in fits] for _ in range(1 + _ROUNDS)]
    with_times, twin = np.mean(rounds, axis=0)
    report("hddm_rlddm, a population RL-DDM with its BIC, compiled: seconds", with_times)
    report("times the time of its softmax twin", with_times / twin, at_most=10)


def main() -> None:
    fetch_data()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ[CACHE_VARIABLE] = str(Path(scratch, "cache"))
        examples = Path(shutil.copytree("examples", Path(scratch, "examples")))
        for name in ("ratcliff98", "hddm_rlddm"):
            fetch_data(Path(scratch, "data"), name)
        against_scipy(examples)
        against_softmax(examples)
    finish()


if __name__ == "__main__":
    main()
