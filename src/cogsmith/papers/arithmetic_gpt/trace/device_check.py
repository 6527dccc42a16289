"""Whether a GPU computes what the CPU does, on the same weights and equations."""

import copy
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from cogsmith.hardware import has_fast_bfloat16
from cogsmith.papers.arithmetic_gpt.network.batches import Batcher, token_losses
from cogsmith.papers.arithmetic_gpt.network.equations import Tokens
from cogsmith.papers.arithmetic_gpt.network.gpt import GPT

# Of the relative error. bfloat16 keeps only eight bits of each number.
_LIMITS = {"float32": 1e-3, "as in training": 5e-2}


@dataclass(frozen=True)
class Outputs:
    losses: Tensor  # of each equation
    gradient: Tensor
    states: Tensor


def outputs_on(device: torch.device, model: GPT, tokens: Tokens, as_in_training: bool) -> Outputs:
    """With the device's own attention and batches, and without dropout, which is random."""
    model = copy.deepcopy(model).to(device).eval()
    if as_in_training and device.type == "cuda":
        model.compile()
    batch = Batcher(tokens, len(tokens), device).batch(np.arange(len(tokens)))
    with torch.autocast(device.type, torch.bfloat16, as_in_training and has_fast_bfloat16(device)):
        losses = token_losses(model, batch, answer_only=True)[0].sum(dim=1)
        states = model.states(batch.tokens[:, : tokens.shape[1] - 1])[-1]
    gradients = torch.autograd.grad(losses.mean(), list(model.parameters()))
    gradient = torch.cat([part.flatten() for part in gradients])
    return Outputs(*(x.detach().float().cpu() for x in (losses, gradient, states)))


def check_device(device: torch.device, model: GPT, tokens: Tokens) -> pd.DataFrame:
    reference, rows = outputs_on(torch.device("cpu"), model, tokens, as_in_training=False), []
    for mode, limit in _LIMITS.items():
        found = outputs_on(device, model, tokens, as_in_training=mode != "float32")
        for name, expected in vars(reference).items():
            error = float((getattr(found, name) - expected).norm() / expected.norm())
            row = {"mode": mode, "quantity": name, "relative error": f"{error:.1e}"}
            rows.append({**row, "limit": f"{limit:.0e}", "agrees": error <= limit})
    return pd.DataFrame(rows)
