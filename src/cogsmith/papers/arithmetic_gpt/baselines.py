"""What the embeddings are measured against."""

import warnings
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd

from cogsmith.console import progress
from cogsmith.data.problems import Problem, Targets, present_value, problems_in
from cogsmith.fits.cross_validation import Features, Learner, Predict
from cogsmith.papers.arithmetic_gpt import theories
from cogsmith.papers.arithmetic_gpt.evaluation import UNPENALISED, FoldSettings, Row, learner_row
from cogsmith.papers.arithmetic_gpt.features import derived_features, stimulus_features
from cogsmith.papers.arithmetic_gpt.probe import fit_probe
from cogsmith.papers.arithmetic_gpt.trees import fit_forest
from cogsmith.tasks.layout import Floats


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


def _of_problems(describe: Callable[[Sequence[Problem]], Floats]) -> Features:
    return lambda table: describe(problems_in(table))


BASELINES: dict[str, tuple[Learner, Features]] = {
    "expected_value": (_logistic, value_differences),
    "prospect": (theories.PROSPECT, _of_problems(theories.as_arrays)),
    "cumulative_prospect": (theories.CUMULATIVE_PROSPECT, _of_problems(theories.as_arrays)),
    "hyperbolic": (theories.HYPERBOLIC, _of_problems(theories.as_arrays)),
    "hyperbolic_power": (theories.HYPERBOLIC_POWER, _of_problems(theories.as_arrays)),
    "itch": (_logistic, _of_problems(theories.itch_terms)),
    "mlp": (_mlp, _of_problems(stimulus_features)),
    "trees": (trees_learner, _of_problems(derived_features)),
}


def n_parameters(learner: Learner, features: Floats) -> int | None:
    """Of a theory or a plain regression. The other learners have no such count."""
    if isinstance(learner, theories.Theory):
        return len(learner.parameters) + 1
    return int((np.ptp(features, axis=0) > 0).sum()) + 1 if learner is _logistic else None


def applicable(names: Sequence[str], table: pd.DataFrame) -> list[str]:
    """A theory of risk is left out where nothing is risky, and one of delay where nothing waits."""
    problems = problems_in(table)
    risky = any(len(option.outcomes) > 1 for p in problems for option in (p.a, p.b))
    delayed = any(problem.delayed for problem in problems)
    needs = {"prospect": risky, "cumulative_prospect": risky}
    needs |= dict.fromkeys(("hyperbolic", "hyperbolic_power", "itch"), delayed)
    return [name for name in names if needs.get(name, True)]


def baseline_rows(table: pd.DataFrame, names: Sequence[str], folds: FoldSettings) -> Iterator[Row]:
    for name in progress("baselines", applicable(names, table), leave=False):
        learner, features = BASELINES[name]
        yield learner_row(name, learner, features(table), table, folds)


_RIVALS = (
    "expected_value",
    "prospect",
    "cumulative_prospect",
    "hyperbolic",
    "hyperbolic_power",
    "itch",
    "trees",
)


def rivals_for(table: pd.DataFrame) -> dict[str, tuple[Learner, Features]]:
    return {name.replace("_", " "): BASELINES[name] for name in applicable(_RIVALS, table)}
