"""`cogsmith upgrade`: brings a study up to the installed cogsmith, in place.

Each step can be repeated, and params.yaml's format changes last, so a killed upgrade goes on.
"""

import json
import shutil
import subprocess
from collections.abc import Collection
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

from cogsmith import __version__
from cogsmith.console import say
from cogsmith.errors import CogsmithError
from cogsmith.llm.cache import cache_replies_in
from cogsmith.migrations import studies
from cogsmith.settings import read_yaml
from cogsmith.storage import WORK, fingerprint, work_folder, write_text
from cogsmith.study.dvc_file import LOCK, PIPELINE, STAMPS, merged_pipeline, pipeline_text
from cogsmith.study.folder import ignore_litter, tool_environment
from cogsmith.study.mlruns import find_store, follow_move
from cogsmith.study.params import OUTPUTS, PARAMS, read_params
from cogsmith.study.stages.registry import STAGES
from cogsmith.study.stamps import PIPELINE_KEY, read_stamps, stamps_are_current, write_stamps
from cogsmith.tasks.ledger import SCORINGS_FOLDER

_ORIGINALS = WORK / "before-upgrade"


@dataclass(frozen=True)
class Upgrade:
    changed: tuple[str, ...]  # the study's files that were rewritten
    reruns: tuple[str, ...]  # stages that are out of date, for any reason

    def __str__(self) -> str:
        done = f"This study is up to date with cogsmith {__version__}."
        if self.changed:
            done = (
                f"Upgraded this study to cogsmith {__version__}, keeping its outputs, runs and "
                f"replies. It rewrote {', '.join(self.changed)}."
            )
        if set(self.changed) - {str(STAMPS)}:
            done += f" The originals are in {_ORIGINALS}."
        if not self.reruns:
            return f"{done}\nNothing will rerun."
        return (
            f"{done}\nThese stages will rerun, and then any whose inputs they change: "
            f"{', '.join(self.reruns)}."
        )


def upgrade(folder: str | Path = ".") -> Upgrade:
    read_params(Path(folder, PARAMS))
    with chdir(folder):
        return Upgrade(_migrate(), _out_of_date())


def upgrade_unasked(folder: Path) -> None:
    with chdir(folder):
        changed = _migrate()
        is_new = changed == (str(STAMPS),) and not LOCK.exists()
        if changed and not is_new:
            place = "" if folder == Path() else f"{folder}: "
            try:
                say(f"{place}{Upgrade(changed, _out_of_date())}")
            except CogsmithError as error:  # a sweep and the UI can do without DVC
                say(f"{place}{error}")


def _migrate() -> tuple[str, ...]:
    params = read_params()
    follow_move(find_store(Path(), params.mlruns))
    pipeline = _upgraded_pipeline(params.format)
    # In cogsmith's own checkout, git brings the other files up to date, but not the lock.
    texts = {
        PIPELINE: pipeline,
        LOCK: studies.migrated_lock(),
        PARAMS: studies.migrated_params(params, pipeline),
    }
    rewritten = {path: x for path, x in texts.items() if x and x != path.read_text("utf-8")}
    changed = [str(path) for path in rewritten]
    if not stamps_are_current():
        changed.append(str(STAMPS))
    if changed:
        studies.start_ledger(params)
        for task_file, code in studies.early_templates(params).items():
            _keep_originals([task_file])
            studies.pin_template(task_file, code)
            changed.append(str(task_file))
    if not (marker := SCORINGS_FOLDER / ".gitkeep").exists():  # DVC needs the folder
        write_text(marker, "")
    if params.format == 1:
        ignore_litter(Path())
    if rewritten:
        cache_replies_in(OUTPUTS)
        studies.cache_replies_of_controls()
        _keep_originals(rewritten)
    for path, text in rewritten.items():
        write_text(path, text)
    write_stamps()
    return tuple(changed)


def _upgraded_pipeline(version: int) -> str:
    """A file that its user has not edited is simply replaced."""
    document = read_yaml(PIPELINE)
    if not isinstance(document, dict) or not isinstance(document.get("stages"), dict):
        raise CogsmithError(f"{PIPELINE} has no `stages`. Restore it with git.")
    text = PIPELINE.read_text("utf-8")
    if version == 1:
        return studies.migrated_pipeline(text)
    recorded = read_stamps()
    if recorded.get(PIPELINE_KEY) == fingerprint(text):
        return pipeline_text()
    if recorded.get(PIPELINE_KEY) == fingerprint(pipeline_text()):
        return text
    return merged_pipeline(text, recorded or STAGES)


def _keep_originals(paths: Collection[Path]) -> None:
    work_folder(Path())
    for path in paths:
        (_ORIGINALS / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, _ORIGINALS / path)


def _out_of_date() -> tuple[str, ...]:
    command = ["dvc", "status", "--json"]
    status = subprocess.run(command, env=tool_environment(), capture_output=True, text=True)
    if status.returncode:
        raise CogsmithError(
            f"The study is upgraded, but DVC cannot say what will rerun: {status.stderr.strip()}"
        )
    return tuple(name for name in json.loads(status.stdout) if not name.endswith(".dvc"))
