"""What the embeddings are measured against: theories, and an MLP and trees on task features."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cogsmith.console import progress
from cogsmith.data.problems import DAYS_IN, Option, Problem, Targets, present_value, problems_in
from cogsmith.fits.cross_validation import (
    Features,
    FoldSettings,
    Learner,
    Predict,
    Row,
    learner_row,
)
from cogsmith.papers.arithmetic_gpt import theories
from cogsmith.papers.arithmetic_gpt.probe import UNPENALISED, fit_probe
from cogsmith.tasks.layout import Floats

_QUANTILES = (np.arange(200) + 0.5) / 200


def stimulus_features(problems: Sequence[Problem]) -> Floats:
    """What was on the screen, and nothing computed from it: the paper's input to its MLP."""
    return np.array(
        [[*_shown(p.a, p), *_shown(p.b, p), p.correlation, p.feedback] for p in problems]
    )


def derived_features(problems: Sequence[Problem]) -> Floats:
    """The stimulus, and comparisons of the two options that theories of choice are built from."""
    return np.hstack([stimulus_features(problems), [_compared(problem) for problem in problems]])


def _shown(option: Option, problem: Problem) -> list[float]:
    x, p = option.outcomes, option.probabilities
    days = option.delay * DAYS_IN[problem.unit]
    return [x[0], p[0], x[-1], p[-1], len(x), option.ambiguous, days]


def _compared(problem: Problem) -> list[float]:
    a, b = _summary(problem.a), _summary(problem.b)
    scale = max(np.abs([*problem.a.outcomes, *problem.b.outcomes]).max(), 1e-9)
    # Pairing the outcomes rank by rank shows dominance, and how often B would feel better.
    gaps = _by_rank(problem.b) - _by_rank(problem.a)
    wait = (problem.b.delay - problem.a.delay) * DAYS_IN[problem.unit]
    gain = (b[0] - a[0]) / scale
    return [
        *a[:3],
        *b[:3],
        *(b - a),
        *((b - a)[[0, 3, 4]] / scale),
        (b[0] - a[0]) / (np.hypot(a[1], b[1]) + 0.01 * scale),
        np.sign(gaps).mean(),
        gaps.mean() / (np.abs(gaps).mean() + 1e-9),
        np.log(scale),
        wait,
        gain / (1 + abs(wait)),
    ]


def _summary(option: Option) -> Floats:
    x, p = np.array(option.outcomes), np.array(option.probabilities)
    mean = p @ x
    # Where the probabilities are hidden, people lean towards the worst outcome.
    wary = (mean + x[-1]) / 2 if option.ambiguous else mean
    compressed = np.sign(x) * np.sqrt(np.abs(x))
    spread = np.sqrt(p @ (x - mean) ** 2)
    weighed = [p @ compressed, p @ np.sign(x)]
    return np.array([mean, spread, p @ (x < 0), x[-1], x[0], wary, x.mean(), *weighed, p.max()])


def _by_rank(option: Option) -> Floats:
    ranks = np.cumsum(option.probabilities)[:-1].searchsorted(_QUANTILES)
    return np.array(option.outcomes)[ranks]


@dataclass(frozen=True)
class Forest:
    """Extremely randomised trees, as plain arrays so that saving them needs no pickle.

    All trees' nodes lie end to end. A leaf is its own child.
    """

    roots: NDArray[np.int64]
    children: NDArray[np.int64]  # (nodes, 2)
    features: NDArray[np.int64]
    thresholds: Floats
    rates: Floats

    def predict(self, features: Floats) -> Floats:
        values = features.astype(np.float32)  # as scikit-learn compares them
        nodes, rows = np.tile(self.roots, (len(values), 1)), np.arange(len(values))[:, None]
        while True:
            go_right = values[rows, self.features[nodes]] > self.thresholds[nodes]
            # Children always come later, so this ends even on a damaged file.
            below = np.maximum(self.children[nodes, go_right.astype(int)], nodes)
            if (below == nodes).all():
                return np.asarray(self.rates[nodes].mean(axis=1))
            nodes = below


def fit_forest(
    features: Floats, targets: Targets, n_trees: int = 150, min_leaf: int = 3, share: float = 0.5
) -> Forest:
    """Each split is chosen among this `share` of the features."""
    from sklearn.ensemble import ExtraTreesRegressor

    model = ExtraTreesRegressor(
        n_trees, min_samples_leaf=min_leaf, max_features=share, random_state=0, n_jobs=-1
    )
    model.fit(features, targets.rates, sample_weight=targets.weights)
    trees = [estimator.tree_ for estimator in model.estimators_]
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    children = []
    for root, tree in zip(roots, trees, strict=True):
        below = np.column_stack([tree.children_left, tree.children_right])
        children.append(root + np.where(below < 0, np.arange(tree.node_count)[:, None], below))
    return Forest(
        roots,
        np.concatenate(children),
        np.concatenate([tree.feature.clip(0) for tree in trees]),
        np.concatenate([tree.threshold for tree in trees]),
        np.concatenate([tree.value.ravel() for tree in trees]),
    )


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


def rivals_for(table: pd.DataFrame) -> dict[str, tuple[Learner, Features]]:
    names = applicable([name for name in BASELINES if name != "mlp"], table)
    return {name.replace("_", " "): BASELINES[name] for name in names}
