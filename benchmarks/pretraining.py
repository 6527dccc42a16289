"""Training steps beside transformers' GPT-2 of the same size: one thread, no dropout, AdamW, and a
loss on every token. Both sides keep their freed memory.
"""

import time
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from transformers import GPT2Config, GPT2LMHeadModel, logging

from benchmarks.measuring import finish, peak_gigabytes, report, timed
from cogsmith.hardware import has_fast_bfloat16, has_slow_matrix_library, keep_freed_memory
from cogsmith.papers.arithmetic_gpt.network.batches import Batcher, token_losses
from cogsmith.papers.arithmetic_gpt.network.equations import Integers, Tokens, generate
from cogsmith.papers.arithmetic_gpt.network.gpt import GPT, Linear
from cogsmith.papers.arithmetic_gpt.network.optimizer import MuonAdamW
from cogsmith.papers.arithmetic_gpt.network.settings import EquationSettings, NetworkSettings
from cogsmith.papers.arithmetic_gpt.network.tokenizer import PAD

BATCH, CPU = 128, torch.device("cpu")
# The sides take many short turns, so that a slow spell of the machine falls on all of them.
TURNS, TURN_SECONDS = 15, 1.0
WARM_UP = 8  # steps; each new length of batch is slow once
TARGETS = {"float32": 3, "bfloat16": 4}

Step = Callable[[], None]


def stepper(
    batcher: Batcher, loss: Callable[[Integers], Tensor], optimizer: torch.optim.Optimizer
) -> Step:
    batches = batcher.shuffled(seed=0)

    def step() -> None:
        loss(next(batches)).backward()
        optimizer.step()
        optimizer.zero_grad()

    for _ in range(WARM_UP):
        step()
    return step


def rate(step: Step) -> float:
    """Equations a second, over one turn."""
    start, n_steps = time.perf_counter(), 0
    while (seconds := time.perf_counter() - start) < TURN_SECONDS:
        step()
        n_steps += 1
    return BATCH * n_steps / seconds


def ours(
    batcher: Batcher, hidden: int, bfloat16: bool = False, muon: bool = False, mkl: bool = False
) -> Step:
    model = GPT(NetworkSettings(hidden=hidden, dropout=0))
    for module in model.modules():
        if mkl and isinstance(module, Linear):
            module.as_convolution = False

    def loss(rows: Integers) -> Tensor:
        with torch.autocast("cpu", torch.bfloat16, bfloat16):
            losses, scored = token_losses(model, batcher.batch(rows), answer_only=muon)
        return losses.sum() / scored.sum()

    return stepper(
        batcher, loss, MuonAdamW(model, 1e-3) if muon else torch.optim.AdamW(model.parameters())
    )


def theirs(batcher: Batcher, tokens: Tokens, hidden: int) -> Step:
    no_dropout = dict.fromkeys(("resid_pdrop", "embd_pdrop", "attn_pdrop"), 0.0)
    config = GPT2Config(
        vocab_size=320, n_positions=26, n_embd=hidden, n_layer=8, n_head=8, **no_dropout
    )
    model: nn.Module = GPT2LMHeadModel(config)
    padded = torch.tensor(np.pad(tokens, [(0, 0), (0, 26)], constant_values=PAD)[:, :26]).long()

    def loss(rows: Integers) -> Tensor:
        return model(padded[rows], labels=padded[rows].masked_fill(padded[rows] == PAD, -100)).loss

    return stepper(batcher, loss, torch.optim.AdamW(model.parameters()))


def main() -> None:
    logging.set_verbosity_error()
    tokens, seconds = timed(lambda: generate(EquationSettings(count=1_000_000)))
    report("generating and tokenizing a million equations: seconds", seconds, at_most=15)
    batcher, bfloat16 = Batcher(tokens, BATCH, CPU), has_fast_bfloat16(CPU)
    print(f"This processor {'has' if bfloat16 else 'lacks'} bfloat16 instructions.")
    keep_freed_memory()
    ways = {"float32": {}}
    if has_slow_matrix_library():
        ways["float32, with GPT-2's own matrix library"] = {"mkl": True}
    if bfloat16:
        ways["bfloat16"] = {"bfloat16": True}
    ways["Muon and loss on the answer"] = {"bfloat16": bfloat16, "muon": True}
    ours(batcher, 320)
    report("peak memory of training: GB", peak_gigabytes(), at_most=4)
    for hidden in (104, 320):
        sides = [
            theirs(batcher, tokens, hidden),
            *(ours(batcher, hidden, **x) for x in ways.values()),
        ]
        baseline, *found = np.transpose([list(map(rate, sides)) for _ in range(TURNS)])
        report(f"hidden {hidden}, GPT2LMHeadModel: equations a second", baseline.mean())
        for way, rates in zip(ways, found, strict=True):
            # Batches differ in length, so a turn's ratio is noisy; only the means' is not biased.
            ratio = rates.mean() / baseline.mean()
            error = np.std(rates - ratio * baseline, ddof=1) / baseline.mean() / np.sqrt(TURNS)
            report(f"hidden {hidden}, {way}: times as many", ratio, at_least=TARGETS.get(way))
            report("  its standard error", error)
    finish()


if __name__ == "__main__":
    main()
