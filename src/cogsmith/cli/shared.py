"""Options and helpers that several commands use."""

import json
import os
import re
from typing import Annotated, Any, Literal

from typer import Argument, Option

from cogsmith.errors import CogsmithError

TaskName = Annotated[str, Argument(help="A built-in task or a task file.")]
Data = Annotated[str | None, Option(help="A file or glob to use in place of the task's data.")]
Encoding = Annotated[str, Option(help="The text encoding of the file.")]
Profile = Annotated[str | None, Option(help="quick, standard, controls or paper.")]
Scheduler = Annotated[
    str | None, Option(envvar="COGSMITH_SCHEDULER", help="A Dask scheduler's address.")
]
Changes = Annotated[
    list[str] | None,
    Option("--set", "-S", metavar="SECTION.NAME=VALUE", help="Changes a setting of params.yaml."),
]
MetricName = Literal["bic", "aic", "evidence", "new_person"]
Columns = Annotated[
    list[str] | None,
    Option("--map", metavar="ARGUMENT=COLUMN", help="For a function in the paper's format."),
]
Bounds = Annotated[
    list[str] | None,
    Option("--bounds", metavar="NAME=LOW,HIGH", help="A parameter's, in place of the model's own."),
]


def use_cluster(scheduler: str | None) -> None:
    if scheduler:  # in the environment, it reaches DVC's stages and reruns none of them
        os.environ["COGSMITH_SCHEDULER"] = scheduler


def assignments(texts: list[str] | None) -> dict[str, Any]:
    values = {}
    for text in texts or []:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not equals:
            raise CogsmithError(f"{text!r} should be NAME=VALUE.")
        try:
            values[name] = json.loads(value)
        except ValueError:
            values[name] = value
    return values


def sections(changes: list[str] | None, *names: str) -> dict[str, dict[str, Any]]:
    given: dict[str, dict[str, Any]] = {name: {} for name in names}
    for key, value in assignments(changes).items():
        section, _, setting = key.partition(".")
        if section not in given:
            raise CogsmithError(f"{key!r} should begin with one of: {', '.join(names)}.")
        given[section][setting] = value
    return given


def show(result: Any) -> None:
    from cogsmith.console import printable

    if not isinstance(result, str):
        from cogsmith.report.tables import as_text

        result = as_text(result)
    print(printable(result))


def column_map(texts: list[str] | None) -> dict[str, str]:
    return {name: str(column) for name, column in assignments(texts).items()}


def number_map(texts: list[str] | None, option: str) -> dict[str, float]:
    try:
        return {name: float(value) for name, value in assignments(texts).items()}
    except (ValueError, TypeError):
        raise CogsmithError(f"Each {option} needs a number, as in beta=3.") from None


def bounds_map(texts: list[str] | None) -> dict[str, list[float]]:
    """From beta=0,10. Brackets and a colon will do too, and several may be parted by spaces."""
    number = r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*"
    entry = re.compile(rf"\s*([\w\[\]]+)\s*=\s*[\[(]?{number}[,:]{number}[\])]?[\s,;]*")
    bounds: dict[str, list[float]] = {}
    for text in texts or []:
        if not text or entry.sub("", text):
            raise CogsmithError(f"{text!r} should be NAME=LOW,HIGH, as in beta=0,10.")
        bounds |= {name: [float(low), float(high)] for name, low, high in entry.findall(text)}
    return bounds
