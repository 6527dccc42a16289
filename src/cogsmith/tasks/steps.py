"""The steps of a trial, as a task file gives them: what is seen, chosen and rated."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import pandas as pd
from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from cogsmith.data import tables
from cogsmith.data.tables import label
from cogsmith.settings import LIST, MAPPING, SINGLE, Settings, as_list, by_shape


def _one_code(value: Any) -> Any:
    if not isinstance(value, str | int | float | None):
        raise ValueError(f"{value!r:.60} is no code; if a cell really reads so, put it in quotes")
    return value


def _named_options(value: Any) -> Any:
    """An option with several codes and no name is called by the first."""
    if isinstance(value, dict):
        return {str(name): codes for name, codes in value.items()}
    if isinstance(value, list | tuple) and any(isinstance(x, list | tuple) and x for x in value):
        named = {str(as_list(codes or [codes])[0]): codes for codes in value}
        if len(named) < len(value):
            raise ValueError("a code is listed twice")
        return named
    return as_list(value)


Code = str | bool | int | float  # a cell as it is written in the data
Codes = Annotated[  # None is an empty cell
    tuple[Annotated[Code | None, BeforeValidator(_one_code)], ...], BeforeValidator(as_list)
]
Options = Annotated[
    Annotated[Codes, Tag(LIST)] | Annotated[dict[str, Codes], Tag(MAPPING)],
    by_shape("a list of codes"),
    BeforeValidator(_named_options),
]
Condition = Annotated[  # a 0/1 column, or a column and its codes
    Annotated[str, Tag(SINGLE)]
    | Annotated[dict[str, Codes], Field(min_length=1, max_length=1), Tag(MAPPING)],
    by_shape("a column, or {COLUMN: [CODE]}"),
]
Share = Annotated[float, Field(ge=0, le=1)]
Role = Literal["state", "outcome", "forgone", "amount", "probability", "delay", "attribute"]
Unit = Annotated[
    Literal["s", "ms"],
    BeforeValidator(lambda unit: _UNITS.get(str(unit).lower().removesuffix("s"), unit)),
]
Deadline = Annotated[  # a number, or a column with each trial's
    Annotated[float, Field(gt=0), Tag("number")] | Annotated[str, Tag("column")],
    Discriminator(
        lambda x: "column" if isinstance(x, str) and not tables.is_number(x) else "number"
    ),
]
_UNITS = {"": "s", "sec": "s", "second": "s", "m": "ms", "msec": "ms", "millisecond": "ms"}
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


@dataclass(frozen=True)
class Codebook:
    """Which cells stand for each option or level."""

    names: tuple[Code, ...] = ()
    spellings: tuple[tuple[Code | None, ...], ...] = ()
    missed: tuple[Code | None, ...] = ()
    blank: int | None = None  # the one that any other empty-looking cell stands for

    @classmethod
    def of(cls, options: Options, missed: Codes = (), takes_blanks: bool = False) -> "Codebook":
        names = tuple("None" if name is None else name for name in options)
        spellings = (
            tuple(options.values()) if isinstance(options, dict) else tuple((x,) for x in options)
        )
        blanks = [
            index
            for index, codes in enumerate(spellings)
            if None in codes or (takes_blanks and any(map(_is_no_response, codes)))
        ]
        return cls(names, spellings, missed, blanks[0] if len(blanks) == 1 else None)

    def labels(self) -> dict[str, int]:
        return {label(code): i for i, codes in enumerate(self.spellings) for code in codes}

    def positions(self, cells: pd.Series) -> pd.Series:
        """Each cell's place among the options, or NaN."""
        places = self.labels()
        found = tables.each_distinct(cells, lambda cell: places.get(label(cell)), float)
        if self.blank is None:
            return found
        return found.mask(
            found.isna() & tables.is_empty(cells) & ~self.is_missed(cells), self.blank
        )

    def is_missed(self, cells: pd.Series) -> pd.Series:
        is_declared = cells == tables.DECLARED_MISSING
        if not self.missed:
            return is_declared
        return is_declared | tables.labels(cells).isin([label(code) for code in self.missed])

    def written(self) -> list[str]:
        """A cell for each option."""
        return ["" if codes[0] is None else str(codes[0]) for codes in self.spellings]


FLAG = Codebook.of((0, 1))


def _is_no_response(code: Code | None) -> bool:
    """As software writes it. A `none` in other letter case may be the text on a button."""
    return code == "None" or (
        tables.means_empty(code) and label(code) not in ("none", tables.SPACE)
    )


class Outcome(Settings):
    """How a `see` follows from earlier steps. Each grid has one axis for each `given` step."""

    given: tuple[str, ...] = ()
    probability: Grid = None  # of the second of `values`; or a last axis with one for each
    mean: Grid = None  # of a normal distribution with standard deviation `sd`
    stored: Grid = None  # the outcome itself
    correct: str | None = None  # a column holding the option that earns the second of `values`
    chances: tuple[Share, Share] = (0, 1)  # of earning it with another option, and with that one
    values: tuple[float, ...] = (0, 1)  # a category's are its levels
    sd: float = Field(default=0, ge=0)

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        rules = (self.probability, self.mean, self.stored, self.correct)
        if sum(rule is not None for rule in rules) != 1:
            raise ValueError("give exactly one of probability, mean, stored and correct")
        if self.correct and (len(self.given) != 1 or len(self.values) != 2):
            raise ValueError("`correct` needs one choice in `given`, and two values")
        if self.chances != (0, 1) and not self.correct:
            raise ValueError("`chances` goes with `correct`")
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
    options: Options
    missed: Codes = ()
    scored_if: str | None = None
    asked_if: Condition | None = None
    available: Annotated[
        Availability | None, BeforeValidator(lambda v: {"mask": v} if isinstance(v, list) else v)
    ] = None
    relabel: bool = False  # permute the options for each participant and block
    time: str | None = None  # the column of response times
    unit: Unit = "s"  # of that column, and of the next two
    too_fast: float = Field(default=0, ge=0)
    deadline: Deadline | None = None
    signed: bool = False  # a negative time is the first option's
    contaminants: float = Field(default=0.02, ge=0, le=0.5)

    @model_validator(mode="after")
    def _timed_soundly(self) -> Self:
        keys = ("unit", "too_fast", "deadline", "signed", "contaminants")
        given = [x for x in keys if getattr(self, x) != Choose.model_fields[x].default]
        if given and not self.time:
            raise ValueError(f"`{given[0]}` goes with `time`, the column of response times")
        if isinstance(self.deadline, float) and self.deadline <= self.too_fast:
            raise ValueError("the `deadline` must be later than `too_fast`")
        if self.signed and len(self.options) != 2:
            raise ValueError("`signed` times need two options: the negative one, then the other")
        return self

    @property
    def per_second(self) -> int:
        return 1000 if self.unit == "ms" else 1

    @property
    def name(self) -> str:
        return self.choose

    @property
    def codebook(self) -> Codebook:
        return Codebook.of(self.options, self.missed, takes_blanks=True)

    @property
    def codes(self) -> tuple[Code, ...]:
        return self.codebook.names

    @property
    def flags(self) -> list[str]:
        """The 0/1 columns that say if it is scored, and which options were on offer."""
        return grid_columns([self.scored_if, self.available and self.available.mask])

    @property
    def source(self) -> str:
        return self.column or self.choose


class See(Settings):
    see: str
    column: Grid = None  # if it differs from the name; a nested list is seen as one array
    role: Role | None = None
    levels: Options = ()
    missed: Codes = ()  # these are seen as an empty cell is
    range: tuple[float, float] | None = None
    optional: bool = False  # an empty cell is seen as NaN, or as -1 in a category
    by_option: str | None = None  # the choice whose options the array's first axis follows
    values: dict[Code, float] = {}  # what each code is worth
    # It is the sum of the outcomes so far: with this trial's, or "before" it.
    running_total: bool | Literal["before"] | None = None
    start: float = 0  # of that total
    simulate: Outcome | Literal["replay"] | None = None

    @model_validator(mode="after")
    def _recoded_once(self) -> Self:
        if sum(map(bool, (self.levels, self.values, self.running_total))) > 1:
            raise ValueError("give only one of `levels`, `values` and `running_total`")
        if self.running_total and not isinstance(self.source, str):
            raise ValueError("a `running_total` is one column")
        if self.start and not self.running_total:
            raise ValueError("`start` goes with `running_total`")
        return self

    @property
    def name(self) -> str:
        return self.see

    @property
    def codebook(self) -> Codebook:
        return Codebook.of(self.levels, self.missed)

    @property
    def is_recoded(self) -> bool:
        return bool(self.values or self.running_total)

    @property
    def codes(self) -> tuple[Code, ...]:
        return self.codebook.names

    @property
    def may_be_absent(self) -> bool:
        return self.optional or bool(self.missed) or self.running_total == "before"

    @property
    def source(self) -> Grid:
        return self.see if self.column is None else self.column


class Respond(Settings):
    """A rating or an estimate. A trial without one is kept."""

    respond: str
    column: str | None = None  # if it differs from the name
    range: tuple[float, float] | None = None  # the ends of the scale
    step: float | None = Field(default=None, gt=0)  # between its points; by default the data's
    levels: Options = ()  # in place of a range, its codes from the lowest up
    missed: Codes = ()
    asked_if: Condition | None = None

    @model_validator(mode="after")
    def _has_a_scale(self) -> Self:
        if bool(self.range) == bool(self.levels) or len(self.levels) == 1:
            raise ValueError(
                "a rating needs either a `range`, such as [0, 100], or at least 2 `levels`. For a "
                "number without ends, give ends that no answer reaches"
            )
        if self.range and not 0 < self.range[1] - self.range[0] < 1e12:
            raise ValueError("`range` is the lowest and then the highest rating, under 1e12 apart")
        if self.step:
            n_steps = (self.range[1] - self.range[0]) / self.step if self.range else 0
            if not 1 <= n_steps < 1e12 or abs(n_steps - round(n_steps)) > 1e-3:
                raise ValueError("`step` goes with a `range`, and must divide it")
        return self

    @property
    def name(self) -> str:
        return self.respond

    @property
    def codebook(self) -> Codebook:
        return Codebook.of(self.levels, self.missed)

    @property
    def codes(self) -> tuple[Code, ...]:
        return self.codebook.names

    @property
    def source(self) -> str:
        return self.column or self.respond


def _kind_of_step(step: Any) -> str:
    keys = step if isinstance(step, dict) else getattr(type(step), "model_fields", ())
    return next((kind for kind in ("choose", "respond") if kind in keys), "see")


Step = Annotated[
    Annotated[Choose, Tag("choose")]
    | Annotated[Respond, Tag("respond")]
    | Annotated[See, Tag("see")],
    Discriminator(_kind_of_step),
]
