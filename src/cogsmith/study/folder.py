"""Study folders: each is a git and DVC project of its own, with the same pipeline."""

import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from cogsmith.data.sources import DATA_FOLDER
from cogsmith.errors import CogsmithError
from cogsmith.settings import profile_path, yaml_text
from cogsmith.storage import write_text
from cogsmith.study.dvc_file import PIPELINE, pipeline_text
from cogsmith.study.mlruns import QUIET_ENVIRONMENT
from cogsmith.study.params import DATA_POINTER, PARAMS, tracked_hash
from cogsmith.study.stamps import write_stamps
from cogsmith.tasks.ledger import SCORINGS_FOLDER

LITTER = (".DS_Store", "Thumbs.db", "__pycache__")  # no change to a folder, for git or DVC
PUBLISHED = "0e6d95d2cffcc72bae2bbfb06149d792.dir"  # data/ with the pinned files, and no others
_FILES = {
    "tasks/.gitkeep": "",
    f"{SCORINGS_FOLDER}/.gitkeep": "",
    ".gitignore": "/data/\n/outputs/\n/studies/\n/mlruns/*\n!/mlruns/.gitkeep\n/.cogsmith/\n",
    ".dvc/config": "[core]\n    analytics = false\n    check_update = false\n",
    ".dvc/.gitignore": "/config.local\n/tmp\n/cache\n",
    "data.dvc": "outs:\n- hash: md5\n  path: data\n",  # `dvc repro` fills it in
}


def require_new(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise CogsmithError(f"{folder} is not empty. Choose a new folder.")


def make_study(
    folder: Path,
    profile: str = "quick",
    simulated: bool = False,
    mlruns: str | Path | None = None,
    changes: Mapping[str, Any] | None = None,
) -> Path:
    """`mlruns` names another study's store to share. `changes` go into params.yaml."""
    params = YAML().load(profile_path(profile))
    require_new(folder)
    if simulated and profile != "quick":
        raise CogsmithError("Simulated data comes with the quick profile only.")
    folder.mkdir(parents=True, exist_ok=True)
    if mlruns:
        params["mlruns"] = _path_from(folder, Path(mlruns))
    else:
        write_text(folder / "mlruns" / ".gitkeep", "")
        (folder / "mlflow.db").symlink_to(Path("mlruns", "mlflow.db"))  # for a bare `mlflow ui`
    write_text(folder / PIPELINE, pipeline_text())
    write_stamps(folder)
    for name, text in _FILES.items():
        write_text(folder / name, text)
    ignore_litter(folder)
    if run_tool(folder, "git", "init", "--quiet", quiet=True):
        raise CogsmithError(f"`git init` failed in {folder}.")
    if simulated:
        from cogsmith.study.simulated import CHOICE_DATASET, write_simulated_data

        params.update(simulated=True, choice_datasets=[CHOICE_DATASET])
        params["predictor"]["datasets"] = [CHOICE_DATASET]
        params["sweep"]["datasets"], params["tune"]["objective"] = [CHOICE_DATASET], CHOICE_DATASET
        params["training"]["budget"] //= 4  # it only shows the pipeline at work
        params["search"]["candidates"] //= 2
        write_simulated_data(folder / "data")
    for name, value in (changes or {}).items():
        params[name] = {**params[name], **value} if isinstance(value, dict) else value
    write_yaml(folder / PARAMS, params)  # last, as it marks the study as whole
    return folder


def ignore_litter(folder: Path) -> None:
    for path in (folder / ".gitignore", folder / ".dvcignore"):
        lines = path.read_text("utf-8").splitlines() if path.exists() else []
        lines += [name for name in LITTER if name not in lines and f"{name}/" not in lines]
        write_text(path, "\n".join([*lines, ""]))


def write_yaml(path: Path, document: Any) -> None:
    write_text(path, yaml_text(document))


def _path_from(folder: Path, target: Path) -> str:
    """Relative if both lie below the working folder, and so are likely to be moved together."""
    folder, target = folder.resolve(), target.resolve()
    together = all(path.is_relative_to(Path.cwd()) for path in (folder, target))
    return os.path.relpath(target, folder) if together else str(target)


def data_files() -> list[Path]:
    return [path for path in DATA_FOLDER.rglob("*") if path.is_file() and path.name not in LITTER]


def require_pulled_data() -> None:
    """Tells a clone whose data DVC has not fetched from a study that has none. Public files are no
    substitute: DVC would take them for a new version of the study's data."""
    if DATA_POINTER.is_file() and tracked_hash() not in (None, PUBLISHED) and not data_files():
        raise CogsmithError(
            f"This study has a {DATA_POINTER} but no {DATA_FOLDER}/, which git does not carry. Run "
            "`dvc pull`, once whoever has the data has run `dvc push`; or copy the folder here."
        )


def run_tool(folder: Path, *command: str, quiet: bool = False) -> int:
    output = subprocess.DEVNULL if quiet else sys.__stderr__
    return subprocess.run(command, cwd=folder, env=tool_environment(), stdout=output).returncode


def tool_environment() -> dict[str, str]:
    """For DVC, git and MLflow, with this interpreter's own `cogsmith` first on the path."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    return {**os.environ, **QUIET_ENVIRONMENT, "PATH": path, "DVC_NO_ANALYTICS": "1"}
