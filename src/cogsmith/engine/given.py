"""The functions that models are given, besides the distributions of each family of responses."""

from typing import Any

import numpy as np

from cogsmith.responses import choices
from cogsmith.responses.header import Tape
from cogsmith.responses.registry import BY_PREDICTION, SCALES


def sigmoid(x: Any) -> Any:
    return 1.0 / (1.0 + np.exp(-x))


def softmax(values: Any) -> Any:
    if np.ndim(values) != 1:
        raise TypeError("softmax needs one value for each option")
    weights = np.exp(np.subtract(values, np.max(values)))
    return weights / weights.sum()


def choose(tape: Tape, prediction: Any) -> int:
    """Compiled code has its own versions of this and of `respond`, which go by type."""
    if family := BY_PREDICTION.get(type(prediction)):
        if family.verb != "choose":
            names = " and ".join(distribution.name for distribution in family.distributions)
            raise TypeError(f"{names} go to task.{family.verb}")
        return int(family.commit(tape, prediction.numbers.tolist()))
    if np.ndim(prediction) != 1:
        raise TypeError("task.choose needs one probability for each option")
    return choices.choose(tape, [float(probability) for probability in prediction])


def respond(tape: Tape, prediction: Any) -> float:
    family = BY_PREDICTION.get(type(prediction))
    if not family or family.verb != "respond":
        ways = " or ".join(str(x) for scale in SCALES for x in scale.distributions)
        raise TypeError(f"task.respond needs {ways}")
    return np.float64(family.commit(tape, prediction.numbers.tolist()))
