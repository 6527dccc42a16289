"""`predict`, on simulated gambles."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cogsmith
from cogsmith.data.choice_files import read_choice_problems
from cogsmith.data.problems import problems_in, targets_in
from cogsmith.fits.cross_validation import FoldSettings, cross_validate
from cogsmith.papers.arithmetic_gpt import combined, predictor, theories
from cogsmith.papers.arithmetic_gpt.network.gpt import GPT
from cogsmith.papers.arithmetic_gpt.network.settings import NetworkSettings
from cogsmith.papers.arithmetic_gpt.predictor import fit_predictor, save_predictor
from cogsmith.papers.arithmetic_gpt.probe import ProbeSettings
from cogsmith.search.rates import predicted_rates
from cogsmith.study.simulated import simulated_gambles

MODEL = GPT(NetworkSettings(hidden=16, layers=2, heads=2, context=48))
FOLDS = FoldSettings(count=3)
MECHANISMS = (
    "expected_value+curvature+probability_weighting+pessimism+optimism+range_scaling"
    "+variability_scaling+chance_of_regret+lapse"
)


def gambles(count, seed=0):
    return read_choice_problems(simulated_gambles(np.random.default_rng(seed), count))


def combined_r2(table, others):
    joined = pd.concat([table.assign(source=""), combined.related_problems(table, others)])
    material = combined.material_from(joined.reset_index(drop=True), np.zeros((len(joined), 0)))
    rows = np.arange(len(table))
    return cross_validate(combined.combined_learner(material), rows, table, FOLDS).r2


@pytest.mark.slow
def test_the_written_out_theory_is_the_librarys_model():
    raw = simulated_gambles(np.random.default_rng(0), 90)
    raw["a_outcomes"] = [f"{x + 9} {x} {x - 7}" for x in raw["a_outcomes"]]
    raw.assign(a_probabilities="0.2 0.5 0.3").to_csv("rates.csv", index=False)
    values = dict(
        zip(theories.DISCOVERED, (3, 0.6, 0.7, 0.2, 0.1, 0.4, 0.3, 0.5, 0.2), strict=True)
    )
    bounds = {name: (x, x + 1e-9) for name, x in values.items()}
    [fit] = cogsmith.fit("rates.csv", MECHANISMS, bounds=bounds, starts=1)
    scale = float(fit.model.source.split("task.outcomes / ")[1].split()[0])
    table = read_choice_problems("rates.csv")
    ours = theories.predict_discovered(
        np.array([scale, *values.values()]), theories.gambles_in(problems_in(table))
    )
    assert ours == pytest.approx(predicted_rates(fit, table), abs=1e-6)


def test_the_theorys_fit_finds_planted_rates():
    table = gambles(300)
    offered = theories.gambles_in(problems_in(table))
    truth = np.array([20, 3, 0.6, 0.7, 0.2, 0.1, 0.4, 0.3, 0.5, 0.2])
    table["rate"] = theories.predict_discovered(truth, offered)
    fitted = theories.fit_discovered(offered, targets_in(table))
    assert theories.predict_discovered(fitted, offered) == pytest.approx(table["rate"], abs=0.005)


def test_related_datasets_are_of_one_kind_and_lend_each_row_once():
    table, more = gambles(40), gambles(30, seed=1)
    others = {
        "superset": pd.concat([table, table.assign(feedback=True), more]),
        "repeated": more,
        "delayed": gambles(20, seed=2).assign(b_delay=3.0),
    }
    assert combined.related_problems(table, others)["source"].tolist() == ["superset"] * 70


def test_a_related_dataset_teaches_what_the_theory_misses():
    def with_quirk(table):
        is_even_chance = table["b_probabilities"].str[0] == 0.5
        is_likely = table["b_probabilities"].str[0].isin([0.1, 0.9])
        return table.assign(rate=0.4 * table["rate"] + 0.3 + 0.3 * is_even_chance - 0.3 * is_likely)

    table, other = with_quirk(gambles(30)), with_quirk(gambles(600, seed=1))
    assert combined_r2(table, {"other": other}) > combined_r2(table, {}) + 0.2


def test_a_held_out_problem_is_not_learnt_from_its_twins_with_feedback():
    table = gambles(90).assign(rate=np.random.default_rng(0).random(90))
    twins = pd.concat([table.assign(feedback=True)] * 10)
    assert combined_r2(table, {"twins": twins}) < 0.15


def test_intervals_reach_the_quantile_of_a_known_error():
    rng = np.random.default_rng(0)
    truth = rng.uniform(0.2, 0.8, 6000)
    rates = rng.binomial(400, truth) / 400
    assert predictor.calibrate(truth, rates) == pytest.approx(1.645 / 20, rel=0.04)
    found = predictor.coverage(truth, rates, np.arange(6000) % 3)
    assert [found[x] for x in ("all", *predictor.THIRDS)] == pytest.approx([0.9] * 4, abs=0.02)
    # A fold that is unlike the others must not calibrate itself.
    rates[::3] += 0.2
    assert predictor.coverage(truth, rates, np.arange(6000) % 3)["all"] < 0.7


def test_a_saved_predictor_holds_new_rates_in_its_intervals_and_warns_outside_its_range(run):
    table = gambles(450)
    related = combined.related_problems(table, {})
    fitted, _ = fit_predictor(MODEL, "simulated", table, related, ProbeSettings(pairs=True), FOLDS)
    save_predictor(Path("p.safetensors"), fitted)
    new = simulated_gambles(np.random.default_rng(1), 600)
    result = cogsmith.predict(new, "p.safetensors")
    pd.testing.assert_frame_equal(result, fitted.predict(read_choice_problems(new, False))[0])
    assert new["rate"].between(result["low"], result["high"]).mean() == pytest.approx(0.9, abs=0.04)
    errors = result[["combined", "trees", "probe"]].sub(new["rate"], axis=0).abs().mean()
    assert (errors.idxmin(), result["best"][0]) == ("combined", "combined")
    gamble = ("--b", "40 0", "--b-probabilities", "0.5 0.5", "--predictor", "p.safetensors")
    assert "outside" not in run("predict", "--a", 8, *gamble)[1]
    assert "A's highest outcome 5000 is outside" in run("predict", "--a", 5000, *gamble)[1]


def test_delayed_choices_are_combined_without_the_theory_of_risk():
    rng = np.random.default_rng(0)
    amounts, delays = rng.integers(11, 40, 120), rng.integers(1, 60, 120)
    rates = 1 / (1 + np.exp(-0.3 * (amounts / (1 + 0.04 * delays) - 10)))
    columns = {"a_outcomes": 10, "b_outcomes": amounts, "b_delay": delays, "delay_unit": "day"}
    table = read_choice_problems(pd.DataFrame({**columns, "rate": rates}))
    related = combined.related_problems(table, {"risky": gambles(30)})
    fitted, assessment = fit_predictor(MODEL, "delays", table, related, ProbeSettings(), FOLDS)
    assert [row.name for row in assessment.rows] == ["combined, without embeddings", "combined"]
    assert fitted.errors["combined"]["r2"] > 0.8
