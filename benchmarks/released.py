"""An earlier release's code, from git's history."""

import io
import subprocess
import zipfile
from pathlib import Path

VERSION_1 = "d9b467a"
BEFORE_TIMES = "2ce08cf"  # cogsmith 0.6.0


def released_package(commit: str, folder: Path) -> Path | None:
    """What to set PYTHONPATH to, so that commands run it. None if git lacks the commit."""
    command = ["git", "archive", "--format=zip", commit, "src"]
    archive = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True)
    if archive.returncode:
        return None
    zipfile.ZipFile(io.BytesIO(archive.stdout)).extractall(folder)
    return folder.absolute() / "src"
