"""The chances of the points of a scale, against SciPy and quadrature."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from scipy.integrate import quad

from cogsmith.responses.angles import Angle
from cogsmith.responses.counts import Count
from cogsmith.responses.mixtures import mixture, uniform
from cogsmith.responses.points import lognormal, normal, ordinal, point_mass
from cogsmith.responses.ratings import Rating
from cogsmith.responses.scales import chance_between
from cogsmith.responses.von_mises import von_mises
from cogsmith.responses.whole_numbers import binomial, negative_binomial, poisson

AMOUNT = Rating("bid", 0, 10, 5, 19)
COUNT = Count("pumps", 0, 2, 1, 39, 40)
COLOUR = Angle("colour", 0, 1, 1, 360)


def on_log_scale(low, high):
    return st.floats(math.log(low), math.log(high)).map(math.exp)


def chances(prediction, scale):
    numbers = prediction.numbers.tolist()
    return np.array([chance_between(numbers, scale.entry(), x, x) for x in range(scale.n_points)])


def cut(distribution, scale):
    edges = scale.low + scale.step * (np.arange(1, scale.n_points) - 0.5)
    return np.diff([0, *distribution.cdf(edges), 1])


@given(st.floats(-200, 300), on_log_scale(0.05, 500))
def test_a_normal_rating_is_censored_at_the_ends_and_sums_to_one(mean, sd):
    found = chances(normal(mean, sd), AMOUNT)
    assert found == pytest.approx(cut(stats.norm(mean, sd), AMOUNT), abs=1e-12)
    assert found[-1] == pytest.approx(stats.norm.sf(97.5, mean, sd), rel=1e-9, abs=1e-300)
    assert sum(found) == pytest.approx(1, abs=1e-12)


@given(on_log_scale(0.1, 300), on_log_scale(0.01, 5))
def test_a_lognormal_amount_is_scipy_s(median, sd):
    expected = cut(stats.lognorm(sd, scale=median), AMOUNT)
    assert chances(lognormal(median, sd), AMOUNT) == pytest.approx(expected, abs=1e-12)


@given(on_log_scale(0.01, 500), on_log_scale(0.02, 1e6), st.integers(0, 60), st.floats(0, 1))
def test_counts_are_scipy_s_with_the_tails_at_the_ends(mean, shape, tries, chance):
    for ours, theirs in (
        (poisson(mean), stats.poisson(mean)),
        (negative_binomial(mean, shape), stats.nbinom(shape, shape / (shape + mean))),
        (binomial(tries, chance), stats.binom(tries, chance)),
    ):
        assert chances(ours, COUNT) == pytest.approx(cut(theirs, COUNT), abs=1e-8)
    assert chances(poisson(mean), COUNT)[-1] == pytest.approx(stats.poisson.sf(39, mean), 1e-8, 0)


@given(st.floats(-720, 720), on_log_scale(1e-3, 1e6), st.sampled_from([2, 8, 36, 180, 360, 1000]))
def test_a_von_mises_gives_each_arc_its_integral_and_sums_to_one(mean, kappa, n_points):
    scale = Angle("colour", 0, -180, 360 / n_points, n_points)
    found = chances(von_mises(mean, kappa), scale)
    assert found.sum() == pytest.approx(1, abs=1e-7)
    nearest = round((mean + 180) / scale.step)
    for point in (nearest + x for x in (0, 1, -3, n_points // 2)):
        middle = math.remainder(math.radians(-180 + scale.step * point - mean), math.tau)
        ends = middle + np.array([-1, 1]) * math.pi / n_points
        peaks = [
            x / math.sqrt(kappa) for x in (-6, 0, 6) if ends[0] < x / math.sqrt(kappa) < ends[1]
        ]
        area, _ = quad(lambda x: math.exp(kappa * (math.cos(x) - 1)), *ends, points=peaks or None)
        expected = area / (math.tau * special.i0e(kappa))
        assert found[point % n_points] == pytest.approx(expected, rel=1e-6, abs=1e-9)


@given(st.floats(-720, 720), on_log_scale(0.1, 1000))
def test_a_normal_on_a_circle_is_wound_around_it(mean, sd):
    edges = np.arange(-30 * 360, 30 * 360 + 1) + 0.5
    expected = np.diff(stats.norm.cdf(edges, mean, sd)).reshape(-1, 360).sum(axis=0)
    assert chances(normal(mean, sd), COLOUR) == pytest.approx(expected, abs=1e-10)


@given(st.floats(0, 1), st.floats(0, 1), st.floats(-50, 400))
def test_a_mixture_is_the_weighted_sum_with_a_point_mass_on_the_nearest_point(stay, guess, last):
    moved = mixture((1 - guess, normal(40, 20)), (guess, uniform()))
    expected = (1 - stay) * ((1 - guess) * cut(stats.norm(40, 20), AMOUNT) + guess / 19)
    expected[int(np.clip(np.floor((last - 10) / 5 + 0.5), 0, 18))] += stay
    found = chances(mixture((1 - stay, moved), (stay, point_mass(last))), AMOUNT)
    assert found == pytest.approx(expected, abs=1e-12)
    on_circle = chances(mixture((1 - stay, uniform()), (stay, point_mass(last))), COLOUR)
    assert on_circle.sum() == pytest.approx(1)
    assert on_circle[math.floor(last - 0.5) % 360] == pytest.approx(stay + (1 - stay) / 360)


def test_what_has_no_place_leaves_its_weight_to_the_rest():
    def wheel(others):
        return mixture((0.6, von_mises(5, 9)), (0.2, von_mises(others, 9)), (0.2, uniform()))

    each = [stats.vonmises(9, math.radians(x)).pdf(np.radians(range(1, 361))) for x in (5, 90, 300)]
    expected = (0.6 * each[0] + 0.1 * each[1] + 0.1 * each[2]) * math.pi / 180 + 0.2 / 360
    assert chances(wheel([90, math.nan, 300]), COLOUR) == pytest.approx(expected, rel=1e-3)
    alone = 0.75 * each[0] * math.pi / 180 + 0.25 / 360
    assert chances(wheel([math.nan, math.nan]), COLOUR) == pytest.approx(alone, rel=1e-3)


@pytest.mark.parametrize(
    ("prediction", "scale"),
    [
        (normal(5.5, 2), Rating("mood", 0, 1, 1, 6)),
        (ordinal(0.4, [-1, 0, 0, 1.5, 2]), Rating("mood", 0, 1, 1, 6)),
        (mixture((0.6, lognormal(40, 0.7)), (0.3, point_mass(51)), (0.1, uniform())), AMOUNT),
        (mixture((0.8, negative_binomial(15, 2)), (0.2, poisson(3))), COUNT),
        (binomial(30, 0.4), COUNT),
        (
            mixture((0.7, von_mises([355, 100], 6)), (0.2, uniform()), (0.1, point_mass(720))),
            COLOUR,
        ),
        (normal(350, 70), COLOUR),
        (von_mises(3, 2), Angle("tilt", 0, -math.pi, math.tau / 12, 12)),
    ],
)
def test_simulated_answers_follow_their_chances_and_their_summary(prediction, scale):
    rng, numbers = np.random.default_rng(0), prediction.numbers.tolist()
    drawn = np.ravel([scale.draw([], numbers, rng) for _ in range(8000)])
    counts = np.bincount(
        np.round((drawn - scale.low) / scale.step).astype(int), None, scale.n_points
    )
    expected = 8000 * chances(prediction, scale)
    assert (np.abs(counts - expected) < 4.5 * np.sqrt(expected) + 1).all()
    summaries = [scale.summary([x, 1], numbers) for x in drawn[:400]]
    ranks = [rng.uniform(x["below"], x["up_to"]) for x in summaries]
    assert stats.kstest(ranks, "uniform").pvalue > 0.01
    middle = scale.summary([summaries[0]["median"], 1], numbers)
    assert middle["below"] < 0.5 <= middle["up_to"] + 1e-9
