"""Training steps beside transformers' GPT-2 of the same size: one thread, no dropout, AdamW."""

import time
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from transformers import GPT2Config, GPT2LMHeadModel, logging

from benchmarks.measuring import finish, peak_gigabytes, report, timed
from cogsmith.arithmetic.batches import Batcher, token_losses
from cogsmith.arithmetic.equations import Integers, Tokens, generate
from cogsmith.arithmetic.gpt import GPT
from cogsmith.arithmetic.optimizer import MuonAdamW
from cogsmith.arithmetic.settings import EquationSettings, NetworkSettings
from cogsmith.arithmetic.tokenizer import PAD
from cogsmith.hardware import has_fast_bfloat16

BATCH, SECONDS, CPU = 128, 6, torch.device("cpu")


def rate(
    batcher: Batcher, loss: Callable[[Integers], Tensor], optimizer: torch.optim.Optimizer
) -> float:
    """Equations a second, after one step to warm up."""
    ends: list[float] = []
    for rows in batcher.shuffled(seed=0):
        loss(rows).backward()
        optimizer.step()
        optimizer.zero_grad()
        ends.append(time.perf_counter())
        if len(ends) > 3 and ends[-1] - ends[0] > SECONDS:
            break
    return BATCH * (len(ends) - 1) / (ends[-1] - ends[0])


def ours(batcher: Batcher, hidden: int, muon: bool) -> float:
    model = GPT(NetworkSettings(hidden=hidden, dropout=0))

    def loss(rows: Integers) -> Tensor:
        with torch.autocast("cpu", torch.bfloat16, has_fast_bfloat16(CPU)):
            losses, scored = token_losses(model, batcher.batch(rows), answer_only=muon)
        return losses.sum() / scored.sum()

    return rate(
        batcher, loss, MuonAdamW(model, 1e-3) if muon else torch.optim.AdamW(model.parameters())
    )


def theirs(batcher: Batcher, tokens: Tokens, hidden: int) -> float:
    no_dropout = dict.fromkeys(("resid_pdrop", "embd_pdrop", "attn_pdrop"), 0.0)
    config = GPT2Config(
        vocab_size=320, n_positions=26, n_embd=hidden, n_layer=8, n_head=8, **no_dropout
    )
    model: nn.Module = GPT2LMHeadModel(config)
    padded = torch.tensor(np.pad(tokens, [(0, 0), (0, 26)], constant_values=PAD)[:, :26]).long()

    def loss(rows: Integers) -> Tensor:
        return model(padded[rows], labels=padded[rows].masked_fill(padded[rows] == PAD, -100)).loss

    return rate(batcher, loss, torch.optim.AdamW(model.parameters()))


def main() -> None:
    logging.set_verbosity_error()
    tokens, seconds = timed(lambda: generate(EquationSettings(count=1_000_000)))
    report("generating and tokenizing a million equations: seconds", seconds, at_most=15)
    batcher, bfloat16 = Batcher(tokens, BATCH, CPU), has_fast_bfloat16(CPU)
    print(f"This processor {'has' if bfloat16 else 'lacks'} bfloat16 instructions.")
    rates = {
        (hidden, muon): ours(batcher, hidden, muon)
        for hidden in (104, 320)
        for muon in (False, True)
    }
    report("peak memory of training: GB", peak_gigabytes(), at_most=4)
    for hidden in (104, 320):
        baseline = theirs(batcher, tokens, hidden)
        report(f"hidden {hidden}, GPT2LMHeadModel: equations a second", baseline)
        report(
            f"hidden {hidden}: times as many",
            rates[hidden, False] / baseline,
            at_least=4 if bfloat16 else 1,
        )
        report(
            f"hidden {hidden}, with Muon and loss on the answer: times as many",
            rates[hidden, True] / baseline,
        )
    finish()


if __name__ == "__main__":
    main()
