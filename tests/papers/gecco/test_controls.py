"""The controls' statistics, on planted effects."""

import re
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from mock_endpoint import completion, handler_for

from cogsmith.checks import recovery
from cogsmith.fits.people import FitSettings
from cogsmith.llm.interface import Reply
from cogsmith.models.catalog import find_model
from cogsmith.models.contract import Model
from cogsmith.papers.gecco import agents, contamination, identification, variance
from cogsmith.papers.gecco.regressions import regress
from cogsmith.tasks.task import load_task


def planted(features, effect, run_sd=1.0):
    rng, rows = np.random.default_rng(1), []
    people = rng.normal(100, 20, 10)
    for run, own in enumerate(features):
        shift = rng.normal(0, run_sd) + effect(own)
        rows += [
            {"task": "t", "run": run, "participant": n, "bic": x + shift + rng.normal(), **own}
            for n, x in enumerate(people)
        ]
    return pd.DataFrame(rows)


def test_the_regression_finds_a_planted_effect_with_the_runs_own_error():
    features = [{"a": float(kind == 1), "b": float(kind == 2)} for kind in [0, 1, 2] * 6]
    scores = planted(features, lambda own: 12 * own["a"], run_sd=3)
    table = regress(scores, ["a", "b"]).table.set_index("effect")
    assert table.loc["a", "p"] < 0.001 < 0.05 < table.loc["b", "p"]
    # In a balanced design it is the one-way analysis of the runs' means.
    means = scores.groupby("run")["bic"].mean().to_numpy().reshape(6, 3)
    assert table.loc["a", "estimate"] == pytest.approx(means[:, 1].mean() - means[:, 0].mean())
    assert table.loc["a", "se"] == pytest.approx((means.var(0, ddof=1).mean() / 3) ** 0.5, rel=0.02)
    assert table.loc["a", "se without run"] < table.loc["a", "se"] / 2


def test_effects_that_cannot_be_separated_are_said_so_and_not_estimated():
    features = [{"family": f, "size": s, "reasoning": 0.0} for f, s in [("x", 1.0), ("y", 2.0)] * 3]
    effects = regress(planted(features, lambda own: own["size"]), ["family", "size", "reasoning"])
    assert effects.table.empty
    assert "same reasoning" in effects.remarks[0]
    assert "cannot be separated: size, family y" in effects.remarks[1]


def test_runs_that_all_end_on_the_template_get_a_remark_and_no_estimate():
    scores = planted([{"a": float(n % 2)} for n in range(4)], lambda _: 0)
    effects = regress(scores.assign(bic=100.0 + scores["participant"]), ["a"])
    assert (effects.table.empty, "the same scores" in effects.remarks[0]) == (True, True)


def test_logprober_recovers_a_plateau_and_finds_none_in_steady_surprise():
    curve = -200 * 0.5 * (1 - np.exp(-9 * np.arange(201) / 200))
    fitted = contamination.fit_plateau(np.diff(curve))
    assert (fitted["A"], fitted["log B"]) == pytest.approx((0.5, np.log(9)), abs=1e-3)
    assert contamination.fit_plateau(np.full(200, -3.0))["log B"] < -2


def test_simulated_heuristics_follow_their_rule_but_for_the_noise():
    cells = agents.simulate_agents("tallying_25", 0).task.cells
    a, b = (cells[[f"{side}{i}" for i in (1, 2, 3)]].to_numpy(float) for side in "ab")
    assert (((b > a).sum(axis=1) >= 2) == (cells["choice"] == "1")).mean() == pytest.approx(
        0.75, abs=0.04
    )


class Says:
    def __init__(self, text):
        self.text = text

    def complete(self, requests):
        return enumerate(Reply(request.prefill + self.text, 0, 0) for request in requests)


def test_always_giving_one_answer_identifies_at_chance(monkeypatch):
    monkeypatch.setattr(identification, "NOISES", (0,))
    answers = identification.identify_heuristics(Says(" 1"), runs=4, n_trials=3, seed=0)
    assert set(answers.groupby(["truth", "style"])["correct"].mean()) == {0.5}


@pytest.mark.parametrize("is_honest", [True, False])
def test_an_llm_that_checks_the_trials_is_always_right_and_a_liar_never(monkeypatch, is_honest):
    monkeypatch.setattr(identification, "NOISES", (0,))
    task = agents.simulate_agents("tallying_0", 0).task
    best, tallying = (find_model(task, name).source for name in agents.HEURISTICS)

    class Checks:
        def complete(self, requests):
            for index, request in enumerate(requests):
                trial, chosen = re.findall(r"^(.*) chose ([AB])$", request.prompt, re.M)[0]
                a, b = np.reshape(list(map(int, re.findall(r"\d+", trial))), (2, 3))
                tallies = ((b > a).sum() >= 2) == (chosen == "B")
                is_first = request.prompt.index(tallying) < request.prompt.index(best)
                names_first = (tallies == is_first) == is_honest
                yield index, Reply(request.prefill + (" 1" if names_first else " 2"), 0, 0)

    answers = identification.identify_heuristics(Checks(), runs=4, n_trials=3, seed=0)
    assert answers["correct"].tolist() == [is_honest] * 24
    chances = identification.against_chance(answers)
    assert chances == pytest.approx(dict.fromkeys(identification.STYLES, 2 / 2**8))


def test_a_reader_that_knows_each_key_has_a_closed_form_score(bandit):
    class Knowing:
        context = 10**6

        class tokenizer:
            encode = staticmethod(lambda text, **_: list(text.encode()))

        def next_token_log_probabilities(self, tokens, positions):
            chances = np.full((len(positions), 256), 0.5 / 255)
            chances[np.arange(len(positions)), np.array(tokens)[positions]] = 0.5
            return np.log(chances)

    task = load_task(bandit)
    nll = variance.read_participant(Knowing(), task, task.participants()[0])
    assert nll == pytest.approx((80 * np.log(2), 20 * np.log(256 / 255)))
    compared = variance.compare_with_reader(ours=np.array([1, 2, 4]), theirs=np.array([5, 7, 8]))
    assert (compared["winner"], compared["LLM"], compared["t"]) == pytest.approx(
        (7 / 3, 20 / 3, 13)
    )


@pytest.mark.parametrize(("rule", "agreement"), [(">", 1), ("<", 0)])
def test_a_generated_model_is_judged_by_what_it_prefers(rule, agreement):
    source = (
        "def model(task, noise=(0.01, 0.4)):\n    while task.next_trial():\n"
        f"        b = task.features[1, 1] {rule} task.features[0, 1]\n"
        "        task.choose((noise, 1 - noise) if b else (1 - noise, noise))\n"
    )
    search = SimpleNamespace(best_proposal=SimpleNamespace(model=Model("written", source)))
    simulated = agents.simulate_agents("take_the_best_25", 0)
    record = agents.judge_generation(simulated, search, FitSettings(starts=2, workers=1))
    assert record["agreement"] == agreement
    assert (record["bic"]["winner"] < record["bic"]["random"]) == bool(agreement)


def test_reading_in_windows_scores_each_choice_once(bandit):
    class Uniform:
        context = 420

        class tokenizer:
            encode = staticmethod(lambda text, **_: list(text.encode()))

        def next_token_log_probabilities(self, tokens, positions):
            assert len(tokens) <= self.context
            assert {bytes(tokens[p - 2 : p]) for p in positions} == {b"<<"}
            return np.full((len(positions), 256), -np.log(256))

    task = load_task(bandit)
    nll = variance.read_participant(Uniform(), task, task.participants()[0])
    assert nll == pytest.approx((80 * np.log(256), 20 * np.log(2)))


@pytest.mark.slow
def test_recovery_tells_a_learner_from_a_repeater(bandit, run):
    code, out, _ = run(
        "recover",
        bandit,
        "learner.py",
        "repeat",
        "--participants",
        32,
        "--starts",
        3,
        "--draw",
        "uniform",
    )
    confusion = pd.read_csv("outputs/recovery/bandit/confusion.csv", index_col=0)
    assert (code, (np.diag(confusion) > 0.6).all()) == (0, True)
    values = pd.read_csv("outputs/recovery/bandit/parameters.csv").query("model == 'repeat'")
    assert values["true"].corr(values["fitted"]) > 0.9
    assert "simulated" in out
    assert Path("outputs/recovery/bandit/recovery.pdf").read_bytes().startswith(b"%PDF")


def test_the_look_ahead_check_catches_a_planted_peek(bandit, monkeypatch):
    task = load_task(bandit)
    arguments = (
        find_model(task, "template"),
        task.layout,
        task.participants()[0],
        {"rate": 0.3, "beta": 3},
    )
    assert recovery.look_ahead(*arguments) == 0
    honest = recovery.committed_probabilities

    def peeking(model, layout, person, values):
        return honest(model, layout, replace(person, rows=np.roll(person.rows, -5, 0)), values)

    monkeypatch.setattr(recovery, "committed_probabilities", peeking)
    assert recovery.look_ahead(*arguments) > 0.01


@pytest.mark.slow
def test_written_programs_get_each_agents_data_and_the_best_is_tested(monkeypatch):
    monkeypatch.setattr(agents, "_N_LEARNERS", 20)
    fitting, truths = FitSettings(starts=2, workers=1), {}
    for truth, name in enumerate(agents.LEARNERS, 1):
        cells = agents.simulate_agents(name, fitting.seed).task.cells
        for _, trials in cells.groupby("agent"):
            choices, rewards = trials[["choice", "reward"]].to_numpy(int).T
            sums = np.array([choices != choices[0], rewards]) @ np.arange(len(trials))
            truths[tuple(map(int, sums))] = truth
    # The task relabels each agent's options, so the key is of changes from the first choice.
    key = "int((choices != choices[0]) @ np.arange(150)), int(rewards @ np.arange(150))"
    bodies = [f"3 - {truths}[{key}]", f"{truths}[{key}]", "2", "0"]

    class Writes:
        def complete(self, requests):
            for index, (request, body) in enumerate(zip(requests, bodies, strict=True)):
                yield index, Reply(f"{request.prefill}\n    return {body}\n```", 0, 0)

    record = identification.identify_learners(Writes(), len(bodies), fitting)
    assert [program.get("validation") for program in record["programs"]] == [0, 1, 0.5, None]
    assert (record["test"], np.mean(record["by_bic"]) > 0.6) == ([1, 1], True)


@pytest.mark.parametrize(
    ("part", "text"),
    [
        ("data", "Person 1"),
        ("description", "slot machines"),
        ("template", "rate"),
        ("feedback", "best model so far"),
    ],
)
def test_an_ablation_removes_its_part_of_the_prompt(bandit, serve, part, text):
    import cogsmith

    reply = (
        "def model(task, x=(0, 1)):\n    while task.next_trial():\n        task.choose((x, 1 - x))"
    )
    shown = []
    for without in ([], [part]):
        with serve(handler_for(lambda _: completion(reply), asked := [])) as url:
            search = {"iterations": 2, "candidates": 1, "reruns": 0, "without": without}
            search["library"] = False
            llm = {"backend": "endpoint", "base_url": url}
            cogsmith.discover(
                bandit, f"out{len(without)}", llm=llm, search=search, fitting={"starts": 1}
            )
        shown.append(text in asked[-1]["messages"][-1]["content"])
    assert shown == [True, False]
