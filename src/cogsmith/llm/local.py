"""A Hugging Face model on this machine: batched sampling that follows a guide token by token."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from os.path import commonprefix
from typing import Any

import torch
from torch import Tensor

from cogsmith.console import progress
from cogsmith.llm.branching import Branch, BranchingModel
from cogsmith.llm.interface import LLMSettings, Reply, Request
from cogsmith.llm.loading import chat_text, load_causal_model

_MIN_P = 0.05  # tokens less likely than this share of the best one are never sampled
_MAX_TOKEN_REDOS = 150  # at one position, before the line is begun again
_MAX_LINE_REDOS = 1  # in one reply
# A step costs nearly the same for 1 token as for 8, so spare room is filled with guesses.
_TOKENS_PER_STEP = 16
_MAX_DRAFT = 6


@dataclass
class _Sample:
    index: int
    request: Request
    tokens: list[int]  # the prompt and the reply so far
    n_prompt: int
    generator: torch.Generator
    branch: Branch = field(default_factory=Branch)
    # Where the current line began, and the logits from which its first token was drawn.
    line_start: tuple[int, Tensor] | None = None
    n_redos: int = 0
    done: bool = False


class LocalLLM:
    def __init__(self, settings: LLMSettings) -> None:
        self.settings = settings

    @cached_property
    def _loaded(self) -> tuple[BranchingModel, Any]:
        model, tokenizer = load_causal_model(self.settings.model, self.settings.device_map)
        return BranchingModel(model), tokenizer

    def context(self) -> int:
        own = int(self._loaded[0].model.config.max_position_embeddings)
        return min(own, self.settings.context or own)

    def count_tokens(self, text: str) -> int:
        return len(self._encode(text))

    def complete(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        model, tokenizer = self._loaded
        live = []
        for index, request in enumerate(requests):
            text = chat_text(tokenizer, request.system, request.prompt)
            # A model that opens its reply by thinking must not have words put in its mouth.
            if text.rstrip().endswith("<think>"):
                request = Request(request.system, request.prompt, request.seed)
            tokens = self._encode(text + request.prefill)
            generator = torch.Generator().manual_seed(request.seed)
            live.append(_Sample(index, request, tokens, len(tokens), generator))
        model.set_trunk(commonprefix([sample.tokens[:-1] for sample in live]))
        with progress("sampling", unit=" tokens", leave=False) as bar:
            while live:
                bar.update(self._step(live))
                for sample in live:
                    n_tokens = len(sample.tokens) - sample.n_prompt
                    if sample.done or n_tokens >= self.settings.max_tokens:
                        reply = Reply(
                            self._text(sample), sample.n_prompt, n_tokens, not sample.done
                        )
                        sample.done = True
                        yield sample.index, reply
                live = [sample for sample in live if not sample.done]

    def _step(self, live: list[_Sample]) -> int:
        """One forward pass. A guess is kept only if sampling draws it anyway, so nothing changes
        but the speed."""
        model, n_drawn = self._loaded[0], 0
        room = min(_MAX_DRAFT, max(0, _TOKENS_PER_STEP // len(live) - 1))
        drafts = [_draft(sample.tokens, room) for sample in live]
        steps = [
            (s.branch, s.tokens[len(model.trunk) + len(s.branch.slots) :] + draft, len(draft) + 1)
            for s, draft in zip(live, drafts, strict=True)
        ]
        for sample, draft, rows in zip(live, drafts, model.extend(steps), strict=True):
            for logits, guess in zip(rows, [*draft, None], strict=True):
                expected = [*sample.tokens, guess]
                self._draw(sample, logits)
                n_drawn += 1
                full = len(sample.tokens) - sample.n_prompt >= self.settings.max_tokens
                if sample.done or full or sample.tokens != expected:
                    break
            del sample.branch.slots[len(sample.tokens) - 1 - len(model.trunk) :]
        return n_drawn

    def _draw(self, sample: _Sample, logits: Tensor) -> None:
        """Adds a token that the guide accepts. Trying another costs no forward pass."""
        position, guide = len(sample.tokens), sample.request.guide
        sample.line_start = sample.line_start or (position, logits)
        remaining, verdict = logits.clone(), "redo_token"
        for _ in range(_MAX_TOKEN_REDOS):
            token = _sample_token(remaining, self.settings.temperature, sample.generator)
            sample.tokens[position:] = [token]
            verdict = guide(self._text(sample)) if guide else "continue"
            if verdict != "redo_token":
                break
            remaining[token] = -torch.inf
        if verdict.startswith("redo") and sample.n_redos < _MAX_LINE_REDOS:
            sample.n_redos += 1
            start, first_logits = sample.line_start
            del sample.tokens[start:]
            self._draw(sample, first_logits)
        else:
            sample.done = verdict != "continue" or token in self._end_tokens
            if "\n" in self._loaded[1].decode([token]):
                sample.line_start = (position, logits)

    @cached_property
    def _end_tokens(self) -> set[int]:
        model, tokenizer = self._loaded
        listed = model.model.generation_config.eos_token_id
        return {tokenizer.eos_token_id, *(listed if isinstance(listed, list) else [listed])}

    def _text(self, sample: _Sample) -> str:
        # Decoded after the prompt's last token, since some tokenizers drop a leading space.
        last, whole = (
            self._loaded[1].decode(
                sample.tokens[sample.n_prompt - 1 : end], skip_special_tokens=True
            )
            for end in (sample.n_prompt, None)
        )
        return str(sample.request.prefill + whole[len(last) :])

    def _encode(self, text: str) -> list[int]:
        return list(self._loaded[1].encode(text, add_special_tokens=False))


def _sample_token(logits: Tensor, temperature: float, generator: torch.Generator) -> int:
    if temperature == 0:
        return int(logits.argmax())
    weights = ((logits - logits.max()) / temperature).exp()
    likely = (weights >= _MIN_P).nonzero()[:, 0]
    cumulative = weights[likely].cumsum(0)
    draw = torch.rand((), generator=generator) * cumulative[-1]
    return int(likely[torch.searchsorted(cumulative, draw)])


def _draft(tokens: list[int], size: int) -> list[int]:
    """What followed the last three tokens when they last appeared: replies copy a lot of code."""
    if size:
        for start in range(len(tokens) - 4, -1, -1):
            if tokens[start : start + 3] == tokens[-3:]:
                return tokens[start + 3 : start + 3 + size]
    return []
