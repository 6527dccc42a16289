"""Sweeps and clusters, with tiny budgets on simulated gambles."""

import os
import shutil
import sqlite3
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import optuna
import pandas as pd
import pytest
from conftest import change, free_port, listening, tool, wait_for
from scipy import stats

import cogsmith
from cogsmith import CogsmithError, executor
from cogsmith.fits.cross_validation import Score, over_seeds, paired_test
from cogsmith.study.folder import make_study
from cogsmith.study.simulated import simulated_gambles
from cogsmith.study.sweeps import cells, records, rungs


def table(counts=(100, 200), **more):
    return {"factors": {"count": list(counts), "hidden": [8]}, **more}


@pytest.fixture
def study():
    changes = {
        "network": {"hidden": 8, "layers": 1, "heads": 2},
        "folds": {"count": 3},
        "equations": {"count": 200},
        "sweep": {
            "datasets": ["gambles"],
            "seeds": [0],
            "rungs": 1,
            "validation": 50,
            "fixed": {"budget": 256, "checks": 2},
            "tables": {"A": table()},
        },
    }
    make_study(Path(), changes=changes)
    Path("data").mkdir()
    simulated_gambles(np.random.default_rng(0), 40).to_csv("data/gambles.csv", index=False)


@pytest.fixture
def ran(monkeypatch):
    """Runs cells in this process, which spares each its imports, and lists their jobs."""
    jobs = []

    def compute(_, work, job):
        jobs.append(job)
        return work(job)

    monkeypatch.setattr(cells, "compute", compute)
    monkeypatch.setattr(cells, "capacity", lambda: 1)
    return jobs


def test_only_missing_failed_or_stale_cells_run(study, ran, monkeypatch):
    def sweep():
        ran.clear()
        cogsmith.sweep()
        return sorted(job.recipe.equations.count * job.recipe.trained for job in ran)

    change(".", sweep={"tables": {"A": table(), "B": table([200])}})
    with monkeypatch.context() as patch:
        patch.setattr(
            records,
            "run_cell",
            lambda job: (
                cells.run_cell(job)
                if job.recipe.equations.count != 200 or not job.recipe.trained
                else 1 / 0
            ),
        )
        with pytest.raises(CogsmithError, match="1 cells failed"):
            sweep()
    assert "failed" in Path("outputs/report/sweep/A-gambles.txt").read_text()
    assert sweep() == [200]  # once, though both tables have it
    change(".", sweep={"tables": {"A": table([100, 200, 300])}})
    assert sweep() == [300]
    change(".", sweep={"fixed": {"budget": 128, "checks": 2}, "tables": {"A": table([100])}})
    assert sweep() == [100]
    pd.read_csv("data/gambles.csv")[1:].to_csv("data/gambles.csv", index=False)
    assert sweep() == [0, 100]
    monkeypatch.setattr(cells, "code_hash", lambda *_: "other code")
    assert sweep() == [0, 100]


def test_the_audit_knows_a_dataset_that_only_a_sweep_has_used(study, ran):
    change(".", choice_datasets=[], predictor={"datasets": []}, tasks=[])
    change(".", sweep={"tables": {"A": table([100])}})
    cogsmith.sweep()
    assert cogsmith.audit_data().runs["current"].tolist() == [True] * 3
    pd.read_csv("data/gambles.csv")[1:].to_csv("data/gambles.csv", index=False)
    assert cogsmith.audit_data().runs["current"].tolist() == [False] * 3


@pytest.mark.parametrize("tune", [False, True])
def test_a_local_gpu_gets_one_process_at_a_time(study, monkeypatch, tune):
    class Counted(Exception):
        pass

    def pool(workers):
        raise Counted(workers)

    change(".", tune={"objective": "loss"})
    monkeypatch.setattr(cells, "best_device", lambda: SimpleNamespace(type="cuda"))
    monkeypatch.setattr(cells, "capacity", lambda: 16)
    for module in ("records", "tuner"):
        monkeypatch.setattr(f"cogsmith.study.sweeps.{module}.ThreadPoolExecutor", pool)
    with pytest.raises(Counted, match=r"^1$"):
        cogsmith.sweep(tune=tune)


def test_tuning_prunes_and_reports_on_problems_that_it_never_saw(study, ran):
    space = {"learning_rate": {"low": 1e-4, "high": 0.1, "log": True}}
    tune = {"objective": "gambles", "trials": 7, "unpruned": 2, "rungs": 2, "space": space}
    change(".", tune={**tune, "fixed": {"budget": 256, "checks": 2}})
    summary = cogsmith.sweep(tune=True)
    assert "pruned" in summary
    assert "on the 12 problems" in " ".join(summary.split())
    assert [len(job.datasets["gambles"]) for job in ran] == [28] * (len(ran) - 1) + [40]


def test_noise_is_judged_across_seeds():
    def seeds(*values):
        return over_seeds([Score(x, 0.0001, x, 0, (x,) * 3) for x in values])

    # With no variance over folds, it is Welch's test of the seeds.
    first, second = (0.50, 0.56, 0.62), (0.60, 0.61, 0.63)
    welch = stats.ttest_ind(first, second, equal_var=False)
    assert paired_test(seeds(*first), seeds(*second)) == pytest.approx(tuple(welch))


def with_rungs(**more):
    fixed = {"budget": 1024, "batch_size": 2, "checks": 8, "patience": 8}
    factors = {"count": [128, 300, 5000], "hidden": [8, 10]}
    tables = {"A": {"factors": factors}}
    change(
        ".", sweep={"rungs": 3, "fixed": fixed | {"optimizer": "adamw"}, "tables": tables, **more}
    )


@pytest.mark.slow
def test_groups_climb_together_while_they_rise_and_share_their_first_stretch(
    study, ran, monkeypatch
):
    def gain(self, seeds, datasets):  # of the wider networks, one cell alone goes on rising
        return 0.5 * (seeds[0].cell.levels == {"count": 128, "hidden": 10} or seeds[0].checks == 2)

    monkeypatch.setattr(rungs.Climbed, "gain", gain)
    with_rungs()
    summary = cogsmith.sweep()
    trained = [x for x in ran if x.recipe.trained]
    assert Counter((x.recipe.network.hidden, x.pause_after) for x in trained) == {
        **{(8, 2): 2, (8, 4): 3},
        **{(10, 2): 2, (10, 4): 3, (10, 8): 3},
    }
    assert ("after 512 equations" in summary, "after 1,024 equations" in summary) == (True, True)
    whole, longer = (
        pd.read_csv(f"outputs/report/sweep/A{x}-gambles.csv") for x in ("", "-longer1")
    )
    assert [len(x.filter(like="hidden size").columns) for x in (whole, longer)] == [2, 1]
    assert not pd.concat([whole, longer]).eq("failed").any(axis=None)

    # What went on from a shared stretch is what the cell's own training gives.
    [job] = [x for x in trained if x.pause_after == 8 and x.recipe.equations.count == 300]
    alone = cells.run_cell(replace(job, state=None))
    assert alone["history"] == cells.run_cell(job)["history"]
    ran.clear()
    assert (cogsmith.sweep(), ran) == (summary, [])


@pytest.mark.slow
def test_no_rung_starts_that_would_end_too_late(study, ran, monkeypatch):
    monkeypatch.setattr(rungs.Climbed, "gain", lambda *_: 0.5)
    monkeypatch.setattr(rungs.Climbed, "seconds", lambda *_: 60.0)
    with_rungs(minutes=13)  # 6 for the first rung, and then 6 for each hidden size
    cogsmith.sweep()
    assert Counter(job.pause_after for job in ran) == {2: 6, 4: 3}


def test_a_gain_is_against_the_best_earlier_snapshot_in_shares_of_the_variance():
    table = pd.DataFrame({"rate": [0.3, 0.7], "count": 1, "group": [0, 1]})
    errors = {"1": 0.03, "2": 0.02, "4": 0.025, "8": 0.01}
    snapshots = {n: {"d": {"errors": [x, x]}} for n, x in errors.items()}
    climbed = rungs.Climbed([], {"k": {"snapshots": snapshots}})
    stretch = SimpleNamespace(key="k", before=None, equations=8)
    assert climbed.gain([stretch], SimpleNamespace(tables={"d": table})) == pytest.approx(0.25)


def finished():
    if not Path("outputs/sweep/optuna.db").exists():
        return []
    with closing(sqlite3.connect("outputs/sweep/optuna.db")) as database:
        try:
            return database.execute("SELECT trial_id, datetime_complete FROM trials").fetchall()
        except sqlite3.OperationalError:
            return []


@pytest.mark.slow
def test_a_killed_sweep_resumes_and_its_runs_reach_a_server(study, background):
    from cogsmith.study.tracker import mlflow

    port = free_port()
    background(
        *("mlflow", "server", "--host", "127.0.0.1", "--port", port, "--workers", 1),
        *("--backend-store-uri", "sqlite:///lab.db", "--artifacts-destination", "lab"),
    )
    first = background(
        "cogsmith", "sweep", env={**os.environ, "MLFLOW_TRACKING_URI": f"http://127.0.0.1:{port}"}
    )
    before = wait_for(finished)
    first.kill()
    wait_for(lambda: listening(port))
    before = finished()
    second = tool("cogsmith", "sweep", check=True, MLFLOW_TRACKING_URI=f"http://127.0.0.1:{port}")
    assert f"{3 - len(before)} of 3 cells to run" in second.stderr
    assert (finished()[: len(before)], len(finished())) == (before, 3)

    client = mlflow.MlflowClient(f"http://127.0.0.1:{port}")
    runs = {
        r.info.run_name: r
        for r in client.search_runs([client.get_experiment_by_name("Sweep").experiment_id])
    }
    cell = runs["count 200, hidden 8, seed 0"]
    assert cell.data.tags["mlflow.parentRunId"] == runs["Table A"].info.run_id
    assert (cell.data.params["count"], cell.inputs.dataset_inputs[0].dataset.name) == (
        "200",
        "gambles",
    )
    assert list(Path("lab").rglob("A-map.png"))
    assert not Path("mlruns/mlflow.db").exists()


@pytest.mark.slow
def test_a_cluster_gives_the_local_results_though_a_worker_is_killed(
    study, bandit, background, monkeypatch, tmp_path_factory
):
    def results():
        storage = f"sqlite:///{Path('outputs/sweep/optuna.db').absolute()}"
        return {
            t.user_attrs["key"]: t.value
            for t in optuna.load_study(study_name="A", storage=storage).trials
        }

    local_fit = cogsmith.fit(bandit, "template", starts=2, workers=1)
    local_population = cogsmith.fit(bandit, "template", hold_out="people")
    small = {"llm": "none", "search": {"library_candidates": 20}, "fitting": {"starts": 2}}
    local_search = cogsmith.discover(bandit, "here", **small)
    planned = {"trials": 10, "people": 20, "effect": {"stickiness": 1}, "simulations": 1024}
    local_plan = cogsmith.plan(bandit, "repeat", **planned)
    shutil.rmtree(".cogsmith/fitted")  # so that the cluster has to compute them
    with monkeypatch.context() as patch:
        patch.setattr(cells, "compute", lambda _, work, job: work(job))
        patch.setattr(cells, "capacity", lambda: 1)
        cogsmith.sweep()
    local = results()
    Path("outputs").rename("local")

    port, elsewhere = free_port(), tmp_path_factory.mktemp("workers")
    address, loopback = (
        f"tcp://127.0.0.1:{port}",
        ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"),
    )
    options = {"cwd": elsewhere, "stderr": subprocess.DEVNULL}
    background("dask", "scheduler", "--port", port, *loopback, **options)
    wait_for(lambda: listening(port))
    workers = [
        background(
            "dask",
            "worker",
            address,
            "--nthreads",
            1,
            "--no-nanny",
            "--name",
            name,
            *loopback,
            **options,
        )
        for name in "ab"
    ]
    monkeypatch.setenv("COGSMITH_SCHEDULER", address)
    wait_for(lambda: executor.capacity() == 2)
    with executor._connect(address) as client, ThreadPoolExecutor() as pool:
        assert cogsmith.fit(bandit, "template", starts=2) == local_fit
        assert cogsmith.fit(bandit, "template", hold_out="people") == local_population
        assert cogsmith.discover(bandit, "there", **small) == local_search
        assert cogsmith.plan(bandit, "repeat", **planned).table.equals(local_plan.table)
        sweeping = pool.submit(cogsmith.sweep)
        wait_for(lambda: all(client.processing().values()))
        os.killpg(workers[0].pid, 9)
        sweeping.result()
        assert executor.capacity() == 1
    assert results() == pytest.approx(local, abs=1e-6)
    assert not list(elsewhere.iterdir())


@pytest.mark.slow
def test_two_process_ddp_trains_like_one_process():
    from cogsmith.papers.arithmetic_gpt.network.weights import load_checkpoint

    size = {"network": {"hidden": 8, "layers": 1, "heads": 2}, "equations": {"count": 500}}
    alone = cogsmith.pretrain("one.safetensors", training={"budget": 1280, "checks": 2}, **size)
    settings = [f"-S{s}.{name}={x}" for s, own in size.items() for name, x in own.items()]
    settings += [
        f"-Straining.{x}"
        for x in ("budget=1280", "checks=2", "devices=2", "strategy=ddp", "accelerator=cpu")
    ]
    tool(
        "cogsmith",
        "pretrain",
        "two.safetensors",
        *settings,
        check=True,
        GLOO_SOCKET_IFNAME="lo",
        MASTER_ADDR="127.0.0.1",
    )
    shared = pd.DataFrame(load_checkpoint(Path("two.safetensors")).about["history"])
    assert shared["validation_loss"].is_monotonic_decreasing
    np.testing.assert_allclose(shared["validation_loss"], alone["validation_loss"], rtol=0.01)
