"""The Python API as a notebook's user meets it, on simulated data."""

import contextlib
import doctest
import importlib
import inspect
import logging
import pickle
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import change, copy_of_package, edit, learners, make_tiny, task_file, tool
from scipy.special import softmax

import cogsmith
from cogsmith import CogsmithError, api
from cogsmith.storage import write_record

FUNCTIONS = [name for name in cogsmith.__all__ if name.islower()]
TASK = {"participant": "id", "trial": [{"choose": "choice", "options": [0, 1]}, {"see": "reward"}]}
RATE = (0, 1)
START = np.array([0.5, 0.5])


def moved(value, target, rate):
    return value + rate * (target - value)


def learner(task, rate=RATE, beta=(0, 10)):
    values = START.copy()
    while task.next_trial():
        choice = task.choose(softmax(beta * values))
        values[choice] = moved(values[choice], task.reward, rate)


def likelihood(choice, reward, parameters):
    """Bounds: bias in [0, 1]"""
    (bias,) = parameters
    return -np.log(np.where(choice == 1, bias, 1 - bias)).sum()


def chances_of(trials, rate, beta):
    """Of each choice that was made, by plain NumPy."""
    values, found = START.copy(), []
    for row in trials.itertuples():
        found.append(softmax(beta * values)[row.choice])
        values[row.choice] = moved(values[row.choice], row.reward, rate)
    return np.array(found)


@pytest.fixture
def trials(bandit):
    return pd.read_csv("trials.csv").assign(choice=lambda x: (x["choice"] == "right").astype(int))[
        ["id", "choice", "reward"]
    ]


def test_every_function_is_listed_and_documents_its_arguments():
    assert set(cogsmith.__all__) <= set(dir(cogsmith))
    for name in FUNCTIONS:
        function = getattr(cogsmith, name)
        described = re.findall(r"^    ([\w, ]+):", inspect.getdoc(function), re.M)
        assert sorted(", ".join(described).split(", ")) == sorted(
            inspect.signature(function).parameters
        ), name
        assert f"{name}(" in function.__doc__.partition(">>>")[2], name


@pytest.mark.slow
def test_every_example_runs(human_data, monkeypatch):
    monkeypatch.setenv("COGSMITH_DATA_MIRROR", str(human_data))
    learners(12).to_csv("trials.csv", index=False)
    reward = {"see": "reward", "simulate": {"given": ["choice"], "probability": [0.3, 0.7]}}
    task_file(name="bandit", data="trials.csv", trial=[TASK["trial"][0], reward])
    Path("likelihood.py").write_text(inspect.getsource(likelihood))
    make_tiny(study := cogsmith.init_study("small study", simulated=True))
    grid = {"A": {"factors": {"count": [200], "hidden": [8]}}}
    change(study, sweep={"tables": grid, "seeds": [0], "fixed": {"budget": 256, "checks": 2}})
    Path("rates.csv").write_bytes((study / "data/simulated_gambles.csv").read_bytes())
    names = {"pd": pd, "contextlib": contextlib} | {x: getattr(cogsmith, x) for x in FUNCTIONS}
    runner = doctest.DocTestRunner()
    for function in (x for name, x in vars(api).items() if name in FUNCTIONS):  # in order
        [test] = doctest.DocTestFinder().find(function, globs=names)
        assert runner.run(test).failed == 0, function.__name__


def test_a_function_is_fitted_with_its_helpers_and_outside_numbers(trials):
    fits = cogsmith.fit(TASK, learner, data=trials, starts=3)
    assert (fits[0].model.name, fits[0].compiled, isinstance(fits, list)) == ("learner", True, True)
    first = fits[0].participants[0]
    expected = chances_of(trials[trials["id"] == 1], **first.parameters)
    assert first.nll == pytest.approx(-np.log(expected).sum())
    predicted = cogsmith.predict(trials[trials["id"] == 1], fits)
    assert predicted["p_choice"].to_numpy() == pytest.approx(expected)
    with pytest.raises(CogsmithError, match="Participant 99 was not fitted"):
        cogsmith.predict(trials[trials["id"] == 1].assign(id=99), fits)
    [plain] = cogsmith.fit(TASK, likelihood, data=trials, starts=1)
    shares = trials.groupby("id")["choice"].mean().tolist()
    assert plain.to_frame()["bias"].tolist() == pytest.approx(shares, abs=1e-3)


def test_a_users_own_softmax_is_the_one_that_runs(trials):
    def softmax(logits):
        return 0.1 + 0.8 * np.exp(logits) / np.exp(logits).sum()

    def certain(task):
        while task.next_trial():
            task.choose(softmax(np.array([0.0, 50.0])))

    [fit] = cogsmith.fit(TASK, certain, data=trials)
    expected = -np.log(np.where(trials["choice"], 0.9, 0.1)).sum()
    assert fit.values("nll").sum() == pytest.approx(expected)
    softmax = np.tanh  # noqa: F811
    with pytest.raises(CogsmithError, match="softmax must be a plain function"):
        cogsmith.fit(TASK, certain, data=trials)


def test_a_function_that_an_editor_ran_as_a_cell_is_taken(trials):
    source = Path("learner.py").read_text()
    Path("cells.py").write_text(f"import numpy as np\n{source}")
    exec(compile(f"\n{source}", "cells.py", "exec"), names := {})
    assert cogsmith.fit(TASK, names["model"], data=trials, starts=1)[0].model.source == source


def test_a_damaged_search_is_refused_by_name():
    write_record(Path("found/search.json"), {"llm": "none", "template": {}})
    with pytest.raises(CogsmithError, match=r"search\.json is damaged"):
        cogsmith.load_search("found")


def test_a_default_for_task_takes_no_parameters_bounds(trials):
    def biased(task=None, bias=(0, 1), unused=(2, 3)):
        while task.next_trial():
            task.choose((1 - bias, bias))

    [fit] = cogsmith.fit(TASK, biased, data=trials, bounds={"bias": (0.1, 0.9)}, starts=1)
    assert fit.bounds == {"bias": (0.1, 0.9), "unused": (2, 3)}


def test_a_function_runs_only_in_the_sandbox_and_only_as_it_was_defined(trials, monkeypatch):
    def writer(task, bias=(0, 1)):
        Path("written").touch()

    with pytest.raises(CogsmithError, match="Path"):
        cogsmith.fit(TASK, writer, data=trials)
    assert not Path("written").exists()
    with pytest.raises(CogsmithError, match="written with `def`"):
        cogsmith.fit(TASK, lambda task: None, data=trials)
    exec(Path("learner.py").read_text(), typed := {})
    with pytest.raises(CogsmithError, match="has not kept the code"):
        cogsmith.fit(TASK, typed["model"], data=trials)
    monkeypatch.syspath_prepend(".")
    imported = importlib.import_module("learner").model
    del sys.modules["learner"]
    edit("learner.py", "+= rate", "-= rate")
    with pytest.raises(CogsmithError, match="has changed since"):
        cogsmith.fit(TASK, imported, data=trials)


def test_a_plain_fit_shows_itself(trials):
    fits = cogsmith.fit(TASK, learner, "repeat", data=trials, starts=3)
    rates = fits[0].to_frame()["rate"]
    assert fits.summary().iloc[0].tolist()[:4] == ["learner", "rate", rates.mean(), rates.std()]
    for shown in (fits, fits[0]):
        assert f"{fits[0].mean('bic'):.2f}" in repr(shown)
        assert len(repr(shown).splitlines()) < 15
        assert "640 choices of 8 participants, by maximum likelihood" in shown.methods()
    assert fits[0].plot().axes[0].lines[0].get_ydata().tolist() == sorted(rates)
    assert len(fits.plot("checks").axes) > 1
    assert fits.plot()._repr_png_().startswith(b"\x89PNG")
    assert len(cogsmith.compare(pickle.loads(pickle.dumps(fits)))["evidence"]) == 2
    for asking, message in (
        (fits.to_arviz, "Pick one"),
        (fits[0].to_arviz, "population=True"),
        (lambda: fits.summary("effects"), "population=True"),
    ):
        with pytest.raises(CogsmithError, match=message):
            asking()


def test_a_population_fit_shows_itself_and_opens_in_arviz(trials):
    import arviz

    data = trials.assign(group=np.where(trials["id"] % 2, "a", "b"))
    fit = cogsmith.fit(TASK, "repeat", data=data, covariates="group")
    [row] = fit.summary().to_dict("records")
    theirs = arviz.summary(fit.to_arviz(), var_names="population_mean", round_to="none")
    assert theirs["mean"].item() == pytest.approx(row["mean"], rel=1e-4)
    assert row["mean_low"] < row["mean"] < row["mean_high"]
    assert len(fit.summary("effects")) == len(fit.plot("effects").axes) == 1
    assert "No-U-Turn" in fit.methods()
    assert len(repr(fit)) < 1000
    assert len(cogsmith.simulate(TASK | {"trial": TASK["trial"][:1]}, fit, data=data)) == len(data)


def test_a_fit_to_choice_rates_predicts_new_problems():
    amounts = np.arange(1.0, 41)
    problems = pd.DataFrame({"a_outcomes": 20, "b_outcomes": amounts})
    rates = 1 / (1 + np.exp(-0.2 * (amounts - 20)))
    fit = cogsmith.fit(problems.assign(rate=rates)[::2], "template")
    assert cogsmith.predict(problems, fit)["rate"].to_numpy() == pytest.approx(rates, abs=1e-3)
    assert "the choice rates of 20 problems" in fit.methods()
    assert len(fit.plot().axes[0].lines[0].get_xdata()) == 20


def test_messages_and_progress_follow_the_loggers_level(trials, capsys, caplog):
    with caplog.at_level(logging.WARNING, "cogsmith"):
        cogsmith.fit(TASK, "repeat", data=trials, starts=1)
    assert capsys.readouterr().err == ""
    cogsmith.fit(TASK, "repeat", data=trials, starts=1)
    assert "8 participants" in capsys.readouterr().err


def test_a_new_score_takes_one_entry(bandit):
    """Hannan and Quinn's criterion, as CONTRIBUTING.md adds it."""
    package = copy_of_package("elsewhere")
    entry = '    "hqc": Score("HQC", "nll", lambda n: 2 * math.log(math.log(n))),\n'
    edit(package / "cogsmith/fits/scores.py", "SCORES = {\n", f"SCORES = {{\n{entry}")
    other = {"check": True, "PYTHONPATH": str(package)}
    fitted = tool("cogsmith", "fit", bandit, "learner.py", "--metric", "hqc", **other)
    cells = dict(zip(*map(str.split, fitted.stdout.splitlines()[:3:2]), strict=True))
    expected = 2 * float(cells["nll"]) + 2 * 2 * np.log(np.log(80))
    assert float(cells["hqc"]) == pytest.approx(expected, abs=0.02)
    options = ("-Ssearch.metric=hqc", "-Ssearch.library_candidates=5", "-Ssearch.grammar=false")
    assert "Validation HQC" in tool("cogsmith", "discover", bandit, *options, **other).stdout
