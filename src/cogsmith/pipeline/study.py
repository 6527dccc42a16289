"""Study folders: each is a git and DVC project of its own, with the same pipeline."""

import io
import os
import subprocess
import sys
from pathlib import Path

from ruamel.yaml import YAML

from cogsmith.errors import CogsmithError
from cogsmith.settings import profile_path
from cogsmith.storage import write_text

PACKAGE = Path(__file__).parents[1]
PIPELINE = Path(__file__).with_name("dvc.yaml")

_IGNORED = "/data/\n/outputs/\n/mlruns/*\n!/mlruns/.gitkeep\n/.cogsmith/\n"


def run_tool(folder: Path, *command: str, quiet: bool = False) -> int:
    """Runs DVC or git, with this interpreter's own `cogsmith` first on the path."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    output = subprocess.DEVNULL if quiet else sys.__stderr__
    environment = {**os.environ, "PATH": path, "DVC_NO_ANALYTICS": "1"}
    return subprocess.run(command, cwd=folder, env=environment, stdout=output).returncode


def init_study(
    folder: str | Path,
    profile: str = "quick",
    simulated: bool = False,
    mlruns: str | Path | None = None,
) -> Path:
    """Makes a study in a new or empty folder. `mlruns` names another study's store to share."""
    folder, yaml = Path(folder), YAML()
    params = yaml.load(profile_path(profile))
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise CogsmithError(f"{folder} is not empty. Choose a new folder.")
    if simulated and profile != "quick":
        raise CogsmithError("Simulated data comes with the quick profile only.")
    folder.mkdir(parents=True, exist_ok=True)
    params["code"] = _path_from(folder, PACKAGE)
    if mlruns:
        params["mlruns"] = _path_from(folder, Path(mlruns))
    else:
        write_text(folder / "mlruns" / ".gitkeep", "")
        (folder / "mlflow.db").symlink_to(Path("mlruns", "mlflow.db"))  # for a bare `mlflow ui`
    write_text(folder / "dvc.yaml", PIPELINE.read_text(encoding="utf-8"))
    write_text(folder / ".gitignore", _IGNORED)
    write_text(
        folder / ".dvc" / "config", "[core]\n    analytics = false\n    check_update = false\n"
    )
    write_text(folder / ".dvc" / ".gitignore", "/config.local\n/tmp\n/cache\n")
    if run_tool(folder, "git", "init", "--quiet", quiet=True):
        raise CogsmithError(f"`git init` failed in {folder}.")
    if simulated:
        from cogsmith.pipeline.simulated import CHOICE_DATASET, write_simulated_data

        params.update(simulated=True, choice_datasets=[CHOICE_DATASET])
        params["predictor"]["datasets"] = [CHOICE_DATASET]
        params["training"]["budget"] //= 4  # it only shows the pipeline at work
        params["search"]["candidates"] //= 2
        write_simulated_data(folder / "data")
    write_text(folder / "data.dvc", "outs:\n- hash: md5\n  path: data\n")  # `dvc repro` fills it in
    yaml.dump(params, text := io.StringIO())
    write_text(folder / "params.yaml", text.getvalue())  # last, as it marks the study as whole
    return folder


def _path_from(folder: Path, target: Path) -> str:
    """Relative if both lie below the working folder, and so are likely to be moved together."""
    folder, target = folder.resolve(), target.resolve()
    together = all(path.is_relative_to(Path.cwd()) for path in (folder, target))
    return os.path.relpath(target, folder) if together else str(target)
