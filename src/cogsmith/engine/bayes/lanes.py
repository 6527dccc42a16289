"""People side by side, so that one instruction serves eight of them."""

from typing import Annotated

import numpy as np

from cogsmith.engine.bayes.prior import Floats

N_LANES = 8
Lanes = Annotated[Floats, "lanes"]  # the first axis counts eights of people, and the last is eight


def in_lanes(values: Floats) -> Floats:
    """From a row for each person. The last eight is filled with zeros."""
    n_eights = -(-len(values) // N_LANES)
    padded = np.zeros((n_eights * N_LANES, *values.shape[1:]))
    padded[: len(values)] = values
    return np.moveaxis(padded.reshape(n_eights, N_LANES, *values.shape[1:]), 1, -1).copy()


def places_in_lanes(n_people: int, width: int) -> Floats:
    """Where each number of a row for each person lies, in the flat array that `in_lanes` makes."""
    person, column = np.indices((n_people, width))
    return ((person // N_LANES * width + column) * N_LANES + person % N_LANES).ravel()
