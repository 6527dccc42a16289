"""Mechanisms and classic models as they are written down, in the library or in a user's study."""

import ast
import keyword
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from cogsmith.errors import CogsmithError
from cogsmith.models import contract
from cogsmith.models.allowed import bound_names
from cogsmith.settings import Settings, as_list, read_yaml
from cogsmith.storage import check_format
from cogsmith.syntax import parse_code

LIBRARY = Path(__file__).with_name("mechanisms")
LIBRARY_FORMAT = 1
# The mechanisms without which a model has no times, or no answers on a scale.
OF_TIMES = ("diffusion", "race", "ballistic_race")
OF_RATINGS = ("rating", "angle", "count")
# Where a mechanism's lines go, in order.
BEFORE_CHOICE = ("value", "total", "choose", "scale", "mix", "pace")
WITH_OUTCOME = ("appraise", "rate", "learn")
BEFORE_ANSWER = ("expect", "blend")
PLACES = ("setup", *BEFORE_CHOICE, *BEFORE_ANSWER, *WITH_OUTCOME, "remember")


def _plain_name(name: str) -> str:
    if not (name.isascii() and name.isidentifier()) or name[0] == "_" or keyword.iskeyword(name):
        raise ValueError("a name is letters, digits and underscores, and begins with a letter")
    return name


def _python(code: str) -> str:
    try:
        tree = contract.parse(code)
    except contract.ModelError as error:
        raise ValueError(str(error)) from None
    if any(isinstance(x, ast.Attribute) and x.attr in _HARNESS for x in ast.walk(tree)):
        raise ValueError("the model calls task.choose and task.next_trial, not its mechanisms")
    return code


_HARNESS = ("choose", "next_trial")
Name = Annotated[str, AfterValidator(_plain_name)]
Names = Annotated[tuple[str, ...], BeforeValidator(as_list)]
ForEach = Literal[
    "option",
    "option_input",
    "trial_input",
    "condition",
    "rating",
    "rating_input",
    "rating_feedback",
]
Code = Annotated[str, AfterValidator(_python)]


class Parameter(Settings):
    bounds: tuple[float, float]
    off: float | Name | None = None  # the value, or the parameter's, at which it changes nothing
    start: float | None = None  # for a fit, if it has no such value; by default the middle
    per: Name | None = None  # a role by which these numbers are divided
    times: Name | None = None  # or multiplied
    around: Name | None = None  # a role that is then added
    like: Name | None = None  # a parameter of its kind, to which it may be tied

    @model_validator(mode="after")
    def _within_bounds(self) -> Self:
        low, high = self.bounds
        if not low < high:
            raise ValueError("the bounds must rise")
        if any(isinstance(x, float) and not low <= x <= high for x in (self.off, self.start)):
            raise ValueError("`off` and `start` must lie within the bounds")
        return self


class Mechanism(Settings):
    equation: str = ""  # without one, it is bookkeeping that other mechanisms need
    source: str = ""
    kind: str = "other"  # mechanisms of one kind are swapped for each other
    needs: Names = ()  # mechanisms, and what must be true of the task
    excludes: Names = ()
    for_each: ForEach | None = None
    yields: bool = False  # to a user's file that has its names, as one from before it may
    costly: bool = False  # it makes fits much slower, so a search tries it last
    parameters: dict[Name, Parameter] = Field(default={}, max_length=8)
    setup: Code = ""
    value: Code = ""
    total: Code = ""
    choose: Code = ""
    scale: Code = ""
    mix: Code = ""
    pace: Code = ""
    expect: Code = ""
    blend: Code = ""
    appraise: Code = ""
    rate: Code = ""
    learn: Code = ""
    remember: Code = ""

    @property
    def is_of_answers(self) -> bool:
        return bool(self.for_each and self.for_each.startswith("rating"))

    @property
    def lasting(self) -> set[str]:
        """What is fitted, or kept between trials."""
        return {*self.parameters, *bound_names(parse_code(self.setup))}

    @property
    def written(self) -> set[str]:
        return {x for place in PLACES for x in bound_names(parse_code(getattr(self, place)))}

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if not any(getattr(self, place) for place in PLACES):
            raise ValueError(f"a mechanism needs lines under one of {', '.join(PLACES)}")
        if (self.expect or self.blend) and not self.is_of_answers:
            raise ValueError(
                "`expect` goes with `for_each: rating`, `rating_input` or `rating_feedback`, and "
                "so does `blend`"
            )
        if self.is_of_answers and any(getattr(self, x) for x in (*BEFORE_CHOICE, *WITH_OUTCOME)):
            raise ValueError(
                "beside `expect` and `blend`, a rating's mechanism has only `setup` and `remember`"
            )
        if self.parameters and not self.equation:
            raise ValueError("give its `equation`, which the results show")
        return self


class Classic(Settings):
    mechanisms: Names = Field(min_length=1)
    where_suited: Names = ()  # more mechanisms and ties, in a task that they all suit
    family: str = "other"
    source: str = ""
    yields: bool = False


class Definitions(Settings):
    format: int = LIBRARY_FORMAT
    mechanisms: dict[Name, Mechanism] = {}
    models: dict[Name, Classic] = {}


@cache
def built_in() -> Definitions:
    return with_files(Definitions(), sorted(LIBRARY.glob("*.yaml")), False)


@cache
def with_responses() -> Definitions:
    """With those for times and ratings too."""
    return with_files(built_in(), sorted(LIBRARY.glob("responses/*.yaml")), False)


def with_files(known: Definitions, paths: Sequence[Path], are_users: bool = True) -> Definitions:
    for path in paths:
        document = read_yaml(path)
        if isinstance(document, dict):
            check_format(path, document.get("format", 1), LIBRARY_FORMAT)
        added = Definitions.parse(document or {}, path)
        known = _yielding_to(added, known) if are_users else known
        for name in [*added.mechanisms, *added.models]:
            if name in known.mechanisms or name in known.models:
                raise CogsmithError(f"{path}: there already is a {name!r}. Give it another name.")
        known = Definitions(
            mechanisms=known.mechanisms | added.mechanisms, models=known.models | added.models
        )
    return known


def _yielding_to(added: Definitions, known: Definitions) -> Definitions:
    """Without what `yields` a name that is added, and all that needs it."""
    taken = {*added.mechanisms, *added.models}
    variables = {x for one in added.mechanisms.values() for x in one.lasting | one.written}
    kept = {x for one in added.mechanisms.values() for x in one.lasting}
    gone = {
        name
        for name, one in known.mechanisms.items()
        if one.yields and (name in taken or one.lasting & variables or one.written & kept)
    }
    gone |= {name for name, one in known.models.items() if one.yields and name in taken}
    needs = {name: one.needs for name, one in known.mechanisms.items()}
    needs |= {name: one.mechanisms for name, one in known.models.items()}
    while more := {name for name in needs.keys() - gone if gone.intersection(needs[name])}:
        gone |= more
    mechanisms = {
        name: one.model_copy(update={"excludes": tuple(x for x in one.excludes if x not in gone)})
        for name, one in known.mechanisms.items()
        if name not in gone
    }
    models = {name: one for name, one in known.models.items() if name not in gone}
    return Definitions(mechanisms=mechanisms, models=models)
