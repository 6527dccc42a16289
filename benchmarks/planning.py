"""`plan`: how long a power curve takes, and its power where the t test's is known."""

import contextlib
import logging
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy import integrate, stats

import cogsmith
from benchmarks.measuring import finish, report, timed

BANDIT = """name: bandit
trial:
  - {choose: choice, options: [left, right]}
  - {see: reward, simulate: {given: [choice], probability: [0.3, 0.7]}}
"""
PEOPLE = (10, 30, 60)
EFFECTS = {"between": 0.5, "within": 0.4, "covariate": 0.35}


def t_test_power(design, size, n):
    """Two-sided, at 0.05. A correlation's is averaged over the spread of the covariate."""

    def at(shift, freedom):
        critical = stats.t.ppf(0.975, freedom)
        return stats.nct.sf(critical, freedom, shift) + stats.nct.sf(critical, freedom, -shift)

    if design == "covariate":
        slope = size / np.sqrt(1 - size**2)
        return integrate.quad(lambda q: at(slope * stats.chi.ppf(q, n - 1), n - 2), 0, 1)[0]
    return at(size * np.sqrt(n / 2), 2 * n - 2) if design == "between" else at(size * n**0.5, n - 1)


def biased(task, chance=(0, 1)):
    while task.next_trial():
        task.choose((1 - chance, chance))


def curve():
    Path("bandit.yaml").write_text(BANDIT)
    command = "plan bandit.yaml delta_rule_repeat --people 20,40,60,80,120 --trials 200"
    command += " --effect beta=0.5 --parameter beta=5,2 --parameter learning_rate=0.3,0.15"
    command += " --parameter stickiness=0.3,0.4 --csv"
    run = [sys.executable, "-m", "cogsmith", *command.split()]
    _, seconds = timed(lambda: subprocess.run(run, check=True, capture_output=True))
    report("A power curve: 3 parameters, 200 trials, 5 sizes (seconds)", seconds, at_most=180)


def closed_form():
    task = {"trial": [{"choose": "choice", "options": [0, 1]}]}
    asked = {"people": PEOPLE, "trials": 2000, "parameters": {"chance": (0.5, 0.15)}}
    gaps, n_inside = [], 0
    for design, size in EFFECTS.items():
        table = cogsmith.plan(task, biased, effect={"chance": size}, design=design, **asked).table
        for row in table.itertuples():
            exact = t_test_power(design, size, row.people)
            print(f"  {design}, {row.people}: {row.power:.3f}, and the t test has {exact:.3f}")
            gaps.append(100 * abs(row.power - exact))
            n_inside += row.power_low <= exact <= row.power_high
    report("With 2,000 trials, the largest gap to the t test's power (points)", max(gaps))
    report(f"Of {len(gaps)} intervals, those that hold it", n_inside, at_least=len(gaps) - 1)


if __name__ == "__main__":
    logging.getLogger("cogsmith").setLevel(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        curve()
        closed_form()
    finish()
