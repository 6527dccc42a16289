"""Looks inside a network: its arithmetic, and its implicit functions by every method."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import sem

from cogsmith.papers.arithmetic_gpt.implicit import (
    WORDINGS,
    Curve,
    implicit_functions,
    mds_name,
    read_out_functions,
)
from cogsmith.papers.arithmetic_gpt.network import ability
from cogsmith.papers.arithmetic_gpt.network.embeddings import embed
from cogsmith.papers.arithmetic_gpt.network.gpt import GPT
from cogsmith.papers.arithmetic_gpt.network.settings import EquationSettings
from cogsmith.tasks.layout import Floats

READ_OUT = "read-out"
_READ_OUT_EQUATIONS = 5000  # a fifth of them test it


def arithmetic_of(model: GPT, settings: EquationSettings, count: int) -> dict[str, Any]:
    """By test set: each measure's mean and SE under `arithmetic`, and the greedy `errors`."""
    arithmetic, errors = {}, {}
    for name in ability.TEST_SETS:
        tokens = ability.fresh_equations(settings, name, count)
        measures = vars(ability.measure_ability(model, tokens)).copy()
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

    tokens = ability.fresh_equations(settings, "ecological", _READ_OUT_EQUATIONS)
    questions, answers = ability.questions_and_answers(tokens)
    states, n_held = states_of(questions).astype(float), len(answers) // 5
    ridge = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-2, 5, 15)))
    ridge.fit(states[n_held:], answers[n_held:])
    r2 = float(ridge.score(states[:n_held], answers[:n_held]))
    return lambda texts: ridge.predict(states_of(texts).astype(float)), r2


def as_json(curves: Mapping[str, Curve]) -> dict[str, Any]:
    return {name: curve.to_json() for name, curve in curves.items()}


def mean_and_se(values: NDArray[Any]) -> list[float]:
    return [float(np.mean(values)), float(sem(values.astype(float)))]
