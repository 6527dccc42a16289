"""Who is who, the order of their trials, who is included, and in which split."""

import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import coded, learners, load, task_file, told
from hypothesis import given
from hypothesis import strategies as st

import cogsmith
from cogsmith import CogsmithError
from cogsmith.study.folder import make_study
from cogsmith.tasks.ledger import repeated_scorings
from cogsmith.tasks.splits import assign_splits
from cogsmith.tasks.task import load_task
from cogsmith.tasks.task_file import Splits

TRIALS = learners()
HALF = (TRIALS["trial"] > 20) + 1
AFRESH = (TRIALS["trial"] - 1) % 20 + 1


def ids(task):
    return [person.id for person in task.everyone]


def in_files(table, name, by, columns=None):
    for key, part in table.groupby(by):
        path = Path(name.format(*key))
        path.parent.mkdir(parents=True, exist_ok=True)
        part[columns or list(part)].to_csv(path, index=False)


@pytest.mark.parametrize("other", ["01", "1.0", "sub-1", "\N{FULLWIDTH DIGIT ONE}"])
def test_one_person_spelt_two_ways(other):
    table = TRIALS.assign(
        id=TRIALS["id"].astype(str).mask((TRIALS["id"] == 1) & (HALF == 2), other)
    )
    with pytest.raises(CogsmithError, match="similar_ids"):
        load(table)
    assert [len(x.rows) for x in load(table, similar_ids="same").everyone] == [40] * 4
    assert len(load(table, similar_ids="different").everyone) == 5


def test_ids_that_only_look_alike_are_kept_apart():
    names = ["1_11", "11_1", "12345678901234567890", "12345678901234567891"]
    table = TRIALS.assign(id=np.repeat(names, 40))
    assert sorted(ids(load(table))) == sorted(names)
    assert ids(load(table, keep={"id": names[2]})) == [names[2]]
    with pytest.raises(CogsmithError, match="a spreadsheet has rounded"):
        load(table.replace(dict.fromkeys(names[2:], "1.23457E+19")))


def test_accents_and_bare_numbers_do_not_hide_a_person():
    with pytest.raises(CogsmithError, match="'Zoë' and 'Zoe'"):
        load(TRIALS.assign(id=np.repeat(["Al", "Zoë", "Zoe", "Bo"], 40)))
    with pytest.raises(CogsmithError, match="'2' and 'P2'"):
        load(TRIALS.assign(id=np.repeat(["P1", "P2", "2", "C1"], 40)))
    assert len(ids(load(TRIALS.assign(id=np.repeat(["P1", "P2", "1", "2"], 40))))) == 4


@pytest.mark.parametrize(
    "name", ["{}_task_2024-03-0{}_10h22.01", "p{}_2024_Mar_0{}_1030", "{}-2024030{}"]
)
def test_files_that_differ_only_in_a_date_are_one_person(name):
    in_files(TRIALS.assign(day=HALF), f"raw/{name}.csv", ["id", "day"], ["choice", "reward"])
    with pytest.raises(CogsmithError, match="several runs or sessions") as refusal:
        load(data="raw/*", participant=None)
    pattern = str(refusal.value).split('"')[1]
    task = load(data="raw/*", participant={"from_file": pattern}, several_files="continue")
    assert [rows for _, *rows in coded(task)] == [rows for _, *rows in coded(load(TRIALS))]


def test_dated_files_without_an_id_are_a_person_each():
    in_files(TRIALS, "raw/exp1_2024-03-0{}.csv", ["id"], ["choice", "reward"])
    assert len(load(data="raw/*", participant=None).everyone) == 4


def test_files_that_differ_in_a_last_letter_are_refused():
    table = TRIALS.assign(part=HALF.map({1: "a", 2: "b"}))
    in_files(table, "raw/p{}{}.csv", ["id", "part"], ["choice", "reward"])
    with pytest.raises(CogsmithError, match="file names begin alike"):
        load(data="raw/*", participant=None)


def test_rows_that_are_there_twice():
    timed = TRIALS.assign(rt=np.arange(len(TRIALS)) + 300)
    for copied in (
        pd.concat([timed, timed[timed["id"] == 2]]),
        pd.concat([TRIALS, TRIALS[TRIALS["id"] == 2]]),
        pd.concat([timed, timed[50:51]]).sort_index(),
    ):
        with pytest.raises(CogsmithError, match=r"participant 2 repeat.*`repeats: drop`"):
            load(copied)
        assert coded(load(copied, repeats="drop")) == coded(load(TRIALS))
        assert len(load(copied, repeats="keep", several_runs="continue").cells) == len(copied)
    assert len(load(TRIALS.assign(trial=AFRESH), several_runs="continue").cells) == len(TRIALS)
    assert len(load(TRIALS.drop(columns="trial")).cells) == len(TRIALS)


def test_a_table_of_people_is_not_taken_for_one_person():
    with pytest.raises(CogsmithError, match="`participant: subject`"):
        load(TRIALS.rename(columns={"id": "subject"}), participant=None)
    with pytest.raises(CogsmithError, match="`participant: id`"):
        load(TRIALS, participant=None)


def test_ids_that_each_site_counts_apart():
    table = TRIALS.assign(site=np.repeat(["a", "b"], 80), id=(TRIALS["id"] - 1) % 2)
    unnumbered = table.drop(columns="trial")
    for rows in (table, table.sort_values(["id", "site"]), unnumbered):
        with pytest.raises(CogsmithError, match=r"`participant: \[site, id\]`"):
            load(rows)
    with pytest.raises(CogsmithError, match="comes back after others"):
        load(unnumbered.drop(columns="site"))
    assert load(unnumbered, several_runs="restart").everyone[0].block_ends == (40, 80)
    assert ids(load(table, participant=["site", "id"])) == ["a/0", "a/1", "b/0", "b/1"]


@pytest.mark.parametrize(
    "name", ["raw/s{}_day{}.csv", "raw/s{}/run-{}/trials.csv", "raw/day{1}/s{0}.csv"]
)
def test_the_suggested_pattern_joins_numbered_files_in_numeric_order(name):
    in_files(
        TRIALS.assign(part=(TRIALS["trial"] + 1) // 2), name, ["id", "part"], ["choice", "reward"]
    )
    with pytest.raises(CogsmithError, match="several runs or sessions") as caught:
        load(data="raw/**/*.csv", participant=None)
    pattern = str(caught.value).split('"')[1]
    joined = load(data="raw/**/*.csv", participant={"from_file": pattern})
    assert coded(joined) == [(f"s{x}", *rest) for x, *rest in coded(load(TRIALS))]


def test_parts_of_a_files_name_are_columns():
    in_files(TRIALS.assign(half=HALF), "raw/p{}_{}.csv", ["id", "half"], ["choice", "reward"])
    with pytest.raises(CogsmithError, match="file names begin alike"):
        load(data="raw/*", participant=None)
    task = load(data="raw/*", participant={"from_file": "p{id}_{half}"}, block="half")
    assert coded(task) == coded(load(TRIALS.assign(half=HALF), block="half"))
    with pytest.raises(CogsmithError, match=r"p1_1\.csv does not fit"):
        load(data="raw/*", participant={"from_file": "s{id}"})


def test_one_persons_files_need_no_key_if_the_count_of_trials_goes_on():
    in_files(TRIALS.assign(part=HALF * (TRIALS["id"] == 1)), "raw/{}-{}.csv", ["id", "part"])
    assert coded(load(data="raw/*")) == coded(load(TRIALS))


def test_a_merged_file_beside_its_parts_does_not_double_the_trials():
    in_files(TRIALS, "raw/{}.csv", ["id"])
    TRIALS.to_csv("raw/all.csv")
    with pytest.raises(CogsmithError, match=r"Participant 1 is in 1\.csv, all\.csv"):
        load(data="raw/*")


def test_a_restart_is_noticed_even_if_everyone_had_one():
    aborted = TRIALS[TRIALS["trial"] < 4 * TRIALS["id"]]
    in_files(pd.concat([aborted.assign(x="a"), TRIALS.assign(x="b")]), "raw/{}{}.csv", ["id", "x"])
    with pytest.raises(CogsmithError, match=r"Participant 4 is in 4a\.csv, 4b\.csv"):
        load(data="raw/*")
    assert coded(load(data="raw/*", several_files="last")) == coded(load(TRIALS))


def test_files_whose_names_are_out_of_order():
    table = TRIALS.assign(when=HALF.map({1: "pre", 2: "post"}))
    in_files(table, "raw/{}_{}.csv", ["id", "when"])
    with pytest.raises(CogsmithError, match=r"out of order.*order: \[trial\]"):
        load(data="raw/*")
    assert coded(load(data="raw/*", order="trial")) == coded(load(TRIALS))


@pytest.mark.parametrize("jitter", [0, 0.5])
def test_sessions_that_count_afresh_are_never_shuffled_together(jitter):
    table = TRIALS.assign(session=HALF, trial=AFRESH + jitter * HALF / 2)
    with pytest.raises(CogsmithError, match=r"block: \[session\].*order: \[session, trial\]"):
        load(table, order="trial")
    assert coded(load(table, order=["session", "trial"], several_runs="continue")) == coded(
        load(TRIALS)
    )
    in_files(table.drop(columns="session").assign(x=HALF), "raw/{}_{}.csv", ["id", "x"])
    with pytest.raises(CogsmithError, match="several_files: continue"):
        load(data="raw/*", order="trial")
    assert coded(load(data="raw/*", order="trial", several_files="continue")) == coded(load(TRIALS))


def test_sessions_of_one_block_each():
    table = TRIALS.assign(session=HALF, block=1, trial=AFRESH)
    with pytest.raises(CogsmithError, match=r"`block: session`.*`several_runs: continue`"):
        load(table)
    with pytest.raises(CogsmithError, match=r"block: \[session, block\]"):
        load(table, block="block")
    assert load(table, block="block", recurring_blocks="resume").everyone[0].block_ends == (40,)


def test_a_session_that_begins_with_the_last_ones_label_begins_a_block():
    table = TRIALS.assign(session=HALF, block=np.tile(np.repeat([*"abba"], 10), 4))
    for keys in ({}, {"order": "trial"}):
        assert load(table, block="block", **keys).everyone[0].block_ends == (10, 20, 30, 40)


def test_a_label_that_comes_back_is_the_users_to_explain():
    table = TRIALS.assign(room=(TRIALS["trial"] - 1) // 10 % 2)
    for rows in (table, table.sort_values("room"), table.sample(frac=1, random_state=0)):
        with pytest.raises(CogsmithError, match="recurring_blocks"):
            load(rows, block="room", order="trial")
        for rule, ends in (("restart", (10, 20, 30, 40)), ("resume", (20, 40))):
            task = load(rows, block="room", order="trial", recurring_blocks=rule)
            assert task.everyone[0].block_ends == ends


def test_interleaved_pairs_are_learned_apart():
    table = TRIALS.assign(pair=TRIALS["trial"] % 2)
    task = load(table, block="pair", order="trial")
    assert coded(task) == coded(load(table.sort_values(["pair", "trial"]), block="pair"))


def test_rows_out_of_order_and_copied_people_are_refused():
    with pytest.raises(CogsmithError, match=r"`order: \[trial\]`"):
        load(TRIALS.sort_values("trial", key=lambda x: x.astype(str)))
    copied = pd.concat([TRIALS, TRIALS[:40].assign(id=5)])
    with pytest.raises(CogsmithError, match="copied: 1 and 5"):
        load(copied)
    assert coded(load(copied, repeats="drop")) == coded(load(TRIALS))
    assert len(ids(load(copied, repeats="keep"))) == 5


def test_twins_in_a_short_questionnaire_are_no_copies():
    rng = np.random.default_rng(0)
    thresholds = np.repeat(rng.random(60), 27)
    answers = learners(60, 27).assign(choice=(np.tile(rng.random(27), 60) > thresholds) * 1)
    assert "copi" not in told(load(answers, trial=[{"choose": "choice", "options": [0, 1]}]))


def test_whoever_is_lost_is_named():
    table = TRIALS.assign(phase=np.where(TRIALS["id"] == 2, "practice", "main"))
    table = table.assign(choice=table["choice"].mask(table["id"] == 3))[:-30]
    said = told(
        load(
            pd.concat([table, learners(2, 40, 1).assign(id=lambda t: t["id"] + 4, phase="main")]),
            keep={"phase": "main"},
        )
    )
    for part in (
        "40 rows, and with them participant 2",
        "no scored choice: participant 3",
        "4 (10)",
    ):
        assert part in said


def test_a_long_file_that_lacks_a_column_is_not_taken_for_an_aborted_one():
    in_files(TRIALS, "raw/{}.csv", ["id"])
    TRIALS[:40].rename(columns={"reward": "rewards"}).to_csv("raw/1.csv")
    with pytest.raises(CogsmithError, match=r"1\.csv has no column 'reward'.*'rewards' meant"):
        load(data="raw/*")


@pytest.mark.parametrize(
    ("codes", "is_slip"),
    [
        (["main", "tranfser"], True),
        (["main", "trans"], True),
        (["main", 2], True),
        (["main", "extra"], False),
    ],
)
def test_a_filter_value_that_matches_nothing(codes, is_slip):
    table = TRIALS.assign(phase=HALF.map({1: "main", 2: "transfer"}))
    if is_slip:
        with pytest.raises(CogsmithError, match="matches nothing"):
            load(table, keep={"phase": codes})
    else:
        assert "'extra' for 'phase', which matches nothing" in told(
            load(table, keep={"phase": codes})
        )


def test_a_cell_that_nearly_matches_a_filter_is_refused():
    table = TRIALS.assign(phase=HALF.map({1: "main", 2: "mian"}))
    with pytest.raises(CogsmithError, match=r"have 'mian'.*`drop`"):
        load(table, keep={"phase": "main"})
    assert len(load(table, keep={"phase": "main"}, drop={"phase": "mian"}).cells) == 80


PEOPLE = pd.DataFrame({"id": [1, 2, 3, 4], "failed": [0, 1, 0, 0], "age": [20.5, 30, 70, 41]})


@pytest.mark.parametrize(
    "save",
    [
        lambda: PEOPLE.to_csv("p.csv", index=False),
        lambda: PEOPLE[::-1].rename(columns=str.upper).to_csv("p.csv", sep=";", decimal=","),
        lambda: PEOPLE.astype(float).assign(failed=PEOPLE["failed"] > 0).to_csv("p.csv"),
        lambda: pd.concat([PEOPLE, PEOPLE[:1]]).to_csv("p.csv", index=False),
        lambda: (
            PEOPLE.drop(columns="id")
            .assign(participant_id=[f"sub-0{n}" for n in range(1, 5)])
            .to_csv("p.csv", sep="\t")
        ),
    ],
)
def test_a_participant_table_as_people_save_it(save):
    save()
    task = load(TRIALS, participants="p.csv", include={"failed": [0], "age": {"max": 65}})
    assert ids(task) == ["1", "4"]
    assert "`include` on 'failed' (1): participant 2" in told(task)
    assert ids(load(participants="p.csv", exclude={"failed": [1]})) == ["1", "3", "4"]


@pytest.mark.parametrize(
    ("table", "keys", "message"),
    [
        (pd.concat([PEOPLE, PEOPLE[:1].assign(age=9)]), {}, "row 6: '1' has another row"),
        (PEOPLE[:0], {}, "has no rows"),
        (PEOPLE.assign(id=[*"abcd"]), {}, "No id in p.csv"),
        (PEOPLE.rename(columns={"id": "code"}), {}, "id: COLUMN"),
        (PEOPLE, {"include": {"faild": [0]}}, "'failed' meant"),
        (PEOPLE, {"exclude": {"failed": ["yes"]}}, "matches nothing"),
        (PEOPLE, {"exclude": [7]}, "7, who is not in the data"),
        (PEOPLE, {"include": {"choice": [0]}}, "use `keep`"),
        (
            PEOPLE.assign(age=[20, 30, -99, 40]),
            {"include": {"age": {"max": 65}}},
            "code for no value",
        ),
    ],
)
def test_a_mistake_about_people_names_its_cause(table, keys, message):
    table.to_csv("p.csv", index=False)
    with pytest.raises(CogsmithError, match=message):
        load(TRIALS, participants="p.csv", **keys)


def test_several_tables_and_people_whom_they_lack():
    PEOPLE[:3].assign(score=1).to_csv("p.csv", index=False)
    PEOPLE.assign(score=2, age=[20.5, -9, 70, 41]).rename(columns={"id": "code"}).to_csv(
        "q.csv", index=False
    )
    tables = ["p.csv", {"file": "q.csv", "id": "code", "missed": [-9]}]
    task = load(TRIALS, participants=tables, include={"p.score": 1}, exclude=[1])
    assert task.rows.people["age"].to_dict() == {"2": "30.0", "3": "70.0"}
    assert "with no 'p.score' (1): participant 4" in told(task)
    with pytest.raises(CogsmithError, match=r"no column 'score'.*'p\.score'"):
        load(participants=tables, include={"score": 1})


def test_a_random_split_is_seeded_stratified_and_mostly_for_fitting():
    table = learners(60, 2).assign(group=lambda t: np.where(t["id"] <= 20, "patient", "control"))
    drawn = [load(table, splits={"seed": seed, "stratify": "group"}).splits for seed in (0, 0, 1)]
    assert drawn[0] == drawn[1] != drawn[2]
    assert load(table[::-1], order="trial", splits={"stratify": "group"}).splits == drawn[0]
    for splits in drawn:
        assert Counter(splits.values()) == {"prompt": 3, "validation": 42, "test": 15}
        patients = Counter(split for name, split in splits.items() if int(name) <= 20)
        assert patients == {"prompt": 1, "validation": 14, "test": 5}
    assert "(40 control, 20 patient)" in load(table, splits={"stratify": "group"}).describe_splits()
    in_order = load(table, splits={"prompt": 5, "validation": 15})
    assert in_order.ids_in("validation") == [str(n) for n in range(6, 21)]


@given(st.integers(4, 40), st.lists(st.integers(1, 9), max_size=5), st.sampled_from([None, 0, 1]))
def test_newcomers_are_assigned_and_no_one_moves(n_first, batches, seed):
    splits, frozen = Splits(prompt=1, validation=2) if seed is None else Splits(seed=seed), {}
    for count in np.cumsum([n_first, *batches]):
        names = [str(100 - n) for n in range(count)][::-1]
        groups = {name: str(int(name) % 3) for name in names}
        assigned = assign_splits(names, splits, (), groups, frozen)
        assert assigned.items() >= frozen.items()
        assert set(assigned) == set(names)
        frozen = assigned
    fresh = Counter(assign_splits(names, splits).values())
    assert all(abs(n - fresh[split]) <= 1 for split, n in Counter(frozen.values()).items())


@pytest.fixture
def study():
    make_study(Path())
    learners(12, 20).to_csv("tasks/d.csv", index=False)
    return task_file("tasks/t.yaml", splits={"seed": 0})


def test_a_frozen_split_survives_exclusions_respelling_and_other_sizes(study):
    first = load_task(study).splits
    assert sorted(json.loads(Path("splits/t.json").read_text())["test"]) == sorted(
        load_task(study).ids_in("test")
    )
    task_file(study, splits={"seed": 0, "validation": 3}, exclude=[5])
    task = load_task(study)
    assert task.splits == {name: split for name, split in first.items() if name != "5"}
    assert "no one moves" in task.describe_splits()
    task_file(study, splits={"seed": 0})
    padded = learners(12, 20).assign(id=lambda t: t["id"].map("{:03}".format))
    assert {str(int(x)): split for x, split in load_task(study, padded).splits.items()} == first
    task_file(study, splits={"seed": 1})
    with pytest.raises(CogsmithError, match="delete that file"):
        cogsmith.validate(study)
    shutil.rmtree("splits")
    assert load_task(study).splits != first


def test_a_list_cannot_move_a_frozen_participant(study):
    tested = load_task(study).ids_in("test")[0]
    task_file(study, splits={"seed": 0, "prompt": [tested]})
    with pytest.raises(CogsmithError, match="has them in test"):
        cogsmith.validate(study)


def test_each_scoring_of_the_test_split_is_recorded(study, run):
    twins = cogsmith.simulate(
        task_file("tasks/sim.yaml", trial=[{"choose": "choice", "options": [0, 1]}]), "random"
    )
    cogsmith.fit(study, "random", split="validation")
    cogsmith.fit(study, "random", split="test", data=twins.assign(reward=0))
    cogsmith.fit(study, "random", split="test")
    assert repeated_scorings(Path()) == []
    assert "scored 2 times" in run("fit", study, "repeat", "--starts", 1)[2]
    [line] = repeated_scorings(Path())
    assert "t was scored 2 times, with 2 different sets of models" in line
