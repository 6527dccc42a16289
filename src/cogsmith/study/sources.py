"""What the names in params.yaml stand for. Built-in and users' data take the same way from here."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from cogsmith.data import sources
from cogsmith.data.choice_files import RATE_ENDINGS, read_rates
from cogsmith.data.problems import in_group_order
from cogsmith.errors import CogsmithError
from cogsmith.llm.interface import LLMSettings
from cogsmith.models.contract import Model
from cogsmith.storage import study_root
from cogsmith.study.params import Params, prepared
from cogsmith.tasks.ledger import Ledger
from cogsmith.tasks.task import Task, built_in_tasks, load_task, task_path
from cogsmith.tasks.task_file import read_task_file
from cogsmith.tasks.trial_files import matching_files

if TYPE_CHECKING:
    from cogsmith.llm.reader import Reader

TASKS_FOLDER = Path("tasks")
_PLAIN_TABLES = (".csv", ".tsv", ".xlsx", ".parquet")


def own_file(name: str) -> Path:
    paths = [sources.DATA_FOLDER / f"{name}{ending}" for ending in RATE_ENDINGS]
    found = [path for path in paths if path.is_file()]
    # An original, such as an SPSS file, may lie beside the table that was made from it.
    found = [path for path in found if path.suffix in _PLAIN_TABLES] or found
    if len(found) != 1:
        raise CogsmithError(
            f"{name!r} needs exactly one table such as {paths[0]}, and there are {len(found)}."
        )
    return found[0]


def choice_dataset(name: str) -> pd.DataFrame:
    if name in sources.TIDIERS:
        return read_rates(name)
    return in_group_order(read_rates(own_file(name))).reset_index(drop=True)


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
    spec = read_task_file(path)
    watched = (sources.DATA_FOLDER, TASKS_FOLDER)
    files = matching_files(TASKS_FOLDER, spec.data) if spec.data else []
    for file in [*files, *(TASKS_FOLDER / table.file for table in spec.participants)]:
        if not any(file.resolve().is_relative_to(folder.resolve()) for folder in watched):
            raise CogsmithError(f"DVC would not see {file} change. Move it into data/.")
    return path, None


def study_task(
    params: Params, name: str, docs: Path | None = None, lifted: str | None = None
) -> Task:
    return load_task(*task_source(params, name), docs, ledger=Ledger(Path(), name), lifted=lifted)


def record_test(name: str, by: str, models: Sequence[Model]) -> None:
    """In the real study, so that an experiment in a copy of it counts too."""
    Ledger(study_root(), name).record_scoring(by, models)


def public_source(params: Params, name: str) -> str | None:
    """The public dataset that a task or a choice dataset reads, if any."""
    if name in sources.TIDIERS and name not in params.tasks:
        return sources.folder_name(name)
    if name not in params.tasks or (params.simulated and name in built_in_tasks()):
        return None
    return read_task_file(task_source(params, name)[0]).dataset


def credits_for(public: Sequence[str]) -> str:
    folders = dict.fromkeys(map(sources.folder_name, public))
    return f"Data: {'; '.join(f'{name} ({sources.CREDITS[name]})' for name in folders)}."


def data_notes(params: Params, names: Sequence[str]) -> list[str]:
    """The credits for these prepared tasks or datasets, and a word on any that was edited."""
    public = {source: name for name in names if (source := public_source(params, name))}
    return [credits_for([*public])] * bool(public) + [
        f"{source} has edited or added files, so it is not the published data."
        for source, name in public.items()
        if not pd.read_parquet(prepared(name)).attrs.get("published")
    ]


def open_reader(params: Params, llm: str) -> "Reader":
    from cogsmith.llm.reader import Reader

    settings = params.llm(llm, LLMSettings)
    if settings.backend != "local":
        raise CogsmithError(f"This stage reads a model's probabilities, so {llm} must be local.")
    return Reader(settings)
