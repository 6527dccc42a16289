"""Studies of version 1, and studies that meet another installation."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from conftest import (
    change,
    commit,
    copy_of_package,
    edit,
    learners,
    make_tiny,
    stages_run,
    task_file,
    tool,
)
from mock_endpoint import completion, handler_for

import cogsmith
from benchmarks.released import VERSION_1, released_package
from cogsmith import CogsmithError
from cogsmith.code_hashes import PACKAGE
from cogsmith.data.choice_files import read_rates
from cogsmith.llm.interface import LLMSettings, Request
from cogsmith.llm.recorder import RecordedLLM
from cogsmith.migrations import study_1
from cogsmith.models.catalog import find_model
from cogsmith.settings import read_yaml
from cogsmith.storage import file_hash, fingerprint, write_record
from cogsmith.study import upgrade
from cogsmith.study.dvc_file import pipeline_text
from cogsmith.study.folder import make_study, write_yaml
from cogsmith.study.stamps import stage_stamps
from cogsmith.tasks.task import load_task

STORED = Path(__file__).parents[1] / "stored" / "1"
FILES = {"dvc.yaml": STORED / "dvc.yaml", "params.yaml": STORED / "quick.yaml"}
OWN_STAGE = """
  # My own figure.
  figure:
    cmd: cp outputs/gecco_metrics.json figure.json
    deps:
      - outputs/gecco_metrics.json
    outs:
      - figure.json:
          cache: false
"""


@pytest.fixture
def old_study():
    make_study(Path())
    Path("code.yaml").unlink()
    for name, stored in FILES.items():
        shutil.copy(stored, name)


def test_an_unedited_pipeline_is_replaced_and_the_settings_stay(old_study, run):
    assert "Run `cogsmith upgrade`" in run("stage", "validate")[2]
    edit("params.yaml", "mlruns: ", "# My note.\nmlruns: ")
    before = Path("params.yaml").read_text()
    assert "search@decision-smollm2" in cogsmith.upgrade().reruns
    assert Path("dvc.yaml").read_text() == pipeline_text()
    expected = before.replace("format: 1", "format: 3").replace("code: src/cogsmith\n", "")
    expected = expected.replace(
        "prompt_trials: 2, seed: 0}", "prompt_trials: 2, seed: 0, metric: bic}", 1
    )
    assert Path("params.yaml").read_text() == expected + "analysis: {}\nmore_seeds: []\n"
    assert Path(".cogsmith/before-upgrade/params.yaml").read_text() == before
    assert cogsmith.upgrade().changed == ()


@pytest.mark.parametrize("stated", [None, "evidence"])
def test_a_study_of_version_2_goes_on_by_the_metric_that_it_had(stated):
    make_study(Path())
    edit("params.yaml", "format: 3", "format: 2")
    edit("params.yaml", "metric: evidence, ", f"metric: {stated}, " if stated else "")
    before = read_yaml(Path("params.yaml"))
    assert "params.yaml" in cogsmith.upgrade().changed
    search = before["search"] | {"metric": stated or "bic"}
    assert read_yaml(Path("params.yaml")) == before | {"format": 3, "search": search}


def test_a_generic_template_that_an_llm_was_shown_is_kept(old_study):
    earlier = (PACKAGE / "papers/gecco/tasks/bandit/template.py").read_text()
    folder = Path(shutil.copytree(STORED / "search", "outputs/gecco/searches/own-smollm2"))
    record = json.loads((folder / "search.json").read_text())
    record["template"]["source"] = earlier
    (folder / "search.json").write_text(json.dumps(record))
    learners().to_csv("tasks/d.csv", index=False)
    for name in ("own", "unsearched"):
        task_file(f"tasks/{name}.yaml", template="delta_rule")
    change(Path(), tasks=["own", "unsearched"])
    assert [x for x in cogsmith.upgrade().changed if "tasks" in x] == ["tasks/own.yaml"]
    assert find_model(load_task("tasks/own.yaml"), "template").source == earlier
    assert "beta=(0, 20)" in find_model(load_task("tasks/unsearched.yaml"), "template").source
    assert "template: delta_rule" in Path(".cogsmith/before-upgrade/tasks/own.yaml").read_text()
    assert cogsmith.upgrade().changed == ()


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_users_own_stages_options_and_comments_are_kept(old_study, newline):
    text = Path("dvc.yaml").read_text()
    text = text.replace(text[text.index("  recover:") : text.index("  reference:")], "")
    text = text.replace(
        "    params: [profile]\n", "      # Mine.\n      - tasks\n    frozen: true\n"
    )
    text = text.replace(
        "-${item.llm}\n\n  compare:", "-${item.llm}:\n          push: false\n  compare:"
    )
    own = OWN_STAGE.replace("cmd: cp", "cmd: ls ${code}; cp")
    Path("dvc.yaml").write_text(text + own, newline=newline)
    assert "figure" in cogsmith.upgrade().reruns
    after, stages = Path("dvc.yaml").read_text(), read_yaml(Path("dvc.yaml"))["stages"]
    assert own in after
    assert "# Mine." in after
    assert "${code}/" not in after
    assert "recover" not in stages
    assert (stages["report"]["frozen"], stages["report"]["deps"][-2:]) == (
        True,
        ["tasks", "scorings"],
    )
    assert stages["search"]["params"][-1] == {"code.yaml": ["search"]}
    assert list(stages["search"]["outs"][0].values()) == [{"push": False, "persist": True}]
    assert read_yaml(Path("params.yaml"))["code"] == "src/cogsmith"


@pytest.mark.parametrize("last", ["dvc.yaml", "params.yaml"])
def test_a_killed_upgrade_goes_on(old_study, monkeypatch, last):
    write = upgrade.write_text

    def dying(path, text):
        write(path, text)
        if path.name == last:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(upgrade, "write_text", dying)
        cogsmith.upgrade()
    cogsmith.upgrade()
    assert Path("dvc.yaml").read_text() == pipeline_text()
    assert read_yaml(Path("code.yaml")).items() > stage_stamps().items()
    for name, stored in FILES.items():
        assert Path(".cogsmith/before-upgrade", name).read_text() == stored.read_text()


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("dvc.yaml", "stages: [", "dvc.yaml is not valid YAML"),
        ("dvc.yaml", "", "dvc.yaml has no `stages`"),
        ("dvc.lock", "<<<<<<< HEAD\na: cogsmith/llm\n=======\n", "dvc.lock is not valid YAML"),
        ("params.yaml", "format: 4\nnew: 1\n", "Upgrade cogsmith"),
    ],
)
def test_a_study_that_cannot_be_read_is_left_as_it_is(old_study, file, text, message):
    Path(file).write_text(text)
    before = {path: path.read_bytes() for path in Path().glob("*.*") if path.is_file()}
    with pytest.raises(CogsmithError, match=message):
        cogsmith.upgrade()
    assert {path: path.read_bytes() for path in Path().glob("*.*") if path.is_file()} == before


def test_a_later_pipelines_new_stage_joins_an_edited_file():
    make_study(Path())
    whole = Path("dvc.yaml").read_text()
    Path("dvc.yaml").write_text(whole[: whole.index("  report:")] + OWN_STAGE)
    Path("code.yaml").write_text("dvc.yaml: earlier\nvalidate: earlier\n")
    assert {"report", "figure"} <= set(cogsmith.upgrade().reruns)


def test_a_controls_replies_are_kept_by_what_the_lock_says_of_them(old_study):
    request = Request("system", "prompt", 7)
    asked = {"system": "system", "prompt": "prompt", "prefill": ""}
    reply = {"text": "paid for", "prompt_tokens": 1, "reply_tokens": 1}
    name = f"{fingerprint(7, '')}.json"
    write_record(
        Path("outputs/controls/learners-big/replies", name), {"request": asked, "reply": reply}
    )
    used = {"llms.big": {"model": "big"}, "controls.code_tokens": 99}
    stage = {"cmd": "x", "params": {"params.yaml": used}}
    write_yaml(Path("dvc.lock"), {"schema": "2.0", "stages": {"identify_learners@big": stage}})
    cogsmith.upgrade()
    [(_, found)] = RecordedLLM(None, LLMSettings(model="big", max_tokens=99)).complete([request])
    assert found.text == "paid for"


@pytest.mark.slow
def test_a_whole_study_of_version_1_upgrades_travels_and_pays_for_nothing_again(serve):
    from cogsmith.study.tracker import mlflow

    if not (released := released_package(VERSION_1, Path("released"))):
        pytest.skip(f"needs commit {VERSION_1} in git's history")
    old, study, requests = {"PYTHONPATH": str(released)}, Path("my study"), []
    tool("cogsmith", "init", study, "--simulated", check=True, **old)
    make_tiny(study, has_library=False)
    # In this order of rows, both versions draw the same folds, so the sweep's cells must stand.
    gambles = study / "data" / "simulated_gambles.csv"
    pd.read_csv(gambles).iloc[read_rates(gambles)["group"].argsort()].to_csv(gambles, index=False)
    grid = {"A": {"factors": {"count": [200], "hidden": [8]}}}
    change(study, sweep={"tables": grid, "fixed": {"budget": 256, "checks": 2}})
    with (study / "dvc.yaml").open("a") as pipeline:
        pipeline.write(OWN_STAGE)

    def propose(body):
        """On learning_full it beats the template, and so is the winner in both versions."""
        models = PACKAGE / "tasks/builtin/learning_full/models"
        if "forgone" not in body["messages"][-1]["content"]:
            return completion((models / "rw_sticky.py").read_text())
        update = "        values[1 - choice] += alpha * (task.forgone - values[1 - choice])\n"
        return completion((models / "rw.py").read_text() + update)

    with serve(handler_for(propose, requests)) as url:
        change(study, llms={"smollm2": {"backend": "endpoint", "model": "mock", "base_url": url}})
        for command in ("sweep", "run"):
            tool("cogsmith", command, cwd=study, check=True, **old)
        # A search of other settings is only in that version's own folder of unfinished work.
        discover = ("cogsmith", "discover", "tasks/simulated_bandit.yaml", "--llm", "mock")
        discover += ("--base-url", url, "-Ssearch.iterations=1", "-Ssearch.candidates=1")
        tool(*discover, "--out", "../first", cwd=study, check=True, **old)
        n_paid = len(requests)
        commit(study)
        shutil.rmtree(released)
        outputs = {p: file_hash(p) for p in (study / "outputs").rglob("*") if p.is_file()}

        upgraded = cogsmith.upgrade(study)
        assert {path: file_hash(path) for path in outputs} == outputs
        assert read_yaml(study / "splits/learning_full.json")["validation"] == [*"234567"]
        locked = read_yaml(study / "dvc.lock")["stages"]
        stale = {name for name, (_, x) in study_1.STAGES.items() if x != stage_stamps()[name]}
        new = {f"population{x}@learning_full-smollm2" for x in ("", "_checks")}
        new |= {"population_report", "related@simulated_gambles"}
        assert set(upgraded.reruns) == new | {x for x in locked if x.partition("@")[0] in stale}
        assert "released" not in "".join(path.read_text() for path in study.glob("*.yaml"))
        assert "released" not in (study / "dvc.lock").read_text()
        swept = tool("cogsmith", "sweep", cwd=study, check=True)
        assert "cells to run" in swept.stderr
        assert stages_run(tool("cogsmith", "run", cwd=study, check=True)) >= set(upgraded.reruns)
        # The stage that tests has changed, and so has run again.
        page = (study / "outputs/report.html").read_text()
        assert "learning_full was scored 2 times, with the same models" in page
        # No stage ran this search, so its template, splits and settings are kept by the
        # changelog's steps.
        (study / "tasks/kept.py").write_text(cogsmith.load_search("first").template.model.source)
        original = (own_task := study / "tasks/simulated_bandit.yaml").read_text()
        n = len(load_task(own_task).participants())
        splits = f"splits: {{prompt: {max(1, n // 12)}, validation: {max(1, n // 4)}}}"
        edit(own_task, "template: delta_rule", f"template: kept.py\n{splits}")
        as_before = ("-Ssearch.library=false", "-Ssearch.metric=bic")
        tool(*discover, *as_before, "--out", "../second", cwd=study, check=True)
        own_task.write_text(original)
        (study / "tasks/kept.py").unlink()

        client = mlflow.MlflowClient(f"sqlite:///{(study / 'mlflow.db').absolute()}")
        mlflow.set_tracking_uri(client.tracking_uri)
        runs = mlflow.search_runs(search_all_experiments=True, output_format="list")
        [*_, first] = [run for run in runs if run.info.run_name.startswith("predictor")]
        assert first.data.tags["cogsmith"] == "0.1.0"
        problem = pd.DataFrame(
            {"a_outcomes": ["20"], "b_outcomes": "50 0", "b_probabilities": "0.5 0.5"}
        )
        logged = mlflow.pyfunc.load_model(f"runs:/{first.info.run_id}/predictor").predict(problem)
        refitted = study / "outputs/predictors/simulated_gambles.safetensors"
        methods = ["trees", "trees_rmse", "probe", "probe_rmse"]
        pd.testing.assert_frame_equal(logged[methods], cogsmith.predict(problem, refitted)[methods])

        tool("dvc", "remote", "add", "--default", "lab", Path("remote").absolute(), cwd=study)
        tool("dvc", "push", cwd=study, check=True)
        commit(study)
        tool("git", "clone", study, "clone", check=True)
        tool("dvc", "pull", cwd="clone", check=True)
        other = {"PYTHONPATH": str(source := copy_of_package("another installation"))}
        copy = shutil.copytree(study, "copy", symlinks=True)
        assert stages_run(tool("cogsmith", "run", cwd=copy, check=True, **other)) == set()
        # The page has a sweep's tables too, and DVC does not carry those.
        assert stages_run(tool("cogsmith", "run", cwd="clone", check=True, **other)) == {"report"}
        edit(
            source / "cogsmith/search/proposers/llm.py",
            "_MAX_SETS_LISTED = 30",
            "_MAX_SETS_LISTED = 31",
        )
        later = tool("cogsmith", "run", cwd="clone", check=True, **other)
        assert "Upgraded this study" in later.stderr
        assert stages_run(later) == {"search@learning_full-smollm2"}
    assert len(requests) == n_paid == 2
