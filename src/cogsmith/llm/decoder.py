"""Runs many continuations of one prefix as a single sequence with a tree-shaped attention mask.

An ordinary batch copies the prefix's keys and values for each sample and reads every copy at every
step. Here they are computed, stored and read once, and a branch can drop tokens for free.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from os.path import commonprefix
from typing import Any

import torch
from torch import Tensor
from transformers.cache_utils import Cache, DynamicLayer

_CHUNK = 512  # tokens in one forward pass, to bound the memory that attention takes


@dataclass
class Branch:
    slots: list[int] = field(default_factory=list)  # where its own tokens lie in the cache


Step = tuple[Branch, list[int], int]  # new tokens, and at how many of them an output is wanted


class _RoomyLayer(DynamicLayer):
    """Appends in place. The stock layer copies the whole cache at every step."""

    keys: Tensor
    values: Tensor
    room: tuple[Tensor, ...] = ()

    def update(self, keys: Tensor, values: Tensor, *_: Any, **__: Any) -> tuple[Tensor, Tensor]:
        start = self.get_seq_length()
        end = start + keys.shape[2]
        if not self.room or end > self.room[0].shape[2]:
            larger = tuple(x.new_empty(*x.shape[:2], 2 * end, x.shape[3]) for x in (keys, values))
            for new, old in zip(larger, self.room, strict=False):
                new[:, :, :start] = old[:, :, :start]
            self.room, self.is_initialized = larger, True
        self.room[0][:, :, start:end], self.room[1][:, :, start:end] = keys, values
        self.keys, self.values = (buffer[:, :, :end] for buffer in self.room)
        return self.keys, self.values


class BranchingModel:
    def __init__(self, model: Any, device: torch.device) -> None:
        self.model = model
        self.device = device  # the model's own is "meta" once its first layer is offloaded
        self.cache = Cache(layer_class_to_replicate=_RoomyLayer)
        self.trunk: list[int] = []
        self.slot_after: dict[tuple[int, int], int] = {}  # by the previous slot and the token

    def set_trunk(self, tokens: Sequence[int]) -> None:
        """Ends all branches, and computes only the part of `tokens` that is not cached."""
        self.trunk = list(commonprefix([self.trunk, list(tokens)]))
        if surplus := self.cache.get_seq_length() - len(self.trunk):
            self.cache.crop(-surplus)
        while chunk := list(tokens[len(self.trunk) : len(self.trunk) + _CHUNK]):
            self.slot_after.clear()
            self.extend([(Branch(), chunk, 1)])
            self.trunk += chunk
        self.slot_after.clear()

    def extend(self, steps: Sequence[Step]) -> list[Tensor]:
        """Adds tokens to each branch. Returns the logits at its last `n` of them."""
        outputs, _, rows = self._forward(steps)
        return list(outputs.logits[0].float().cpu()[rows].split([n for _, _, n in steps]))

    def read(self, endings: Sequence[list[int]]) -> tuple[Tensor, Tensor]:
        """The final state and the logits at the last token of each."""
        steps = [(Branch(), tokens, 1) for tokens in endings]
        outputs, distinct, rows = self._forward(steps, output_hidden_states=True)
        states = outputs.hidden_states[-1][0, distinct]
        return states.float().cpu()[rows], outputs.logits[0].float().cpu()[rows]

    @torch.inference_mode()
    def _forward(self, steps: Sequence[Step], **options: bool) -> tuple[Any, Tensor, Tensor]:
        """Branches that say the same thing share their tokens, which are computed once."""
        cached = self.cache.get_seq_length()
        tokens, paths, wanted = list[int](), list[list[int]](), list[int]()
        for branch, new, n in steps:
            for index, token in enumerate(new):
                key = (branch.slots[-1] if branch.slots else -1, token)
                slot, needs_output = self.slot_after.get(key), index >= len(new) - n
                if slot is None or (needs_output and slot < cached):  # old outputs are not kept
                    slot = self.slot_after[key] = cached + len(tokens)
                    tokens.append(token)
                    paths.append([*branch.slots, slot])
                branch.slots.append(slot)
                wanted += [slot - cached] * needs_output
        device, dtype = self.device, self.model.dtype
        mask = torch.full((len(tokens), cached + len(tokens)), torch.finfo(dtype).min, dtype=dtype)
        mask[:, : len(self.trunk)] = 0
        for row, path in zip(mask, paths, strict=True):
            row[path] = 0
        positions = [len(self.trunk) + len(path) - 1 for path in paths]
        inputs = {
            "input_ids": torch.tensor([tokens], device=device),
            "position_ids": torch.tensor([positions], device=device),
            "attention_mask": mask[None, None].to(device),
            "cache": self.cache,
            "use_cache": True,
        }
        distinct, rows = torch.tensor(wanted).unique(return_inverse=True)
        return self.model(**inputs, **options, logits_to_keep=distinct), distinct, rows
