"""Jumps must leave a posterior as it is, and reach what a chain has missed."""

from pathlib import Path

import numpy as np
import pytest

import cogsmith
from benchmarks.bandits import Scenario, simulate_bandits
from cogsmith.engine.bayes.jumps import Conditional, sweep
from cogsmith.fits import convergence
from cogsmith.fits.convergence import settle_people


def test_draws_from_one_corner_spread_over_both_arms_as_a_grid_says():
    def log_likelihood(logits):  # only the product of two shares is known, so it is an L
        return -0.5 * (((1 / (1 + np.exp(-logits))).prod(axis=-1) - 0.2) / 0.02) ** 2

    rng = np.random.default_rng(0)
    means, precision = np.array([0.5, -0.5]), np.linalg.inv([[4, 1], [1, 6]])
    target = Conditional(
        np.tile(means, (3000, 1)), np.tile(precision, (3000, 1, 1)), log_likelihood
    )
    halves = -0.2 + 0.02 * rng.standard_normal((2, 3000, 2))
    values = log_likelihood(halves)
    for turn in range(24):
        sweep(target, halves[turn % 2], values[turn % 2], halves[1 - turn % 2], rng)
    grid = np.stack(np.meshgrid(*[np.arange(-3, 14, 0.02)] * 2), axis=-1).reshape(-1, 2)
    weights = np.exp(
        log_likelihood(grid) - ((grid - means) @ precision * (grid - means)).sum(1) / 2
    )
    for edge in (-1, 0, 2, 4):
        expected = np.average(grid > edge, axis=0, weights=weights)
        assert (halves > edge).mean(axis=(0, 1)) == pytest.approx(expected, abs=0.02)
    assert values == pytest.approx(log_likelihood(halves))


def test_jumps_for_everyone_keep_the_posterior_with_sessions_groups_and_a_shared_parameter(
    monkeypatch,
):
    kept = []

    def all_are_slow(drawn, logits, log_likelihoods, wanted):
        kept.append([(logits.copy(), log_likelihoods.copy()), (logits, log_likelihoods)])
        convergence._jump(drawn, range(logits.shape[2]), logits, log_likelihoods, 3)
        return settle_people(drawn, logits, log_likelihoods, wanted)

    monkeypatch.setattr(convergence, "settle_people", all_are_slow)
    scenario = Scenario(3, 2, their_spread=3, n_people=10, n_trials=40)
    paths = simulate_bandits(scenario, 0).save(Path())
    [fit] = cogsmith.fit(*paths, covariates="group", by="session", shared="beta", starts=1)
    follows = np.array([person.p_guessing < 0.05 for person in fit.participants])
    assert follows.sum() >= 5
    for before, after in zip(*kept[0], strict=True):
        before, after = (x[:, :, follows] for x in (before, after))
        assert (before != after).mean() > 0.6
        old, new = (np.quantile(x, [0.1, 0.5, 0.9], axis=(0, 1)) for x in (before, after))
        assert (abs(new - old) < 0.1 * (old[2] - old[0])).all()
