"""Timed choices, from the task file to the report."""

import shutil
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import MIRROR, ROOT, coded, load, told
from hddm_wfpt import wfpt
from scipy.stats import kstest

import cogsmith
from cogsmith import CogsmithError
from cogsmith.checks.curves import misfit, predictive_curves
from cogsmith.checks.recovery import look_ahead
from cogsmith.checks.simulation import trace_model
from cogsmith.data.sources import example_sources
from cogsmith.fits.fit import fit as fit_one
from cogsmith.fits.people import FitSettings, evaluate_model, fit_model
from cogsmith.fits.plan import plan_for
from cogsmith.fits.result import Fit
from cogsmith.models.contract import Model, ModelError, read_model
from cogsmith.search.proposers.brief import brief_for
from cogsmith.search.proposers.misfits import misfits
from cogsmith.tasks.cohort import cohort_of, whole_sittings
from cogsmith.tasks.task import load_task

RL_DDM = """\
def model(task, rate=(0, 1), scale=(0, 10), boundary=(0.3, 4), delay=(0, 1)):
    values = np.zeros(2)
    while task.next_trial():
        key = task.choose(diffusion(scale * (values[1] - values[0]), boundary, 0.5, delay))
        values[key] += rate * (task.reward - values[key])
"""
SOFTMAX = RL_DDM.replace(", boundary=(0.3, 4), delay=(0, 1)", "").replace(
    "diffusion(scale * (values[1] - values[0]), boundary, 0.5, delay)", "softmax(scale * values)"
)
TRUTH = {"rate": 0.3, "scale": 3, "boundary": 1.5, "delay": 0.3}
REWARD = {"see": "reward", "simulate": {"given": ["key"], "probability": [0.25, 0.75]}}


def walkers(n_people=4, n_trials=60, tiring=0.0):
    """Simulated learners with the parameters in TRUTH, whose evidence walks in small steps."""
    rng = np.random.default_rng(0)
    rows = []
    for person in range(1, n_people + 1):
        values = np.zeros(2)
        for trial in range(n_trials):
            steps = rng.normal(3 * (values[1] - values[0]) * 1e-3, 1e-3**0.5, 12_000)
            edge = 0.73 * ((trial + 1) / (n_trials / 2)) ** tiring  # a step overshoots by 0.02
            arrival = np.argmax(np.abs(steps.cumsum()) > edge)
            key = int(steps[: arrival + 1].sum() > 0)
            reward = int(rng.random() < (0.25, 0.75)[key])
            values[key] += 0.3 * (reward - values[key])
            rows.append((person, key, round(0.301 + arrival * 1e-3, 3), reward))
    return pd.DataFrame(rows, columns=["id", "key", "rt", "reward"])


def timed_task(trials=None, reward=REWARD, more=None, **keys):
    trial = [{"choose": "key", "options": [0, 1], "time": "rt", **keys}, reward]
    Path("ddm.py").write_text(RL_DDM)
    Path("softmax.py").write_text(SOFTMAX)
    return load(walkers() if trials is None else trials, trial=trial, **(more or {}))


def with_time(value, rows=(5,)):
    trials = walkers().astype({"rt": object})
    trials.loc[list(rows), "rt"] = value
    return trials


def test_the_likelihood_is_hddms_with_the_stated_contaminants_compiled_or_not():
    trials = with_time(0.05)
    task = timed_task(trials, contaminants=0.05)
    model = Model("m", RL_DDM)

    def expected(rate, scale, boundary, delay):
        values, total = np.zeros(2), 0
        for _, key, time, reward in trials[trials["id"] == 1].itertuples(index=False):
            drift = scale * (values[1] - values[0])
            density = wfpt.full_pdf(
                time * (2 * key - 1), drift, 0, boundary, 0.5, 0, delay, 0, 1e-12
            )
            total -= np.log(0.95 * density + 0.05 / 2 / np.ceil(trials["rt"].max()))
            values[key] += rate * (reward - values[key])
        return total

    first = task.everyone[:1]
    [interpreted] = evaluate_model(model, task.layout, first, [TRUTH], FitSettings())
    assert interpreted == pytest.approx(expected(**TRUTH), abs=1e-8)
    fit = fit_model(model, task.layout, first, FitSettings(starts=3))
    assert fit.compiled and fit.responses == ("choices", "times")
    assert fit.participants[0].nll == pytest.approx(expected(**fit.participants[0].parameters))
    assert Fit.from_json(fit.to_json()) == fit


@pytest.mark.parametrize("contaminants", [0, 0.02])
def test_a_delay_that_starts_above_every_time_does_not_strand_the_fit(contaminants):
    task = timed_task(walkers(2, 200), contaminants=contaminants)
    [usual] = cogsmith.fit("task.yaml", "ddm.py")
    wide = Model("m", RL_DDM.replace("delay=(0, 1)", "delay=(0, 20)"))
    late = fit_model(wide, task.layout, task.everyone, FitSettings(), {**TRUTH, "delay": 15})
    assert late.values("nll") == pytest.approx(usual.values("nll"), abs=0.01)
    assert [x.parameters["delay"] for x in late.participants] == pytest.approx([0.3] * 2, abs=0.03)
    assert not late.notes
    wide = Model("m", RL_DDM.replace("delay=(0, 1)", "delay=(0, 5)"))
    together = fit_one(
        wide, plan_for("evidence", task.layout, task.everyone, FitSettings(starts=1))
    )
    assert [x.parameters["delay"] for x in together.participants] == pytest.approx(
        [0.3] * 2, abs=0.03
    )


def test_a_time_that_the_bounds_make_impossible_is_named():
    timed_task(with_time(0.05), contaminants=0)
    with pytest.raises(CogsmithError, match=r"cannot give some times of participant 1\."):
        cogsmith.fit("task.yaml", "ddm.py", bounds={"delay": (0.1, 1)}, starts=3)


def test_a_deadline_that_cuts_off_slow_responses_does_not_bias_the_boundary():
    trials = walkers(1, 1500)
    late = trials["rt"] >= 0.8
    assert late.mean() > 0.2
    timed_task(trials, deadline=0.8, contaminants=0)
    [fit] = cogsmith.fit("task.yaml", "ddm.py", starts=4)
    assert fit.participants[0].n_choices == (~late).sum()
    assert fit.participants[0].parameters == pytest.approx(TRUTH, rel=0.15)


def test_milliseconds_other_spellings_and_listed_codes_give_the_clean_result():
    clean = timed_task(with_time(""), too_fast=0.35, deadline=2)
    for code in (-999, "timeout", 0):
        trials = walkers().assign(rt=lambda x: (1000 * x["rt"]).round().astype(int).astype(object))
        trials.loc[5, "rt"] = code
        keys = {"unit": "milliseconds", "too_fast": 350, "deadline": 2000}
        trials = trials.replace({"key": {0: "f", 1: "j"}})
        task = timed_task(trials, options=["f", "j"], missed=[code, 999], **keys)
        assert (coded(task), task.layout) == (coded(clean), clean.layout)
    listed = with_time("").assign(rt=lambda x: "[" + x["rt"].astype(str) + "]")
    assert coded(timed_task(listed, too_fast=0.35, deadline=2)) == coded(clean)
    times = pd.to_numeric(with_time(np.nan)["rt"])
    assert f"{(times < 0.35).sum()} too fast, 1 without a time" in told(clean)


def test_a_code_for_no_key_does_not_take_a_real_time_with_it():
    trials = walkers().assign(rt=lambda x: 1000 * x["rt"])
    trials.loc[5, "rt"] = 999
    task = timed_task(trials, unit="ms", missed=[999])
    assert task.everyone[0].n_scored(task.layout) == 60


def scaled(factor, people=(1, 2, 3, 4)):
    trials = walkers()
    trials.loc[trials["id"].isin(people), "rt"] *= factor
    return trials


@pytest.mark.parametrize(
    ("trials", "keys", "message"),
    [
        (lambda: scaled(1000), {}, "looks like milliseconds. If so, say `unit: ms`"),
        (lambda: scaled(1000), {"unit": "s", "deadline": 3000}, "looks like milliseconds"),
        (walkers, {"unit": "ms"}, "If it is in seconds, say `unit: s`"),
        (lambda: scaled(1000, [3]), {}, "for participant 3 it is about"),
        (lambda: scaled(1000), {"unit": "ms", "deadline": 3}, "a `deadline` of 3 ms cannot be"),
        (lambda: scaled(1000), {"unit": "ms", "too_fast": 0.2}, "a `too_fast` of 0.2 ms cannot"),
        (walkers, {"too_fast": 150}, "a `too_fast` of 150 s cannot"),
        (walkers, {"deadline": 3000}, "a `deadline` of 3000 s cannot"),
        (lambda: with_time(-0.4), {}, "row 7: '-0.4' is no response time"),
        (lambda: with_time(0), {}, "row 7: '0' is no response time"),
        (lambda: with_time(-999), {}, "'-999' looks like a code"),
        (lambda: with_time(999), {}, "'999' looks like a code"),
        (lambda: with_time("slow"), {}, "'slow' is not one response time"),
        (lambda: with_time(6, range(9)), {}, "is 6 in 9 trials, and never more"),
        (
            lambda: walkers().assign(
                correct=lambda x: x["key"], rt=lambda x: x["rt"][x["key"] == 1]
            ),
            {"column": "correct"},
            "as in go/no-go, say `withheld: 0`",
        ),
        (walkers, {"time": "latency"}, "latency"),
        (walkers, {"time": "reward"}, "no other step may use it"),
        (walkers, {"time": None, "deadline": 2}, "`deadline` goes with `time`"),
        (walkers, {"unit": "minutes"}, "unit"),
    ],
)
def test_times_that_cannot_be_are_named(trials, keys, message):
    with pytest.raises(CogsmithError) as refused:
        timed_task(trials(), **keys)
    assert message in str(refused.value)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (
            "task.choose(diffusion(0, 1, 0.5, task.rt / 2))",
            "task.rt was read before it is revealed",
        ),
        ("task.choose(diffusion(0, 1, 0.5, 0) if x > 2 else [0.5, 0.5])", "it always needs"),
        ("task.choose(diffusion(0, -1, 0.5, 0))", "a boundary must be finite and not negative"),
        ("task.choose(diffusion(0, 1, 1.5, 0))", "from 0 to 1, and it is 1.5"),
        ("task.choose(diffusion(np.nan, 1, 0.5, 0))", "a drift must be finite"),
        ("task.choose(race([1, 1], 1, -0.1))", "a delay must be"),
        ("task.choose(race([1, 1, 1], 1, 0))", "with 2 drifts"),
        ("task.choose(normal(0, 1))", "it predicts ratings, and there are none"),
    ],
)
def test_a_timed_model_cannot_cheat_or_pass_nonsense(line, message):
    task = timed_task()
    source = f"def model(task, x=(0, 1)):\n    while task.next_trial():\n        {line}\n"
    with pytest.raises(ModelError) as refused:
        fit_model(Model("m", source), task.layout, task.everyone[:1], FitSettings(starts=1))
    assert message in str(refused.value)


def test_a_spike_on_a_repeated_time_has_a_limit():
    task = timed_task(walkers().assign(rt=0.5))
    spike = RL_DDM.replace("(0.3, 4)", "(0, 4)")
    fit = fit_model(Model("m", spike), task.layout, task.everyone[:1], FitSettings(starts=5))
    assert fit.mean("nll") >= -60 * np.log(1000)


def test_names_that_are_given_now_stay_free_for_earlier_models_and_tasks():
    source = (
        "def race(x):\n    return softmax(x)\n\n"
        "def model(task, diffusion=(0, 1)):\n"
        "    while task.next_trial():\n"
        "        normal = task.choose(race(np.array([diffusion * task.respond, 0])))\n"
    )
    Path("m.py").write_text(source)
    trial = [{"see": "respond", "column": "reward"}, {"choose": "key", "options": [0, 1]}]
    load(walkers(), trial=trial)
    [plain] = cogsmith.fit("task.yaml", "m.py", starts=2)
    load(trial=[trial[0], {**trial[1], "time": "rt"}])
    assert cogsmith.fit("task.yaml", "m.py", starts=2) == [plain]


def test_choices_alone_are_fitted_as_without_times_and_never_compared_with_times(run):
    load(walkers(), trial=[{"choose": "key", "options": [0, 1]}, REWARD])
    Path("softmax.py").write_text(SOFTMAX)
    Path("ddm.py").write_text(RL_DDM)
    untimed = cogsmith.fit("task.yaml", "softmax.py", "delta_rule", starts=3)
    with pytest.raises(CogsmithError, match="add `time` to its choice"):
        cogsmith.fit("task.yaml", "ddm.py")
    timed_task()
    *alone, joint = cogsmith.fit("task.yaml", "softmax.py", "delta_rule", "ddm.py", starts=3)
    assert alone == untimed
    for compared in (
        lambda: cogsmith.compare([*alone, joint]),
        lambda: cogsmith.recover("task.yaml", "softmax.py", "ddm.py"),
        lambda: cogsmith.fit("task.yaml", "softmax.py", "ddm.py", report="r.html"),
    ):
        with pytest.raises(CogsmithError, match="different responses cannot be compared"):
            compared()
    with pytest.raises(CogsmithError, match="The GRU predicts choices alone"):
        cogsmith.fit("task.yaml", "ddm.py", gru=True)
    code, out, _ = run("fit", "task.yaml", "softmax.py", "ddm.py", "--starts", 3)
    assert not code and "exceedance" not in out
    assert out.index("choices alone:") < out.index("softmax") < out.index("choices and times:")


def test_a_simulation_reads_back_and_holds_no_real_time(run):
    real = walkers(3, 300).assign(rt=lambda x: (1000 * x["rt"]).round())
    keys = {"unit": "ms", "too_fast": 380, "deadline": 1500}
    timed_task(real, **keys)
    values = [f"--parameter={name}={value}" for name, value in TRUTH.items()]
    Path("twins.csv").write_text(run("simulate", "task.yaml", "ddm.py", *values)[1])
    twins = pd.read_csv("twins.csv")
    assert twins["rt"].between(380, 1500).all() and not (twins["rt"] == real["rt"]).any()
    [fit] = cogsmith.fit("task.yaml", "ddm.py", data="twins.csv", starts=4)
    assert fit.to_frame()[list(TRUTH)].mean().to_dict() == pytest.approx(TRUTH, rel=0.2)

    without = cogsmith.simulate("task.yaml", "softmax.py")
    assert without["rt"].isna().all()
    assert (
        cogsmith.fit("task.yaml", "softmax.py", data=without, starts=1)[0].mean("n_choices") == 300
    )
    assert cogsmith.simulate("task.yaml", "ddm.py", data=without)["rt"].notna().all()
    with pytest.raises(CogsmithError, match="it predicts times, and the data has none"):
        cogsmith.fit("task.yaml", "ddm.py", data=without)
    Path("m.py").write_text(SOFTMAX.replace("task.reward", "task.reward / task.rt"))
    with pytest.raises(CogsmithError, match=r"reads task\.rt without predicting it"):
        cogsmith.simulate("task.yaml", "m.py")


def test_a_race_among_offered_options_and_a_second_timed_choice_are_recovered():
    rng = np.random.default_rng(0)
    open_c = rng.integers(0, 2, 1200)
    arrivals = rng.wald(1.2 / np.array([1, 2, 3]), 1.2**2, (1200, 3))
    arrivals[open_c == 0, 2] = np.inf
    first = arrivals.argmin(axis=1)
    second = rng.wald(1 / np.array([2, 1]), 1, (1200, 2))
    trials = pd.DataFrame(
        {
            "id": 1,
            "open_c": open_c,
            "first": first,
            "t1": 0.2 + arrivals.min(axis=1),
            "second": np.where(first > 0, second.argmin(axis=1), np.nan),
            "t2": 0.2 + second.min(axis=1),
        }
    )
    trial = [
        {"choose": "first", "options": [0, 1, 2], "available": [1, 1, "open_c"], "time": "t1"},
        {"choose": "second", "options": [0, 1], "asked_if": {"first": [1, 2]}, "time": "t2"},
    ]
    load(trials, trial=trial)
    Path("m.py").write_text(
        "def model(task, a=(0, 5), b=(0, 5), c=(0, 5), boundary=(0.1, 3), delay=(0, 1)):\n"
        "    while task.next_trial():\n"
        "        process = race([a, b, c], boundary, delay)\n"
        "        task.choose(process)\n"
        "        task.choose(race(np.array([b, a]), [1, 1], delay + 0 * task.first_rt))\n"
    )
    truth = {"a": 1, "b": 2, "c": 3, "boundary": 1.2, "delay": 0.2}
    [fit] = cogsmith.fit("task.yaml", "m.py", starts=3)
    assert fit.compiled and fit.participants[0].parameters == pytest.approx(truth, rel=0.15)
    twins = cogsmith.simulate("task.yaml", "m.py", parameters=truth)
    assert (twins["t2"].isna() == (twins["first"] == 0)).all()
    assert not ((twins["first"] == 2) & (twins["open_c"] == 0)).any()


@pytest.mark.slow
@pytest.mark.parametrize("reward", [REWARD, {"see": "reward"}], ids=["simulated", "one step"])
def test_the_checks_pass_the_true_model_and_show_what_a_wrong_one_misses(reward):
    task = timed_task(walkers(6, 120, tiring=-0.3), reward, contaminants=0)
    names = ["rl_diffusion+changing_boundary", "rl_diffusion"]
    right, wrong = cogsmith.fit("task.yaml", *names, population=True, starts=3)
    people = task.participants()
    curves = predictive_curves(task, cohort_of(task, people), [right, wrong], [], 0)
    assert bool(curves.why_one_step) == ("simulate" not in reward)
    inside = misfit(curves.quantiles, ["measure"]).set_index("model")["share within the band"]
    assert inside[names[0]] > 0.75 > 0.5 > inside[names[1]]
    by_trial = curves.quantiles.query("axis == 'trial'")
    assert set(by_trial["x"]) == {"to 30", "to 60", "to 90", "over 90"}
    clearest = misfits(task, people, wrong, FitSettings())[0]
    assert "task.rt above its predicted median" in clearest and "the trial's number" in clearest
    points = [person.parameters for person in right.participants]
    trace = trace_model(right.model, task.layout, whole_sittings(task, people), points)
    assert kstest(trace.summaries["rt"]["below"], "uniform").pvalue > 0.05
    assert look_ahead(right.model, task.layout, people[0], right.participants[0].parameters) == 0


@pytest.mark.slow
def test_a_covariate_of_the_boundary_is_found_and_reported():
    trials = walkers(12, 80).assign(group=lambda x: np.where(x["id"] % 2, "slow", "usual"))
    slow = trials["group"] == "slow"
    trials.loc[slow, "rt"] = 0.3 + 2.25 * (trials["rt"] - 0.3)  # as with 1.5 times the boundary
    timed_task(trials)
    [fit] = cogsmith.fit(
        "task.yaml", "ddm.py", covariates="group=usual", report="r.html", export="out", starts=3
    )
    effects = {row["parameter"]: row for row in fit.population.effects}
    assert effects["boundary"]["effect_low"] < 0.75 < effects["boundary"]["effect_high"]
    assert effects["boundary"]["p"] < 0.001 and effects["delay"]["p"] > 0.05
    page = Path("r.html").read_text()
    assert "rt: quantiles of people and models" in page and "2% of responses were contam" in page
    table = pd.read_csv("out/trials.csv")
    assert (table["rt"] > table["median_rt"]).mean() == pytest.approx(0.5, abs=0.05)
    assert -np.log(table["density_rt"]).sum() == pytest.approx(fit.values("nll").sum(), rel=0.05)


PLAIN_DDM = """\
import numpy as np
def ddm(key, rt, reward, parameters):
    '''Bounds: drift: [0, 2]; spread: [0.1, 1]'''
    drift, spread = parameters
    mean = drift * (2 * key - 1){leak}
    return np.sum((np.log(rt) - mean) ** 2 / spread**2 / 2 + np.log(spread))
"""


@pytest.mark.parametrize("is_timed", [True, False])
def test_the_audit_cannot_judge_a_joint_density_and_still_finds_a_real_leak(is_timed):
    timed_task(walkers(1, 20))
    if not is_timed:
        load(trial=[{"choose": "key", "options": [0, 1]}, {"see": "rt"}, REWARD])
    bounds = {"drift": (0, 2), "spread": (0.1, 1)}
    Path("honest.py").write_text(PLAIN_DDM.format(leak=""))
    Path("leaky.py").write_text(PLAIN_DDM.format(leak=" * reward"))
    honest, leaky = cogsmith.audit("task.yaml", ["honest.py", "leaky.py"], bounds=bounds)
    assert not honest.findings and "joint density" in str(honest) and "cannot judge" in str(honest)
    assert [(x.kind, x.column) for x in leaky.findings] == [("look-ahead", "reward")]
    with pytest.raises(CogsmithError, match="cannot judge"):
        cogsmith.fit("task.yaml", "honest.py", bounds=bounds)


def test_an_llm_is_told_of_times_and_must_predict_them(bandit, discover):
    trials = pd.read_csv("trials.csv", dtype=str)
    trials["rt"] = np.random.default_rng(0).wald(0.6, 1.5, len(trials)).round(3) + 0.3
    trials.to_csv("trials.csv", index=False)
    text = bandit.read_text().replace("missed: [timeout]", "time: rt")
    bandit.write_text(text.replace("template: learner.py\n", ""))
    replies = [f"```python\n{source}```" for source in (SOFTMAX, RL_DDM)]
    found, prompts = discover(*replies, protocol="function")
    assert "diffusion(drift, boundary, bias, delay)" in prompts[0] and ", rt 0." in prompts[0]
    assert "it predicts choices alone, and must predict choices and times" in prompts[1]
    assert found.candidates[-1].fit.responses == ("choices", "times")
    assert cogsmith.load_search("found").template.responses == ("choices", "times")

    bandit.write_text(text)  # with a template of choices alone
    found, prompts = discover(*reversed(replies), protocol="function", out="other", reruns=0)
    assert "diffusion" not in prompts[0] and found.template.responses == ("choices",)
    assert found.candidates[0].failure == "contract"


def test_the_prompt_shows_no_time_before_its_choice():
    task = timed_task(more={"splits": {"prompt": 1, "validation": 2}})
    lines = brief_for(task).interface.splitlines()
    assert [line.split()[1] for line in lines] == ["key", "task.rt", "task.reward"]


@pytest.mark.slow
def test_the_library_finds_a_planted_change_of_the_boundary():
    splits = {"prompt": 0, "validation": 10}
    timed_task(
        walkers(14, 120, tiring=-0.25), more={"splits": splits, "literature": ["softmax.py"]}
    )
    search = {"metric": "evidence", "library_candidates": 150, "grammar_rounds": 1}
    found = cogsmith.discover("task.yaml", "found", llm="none", search=search)
    assert found.chosen.job == "delta_rule + diffusion + changing_boundary"
    table = cogsmith.score_on_test("task.yaml", "found").set_index("model")
    assert "softmax" not in table.index
    assert table["p_new_person"].idxmax() == "winner"


def example(name, file):
    if not all(source.is_in(MIRROR) for source in example_sources(name)):
        pytest.skip(f"needs {name}: run `cogsmith data fetch --example {name}`")
    Path("data").symlink_to(MIRROR)
    return Path(shutil.copytree(ROOT / "examples", "examples"), file)


def test_ratcliff98_gives_the_likelihoods_of_rtdists(run):
    task = example("ratcliff98", "ratcliff98_times.yaml")
    out = run("fit", task, task.with_name("five_drifts.py"), "--csv", "--starts", 5)[1]
    fits = pd.read_csv(StringIO(out)).set_index("participant")
    expected = {
        **{"jf/speed": -3185.51, "kr/speed": -3475.74, "nh/speed": -3307.88},
        **{"jf/accuracy": 1311.77, "kr/accuracy": 1326.02, "nh/accuracy": -182.85},
    }
    assert fits["nll"].to_dict() == pytest.approx(expected, abs=0.02)
    found = fits.loc["jf/accuracy", ["boundary", "delay", "bias", "darkest", "lightest"]]
    assert list(found) == pytest.approx([1.899, 0.220, 0.490, -2.226, 1.896], abs=0.002)


def test_the_population_rl_ddm_has_the_means_that_hddm_published():
    """By EM, since its posterior takes minutes. The limits are HDDM's posterior SDs."""
    task = load_task(path := example("hddm_rlddm", "hddm_rlddm.yaml"))
    model = read_model(path.with_name("rl_ddm.py"))
    fit = fit_one(
        model, plan_for("evidence", task.layout, task.participants(), FitSettings(starts=1))
    )
    means = fit.to_frame()[["boundary", "scale", "delay"]].mean()
    assert (abs(means - [1.75, 4.16, 0.435]) < [0.08, 0.8, 0.045]).all()
    assert fit.population.vector[0] == pytest.approx(-2.48, abs=0.39)
