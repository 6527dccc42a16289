"""Looks inside a network: its arithmetic, and its implicit functions by every method."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.stats import sem

from cogsmith.papers.arithmetic_gpt.implicit import (
    WORDINGS,
    Curve,
    implicit_functions,
    mds_name,
    read_out_functions,
)
from cogsmith.papers.arithmetic_gpt.network import tokenizer as tok
from cogsmith.papers.arithmetic_gpt.network.batches import Batcher, token_losses
from cogsmith.papers.arithmetic_gpt.network.equations import Tokens, generate, question_lengths
from cogsmith.papers.arithmetic_gpt.network.gpt import GPT, embed
from cogsmith.papers.arithmetic_gpt.network.settings import EquationSettings
from cogsmith.tasks.layout import Floats

READ_OUT = "read-out"
_READ_OUT_EQUATIONS = 5000  # a fifth of them test it


def arithmetic_of(model: GPT, settings: EquationSettings, count: int) -> dict[str, Any]:
    """By test set: each measure's mean and SE under `arithmetic`, and the greedy `errors`."""
    arithmetic, errors = {}, {}
    for name in TEST_SETS:
        tokens = fresh_equations(settings, name, count)
        measures = vars(measure_ability(model, tokens)).copy()
        misses = measures.pop("errors")
        errors[name] = misses[np.isfinite(misses)].round(2).tolist()
        arithmetic[name] = {measure: mean_and_se(values) for measure, values in measures.items()}
    return {"equations": count, "arithmetic": arithmetic, "errors": errors}


def functions_of(model: GPT, settings: EquationSettings) -> dict[str, Any]:
    """Each method's three curves under `methods`, and how well the read-out does the sums."""

    def final_layer(texts: Sequence[str]) -> NDArray[Any]:
        return embed(model, texts)[:, -1]

    methods = {mds_name(wording): implicit_functions(final_layer, wording) for wording in WORDINGS}
    read_out, r2 = fit_read_out(lambda x: embed(model, x).reshape(len(x), -1), settings)
    methods[READ_OUT] = read_out_functions(read_out)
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


def as_json(curves: Mapping[str, Curve]) -> dict[str, Any]:
    return {name: curve.to_json() for name, curve in curves.items()}


def mean_and_se(values: NDArray[Any]) -> list[float]:
    return [float(np.mean(values)), float(sem(values.astype(float)))]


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
