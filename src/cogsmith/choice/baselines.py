"""What the embeddings are measured against."""

import warnings
from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd

from cogsmith.choice import theories
from cogsmith.choice.evaluation import UNPENALISED, FoldSettings, Row, learner_row
from cogsmith.choice.features import derived_features, stimulus_features
from cogsmith.choice.probe import Floats, Targets, fit_probe
from cogsmith.choice.problems import present_value, problems_in
from cogsmith.choice.scoring import Learner, Predict
from cogsmith.choice.trees import fit_forest
from cogsmith.console import progress

Baseline = Literal[
    "expected_value", "prospect", "cumulative_prospect", "hyperbolic", "mlp", "trees"
]


def value_differences(table: pd.DataFrame) -> Floats:
    """B's expected present value minus A's. This alone sees hidden probabilities."""
    problems = problems_in(table, reveal_ambiguous=True)
    return np.array([[present_value(p.b, p.unit) - present_value(p.a, p.unit)] for p in problems])


def _logistic(features: Floats, targets: Targets) -> Predict:
    return fit_probe(features, targets, penalty=UNPENALISED).predict


def _mlp(features: Floats, targets: Targets) -> Predict:
    """The paper's: one hidden layer of 320 sigmoid units."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPRegressor

    def compressed(x: Floats) -> Floats:  # amounts can span six orders of magnitude
        return np.arcsinh(x).astype(np.float32)

    centre, spread = compressed(features).mean(axis=0), compressed(features).std(axis=0)
    spread[spread < 1e-6] = np.inf
    batch_size, n_steps = min(128, len(features)), 3000  # the same work whatever the dataset's size
    epochs = max(1, n_steps * batch_size // len(features))
    model = MLPRegressor(
        hidden_layer_sizes=(320,),
        activation="logistic",
        batch_size=batch_size,
        learning_rate_init=0.003,
        max_iter=epochs,
        n_iter_no_change=epochs,
        random_state=0,
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        model.fit((compressed(features) - centre) / spread, targets.rates.astype(np.float32))
    return lambda new: model.predict((compressed(new) - centre) / spread).clip(0, 1).astype(float)


def trees_learner(features: Floats, targets: Targets) -> Predict:
    return fit_forest(features, targets).predict


def baseline_rows(table: pd.DataFrame, names: Sequence[Baseline], folds: FoldSettings) -> list[Row]:
    """A theory of risk is left out where nothing is risky, and one of delay where nothing waits."""
    problems = problems_in(table)
    arrays = theories.as_arrays(problems)
    risky, delayed = arrays.shape[-1] > 1, any(problem.delayed for problem in problems)
    candidates: dict[Baseline, tuple[bool, Learner, Floats]] = {
        "expected_value": (True, _logistic, value_differences(table)),
        "prospect": (risky, theories.PROSPECT, arrays),
        "cumulative_prospect": (risky, theories.CUMULATIVE_PROSPECT, arrays),
        "hyperbolic": (delayed, theories.HYPERBOLIC, arrays),
        "mlp": (True, _mlp, stimulus_features(problems)),
        "trees": (True, trees_learner, derived_features(problems)),
    }
    applicable = [name for name in names if candidates[name][0]]
    return [
        learner_row(name, *candidates[name][1:], table, folds)
        for name in progress("baselines", applicable, leave=False)
    ]
