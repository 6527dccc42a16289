"""Exact slopes of compiled models, and the posterior's density, against plain calculations."""

from pathlib import Path

import numpy as np
import pytest
from conftest import add
from scipy import stats

from benchmarks.learners import log_likelihoods, simulate_learners
from cogsmith.engine import slopes
from cogsmith.engine.bayes import prior
from cogsmith.engine.jobs.population import density_of
from cogsmith.engine.program import Program
from cogsmith.engine.sandbox import messages
from cogsmith.fits.chains import Target, job_for, start_of
from cogsmith.fits.chance import log_chance
from cogsmith.fits.people import FitSettings
from cogsmith.fits.population import Request, fit_evidence
from cogsmith.models.catalog import find_model
from cogsmith.tasks.cohort import cohort_of
from cogsmith.tasks.task import load_task

# These models are the tests' own, so they may run outside the sandbox.
LEARNER = """def model(task, a=(0, 1), b=(0, 5), c=(0.2, 2)):
    values = {start}
    while task.next_trial():
        choice = task.choose({prediction})
        {update}
"""
PLAIN = {
    "start": "np.zeros(2)",
    "prediction": "softmax(b * values)",
    "update": "values[choice] += a * (c * task.reward - values[choice])",
}


BRANCH = "values[choice] += (a if values[0] > values[1] else c) * (task.reward - 0.4)"
COPY = "values = a * values.copy(); values[choice] += task.reward**c + np.sqrt(values[0]) / 9"
KINKS = "values[choice] = max(np.tanh(a * values[choice] + task.reward), abs(c - 1) * np.log1p(a))"
TABLE = {
    "start": "np.full((9, 9), c)",
    "prediction": "softmax(b * values[3, :2])",
    "update": "values = values * a; values[3, choice] += task.reward",
}
LISTED = "rows = [values + a]; rows.append(rows[0] * c); values = rows[1] / 3 + values[::-1] / 3"
UNKNOWN = "values[choice] += math.lgamma(c + 2) * a * (task.reward - values[choice])"


@pytest.mark.parametrize(
    ("changes", "is_exact"),
    [
        *((x, True) for x in ({}, {"update": BRANCH}, {"update": COPY}, {"update": KINKS}, TABLE)),
        ({"update": UNKNOWN}, False),
        ({"update": LISTED}, True),
    ],
)
def test_slopes_match_central_differences(changes, is_exact, monkeypatch):
    monkeypatch.setattr(slopes, "_TRIALS_PER_THREAD", 1)
    task = load_task(simulate_learners(0, 5, 40, 2).save(Path())[0])
    program = Program(LEARNER.format(**PLAIN | changes), task.layout)
    people = [[person, None] for person in task.participants()]
    points = np.random.default_rng(0).normal(size=(5, 6))
    found = slopes.slopes_of(program, people, points, n_threads=2)
    assert (found.__name__ == "exact") == is_exact
    values, gradients = found(points)
    for (trials, _), point, value, gradient in zip(people, points, values, gradients, strict=True):
        nudged = point[::2] + 1e-5 * np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])
        nlls = program.likelihood(trials)(program.low + program.span * prior.share_of_range(nudged))
        assert value == pytest.approx(-nlls[0], rel=1e-10)
        assert gradient[::2] == pytest.approx((nlls[4:] - nlls[1:4]) / 2e-5, rel=1e-3, abs=1e-3)
        assert not gradient[1::2].any()


def density_for(learners, models, covariates=(), by=(), shared=()):
    path = learners.save(Path())[0]
    add("repeats: keep")
    task = load_task(path)
    cohort = cohort_of(task, task.participants(), covariates, by)
    requests = [
        Request(find_model(task, x), task.layout, FitSettings(starts=1), shared) for x in models
    ]
    belonging = np.full(len(cohort.ids), 1 / len(models))
    starts = [start_of(x, cohort, fit_evidence(x, cohort), belonging) for x in requests]
    job = job_for(Target(requests, cohort, log_chance(requests[0], cohort), starts))
    job = messages.decode(messages.encode(job | {"threads": 1}))
    return density_of(job, np.random.default_rng(0)), starts


def test_the_gradient_is_the_densitys_in_a_mixture_with_every_kind_of_term():
    models = ["learner.py", "delta_rule_repeat"]
    learners = simulate_learners(0, 10, 15, 3)
    density, _ = density_for(learners, models, ["group", "score"], ["session"], ["learning_rate"])
    position = np.random.default_rng(1).normal(size=density.size)
    steps = 1e-5 * np.eye(density.size)
    numeric = [(density(position + x)[0] - density(position - x)[0]) / 2e-5 for x in steps]
    assert density(position)[1] == pytest.approx(numeric, abs=1e-5)


def test_spreads_are_pooled_only_for_groups_of_about_one_size():
    indicators = np.arange(40)[:, None, None] < np.array([20, 10, 30])
    found = prior.wide_secants(indicators - indicators.mean(axis=0))
    assert found.T.tolist() == [[0.3, 0.5], [1, 1], [1, 1]]


def test_an_effects_prior_is_the_same_in_any_unit():
    group, score = np.arange(40) % 2 - 0.5, np.tile([-10.0, -10, 10, 10], 10)
    design = np.column_stack([np.ones(40), group, score])[:, None]
    assert prior.coefficient_scales(design) == pytest.approx([3, 2, 0.1])


def test_the_density_is_that_of_the_stated_model():
    """In the model's own terms, with the Jacobian of the whole transformation by differences."""
    learners = simulate_learners(1, 3, 200, spreads=np.array([0.3, 0.3]))
    learners.choices[:] = (
        learners.choices[:, :, :1] * 0 + np.arange(200) // 20 % 2
    )  # no one guesses
    learners.rewards[:] = 1
    density, [start] = density_for(learners, ["learner.py"])

    def natural(position):
        drawn = density.draw_at(position)
        means = start.hierarchy.parts(drawn["vector 0"]).coefficients[0]
        parts = [drawn["shares"][1:], means, drawn["spreads 0"], drawn["triangles 0"][0, 1, :1]]
        return np.concatenate([*parts, drawn["logits 0"].ravel()])

    def stated(position):
        guessing, means, spreads, [r], logits = np.split(natural(position), [1, 3, 5, 6])
        total = stats.beta.logpdf(guessing[0], 1, 9) + stats.norm.logpdf(means, 0, 3).sum()
        total += stats.halfnorm.logpdf(spreads, 0, 2.5).sum() + np.log(1 - r**2)
        covariance = np.outer(spreads, spreads) * [[1, r], [r, 1]]
        for person, own in enumerate(logits.reshape(3, 2)):
            trials = learners.choices[person, 0], learners.rewards[person, 0]
            total += log_likelihoods(*trials, *prior.share_of_range(own) * [1, 10]).sum()
            total += np.log1p(-guessing[0]) + stats.multivariate_normal.logpdf(
                own, means, covariance
            )
        steps = 1e-6 * np.eye(density.size)
        jacobian = [natural(position + x) - natural(position - x) for x in steps]
        assert density.belonging[1].max() < 1e-4
        return total + np.linalg.slogdet(jacobian)[1]

    positions = np.random.default_rng(2).normal(size=(4, density.size))
    assert np.ptp([density(x)[0] - stated(x) for x in positions]) < 1e-3
