"""From a raw export to a tracked model. The tutorial's own commands and task file are used."""

import os
import re
import shutil
import site
import sys
import venv
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
from conftest import IDENTITY, ROOT, change, commit, copy_of_package, learners, task_file, tool
from hypothesis import given
from hypothesis import strategies as st
from messy_export import write_export
from mock_endpoint import completion, handler_for

import cogsmith
from cogsmith import CogsmithError
from cogsmith.models.catalog import find_model
from cogsmith.settings import read_yaml
from cogsmith.study.folder import make_study
from cogsmith.study.params import read_params
from cogsmith.tasks.task import load_task
from cogsmith.tasks.task_file import TaskFile

TUTORIAL = re.findall(
    r"```(sh|yaml)\n(.*?)```",
    (ROOT / "docs" / "your-study.md").read_text().partition("## Other")[0],
    re.DOTALL,
)
[TASK] = [text for kind, text in TUTORIAL if kind == "yaml"]
CONFIG = """
task: {name: My bandit, description: Two machines., goal: Propose models.}
data:
  path: trials.csv
  id_column: id
  input_columns: [choice, reward]
  narrative_template: They chose {choice} and won {reward}.
  value_mappings: {reward: {"1": gold}}
  splits: {prompt: [1], eval: "[1:4]", test: "[5:]"}
llm: {provider: openai, base_model: big, temperature: 0.3, models_per_iteration: 5,
      system_prompt: Be brief., template_model: "def cognitive_model(choice, parameters): ..."}
evaluation: {metric: AIC, n_starts: 7}
loop: {max_iterations: 9, max_independent_runs: 2}
"""


@pytest.fixture
def study(monkeypatch):
    n_answered = write_export(Path("bandit.csv"))
    monkeypatch.chdir(cogsmith.init_study("study", source="bandit.csv"))
    return n_answered


def test_a_draft_guesses_the_columns_and_is_refused_until_it_is_settled(study):
    draft = read_yaml(path := Path("tasks/bandit.yaml"))
    assert (draft["participant"], draft["order"]) == ("Subject", "Trial")
    assert [step.get("choose") for step in draft["trial"]] == ["response_key", None]
    with pytest.raises(CogsmithError, match="is a draft"):
        cogsmith.validate(path)
    path.write_text(TASK)
    assert cogsmith.validate(path).summary.endswith(
        f"{study} trials kept, {480 - study} missed, 24 rows filtered"
    )
    assert Counter(load_task(path).splits.values()) == {"prompt": 1, "validation": 5, "test": 2}
    assert Path("../bandit.csv").read_bytes() == (ROOT / "examples" / "bandit.csv").read_bytes()


def test_validation_lists_every_problem_with_its_row_and_keeps_text_out_of_the_docs(bandit, run):
    lines = Path("trials.csv").read_text().splitlines()
    lines[4] = "001,1,<script>alert(1)</script>,1,0.3,0.7"
    lines[9] = "001,1,left,lots,0.3,0.7"
    Path("trials.csv").write_text("\n".join(["A title", "", *lines]))
    code, _, err = run("validate", bandit)
    assert (code, "'choice', row 7" in err, "'reward', row 12: 'lots'" in err) == (1, True, True)
    pages = "".join(page.read_text() for page in Path("outputs/data_docs/bandit").rglob("*.html"))
    assert "alert(1)" in pages
    assert "<script>alert" not in pages


def test_the_papers_config_is_carried_over_and_the_rest_is_named(bandit, run):
    Path("config.yaml").write_text(CONFIG)
    code, _, err = run("init", "study", "--from", "config.yaml")
    assert (code, "Not carried over: task.goal." in err, "which columns are choices" in err) == (
        0,
        True,
        True,
    )
    params = read_params(Path("study/params.yaml"))
    wanted = {
        "iterations": 9,
        "runs": 2,
        "candidates": 5,
        "metric": "aic",
        "system_prompt": "Be brief.",
    }
    assert params.search.items() >= wanted.items()
    assert (params.fitting["starts"], params.llms[params.proposers[0]]["model"]) == (7, "big")
    path = Path("study/tasks/My_bandit.yaml")
    path.write_text(path.read_text().replace("\ndraft: true", ""))
    task = load_task(path)
    assert [task.ids_in(s) for s in ("prompt", "validation", "test")] == [
        ["001"],
        ["002", "003", "004"],
        ["006", "007", "008"],
    ]
    assert (task.spec.labels, task.spec.narrative) == (
        {"reward": {"1": "gold"}},
        "They chose {choice} and won {reward}.",
    )


def test_the_audit_says_what_changed_since_a_revision(study):
    Path("tasks/bandit.yaml").write_text(TASK)
    tool("dvc", "commit", "-f", "data.dvc", check=True)
    commit(".")
    with Path("data/bandit/bandit.csv").open("a") as file:
        file.write("0;009;main;1;f;1;1\n0;009;main;2;x;1;1\n")
    found = cogsmith.audit_data("HEAD")
    assert found.files.to_numpy().tolist() == [["data/bandit/bandit.csv", "modified"]]
    assert found.contents.to_numpy().tolist() == [["bandit", 2, 0, "009", ""]]
    assert found.datasets["status"].tolist() == ["invalid"]
    with pytest.raises(CogsmithError, match="not a git revision"):
        cogsmith.audit_data("--help")


def test_a_clone_without_its_data_is_told_to_pull(study, run, monkeypatch):
    Path("tasks/bandit.yaml").write_text(TASK)
    tool("dvc", "commit", "-f", "data.dvc", check=True)
    tool("dvc", "remote", "add", "--default", "lab", Path("../remote").resolve(), check=True)
    tool("dvc", "push", "data.dvc", check=True)
    commit(".")
    tool("git", "clone", ".", "../clone", check=True)
    monkeypatch.chdir("../clone")
    for command in ("run", "sweep", "data audit", "fit tasks/bandit.yaml random"):
        code, _, err = run(*command.split())
        assert (code, "Run `dvc pull`" in err) == (1, True), command
    assert tool("git", "status", "--porcelain").stdout == ""
    tool("dvc", "pull", "data.dvc", check=True)
    assert cogsmith.audit_data().datasets["status"].tolist() == ["valid"]


def test_an_edited_public_file_never_passes_as_published(human_data, study):
    change(".", tasks=[])
    shutil.copytree(human_data / "feher20", "data/feher20", copy_function=shutil.copyfile)
    assert cogsmith.audit_data().datasets["status"].tolist() == ["valid, as published"]
    table = pd.read_csv(path := "data/feher20/two_step_data.csv")
    table.assign(reward=1 - table["reward"]).to_csv(path, index=False)
    assert cogsmith.audit_data().datasets["status"].tolist() == ["valid, NOT the published data"]


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-2, 3)
    | st.floats()
    | st.sampled_from(["a", "c", "r", ""]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["given", "mask", "probability", "stored"]), inner, max_size=2
        )
    ),
    max_leaves=6,
)


@given(
    st.sampled_from(
        ["options", "missed", "available", "column", "levels", "simulate", "by_option"]
    ),
    VALUES,
    VALUES,
)
def test_any_task_file_is_either_whole_or_refused_with_a_message(key, value, constant):
    choose, see = {"choose": "c", "options": [0, 1]}, {"see": "r"}
    (choose if key in ("options", "missed", "available") else see)[key] = value
    for constants in ({}, {"k": constant}):
        try:
            spec = TaskFile.parse({"name": "t", "trial": [choose, see], "constants": constants})
        except CogsmithError as error:
            assert "is not valid" in str(error)
        else:
            assert TaskFile.parse(spec.model_dump(mode="json")) == spec


def install(source, monkeypatch):
    """Into a new environment, which borrows only the dependencies from this one."""
    venv.create(home := Path("environment").absolute(), symlinks=True)
    [packages] = home.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(site.getsitepackages()[0])
    pip = [
        home / "bin" / "python",
        "-m",
        "pip",
        "install",
        "--ignore-installed",
        "--no-deps",
        "--no-index",
    ]
    tool(*pip, "--no-build-isolation", source, check=True)
    monkeypatch.setenv("PATH", f"{home / 'bin'}{os.pathsep}{os.environ['PATH']}")


@pytest.mark.slow
def test_from_a_git_url_init_makes_a_study_with_an_example(monkeypatch):
    copy_of_package("repository/src")
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, "repository")
    tool("git", "init", cwd="repository")
    commit("repository")
    install(f"git+{Path('repository').absolute().as_uri()}", monkeypatch)
    assert "simulated data instead" in tool("cogsmith", "init", "study", check=True).stderr
    assert (
        Path("study/code.yaml").read_text()
        == make_study(Path("here")).joinpath("code.yaml").read_text()
    )
    planned = tool("dvc", "repro", "--dry", cwd="study").stdout
    assert "stage validate" in planned
    [plain, sticky] = cogsmith.fit(
        "study/tasks/simulated_bandit.yaml", "delta_rule", "delta_rule_repeat", starts=2
    )
    assert sticky.mean("bic") < plain.mean("bic")


@pytest.mark.slow
def test_the_tutorial_from_a_wheel_and_then_a_move(serve, monkeypatch):
    from cogsmith.study.tracker import mlflow

    tool(
        sys.executable,
        "-m",
        "hatchling",
        "build",
        "-t",
        "wheel",
        "-d",
        Path("dist").absolute(),
        cwd=ROOT,
        check=True,
    )
    install(*Path("dist").glob("*.whl"), monkeypatch)
    shutil.copytree(ROOT / "examples", "examples")
    for name, value in IDENTITY.items():
        monkeypatch.setenv(name, value)
    printed = []

    def answer(_):  # a scripted stand-in for the LLM
        return completion(
            find_model(load_task("my-study/tasks/bandit.yaml"), "delta_rule_repeat").source
        )

    with serve(handler_for(answer, [])) as url:
        for kind, text in TUTORIAL:
            if kind == "yaml":
                Path("my-study/tasks/bandit.yaml").write_text(text)
                llms = {"smollm2": {"backend": "endpoint", "model": "mock", "base_url": url}}
                change(
                    "my-study",
                    llms=llms,
                    search={"candidates": 1},
                    fitting={"starts": 3},
                    recovery=4,
                )
            else:
                printed.append(
                    tool("bash", "-ec", text, cwd="my-study" if printed else ".", check=True).stdout
                )
    assert re.search(r"bandit +\w{32} +True", printed[-1])
    scores = pd.read_csv("my-study/outputs/report/gecco/bandit-smollm2-models.csv", index_col=0)
    assert scores["bic"].idxmin() == "winner"

    moved = Path("my-study").rename("moved and renamed").absolute()
    tool("cogsmith", "data", "audit", cwd=moved, check=True)
    client = mlflow.MlflowClient(f"sqlite:///{moved / 'mlflow.db'}")
    [run] = client.search_runs([client.get_experiment_by_name("Reports").experiment_id])
    assert "report.html" in [artifact.path for artifact in client.list_artifacts(run.info.run_id)]
    assert "Running stage" not in tool("dvc", "repro", cwd=moved, check=True).stdout


@pytest.mark.slow
def test_a_covariate_under_analysis_reaches_the_report(run):
    make_study(Path())
    trials = learners(8).assign(
        group=lambda x: x["id"] % 2, choice=lambda x: x.index // x["id"].add(2) % 2
    )
    trials.to_csv("tasks/d.csv", index=False)
    task_file("tasks/t.yaml", template="repeat")
    change(".", tasks=["t"], proposers=["library"], analysis={"t": {"covariates": ["group"]}})
    change(
        ".",
        search={"library_candidates": 1, "grammar": False, "metric": "bic"},
        comparison={"gru": False},
    )
    assert run("stage", "prepare_task", "t")[0] == 0
    for stage in ("search", "compare", "population", "population_checks"):
        assert run("stage", stage, "t", "library")[0] == 0, stage
    assert run("stage", "population_report")[0] == 0
    assert "group" in Path("outputs/populations/t-library/effects.csv").read_text()
