"""The functions that models are given, besides the distributions of each family of responses."""

from typing import Any

import numpy as np

from cogsmith.responses import choices
from cogsmith.responses.header import Tape
from cogsmith.responses.mixtures import Prediction
from cogsmith.responses.scales import respond_on_scale
from cogsmith.responses.times import choose_in_time


def sigmoid(x: Any) -> Any:
    return 1.0 / (1.0 + np.exp(-x))


def softmax(values: Any) -> Any:
    if np.ndim(values) != 1:
        raise TypeError("softmax needs one value for each option")
    weights = np.exp(np.subtract(values, np.max(values)))
    return weights / weights.sum()


def choose(tape: Tape, prediction: Any) -> int:
    """Compiled code has its own versions of this and of `respond`, which go by type."""
    if isinstance(prediction, Prediction):
        return choose_in_time(tape, prediction.numbers.tolist())
    if np.ndim(prediction) != 1:
        raise TypeError("task.choose needs one probability for each option")
    return choices.choose(tape, [float(probability) for probability in prediction])


def respond(tape: Tape, prediction: Any) -> float:
    if not isinstance(prediction, Prediction):
        raise TypeError("task.respond needs a distribution, such as normal(mean, sd)")
    return np.float64(respond_on_scale(tape, prediction.numbers.tolist()))
