"""Honest and leaky functions in the paper's format, on simulated trials."""

import json
import re
from pathlib import Path
from unittest.mock import ANY

import numpy as np
import pandas as pd
import pytest
from conftest import edit

import cogsmith
from cogsmith import CogsmithError

HONEST = '''
def cognitive_model(reward, block, choice, parameters):
    """Bounds:
    rate: [0, 1]
    beta: [0, 10]
    """
    rate, beta = parameters
    nll = 0.0
    for t in range(len(choice)):
        if t == 0 or block[t] != block[t - 1]:
            values = np.zeros(2)
        p = np.exp(beta * values) / np.exp(beta * values).sum()
        nll -= np.log(p[choice[t]])
        values[choice[t]] += rate * (reward[t] - values[choice[t]])
    return nll
'''
TWO_STEP = '''
def cognitive_model(first, state, second, reward, parameters):
    """bias: [-2, 2]; pull: [0, 3]"""
    bias, pull = parameters
    nll = 0.0
    for t in range(len(first)):
        p = 1 / (1 + np.exp(-bias))
        q = 1 / (1 + np.exp(-pull * state[t]))
        nll -= np.log(p if first[t] else 1 - p) + np.log(q if second[t] else 1 - q)
    return nll
'''


def audited(task, source, old="", new=""):
    assert old in source
    Path("function.py").write_text(source.replace(old, new) if old else source)
    return cogsmith.audit(task, "function.py")


@pytest.fixture
def bandit(bandit):
    """Two of its people are enough."""
    pd.read_csv("trials.csv")[:160].to_csv("trials.csv", index=False)
    edit(bandit, "validation: 3", "validation: 1")
    return bandit


@pytest.fixture
def two_step():
    columns = ["first", "state", "second", "reward"]
    pd.DataFrame(np.random.default_rng(0).integers(0, 2, (30, 4)), columns=columns).to_csv("a.csv")
    Path("two.yaml").write_text(
        "name: two\ndata: a.csv\ntrial:\n"
        "- {choose: first, options: [0, 1]}\n- {see: state, levels: [0, 1]}\n"
        "- {choose: second, options: [0, 1]}\n- {see: reward}\n"
    )
    return "two.yaml"


@pytest.mark.parametrize("probability", ["p[choice[t]] + 1e-8", "np.clip(p[choice[t]], 1e-4, 1)"])
def test_honest_functions_pass(bandit, probability):
    result = audited(bandit, HONEST, "log(p[choice[t]])", f"log({probability})")
    assert (result.findings, result.n_sums > 20) == ((), True)


@pytest.mark.parametrize(
    ("old", "new", "kind", "column"),
    [
        (
            "        p = ",
            "        beta = parameters[1] * (1 + reward[t])\n        p = ",
            "look-ahead",
            "reward",
        ),
        ("        p = ", "        values[choice[t]] += 0.2\n        p = ", "sum", "choice"),
        (" / np.exp(beta * values).sum()", " / 9", "sum", "choice"),
        ("np.zeros(2)", "np.array([0, np.mean(reward)])", "look-ahead", "reward"),
        ("np.zeros(2)", "np.array([0, choice[-1]], float)", "sum", "choice"),
        ("+= rate *", "+= 0.3 *", "no effect", "rate"),
        ("np.zeros(2)", "np.random.rand(2)", "random", ""),
        ("p[choice[t]])", "p[choice[t]] * (t != 6))", "not finite", ""),
    ],
)
def test_each_fault_is_found_and_placed(bandit, old, new, kind, column):
    found = {(f.kind, f.column): f for f in audited(bandit, HONEST, old, new).findings}
    assert (kind, column) in found
    assert kind != "not finite" or found[kind, column].trial == 7


def test_a_second_stage_may_use_the_state_and_the_first_may_not(two_step):
    assert audited(two_step, TWO_STEP).findings == ()
    [leak] = audited(two_step, TWO_STEP, "-bias", "-bias - state[t]").findings
    assert (leak.kind, leak.column) == ("look-ahead", "state")
    assert 0.1 < leak.size <= 0.245  # the most that one unit moves a logistic curve


def test_fit_audits_first_binds_by_name_and_matches_the_contract(bandit, run):
    Path("paper.py").write_text(HONEST.replace("choice", "actions"))
    assert "--map actions=COLUMN" in run("audit", bandit, "paper.py")[2]
    options = ["--map", "actions=choice", "--split", "prompt", "--starts", 3, "--json"]
    paper, ours = json.loads(run("fit", bandit, "paper.py", "learner.py", *options)[1])["models"]
    assert paper["mean_bic"] == pytest.approx(ours["mean_bic"], abs=1e-3)
    Path("leaky.py").write_text(HONEST.replace("beta * values", "beta * values * reward[t]"))
    code, out, _ = run("audit", bandit, "leaky.py")
    assert (code, "reward is revealed after choice" in out, ", trial " in out) == (1, True, True)
    assert "failed its audit" in run("fit", bandit, "leaky.py")[2]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("beta: [0, 10]", "beta: positive", "0 bounds for beta"),
        ("[0, 10]", "[0, inf]", "finite"),
        ("nll = 0.0", "nll = np.load('x')", "allow-list"),
    ],
)
def test_unreadable_functions_are_errors(bandit, old, new, message):
    with pytest.raises(CogsmithError, match=message):
        Path("function.py").write_text(HONEST.replace(old, new))
        cogsmith.fit(bandit, "function.py")


COUNTS_OPTIONS = [
    ("np.zeros(2)", f"np.zeros({n})") for n in ("max(choice) + 1", "len(set(choice))")
]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "kind", "trial"),
    [
        ("return nll", "return nll - 3 + 0 * choice[0]", "offset", None),
        ("return nll", "return nll + 2 * rate * (len(choice) > 0)", "offset", None),
        ("return nll", "return nll - 40 * (len(choice) > 70)", "sum", 71),
        ("nll -= ", "nll -= (t > 0) * ", "unscored", 1),
        ("nll -= ", "nll -= (t != 57) * ", "unscored", 58),
        ("nll -= ", "nll -= (t != 40) * ", "unscored", 41),
        ("nll -= ", "nll -= (t < len(choice) - 1) * ", "sum", ANY),
    ],
)
def test_the_result_must_be_every_trials_surprise_and_no_more(bandit, old, new, kind, trial):
    assert (kind, trial) in [(f.kind, f.trial) for f in audited(bandit, HONEST, old, new).findings]


@pytest.mark.slow
@pytest.mark.parametrize("change", COUNTS_OPTIONS)
def test_counting_the_options_in_the_data_is_no_fault_and_hides_none(bandit, change):
    source = HONEST.replace(*change)
    assert audited(bandit, source).findings == ()
    assert [f.kind for f in audited(bandit, source, "return nll", "return nll - 9").findings] == [
        "offset"
    ]
    assert "unscored" in [
        f.kind for f in audited(bandit, source, "nll -= ", "nll -= (t != 57) * ").findings
    ]


def test_many_files_without_bounds_are_audited_in_one_call(bandit, run):
    prose = "@njit" + HONEST.replace("[0, 1]", "a rate").replace("[0, 10]", "[0, inf)")
    Path("prose.txt").write_text(prose)
    Path("leaky.py").write_text(prose.replace("beta * values", "beta * values * reward[t]"))
    Path("broken.py").write_text("def cognitive_model(")
    code, out, _ = run("audit", bandit, "broken.py", "prose.txt", "leaky.py")
    broken, honest, leaky = re.split(r"\n(?=\w+\.\w+\n)", out)
    assert (code, "Not audited" in broken, "look-ahead," in leaky) == (1, True, True)
    assert ("No findings" in honest, "rate from 0 to 1, beta from 0 to 10" in honest) == (
        True,
        True,
    )
    assert run("audit", bandit, "prose.txt")[0] == 0


def test_bounds_are_given_for_a_fit(bandit, run):
    Path("prose.py").write_text(HONEST.replace("[0, 1]", "a rate").replace("[0, 10]", "positive"))
    assert "--bounds rate=0,1" in run("fit", bandit, "prose.py")[2]
    options = ["--split", "prompt", "--starts", 2, "--json", "--bounds", "rate=[0, 1]"]
    out = run("fit", bandit, "prose.py", "learner.py", *options, "--bounds", "beta=0,0.5")[1]
    paper, ours = (x["participants"][0] for x in json.loads(out)["models"])
    assert paper["bic"] == pytest.approx(ours["bic"], abs=1e-3)
    assert paper["parameters"]["beta"] == pytest.approx(0.5)
    for wrong, message in (
        ("bta=0,1", "bounds for bta"),
        ("beta=1,0", "rise"),
        ("beta=1", "LOW,HIGH"),
    ):
        assert message in run("fit", bandit, "prose.py", "--bounds", wrong)[2]
