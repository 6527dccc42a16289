"""Study folders: each is a git and DVC project of its own, with the same pipeline."""

import io
import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

from ruamel.yaml import YAML

from cogsmith.console import say
from cogsmith.errors import CogsmithError
from cogsmith.pipeline.mlruns import QUIET_ENVIRONMENT, follow_move
from cogsmith.pipeline.params import PARAMS, read_params
from cogsmith.settings import profile_path
from cogsmith.storage import write_text

PACKAGE = Path(__file__).parents[1]
PIPELINE = PACKAGE / "pipeline" / "dvc.yaml"

_IGNORED = "/data/\n/outputs/\n/studies/\n/mlruns/*\n!/mlruns/.gitkeep\n/.cogsmith/\n"


def run_tool(folder: Path, *command: str, quiet: bool = False) -> int:
    output = subprocess.DEVNULL if quiet else sys.__stderr__
    return subprocess.run(command, cwd=folder, env=_tool_environment(), stdout=output).returncode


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
    # A study that shares a store moves with that store's owner. Any other may move on its own.
    params["code"] = _path_from(folder, PACKAGE) if mlruns else str(PACKAGE)
    if mlruns:
        params["mlruns"] = _path_from(folder, Path(mlruns))
    else:
        write_text(folder / "mlruns" / ".gitkeep", "")
        (folder / "mlflow.db").symlink_to(Path("mlruns", "mlflow.db"))  # for a bare `mlflow ui`
    write_text(folder / "dvc.yaml", PIPELINE.read_text(encoding="utf-8"))
    write_text(folder / "tasks" / ".gitkeep", "")
    write_text(folder / ".gitignore", _IGNORED)
    write_text(folder / ".dvcignore", "__pycache__\n")
    write_text(
        folder / ".dvc" / "config", "[core]\n    analytics = false\n    check_update = false\n"
    )
    write_text(folder / ".dvc" / ".gitignore", "/config.local\n/tmp\n/cache\n")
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
    write_text(folder / "data.dvc", "outs:\n- hash: md5\n  path: data\n")  # `dvc repro` fills it in
    write_yaml(folder / PARAMS, params)  # last, as it marks the study as whole
    return folder


def settle_study(folder: Path) -> None:
    """After a move, or a new installation: points the study at its runs and at this package."""
    params = read_params(folder / PARAMS)
    follow_move(folder / params.mlruns)
    if not (folder / params.code / "pipeline" / "dvc.yaml").is_file():
        say(f"cogsmith is no longer in {params.code}, so `code` in {PARAMS} is now {PACKAGE}.")
        document = YAML().load(folder / PARAMS)
        document["code"] = str(PACKAGE)
        write_yaml(folder / PARAMS, document)


def serve_ui(port: int) -> NoReturn:
    """Becomes MLflow, so that a signal to this process stops the server too."""
    settle_study(Path())
    store = f"sqlite:///{Path(read_params().mlruns, 'mlflow.db')}"
    address = ("--host", "127.0.0.1", "--port", str(port))
    say('To see the runs, open an experiment and choose "Model training" at the top left.')
    command = ("mlflow", "ui", *address, "--workers", "1", "--backend-store-uri", store)
    os.execvpe("mlflow", command, _tool_environment())


def write_yaml(path: Path, document: Any) -> None:
    yaml, text = YAML(), io.StringIO()
    yaml.width = 120
    yaml.dump(document, text)
    write_text(path, text.getvalue())


def _tool_environment() -> dict[str, str]:
    """For DVC, git and MLflow, with this interpreter's own `cogsmith` first on the path."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    return {**os.environ, **QUIET_ENVIRONMENT, "PATH": path, "DVC_NO_ANALYTICS": "1"}


def _path_from(folder: Path, target: Path) -> str:
    """Relative if both lie below the working folder, and so are likely to be moved together."""
    folder, target = folder.resolve(), target.resolve()
    together = all(path.is_relative_to(Path.cwd()) for path in (folder, target))
    return os.path.relpath(target, folder) if together else str(target)
