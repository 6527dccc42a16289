"""The whole posterior, against Stan, NumPyro, closed forms and planted truths."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from scipy.optimize import minimize_scalar

import cogsmith
from benchmarks import calibration
from benchmarks.bandits import Scenario
from benchmarks.learners import MODEL, SPREADS, log_likelihoods, simulate_learners
from cogsmith.checks.analysis import Checks, check
from cogsmith.engine.bayes.diagnostics import diagnose
from cogsmith.fits import bounds, convergence
from cogsmith.fits.effects import _holm, tail_probability
from cogsmith.fits.fit import fit_all
from cogsmith.fits.people import FitSettings
from cogsmith.fits.plan import AnalysisSettings, plan_analysis
from cogsmith.fits.population import Request, solve
from cogsmith.models.catalog import find_model
from cogsmith.models.contract import Model, with_bounds
from cogsmith.report.exports import exported_tables
from cogsmith.report.population_page import population_section
from cogsmith.storage import from_plain, to_plain
from cogsmith.tasks.cohort import cohort_of
from cogsmith.tasks.task import load_task

GOLD, CASES = ROOT / "tests" / "gold", ROOT / "tests" / "designs"
SEVEN_PARAMETERS = CASES / "noise_covariate" / "model.py"
NUMPYRO = json.loads((ROOT / "tests" / "reference" / "numpyro.json").read_text())
pytestmark = pytest.mark.filterwarnings("ignore:\\s*ArviZ is undergoing")


def fitted(learners, **options):
    [fit] = cogsmith.fit(*learners.save(Path()), population=True, starts=1, **options)
    return fit


def group_effects(case, model="delta_rule"):
    [fit] = cogsmith.fit(CASES / case / "task.yaml", model, covariates="group", starts=1)
    return fit, {row["parameter"]: row for row in fit.population.effects}


@pytest.mark.slow
def test_it_agrees_with_stan_on_six_parameters():
    [fit] = cogsmith.fit(
        GOLD / "task.yaml", GOLD / "model.py", covariates=["group", "noise"], starts=1
    )
    found = fit.population
    ours = {f"mean[{x['parameter']}]": (x["mean"], x["mean_sd"]) for x in found.parameters}
    for x in found.effects:
        ours[f"logit_{x['term'][:5]}[{x['parameter']}]"] = x["logit"], x["logit_sd"]
    for x in found.correlations:
        ours[f"correlation[{x['parameter']}:{x['other']}]"] = x["correlation"], x["correlation_sd"]
    stan = pd.read_csv(GOLD / "reference.csv", index_col=0).loc[list(ours)]
    means, sds = np.transpose([*ours.values()])
    assert len(stan) == 33
    assert (abs(means - stan["mean"]) / stan["sd"]).max() < 0.3
    assert sds == pytest.approx(stan["sd"].to_numpy(), rel=0.25)
    stan = pd.read_csv(GOLD / "reference_people.csv")
    draws = fit.posterior["people"].reshape(-1, len(stan))
    is_near = abs(draws.mean(axis=0) - stan["mean"]) < 0.3 * stan["sd"]
    assert (is_near & (abs(draws.std(axis=0) / stan["sd"] - 1) < 0.25)).mean() >= 0.95


def test_it_agrees_with_numpyro_and_arviz_opens_its_draws():
    import arviz

    learners = simulate_learners(**NUMPYRO["sample"])
    assert learners.rewards.sum() == NUMPYRO["n_rewards"]
    fit = fitted(learners, covariates="score", export="out")
    nuts = {name: np.array(x) for name, x in NUMPYRO["people"].items()}
    means = np.array([[*person.parameters.values()] for person in fit.participants])
    # NumPyro's population had no correlation, so a few people differ by more.
    assert np.quantile(abs(means - nuts["mean"]) / nuts["sd"], 0.9) < 0.3
    effects = pd.read_csv("out/effects.csv")
    assert (abs(effects["logit"] - NUMPYRO["effects"]["mean"]) < 0.3 * effects["logit_sd"]).all()
    assert effects["logit_sd"].tolist() == pytest.approx(NUMPYRO["effects"]["sd"], rel=0.15)
    assert len(pd.read_csv("out/correlations.csv")) == 1
    data = arviz.from_netcdf("out/posterior.nc")
    assert data.posterior["beta"].mean(["chain", "draw"]).values == pytest.approx(means[:, 1], 1e-4)
    assert float(arviz.rhat(data).max().to_array().max()) <= 1.0101
    assert float(arviz.ess(data).min().to_array().min()) >= 399
    rate, beta = (data.posterior[name].values[0, 0, 3] for name in ("rate", "beta"))
    expected = log_likelihoods(learners.choices[3, 0], learners.rewards[3, 0], rate, beta).sum()
    assert data.log_likelihood["responses"].values[0, 0, 3] == pytest.approx(expected, abs=1e-3)
    assert fitted(learners, covariates="score").posterior.keys() == fit.posterior.keys()  # recalled


def test_a_few_seeded_samples_are_calibrated():
    scenario = Scenario(3, n_trials=60, n_people=30)
    found = [calibration.checked(scenario, ["group", "x1", "x2", "x3"], x) for x in range(2)]
    assert not any(x["refused"][0] for x in found)
    assert np.mean([x["declared"] for x in found]) < 0.15
    assert 0.85 < np.mean([x["people"] for x in found]) < 0.95


@pytest.mark.slow
def test_a_planted_reliability_and_a_shift_between_sessions_are_recovered():
    learners = simulate_learners(3, 50, 80, 2, reliability=0.8, shift=0.6)
    fit = fitted(learners, by="session")
    assert list(fit.participants[0].parameters) == ["rate[1]", "rate[2]", "beta[1]", "beta[2]"]
    for row in fit.population.reliability:
        assert 0 < row["reliability_low"] < 0.8 < row["reliability_high"]
    rate, beta = fit.population.effects
    assert (rate["term"], rate["p"] < 0.01, beta["p"] > 0.01) == ("session: 2 - 1", True, True)
    assert rate["effect_low"] < np.diff(learners.truth[..., 0]).mean() < rate["effect_high"]
    for row, true in zip(
        fit.population.parameters, learners.truth.mean(axis=0).T.ravel(), strict=True
    ):
        assert abs(row["mean"] - true) < 2 * row["mean_sd"]


def test_shared_and_fixed_parameters_agree_with_one_pooled_fit():
    learners = simulate_learners(4, 20, spreads=0 * SPREADS)
    trials = list(zip(learners.choices[:, 0], learners.rewards[:, 0], strict=True))

    def nll(rate):
        return -sum(log_likelihoods(*person, rate, 4.0).sum() for person in trials)

    best = minimize_scalar(nll, bounds=(0.01, 0.99))
    error = (1e-6 / (nll(best.x + 1e-3) + nll(best.x - 1e-3) - 2 * best.fun)) ** 0.5
    fit = fitted(learners, shared="rate", fixed={"beta": 4}, draws=1000)
    [row] = fit.population.parameters
    assert (row["mean"], row["spread"]) == pytest.approx((best.x, 0), abs=0.004)
    assert row["mean_sd"] == pytest.approx(error, rel=0.08)
    assert fit.population.sampling["ess"] >= 1000
    assert fit.mean("evidence") == pytest.approx((2 * best.fun + np.log(2000)) / 20, abs=0.01)


def test_no_one_is_dropped_and_the_same_seed_gives_the_same_draws_on_any_cores():
    learners = simulate_learners(6, 6, 60)
    learners.choices[0] = 0  # never tries the other option
    fit = fitted(learners)
    assert len(fit.participants) == 6
    for person in fit.participants:
        for name, (low, high) in person.intervals.items():
            assert 0 < low < person.parameters[name] < high
    for kept in Path(".cogsmith/fitted").glob("*.npz"):
        kept.write_bytes(b"damaged")
    assert fitted(learners, workers=1) == fit


@pytest.mark.slow
def test_guessers_are_named_and_do_not_move_an_effect():
    fit, effects = group_effects("guessers")
    assert set(map(str, range(73, 81))) <= set(fit.guessers())
    assert len(fit.guessers()) <= 9
    # With them, a plain normal population gives -0.12; with them excluded, -0.024.
    assert effects["learning_rate"]["effect"] == pytest.approx(-0.024, abs=0.02)
    assert effects["learning_rate"]["p"] > 0.2


@pytest.mark.slow
def test_a_small_group_with_a_wide_spread_has_no_false_effect():
    assert group_effects("unequal_spread")[1]["beta"]["p"] > 0.1


@pytest.mark.slow
def test_noise_covariates_have_no_effect_on_seven_parameters():
    task = CASES / "noise_covariate" / "task.yaml"
    [fit] = cogsmith.fit(task, SEVEN_PARAMETERS, covariates=["x1", "x2", "x3"], starts=1)
    effects = pd.DataFrame(fit.population.effects)
    assert (len(effects), sum(effects["p"] < 0.05) <= 3) == (21, True)
    assert effects["p_holm"].min() > 0.05


@pytest.mark.slow
def test_seven_parameters_keep_their_reliability_and_do_not_shift():
    task = CASES / "reliability" / "task.yaml"
    [fit] = cogsmith.fit(task, SEVEN_PARAMETERS, by="session", starts=1)
    rows = fit.population.reliability
    assert [x["reliability_low"] < 0.7 < x["reliability_high"] for x in rows] == [True] * 7
    assert min(row["p_holm"] for row in fit.population.effects) > 0.05


@pytest.mark.slow
def test_groups_that_differ_beyond_a_bound_are_told_apart():
    beta = group_effects("beta_bound", "rescorla_wagner")[1]["beta"]
    assert 0 < beta["effect_low"] < 9.68 < beta["effect_high"]


def test_a_bound_that_binds_is_widened_and_a_roomy_one_is_not(run):
    learners = simulate_learners(6, 20, 60)  # beta averages 4.3
    learners.save(Path())
    Path("narrow.py").write_text(MODEL.replace("beta=(0, 10)", "beta=(0, 3)"))
    _, output, errors = run("fit", "task.yaml", "learner.py", "narrow.py", "--population", "--json")
    wide, narrow = (x["population"] for x in json.loads(output)["models"])
    assert (wide["widened"], narrow["widened"]) == ({}, {"beta": [0, 3]})
    assert "its range is now 0 to 12, in place of 0 to 3" in errors
    assert narrow["parameters"][1]["mean"] == pytest.approx(wide["parameters"][1]["mean"], abs=0.2)


def test_a_close_call_on_a_bound_is_the_same_for_any_seed(monkeypatch):
    path, model = simulate_learners(6, 20, 60).save(Path())
    model.write_text(MODEL.replace("beta=(0, 10)", "beta=(0, 5)"))
    task = load_task(path)
    cohort = cohort_of(task, task.participants())

    def solved(seed, solver=bounds.solve_within_room, high=5):
        source = with_bounds(model.read_text(), {"beta": (0, high)})
        return solver(Request(Model("m", source), task.layout, FitSettings(seed=seed)), cohort)

    totals = [[bounds._total(solved(x, solve, high)) for high in (5, 20)] for x in range(2)]
    monkeypatch.setattr(bounds, "_CLEAR_GAIN", np.diff(totals).mean())  # between the two seeds'
    first, second = map(solved, range(2))
    assert first.request.bounds == second.request.bounds
    assert first.vector != second.vector


def test_a_bound_that_binds_and_cannot_move_is_refused():
    task, model = simulate_learners(6, 20, 60).save(Path())
    narrow = MODEL.replace("beta=(0, 10)", "beta=(0, 2)")
    model.write_text(narrow.replace("(1 - chance, chance)", "(1 - chance, chance + (beta > 2))"))
    with pytest.raises(cogsmith.CogsmithError, match=r"beta's bound of 2.*--bounds beta="):
        cogsmith.fit(task, model, population=True, starts=1)


def test_a_mixture_finds_who_follows_which_model(run):
    learners = simulate_learners(7, 24, 60)
    rng = np.random.default_rng(0)
    learners.choices[:8] = (rng.random((8, 1, 60)) < 0.85).cumsum(axis=2) % 2  # they alternate
    learners.rewards[:8] = rng.integers(2, size=(8, 1, 60))
    learners.save(Path())
    code, output, _ = run(
        "fit", "task.yaml", "learner.py", "repeat", "--mixture", "--export", "out"
    )
    assert (code, "Who follows which model" in output) == (0, True)
    chances = pd.read_csv("out/participants.csv").query("model == 'repeat'")["p_model"]
    assert (chances[:8].min() > 0.9, chances[8:].mean() < 0.15) == (True, True)
    [share] = pd.read_csv("out/shares.csv").query("model == 'repeat' and who != 'guess'")["share"]
    assert share == pytest.approx(1 / 3, abs=0.08)


def test_an_unconverged_fit_names_the_trade_off_and_gives_no_estimate(run, monkeypatch):
    monkeypatch.setattr(convergence, "_MOST_STEPS", 1)
    monkeypatch.setattr(convergence, "MOST_R_HAT", 1.00001)
    simulate_learners(0, 6, 40).save(Path())
    Path("twice.py").write_text(
        MODEL.replace("rate=(0, 1)", "gain=(0, 1)")
        .replace("rate *", "0.3 *")
        .replace("beta *", "gain * beta *")
    )
    code, output, errors = run("fit", "task.yaml", "twice.py", "--population", "--export", "out")
    assert (code, output, Path("out").exists()) == (1, "", False)
    assert re.search(r"(gain|beta) trades off with (gain|beta).*--fix \1=.*--shared \1", errors)
    task = load_task("task.yaml")
    plan = plan_analysis(task, task.participants(), AnalysisSettings(), FitSettings(starts=1))
    [fit] = found = fit_all([find_model(task, "twice.py")], plan, goes_on=True)  # as a stage does
    [(name, table)] = exported_tables(task, plan.cohort, [fit]).items()
    assert (name, "beta" in table, "log_evidence" in table) == ("participants", False, True)
    checks = from_plain(Checks, to_plain(check(plan, found.estimated)))
    section = population_section(plan, found, checks, "evidence")
    assert ("trades off" in section.findings[-1], "Estimates" in section.items) == (True, False)


def test_diagnostics_are_arvizs():
    import arviz

    rng = np.random.default_rng(0)
    draws = rng.standard_normal((4, 600, 3))
    for index in range(1, 600):
        draws[:, index] += [-0.3, 0.5, 0.9] * draws[:, index - 1]
    draws[0, :, 1] *= 1.5
    for own, found in zip(np.moveaxis(draws, 2, 0), diagnose(draws).T, strict=True):
        assert found[0] == pytest.approx(arviz.rhat(own), abs=1e-4)
        assert found[1:] == pytest.approx([arviz.ess(own), arviz.ess(own, method="tail")], rel=0.02)


def test_tail_probabilities_go_on_beyond_the_draws_and_holm_is_statsmodels():
    from scipy import stats
    from statsmodels.stats.multitest import multipletests

    normal = stats.norm.ppf((np.arange(4000) + 0.5) / 4000)
    for shift in (0.5, 2, -4.5):
        expected = 2 * stats.norm.sf(abs(shift))
        assert tail_probability(normal + shift, 10**6) == pytest.approx(expected, rel=0.02)
    values = [0.04, 0.001, 0.5, 0.03, 0.02]
    assert _holm(values) == pytest.approx(multipletests(values, method="holm")[1])
