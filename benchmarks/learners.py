"""Simulated learners from a known population, written without any of cogsmith's code."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

RANGES = {"rate": 1, "beta": 10}  # each from zero
MEANS = np.array([-0.5, -0.3])  # of their logits
SPREADS = np.array([0.9, 0.7])
MODEL = """def model(task, rate=(0, 1), beta=(0, 10)):
    values = np.zeros(2)
    while task.next_trial():
        chance = sigmoid(beta * (values[1] - values[0]))
        choice = task.choose((1 - chance, chance))
        error = task.reward - values[choice]
        values[choice] += rate * error
"""
_TASK = """name: learners
data: trials.csv
participant: id
participants: people.csv
block: session
trial:
  - {choose: choice, options: [0, 1]}
  - {see: reward, simulate: {given: [choice], correct: better, chances: [0.2, 0.8]}}
"""
_REVERSAL = 20  # trials


@dataclass(frozen=True)
class Learners:
    truth: np.ndarray  # (people, sessions, parameters)
    people: pd.DataFrame  # id, score, and group, which has no effect
    choices: np.ndarray  # (people, sessions, trials)
    rewards: np.ndarray

    def save(self, folder: Path) -> tuple[Path, Path]:
        """Returns the task file and the model."""
        person, session, trial = np.indices(self.choices.shape).reshape(3, -1)
        trials = {"id": person + 1, "session": session + 1, "better": trial // _REVERSAL % 2}
        trials |= {"choice": self.choices.ravel(), "reward": self.rewards.ravel()}
        pd.DataFrame(trials).to_csv(folder / "trials.csv", index=False)
        self.people.to_csv(folder / "people.csv", index=False)
        (folder / "task.yaml").write_text(_TASK)
        (folder / "learner.py").write_text(MODEL)
        return folder / "task.yaml", folder / "learner.py"


def simulate_learners(
    seed: int,
    n_people: int = 60,
    n_trials: int = 100,
    n_sessions: int = 1,
    effect: float = 0,
    reliability: float = 0,
    shift: float = 0,
    spreads: np.ndarray = SPREADS,
) -> Learners:
    """`effect` is on the logit of beta for each SD of the score. `shift` is on the logit of the
    rate for each session."""
    rng = np.random.default_rng(seed)
    score = rng.normal(size=n_people)
    score = (score - score.mean()) / score.std(ddof=1)
    lasting = rng.normal(size=(n_people, 1, 2))
    passing = rng.normal(size=(n_people, n_sessions, 2))
    logits = MEANS + spreads * (reliability**0.5 * lasting + (1 - reliability) ** 0.5 * passing)
    logits[..., 0] += shift * np.arange(n_sessions)
    logits[..., 1] += effect * score[:, None]
    truth = list(RANGES.values()) / (1 + np.exp(-logits))
    values = np.zeros((n_people, n_sessions, 2))
    choices, rewards = np.zeros((2, n_people, n_sessions, n_trials), int)
    for trial in range(n_trials):
        chance = 1 / (1 + np.exp(-truth[..., 1] * (values[..., 1] - values[..., 0])))
        choices[..., trial] = choice = rng.random(chance.shape) < chance
        pays = np.where(choice == trial // _REVERSAL % 2, 0.8, 0.2)
        rewards[..., trial] = rng.random(chance.shape) < pays
        errors = rewards[..., trial, None] - values
        values += truth[..., :1] * errors * (choice[..., None] == [0, 1])
    ids = np.arange(1, n_people + 1)
    people = {"id": ids, "score": 20 + 5 * score, "group": np.where(ids % 2, "patient", "control")}
    return Learners(truth, pd.DataFrame(people), choices, rewards)


def log_likelihoods(
    choices: np.ndarray, rewards: np.ndarray, rate: np.ndarray, beta: np.ndarray
) -> np.ndarray:
    """Of each of one session's choices, along the first axis, for arrays of parameters."""
    values = np.zeros((2, *np.broadcast_shapes(np.shape(rate), np.shape(beta))))
    terms = []
    for choice, reward in zip(choices, rewards, strict=True):
        terms.append(-np.logaddexp(0, beta * (values[1 - choice] - values[choice])))
        values[choice] += rate * (reward - values[choice])
    return np.array(terms)


def log_evidence(
    choices: np.ndarray, rewards: np.ndarray, means: np.ndarray, spreads: np.ndarray
) -> float:
    """Of one person's sessions, (sessions, trials), by quadrature on a grid of logits."""
    nodes = np.linspace(-6, 6, 121)
    weights = np.exp(-(nodes**2) / 2) / np.exp(-(nodes**2) / 2).sum()
    rate, beta = 1 / (1 + np.exp(-(means[:, None] + spreads[:, None] * nodes)))
    grid = (rate[:, None], RANGES["beta"] * beta)
    total = sum(log_likelihoods(*x, *grid).sum(0) for x in zip(choices, rewards, strict=True))
    return float(total.max() + np.log(weights @ np.exp(total - total.max()) @ weights))
