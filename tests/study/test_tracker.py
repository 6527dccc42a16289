"""What MLflow is told, and when."""

import time
from pathlib import Path

import pandas as pd
import pytest
from conftest import change, commit, tool

from cogsmith.fits.cross_validation import Row, Score
from cogsmith.papers.arithmetic_gpt.network.trainer import Pretraining
from cogsmith.storage import write_text
from cogsmith.study.folder import make_study
from cogsmith.study.params import prepared, read_params
from cogsmith.study.stages.arithmetic import save_scores
from cogsmith.study.stages.logs import tracker
from cogsmith.study.stages.run import run_stage
from cogsmith.study.tracker import git_tags, mlflow


def runs():
    found = mlflow.search_runs(search_all_experiments=True, output_format="list")
    return sorted(found, key=lambda run: run.info.start_time)


def test_a_trainings_curve_is_there_while_it_runs_and_its_run_spans_it(monkeypatch):
    make_study(Path())
    size = {"network": {"hidden": 8, "layers": 1, "heads": 2}, "equations": {"count": 300}}
    change(".", **size, training={"budget": 384, "checks": 3})
    seen, times, begin_stretch = [], [], Pretraining.on_train_epoch_start

    def watching(module):
        [run] = runs()
        curve = mlflow.MlflowClient().get_metric_history(run.info.run_id, "validation_loss")
        seen.append((run.info.status, [point.step for point in curve]))
        times.append(1000 * time.time())
        begin_stretch(module)

    monkeypatch.setattr(Pretraining, "on_train_epoch_start", watching)
    for stage in ("equations", "pretrain"):
        run_stage(stage, ["ecological"])
    assert seen == [("RUNNING", []), ("RUNNING", [128]), ("RUNNING", [128, 256])]
    [run] = runs()
    assert run.info.start_time <= times[0] <= times[-1] <= run.info.end_time
    assert len(mlflow.MlflowClient().get_metric_history(run.info.run_id, "train_loss")) == 3


def test_each_rows_run_spans_the_work_on_that_row():
    make_study(Path())
    write_text(prepared("d"), "")
    moments = []

    def rows():
        for name in "ab":
            time.sleep(0.01)
            moments.append(1000 * time.time())
            time.sleep(0.01)
            yield Row(name, Score(0.5, 0.1, 0.5, 0.1, (0.5,)), None)

    save_scores(tracker(read_params()), "m", "d", rows(), {})
    first, second = (run.info for run in runs())
    assert first.start_time < moments[0] < first.end_time == second.start_time
    assert second.start_time < moments[1] < second.end_time


def test_a_tables_empty_cells_are_left_out():
    make_study(Path())
    table = pd.DataFrame({"n": pd.array([2, None], "Int64"), "p": [None, 0.5]}, ["a", "b"])
    tracker(read_params()).record("E", "table", {}, {}, Path("params.yaml"), table)
    assert runs()[0].data.metrics == {"a/n": 2, "b/p": 0.5}


@pytest.mark.parametrize("has_own_git", [True, False])
def test_the_commit_is_the_studys_and_never_that_of_a_folder_around_it(monkeypatch, has_own_git):
    Path("notes.txt").write_text("")
    tool("git", "init", check=True)
    commit(".")
    monkeypatch.chdir(make_study(Path("study")))
    if not has_own_git:
        Path(".git").rename("../old")
    with tracker(read_params()).run("E", "before", {}, {}):
        pass
    assert not [tag for tag in runs()[0].data.tags if "git" in tag]
    commit(".")
    head = tool("git", "rev-parse", "HEAD").stdout.strip()
    assert git_tags() == {"mlflow.source.git.commit": head, "uncommitted_changes": "False"}
    change(".", recovery=5)
    assert git_tags()["uncommitted_changes"] == "True"
