"""The trials of a planned study, the choice among them, and what `plan` refuses."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cogsmith
from cogsmith import CogsmithError
from cogsmith.fits.people import FitSettings
from cogsmith.planning.arguments import Asked, prepare
from cogsmith.planning.batches import simulated
from cogsmith.planning.candidates import Point
from cogsmith.planning.schedules import trial_list
from cogsmith.planning.settings import PlanSettings

CHOICE = {"choose": "choice", "options": ["a", "b"]}
PLAIN = {"see": "reward", "simulate": {"given": ["choice"], "probability": [0.3, 0.7]}}
LISTED = {"see": "reward", "simulate": {"given": ["choice"], "probability": ["p a", "p b"]}}
BANDIT = {"block": "game", "trial": [CHOICE, LISTED]}
SEEN = {"trial": [{"see": "size"}, CHOICE]}


def straight(task):
    while task.next_trial():
        chance = sigmoid(task.size)  # noqa: F821
        task.choose((1 - chance, chance))


def folded(task):
    """It differs from the other only where the size is below zero."""
    while task.next_trial():
        chance = sigmoid(abs(task.size))  # noqa: F821
        task.choose((1 - chance, chance))


def study_of(task, model="delta_rule", schedules=(), pilot=None, **settings):
    settings = PlanSettings.parse({"people": 20, **settings})
    return prepare(Asked(task, [model], settings, FitSettings(starts=2), pilot, schedules))


def played(study):
    """Each column of 64 people's rows, by its step."""
    cohort, _, _ = simulated(study.task, study.sources[0], 64, 0)
    rows = np.array([x.trials.rows for x in cohort.sittings])
    return {x.name: rows[..., x.offset] for x in study.task.layout.fields}, cohort


@pytest.mark.parametrize(
    "text",
    [
        "game,p a,p b\n1,1,0\n1,1.0,0\n2,0,1\n",
        "\ufeffP_A;P_B;Game;note\r\n1,0;0;x;\r\n1;0,0;X ;\r\n;;;\r\n0;1;y;\r\n",
    ],
)
def test_a_list_decides_the_outcomes_and_starts_again_in_new_blocks(text):
    Path("list.csv").write_text(text, newline="")
    columns, cohort = played(study_of(BANDIT, schedules=["list.csv"], trials=7))
    assert cohort.sittings[0].trials.block_ends == (2, 3, 5, 6, 7)
    assert (columns["reward"] == (columns["choice"] == [0, 0, 1, 0, 0, 1, 0])).all()


def test_a_pilots_one_block_goes_on_and_its_responses_are_not_replayed():
    rows = [(i, "ab"[(i + t) % 2], t % 2, 0.5, 0.5) for i in range(4) for t in range(6 + i)]
    pilot = pd.DataFrame(rows, columns=["id", "choice", "reward", "p a", "p b"])
    task = {"participant": "id", "trial": [CHOICE, LISTED]}
    stated = {"stickiness": (4.9, 0.01)}
    columns, cohort = played(study_of(task, "repeat", pilot=pilot, trials=20, parameters=stated))
    assert {x.trials.block_ends for x in cohort.sittings} == {(20,)}
    assert (np.diff(columns["choice"]) == 0).mean() > 0.97
    assert len(np.unique(columns["reward"], axis=0)) > 60


def test_forced_choices_offers_and_absent_outcomes_follow_the_list():
    choice = CHOICE | {"options": ["a", "b", "c"], "scored_if": "free", "available": ["on", 1, 1]}
    rule = {"given": ["choice"], "mean": [10, 20, 30], "sd": 1}
    task = {"trial": [choice, {"see": "points", "optional": True, "simulate": rule}]}
    listed = pd.DataFrame({"free": [0, 1, 1], "choice": ["c", "", ""], "on": [1, 1, 0]})
    study = study_of(task, schedules=[listed.assign(points=[5, 5, None])])
    columns, _ = played(study)
    assert [set(x) for x in columns["choice"].T] == [{2}, {0, 1, 2}, {1, 2}]
    assert np.isnan(columns["points"]).mean(axis=0).tolist() == [0, 0, 1]
    assert 0.5 < study.sources[0].expected.bounds["beta"][1] < 3  # on the scale of the points
    written = trial_list(study.task.spec, study.candidates.schedules[0])
    assert written.to_dict("list") == listed.astype(str).to_dict("list")


def test_only_stimuli_are_jittered_and_they_stay_in_their_range():
    task = {"trial": [{"see": "size"}, CHOICE, LISTED]}
    vary = {"size": (10, 20), "p a": (0, 1), "p b": 0.25}
    candidates = study_of(task, vary=vary, phases=2, trials=200).candidates
    point = Point(0, np.array([[0, 100], [10, 90]]), 0.5)
    [cells] = candidates.at(point).lists
    sizes = cells["size"].astype(float).to_numpy().reshape(2, -1)
    assert [*sizes.min(axis=1), *sizes.max(axis=1)] == pytest.approx([10, 15, 15, 20], abs=0.3)
    assert cells["p a"].tolist() == ["0.1"] * 100 + ["0.9"] * 100
    assert set(cells["p b"]) == {"0.25"}
    assert candidates.spans(point) == {"size": [[10, 15], [15, 20]], "p a": [[0.1] * 2, [0.9] * 2]}


@pytest.mark.slow
def test_of_several_files_the_telling_one_is_chosen_and_written_for_an_experiment():
    Path("dull.csv").write_text("size,Image File,code\n" + "2,a.png,007\n" * 5)
    Path("telling.csv").write_text("size,Image File,code\n" + "-2,=a.png,007\n" * 5)
    files = ["dull.csv", "telling.csv"]
    found = cogsmith.plan(SEEN, straight, folded, schedules=files, simulations=1024, out="out")
    alone = found.gain.iloc[0]
    # Most of five choices, each with a chance of 0.881; and a coin's toss on the dull ones.
    assert [alone["chosen"], alone["random"]] == pytest.approx([0.986, 0.743], abs=0.01)
    assert alone["gain_low"] > 0.15
    row = {"size": -2, "Image_File": "=a.png", "code": "007"}
    assert json.loads(Path("out/chosen_trials.json").read_text()) == [row] * 5
    assert Path("out/chosen_trials.csv").read_text().splitlines()[1] == "-2,'=a.png,007"
    assert "It is telling.csv" in str(found)


@pytest.mark.slow
def test_within_a_range_it_finds_where_the_models_differ():
    asked = {"vary": {"size": (-1, 9)}, "trials": 6, "people": 3, "tries": 24, "simulations": 1024}
    found = cogsmith.plan(SEEN, straight, folded, **asked)
    assert found.trial_list["size"].median() < 0
    assert found.gain["gain"].min() > 0.15


@pytest.mark.parametrize(
    ("task", "asked", "message"),
    [
        ({"trial": [CHOICE, {"see": "reward"}]}, {}, r"`simulate: {given: \[choice\], probab"),
        (BANDIT, {}, r"no trial list, so 'p a' is not known.*--schedule FILE.*--vary p a="),
        (SEEN, {}, r"give size a rule such as `simulate: {mean: 0, sd: 1}`"),
        ({"trial": [{"see": "cue", "levels": [1, 2]}, CHOICE]}, {}, "{probability: 0.5}"),
        ({"trial": [CHOICE, {"respond": "y", "range": [1, 7]}]}, {}, "Give it a `step`"),
        (BANDIT, {"vary": {"p": (0, 1)}}, "no column 'p'.* It reads 'p a', 'p b'"),
        (BANDIT, {"vary": {"p a": (0, 2), "p b": 0}}, "must be 0 to 1"),
        (BANDIT, {"schedules": pd.DataFrame({"p a": [1]})}, "schedule 1 has no column 'p b'"),
        (BANDIT, {"schedules": pd.DataFrame({"p a": [1, "x"], "p b": 0})}, r"'p a', row 2: 'x'"),
        (
            BANDIT | {"order": "n"},
            {"schedules": pd.DataFrame({"p a": 1, "p b": 0, "n": [1, 3, 2]})},
            "'n', row 3: '2' comes after a later trial",
        ),
        (None, {"pilot": pd.DataFrame({"choice": [*"abab"], "reward": [-1, 1] * 2})}, "`values`"),
        (None, {"effect": {"gamma": 1}}, "No model has a parameter gamma"),
        (None, {"effect": {"stickiness": 1}, "design": "covariate"}, "is a correlation"),
        (None, {"effect": {"stickiness": 1}, "parameters": {"stickiness": 1}}, "measured in SDs"),
        (None, {"parameters": {"stickiness": (9, 1)}}, r"outside its bounds in repeat \(-5, 5\)"),
        (None, {"parameters": {"stickiness": (4, 3)}}, "cannot have an SD of 3"),
        (None, {"parameters": {"stickiness": 1}}, "nothing to plan for"),
        (None, {"people": 10**9}, "less than or equal to 2000"),
        (None, {"trials": [10.5]}, "trials.0"),
        (None, {"pin": "stickiness"}, "give several, or a range"),
        (None, {"pilot": pd.DataFrame({"choice": ["a", "b"], "reward": [0, 1]})}, "at least 4"),
    ],
)
def test_mistakes_are_refused_with_what_to_do(task, asked, message):
    with pytest.raises(CogsmithError, match=message):
        cogsmith.plan(task or {"trial": [CHOICE, PLAIN]}, "repeat", **asked)
