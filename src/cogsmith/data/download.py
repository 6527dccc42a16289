"""Downloads the pinned files, verifies them, and only then moves them into the data folder."""

import os
import shutil
import tempfile
from pathlib import Path
from urllib.parse import quote

import pooch
import requests

from cogsmith.console import progress, say
from cogsmith.data.sources import DATA_FOLDER, Source, example_sources, manifest
from cogsmith.errors import CogsmithError

MIRROR_VARIABLE = "COGSMITH_DATA_MIRROR"
_TIMEOUT = (4, 20)  # seconds to connect, and between bytes


class DataUnavailable(CogsmithError):
    """The source cannot be reached, or lacks a file. A corrupt file is a plain error instead."""


def fetch_data(folder: str | Path = DATA_FOLDER, example: str | None = None) -> list[Path]:
    """Adds the files that are missing and returns them. A file that is there is never touched.

    With `example`, they are the files of that study in examples/, and no others.
    """
    folder = Path(folder)
    sources = example_sources(example) if example else manifest()
    missing = [source for source in sources if not (folder / source.path).exists()]
    for source in sources:
        if source not in missing and not source.is_in(folder):
            say(
                f"{folder / source.path} differs from the published file. It is left as it is; "
                "move it away to fetch the published one."
            )
    if not missing:
        return []
    folder.parent.mkdir(parents=True, exist_ok=True)
    # Staged outside the folder, because DVC versions whatever it finds there.
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".fetch-") as scratch:
        for source in progress("fetching data", missing, leave=False):
            origin = _download(source, Path(scratch))
            if not source.is_in(Path(scratch)):
                raise CogsmithError(
                    f"{origin} is corrupt or has changed: its SHA-256 is not the pinned "
                    f"{source.sha256}. Nothing was added to {folder}."
                )
        for source in missing:
            (folder / source.path).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(Path(scratch, source.path), folder / source.path)
    return [folder / source.path for source in missing]


def _download(source: Source, staging: Path) -> str:
    mirror, target = os.environ.get(MIRROR_VARIABLE, ""), staging / source.path
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        if mirror and not mirror.startswith(("http://", "https://")):
            origin = str(Path(mirror.removeprefix("file://")).expanduser() / source.path)
            shutil.copyfile(origin, target)
        else:
            origin = f"{mirror.rstrip('/')}/{quote(source.path)}" if mirror else source.url
            pooch.HTTPDownloader(timeout=_TIMEOUT)(origin, str(target), None)
    except (OSError, requests.RequestException) as error:
        raise DataUnavailable(
            f"The human data could not be fetched: {origin} gave {type(error).__name__}.\n"
            f"To supply it, connect to the internet with {MIRROR_VARIABLE} unset, or set that "
            "variable to a folder or URL that holds the files (docs/datasets.md lists them)."
        ) from None
    return origin
