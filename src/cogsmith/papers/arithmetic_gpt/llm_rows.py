"""An off-the-shelf LLM's three rows, its arithmetic and its implicit functions."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cogsmith.data.problems import Option, Problem, problems_in
from cogsmith.fits.cross_validation import FoldSettings, Row, learner_row
from cogsmith.llm.chat import chat_text
from cogsmith.llm.reader import Reader
from cogsmith.papers.arithmetic_gpt import inspection
from cogsmith.papers.arithmetic_gpt.expressions import write_expressions
from cogsmith.papers.arithmetic_gpt.implicit import as_json, implicit_functions
from cogsmith.papers.arithmetic_gpt.network.settings import EquationSettings
from cogsmith.papers.arithmetic_gpt.probe import Penalty, regression_row
from cogsmith.tasks.layout import Floats

_CHOOSING = "You are in a study of decisions about money. Pick one option, and answer only A or B."
_CALCULATING = "Work out the sum. Answer with the number only."
_ANSWER_TOKENS = 6  # enough for the integer part
_ANY_LENGTH = 10**6


def _describe(problem: Problem) -> str:
    return f"A: {_in_words(problem.a, problem)}. B: {_in_words(problem.b, problem)}. Your choice:"


def _in_words(option: Option, problem: Problem) -> str:
    amounts = [f"{'lose' if x < 0 else 'win'} ${abs(x):.10g}" for x in option.outcomes]
    if option.ambiguous:
        text = f"{' or '.join(amounts)}, with unknown chances"
    elif len(amounts) == 1:
        text = amounts[0] if problem.delayed else f"{amounts[0]} for sure"
    else:
        pairs = zip(amounts, option.probabilities, strict=True)
        text = ", ".join(f"{100 * p:.3g}% to {amount}" for amount, p in pairs)
    if option.delay:
        return f"{text} in {option.delay:g} {problem.unit}{'s' * (option.delay != 1)}"
    return f"{text} now" if problem.delayed else text


def reader_rows(
    reader: Reader, table: pd.DataFrame, folds: FoldSettings, penalty: Penalty
) -> Iterator[Row]:
    problems = problems_in(table)
    texts = [chat_text(reader.tokenizer, _CHOOSING, _describe(p)).rstrip(" ") for p in problems]
    if not reader.tokenizer.chat_template:  # a base model answers on the same line
        texts = [text.rstrip() for text in texts]
    states, log_chances = reader.embed_and_answer(texts, ["A", "B"])
    chance_of_b = np.exp(log_chances[:, 1:])
    yield learner_row("text choices", lambda *_: np.ravel, chance_of_b, table, folds)
    yield regression_row("text embeddings", states.astype(float), table, folds, penalty)
    sums = reader.embed(write_expressions(problems, _ANY_LENGTH)[0]).reshape(len(problems), -1)
    yield regression_row("arithmetic embeddings", sums.astype(float), table, folds, penalty)


def inspect_reader(reader: Reader, settings: EquationSettings, count: int) -> dict[str, Any]:
    arithmetic = {}
    for name in inspection.TEST_SETS:
        tokens = inspection.fresh_equations(settings, name, count)
        correct = integer_part_correct(reader, *inspection.questions_and_answers(tokens))
        arithmetic[name] = {"integer_correct": inspection.mean_and_se(correct)}
    functions = as_json(implicit_functions(reader.embed))
    return {"equations": count, "arithmetic": arithmetic, "functions": functions}


def integer_part_correct(reader: Reader, questions: list[str], truths: Floats) -> NDArray[np.bool_]:
    """Whether the first number of the greedy answer has the true one's integer part."""
    chat = bool(reader.tokenizer.chat_template)
    prompts = [chat_text(reader.tokenizer, _CALCULATING, q) if chat else q for q in questions]
    answers = reader.continue_greedily(prompts, _ANSWER_TOKENS)
    found = [re.search(r"-?\d+", answer) for answer in answers]
    return np.asarray(np.array([int(m[0]) if m else np.nan for m in found]) == np.trunc(truths))
