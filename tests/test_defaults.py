"""What happens unasked. The folders in cases/ are synthetic, and model-written."""

import io
import json
import pickle
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import CASES, add, edit, learners, load, task_file
from scipy.stats import ttest_rel

import cogsmith
from cogsmith import CogsmithError
from cogsmith.fits import fit as fitting
from cogsmith.fits.held_out import folds_of
from cogsmith.models.contract import bounds_of
from cogsmith.search.settings import proposers
from cogsmith.tasks.cohort import plain_cohort
from cogsmith.tasks.ledger import Ledger
from cogsmith.tasks.task import load_task

pytestmark = pytest.mark.usefixtures("case")
MAPPING = {"participant": "id", "trial": [{"choose": "choice", "options": [0, 1]}]}
BIASED = """
def model(task, share=(0, 1), idle=(0, 1)):
    while task.next_trial():
        task.choose([1 - share, share])
"""


def test_bic_default(run):
    names = ["delta_rule", "delta_rule_repeat"]
    fits = pickle.loads(pickle.dumps(cogsmith.fit("task.yaml", *names)))
    assert [fit.population for fit in fits] == [None, None]
    table = cogsmith.compare(fits)
    assert list(table["evidence"]) == pytest.approx([75.36, 73.80], abs=0.03)
    assert table["protected_exceedance"][1] > 0.95
    assert cogsmith.compare(fits, "bic")["protected_exceedance"][0] > 0.99
    models = json.loads(run("fit", "task.yaml", *names, "--json")[1])["models"]
    assert [x["mean_evidence"] for x in models] == list(table["evidence"])
    assert models[0]["participants"][0]["parameters"] == fits[0].participants[0].parameters
    header = run("fit", "task.yaml", *names)[1].split()
    assert (header[2], header[5]) == ("evidence", "bic")
    assert "evidence" not in run("fit", "task.yaml", *names, "--metric", "bic")[1]


def test_each_models_evidence_is_found_once(run, monkeypatch):
    solved, solve = [], fitting.solve_within_room
    monkeypatch.setattr(fitting, "solve_within_room", lambda *x: solved.append(x) or solve(*x))
    load(learners())
    for _ in range(2):
        assert run("fit", "task.yaml", "repeat", "random")[0] == 0
    assert len(solved) == 2


def test_three_people_are_compared_by_bic_and_told_so(run):
    load(learners(3))
    code, out, err = run("fit", "task.yaml", "repeat", "random")
    assert (code, out.split()[2]) == (0, "bic")
    assert "These go by BIC" in err


def test_test_ignores_fitting(run):
    """Also a bare search: it is the library's, by evidence."""
    changes = [
        "search.library_candidates=3",
        "search.grammar=false",
        "fitting.starts=1",
        "fitting.seed=7",
    ]
    assert run("discover", "task.yaml", *(f"-S{x}" for x in changes))[0] == 0
    found = cogsmith.load_search(folder := "searches/task-library")
    assert (found.label, found.settings.metric) == ("the library", "evidence")
    score = cogsmith.score_on_test("task.yaml", folder)["evidence"][0]
    scores = {}
    for seed, starts in ((7, 1), (0, 20)):
        fits = cogsmith.fit(
            "task.yaml", f"{folder}/winner.py", split="test", starts=starts, seed=seed
        )
        scores[seed] = cogsmith.compare(fits, "evidence")["evidence"][0]
    assert scores[7] == score != scores[0]


@pytest.mark.parametrize(
    ("llm", "search", "library", "backend"),
    [
        (None, None, True, "none"),
        (None, {"metric": "bic"}, True, "none"),
        ({"model": "m"}, None, True, "local"),
        (None, {"library": True}, True, "local"),
        (None, {"library": False}, False, "local"),
        (None, {"protocol": "paper"}, False, "local"),
    ],
)
def test_the_library_searches_and_an_llm_joins_if_asked(llm, search, library, backend):
    settings, llm_settings = proposers(llm, search)
    assert (settings.library, llm_settings.backend) == (library, backend)


def test_people_are_split_at_random_and_most_are_fitted():
    task = load(learners(48, 10))
    assert Counter(task.splits.values()) == {"prompt": 3, "validation": 33, "test": 12}
    assert task.splits == load(splits={"seed": 0}).splits
    assert min(map(int, task.ids_in("test"))) < 24 < max(map(int, task.ids_in("test")))
    assert sorted(load(learners(2)).splits.values()) == ["prompt", "validation"]


def test_frozen_splits_keep_their_people_though_the_task_states_none():
    ledger = Ledger(Path(), "t")
    load(learners(24, 10), splits={"prompt": 2, "validation": 6})
    before = load_task("task.yaml", ledger=ledger).splits
    load(learners(26, 10))
    after = load_task("task.yaml", ledger=ledger)
    assert after.splits.items() > before.items()
    assert "in order of id" in after.describe_splits()


def test_a_persons_sessions_share_a_split_a_fold_and_a_test():
    shutil.copytree(CASES / "person_in_two_splits", ".", dirs_exist_ok=True)
    task = load_task("task.yaml")
    assert len({(name.split("/")[0], split) for name, split in task.splits.items()}) == 16
    for fold in folds_of(plain_cohort(task.participants()), 0):
        fitted, held = ({name.split("/")[0] for name in x.ids} for x in fold)
        assert not fitted & held
    fits = cogsmith.fit("task.yaml", "repeat", "random", starts=2)
    means = [x.to_frame().groupby("person")["bic"].mean() for x in fits]
    assert len(means[0]) == 16
    assert cogsmith.compare(fits, "bic")["p"][1] == pytest.approx(ttest_rel(*means).pvalue)
    edit("task.yaml", "{seed: 0}", "{prompt: 1, validation: 6}")
    with pytest.raises(CogsmithError, match=r"one person.*seed: 0.*similar_ids"):
        load_task("task.yaml").ids_in("test")
    add("similar_ids: different")
    assert len(load_task("task.yaml").ids_in("test")) == 41


def test_a_plain_fit_widens_a_default_bound_that_binds_and_keeps_a_stated_one():
    rng, trials = np.random.default_rng(0), learners(8, 400)
    for _, person in trials.groupby("id"):
        values = np.zeros(2)
        for row in person.index:
            choice = int(rng.random() < 1 / (1 + np.exp(-50 * (values[1] - values[0]))))
            reward = int(rng.random() < 0.1)
            values += 0.2 * (reward - values) * (np.arange(2) == choice)
            trials.loc[row, ["choice", "reward"]] = choice, reward
    load(trials)
    [fit] = cogsmith.fit("task.yaml", "delta_rule", starts=5)
    assert bounds_of(fit.model.source)["beta"] == (0, 80)
    assert fit.to_frame()["beta"].median() == pytest.approx(50, rel=0.25)
    assert "now 0 to 80" in fit.notes[0]
    [stated] = cogsmith.fit("task.yaml", "delta_rule", starts=5, bounds={"beta": (0, 20)})
    assert stated.to_frame()["beta"].max() <= 20


def test_hgf_invalid_region(run):
    assert "`task.require(" in run("fit", "task.yaml", "hgf.py")[2]
    edit("hgf.py", "        var3 = 1 /", "        task.require(precision > 0)\n        var3 = 1 /")
    ruled, by_hand = fits = cogsmith.fit("task.yaml", "hgf.py", "clean.py")
    assert ruled.compiled
    assert ruled.values("bic") == pytest.approx(by_hand.values("bic"), abs=0.01)
    assert np.ptp(cogsmith.compare(fits)["evidence"]) < 0.1
    assert "task.require rules out about 3" in ruled.notes[0]


@pytest.mark.parametrize("slow", ["", "    unused = {1: [1], 2: 2.0}\n"])
def test_values_that_are_ruled_out_are_never_fitted_or_simulated(slow):
    load(learners().assign(choice=lambda x: (x["trial"] % 4 > 0).astype(int)))
    source = BIASED.replace("    while", f"{slow}    task.require(share < 0.6)\n    while")
    Path("m.py").write_text(source)
    [fit] = cogsmith.fit("task.yaml", "m.py", starts=5)
    assert fit.compiled == (not slow)
    assert fit.to_frame()["share"].between(0.58, 0.6).all()
    assert fit.to_frame()["idle"].isna().all()
    alike = {**MAPPING, "repeats": "keep"}
    with pytest.raises(CogsmithError, match="rules these values out"):
        cogsmith.simulate(alike, "m.py", data="d.csv", parameters={"share": 0.7})
    with pytest.raises(CogsmithError, match="rules out every start"):
        cogsmith.fit("task.yaml", "m.py", bounds={"share": (0.7, 1)})


def test_a_task_may_be_a_mapping():
    trials = learners()
    trials.to_csv("d.csv", index=False)
    [expected] = cogsmith.fit(task_file(**MAPPING), "repeat")
    assert cogsmith.fit(MAPPING, "repeat", data=trials) == [expected]
    for data in (trials, "d.csv", Path("d.csv")):
        assert cogsmith.fit({**MAPPING, "data": data}, "repeat") == [expected]
    with pytest.raises(CogsmithError, match="triall: there is no such setting"):
        cogsmith.fit({**MAPPING, "triall": []}, "repeat", data=trials)


def test_each_person_may_be_simulated_with_a_value_of_their_own():
    Path("m.py").write_text(BIASED)

    def shares(given):
        table = cogsmith.simulate(MAPPING, "m.py", data=learners(), parameters={"share": given})
        return list(table["choice"].astype(int).groupby(table["id"]).mean())

    by_id = {4: 1, 3: 1, 2: 0, 1: 0}
    for given in ([0, 0, 1, 1], np.array([0, 0, 1, 1]), by_id, pd.Series(by_id)):
        assert shares(given) == [0, 0, 1, 1]
    for given in ([0, 1], pd.Series([0, 0, 1, 1]), "high"):
        with pytest.raises(CogsmithError, match=r"share (needs|go by)"):
            shares(given)


def test_csv_has_the_covariates(run):
    load(learners(8).assign(age=lambda x: 20 + x["id"] ** 1.5))
    out = run("fit", "task.yaml", "repeat", "--covariate", "age", "--csv")[1]
    table = pd.read_csv(io.StringIO(out))
    assert list(table["age"]) == pytest.approx(list(20 + table["participant"] ** 1.5))


def test_a_total_that_seldom_grows_is_no_clock():
    trials = learners(4, 300)
    trials["reward"] = (trials["trial"] % 30 == 0).groupby(trials["id"]).cumsum()
    with pytest.raises(CogsmithError, match="running total"):
        load(trials)


def test_stale_export(run):
    export = ["--export", "tables"]
    assert run("fit", "task.yaml", "delta_rule", "--covariate", "group", *export)[0] == 0
    before = {path: path.read_bytes() for path in Path("tables").iterdir()}
    code, _, err = run("fit", "task.yaml", "repeat", *export)
    assert (code, "effects.csv" in err, "population.csv" in err) == (1, True, True)
    assert {path: path.read_bytes() for path in Path("tables").iterdir()} == before
