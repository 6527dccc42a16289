"""Variability between trials, go/no-go times and ballistic races, through a fit."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import coded, load, told
from hddm_wfpt import wfpt
from scipy.integrate import quad

import cogsmith
from cogsmith import CogsmithError
from cogsmith.checks.curves import predictive_curves
from cogsmith.tasks.cohort import cohort_of

FULL = """\
def model(task, v=(0, 5), a=(0.5, 3), z=(0, 1), t=(0, 0.6), sv=(0, 3), sz=(0, 1), st=(0, 0.5)):
    while task.next_trial():
        task.choose(diffusion(v * task.side, a, z, t, drift_sd=sv, start_range=sz, delay_range=st))
"""
PLAIN = """\
def model(task, v=(0, 5), a=(0.5, 3), z=(0.1, 0.9), t=(0, 0.6)):
    while task.next_trial():
        task.choose(diffusion(v * task.side, a, z, t))
"""


def walks(n_trials=600, sv=0.0, st=0.0):
    """Evidence in small steps, with v = 1.2, a = 1.5, z = 0.55 and t = 0.3."""
    rng = np.random.default_rng(0)
    side = rng.choice([-1, 1], n_trials)
    drifts = rng.normal(1.2 * side, sv)
    paths = 0.075 + rng.normal(drifts[:, None] * 1e-3, 1e-3**0.5, (n_trials, 6000)).cumsum(axis=1)
    arrival = (np.abs(paths) > 0.732).argmax(axis=1)  # a step overshoots by 0.018
    times = 0.301 + arrival * 1e-3 + st * rng.uniform(-0.5, 0.5, n_trials)
    upper = paths[np.arange(n_trials), arrival] > 0
    return pd.DataFrame({"id": 1, "side": side, "key": 1 * upper, "rt": times.round(3)})


def withholding(limit=np.inf, absent=np.nan):
    trials = walks()
    goes = (trials["key"] == 1) & (trials["rt"] < limit)
    return trials.assign(key=np.where(goes, "go", "nogo"), rt=trials["rt"].where(goes, absent))


def timed(trials, source=PLAIN, options=("nogo", "go"), **keys):
    Path("m.py").write_text(source)
    choice = {"choose": "key", "options": list(options), "time": "rt", **keys}
    return load(trials, trial=[{"see": "side"}, choice])


def test_the_full_diffusion_is_fitted_to_hddm_s_likelihood_past_ranges_that_overhang():
    trials = walks(300, sv=1, st=0.2)
    timed(trials, FULL, (0, 1), contaminants=0)
    [fit] = cogsmith.fit("task.yaml", "m.py", starts=6)

    def nll(v, a, z, t, sv, sz, st):
        signed = zip(trials["side"], trials["rt"] * (2 * trials["key"] - 1), strict=True)
        rest = (sv, a, z, sz, t, st, 1e-12, 10, 10, True, 1e-8)
        return -sum(np.log(wfpt.full_pdf(time, v * side, *rest)) for side, time in signed)

    [person] = fit.participants
    assert fit.compiled and person.nll == pytest.approx(nll(**person.parameters), abs=1e-3)
    assert person.nll < nll(1.2, 1.5, 0.55, 0.3, 1, 0, 0.2)
    with pytest.raises(CogsmithError, match=r"in trial 1 of participant 1, a start_range of 0\.5 "):
        cogsmith.fit("task.yaml", "m.py", fixed={"z": 0.9, "sz": 0.5}, starts=2)


def test_a_withheld_response_is_the_other_boundary_or_one_that_came_too_late():
    trials = withholding(0.8)
    assert "'nogo' is no response by the deadline" in told(
        timed(trials, deadline=0.8, contaminants=0)
    )
    [fit] = cogsmith.fit("task.yaml", "m.py", starts=4)
    [person] = fit.participants
    v, a, z, t = person.parameters.values()
    assert person.n_choices == 600 and (a * (1 - z), t) == pytest.approx((0.675, 0.3), rel=0.1)

    def density(time, side):
        return wfpt.full_pdf(time, v * side, 0, a, z, 0, t, 0, 1e-12)

    silence = {side: 1 - quad(density, t, 0.8, (side,))[0] for side in (-1, 1)}
    each = [
        silence[x.side] if x.key == "nogo" else density(x.rt, x.side) for x in trials.itertuples()
    ]
    assert person.nll == pytest.approx(-np.log(each).sum(), abs=1e-5)

    twins = cogsmith.simulate("task.yaml", "m.py", parameters=fit)
    assert (twins["rt"].isna() == (twins["key"] == "nogo")).all() and twins["rt"].max() < 0.8
    assert twins["rt"].isna().mean() == pytest.approx(trials["rt"].isna().mean(), abs=0.06)
    timed(withholding(), deadline=0.8, contaminants=0)  # late presses were recorded too
    assert cogsmith.fit("task.yaml", "m.py", starts=4)[0].mean("nll") == pytest.approx(person.nll)


def test_each_way_of_writing_no_response_gives_the_same_trials():
    clean = coded(timed(withholding(0.8), deadline=0.8))
    for absent in (0, -1, 0.8, 9999):
        assert coded(timed(withholding(0.8, absent), deadline=0.8)) == clean
    for codes, keys in (([None, "space"], {}), ([0, 1], {}), (["stop", "f"], {"withheld": "stop"})):
        trials = withholding(0.8).replace({"key": dict(zip(["nogo", "go"], codes, strict=True))})
        assert coded(timed(trials, options=codes, deadline=0.8, **keys)) == clean
    assert "however long they had" in told(timed(withholding()))


def test_go_no_go_with_two_readings_is_refused():
    for trials in (withholding(0.8), withholding(2.5, 2.5)):
        with pytest.raises(CogsmithError, match="needs the time that was allowed"):
            timed(trials)
    with pytest.raises(CogsmithError, match="say `withheld: wrong`"):
        timed(withholding().replace({"nogo": "wrong", "go": "right"}), options=("wrong", "right"))
    timed(withholding(), PLAIN.replace("diffusion(v * task.side, a, z,", "race([v, z], a,"))
    with pytest.raises(
        CogsmithError, match=r"needs task\.choose with diffusion\(drift, [a-z, ]*\)$"
    ):
        cogsmith.fit("task.yaml", "m.py", starts=1)


BALLISTIC = """\
def model(task, v=(0, 4), b=(0.2, 3), start=(0, 2), t=(0, 0.6), lapse=(0, 0.5)):
    while task.next_trial():
        runners = lba([2 - v * task.side, 2 + v * task.side], b, start, t, drift_sd=[1, 1])
        task.choose(mixture((1 - lapse, runners), (lapse, uniform())))
"""


def test_a_ballistic_race_mixed_with_guesses_is_recovered():
    rng = np.random.default_rng(0)
    side = rng.choice([-1, 1], 2000)
    drifts = rng.normal(2 + np.outer(side, [-0.6, 0.6]), 1, (20, 2000, 2))
    drifts = np.take_along_axis(drifts, (drifts > 0).argmax(axis=0)[None], 0)[0]
    times = 0.2 + (1.2 - rng.uniform(0, 0.7, (2000, 2))) / drifts
    trials = pd.DataFrame({"id": 1, "side": side, "key": times.argmin(1), "rt": times.min(1)})
    trials.loc[:199, ["key", "rt"]] = np.column_stack([np.arange(200) % 2, rng.uniform(0, 2, 200)])
    timed(trials, BALLISTIC, (0, 1), deadline=2, contaminants=0)
    [fit] = cogsmith.fit("task.yaml", "m.py", starts=6)
    truth = {"v": 0.6, "b": 1.2, "start": 0.7, "t": 0.2, "lapse": 0.1}
    assert fit.compiled and fit.participants[0].parameters == pytest.approx(truth, rel=0.2)


def test_quantiles_are_drawn_for_crossed_conditions():
    trials = walks().assign(pace=np.tile(["fast", "slow"], 300))
    task = timed(trials, options=(0, 1))
    fits = cogsmith.fit("task.yaml", "m.py", starts=2)
    curves = predictive_curves(task, cohort_of(task, task.participants()), fits, ["side*pace"], 0)
    cell = "axis == 'side x pace' and x == '1, slow' and response == 'option 1'"
    own = trials.query("side == 1 and pace == 'slow' and key == 1")["rt"]
    expected = own.quantile([0.1, 0.3, 0.5, 0.7, 0.9]).tolist()
    assert curves.quantiles.query(cell)["observed"].tolist() == pytest.approx(expected)
    assert curves.points.query("axis == 'side x pace'")["x"].nunique() == 4
