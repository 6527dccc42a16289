"""Cuts equations into batches, and scores a batch."""

from collections.abc import Iterator
from itertools import count, islice

import numpy as np
import torch
from torch import Tensor, nn

from cogsmith.papers.arithmetic_gpt.network import tokenizer as tok
from cogsmith.papers.arithmetic_gpt.network.equations import (
    Integers,
    Tokens,
    lengths,
    question_lengths,
)
from cogsmith.papers.arithmetic_gpt.network.prefixes import prefixes_of

BLOCK = 64  # batches that are cut from one stretch of equations


class Batcher:
    """Keeps the equations on their device.

    A CPU pays for every token, so it gets batches of like length, cut to fit. A GPU pays for
    every new shape that it compiles, so it gets batches of one shape.
    """

    def __init__(self, tokens: Tokens, batch_size: int, device: torch.device) -> None:
        self.tokens = torch.tensor(tokens, device=device)
        self.lengths, self.question_lengths = lengths(tokens), question_lengths(tokens)
        self.batch_size = min(batch_size, len(tokens))
        self.cut_to_fit = device.type == "cpu"

    def split(self, rows: Integers) -> list[Integers]:
        if self.cut_to_fit:
            rows = rows[np.argsort(self.question_lengths[rows], kind="stable")]
        return [rows[i : i + self.batch_size] for i in range(0, len(rows), self.batch_size)]

    def shuffled(self, seed: int, skip: int = 0) -> Iterator[Integers]:
        """Endless whole batches. Their order depends on the seed alone, so a run can resume.

        The equations were drawn at random, so the first pass takes them as they come, a block at a
        time. Until a set runs out, it then trains exactly like any larger one.
        """
        per_pass = len(self.tokens) // self.batch_size
        first_pass, skip = divmod(skip, per_pass)
        for number in count(first_pass):
            rng = np.random.default_rng([seed, number])
            rows = rng.permutation(len(self.tokens)) if number else np.arange(len(self.tokens))
            yield from islice(self._by_block(rows[: per_pass * self.batch_size], rng), skip, None)
            skip = 0

    def _by_block(self, rows: Integers, rng: np.random.Generator) -> Iterator[Integers]:
        for first in range(0, len(rows), BLOCK * self.batch_size):
            batches = self.split(rows[first : first + BLOCK * self.batch_size])
            yield from (batches[i] for i in rng.permutation(len(batches)))

    def __iter__(self) -> Iterator[Tensor]:
        """Every equation once."""
        return map(self.batch, self.split(np.arange(len(self.tokens))))

    def batch(self, rows: Integers) -> Tensor:
        tokens = self.tokens[torch.as_tensor(rows)].long()
        return tokens[:, : self.lengths[rows].max()] if self.cut_to_fit else tokens


def token_losses(model: nn.Module, batch: Tensor, answer_only: bool) -> tuple[Tensor, Tensor]:
    """The cross-entropy of each next token, zero where it is not scored, and the scored mask."""
    inputs, targets = batch[:, :-1], batch[:, 1:]
    scored = targets != tok.PAD
    if answer_only:
        scored &= (inputs == tok.EQUALS).cumsum(dim=1) > 0
    prefixes = prefixes_of(inputs, scored)
    targets, scored = targets[:, prefixes.read.start :], scored[:, prefixes.read.start :]
    log_chances = model(prefixes).float().log_softmax(dim=1)
    places = prefixes.read.states * log_chances.shape[1] + targets
    return -log_chances.flatten().gather(0, places.flatten()).view_as(scored) * scored, scored
