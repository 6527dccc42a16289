"""A task's trials as plain numbers: all that the sandbox is ever told.

This module and those that the sandbox imports stay clear of pandas, to start quickly.
"""

import hashlib
import math
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

import numpy as np

from cogsmith.responses.choices import CHOICES, Choice
from cogsmith.responses.family import Response
from cogsmith.responses.mixtures import Floats
from cogsmith.responses.registry import BY_KIND
from cogsmith.responses.scales import Scale
from cogsmith.responses.timed_trial import Timing
from cogsmith.responses.times import TimedChoice


@dataclass(frozen=True)
class Field:
    """Something that a model reads as `task.<name>`."""

    name: str
    offset: int  # of its first number in a trial's row
    after: int  # how many of the trial's choices come before it is revealed
    kind: Literal["number", "category", "mask"]
    shape: tuple[int, ...] = ()
    n_codes: int = 0  # of a category
    lengths: str | None = None  # if its rows are filled up, the field with their true lengths

    @property
    def span(self) -> slice:
        return slice(self.offset, self.offset + math.prod(self.shape))


@dataclass(frozen=True)
class Layout:
    width: int
    fields: tuple[Field, ...]
    choices: tuple[Choice, ...]
    constants: dict[str, Any]
    # The one choice's `chosen` is the share who took option 1, and `scored` the number of people.
    by_rate: bool = False
    scales: tuple[Scale, ...] = ()

    @property
    def steps(self) -> list[Response]:
        """What a model commits to in each trial, in order."""
        return sorted([*self.choices, *self.scales], key=lambda step: step.offset)

    @property
    def timings(self) -> list[Timing]:
        return [choice.timing for choice in self.choices if isinstance(choice, TimedChoice)]

    @property
    def measures(self) -> dict[str, Response]:
        """The steps that record a number, such as a time or a rating, by that number's field."""
        return {step.measure: step for step in self.steps if step.measure}

    @property
    def responses(self) -> tuple[str, ...]:
        """The kinds of response that it has."""
        found = {kind for step in self.steps for kind in step.kinds}
        return tuple(kind for kind in BY_KIND if kind in found)

    def only(self, responses: Collection[str]) -> "Layout":
        """For a model that predicts just these. It sees the others, as it sees any input."""
        choices = self.choices if CHOICES in responses else ()
        return replace(
            self,
            fields=self.fields if choices else tuple(replace(x, after=0) for x in self.fields),
            choices=tuple(choice.only(responses) for choice in choices),
            scales=tuple(scale for scale in self.scales if scale.kind in responses),
        )

    def strict(self) -> "Layout":
        choices = tuple(choice.strict() for choice in self.choices)
        return replace(self, choices=choices, scales=tuple(x.strict() for x in self.scales))

    def unscore_lone_options(self, rows: Floats) -> None:
        """With one option on offer, there was no choice to predict. Its time is still one."""
        for choice in self.choices:
            if not choice.measure:
                rows[:, choice.scored] *= rows[:, choice.mask].sum(axis=1) > 1

    def steps_before(self, field: Field) -> int:
        """How many responses come before it is revealed."""
        return field.after + sum(scale.offset <= field.offset for scale in self.scales)

    def field(self, name: str) -> Field:
        return next(field for field in self.fields if field.name == name)

    def choice(self, name: str) -> Choice:
        return next(choice for choice in self.choices if choice.name == name)

    def to_json(self) -> dict[str, Any]:
        values = asdict(self)
        for group in ("choices", "scales"):
            values[group] = [[step.kind, asdict(step)] for step in getattr(self, group)]
        return values

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> "Layout":
        fields = (Field(**{**field, "shape": tuple(field["shape"])}) for field in values["fields"])
        steps = {
            group: tuple(BY_KIND[kind].from_json(step) for kind, step in values[group])
            for group in ("choices", "scales")
        }
        return cls(**{**values, "fields": tuple(fields), **steps})


@dataclass(frozen=True)
class Trials:
    """One participant's complete trials."""

    id: str
    rows: Floats  # (trials, layout width)
    block_ends: tuple[int, ...]
    # Whose they are, where each of a person's sessions has an id of its own.
    person: str | None = None

    def first(self, count: int) -> "Trials":
        ends = sorted({min(end, count) for end in self.block_ends})
        return replace(self, rows=self.rows[:count], block_ends=tuple(ends))

    def n_scored(self, layout: Layout) -> int:
        return int(sum(self.rows[:, step.scored].sum() for step in layout.steps))

    def to_json(self) -> dict[str, Any]:
        return {"id": self.id, "rows": self.rows.tolist(), "block_ends": self.block_ends}

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> "Trials":
        return cls(values["id"], np.array(values["rows"], dtype=float), tuple(values["block_ends"]))


def packed(trials: Trials) -> dict[str, Any]:
    """As `to_json`, for a job, in which an array travels much faster than a list."""
    return {"id": trials.id, "rows": trials.rows, "block_ends": trials.block_ends}


def key_of(people: Sequence[Trials]) -> list[object]:
    """Plain values that change whenever these trials do."""
    rows = hashlib.sha256(b"".join(person.rows.tobytes() for person in people)).hexdigest()
    return [rows, *((person.id, person.person, person.block_ends) for person in people)]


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
