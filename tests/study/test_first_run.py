"""The README's first command, at the root of a clean copy of the repository."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest
from conftest import ROOT, change, commit, edit, stages_run, tool


def clean_copy(folder):
    """What git tracks, with this environment's libraries in place of an installation."""
    for name in tool("git", "ls-files", "-z", cwd=ROOT, check=True).stdout.split("\0")[:-1]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name, follow_symlinks=False)
    (folder / ".venv").mkdir()
    (folder / ".venv" / "bin").symlink_to(Path(sys.executable).parent)
    (folder / ".venv" / "installed").touch()
    tool("git", "init", cwd=folder, check=True)
    return folder


@pytest.mark.slow
@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")
def test_make_run_reaches_the_report_and_then_reruns_only_what_changes(
    human_data, small_llm, monkeypatch
):
    monkeypatch.chdir(clean_copy(Path("clone").absolute()))
    monkeypatch.setenv("PYTHONPATH", str(Path("src").absolute()))
    monkeypatch.setenv("COGSMITH_DATA_MIRROR", str(human_data))
    change(
        ".",
        variants=["ecological"],
        equations={"count": 600},
        network={"hidden": 16, "layers": 1, "heads": 2},
        training={"budget": 640, "checks": 2},
        folds={"count": 2},
        predictor={"datasets": []},
        tasks=["learning_full"],
        search={"candidates": 2, "library_candidates": 40, "grammar_rounds": 1, "ideas": 2},
        fitting={"starts": 2},
        recovery=4,
        llms={"smollm2": {"model": small_llm, "max_tokens": 70}},
    )
    commit(".")
    [command] = re.findall(r"```sh\n(make run) ", Path("README.md").read_text())
    result = tool(*command.split(), check=True)
    assert "The report: outputs/report.html" in result.stdout
    assert "simulated data" not in result.stdout
    page = Path("outputs/report.html").read_text()
    assert f"{tool('git', 'rev-parse', 'HEAD').stdout.strip()}; cogsmith " in page
    assert set(json.loads(Path("outputs/gecco_metrics.json").read_text())) != set()
    untracked = r"\?\? dvc.lock\n\?\? scorings/learning_full-[-\w]+.json\n\?\? splits/\n"
    assert re.fullmatch(untracked, tool("git", "status", "--porcelain").stdout)
    assert "was scored" not in page
    assert stages_run(tool("dvc", "repro", check=True)) == set()

    Path("data/.DS_Store").write_text("litter")
    edit("src/cogsmith/search/loop.py", "import time", "import time  # a comment")
    assert stages_run(tool("dvc", "repro", check=True)) == {"code"}
    edit("src/cogsmith/search/proposers/llm.py", "_MAX_SETS_LISTED = 30", "_MAX_SETS_LISTED = 31")
    again = tool("dvc", "repro", check=True)
    assert stages_run(again) == {"code", "search@learning_full-smollm2"}
    assert ("sampling" in result.stderr, "sampling" in again.stderr) == (True, False)
