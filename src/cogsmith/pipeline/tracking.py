"""Logs finished results to MLflow. Only the pipeline imports it."""

import json
import logging
import math
import os
import re
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock

from cogsmith import __version__
from cogsmith.console import printable
from cogsmith.pipeline.mlruns import QUIET_ENVIRONMENT, follow_move
from cogsmith.settings import read_yaml
from cogsmith.storage import file_hash

os.environ.update(QUIET_ENVIRONMENT)

import mlflow
from mlflow.entities import Dataset, DatasetInput, Metric

logging.getLogger("mlflow").setLevel(logging.ERROR)
_SERVER = "MLFLOW_TRACKING_URI"


@dataclass(frozen=True)
class Tracker:
    store: Path  # the mlruns folder; MLFLOW_TRACKING_URI overrides it
    profile: str
    simulated: bool

    @contextmanager
    def run(
        self, experiment: str, name: str, settings: Mapping[str, Any], inputs: Mapping[str, Path]
    ) -> Iterator[None]:
        """Starts a run, nested in any that is active, with the DVC hashes of its `inputs`."""
        nested = mlflow.active_run() is not None
        mark = " (simulated)" * self.simulated
        tags = {"profile": self.profile, "data": "simulated" if self.simulated else "human"}
        tags |= {"cogsmith": __version__, "mlflow.source.name": "dvc.yaml", **git_tags()}
        experiment_id = self._experiment(experiment + mark)
        with mlflow.start_run(
            None, experiment_id, printable(name) + mark, nested, tags=tags
        ) as run:
            mlflow.log_params(_flat(settings))
            mlflow.MlflowClient().log_inputs(run.info.run_id, _dataset_inputs(inputs))
            yield

    def inputs_of_runs(self) -> list[tuple[str, str, str, str]]:
        """The name and id of each run, with the name and hash of each of its inputs."""
        with self._connected():
            runs = mlflow.search_runs(search_all_experiments=True, output_format="list")
        return [
            (run.info.run_name, run.info.run_id, given.dataset.name, given.dataset.digest)
            for run in runs
            for given in run.inputs.dataset_inputs
        ]

    @contextmanager
    def _connected(self) -> Iterator[str | None]:
        """Yields where artifacts go, unless a server decides that."""
        # `dvc exp run --temp` works in a copy, and names the real study in DVC_ROOT.
        store = Path(os.environ.get("DVC_ROOT", "."), self.store).resolve()
        store.mkdir(parents=True, exist_ok=True)
        own = f"sqlite:///{store / 'mlflow.db'}"
        server = os.environ.get(_SERVER, "")
        with FileLock(store / "lock"):  # two processes that create the database at once crash
            follow_move(store)
            mlflow.set_tracking_uri(server or own)
            if not server:  # MLflow has just set it, which would tie this process to this study
                os.environ.pop(_SERVER, None)
            yield None if server not in ("", own) else (store / "artifacts").as_uri()

    def _experiment(self, name: str) -> str:
        with self._connected() as location:
            found = mlflow.get_experiment_by_name(name)
            if found and found.lifecycle_stage == "deleted":
                mlflow.MlflowClient().restore_experiment(found.experiment_id)
            return str(found.experiment_id if found else mlflow.create_experiment(name, location))


def log_metrics(*steps: tuple[int, Mapping[str, float | None]]) -> None:
    """In one batch. Missing values are left out."""
    now = int(1000 * time.time())
    metrics = [
        Metric(re.sub(r"[^\w /-]", "_", name), float(value), now, step)
        for step, values in steps
        for name, value in values.items()
        if value is not None and math.isfinite(value)
    ]
    mlflow.MlflowClient().log_batch(mlflow.active_run().info.run_id, metrics)


def log_table(table: pd.DataFrame) -> None:
    """Each number as a metric called row/column."""
    numbers = table.select_dtypes("number")
    log_metrics((0, {f"{r}/{c}": x for r, row in numbers.iterrows() for c, x in row.items()}))


def log_files(*paths: Path) -> None:
    for path in paths:
        (mlflow.log_artifacts if path.is_dir() else mlflow.log_artifact)(str(path))


def log_predictor(path: Path) -> None:
    """As a model from code, so that loading it unpickles nothing."""
    mlflow.pyfunc.log_model(
        name="predictor",
        python_model=str(Path(__file__).with_name("mlflow_model.py")),
        artifacts={"predictor": str(path)},
        pip_requirements=[f"mlflow=={mlflow.__version__}"],
        metadata={"needs": f"cogsmith {__version__} or later"},
    )


def _flat(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        flat |= (
            _flat(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
        )
    return flat


def _dataset_inputs(inputs: Mapping[str, Path]) -> list[Any]:
    hashes = {name: (file_hash(path, "md5"), path) for name, path in inputs.items()}
    if "DVC_STAGE" in os.environ:  # only then is data.dvc sure to be up to date
        hashes["data"] = (read_yaml(Path("data.dvc"))["outs"][0]["md5"], Path("data"))
    return [
        DatasetInput(Dataset(name, digest, "local", json.dumps({"uri": path.as_posix()})))
        for name, (digest, path) in hashes.items()
    ]


def git_tags() -> dict[str, str]:
    """The study's commit or, where it has none yet, that of cogsmith's own checkout."""
    for folder in (Path(), Path(__file__).parent):
        git = ["git", "-C", str(folder)]
        commit = subprocess.run([*git, "rev-parse", "HEAD"], capture_output=True, text=True)
        if commit.returncode == 0:
            changed = subprocess.run(
                [*git, "diff", "--name-only", "HEAD"], capture_output=True, text=True
            )
            dirty = bool(set(changed.stdout.split()) - {"dvc.lock"})
            return {
                "mlflow.source.git.commit": commit.stdout.strip(),
                "uncommitted_changes": str(dirty),
            }
    return {}
