"""Studies of version 1, and studies that meet another installation."""

import json
import shutil
from pathlib import Path

import pytest
from conftest import (
    change,
    edit,
    learners,
    task_file,
)

import cogsmith
from cogsmith import CogsmithError
from cogsmith.code_hashes import PACKAGE
from cogsmith.llm.interface import LLMSettings, Request
from cogsmith.llm.recorder import RecordedLLM
from cogsmith.models.catalog import find_model
from cogsmith.settings import read_yaml
from cogsmith.storage import fingerprint, write_record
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
