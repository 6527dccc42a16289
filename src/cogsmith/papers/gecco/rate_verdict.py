"""Scores models of choice rates on problems that no search has seen."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from cogsmith.console import say
from cogsmith.data.problems import targets_in
from cogsmith.errors import CogsmithError
from cogsmith.fits.cross_validation import Features, Learner, noise_ceiling, squared_r
from cogsmith.fits.result import Fit, ParticipantFit
from cogsmith.models.contract import ModelError
from cogsmith.papers.arithmetic_gpt.baselines import BASELINES, n_parameters, rivals_for
from cogsmith.papers.arithmetic_gpt.probe import ProbeSettings
from cogsmith.search.rates import cross_entropy, predicted_rates
from cogsmith.search.record import Search
from cogsmith.search.verdict import WINNER
from cogsmith.tasks.layout import Floats
from cogsmith.tasks.rates import Rates, splits_of_search

Rivals = Mapping[str, tuple[Learner, Features]]


def reference_learner(
    checkpoint: str | Path | None, probe: ProbeSettings | None = None
) -> tuple[Learner, Features]:
    """What a search on rates is measured against: a checkpoint's probe, or else the trees."""
    if not checkpoint:
        return BASELINES["trees"]
    from cogsmith.papers.arithmetic_gpt.embeddings import probe_baseline
    from cogsmith.papers.arithmetic_gpt.network.weights import load_checkpoint

    return probe_baseline(load_checkpoint(Path(checkpoint)).model, probe or ProbeSettings())


def judge_rates(
    task: Rates, search: Search, folder: str | Path, checkpoint: str | Path | None
) -> pd.DataFrame:
    """On the problems that the search in this folder has not seen."""
    assert search.winner
    n_choices = search.template.participants[0].n_choices
    if not (splits := splits_of_search(task.table, search.participants_seen, n_choices)):
        raise CogsmithError(f"The search in {folder} was made on other problems than these.")
    rivals = rivals_for(task.table) | (
        {"probe": reference_learner(checkpoint)} if checkpoint else {}
    )
    fits = {WINNER: search.winner, **search.controls(), "template": search.template}
    scores = score_rates(fits, rivals, splits.validation, splits.test, search.settings.metric)
    if ceiling := noise_ceiling(splits.test):
        scores.loc[len(scores), ["model", "r2"]] = ["noise ceiling", ceiling]
    return scores


def score_rates(
    fits: Mapping[str, Fit],
    rivals: Rivals,
    validation: pd.DataFrame,
    unseen: pd.DataFrame,
    metric: str,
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


def regret_effect(runs: pd.DataFrame, metric: str) -> RegretEffect | None:
    """Paired over seeds, from the scores of models that are named by their feedback and run."""
    if runs.empty:
        return None
    index = pd.MultiIndex.from_frame(runs["model"].str.split(expand=True))
    scores = runs[f"validation_{metric}"].set_axis(index).unstack(0)
    if scores.shape[1] < 2 or len(scores) < 2:
        return None
    gaps = scores["regret"] - scores["score"]
    return RegretEffect(gaps.mean(), stats.ttest_1samp(gaps, 0).pvalue if gaps.std() > 0 else 1)
