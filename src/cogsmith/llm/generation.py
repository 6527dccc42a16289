"""transformers' own generation, for the models that the branching decoder does not suit."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from transformers import LogitsProcessorList, StoppingCriteriaList


@torch.inference_mode()
def generate(
    model: Any,
    device: torch.device,
    tokens: list[int],
    n_tokens: int,
    choose: Callable[[Tensor], int | None],
) -> None:
    """`choose` is given each step's logits, and returns the next token, or None to stop."""
    has_stopped = False

    def force(_: Tensor, logits: Tensor) -> Tensor:
        nonlocal has_stopped
        token = None if has_stopped else choose(logits[0].float().cpu())
        has_stopped = token is None
        forced = torch.full_like(logits, -torch.inf)
        forced[0, token or 0] = 0
        return forced

    def stop(written: Tensor, *_: Any, **__: Any) -> Tensor:
        return torch.tensor([has_stopped], device=written.device)

    inputs = torch.tensor([tokens], device=device)
    model.generate(
        inputs,
        attention_mask=torch.ones_like(inputs),
        do_sample=False,
        use_cache=True,
        max_new_tokens=n_tokens,
        logits_processor=LogitsProcessorList([force]),
        stopping_criteria=StoppingCriteriaList([stop]),
    )
