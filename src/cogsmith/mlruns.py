"""Keeps a moved MLflow store whole. MLflow records where artifacts are as absolute paths."""

import sqlite3
from contextlib import closing
from pathlib import Path

from cogsmith.storage import write_text

_PATH_COLUMNS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
}


def follow_move(store: Path) -> None:
    """MLflow has no call for this, so the paths are rewritten in its database."""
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
