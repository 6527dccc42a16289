"""What a model commits to, unless it is plain probabilities: a mixture, often of one distribution.

Its numbers are its parts, one after another. Each begins with its kind, its size and its weight.
"""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cogsmith.responses.header import Tape, code_of, fail, rule

Floats = NDArray[np.float64]

KIND, SIZE, WEIGHT, OWN_NUMBERS = range(4)
UNIFORM, MIXTURE = code_of("uniform"), code_of("mixture")
SUM_TOLERANCE = 1e-4

_BAD_WEIGHT = rule("a mixture's weights lie from 0 to 1, and one is {detail:g}")
_NEGATIVE_REST = rule(
    "a mixture's weights cannot be negative, and one is {detail:g}", is_joint=True
)
_WRONG_SUM = rule("a mixture's weights sum to {detail:g}, not 1")


class Prediction(NamedTuple):
    numbers: Floats


@dataclass(frozen=True)
class Distribution:
    """A function that models are given. Numba compiles it with them."""

    make: Callable[..., Prediction]  # a part whose kind is the `code_of` its name
    takes_arrays: bool = False
    # By place, the values of arguments that stand for no effect, and so are no one's choice.
    neutral: Mapping[int, float] = field(default_factory=dict)
    fuller_kind: int = 0  # that its optional arguments may give

    @property
    def name(self) -> str:
        return self.make.__name__

    @property
    def required(self) -> list[str]:
        arguments = inspect.signature(self.make).parameters.values()
        return [x.name for x in arguments if x.default is x.empty]

    def __str__(self) -> str:
        return f"{self.name}({', '.join(self.required)})"


def blank_part(kind: int, size: int) -> Floats:
    numbers = np.zeros(size)
    numbers[KIND], numbers[SIZE], numbers[WEIGHT] = kind, size, 1
    return numbers


def uniform() -> Prediction:
    return Prediction(blank_part(UNIFORM, OWN_NUMBERS))


def mixture(*parts: tuple[float, Prediction]) -> Prediction:
    """Compiled code goes straight to `mixed`."""
    is_pair = [isinstance(x, tuple | list) and len(x) == 2 for x in parts]
    if not parts or not all(is_pair) or not all(isinstance(x[1], Prediction) for x in parts):
        raise TypeError(
            "mixture takes pairs of a weight and a distribution, as in mixture((1 - guess, "
            "normal(mean, sd)), (guess, uniform())). Probabilities of choices are mixed by adding"
        )
    return mixed(parts)


def mixed(parts: Sequence[tuple[float, Prediction]]) -> Prediction:
    size = 0
    for _, prediction in parts:
        size += len(prediction.numbers)
    numbers = np.empty(size)
    at = 0
    for weight, prediction in parts:
        end = at + len(prediction.numbers)
        for index in range(len(prediction.numbers)):
            numbers[at + index] = prediction.numbers[index]
        while at < end:
            numbers[at + WEIGHT] *= weight
            at += int(numbers[at + SIZE])
    return Prediction(numbers)


def part_at(numbers: Any, at: int) -> Any:
    if is_mixed(numbers):
        return numbers[at : at + int(numbers[at + SIZE])]
    return numbers


def parts_of(numbers: Sequence[float]) -> Iterator[Any]:
    """Those that have any weight."""
    at = 0
    while at < len(numbers):
        part = part_at(numbers, at)
        at += len(part)
        if part[WEIGHT] > 0:
            yield part


def is_kind(part: Any, kind: int) -> bool:
    """Compiled code knows which kinds its model never names, and leaves their branches out."""
    return bool(part[KIND] == kind)


def is_mixed(numbers: Any) -> bool:
    """Likewise, it knows whether its model names `mixture`."""
    return bool(numbers[SIZE] < len(numbers) or numbers[WEIGHT] != 1)


def check_weights(tape: Tape, numbers: Any) -> None:
    """With bounds of 0 to 1 each, two shares may leave less than nothing for the rest."""
    total = 0.0
    lowest = 0.0
    at = 0
    while at < len(numbers):
        weight = numbers[at + WEIGHT]
        if not weight <= 1 + SUM_TOLERANCE:
            fail(tape, _BAD_WEIGHT, weight)
        total += weight
        lowest = min(lowest, weight)
        at += int(numbers[at + SIZE])
    if not abs(total - 1) <= SUM_TOLERANCE:
        fail(tape, _WRONG_SUM, total)
    if lowest < -1e-12:
        fail(tape, _NEGATIVE_REST, lowest)


OF_ANY_RESPONSE = (Distribution(mixture), Distribution(uniform))
