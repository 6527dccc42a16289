"""The whole posterior of a simulated study, beside plain Stan's, and with ten times the people.

Stan needs CmdStan, which `CMDSTAN` names or conda-forge's `cmdstan` provides.
"""

import os
import resource
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd

import cogsmith
from benchmarks.bandits import Scenario, simulate_bandits
from benchmarks.measuring import finish, peak_gigabytes, report
from cogsmith.engine.bayes.diagnostics import diagnose
from cogsmith.engine.sandbox.client import CACHE_VARIABLE, stop_workers
from cogsmith.models.contract import bounds_of

GOLD = Path(__file__).parents[1] / "tests" / "gold"


def cpu_seconds() -> float:
    stop_workers()  # a process counts once it has ended
    return sum(
        sum(resource.getrusage(x)[:2]) for x in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )


def ours_a_second() -> float:
    """From cold, with compiling, EM, each person's own best fit and the tables."""
    before = cpu_seconds()
    [fit] = cogsmith.fit(GOLD / "task.yaml", GOLD / "model.py", covariates=["group", "noise"])
    seconds = cpu_seconds() - before
    drawn = [x for name, x in fit.posterior.items() if name.startswith(("people", "population_"))]
    size = min(diagnose(x.reshape(*x.shape[:2], -1))[1].min() for x in drawn)
    report("cogsmith: CPU seconds", seconds)
    report("cogsmith: least bulk effective sample size", size)
    return size / seconds


def stans_a_second() -> float:
    """Without its compiling."""
    from cmdstanpy import CmdStanModel

    trials, people = (pd.read_csv(GOLD / f"{name}.csv") for name in ("trials", "people"))
    is_patient, noise = people["group"] == "patient", people["noise"]
    columns = [is_patient - is_patient.mean(), (noise - noise.mean()) / noise.std()]
    low, high = np.transpose([*bounds_of((GOLD / "model.py").read_text()).values()])
    data = {name: trials[name].to_numpy().reshape(len(people), -1) for name in ("choice", "reward")}
    data |= {"n_people": len(people), "n_trials": len(trials) // len(people), "low": low}
    data |= {"high": high, "design": np.column_stack([np.ones(len(people)), *columns])}
    program = CmdStanModel(stan_file=shutil.copy(Path(__file__).with_name("bandit.stan"), "."))
    before = cpu_seconds()
    fit = program.sample(
        data, chains=2, iter_warmup=500, iter_sampling=750, seed=61, inits=0.5, adapt_delta=0.9
    )
    seconds = cpu_seconds() - before
    rows = fit.summary().filter(regex="^(coefficient|spread|correlation|own)", axis=0)
    size = rows[rows["StdDev"] > 1e-9]["ESS_bulk"].min()
    report("plain Stan: CPU seconds", seconds)
    report("plain Stan: least bulk effective sample size", size)
    return size / seconds


def seconds_for(n_people: int) -> float:
    Path(folder := str(n_people)).mkdir()
    paths = simulate_bandits(Scenario(3, n_people=n_people), 0).save(Path(folder))
    before = cpu_seconds()
    cogsmith.fit(*paths, covariates="group")
    return cpu_seconds() - before


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        os.environ[CACHE_VARIABLE] = scratch
        ours = ours_a_second()
        # This process, and for each core a server and its child.
        peak = peak_gigabytes() + 4 * peak_gigabytes(resource.RUSAGE_CHILDREN)
        report("peak memory on two cores, at most: GB", peak, at_most=1)
        seconds_for(10)  # compiles, whose fixed cost would flatter the ratio
        report(
            "ten times the people: times the time", seconds_for(400) / seconds_for(40), at_most=20
        )
        report(
            "effective draws a CPU second: times plain Stan's", ours / stans_a_second(), at_least=20
        )
    finish()


if __name__ == "__main__":
    main()
