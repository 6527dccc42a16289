"""Pythons and batch systems that cogsmith did not choose."""

import re
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
from conftest import ROOT, tool

import cogsmith
from cogsmith.arithmetic.settings import TrainingSettings
from cogsmith.arithmetic.training import is_first_process

JOB = {"SLURM_NTASKS": "4", "SLURM_JOB_NAME": "job", "SLURM_JOB_ID": "1", "SLURM_NODEID": "0"}


@pytest.mark.parametrize(("minor", "supported"), [(10, False), (11, True), (14, True), (15, False)])
def test_make_refuses_an_unsupported_python_before_it_makes_an_environment(minor, supported):
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, ".")
    assert re.search(r'requires-python = ">=3.11,<3.15"', Path("pyproject.toml").read_text())
    python = Path("python")  # it reports that version, and only pretends to make the environment
    python.write_text(
        f"#!{sys.executable}\n"
        "import os, sys\n"
        f"sys.version_info = (3, {minor}, 0)\n"
        "exec(sys.argv[2]) if sys.argv[1] == '-c' else os.mkdir('.venv')\n"
    )
    python.chmod(0o755)
    result = tool("make", "run", "PYTHON=./python")
    assert Path(".venv").exists() == supported
    assert ("needs Python 3.11 to 3.14" in result.stderr) != supported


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
