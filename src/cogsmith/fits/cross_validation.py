"""Cross-validation with the same grouped folds for every model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field, NonNegativeInt
from scipy import stats

from cogsmith.data.problems import MIN_GROUPS_IN_FOLD, Targets, targets_in
from cogsmith.errors import CogsmithError
from cogsmith.settings import Settings
from cogsmith.tasks.layout import Floats

Predict = Callable[[Floats], Floats]
Learner = Callable[[Floats, Targets], Predict]
Features = Callable[[pd.DataFrame], Floats]


@dataclass(frozen=True)
class Score:
    r2: float  # the mean over folds of the squared Pearson r, as in the paper
    se: float
    pooled_r2: float  # 1 - SSE/SST over all held-out predictions
    mse: float
    fold_r2: tuple[float, ...]
    seed_r2: tuple[float, ...] = ()  # of each network, if this is a mean over several

    @property
    def seed_variance(self) -> float:
        """The part of the mean's variance that is the luck of training."""
        return float(stats.sem(self.seed_r2) ** 2) if self.seed_r2 else 0.0


@dataclass(frozen=True)
class Row:
    """One way of predicting a dataset's rates, as the tables show it."""

    name: str
    score: Score
    in_sample: float | None  # adjusted for regressions; None where predictors outnumber problems


class FoldSettings(Settings):
    count: int = Field(default=10, ge=2)
    seed: NonNegativeInt = 0

    def of(self, table: pd.DataFrame) -> NDArray[np.int64]:
        return assign_folds(targets_in(table), self.count, self.seed)


def assign_folds(targets: Targets, n_folds: int, seed: int) -> NDArray[np.int64]:
    n_groups = targets.groups.max() + 1
    if n_groups < MIN_GROUPS_IN_FOLD * n_folds:
        raise CogsmithError(
            f"{n_folds} folds need at least {MIN_GROUPS_IN_FOLD * n_folds} problems or groups of "
            f"problems, and there are {n_groups}. Use fewer folds."
        )
    return np.asarray(np.random.default_rng(seed).permutation(n_groups)[targets.groups] % n_folds)


def held_out_predictions(
    learner: Learner, features: Floats, targets: Targets, folds: NDArray[np.int64]
) -> Floats:
    predictions = np.empty(len(folds))
    for fold in np.unique(folds):
        held = folds == fold
        predictions[held] = learner(features[~held], targets[~held])(features[held])
    return predictions


def cross_predict(
    learner: Learner, features: Floats, table: pd.DataFrame, folds: FoldSettings
) -> Floats:
    """Each problem's rate, as predicted from the other folds."""
    targets = targets_in(table)
    if np.ptp(targets.rates) == 0:
        raise CogsmithError("Every problem has the same rate, so there is nothing to explain.")
    return held_out_predictions(learner, features, targets, folds.of(table))


def squared_r(predictions: Floats, rates: Floats) -> float:
    if np.ptp(predictions) == 0 or np.ptp(rates) == 0:
        return 0.0
    return float(np.corrcoef(predictions, rates)[0, 1] ** 2)


def score_held_out(predictions: Floats, table: pd.DataFrame, folds: FoldSettings) -> Score:
    rates, numbers = targets_in(table).rates, folds.of(table)
    fold_r2 = [
        squared_r(predictions[numbers == n], rates[numbers == n]) for n in range(folds.count)
    ]
    mse = float(np.mean((predictions - rates) ** 2))
    pooled = 1 - mse / float(rates.var())
    return Score(float(np.mean(fold_r2)), float(stats.sem(fold_r2)), pooled, mse, tuple(fold_r2))


def cross_validate(
    learner: Learner, features: Floats, table: pd.DataFrame, folds: FoldSettings
) -> Score:
    return score_held_out(cross_predict(learner, features, table, folds), table, folds)


def learner_row(
    name: str, learner: Learner, features: Floats, table: pd.DataFrame, folds: FoldSettings
) -> Row:
    targets = targets_in(table)
    in_sample = squared_r(learner(features, targets)(features), targets.rates)
    return Row(name, cross_validate(learner, features, table, folds), in_sample)


def over_seeds(scores: Sequence[Score]) -> Score:
    """The mean of networks that differ in their seed. Its SE has the folds' part and the seeds'."""
    if len(scores) == 1:
        return scores[0]
    fold_r2 = np.mean([score.fold_r2 for score in scores], axis=0)
    seed_r2 = [score.r2 for score in scores]
    return Score(
        float(fold_r2.mean()),
        float(np.hypot(stats.sem(fold_r2), stats.sem(seed_r2))),
        float(np.mean([score.pooled_r2 for score in scores])),
        float(np.mean([score.mse for score in scores])),
        tuple(fold_r2),
        tuple(seed_r2),
    )


def paired_test(first: Score, second: Score) -> tuple[float, float]:
    """t and two-sided p over folds and any seeds, with Satterthwaite's degrees of freedom.
    Training sets overlap, so the folds' variance is corrected (Nadeau & Bengio 2003)."""
    differences = np.subtract(first.fold_r2, second.fold_r2)
    k = len(differences)
    parts = [(differences.var(ddof=1) * (1 / k + 1 / (k - 1)), k - 1)]
    parts += [(x.seed_variance, len(x.seed_r2) - 1) for x in (first, second) if x.seed_r2]
    variance = sum(part for part, _ in parts)
    if variance == 0:
        return np.nan, np.nan
    freedom = variance**2 / sum(part**2 / degrees for part, degrees in parts)
    t = float(differences.mean() / np.sqrt(variance))
    return t, float(2 * stats.t.sf(abs(t), freedom))


def noise_ceiling(table: pd.DataFrame) -> float | None:
    """The share of the rates' variance that is not sampling error, where counts allow."""
    binomial = table["rate"] * (1 - table["rate"]) / (table["count"] - 1).where(table["count"] > 1)
    error = (table["rate_sd"] ** 2 / table["count"]).fillna(binomial)
    if error.isna().any():
        return None
    return float(1 - error.mean() / table["rate"].var())
