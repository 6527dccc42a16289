"""`cogsmith init`: a study with an example task, or one made from a user's own files."""

import shutil
from pathlib import Path
from typing import Any

from cogsmith.console import say
from cogsmith.data.download import DataUnavailable, fetch_data
from cogsmith.data.sheets import Reading
from cogsmith.data.sources import DATA_FOLDER
from cogsmith.errors import CogsmithError
from cogsmith.settings import profile_path
from cogsmith.storage import atomic_path, write_text
from cogsmith.study.drafts.draft import draft_from_trials
from cogsmith.study.drafts.paper_config import draft_from_config
from cogsmith.study.folder import make_study, require_new
from cogsmith.study.simulated import write_example
from cogsmith.study.sources import TASKS_FOLDER

_NO_PUBLIC_DATA = {
    "choice_datasets": [],
    "variants": [],
    "inspection": {"variants": []},
    "llm_rows": {"llms": [], "datasets": []},
    "predictor": {"datasets": []},
    "rates": {"datasets": []},
}


def init_study(
    folder: Path, profile: str, simulated: bool, source: str | Path | None, reading: dict[str, Any]
) -> Path:
    """In a new or empty folder: on the public data, on simulated data, or on `source`, which is a
    table of trials, a folder of them, or the GeCCo authors' config.yaml."""
    profile_path(profile)
    require_new(folder)
    if source is not None:
        if simulated:
            raise CogsmithError("Give either your own data or --simulated.")
        return _from_own_data(folder, profile, Path(source), Reading.parse(reading))
    make_study(folder, profile, simulated)
    if not simulated:
        try:
            fetch_data(folder / DATA_FOLDER)
        except DataUnavailable as error:
            say(f"{error}\nThe study is made on simulated data instead, with the quick profile.")
            for made in folder.iterdir():  # it was empty, so all of this is ours
                shutil.rmtree(made) if made.is_dir() else made.unlink()
            make_study(folder, simulated=True)
    write_example(folder / TASKS_FOLDER)
    return folder


def _from_own_data(folder: Path, profile: str, source: Path, reading: Reading) -> Path:
    is_config = source.suffix.lower() in (".yaml", ".yml")
    draft = (draft_from_config if is_config else draft_from_trials)(source, reading)
    changes = {**_NO_PUBLIC_DATA, "tasks": [draft.name], **draft.params}
    changes["controls"] = {"llms": [], "tasks": [], "readers": []}
    # Two profiles go by BIC, as the paper does. A converted config keeps its own metric.
    changes["search"] = {"metric": "evidence", **draft.params.get("search", {})}
    make_study(folder, profile, changes=changes)
    for name, path in draft.data.items():
        with atomic_path(folder / DATA_FOLDER / draft.name / name) as scratch:
            shutil.copyfile(path, scratch)
    for name, text in draft.files.items():
        write_text(folder / TASKS_FOLDER / name, text)
    for remark in draft.remarks:
        say(remark)
    say(
        f"{folder / TASKS_FOLDER / draft.name}.yaml is a draft. Declare which columns are choices, "
        "and put the steps in the order in which they happened."
    )
    return folder
