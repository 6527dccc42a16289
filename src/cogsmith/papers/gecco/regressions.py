"""Mixed-effects regressions of a search's result on its prompt, or on its LLM."""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from cogsmith.search.record import Search
from cogsmith.storage import fingerprint

FULL = "full prompt"
Varied = Mapping[tuple[str, str], Search | None]  # by task and condition


@dataclass(frozen=True)
class Effects:
    table: pd.DataFrame  # effect, estimate, se, df, p, and the paper's se and p
    remarks: tuple[str, ...]  # what these searches cannot tell


def ablation_effects(searches: Varied) -> Effects | None:
    """What leaving out each part of the prompt does. None if no search left any out."""
    removed = list(dict.fromkeys(name for _, name in searches if name.startswith("no_")))
    if not removed:
        return None
    scores = [
        run_scores(search, task, name, {part: float(part == name) for part in removed})
        for (task, name), search in searches.items()
        if search and name in (FULL, *removed)
    ]
    return regress(pd.concat(scores, ignore_index=True), removed)


def llm_effects(
    searches: Sequence[Search], features: Mapping[str, Mapping[str, Any]]
) -> Effects | None:
    """Only searches with the same task and budget are compared, as each such group has its mean."""
    scores = []
    for number, search in enumerate(searches):
        if not (listed := features.get(search.llm)):
            continue
        budget = search.settings.model_dump(exclude={"runs", "seed", "protocol"})
        group = fingerprint(search.template.model.source, search.participants_seen, budget)
        values = {
            "family": listed["family"],
            "size": math.log10(listed["billions"]),
            "reasoning": float(listed["reasoning"]),
        }
        scores.append(run_scores(search, group, str(number), values))
    if not scores:
        return None
    return regress(pd.concat(scores, ignore_index=True), ["family", "size", "reasoning"])


def run_scores(
    search: Search, task: str, name: str, features: Mapping[str, object]
) -> pd.DataFrame:
    """A row for each run and validation participant: the BIC of the run's best model."""
    rows = [
        {"task": task, "run": f"{task} {name} {run}", "participant": f"{task} {p.id}", "bic": p.bic}
        for run, fit in search.best_of_runs().items()
        for p in fit.participants
    ]
    return pd.DataFrame(rows).assign(**features)


def regress(scores: pd.DataFrame, features: Sequence[str]) -> Effects:
    """BIC on the features, with crossed random intercepts for participant and run.

    A feature varies only between runs, so the runs set its degrees of freedom. The paper has the
    participant's intercept alone, which counts one lucky run as many observations.
    """
    constant = [name for name in features if scores[name].nunique() == 1]
    remarks = [f"All searches have the same {name}, so its effect is unknown." for name in constant]
    varying = [name for name in features if name not in constant]
    design = pd.get_dummies(scores[["task", *varying]], prefix_sep=" ", drop_first=True)
    design = design.astype(float)
    design.insert(0, "intercept", 1.0)
    rank = np.linalg.matrix_rank(design)
    effects = [name for name in design if name != "intercept" and not name.startswith("task ")]
    tangled = [n for n in effects if np.linalg.matrix_rank(design.drop(columns=n)) == rank]
    if tangled:
        remarks.append(f"These change together, and cannot be separated: {', '.join(tangled)}.")
    for name in reversed(tangled):  # what they explain jointly stays in the model
        if np.linalg.matrix_rank(design.drop(columns=name)) == rank:
            design = design.drop(columns=name)
    effects, df = [n for n in effects if n not in tangled], scores["run"].nunique() - rank
    if effects and df < 1:
        remarks.append("There are too few runs to test any effect.")
    if effects and (scores.groupby("participant")["bic"].nunique() == 1).all():
        remarks.append("Every run ended with the same scores, so there is no effect to test.")
        effects = []
    rows = []
    if effects and df >= 1:
        both, papers = (_fit(scores, design, r) for r in (["participant", "run"], ["participant"]))
        for name in effects:
            (estimate, se), (_, papers_se) = both.loc[name], papers.loc[name]
            p = 2 * stats.t.sf(abs(estimate) / se, df)
            papers_p = 2 * stats.norm.sf(abs(estimate) / papers_se)
            rows.append((name, estimate, se, df, p, papers_se, papers_p))
    columns = ["effect", "estimate", "se", "df", "p", "se without run", "p without run"]
    return Effects(pd.DataFrame(rows, columns=columns), tuple(remarks))


def _fit(scores: pd.DataFrame, design: pd.DataFrame, random: list[str]) -> pd.DataFrame:
    from statsmodels.regression.mixed_linear_model import MixedLM, VCSpec

    # One group holds everything, which is how statsmodels crosses random effects.
    levels = [pd.get_dummies(scores[name]).astype(float) for name in random]
    components = VCSpec(random, [[list(x)] for x in levels], [[x.to_numpy()] for x in levels])
    model = MixedLM(scores["bic"], design, np.zeros(len(scores)), exog_vc=components)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a variance at zero is a result, not a fault
        fitted = model.fit(method=["powell", "lbfgs"])
    # From the fitted variances. statsmodels' own errors need a Hessian, which fails at a zero.
    covariance = fitted.scale * np.eye(len(scores))
    for variance, own in zip(fitted.vcomp, levels, strict=True):
        covariance += variance * own.to_numpy() @ own.to_numpy().T
    information = design.to_numpy().T @ np.linalg.solve(covariance, design.to_numpy())
    errors = np.sqrt(np.diag(np.linalg.inv(information)))
    return pd.DataFrame({"estimate": np.asarray(fitted.fe_params), "se": errors}, design.columns)
