"""Cuts equations into batches, and scores a batch."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cogsmith.papers.arithmetic_gpt.network import tokenizer as tok
from cogsmith.papers.arithmetic_gpt.network.equations import (
    Integers,
    Tokens,
    lengths,
    question_lengths,
)


class Batch(NamedTuple):
    tokens: Tensor  # (B, T)
    answer_start: int  # no equation has its equals sign before this position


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
        """Endless whole batches. Their order depends on the seed alone, so a run can resume."""
        per_pass = len(self.tokens) // self.batch_size
        first_pass, skip = divmod(skip, per_pass)
        for number in count(first_pass):
            rng = np.random.default_rng([seed, number])
            batches = self.split(rng.permutation(len(self.tokens))[: per_pass * self.batch_size])
            yield from (batches[i] for i in rng.permutation(per_pass)[skip:])
            skip = 0

    def __iter__(self) -> Iterator[Batch]:
        """Every equation once."""
        return map(self.batch, self.split(np.arange(len(self.tokens))))

    def batch(self, rows: Integers) -> Batch:
        tokens = self.tokens[torch.as_tensor(rows)].long()
        if not self.cut_to_fit:
            return Batch(tokens, 0)
        width, answer_start = self.lengths[rows].max(), self.question_lengths[rows].min() - 1
        return Batch(tokens[:, :width], int(answer_start))


def token_losses(model: nn.Module, batch: Batch, answer_only: bool) -> tuple[Tensor, Tensor]:
    """The cross-entropy of each next token, zero where it is not scored, and the scored mask."""
    start = batch.answer_start if answer_only else 0
    inputs, targets = batch.tokens[:, :-1], batch.tokens[:, 1:]
    scored = targets != tok.PAD
    if answer_only:
        scored &= (inputs == tok.EQUALS).cumsum(dim=1) > 0
    targets, scored = targets[:, start:], scored[:, start:]
    logits = model(inputs, start).float()
    losses = F.cross_entropy(logits.flatten(0, 1), targets.flatten(), reduction="none")
    return losses.view_as(scored) * scored, scored
