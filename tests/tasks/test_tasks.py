import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import coded

import cogsmith
from cogsmith import CogsmithError
from cogsmith.search.proposers.brief import brief_for
from cogsmith.tasks.task import load_task


def edit(path, old, new, count=-1):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new, count))


def test_files_as_people_save_them_give_the_clean_result(bandit):
    clean, table = coded(load_task(bandit)), pd.read_csv("trials.csv", dtype={"id": str})
    assert clean[0][0] == "001"
    messy = table.assign(choice=" " + table["choice"].str.upper(), reward=table["reward"] + 0.0)
    text = messy.rename(columns=lambda name: f"{name.title()} ").to_csv(
        sep=";", decimal=",", lineterminator="\r\n"
    )
    Path("messy.csv").write_text(f"\ufeffMy study\r\n\r\n{text};;;;\r\n", newline="")
    table.to_csv("tabs.tsv", sep="\t", index=False)
    table.to_excel("sheet.xlsx", index=False, startrow=2)
    table.to_parquet("columns.parquet")
    for data in ("messy.csv", "tabs.tsv", "sheet.xlsx", "columns.parquet", table):
        assert coded(load_task(bandit, data)) == clean


def test_an_accent_written_apart_from_its_letter_is_the_same_code(bandit):
    clean = coded(load_task(bandit))
    edit(bandit, "[left, right]", "[caf\u00e9, right]")
    edit("trials.csv", ",left,", ",cafe\u0301,")
    assert coded(load_task(bandit)) == clean


def test_one_file_a_participant_with_rows_out_of_order(bandit):
    clean, table = coded(load_task(bandit)), pd.read_csv("trials.csv", dtype={"id": str})
    for person, rows in table.assign(trial=range(len(table))).groupby("id"):
        rows.drop(columns="id").sample(frac=1, random_state=0).to_csv(f"{person}.csv", index=False)
    edit(bandit, "participant: id", "order: trial")
    assert coded(load_task(bandit, "00*.csv")) == clean


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("trials.csv", "left,", "-9,", r"column 'choice', rows .*'-9' is not one of the options"),
        ("trials.csv", ",0,0.3", ",,0.3", "column 'reward', rows .*an empty cell"),
        ("trials.csv", ",reward,", ",points,", "has no column 'reward'"),
        ("trials.csv", "p_left", "Reward", "2 columns called 'reward'"),
        ("bandit.yaml", "block:", "blok:", "blok: there is no such setting"),
        ("bandit.yaml", "name: bandit", "format: 2\nname: bandit", "format version 2"),
        ("bandit.yaml", "see: reward", "see: choice", "used twice"),
        ("bandit.yaml", "[p_left, p_right]", "[p_left, p_right, 1]", "has shape"),
        ("bandit.yaml", "given: [choice]", "given: [later]", "not an earlier choice"),
        (
            "bandit.yaml",
            "{prompt: 1, validation: 3}",
            "{prompt: [1, 2], validation: [002]}",
            "002 is in both",
        ),
        ("bandit.yaml", "validation: 3", "validation: 30", "asks for 30"),
        ("bandit.yaml", "Two slot machines.", "&a [*a]", "nests deeper"),
    ],
)
def test_mistakes_name_their_cause(bandit, file, old, new, message):
    edit(file, old, new)
    with pytest.raises(CogsmithError, match=message):
        load_task(bandit).participants("validation")


def test_another_encoding_needs_its_setting(bandit):
    Path("trials.csv").write_text(Path("trials.csv").read_text(), encoding="utf-16")
    with pytest.raises(CogsmithError, match="`encoding` setting"):
        load_task(bandit)
    edit(bandit, "block: block", "block: block\nencoding: utf-16")
    assert len(load_task(bandit).everyone) == 8


def test_missed_trials_are_skipped_whole_and_counted(bandit):
    choices = ["timeout", "left", "", "NA", "right", "timeout", "left", "timeout"]
    table = pd.DataFrame(
        {"id": [1] * 7 + [2], "block": [1] * 6 + [2, 1], "choice": choices, "reward": -1}
    )
    [person] = load_task(bandit, table).participants()
    assert person.rows[:, 0].tolist() == [1, 2, 0]
    assert person.block_ends == (2, 3)


def write(task, model):
    Path("task.yaml").write_text(f"name: t\nparticipant: id\n{task}")
    Path("m.py").write_text(f"def model(task):\n    while task.next_trial():\n        {model}\n")


def test_masks_and_forced_choices_hold_in_fitting_and_simulation():
    write(
        "trial:\n- {see: room, levels: [red, blue]}\n"
        "- {choose: door, options: [a, b, c], scored_if: free, relabel: true,\n"
        "   available: {given: [room], mask: [[1, 1, 0], [0, 1, c_open]]}}\n",
        "task.choose(np.ones(3) / 3)",
    )
    table = pd.DataFrame(
        {"id": np.arange(300) % 5, "room": ["red", "blue", "blue"] * 100, "c_open": [0, 1, 0] * 100}
    )
    table = table.assign(door=["a", "c", "b"] * 100, free=np.arange(300) >= 30)
    [fit] = cogsmith.fit("task.yaml", "m.py", data=table)
    assert fit.values("nll").sum() == pytest.approx(180 * math.log(2))
    twins = cogsmith.simulate("task.yaml", "m.py", data=table)
    assert twins.groupby(["room", "c_open"])["door"].agg(set).tolist() == [
        {"b"},
        {"b", "c"},
        {"a", "b"},
    ]
    assert set(twins.query("free == 'False' and room == 'red'")["door"]) == {"a"}
    with pytest.raises(CogsmithError, match="was not available"):
        load_task("task.yaml", table.assign(door="c"))


def test_one_row_a_stage_and_optional_arrays():
    write(
        "stages: {trial: trial, stage: stage}\ntrial:\n"
        "- {see: cues, column: [cue_1, cue_2], optional: true}\n"
        "- {choose: first, column: key_1, options: [f, j]}\n"
        "- {choose: second, column: key_2, options: [f, j]}\n",
        "pass",
    )
    table = pd.DataFrame(
        {
            "id": 1,
            "trial": [1, 1, 2, 3, 3],
            "stage": [1, 2, 1, 2, 1],
            "key": [*"fjffj"],
            "cue": [5, None, 0, 7, 8],
        }
    )
    task = load_task("task.yaml", table)
    seen = {
        field.name: task.everyone[0].rows[:, field.span].squeeze() for field in task.layout.fields
    }
    np.testing.assert_equal(
        seen, {"skipped": [0, 1], "cues": [[5, np.nan], [8, 7]], "first": [0, 1], "second": [1, 0]}
    )


def test_a_simulation_comes_back_as_one_row_a_stage():
    write(
        "stages: {trial: trial, stage: stage}\ntrial:\n"
        "- {choose: first, column: key_1, options: [f, j]}\n"
        "- {choose: second, column: key_2, options: [f, j]}\n",
        "task.choose((0.0, 1.0)); task.choose((1.0, 0.0))",
    )
    table = pd.DataFrame({"id": "01", "trial": [1, 1, 2], "stage": [1, 2, 1], "key": [*"fjf"]})
    twins = cogsmith.simulate("task.yaml", "m.py", data=table)
    pd.testing.assert_frame_equal(twins[[*table]], table.assign(key=["j", "f", ""]))


def test_every_outcome_rule_follows_the_written_choice_through_relabelling():
    write(
        "trial:\n- {see: prices, column: [pa, pb, pc], by_option: pick}\n"
        "- {choose: pick, options: [a, b, c], relabel: true}\n"
        "- {see: place, levels: [x, y], simulate: {given: [pick], probability: [0, 0.25, 1]}}\n"
        "- {see: points, simulate: {given: [place], mean: [10, 20], sd: 2}}\n"
        "- {see: paid, simulate: {given: [pick], stored: [pa, pb, pc]}}\n"
        "- {see: right, simulate: {given: [pick], correct: key, values: [-1, 1]}}\n",
        "task.choose(task.prices / 10)",
    )
    table = pd.DataFrame({"id": np.arange(3000) % 6, "pa": 1, "pb": 3, "pc": 6, "key": "b"})
    table = table.assign(pick="a", place="x", points=0, paid=0, right=0)
    twins = cogsmith.simulate("task.yaml", "m.py", data=table).astype(
        {"points": float, "paid": float, "right": float}
    )
    by_pick = twins.assign(at_y=twins["place"] == "y").groupby("pick")
    assert (by_pick.size() / 3000).tolist() == pytest.approx([0.1, 0.3, 0.6], abs=0.03)
    assert by_pick["at_y"].mean().tolist() == pytest.approx([0, 0.25, 1], abs=0.05)
    assert by_pick[["paid", "right"]].mean().to_numpy().tolist() == [[1, -1], [3, 1], [6, -1]]
    np.testing.assert_allclose(
        twins.groupby("place")["points"].agg(["mean", "std"]), [[10, 2], [20, 2]], atol=0.2
    )


def test_simulated_parameters_are_recovered(bandit):
    design = pd.concat([pd.read_csv("trials.csv")] * 3).assign(
        id=1, block=lambda t: np.arange(len(t)) // 20
    )
    twins = cogsmith.simulate(bandit, "template", parameters={"rate": 0.4, "beta": 3}, data=design)
    [fit] = cogsmith.fit(bandit, "template", data=twins, starts=3)
    assert fit.participants[0].parameters == pytest.approx({"rate": 0.4, "beta": 3}, rel=0.2)
    edit(bandit, ", simulate: {given: [choice], probability: [p_left, p_right]}", "")
    with pytest.raises(CogsmithError, match="how reward follows"):
        cogsmith.simulate(bandit, "template")


def test_a_narrative_stays_text(bandit):
    narrative = "narrative: '{choice.__class__} {0!r} took {choice}'\n"
    narrative += "labels: {choice: {left: '{reward}', right: R}}"
    edit(bandit, "block: block", f"block: block\n{narrative}")
    [lines] = brief_for(load_task(bandit)).examples
    assert set(lines[:40]) == {
        f"{{choice.__class__}} {{0!r}} took {word}" for word in ("{reward}", "R")
    }
    assert lines[40].startswith("(new block)")
