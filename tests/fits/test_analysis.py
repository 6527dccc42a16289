"""`fit` as a clinical researcher uses it: covariates, checks, exports and the page."""

import io
import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, edit, tool

import cogsmith
from benchmarks.learners import MODEL, log_likelihoods, simulate_learners
from cogsmith import CogsmithError
from cogsmith.checks.curves import misfit, predictive_curves
from cogsmith.fits.result import Fit
from cogsmith.tasks.cohort import cohort_of
from cogsmith.tasks.task import load_task


@pytest.fixture
def learners():
    simulated = simulate_learners(0, 12, 40, 2, reliability=0.8)
    simulated.save(Path())
    return simulated


def cohort(*covariates, by=()):
    task = load_task("task.yaml")
    return cohort_of(task, task.participants(), covariates, by)


def test_json_and_csv_hold_the_same_estimates(learners, run):
    command = ["fit", "task.yaml", "learner.py", "random", "--population"]
    [model, _] = json.loads(run(*command, "--json")[1])["models"]
    table = pd.read_csv(io.StringIO(run(*command, "--csv")[1]))
    assert table["model"].tolist() == ["learner"] * 12 + ["random"] * 12
    for person, row in zip(model["participants"], table.itertuples(), strict=False):
        assert [row.rate_low, row.rate_high] == pytest.approx(person["intervals"]["rate"], rel=1e-5)
        assert row.log_evidence == pytest.approx(person["log_evidence"], rel=1e-5)
    assert [row["parameter"] for row in model["population"]["parameters"]] == ["rate", "beta"]
    assert {**Fit.from_json(model).to_json(), "cautions": model["cautions"]} == model


def test_exported_trials_match_a_plain_implementation_and_keep_missed_rows(learners):
    trials = pd.read_csv("trials.csv")
    missed = trials.iloc[[2]].assign(choice=-1)
    pd.concat([trials[:2], missed, trials[2:]]).to_csv("trials.csv", index=False)
    edit("task.yaml", "options: [0, 1]", "options: [0, 1], missed: [-1]")
    [fit] = cogsmith.fit("task.yaml", "learner.py", by="session", covariates="group", export="out")
    table = pd.read_csv("out/trials.csv")
    assert (len(table), table["missed"].sum(), table.loc[2, "missed"]) == (961, 1, 1)
    assert table.loc[2, ["p_choice", "values_0", "error"]].isna().all()
    for session in (1, 2):
        rows = table.query("participant == 1 and session == @session and not missed")
        rate, beta = (fit.participants[0].parameters[f"{x}[{session}]"] for x in ("rate", "beta"))
        seen = learners.choices[0, session - 1], learners.rewards[0, session - 1]
        expected = np.exp(log_likelihoods(*seen, rate, beta))
        assert rows["p_choice"].tolist() == pytest.approx(expected, abs=1e-5)
        before = np.where(seen[0], rows["values_1"], rows["values_0"])
        assert rows["error"].tolist() == pytest.approx(seen[1] - before, abs=1e-5)
        assert before[0] == 0
    people = pd.read_csv("out/participants.csv")
    assert people["group"].tolist() == learners.people["group"].tolist()
    assert set(pd.read_csv("out/effects.csv")["term"]) == {
        "group: patient - control",
        "session: 2 - 1",
        "(group: patient - control) x (session: 2 - 1)",
    }


def test_exported_text_is_never_a_formula(learners):
    learners.people.assign(group=["=1+1", "@b"] * 6).to_csv("people.csv", index=False)
    cogsmith.fit("task.yaml", "learner.py", covariates="group", export="out")
    assert set(pd.read_csv("out/participants.csv")["group"]) == {"'=1+1", "'@b"}


@pytest.mark.parametrize(
    "save",
    [
        lambda x: x.to_csv("people.csv", index=False, sep=";", decimal=","),
        lambda x: x.to_csv("people.csv", index=False, encoding="utf-8-sig", lineterminator="\r\n"),
        lambda x: x[::-1].assign(id=x["id"].map("sub-{:02}".format)).to_csv("people.csv"),
        lambda x: x.assign(group=x["group"] + ["", "", " "] * 4).to_csv("people.csv"),
    ],
)
def test_covariates_are_the_same_however_their_table_was_saved(learners, save):
    clean = cohort("score", "group")
    save(learners.people)
    assert cohort("score", "group").design.values == pytest.approx(clean.design.values)
    assert np.corrcoef(clean.design.values[:, 0, 1], learners.people["score"])[
        0, 1
    ] == pytest.approx(1)


def test_a_group_of_one_is_refused_as_a_likely_slip(learners):
    learners.people.loc[2, "group"] = "patient."
    learners.save(Path())
    with pytest.raises(cogsmith.CogsmithError, match="Only participant 3 has the 'group'"):
        cohort("group")


def test_whoever_lacks_a_covariate_is_named_and_a_reference_can_be_chosen(learners):
    learners.people.loc[2, "score"] = np.nan
    learners.save(Path())
    found = cohort("score", "group=patient")
    assert (len(found.ids), found.design.columns[2].label) == (11, "group: control - patient")
    assert "Left out, with no 'score' (1): participant 3." in found.notes


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (lambda x: [*x["score"][:-1], -999], "code for no value"),
        (lambda x: [*x["score"][:-1], "twelve"], "twelve"),
        (lambda x: 1, "the same for everyone"),
        (lambda x: 2 * x["score"], "follows from the others"),
    ],
)
def test_a_covariate_that_would_mislead_is_refused(learners, column, message):
    learners.people.assign(other=column).to_csv("people.csv", index=False)
    with pytest.raises(CogsmithError, match=message):
        cohort("score", "other")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--covariate scor", "scor"),
        ("--covariate reward", "changes within a participant"),
        ("--covariate group=sick", "has no 'sick'"),
        ("--by group", "For groups, use a covariate"),
        ("--by reward", "goes back and forth"),
        ("--shared rat", "No model has a parameter rat"),
        ("--fix rate=3", "rate"),
        ("--fix rate=0.3 --shared rate", "both shared and fixed"),
        ("--hold-out trials", "--hold-out takes"),
        ("--report page.pdf", "ends in .html, .docx or .tex"),
        ("--covariate score --sensitivity group", "a column of `include`"),
        ("--json --csv", "either"),
    ],
)
def test_a_mistake_gets_one_plain_message(learners, run, options, message):
    code, output, errors = run("fit", "task.yaml", "learner.py", *options.split())
    assert (code, output) == (1, "")
    assert message in errors.splitlines()[-1]


def curves_of(kind):
    simulated = simulate_learners(1, 40)
    simulated.save(Path())
    if kind == "one step":
        edit("task.yaml", re.search(r", simulate: .*}(?=})", Path("task.yaml").read_text())[0], "")
    fits = cogsmith.fit("task.yaml", "learner.py", "random", population=True, starts=3)
    return simulated, predictive_curves(load_task("task.yaml"), cohort("group"), fits, [], 0)


@pytest.mark.parametrize("kind", ["simulated", "one step"])
@pytest.mark.slow
def test_the_true_model_stays_within_its_bands_and_a_wrong_one_does_not(kind):
    simulated, curves = curves_of(kind)
    assert bool(curves.why_one_step) == (kind == "one step")
    table = misfit(curves.points)
    inside = table["share within the band"] * table["points"]
    shares = inside.groupby(table["model"]).sum() / table.groupby("model")["points"].sum()
    assert shares["learner"] > 0.8 > 0.4 > shares["random"]
    choices, rewards = simulated.choices[:, 0], simulated.rewards[:, 0]
    stays = (choices[:, 1:] == choices[:, :-1])[(choices[:, :-1] == 1) & (rewards[:, :-1] == 0)]
    point = curves.points.query("measure == 'repeated the last choice' and x == '1, 0'").iloc[0]
    assert (point["observed"], point["choices"]) == pytest.approx((stays.mean(), len(stays)))
    assert set(curves.points.query("axis == 'group'")["x"]) == {"control", "patient"}


@pytest.mark.slow
def test_checks_draw_from_each_posterior_so_that_the_true_model_shows_no_bias():
    paths = simulate_learners(1, 200, 40).save(Path())
    [fit] = cogsmith.fit(*paths, population=True, starts=1)
    draws = np.array([person.draws["beta"] for person in fit.participants])
    low, high = np.array([person.intervals["beta"] for person in fit.participants]).T[..., None]
    assert ((low <= draws) & (draws <= high)).mean() == pytest.approx(0.9, abs=0.02)
    points = predictive_curves(load_task("task.yaml"), cohort(), [fit], [], 0).points
    repeats = points.query("measure == 'repeated the last choice' and axis == 'trial'")
    assert abs((repeats["observed"] - repeats["predicted"]).mean()) < 0.007


def test_recovery_draws_from_the_fitted_population():
    simulated = simulate_learners(2, 30, spreads=np.array([0.3, 0.3]))
    found = cogsmith.recover(*simulated.save(Path()), participants=30, starts=2).parameters
    drawn = found.query("parameter == 'beta'")["true"]
    assert drawn.mean() == pytest.approx(simulated.truth[..., 1].mean(), abs=0.7)
    assert drawn.std() < 1.5  # uniform draws would have 2.9


@pytest.mark.slow
def test_the_page_says_what_ran_and_keeps_names_as_text(learners):
    learners.people.assign(group=["<b>$x$</b>", "control"] * 6).to_csv("people.csv", index=False)
    Path("biased.py").write_text(
        MODEL.replace("(0, 10)", "(0, 10), bias=(-1, 1)").replace("]))", "]) + bias)")
    )
    options = {"covariates": "group", "by": "session", "shared": "bias", "starts": 2}
    cogsmith.fit("task.yaml", "learner.py", "biased.py", report="page.html", **options)
    page = Path("page.html").read_text()
    for heading in ("Sample and exclusions", "Comparison", "Estimates", "Effects", "Recovery"):
        assert f">{heading}</h" in page
    for fact in ("960 choices of 12 participants", "shared one value of bias", "with 2 starts"):
        assert fact in page
    assert ("<b>$x$" in page, "&lt;b&gt;$x$" in page, "small GRU" in page) == (False, True, False)


@pytest.mark.slow
def test_the_tutorial_runs_as_written_and_agrees_with_the_authors(human_data, browser):
    if not (authors := human_data / "zorowitz23" / "correlates.csv").is_file():
        pytest.skip("needs zorowitz23, with its correlates.csv, beside the other human data")
    Path("examples").symlink_to(ROOT / "examples")
    tutorial = (ROOT / "docs" / "individual-differences.md").read_text()
    fetch, fit = re.findall(r"```sh\n(.*?)```", tutorial, re.DOTALL)
    assert shlex.split(fetch + fit).count("cogsmith") == 2
    tool("bash", "-ec", fetch, check=True, COGSMITH_DATA_MIRROR=str(human_data))
    # The whole sample's posteriors take too long for a test.
    trials = pd.read_csv(path := "tutorial/data/zorowitz23/data.csv", dtype=str)
    trials[trials["subject"].isin(trials["subject"].unique()[::20])].to_csv(path, index=False)
    tool("bash", "-ec", fit, cwd="tutorial", check=True)
    ours = pd.read_csv("tutorial/tables/participants.csv").query("model == 'two_rates'")
    both = ours.merge(pd.read_csv(authors), left_on="participant", right_on="subject")
    assert 10 <= len(both) < 20
    for name in ("beta", "eta_p", "eta_n"):
        assert both[f"{name}_x"].corr(both[f"{name}_y"]) >= 0.6
    page = browser.new_page()
    page.goto(Path("tutorial/report.html").absolute().as_uri())
    rows = [
        x for x in page.locator("tr").all_inner_texts() if re.match(r"two_rates\s+beta\s+7d", x)
    ]
    assert [re.search(r"n = \d+", row)[0] for row in rows] == [f"n = {len(both)}", "n = 20"]
    assert page.evaluate("[...document.images].filter(x => x.naturalWidth).length") >= 4
