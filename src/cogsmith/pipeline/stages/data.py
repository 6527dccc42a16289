"""Stages that guard the data and turn it into tidy tables."""

from pathlib import Path

import pandas as pd

from cogsmith.console import progress, say
from cogsmith.datasets import readers, sources
from cogsmith.datasets.choice_files import read_choice_problems
from cogsmith.errors import CogsmithError
from cogsmith.modeling.task import built_in_tasks, task_path
from cogsmith.modeling.task_file import Choose, read_task_file
from cogsmith.pipeline.params import OUTPUTS, Params, prepared
from cogsmith.storage import atomic_path, write_text


def validate(params: Params) -> None:
    from cogsmith.datasets import expectations, suites

    n_held = 0
    if params.simulated:
        checks = {name: expectations.Suite({"rate": (0, 1)}) for name in params.choice_datasets}
        for task in params.tasks:
            steps = [
                step for step in read_task_file(task_path(task)).trial if isinstance(step, Choose)
            ]
            checks[task] = expectations.Suite(codes={step.source: step.options for step in steps})
        files = {_own_file(name): suite for name, suite in checks.items()}
        n_held += expectations.validate(
            {str(p): (readers.read_file(p), s) for p, s in files.items()}
        )
    present = [name for name in suites.SUITES if (sources.DATA_FOLDER / name).is_dir()]
    for name in progress("validating", present, unit="dataset", leave=False):
        n_held += suites.validate_dataset(name, sources.read_files(name))
    say(f"All {n_held} expectations hold.")
    # Always the same text, so that new data reruns only the stages that read it.
    write_text(OUTPUTS / "validated.txt", "The data passed its expectation suites.\n")


def prepare(params: Params, dataset: str) -> None:
    built_in = dataset in readers.TIDIERS
    table = sources.load_dataset(dataset) if built_in else read_choice_problems(_own_file(dataset))
    _save(table, dataset)


def prepare_task(params: Params, task: str) -> None:
    if task not in built_in_tasks():
        raise CogsmithError(f"`tasks` lists {task!r}; there are {', '.join(built_in_tasks())}.")
    dataset = str(read_task_file(task_path(task)).dataset)
    _save(pd.read_csv(_own_file(task)) if params.simulated else sources.load_dataset(dataset), task)


def _own_file(name: str) -> Path:
    return sources.DATA_FOLDER / f"{name}.csv"


def _save(table: pd.DataFrame, name: str) -> None:
    with atomic_path(prepared(name)) as scratch:
        table.to_parquet(scratch, index=False)
