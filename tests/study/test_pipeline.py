import re
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from conftest import (
    IDENTITY,
    ROOT,
    change,
    commit,
    edit,
    free_port,
    listening,
    make_tiny,
    stages_run,
    tool,
    wait_for,
)
from mock_endpoint import completion, handler_for

import cogsmith
from cogsmith.code_hashes import PACKAGE
from cogsmith.data.sources import CREDITS
from cogsmith.fits.cross_validation import FoldSettings
from cogsmith.fits.people import FitSettings
from cogsmith.llm.interface import LLMSettings
from cogsmith.models.catalog import EXPECTED_VALUE
from cogsmith.papers.arithmetic_gpt.network.settings import (
    EquationSettings,
    NetworkSettings,
    TrainingSettings,
)
from cogsmith.papers.arithmetic_gpt.probe import ProbeSettings
from cogsmith.search.settings import SearchSettings
from cogsmith.search.verdict import ComparisonSettings
from cogsmith.settings import profile_path, read_yaml
from cogsmith.storage import read_record
from cogsmith.study.dvc_file import pipeline_text
from cogsmith.study.folder import PUBLISHED, make_study
from cogsmith.study.params import read_params
from cogsmith.study.stages.registry import STAGES


def test_the_root_has_the_generated_pipeline_and_the_quick_profile():
    assert (ROOT / "dvc.yaml").read_text().startswith(pipeline_text())
    assert set(read_yaml(ROOT / "dvc.yaml")["stages"]) - set(STAGES) == {"code"}
    assert not re.search(r"\.py|\$\{code\}|cogsmith/", pipeline_text())
    assert read_yaml(ROOT / "params.yaml") == read_yaml(profile_path("quick"))
    assert read_yaml(ROOT / "data.dvc")["outs"][0]["md5"] == PUBLISHED


def test_a_stage_refuses_to_run_under_the_hash_of_other_code(run):
    make_study(Path())
    edit("code.yaml", "package: ", "package: x")
    assert run("stage", "validate")[0] == 0  # as after a change to a comment
    edit("code.yaml", "search: ", "search: x")
    code, _, err = run("stage", "validate")
    assert (code, "Run `cogsmith upgrade`" in err) == (1, True)
    assert cogsmith.upgrade().changed == ("code.yaml",)
    assert run("stage", "validate")[0] == 0


def test_no_message_suggests_make():
    for path in PACKAGE.rglob("*.py"):
        assert not re.search(r"\bmake (run|ui|sweep|controls|setup)\b", path.read_text()), path


@pytest.mark.parametrize("profile", ["quick", "standard", "controls", "paper"])
def test_every_profile_is_valid_and_forms_a_pipeline(profile):
    params = read_params(profile_path(profile))
    for name, kind in [
        *(
            ("equations", EquationSettings),
            ("network", NetworkSettings),
            ("training", TrainingSettings),
        ),
        *(("folds", FoldSettings), ("probe", ProbeSettings), ("search", SearchSettings)),
        *(("fitting", FitSettings), ("comparison", ComparisonSettings)),
    ]:
        params.section(name, kind)
    for name in params.proposers + params.llm_rows.llms:
        params.llm(name, LLMSettings)
    graph = tool("dvc", "dag", "--dot", cwd=make_study(Path("my study"), profile))
    assert f'"validate" -> "prepare_task@{params.tasks[0]}"' in graph.stdout, graph.stderr
    assert graph.stdout.count('-> "gecco_report"') >= len(params.tasks) * len(params.proposers)


@pytest.mark.slow
def test_the_uis_link_opens_on_the_runs_and_stopping_it_frees_its_port(background, browser):
    from cogsmith.study.tracker import Tracker

    port, study = free_port(), make_study(Path("study"))
    with Tracker(study / "mlruns", "quick", False).run("GeCCo", "the only run", {}, {}):
        pass
    ui = background("cogsmith", "ui", "--port", port, cwd=study, stdout=subprocess.PIPE, text=True)
    name, link = ui.stdout.readline().split()
    assert name == "GeCCo:"
    wait_for(lambda: listening(port))
    page = browser.new_page()
    page.route(lambda url: f"127.0.0.1:{port}" not in url, lambda route: route.abort())
    page.goto(link, timeout=120_000)
    page.get_by_text("the only run").first.wait_for(timeout=120_000)
    ui.terminate()
    ui.communicate(timeout=60)
    assert not listening(port)


@pytest.mark.slow
def test_bad_data_stops_everything(human_data):
    study = make_study(Path("study"))
    broken = pd.read_csv(human_data / "feher20" / "two_step_data.csv")
    broken.loc[10, "reward"] = 7
    (study / "data" / "feher20").mkdir(parents=True)
    broken.to_csv(study / "data" / "feher20" / "two_step_data.csv", index=False)
    result = tool("dvc", "repro", "--keep-going", cwd=study)
    assert "two_step_data.csv, column 'reward', row 12: 7 is not one of" in result.stderr
    assert (result.returncode != 0, stages_run(result)) == (True, {"validate"})


@pytest.mark.slow
def test_without_human_data_the_whole_pipeline_runs_on_simulated_data(serve):
    home = make_study(Path("home"))
    study = make_study(home / "studies" / "simulated", simulated=True, mlruns=home / "mlruns")
    make_tiny(study)
    change(
        study,
        baselines=["expected_value", "cumulative_prospect", "trees"],
        inspection={"variants": ["ecological"], "equations": 50},
        rates={"datasets": ["simulated_gambles"]},
        llms={"smollm2": {"backend": "local", "model": str(home.resolve())}},
    )
    untouched = (home / "data.dvc").read_text()

    no_llm = tool("cogsmith", "run", cwd=home)
    assert no_llm.returncode == 1
    assert "To supply it" in no_llm.stderr
    assert "set the model" in no_llm.stderr
    assert "Cross-validated R² in percent (SE) [simulated data]" in no_llm.stdout, no_llm.stderr

    proposal = (
        PACKAGE / "tasks" / "builtin" / "learning_full" / "models" / "rw_sticky.py"
    ).read_text()
    theory = EXPECTED_VALUE.source.replace("(0, 5)", "(0, 5), w=(0, 2)").replace(
        "weight *", "weight**w *"
    )

    def answer(body):
        return completion(theory if "task.outcomes" in str(body) else proposal)

    with serve(handler_for(answer, [])) as url:
        change(study, llms={"smollm2": {"backend": "endpoint", "model": "mock", "base_url": url}})
        whole = tool("cogsmith", "run", cwd=home)
    assert whole.returncode == 0, whole.stderr
    assert stages_run(whole) == {
        "search@learning_full-smollm2",
        "compare@learning_full-smollm2",
        "recover@learning_full-smollm2",
        "population@learning_full-smollm2",
        "population_checks@learning_full-smollm2",
        "rate_search@simulated_gambles-regret-smollm2",
        "rate_compare@simulated_gambles-smollm2",
        *("gecco_report", "population_report", "rates_report", "controls_report", "report"),
    }
    assert whole.stdout.endswith("on simulated data, and say nothing about people.\n")
    assert (home / "data.dvc").read_text() == untouched
    for text in [
        whole.stdout,
        *(p.read_text() for p in (study / "outputs" / "report").rglob("*.txt") if p.stat().st_size),
        re.sub(r'"data:.*?"', "", (study / "outputs" / "report.html").read_text()),
    ]:
        assert "simulated" in text
        assert not re.search("|".join([*CREDITS, "ublished"]), text)

    assert stages_run(tool("dvc", "repro", cwd=study)) == set()
    change(study, probe={"layers": [1, 2]}, more_seeds=[1])
    again = {
        name.partition("@")[0]
        for name in stages_run(tool("dvc", "repro", "choice_report", cwd=study))
    }
    assert again == {"pretrain_again", "probe", "probe_untrained", "predictor", "choice_report"}
    scores = read_record(study / "outputs/choice/scores/simulated_gambles/ecological.json")["rows"]
    assert len(set(scores["final layer"]["score"]["seed_r2"])) == 2
    assert "2 seeds pooled" in (study / "outputs/report/choice/cross_validated.txt").read_text()
    check_mlflow(home, study)

    commit(study)
    tool(
        "dvc",
        "exp",
        "run",
        "--temp",
        "baselines",
        "-S",
        "folds.count=4",
        cwd=study,
        check=True,
        **IDENTITY,
    )


def check_mlflow(home, study):
    from cogsmith.study.tracker import mlflow

    mlflow.set_tracking_uri(f"sqlite:///{(home / 'mlflow.db').absolute()}")  # as a bare `mlflow ui`
    newest_first = mlflow.search_runs(search_all_experiments=True, output_format="list")
    runs = {run.info.run_name: run for run in reversed(newest_first)}
    assert all(
        name.endswith("(simulated)") and run.info.status == "FINISHED" for name, run in runs.items()
    )
    assert "mlflow.source.git.commit" not in runs["report of quick (simulated)"].data.tags
    assert "none, as this study has no commit" in (study / "outputs" / "report.html").read_text()
    search = runs["search learning_full with the library and mock (simulated)"]
    assert search.data.params["winner_by"] == "the library"
    assert {"library_alone_evidence", "llm_alone_evidence"} <= set(search.data.metrics)
    assert (
        runs["learning_full, run 1 (simulated)"].data.tags["mlflow.parentRunId"]
        == search.info.run_id
    )
    assert search.data.metrics["valid_after_repair"] == 1
    kept = {artifact.path for artifact in mlflow.MlflowClient().list_artifacts(search.info.run_id)}
    assert kept >= {"replies", "candidates", "search.json", "winner.py"}
    exported = pd.read_csv(study / "outputs/populations/learning_full-smollm2/population.csv")
    logged = runs["population of learning_full, smollm2 (simulated)"].data.metrics
    for row in exported.itertuples():
        assert logged[f"{row.model}/{row.parameter}/mean"] == pytest.approx(row.mean, rel=1e-4)
    digests = {
        x.dataset.name: x.dataset.digest
        for x in mlflow.get_run(search.info.run_id).inputs.dataset_inputs
    }
    locked = read_yaml(study / "dvc.lock")["stages"]
    assert digests["learning_full"] == locked["prepare_task@learning_full"]["outs"][0]["md5"]
    assert digests["data"] == read_yaml(study / "data.dvc")["outs"][0]["md5"]

    problem = pd.DataFrame(
        {"a_outcomes": ["20"], "b_outcomes": "50 0", "b_probabilities": "0.5 0.5"}
    )
    model = mlflow.pyfunc.load_model(
        f"runs:/{runs['predictor for simulated_gambles (simulated)'].info.run_id}/predictor"
    )
    direct = cogsmith.predict(
        problem, study / "outputs" / "predictors" / "simulated_gambles.safetensors"
    )
    pd.testing.assert_frame_equal(model.predict(problem), direct)
