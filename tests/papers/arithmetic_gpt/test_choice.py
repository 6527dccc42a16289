import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LogisticRegression, Ridge

import cogsmith
from cogsmith.data.choice_files import read_choice_problems
from cogsmith.data.problems import Option, Problem, Targets, problems_in, targets_in
from cogsmith.data.sources import load_dataset
from cogsmith.fits import cross_validation
from cogsmith.fits.cross_validation import FoldSettings
from cogsmith.papers.arithmetic_gpt import implicit, probe, theories
from cogsmith.papers.arithmetic_gpt.baselines import (
    baseline_rows,
    derived_features,
    fit_forest,
    value_differences,
)
from cogsmith.papers.arithmetic_gpt.embeddings import embed_problems, probe_features, probe_networks
from cogsmith.papers.arithmetic_gpt.expressions import write_expressions, write_pairs
from cogsmith.papers.arithmetic_gpt.inspection import fit_read_out
from cogsmith.papers.arithmetic_gpt.network.gpt import GPT, embed
from cogsmith.papers.arithmetic_gpt.network.settings import EquationSettings, NetworkSettings
from cogsmith.papers.arithmetic_gpt.network.weights import Checkpoint, save_checkpoint
from cogsmith.papers.arithmetic_gpt.probe import (
    ProbeSettings,
    by_best,
    cross_candidate,
    regression_row,
)
from cogsmith.study.simulated import simulated_gambles

MODEL = GPT(NetworkSettings(hidden=16, layers=2, heads=2, context=48))
FOLDS = FoldSettings(count=5)


@pytest.fixture(scope="module")
def gambles():
    return simulated_gambles(np.random.default_rng(0), 600)


def planted(n, width):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n, width)) * rng.uniform(0.5, 5, width) + 3
    rates = rng.binomial(20, expit((x[:, 0] - 3) / x[:, 0].std())) / 20
    weights = rng.uniform(1, 3, n)
    return x, Targets(rates, weights / weights.mean(), np.arange(n) // 3)


def standardised(x, weights):
    centred = x - np.average(x, axis=0, weights=weights)
    return centred / np.sqrt(np.average(centred**2, axis=0, weights=weights))


@pytest.mark.parametrize("shape", [(200, 10), (40, 90)])
def test_the_ridge_probe_agrees_with_scikit_learn(shape):
    x, targets = planted(*shape)
    z, shares = standardised(x, targets.weights), np.append(targets.rates, 1 - targets.rates)
    theirs = LogisticRegression(C=1 / 4, tol=1e-10, max_iter=1000)
    theirs.fit(np.vstack([z, z]), np.repeat([1, 0], len(z)), shares * np.tile(targets.weights, 2))
    ours = probe.fit_probe(x, targets, penalty=4)
    np.testing.assert_allclose(ours.predict(x), theirs.predict_proba(z)[:, 1], atol=1e-5)


def test_the_closed_form_held_out_error_equals_refitting_without_each_group():
    x, targets = planted(31, 5)
    z = standardised(x, targets.weights)
    variances, axes = np.linalg.eigh((z.T * targets.weights) @ z)
    refitted = 0
    for group in np.unique(targets.groups):
        held = targets.groups == group
        model = Ridge(7).fit(z[~held], targets.rates[~held], targets.weights[~held])
        refitted += targets.weights[held] @ (model.predict(z[held]) - targets.rates[held]) ** 2
    assert probe._held_out_errors(z @ axes, variances, targets, np.array([7.0])) == pytest.approx(
        [refitted]
    )


def test_the_lasso_finds_the_planted_predictor():
    x, targets = planted(300, 20)
    coefficients = probe.fit_probe(x, targets, "lasso").coefficients * x.std(axis=0)
    assert coefficients[0] == pytest.approx(1, abs=0.15)
    assert (coefficients == 0).sum() >= 8


def test_shuffled_rates_give_about_zero(gambles):
    save_checkpoint(Path("m.safetensors"), Checkpoint(MODEL, {}))
    real = cogsmith.probe("m.safetensors", gambles, folds=5).set_index("model")
    shuffled = gambles.assign(rate=np.random.default_rng(1).permutation(gambles["rate"]))
    null = cogsmith.probe("m.safetensors", shuffled, folds=5)
    assert real.loc["checkpoint, final layer", "r2"] > 0.1
    assert (null["r2"] < 0.03).all()
    assert (null["pooled_r2"].abs() < 0.03).all()


def test_folds_keep_groups_together():
    _, targets = planted(90, 1)
    folds = cross_validation.assign_folds(targets, 10, seed=0)
    assert (pd.Series(folds).groupby(targets.groups).nunique() == 1).all()
    assert np.bincount(folds).tolist() == [9] * 10


def test_the_paired_test_is_scipys_with_the_overlap_correction():
    a, b = np.random.default_rng(0).uniform(size=(2, 10))
    t, _ = cross_validation.paired_test(
        *(cross_validation.Score(0, 0, 0, 0, tuple(x)) for x in (a, b))
    )
    assert t == pytest.approx(stats.ttest_rel(a, b).statistic / np.sqrt(1 + 10 / 9))


def test_in_sample_is_adjusted_and_missing_where_predictors_outnumber_problems(gambles):
    table, noise = read_choice_problems(gambles), np.random.default_rng(0).normal(size=(600, 200))
    assert (
        abs(regression_row("noise", noise, table, FOLDS, "ridge").in_sample) < 0.15
    )  # unadjusted: 0.33
    assert regression_row("noise", noise[:100], table[:100], FOLDS, "ridge").in_sample is None


def test_in_sample_does_not_charge_for_columns_that_repeat_others(gambles):
    table, rng = read_choice_problems(gambles), np.random.default_rng(0)
    noisy = table["rate"].to_numpy()[:, None] + rng.normal(size=(600, 20))
    padded = np.column_stack([noisy, noisy @ rng.normal(size=(20, 400))]).astype(np.float32)
    alone = regression_row("alone", noisy, table, FOLDS, "ridge").in_sample
    assert alone > 0.2
    assert regression_row(
        "padded", padded.astype(float), table, FOLDS, "ridge"
    ).in_sample == pytest.approx(alone, abs=1e-3)


def test_in_sample_is_nothing_for_constant_columns(gambles):
    assert (
        regression_row(
            "ones", np.ones((600, 3)), read_choice_problems(gambles), FOLDS, "ridge"
        ).in_sample
        == 0
    )


@pytest.mark.parametrize(
    ("dataset", "r2"),
    [("choices13k", 31.3), ("cpc18", 43.1), ("gershman20", 41.6), ("ericson15", 3.2)],
)
def test_expected_value_matches_the_reference(human_data, dataset, r2):
    table = load_dataset(dataset, human_data)
    assert 100 * cross_validation.squared_r(
        value_differences(table)[:, 0], table["rate"]
    ) == pytest.approx(r2, abs=0.06)


def test_the_noise_ceiling_matches_the_reference(human_data):
    assert cross_validation.noise_ceiling(load_dataset("choices13k", human_data)) == pytest.approx(
        0.842, abs=6e-4
    )
    assert cross_validation.noise_ceiling(load_dataset("cpc18", human_data)) is None


def test_hidden_probabilities_reach_neither_embeddings_nor_features(gambles):
    table = read_choice_problems(gambles[:1]).assign(b_ambiguous=True, b_outcomes=[[40, 12, 3]])
    one, other = (
        problems_in(table.assign(b_probabilities=[p])) for p in ([0.8, 0.1, 0.1], [0.1, 0.2, 0.7])
    )
    np.testing.assert_array_equal(derived_features(one), derived_features(other))
    np.testing.assert_array_equal(embed_problems(MODEL, one)[0], embed_problems(MODEL, other)[0])


def sure(amount, delay=0):
    return Option((amount,), (1,), delay)


@pytest.mark.parametrize(
    ("problem", "difference", "note"),
    [
        (Problem(sure(3), Option((10, -2.5), (0.05, 0.95))), "1*3-0.05*10+0.95*2.50=", None),
        (
            Problem(sure(3), Option((9, 1), (0.5, 0.5), ambiguous=True)),
            "1*3-<AMB>*9-<AMB>*1=",
            None,
        ),
        (Problem(sure(1), sure(5.42, 3), "month"), "0.98^0*1-0.98^3*5.42=", None),
        (Problem(sure(500), sure(1000, 7)), "0.99^0*150-0.99^7*300=", "rescaled"),
        (Problem(sure(5), sure(9, 365.25)), "0.98^0*5-0.98^12*9=", "longer unit"),
        (Problem(sure(3), Option((41, 39, 0), (0.1, 0.1, 0.8))), "1*3-0.20*40-0.80*0=", "merged"),
        (
            Problem(*[Option((7.25, 1.25), (0.5, 0.5))] * 2),
            "0.50*7+0.50*1-0.50*7-0.50*1=",
            "context",
        ),
    ],
)
def test_expressions_report_every_change(problem, difference, note):
    expressions, notes = write_expressions([problem], context=26)
    assert expressions[2] == difference
    assert [note in text for text in notes] == [True] * bool(note)


def test_prospect_theory_recovers_the_parameters_that_made_the_data(gambles):
    table = read_choice_problems(gambles)
    point = theories.PROSPECT.fit(theories.as_arrays(problems_in(table)), targets_in(table))
    assert point[:4] == pytest.approx([0.88, 0.88, 2.25, 0.65], rel=0.12)
    rows = {
        r.name: r.score.r2
        for r in baseline_rows(table, ["expected_value", "prospect", "hyperbolic"], FOLDS)
    }
    assert set(rows) == {"expected_value", "prospect"}
    assert rows["prospect"] > rows["expected_value"] + 0.2


def test_cumulative_weights_by_hand():
    def w(p, c):
        return p**c / (p**c + (1 - p) ** c) ** (1 / c)

    arrays = theories.as_arrays([Problem(Option((9, 4, -1, -3), (0.1, 0.2, 0.3, 0.4)), sure(2))])
    gains = w(0.1, 0.6) * 3 + (w(0.3, 0.6) - w(0.1, 0.6)) * 2
    losses = 2 * (w(0.4, 0.7) * 3 + (w(0.7, 0.7) - w(0.4, 0.7)) * 1)
    values = theories.CUMULATIVE_PROSPECT.values(arrays, 0.5, 1, 2, 0.6, 0.7)
    assert values[0] == pytest.approx([gains - losses, 2**0.5])


def test_hyperbolic_discounting_recovers_its_rate():
    rng = np.random.default_rng(0)
    amounts, delays = rng.uniform(10, 40, 200), rng.integers(1, 60, 200)
    arrays = theories.as_arrays(
        [Problem(sure(10), sure(x, t)) for x, t in zip(amounts, delays, strict=True)]
    )
    targets = Targets(
        expit(0.3 * (amounts / (1 + 0.04 * delays) - 10)), np.ones(200), np.arange(200)
    )
    assert np.exp(theories.HYPERBOLIC.fit(arrays, targets)) == pytest.approx([0.04, 0.3], rel=0.01)


def test_a_theory_is_fitted_to_the_end_of_a_curved_valley():
    """Near-logarithmic utility trades off with the temperature. One L-BFGS run stalls in 8%."""
    for seed in range(40):
        rng, arrays = np.random.default_rng(seed), np.ones((200, 2, 3, 1))
        arrays[:, :, 0, 0] = 10 ** rng.uniform(-1, 5, (200, 1))
        arrays[:, 1, 0, 0] *= rng.uniform(1, 3, 200)
        arrays[:, :, 2, 0] = rng.integers(1, 22, (200, 2)).cumsum(axis=1)
        values = arrays[:, :, 0, 0] ** 0.03 / (1 + 0.002 * arrays[:, :, 2, 0])
        rates = expit(40 * (values[:, 1] - values[:, 0]))
        targets = Targets(rates, np.ones(200), np.arange(200))
        predict = theories.HYPERBOLIC_POWER(arrays, targets)
        np.testing.assert_allclose(predict(arrays), rates, atol=0.005)


def test_the_stored_forest_predicts_as_scikit_learn_does():
    x, targets = planted(120, 6)
    theirs = ExtraTreesRegressor(150, min_samples_leaf=3, max_features=0.5, random_state=0)
    theirs.fit(x, targets.rates, sample_weight=targets.weights)
    np.testing.assert_allclose(fit_forest(x, targets).predict(x + 0.1), theirs.predict(x + 0.1))


@pytest.mark.parametrize("direction", [1, -1])
def test_implicit_functions_recover_known_curves_either_way_round(direction):
    p, x = implicit.PROBABILITIES, implicit.VALUES
    axis = direction * np.random.default_rng(0).normal(size=12)

    def through_mds(curve, rising_with):
        return implicit.one_dimension(np.outer(curve, axis) + 5, rising_with)

    weighting = implicit.fit_probability(
        through_mds(p**0.6 / (p**0.6 + (1 - p) ** 0.6) ** (1 / 0.6), p)
    )
    assert weighting.parameters["gamma"] == pytest.approx(0.6, abs=1e-4)
    value = implicit.fit_value(
        through_mds(np.where(x < 0, -1.4 * abs(x) ** 0.45, abs(x) ** 0.42), x)
    )
    assert [*value.parameters.values()][:3] == pytest.approx([0.42, 0.45, 1.4], abs=1e-3)
    discount = implicit.fit_discount(
        through_mds(1 / (1 + 0.08 * implicit.DELAYS), -implicit.DELAYS)
    )
    assert discount.parameters["k"] == pytest.approx(0.08, abs=1e-4)


@pytest.mark.parametrize(
    ("problem", "pairs"),
    [
        (
            Problem(sure(3), Option((41, 12.4, -5), (0.1, 0.2, 0.7))),
            [("1*3-1*41=", 0.1), ("1*3-1*12=", 0.2), ("1*3+1*5=", 0.7)],
        ),
        (
            Problem(Option((0.7, 0), (0.5, 0.5)), Option((2, 0), (0.25, 0.75))),
            [
                ("1*0.70-1*2=", 0.125),
                ("1*0.70-1*0=", 0.375),
                ("1*0-1*2=", 0.125),
                ("1*0-1*0=", 0.375),
            ],
        ),
        (Problem(sure(500), sure(1000, 7)), [("0.99^0*150-0.99^7*300=", 1)]),
    ],
)
def test_every_outcome_is_paired_and_none_is_merged(problem, pairs):
    assert write_pairs(problem) == pairs


def test_the_pairs_states_are_averaged_by_chance_and_alike():
    problem = Problem(sure(3), Option((41, 12), (0.1, 0.9)))
    found = embed_problems(MODEL, [Problem(sure(3), sure(12)), problem], pairs=True)[0][1]
    backwards, high, low = embed(MODEL, ["0.10*41+0.90*12-1*3=", "1*3-1*41=", "1*3-1*12="])
    np.testing.assert_allclose(found[:3], embed_problems(MODEL, [problem])[0][0], atol=1e-5)
    expected = [backwards, 0.1 * high + 0.9 * low, (high + low) / 2]
    np.testing.assert_allclose(found[3:], expected, atol=1e-5)


@pytest.mark.parametrize("pairs", [False, True])
def test_mirrored_features_change_sign_with_the_options(pairs):
    a, b = Option((7, -2), (0.5, 0.5)), Option((41, 12, 1), (0.1, 0.6, 0.3))
    settings = ProbeSettings(pairs=pairs, mirrored=True)
    given, swapped = probe_features(MODEL, [Problem(a, b), Problem(b, a)], settings)[0]
    np.testing.assert_allclose(given, -swapped, atol=1e-5)
    assert np.linalg.matrix_rank(given.reshape(-1, 16), 1e-4) == 2 + 2 * pairs


def probed(monkeypatch, networks, table):
    """Each network is simply its embeddings."""
    name = "cogsmith.papers.arithmetic_gpt.embeddings.embed_problems"
    monkeypatch.setattr(name, lambda x, _, pairs: (x if pairs else x[:, :3], []))
    return probe_networks(networks, table, ProbeSettings(pairs=True), FOLDS)


def test_the_best_checkpoint_is_found_and_choosing_among_noise_gains_nothing(gambles, monkeypatch):
    table, rng = read_choice_problems(gambles), np.random.default_rng(0)
    signal = (table["rate"] - table["rate"].mean()).to_numpy() / table["rate"].std()
    final, *snapshots = rng.normal(size=(4, 600, 6, 1, 1))
    snapshots[1][:, 5, 0, 0] += signal
    found = probed(monkeypatch, [Checkpoint(final, {}, dict(enumerate(snapshots)))], table)
    assert (found.best, found.rows[-1].name) == (
        ["after 1 equations"],
        "outcome pairs, best checkpoint",
    )
    assert [row.score.r2 for row in found.rows] == pytest.approx([0, 0, 1 / 2], abs=0.05)

    # No fold's own rates have a say in which checkpoint predicts it.
    def predicted(rates):
        own = table.assign(rate=rates)
        return by_best([cross_candidate(x, own, FOLDS, "ridge") for x in noise], own, FOLDS)[first]

    noise, first = rng.normal(size=(12, 600, 2)), FOLDS.of(table) == 0
    planted = np.where(first, noise[7, :, 0] > 0, table["rate"])
    np.testing.assert_array_equal(predicted(planted), predicted(table["rate"]))


def test_rows_average_the_seeds_and_the_last_pools_their_predictions(gambles, monkeypatch):
    table, rng = read_choice_problems(gambles), np.random.default_rng(0)
    signal = (table["rate"] - table["rate"].mean()).to_numpy() / table["rate"].std()
    networks = [np.zeros((600, 6, 1, 1)) for _ in range(3)]
    for embeddings in networks:  # each sees the rates through as much noise, in the last sum alone
        embeddings[:, 0, 0, 0] = rng.normal(size=600)
        embeddings[:, 5, 0, 0] = signal + rng.normal(size=600)
    papers, pairs, pooled = probed(monkeypatch, [Checkpoint(x, {}) for x in networks], table).rows
    assert (papers.name, pooled.name) == ("final layer", "outcome pairs, 3 seeds pooled")
    assert [x.score.r2 for x in (papers, pairs, pooled)] == pytest.approx(
        [0, 1 / 2, 3 / 4], abs=0.05
    )
    parts = stats.sem(pairs.score.fold_r2), stats.sem(pairs.score.seed_r2)
    assert pairs.score.se == pytest.approx(np.hypot(*parts))


def answer_to(text):
    weights = re.sub(r"0\.99\^(\d+)", lambda found: str(0.99 ** int(found[1])), text)
    return sum(float(w) * float(x) for w, x in re.findall(r"(-?[\d.]+)\*([\d.]+)", weights))


def test_a_faultless_read_out_has_none_of_the_papers_shapes():
    settings = EquationSettings(power_share=0)
    read_out, r2 = fit_read_out(lambda texts: np.array([[answer_to(x)] for x in texts]), settings)
    curves = implicit.read_out_functions(read_out)
    found = {name: x for curve in curves.values() for name, x in curve.parameters.items()}
    assert [r2, *(found[x] for x in ("gamma", "alpha", "beta", "lambda"))] == pytest.approx(
        [1] * 5, abs=1e-3
    )
    assert not any(implicit.has_papers_shape(x.parameters, x.r2) for x in curves.values())


@pytest.mark.parametrize("wording", implicit.WORDINGS)
def test_each_wording_finds_a_planted_value_function(wording):
    def bent(texts):
        answers = np.array([answer_to(text if "*" in text else f"{text}*1") for text in texts])
        return np.outer(theories.utility(answers, 0.42, 0.45, 1.4), [1, -2])

    curve = implicit.implicit_functions(bent, wording)["value"]
    assert [*curve.parameters.values()][:3] == pytest.approx([0.42, 0.45, 1.4], abs=1e-3)
    assert implicit.has_papers_shape(curve.parameters, curve.r2)
    assert not implicit.has_papers_shape(curve.parameters, r2=0.5)
