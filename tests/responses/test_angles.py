"""Answers on a circle, from the task file to the search."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import load, told
from scipy import optimize, stats

import cogsmith
from cogsmith import CogsmithError
from cogsmith.checks.curves import misfit, predictive_curves
from cogsmith.checks.recovery import look_ahead
from cogsmith.fits.people import FitSettings, fit_model
from cogsmith.models.contract import Model, ModelError, read_model
from cogsmith.search.proposers.brief import brief_for
from cogsmith.tasks.cohort import cohort_of

OTHERS = ["b", "c", "d"]
SEEN = [{"see": "n"}, {"see": "a"}, {"see": "others", "column": OTHERS, "optional": True}]
THREE_PARTS = """\
def model(task, kappa=(0, 60), guess=(0, 1), swap=(0, 1)):
    while task.next_trial():
        swapped = swap * (task.n > 1)
        task.respond(
            mixture(
                (1 - guess - swapped, von_mises(task.a, kappa)),
                (swapped, von_mises(task.others, kappa)),
                (guess, uniform()),
            )
        )
"""
ONE_BY_ONE = """\
def model(task, kappa=(0, 60), guess=(0, 1), swap=(0, 1)):
    while task.next_trial():
        parts = [(guess, uniform()), (1 - guess - swap * (task.n > 1), von_mises(task.a, kappa))]
        for other in task.others[: int(task.n) - 1]:
            parts.append((swap / (task.n - 1), von_mises(other, kappa)))
        task.respond(mixture(*parts))
"""


def recalled(n_people=2, n_trials=200, tilt=0.0):
    """Simulated people with a kappa of 12, who guess in 15% of the trials and swap in 20%."""
    rng = np.random.default_rng(0)
    count = n_people * n_trials
    sizes = rng.integers(1, 5, count)
    items = np.where(np.arange(4) < sizes[:, None], rng.integers(1, 361, (count, 4)), np.nan)
    kind = rng.choice(3, count, p=[0.65, 0.2, 0.15])
    which = np.where((kind == 1) & (sizes > 1), rng.integers(1, sizes.clip(2)), 0)
    centres = items[np.arange(count), which] + tilt * np.sin(np.radians(4 * items[:, 0]))
    answers = centres + np.degrees(rng.vonmises(0, np.where(kind == 2, 0, 12)))
    table = pd.DataFrame(items, columns=["a", *OTHERS]).assign(n=sizes)
    ids = np.arange(n_people).repeat(n_trials)
    return table.assign(id=ids, colour=(answers.round() - 1) % 360 + 1)


def wheel(trials=None, more=None, **keys):
    Path("m.py").write_text(THREE_PARTS)
    step = {"respond": "colour", "range": [1, 360], "circular": True} | keys
    return load(recalled() if trials is None else trials, trial=[*SEEN, step], **(more or {}))


def converted(change):
    trials = recalled()
    return trials.assign(**{x: change(trials[x]) for x in ["a", *OTHERS, "colour"]})


def nll(point, trials):
    kappa, guess, swap = point
    items = np.radians(trials[["a", *OTHERS]].to_numpy())
    edges = np.radians(trials[["colour"]].to_numpy() + np.array([[[-0.5]], [[0.5]]]))
    [arcs] = np.diff(stats.vonmises.cdf(edges - np.nan_to_num(items), kappa), axis=0)
    swaps = np.where(np.isnan(items), 0, arcs)[:, 1:].sum(axis=1) / (trials["n"] - 1).clip(1)
    remembered = (1 - guess - swap * (trials["n"] > 1)) * arcs[:, 0]
    return -np.log(remembered + swap * swaps + guess / 360).sum()


def test_the_three_part_mixture_is_scipy_s_however_it_is_written():
    assert "on a circle of 360 degrees, in steps of 1 (see `step`). Its target is a" in told(
        wheel()
    )
    Path("loop.py").write_text(ONE_BY_ONE)
    fit, looped = cogsmith.fit("task.yaml", "m.py", "loop.py", starts=6)
    assert fit.compiled and looped.compiled and fit.responses == ("angles",)
    assert looped.values("nll") == pytest.approx(fit.values("nll"), abs=1e-4)
    person, trials = fit.participants[0], recalled().query("id == 0")
    assert person.nll == pytest.approx(nll(person.parameters.values(), trials), abs=1e-5)
    best = optimize.minimize(
        nll, [10, 0.1, 0.1], (trials,), bounds=[(1, 45), (0.01, 0.5), (0, 0.5)]
    )
    assert person.nll == pytest.approx(best.fun, abs=1e-3)
    [chance] = cogsmith.fit("task.yaml", "random")
    assert chance.mean("nll") == pytest.approx(200 * math.log(360))


def test_the_unit_and_the_place_of_zero_change_nothing():
    def nlls(trials, **keys):
        task = wheel(trials, **keys)
        fit = fit_model(read_model(Path("m.py")), task.layout, task.everyone, FitSettings(starts=4))
        return fit.values("nll")

    clean = pytest.approx(nlls(recalled()), abs=0.01)
    assert nlls(converted(lambda x: x % 360), range=[0, 359]) == clean
    assert nlls(recalled(), range=[0, 360]) == clean
    assert nlls(converted(lambda x: x - 180), range=[-180, 180]) == clean
    assert nlls(converted(lambda x: x / 2), range=[0, 180]) == clean
    assert nlls(converted(lambda x: x / 15), range=[0, 24], circular=24) == clean
    in_radians = converted(lambda x: np.radians(x - 180).round(4))
    assert nlls(in_radians, range=[-3.14, 3.14]) == clean
    assert nlls(in_radians, range=["-pi", "pi"]) == clean
    assert nlls(converted(np.radians), range=[0, 6.283]) == clean


@pytest.mark.parametrize(
    ("trials", "keys", "message"),
    [
        (
            recalled,
            {"range": [0, 400]},
            "`circular: 400`; if it is one step before it, `circular: 401",
        ),
        (recalled, {"range": None}, "a circle needs a `range`"),
        (recalled, {"circular": 90}, "one whole turn"),
        (lambda: recalled().assign(colour=lambda x: x["colour"] + 30), {}, "column 'colour'"),
        (lambda: converted(np.radians), {"range": [0, 360]}, "looks like radians"),
        (lambda: converted(lambda x: x / 2), {"range": [0, 360]}, "as orientations do"),
        (
            lambda: recalled().assign(colour=lambda x: np.radians(x["colour"])),
            {"range": [0, 6.2832]},
            "follows a, which looks like degrees",
        ),
    ],
)
def test_a_circle_with_two_readings_is_refused(trials, keys, message):
    with pytest.raises(CogsmithError) as refused:
        wheel(trials(), **keys)
    assert message in str(refused.value)


@pytest.mark.parametrize(
    ("prediction", "message"),
    [
        ("von_mises(task.a, 3 - task.n)", "in trial 1 of participant 0, von_mises needs a kappa"),
        ("von_mises(task.others, 3)", "every distribution given to task.respond has a mean or"),
        ("mixture((0.5, uniform()), (0.6, uniform()))", "weights sum to 1.1, not 1"),
        ("mixture((1 + x, uniform()), (-x, uniform()))", "weights lie from 0 to 1"),
        ("mixture((0.7, uniform()), (0.7, uniform()), (-0.4, uniform()))", "cannot be negative"),
        ("mixture(uniform(), 1)", "mixture takes pairs of a weight and a distribution"),
        ("poisson(3)", "add `count: true`"),
    ],
)
def test_impossible_parameters_are_named_with_their_trial(prediction, message):
    task = wheel()
    line = f"task.respond({prediction})"
    source = f"def model(task, x=(0, 1)):\n    while task.next_trial():\n        {line}"
    with pytest.raises(ModelError) as refused:
        fit_model(Model("m", source), task.layout, task.everyone[:1], FitSettings(starts=1))
    assert message in str(refused.value)


def test_simulated_answers_read_back_and_the_checks_are_of_errors():
    task = wheel(recalled(3, 300))
    twins = cogsmith.simulate("task.yaml", "m.py")  # no one gets shares that sum to over one
    assert (twins["true_guess"] + twins["true_swap"] <= 1).all()
    assert twins["colour"].between(1, 360).all() and not (twins["colour"] % 1).any()
    fits = cogsmith.fit("task.yaml", "m.py", "angle", starts=4)
    cohort = cohort_of(task, task.participants())
    quantiles = predictive_curves(task, cohort, fits, [], 0).quantiles
    assert quantiles.query("quantile == 0.5")["observed"].abs().max() < 8
    right, wrong = misfit(quantiles, ["measure"])["share within the band"]
    assert right > 0.75 and wrong < 0.55
    point = fits[0].participants[0].parameters
    assert look_ahead(fits[0].model, task.layout, task.everyone[0], point) == 0


def test_an_llm_is_told_of_circles_and_mixtures():
    interface = brief_for(wheel(more={"splits": {"prompt": 1, "validation": 1}})).interface
    assert "an angle on a circle of 360 degrees, from 1. p is von_mises(mean, kappa)" in interface
    assert "mixture((weight, p), ...)" in interface


PLAIN = """\
def model(a, colour, later, parameters):
    kappa, guess = parameters
    gaps = (colour - a) * np.pi / 180
    height = np.mean(np.exp(kappa * np.cos(np.linspace(0, 2 * np.pi, 200)[1:])))
    return -np.sum(np.log(((1 - guess) * np.exp(kappa * np.cos(gaps)) / height + {}) / (2 * np.pi)))
"""


def test_the_audit_sums_a_density_around_the_circle_and_finds_a_leak():
    trials = recalled(1, 20).assign(later=lambda x: x.index % 2)
    step = {"respond": "colour", "range": [1, 360], "circular": True}
    load(trials, trial=[*SEEN, step, {"see": "later"}])
    rests = {"honest": "guess", "greedy": "2 * guess", "leaky": "guess + 0.01 * later"}
    for name, rest in rests.items():
        Path(f"{name}.py").write_text(PLAIN.format(rest))
    bounds = {"kappa": (1, 20), "guess": (0.1, 0.9)}
    audits = cogsmith.audit("task.yaml", [f"{x}.py" for x in rests], bounds=bounds)
    assert [[x.kind for x in one.findings] for one in audits] == [[], ["sum"], ["look-ahead"]]
    assert audits[0].n_sums == 3 and not audits[0].error
    with pytest.raises(CogsmithError, match=r"calls task\.respond"):
        cogsmith.fit("task.yaml", "honest.py", bounds=bounds)


@pytest.mark.slow
def test_a_search_finds_planted_swaps_guesses_and_a_pull_from_the_axes():
    wheel(recalled(7, 200, tilt=9), {"splits": {"prompt": 0, "validation": 7}})
    found = cogsmith.discover("task.yaml", "found", llm="none", search={"library_candidates": 80})
    assert found.chosen.job == "angle + swaps + random_answers + sine_4"
    cogsmith.fit("task.yaml", "found/winner.py", report="r.html", export="out", starts=2)
    assert "colour: quantiles of people and models" in Path("r.html").read_text()
    trials = pd.read_csv("out/trials.csv")
    assert trials["p_colour"].between(0, 0.03).all()
    assert ((trials["median_colour"] - trials["a"] + 180) % 360 - 180).abs().median() < 12
