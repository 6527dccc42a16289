"""Stand-ins for the human data, simulated from known models."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from cogsmith.checks.simulation import simulate_trials
from cogsmith.data.choice_files import read_choice_problems
from cogsmith.data.problems import problems_in
from cogsmith.models.catalog import find_model
from cogsmith.papers.arithmetic_gpt.theories import PROSPECT, as_arrays
from cogsmith.storage import write_text
from cogsmith.tasks.task import load_task

CHOICE_DATASET = "simulated_gambles"

_SEED = 0
_PEOPLE_PER_PROBLEM = 60
_PROSPECT_PARAMETERS = (0.88, 0.88, 2.25, 0.65)  # alpha, beta, lambda, gamma
# Each task's generating model, and the ranges that its participants' parameters are drawn from.
_AGENTS = {
    "decision": ("discounted_validities", {"discount": (0.3, 0.9), "beta": (4, 12)}),
    "learning_full": (
        "rw_four_rates",
        {
            **dict.fromkeys(("chosen_gain", "forgone_loss"), (0.2, 0.5)),
            **dict.fromkeys(("chosen_loss", "forgone_gain"), (0.05, 0.3)),
            **{"beta": (2, 5), "kappa": (0, 0.5)},
        },
    ),
}
_EXAMPLE = """\
# An example, on simulated agents. Try: cogsmith fit tasks/simulated_bandit.yaml delta_rule random
# Listing a task's name under `tasks` in params.yaml gives it every stage of the pipeline.
format: 1
name: simulated_bandit
description: People chose again and again between two slot machines, each of which paid 1 or 0.
data: simulated_bandit.csv
participant: agent
trial:
  - {choose: choice, options: [left, right]}
  - {see: reward, simulate: {given: [choice], probability: [0.3, 0.5]}}
splits: {seed: 0}
template: delta_rule
"""


def write_simulated_data(folder: Path) -> None:
    rng = np.random.default_rng(_SEED)
    tables = {CHOICE_DATASET: simulated_gambles(rng)}
    designs = {"decision": _decision_design(rng), "learning_full": bandit_design(rng)}
    for name, design in designs.items():
        task, (model, ranges) = load_task(name, design), _AGENTS[name]
        parameters = {
            person.id: {parameter: rng.uniform(*pair) for parameter, pair in ranges.items()}
            for person in task.participants()
        }
        tables[name] = simulate_trials(task, find_model(task, model), parameters, _SEED)
    for name, table in tables.items():
        write_text(folder / f"{name}.csv", table.assign(simulated=True).to_csv(index=False))


def write_example(folder: Path) -> None:
    """An example of a user's task file, with trials from `delta_rule_repeat`."""
    write_text(path := folder / "simulated_bandit.yaml", _EXAMPLE)
    design = pd.DataFrame({"agent": np.arange(1, 13).repeat(200), "choice": "left", "reward": 0})
    # Greedier agents would never switch, and then their stickiness could not be seen.
    task, values = load_task(path, design), {"learning_rate": 0.6, "beta": 3, "stickiness": 0.8}
    parameters = {person.id: values for person in task.participants()}
    trials = simulate_trials(task, find_model(task, "delta_rule_repeat"), parameters, _SEED)
    write_text(path.with_suffix(".csv"), trials.to_csv(index=False))


def simulated_gambles(rng: np.random.Generator, count: int = 1500) -> pd.DataFrame:
    """A sure amount against a gamble of similar worth, chosen by prospect theory."""
    chance = rng.choice([0.05, 0.1, 0.25, 0.4, 0.5, 0.6, 0.75, 0.9, 0.95], count)
    low = rng.integers(-30, 20, count)
    high = low + rng.integers(5, 80, count)
    sure = np.rint(chance * high + (1 - chance) * low + rng.normal(0, 5, count)).astype(int)
    table = pd.DataFrame(
        {
            "a_outcomes": sure,
            "b_outcomes": [f"{x} {y}" for x, y in zip(high, low, strict=True)],
            "b_probabilities": [f"{p:g} {1 - p:g}" for p in chance],
        }
    )
    arrays = as_arrays(problems_in(read_choice_problems(table, with_rates=False)))
    values = PROSPECT.values(arrays, *_PROSPECT_PARAMETERS)
    chose_b = rng.binomial(_PEOPLE_PER_PROBLEM, expit(0.2 * (values[:, 1] - values[:, 0])))
    return table.assign(rate=(chose_b / _PEOPLE_PER_PROBLEM).round(4), count=_PEOPLE_PER_PROBLEM)


def _decision_design(rng: np.random.Generator) -> pd.DataFrame:
    n_people, n_trials = 36, 60
    columns = [f"{side}_feature{expert}" for side in "AB" for expert in range(1, 5)]
    ratings = pd.DataFrame(rng.integers(0, 2, (n_people * n_trials, 8)), columns=columns)
    return ratings.assign(participant=np.arange(n_people).repeat(n_trials), decisions=0)


def bandit_design(rng: np.random.Generator) -> pd.DataFrame:
    levels = product(range(16), range(6), range(1, 41))
    table = pd.DataFrame(levels, columns=["participant", "block", "trial"])
    high = table["block"] % 2 == 0
    for option, chance in enumerate((0.1 + 0.5 * high, 0.4 + 0.5 * high)):
        table[f"outcome_{option}"] = np.where(rng.random(len(table)) < chance, 1, -1)
    free, choice = rng.integers(0, 2, (2, len(table)))
    level = np.where(high, "high", "low")
    return table.assign(
        feedback="full", reward_level=level, free=free, choice=choice, reward=0, forgone=0
    )
