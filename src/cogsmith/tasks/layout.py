"""A task's trials as plain numbers: all that the sandbox is ever told.

This module and those that the sandbox imports stay clear of pandas, to start quickly.
"""

import dataclasses
import math
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# A choice's slots in a trial's row, counted from its offset. The mask has one for each option.
CHOSEN, SCORED, MASK = range(3)
# What a model gets for a choice that was not asked. As an index, -1 would be the last option.
NOT_ASKED = -999
# The kinds of response that a task may record, and a model predict.
CHOICES, TIMES, RATINGS = "choices", "times", "ratings"


@dataclass(frozen=True)
class Field:
    """Something that a model reads as `task.<name>`."""

    name: str
    offset: int  # of its first number in a trial's row
    after: int  # how many of the trial's choices come before it is revealed
    kind: Literal["number", "category", "mask"]
    shape: tuple[int, ...] = ()
    n_codes: int = 0  # of a category
    # For a table whose rows are filled up, the field that holds their true lengths. A stored
    # search's key has the repr in it.
    lengths: str | None = dataclasses.field(default=None, repr=False)

    @property
    def span(self) -> slice:
        return slice(self.offset, self.offset + math.prod(self.shape))


@dataclass(frozen=True)
class Timing:
    """Of a timed choice, in seconds. Only times between `earliest` and `deadline` are scored."""

    field: str
    offset: int  # of the time, which is NaN if there is none
    earliest: float
    deadline: float | None
    contaminants: float  # the share of responses that are guesses at a random time
    longest: float  # that such a guess may take
    typical: float
    # The slot of each trial's deadline, if they differ. `deadline` is then the latest.
    own_deadline: int | None = None

    def in_trial(self, row: Sequence[float]) -> "Timing":
        if self.own_deadline is None:
            return self
        deadline = row[self.own_deadline]
        return replace(self, deadline=deadline, longest=min(deadline, self.longest))

    @property
    def is_free(self) -> int:
        """The slot that is 1 unless the choice was forced, even if its time is not scored."""
        return self.offset + 1


@dataclass(frozen=True)
class Rating:
    """Its scale has `n_points`, from `low` and `step` apart."""

    name: str
    offset: int  # of its value, which is NaN if there is none
    low: float
    step: float
    n_points: int

    @property
    def scored(self) -> int:
        return self.offset + SCORED

    @property
    def high(self) -> float:
        return self.low + self.step * (self.n_points - 1)


@dataclass(frozen=True)
class Choice:
    name: str
    offset: int  # of its first slot in a trial's row
    n_options: int
    timing: Timing | None = dataclasses.field(default=None, repr=False)

    @property
    def chosen(self) -> int:
        """The slot of the option that was taken."""
        return self.offset + CHOSEN

    @property
    def scored(self) -> int:
        """The slot that is 1 if the choice counts in the likelihood, and 0 if it was forced."""
        return self.offset + SCORED

    @property
    def mask(self) -> slice:
        """The slots that are 1 for each option on offer."""
        return slice(self.offset + MASK, self.offset + MASK + self.n_options)


@dataclass(frozen=True)
class Layout:
    width: int
    fields: tuple[Field, ...]
    choices: tuple[Choice, ...]
    constants: dict[str, Any]
    # The one choice's `chosen` is the share who took option 1, and `scored` the number of people.
    by_rate: bool = False
    ratings: tuple[Rating, ...] = dataclasses.field(default=(), repr=False)

    @property
    def steps(self) -> list[Choice | Rating]:
        """What a model commits to in each trial, in order."""
        steps: list[Choice | Rating] = [*self.choices, *self.ratings]
        return sorted(steps, key=lambda step: step.offset)

    @property
    def timings(self) -> list[Timing]:
        return [choice.timing for choice in self.choices if choice.timing]

    @property
    def responses(self) -> tuple[str, ...]:
        kinds = {CHOICES: self.choices, TIMES: self.timings, RATINGS: self.ratings}
        return tuple(kind for kind, steps in kinds.items() if steps)

    def only(self, responses: Collection[str]) -> "Layout":
        """For a model that predicts just these. It sees the others, as it sees any input."""
        choices = self.choices if CHOICES in responses else ()
        return replace(
            self,
            fields=self.fields if choices else tuple(replace(x, after=0) for x in self.fields),
            choices=tuple(x if TIMES in responses else replace(x, timing=None) for x in choices),
            ratings=self.ratings if RATINGS in responses else (),
        )

    def unscore_lone_options(self, rows: Floats) -> None:
        """With one option on offer, there was no choice to predict. Its time is still one."""
        for choice in self.choices:
            if not choice.timing:
                rows[:, choice.scored] *= rows[:, choice.mask].sum(axis=1) > 1

    def steps_before(self, field: Field) -> int:
        """How many choices and ratings come before it is revealed."""
        return field.after + sum(rating.offset <= field.offset for rating in self.ratings)

    def field(self, name: str) -> Field:
        return next(field for field in self.fields if field.name == name)

    def choice(self, name: str) -> Choice:
        return next(choice for choice in self.choices if choice.name == name)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> "Layout":
        fields = (Field(**{**field, "shape": tuple(field["shape"])}) for field in values["fields"])
        choices = (
            Choice(**{**choice, "timing": choice["timing"] and Timing(**choice["timing"])})
            for choice in values["choices"]
        )
        ratings = (Rating(**rating) for rating in values["ratings"])
        parts = {"fields": tuple(fields), "choices": tuple(choices), "ratings": tuple(ratings)}
        return cls(**{**values, **parts})


@dataclass(frozen=True)
class Trials:
    """One participant's complete trials."""

    id: str
    rows: Floats  # (trials, layout width)
    block_ends: tuple[int, ...]
    # Whose they are, where each of a person's sessions has an id of its own.
    person: str | None = dataclasses.field(default=None, repr=False)

    def n_scored(self, layout: Layout) -> int:
        return int(sum(self.rows[:, step.scored].sum() for step in layout.steps))

    def to_json(self) -> dict[str, Any]:
        return {"id": self.id, "rows": self.rows.tolist(), "block_ends": self.block_ends}

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> "Trials":
        return cls(values["id"], np.array(values["rows"], dtype=float), tuple(values["block_ends"]))


@dataclass(frozen=True)
class Lookup:
    """In simulation, what a part of the row becomes for each result of earlier steps."""

    field: str
    given: tuple[str, ...]
    table: Floats  # (trials, *codes of each given step, *shape of the field)

    def to_json(self) -> dict[str, Any]:
        return {"field": self.field, "given": self.given, "table": self.table.tolist()}

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> "Lookup":
        return cls(values["field"], tuple(values["given"]), np.array(values["table"], dtype=float))
