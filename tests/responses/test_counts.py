"""Counts and amounts, with and without limits, and answers that are left in place."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from conftest import load, told
from scipy import stats

import cogsmith
from cogsmith import CogsmithError

PUMPING = """\
def model(task, level=(0, 6), slope=(-2, 2), shape=(0.5, 50)):
    while task.next_trial():
        task.respond(negative_binomial(np.exp(level + slope * task.size), shape))
"""


def balloons(n_trials=600):
    """One simulated person, who means to pump 40 times on average."""
    rng = np.random.default_rng(0)
    size = rng.normal(size=n_trials).round(2)
    meant = rng.negative_binomial(6, 6 / (6 + 40 * np.exp(0.3 * size)))
    burst = rng.integers(1, 100, n_trials)
    columns = {"size": size, "meant": meant, "burst": burst, "pumps": np.minimum(meant, burst)}
    return pd.DataFrame(columns).assign(id=1, exploded=1 * (meant >= burst))


def pumps(trials=None, **keys):
    Path("m.py").write_text(PUMPING)
    step = {"respond": "pumps", "count": True} | keys
    return load(balloons() if trials is None else trials, trial=[{"see": "size"}, step])


def test_a_count_has_the_negative_binomial_regression_of_statsmodels():
    assert "pumps is a count, from 0 up." in told(pumps(column="meant"))
    [fit] = cogsmith.fit("task.yaml", "m.py", starts=3)
    trials = balloons()
    reference = sm.NegativeBinomial(trials["meant"], sm.add_constant(trials["size"])).fit(disp=0)
    assert fit.compiled and fit.responses == ("counts",)
    assert fit.mean("nll") == pytest.approx(-reference.llf, abs=1e-3)


def test_a_count_that_was_cut_short_is_at_least_that_and_biases_nothing():
    trials = balloons()
    assert f"{trials['exploded'].sum()} reach their limit" in told(pumps(limit="burst"))
    [fit] = cogsmith.fit("task.yaml", "m.py", starts=3)
    level, slope, shape = fit.participants[0].parameters.values()
    assert (np.exp(level), slope, shape) == pytest.approx((40, 0.3, 6), rel=0.15)
    meant = stats.nbinom(shape, shape / (shape + np.exp(level + slope * trials["size"])))
    logs = np.where(
        trials["exploded"], meant.logsf(trials["pumps"] - 1), meant.logpmf(trials["pumps"])
    )
    assert fit.mean("nll") == pytest.approx(-logs.sum())
    twins = cogsmith.simulate("task.yaml", "m.py", parameters=fit)
    assert (twins["pumps"] <= twins["burst"]).all()
    assert (twins["pumps"] == twins["burst"]).mean() == pytest.approx(
        trials["exploded"].mean(), 0.1
    )

    pumps(censored_if="exploded")
    [flagged] = cogsmith.fit("task.yaml", "m.py", starts=3)
    assert flagged.mean("nll") == pytest.approx(fit.mean("nll"))
    with pytest.raises(CogsmithError, match="every trial's limit must be known"):
        cogsmith.simulate("task.yaml", "m.py")


@pytest.mark.parametrize(
    ("value", "keys", "message"),
    [
        (2.5, {}, "is no count"),
        (-1, {}, "is no count"),
        (300, {"range": [0, 128]}, "column 'pumps'"),
        (120, {"limit": "burst"}, "is above its trial's limit, burst"),
        (3, {"limit": "burst", "censored_if": "exploded"}, "not both"),
        (3, {"censored_if": "burst"}, "is not one of [0, 1]"),
        (3, {"range": [0.5, 128]}, "two whole numbers"),
    ],
)
def test_a_count_that_cannot_be_is_named(value, keys, message):
    trials = balloons(20).astype({"pumps": float})
    trials.loc[4, "pumps"] = value
    with pytest.raises(CogsmithError) as refused:
        pumps(trials, **keys)
    assert message in str(refused.value)


STAYING = """\
def model(task, stay=(0, 1), mean=(0, 100), sd=(0, 60)):
    last = np.nan
    while task.next_trial():
        last = task.respond(mixture((stay, point_mass(last)), (1 - stay, normal(mean, sd))))
"""


def test_a_point_mass_gains_its_share_and_no_more_even_on_a_fine_scale():
    rng = np.random.default_rng(0)
    stays = (rng.random(400) < 0.3) & (np.arange(400) > 0)
    bids = pd.Series(rng.normal(50, 10, 400)).mask(stays).ffill()
    load(pd.DataFrame({"id": 1, "bid": bids}), trial=[{"respond": "bid", "range": [0, 100]}])
    Path("m.py").write_text(STAYING)
    [fit] = cogsmith.fit("task.yaml", "m.py", starts=4)
    assert fit.compiled and fit.participants[0].parameters["stay"] == pytest.approx(
        stays.mean(), 0.02
    )
    moved = stats.norm.logpdf(bids[~stays], bids[~stays].mean(), bids[~stays].std()) + np.log(0.1)
    whether = stats.bernoulli.logpmf(stays[1:], stays.mean())
    assert fit.mean("nll") == pytest.approx(-moved.sum() - whether.sum(), rel=0.005)


def test_each_of_several_scales_has_its_own_mechanisms_and_its_own_distributions():
    trials = balloons(60).assign(mood=lambda x: x["burst"] % 7, turn=lambda x: 5 * x["burst"] % 360)
    steps = [
        {"choose": "exploded", "options": [0, 1]},
        {"respond": "pumps", "count": True},
        {"respond": "mood", "range": [0, 6]},
        {"respond": "turn", "range": [0, 360], "circular": True},
    ]
    load(trials, trial=steps)
    [fit] = cogsmith.fit("task.yaml", "staying:mood+staying_when_close:turn", starts=2)
    assert fit.compiled and fit.responses == ("choices", "ratings", "angles", "counts")
    assert "point_mass(last_answer_mood)" in fit.model.source
    Path("m.py").write_text(fit.model.source.replace("normal(", "von_mises("))
    with pytest.raises(CogsmithError, match="the rating mood comes next"):
        cogsmith.fit("task.yaml", "m.py", starts=1)


@pytest.mark.slow
def test_counts_have_a_search_a_posterior_and_a_report():
    trials = balloons(720).assign(id=np.arange(8).repeat(90))
    pumps(trials, limit="burst")
    found = cogsmith.discover("task.yaml", "found", llm="none", search={"grammar": False})
    assert found.chosen.job == "count + rating_input:size"
    pumps(trials, censored_if="exploded")
    cogsmith.fit("task.yaml", "m.py", report="r.html", export="out", starts=2)
    page = Path("r.html").read_text()
    assert "it counted as that or more" in page and "pumps: quantiles" not in page
