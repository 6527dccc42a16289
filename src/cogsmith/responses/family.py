"""What a family of responses provides. A family is a class, and each step of a trial that records
such a response is an instance. `row` is one trial's numbers, and `numbers` a model's prediction."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from cogsmith.responses.mixtures import Distribution, Floats

Summary = dict[str, float | list[float]]

SCORED = 1  # the slot after a response's own


@dataclass(frozen=True)
class Guess:
    """Code for the model of someone who guesses."""

    prediction: str
    parameters: Sequence[str] = ()  # each as name=(low, high)
    setup: Sequence[str] = ()  # lines before the first trial


@dataclass(frozen=True)
class Response(ABC):
    name: str
    offset: int  # of its slot in a trial's row

    kind: ClassVar[str]  # what results call such responses
    noun: ClassVar[str]  # and one of them
    declared_by: ClassVar[str]  # what a task file needs to have one
    verb: ClassVar[str]  # a model predicts it with task.<verb>
    returns: ClassVar[type]  # what that call gives back
    distributions: ClassVar[tuple[Distribution, ...]] = ()
    # Takes the tape and a prediction's numbers. It checks them, and scores the response.
    commit: ClassVar[Any]
    absent: ClassVar[tuple[float, ...]] = (math.nan,)  # its `slots`, where it is not asked
    is_density: ClassVar[bool] = False
    unit: ClassVar[str] = ""  # of its `measure`
    score_note: ClassVar[str] = ""  # for a table of scores
    quantile_note: ClassVar[str] = ""  # for a plot of its `quantiles`

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        return cls(**values)

    @property
    def kinds(self) -> tuple[str, ...]:
        """All that it records. A model that predicts it at all predicts the first."""
        return (self.kind,)

    # Its place in a row

    @property
    def slots(self) -> list[int]:
        """Those that a response fills."""
        return [self.offset]

    @property
    def scored(self) -> int:
        """The slot that is 1 if the response counts in the likelihood."""
        return self.offset + SCORED

    @property
    def is_free(self) -> int:
        """The slot that is 1 if it was asked and not forced, even where it is not scored."""
        return self.scored

    @property
    def measure(self) -> str | None:
        """The field of the number that it records, in the last of its `slots`, if there is one."""
        return None

    # Fitting

    def entry(self) -> Sequence[float]:
        """What `commit` finds in the tape's header, from OWN on."""
        return ()

    def strict(self) -> Self:
        """Without allowance for stray responses. If that differs, a fit starts from its optimum."""
        return self

    @property
    def may_be_impossible(self) -> bool:
        """Whether `commit` may count responses in N_IMPOSSIBLE."""
        return False

    @abstractmethod
    def guess(self, suffix: str) -> Guess:
        """`suffix` keeps its names apart from those of other steps."""

    def log_chance(self, rows: Floats) -> float | None:
        """The log likelihood of these trials, for a guesser. If None, the `guess` is fitted."""
        return None

    # Simulation and predictive checks

    @abstractmethod
    def draw(self, row: list[float], numbers: list[float], rng: np.random.Generator) -> list[float]:
        """A value for each of its `slots`."""

    @abstractmethod
    def summary(self, row: list[float], numbers: list[float]) -> Summary:
        """Of a choice, the options' `probabilities`. Of a measure, the `median`; and if the trial
        is scored, its `likelihood`, and the chances of less (`below`) and of no more (`up_to`)."""

    def plotted(self, history: Floats, made: Floats) -> Floats:
        """For each trial, the number whose quantiles are drawn, or NaN. The response is in `made`,
        and all else in `history`."""
        return made[:, self.slots[-1]]

    def quantiles(self, values: Floats, levels: Sequence[float]) -> Floats:
        return np.quantile(values, levels)

    # Words

    @abstractmethod
    def instructions(self) -> str:
        """Tells an LLM how to predict it."""

    @abstractmethod
    def expected(self) -> str:
        """For a model that predicts something else in its place."""

    def methods(self) -> list[str]:
        """Sentences on its likelihood, for a paper."""
        return []
