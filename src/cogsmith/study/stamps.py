"""code.yaml: for each stage, a hash of the code that decides its result.

DVC watches it in place of the package, whose path differs between installations.
"""

from functools import cache
from pathlib import Path
from typing import Any

from cogsmith.code_hashes import code_hash, package_files, package_hash
from cogsmith.settings import read_yaml, yaml_text
from cogsmith.storage import fingerprint, write_text
from cogsmith.study.dvc_file import STAMPS, pipeline_text
from cogsmith.study.params import prepared
from cogsmith.study.stages.registry import STAGES, Stage

PIPELINE_KEY = "dvc.yaml"  # the hash of the one that this cogsmith writes
_PACKAGE_KEY = "package"  # if it matches, so does every stage, with no need to parse the code
_HEADER = "# Written by cogsmith: a hash of the code behind each stage. Commit it with dvc.lock.\n"

# A later stage reads the trials again, but what these do to them shows in the prepared table.
_READING = (
    "cogsmith.data.sources.load_dataset",
    "cogsmith.tasks.trial_files.read_rows",
    "cogsmith.tasks.validation",
)


@cache
def stage_stamps() -> dict[str, str]:
    return {name: _stamp(stage) for name, stage in STAGES.items()}


def read_stamps(study: Path = Path()) -> dict[str, str]:
    recorded = read_yaml(study / STAMPS) if (study / STAMPS).is_file() else None
    return recorded if isinstance(recorded, dict) else {}


def stamps_are_current() -> bool:
    recorded = read_stamps()
    if recorded.get(_PACKAGE_KEY) == package_hash():
        return True
    return recorded.items() >= stage_stamps().items()


def write_stamps(study: Path = Path()) -> None:
    whole = {_PACKAGE_KEY: package_hash(), PIPELINE_KEY: fingerprint(pipeline_text())}
    if not read_stamps(study).items() >= whole.items():
        write_text(study / STAMPS, _HEADER + yaml_text({**whole, **stage_stamps()}))


def _stamp(stage: Stage) -> str:
    left_out = _READING if prepared("{task}") in stage.reads else ()
    code = code_hash(f"cogsmith.study.stages.{stage.function}", left_out)
    files = [path for name in stage.package_data for path in package_files(name)]
    return fingerprint(code, [(path.name, _content(path)) for path in files])


def _content(path: Path) -> Any:
    # A model's comments count, since they go into prompts and reports. A task file's do not.
    return repr(read_yaml(path)) if path.suffix == ".yaml" else path.read_text("utf-8")
