"""Other software's exports give the trials of their clean twins. The folders in cases/ are
synthetic, and model-written."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from conftest import CASES, coded, edit, learners, load
from scipy.io import savemat

import cogsmith
from cogsmith import CogsmithError
from cogsmith.settings import read_yaml
from cogsmith.tasks.task import load_task

pytestmark = pytest.mark.usefixtures("case")
TRIALS = learners()


def trials_of(path="task.yaml", data=None):
    return [trials for _, *trials in coded(load_task(path, data))]


def drafted(source):
    cogsmith.init_study("study", source=source)
    [path] = Path("study/tasks").glob("*.yaml")
    edit(path, "\ndraft: true", "")
    return path


@pytest.mark.parametrize(
    ("folder", "task", "data"),
    [
        *(
            (folder, "task.yaml", None)
            for folder in """mat_vector_field spss_missing_as_nogo r_integer64 r_scaled_column
            r_na_level r_workspace_function stata_dta parquet_index jatos_text jatos_zip
            quoted_numbers file_for_each_variable wide_rows_without_id
            forced_trials_counted""".split()
        ),
        ("file_for_each_variable", "named.yaml", None),
        ("jatos_text", "task.yaml", "appended.txt"),
        ("quoted_numbers", "task.yaml", "formula.csv"),
        ("quoted_numbers", "task.yaml", "single.csv"),
    ],
)
def test_a_file_gives_its_clean_twins_trials(folder, task, data):
    shutil.copytree(CASES / folder, ".", dirs_exist_ok=True)
    assert trials_of(task, data) == trials_of("clean.yaml")
    if folder == "r_integer64":
        assert load_task(task).everyone[0].id == "5000000001"


def test_spss_missing_as_nogo():
    edit("task.yaml", ", missed: [9]", "")
    assert trials_of() == trials_of("clean.yaml")


def test_json_lines():
    rows = [{**row, "place": [3, 4]} for row in TRIALS.to_dict("records")]
    Path("d.jsonl").write_text("".join(f"{json.dumps(row)}\r\n" for row in rows))
    assert coded(load(data="d.jsonl")) == coded(load(TRIALS))
    people = [x[["choice", "reward"]].to_json(orient="records") for _, x in TRIALS.groupby("id")]
    Path("d.txt").write_text("\n".join(people))
    assert len(load(data="d.txt", participant=None).everyone) == 4


@pytest.mark.parametrize("axis", ["matrix_row", "matrix_column"])
def test_a_matrix_for_each_variable(axis):
    matrices = {x: TRIALS[x].to_numpy(float).reshape(4, 40) for x in ("choice", "reward")}
    savemat("d.mat", {x: y if axis == "matrix_row" else y.T for x, y in matrices.items()})
    with pytest.raises(CogsmithError, match="which are the people"):
        load(data="d.mat", participant=None)
    clean = coded(load(TRIALS))
    assert coded(load(data="d.mat", participant=axis)) == clean
    assert coded(load_task(drafted("d.mat"))) == clean


def test_file_for_each_variable():
    wins = pd.read_csv("named/wi.csv")
    wins[::-1].to_csv("named/wi.csv", index=False)
    assert trials_of("named.yaml") == trials_of("clean.yaml")
    wins[1:].to_csv("named/wi.csv", index=False)
    with pytest.raises(CogsmithError, match="is not in both"):
        load_task("named.yaml")


def test_signed_times():
    with pytest.raises(CogsmithError, match="`signed: true`"):
        load_task("task.yaml")
    edit("task.yaml", "time: rt", "time: rt, signed: true")
    assert trials_of() == trials_of(data="sign_only.csv") == trials_of("clean.yaml")
    twins = cogsmith.simulate("task.yaml", "ddm.py", data="sign_only.csv")
    assert load_task("task.yaml", twins).coder.cells["response"].nunique() == 2


def test_only_both_outcomes():
    with pytest.raises(CogsmithError, match=r"column: \[pay_0, pay_1\], by_option: choice"):
        load_task("task.yaml")
    models = ["delta_rule", "delta_rule+counterfactual_learning"]
    found, clean = (cogsmith.fit(x, *models, starts=2) for x in ("array.yaml", "clean.yaml"))
    assert [x.mean("bic") for x in found] == pytest.approx([x.mean("bic") for x in clean])


def test_forced_trials_counted():
    edit("task.yaml", "{see: reward}", "{see: reward, simulate: replay}")
    twins = load_task("task.yaml", cogsmith.simulate("task.yaml", "learner.py"))
    assert [person.n_scored(twins.layout) for person in twins.everyone] == [36] * 4


def test_deadline_by_condition():
    with pytest.raises(CogsmithError, match="`deadline: limit`"):
        load_task("task.yaml")
    point = {"drift": 1.5, "boundary": 1.6, "delay": 0.25}

    def nll(path):
        [fit] = cogsmith.fit(path, "ddm.py", fixed=point, starts=1)
        return fit.values("nll")

    apart = nll("clean_hurried.yaml") + nll("clean_relaxed.yaml")
    assert nll("column.yaml") == pytest.approx(apart)
    twins = cogsmith.simulate("column.yaml", "ddm.py", parameters=point)
    longest = twins.groupby("limit")["rt"].max()
    assert longest[0.8] < 0.8 < longest[3] < 3


@pytest.mark.parametrize("source", ["logs", "picked.csv"])
def test_opensesame_running_mean(source):
    path = drafted(source)
    assert [step.source for step in load_task(path).spec.trial] == ["response", "correct"]
    assert 'time: "response_time"' in path.read_text()


def test_otree_draft():
    path = drafted("all_apps_wide.csv")
    assert read_yaml(path)["participant"] == "participant.code"
    assert coded(load_task(path)) == coded(load_task("clean.yaml"))


def test_presentation_log():
    path = drafted("logs")
    assert [step.source for step in load_task(path).spec.trial] == ["response", "next_code"]
    edit(path, 'levels: ["nothing", "win"]', "values: {nothing: 0, win: 1}")
    assert coded(load_task(path)) == coded(load_task("clean.yaml"))


def test_inquisits_file():
    answers = {"subject": TRIALS["id"], "blockcode": "main", "trialcode": "choose"}
    answers |= {"trialnum": 2 * TRIALS["trial"], "response": 18 + 5 * TRIALS["choice"]}
    answers = pd.DataFrame(answers | {"latency": 500, "values.reward": TRIALS["reward"]})
    feedback = answers.assign(trialcode="feedback", response=0, trialnum=answers["trialnum"] + 1)
    pd.concat([answers, feedback]).sort_index(kind="stable").to_csv(
        "d.iqdat", sep="\t", index=False
    )
    assert coded(load_task(drafted("d.iqdat"))) == coded(load(TRIALS))


@pytest.mark.parametrize("name", ["session{half}/p{id}", "p{id}/day{half}"])
def test_a_folder_for_each_session_or_person(name):
    trials = TRIALS.assign(half=1 + TRIALS["trial"] // 21)
    for (person, half), rows in trials.groupby(["id", "half"]):
        path = Path("raw", name.format(id=person, half=half) + ".csv")
        path.parent.mkdir(parents=True, exist_ok=True)
        rows[["choice", "reward"]].to_csv(path, index=False)
    path = drafted("raw")
    assert trials_of(path) == [x for _, *x in coded(load(trials, block="half"))]


@pytest.mark.parametrize(
    ("folder", "source"),
    [
        *((x, "trials.csv") for x in ("running_total", "outcome_codes", "ids_collide")),
        *((x, "trials.csv") for x in ("falling_counter", "block_not_declared")),
        ("several_files", "data"),
        ("unread_sheet", "trials.xlsx"),
    ],
)
def test_a_draft_answers_the_doubts_about_its_data(folder, source):
    shutil.copytree(CASES / folder, ".", dirs_exist_ok=True)
    assert sorted(trials_of(drafted(source))) == sorted(trials_of("truth.yaml"))
