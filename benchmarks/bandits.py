"""Simulated people with 3, 6 or 9 parameters, written without any of cogsmith's code.

No group, covariate or session has any effect on a mean.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

# Bounds, the mean and SD of the logit, and the value that stands in for one that is left out.
PARAMETERS = {
    "rate": (0, 1, -0.3, 0.7, None),
    "beta": (0, 20, -1.0, 0.5, None),
    "stickiness": (-3, 3, 0.25, 0.3, None),
    "loss_rate": (0, 1, -0.7, 0.7, "rate"),
    "decay": (0, 1, -1.3, 0.7, "0.0"),
    "bias": (-2, 2, 0.0, 0.35, "0.0"),
    "echo": (-3, 3, 0.1, 0.2, "0.0"),
    "practice": (-3, 3, 0.2, 0.3, "0.0"),
    "lapse": (0, 1, -3.0, 0.5, "0.0"),
}
CORRELATION = 0.5  # of beta and stickiness
RELIABILITY = 0.7
_BODY = """    values = np.full(2, 0.5)
    last, before, time = 0.0, 0.0, -0.5
    while task.next_trial():
        gain = beta * (1 + practice * time)
        right = sigmoid(gain * (values[1] - values[0]) + stickiness * last + echo * before + bias)
        right = (1 - lapse) * right + lapse / 2
        choice = task.choose((1 - right, right))
        error = task.reward - values[choice]
        values[choice] += (rate if task.reward > 0 else loss_rate) * error
        values[1 - choice] += decay * (0.5 - values[1 - choice])
        last, before = 2.0 * choice - 1, last
        time += 0.005
"""
_TASK = """name: bandits
data: trials.csv
participant: id
participants: people.csv
block: session
trial:
  - {choose: choice, options: [0, 1]}
  - {see: reward}
"""


@dataclass(frozen=True)
class Scenario:
    n_parameters: int
    n_sessions: int = 1
    patients: float = 0.5  # as a share of the people
    their_spread: float = 1  # times the controls' SD, in every parameter. The usual SD is between
    their_guessers: float = 0  # as a share of the patients
    n_people: int = 40
    n_trials: int = 100


@dataclass(frozen=True)
class Bandits:
    names: list[str]
    truth: np.ndarray  # (people, sessions, parameters); NaN for whoever guesses
    means: np.ndarray  # of each parameter in the population, for groups of these sizes
    people: pd.DataFrame
    trials: pd.DataFrame

    def save(self, folder: Path) -> tuple[Path, Path]:
        """Returns the task file and the model."""
        self.trials.to_csv(folder / "trials.csv", index=False)
        self.people.to_csv(folder / "people.csv", index=False)
        (folder / "task.yaml").write_text(_TASK)
        free = ", ".join(f"{name}={PARAMETERS[name][:2]}" for name in self.names)
        held = [
            f"    {name} = {x[4]}\n" for name, x in PARAMETERS.items() if name not in self.names
        ]
        (folder / "bandit.py").write_text(f"def model(task, {free}):\n{''.join(held)}{_BODY}")
        return folder / "task.yaml", folder / "bandit.py"


def simulate_bandits(scenario: Scenario, seed: int) -> Bandits:
    rng = np.random.default_rng(seed)
    n, size = scenario.n_people, scenario.n_parameters
    names = list(PARAMETERS)[:size]
    low, high, centres, spreads = np.array([PARAMETERS[x][:4] for x in names], float).T
    is_patient = np.arange(n) < round(scenario.patients * n)
    guesses = np.arange(n) < round(scenario.their_guessers * is_patient.sum())
    correlation = np.eye(size)
    correlation[1, 2] = correlation[2, 1] = CORRELATION
    lasting, passing = (
        rng.multivariate_normal(np.zeros(size), correlation, (n, count))
        for count in (1, scenario.n_sessions)
    )
    scales = spreads * scenario.their_spread ** (is_patient - 0.5)[:, None, None]
    noise = RELIABILITY**0.5 * lasting + (1 - RELIABILITY) ** 0.5 * passing
    truth = low + (high - low) / (1 + np.exp(-centres - scales * noise))
    nodes, weights = np.polynomial.hermite_e.hermegauss(41)
    shares = 1 / (1 + np.exp(-centres - scales * nodes[:, None]))
    means = low + (high - low) * (weights / weights.sum() @ shares).mean(axis=0)
    own = dict(zip(names, np.moveaxis(truth, 2, 0), strict=True))
    for name, (*_, stand_in) in list(PARAMETERS.items())[size:]:
        own[name] = own[stand_in] if stand_in in own else float(stand_in)
    own["lapse"] = np.where(guesses[:, None], 1, own["lapse"])
    choices, rewards = _played(rng, (n, scenario.n_sessions), scenario.n_trials, own)
    person, session, _ = np.indices(choices.shape).reshape(3, -1) + 1
    trials = {
        "id": person,
        "session": session,
        "choice": choices.ravel(),
        "reward": rewards.ravel(),
    }
    people = {"id": np.arange(n) + 1, "group": np.where(is_patient, "patient", "control")}
    people |= {f"x{number}": rng.normal(size=n) for number in range(1, 5)}
    truth[guesses] = np.nan
    return Bandits(names, truth, means, pd.DataFrame(people), pd.DataFrame(trials))


def _played(
    rng: np.random.Generator, shape: tuple[int, int], n_trials: int, own: dict[str, np.ndarray]
) -> np.ndarray:
    """On arms that pay 80% and 20%, and swap every 20 trials."""
    values = np.full((2, *shape), 0.5)
    last, before = np.zeros((2, *shape))
    better = rng.integers(2, size=shape)
    played = np.zeros((2, *shape, n_trials), int)
    for trial in range(n_trials):
        gain = own["beta"] * (1 + own["practice"] * (trial / 200 - 0.5))
        logit = gain * (values[1] - values[0]) + own["stickiness"] * last + own["echo"] * before
        right = 1 / (1 + np.exp(-logit - own["bias"]))
        choice = (rng.random(shape) < (1 - own["lapse"]) * right + own["lapse"] / 2).astype(int)
        reward = rng.random(shape) < np.where(choice == (better + trial // 20) % 2, 0.8, 0.2)
        learnt = np.where(reward, own["rate"], own["loss_rate"]) * (reward - values)
        is_chosen = choice == np.arange(2)[:, None, None]
        values += np.where(is_chosen, learnt, own["decay"] * (0.5 - values))
        last, before = 2 * choice - 1, last
        played[..., trial] = choice, reward
    return played
