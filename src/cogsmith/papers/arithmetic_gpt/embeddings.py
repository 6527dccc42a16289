"""Arithmetic-GPT's embeddings of choice problems, and the probes on them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cogsmith.data.problems import Problem, problems_in
from cogsmith.fits.cross_validation import Features, FoldSettings, Learner, Row
from cogsmith.papers.arithmetic_gpt.expressions import write_expressions, write_pairs
from cogsmith.papers.arithmetic_gpt.network.gpt import GPT, embed
from cogsmith.papers.arithmetic_gpt.probe import (
    ProbeSettings,
    layer_features,
    probe_learner,
    probe_rows,
)
from cogsmith.tasks.layout import Floats


class Probed(NamedTuple):
    rows: Iterator[Row]
    notes: list[str]  # on what was changed to fit the networks
    embeddings: list[NDArray[Any]]  # by each network


def probe_networks(
    models: Sequence[GPT], table: pd.DataFrame, settings: ProbeSettings, folds: FoldSettings
) -> Probed:
    """The networks differ only in their seed."""
    problems, networks = problems_in(table), []
    for model in models:
        embeddings, notes = embed_problems(model, problems, settings.pairs)
        networks.append(embeddings)
    return Probed(probe_rows(networks, table, settings, folds), notes, networks)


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
    swapped = [replace(problem, a=problem.b, b=problem.a) for problem in problems]
    backwards = embed(model, write_expressions(swapped, context)[0][2::3])
    more = np.stack([backwards, *_means_over_pairs(model, problems)], axis=1)
    return np.concatenate([embeddings, more], axis=1, dtype=np.float32), notes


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
