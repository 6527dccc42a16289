"""Muon for the blocks' matrices and AdamW for the rest, as one optimizer.

`torch.optim.Muon` always orthogonalises in bfloat16, a matrix at a time. On a processor without
bfloat16 instructions that costs many times the training step itself.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from cogsmith.hardware import has_fast_bfloat16
from cogsmith.papers.arithmetic_gpt.network.gpt import GPT

_MOMENTUM = 0.95
_QUINTIC = (3.4445, -4.7750, 2.0315)  # Newton-Schulz coefficients (Jordan et al. 2024)


def orthogonalise(matrices: Tensor) -> Tensor:
    """Moves the singular values of each matrix in a stack close to one."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    x = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    x = x.bfloat16() if has_fast_bfloat16(x.device) else x
    a, b, c = _QUINTIC
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.float()


class MuonAdamW(torch.optim.AdamW):
    def __init__(self, model: GPT, learning_rate: float) -> None:
        matrices = [weight for weight in model.blocks.parameters() if weight.ndim == 2]
        in_matrices = set(matrices)
        rest = [weight for weight in model.parameters() if weight not in in_matrices]
        groups = [{"params": rest}, {"params": matrices}]
        super().__init__(groups, lr=learning_rate, betas=(0.9, 0.95), weight_decay=0)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        group = self.param_groups[1]
        by_shape = defaultdict(list)
        for weight in group["params"]:
            by_shape[weight.shape].append(weight)
        with torch.no_grad():
            for shape, weights in by_shape.items():
                updates = orthogonalise(torch.stack([self._look_ahead(w) for w in weights]))
                size = 0.2 * max(shape) ** 0.5  # matches the typical size of an AdamW update
                for weight, update in zip(weights, updates, strict=True):
                    weight.sub_(update, alpha=group["lr"] * size)
                    weight.grad = None  # so that AdamW passes over it
        super().step()
        return loss

    def _look_ahead(self, weight: Tensor) -> Tensor:
        """The gradient with Nesterov momentum."""
        assert weight.grad is not None
        state = self.state[weight]
        if not state:  # AdamW expects a step count in every state that it restores
            state.update(momentum=torch.zeros_like(weight), step=torch.tensor(0.0))
        state["momentum"].lerp_(weight.grad, 1 - _MOMENTUM)
        return weight.grad.lerp(state["momentum"], _MOMENTUM)
