"""What the names in params.yaml stand for. Built-in and users' data take the same way from here."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from cogsmith.datasets import readers, sources
from cogsmith.datasets.choice_files import read_rates
from cogsmith.datasets.tables import ENDINGS
from cogsmith.errors import CogsmithError
from cogsmith.llm.interface import LLMSettings
from cogsmith.pipeline.params import Params, prepared
from cogsmith.tasks.task import Task, built_in_tasks, load_task, task_path
from cogsmith.tasks.task_file import read_task_file
from cogsmith.tasks.trial_files import matching_files

if TYPE_CHECKING:
    from cogsmith.llm.reading import Reader

TASKS_FOLDER = Path("tasks")


def own_file(name: str) -> Path:
    paths = [sources.DATA_FOLDER / f"{name}{ending}" for ending in ENDINGS]
    found = [path for path in paths if path.is_file()]
    if len(found) != 1:
        raise CogsmithError(
            f"{name!r} needs exactly one of {', '.join(map(str, paths))}, not {len(found)}."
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


def public_source(params: Params, name: str) -> str | None:
    """The public dataset that a task or a choice dataset reads, if any."""
    if name in readers.TIDIERS and name not in params.tasks:
        return sources.folder_name(name)
    if name not in params.tasks or (params.simulated and name in built_in_tasks()):
        return None
    return read_task_file(task_source(params, name)[0]).dataset


def data_notes(params: Params, names: Sequence[str]) -> list[str]:
    """The credits for these prepared tasks or datasets, and a word on any that was edited."""
    public = {source: name for name in names if (source := public_source(params, name))}
    credits = "; ".join(
        f"{source} ({sources.CREDITS[sources.folder_name(source)]})" for source in public
    )
    return [f"Data: {credits}."] * bool(public) + [
        f"{source} has edited or added files, so it is not the published data."
        for source, name in public.items()
        if not pd.read_parquet(prepared(name)).attrs.get("published")
    ]


def open_reader(params: Params, llm: str) -> "Reader":
    from cogsmith.llm.reading import Reader

    settings = params.llm(llm, LLMSettings)
    if settings.backend != "local":
        raise CogsmithError(f"This stage reads a model's probabilities, so {llm} must be local.")
    return Reader(settings.model, settings.device_map)
