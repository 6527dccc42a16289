"""Logs results to MLflow. No engine imports it."""

import json
import logging
import math
import os
import re
import subprocess
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock

from cogsmith import __version__
from cogsmith.console import printable
from cogsmith.storage import file_hash, study_root
from cogsmith.study.mlruns import QUIET_ENVIRONMENT, find_store, follow_move
from cogsmith.study.params import tracked_hash

os.environ.update(QUIET_ENVIRONMENT)

import mlflow
from mlflow.entities import Dataset, DatasetInput, Metric
from mlflow.tracking.context.default_context import DefaultRunContext

logging.getLogger("mlflow").setLevel(logging.ERROR)
_SERVER = "MLFLOW_TRACKING_URI"

Step = tuple[int, Mapping[str, float | None]]


@dataclass(frozen=True)
class Tracker:
    store: Path  # the mlruns folder; MLFLOW_TRACKING_URI overrides it
    profile: str
    simulated: bool
    # Most runs are logged once their work is done, so a tracker is made before that work.
    started: float = field(default_factory=time.time)
    ended: float | None = None  # by default, when the run is logged

    def during(self, started: float, ended: float) -> "Tracker":
        return replace(self, started=started, ended=ended)

    @contextmanager
    def run(
        self, experiment: str, name: str, settings: Mapping[str, Any], inputs: Mapping[str, Path]
    ) -> Iterator["MetricLog"]:
        """Starts a run, nested in any that is active, with the DVC hashes of its `inputs`."""
        parent = mlflow.active_run()
        mark = " (simulated)" if self.simulated else ""
        tags = {
            **DefaultRunContext().tags(),
            "mlflow.source.name": "dvc.yaml",
            "profile": self.profile,
            "data": "simulated" if self.simulated else "human",
            "cogsmith": __version__,
            **git_tags(),
        }
        if parent:
            tags["mlflow.parentRunId"] = parent.info.run_id
        experiment_id = self._experiment(experiment + mark)
        client = mlflow.MlflowClient()
        # `start_run` takes no start time, and would tag the commit of cogsmith's own checkout.
        run = client.create_run(
            experiment_id, _milliseconds(self.started), tags, printable(name) + mark
        )
        with mlflow.start_run(run.info.run_id, nested=bool(parent)):
            mlflow.log_params(_flat(settings))
            client.log_inputs(run.info.run_id, _dataset_inputs(inputs))
            yield MetricLog(mlflow.get_tracking_uri(), run.info.run_id)
        if self.ended:
            client.set_terminated(run.info.run_id, end_time=_milliseconds(self.ended))

    def record(
        self,
        experiment: str,
        name: str,
        settings: Mapping[str, Any],
        inputs: Mapping[str, Path],
        path: Path,
        *tables: pd.DataFrame,
    ) -> None:
        """A finished run, with its file or folder. Each number is a metric called row/column."""
        with self.run(experiment, name, settings, inputs):
            for table in tables:
                numbers = table.select_dtypes("number").astype(float)  # pandas' own NA becomes NaN
                rows = numbers.iterrows()
                log_metrics((0, {f"{r}/{c}": x for r, row in rows for c, x in row.items()}))
            log_files(path)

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
        store = find_store(study_root(), self.store).resolve()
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


@dataclass(frozen=True)
class MetricLog:
    """Logs to one run, from any process."""

    tracking_uri: str
    run_id: str

    def __call__(self, steps: Iterable[Step]) -> None:
        """In one batch. Missing values are left out."""
        now = _milliseconds(time.time())
        metrics = [
            Metric(re.sub(r"[^\w /-]", "_", name), float(value), now, step)
            for step, values in steps
            for name, value in values.items()
            if value is not None and math.isfinite(value)
        ]
        mlflow.MlflowClient(self.tracking_uri).log_batch(self.run_id, metrics)


def log_metrics(*steps: Step) -> None:
    MetricLog(mlflow.get_tracking_uri(), mlflow.active_run().info.run_id)(steps)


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
        tracked = tracked_hash()
        assert tracked
        hashes["data"] = (tracked, Path("data"))
    return [
        DatasetInput(Dataset(name, digest, "local", json.dumps({"uri": path.as_posix()})))
        for name, (digest, path) in hashes.items()
    ]


def _milliseconds(seconds: float) -> int:
    return int(1000 * seconds)


def git_tags() -> dict[str, str]:
    """The study's commit. It has none until its params.yaml has been committed."""

    def git(*arguments: str) -> str:
        result = subprocess.run(["git", *arguments], capture_output=True, text=True)
        return "" if result.returncode else result.stdout.strip()

    if not git("ls-tree", "HEAD", "params.yaml"):
        return {}
    changed = set(git("diff", "--name-only", "--relative", "HEAD").splitlines())
    return {
        "mlflow.source.git.commit": git("rev-parse", "HEAD"),
        "uncommitted_changes": str(bool(changed - {"dvc.lock"})),
    }
