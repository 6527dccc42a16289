"""What `cogsmith fit` costs on a file of 30 rows, against starting its libraries."""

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
from cogsmith.code_hashes import PACKAGE
from cogsmith.engine.sandbox.client import CACHE_VARIABLE

_TASK = """name: tiny
data: tiny.csv
participant: id
trial:
  - {choose: choice, options: [0, 1]}
  - {see: reward}
"""
_IMPORTS = "import pandas, scipy.optimize, numba"  # what a script of one's own would start with
_REPEATS = 3


def cpu_seconds(folder: Path, *arguments: str) -> float:
    """Of Python with these arguments, and of its sandbox."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command, source = [sys.executable, *arguments], folder / "current"
    # The first fit finds no compiled code, whatever this machine has kept.
    environment = {**os.environ, "PYTHONPATH": str(source), CACHE_VARIABLE: str(folder / "cache")}
    subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure(folder: Path) -> list[float]:
    """The imports; a first fit from a new installation, a second, and another model's."""
    current = folder / "current"
    shutil.copytree(PACKAGE, current / "cogsmith", ignore=shutil.ignore_patterns("__pycache__"))
    compileall.compile_dir(current, quiet=1)  # as pip does
    rows = [f"{n // 10},{n % 3 % 2},{n % 7 % 2}" for n in range(30)]
    (folder / "tiny.csv").write_text("\n".join(["id,choice,reward", *rows]))
    (folder / "tiny.yaml").write_text(_TASK)
    fit = ("-m", "cogsmith", "fit", "tiny.yaml")
    fits = [(*fit, model) for model in ("delta_rule", "delta_rule", "delta_rule_repeat")]
    return [cpu_seconds(folder, *x) for x in [("-c", _IMPORTS), *fits]]


def main() -> None:
    repeats = []
    for _ in range(_REPEATS):
        with tempfile.TemporaryDirectory() as scratch:
            repeats.append(measure(Path(scratch)))
    imports, first, second, other = map(median, zip(*repeats, strict=True))
    report("importing pandas, SciPy's optimisers and Numba: CPU seconds", imports)
    report("a first fit of 30 rows after installing: times that", first / imports, at_most=3.5)
    report("the same fit again: times that", second / imports, at_most=1.7)
    report("a larger model on the same data: times that", other / imports)
    finish()


if __name__ == "__main__":
    main()
