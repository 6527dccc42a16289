"""Pythons and batch systems that cogsmith did not choose."""

import os
import shutil
import sys
import tomllib
from importlib.metadata import distributions
from pathlib import Path

import pandas as pd
import pytest
from conftest import ROOT, tool
from packaging.specifiers import SpecifierSet

import cogsmith
from cogsmith import hardware
from cogsmith.papers.arithmetic_gpt.network.settings import TrainingSettings
from cogsmith.papers.arithmetic_gpt.network.trainer import is_first_process

JOB = {"SLURM_NTASKS": "4", "SLURM_JOB_NAME": "job", "SLURM_JOB_ID": "1", "SLURM_NODEID": "0"}


@pytest.mark.parametrize("version", [(10, 9), (11, 0), (14, 0), (14, 1), (14, 2), (15, 0)])
def test_make_refuses_an_unsupported_python_before_it_makes_an_environment(version):
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, ".")
    promised = tomllib.loads(Path("pyproject.toml").read_text())["project"]["requires-python"]
    supported = "3.{}.{}".format(*version) in SpecifierSet(promised)
    python = Path("python")  # it reports that version, and only pretends to make the environment
    python.write_text(
        f"#!{sys.executable}\n"
        "import os, sys\n"
        f"sys.version_info = {(3, *version)}\n"
        "exec(sys.argv[2]) if sys.argv[1] == '-c' else os.mkdir('.venv')\n"
    )
    python.chmod(0o755)
    result = tool("make", "run", "PYTHON=./python")
    assert Path(".venv").exists() == supported
    assert ("needs Python 3.11 to 3.14" in result.stderr) != supported


def test_every_installed_library_allows_every_python_that_is_promised():
    promised = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["requires-python"]
    versions = set(
        SpecifierSet(promised).filter(f"3.{x}.{y}" for x in range(20) for y in range(20))
    )
    for library in distributions():
        allowed = SpecifierSet(library.metadata.get("Requires-Python", ""))
        assert not versions - set(allowed.filter(versions)), library.name


def test_libraries_on_pythonpath_reach_the_sandbox(bandit):
    tool(sys.executable, "-m", "venv", "--without-pip", "bare", check=True)
    libraries = os.pathsep.join(map(str, [ROOT / "src", Path(pd.__file__).parents[1]]))
    command = ["bare/bin/python", "-m", "cogsmith", "fit", bandit, "learner.py", "--starts", "1"]
    assert "learner" in tool(*command, check=True, PYTHONPATH=libraries).stdout


@pytest.mark.parametrize(
    ("groups", "file"),
    [("0::/job/step", "job/memory.max"), ("4:memory:/docker/1", "memory/memory.limit_in_bytes")],
)
def test_memory_is_a_containers_where_that_is_less(monkeypatch, groups, file):
    Path(file).parent.mkdir()
    Path(file).write_text("1000000000\n")
    Path("memory.max").write_text("max\n")
    Path("own").write_text(f"{groups}\n")
    monkeypatch.setattr(hardware, "_CGROUPS", Path())
    monkeypatch.setattr(hardware, "_OWN_CGROUPS", Path("own"))
    free, total = hardware.free_and_total_memory()
    assert free < total == 10**9


@pytest.mark.parametrize("step", [{}, {"SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": "2"}])
def test_one_device_trains_as_usual_in_a_job_with_four_tasks(monkeypatch, step):
    settings = {
        "network": {"hidden": 8, "layers": 1, "heads": 2},
        "equations": {"count": 300},
        "training": {"budget": 256, "checks": 2},
    }
    usual = cogsmith.pretrain("usual.safetensors", **settings)
    for name, value in (JOB | step).items():
        monkeypatch.setenv(name, value)
    pd.testing.assert_frame_equal(cogsmith.pretrain("job.safetensors", **settings), usual)


def test_slurms_ranks_count_only_where_srun_started_a_task_for_each_device(monkeypatch):
    for name, value in (JOB | {"SLURM_NTASKS_PER_NODE": "4", "SLURM_PROCID": "2"}).items():
        monkeypatch.setenv(name, value)
    assert is_first_process(TrainingSettings(devices=4))
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "4")
    assert [is_first_process(TrainingSettings(devices=n)) for n in (1, 2, 4)] == [True, True, False]
