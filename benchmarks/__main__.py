"""Runs each benchmark in a fresh process, so that its peak memory is its own."""

import os
import subprocess
import sys

from cogsmith.executor import ONE_THREAD

NAMES = (
    "starting",
    "fitting",
    "scaling",
    "population",
    "times",
    "responses",
    "library",
    "planning",
    "grammar",
    "pretraining",
    "decoding",
)
LONG = (
    "calibration",
    "power_agreement",
    "chosen_schedules",
    "standard_models",
    "planted",
    "planted_terms",
    "new_people",
    "paradigms",
    "rates_theory",
    "ideas",
    "new_blocks",
    "local_llms",
)  # run only when they are named

if unknown := set(sys.argv[1:]) - {*NAMES, *LONG}:
    sys.exit(f"There is no benchmark {unknown.pop()!r}; there are {', '.join(NAMES + LONG)}.")
codes = [
    subprocess.run(
        [sys.executable, "-m", f"benchmarks.{name}"], env=os.environ | ONE_THREAD
    ).returncode
    for name in sys.argv[1:] or NAMES
]
sys.exit(any(codes))
