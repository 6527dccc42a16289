"""Whether a default search finds what SIMULATED agents do that the library cannot, and whether it
adds terms to guessers and plain learners. The agents share no code with the grammar."""

import re
import sys
import tempfile
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

import cogsmith
from benchmarks.measuring import finish, report

PEOPLE, BLOCKS, TRIALS = 16, 3, 50
SEEDS, NULL_SEEDS = 2, 10


class World:
    """One block. It draws all that any agent may see; `shown` says what the task file has."""

    def __init__(self, rng: np.random.Generator, n_options: int, pays: str) -> None:
        self.rng, self.n, self.pays = rng, n_options, pays
        self.rows: list[dict] = []
        self.walk = rng.normal(0, 1.2, n_options)
        self.other = 0
        self.habits = rng.permutation(n_options)  # the other player's usual next move

    def next_trial(self) -> bool:
        rng = self.rng
        self.walk += rng.normal(0, 0.2, self.n)
        self.cue, self.load = rng.integers(2), rng.integers(1, 8)
        self.cost, self.colour = rng.integers(1, 8, self.n), rng.permutation(self.n)
        self.cards = rng.integers(2, size=4)
        return len(self.rows) < TRIALS

    def choose(self, logits: np.ndarray) -> int:
        rng = self.rng
        choice = int(np.argmax(logits + rng.gumbel(size=self.n)))
        odds = {
            "option": self.walk[choice],
            "colour": self.walk[self.colour[choice]],
            "place": 2 - 1.2 * abs(choice - self.habits[0]),
            "cards": (2 * choice - 1) * np.sign(self.habits[0] - 0.5) * self.cards @ [2, 1, -1, -2],
        }[self.pays]
        self.reward = int(rng.logistic() < odds)
        self.other = self.habits[self.other] if rng.random() < 0.6 else rng.integers(self.n)
        row = {name: getattr(self, name) for name in ("cue", "load", "reward", "other")}
        for name in ("cost", "colour", "cards"):
            row |= {f"{name}{i}": x for i, x in enumerate(getattr(self, name))}
        self.rows.append(row | {"choice": choice})
        return choice


def learner(
    world: World, rate: float, extra: Callable = lambda last: 0, beta: Callable = lambda: 4
):
    values, last = np.zeros(world.n), None
    while world.next_trial():
        last = world.choose(beta() * values + (0 if last is None else extra(last)))
        values[last] += rate * (world.reward - values[last])


def at(world: World, option: int) -> np.ndarray:
    return np.eye(world.n)[option % world.n]


def guesses(world, rate, weight):
    learner(world, rate, beta=lambda: 0)


def learns(world, rate, weight):
    learner(world, rate, beta=lambda: 3 * weight)


def copies_the_other(world, rate, weight):
    learner(world, rate, lambda _: weight * at(world, world.other))


def beats_the_others_last_move(world, rate, weight):
    learner(world, rate, lambda _: weight * at(world, world.other + 1))


def moves_round_after_a_loss(world, rate, weight):
    learner(world, rate, lambda last: weight * (1 - world.reward) * at(world, last + 1))


def repeats_only_under_a_cue(world, rate, weight):
    learner(world, rate, lambda last: weight * world.cue * at(world, last))


def learns_faster_under_load(world, rate, weight):
    values = np.zeros(world.n)
    while world.next_trial():
        choice = world.choose(4 * weight * values)
        values[choice] += (world.load / 7) ** 2 * (world.reward - values[choice])


def pays_a_squared_cost(world, rate, weight):
    while world.next_trial():
        world.choose(0.6 * world.cost - 0.1 * weight * world.cost**2)


def learns_colours(world, rate, weight):
    values = np.zeros(world.n)
    while world.next_trial():
        colour = world.colour[world.choose(3 * weight * values[world.colour])]
        values[colour] += rate * (world.reward - 0.5 - values[colour])


def predicts_the_others_sequence(world, rate, weight):
    counts = np.zeros((world.n, world.n))
    while world.next_trial():
        before = world.other
        world.choose(2 * weight * counts[before])
        counts[before] += rate * (at(world, world.other) - counts[before])


def generalises_along_a_line(world, rate, weight):
    values = np.zeros(world.n)
    while world.next_trial():
        near = np.exp(-np.abs(np.arange(world.n) - world.choose(4 * weight * values)) / 1.5)
        values += rate * near * (world.reward - 0.5 - values)


def adds_up_cues(world, rate, weight):
    links = np.zeros((2, 4))
    while world.next_trial():
        choice = world.choose(2 * weight * links @ world.cards)
        links[choice] += (
            rate / 2 * world.cards * (2 * world.reward - 1 - links[choice] @ world.cards)
        )


# The options, what pays, what is shown besides `load`, and what a found term's sentence must say.
AGENTS = {
    copies_the_other: (3, "option", "other", r"favour the option that .*the other l"),
    beats_the_others_last_move: (3, "option", "other", r"favour the option after .*the other l"),
    moves_round_after_a_loss: (3, "option", "", r"(after the one|step from).*reward"),
    repeats_only_under_a_cue: (2, "option", "cue", r"(?=.*cue).*(stickiness|chosen|last choice)"),
    learns_faster_under_load: (2, "option", "", r"higher load is, .*learning rate is higher"),
    pays_a_squared_cost: (3, "option", "cost", r"avoid .*the square of cost"),
    learns_colours: (3, "colour", "colour", r"favour the colour .*reward"),
    predicts_the_others_sequence: (3, "option", "other", r"favour .*the other.*each last other"),
    generalises_along_a_line: (6, "place", "", r"is near, on a line,.*reward"),
    adds_up_cues: (2, "cards", "cards", r"given the cues in cards.*reward"),
}
NULLS = {guesses: (2, "option", "cue"), learns: (2, "option", "cue")}


def planted_task(agent, n_options, pays, shown, seed, n_people=PEOPLE) -> Path:
    """Writes it in the working folder."""
    rng = np.random.default_rng(seed)
    rows = []
    for person in range(n_people + 1):
        rate, weight = rng.uniform(0.2, 0.5), rng.uniform(1, 1.8)
        for block in range(BLOCKS):
            agent(world := World(rng, n_options, pays), rate, weight)
            rows += [row | {"id": person + 1, "block": block} for row in world.rows]
    pd.DataFrame(rows).to_csv("trials.csv", index=False)
    options = list(range(n_options))
    before = {
        "cue": {"see": "cue", "levels": [0, 1]},
        "cost": {"see": "cost", "column": [f"cost{i}" for i in options]},
        "colour": {"see": "colour", "column": [f"colour{i}" for i in options], "levels": options},
        "cards": {"see": "cards", "column": [f"cards{i}" for i in range(4)]},
    }
    trial = [{"see": "load"}, *filter(None, [before.get(shown)])]
    trial += [{"choose": "choice", "options": options}, {"see": "reward", "role": "outcome"}]
    trial += [{"see": "other", "levels": list(options)}] * (shown == "other")
    task = {"name": "simulated", "data": "trials.csv", "participant": "id", "block": "block"}
    task |= {"splits": {"prompt": 0, "validation": n_people}, "trial": trial}
    Path("task.yaml").write_text(yaml.safe_dump(task, sort_keys=False))
    return Path("task.yaml")


def terms_found(agent, design, seed) -> list[str]:
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        chosen = cogsmith.discover(planted_task(agent, *design, seed), "found").chosen
    sentences = [part["sentence"] for part in chosen.parts if "sentence" in part]
    print(
        f"  {agent.__name__}, seed {seed}: {chosen.job or 'the template'}.", *sentences, flush=True
    )
    return sentences


if __name__ == "__main__":
    if "null" not in sys.argv:
        found = [
            any(re.search(pattern, x) for x in terms_found(agent, design, seed))
            for seed in range(SEEDS)
            for agent, (*design, pattern) in AGENTS.items()
        ]
        report("Simulated agents: the planted term is found, %", 100 * np.mean(found), 80)
    if "planted" not in sys.argv:
        added = [bool(terms_found(*x, seed)) for seed in range(NULL_SEEDS) for x in NULLS.items()]
        report("Guessers and plain learners: a term is added, %", 100 * np.mean(added), at_most=5)
    finish()
