"""Arithmetic-GPT's embeddings of choice problems."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from cogsmith.arithmetic.embeddings import embed
from cogsmith.arithmetic.gpt import GPT
from cogsmith.choice.evaluation import ProbeSettings, layer_features
from cogsmith.choice.expressions import write_expressions
from cogsmith.choice.probe import fit_probe
from cogsmith.choice.problems import Problem, problems_in
from cogsmith.choice.scoring import Features, Learner


def probe_baseline(model: GPT, settings: ProbeSettings) -> tuple[Learner, Features]:
    """The probe on this network, in the form that the other baselines have."""
    return (
        lambda features, targets: fit_probe(features, targets, settings.penalty).predict,
        lambda table: layer_features(embed_problems(model, problems_in(table))[0], settings.layers),
    )


def embed_problems(model: GPT, problems: Sequence[Problem]) -> tuple[NDArray[Any], list[str]]:
    """(problems, [A, B, A - B], layers, hidden), and notes on what was changed to fit the model."""
    expressions, notes = write_expressions(problems, model.settings.context)
    embeddings = embed(model, expressions)
    return embeddings.reshape(len(problems), 3, *embeddings.shape[1:]), notes
