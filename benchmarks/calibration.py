"""Whether population fits tell the truth about simulated people. Nothing here is timed."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.learners import RANGES, Learners, log_evidence, simulate_learners
from benchmarks.measuring import finish, report
from cogsmith.executor import parallel_map
from cogsmith.inference.fits import Fit
from cogsmith.inference.fitting import FitSettings
from cogsmith.inference.population import Request, fit_population
from cogsmith.mechanisms.catalog import find_model
from cogsmith.tasks.cohort import cohort_of
from cogsmith.tasks.task import load_task

EFFECT = 0.4
RELIABILITY = 0.7
SHIFT = 0.5


def fits_of(samples: list[Learners], covariates: list[str], by: str | None = None) -> list[Fit]:
    jobs = []
    for seed, learners in enumerate(samples):
        settings = FitSettings(seed=seed, workers=1)
        with tempfile.TemporaryDirectory() as scratch:
            path, model = learners.save(Path(scratch))
            task = load_task(path)
            request = Request(find_model(task, model), task.layout, settings)
            cohort = cohort_of(task, task.participants(), covariates, by)
        jobs.append((request, cohort))
    return list(parallel_map(lambda job: fit_population(*job), jobs))


def estimates(samples: list[Learners], fits: list[Fit]) -> pd.DataFrame:
    """A row for each person and parameter, with errors as shares of its range."""
    rows = []
    for learners, fit in zip(samples, fits, strict=True):
        for person, [truth] in zip(fit.participants, learners.truth, strict=True):
            for (name, span), true in zip(RANGES.items(), truth, strict=True):
                low, high = person.intervals[name]
                error = (person.parameters[name] - true) / span
                separate = (person.maximum_likelihood[name] - true) / span
                rows.append((name, low <= true <= high, error, separate))
    return pd.DataFrame(rows, columns=["parameter", "covered", "error", "separate_error"])


def rows_of(fits: list[Fit], part: str) -> pd.DataFrame:
    return pd.DataFrame([row for fit in fits for row in getattr(fit.population, part)])


def largest_gap_from_quadrature(learners: Learners) -> float:
    [fit] = fits_of([learners], [])
    means, log_spreads = np.reshape(fit.population.vector, (2, 2))
    people = zip(learners.choices, learners.rewards, strict=True)
    exact = [log_evidence(*person, means, np.exp(log_spreads)) for person in people]
    return float(np.abs(fit.values("log_evidence") - exact).max())


def report_planted(name: str, rows: pd.DataFrame, column: str, true: float) -> None:
    mean = float(rows[column].mean())
    report(f"{name} of {true}: mean estimate", mean, at_least=0.9 * true, at_most=1.1 * true)
    covered = (rows[f"{column}_low"] <= true) & (true <= rows[f"{column}_high"])
    report(f"{name}: % of 95% intervals that hold it", 100 * covered.mean(), at_least=88)


def main() -> None:
    gap = largest_gap_from_quadrature(simulate_learners(0))
    report("log evidence of 60 people: largest gap from quadrature", gap, at_most=0.1)
    samples = [simulate_learners(seed, effect=EFFECT) for seed in range(1, 101)]
    fits = fits_of(samples, ["score", "group"])
    for name, rows in estimates(samples, fits).groupby("parameter"):
        covered = 100 * rows["covered"].mean()
        report(f"{name}: % of 90% intervals that hold the truth", covered, at_least=85, at_most=95)
        ratio = np.linalg.norm(rows["error"]) / np.linalg.norm(rows["separate_error"])
        report(f"{name}: error as a share of maximum likelihood's", ratio, at_most=1)
    effects = rows_of(fits, "effects")
    is_planted = (effects["parameter"] == "beta") & effects["term"].str.startswith("score")
    report_planted("a planted effect", effects[is_planted], "logit", EFFECT)
    declared = 100 * (effects[~is_planted]["p"] < 0.05).mean()
    report("% of null effects that are declared", declared, at_most=10)
    twice = [
        simulate_learners(seed, 80, 150, 2, reliability=RELIABILITY, shift=SHIFT)
        for seed in range(101, 151)
    ]
    fits += (paired := fits_of(twice, [], "session"))
    report_planted("a reliability", rows_of(paired, "reliability"), "reliability", RELIABILITY)
    shifts = rows_of(paired, "effects").query("parameter == 'rate'")
    report_planted("a shift between sessions", shifts, "logit", SHIFT)
    report("fits with a caution", sum(bool(fit.notes) for fit in fits))
    finish()


if __name__ == "__main__":
    main()
