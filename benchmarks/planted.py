"""Whether the library's search finds the mechanisms of SIMULATED agents, and none in guessing.

None of the planted models is a classic one, with which the search would start.
"""

import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd

import cogsmith
from benchmarks.measuring import finish, report
from cogsmith.checks.simulation import simulate_trials
from cogsmith.models.catalog import find_model
from cogsmith.tasks.task import load_task

PEOPLE = 20
TRIALS = 50  # in each of four blocks
SEEDS = 2
_LEARNER = {"learning_rate": (0.15, 0.5), "beta": (3, 8)}
# The number of options, the model, and the range from which each agent's parameters are drawn.
AGENTS = [
    (2, "delta_rule+two_back", {**_LEARNER, "two_back": (0.5, 1.5)}),
    (
        2,
        "delta_rule+valence_rates+bias",
        {**_LEARNER, "negative_rate": (0.02, 0.1), "bias": (0.4, 1.2)},
    ),
    (
        3,
        "delta_rule+unchosen_decay+perseveration",
        {**_LEARNER, "unchosen_decay": (0.1, 0.4), "stickiness": (-1.5, -0.5)},
    ),
    (3, "delta_rule+recency_bonus", {**_LEARNER, "curiosity": (0.3, 0.8)}),
    (
        2,
        "win_stay+alternation",
        {"win_stay": (1, 3), "switch_rate": (0.2, 0.5), "alternation": (1.5, 3)},
    ),
]


def drifting_bandit(n_options: int, seed: int, n_people: int = PEOPLE) -> Path:
    """Writes a task whose choices are random, in the working folder."""
    rng = np.random.default_rng(seed)
    person, block, _ = np.indices((n_people, 4, TRIALS)).reshape(3, -1)
    walks = rng.normal(0, 0.25, (n_people * 4, TRIALS, n_options))
    walks[:, 0] *= 4
    chances = (0.1 + 0.8 / (1 + np.exp(-walks.cumsum(axis=1)))).reshape(-1, n_options).round(3)
    choices = rng.integers(n_options, size=len(person))
    rewards = rng.random(len(person)) < chances[np.arange(len(person)), choices]
    columns = [f"p{option}" for option in range(n_options)]
    trials = pd.DataFrame(chances, columns=columns)
    trials = trials.assign(id=person + 1, block=block, choice=choices, reward=rewards.astype(int))
    trials.to_csv("trials.csv", index=False)
    Path("task.yaml").write_text(
        "name: simulated\ndata: trials.csv\nparticipant: id\nblock: block\n"
        f"splits: {{prompt: 0, validation: {n_people - 1}}}\ntrial:\n"
        f"  - {{choose: choice, options: {list(range(n_options))}}}\n"
        f"  - {{see: reward, simulate: {{given: [choice], probability: [{', '.join(columns)}]}}}}\n"
    )
    return Path("task.yaml")


def plant(path: Path, model: str, ranges: dict[str, tuple[float, float]], seed: int) -> None:
    task = load_task(path)
    rng = np.random.default_rng(seed)
    parameters = {
        person.id: {name: rng.uniform(*pair) for name, pair in ranges.items()}
        for person in task.participants()
    }
    simulate_trials(task, find_model(task, model), parameters, seed).to_csv(
        "trials.csv", index=False
    )


def mechanisms_found(path: Path, metric: str = "bic") -> set[str]:
    search = cogsmith.discover(
        path, "found", llm="none", search={"metric": metric, "grammar": False}
    )
    return {part["name"].partition(":")[0] for part in search.chosen.parts}


def _run(n_options: int, model: str | None, ranges: dict, seed: int, metric: str) -> set[str]:
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        path = drifting_bandit(n_options, seed)
        if model:
            plant(path, model, ranges, seed)
        found = mechanisms_found(path, metric)
    print(
        f"  {model or 'guessing'}, seed {seed}: {'+'.join(sorted(found)) or 'nothing'}", flush=True
    )
    return found


if __name__ == "__main__":
    metric = sys.argv[1] if sys.argv[1:] else "bic"
    runs = [
        (set(model.split("+")), _run(n_options, model, ranges, seed, metric))
        for n_options, model, ranges in AGENTS
        for seed in range(SEEDS)
    ]
    report(
        "Simulated agents: every planted mechanism is found, %",
        100 * np.mean([a <= b for a, b in runs]),
        80,
    )
    report("  and no other, %", 100 * np.mean([a == b for a, b in runs]))
    in_noise = [_run(n, None, {}, seed, metric) for n in (2, 3) for seed in range(SEEDS)]
    report("Random choices: mechanisms found", sum(map(len, in_noise)), at_most=0)
    finish()
