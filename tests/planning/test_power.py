"""`plan`'s figures, against closed forms and against what `fit` finds."""

import io
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, tool
from scipy import stats
from scipy.special import logit

import cogsmith
from benchmarks.planning import EFFECTS, t_test_power
from cogsmith.models.contract import Model
from cogsmith.planning import batches
from cogsmith.planning.batches import Source
from cogsmith.planning.populations import expected_of

QUICK = {"simulations": 1024}
GAUGE = {"trial": [{"respond": "y", "range": [-10, 10], "step": 0.01}]}
COIN = {"trial": [{"choose": "choice", "options": [0, 1]}]}
TWO = Model("two", "def model(task, a=(0, 1), b=(0, 20)):\n    pass\n")


def exact(task, level=(-10, 10)):
    while task.next_trial():
        task.respond(normal(level, 0.05))  # noqa: F821


def summed(task, level=(-10, 10), offset=(-10, 10)):
    """Its second trial measures the level alone, with as much noise as there is signal."""
    is_first = True
    while task.next_trial():
        task.respond(normal(level + offset, 0.05) if is_first else normal(level, 1))  # noqa: F821
        is_first = False


def left(task):
    while task.next_trial():
        task.choose((0.55, 0.45))


def right(task):
    while task.next_trial():
        task.choose((0.45, 0.55))


@pytest.mark.parametrize("design", EFFECTS)
def test_where_parameters_are_observed_it_is_the_t_tests_power(design):
    size, people = EFFECTS[design], [10, 30, 60]
    asked = {"people": people, "trials": 3, "parameters": {"level": (0, 1)}, "design": design}
    found = cogsmith.plan(GAUGE, exact, effect={"level": size}, **asked, **QUICK)
    expected = np.array([t_test_power(design, size, n) for n in people])
    table = found.table
    assert table["power"].tolist() == pytest.approx(expected, abs=0.025)
    assert ((table["power_low"] <= expected) & (expected <= table["power_high"])).all()
    assert (table["power_high"] - table["power_low"]).max() < 0.1
    [needed] = found.needed["people"]
    assert t_test_power(design, size, needed) == pytest.approx(0.8, abs=0.025)
    assert table["r_level"].min() > 0.99


@pytest.mark.slow
def test_noise_costs_power_and_another_parameters_effect_is_not_mistaken_for_this_ones():
    people = {"level": (0, 1), "offset": (0, 1)}
    effect = {"level": 0, "offset": 0.25}
    found = cogsmith.plan(GAUGE, summed, people=400, trials=2, parameters=people, effect=effect)
    power = found.table.set_index("parameter")["power"]
    assert power["level"] == pytest.approx(0.05, abs=0.015)
    # The offset is the first answer less the second, which has twice its variance.
    # The plan stays a little below its t test, as the posterior is more cautious.
    assert -0.09 < power["offset"] - t_test_power("between", 0.25 / 2**0.5, 400) < 0.01
    assert "d = 0.25 in offset" in found.sentence
    assert re.search(r"80% takes about [56]\d\d participants in each of two", found.sentence)


def test_models_are_told_apart_as_often_as_a_binomial_says():
    found = cogsmith.plan(COIN, left, right, people=[3, 9], trials=11)
    for row in found.identification.itertuples():
        n = 11 * row.people
        assert row.identified == pytest.approx(stats.binom.sf(n // 2, n, 0.55), abs=0.04)
    assert {"identified_left", "identified_right_low"} < set(found.table)
    assert found.sentence.startswith("With 9 participants and 11 trials each, whichever of")


@pytest.mark.parametrize(("mean", "sd"), [(5, 2), (1, 1.5), (18, 0.1), (10, 8)])
def test_stated_means_and_sds_are_those_of_the_simulated_people(mean, sd):
    expected = expected_of(TWO, {"a": (0.25, 0), "b": (mean, sd)}, {})
    a, b = expected.values(stats.norm.ppf(np.linspace(0, 1, 100_001)[1:-1])[:, None]).T
    assert [a.mean(), a.std(), b.mean(), b.std()] == pytest.approx([0.25, 0, mean, sd], abs=0.01)


def test_within_people_the_effect_and_the_retest_are_as_stated():
    source = Source(expected_of(TWO, {}, {}), {"a": 0.6}, "within", 0.8)
    noise = np.random.default_rng(0).standard_normal((8000, source.n_numbers))
    noise[:, 0] = 1
    first, second = logit([source.person(x)[0][:, 0] for x in noise]).T
    assert (second - first).mean() / first.std() == pytest.approx(0.6, abs=0.03)
    assert np.corrcoef(first, second)[0, 1] == pytest.approx(0.8, abs=0.02)


@pytest.mark.slow
def test_the_command_prints_csv_draws_a_plot_and_does_not_simulate_twice(run, monkeypatch):
    Path("task.yaml").write_text(
        "name: coin\ndata: to_come.csv\ntrial: [{choose: key, options: [f, j]}]"
    )
    command = "plan task.yaml repeat --effect stickiness=0.5 --parameter stickiness=0.5,0.5"
    command = [*command.split(), "--trials", "10,40", "--simulations", "1024"]
    code, output, errors = run(*command, "--people", "40,20", "--csv")
    table = pd.read_csv(io.StringIO(output))
    assert (code, "So this plan uses no data" in errors) == (0, True)
    assert table[["people", "trials"]].to_numpy().tolist() == [
        [20, 10],
        [20, 40],
        [40, 10],
        [40, 40],
    ]
    power = table["power"].to_numpy().reshape(2, 2)
    assert (np.diff(power, axis=0) > 0.05).all() and (np.diff(power, axis=1) > 0.05).all()
    assert Path("outputs/plans/task/plan.pdf").read_bytes().startswith(b"%PDF")
    monkeypatch.delattr(batches, "simulated")
    code, output, _ = run(*command, "--people", "20,200")
    sentence = " ".join(output.partition("For a preregistration:")[2].split())
    assert sentence.startswith("With 200 participants in each of two groups and 10 trials each")


@pytest.mark.slow
def test_in_a_study_it_is_logged_and_a_fit_brings_its_people(bandit, monkeypatch):
    import mlflow

    [fit] = cogsmith.fit(bandit, "repeat", population=True, starts=2)
    cogsmith.init_study("study", simulated=True)
    task = Path(bandit).absolute()
    monkeypatch.chdir("study")
    found = cogsmith.plan(task, fit, people=[20, 40], trials=20, effect={"stickiness": 1}, **QUICK)
    assert found.population["mean"][0] == pytest.approx(fit.summary()["mean"][0], abs=0.05)
    client = mlflow.MlflowClient(f"sqlite:///{Path('mlruns/mlflow.db').absolute()}")
    [experiment] = [x for x in client.search_experiments() if x.name.startswith("Plans")]
    [logged] = client.search_runs([experiment.experiment_id])
    curve = client.get_metric_history(logged.info.run_id, "20 trials/stickiness/power")
    assert {x.step: x.value for x in curve} == dict(found.table[["people", "power"]].to_numpy())
    assert "plan.pdf" in [x.path for x in client.list_artifacts(logged.info.run_id)]


@pytest.mark.slow
def test_the_tutorial_goes_from_a_pilot_to_the_sample_size_that_it_gives():
    Path("examples").symlink_to(ROOT / "examples")
    tutorial = (ROOT / "docs" / "planning.md").read_text()
    first, second = (x.replace("\\\n", "") for x in re.findall(r"```sh\n(.*?)```", tutorial, re.S))
    output = tool(*shlex.split(first), check=True).stdout
    needed = re.findall(r"^ +(?:60|180) +rate +-0.500 +(\d+)$", output, re.M)
    told = re.search(r"About (\d+) in each group with 60 trials, or (\d+)", tutorial).groups()
    assert list(map(int, needed)) == pytest.approx(list(map(int, told)), rel=0.1)
    assert "from the simulated pilot" in " ".join(output.split())
    tool(*shlex.split(second), "--tries", "4", "--simulations", "1024", check=True)
    trials = pd.read_csv("outputs/plans/reversal/chosen_trials.csv")
    assert (list(trials), len(trials), len(trials.drop_duplicates())) == (
        ["p_left", "p_right"],
        60,
        3,
    )
