"""Scores models of choice rates on problems that no search has seen."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from cogsmith.console import say
from cogsmith.data.problems import targets_in
from cogsmith.fits.cross_validation import Features, Learner, squared_r
from cogsmith.fits.result import Fit, Metric, ParticipantFit
from cogsmith.models.contract import ModelError
from cogsmith.papers.arithmetic_gpt.baselines import n_parameters
from cogsmith.search.rates import cross_entropy, predicted_rates
from cogsmith.tasks.layout import Floats

Rivals = Mapping[str, tuple[Learner, Features]]


def score_rates(
    fits: Mapping[str, Fit],
    rivals: Rivals,
    validation: pd.DataFrame,
    unseen: pd.DataFrame,
    metric: Metric,
) -> pd.DataFrame:
    """Everything is fitted to `validation` and predicts `unseen`. `t` tests each model's squared
    errors against the first one's, over groups of problems; t > 0 is worse."""
    fitted_on, predictions, in_validation = targets_in(validation), dict[str, Floats](), {}
    for name, fit in fits.items():
        in_validation[name] = fit.mean(metric)
        try:
            predictions[name] = predicted_rates(fit, unseen)
        except ModelError as error:
            say(f"{name} has no score, since it failed on an unseen problem: {error}")
            predictions[name] = np.full(len(unseen), np.nan)
    for name, (learner, features) in rivals.items():
        predict = learner(known := features(validation), fitted_on)
        predictions[name] = predict(features(unseen))
        if k := n_parameters(learner, known):
            nll = float(fitted_on.weights @ cross_entropy(predict(known), fitted_on.rates))
            counted = dict.fromkeys(map(str, range(k)), 0.0)
            pooled = ParticipantFit("all", int(fitted_on.weights.sum()), nll, counted)
            in_validation[name] = getattr(pooled, metric)

    if not predictions:
        return pd.DataFrame()
    targets, rows = targets_in(unseen), []
    errors = pd.DataFrame({name: (x - targets.rates) ** 2 for name, x in predictions.items()})
    by_group = errors.groupby(targets.groups).mean()
    for name, predicted in predictions.items():
        gaps = by_group[name] - by_group.iloc[:, 0]
        t, p = stats.ttest_1samp(gaps, 0) if gaps.std() > 1e-12 else (np.nan, np.nan)
        rows.append(
            {
                "model": name,
                f"validation_{metric}": in_validation.get(name, np.nan),
                "r2": squared_r(predicted, targets.rates),
                "mse": errors[name].mean(),
                "nll_per_choice": np.average(
                    cross_entropy(predicted, targets.rates), weights=targets.weights
                ),
                "t": t,
                "p": p,
            }
        )
    return pd.DataFrame(rows)


@dataclass(frozen=True)
class RegretEffect:
    change: float  # in the validation score, against feedback of the score alone
    p: float


def regret_effect(runs: pd.DataFrame, metric: Metric) -> RegretEffect | None:
    """Paired over seeds, from the scores of models that are named by their feedback and run."""
    if runs.empty:
        return None
    index = pd.MultiIndex.from_frame(runs["model"].str.split(expand=True))
    scores = runs[f"validation_{metric}"].set_axis(index).unstack(0)
    if scores.shape[1] < 2 or len(scores) < 2:
        return None
    gaps = scores["regret"] - scores["score"]
    return RegretEffect(gaps.mean(), stats.ttest_1samp(gaps, 0).pvalue if gaps.std() > 0 else 1)
