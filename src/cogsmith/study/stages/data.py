"""Stages that guard the data and turn it into tidy tables."""

import pandas as pd

from cogsmith.console import progress, say
from cogsmith.data import sources, suites
from cogsmith.models.catalog import find_model, literature_models, users_mechanisms
from cogsmith.settings import read_yaml
from cogsmith.storage import atomic_path, write_record, write_text
from cogsmith.study.params import OUTPUTS, PLACEHOLDERS, VALIDATED, Params, prepared, task_record
from cogsmith.study.sources import choice_dataset, study_task
from cogsmith.tasks.account import account_text
from cogsmith.tasks.splits import SPLITS


def validate(params: Params) -> None:
    """The public datasets that are there. A user's own are checked as they are prepared."""
    present = [name for name in suites.SUITES if (sources.DATA_FOLDER / name).is_dir()]
    n_held = sum(
        suites.validate_dataset(name, sources.read_files(name))
        for name in progress("validating", present, unit="dataset", leave=False)
    )
    if present:
        say(f"All {n_held} expectations hold.")
    # Always the same text, so that new data reruns only the stages that read it.
    write_text(VALIDATED, "The data passed its expectation suites.\n")
    for path in PLACEHOLDERS:
        write_text(path, "")


def prepare(params: Params, dataset: str) -> None:
    _save(choice_dataset(dataset), dataset)


def prepare_task(params: Params, name: str) -> None:
    """Records the task, its models and its trials apart, so that each reruns only what it must."""
    task = study_task(params, name, docs=OUTPUTS / "data_docs" / name)
    say(account_text(task))
    task.require_sound_rules()
    say(f"  {task.describe_splits()}")
    spec = task.spec.model_dump(mode="json", exclude={"literature", "check"})
    spec["splits"] = {split: task.ids_in(split) for split in SPLITS}
    if paths := users_mechanisms(task):
        spec["mechanisms"] = {path.name: read_yaml(path) for path in paths}
    write_record(
        task_record(name, "task"), {**spec, "template": find_model(task, "template").source}
    )
    models = {model.name: model.source for model in literature_models(task)}
    write_record(task_record(name, "rivals"), {"check": task.spec.check, "models": models})
    cells = task.cells.copy()
    cells.attrs = {"published": task.is_published}  # Parquet stores it, for the report
    _save(cells, name)


def _save(table: pd.DataFrame, name: str) -> None:
    with atomic_path(prepared(name)) as scratch:
        table.to_parquet(scratch, index=False)
