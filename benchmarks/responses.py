"""The full diffusion beside SciPy over hddm-wfpt, and the three-part mixture beside NumPy.

Both sides take the same starts, on one core. Ours is timed from cold, with its compiling.
"""

import os
import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from hddm_wfpt import wfpt
from scipy.optimize import minimize
from scipy.special import i0e
from scipy.stats import vonmises

from benchmarks.designs import COLOUR_WHEEL, colour_wheel
from benchmarks.measuring import finish, report, timed
from cogsmith.checks.simulation import simulate_trials
from cogsmith.data.download import fetch_data
from cogsmith.engine.sandbox.client import CACHE_VARIABLE
from cogsmith.fits.people import FitSettings, fit_model, starting_points
from cogsmith.fits.result import Fit
from cogsmith.models.contract import Model, bounds_of, read_model
from cogsmith.tasks.layout import Floats, Trials
from cogsmith.tasks.task import Task, load_task

_ONE_CORE = FitSettings(workers=1)
_N_TIMED = 250  # trials of each person and instruction
_N_REMEMBERING = 40  # people
_OUTLIERS, _LONGEST = 0.02, 3

Likelihood = Callable[[Floats], float]


def best_of_scipy(model: Model, person: Trials, nll: Likelihood) -> Floats:
    bounds = bounds_of(model.source)
    low, high = np.transpose([*bounds.values()])
    starts = low + (high - low) * starting_points(bounds, person.id, _ONE_CORE)
    limits = [*zip(low + 1e-9, high - 1e-9, strict=True)]
    fits = [minimize(nll, x, method="L-BFGS-B", bounds=limits) for x in starts]
    return min(fits, key=lambda fit: fit.fun).x


def columns(task: Task, person: Trials, *names: str) -> list[Floats]:
    return [person.rows[:, task.layout.field(name).span].squeeze() for name in names]


def by_hddm(task: Task, person: Trials, is_exact: bool = False) -> Likelihood:
    """With the tolerances that HDDM fits by, unless it `is_exact`."""
    strength, light, times = columns(task, person, "strength", "response", "rt")
    levels = np.clip(strength - 16, -8, 8)
    signed = {x: (times * (2 * light - 1))[levels == x] for x in np.unique(levels)}
    error, *quadrature = (1e-12, 12, 12, 1, 1e-9) if is_exact else (1e-4, 2, 2, 1, 1e-3)
    rest = (error, *quadrature, _OUTLIERS, 0.5 / _LONGEST)

    def nll(point: Floats) -> float:
        boundary, bias, delay, middle, slope, sv, sz, st = point
        return -sum(
            wfpt.wiener_like(x, middle + slope * level, sv, boundary, bias, sz, delay, st, *rest)
            for level, x in signed.items()
        )

    return nll


def by_numpy(task: Task, person: Trials, is_exact: bool = False) -> Likelihood:
    """All that the parameters leave alone is worked out once. It takes the density at each answer
    for that of its arc, unless it `is_exact`."""
    sizes, target, others, answers = columns(task, person, "set_size", "target", "others", "answer")
    nodes, weights = np.polynomial.legendre.leggauss(5 if is_exact else 1)
    items = np.column_stack([target, others])
    trial, place = np.nonzero(~np.isnan(items))
    gaps = np.radians(answers[trial, None] + nodes / 2 - items[trial, place, None])
    drops = np.cos(gaps) - 1
    distinct, size_of = np.unique(sizes, return_inverse=True)
    loads, of_item = np.log(distinct), size_of[trial]
    kind = of_item + len(distinct) * (place > 0)

    def nll(point: Floats) -> float:
        kappa, kappa_loss, guess, guess_growth, swap, swap_growth = point
        precision = kappa * np.exp(-kappa_loss * loads)
        guessed = np.exp(guess + guess_growth * loads)
        swapped = np.exp(swap + swap_growth * loads) * (distinct > 1)
        shares = np.concatenate([np.ones(len(loads)), swapped / np.maximum(distinct - 1, 1)])
        shares /= np.tile(i0e(precision), 2)
        heights = np.exp(precision[of_item, None] * drops) @ (weights / 2) * shares[kind]
        chances = np.bincount(trial, heights) + guessed[size_of]
        return -float(np.log(chances / (360 * (1 + guessed + swapped))[size_of]).sum())

    return nll


def by_scipy_stats(task: Task, person: Trials) -> Likelihood:
    """As it is usually written."""
    sizes, target, others, answers = columns(task, person, "set_size", "target", "others", "answer")
    errors, to_others = np.radians(answers - target), np.radians(answers[:, None] - others)

    def nll(point: Floats) -> float:
        kappa, kappa_loss, guess, guess_growth, swap, swap_growth = point
        precision = kappa * sizes**-kappa_loss
        guessed = np.exp(guess) * sizes**guess_growth
        swapped = np.exp(swap) * sizes**swap_growth * (sizes > 1)
        swaps = np.nansum(vonmises.pdf(to_others, precision[:, None]), 1) / np.maximum(sizes - 1, 1)
        density = vonmises.pdf(errors, precision) + swapped * swaps + guessed / (2 * np.pi)
        return -float(np.log(density / (1 + guessed + swapped)).sum())

    return nll


def race(
    name: str, task: Task, people: Sequence[Trials], model: Model, peer: Callable, target: int
) -> float:
    """Returns our seconds from cold."""

    def ours() -> Fit:
        return fit_model(model, task.layout, people, _ONE_CORE)

    fit, cold = timed(ours)
    _, compiled = timed(ours)
    optima, theirs = timed(lambda: [best_of_scipy(model, x, peer(task, x)) for x in people])
    exact = [peer(task, x, is_exact=True)(point) for x, point in zip(people, optima, strict=True)]
    report(f"{name}, {len(people)} fits x 20 starts, from cold: seconds", cold)
    report("  times faster than SciPy", theirs / cold, at_least=target)
    report("  and once compiled", theirs / compiled)
    report(
        "  largest NLL above that of SciPy's optimum", max(fit.values("nll") - exact), at_most=0.01
    )
    return cold


def full_diffusion(examples: Path) -> None:
    path = examples / "ratcliff98_times.yaml"
    path.write_text(path.read_text().replace("contaminants: 0}", f"contaminants: {_OUTLIERS}}}"))
    task = load_task(path)
    assert task.layout.timings[0].longest == _LONGEST
    people = [
        replace(x, rows=x.rows[-_N_TIMED:], block_ends=(_N_TIMED,)) for x in task.everyone[:4]
    ]
    race("The full diffusion", task, people, read_model(examples / "full_diffusion.py"), by_hddm, 5)


def three_parts(examples: Path) -> None:
    rng = np.random.default_rng(0)
    model = read_model(examples / "three_part_mixture.py")
    design = load_task(COLOUR_WHEEL, colour_wheel(_N_REMEMBERING, rng))
    usual = pd.Series([40, 0.8, -4, 1.6, -4, 1.4], list(bounds_of(model.source)))
    truth = {x.id: dict(usual * rng.uniform(0.7, 1.3, len(usual))) for x in design.everyone}
    task = load_task(COLOUR_WHEEL, simulate_trials(design, model, truth))
    ours = race("The three-part mixture, simulated", task, task.everyone, model, by_numpy, 20)
    some = task.everyone[::5]
    _, usual = timed(lambda: [best_of_scipy(model, x, by_scipy_stats(task, x)) for x in some])
    report("  times faster than scipy.stats.vonmises, timed on a fifth of them", 5 * usual / ours)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ[CACHE_VARIABLE] = str(Path(scratch, "cache"))
        examples = Path(shutil.copytree("examples", Path(scratch, "examples")))
        fetch_data(Path(scratch, "data"), "ratcliff98")
        full_diffusion(examples)
        three_parts(examples)
    finish()


if __name__ == "__main__":
    main()
