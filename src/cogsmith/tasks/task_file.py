"""The task file: what happens in a trial, and which columns record it."""

import keyword
import re
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Discriminator, Field, NonNegativeInt, Tag, model_validator

from cogsmith.data.sheets import Reading
from cogsmith.data.tables import label
from cogsmith.errors import CogsmithError
from cogsmith.settings import LIST, MAPPING, Settings, as_list, by_shape, read_yaml
from cogsmith.storage import check_format
from cogsmith.tasks.steps import (
    Choose,
    Code,
    Codes,
    Grid,
    Outcome,
    Respond,
    See,
    Step,
    check_steps,
    grid_columns,
    grid_shape,
)

TASK_FORMAT = 1
RESERVED = ("next_trial", "choose", "skipped")
_CODE_KEYS = ("keep", "drop", "include", "exclude", "options", "levels", "missed", "asked_if")
PLACEHOLDER = re.compile(r"{(\w+)}")  # in a narrative, or in a pattern of names

Columns = Annotated[tuple[str, ...], BeforeValidator(lambda x: () if x is None else as_list(x))]
_LIST_OR_MAPPING = by_shape("a list or a mapping", single=LIST)


class Stages(Settings):
    """For one row a stage. A column `key` of stage 2 is then called `key_2`."""

    trial: str
    stage: str


class FromFile(Settings):
    """Takes ids from file names. Any other {name} in the pattern becomes a column."""

    from_file: str = Field(max_length=200)

    @model_validator(mode="after")
    def _has_id(self) -> Self:
        if "{id}" not in self.from_file:
            raise ValueError('the pattern needs {id}, as in "sub-{id}_*"')
        return self


class PeopleTable(Reading):
    """A table with a row for each participant."""

    file: str  # relative to the task file
    id: Columns = ()  # if the task's own id column is not there, nor one that is named like it
    missed: Codes = ()  # for no value, in any column but the id


class Range(Settings):
    min: float | None = None
    max: float | None = None


_Wanted = Annotated[Codes, Tag(LIST)] | Annotated[Range, Tag(MAPPING)]
Criteria = dict[str, Annotated[_Wanted, _LIST_OR_MAPPING]]


def _kind_of_size(size: Any) -> str:
    if isinstance(size, list | tuple):
        return "ids"
    return "share" if isinstance(size, float) and size % 1 else "count"


Size = Annotated[
    Annotated[NonNegativeInt, Tag("count")]
    | Annotated[float, Field(gt=0, lt=1), Tag("share")]
    | Annotated[list[Code], Tag("ids")],
    Discriminator(_kind_of_size),
]


class Splits(Settings):
    """In order of id or, with `seed` or `stratify`, at random."""

    prompt: Size | None = None
    validation: Size | None = None
    test: Size | None = None
    seed: NonNegativeInt | None = None
    stratify: Columns = ()

    @property
    def is_random(self) -> bool:
        return self.seed is not None or bool(self.stratify)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not self.is_random and (self.prompt is None or self.validation is None):
            raise ValueError("give `prompt` and `validation`, or a `seed` to split at random")
        return self


def _as_tables(value: Any) -> Any:
    return [{"file": x} if isinstance(x, str) else x for x in as_list(value)]


class TaskFile(Reading):
    format: int = TASK_FORMAT
    name: str = Field(pattern=r"^\w[\w-]*$", max_length=80)
    description: str = ""
    data: str | None = None  # relative to the task file; may be a glob
    dataset: str | None = None  # or a public dataset that cogsmith downloads
    wide: dict[str, str] = {}  # for one row a person: a new column, and the old ones' pattern
    participant: Annotated[  # leave out to use file names
        Annotated[Columns, Tag(LIST)] | Annotated[FromFile, Tag(MAPPING)], _LIST_OR_MAPPING
    ] = ()
    similar_ids: Literal["same", "different"] | None = None  # such as 7 and 007
    several_files: Literal["continue", "restart", "first", "last", "longest"] | None = None
    several_runs: Literal["continue", "restart"] | None = None  # where trials are counted afresh
    repeats: Literal["keep", "drop"] | None = None  # rows or people that are there twice
    participants: Annotated[tuple[PeopleTable, ...], BeforeValidator(_as_tables)] = ()
    include: Criteria = {}
    exclude: Annotated[
        Annotated[Codes, Tag(LIST)] | Annotated[Criteria, Tag(MAPPING)], _LIST_OR_MAPPING
    ] = ()
    block: Columns = ()
    recurring_blocks: Literal["restart", "resume"] | None = None  # when a label comes back
    order: Columns = ()  # these put the trials in order
    stages: Stages | None = None
    keep: dict[str, Codes] = {}
    drop: dict[str, Codes] = {}
    filled: Columns = ()  # rows in which one of these columns is empty are left out
    carry: Columns = ()  # columns of the design that a simulation's output keeps
    constants: dict[str, Grid] = {}
    trial: tuple[Step, ...] = Field(min_length=1)
    splits: Splits | None = None
    narrative: str | None = None  # one trial for the prompt, with {name} for each step
    labels: dict[str, dict[Code, str]] = {}  # for the narrative: step, value as written, words
    template: str | None = None  # the model that a search starts from: a .py file or a name
    literature: tuple[str, ...] = ()  # models to compare the winner with, the main one first
    check: str = "choice_shares"  # the predictive check, by name

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not (self.choices or self.scales):
            raise ValueError("a trial needs at least one `choose` step, or a `respond`")
        if self.data and self.dataset:
            raise ValueError("give `data` or `dataset`, not both")
        if self.template == "template":
            raise ValueError("`template` names a .py file or another model")
        _check_wide(self)
        _check_names(self)
        check_steps(self.trial)
        for name, value in self.constants.items():
            if grid_columns(value) or not np.isfinite(np.reshape(value, grid_shape(value))).all():
                raise ValueError(f"the constant {name} must be a number or a list of numbers")
        steps = [*(step.name for step in self.trial), *self.time_names.values()]
        for name in [*PLACEHOLDER.findall(self.narrative or ""), *self.labels]:
            if name not in steps:
                raise ValueError(f"the narrative or labels mention {name!r}, which is not a step")
        return self

    def step(self, name: str) -> Step:
        return next(step for step in self.trial if step.name == name)

    @property
    def choices(self) -> list[Choose]:
        return [step for step in self.trial if isinstance(step, Choose)]

    @property
    def scales(self) -> list[Respond]:
        return [step for step in self.trial if isinstance(step, Respond)]

    @property
    def time_names(self) -> dict[str, str]:
        """For each timed choice, the name by which models read its time."""
        timed = [step.name for step in self.choices if step.time]
        return {name: "rt" if len(timed) == 1 else f"{name}_rt" for name in timed}

    @property
    def first_response(self) -> int:
        """Its place among the steps."""
        return next(i for i, step in enumerate(self.trial) if not isinstance(step, See))

    @property
    def sees(self) -> list[See]:
        return [step for step in self.trial if isinstance(step, See)]

    @property
    def has_feedback(self) -> bool:
        """Whether anything is seen after a response, so that there is something to learn."""
        return any(isinstance(step, See) for step in self.trial[self.first_response :])

    @property
    def id_columns(self) -> tuple[str, ...]:
        return () if isinstance(self.participant, FromFile) else self.participant

    def asked_by(self, choice: Choose | Respond) -> tuple[str, Step | None]:
        """The column that says if a choice was asked, and the earlier step that it belongs to."""
        name = choice.asked_if if isinstance(choice.asked_if, str) else min(choice.asked_if or ())
        for step in self.trial[: self.trial.index(choice)]:
            if name in (step.name, step.source) and isinstance(step.source, str):
                return step.source, step
        return name, None

    def people_columns(self, ranges_only: bool = False) -> list[str]:
        """What the task file needs to know of each participant."""
        criteria = [
            *self.include.items(),
            *(self.exclude.items() if isinstance(self.exclude, dict) else ()),
        ]
        if ranges_only:
            return [name for name, wanted in criteria if isinstance(wanted, Range)]
        strata = self.splits.stratify if self.splits else ()
        return list(dict.fromkeys([*dict(criteria), *strata]))

    def rule_columns(self) -> list[str]:
        """The columns that only simulation reads."""
        return [name for rule in self.outcomes().values() for name in grid_columns(rule.grid)]

    def trial_columns(self) -> list[str]:
        """The columns that fitting reads from each trial."""
        names = []
        for step in self.trial:
            names += grid_columns(step.source)
            if isinstance(step, Choose):
                names += [*step.flags, *grid_columns([step.time, step.deadline])]
            if isinstance(step, Respond):
                names += grid_columns([step.limit, step.censored_if])
            if not isinstance(step, See) and step.asked_if:
                names.append(self.asked_by(step)[0])
        return list(dict.fromkeys(names))

    def unexplained_outcomes(self) -> list[str]:
        """Steps that follow a response and have no rule for simulation."""
        later = self.trial[self.first_response :]
        return [step.name for step in later if isinstance(step, See) and step.simulate is None]

    def outcomes(self) -> dict[str, Outcome]:
        return {
            step.name: step.simulate for step in self.sees if isinstance(step.simulate, Outcome)
        }


def _check_wide(task: TaskFile) -> None:
    placeholders = {frozenset(PLACEHOLDER.findall(pattern)) for pattern in task.wide.values()}
    if len(placeholders) > 1 or frozenset() in placeholders:
        raise ValueError('each pattern in `wide` needs the same {name}, as in "choice_{trial}"')
    if task.wide and task.stages:
        raise ValueError("give `wide` or `stages`, not both")


def _check_names(task: TaskFile) -> None:
    names = [*(step.name for step in task.trial), *task.constants]
    names += [f"{step.name}_available" for step in task.choices if step.available]
    names += task.time_names.values()
    reserved = (*RESERVED, "respond") if task.scales else RESERVED
    for name in names:
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name) or keyword.iskeyword(name):
            raise ValueError(
                f"a model cannot write task.{name}: use a plain name, and put the file's own "
                "header under `column`"
            )
        if name in reserved or names.count(name) > 1:
            raise ValueError(f"the name {name!r} is reserved or used twice")


def read_task_file(path: Path) -> TaskFile:
    document = read_yaml(path)
    if not isinstance(document, dict):
        raise CogsmithError(f"{path} is not a task file: it should start with `name:`.")
    check_format(path, document.get("format", 1), TASK_FORMAT)
    if document.pop("draft", False):
        raise CogsmithError(
            f"{path} is a draft. Say which columns are choices, put the steps in the order in "
            "which they happened, and remove the line `draft: true`."
        )
    return TaskFile.parse(_as_written(document, read_yaml(path, as_text=True)), path)


def _as_written(value: Any, text: Any, path: tuple[object, ...] = ()) -> Any:
    """YAML reads 1_01 as 101, and 1.10 as 1.1. As codes or ids, they are what was typed."""
    if isinstance(value, dict) and isinstance(text, dict):
        return {x: _as_written(y, text.get(str(x)), (*path, x)) for x, y in value.items()}
    if isinstance(value, list) and isinstance(text, list):
        return [_as_written(*pair, (*path, "item")) for pair in zip(value, text, strict=True)]
    if not isinstance(text, str) or isinstance(value, str | bool | None):
        return value
    is_id = path in (("exclude",), ("exclude", "item")) or path[::2] == ("splits", "item")
    is_code = set(path) & set(_CODE_KEYS) and path[-1] not in ("min", "max")
    is_changed = str(value) != text if is_id else is_code and label(value) != label(text)
    return text if is_changed or (is_code and isinstance(value, date)) else value
