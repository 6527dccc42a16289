"""Looks inside a network: its arithmetic, and its implicit functions by every method."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.stats import sem

from cogsmith.hardware import best_device
from cogsmith.papers.arithmetic_gpt.implicit import (
    ONE_TERM,
    WORDINGS,
    as_json,
    implicit_functions,
    mds_name,
    read_out_functions,
)
from cogsmith.papers.arithmetic_gpt.network import tokenizer as tok
from cogsmith.papers.arithmetic_gpt.network.batches import Batcher, token_losses
from cogsmith.papers.arithmetic_gpt.network.equations import Tokens, generate, question_lengths
from cogsmith.papers.arithmetic_gpt.network.gpt import GPT, embed
from cogsmith.papers.arithmetic_gpt.network.prefixes import prefixes_of
from cogsmith.papers.arithmetic_gpt.network.settings import EquationSettings
from cogsmith.papers.arithmetic_gpt.network.weights import load_checkpoint
from cogsmith.tasks.layout import Floats

TEST_SETS = ("uniform", "ecological")
_BATCH = 256
_FRESH_SEED = 1_000_003
_READ_OUT_EQUATIONS = 5000  # a fifth of them test it


def inspect_network(path: Path, settings: EquationSettings, count: int) -> dict[str, Any]:
    """A checkpoint's arithmetic, and its functions beside those of the weights it began with."""
    checkpoint = load_checkpoint(path)
    model = checkpoint.model.to(best_device())
    untrained = GPT(model.settings, checkpoint.about["training"]["seed"]).to(best_device())
    record = arithmetic_of(model, settings, count) | functions_of(model, settings)
    return record | {
        "functions": record["methods"][mds_name(ONE_TERM)],
        "untrained": functions_of(untrained, settings),
        "history": checkpoint.about["history"],
    }


def arithmetic_of(model: GPT, settings: EquationSettings, count: int) -> dict[str, Any]:
    """The paper's Table A5. By test set: each measure's mean and SE under `arithmetic`, and under
    `errors` each greedy answer that is a number, minus the true one."""
    arithmetic, errors = {}, {}
    for name in TEST_SETS:
        tokens = fresh_equations(settings, name, count)
        answers, truths = _greedy_answers(model, tokens), questions_and_answers(tokens)[1]
        misses = answers - truths
        errors[name] = misses[np.isfinite(misses)].round(2).tolist()
        measures = answer_probabilities(model, tokens)
        measures["integer_correct"] = np.trunc(answers) == np.trunc(truths)
        arithmetic[name] = {measure: mean_and_se(values) for measure, values in measures.items()}
    return {"equations": count, "arithmetic": arithmetic, "errors": errors}


def fresh_equations(settings: EquationSettings, name: str, count: int) -> Tokens:
    """The paper's two-term form, from another seed, and with no <AMB>, which has no true answer."""
    form = {"terms": (2,), "gamble_share": 0, "ambiguous_share": 0}
    return generate(
        settings.variant(name).changed(count=count, seed=settings.seed + _FRESH_SEED, **form)
    )


def questions_and_answers(tokens: Tokens) -> tuple[list[str], Floats]:
    sides = [tok.decode(row).removesuffix("<END>").split("=") for row in tokens]
    return [f"{left}=" for left, _ in sides], np.array([float(right) for _, right in sides])


@torch.inference_mode()
def answer_probabilities(model: GPT, tokens: Tokens) -> dict[str, NDArray[Any]]:
    """Of the whole answer, from its sign to <END>; and its tokens' mean, given the true ones."""
    batcher = Batcher(tokens, _BATCH, model.eval().device)
    whole, by_token = np.empty(len(tokens)), np.empty(len(tokens))
    for rows in batcher.split(np.arange(len(tokens))):
        losses, scored = token_losses(model, batcher.batch(rows), answer_only=True)
        whole[rows] = (-losses.sum(1)).exp().cpu().numpy()
        by_token[rows] = (((-losses).exp() * scored).sum(1) / scored.sum(1)).cpu().numpy()
    return {"answer_probability": whole, "token_probability": by_token}


@torch.inference_mode()
def _greedy_answers(model: GPT, tokens: Tokens) -> Floats:
    model.eval()
    answers, lengths = np.full(len(tokens), np.nan), question_lengths(tokens)
    for length in np.unique(lengths).tolist():
        rows = np.flatnonzero(lengths == length)
        for chunk in np.array_split(rows, -(-len(rows) // _BATCH)):
            written = torch.tensor(tokens[chunk, :length], device=model.device).long()
            while written.shape[1] <= min(length + 5, model.settings.context):
                is_last = torch.zeros_like(written, dtype=torch.bool)
                is_last[:, -1] = True
                prefixes = prefixes_of(written, is_last)
                likeliest = model(prefixes).argmax(dim=1)[prefixes.read.states[:, -1:]]
                written = torch.cat([written, likeliest], dim=1)
            for row, answer in zip(chunk, written[:, length:].tolist(), strict=True):
                with suppress(ValueError):
                    answers[row] = float(tok.decode(answer).partition("<END>")[0])
    return answers


def mean_and_se(values: NDArray[Any]) -> list[float]:
    return [float(np.mean(values)), float(sem(values.astype(float)))]


def functions_of(model: GPT, settings: EquationSettings) -> dict[str, Any]:
    """Each method's three curves under `methods`, and how well the read-out does the sums."""

    def final_layer(texts: Sequence[str]) -> NDArray[Any]:
        return embed(model, texts)[:, -1]

    methods = {mds_name(wording): implicit_functions(final_layer, wording) for wording in WORDINGS}
    read_out, r2 = fit_read_out(lambda x: embed(model, x).reshape(len(x), -1), settings)
    methods["read-out"] = read_out_functions(read_out)
    return {"methods": {name: as_json(x) for name, x in methods.items()}, "read_out_r2": r2}


def fit_read_out(
    states_of: Callable[[Sequence[str]], NDArray[Any]], settings: EquationSettings
) -> tuple[Callable[[Sequence[str]], Floats], float]:
    """A ridge regression of the true answer on the states, from fresh ecological equations and no
    human data. Also its R² on further equations."""
    from sklearn.linear_model import RidgeCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    tokens = fresh_equations(settings, "ecological", _READ_OUT_EQUATIONS)
    questions, answers = questions_and_answers(tokens)
    states, n_held = states_of(questions).astype(float), len(answers) // 5
    ridge = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-2, 5, 15)))
    ridge.fit(states[n_held:], answers[n_held:])
    r2 = float(ridge.score(states[:n_held], answers[:n_held]))
    return lambda texts: ridge.predict(states_of(texts).astype(float)), r2
