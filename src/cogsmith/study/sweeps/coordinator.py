"""What the grid and the tuner share. This process alone writes to Optuna and MLflow."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import optuna
import pandas as pd

from cogsmith.data.sources import DATA_FOLDER
from cogsmith.storage import atomic_path, file_hash, fingerprint
from cogsmith.study.params import OUTPUTS, swept
from cogsmith.study.sources import choice_dataset

FOLDER = OUTPUTS / "sweep"
Level = bool | int | float | str  # of a pretraining setting


@dataclass(frozen=True)
class Datasets:
    tables: dict[str, pd.DataFrame]
    files: dict[str, Path]  # the same tables, for MLflow's record of a run's inputs

    def fingerprint(self) -> str:
        return fingerprint({name: file_hash(path) for name, path in self.files.items()})


def load_datasets(names: Sequence[str]) -> Datasets:
    delayed = "agrawal23" if (DATA_FOLDER / "agrawal23").is_dir() else "ericson15"
    names = [delayed if name == "intertemporal" else name for name in names]
    tables = {name: choice_dataset(name) for name in names}
    files = {name: swept(name) for name in names}
    for name, table in tables.items():
        with atomic_path(files[name]) as scratch:
            table.to_parquet(scratch, index=False)
    return Datasets(tables, files)


def open_storage() -> optuna.storages.BaseStorage:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    FOLDER.mkdir(parents=True, exist_ok=True)
    return optuna.storages.RDBStorage(f"sqlite:///{FOLDER / 'optuna.db'}")
