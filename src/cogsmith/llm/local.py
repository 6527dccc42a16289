"""A Hugging Face model on this machine: batched sampling that follows a guide token by token."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from os.path import commonprefix

import torch
from torch import Tensor

from cogsmith.console import progress
from cogsmith.llm.chat import THINKING_ENDS, chat_text, conversation, opens_thinking
from cogsmith.llm.decoder import Branch, BranchingModel
from cogsmith.llm.interface import LLMSettings, Reply, Request
from cogsmith.llm.loader import Loaded, load_causal_model
from cogsmith.llm.plan import Plan, plan_for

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
    limit: int  # of the reply's tokens
    thinks: bool  # its reply begins inside its reasoning
    generator: torch.Generator
    branch: Branch = field(default_factory=Branch)
    # Where the current line began, and the logits from which its first token was drawn.
    line_start: tuple[int, Tensor] | None = None
    n_redos: int = 0
    done: bool = False

    @property
    def room(self) -> int:
        return self.limit - (len(self.tokens) - self.n_prompt)

    @property
    def has_ended(self) -> bool:
        return self.done or self.room <= 0


class LocalLLM:
    def __init__(self, settings: LLMSettings) -> None:
        self.settings = settings

    @cached_property
    def plan(self) -> Plan:
        return plan_for(self.settings)

    @cached_property
    def _loaded(self) -> Loaded:
        return load_causal_model(self.settings, self.plan)

    @cached_property
    def _branching(self) -> BranchingModel:
        return BranchingModel(self._loaded.model, self.plan.device)

    def context(self) -> int:
        return min(self.plan.context, self.settings.context or self.plan.context)

    def count_tokens(self, text: str) -> int:
        return len(self._encode(text))

    def complete(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        live = []
        for index, request in enumerate(requests):
            if (sample := self._begun(index, request)).room > 0:
                live.append(sample)
            else:
                error = f"the prompt fills the model's `context` of {self.context():,} tokens"
                yield index, Reply("", 0, 0, error=error)
        if live and self.plan.branches:
            self._branching.set_trunk(commonprefix([sample.tokens[:-1] for sample in live]))
        with progress("sampling", unit=" tokens", leave=False) as bar:
            while live:
                bar.update(self._step(live) if self.plan.branches else self._generate(live[0]))
                yield from ((x.index, self._reply(x)) for x in live if x.has_ended)
                live = [sample for sample in live if not sample.has_ended]

    def _begun(self, index: int, request: Request) -> _Sample:
        tokenizer = self._loaded.tokenizer
        text = conversation(tokenizer, request.system, request.prompt)
        # A model that opens its reply by thinking does so, unless the prefill is all that counts.
        thinks = opens_thinking(text) and not request.needs_prefill
        if thinks:
            request = replace(request, prefill="", guide=None, certain="")
        elif request.prefill:
            text = chat_text(tokenizer, request.system, request.prompt)
        tokens = self._encode(text + request.prefill)
        # Where ":\n" is one token, a model that has read ":" will never write "\n".
        joined = self._encode(text + request.prefill + request.certain)
        if joined[: len(tokens)] != tokens:
            tokens = joined
            request = replace(request, prefill=request.prefill + request.certain)
        limit = min(self.settings.reply_limit(self.context()), self.context() - len(tokens))
        generator = torch.Generator().manual_seed(request.seed)
        return _Sample(index, request, tokens, len(tokens), limit, thinks, generator)

    def _reply(self, sample: _Sample) -> Reply:
        reasoning, text = "", self._text(sample)
        if sample.thinks:
            reasoning, _, text = text.partition(THINKING_ENDS)
        sent = {
            "temperature": self.settings.temperature,
            "max_tokens": sample.limit,
            "prefill": sample.request.prefill,
            "precision": self.plan.precision,
        }
        n_tokens = len(sample.tokens) - sample.n_prompt
        return Reply(text, sample.n_prompt, n_tokens, not sample.done, reasoning, sent=sent)

    def _generate(self, sample: _Sample) -> int:
        """Goes on until the reply ends, or a line is begun again."""
        n_drawn = 0

        def choose(logits: Tensor) -> int | None:
            nonlocal n_drawn
            before = list(sample.tokens)
            self._draw(sample, logits)
            n_drawn += 1
            goes_on = sample.tokens[:-1] == before and not sample.has_ended
            return sample.tokens[-1] if goes_on else None

        self._loaded.generate(sample.tokens, sample.room, choose)
        return n_drawn

    def _step(self, live: list[_Sample]) -> int:
        """One forward pass. A guess is kept only if sampling draws it anyway, so nothing changes
        but the speed."""
        model = self._branching
        n_drawn = 0
        room = min(_MAX_DRAFT, max(0, _TOKENS_PER_STEP // len(live) - 1))
        drafts = [_draft(sample.tokens, min(room, sample.room - 1)) for sample in live]
        steps = [
            (s.branch, s.tokens[len(model.trunk) + len(s.branch.slots) :] + draft, len(draft) + 1)
            for s, draft in zip(live, drafts, strict=True)
        ]
        for sample, draft, rows in zip(live, drafts, model.extend(steps), strict=True):
            for logits, guess in zip(rows, [*draft, None], strict=True):
                expected = [*sample.tokens, guess]
                self._draw(sample, self._loaded.checked(logits))
                n_drawn += 1
                if sample.has_ended or sample.tokens != expected:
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
            sample.done = verdict != "continue" or token in self._loaded.end_tokens
            if "\n" in self._loaded.tokenizer.decode([token]):
                sample.line_start = (position, logits)

    def _text(self, sample: _Sample) -> str:
        # Decoded after the prompt's last token, since some tokenizers drop a leading space.
        tokens, decode = sample.tokens[sample.n_prompt - 1 :], self._loaded.tokenizer.decode
        last, whole = (decode(part, skip_special_tokens=True) for part in (tokens[:1], tokens))
        return str(sample.request.prefill + whole[len(last) :])

    def _encode(self, text: str) -> list[int]:
        return list(self._loaded.tokenizer.encode(text, add_special_tokens=False))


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
