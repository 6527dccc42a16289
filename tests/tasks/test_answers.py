"""What was chosen and seen in a trial, and how simulation stands in for it."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import coded, learners, load, task_file, told

import cogsmith
from cogsmith import CogsmithError
from cogsmith.checks.signatures import predictive_check
from cogsmith.models.catalog import find_model
from cogsmith.search.proposers.brief import brief_for
from cogsmith.tasks.task import load_task

TRIALS = learners(n_trials=60)
CHOOSE = {"choose": "choice", "options": [0, 1]}
PAYS = {"see": "reward", "simulate": {"given": ["choice"], "probability": [0.3, 0.7]}}


def chosen(cells, options, **keys):
    table = pd.DataFrame({"id": 1, "key": cells})
    task = load(table, trial=[{"choose": "key", "options": options, **keys}])
    return task.everyone[0].rows[:, task.layout.choices[0].chosen].tolist()


@pytest.mark.parametrize(
    ("cells", "options", "keys", "expected"),
    [
        (["f", "F", "d", "j"], {"left": ["f", "F", "d"], "right": "j"}, {}, [0, 0, 0, 1]),
        (["f", "d", "j"], [["f", "d"], ["j"]], {}, [0, 0, 1]),
        ([" ", "", "f", "NA"], [" ", "f"], {}, [0, 1]),
        ([" ", "space", "", "f"], {"go": [" ", "space"], "f": "f"}, {}, [0, 0, 1]),
        ([" ", "", "None"], [" ", None], {}, [0, 1, 1]),
        (["go", "", "NA"], ["go", None], {"missed": ["NA"]}, [0, 1]),
        (["go", "", "None"], ["go", "None"], {"missed": [None]}, [0, 1]),
        (["a", "none", ""], ["a", "b", "none"], {}, [0, 2]),
        ([" ", "f", "j"], ["f", "j"], {}, [0, 1]),
        (["1_1", "11"], ["1_1", "11"], {}, [0, 1]),
    ],
)
def test_codes_and_blanks(cells, options, keys, expected):
    assert chosen(cells, options, **keys) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([" ", "f"], "may have lost its spaces"),
        ({"left": "f", "right": "F"}, "listed twice"),
        ({"left": "f", "right": []}, "each one a code"),
        ([{"f": 1}, "j"], "put it in quotes"),
    ],
)
def test_options_that_cannot_be_right(options, message):
    with pytest.raises(CogsmithError, match=message):
        chosen(["", "f"], options)


@pytest.fixture
def offers():
    """A gamble is played only if it is accepted, and only then does it pay."""
    table = TRIALS.assign(accept=np.where(np.arange(240) % 3, "yes", "no"))
    table.loc[table["accept"] == "no", ["choice", "reward"]] = None
    table.to_csv("d.csv", index=False)
    accept = {"choose": "accept", "options": ["no", "yes"], "relabel": True}
    trial = [accept, {**CHOOSE, "asked_if": {"accept": "yes"}}, {**PAYS, "optional": True}]
    return task_file(trial=trial)


def test_a_choice_that_was_not_asked_is_not_scored_or_learned_from(offers):
    guessing, learning = cogsmith.fit(offers, "random", "delta_rule_repeat", starts=2)
    assert guessing.values("nll") == pytest.approx([100 * np.log(2)] * 4)
    assert learning.compiled
    assert "choice (not asked)" in brief_for(load_task(offers)).examples[0][0]
    Path("careless.py").write_text(
        "def model(task):\n    values = np.zeros(2)\n    while task.next_trial():\n"
        "        task.choose(softmax(values))\n        values[task.choose(softmax(values))] += 1\n"
    )
    with pytest.raises(CogsmithError, match="IndexError"):
        cogsmith.fit(offers, "careless.py")


def test_in_simulation_it_is_asked_after_the_simulated_choice(offers):
    twins = cogsmith.simulate(offers, "random")
    assert 0.4 < (twins["accept"] == "yes").mean() < 0.6
    for name in ("choice", "reward"):
        assert (twins[name].isna() == (twins["accept"] == "no")).all()
    assert load_task(offers, twins).complete.all()
    check = predictive_check(load_task(offers), cogsmith.fit(offers, "random"), 1, 0)
    shares = check.groupby(level="condition").mean()
    assert (shares.loc["choice is 0"] + shares.loc["choice is 1"]).tolist() == pytest.approx([1, 1])


def test_a_column_can_say_when_a_choice_was_asked():
    table = TRIALS.assign(offered=TRIALS["trial"] % 2, first=TRIALS["reward"])
    table["choice"] = table["choice"].where(table["offered"] == 1)
    first = {"choose": "first", "options": [0, 1]}
    with pytest.raises(CogsmithError, match="give it `asked_if`"):
        load(table, trial=[first, CHOOSE])
    task = load(table, trial=[first, {**CHOOSE, "asked_if": "offered"}])
    assert task.everyone[0].n_scored(task.layout) == 90
    twins = cogsmith.simulate("task.yaml", "random")
    # A trial in which nothing was asked can still be watched.
    [person, *_] = load(
        table, trial=[{**CHOOSE, "asked_if": "offered"}, {"see": "reward"}]
    ).everyone
    assert person.rows[:, -1].tolist() == table["reward"][:60].tolist()
    assert (twins["choice"].notna() == (table["offered"] == 1)).all()


@pytest.mark.parametrize(
    ("scale", "code"), [(1, -99), (1, 99), (1, -9), (100, -99), (100, 9999), (-100, -999.0)]
)
def test_a_sentinel_is_refused_until_it_is_missed_or_real(scale, code):
    table = TRIALS.assign(reward=(TRIALS["reward"] * scale).mask(TRIALS["trial"] == 7, code))
    with pytest.raises(CogsmithError, match="looks like a code"):
        load(table)
    missed = load(table, trial=[CHOOSE, {"see": "reward", "missed": [code]}])
    assert np.isnan(missed.everyone[0].rows[6, -1])
    real = load(table, trial=[CHOOSE, {"see": "reward", "range": [-1000, 10_000]}])
    assert real.everyone[0].rows[6, -1] == code


def test_ordinary_values_are_no_sentinels_and_odd_ones_are_refused():
    for values in (np.arange(240) % 101, np.tile([100, 50, -1250, -250], 60), np.arange(240) - 120):
        assert "missed" not in told(load(TRIALS.assign(reward=values)))
    with pytest.raises(CogsmithError, match=r"`missed: \[-1\]`.*`range: \[-1, 1\]`"):
        load(TRIALS.assign(reward=TRIALS["reward"].mask(TRIALS["trial"] == 7, -1)))
    with pytest.raises(CogsmithError, match=r"from -1\.0 up to 0"):
        load(TRIALS, trial=[CHOOSE, {"see": "reward", "range": [-1, 0]}])


@pytest.mark.parametrize(
    ("names", "outcome"),
    [
        (["rt", "y"], "y"),
        (["reward", "confidence"], "reward"),
        (["points", "total_points"], "points"),
        (["confidence", "reward"], None),
        (["win", "loss"], None),
        (["rt"], None),
    ],
)
def test_the_outcome_is_clear_or_asked_for(names, outcome):
    table = TRIALS.assign(**dict.fromkeys(names, TRIALS["reward"]))
    steps = [{"see": name} for name in names]
    if not outcome:
        with pytest.raises(CogsmithError, match="role: outcome"):
            find_model(load(table, trial=[CHOOSE, *steps]), "delta_rule")
        steps[-1]["role"], outcome = "outcome", names[-1]
    assert (
        f"task.{outcome} " in find_model(load(table, trial=[CHOOSE, *steps]), "delta_rule").source
    )


def test_a_role_picks_the_state():
    table = TRIALS.assign(cue=TRIALS["trial"] % 2, side=TRIALS["trial"] % 3)
    cue, side = {"see": "cue", "levels": [0, 1]}, {"see": "side", "levels": [0, 1, 2]}
    assert "each side and not for each cue" in told(load(table, trial=[cue, side, CHOOSE, PAYS]))
    task = load(table, trial=[{**cue, "role": "state"}, side, CHOOSE, PAYS])
    assert "values[task.cue]" in find_model(task, "delta_rule").source


def test_the_fit_does_not_depend_on_the_unit_of_continuous_outcomes():
    points = np.random.default_rng(0).normal(50 + 10 * TRIALS["choice"], 15)
    task = task_file()
    fits = [
        cogsmith.fit(task, "delta_rule", data=TRIALS.assign(reward=points * x), starts=3)[0]
        for x in (1, 0.0037)
    ]
    assert fits[0].values("bic") == pytest.approx(fits[1].values("bic"), abs=0.01)


@pytest.mark.parametrize(
    ("rule", "message", "is_refused"),
    [
        ({"probability": [0.7, 0.3]}, "gives a chance of 0.70 where the data has 0.[23]", False),
        ({"probability": [0, 1]}, "is broken in", True),
        ({"stored": ["trial", "reward"]}, "is broken in", True),
        ({"mean": [30, 70], "sd": 1}, "from its `mean`", True),
        ({"mean": [0.3, 0.7], "sd": 4}, "from its `mean`", False),
        ({"probability": ["trail", "reward"]}, "no column 'trail'.*'trial' meant", True),
    ],
)
def test_a_rule_is_checked_against_the_data(rule, message, is_refused):

    [found] = load(
        TRIALS, trial=[CHOOSE, {**PAYS, "simulate": {"given": ["choice"], **rule}}]
    ).mismatches
    assert (bool(re.search(message, found.message)), found.rules_it_out) == (True, is_refused)
    assert load(TRIALS, trial=[CHOOSE, PAYS]).mismatches == []


def test_a_simulation_holds_nothing_that_people_did():
    rng = np.random.default_rng(1)
    design = {"block": TRIALS["trial"] // 31, "stake": TRIALS["trial"] % 5, "lag": rng.random(240)}
    missed = TRIALS["trial"] % 10 == 0
    outputs = []
    for seed in (0, 1):
        table = learners(n_trials=60, seed=seed).assign(**design, group="control")
        table = table.assign(
            rt=rng.random(240), said=rng.choice(["a", "b"], 240), score=table["id"] + seed
        )
        table["choice"] = table["choice"].mask(missed)
        task = task_file(trial=[CHOOSE, PAYS], block="block", filled="rt", carry="lag")
        outputs.append(cogsmith.simulate(task, "random", data=table))
    pd.testing.assert_frame_equal(*outputs)
    assert set(outputs[0]) >= {*design, "trial", "group"}
    assert outputs[0].loc[missed, ["choice", "reward"]].isna().all(axis=None)


def test_an_absent_outcome_follows_the_simulated_choice():
    is_absent = (TRIALS["choice"] == 0) | (TRIALS["trial"] > 50)
    load(
        TRIALS.assign(reward=TRIALS["reward"].mask(is_absent)),
        trial=[CHOOSE, {**PAYS, "optional": True}],
    )
    twins = cogsmith.simulate("task.yaml", "random")
    has_none = twins["reward"].isna()
    assert has_none[twins["choice"] == 0].all()
    assert not has_none[(twins["choice"] == 1) & (twins["trial"] <= 50)].any()
    assert has_none[(twins["trial"] > 50) & (TRIALS["choice"] == 1)].all()


def test_its_output_reads_back_whatever_the_data_was_like(run):
    table = TRIALS.assign(
        choice=TRIALS["choice"].map({0: " ", 1: ""}), reward=TRIALS["reward"] * 1.125
    )
    for (person, part), rows in table.groupby(["id", TRIALS["trial"] > 30]):
        options = {
            "sep": ";",
            "decimal": ",",
            "header": False,
            "index": False,
            "encoding": "utf-16",
        }
        rows[["choice", "reward"]].assign(x=0).to_csv(f"p{person}_{part:d}.txt", **options)
    task = task_file(
        data="p*.txt",
        encoding="utf-16",
        header=["choice", "reward", "x"],
        decimal=",",
        participant={"from_file": "p{id}_*"},
        several_files="restart",
        exclude=[4],
        trial=[
            {"choose": "choice", "options": {"go": " ", "wait": None}},
            {"see": "reward", "simulate": {**PAYS["simulate"], "values": [0, 1.125]}},
        ],
    )
    Path("twins.csv").write_text(run("simulate", task, "random")[1])
    assert run("validate", task, "--data", "twins.csv")[0] == 0
    twins = load_task(task, "twins.csv")
    assert [(x.id, x.block_ends) for x in twins.everyone] == [(x, (30, 60)) for x in "123"]
    assert coded(twins) == coded(load_task(task, cogsmith.simulate(task, "random")))
    assert set(twins.everyone[0].rows[:, -1]) == {0, 1.125}
    assert set(twins.everyone[0].rows[:, twins.layout.choices[0].chosen]) == {0, 1}
