"""Parameters that follow a trial's own measure."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import load
from scipy.special import expit

import cogsmith
from cogsmith import CogsmithError

MODEL = """\
def model(task, beta=(0, 10), bias=(-3, 3), rate=(0, 1)):
    mood = 0.0
    while task.next_trial():
        task.choose(softmax(np.array([0, beta * task.offer + bias + mood])))
        mood += rate * (task.news - mood)
"""


def study(n_people=16, n_trials=150):
    """A wider pupil than one's own usual multiplies beta by exp(0.4) for each SD. People with wide
    pupils throughout have a lower beta, which must not hide that."""
    rng = np.random.default_rng(0)
    count = n_people * n_trials
    usual = rng.normal(size=n_people).repeat(n_trials)
    scores, offer, eeg = rng.normal(size=(3, count))
    is_cued = rng.random(count) < 0.5
    odds = 2 * np.exp(0.4 * scores - 0.3 * usual) * offer + 0.8 * (is_cued - 0.5)
    columns = {
        "id": np.arange(n_people).repeat(n_trials),
        "pupil size": (4000 + 600 * usual + 100 * scores).round(),
        "eeg": np.where(rng.random(count) < 0.1, np.nan, eeg.round(3)),
        "cue": np.where(is_cued, "yes", "no"),
        "offer": offer.round(3),
        "took": 1 * (rng.random(count) < expit(odds)),
        "news": rng.normal(0, 0.01, count).round(4),
    }
    Path("m.py").write_text(MODEL)
    steps = [{"see": "offer"}, {"choose": "took", "options": [0, 1]}]
    load(pd.DataFrame(columns), trial=[*steps, {"see": "news", "simulate": "replay"}])


def test_planted_slopes_are_found_and_a_null_one_is_not():
    study()
    formulas = ["beta ~ `pupil size` + eeg", "bias ~ cue"]
    fits = cogsmith.fit("task.yaml", "m.py", formulas=formulas, fixed={"rate": 0.5}, export="out")
    pupil, eeg, cue = pd.read_csv("out/effects.csv").to_dict("records")
    assert (pupil["parameter"], pupil["term"]) == ("beta", "pupil size, per SD within a person")
    assert pupil["logit_low"] < 0.4 < pupil["logit_high"] and pupil["p"] < 0.001
    assert pupil["effect_low"] < 0.4 * 2.1 < pupil["effect_high"]
    assert eeg["logit_low"] < 0 < eeg["logit_high"]
    assert cue["effect_low"] < 0.8 < cue["effect_high"] and cue["term"].startswith("cue: yes - no")
    assert "From trial to trial, beta followed pupil size, per SD" in fits.methods()
    trials = pd.read_csv("out/trials.csv")
    assert trials.groupby("participant")["beta_now"].std().min() > 0.3
    assert cogsmith.predict("d.csv", fits)["p_took"].tolist() == pytest.approx(trials["p_took"])
    twins = cogsmith.simulate("task.yaml", "m.py", parameters=fits)
    agrees = (twins["took"] == 1) == (twins["offer"] > 0)
    is_wide = trials["beta_now"] > trials.groupby("participant")["beta_now"].transform("median")
    assert agrees[is_wide].mean() > agrees[~is_wide].mean() + 0.04


@pytest.mark.parametrize(
    ("formula", "change", "message"),
    [
        ("beta ~ took", "", "is a response"),
        ("beta ~ news", "", "was read before it is revealed"),
        ("gamma ~ eeg", "", "No model has a parameter gamma"),
        ("~ eeg", "", "as in the formula 'beta ~ eeg'"),
        ("bias ~ eeg", "bias", "uses it outside `while task.next_trial"),
    ],
)
def test_a_measure_that_a_parameter_cannot_follow_is_refused(formula, change, message):
    study(4, 30)
    Path("m.py").write_text(MODEL.replace("mood = 0.0", f"mood = {change or 0.0}"))
    with pytest.raises(CogsmithError) as refused:
        cogsmith.fit("task.yaml", "m.py", formulas=[formula])
    assert message in str(refused.value)
