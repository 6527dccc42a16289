"""What an MLflow store needs before MLflow opens it: a quiet environment, and its own address."""

import sqlite3
from contextlib import closing
from pathlib import Path

from cogsmith.storage import write_text

QUIET_ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_DISABLE_AGENT_HINT": "1",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
}
_PATH_COLUMNS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
}


def find_store(study: Path, mlruns: str | Path) -> Path:
    """A study that has left the one whose store it shared keeps its runs itself."""
    store = study / mlruns
    left_behind = Path(mlruns).parts[:1] == ("..",) and not store.is_dir()
    return study / "mlruns" if left_behind else store


def follow_move(store: Path) -> None:
    """MLflow records artifacts by absolute path, and has no call to change one."""
    note, here = store / "location", (store.resolve() / "artifacts").as_uri()
    before = note.read_text("utf-8") if note.is_file() else None
    if before == here or not store.is_dir():
        return
    if before and (store / "mlflow.db").is_file():
        with closing(sqlite3.connect(store / "mlflow.db", timeout=30)) as database, database:
            for table, column in _PATH_COLUMNS.items():
                database.execute(
                    f"UPDATE {table} SET {column} = :here || substr({column}, :n + 1) "
                    f"WHERE substr({column}, 1, :n) = :before",
                    {"here": here, "before": before, "n": len(before)},
                )
    write_text(note, here)


def experiment_ids(store: Path) -> dict[str, int]:
    """Of those with runs, by name. Asking MLflow would take seconds, just to import it."""
    if not (store / "mlflow.db").is_file():
        return {}
    with closing(sqlite3.connect(store / "mlflow.db", timeout=30)) as database:
        query = (
            "SELECT name, experiment_id FROM experiments WHERE lifecycle_stage = 'active' "
            "AND experiment_id IN (SELECT experiment_id FROM runs) ORDER BY experiment_id"
        )
        return dict(database.execute(query))
