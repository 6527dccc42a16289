"""What the names in params.yaml stand for. Built-in and users' data take the same way from here."""

from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from cogsmith.datasets import readers, sources
from cogsmith.datasets.choice_files import read_rates
from cogsmith.datasets.tables import ENDINGS
from cogsmith.errors import CogsmithError
from cogsmith.llm.interface import LLMSettings
from cogsmith.modeling.task import Task, built_in_tasks, load_task, task_path
from cogsmith.modeling.task_file import read_task_file
from cogsmith.modeling.trial_files import matching_files
from cogsmith.pipeline.params import Params

if TYPE_CHECKING:
    from cogsmith.llm.reading import Reader

TASKS_FOLDER = Path("tasks")


def own_file(name: str) -> Path:
    paths = [sources.DATA_FOLDER / f"{name}{ending}" for ending in ENDINGS]
    found = [path for path in paths if path.is_file()]
    if len(found) != 1:
        raise CogsmithError(
            f"{name!r} needs exactly one of {', '.join(map(str, paths))}, and there are {len(found)}."
        )
    return found[0]


def choice_dataset(name: str) -> pd.DataFrame:
    return read_rates(name if name in readers.TIDIERS else own_file(name))


def task_source(params: Params, name: str) -> tuple[Path, Path | None]:
    """The task file, and the simulated data that stands in for a built-in task's own."""
    path = TASKS_FOLDER / f"{name}.yaml"
    if name in built_in_tasks():
        if path.exists():
            raise CogsmithError(f"{path} has the name of a built-in task. Rename it.")
        return task_path(name), own_file(name) if params.simulated else None
    if not path.is_file():
        raise CogsmithError(
            f"`tasks` lists {name!r}, but there is no {path}, and the built-in tasks are "
            f"{', '.join(built_in_tasks())}."
        )
    pattern, watched = read_task_file(path).data, (sources.DATA_FOLDER, TASKS_FOLDER)
    for file in matching_files(TASKS_FOLDER, pattern) if pattern else ():
        if not any(file.resolve().is_relative_to(folder.resolve()) for folder in watched):
            raise CogsmithError(f"DVC would not see {file} change. Move it into data/.")
    return path, None


def study_task(params: Params, name: str) -> Task:
    return load_task(*task_source(params, name))


def open_reader(params: Params, llm: str) -> "Reader":
    from cogsmith.llm.reading import Reader

    settings = params.llm(llm, LLMSettings)
    if settings.backend != "local":
        raise CogsmithError(f"This stage reads a model's probabilities, so {llm} must be local.")
    return Reader(settings.model, settings.device_map)
