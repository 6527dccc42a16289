"""Tells a clone whose data DVC has not fetched from a study that has none."""

from pathlib import Path

from cogsmith.datasets.sources import DATA_FOLDER
from cogsmith.errors import CogsmithError
from cogsmith.settings import read_yaml
from cogsmith.study.folder import LITTER

PUBLISHED = "0e6d95d2cffcc72bae2bbfb06149d792.dir"  # data/ with the pinned files, and no others
_POINTER = Path("data.dvc")


def tracked_hash() -> str | None:
    """Of data/, as DVC last saw it."""
    return read_yaml(_POINTER)["outs"][0].get("md5") if _POINTER.is_file() else None


def require_pulled_data() -> None:
    """Public files are no substitute: DVC would take them for a new version of the study's data."""
    if tracked_hash() in (None, PUBLISHED):
        return
    if not any(path.is_file() and path.name not in LITTER for path in DATA_FOLDER.rglob("*")):
        raise CogsmithError(
            f"This study has a {_POINTER} but no {DATA_FOLDER}/, which git does not carry. Run "
            "`dvc pull`, once whoever has the data has run `dvc push`; or copy the folder here."
        )
