"""The search with the library: what it finds, what the LLM is shown, and who gets the credit."""

import json
import re
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import edit
from mock_endpoint import completion, handler_for
from scipy.optimize import minimize
from test_library import design, designs, gambles, nll

import cogsmith
from benchmarks import planted
from cogsmith import CogsmithError
from cogsmith.fits.people import FitSettings, fit_model
from cogsmith.fits.result import Fit, ParticipantFit
from cogsmith.models.catalog import find_model
from cogsmith.models.constants import n_chosen_numbers, statements_of
from cogsmith.models.contract import Model, bounds_of
from cogsmith.report.search_tables import explanation_tables, outcome
from cogsmith.search.evaluator import Evaluator
from cogsmith.search.population import Population
from cogsmith.search.proposers.jobs import describe_population
from cogsmith.search.proposers.misfits import misfits
from cogsmith.search.proposers.simplifier import pruned
from cogsmith.search.record import Candidate
from cogsmith.search.selection import Selection
from cogsmith.search.settings import SearchSettings
from cogsmith.settings import profile_values
from cogsmith.storage import read_record
from cogsmith.study.params import Params
from cogsmith.tasks.task import load_task

JOBS = SearchSettings(protocol="jobs", metric="bic")
FITTING = {"starts": 4}
LIBRARY = {"library": True, "grammar": False}
STICKY = """def model(task, rate=(0, 1), beta=(0, 10), repeat=(-5, 5)):
    values, last = np.zeros(2), np.zeros(2)
    while task.next_trial():
        choice = task.choose(softmax(beta * values + repeat * last))
        values[choice] += rate * (task.reward - values[choice])
        last[:] = 0
        last[choice] = 1
"""
BIASED = """def model(task, bias=(0, 1)):
    while task.next_trial():
        task.choose((bias, 1 - bias))
"""


@pytest.fixture
def discover(bandit, serve):
    """`reply` is the answer to every request, or a function of its prompt."""

    def searching(reply, out="found", task=bandit, **search):
        requests = []

        def answer(body):
            prompt = body["messages"][-1]["content"]
            return completion(reply if isinstance(reply, str) else reply(prompt))

        with serve(handler_for(answer, requests)) as url:
            llm = {"backend": "endpoint", "model": "m", "base_url": url, "concurrency": 1}
            search = {**LIBRARY, "iterations": 1, "candidates": 1, "reruns": 0, **search}
            found = cogsmith.discover(task, out, llm=llm, search=search, fitting=FITTING)
        return found, [request["messages"][-1]["content"] for request in requests]

    return searching


@pytest.mark.slow
def test_the_library_alone_finds_what_was_planted_and_explains_it(bandit):
    program = (
        "import sys; from cogsmith.cli import app; app(standalone_mode=False); "
        "print('loaded', {'torch', 'transformers'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", program, "discover", bandit, "--llm", "none"]
    out = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert "loaded set()" in out
    found = cogsmith.load_search("searches/bandit-library")
    assert {x["name"] for x in found.chosen.parts} == {"delta_rule", "perseveration"}
    for text in ("By the library.", "Rescorla & Wagner 1972", "LLM alone", "not run", "picked"):
        assert text in out

    # Every figure can be had again with `fit`, and a shared value costs one parameter's BIC, once.
    worth = {row["name"]: row for row in found.explanation.worth}
    [winner] = cogsmith.fit(bandit, "searches/bandit-library/winner.py", split="validation")
    task = load_task(bandit)
    learner = Path("learner.py").read_text()

    def pooled(point):
        return sum(nll(learner, task.layout, x, point) for x in task.participants("validation"))

    rest = minimize(pooled, [0.3, 3], bounds=[(0, 1), (0, 10)]).fun * 2 / 3
    scores = [winner.mean("bic") + np.log(3 * 80), rest + 2 * np.log(3 * 80) / 3]
    assert found.chosen.score("bic") == pytest.approx(scores[0])
    assert worth["perseveration"]["gap"] == pytest.approx(scores[1] - scores[0], abs=0.05)
    assert worth["perseveration"]["gap"] > 5
    screened = {row["model"]: row["score"] for row in found.screened}
    assert screened[found.chosen.job] == pytest.approx(scores[0], abs=0.1)

    replayed = cogsmith.discover(
        bandit, "again", llm={"backend": "replay", "model": "searches/bandit-library"}
    )
    assert (replayed.explanation, replayed.credit) == (found.explanation, "replay of the library")


@pytest.mark.slow
def test_random_choices_have_no_mechanism():
    found = cogsmith.discover(
        planted.drifting_bandit(2, 0, n_people=6), "found", llm="none", fitting=FITTING
    )
    assert found.winner == found.template
    assert found.credit == "the template, which nothing beat"


def test_a_search_by_evidence_screens_close_to_the_full_fit_and_shares_nothing(bandit):
    search = {**LIBRARY, "metric": "evidence", "library_candidates": 60}
    found = cogsmith.discover(bandit, "found", llm="none", search=search, fitting=FITTING)
    assert {"delta_rule", "perseveration"} <= {x["name"] for x in found.chosen.parts}
    screened = {row["model"]: row["score"] for row in found.screened}
    assert screened[found.chosen.job] == pytest.approx(found.winner.mean("evidence"), abs=2)
    assert not [model for model in screened if "shared" in model]
    assert "stopped at 60 models" in found.notes[-1]


def test_a_library_search_that_was_cut_short_screens_nothing_twice(bandit, monkeypatch):
    options = {"llm": "none", "search": {**LIBRARY, "library_candidates": 30}, "fitting": FITTING}
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Evaluator, "fitted", lambda *_: 1 / 0)
        cogsmith.discover(bandit, "found", **options)

    def screened():
        paths = Path(".cogsmith/fitted").iterdir()
        return {x: x.stat().st_mtime_ns for x in paths if "values" in read_record(x)}

    kept = screened()
    assert cogsmith.discover(bandit, "found", **options).credit == "the library"
    assert kept and kept == {path: path.stat().st_mtime_ns for path in kept}
    assert len(screened()) <= len(kept) + 2  # the removals


@pytest.mark.slow
def test_a_users_mechanism_can_win_and_makes_it_another_search(bandit):
    search = {**LIBRARY, "library_candidates": 25, "moves": ["add"]}
    cogsmith.discover(bandit, "before", llm="none", search=search, fitting=FITTING)
    Path("mechanisms").mkdir()
    Path("mechanisms/ours.yaml").write_text(
        "mechanisms:\n  restless:\n    equation: logit -= 1.2 for the last choice\n"
        "    needs: last_choice\n    choose: logits -= 1.2 * last\n"
        "models:\n  ours: {mechanisms: [delta_rule, restless]}\n"
    )
    with pytest.raises(CogsmithError, match="holds another search"):
        cogsmith.discover(bandit, "before", llm="none", search=search, fitting=FITTING)
    found = cogsmith.discover(bandit, "after", llm="none", search=search, fitting=FITTING)
    assert "restless" in found.chosen.job


def test_each_job_and_diagnostic_reaches_the_prompt_and_nothing_of_the_test_split(discover):
    found, prompts = discover(BIASED, candidates=8, moves=["add"], library_candidates=50)
    both, alone = prompts[:8], prompts[8:]
    assert len(set(both)) == len(set(alone)) == 8
    jobs = [
        "Combine the ideas of model A and model B",
        "explains difference 1",
        "Start afresh",
        "Simplify model A",
    ]
    assert [job in prompt for job, prompt in zip(jobs, both, strict=False)] == [True] * 4
    assert [x.job for x in found.proposals[:4]] == ["combine", "fix", "afresh", "simplify"]
    leader = min((x for x in found.candidates if x.arm == "library"), key=lambda x: x.score("bic"))
    for text in (
        f"Model A, score {leader.score('bic'):.1f}",
        leader.source,
        "Runners-up",
        "a gain of",
        "What mechanisms and terms gained",
        "Model A's fitted parameters:\n- learning_rate: ",
        "called afresh for each block",
        "when the last reward is",
        "when the trial's number in its block",
        "people's own gaps run from",
    ):
        assert text in both[0]
    assert not [x for x in alone if "stickiness" in x or "mechanisms and terms" in x]

    # The template has no term for the agents' alternation, and that is its clearest misfit.
    [(people, model)] = re.findall(
        r"1\. People repeat their last choice (\d+)%.* expects (\d+)%", alone[0]
    )
    assert int(people) < int(model) - 10

    trials = pd.read_csv("trials.csv", dtype=str)
    tested = trials["id"] >= "005"
    trials.loc[tested, ["choice", "reward"]] = ["right", "1"]
    trials.loc[tested & (trials.index % 3 == 0), "reward"] = "0"
    trials.to_csv("trials.csv", index=False)
    Path(".cogsmith").rename("old")
    again = discover(BIASED, out="again", candidates=8, moves=["add"], library_candidates=50)
    assert again == (found, prompts)


def test_a_runner_up_is_shown_with_its_idea_and_a_simplified_model_with_its_step(bandit):
    task = load_task(bandit)
    fit = fit_model(Model("biased", BIASED), task.layout, task.everyone, FitSettings(starts=1))
    idea = BIASED.replace(":\n", ':\n    """Likes one\n    side."""\n', 1)
    others = [Candidate(f"m{i}", 1, 1, idea, fit, n_constants=i) for i in (1, 2, 3)]
    others.append(
        Candidate("s", 1, 1, idea, fit, proposer="simplifier", job="drop x", n_constants=4)
    )
    text = describe_population(Population(fit, JOBS, others), (), ())
    assert "- Likes one side (bias): score" in text
    assert "- Likes one side (bias): simplified by the step `drop x`, score" in text


def test_a_misfit_is_counted_as_by_hand(bandit, discover):
    _, [prompt] = discover(BIASED, library=False, protocol="jobs")
    trials = pd.read_csv("trials.csv").query("2 <= id <= 4")
    before = trials.groupby(["id", "block"])[["choice", "reward"]].shift()
    [(share, reward, count)] = re.findall(
        r"choice (\d+)% of the time when the last reward is (\d); .*?\((\d+) choices", prompt
    )
    repeated = (trials["choice"] == before["choice"])[before["reward"] == int(reward)]
    assert (int(share), int(count)) == (round(100 * repeated.mean()), len(repeated))


@pytest.mark.parametrize("name", designs())
def test_any_kind_of_task_can_be_described_to_an_llm(name):
    task = design(name)
    fit = fit_model(find_model(task, "random"), task.layout, task.everyone, FitSettings())
    found = misfits(task, task.everyone, fit, FitSettings())
    text = describe_population(Population(fit, JOBS), found, ())
    assert ("1. People " in text, "nan" in text) == (True, False)
    assert all("for the same" in x for x in found if "count of presentations" in x)


def test_the_librarys_model_is_never_credited_to_an_llm_that_pads_it(discover):
    def padded(prompt):
        source = re.search(r"Model A, .*?```python\n(.*?)```", prompt, re.S)[1]
        source = source.replace("(task", "(task, gloss=(0, 1)", 1)
        return source.replace("task.reward", "(task.reward + 0.03 * gloss)")

    found, _ = discover(padded)
    assert found.credit == "the library"
    assert [(row["arm"], row["by"]) for row in found.explanation.arms] == [
        ("library alone", "library"),
        ("LLM alone", "template"),
        ("both", "library"),
    ]
    simplified = next(x for x in found.candidates if x.proposer == "simplifier")
    assert (simplified.job, simplified.duplicate_of[:7]) == ("drop gloss", "library")
    assert cogsmith.load_search("found") == found


def test_a_library_model_with_a_parameter_held_at_1_is_not_passed_off_as_the_llms(discover):
    """The agents' stickiness is -1.2, so a weight of 1 on switching fits them, for no parameter."""
    Path("mechanisms").mkdir()
    Path("mechanisms/ours.yaml").write_text(
        "mechanisms:\n  restless:\n    equation: logit -= urge for the last choice\n"
        "    needs: last_choice\n    excludes: perseveration\n"
        "    parameters: {urge: {bounds: [0, 3], off: 0}}\n    choose: logits -= urge * last\n"
        "models:\n  ours: {mechanisms: [delta_rule, restless]}\n"
    )

    source = find_model(load_task("bandit.yaml"), "ours").source
    padded = source + "        values *= 1 - (learning_rate**2) ** 2\n"
    found, _ = discover(padded, moves=["drop"], llm_alone=False)
    assert found.proposals[0].fit and not found.proposals[0].duplicate_of
    assert found.credit == "the library"


def test_an_llm_that_goes_beyond_the_library_gets_its_share_and_is_simplified(bandit, discover):
    bloated = STICKY.replace("rate=(0, 1)", "rate=(0, 1), other_rate=(0, 1), idle=(0, 1)")
    bloated = bloated.replace("+= rate", "+= (rate if choice else other_rate)")
    bloated += "        unused = idle * 2\n        values += 0 * last\n"
    found, _ = discover(bloated, library_candidates=2, llm_alone=False)
    [proposal] = found.proposals
    assert proposal.pruned == ("unused = idle * 2", "values += 0 * last", "the parameter idle")
    assert (found.chosen.job, list(bounds_of(found.chosen.source))) == (
        "tie other_rate to rate",
        ["rate", "beta", "repeat"],
    )
    assert found.credit == "m, which started from the library's models"
    assert "both1_model1, simplified by the search (tie other_rate to rate)" in outcome(found)
    worth = {row["name"]: row for row in found.explanation.worth}
    assert (worth["repeat"]["proposer"], worth["beta"]["proposer"]) == ("LLM", "template")
    assert worth["repeat"]["gap"] == pytest.approx(
        found.template.mean("bic") - found.winner.mean("bic"), abs=0.05
    )
    assert found.explanation.arms[1] == {"arm": "LLM alone"}
    assert "winner" in set(cogsmith.score_on_test(bandit, "found")["model"])
    replayed = cogsmith.discover(bandit, "again", llm={"backend": "replay", "model": "found"})
    assert (replayed.candidates, replayed.explanation) == (found.candidates, found.explanation)


def test_a_part_that_the_llm_took_from_the_library_stays_the_librarys(bandit, discover):
    Path("learner.py").write_text(BIASED)
    reply = STICKY.replace("rate", "learning_rate")
    found, _ = discover(reply, library_candidates=2, llm_alone=False)
    assert {row["name"]: row["proposer"] for row in found.explanation.worth} == {
        "learning_rate, of delta_rule": "library",
        "beta, of delta_rule": "library",
        "repeat": "LLM",
    }
    assert explanation_tables(found.explanation, "bic")[-1].name == "search-worth"
    composed = cogsmith.discover(bandit, "alone", llm="none", search={**LIBRARY, "moves": ["drop"]})
    equations = explanation_tables(composed.explanation, "bic")[-1]
    assert (equations.name, len(equations.notes)) == ("search-equations", 1)


def test_a_beta_without_its_learning_rate_is_not_shown_as_the_delta_rule(bandit, discover):
    Path("learner.py").write_text(BIASED)
    found, _ = discover(STICKY, library_candidates=2, llm_alone=False)
    worth = found.explanation.worth
    assert {row["name"]: row["proposer"] for row in worth} == {
        "rate": "LLM",
        "beta": "library",
        "repeat": "LLM",
    }
    assert not any("equation" in row for row in worth)


def test_the_template_is_kept_when_nothing_beats_it(bandit, serve, run):
    with serve(handler_for(lambda _: completion(BIASED.replace("(0, 1)", "(0.9, 1)")), [])) as url:
        sizes = ["-Ssearch.iterations=1", "-Ssearch.candidates=1", "-Ssearch.library=false"]
        code, out, _ = run("discover", bandit, "--llm", "m", "--base-url", url, *sizes)
    assert (code, "Nothing by m clearly beat the template, so it is kept." in out) == (0, True)
    assert Path("searches/bandit/winner.py").read_text() == Path("learner.py").read_text()


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("values *= 1 / 2", 1),
        ("values *= 0.9; values += 0.9", 1),
        ("a = 0.3; b = 0.3", 2),
        ("values = np.full((4, 2), 1 / 2)[3] + 1e-9 + beta / 2 + beta**2", 0),
        ("values = np.array([0.7, 0.2])", 2),
        ("values[0] = (0, 1, 1, 0, 1, 0, 0, 1, 1, 1, 0, 1)[choice]", 12),
        ("values[0] = 5 if task.skipped == 3 else 1", 1),
        ("values *= 0.123", 0),
    ],
)
def test_numbers_that_were_chosen_are_counted(bandit, lines, expected):
    given = statements_of(f"{STICKY}        values *= 0.123\n")
    assert (
        n_chosen_numbers(f"{STICKY}        {lines}\n", load_task(bandit).layout, given) == expected
    )


def test_freezing_a_parameter_is_charged_for(discover):
    frozen = STICKY.replace(", repeat=(-5, 5)", "").replace("repeat *", "-1.2 *")
    found, _ = discover(frozen, library=False, protocol="jobs")
    [proposal] = found.proposals
    assert proposal.score("bic") == pytest.approx(proposal.fit.mean("bic") + np.log(240) / 3)
    assert proposal.size == 3


def test_pruning_keeps_what_matters_only_late_or_only_for_some_values(bandit):
    task = load_task(bandit)
    evaluator = Evaluator(task.layout, task.participants("validation"), "bic", FitSettings())
    source = STICKY.replace("    while", "    trial = 0\n    while") + (
        "        trial += 1\n        if trial > 35:\n            values *= rate\n"
        "        if rate > 0.85:\n            values[0] = 0\n"
    )
    assert pruned(source, evaluator) == (source, ())
    assert pruned(source + "        last -= 0\n", evaluator)[1] == ("last -= 0",)


def candidate(name, size, nlls, arm="library"):
    source = f"def model(task, {', '.join(f'{name}{i}=(0, 1)' for i in range(size))}): pass"
    people = tuple(ParticipantFit(str(i), 1, x / 2, {}) for i, x in enumerate(nlls))
    return Candidate(name, 0, 0, source, Fit(Model(name, source), people, True, ()), arm=arm)


@pytest.mark.parametrize(
    ("gaps", "picked"),
    [
        ([3, -2, 2, -1], "small"),  # 0.5, with an SE of 1.2
        ([1, 1.1, 0.9, 1], "large"),  # small, but sure
        ([40, -10, 0, -10], "large"),  # within its SE, but too large to give up
    ],
)
def test_the_simplest_model_within_noise_is_picked(gaps, picked):
    ranked = [
        candidate("large", 3, [50] * 4),
        candidate("small", 2, np.add(50, gaps)),
        candidate("template", 1, [90] * 4),
    ]
    selection = Selection(SearchSettings(library=True, metric="bic"))
    assert selection.pick(ranked).name == picked
    shares = selection.stability(ranked)
    assert (shares["template"], sum(shares.values())) == (0, pytest.approx(1))
    assert (shares["large"] == 1) == (gaps[1] > 0)


@pytest.mark.slow
def test_a_theory_of_choice_rates_is_recovered_and_its_prompts_show_misfits(discover):
    problems = gambles(150).assign(count=200)
    amounts = problems["b_outcomes"].str.split(expand=True).astype(float)
    chances = problems["b_probabilities"].str.split(expand=True).astype(float)
    utility = (chances * amounts * np.where(amounts < 0, 2.5, 1)).sum(axis=1)
    rates = 1 / (1 + np.exp(0.1 * (problems["a_outcomes"] - utility)))
    problems["rate"] = np.random.default_rng(0).binomial(200, rates) / 200
    problems.to_csv("rates.csv", index=False)
    found, prompts = discover("No idea.", task="rates.csv", library_candidates=80)
    assert found.chosen.job == "expected_value + loss_aversion"
    assert found.winner.participants[0].parameters["loss_aversion"] == pytest.approx(2.5, abs=0.15)
    assert found.explanation.units == "problems"
    assert re.search(
        r"less often than the model expects, the higher B's chance of a loss", prompts[1]
    )
    assert "the model says" in prompts[1]
    assert cogsmith.score_on_test("rates.csv", "found")["model"][0] == "winner"


@pytest.mark.slow
def test_two_searches_never_share_a_folder(bandit, serve):
    asked, may_answer = threading.Event(), threading.Event()

    def answer(_):
        asked.set()
        may_answer.wait(120)
        return completion(STICKY)

    with serve(handler_for(answer, [])) as url:
        command = [sys.executable, "-m", "cogsmith", "discover", bandit, "--base-url", url]
        command += [
            "-Ssearch.iterations=1",
            "-Ssearch.candidates=1",
            "-Ssearch.library=false",
            "--llm",
        ]
        with subprocess.Popen([*command, "first"]) as first:
            assert asked.wait(120)
            with subprocess.Popen(
                [*command, "second"], stderr=subprocess.PIPE, text=True
            ) as second:
                assert any("Waiting for another process" in line for line in second.stderr)
                may_answer.set()
                assert "holds another search" in second.stderr.read()
    assert (first.returncode, second.returncode) == (0, 1)
    assert json.loads(Path("searches/bandit/search.json").read_text())["llm"] == "first"

    names = {"tasks": ["a-b", "a"], "proposers": ["c", "b-c"]}
    with pytest.raises(CogsmithError, match=r"two searches would share .*a-b-c"):
        Params.parse(profile_values("quick") | names)


def test_a_search_that_fails_leaves_its_folder_free(bandit):
    edit("learner.py", "softmax(beta * values)", "values")
    with pytest.raises(CogsmithError):
        cogsmith.discover(bandit, "found", llm="none")
    assert not Path("found").exists()
