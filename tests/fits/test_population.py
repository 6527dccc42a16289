"""The evidence that ranks models, against quadrature and closed forms."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import approx_fprime

import cogsmith
from benchmarks.bandits import Scenario, simulate_bandits
from benchmarks.learners import MODEL, log_evidence, simulate_learners
from cogsmith.engine.bayes import em, laplace
from cogsmith.engine.bayes.em import log_posterior, round_of
from cogsmith.engine.bayes.prior import Prior, Shape, even_prior
from cogsmith.fits import held_out, population
from cogsmith.fits.people import FitSettings
from cogsmith.fits.population import Request, fit_evidence
from cogsmith.models.catalog import find_model
from cogsmith.models.contract import ModelError
from cogsmith.tasks.cohort import cohort_of
from cogsmith.tasks.task import load_task


def opened(sample, *covariates, seed=0):
    path, model = sample.save(Path())
    task = load_task(path)
    request = Request(find_model(task, model), task.layout, FitSettings(starts=1, seed=seed))
    return request, cohort_of(task, task.participants(), covariates)


def test_evidence_agrees_with_quadrature_and_brings_no_interval():
    fit = fit_evidence(*opened(learners := simulate_learners(0, 30)))
    means, log_spreads = np.reshape(fit.population.vector, (2, 2))
    people = zip(learners.choices, learners.rewards, strict=True)
    exact = [log_evidence(*person, means, np.exp(log_spreads)) for person in people]
    assert fit.values("log_evidence") == pytest.approx(exact, abs=0.1)
    assert (fit.participants[0].intervals, fit.population.parameters) == (None, [])


@pytest.mark.slow
@pytest.mark.parametrize(("measure", "most"), [("new_person", 0.6), ("evidence", 0.15)])
def test_seeds_agree_within_the_stated_errors_at_nine_parameters(measure, most):
    fits = []
    for seed in range(4):
        request, cohort = opened(simulate_bandits(Scenario(9), 0), "x1", seed=seed)
        fit = fit_evidence(request, cohort)
        if measure == "new_person":
            fold = held_out.folds_of(cohort, 0)[0]
            fit = replace(fit, participants=[x for x in fit.participants if x.id in fold[1].ids])
            fit = held_out.with_new_people(fit, request, [fold], held_out.quick_solver)
        fits.append(fit)
    error = np.mean([fit.error(measure) for fit in fits])
    assert 0 < np.std([fit.mean(measure) for fit in fits], ddof=1) < 2.5 * error < most


def test_a_model_without_parameters_has_its_likelihood_as_evidence():
    task, _ = simulate_learners(0, 5, 30).save(Path())
    [fit] = cogsmith.fit(task, "random", hold_out="people")
    assert fit.values("evidence") == pytest.approx(60 * np.log(2))
    assert fit.per_choice("new_person") == pytest.approx(0.5)


def test_it_is_seeded_and_its_error_is_honest():
    learners = simulate_learners(8, 30)
    first, again, other = (fit_evidence(*opened(learners, seed=x)) for x in (0, 0, 1))
    gaps = first.values("log_evidence") - other.values("log_evidence")
    errors = np.hypot(first.values("evidence_error"), other.values("evidence_error"))
    assert 0 < np.std(gaps / errors) < 1.5
    assert first == again


def test_a_model_that_fails_for_some_values_is_named_and_gets_no_score():
    task, model = simulate_learners(0, 5, 30).save(Path())
    model.write_text(MODEL.replace("(1 - chance, chance)", "(1 - chance, chance + (rate > 0.9))"))
    with pytest.raises(cogsmith.CogsmithError, match=r"learner failed.* sum to 2"):
        cogsmith.fit(task, model, population=True)


def test_evidence_that_has_not_settled_is_refused(monkeypatch):
    monkeypatch.setattr(population, "_WORST_ERROR", 1e-4)
    with pytest.raises(ModelError, match="has not settled"):
        fit_evidence(*opened(simulate_learners(0, 5, 30)))


def normal_people(centres, sd=0.5):
    """Each likelihood is normal in one logit, so that everything has a closed form."""
    people = [lambda x, _, c=c: stats.norm.logpdf(c, x[:, 0], sd) for c in centres]
    return em.Sample(people, np.ones((len(people), 1, 1)), range(len(people)))


def test_em_finds_the_closed_form_of_a_normal_hierarchy():
    centres = np.random.default_rng(0).normal(0.7, 1.3, 200)
    solution = em.solve(sample := normal_people(centres), Shape(1, 1, 1, 0))
    [[mean]], [spread] = solution.prior.coefficients, solution.prior.spreads
    assert (mean, spread) == pytest.approx(
        (centres.mean(), (centres.var() - 0.25) ** 0.5), abs=0.02
    )
    found = em.scores_of(sample, solution).log_evidence
    assert found == pytest.approx(stats.norm.logpdf(centres, mean, np.hypot(spread, 0.5)), abs=0.05)


def test_a_spiky_likelihood_has_a_large_stated_error():
    solution = em.solve(sample := normal_people([0.0, 1.0, 2.0]), Shape(1, 1, 1, 0))
    spiky = replace(sample, people=[lambda x, _: -30_000 * abs(np.sin(999 * x[:, 0]))] * 3)
    assert max(em.scores_of(spiky, solution, is_new=True).errors) > 0.15


def test_the_gradient_of_the_evidence_matches_finite_differences():
    rng = np.random.default_rng(0)
    shape = Shape(2, 3, 2, 2)
    start = even_prior(shape, np.array([0.2, -0.1]))
    design = np.dstack([np.ones((5, 3)), rng.normal(size=(5, 3))])
    people = [
        lambda x, s, c=c: -((x - c) ** 2).sum(1) - (x[:, 0] - s @ [1, 2]) ** 2 for c in range(5)
    ]
    normal = laplace.Normal(np.zeros(6), np.eye(6))
    draws = [em.draw(x, design[i], start, normal, 200, [i]) for i, x in enumerate(people)]
    pool = round_of(people, draws, start).pool()
    vector = start.vector + rng.normal(0, 0.2, len(start.vector))
    numeric = approx_fprime(vector, lambda x: log_posterior(pool, design, Prior(shape, x))[0], 1e-6)
    assert log_posterior(pool, design, Prior(shape, vector))[1] == pytest.approx(numeric, abs=2e-3)
