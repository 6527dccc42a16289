"""`cogsmith ui`: MLflow's server on the study's runs."""

import os
from pathlib import Path
from typing import NoReturn

from cogsmith.console import printable
from cogsmith.study.folder import tool_environment
from cogsmith.study.mlruns import experiment_ids, find_store
from cogsmith.study.params import read_params
from cogsmith.study.upgrade import upgrade_unasked

_HOST = "127.0.0.1"


def serve_ui(port: int) -> NoReturn:
    """Becomes MLflow, so that a signal to this process stops the server too."""
    upgrade_unasked(Path())
    store = find_store(Path(), read_params().mlruns)
    store.mkdir(exist_ok=True)
    home = f"http://{_HOST}:{port}/"
    # MLflow's own first page is for traces of LLMs, and shows no runs.
    links = [
        f"{name}: {home}#/experiments/{number}/runs?workflowType=machine_learning"
        for name, number in experiment_ids(store).items()
    ]
    print(printable("\n".join(links)) or f"No run has been logged yet: {home}", flush=True)
    command = ["mlflow", "ui", "--host", _HOST, "--port", str(port), "--workers", "1"]
    command += ["--backend-store-uri", f"sqlite:///{store / 'mlflow.db'}"]
    os.execvpe("mlflow", command, tool_environment())
