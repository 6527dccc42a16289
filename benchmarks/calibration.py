"""Whether the posterior tells the truth about simulated people. Nothing here is timed.

Each sample's result is kept in `.cogsmith/calibration`, so a run that is stopped goes on from
there. Remove that folder after changing the method.
"""

import math
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.bandits import RELIABILITY, Scenario, simulate_bandits
from benchmarks.measuring import finish, report
from cogsmith.executor import parallel_map
from cogsmith.fits.bounds import solve_within_room
from cogsmith.fits.people import FitSettings
from cogsmith.fits.population import Request, fit_evidence
from cogsmith.fits.posterior import with_posterior
from cogsmith.models.catalog import find_model
from cogsmith.models.contract import ModelError
from cogsmith.storage import WORK, read_record, seed_from, work_folder, write_record
from cogsmith.tasks.cohort import cohort_of
from cogsmith.tasks.task import load_task

N_TESTS = 300  # at least, for each figure


@dataclass(frozen=True)
class Cell:
    scenario: Scenario
    covariates: Sequence[str]
    tests: int  # for each parameter


def _cells() -> dict[str, Cell]:
    sizes = (3, 6, 9)
    others = ["x1", "x2", "x3", "x4"]
    single = {n: Scenario(n, n_trials=200 if n == 9 else 100) for n in sizes}
    cells = {f"{n} parameters, covariates": Cell(single[n], ["group", *others], 5) for n in sizes}
    cells |= {f"{n} parameters, by": Cell(Scenario(n, 2), ["group", "x1"], 5) for n in sizes}
    cells["unequal spreads"] = Cell(Scenario(3, patients=0.25, their_spread=3), ["group"], 1)
    cells["guessers"] = Cell(Scenario(3, their_guessers=0.2), ["group"], 1)
    return cells


def checked(scenario: Scenario, covariates: Sequence[str], seed: int) -> dict[str, list[bool]]:
    """For one sample: which null effects are declared, and which intervals hold the truth."""
    sample = simulate_bandits(scenario, seed)
    with tempfile.TemporaryDirectory() as scratch:
        path, model = sample.save(Path(scratch))
        task = load_task(path)
        request = Request(find_model(task, model), task.layout, FitSettings(starts=1, workers=1))
        by = ["session"] * (scenario.n_sessions > 1)
        cohort = cohort_of(task, task.participants(), covariates, by)
    try:
        fit = fit_evidence(request, cohort, solve_within_room)
        [fit] = with_posterior([fit], [request], cohort)
    except ModelError:
        return {"refused": [True]}
    population = fit.population
    low, high = np.quantile(fit.posterior["population_logit"], [0.05, 0.95], axis=(0, 1))
    ends = np.array([[*person.intervals.values()] for person in fit.participants])
    truth = sample.truth.transpose(0, 2, 1).reshape(len(ends), -1)
    inside = (ends[..., 0] <= truth) & (truth <= ends[..., 1])
    means = dict(zip(sample.names, sample.means, strict=True))
    return {
        "refused": [False],
        "declared": [row["p"] < 0.05 for row in population.effects],
        "effects": ((low <= 0) & (high >= 0)).tolist(),
        "people": inside[~np.isnan(truth)].tolist(),
        "means": [
            bool(row["mean_low"] <= means[row["parameter"]] <= row["mean_high"])
            for row in population.parameters
        ],
        "reliabilities": [
            row["reliability_low"] <= RELIABILITY <= row["reliability_high"]
            for row in population.reliability
        ],
    }


def _kept(job: tuple[str, Cell, int]) -> dict[str, list[bool]]:
    name, cell, number = job
    path = Path(WORK, "calibration", f"{name} {number}.json")
    if not path.is_file():
        write_record(path, checked(cell.scenario, cell.covariates, seed_from(number, name)))
    return read_record(path)


def _report_share(name: str, outcomes: list[bool], least: float, most: float) -> None:
    """The limits are widened by two standard errors, as if the outcomes were independent."""
    if outcomes:
        middle = (least + most) / 200
        slack = 200 * math.sqrt(middle * (1 - middle) / len(outcomes))
        low, high = np.clip([least - slack, most + slack], 0.0, 100).round(1).tolist()
        limits = {"at_least": low, "at_most": high}
        report(f"  {name}: % of {len(outcomes)}", 100 * np.mean(outcomes), **limits)


def main() -> None:
    work_folder(Path())
    refused = []
    for name, cell in _cells().items():
        each = cell.tests * cell.scenario.n_parameters
        found: list[dict[str, list[bool]]] = []
        while (short := N_TESTS - sum(len(x.get("declared", ())) for x in found)) > 0:
            numbers = range(len(found), len(found) + math.ceil(short / each))
            found += parallel_map(_kept, [(name, cell, number) for number in numbers])
            if all(x["refused"][0] for x in found):
                break
        pooled = {key: [y for x in found for y in x.get(key, ())] for key in ("refused", *_SHARES)}
        print(f"{name}: {len(found)} samples, {sum(pooled['refused'])} refused")
        for key, (label, least, most) in _SHARES.items():
            _report_share(label, pooled[key], least, most)
        refused += pooled["refused"]
    report(f"refused: % of {len(refused)}", 100 * np.mean(refused), at_most=5)
    finish()


_SHARES = {
    "declared": ("null effects that are declared", 2.5, 7.5),
    "effects": ("90% intervals that hold an effect", 86, 94),
    "people": ("90% intervals that hold a person's value", 86, 94),
    "means": ("90% intervals that hold a mean", 86, 94),
    "reliabilities": ("95% intervals that hold a reliability", 92.5, 97.5),
}

if __name__ == "__main__":
    main()
