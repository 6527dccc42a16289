"""Reads a causal model's states and next-token probabilities for many texts."""

from collections.abc import Sequence
from os.path import commonprefix
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from cogsmith.console import progress
from cogsmith.errors import CogsmithError
from cogsmith.llm.branching import Branch, BranchingModel
from cogsmith.llm.loading import load_causal_model

_TOKENS_PER_PASS = 600


class Reader:
    def __init__(self, name: str, device_map: str = "auto") -> None:
        model, self.tokenizer = load_causal_model(name, device_map)
        self.model = BranchingModel(model)
        self.context = int(model.config.max_position_embeddings)

    @torch.inference_mode()
    def next_token_log_probabilities(
        self, tokens: list[int], positions: list[int]
    ) -> NDArray[np.float64]:
        """For each position, the distribution of its token given those before: (positions, V)."""
        model = self.model.model
        inputs, before = (torch.tensor(x, device=model.device) for x in ([tokens], positions))
        logits = model(inputs, logits_to_keep=before - 1, use_cache=False).logits[0]
        return np.asarray(logits.float().log_softmax(1).cpu().numpy(), float)

    def token_log_probabilities(self, text: str) -> NDArray[np.float64]:
        """Of each token but the first, as far as the context goes."""
        tokens = list(self.tokenizer.encode(text))[: self.context]
        rows = self.next_token_log_probabilities(tokens, list(range(1, len(tokens))))
        return np.asarray(rows[np.arange(len(rows)), tokens[1:]])

    def embed(self, texts: Sequence[str], add_special_tokens: bool = True) -> NDArray[np.float32]:
        """The final state at each text's last token. Sorted texts share their beginnings."""
        distinct, rows = np.unique(np.array(texts), return_inverse=True)
        encoded = self.tokenizer(distinct.tolist(), add_special_tokens=add_special_tokens).input_ids
        if (longest := max(map(len, encoded))) > self.context:
            raise CogsmithError(
                f"A text takes {longest} tokens, and the LLM's context holds {self.context}."
            )
        trunk = commonprefix([tokens[:-1] for tokens in encoded])
        per_pass = max(
            1, _TOKENS_PER_PASS * len(encoded) // sum(len(t) - len(trunk) for t in encoded)
        )
        states = []
        for first in progress("reading", range(0, len(encoded), per_pass), leave=False):
            self.model.set_trunk(trunk)
            steps = [(Branch(), t[len(trunk) :], 1) for t in encoded[first : first + per_pass]]
            states += self.model.extend(steps, hidden=True)
        return torch.cat(states).numpy()[rows]

    @torch.inference_mode()
    def log_probabilities(self, states: NDArray[Any], words: Sequence[str]) -> NDArray[np.float64]:
        """Of each word's first token, with or without a space before it, among these alone."""
        spellings = [
            sorted(
                {self.tokenizer.encode(s + word, add_special_tokens=False)[0] for s in ("", " ")}
            )
            for word in words
        ]
        model, parts = self.model.model, []
        for chunk in torch.from_numpy(states).split(256):
            logits = model.get_output_embeddings()(chunk.to(model.device, model.dtype)).float()
            parts.append(torch.stack([logits[:, ids].logsumexp(1) for ids in spellings], 1).cpu())
        return torch.cat(parts).log_softmax(1).double().numpy()

    def continue_greedily(self, texts: Sequence[str], n_tokens: int, batch: int = 32) -> list[str]:
        encoded = self.tokenizer(list(texts), add_special_tokens=False).input_ids
        trunk, written = commonprefix([tokens[:-1] for tokens in encoded]), []
        for first in progress("answering", range(0, len(encoded), batch), leave=False):
            self.model.set_trunk(trunk)
            steps = [
                (Branch(), tokens[len(trunk) :], 1) for tokens in encoded[first : first + batch]
            ]
            answers: list[list[int]] = [[] for _ in steps]
            for _ in range(n_tokens):
                for answer, logits in zip(answers, self.model.extend(steps), strict=True):
                    answer.append(int(logits.argmax()))
                steps = [
                    (step[0], answer[-1:], 1) for step, answer in zip(steps, answers, strict=True)
                ]
            written += self.tokenizer.batch_decode(answers, skip_special_tokens=True)
        return written
