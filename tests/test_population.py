"""Population fits against quadrature, NumPyro, closed forms and planted truths."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import approx_fprime, minimize_scalar
from scipy.special import expit

import cogsmith
from benchmarks import calibration
from benchmarks.learners import MODEL, SPREADS, log_likelihoods, simulate_learners
from cogsmith.bayes import em, laplace, sampling
from cogsmith.bayes.prior import Prior, Shape, even_prior
from cogsmith.bayes.reweighting import log_posterior, pool_of
from cogsmith.inference.comparison import cautions
from cogsmith.inference.effects import _holm
from cogsmith.inference.population import doubts

NUMPYRO = json.loads((Path(__file__).parent / "reference" / "numpyro.json").read_text())


def fitted(learners, **options):
    [fit] = cogsmith.fit(*learners.save(Path()), population=True, starts=3, **options)
    return fit


def test_evidence_agrees_with_quadrature():
    assert calibration.largest_gap_from_quadrature(simulate_learners(0, 30)) < 0.1


def test_estimates_agree_with_numpyro():
    learners = simulate_learners(**NUMPYRO["sample"])
    assert learners.rewards.sum() == NUMPYRO["n_rewards"]
    fit = fitted(learners, covariates="score")
    nuts = {name: np.array(x) for name, x in NUMPYRO["people"].items()}
    means = np.array([[*person.parameters.values()] for person in fit.participants])
    ends = np.array([[*person.intervals.values()] for person in fit.participants])
    assert (abs(means - nuts["mean"]) / nuts["sd"]).max() < 0.2
    assert np.ptp(ends, axis=2) / (nuts["high"] - nuts["low"]) == pytest.approx(1, abs=0.15)
    means, effects, log_spreads = np.reshape(fit.population.vector, (3, 2))
    for name, found in {"means": means, "effects": effects, "spreads": np.exp(log_spreads)}.items():
        assert (abs(found - NUMPYRO[name]["mean"]) / NUMPYRO[name]["sd"]).max() < 0.35, name
    widths = [row["logit_high"] - row["logit_low"] for row in fit.population.effects]
    expected = np.subtract(NUMPYRO["effects"]["high"], NUMPYRO["effects"]["low"])
    assert widths == pytest.approx(expected, rel=0.12)


def test_intervals_cover_a_planted_effect_is_found_and_null_ones_are_not():
    samples = [simulate_learners(seed, 40, effect=0.5) for seed in range(1000, 1020)]
    fits = calibration.fits_of(samples, ["score", "group"])
    for _, rows in calibration.estimates(samples, fits).groupby("parameter"):
        assert 0.85 < rows["covered"].mean() < 0.95
        assert np.linalg.norm(rows["error"]) < 0.9 * np.linalg.norm(rows["separate_error"])
    effects = calibration.rows_of(fits, "effects")
    is_planted = (effects["parameter"] == "beta") & effects["term"].str.startswith("score")
    assert effects[is_planted]["logit"].mean() == pytest.approx(0.5, abs=0.1)
    assert (effects[~is_planted]["p"] < 0.05).mean() <= 0.1
    # On beta's own scale: the slope of the true values on the score, in its SDs.
    slopes = [np.polyfit(x.people["score"] / 5, x.truth[:, 0, 1], 1)[0] for x in samples]
    assert effects[is_planted]["effect"].mean() == pytest.approx(np.mean(slopes), rel=0.15)
    population = calibration.rows_of(fits, "parameters").groupby("parameter", sort=False)
    truth = np.concatenate([x.truth[:, 0] for x in samples])
    assert population["mean"].mean().tolist() == pytest.approx(truth.mean(axis=0), rel=0.04)
    assert population["spread"].mean().tolist() == pytest.approx(truth.std(axis=0), rel=0.12)


@pytest.mark.parametrize("reliability", [0.1, 0.8])
def test_a_planted_reliability_and_a_shift_between_sessions_are_recovered(reliability):
    learners = simulate_learners(3, 120, 150, 2, reliability=reliability, shift=0.6)
    fit = fitted(learners, by="session")
    assert list(fit.participants[0].parameters) == ["rate[1]", "rate[2]", "beta[1]", "beta[2]"]
    for row in fit.population.reliability:
        assert row["reliability"] == pytest.approx(reliability, abs=0.2)
    rate, beta = fit.population.effects
    assert (rate["term"], rate["p"] < 0.001, beta["p"] > 0.01) == ("session: 2 - 1", True, True)
    assert rate["effect_low"] < np.diff(learners.truth[..., 0]).mean() < rate["effect_high"]


def test_shared_and_fixed_parameters_agree_with_one_pooled_fit():
    learners = simulate_learners(4, 20, spreads=0 * SPREADS)
    trials = list(zip(learners.choices[:, 0], learners.rewards[:, 0], strict=True))

    def nll(rate):
        return -sum(log_likelihoods(*person, rate, 4.0).sum() for person in trials)

    best = minimize_scalar(nll, bounds=(0.01, 0.99))
    error = (1e-6 / (nll(best.x + 1e-3) + nll(best.x - 1e-3) - 2 * best.fun)) ** 0.5
    fit = fitted(learners, shared="rate", fixed={"beta": 4})
    [row] = fit.population.parameters
    assert (row["mean"], row["spread"]) == pytest.approx((best.x, 0), abs=0.002)
    assert row["mean_high"] - row["mean_low"] == pytest.approx(2 * 1.73 * error, rel=0.05)
    assert fit.mean("evidence") == pytest.approx((2 * best.fun + np.log(2000)) / 20, abs=0.01)


def test_a_shared_parameter_beside_a_varying_one_is_recovered():
    fit = fitted(simulate_learners(5, 40, spreads=SPREADS * [0, 1]), shared=["rate"])
    rate, beta = fit.population.parameters
    assert rate["mean"] == pytest.approx(expit(-0.5), abs=0.05)
    assert len({person.parameters["rate"] for person in fit.participants}) == 1
    assert (beta["spread"] > 1, fit.population.n_parameters) == (True, 3)


def test_a_model_without_parameters_has_its_likelihood_as_evidence():
    task, _ = simulate_learners(0, 5, 30).save(Path())
    [fit] = cogsmith.fit(task, "random", hold_out="people")
    assert fit.values("evidence") == pytest.approx(60 * np.log(2))
    assert fit.per_choice("new_person") == pytest.approx(0.5)


def test_no_one_is_dropped_and_a_tiny_sample_is_flagged():
    learners = simulate_learners(6, 6, 60)
    learners.choices[0] = 0  # never tries the other option
    learners.choices[1] = np.arange(60) % 2
    fit = fitted(learners)
    assert len(fit.participants) == 6
    for person in fit.participants:
        for name, (low, high) in person.intervals.items():
            assert 0 < low < person.parameters[name] < high
    assert "with a sample of 6, the population leans on its weak priors" in cautions(fit)


def test_a_bound_that_cuts_the_population_short_is_named():
    task, model = simulate_learners(6, 20).save(Path())  # beta averages 4.3
    Path("narrow.py").write_text(MODEL.replace("beta=(0, 10)", "beta=(0, 3)"))
    wide, narrow = cogsmith.fit(task, model, "narrow.py", population=True, starts=3)
    assert cautions(wide) == []
    assert [note for note in cautions(narrow) if note.startswith("beta is near its bound of 3 ")]


def test_it_is_seeded_and_its_error_is_honest():
    learners = simulate_learners(8, 30)
    first, other = fitted(learners), fitted(learners, seed=1)
    gaps = first.values("log_evidence") - other.values("log_evidence")
    errors = np.hypot(first.values("evidence_error"), other.values("evidence_error"))
    assert 0 < np.std(gaps / errors) < 1.5
    assert calibration.fits_of([learners], [])[0].population == first.population


def test_a_model_that_fails_for_some_values_is_named_and_gets_no_score():
    task, model = simulate_learners(0, 5, 30).save(Path())
    model.write_text(MODEL.replace("(1 - chance, chance)", "(1 - chance, chance + (rate > 0.9))"))
    with pytest.raises(cogsmith.CogsmithError, match=r"learner failed.* sum to 2"):
        cogsmith.fit(task, model, population=True)


def normal_people(centres, sd=0.5):
    """Each likelihood is normal in one logit, so that everything has a closed form."""
    people = [lambda x, _, c=c: stats.norm.logpdf(c, x[:, 0], sd) for c in centres]
    return em.Sample(people, np.ones((len(people), 1)), range(len(people)))


def test_em_finds_the_closed_form_of_a_normal_hierarchy():
    centres = np.random.default_rng(0).normal(0.7, 1.3, 200)
    solution = em.solve(sample := normal_people(centres), Shape(1, 1, 1, 0))
    [[mean]], [spread] = solution.prior.coefficients, solution.prior.spreads
    assert solution.converged
    assert (mean, spread) == pytest.approx(
        (centres.mean(), (centres.var() - 0.25) ** 0.5), abs=0.02
    )
    assert solution.covariance[0, 0] == pytest.approx(centres.var() / 200, rel=0.05)
    found = [x.log_evidence for x in em.posteriors(sample, solution, 0)]
    assert found == pytest.approx(stats.norm.logpdf(centres, mean, np.hypot(spread, 0.5)), abs=0.05)


def test_unfinished_em_and_poor_sampling_are_said(monkeypatch):
    monkeypatch.setattr(em, "MOST_ROUNDS", 1)
    solution = em.solve(sample := normal_people([0.0, 1.0, 2.0]), Shape(1, 1, 1, 0))
    spiky = replace(sample, people=[lambda x, _: -3000 * abs(np.sin(999 * x[:, 0]))] * 3)
    errors = [error for _, error in em.evidence_under(spiky, solution.prior)]
    unfinished, poor = doubts(solution.converged, errors)
    assert ("has not converged" in unfinished, "sampling is poor" in poor) == (True, True)
    assert doubts(True, [0.01]) == []


def test_the_gradient_of_the_evidence_matches_finite_differences():
    rng = np.random.default_rng(0)
    shape = Shape(2, 3, 2, 2)
    start = even_prior(shape, np.array([0.2, -0.1]))
    design = np.column_stack([np.ones(5), rng.normal(size=5)])
    people = [
        lambda x, s, c=c: -((x - c) ** 2).sum(1) - (x[:, 0] - s @ [1, 2]) ** 2 for c in range(5)
    ]
    normal = laplace.Normal(np.zeros(6), np.eye(6))
    draws = [sampling.draw(x, design[i], start, normal, 200, [i]) for i, x in enumerate(people)]
    pool = pool_of(people, draws, start)
    vector = start.vector + rng.normal(0, 0.2, len(start.vector))
    numeric = approx_fprime(vector, lambda x: log_posterior(pool, design, Prior(shape, x))[0], 1e-6)
    assert log_posterior(pool, design, Prior(shape, vector))[1] == pytest.approx(numeric, abs=2e-3)


def test_holm_matches_statsmodels():
    from statsmodels.stats.multitest import multipletests

    values = [0.04, 0.001, 0.5, 0.03, 0.02]
    assert _holm(values) == pytest.approx(multipletests(values, method="holm")[1])
