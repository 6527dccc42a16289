"""Discovery on choice rates, on gambles simulated from prospect theory."""

import numpy as np
import pandas as pd
import pytest
from mock_endpoint import completion, handler_for
from scipy.optimize import minimize_scalar
from scipy.special import expit

import cogsmith
from cogsmith.data.choice_files import read_choice_problems, read_rates
from cogsmith.data.problems import problem_keys, targets_in
from cogsmith.data.sources import load_dataset
from cogsmith.fits.people import FitSettings, fit_model
from cogsmith.models.contract import Model, ModelError
from cogsmith.papers.arithmetic_gpt.baselines import BASELINES, value_differences
from cogsmith.papers.gecco.rate_verdict import score_rates
from cogsmith.search import rates
from cogsmith.study.simulated import simulated_gambles
from cogsmith.tasks.rates import Rates, as_trials, problem_ids, split_problems, splits_of_search

GAMBLES = simulated_gambles(np.random.default_rng(0), 150)
QUICK = FitSettings(starts=2, workers=1)
AVERSE = rates.EXPECTED_VALUE.source.replace("(0, 5)", "(0, 5), aversion=(0.5, 5)").replace(
    "weight * amount", "weight * amount * (aversion if amount < 0 else 1)"
)


def fit(source, table):
    layout, trials = as_trials(table)
    return fit_model(Model("m", source), layout, [trials], QUICK)


def test_the_fit_is_the_weighted_binomial_likelihood():
    table = read_rates(GAMBLES.assign(count=np.arange(150) + 1))
    gaps, y = value_differences(table)[:, 0], table["rate"]

    def nll(beta):
        return -table["count"] @ (
            y * np.log(expit(beta * gaps)) + (1 - y) * np.log(expit(-beta * gaps))
        )

    best = minimize_scalar(nll, bounds=(0, 1), method="bounded").fun
    assert fit(rates.EXPECTED_VALUE.source, table).mean("bic") == pytest.approx(
        2 * best + np.log(150 * 151 / 2)
    )


def test_a_model_sees_no_rate_and_keeps_nothing_between_problems():
    source = """def model(task, x=(0, 1)):
    seen = 0.0
    while task.next_trial():
        seen += task.choose(softmax(np.array([0, seen]))) + 1
"""
    table = read_rates(GAMBLES)
    assert set(rates.predicted_rates(fit(source, table), table)) == {0.5}
    with pytest.raises(ModelError, match="does not exist"):
        fit(source.replace("0, seen", "0, task.rate"), table)


def test_hidden_probabilities_stay_hidden():
    row = {"a_outcomes": [1], "b_outcomes": "0 10", "b_probabilities": "0.9 0.1", "rate": 0.5}
    layout, trials = as_trials(read_choice_problems(pd.DataFrame(row)).assign(b_ambiguous=True))
    seen = {
        name: trials.rows[0, layout.field(name).span].tolist()
        for name in ("outcomes", "probabilities")
    }
    assert seen == {"outcomes": [1, 1, 10, 0], "probabilities": [1, 0, 0.5, 0.5]}


def test_splits_keep_groups_whole():
    splits = split_problems(read_rates(GAMBLES.assign(group=np.arange(150) // 3)))
    groups = [set(part["group"]) for part in vars(splits).values()]
    assert (sum(map(len, groups)), len(set.union(*groups))) == (50, 50)


def test_regret_shows_the_planted_miss():
    table = read_rates(GAMBLES)
    validation = split_problems(table).validation
    best = fit(rates.EXPECTED_VALUE.source, validation)
    reference = rates.predicted_rates(best, validation)
    reference[7] = validation["rate"].iloc[7]
    feedback = rates.rates_subject(Rates("r", table), reference, 1).feedback(best, [], "bic")
    assert f"A pays [{validation['a_outcomes'].iloc[7][0]:g}]" in feedback
    assert f"{reference[7]:.0%} chose B" in feedback


def test_the_test_problems_cannot_change_a_search_and_a_true_mechanism_wins_on_them(serve):
    flipped = GAMBLES.copy()
    held = split_problems(read_rates(GAMBLES)).test.index
    flipped.loc[held, "rate"] = 1 - flipped["rate"]
    prompts = []
    for out, table in (("found", GAMBLES), ("flipped", flipped)):
        with serve(handler_for(lambda _: completion(AVERSE), asked := [])) as url:
            cogsmith.discover(
                table,
                out,
                llm={"backend": "endpoint", "base_url": url, "max_tokens": 400 + len(out)},
                search={"iterations": 1, "candidates": 1, "library": False},
                fitting={"starts": 2},
            )
        prompts.append([request["messages"] for request in asked])
    assert prompts[0] == prompts[1]
    assert "a good predictor" in str(prompts[0])
    r2 = cogsmith.score_on_test(GAMBLES, "found").set_index("model")["r2"]
    assert r2["expected value"] + 0.05 < r2["winner"] < r2["noise ceiling"]


def test_a_prediction_does_not_depend_on_other_problems():
    source = rates.EXPECTED_VALUE.source.replace(
        "beta * values", "beta * (values + task.outcomes.sum(axis=1))"
    )
    long = {"a_outcomes": [1], "b_outcomes": " ".join(map(str, range(12))), "b_probabilities": "?"}
    mixed = read_rates(pd.concat([GAMBLES[:20], pd.DataFrame(long).assign(rate=0.5, count=1)]))
    fitted = fit(source, mixed)
    assert fitted.compiled
    together = rates.predicted_rates(fitted, mixed)
    assert rates.predicted_rates(fitted, mixed[:20]) == pytest.approx(together[:20])
    expected = (
        value_differences(mixed)[:20, 0]
        + mixed["b_outcomes"][:20].map(sum)
        - 2 * GAMBLES["a_outcomes"][:20]
    )
    assert together[:20] == pytest.approx(
        expit(fitted.participants[0].parameters["beta"] * expected).tolist()
    )


def by_split(table):
    return [set(problem_keys(part)) for part in vars(split_problems(read_rates(table))).values()]


@pytest.mark.parametrize("groups", [{}, {"group": np.arange(150) // 3}])
def test_splits_do_not_depend_on_the_order_of_rows(groups):
    table = GAMBLES.assign(**groups)
    assert by_split(table) == by_split(table.sample(frac=1, random_state=0))


def test_twins_never_straddle_the_splits_however_they_are_written():
    def backwards(column):
        return GAMBLES[column].str.split().str[::-1].str.join(" ")

    mirrored = GAMBLES.assign(
        a_outcomes=backwards("b_outcomes"),
        a_probabilities=backwards("b_probabilities"),
        b_outcomes=GAMBLES["a_outcomes"],
        b_probabilities=None,
    )
    table = pd.concat([GAMBLES, GAMBLES, mirrored]).assign(group=np.arange(450))
    for part in vars(split_problems(read_rates(table))).values():
        assert set(pd.Series(part.index % 150).value_counts()) == {3}


def test_a_stored_search_is_tested_on_the_splits_that_it_had():
    table = read_rates(GAMBLES)
    seen = [*problem_ids(table[100:104]), *problem_ids(table[:100])]
    splits = splits_of_search(table, seen, 100 * 60)
    assert [list(x.index) for x in vars(splits).values()] == [
        [*range(100, 104)],
        [*range(100)],
        [*range(104, 150)],
    ]
    assert splits_of_search(table[1:], seen, 100 * 60) is None


def delay_problems(unit="day", per_unit=1):
    rng = np.random.default_rng(0)
    sooner, days = rng.uniform(1, 100, 300).round(1), rng.integers(1, 20, 300) * 7
    later = (sooner * rng.uniform(1, 2, 300)).round(1)
    columns = {"a_outcomes": sooner, "b_outcomes": later, "a_delay": 7 / per_unit}
    return pd.DataFrame({**columns, "b_delay": 7 / per_unit + days / per_unit, "delay_unit": unit})


@pytest.mark.parametrize("name", ["hyperbolic_power", "itch"])
def test_theories_of_delay_predict_their_own_choices_in_any_unit(name):
    days = delay_problems()
    x1, x2, t1, t2 = (days[column] for column in ("a_outcomes", "b_outcomes", "a_delay", "b_delay"))
    logits = {
        "hyperbolic_power": 2 * (x2**0.4 / (1 + 0.01 * t2) - x1**0.4 / (1 + 0.01 * t1)),
        "itch": 0.3
        + 0.01 * (x2 - x1)
        + 4 * (x2 - x1) / (x1 + x2)
        - 0.01 * (t2 - t1)
        - (t2 - t1) / (t1 + t2),
    }
    learner, features = BASELINES[name]
    known = read_rates(days.assign(rate=expit(logits[name])))
    weeks = read_rates(delay_problems("weeks", 7).assign(rate=0.5))
    years = read_rates(delay_problems("years", 365.25).assign(rate=0.5))
    predict = learner(features(known), targets_in(known))
    for table in (weeks, years):
        assert predict(features(table)) == pytest.approx(known["rate"].tolist(), abs=0.005)


def test_power_utility_explains_the_test_problems_of_ericson15(human_data):
    splits = split_problems(load_dataset("ericson15", human_data))
    rivals = {name: BASELINES[name] for name in ("hyperbolic_power", "itch")}
    scores = score_rates({}, rivals, splits.validation, splits.test, "bic")
    assert scores["r2"][0] == pytest.approx(0.657, abs=0.001)
    assert scores["r2"][1] > scores["r2"][0]


def test_a_small_probability_is_not_shown_as_none():
    problems = pd.DataFrame({"a_outcomes": range(1, 61), "b_outcomes": "900 0", "rate": 0.5})
    problems = problems.assign(b_probabilities="0.0031 0.9969", count=20)
    [examples] = rates.rates_subject(Rates("rates", read_rates(problems)), None, 0).brief.examples
    assert "with probabilities [0.003 1]" in examples[0]
