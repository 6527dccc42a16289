"""Reads a causal model's states and next-token probabilities for many texts."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from inspect import signature
from os.path import commonprefix
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from cogsmith.console import progress, say
from cogsmith.errors import CogsmithError
from cogsmith.llm.decoder import Branch, BranchingModel
from cogsmith.llm.interface import LLMSettings, LLMUnavailable
from cogsmith.llm.loader import load_causal_model
from cogsmith.llm.plan import Plan, memory_warning, plan_for

_TOKENS_PER_PASS = 600
_TEXTS_PER_BATCH = 32


def plan_for_reading(settings: LLMSettings) -> Plan:
    """In float32 where it fits. Texts that differ only in a number have states and logits so
    close that half precision's rounding can be half as large as their differences."""
    plan = plan_for(settings)
    if plan.dtype == torch.float32:
        return plan
    if settings.precision == "auto" and plan.gigabytes is not None:
        exact = replace(plan, dtype=torch.float32, gigabytes=2 * plan.gigabytes)
        with suppress(LLMUnavailable):
            is_tight = memory_warning(exact)
            # What overflows a GPU would run from the host's memory, for days.
            if not (is_tight and plan.device.type == "cuda"):
                return exact
    say(
        f"{plan.name} is read in {plan.precision}. With the memory for it, `precision: float32` "
        "gives finer embeddings and probabilities."
    )
    return plan


class Reader:
    def __init__(self, settings: LLMSettings) -> None:
        plan = plan_for_reading(settings)
        self._loaded = load_causal_model(settings, plan)
        self._branching = BranchingModel(self._loaded.model, plan.device) if plan.branches else None
        self.tokenizer = self._loaded.tokenizer
        self.context = plan.context

    def next_token_log_probabilities(
        self, tokens: list[int], positions: list[int]
    ) -> NDArray[np.float64]:
        """For each position, the distribution of its token given those before: (positions, V)."""
        _, logits = self._plain_pass(tokens, [position - 1 for position in positions])
        return np.asarray(self._loaded.checked(logits).log_softmax(1).numpy(), float)

    def token_log_probabilities(self, text: str) -> NDArray[np.float64]:
        """Of each token but the first, as far as the context goes."""
        tokens = list(self.tokenizer.encode(text))[: self.context]
        rows = self.next_token_log_probabilities(tokens, list(range(1, len(tokens))))
        return np.asarray(rows[np.arange(len(rows)), tokens[1:]])

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """The final state at each text's last token."""
        distinct, rows = np.unique(np.array(texts), return_inverse=True)
        passes = self._read(self.tokenizer(distinct.tolist()).input_ids)
        return torch.cat([states for states, _ in passes]).numpy()[rows]

    def embed_and_answer(
        self, chats: Sequence[str], words: Sequence[str]
    ) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
        """Also the log probability, among these alone, of each word's first token, with or without
        a space before it. The texts have their special tokens already."""
        encode = partial(self.tokenizer.encode, add_special_tokens=False)
        spellings = [sorted({encode(word)[0], encode(f" {word}")[0]}) for word in words]
        distinct, rows = np.unique(np.array(chats), return_inverse=True)
        encoded = self.tokenizer(distinct.tolist(), add_special_tokens=False).input_ids
        states, answers = [], []
        for new_states, logits in self._read(encoded):
            states.append(new_states)
            answers.append(torch.stack([logits[:, ids].logsumexp(1) for ids in spellings], 1))
        logs = torch.cat(answers).log_softmax(1).double()
        return torch.cat(states).numpy()[rows], logs.numpy()[rows]

    def continue_greedily(self, texts: Sequence[str], n_tokens: int) -> list[str]:
        encoded = self.tokenizer(list(texts), add_special_tokens=False).input_ids
        trunk = commonprefix([tokens[:-1] for tokens in encoded])
        answers: list[list[int]] = []
        for first in progress("answering", range(0, len(encoded), _TEXTS_PER_BATCH), leave=False):
            batch = encoded[first : first + _TEXTS_PER_BATCH]
            if self._branching:
                answers += self._branch_greedily(self._branching, trunk, batch, n_tokens)
            else:
                answers += [self._generate_greedily(tokens, n_tokens) for tokens in batch]
        return list(self.tokenizer.batch_decode(answers, skip_special_tokens=True))

    def _read(self, encoded: list[list[int]]) -> Iterator[tuple[Tensor, Tensor]]:
        """States and logits, a pass at a time. Sorted texts share their beginnings."""
        if (longest := max(map(len, encoded))) > self.context:
            raise CogsmithError(
                f"A text takes {longest} tokens, and the LLM's context holds {self.context}."
            )
        trunk = commonprefix([tokens[:-1] for tokens in encoded])
        n_new = sum(len(tokens) - len(trunk) for tokens in encoded)
        per_pass = max(1, _TOKENS_PER_PASS * len(encoded) // n_new) if self._branching else 1
        for first in progress("reading", range(0, len(encoded), per_pass), leave=False):
            if self._branching:
                self._branching.set_trunk(trunk)
                endings = [tokens[len(trunk) :] for tokens in encoded[first : first + per_pass]]
                states, logits = self._branching.read(endings)
            else:
                last = [len(encoded[first]) - 1]
                outputs, logits = self._plain_pass(encoded[first], last, output_hidden_states=True)
                states = outputs.hidden_states[-1][0, last].float().cpu()
            yield states, self._loaded.checked(logits)

    @torch.inference_mode()
    def _plain_pass(
        self, tokens: list[int], positions: list[int], **options: Any
    ) -> tuple[Any, Tensor]:
        model, device = self._loaded.model, self._loaded.plan.device
        inputs, kept = torch.tensor([tokens], device=device), torch.tensor(positions, device=device)
        # A family that does not know this argument would ignore it, without an error.
        if can_select := "logits_to_keep" in signature(model.forward).parameters:
            options["logits_to_keep"] = kept
        outputs = model(inputs, use_cache=False, **options)
        logits = outputs.logits[0] if can_select else outputs.logits[0, kept]
        return outputs, logits.float().cpu()

    def _branch_greedily(
        self, model: BranchingModel, trunk: Sequence[int], batch: list[list[int]], n_tokens: int
    ) -> list[list[int]]:
        model.set_trunk(trunk)
        steps = [(Branch(), tokens[len(trunk) :], 1) for tokens in batch]
        answers: list[list[int]] = [[] for _ in steps]
        for _ in range(n_tokens):
            for answer, logits in zip(answers, model.extend(steps), strict=True):
                answer.append(int(self._loaded.checked(logits).argmax()))
            steps = [(step[0], answer[-1:], 1) for step, answer in zip(steps, answers, strict=True)]
        return answers

    def _generate_greedily(self, tokens: list[int], n_tokens: int) -> list[int]:
        answer: list[int] = []

        def choose(logits: Tensor) -> int:
            answer.append(int(logits.argmax()))
            return answer[-1]

        self._loaded.generate(tokens, n_tokens, choose)
        return answer
