"""Ratings, alone and beside a choice."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import coded, load, told
from scipy import stats
from statsmodels.miscmodels.ordinal_model import OrderedModel

import cogsmith
from cogsmith import CogsmithError
from cogsmith.fits.fit import fit as fit_one
from cogsmith.fits.people import FitSettings, evaluate_model, fit_model
from cogsmith.fits.plan import plan_for
from cogsmith.models.catalog import find_model
from cogsmith.models.contract import Model, ModelError
from cogsmith.search.proposers.misfits import misfits

CHOICE = {"choose": "choice", "options": [0, 1]}
REWARD = {"see": "reward", "simulate": {"given": ["choice"], "probability": [0.3, 0.7]}}
MOOD = {"respond": "mood", "range": [0, 100]}
LEVELS = ["never", "seldom", "often", "always"]
SURPRISED = """\
def model(task, rate=(0, 1), beta=(0, 10), fading=(0, 1), weight=(0, 150), sd=(0, 50)):
    values = np.zeros(2)
    momentum = 0.0
    while task.next_trial():
        choice = task.choose(softmax(beta * values))
        error = task.reward - values[choice]
        momentum += fading * (error - momentum)
        task.respond(normal(50 + weight * momentum, sd))
        values[choice] += rate * error
"""
PLEASED = SURPRISED.replace("(error - momentum)", "(task.reward - 0.5 - momentum)")
ONLY_MOOD = """\
def model(task, level=(-50, 150), weight=(-50, 50), sd=(0, 80)):
    while task.next_trial():
        task.respond(normal(level + weight * task.reward, sd))
"""


def moody(n_people=4, n_trials=90, seed=0):
    """Simulated learners whose mood, asked in every other trial, follows their recent surprises."""
    rng = np.random.default_rng(seed)
    rows = []
    for person in range(1, n_people + 1):
        rate, fading, weight = rng.uniform([0.15, 0.3, 40], [0.5, 0.7, 110])
        values, momentum = np.zeros(2), 0
        for trial in range(n_trials):
            choice = int(rng.random() < 1 / (1 + np.exp(-4 * (values[1] - values[0]))))
            reward = int(rng.random() < (0.3, 0.7)[choice])
            momentum += fading * (reward - values[choice] - momentum)
            values[choice] += rate * (reward - values[choice])
            mood = np.clip(round(rng.normal(50 + weight * momentum, 8)), 0, 100)
            rows.append((person, choice, reward, mood if trial % 2 else np.nan, weight))
    return pd.DataFrame(rows, columns=["id", "choice", "reward", "mood", "weight"])


def mood_task(trials=None, more=None, **keys):
    for name, source in {"surprised": SURPRISED, "pleased": PLEASED, "mood": ONLY_MOOD}.items():
        Path(f"{name}.py").write_text(source)
    trial = [CHOICE, REWARD, MOOD | keys]
    return load(moody() if trials is None else trials, trial=trial, **(more or {}))


def test_a_normal_rating_has_the_censored_likelihood_and_adds_to_the_choices():
    trials = moody(1).assign(mood=lambda x: (3 * x["mood"] - 100).clip(0, 100))
    task = mood_task(trials)
    rated = trials.dropna()
    assert rated["mood"].isin([0, 100]).any()

    def expected(level, weight, sd):
        mean = level + weight * rated["reward"]
        up_to = stats.norm.cdf(rated["mood"].replace(100, np.inf) + 0.5, mean, sd)
        return -np.log(
            up_to - stats.norm.cdf(rated["mood"].replace(0, -np.inf) - 0.5, mean, sd)
        ).sum()

    [fit] = cogsmith.fit("task.yaml", "mood.py", starts=3)
    [person] = fit.participants
    assert (fit.compiled, fit.responses, person.n_choices) == (True, ("ratings",), 45)
    assert person.nll == pytest.approx(expected(**person.parameters))
    both = ONLY_MOOD.replace("        task.r", "        task.choose([0.5, 0.5])\n        task.r")
    [nll] = evaluate_model(
        Model("m", both), task.layout, task.everyone, [person.parameters], FitSettings()
    )
    assert nll == pytest.approx(person.nll + 90 * np.log(2))
    [choices] = cogsmith.fit("task.yaml", "random")
    assert (choices.responses, choices.mean("nll")) == (("choices",), pytest.approx(90 * np.log(2)))
    with pytest.raises(CogsmithError, match="mood predicts ratings alone; random predicts choices"):
        cogsmith.compare([fit, choices])


def test_an_ordinal_rating_is_the_ordered_probit_of_statsmodels():
    rng = np.random.default_rng(0)
    size = rng.normal(size=400)
    places = np.searchsorted([-1, 0.2, 0.6], 0.8 * size + rng.normal(size=400))
    trials = pd.DataFrame({"id": 1, "size": size, "answer": np.take(LEVELS, places)})
    load(trials, trial=[{"see": "size"}, {"respond": "answer", "levels": LEVELS}])
    Path("m.py").write_text(
        "def model(task, slope=(-3, 3), first=(-3, 3), gap_1=(0, 3), gap_2=(0, 3)):\n"
        "    while task.next_trial():\n"
        "        task.respond(ordinal(slope * task.size, np.cumsum([first, gap_1, gap_2])))\n"
    )
    [fit] = cogsmith.fit("task.yaml", "m.py", starts=3)
    reference = OrderedModel(places, size[:, None]).fit(method="bfgs", disp=False)
    assert fit.compiled and fit.mean("nll") == pytest.approx(-reference.llf, abs=1e-3)
    assert fit.participants[0].parameters["slope"] == pytest.approx(reference.params[0], abs=1e-3)
    twins = cogsmith.simulate("task.yaml", "m.py", parameters=fit)
    shares = [table["answer"].value_counts(normalize=True).to_dict() for table in (twins, trials)]
    assert shares[0] == pytest.approx(shares[1], abs=0.07)


@pytest.mark.parametrize("rating", [50, 100, 37.123456])
def test_a_repeated_rating_is_at_most_certain(rating):
    mood_task(moody(1).assign(mood=rating))
    [fit] = cogsmith.fit("task.yaml", "mood.py")
    assert 0 <= fit.mean("nll") < 0.01


def test_the_scale_s_unit_and_the_way_that_absence_is_written_change_nothing():
    clean = mood_task()
    assert "from 0 to 100, in steps of 1 (see `step`). 180 trials have none" in told(clean)
    [usual] = cogsmith.fit("task.yaml", "template", starts=3)
    assert coded(mood_task(moody().fillna(-1), missed=[-1])) == coded(clean)
    stale = moody().assign(asked=lambda x: x["mood"].notna() * 1).fillna(50)
    assert coded(mood_task(stale, asked_if="asked")) == coded(clean)
    mood_task(moody().assign(mood=lambda x: x["mood"] / 50 - 1), range=[-1, 1])
    [shrunk] = cogsmith.fit("task.yaml", "template", starts=3)
    assert shrunk.values("nll") == pytest.approx(usual.values("nll"), abs=1e-3)
    assert "in steps of 10 " in told(mood_task(moody().round({"mood": -1})))


@pytest.mark.parametrize(
    ("trials", "keys", "message"),
    [
        (lambda: moody().fillna(-999), {}, "list it under `missed`"),
        (lambda: moody().astype({"mood": object}).fillna("skip"), {}, "'skip'"),
        (moody, {"range": [0, 10]}, "column 'mood'"),
        (moody, {"range": None}, "needs either a `range`"),
        (moody, {"range": [100, 0]}, "the lowest and then the highest"),
        (moody, {"step": 7}, "must divide it"),
        (moody, {"column": "reward"}, "no other step may use it"),
    ],
)
def test_a_rating_that_cannot_be_is_named(trials, keys, message):
    with pytest.raises(CogsmithError) as refused:
        mood_task(trials(), **keys)
    assert message in str(refused.value)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("task.respond(normal(task.mood, 1))", "read it after task.respond for mood"),
        ("task.respond(normal(50, 9)); task.choose([0.5, 0.5])", "the choice choice comes next"),
        (
            "task.choose([0.5, 0.5]); x > 2 and task.respond(normal(0, 1))",
            "ended after 1 responses",
        ),
        ("task.choose([0.5, 0.5]); task.choose([0.5, 0.5]); normal(0, 1)", "the rating mood comes"),
        ("task.respond(normal(50, -1))", "sd must be finite and not negative"),
        ("task.respond([0.5, 0.5])", "task.respond needs a distribution, such as normal"),
        ("task.respond(ordinal(0, [0, 1]))", "ordinal needs 100 cuts"),
        ("task.respond(ordinal(0, -np.arange(100)))", "they must not fall"),
    ],
)
def test_a_rating_model_cannot_cheat_or_pass_nonsense(lines, message):
    task = mood_task()
    source = f"def model(task, x=(0, 1)):\n    while task.next_trial():\n        {lines}\n"
    with pytest.raises(ModelError) as refused:
        fit_model(Model("m", source), task.layout, task.everyone[:1], FitSettings(starts=1))
    assert message in str(refused.value)


def test_what_follows_a_rating_is_hidden_until_it_is_predicted():
    load(moody(), trial=[CHOICE, MOOD, REWARD])
    Path("m.py").write_text(ONLY_MOOD)
    with pytest.raises(CogsmithError, match=r"task\.reward was read before it is revealed"):
        cogsmith.fit("task.yaml", "m.py")


def test_a_simulation_has_no_real_response_but_those_that_it_says(capsys):
    real = moody()
    mood_task(real)
    twins = cogsmith.simulate("task.yaml", "surprised.py")
    assert (twins["mood"].isna() == real["mood"].isna()).all()
    assert (twins["mood"] == real["mood"]).mean() < 0.05 and not (twins["mood"].dropna() % 1).any()
    assert cogsmith.simulate("task.yaml", "delta_rule")["mood"].isna().all()
    assert (cogsmith.simulate("task.yaml", "mood.py")["choice"] == real["choice"]).all()
    assert "Replayed from the real data: choice." in capsys.readouterr().err
    mood_task(real.fillna(50), asked_if={"choice": [1]})
    twins = cogsmith.simulate("task.yaml", "surprised.py")
    assert (twins["mood"].notna() == (twins["choice"] == 1)).all()


@pytest.mark.slow
def test_a_planted_rating_model_and_its_parameters_are_recovered():
    trials = moody(12, 180)
    task = mood_task(trials)
    right, wrong = (
        fit_one(
            find_model(task, x),
            plan_for("evidence", task.layout, task.everyone, FitSettings(starts=4)),
        )
        for x in ("surprised.py", "pleased.py")
    )
    assert (right.values("evidence") < wrong.values("evidence")).mean() > 0.9
    planted = trials.groupby("id")["weight"].first().to_numpy()
    assert np.corrcoef(right.to_frame()["weight"], planted)[0, 1] > 0.8
    assert right.to_frame()["sd"].mean() == pytest.approx(8, abs=0.6)
    clearest = misfits(task, task.participants(), wrong, FitSettings())[0]
    assert "task.mood" in clearest
    found = cogsmith.recover("task.yaml", "surprised.py", "pleased.py", participants=10, starts=3)
    assert np.diag(found.confusion).min() >= 0.9


@pytest.mark.slow
def test_a_task_of_ratings_alone_has_models_a_search_and_a_report():
    rng = np.random.default_rng(0)
    rows = []
    for person in range(8):
        forecast = 50
        for outcome in np.repeat(rng.uniform(20, 80, 5), 12) + rng.normal(0, 6, 60):
            rows.append((person, round(np.clip(rng.normal(forecast, 4), 0, 100)), round(outcome)))
            forecast += 0.4 * (round(outcome) - forecast)
    trial = [{"respond": "guess", "range": [0, 100]}, {"see": "outcome", "simulate": "replay"}]
    splits = {"prompt": 1, "validation": 5}
    load(pd.DataFrame(rows, columns=["id", "guess", "outcome"]), trial=trial, splits=splits)
    found = cogsmith.discover("task.yaml", "found", llm="none", search={"metric": "evidence"})
    assert found.chosen.job == "rating + outcome_forecast"
    assert found.winner.to_frame()["forecast_rate"].mean() == pytest.approx(0.4, abs=0.05)
    assert cogsmith.score_on_test("task.yaml", "found")["p_new_person"].idxmax() == 0
    cogsmith.fit("task.yaml", "found/winner.py", "random", report="r.html", export="out", starts=2)
    assert "guess: quantiles of people and models" in Path("r.html").read_text()
    assert pd.read_csv("out/trials.csv")["p_guess"].between(0, 1).all()


@pytest.mark.slow
def test_the_library_finds_a_planted_model_of_mood():
    mood_task(moody(12, 120), {"splits": {"prompt": 0, "validation": 10}})
    search = {"metric": "evidence", "library_candidates": 200, "grammar": False}
    found = cogsmith.discover("task.yaml", "found", llm="none", search=search)
    assert found.chosen.job == "delta_rule + rating + recent_surprises"
