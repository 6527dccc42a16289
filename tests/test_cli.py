import inspect
import io
import json
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pandas as pd
import pytest
from conftest import edit

import cogsmith
from cogsmith.cli import bounds_map
from cogsmith.fits import cache, population
from cogsmith.report.tables import as_csv


def test_the_command_line_starts_without_heavy_libraries():
    code = (
        "import sys, cogsmith.cli; print({'numpy', 'pandas', 'torch', 'mlflow'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


# For each released function, its arguments by position, and then those by name alone.
RELEASED = {
    "audit": ("task function", "data columns seed bounds"),
    "audit_data": ("revision", ""),
    "check_llm": ("task", "data llm search"),
    "compare": ("fits metric", ""),
    "discover": ("task out", "data llm search fitting checkpoint"),
    "fetch_data": ("folder", ""),
    "fit": ("task models", "data split starts seed workers columns bounds"),
    "init_study": ("folder profile", "simulated source encoding header skip_rows table"),
    "list_models": ("task names", "data"),
    "load_search": ("folder", ""),
    "predict": ("problems predictor", "encoding"),
    "pretrain": ("out", "variant profile equations network training"),
    "probe": ("checkpoint dataset", "layers penalty folds seed encoding"),
    "recover": ("task models", "data participants metric starts seed"),
    "score_on_test": ("task search", "data checkpoint"),
    "simulate": ("task model", "parameters data seed"),
    "sweep": ("profile tune", ""),
    "upgrade": ("folder", ""),
    "validate": ("task", "data docs"),
}


def test_the_public_api_keeps_its_released_arguments():
    assert set(cogsmith.__all__) == {
        "plan",
        "AwaitingReplies",
        "CogsmithError",
        "CogsmithWarning",
        *RELEASED,
    }
    for name, (by_position, by_name) in RELEASED.items():
        arguments = list(inspect.signature(getattr(cogsmith, name)).parameters)
        leading = by_position.split()
        assert arguments[: len(leading)] == leading, name
        assert set(by_name.split()) <= set(arguments), name


def test_the_version_is_the_installed_one(run):
    assert run("--version") == (0, f"cogsmith {metadata.version('cogsmith')}\n", "")


def test_fitting_sound_data_imports_no_heavy_library(bandit):
    code = (
        f"import sys, cogsmith; cogsmith.fit({str(bandit)!r}, 'random'); "
        "heavy = 'great_expectations scipy.stats numba torch dvc mlflow matplotlib'.split(); "
        "print(set(heavy) & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_fit_is_recalled_only_while_nothing_has_changed(bandit, monkeypatch):
    computed = []
    fit_model = population.fit_model
    monkeypatch.setattr(population, "fit_model", lambda *x: computed.append(1) or fit_model(*x))

    def is_computed(**options):
        computed.clear()
        cogsmith.fit(bandit, "learner.py", **{"starts": 2, **options})
        return bool(computed)

    first = cogsmith.fit(bandit, "learner.py", starts=2)
    assert cogsmith.fit(bandit, "learner.py", starts=2) == first
    assert not is_computed(workers=1)
    assert [is_computed(**x) for x in ({"seed": 1}, {"starts": 3}, {"split": "test"})] == [True] * 3
    for change in (("learner.py", "(0, 10)", "(0, 9)"), ("trials.csv", ",left,", ",right,")):
        edit(*change)
        assert is_computed()
    monkeypatch.setattr(cache, "package_hash", lambda: "a later release")
    assert is_computed()
    edit("trials.csv", ",left,", ",lfet,")
    with pytest.raises(cogsmith.CogsmithError, match="failed validation"):
        is_computed()


def test_simulate_then_fit(run, bandit):
    _, simulated, _ = run("simulate", bandit, "learner.py", "--parameter", "beta=5")
    assert set(pd.read_csv(io.StringIO(simulated))["true_beta"]) == {5}
    Path("twins.csv").write_text(simulated)
    code, out, err = run(
        "fit", bandit, "learner.py", "random", "--data", "twins.csv", "--json", "--starts", 2
    )
    learner, guessing = json.loads(out)["models"]
    assert (code, learner["name"]) == (0, "learner")
    assert learner["mean_bic"] < guessing["mean_bic"]
    assert set(learner["participants"][0]) >= {"id", "n_choices", "nll", "bic", "parameters"}
    assert "640 trials kept, 0 missed" in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit", "nope", "random"], "neither a task file nor one of"),
        (["fit", "planning", "hybrid"], "Run `cogsmith data fetch`"),
        (["fit", "bandit.yaml", "hybrid"], "has no model 'hybrid'"),
        (["fit", "bandit.yaml", "gone.py"], "cannot be read"),
        (["fit", "bandit.yaml", "random", "--starts", "0"], "starts"),
        (["fit", "bandit.yaml", "random", "--split", "\x1b[2J"], "There is no split"),
        (["simulate", "bandit.yaml", "template", "--parameter", "beta=50"], "outside its bounds"),
        (["discover", "bandit.yaml", "-S", "search.runz=2"], "runz: there is no such setting"),
        (["discover", "bandit.yaml", "--replay", "."], "holds no finished search"),
        (["pretrain", "m.safetensors", "-S", "network.heads=5"], "multiple of heads"),
        (["probe", "trials.csv", "trials.csv"], "has no column 'a_outcomes'"),
        (["predict", "--a", "1"], "both --a and --b"),
        (["predict", "--a", "1", "--b", "2"], "is not here"),
        (["init", "."], "not empty"),
    ],
)
def test_a_mistake_gets_one_plain_message(run, bandit, arguments, message):
    code, out, err = run(*arguments)
    assert (code, out) == (1, "")
    assert message in err
    assert "\x1b" not in err


def test_text_in_a_csv_is_never_a_formula():
    assert as_csv(pd.DataFrame({"=h": ["=1+1", "-3", "@x", "ok"]})) == "'=h\n'=1+1\n-3\n'@x\nok\n"


@pytest.mark.parametrize("between", ["", " ", ",", "; "])
def test_bounds_in_brackets_need_nothing_between_them(between):
    assert bounds_map([f"a=(0,1){between}b=[0:2]"]) == {"a": [0, 1], "b": [0, 2]}
