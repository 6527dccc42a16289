"""What `cogsmith fit` costs on a file of 30 rows, against version 1."""

import compileall
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.measuring import finish, report
from benchmarks.released import VERSION_1, released_package
from cogsmith.code_hashes import PACKAGE
from cogsmith.engine.sandbox.client import CACHE_VARIABLE

_TASK = """name: tiny
data: tiny.csv
participant: id
trial:
  - {choose: choice, options: [0, 1]}
  - {see: reward}
"""
_REPEATS = 3


def cpu_seconds(source: Path, folder: Path, model: str = "delta_rule") -> tuple[float, str]:
    """Of the command and its sandbox, with what it printed."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "cogsmith", "fit", "tiny.yaml", model]
    # The first fit finds no compiled code, whatever this machine has kept.
    environment = {**os.environ, "PYTHONPATH": str(source), CACHE_VARIABLE: str(folder / "cache")}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return seconds, done.stdout.decode()


def measure(folder: Path) -> tuple[float, ...]:
    """Version 1's fit, then a first one from a new installation, a second, and another model's."""
    if not (released := released_package(VERSION_1, folder / "released")):
        sys.exit(f"This benchmark needs commit {VERSION_1} in git's history.")
    current = folder / "current"
    shutil.copytree(PACKAGE, current / "cogsmith", ignore=shutil.ignore_patterns("__pycache__"))
    for source in (released, current):
        compileall.compile_dir(source, quiet=1)  # as pip does
    rows = [f"{n // 10},{n % 3 % 2},{n % 7 % 2}" for n in range(30)]
    (folder / "tiny.csv").write_text("\n".join(["id,choice,reward", *rows]))
    (folder / "tiny.yaml").write_text(_TASK)
    seconds, outputs = zip(
        *(cpu_seconds(x, folder) for x in (released, current, current)), strict=True
    )
    if len(set(outputs)) > 1:
        sys.exit(f"The fits differ: {outputs}")
    return (*seconds, cpu_seconds(current, folder, "delta_rule_repeat")[0])


def main() -> None:
    repeats = []
    for _ in range(_REPEATS):
        with tempfile.TemporaryDirectory() as scratch:
            repeats.append(measure(Path(scratch)))
    released, first, second, other = map(median, zip(*repeats, strict=True))
    report("a fit of 30 rows with version 1: CPU seconds", released)
    report("the first such fit after installing: share of that", first / released, at_most=0.66)
    report("the same fit again: share of that", second / released, at_most=0.25)
    report("another model on the same data: share of that", other / released)
    finish()


if __name__ == "__main__":
    main()
