"""The densities of timed choices, against other libraries and closed forms."""

import math
from itertools import pairwise

import numpy as np
import pytest
from hddm_wfpt import wfpt
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import sparse, stats
from scipy.integrate import quad, solve_ivp
from scipy.special import ndtr

from cogsmith.responses import processes
from cogsmith.responses.diffusions import diffusion
from cogsmith.responses.mixtures import mixture, parts_of, uniform
from cogsmith.responses.races import lba, race
from cogsmith.responses.timed_trial import Timing
from cogsmith.responses.times import TimedChoice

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


def timed(offered, earliest=0.0, deadline=None, share=0.0, withheld=-1):
    limits = (earliest, deadline, share, deadline or 5)
    timing = Timing("rt", 2 + len(offered), *limits, 1, withheld=withheld)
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
    ours = math.exp(processes.log_density(numbers, BOTH, int(upper), time))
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
        return integral(
            lambda t: math.exp(processes.log_density(numbers, BOTH, option, t)), 0, until
        )

    rate = -2 * drift * boundary
    upper = math.expm1(rate * bias) / math.expm1(rate) if abs(rate) > 1e-9 else bias
    assert (mass(0, 1e3), mass(1, 1e3)) == pytest.approx((1 - upper, upper), abs=1e-8)
    left = processes.undecided(numbers, BOTH, -1, time)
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
    found = processes.log_density(numbers, [1] * len(runners), 0, time)
    assert found == pytest.approx(expected, rel=1e-8, abs=1e-8)


@st.composite
def in_full(draw, most_collapse=0):
    """A diffusion's arguments, with a delay of 0.3."""
    bias = draw(st.floats(0.25, 0.75))
    widest = (3, 1.9 * min(bias, 1 - bias), 0.5, most_collapse)
    varied = [draw(st.just(0.0) | st.floats(0.002, 1)) * x for x in widest]
    return draw(st.floats(-6, 6)), draw(st.floats(0.5, 3)), bias, 0.3, *varied


@settings(max_examples=300)
@given(in_full(), on_log_scale(0.01, 3), st.booleans())
def test_the_full_diffusion_is_that_of_hddm(arguments, since, upper):
    v, a, z, t, sv, sz, width, _ = arguments
    time = t - width / 2 + since
    numbers = diffusion(*arguments).numbers.tolist()
    ours = math.exp(processes.log_density(numbers, BOTH, int(upper), time))
    signed = time if upper else -time
    theirs = wfpt.full_pdf(signed, v, sv, a, z, sz, t, width, 1e-14, 13, 13, True, 1e-10)
    assert ours == pytest.approx(theirs, rel=1e-6, abs=1e-6)


def test_closing_boundaries_are_crossed_as_a_fine_grid_has_it():
    """The forward equation, between boundaries that are held still by a change of scale."""
    drift, boundary, bias, collapse, begins = 0.9, 1.8, 0.4, 0.6, 0.004

    def solved(n_cells):
        y = np.linspace(-0.5, 0.5, n_cells + 1)[1:-1]
        first = sparse.diags([-1.0, 1.0], [-1, 1], (len(y),) * 2) * n_cells / 2
        second = sparse.diags([1.0, -2.0, 1.0], [-1, 0, 1], (len(y),) * 2) * n_cells**2

        def change(t, _=None):
            width = boundary * (1 - collapse * t)
            speed = sparse.diags((drift + y * boundary * collapse) / width)
            return (second / (2 * width**2) - first @ speed).tocsc()

        width = boundary * (1 - collapse * begins)
        centre = (bias - 0.5) * boundary + drift * begins
        start = stats.norm.pdf(y * width, centre, math.sqrt(begins)) * width
        ends = solve_ivp(
            lambda t, p: change(t) @ p,
            (begins, 0.7),
            start,
            "Radau",
            jac=change,
            rtol=1e-8,
            atol=1e-9,
        ).y[:, -1]
        outflow = (4 * ends[[0, -1]] - ends[[1, -2]]) * n_cells / 2
        return np.append(
            outflow / (2 * (boundary * (1 - collapse * 0.7)) ** 2), ends.sum() / n_cells
        )

    coarse, middle, fine = map(solved, (150, 300, 600))
    once = [(4 * y - x) / 3 for x, y in ((coarse, middle), (middle, fine))]
    numbers = diffusion(drift, boundary, bias, 0, collapse=collapse).numbers.tolist()
    ours = [math.exp(processes.log_density(numbers, BOTH, x, 0.7)) for x in range(2)]
    ours.append(processes.undecided(numbers, BOTH, -1, 0.7))
    assert ours == pytest.approx((8 * once[1] - once[0]) / 7, abs=1e-6)


@settings(max_examples=12)
@given(in_full(2), on_log_scale(0.05, 3))
def test_the_full_diffusion_s_integral_is_that_of_its_density(arguments, since):
    numbers = diffusion(*arguments).numbers.tolist()
    onset = processes.onset(numbers)

    def mass(option, until):
        def density(time):
            return math.exp(processes.log_density(numbers, BOTH, option, onset + time))

        meeting = 1 / (arguments[7] or 1e-9)
        return by_panels(
            density, until, np.unique([0, arguments[6], meeting, meeting + arguments[6]])
        )

    left = processes.undecided(numbers, BOTH, 0, onset + since)
    assert left == pytest.approx(1 - mass(1, since), abs=1e-6)
    assert mass(0, 80) + mass(1, 80) == pytest.approx(1, abs=1e-6)


def by_panels(density, until, kinks):
    """From zero. The panels shrink towards each kink."""
    steps = np.geomspace(1e-5, 80, 20)
    edges = np.unique(np.add.outer(kinks, [*-steps, 0, *steps]).clip(0, until))
    nodes, weights = np.polynomial.legendre.leggauss(8)
    halves = np.diff(edges)[:, None] / 2
    times = edges[:-1, None] + halves * (1 + nodes)
    return np.sum(np.vectorize(density)(times) * halves * weights)


@given(
    st.lists(st.tuples(st.floats(-3, 6), st.floats(0.3, 2)), min_size=2, max_size=3),
    st.floats(0.5, 3),
    st.just(0) | st.floats(1e-4, 1),
    on_log_scale(0.05, 20),
)
def test_a_ballistic_race_is_the_first_of_its_straight_lines(runners, boundary, share, time):
    def over_starts(function):
        return quad(lambda u: function(boundary * (1 - share * u)), 0, 1, epsabs=1e-11)[0]

    (mean, sd), *others = runners
    expected = over_starts(lambda way: stats.norm.pdf(way / time, mean, sd) * way / time**2)
    expected /= ndtr(mean / sd)
    for v, s in others:
        expected *= 1 - over_starts(lambda way, v=v, s=s: ndtr((v - way / time) / s) / ndtr(v / s))
    means, sds = np.transpose(runners)
    numbers = lba(means, boundary, share * boundary, 0, sds).numbers.tolist()
    found = math.exp(processes.log_density(numbers, [1] * len(runners), 0, time))
    assert found == pytest.approx(expected, rel=1e-6, abs=1e-8)


def trios(make, low):
    speeds = st.lists(st.floats(low, 20), min_size=3, max_size=3)
    lasts = st.sampled_from([0, 1])
    return st.builds(lambda v, b, last: (make(v, b), [1, 1, last], -1), speeds, boundaries, lasts)


PLAIN = st.builds(lambda *x: diffusion(*x, 0.2), drifts, boundaries, biases)
MIXED = st.builds(lambda x, y: mixture((0.5, x), (0.3, y), (0.2, uniform())), PLAIN, PLAIN)
PROCESSES = st.one_of(
    st.tuples(PLAIN | MIXED, st.just(BOTH), st.sampled_from([-1, 0, 1])),
    st.tuples(PLAIN, st.just([0, 1]), st.just(-1)),
    trios(lambda speeds, boundary: race(speeds, boundary, 0.2), -1),
    trios(lambda speeds, boundary: lba(speeds, boundary, 0.6 * boundary, 0.2), -2),
)


def joint(numbers, offered, timing, option, time):
    given = (timing.withheld, option, time, timing.limits)
    return math.exp(processes.log_joint(numbers, offered, *given))


@given(
    PROCESSES, st.sampled_from([0, 0.25]), st.sampled_from([None, 1.5]), st.sampled_from([0, 0.1])
)
def test_what_is_scored_integrates_to_one(process, earliest, deadline, share):
    prediction, offered, withheld = process
    numbers = prediction.numbers.tolist()
    timing = timed(offered, earliest, deadline, share, withheld).timing

    def density(time):
        options = [x for x in np.flatnonzero(offered).tolist() if x != withheld]
        return sum(joint(numbers, offered, timing, x, time) for x in options)

    start = max(earliest, 0.2)
    total = (start - earliest) * density(earliest + 1e-9)
    total += integral(lambda t: density(start + t), 0, timing.longest - start)
    total += 0 if deadline else integral(density, 5, math.inf)
    total += joint(numbers, offered, timing, withheld, math.nan) if withheld >= 0 else 0
    first, last = (
        processes.undecided(next(parts_of(numbers)), offered, withheld, x)
        for x in timing.limits[:2]
    )
    # A model that all but never answers in time loses by it. It can never gain.
    is_answered = first - last * (withheld < 0) > 1e-5
    assert total == pytest.approx(1, abs=1e-6) if is_answered else total < 1 + 1e-6


FULL = diffusion(0.8, 1.6, 0.4, 0.3, 1.5, 0.4, 0.3)


@pytest.mark.parametrize(
    ("prediction", "offered", "limits"),
    [
        (diffusion(0.8, 1.6, 0.4, 0.3), BOTH, {}),
        (diffusion(-25, 0.8, 0.7, 0.1), BOTH, {}),
        (diffusion(0.5, 3, 0.5, 0.1), BOTH, {"earliest": 0.4, "deadline": 1.5, "share": 0.2}),
        (race([2, 1, -0.5, 9], 1.2, 0.2), [1, 1, 1, 0], {}),
        (race([-0.3, -0.5], [1, 0.5], 0.2), BOTH, {"share": 0.05}),
        (lba([2.5, 1, -0.5], 1.2, 0.7, 0.2, [1, 0.6, 1]), [1, 1, 1], {}),
        (FULL, BOTH, {"earliest": 0.35, "deadline": 0.9}),
        (diffusion(0.4, 2.5, 0.6, 0.2, 0.8, collapse=0.7), BOTH, {}),
        (diffusion(0.3, 1.6, 0.6, 0.3), BOTH, {"withheld": 0, "deadline": 1, "share": 0.1}),
        (FULL, BOTH, {"withheld": 1, "earliest": 0.35}),
        (
            mixture(
                (0.5, diffusion(1, 2, 0.5, 0.4)), (0.3, race([1, 2], 0.4, 0.1)), (0.2, uniform())
            ),
            BOTH,
            {"deadline": 1.2},
        ),
    ],
)
def test_simulated_choices_and_times_follow_the_density_and_its_summary(
    prediction, offered, limits
):
    step, numbers, count = timed(offered, **limits), prediction.numbers.tolist(), 3000
    timing = step.timing
    rng = np.random.default_rng(0)
    chosen, times = np.transpose([step.draw([0, 1, *offered], numbers, rng) for _ in range(count)])
    earliest, deadline, *_ = timing.limits
    edges = [earliest, *np.nanquantile(times, [0.1, 0.3, 0.5, 0.7, 0.9]), min(deadline, 1e3)]
    assert earliest <= np.nanmin(times) and np.nanmax(times) < deadline
    assert set(chosen) <= set(np.flatnonzero(offered))
    assert (np.isnan(times) == (chosen == timing.withheld)).all()
    nodes, weights = np.polynomial.legendre.leggauss(40)
    for option in set(np.flatnonzero(offered).tolist()) - {timing.withheld}:
        counts = np.histogram(times[chosen == option], edges)[0]
        for found, ends in zip(counts, pairwise(np.log(np.maximum(edges, 0.05))), strict=True):
            at = np.exp(np.mean(ends) + np.ptp(ends) / 2 * nodes).tolist()
            heights = [x * joint(numbers, offered, timing, option, x) for x in at]
            expected = count * np.ptp(ends) / 2 * (weights @ heights)
            assert abs(found - expected) < 4 * math.sqrt(expected) + 2
    summary = step.summary([int(timing.withheld == 0), 1, *offered, edges[2]], numbers)
    shares = np.bincount(chosen.astype(int), minlength=len(offered)) / count
    assert summary["probabilities"] == pytest.approx(shares, abs=0.03)
    assert summary["below"] == pytest.approx(0.3, abs=0.03)


@given(st.floats(-1e300, 1e300), st.floats(0, 1e300), st.floats(0, 1), on_log_scale(1e-15, 1e6))
def test_no_numbers_give_a_density_that_is_infinite_or_undefined(drift, boundary, bias, time):
    for process in (
        diffusion(drift, boundary, bias, 0),
        diffusion(drift, boundary, bias, time / 4, abs(drift), min(bias, 1 - bias), time / 2, bias),
        race([drift, 1], boundary, 0),
        lba([drift, 1], boundary, bias * boundary, 0, bias),
    ):
        for share in (0, 0.02):
            limits = (time / 2, time * 2, time * 2, share)
            found = processes.log_joint(process.numbers.tolist(), BOTH, -1, 0, time, limits)
            assert -1e4 < found < max(math.log(1001), -math.log(time))
