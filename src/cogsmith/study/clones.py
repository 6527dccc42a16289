"""Tells a clone whose data DVC has not fetched from a study that has none."""

from pathlib import Path

from cogsmith.data.sources import DATA_FOLDER
from cogsmith.errors import CogsmithError
from cogsmith.study.folder import LITTER
from cogsmith.study.params import DATA_POINTER, tracked_hash

PUBLISHED = "0e6d95d2cffcc72bae2bbfb06149d792.dir"  # data/ with the pinned files, and no others


def data_files() -> list[Path]:
    return [path for path in DATA_FOLDER.rglob("*") if path.is_file() and path.name not in LITTER]


def require_pulled_data() -> None:
    """Public files are no substitute: DVC would take them for a new version of the study's data."""
    if not DATA_POINTER.is_file() or tracked_hash() in (None, PUBLISHED):
        return
    if not data_files():
        raise CogsmithError(
            f"This study has a {DATA_POINTER} but no {DATA_FOLDER}/, which git does not carry. Run "
            "`dvc pull`, once whoever has the data has run `dvc push`; or copy the folder here."
        )
