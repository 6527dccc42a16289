"""The task file: what happens in a trial, and which columns record it."""

import keyword
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Discriminator, Field, NonNegativeInt, Tag, model_validator

from cogsmith.datasets.tables import label
from cogsmith.errors import CogsmithError
from cogsmith.settings import Settings, read_yaml
from cogsmith.storage import check_format

TASK_FORMAT = 1
RESERVED = ("next_trial", "choose", "skipped")

Code = str | bool | int | float  # a cell as it is written in the data
Codes = Annotated[
    tuple[Code, ...], BeforeValidator(lambda v: v if isinstance(v, list | tuple) else [v])
]
Grid = Any  # a number or a column name, or lists of them nested to any depth


def leaves(grid: Grid) -> list[Any]:
    return [leaf for part in grid for leaf in leaves(part)] if isinstance(grid, list) else [grid]


def grid_shape(grid: Grid) -> tuple[int, ...]:
    if not isinstance(grid, list):
        if not isinstance(grid, str | int | float):
            raise ValueError(f"{grid!r} is neither a number nor a column name")
        return ()
    shapes = {grid_shape(part) for part in grid}
    if len(shapes) != 1:
        raise ValueError(f"the lists in {grid} are empty or of unequal length")
    return (len(grid), *shapes.pop())


def grid_columns(grid: Grid) -> list[str]:
    return [leaf for leaf in leaves(grid) if isinstance(leaf, str)]


class Outcome(Settings):
    """How a `see` follows from earlier steps. Each grid has one axis for each `given` step."""

    given: tuple[str, ...] = ()
    probability: Grid = None  # of the second of `values`; or a last axis with one for each
    mean: Grid = None  # of a normal distribution with standard deviation `sd`
    stored: Grid = None  # the outcome itself
    correct: str | None = None  # a column holding the option that earns the second of `values`
    values: tuple[float, ...] = (0, 1)  # a category's are its levels
    sd: float = Field(default=0, ge=0)

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        rules = (self.probability, self.mean, self.stored, self.correct)
        if sum(rule is not None for rule in rules) != 1:
            raise ValueError("give exactly one of probability, mean, stored and correct")
        if self.correct and (len(self.given) != 1 or len(self.values) != 2):
            raise ValueError("`correct` needs one choice in `given`, and two values")
        return self

    @property
    def grid(self) -> Grid:
        rules = (self.probability, self.mean, self.stored, self.correct)
        return next(rule for rule in rules if rule is not None)


class Availability(Settings):
    given: tuple[str, ...] = ()
    mask: Grid  # 0 or 1, with an axis for each `given` step and a last one for the options


class Choose(Settings):
    choose: str
    column: str | None = None  # if it differs from the name
    options: Codes = Field(min_length=2)
    missed: Codes = ()
    scored_if: str | None = None
    available: Annotated[
        Availability | None, BeforeValidator(lambda v: {"mask": v} if isinstance(v, list) else v)
    ] = None
    relabel: bool = False  # permute the options for each participant and block

    @property
    def name(self) -> str:
        return self.choose

    @property
    def codes(self) -> tuple[Code, ...]:
        return self.options

    @property
    def source(self) -> str:
        return self.column or self.choose


class See(Settings):
    see: str
    column: Grid = None  # if it differs from the name; a nested list is seen as one array
    levels: Codes = ()
    optional: bool = False  # an empty cell is seen as NaN, or as -1 in a category
    by_option: str | None = None  # the choice whose options the array's first axis follows
    simulate: Outcome | Literal["replay"] | None = None

    @property
    def name(self) -> str:
        return self.see

    @property
    def codes(self) -> tuple[Code, ...]:
        return self.levels

    @property
    def source(self) -> Grid:
        return self.see if self.column is None else self.column


def _kind_of_step(step: Any) -> str:
    chooses = isinstance(step, Choose) or (isinstance(step, dict) and "choose" in step)
    return "choose" if chooses else "see"


Step = Annotated[
    Annotated[Choose, Tag("choose")] | Annotated[See, Tag("see")], Discriminator(_kind_of_step)
]


class Stages(Settings):
    """For one row a stage. A column `key` of stage 2 is then called `key_2`."""

    trial: str
    stage: str


class Splits(Settings):
    """Counts, taken in order of id, or lists of ids. By default the rest is the test set."""

    prompt: NonNegativeInt | list[Code]
    validation: NonNegativeInt | list[Code]
    test: NonNegativeInt | list[Code] | None = None


class TaskFile(Settings):
    format: int = TASK_FORMAT
    name: str = Field(pattern=r"^\w[\w-]*$", max_length=80)
    description: str = ""
    data: str | None = None  # relative to the task file; may be a glob
    dataset: str | None = None  # or a public dataset that cogsmith downloads
    encoding: str = "utf-8-sig"
    participant: str | None = None  # leave out to use file names
    block: str | None = None
    order: str | None = None  # a column that puts the trials of a block in order
    stages: Stages | None = None
    keep: dict[str, Codes] = {}
    filled: tuple[str, ...] = ()  # rows in which one of these columns is empty are left out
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
        if not any(isinstance(step, Choose) for step in self.trial):
            raise ValueError("a trial needs at least one `choose` step")
        if self.data and self.dataset:
            raise ValueError("give `data` or `dataset`, not both")
        if self.template == "template":
            raise ValueError("`template` names a .py file or another model")
        _check_names(self)
        _check_steps(self.trial)
        for name, value in self.constants.items():
            if grid_columns(value) or not np.isfinite(np.reshape(value, grid_shape(value))).all():
                raise ValueError(f"the constant {name} must be a number or a list of numbers")
        steps = [step.name for step in self.trial]
        for name in [*re.findall(r"{(\w+)}", self.narrative or ""), *self.labels]:
            if name not in steps:
                raise ValueError(f"the narrative or labels mention {name!r}, which is not a step")
        return self

    def step(self, name: str) -> Choose | See:
        return next(step for step in self.trial if step.name == name)

    def trial_columns(self) -> list[str]:
        """The columns that fitting reads from each trial."""
        names = []
        for step in self.trial:
            names += grid_columns(step.source)
            if isinstance(step, Choose):
                names += grid_columns([step.scored_if, step.available and step.available.mask])
        return list(dict.fromkeys(names))

    def unexplained_outcomes(self) -> list[str]:
        """Steps that follow a choice and have no rule for simulation."""
        first = next(i for i, step in enumerate(self.trial) if isinstance(step, Choose))
        return [s.name for s in self.trial[first:] if isinstance(s, See) and s.simulate is None]

    def outcomes(self) -> dict[str, Outcome]:
        sees = [step for step in self.trial if isinstance(step, See)]
        return {step.name: step.simulate for step in sees if isinstance(step.simulate, Outcome)}


def _check_names(task: TaskFile) -> None:
    names = [*(step.name for step in task.trial), *task.constants]
    names += [f"{s.name}_available" for s in task.trial if isinstance(s, Choose) and s.available]
    for name in names:
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name) or keyword.iskeyword(name):
            raise ValueError(
                f"a model cannot write task.{name}: use a plain name, and put the file's own "
                "header under `column`"
            )
        if name in RESERVED or names.count(name) > 1:
            raise ValueError(f"the name {name!r} is reserved or used twice")


def _check_steps(steps: tuple[Choose | See, ...]) -> None:
    sizes: dict[str, int] = {}  # of the choices and categories so far
    options = {step.name: len(step.options) for step in steps if isinstance(step, Choose)}

    def check_grid(name: str, given: tuple[str, ...], grid: Grid, *tails: tuple[int, ...]) -> None:
        if unknown := [step for step in given if step not in sizes]:
            raise ValueError(f"{name}: {unknown[0]!r} is not an earlier choice or category")
        shapes = [(*(sizes[step] for step in given), *tail) for tail in tails]
        if shapes and grid_shape(grid) not in shapes:
            raise ValueError(f"{name}: {grid} has shape {grid_shape(grid)}, not {shapes[0]}")

    for step in steps:
        codes = [
            label(code) for code in step.codes + (step.missed if isinstance(step, Choose) else ())
        ]
        if len(set(codes)) < len(codes):
            raise ValueError(f"{step.name}: a code is listed twice (letter case does not count)")
        if isinstance(step, Choose):
            if rule := step.available:
                check_grid(step.name, rule.given, rule.mask, (len(step.options),))
        else:
            shape = grid_shape(step.source)
            if len(grid_columns(step.source)) != len(leaves(step.source)):
                raise ValueError(f"{step.name}: `column` must hold column names; quote numbers")
            if step.by_option and shape[:1] != (options.get(step.by_option),):
                raise ValueError(f"{step.name} needs one entry for each option of {step.by_option}")
            if isinstance(outcome := step.simulate, Outcome):
                if shape and (outcome.correct or outcome.probability is not None):
                    raise ValueError(f"{step.name}: simulate an array with `stored` or `mean`")
                if step.levels and outcome.mean is not None:
                    raise ValueError(f"{step.name}: a category has no `mean`")
                n_values = len(step.levels or outcome.values)
                tails = [] if outcome.correct else [shape]
                if outcome.probability is not None:
                    tails = [(), (2,)] if n_values == 2 else [(n_values,)]
                check_grid(step.name, outcome.given, outcome.grid, *tails)
        if step.codes and not grid_shape(step.source):
            sizes[step.name] = len(step.codes)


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
    return TaskFile.parse(document, path)
