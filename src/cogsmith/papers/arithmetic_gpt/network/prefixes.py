"""Which states a batch of texts needs.

A causal network's state at a token depends only on the text up to it. So texts that begin alike,
as most do with `0.` or `-0.`, share those states, and padding needs none. The network works on a
flat list of the distinct prefixes, and only attention sees them as a grid of texts.
"""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from cogsmith.papers.arithmetic_gpt.network.tokenizer import PAD

MULTIPLE = 32  # of a list's length: torch prepares a kernel for each new shape, and keeps it


class Grid(NamedTuple):
    """Ties a list of states to the texts' positions from `start` on."""

    states: Tensor  # (texts, positions): which state is at each place
    start: int
    # None where the list is simply the grid, row by row.
    places: Tensor | None  # for each state, one place in the grid that has it

    def spread(self, listed: Tensor) -> Tensor:
        placed = listed if self.places is None else listed.index_select(0, self.states.flatten())
        return placed.unflatten(0, self.states.shape)

    def collect(self, placed: Tensor) -> Tensor:
        flat = placed.flatten(0, 1)
        return flat if self.places is None else flat.index_select(0, self.places)


class Prefixes(NamedTuple):
    tokens: Tensor  # the last of each prefix
    positions: Tensor
    whole: Grid
    read: Grid  # of the prefixes whose output is wanted
    read_states: Tensor | None  # where those are in the whole list; by default it is all of it

    def only_read(self, listed: Tensor) -> Tensor:
        return listed if self.read_states is None else listed.index_select(0, self.read_states)


def prefixes_of(tokens: Tensor, is_read: Tensor) -> Prefixes:
    """Both are (texts, positions). Outputs where `is_read` is false mean nothing."""
    if tokens.device.type == "cpu":
        return distinct_prefixes(tokens.numpy(), is_read.numpy())
    return every_prefix(tokens)


def every_prefix(tokens: Tensor) -> Prefixes:
    """Shapes that never change, which a GPU compiles once."""
    states = torch.arange(tokens.numel(), device=tokens.device)
    grid = Grid(states.view(tokens.shape), 0, None)
    return Prefixes(tokens.flatten(), states % tokens.shape[1], grid, grid, None)


def distinct_prefixes(tokens: NDArray[np.int64], is_read: NDArray[np.bool_]) -> Prefixes:
    width = tokens.shape[1]
    is_needed = np.logical_or.accumulate(is_read[:, ::-1], axis=1)[:, ::-1]
    needed = np.where(is_needed, tokens, PAD + 1)
    order = np.lexsort(needed.T[::-1])
    # In this order, a text shares the longest prefix with the one above it.
    differs = np.diff(needed[order], axis=0, prepend=-1) != 0
    is_new = np.logical_or.accumulate(differs, axis=1) & is_needed[order]
    numbers = is_new.cumsum().reshape(is_new.shape) - 1
    states = np.empty_like(numbers)
    states[order] = np.maximum.accumulate(numbers * is_new, axis=0)

    whole, _ = _grid(states, is_needed, 0)
    assert whole.places is not None
    read, read_states = _grid(states, is_read, int(is_read.any(axis=0).argmax()))
    last_tokens = torch.from_numpy(tokens.flatten())[whole.places]
    return Prefixes(last_tokens, whole.places % width, whole, read, read_states)


def _grid(states: NDArray[np.int64], is_kept: NDArray[np.bool_], start: int) -> tuple[Grid, Tensor]:
    """Also which states it keeps."""
    states, places = states[:, start:], np.flatnonzero(is_kept[:, start:])
    kept, first, numbers = np.unique(states.flat[places], return_index=True, return_inverse=True)
    renumbered = np.zeros(states.shape, np.int64)
    renumbered.flat[places] = numbers

    def filled_up(indices: NDArray[np.int64]) -> Tensor:  # with copies that no place reads
        return torch.from_numpy(np.resize(indices, len(indices) + -len(indices) % MULTIPLE))

    return Grid(torch.from_numpy(renumbered), start, filled_up(places[first])), filled_up(kept)
