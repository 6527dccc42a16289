import math
from pathlib import Path

import numpy as np
import pytest
from groupBMC.groupBMC import GroupBMC
from scipy import stats
from scipy.stats import qmc

import cogsmith
from cogsmith.fits.comparison import cautions, group_selection, table_caution
from cogsmith.fits.people import FitSettings, held_out_nll, starting_points
from cogsmith.models.contract import Model, read_model
from cogsmith.storage import seed_from
from cogsmith.tasks.task import BUILT_IN, load_task


@pytest.mark.parametrize(("n_models", "advantage"), [(2, 0), (2, 1), (3, 0.5), (5, 2)])
def test_exceedance_agrees_with_groupbmc(n_models, advantage):
    evidence = np.random.default_rng(n_models).normal(-50, 2, (20, n_models))
    evidence[:, 0] += advantage
    theirs = GroupBMC(evidence.T, max_iter=2000, tolerance=1e-13).get_result()
    ours = group_selection(evidence)
    np.testing.assert_allclose(ours.frequencies, theirs.frequency_mean, atol=1e-4)
    np.testing.assert_allclose(ours.exceedance, theirs.exceedance_probability, atol=1e-3)
    np.testing.assert_allclose(
        ours.protected_exceedance, theirs.protected_exceedance_probability, atol=1e-3
    )


def test_the_generating_model_wins_and_idle_parameters_are_flagged(bandit):
    sticky = (
        Path("learner.py")
        .read_text()
        .replace("10)):", "10), kappa=(-5, 5)):\n    last = np.zeros(2)")
    )
    sticky = (
        sticky.replace("beta * values", "beta * values + kappa * last")
        + "        last[:] = 0\n        last[choice] = 1\n"
    )
    Path("sticky.py").write_text(sticky)
    Path("odd.py").write_text(
        sticky.replace("kappa=(-5, 5)", "kappa=(-0.1, 0), idle=(0, 1)").replace("= 1\n", "= 1.5\n")
    )
    fits = cogsmith.fit(bandit, "sticky.py", "template", "odd.py", "random", starts=4)
    assert cogsmith.compare(fits).set_index("model")["evidence"].idxmin() == "sticky"
    table = cogsmith.compare(fits, "bic").set_index("model")
    assert table["protected_exceedance"].idxmax() == table["bic"].idxmin() == "sticky"
    gaps = fits[1].values("bic") - fits[0].values("bic")
    assert table.loc["template", "t"] == pytest.approx(gaps.mean() / stats.sem(gaps))
    assert table.loc["random", "bic"] == pytest.approx(160 * math.log(2))
    notes = "\n".join(cautions(fits[2]))
    assert all(
        part in notes for part in ("idle has no effect", "kappa sits at a bound", "for: 1.5")
    )
    with pytest.raises(cogsmith.CogsmithError, match="same participants"):
        cogsmith.compare([fits[0], *cogsmith.fit(bandit, "random", split="test")])


def test_held_out_trials_are_scored_with_the_earlier_trials_fit(bandit):
    task = load_task(bandit)
    bias = Model(
        "bias",
        "def model(task, p=(0, 1)):\n    while task.next_trial():\n"
        "        task.choose((1 - p, p))\n",
    )
    person = task.participants()[0]
    choices = person.rows[:, task.layout.choices[0].offset]
    expected = -stats.bernoulli(choices[:60].mean()).logpmf(choices[60:]).sum()
    assert held_out_nll(bias, task.layout, [person], FitSettings(starts=2)) == pytest.approx(
        [expected], rel=1e-3
    )


@pytest.mark.parametrize(("n_parameters", "starts"), [(0, 3), (1, 1), (2, 20), (7, 5)])
def test_the_starting_points_are_scipys_latin_hypercube(n_parameters, starts):
    bounds = dict.fromkeys(map(str, range(n_parameters)), (0, 1))
    sampler = qmc.LatinHypercube(n_parameters, rng=np.random.default_rng(seed_from(4, "p")))
    points = starting_points(bounds, "p", FitSettings(starts=starts, seed=4))
    np.testing.assert_array_equal(points, sampler.random(starts).clip(0.001, 0.999), strict=True)


@pytest.mark.parametrize(
    ("twin", "metric"), [("delta_rule", "bic"), ("twin.py", "bic"), ("twin.py", "evidence")]
)
def test_identical_models_do_not_split_the_vote(bandit, twin, metric):
    """With its parameters in another order, a model's evidence comes from other draws."""
    source = Path("learner.py").read_text()
    Path("twin.py").write_text(
        source.replace("rate=(0, 1), beta=(0, 10)", "beta=(0, 10), rate=(0, 1)")
    )
    first, second, guessing = cogsmith.fit(bandit, "template", twin, "random", starts=3)
    columns = ["exceedance", "protected_exceedance"]
    twice = cogsmith.compare([first, second, guessing], metric)
    once = cogsmith.compare([first, guessing], metric)
    np.testing.assert_allclose(twice[columns], once[columns].iloc[[0, 0, 1]])
    assert twice["same_as"].tolist() == ["", "template", ""]
    assert cogsmith.compare([first, second], metric)[[*columns, "p"]].isna().all(axis=None)


@pytest.mark.parametrize(
    "table", [[0, 1] * 20, repr("01" * 20), dict.fromkeys(range(20), 1), 2**40 + 1]
)
def test_a_literal_table_gets_a_caution_however_it_is_packed(table):
    assert table_caution(Model("m", f"def model(task):\n    table = {table}\n"))


def test_no_built_in_model_gets_that_caution():
    models = [read_model(path) for path in BUILT_IN.rglob("*.py")]
    assert len(models) > 20
    assert not any(map(table_caution, models))
