"""Arithmetic-GPT's embeddings of choice problems, and the probes on them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cogsmith.data.problems import Problem, problems_in
from cogsmith.fits.cross_validation import (
    Features,
    FoldSettings,
    Learner,
    Row,
    over_seeds,
    score_held_out,
)
from cogsmith.papers.arithmetic_gpt.expressions import write_expressions, write_pairs
from cogsmith.papers.arithmetic_gpt.network.gpt import GPT, embed
from cogsmith.papers.arithmetic_gpt.network.weights import Checkpoint
from cogsmith.papers.arithmetic_gpt.probe import (
    Candidate,
    ProbeSettings,
    adjusted_r2,
    best_of,
    by_best,
    cross_candidate,
    layer_features,
    probe_learner,
)
from cogsmith.tasks.layout import Floats

BEST_CHECKPOINT = "best checkpoint"


class Probed(NamedTuple):
    rows: list[Row]
    notes: list[str]  # on what was changed to fit the networks
    best: list[str]  # which of each network's candidates predicts these people best


def probe_networks(
    networks: Sequence[Checkpoint],
    table: pd.DataFrame,
    settings: ProbeSettings,
    folds: FoldSettings,
) -> Probed:
    """The networks differ only in their seed. The paper's probe always comes first. The last probe
    also chooses among snapshots, and its seeds' predictions are also pooled."""

    def row(name: str, predictions: list[Floats], in_sample: float | None = None) -> Row:
        scores = [score_held_out(predicted, table, folds) for predicted in predictions]
        return Row(name, over_seeds(scores), in_sample)

    problems, rows = problems_in(table), []
    for reading in dict.fromkeys([ProbeSettings(penalty=settings.penalty), settings]):
        finals, adjusted = [], []
        for network in networks:
            features, notes = probe_features(network.model, problems, reading)
            finals.append(cross_candidate(features, table, folds, settings.penalty))
            adjusted.append(adjusted_r2(features, table))
        known = [r2 for r2 in adjusted if r2 is not None]
        in_sample = float(np.mean(known)) if known else None
        rows.append(row(reading.name, [final.predicted for final in finals], in_sample))
    predictions, best = [], []
    for network, final in zip(networks, finals, strict=True):
        names, models = zip(*network.candidates.items(), strict=True)
        candidates = [final, *candidates_from(models[1:], table, settings, folds)]
        predictions.append(by_best(candidates, table, folds))
        best.append(names[best_of(candidates)])
    if any(network.snapshots for network in networks):
        rows.append(row(f"{rows[-1].name}, {BEST_CHECKPOINT}", predictions))
    if len(networks) > 1:
        name = f"{rows[-1].name}, {len(networks)} seeds pooled"
        rows.append(row(name, [np.mean(predictions, axis=0)]))
    return Probed(rows, notes, best)


def candidates_from(
    models: Iterable[GPT], table: pd.DataFrame, settings: ProbeSettings, folds: FoldSettings
) -> list[Candidate]:
    problems = problems_in(table)
    features = (probe_features(model, problems, settings)[0] for model in models)
    return [cross_candidate(x, table, folds, settings.penalty) for x in features]


def probe_baseline(model: GPT, settings: ProbeSettings) -> tuple[Learner, Features]:
    """The probe on this network, in the form that the other baselines have."""
    return (
        probe_learner(settings.penalty),
        lambda table: probe_features(model, problems_in(table), settings)[0],
    )


def probe_features(
    model: GPT, problems: Sequence[Problem], settings: ProbeSettings
) -> tuple[Floats, list[str]]:
    embeddings, notes = embed_problems(model, problems, settings.pairs)
    if settings.mirrored:
        swapped = embed_problems(model, _swapped(problems), settings.pairs)[0]
        # B and B - A would only repeat A and A - B, with the other sign.
        embeddings = np.delete(embeddings - swapped, [1, 3] if settings.pairs else [1], axis=1)
    return layer_features(embeddings, settings.layers), notes


def embed_problems(
    model: GPT, problems: Sequence[Problem], pairs: bool = False
) -> tuple[NDArray[Any], list[str]]:
    """(problems, sums, layers, hidden), and notes on what was changed to fit the model.

    The sums are A, B and A - B. With `pairs`, B - A and two means over pairs of outcomes follow.
    """
    context = model.settings.context
    expressions, notes = write_expressions(problems, context)
    embeddings = embed(model, expressions)
    embeddings = embeddings.reshape(len(problems), 3, *embeddings.shape[1:])
    if not pairs:
        return embeddings, notes
    backwards = embed(model, write_expressions(_swapped(problems), context)[0][2::3])
    more = np.stack([backwards, *_means_over_pairs(model, problems)], axis=1)
    return np.concatenate([embeddings, more], axis=1, dtype=np.float32), notes


def _swapped(problems: Sequence[Problem]) -> list[Problem]:
    return [replace(problem, a=problem.b, b=problem.a) for problem in problems]


def _means_over_pairs(model: GPT, problems: Sequence[Problem]) -> list[NDArray[Any]]:
    """One weighs the pairs by their probability, and the other weighs them alike."""
    written = [write_pairs(problem) for problem in problems]
    texts, chances = zip(*(pair for pairs in written for pair in pairs), strict=True)
    counts = np.array([len(pairs) for pairs in written])
    rows = np.repeat(np.arange(len(problems)), counts)
    distinct, columns = np.unique(texts, return_inverse=True)
    states = embed(model, distinct.tolist())
    means = [
        csr_array((weights, (rows, columns))) @ states.reshape(len(states), -1)
        for weights in (np.array(chances), 1 / counts[rows])
    ]
    return [mean.reshape(len(problems), *states.shape[1:]) for mean in means]
