"""The `sweep` and `tune` sections of params.yaml. Both name pretraining settings plainly."""

from typing import Any, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from cogsmith.settings import Settings
from cogsmith.study.params import Name

Level = bool | int | float | str


class Grid(Settings):
    # Two settings and their levels: the first gives the rows, and the second the columns.
    factors: dict[str, list[Level]] = Field(min_length=2, max_length=2)
    fixed: dict[str, Any] = {}

    @model_validator(mode="after")
    def _levels_are_distinct(self) -> Self:
        if any(not levels or len(set(levels)) < len(levels) for levels in self.factors.values()):
            raise ValueError("each factor needs one or more levels, all different")
        return self


class SweepSettings(Settings):
    # `intertemporal` is agrawal23 when it is there, and otherwise ericson15.
    datasets: list[Name] = Field(min_length=1)
    seeds: list[NonNegativeInt] = Field(default=[0], min_length=1)
    fixed: dict[str, Any] = {}  # changes to the study's recipe, for every cell
    validation: PositiveInt = 2000  # the most equations that a cell validates on
    tables: dict[Name, Grid] = Field(min_length=1)


class Range(Settings):
    """Whole numbers if both ends are."""

    low: int | float
    high: int | float
    log: bool = False

    @model_validator(mode="after")
    def _rises(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("low must be below high, and above zero on a log scale")
        return self


class TuneSettings(Settings):
    objective: Name = "loss"  # the validation loss, or a choice dataset
    space: dict[str, Range | list[Level]] = Field(min_length=1)
    fixed: dict[str, Any] = {}
    trials: PositiveInt = 20
    rungs: PositiveInt = 3  # a trial is judged this often, and pruned if worse than the median
    unpruned: PositiveInt = 4  # the first trials, which are drawn at random and always finish
    held_out: float = Field(default=0.3, gt=0, lt=1)  # of a dataset's problems, for the figure
    seed: NonNegativeInt = 0
