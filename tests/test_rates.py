"""Discovery on choice rates, on gambles simulated from prospect theory."""

import numpy as np
import pandas as pd
import pytest
from mock_endpoint import completion, handler_for
from scipy.optimize import minimize_scalar
from scipy.special import expit

import cogsmith
from cogsmith.choice.baselines import value_differences
from cogsmith.datasets.choice_files import read_choice_problems, read_rates
from cogsmith.inference.fitting import FitSettings, fit_model
from cogsmith.models.contract import Model, ModelError
from cogsmith.search import rates
from cogsmith.study.simulated import simulated_gambles
from cogsmith.tasks.rates import as_trials, split_problems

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
    feedback = rates.rates_subject("r", table, reference, 1).feedback(best, [], "bic")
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
                search={"iterations": 1, "candidates": 1},
                fitting={"starts": 2},
            )
        prompts.append([request["messages"] for request in asked])
    assert prompts[0] == prompts[1]
    assert "a good predictor" in str(prompts[0])
    r2 = cogsmith.score_on_test(GAMBLES, "found").set_index("model")["r2"]
    assert r2["expected value"] + 0.05 < r2["winner"] < r2["noise ceiling"]
