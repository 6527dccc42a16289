"""A population fit, beside cogsmith 0.3.0's fit of each person, and with ten times the people."""

import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from benchmarks.measuring import finish, report, timed
from benchmarks.released import BEFORE_POPULATIONS, released_package
from cogsmith.code_hashes import PACKAGE
from cogsmith.datasets.fetch import fetch_data
from cogsmith.inference.fitting import FitSettings
from cogsmith.inference.population import Request, fit_population
from cogsmith.mechanisms.catalog import find_model
from cogsmith.models.sandbox.client import CACHE_VARIABLE
from cogsmith.tasks.cohort import plain_cohort
from cogsmith.tasks.layout import Trials
from cogsmith.tasks.task import load_task

_ROUNDS = 3
_PROGRAM = """
import sys, time
from cogsmith.inference.fitting import FitSettings, fit_model
from cogsmith.mechanisms.catalog import find_model
from cogsmith.tasks.task import load_task
task = load_task(sys.argv[1])
model, people = find_model(task, sys.argv[2]), task.participants()
settings = FitSettings(workers=1)
{imports}
start = time.perf_counter()
{fit}
print(time.perf_counter() - start)
"""
_SEPARATELY = _PROGRAM.format(imports="", fit="fit_model(model, task.layout, people, settings)")
_TOGETHER = _PROGRAM.format(
    imports="from cogsmith.inference.population import Request, fit_population\n"
    "from cogsmith.tasks.cohort import plain_cohort",
    fit="fit_population(Request(model, task.layout, settings), plain_cohort(people))",
)


def seconds_from_cold(source: Path, program: str, case: tuple[str, str]) -> float:
    with tempfile.TemporaryDirectory() as empty:
        environment = {**os.environ, "PYTHONPATH": str(source), CACHE_VARIABLE: empty}
        command = [sys.executable, "-c", program, *case]
        return float(subprocess.check_output(command, env=environment))


def growth() -> float:
    task = load_task("planning")
    request = Request(find_model(task, "hybrid"), task.layout, FitSettings(workers=1))
    people = task.participants()

    def seconds(group: list[Trials]) -> float:
        return timed(lambda: fit_population(request, plain_cohort(group)))[1]

    seconds(people[:2])  # starts the sandbox and compiles, whose fixed cost would flatter the ratio
    before = seconds(people)
    many = seconds([replace(x, id=f"{x.id}-{copy}") for x in people for copy in range(10)])
    return many / ((before + seconds(people)) / 2)


def main() -> None:
    fetch_data()
    with tempfile.TemporaryDirectory() as scratch:
        if not (old := released_package(BEFORE_POPULATIONS, Path(scratch))):
            sys.exit(f"This benchmark needs the commit {BEFORE_POPULATIONS}, from a full clone.")
        examples = shutil.copytree("examples", Path(scratch, "examples"))
        fetch_data(Path(scratch, "data"), "zorowitz23")
        tutorial = (str(examples / "zorowitz23.yaml"), str(examples / "two_rates.py"))
        for case in [("planning", "hybrid"), tutorial]:
            then = now = 0.0
            for _ in range(_ROUNDS):
                then += seconds_from_cold(old, _SEPARATELY, case) / _ROUNDS
                now += seconds_from_cold(PACKAGE.parent, _TOGETHER, case) / _ROUNDS
            name = Path(case[0]).stem
            report(f"{name}: a population fit with its BIC, from cold: seconds", now)
            report(f"{name}: share of 0.3.0's fit from 20 starts", now / then, at_most=1)
    report("ten times the participants: times the time", growth(), at_most=12)
    finish()


if __name__ == "__main__":
    main()
