"""Finds the model that a name stands for in a task."""

from dataclasses import replace
from pathlib import Path

from cogsmith.errors import CogsmithError
from cogsmith.mechanisms.generic import GENERIC, generic_source
from cogsmith.models.contract import Model, read_model
from cogsmith.tasks.task import Task


def find_model(task: Task, name: str | Path) -> Model:
    """A file, or by name: the template, a file in the task's `models`, a generic one."""
    if Path(name).suffix in (".py", ".txt"):
        return read_model(Path(name))
    if name == "template":
        return replace(_listed(task, task.spec.template or "random"), name="template")
    files = {path.stem: path for path in sorted(task.folder.glob("models/*.py"))}
    if name in files:
        return read_model(files[str(name)])
    if name in GENERIC:
        return Model(str(name), generic_source(task, str(name)))
    raise CogsmithError(
        f"{task.name} has no model {str(name)!r}. Give a .py file or one of: "
        f"{', '.join(['template', *GENERIC, *files])}."
    )


def literature_models(task: Task) -> list[Model]:
    return [_listed(task, name) for name in task.spec.literature]


def _listed(task: Task, name: str) -> Model:
    return find_model(task, task.folder / name if name.endswith(".py") else name)
