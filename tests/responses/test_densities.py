"""The densities of timed choices and ratings, against other libraries and closed forms."""

import math
from itertools import pairwise

import numpy as np
import pytest
from hddm_wfpt import wfpt
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.integrate import quad

from cogsmith.responses import first_passage, ratings
from cogsmith.responses.ratings import Rating, normal, ordinal
from cogsmith.responses.times import TimedChoice, Timing, diffusion, log_joint, race

BOTH = [1.0, 1.0]
drifts = st.floats(-30, 30)
boundaries = st.floats(0.3, 6)
biases = st.floats(0.1, 0.9)


def on_log_scale(low, high):
    return st.floats(math.log(low), math.log(high)).map(math.exp)


def integral(density, low, high):
    """Over the log of the time, in pieces, so that no narrow peak is missed."""
    edges = np.linspace(math.log(max(low, 1e-11)), math.log(min(high, 1e12)), 60)
    pieces = pairwise(edges)
    return sum(quad(lambda x: density(math.exp(x)) * math.exp(x), *piece)[0] for piece in pieces)


def timed(offered, earliest=0.0, deadline=None, share=0.0):
    timing = Timing("rt", 2 + len(offered), earliest, deadline, share, deadline or 5, 1)
    return TimedChoice("key", 0, len(offered), timing)


@settings(max_examples=1500)
@given(
    drifts, on_log_scale(0.05, 10), st.floats(0.01, 0.99), on_log_scale(1e-4, 100), st.booleans()
)
@example(100, 2, 0.5, 0.01, True)
@example(0, 1, 0.99, 0.5, False)
@example(0, 1, 0.99, 0.4999999, False)
def test_the_wiener_density_is_that_of_hddm(drift, boundary, bias, time, upper):
    numbers = diffusion(drift, boundary, bias, 0).numbers
    ours = math.exp(first_passage.log_density(numbers, BOTH, int(upper), time))
    theirs = wfpt.full_pdf(time if upper else -time, drift, 0, boundary, bias, 0, 0, 0, 1e-30)
    assert ours == pytest.approx(theirs, rel=1e-8, abs=1e-8)
    if theirs > 1e-12:
        assert ours == pytest.approx(theirs, rel=1e-8, abs=0)


@given(drifts, boundaries, biases, on_log_scale(1e-3, 20))
def test_a_diffusion_ends_where_the_closed_form_says_and_when_its_integral_does(
    drift, boundary, bias, time
):
    numbers = diffusion(drift, boundary, bias, 0).numbers.tolist()

    def mass(option, until):
        return integral(lambda t: math.exp(first_passage.log_wiener(numbers, option, t)), 0, until)

    rate = -2 * drift * boundary
    upper = math.expm1(rate * bias) / math.expm1(rate) if abs(rate) > 1e-9 else bias
    assert (mass(0, 1e3), mass(1, 1e3)) == pytest.approx((1 - upper, upper), abs=1e-8)
    left = first_passage.undecided(numbers, BOTH, time)
    assert left == pytest.approx(1 - mass(0, time) - mass(1, time), abs=1e-8)
    summary = timed(BOTH).summary([0, 0, *BOTH, math.nan], numbers)
    assert summary["probabilities"][1] == pytest.approx(upper, abs=1e-4)


@given(
    st.lists(st.tuples(st.floats(0.1, 20), boundaries), min_size=2, max_size=5),
    on_log_scale(0.02, 5),
)
def test_a_race_is_the_first_of_its_inverse_gaussians(runners, time):
    speeds, lengths = np.transpose(runners)
    first, *others = (stats.invgauss(1 / (v * b), scale=b * b) for v, b in runners)
    expected = first.logpdf(time) + sum(other.logsf(time) for other in others)
    numbers = race(speeds, lengths, 0).numbers.tolist()
    found = first_passage.log_density(numbers, [1] * len(runners), 0, time)
    assert found == pytest.approx(expected, rel=1e-8, abs=1e-8)


PROCESSES = st.one_of(
    st.builds(lambda *x: (diffusion(*x, 0.2).numbers, BOTH), drifts, boundaries, biases),
    st.builds(lambda *x: (diffusion(*x, 0.2).numbers, [0, 1]), drifts, boundaries, biases),
    st.builds(
        lambda speeds, boundary, last: (race(speeds, boundary, 0.2).numbers, [1, 1, last]),
        st.lists(st.floats(-1, 20), min_size=3, max_size=3),
        boundaries,
        st.sampled_from([0, 1]),
    ),
)


@given(
    PROCESSES, st.sampled_from([0, 0.25]), st.sampled_from([None, 1.5]), st.sampled_from([0, 0.1])
)
def test_what_is_scored_integrates_to_one(process, earliest, deadline, share):
    numbers, offered = process
    window, strays = (earliest, deadline or math.inf), (share, deadline or 5)

    def density(time):
        options = np.flatnonzero(offered).tolist()
        logs = [log_joint(numbers.tolist(), offered, x, time, window, strays) for x in options]
        return sum(map(math.exp, logs))

    start = max(earliest, 0.2)
    total = (start - earliest) * density(earliest + 1e-9)
    total += integral(lambda t: density(start + t), 0, strays[1] - start)
    total += 0 if deadline else integral(density, 5, math.inf)
    inside = [first_passage.undecided(numbers, offered, t - 0.2) for t in window]
    # A model that all but never answers in time loses by it. It can never gain.
    assert total == pytest.approx(1, abs=1e-6) if inside[0] - inside[1] > 1e-5 else total < 1 + 1e-6


@pytest.mark.parametrize(
    ("numbers", "offered", "limits"),
    [
        (diffusion(0.8, 1.6, 0.4, 0.3).numbers, BOTH, {}),
        (diffusion(-25, 0.8, 0.7, 0.1).numbers, BOTH, {}),
        (
            diffusion(0.5, 3, 0.5, 0.1).numbers,
            BOTH,
            {"earliest": 0.4, "deadline": 1.5, "share": 0.2},
        ),
        (race([2, 1, -0.5, 9], 1.2, 0.2).numbers, [1, 1, 1, 0], {}),
        (race([-0.3, -0.5], [1, 0.5], 0.2).numbers, BOTH, {"share": 0.05}),
    ],
)
def test_simulated_choices_and_times_follow_the_density(numbers, offered, limits):
    step = timed(offered, **limits)
    timing = step.timing
    rng = np.random.default_rng(0)
    chosen, times = np.transpose(
        [step.draw([0, 1, *offered], numbers.tolist(), rng) for _ in range(6000)]
    )
    window = (timing.earliest, timing.deadline or math.inf)
    edges = [timing.earliest, *np.quantile(times, [0.1, 0.3, 0.5, 0.7, 0.9]), min(window[1], 1e3)]
    strays = (timing.contaminants, timing.longest)
    assert window[0] <= times.min() and times.max() < window[1]
    assert set(chosen) <= set(np.flatnonzero(offered))
    for option in np.flatnonzero(offered).tolist():
        counts = np.histogram(times[chosen == option], edges)[0]
        for count, low, high in zip(counts, edges, edges[1:], strict=False):
            chance = integral(
                lambda t, x=option: math.exp(log_joint(numbers, offered, x, t, window, strays)),
                low,
                high,
            )
            assert abs(count - 6000 * chance) < 4 * math.sqrt(6000 * chance) + 1


@given(st.floats(-1e300, 1e300), st.floats(0, 1e300), st.floats(0, 1), on_log_scale(1e-15, 1e6))
def test_no_numbers_give_a_density_that_is_infinite_or_undefined(drift, boundary, bias, time):
    for process in (diffusion(drift, boundary, bias, 0), race([drift, 1], boundary, 0)):
        for share in (0, 0.02):
            numbers = process.numbers.tolist()
            found = log_joint(numbers, BOTH, 0, time, (time / 2, time * 2), (share, time * 2))
            assert -1e4 < found < max(math.log(1001), -math.log(time))


@given(st.floats(-200, 300), on_log_scale(0.05, 500))
def test_a_normal_rating_is_censored_at_the_ends_and_sums_to_one(mean, sd):
    numbers = normal(mean, sd).numbers
    found = [ratings.probability_of(numbers, point, 10, 5, 19) for point in range(19)]
    edges = [-np.inf, *np.arange(12.5, 100, 5), np.inf]
    assert found == pytest.approx(np.diff(stats.norm.cdf(edges, mean, sd)), abs=1e-12)
    assert found[-1] == pytest.approx(stats.norm.sf(97.5, mean, sd), rel=1e-9, abs=1e-300)
    assert sum(found) == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize(
    "numbers", [normal(5.5, 2).numbers, ordinal(0.4, [-1, 0, 0, 1.5, 2]).numbers]
)
def test_simulated_ratings_follow_their_probabilities(numbers):
    step = Rating("mood", 0, 1, 1, 6)
    rng = np.random.default_rng(0)
    drawn = np.ravel([step.draw([], numbers.tolist(), rng) for _ in range(8000)])
    expected = [ratings.probability_of(numbers, point, 1, 1, 6) for point in range(6)]
    assert [(drawn == x).mean() for x in range(1, 7)] == pytest.approx(expected, abs=0.018)
