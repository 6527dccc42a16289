"""The hybrid model on all `planning` participants, beside the paper's method."""

import os
import tempfile
from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy.optimize import minimize

from benchmarks.measuring import finish, report, timed
from cogsmith.console import progress
from cogsmith.data.download import fetch_data
from cogsmith.engine.sandbox.client import CACHE_VARIABLE, stop_workers
from cogsmith.executor import available_cores
from cogsmith.fits.people import FitSettings, fit_model, starting_points
from cogsmith.fits.result import Fit
from cogsmith.models.catalog import find_model
from cogsmith.models.contract import Model, bounds_of
from cogsmith.tasks.layout import Floats, Trials
from cogsmith.tasks.task import Task, load_task

_ROUNDS = 6

# The same model as an LLM would write it, with a new array in most lines.
ARRAY_STYLE = """
def model(task, alpha1=(0, 1), alpha2=(0, 1), trace=(0, 1), w=(0, 1), beta1=(0, 10), beta2=(0, 10),
          p=(-1, 1)):
    first, second, repeat = np.zeros(2), np.zeros((2, 2)), np.zeros(2)
    while task.next_trial():
        best = np.array([second[0].max(), second[1].max()])
        planned = task.common * best + (1 - task.common) * best[::-1]
        carpet = task.choose(softmax(beta1 * (w * planned + (1 - w) * first + p * repeat)))
        genie = task.choose(softmax(beta2 * second[task.state]))
        error = task.reward - second[task.state, genie]
        first[carpet] += alpha1 * (second[task.state, genie] - first[carpet] + trace * error)
        second[task.state, genie] += alpha2 * error
        repeat[carpet], repeat[1 - carpet] = 1, 0
"""


def plain_nll(parameters: Floats, trials: list[list[int]]) -> float:
    alpha1, alpha2, trace, w, beta1, beta2, p = parameters
    transitions = np.array([[0.7, 0.3], [0.3, 0.7]])
    first, second, repeat, nll = np.zeros(2), np.zeros((2, 2)), np.zeros(2), 0.0
    for carpet, state, genie, reward in trials:
        planned = transitions @ second.max(axis=1)
        odds1 = np.exp(beta1 * (w * planned + (1 - w) * first + p * repeat))
        odds2 = np.exp(beta2 * second[state])
        nll -= np.log(odds1[carpet] / odds1.sum()) + np.log(odds2[genie] / odds2.sum())
        error = reward - second[state, genie]
        first[carpet] += alpha1 * (second[state, genie] - first[carpet] + trace * error)
        second[state, genie] += alpha2 * error
        repeat[carpet], repeat[1 - carpet] = 1, 0
    return nll


def fit_plainly(task: Task, model: Model, people: Sequence[Trials]) -> Floats:
    bounds = bounds_of(model.source)
    low, high = np.transpose([*bounds.values()])
    columns = [
        task.layout.field(name).offset for name in ("choice_1", "state", "choice_2", "reward")
    ]
    best = []
    for person in people:
        trials = person.rows[:, columns].astype(int).tolist()
        starts = low + (high - low) * starting_points(bounds, person.id, FitSettings())
        fits = [
            minimize(plain_nll, x, (trials,), "L-BFGS-B", bounds=[*bounds.values()]) for x in starts
        ]
        best.append(min(fit.fun for fit in fits))
    return np.array(best)


def fit_thrice(task: Task, model: Model, workers: int = 1) -> tuple[Fit, float, float, float]:
    """Seconds, each in a new sandbox: with no code kept, with the harness, and with the model."""

    def in_new_sandbox(source: str) -> tuple[Fit, float]:
        stop_workers()
        settings = FitSettings(workers=workers)
        return timed(
            lambda: fit_model(Model(model.name, source), task.layout, task.participants(), settings)
        )

    with tempfile.TemporaryDirectory() as empty:
        os.environ[CACHE_VARIABLE] = empty
        fit, from_nothing = in_new_sandbox(model.source)
        unseen = model.source + "\n# Code is kept under its source, so this is a new model.\n"
        return fit, from_nothing, in_new_sandbox(unseen)[1], in_new_sandbox(unseen)[1]


def main() -> None:
    fetch_data()
    task = load_task("planning")
    hybrid = find_model(task, "hybrid")
    cores = available_cores()
    people = task.participants()  # reading the data is timed for neither method
    rounds = []
    optima: list[float] = []
    baseline = 0.0
    # The methods take turns, since a shared machine's speed can halve from one minute to the next.
    for first in progress("timing", range(_ROUNDS)):
        fit, *plain = fit_thrice(task, hybrid)
        array_fit, *arrays = fit_thrice(task, Model("arrays", ARRAY_STYLE))
        rounds.append([*plain, *arrays[:2], fit_thrice(task, hybrid, cores)[1]])
        found, seconds = timed(partial(fit_plainly, task, hybrid, people[first::_ROUNDS]))
        optima.extend(found)
        baseline += seconds
    cold, new_model, kept, array_cold, array_new, parallel = np.mean(rounds, axis=0)
    report("hybrid, 24 participants x 20 starts, one core, from cold: seconds", cold)
    report("the paper's method, one core: seconds", baseline)
    report("times faster from cold: a new sandbox, nothing kept", baseline / cold, at_least=100)
    report("times faster with the harness kept, and a new model", baseline / new_model)
    report("times faster with the model kept too", baseline / kept)
    report("times faster when written with arrays, from cold", baseline / array_cold, at_least=50)
    report("times faster when written with arrays, the harness kept", baseline / array_new)
    report(f"times faster on {cores} cores, from cold", baseline / parallel)
    excess = max(fit.mean("nll"), array_fit.mean("nll")) - float(np.mean(optima))
    report("mean best NLL above the paper's method", excess, at_most=0.01)
    finish()


if __name__ == "__main__":
    main()
