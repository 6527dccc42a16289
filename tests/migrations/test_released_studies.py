"""Whole studies that each release wrote. tests/stored/README.md says how."""

import shutil
import tarfile
from pathlib import Path

import pandas as pd
import pytest
from conftest import ROOT, change, commit, copy_of_package, edit, stages_run, tool
from mock_endpoint import failure, handler_for

import cogsmith
from cogsmith import CogsmithError
from cogsmith.settings import read_yaml
from cogsmith.storage import file_hash, read_record
from cogsmith.tasks.task import load_task

OWN_TASK = Path("tasks/simulated_bandit.yaml")
RELEASES = {1: "0.1.0", 2: "0.8.0"}


@pytest.fixture(params=[1, 2])
def version(request, serve, monkeypatch):
    """Its study is the working folder. Its LLM's server is there, and must never be asked."""
    with tarfile.open(ROOT / f"tests/stored/{request.param}/study.tar.xz") as archive:
        archive.extractall(filter="data")
    monkeypatch.chdir("study")
    tool("git", "init", check=True)
    commit(".")
    requests = []
    with serve(handler_for(lambda _: failure(400, "paid for"), requests), 18120 + request.param):
        yield request.param
    assert requests == []


def discover_as_then(version, out):
    """By the changelog's steps for a search that no stage ran."""
    stored = cogsmith.load_search("searches/first")
    if "kept.py" not in OWN_TASK.read_text():
        Path("tasks/kept.py").write_text(stored.template.model.source)
        n = len(load_task(OWN_TASK).participants())
        splits = f"splits: {{prompt: {max(1, n // 12)}, validation: {max(1, n // 4)}}}"
        edit(OWN_TASK, "template: delta_rule", "template: kept.py" + f"\n{splits}" * (version == 1))
    llm = {"model": "mock", "base_url": f"http://127.0.0.1:{18120 + version}"}
    search = {"iterations": 1, "candidates": 1, "library": False, "metric": "bic"}
    return stored, cogsmith.discover(OWN_TASK, out, llm=llm, search=search)


def test_its_search_is_known_again_unless_its_description_or_data_differs(version):
    before = file_hash(Path("searches/first/search.json"))
    stored, again = discover_as_then(version, "searches/first")
    assert (again, file_hash(Path("searches/first/search.json"))) == (stored, before)
    edit(OWN_TASK, "description: ", "description: Reworded. ")
    with pytest.raises(CogsmithError, match="holds another search"):
        discover_as_then(version, "searches/first")
    edit(OWN_TASK, "Reworded. ", "")
    trials = pd.read_csv(path := Path("tasks/simulated_bandit.csv"))
    trials.assign(reward=trials["reward"][::-1].to_numpy()).to_csv(path, index=False)
    with pytest.raises(CogsmithError, match="holds another search"):
        discover_as_then(version, "searches/first")


def test_replies_that_only_its_work_folder_holds_are_not_paid_for_again(version):
    stored, again = discover_as_then(version, "second")
    assert again.best_proposal.model.source == stored.best_proposal.model.source


@pytest.mark.slow
def test_a_stage_replaces_its_search_once_the_settings_differ(version, run):
    cogsmith.upgrade()
    change(
        ".",
        llms={"smollm2": {"backend": "none"}},
        search={"library_candidates": 3, "grammar": False},
    )
    assert run("stage", "search", "learning_full", "smollm2")[0] == 0
    assert (
        cogsmith.load_search("outputs/gecco/searches/learning_full-smollm2").label == "the library"
    )


@pytest.mark.slow
def test_it_upgrades_travels_and_pays_for_nothing_again(version):
    from cogsmith.study.tracker import mlflow

    outputs = {path: file_hash(path) for path in Path("outputs").rglob("*") if path.is_file()}
    searched = cogsmith.load_search(folder := Path("outputs/gecco/searches/learning_full-smollm2"))
    problem = pd.DataFrame({"a_outcomes": ["20"], "b_outcomes": "50 0", "b_probabilities": ".5 .5"})
    predicted = cogsmith.predict(problem, "outputs/predictors/simulated_gambles.safetensors")
    upgraded = cogsmith.upgrade()
    assert {path: file_hash(path) for path in outputs} == outputs
    assert read_yaml(Path("splits/learning_full.json"))["validation"] == [*"234567"]
    assert "cogsmith/" not in Path("dvc.lock").read_text() + Path("dvc.yaml").read_text()
    assert "search@learning_full-smollm2" in upgraded.reruns
    tool("cogsmith", "sweep", check=True)
    assert stages_run(tool("cogsmith", "run", check=True)) >= set(upgraded.reruns)
    assert (cogsmith.load_search(folder), bool(searched.proposals)) == (searched, True)
    # The stage that tests has changed, and so has run again.
    assert "learning_full was scored 2 times" in Path("outputs/report.html").read_text()
    assert read_record(Path("outputs/populations/learning_full-smollm2/fits.json"))["fits"]

    mlflow.set_tracking_uri(f"sqlite:///{Path('mlflow.db').absolute()}")
    runs = mlflow.search_runs(search_all_experiments=True, output_format="list")
    [*_, first] = [run for run in runs if run.info.run_name.startswith("predictor")]
    assert first.data.tags["cogsmith"] == RELEASES[version]
    logged = mlflow.pyfunc.load_model(f"runs:/{first.info.run_id}/predictor").predict(problem)
    pd.testing.assert_frame_equal(logged[["trees", "probe"]], predicted[["trees", "probe"]])
    if version == 2:  # from here on, the two are alike
        return

    tool("dvc", "remote", "add", "--default", "lab", Path("../remote").resolve(), check=True)
    tool("dvc", "push", check=True)
    commit(".")
    tool("git", "clone", ".", clone := "../clone", check=True)
    tool("dvc", "pull", cwd=clone, check=True)
    other = {"PYTHONPATH": str(source := copy_of_package("../another installation"))}
    copy = shutil.copytree(".", "../copy", symlinks=True)
    assert stages_run(tool("cogsmith", "run", cwd=copy, check=True, **other)) == set()
    # The page has a sweep's tables too, and DVC does not carry those.
    assert stages_run(tool("cogsmith", "run", cwd=clone, check=True, **other)) == {"report"}
    edit(source / "cogsmith/search/proposers/llm.py", "_SETS_LISTED = 30", "_SETS_LISTED = 31")
    later = tool("cogsmith", "run", cwd=clone, check=True, **other)
    assert "Upgraded this study" in later.stderr
    assert stages_run(later) == {"search@learning_full-smollm2"}
