"""What the grid and the tuner share. This process alone writes to Optuna and MLflow."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import optuna
import pandas as pd

from cogsmith.data.sources import DATA_FOLDER
from cogsmith.fits.cross_validation import FoldSettings
from cogsmith.papers.arithmetic_gpt.probe import ProbeSettings
from cogsmith.storage import atomic_path, file_hash, fingerprint
from cogsmith.study.params import OUTPUTS, Params, swept
from cogsmith.study.sources import choice_dataset
from cogsmith.study.stages.arithmetic import study_recipe
from cogsmith.study.sweeps.cells import CellRecipe

FOLDER = OUTPUTS / "sweep"
STORAGE = f"sqlite:///{FOLDER / 'optuna.db'}"
Level = bool | int | float | str  # of a pretraining setting


@dataclass(frozen=True)
class Datasets:
    tables: dict[str, pd.DataFrame]
    files: dict[str, Path]  # the same tables, for MLflow's record of a run's inputs

    def fingerprint(self) -> str:
        return fingerprint({name: file_hash(path) for name, path in self.files.items()})


def base_recipe(params: Params) -> CellRecipe:
    penalty = params.section("probe", ProbeSettings).penalty
    folds = params.section("folds", FoldSettings)
    return CellRecipe(**dict(study_recipe(params)), penalty=penalty, folds=folds)


def load_datasets(names: Sequence[str]) -> Datasets:
    delayed = "agrawal23" if (DATA_FOLDER / "agrawal23").is_dir() else "ericson15"
    names = [delayed if name == "intertemporal" else name for name in names]
    tables = {name: choice_dataset(name) for name in names}
    files = {name: swept(name) for name in names}
    for name, table in tables.items():
        with atomic_path(files[name]) as scratch:
            table.to_parquet(scratch, index=False)
    return Datasets(tables, files)


def open_study(name: str, is_maximised: bool, pruner: Any = None) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    FOLDER.mkdir(parents=True, exist_ok=True)
    direction: Any = "maximize" if is_maximised else "minimize"
    return optuna.create_study(
        storage=STORAGE, study_name=name, direction=direction, pruner=pruner, load_if_exists=True
    )
