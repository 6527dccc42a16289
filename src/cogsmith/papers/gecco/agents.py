"""Simulated agents, whose true model is known (the paper's Appendices C and D)."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cogsmith.checks.simulation import Parameters, simulate_trials
from cogsmith.errors import CogsmithError
from cogsmith.fits.comparison import compare
from cogsmith.fits.people import FitSettings, committed_probabilities, fit_model
from cogsmith.fits.result import Fit
from cogsmith.models.catalog import find_model
from cogsmith.models.contract import Model, ModelError
from cogsmith.search.record import Search
from cogsmith.search.verdict import WINNER
from cogsmith.storage import seed_from
from cogsmith.tasks.task import Task, load_task

HEURISTICS, NOISES = ("take_the_best", "tallying"), (0, 25, 50)  # percent of choices flipped
LEARNERS = ("two_rates", "sticky")
AGENTS = (*(f"{name}_{noise}" for name in HEURISTICS for noise in NOISES), *LEARNERS)
_TASKS = Path(__file__).with_name("tasks")
_N_DECIDERS, _N_DECISIONS, _N_LEARNERS, _N_PULLS = 20, 40, 100, 150
_LEARNING = {  # the range of each parameter
    "two_rates": {"gain_rate": (0.05, 0.95), "loss_rate": (0.05, 0.95), "beta": (1, 10)},
    "sticky": {"learning_rate": (0.05, 0.95), "beta": (1, 10), "stickiness": (0.5, 2)},
}


@dataclass(frozen=True)
class Agents:
    task: Task  # with their trials as its data. Nothing in its description or template is theirs
    truth: Model
    parameters: Parameters


def simulate_agents(name: str, seed: int, diagnostic: bool = False) -> Agents:
    """`diagnostic` keeps only the problems on which the two heuristics disagree."""
    if name not in AGENTS:
        raise CogsmithError(f"There is no agent {name!r}; there are {', '.join(AGENTS)}.")
    rng = np.random.default_rng(seed := seed_from(seed, name))
    if name in LEARNERS:
        path, model, ranges = _TASKS / "bandit" / "task.yaml", name, _LEARNING[name]
        agents = np.arange(_N_LEARNERS).repeat(_N_PULLS)
        design = pd.DataFrame({"agent": agents, "choice": 0, "reward": 0})
    else:
        path, (model, _, noise) = _TASKS / "features" / "task.yaml", name.rpartition("_")
        design, ranges = _problems(rng, diagnostic), {"noise": (int(noise) / 100,) * 2}
    blank = load_task(path, design)
    parameters = {
        person.id: {parameter: rng.uniform(*pair) for parameter, pair in ranges.items()}
        for person in blank.participants()
    }
    truth = find_model(blank, model)
    trials = simulate_trials(blank, truth, parameters, seed)
    return Agents(load_task(path, trials), truth, parameters)


def _problems(rng: np.random.Generator, diagnostic: bool) -> pd.DataFrame:
    count = _N_DECIDERS * _N_DECISIONS
    a, b = rng.integers(0, 101, (2, 10 * count, 3))
    disagree = (b > a)[:, 1] != ((b > a).sum(axis=1) >= 2)
    kept = (a != b).all(axis=1) & (disagree | (not diagnostic))
    table = pd.DataFrame(np.hstack([a, b])[kept][:count], columns="a1 a2 a3 b1 b2 b3".split())
    return table.assign(agent=np.arange(_N_DECIDERS).repeat(_N_DECISIONS), choice=0)


def judge_generation(agents: Agents, search: Search, fitting: FitSettings) -> dict[str, Any]:
    """On the test agents: each model's BIC, and how often it prefers what the truth prefers."""
    task, people = agents.task, agents.task.participants("test")
    controls = [find_model(task, name) for name in ("template", "random")]
    models = [replace(agents.truth, name="truth"), *controls]
    fits = [fit_model(model, task.layout, people, fitting) for model in models]
    record: dict[str, Any] = {"source": "", "failure": "The LLM wrote no valid new model."}
    if search.best_proposal:
        winner = replace(search.best_proposal.model, name=WINNER)
        try:
            fit = fit_model(winner, task.layout, people, fitting)
            record = {"source": fit.model.source, "agreement": _agreement(agents, fit)}
            fits.append(fit)
        except ModelError as error:
            record["failure"] = f"The winner failed on a test agent: {error}"
    scores = compare(fits).set_index("model")
    return {
        **record,
        "template_agreement": _agreement(agents, fits[1]),
        "bic": scores["bic"].to_dict(),
        "p_against_truth": scores["p"].get(WINNER),
    }


def _agreement(agents: Agents, fit: Fit) -> float:
    """Each agent's fit predicts the next agent's trials, which it has not seen; noise aside."""
    people, layout, hits = agents.task.participants("test"), agents.task.layout, []
    for fitted, unseen in zip(fit.participants, [*people[1:], people[0]], strict=True):
        true = {n: 0.0 if n == "noise" else x for n, x in agents.parameters[fitted.id].items()}
        ours, theirs = (
            np.sign(np.diff(committed_probabilities(model, layout, unseen, values)))
            for model, values in ((fit.model, fitted.parameters), (agents.truth, true))
        )
        hits.append(np.mean(1 - np.abs(ours - theirs) / 2))  # indifference is half a hit
    return float(np.mean(hits))
