"""`predict`, on simulated gambles."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cogsmith
from cogsmith import CogsmithError
from cogsmith.data.choice_files import read_choice_problems
from cogsmith.data.problems import Option, Problem, problems_in, targets_in
from cogsmith.fits.cross_validation import FoldSettings
from cogsmith.papers.arithmetic_gpt import theories
from cogsmith.papers.arithmetic_gpt.network.gpt import GPT
from cogsmith.papers.arithmetic_gpt.network.settings import NetworkSettings
from cogsmith.papers.arithmetic_gpt.network.weights import Checkpoint
from cogsmith.papers.arithmetic_gpt.prediction import combined, intervals, offers, sampling
from cogsmith.papers.arithmetic_gpt.prediction.assessment import KINDS, RANDOM, fit_predictor
from cogsmith.papers.arithmetic_gpt.prediction.predictor import save_predictor
from cogsmith.papers.arithmetic_gpt.probe import ProbeSettings
from cogsmith.search.rates import predicted_rates
from cogsmith.study.simulated import simulated_gambles

MODEL = Checkpoint(GPT(NetworkSettings(hidden=16, layers=2, heads=2, context=48)), {})
FOLDS = FoldSettings(count=3)
MECHANISMS = (
    "expected_value+curvature+probability_weighting+pessimism+optimism+range_scaling"
    "+variability_scaling+chance_of_regret+lapse"
)


def gambles(count, seed=0):
    return read_choice_problems(simulated_gambles(np.random.default_rng(seed), count))


def fitted_on(table, **others):
    related = combined.related_problems(table, others)
    return fit_predictor(MODEL, "own", table, related, ProbeSettings(), FOLDS)


def combined_r2(table, others):
    return fitted_on(table, **others)[0].errors["combined"]["r2"]


def any_problems(count):
    """With ties, zeros, losses, hidden probabilities, correlations and delays."""
    rng = np.random.default_rng(0)

    def option():
        outcomes = np.unique(rng.integers(-3, 6, rng.integers(1, 6)))[::-1] * 5.0
        shares = rng.integers(1, 4, len(outcomes))
        is_hidden = len(outcomes) > 1 and rng.random() < 0.2
        shares = np.ones(len(outcomes)) if is_hidden else shares
        return Option(tuple(outcomes), tuple(shares / shares.sum()), rng.integers(3), is_hidden)

    return [Problem(option(), option(), "day", rng.choice([-1, 0, 0.5, 1])) for _ in range(count)]


def test_swapping_the_options_turns_each_lead_and_keeps_the_context():
    problems = any_problems(600)
    given = offers.offers_in(problems)
    swapped = offers.offers_in([replace(x, a=x.b, b=x.a) for x in problems])
    np.testing.assert_allclose(swapped.leads, -given.leads, atol=1e-5)
    np.testing.assert_allclose(swapped.context, given.context, atol=1e-9)
    np.testing.assert_allclose(offers.offers_in(problems[:1]).leads, given.leads[:1], atol=1e-9)


def test_the_sampling_theory_agrees_with_a_simulation_of_its_draws():
    a, b = Option((9.0, 2.0), (0.6, 0.4)), Option((30.0, 4.0, -6.0), (0.2, 0.5, 0.3))
    rng, n = np.random.default_rng(0), 200_000
    luck, way = rng.random((n, 3)), rng.choice(4, (n, 3), p=[0.4, 0.2, 0.3, 0.1])

    def drawn(option):
        outcomes = np.array(option.outcomes)
        fair = outcomes[np.searchsorted(np.cumsum(option.probabilities), luck)]
        alike = outcomes[(luck * len(outcomes)).astype(int)]
        return np.choose(way, [fair, alike, outcomes[-1], 36 * np.sign(fair)])

    sample = (drawn(b) - drawn(a)).cumsum(axis=1) / [1, 2, 3]
    chose_b = 2 * (6.2 - 6.2) + sample + rng.normal(0, 0.5 * 36, (n, 3)) > 0
    theory = np.array([36, 2, 0.5, 0.75, 0.25, 0.5, 1, 1, 0, 0])
    draws = sampling.draws_from(offers.offers_in([Problem(a, b)]).draws)
    assert sampling.predict_sampling(theory, draws)[0] == pytest.approx(chose_b.mean(), abs=0.01)
    assert chose_b.mean() < 0.45  # although the expected values are equal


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
    assert intervals.calibrate(truth, rates) == pytest.approx(1.645 / 20, rel=0.04)


def test_a_kind_is_held_out_from_every_dataset_and_never_sizes_its_own_intervals():
    def with_odd_kind(table):
        is_odd = np.arange(len(table)) % 3 == 0
        rates = np.where(is_odd, 1 - table["rate"], table["rate"])
        return table.assign(correlation=1.0 * is_odd, rate=rates)

    assessment = fitted_on(with_odd_kind(gambles(240)), other=with_odd_kind(gambles(240, 1)))[1]
    tests = pd.DataFrame(assessment.tests).set_index(["dataset", "people", "held_out"])
    random, kinds = (tests.loc["own", "own", scheme] for scheme in (RANDOM, KINDS))
    assert (random["rmse"] < 0.2, kinds["rmse"] > 0.3) == (True, True)
    assert (random["coverage"] > 0.85, kinds["coverage"] < 0.6) == (True, True)


@pytest.fixture(scope="module")
def two_peoples():
    """The others are twice as near to indifference."""
    other = gambles(300, seed=2)
    return fitted_on(gambles(450), other=other.assign(rate=0.25 + other["rate"] / 2))[0]


def test_a_saved_predictor_holds_new_rates_in_its_intervals_for_any_people(two_peoples):
    Path("outputs/predictors").mkdir(parents=True)
    save_predictor(path := Path("outputs/predictors/choices13k.safetensors"), two_peoples)
    new = simulated_gambles(np.random.default_rng(1), 600)
    result = cogsmith.predict(new, path)
    pd.testing.assert_frame_equal(result, two_peoples.predict(read_choice_problems(new, False))[0])
    errors = result[["combined", "trees", "probe"]].sub(new["rate"], axis=0).abs().mean()
    assert (errors.idxmin(), result["best"][0]) == ("combined", "combined")

    def inside(rates, found):
        return rates.between(found["low"], found["high"]).mean()

    others, everyone = cogsmith.predict(new, people="other"), cogsmith.predict(new)
    milder = 0.25 + new["rate"] / 2
    assert [inside(new["rate"], result), inside(milder, others)] == pytest.approx(
        [0.9, 0.9], abs=0.05
    )
    assert min(inside(new["rate"], everyone), inside(milder, everyone)) > 0.85
    np.testing.assert_allclose(everyone["rate"], (result["rate"] + others["rate"]) / 2)
    with pytest.raises(CogsmithError, match="it knows own, other, all"):
        cogsmith.predict(new, people="nobody")


def test_swapping_the_options_mirrors_the_rate_and_its_interval(two_peoples):
    table = gambles(50, seed=3)
    sides = {x: {"a": "b", "b": "a"}[x[0]] + x[1:] for x in table if x[:2] in ("a_", "b_")}
    given, swapped = (two_peoples.predict(x)[0] for x in (table, table.rename(columns=sides)))
    np.testing.assert_allclose(
        swapped[["rate", "low", "high"]], 1 - given[["rate", "high", "low"]], atol=1e-5
    )


def test_intervals_widen_for_unfamiliar_problems_and_far_ones_are_refused(two_peoples, run):
    save_predictor(Path("p.safetensors"), two_peoples)
    problems = pd.DataFrame(
        [
            ("18", "", "40 0", "0.5 0.5"),
            ("180", "", "400 0", "0.5 0.5"),
            ("45 10 -9", "0.3 0.4 0.3", "40 22 0 -20", "0.3 0.3 0.3 0.1"),
            ("18000", "", "40000 0", "0.5 0.5"),
            ("18", "", "40 0", "?"),
        ],
        columns=["a_outcomes", "a_probabilities", "b_outcomes", "b_probabilities"],
    )
    found = cogsmith.predict(problems, "p.safetensors")
    familiar, *unfamiliar = ((found["high"] - found["rate"]) / intervals._spread(found["rate"]))[:3]
    assert min(unfamiliar) > 1.3 * familiar
    assert found["rate"].isna().tolist() == [False] * 3 + [True] * 2
    assert found["warning"][[0, 4]].tolist() == [
        "",
        "refused: no training problem has hidden probabilities",
    ]
    code, _, err = run("predict", "--a", 5000, "--b", 3, "--predictor", "p.safetensors")
    assert (code, "the largest amount, 5000, is outside" in " ".join(err.split())) == (1, True)


def test_delayed_choices_are_combined_without_the_theory_of_risk():
    rng = np.random.default_rng(0)
    amounts, delays = rng.integers(11, 40, 120), rng.integers(1, 60, 120)
    rates = 1 / (1 + np.exp(-0.3 * (amounts / (1 + 0.04 * delays) - 10)))
    columns = {"a_outcomes": 10, "b_outcomes": amounts, "b_delay": delays, "delay_unit": "day"}
    table = read_choice_problems(pd.DataFrame({**columns, "rate": rates}))
    fitted, assessment = fitted_on(table, risky=gambles(30))
    assert [row.name for row in assessment.rows] == ["combined"]
    assert fitted.errors["combined"]["r2"] > 0.8
