"""Runs git, DVC and MLflow for a study."""

import os
import subprocess
import sys
from pathlib import Path

from cogsmith.study.mlruns import QUIET_ENVIRONMENT


def run_tool(folder: Path, *command: str, quiet: bool = False) -> int:
    output = subprocess.DEVNULL if quiet else sys.__stderr__
    return subprocess.run(command, cwd=folder, env=tool_environment(), stdout=output).returncode


def tool_environment() -> dict[str, str]:
    """For DVC, git and MLflow, with this interpreter's own `cogsmith` first on the path."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    return {**os.environ, **QUIET_ENVIRONMENT, "PATH": path, "DVC_NO_ANALYTICS": "1"}
