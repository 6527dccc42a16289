"""The hybrid model on all `planning` participants, beside the paper's method."""

import numpy as np
from scipy.optimize import minimize

from benchmarks.measuring import finish, report, timed
from cogsmith.console import progress
from cogsmith.datasets.fetch import fetch_data
from cogsmith.executor import available_cores
from cogsmith.inference.fitting import Fit, FitSettings, fit_model, starting_points
from cogsmith.mechanisms.catalog import find_model
from cogsmith.models.contract import Model, bounds_of
from cogsmith.models.sandbox.client import stop_workers
from cogsmith.tasks.layout import Floats
from cogsmith.tasks.task import Task, load_task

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


def fit_plainly(task: Task, model: Model) -> Floats:
    bounds = bounds_of(model.source)
    low, high = np.transpose([*bounds.values()])
    columns = [
        task.layout.field(name).offset for name in ("choice_1", "state", "choice_2", "reward")
    ]
    best = []
    for person in progress("the paper's method", task.participants()):
        trials = person.rows[:, columns].astype(int).tolist()
        starts = low + (high - low) * starting_points(bounds, person.id, FitSettings())
        fits = [
            minimize(plain_nll, x, (trials,), "L-BFGS-B", bounds=[*bounds.values()]) for x in starts
        ]
        best.append(min(fit.fun for fit in fits))
    return np.array(best)


def fit_from_cold(task: Task, model: Model, workers: int) -> tuple[Fit, float]:
    """Includes starting the sandbox and compiling the model."""
    stop_workers()
    return timed(
        lambda: fit_model(model, task.layout, task.participants(), FitSettings(workers=workers))
    )


def main() -> None:
    fetch_data()
    task = load_task("planning")
    hybrid, cores = find_model(task, "hybrid"), available_cores()
    fit, seconds = fit_from_cold(task, hybrid, 1)
    _, warm = timed(
        lambda: fit_model(hybrid, task.layout, task.participants(), FitSettings(workers=1))
    )
    _, parallel = fit_from_cold(task, hybrid, cores)
    _, with_arrays = fit_from_cold(task, Model("arrays", ARRAY_STYLE), 1)
    report("hybrid, 24 participants x 20 starts, one core: seconds", seconds)
    optima, baseline = timed(lambda: fit_plainly(task, hybrid))
    report("the paper's method, one core: seconds", baseline)
    report("times faster, start-up and compilation included", baseline / seconds, at_least=30)
    report("times faster in a running sandbox, compilation included", baseline / warm)
    report("times faster when written with arrays, start-up included", baseline / with_arrays)
    report(f"times faster on {cores} cores, start-up included", baseline / parallel)
    report("mean best NLL above the paper's method", fit.mean("nll") - optima.mean(), at_most=0.01)
    finish()


if __name__ == "__main__":
    main()
