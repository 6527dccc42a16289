"""The steps of a trial, as a task file gives them: what is seen, chosen and rated."""

import math
import re
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import pandas as pd
from pydantic import BeforeValidator, Discriminator, Field, Tag, create_model, model_validator

from cogsmith.data import tables
from cogsmith.data.tables import label
from cogsmith.responses.ratings import Rating
from cogsmith.responses.registry import SCALES
from cogsmith.responses.scales import Scale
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


def _arrangement(value: Any) -> Any:
    sides = value.get("grid") if isinstance(value, dict) and len(value) == 1 else None
    is_grid = isinstance(sides, list | tuple) and [type(side) for side in sides] == [int, int]
    if value not in (None, "line", "ring") and not is_grid:
        raise ValueError("a layout is line, ring, or {grid: [ROWS, COLUMNS]}")
    return value


Arrangement = Literal["line", "ring"] | dict[Literal["grid"], tuple[int, int]]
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
Role = Literal[
    "state", "outcome", "forgone", "amount", "probability", "delay", "attribute",
    "target", "distractor", "set_size", "noise",
]  # fmt: skip
Unit = Annotated[
    Literal["s", "ms"],
    BeforeValidator(lambda unit: _UNITS.get(str(unit).lower().removesuffix("s"), unit)),
]
Limit = Annotated[  # a number, or a column with each trial's
    Annotated[float, Field(gt=0), Tag("number")] | Annotated[str, Tag("column")],
    Discriminator(
        lambda x: "column" if isinstance(x, str) and not tables.is_number(x) else "number"
    ),
]
_OF_PI = {
    "pi": math.pi,
    "-pi": -math.pi,
    "2pi": math.tau,
    "pi/2": math.pi / 2,
    "-pi/2": -math.pi / 2,
}
End = Annotated[float, BeforeValidator(lambda x: _OF_PI.get(re.sub(r"[ *]", "", str(x)), x))]
_NO_GO = r"no[-_ ]?go|withh[oe]ld|none|wait|no[-_ ]?(response|press)"
_MOST_COUNTED = 1024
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

    def places(self) -> dict[str, int]:
        """Each option's, by its name or any of its codes."""
        return {label(name): i for i, name in enumerate(self.names)} | self.labels()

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


class _Coded(Settings):
    @property
    @abstractmethod
    def codebook(self) -> Codebook: ...

    @property
    def codes(self) -> tuple[Code, ...]:
        return self.codebook.names


class Choose(_Coded):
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
    layout: Annotated[Arrangement | None, BeforeValidator(_arrangement)] = None
    time: str | None = None  # the column of response times
    unit: Unit = "s"  # of that column, and of the next two
    too_fast: float = Field(default=0, ge=0)
    deadline: Limit | None = None
    signed: bool = False  # a negative time is the first option's
    contaminants: float = Field(default=0.02, ge=0, le=0.5)
    withheld: Code | None = None  # the option that is no response, and so has no time

    @model_validator(mode="after")
    def _timed_soundly(self) -> Self:
        keys = ("unit", "too_fast", "deadline", "signed", "contaminants", "withheld")
        given = [x for x in keys if getattr(self, x) != Choose.model_fields[x].default]
        if given and not self.time:
            raise ValueError(f"`{given[0]}` goes with `time`, the column of response times")
        if isinstance(self.deadline, float) and self.deadline <= self.too_fast:
            raise ValueError("the `deadline` must be later than `too_fast`")
        if self.signed and len(self.options) != 2:
            raise ValueError("`signed` times need two options: the negative one, then the other")
        if self.withheld is not None:
            if label(self.withheld) not in self.codebook.places():
                raise ValueError(f"`withheld` names one of the options {list(self.codes)}")
            if not self.may_be_go_no_go:
                raise ValueError(
                    "`withheld` needs two options, and no `relabel`, `available` or `signed`"
                )
        return self

    @property
    def may_be_go_no_go(self) -> bool:
        return len(self.options) == 2 and not (self.relabel or self.available or self.signed)

    @property
    def withheld_option(self) -> int:
        """Or -1."""
        return -1 if self.withheld is None else self.codebook.places()[label(self.withheld)]

    @model_validator(mode="before")
    @classmethod
    def _counted_options(cls, given: Any) -> Any:
        """`options: 64` stands for the codes 0 to 63."""
        if not (isinstance(given, dict) and type(count := given.get("options")) is int):
            return given
        if not 2 <= count <= _MOST_COUNTED:
            raise ValueError(f"a number of `options` is from 2 to {_MOST_COUNTED:,}")
        return given | {"options": list(range(count))}

    @model_validator(mode="after")
    def _laid_out_soundly(self) -> Self:
        if self.layout and self.relabel:
            raise ValueError("`relabel` shuffles the options, so they can have no `layout`")
        if isinstance(sides := self.arrangement, tuple) and (
            min(sides) < 1 or sides[0] * sides[1] != len(self.options)
        ):
            raise ValueError(
                f"a grid of {sides[0]} by {sides[1]} does not hold {len(self.options)} options"
            )
        return self

    @property
    def arrangement(self) -> str | tuple[int, int] | None:
        return self.layout["grid"] if isinstance(self.layout, dict) else self.layout

    @property
    def waiting_option(self) -> int | None:
        """Of two, the one that is no response by its code or name."""
        names = [label(code) for code in self.codes]
        named = [i for i, name in enumerate(names) if re.fullmatch(_NO_GO, name)]
        return min(
            named or [i for i in range(2) if self.codebook.blank == i or names[1 - i] == "go"],
            default=None,
        )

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
    def flags(self) -> list[str]:
        """The 0/1 columns that say if it is scored, and which options were on offer."""
        return grid_columns([self.scored_if, self.available and self.available.mask])

    @property
    def source(self) -> str:
        return self.column or self.choose


class See(_Coded):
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
    def may_be_absent(self) -> bool:
        return self.optional or bool(self.missed) or self.running_total == "before"

    @property
    def source(self) -> Grid:
        return self.see if self.column is None else self.column


_keys: dict[str, Any] = {key: (kind, None) for x in SCALES for key, kind in x.keys.items()}
_FamilyKeys = create_model("FamilyKeys", __base__=_Coded, **_keys)


class Respond(_FamilyKeys):  # type: ignore[valid-type, misc]
    """A rating or an estimate, unless it has another family's keys. A trial without one is kept."""

    respond: str
    column: str | None = None  # if it differs from the name
    range: tuple[End, End] | None = None  # the ends of the scale
    step: float | None = Field(default=None, gt=0)  # between its points; by default the data's
    levels: Options = ()  # in place of a range, its codes from the lowest up
    missed: Codes = ()
    asked_if: Condition | None = None
    limit: Limit | None = None  # an answer that reaches it stands for that or more
    censored_if: str | None = None  # or else, a 0/1 column that marks such answers

    @model_validator(mode="after")
    def _has_a_scale(self) -> Self:
        if self.limit and self.censored_if:
            raise ValueError("give `limit` or `censored_if`, not both")
        self.family.check_keys(self)
        return self

    @property
    def family(self) -> type[Scale]:
        return next((x for x in SCALES if any(getattr(self, key) for key in x.keys)), Rating)

    @property
    def name(self) -> str:
        return self.respond

    @property
    def codebook(self) -> Codebook:
        return Codebook.of(self.levels, self.missed)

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


def check_steps(steps: Sequence[Step]) -> None:
    """That they fit together."""
    _check_responses_are_unseen(steps)
    sizes: dict[str, int] = {}  # of the choices and categories so far
    options = {step.name: len(step.options) for step in steps if isinstance(step, Choose)}
    not_always_asked = {step.name for step in steps if isinstance(step, Choose) and step.asked_if}

    def check_grid(name: str, given: tuple[str, ...], grid: Grid, *tails: tuple[int, ...]) -> None:
        if unknown := [step for step in given if step not in sizes]:
            raise ValueError(f"{name}: {unknown[0]!r} is not an earlier choice or category")
        shapes = [(*(sizes[step] for step in given), *tail) for tail in tails]
        if shapes and grid_shape(grid) not in shapes:
            raise ValueError(f"{name}: {grid} has shape {grid_shape(grid)}, not {shapes[0]}")

    for step in steps:
        _check_codes(step)
        if isinstance(step, Respond):
            continue
        if isinstance(step, Choose):
            if rule := step.available:
                if unsure := set(rule.given) & not_always_asked:
                    raise ValueError(f"{step.name}: {min(unsure)} is not always asked")
                check_grid(step.name, rule.given, rule.mask, (len(step.options),))
        else:
            shape = grid_shape(step.source)
            _check_role(step, follows_choice=bool(sizes.keys() & options.keys()) or not options)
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


def _check_responses_are_unseen(steps: Sequence[Step]) -> None:
    """A second step on the column of a time or a rating would give it away."""
    times = [x.time for x in steps if isinstance(x, Choose) and x.time]
    used = [*times, *(name for step in steps for name in grid_columns(step.source))]
    for name in [*times, *(x.source for x in steps if isinstance(x, Respond))]:
        if used.count(name) > 1:
            raise ValueError(
                f"{name!r} is a time or a rating, and no other step may use it. Models can read "
                "it once they have predicted it"
            )


def _check_codes(step: Step) -> None:
    spellings = step.codebook.spellings
    if not all(spellings) or (isinstance(step, Choose) and len(spellings) < 2):
        raise ValueError(f"{step.name}: a choice needs at least 2 options, and each one a code")
    groups = [set(map(label, codes)) for codes in (*spellings, step.missed)]
    if sum(map(len, groups)) > len(set().union(*groups)):
        raise ValueError(f"{step.name}: a code is listed twice (letter case does not count)")
    owners: dict[str, int] = {}
    for code, index in step.codebook.labels().items():
        bare = re.sub(r"""^\[\s*u?(['"])(.+)\1\s*\]$""", r"\2", code)
        if owners.setdefault(bare, index) != index:
            raise ValueError(
                f"{step.name}: two options are both {bare!r}, in other brackets or quotes. Give "
                "one option several codes, as in `options: {left: [a, b], right: [c, d]}`"
            )


def _check_role(step: See, follows_choice: bool) -> None:
    if step.role == "outcome" and (step.levels or not follows_choice):
        raise ValueError(f"{step.name}: an outcome is a number that follows a choice")
    if step.role == "state" and (not step.levels or grid_shape(step.source)):
        raise ValueError(f"{step.name}: a state is one column, with `levels`")
    if step.role in ("target", "distractor", "set_size", "noise") and step.levels:
        raise ValueError(f"{step.name}: a {step.role} is a number, so it has no `levels`")
    if step.range and (step.levels or step.range[0] > step.range[1]):
        raise ValueError(f"{step.name}: `range` is the lowest and the highest of a number")
