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
from cogsmith.migrations import study_1
from cogsmith.migrations.ledger import start_ledger
from cogsmith.migrations.templates import early_templates, pin_template
from cogsmith.settings import editable_yaml, read_yaml, yaml_text
from cogsmith.storage import WORK, fingerprint, work_folder, write_text
from cogsmith.study.dvc_file import LOCK, PIPELINE, STAMPS, merged_pipeline, pipeline_text
from cogsmith.study.folder import ignore_litter, tool_environment
from cogsmith.study.mlruns import find_store, follow_move
from cogsmith.study.params import OUTPUTS, PARAMS, STUDY_FORMAT, Params, read_params
from cogsmith.study.stages.registry import STAGES
from cogsmith.study.stamps import PIPELINE_KEY, read_stamps, stamps_are_current, write_stamps
from cogsmith.tasks.ledger import SCORINGS_FOLDER

_ORIGINALS = WORK / "before-upgrade"
_LATER_KEYS = ("analysis", "more_seeds")  # of params.yaml, which earlier releases lack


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
    """Migrates a study from an earlier release, and says which stages will rerun."""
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
    is_old = params.format == 1
    recorded = read_stamps()
    pipeline = _upgraded_pipeline(recorded, is_old)
    # In cogsmith's own checkout, git brings the other files up to date, but not the lock.
    texts = {PIPELINE: pipeline, LOCK: study_1.migrated_lock()}
    if is_old:
        texts[PARAMS] = study_1.migrated_params(pipeline)
    missing = [key for key in _LATER_KEYS if key not in params.model_fields_set]
    if missing or params.format < STUDY_FORMAT:
        text = texts.get(PARAMS) or PARAMS.read_text("utf-8")
        texts[PARAMS] = _current_params(text, params.format, missing)
    rewritten = {path: x for path, x in texts.items() if x and x != path.read_text("utf-8")}
    changed = [str(path) for path in rewritten]
    if not stamps_are_current():
        changed.append(str(STAMPS))
    if changed:
        start_ledger(params)
        for task_file, code in early_templates(params).items():
            _keep_originals([task_file])
            pin_template(task_file, code)
            changed.append(str(task_file))
    if not (marker := SCORINGS_FOLDER / ".gitkeep").exists():  # DVC needs the folder
        write_text(marker, "")
    if is_old:
        ignore_litter(Path())
    if rewritten:
        cache_replies_in(OUTPUTS)
        study_1.cache_replies_of_controls()
        _keep_originals(rewritten)
    for path, text in rewritten.items():
        write_text(path, text)
    write_stamps()
    return tuple(changed)


def _current_params(text: str, version: int, missing: Collection[str]) -> str:
    document = editable_yaml(text, PARAMS)
    document["format"] = STUDY_FORMAT
    if version < 3:  # BIC was the default, and an LLM's cached replies answer prompts that name it
        document["search"].setdefault("metric", "bic")
    for key in missing:  # DVC needs every key that a stage depends on
        document[key] = Params.model_fields[key].get_default()
    return yaml_text(document)


def _upgraded_pipeline(recorded: dict[str, str], is_old: bool) -> str:
    """A file that its user has not edited is simply replaced."""
    document = read_yaml(PIPELINE)
    if not isinstance(document, dict) or not isinstance(document.get("stages"), dict):
        raise CogsmithError(f"{PIPELINE} has no `stages`. Restore it with git.")
    text = PIPELINE.read_text("utf-8")
    written = study_1.PIPELINE_HASH if is_old else recorded.get(PIPELINE_KEY)
    if fingerprint(text) == written:
        return pipeline_text()
    if written == fingerprint(pipeline_text()):
        return text
    if is_old:
        return merged_pipeline(study_1.without_package(text), study_1.STAGES)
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
