"""Data that could be read in two ways is refused, and the line that is offered gives the clean
result. The folders in cases/ are synthetic, and model-written."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import add, coded, edit, learners, load

import cogsmith
from cogsmith import CogsmithError
from cogsmith.fits.people import FitSettings
from cogsmith.fits.plan import AnalysisSettings, plan_analysis
from cogsmith.tasks.cohort import cohort_of
from cogsmith.tasks.task import load_task

pytestmark = pytest.mark.usefixtures("case")
CHOOSE = {"choose": "choice", "options": [0, 1]}


def refused(message, path="task.yaml"):
    with pytest.raises(CogsmithError, match=message):
        load_task(path)


def is_truth(path="task.yaml"):
    return coded(load_task(path)) == coded(load_task("truth.yaml"))


def design(covariate, path="task.yaml"):
    task = load_task(path)
    return cohort_of(task, task.participants(), [covariate]).design


def test_running_total():
    refused("running total.*`running_total: true`")
    edit("task.yaml", "see: points", "see: points, running_total: true")
    assert is_truth()


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("values", [(0, 1), (-25, 50), (-0.1, 0.1)])
def test_totals_of_any_outcomes_through_blocks_misses_and_practice(values, restarts):
    trials = learners(n_trials=120).assign(block=lambda t: (t["trial"] - 1) // 60)
    trials["reward"] = np.take(values, trials["reward"])
    trials["choice"] = trials["choice"].mask(trials["trial"] % 17 == 0)
    trials["phase"] = np.where(trials["trial"] <= 5, "practice", "main")
    totals = trials.groupby(["id", "block"] if restarts else "id")["reward"].cumsum() + 100
    keys = {"block": "block", "keep": {"phase": "main"}}
    clean = coded(load(trials, **keys))
    summed = trials.assign(reward=totals.round(6))
    with pytest.raises(CogsmithError, match="running total"):
        load(summed, **keys)
    total = {"see": "reward", "running_total": True}
    with pytest.raises(CogsmithError, match="`start: 100`"):
        load(summed, trial=[CHOOSE, total], **keys)
    assert coded(load(summed, trial=[CHOOSE, {**total, "start": 100}], **keys)) == clean


def test_a_total_from_before_each_trial():
    trials = learners(n_people=20)
    before = trials.assign(reward=trials.groupby("id")["reward"].cumsum() - trials["reward"])
    with pytest.raises(CogsmithError, match="`running_total: before`"):
        load(before, trial=[CHOOSE, {"see": "reward", "running_total": True}])
    found = load(before, trial=[CHOOSE, {"see": "reward", "running_total": "before"}])
    rewards = trials["reward"].mask(trials["trial"] == 40)
    assert coded(found) == coded(
        load(trials.assign(reward=rewards), trial=[CHOOSE, {"see": "reward", "optional": True}])
    )


def test_outcome_codes():
    refused(r"`values: \{1: 1, 2: 0\}`")
    edit("task.yaml", "see: outcome", "see: outcome, values: {1: 1, 2: 0}, missed: [0]")
    assert is_truth()
    edit("task.yaml", "2: 0}", "3: 0}")
    refused("'2' is not among the `values`")


def test_falling_counter():
    refused("'trial' falls.*`several_runs: restart`.*`several_runs: continue`")
    add("several_runs: restart")
    assert is_truth()


def test_block_not_declared():
    for path in ("task.yaml", "ordered.yaml"):
        refused("`block: block`.*`several_runs: continue`", path)
    add("several_runs: continue")
    assert len(load_task("task.yaml").everyone[0].block_ends) == 1


def test_blocks_are_breaks_only_if_the_trials_count_on_through_them():
    trials = learners().assign(block=lambda t: t["trial"] // 21)
    assert load(trials).everyone[0].block_ends == (40,)
    with pytest.raises(CogsmithError, match="`block: block`"):
        load(trials.drop(columns="trial"))
    assert load_task("task.yaml", by=["block=0"]).everyone[0].block_ends == (40,)


def test_ids_collide():
    refused(r"`participant: \[site, subject\]`")


def test_several_files():
    refused("`several_files: restart`.*`several_files: continue`")


def test_unread_sheet():
    refused(r"'patients'.*`table: \"\*\"`")


def test_yaml_underscore_id():
    assert is_truth()
    assert "1_01" not in [x.id for x in load_task("task.yaml", "later.csv").everyone]
    assert load_task("splits.yaml").ids_in("validation") == ["1_02", "1_03"]


def test_one_break_moves_everyone():
    refused(r"'1260.*`missed: \[1260\]`.*`range: ")


def test_person_in_two_splits():
    task = load_task("task.yaml")

    def people(**settings):
        analysis = AnalysisSettings(covariates="group", **settings)
        return plan_analysis(task, task.participants(), analysis, FitSettings()).cohort.ids

    with pytest.raises(CogsmithError, match=r"`--by session`.*`block`"):
        people()
    assert len(people(by="session")) == 16


def test_group_named_none():
    with pytest.raises(CogsmithError, match=r"medication=None.*`missed`"):
        design("medication")
    labels = [column.label for column in design("medication=None").columns[1:]]
    assert labels == ["medication: High - None", "medication: Low - None"]
    assert len(design("medication=None").values) == 36


def test_misspelt_group():
    with pytest.raises(CogsmithError, match=r"'anixous'.*slip for 'anxious'"):
        design("group")
    add("include: {group: [anixous, anxious, depressed]}")
    assert len(design("group").columns) == 3


def test_groups_coded_123():
    with pytest.raises(CogsmithError, match=r"group=1.*scale\(group\)"):
        design("group")
    assert [len(design(x).columns) for x in ("group=1", "C(group)", "scale(group)")] == [3, 3, 2]


def test_covariate_code():
    with pytest.raises(CogsmithError, match=r"'999'.*`missed`.*max: 999"):
        design("score")
    n_with_scores = len(design("score", "truth.yaml").values)
    add("include: {score: {max: 999}}")
    assert len(design("score").values) == n_with_scores + 3


def test_covariate_letter_case():
    with pytest.raises(CogsmithError, match=r"Name one: Group or trials\.group"):
        design("group")
    assert design("trials.group").columns[1].label == "trials.group: B - A"
    assert "B - A" not in design("Group").columns[1].label


def test_hostile_text(run):
    output = run("fit", "task.yaml", "repeat", "--csv", "--starts", "1")[1]
    assert "\x1b" in Path("trials.csv").read_text()
    assert all(line.isprintable() for line in output.split("\n"))


def test_an_export_never_lies_beside_another_fits_tables(bandit):
    Path("tables").mkdir()
    Path("tables/effects.csv").write_text("old")
    with pytest.raises(CogsmithError, match=r"holds effects\.csv"):
        cogsmith.fit(bandit, "repeat", starts=1, export="tables")
    assert [path.name for path in Path("tables").iterdir()] == ["effects.csv"]


@pytest.mark.parametrize("damage", [b"", b'{"format": 1, "na', b'{"format": 1}'])
def test_a_damaged_fit_is_fitted_again(bandit, damage):
    first = cogsmith.fit(bandit, "repeat", starts=1)
    [kept] = Path(".cogsmith/fitted").glob("*.json")
    kept.write_bytes(damage)
    assert cogsmith.fit(bandit, "repeat", starts=1) == first


def clean_export(rng):
    """A design at random, and a task file that says what a user would think of saying."""
    n_people, n_blocks, length = rng.integers(2, 12), rng.integers(1, 5), rng.integers(12, 60)
    n_options, size = rng.integers(2, 5), n_people * n_blocks * length
    person, block, trial = np.indices((n_people, n_blocks, length)).reshape(3, -1)
    stays = rng.random(size) < rng.uniform(0, 0.8)
    choice = pd.Series(rng.integers(n_options, size=size)).mask(stays).ffill().fillna(0).astype(int)
    walks = 50 + rng.normal(0, 3, (size, n_options)).cumsum(axis=0) % 60
    outcomes = [
        rng.random(size) < rng.uniform(0.1, 0.9),
        rng.choice([-1, 1], size),
        rng.choice([0, 5, 10, 50], size),
        rng.normal(20, 8, size).round(rng.integers(3)),
        (walks[np.arange(size), choice] + rng.normal(0, 4, size)).round(),
        rng.choice([100, 50, -250, -1150], size, p=[0.45, 0.4, 0.1, 0.05]),
    ]
    are_breaks = rng.random() < 0.4
    counts_on = are_breaks or rng.random() < 0.4
    table = {
        "id": [rng.choice(["", "P", "sub-0"]) + str(x + 1) for x in range(n_people)],
        "block": block + 1,
        "trial": trial + block * length * counts_on + rng.integers(2),
        "choice": choice.mask(rng.random(size) < rng.choice([0, 0.05])),
        "rt": rng.lognormal(6.5, 0.5, size).round(),
        "reward": outcomes[rng.integers(len(outcomes))] * 1,
    }
    table["id"] = np.take(table["id"], person)
    step = {"choose": "choice", "options": list(range(n_options))}
    step |= {"time": "rt", "unit": "ms"} if rng.random() < 0.3 else {}
    keys = {"trial": [step, {"see": "reward"}], "block": None if are_breaks else "block"}
    rows = pd.DataFrame(table)
    return rows.sort_values("block", kind="stable") if rng.random() < 0.2 else rows, keys


@pytest.mark.slow
def test_clean_exports_are_hardly_ever_refused():
    refusals = []
    for seed in range(200):
        table, keys = clean_export(np.random.default_rng(seed))
        try:
            load(table, **keys)
        except CogsmithError as error:
            refusals.append((seed, str(error)))
    assert len(refusals) <= 2, refusals
