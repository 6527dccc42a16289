"""Inputs on which a wrong answer looks right. Those in cases/ are synthetic, and model-written.

A BIC is given only where another task file, or a plain implementation here, vouches for it.
"""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import CASES, add, coded, edit, told
from scipy.optimize import minimize
from scipy.special import log_expit

import cogsmith
from cogsmith import CogsmithError
from cogsmith.console import printable
from cogsmith.data.choice_files import read_rates
from cogsmith.settings import read_yaml
from cogsmith.study.folder import make_study
from cogsmith.tasks.account import describe_data
from cogsmith.tasks.task import load_task

pytestmark = pytest.mark.usefixtures("case")


def bic(task, **bounds):
    return cogsmith.fit(task, "delta_rule", starts=3, bounds=bounds)[0].mean("bic")


def plain_bic(trials):
    """The delta rule, which learns nothing where the reward is NaN."""

    def nll(point, person):
        values, total = np.zeros(2), 0
        for choice, reward in person[["choice", "reward"]].itertuples(index=False):
            total -= log_expit(point[1] * (values[choice] - values[1 - choice]))
            values[choice] += 0 if np.isnan(reward) else point[0] * (reward - values[choice])
        return total

    scores = []
    for _, person in trials.groupby("id"):
        fits = [minimize(nll, x, (person,), bounds=[(0, 1), (0, 20)]) for x in [(0.1, 5), (0.7, 2)]]
        scores.append(2 * min(fit.fun for fit in fits) + 2 * np.log(len(person)))
    return np.mean(scores)


def refused(message, task="task.yaml"):
    with pytest.raises(CogsmithError, match=message):
        cogsmith.validate(task)


def drafted(source, **options):
    """The draft, with nothing changed but that it is one."""
    [path] = cogsmith.init_study("study", source=source, **options).glob("tasks/*.yaml")
    edit(path, "\ndraft: true", "")
    return load_task(path)


def steps(task):
    return [(step.source, step.codes) for step in task.spec.trial]


def test_every_case_has_a_test():
    tests = "".join(path.read_text() for path in CASES.parent.rglob("test_*.py"))
    assert [path.name for path in CASES.iterdir() if path.name not in tests] == []


def test_sessions_share_block_labels():
    truth = coded(load_task("truth.yaml"))
    for name in ("task", "list", "no_order", "restart"):
        assert coded(load_task(f"{name}.yaml")) == truth, name
    assert bic("task.yaml", beta=(0, 10)) == pytest.approx(34.61, abs=0.005)


def test_runs_become_participants():
    refused(r'from_file: "sub-\{id\}_\*"')
    add('participant: {from_file: "sub-{id}_*"}')
    refused("`several_files: continue`")
    add("several_files: continue")
    task = load_task("task.yaml")
    assert [(x.id, x.block_ends) for x in task.everyone] == [(f"0{n}", (60,)) for n in range(1, 5)]
    assert coded(drafted("raw")) == coded(task)


@pytest.mark.parametrize("rule", ["first", "last", "longest", "restart", "continue"])
def test_restarted_participant(rule):
    a, b = (len(pd.read_csv(f"raw/p1_{part}.csv")) for part in "ab")
    expected = {"first": (a,), "restart": (a, a + b), "continue": (a + b,)}.get(rule, (b,))
    for name in ("task.yaml", "order.yaml"):
        refused("Participant 1 is in p1_a.csv, p1_b.csv.*`several_files`", name)
        edit(name, "trial:", f"several_files: {rule}\ntrial:")
        assert load_task(name).everyone[0].block_ends == expected
    assert coded(load_task("task.yaml")) == coded(load_task("order.yaml"))


def test_space_key_and_timeouts():
    assert "96 trials kept, 24 missed" in describe_data(load_task("task.yaml"))


def test_go_nogo():
    for task in (load_task("task.yaml"), load_task("null.yaml"), drafted("raw")):
        assert [person.n_scored(task.layout) for person in task.everyone] == [40] * 3
        assert sum(x.rows[:, task.layout.choices[0].chosen].sum() for x in task.everyone) == 36


def test_conditional_second_choice():
    [fit] = cogsmith.fit("task.yaml", "bias.py", starts=3)
    by_person = pd.read_csv("d.csv").groupby("id")
    assert [x.parameters["p"] for x in fit.participants] == pytest.approx(
        by_person["agency"].mean().tolist(), abs=1e-3
    )
    assert sum(person.n_choices for person in fit.participants) == 120 + 57
    edit("task.yaml", ", scored_if: agency", "")
    refused(r"asked_if: \{agency: \[1\]\}")


def test_sentinel_in_outcome():
    refused(r"'-999' lies far from the other values.*missed: \[-999\]")
    trials = pd.read_csv("d.csv", na_values=[-999])
    assert bic("missed.yaml") == pytest.approx(plain_bic(trials), abs=0.01)


def test_latency_taken_as_outcome():
    assert bic("task.yaml") == pytest.approx(bic("truth.yaml")) == pytest.approx(81.61, abs=0.005)
    assert "learn from 'reward' (0 to 1), not from latency" in told(load_task("task.yaml"))


def test_draft_resets_at_reversals(run):
    task = drafted("trials.csv")
    assert steps(task) == [("choice", (0, 1)), ("outcome", ())]
    path = "study/tasks/trials.yaml"
    assert "Models never restart" in run("fit", path, "random")[2]
    edit(path, "# block:", "block:")
    assert "Models restart where 'block' changes" in run("fit", path, "random")[2]


def test_simulate_keeps_real_accuracy(run):
    code, out, err = run("simulate", "task.yaml", "random")
    assert (code, out, "broken in 47 of 240 trials" in err) == (1, "", True)
    edit("task.yaml", "correct: correct", "correct: correct, chances: [0.2, 0.8]")
    code, out, err = run("simulate", "task.yaml", "random")
    twins = pd.read_csv(io.StringIO(out))
    assert not {"accuracy", "rt"} & set(twins)
    assert "real responses: rt, accuracy" in err
    paid = twins.groupby(twins["choice"] == twins["correct"])["outcome"].mean()
    assert paid.tolist() == pytest.approx([0.2, 0.8], abs=0.1)


def test_simulate_values_mismatch():
    refused("gives 0, 1, but the data has 0, 100")
    refused("gives -1, 1, but the data has 0, 1", "signed.yaml")
    refused("'0' is not one of", "levels.yaml")
    assert cogsmith.fit("task.yaml", "random")  # which does not use the rule


def test_reward_scale():
    expected = plain_bic(pd.read_csv("d.csv"))
    for name in ("unit", "task", "big", "dollars"):
        assert bic(f"{name}.yaml") == pytest.approx(expected, abs=0.01), name
    drawn = cogsmith.recover("rec.yaml", "delta_rule", participants=6, starts=2).parameters
    assert drawn.query("parameter == 'beta'")["true"].max() <= 0.1
    assert len(cogsmith.simulate("rec.yaml", "delta_rule", parameters={"beta": 3})) == 600


def test_late_participants_move_splits():
    make_study(Path("study"))
    for name in ("task.yaml", "trials.csv"):
        shutil.copy(name, "study/tasks")
    before = load_task("study/tasks/task.yaml").splits
    assert before == load_task("task.yaml").splits
    assert not load_task("task.yaml", "later.csv").splits.items() >= before.items()
    later = load_task("study/tasks/task.yaml", "later.csv")
    assert later.splits.items() > before.items()
    assert len(later.splits) == len(later.everyone)


def test_thousands_points():
    table = read_rates("rates.csv")
    assert table["a_outcomes"].tolist() == [[1000], [500]]
    assert table[["rate", "count"]].to_numpy().tolist() == [[0.38, 40], [0.5, 1200]]


def test_rates_header_ignored():
    for name in ("plural_delay.csv", "delay_with_unit.csv"):
        refused("If it is `b_delay`", name)


@pytest.mark.slow
def test_audit_offset():
    offset, prior, honest = cogsmith.audit("task.yaml", ["offset.py", "log_prior.py", "honest.py"])
    assert [(finding.kind, finding.size) for finding in offset.findings] == [("offset", 50)]
    assert ([finding.kind for finding in prior.findings], honest.findings) == (["offset"], ())
    with pytest.raises(CogsmithError, match="failed its audit"):
        cogsmith.fit("task.yaml", "offset.py")


def test_literal_table(run):
    _, out, err = run("fit", "task.yaml", "table.py", "--starts", 2)
    assert ("literal table" in out, "literal table of 30" in err) == (True, True)
    _, out, _ = run("fit", "task.yaml", "table.py", "delta_rule", "--starts", 2, "--json")
    assert ["literal table" in str(x["cautions"]) for x in json.loads(out)["models"]] == [
        True,
        False,
    ]


def test_aborted_files():
    task = load_task("task.yaml")
    assert [person.id for person in task.everyone] == ["1", "2"]
    assert "with no trials: p3.csv, p4.csv" in told(task)
    assert coded(drafted("raw")) == coded(task)


def test_list_valued_cells():
    refused("several codes")
    refused("two options are both 'left'", "four.yaml")
    codes = {side: [f"['{side}']", f'["{side}"]'] for side in ("left", "right")}
    edit("task.yaml", "[left, right]", json.dumps(codes))
    task = load_task("task.yaml")
    chosen = np.concatenate([x.rows[:, task.layout.choices[0].chosen] for x in task.everyone])
    assert np.bincount(chosen.astype(int)).tolist() == [27, 31]
    assert coded(drafted("raw")) == coded(task)


def test_optional_outcome():
    refused("mark its `see` as `optional`", "plain.yaml")
    assert bic("task.yaml") == pytest.approx(plain_bic(pd.read_csv("d.csv")), abs=0.01)


def test_one_participant():
    result = cogsmith.validate("task.yaml")
    assert "40 trials kept" in result.summary
    assert "a search needs more people" in result.notes[-1]


def test_drug_conditions():
    both, active = (dict(x[:2] for x in coded(load_task(f"{n}.yaml"))) for n in ("task", "kept"))
    assert (len(both), {name: both[f"{name}/active"] for name in active}) == (6, active)
    [apart] = cogsmith.fit("task.yaml", "delta_rule")
    [joint] = cogsmith.fit("task.yaml", "delta_rule", by="drug")
    assert len(joint.participants) == 3
    assert joint.mean("nll") == pytest.approx(2 * apart.mean("nll"), abs=0.01)
    assert {row["term"] for row in joint.population.effects} == {"drug: active - placebo"}


def test_eprime_type_rows():
    task = drafted("e.txt")
    assert steps(task) == [("Pick.RESP", ("{leftarrow}", "{rightarrow}")), ("Points", ())]
    assert coded(task) == coded(load_task("task.yaml"))


def test_qualtrics():
    task, wide = drafted("wide.csv"), pd.read_csv("wide.csv", skiprows=[1, 2], index_col=1)
    chosen = {x.id: x.rows[:, task.layout.choices[0].chosen].tolist() for x in task.everyone}
    assert chosen == (wide.filter(like="choice") == "Yes").T.to_dict("list")
    edit("study/tasks/wide.yaml", "skip_rows: [2, 3]", "")
    refused(r"skip_rows: \[2, 3\]", "study/tasks/wide.yaml")


@pytest.mark.parametrize(
    ("folder", "header"), [("raw", "choice,reward,rt"), ("spaces", "phase,choice,reward,rt")]
)
def test_no_header(run, folder, header):
    refused("`header: ")
    code, _, err = run("init", "study", "--from", folder)
    assert (code, "--header" in err, Path("study").exists()) == (1, True, False)
    assert run("init", "by-command", "--from", folder, "--header", header)[0] == 0
    assert read_yaml(Path(f"by-command/tasks/{folder}.yaml"))["header"] == header.split(",")
    task = drafted(folder, header=header.split(","))
    expected = pd.read_csv("raw/s1.csv", header=None)
    assert task.everyone[0].rows[:, -1].tolist() == expected[1].tolist()


def test_gorilla_draft():
    task = drafted("d.csv")
    assert steps(task) == [("Response", ("a", "b")), ("Correct", ())]
    assert [(x.id, len(x.rows)) for x in task.everyone] == [(str(n), 10) for n in range(11, 15)]


@pytest.mark.parametrize(
    ("file", "rewards"),
    [
        ("d.json", None),
        ("p.json", None),
        ("d.mat", [0, 0.5, 1] * 13 + [0]),
    ],
)
def test_other_formats(file, rewards):
    expected = rewards or pd.read_json(file)["reward"].tolist()
    assert drafted(file).everyone[0].rows[:, -1].tolist() == expected


def test_simulate_round_trip(run):
    Path("twins.csv").write_text(run("simulate", "task.yaml", "random")[1])
    assert ",'+," in Path("twins.csv").read_text()
    twins = cogsmith.simulate("task.yaml", "random")
    expected = [(printable(name), *rest) for name, *rest in coded(load_task("task.yaml", twins))]
    assert coded(load_task("task.yaml", "twins.csv")) == expected


def test_big_integer(run):
    code, _, err = run("fit", "task.yaml", "big_integer.py")
    assert (code, "big_integer failed: line 2: the number is too large" in err) == (1, True)
