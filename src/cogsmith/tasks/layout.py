"""A task's trials as plain numbers: all that the sandbox is ever told.

This module and those that the sandbox imports stay clear of pandas, to start quickly.
"""

import dataclasses
import math
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# A choice's slots in a trial's row, counted from its offset. The mask has one for each option.
CHOSEN, SCORED, MASK = range(3)
# What a model gets for a choice that was not asked. As an index, -1 would be the last option.
NOT_ASKED = -999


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
class Choice:
    name: str
    offset: int  # of its first slot in a trial's row
    n_options: int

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

    def field(self, name: str) -> Field:
        return next(field for field in self.fields if field.name == name)

    def choice(self, name: str) -> Choice:
        return next(choice for choice in self.choices if choice.name == name)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> "Layout":
        fields = (Field(**{**field, "shape": tuple(field["shape"])}) for field in values["fields"])
        choices = (Choice(**choice) for choice in values["choices"])
        return cls(
            values["width"], tuple(fields), tuple(choices), values["constants"], values["by_rate"]
        )


@dataclass(frozen=True)
class Trials:
    """One participant's complete trials."""

    id: str
    rows: Floats  # (trials, layout width)
    block_ends: tuple[int, ...]

    def n_scored(self, layout: Layout) -> int:
        return int(sum(self.rows[:, choice.scored].sum() for choice in layout.choices))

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
