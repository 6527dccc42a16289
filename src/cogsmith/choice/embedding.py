"""Arithmetic-GPT's embeddings of choice problems."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from cogsmith.arithmetic.embeddings import embed
from cogsmith.arithmetic.gpt import GPT
from cogsmith.choice.expressions import write_expressions
from cogsmith.choice.problems import Problem


def embed_problems(model: GPT, problems: Sequence[Problem]) -> tuple[NDArray[Any], list[str]]:
    """(problems, [A, B, A - B], layers, hidden), and notes on what was changed to fit the model."""
    expressions, notes = write_expressions(problems, model.settings.context)
    embeddings = embed(model, expressions)
    return embeddings.reshape(len(problems), 3, *embeddings.shape[1:]), notes
