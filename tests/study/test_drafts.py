"""Simulated trials in the layouts of common experiment software, from which a draft is enough."""

import json
from pathlib import Path

import pandas as pd
import pytest
from conftest import coded, edit, learners, load

import cogsmith
from cogsmith.tasks.task import load_task

TRIALS = learners(n_trials=30).assign(key=lambda t: t["choice"].map({0: "f", 1: "j"}))
PEOPLE = list(TRIALS.groupby("id"))


def jspsych():
    for person, trials in PEOPLE:
        rows = [{"trial_type": "instructions", "view_history": [{"page": 0}]}]
        for x in pd.concat(
            [trials[:3].assign(task="practice"), trials.assign(task="main")]
        ).itertuples():
            keyboard = {"trial_type": "html-keyboard-response", "stimulus": "<p>+</p>"}
            rows.append({**keyboard, "task": "fixation", "response": None})
            rows.append(
                {
                    **keyboard,
                    "task": x.task,
                    "reward": x.reward,
                    "response": x.key,
                    "rt": 400 + x.trial,
                }
            )
        rows.append({"trial_type": "survey-text", "response": {"Q0": "No."}})
        rows = [
            {**x, "trial_index": i, "time_elapsed": 9 * i, "subject_id": person}
            for i, x in enumerate(rows)
        ]
        Path(f"raw/{person}.json").write_text(json.dumps(rows))


def pavlovia():
    for person, trials in PEOPLE:
        loop = {
            "trials.thisRepN": 0,
            "trials.thisTrialN": trials["trial"] - 1,
            "trials.thisN": trials["trial"] - 1,
            "trials.ran": 1,
            "key_resp.keys": trials["key"],
            "key_resp.corr": trials["choice"],
            "key_resp.rt": trials["trial"] / 7,
            "outcome": trials["reward"],
        }
        practice = pd.DataFrame({"practice.thisN": [0, 1], "prac_resp.keys": ["f", "j"]})
        table = pd.concat([pd.DataFrame({"welcome.keys": ["space"]}), practice, pd.DataFrame(loop)])
        table = table.assign(
            participant=person, session="001", psychopyVersion="2024.1.4", frameRate=59.9
        )
        table.to_csv(
            f"raw/{person}_bandit_2024-05-0{person}_10h02.csv", index=False, encoding="utf-8-sig"
        )
        Path(f"raw/{person}_bandit.log.gz").write_text("")
    Path("raw/0_bandit_2024-05-09_10h02.csv").write_text("\n")


def gorilla():
    shown = {"Zone Type": "fixation", "Response": "", "Correct": 0}
    answered = {
        "Zone Type": "response_keyboard",
        "Response": TRIALS["key"],
        "Correct": TRIALS["reward"],
    }
    about = {
        "UTC Timestamp": 1_700_000_000 + TRIALS.index,
        "Tree Node Key": "task-ab12",
        "Participant Public ID": "BLIND",
        "Participant Private ID": TRIALS["id"],
        "Trial Number": TRIALS["trial"],
        "Reaction Time": TRIALS.index % 13 * 50.5,
        "Response Type": "",
        "display": "task",
    }
    table = pd.concat([pd.DataFrame({**about, **x}) for x in (shown, answered)]).sort_index(
        kind="stable"
    )
    table["Incorrect"] = 1 - table["Correct"]
    Path("raw/data_exp_1-v2_task-ab12.csv").write_text(
        table.reset_index(names="Event Index").to_csv(index=False) + "END OF FILE\n"
    )


def e_prime():
    columns = {
        "ExperimentName": "bandit",
        "Subject": TRIALS["id"],
        "Session": 1,
        "Trial": TRIALS["trial"],
    }
    columns |= {
        "Feedback.Points": TRIALS["reward"],
        "Pick.ACC": TRIALS["choice"],
        "Pick.CRESP": "j",
    }
    columns |= {
        "Pick.OnsetTime": TRIALS.index * 7,
        "Pick.RESP": TRIALS["key"],
        "Procedure[Trial]": "TrialProc",
    }
    main = pd.DataFrame(columns)
    table = pd.concat([main[:4].assign(**{"Procedure[Trial]": "PracProc"}), main])
    Path("raw/merged.txt").write_text(
        "C:\\merged.emrg2\n" + table.to_csv(sep="\t", index=False), "utf-16"
    )
    return {"encoding": "utf-16"}


@pytest.mark.parametrize("export", [jspsych, pavlovia, gorilla, e_prime])
def test_a_draft_reads_the_trials_and_nothing_else(export):
    Path("raw").mkdir()
    options = export() or {}
    path = cogsmith.init_study("study", source="raw", **options) / "tasks" / "raw.yaml"
    edit(path, "\ndraft: true", "")
    task = load_task(path)
    assert coded(task) == coded(load(TRIALS)), path.read_text()
    assert task.spec.splits.is_random


def test_a_key_and_its_option_are_drafted_as_one_choice():
    TRIALS.to_csv("both.csv", index=False)
    path = cogsmith.init_study("study", source="both.csv") / "tasks" / "both.yaml"
    assert path.read_text().count("{choose:") == 1


def test_no_ones_file_is_left_behind_in_silence(run):
    Path("raw/late").mkdir(parents=True)
    for (_, trials), name in zip(PEOPLE, ["1.csv", "2.CSV", "3.tsv", "late/4.csv"], strict=True):
        trials.to_csv(f"raw/{name}", index=False)
    said = run("init", "study", "--from", "raw")[2]
    assert "in other folders: late/4.csv." in said
    edit("study/tasks/raw.yaml", "\ndraft: true", "")
    assert coded(load_task("study/tasks/raw.yaml")) == coded(load(TRIALS))[:3]
