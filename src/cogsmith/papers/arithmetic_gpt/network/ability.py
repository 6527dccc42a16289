"""How well a model does the arithmetic itself, on fresh equations (the paper's Table A5)."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from cogsmith.papers.arithmetic_gpt.network import tokenizer as tok
from cogsmith.papers.arithmetic_gpt.network.batches import Batcher, token_losses
from cogsmith.papers.arithmetic_gpt.network.equations import Tokens, generate, question_lengths
from cogsmith.papers.arithmetic_gpt.network.gpt import GPT
from cogsmith.papers.arithmetic_gpt.network.settings import EquationSettings

TEST_SETS = ("uniform", "ecological")
_BATCH = 256
_FRESH_SEED = 1_000_003


@dataclass(frozen=True)
class Ability:
    answer_probability: NDArray[np.float64]  # of the whole answer, from its sign to <END>
    token_probability: NDArray[np.float64]  # the mean over the answer's tokens, given the true ones
    errors: NDArray[np.float64]  # greedy answer minus the true one; NaN if it is not a number
    integer_correct: NDArray[np.bool_]


def fresh_equations(settings: EquationSettings, name: str, count: int) -> Tokens:
    """The paper's two-term form, from another seed, and with no <AMB>, which has no true answer."""
    form = {"terms": (2,), "gamble_share": 0, "ambiguous_share": 0}
    return generate(
        settings.variant(name).changed(count=count, seed=settings.seed + _FRESH_SEED, **form)
    )


def questions_and_answers(tokens: Tokens) -> tuple[list[str], NDArray[np.float64]]:
    sides = [tok.decode(row).removesuffix("<END>").split("=") for row in tokens]
    return [f"{left}=" for left, _ in sides], np.array([float(right) for _, right in sides])


@torch.inference_mode()
def measure_ability(model: GPT, tokens: Tokens) -> Ability:
    batcher = Batcher(tokens, _BATCH, model.eval().tokens.weight.device)
    whole, by_token = np.empty(len(tokens)), np.empty(len(tokens))
    for rows in batcher.split(np.arange(len(tokens))):
        losses, scored = token_losses(model, batcher.batch(rows), answer_only=True)
        whole[rows] = (-losses.sum(1)).exp().cpu().numpy()
        by_token[rows] = (((-losses).exp() * scored).sum(1) / scored.sum(1)).cpu().numpy()
    answers, truths = _greedy_answers(model, tokens), questions_and_answers(tokens)[1]
    return Ability(whole, by_token, answers - truths, np.trunc(answers) == np.trunc(truths))


def _greedy_answers(model: GPT, tokens: Tokens) -> NDArray[np.float64]:
    answers, lengths = np.full(len(tokens), np.nan), question_lengths(tokens)
    for length in np.unique(lengths).tolist():
        rows = np.flatnonzero(lengths == length)
        for chunk in np.array_split(rows, -(-len(rows) // _BATCH)):
            written = torch.tensor(tokens[chunk, :length], device=model.tokens.weight.device).long()
            while written.shape[1] <= min(length + 5, model.settings.context):
                written = torch.cat([written, model(written, written.shape[1] - 1).argmax(-1)], 1)
            for row, answer in zip(chunk, written[:, length:].tolist(), strict=True):
                with suppress(ValueError):
                    answers[row] = float(tok.decode(answer).partition("<END>")[0])
    return answers
