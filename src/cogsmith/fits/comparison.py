"""Compares models that were fitted to the same participants."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy  # its parts load on first use, and a single model needs neither of the slow ones
from scipy.special import digamma, expit, gammainc, gammaincinv, gammaln, logsumexp, softmax, xlogy

from cogsmith.console import progress
from cogsmith.errors import CogsmithError
from cogsmith.executor import parallel_map
from cogsmith.fits.result import Fit
from cogsmith.fits.scores import HELD_OUT, SCORES, checked_metric
from cogsmith.models import contract, plain_code
from cogsmith.models.constants import n_listed_values, numeric_constants
from cogsmith.models.contract import Model
from cogsmith.tasks.layout import Floats, Layout

_ALIKE = 0.005  # of a score; two fits of one model differ by less
_ALIKE_BY_SAMPLING = 1.0  # the same for a person's evidence, which has Monte Carlo error
_TABLE = 24  # listed values; transition matrices and the like have fewer


@dataclass(frozen=True)
class GroupSelection:
    frequencies: Floats
    exceedance: Floats
    protected_exceedance: Floats


def group_selection(log_evidence: Floats) -> GroupSelection:
    """Random-effects model selection from (participants, models) log evidences.

    Variational Bayes (Stephan et al. 2009) with a prior count of one in all, protected by the
    probability that all models are equally frequent (Rigoux et al. 2014).
    """
    n_models = log_evidence.shape[1]
    counts = prior = np.full(n_models, 1 / n_models)
    for _ in range(10_000):
        attribution = softmax(log_evidence + digamma(counts), axis=1)
        counts, previous = prior + attribution.sum(axis=0), counts
        if np.abs(counts - previous).max() < 1e-10:
            break
    log_frequency = digamma(counts) - digamma(counts.sum())
    free_energy = (
        (attribution * (log_evidence + log_frequency) - xlogy(attribution, attribution)).sum()
        + (prior - counts) @ log_frequency
        + (gammaln(counts) - gammaln(prior)).sum()
        + gammaln(prior.sum())
        - gammaln(counts.sum())
    )
    null_energy = (logsumexp(log_evidence, axis=1) - np.log(n_models)).sum()
    omnibus_risk = expit(null_energy - free_energy)
    exceedance = np.array([_exceedance(counts, model) for model in range(n_models)])
    protected = (1 - omnibus_risk) * exceedance + omnibus_risk / n_models
    return GroupSelection(counts / counts.sum(), exceedance, protected)


def _exceedance(counts: Floats, model: int) -> float:
    """A Dirichlet share is the largest when its gamma variate is; integrate over its quantiles."""
    others = np.delete(counts, model)
    if not len(others):
        return 1.0

    def chance_at(quantile: float) -> float:
        return float(gammainc(others, gammaincinv(counts[model], quantile)).prod())

    return float(scipy.integrate.quad(chance_at, 0, 1)[0])


def shared_wins(scores: Floats) -> Floats:
    """In each row, the lowest score gets 1. A tie is shared."""
    is_best = scores <= scores.min(axis=1, keepdims=True) + 1e-3
    return np.asarray(is_best / is_best.sum(axis=1, keepdims=True))


def with_evidence(fits: Sequence[Fit]) -> list[Fit]:
    """As they are, unless every model has evidence or can be given it."""
    lacking = [fit for fit in fits if not (fit.is_reference or fit.has("evidence"))]
    if not (lacking and all(fit.add_evidence for fit in lacking)):
        return list(fits)
    done = parallel_map(lambda fit: fit.add_evidence(fit) if fit.add_evidence else fit, fits)
    return list(progress("finding the evidence", done, len(fits), unit="model", leave=False))


def compare(fits: Sequence[Fit], metric: str | None = None) -> pd.DataFrame:
    """One row a model, as `cogsmith.compare` describes. A network's comes last, with its held-out
    scores alone."""
    metric = metric and checked_metric(metric)
    _require_alike({fit.responses: fit.model.name for fit in fits})
    if len({tuple((p.id, p.n_choices) for p in fit.participants) for fit in fits}) != 1:
        raise CogsmithError("Models can be compared only on the same participants and choices.")
    if metric == "evidence" or (metric is None and len(fits) > 1):
        fits = with_evidence(fits)
    references = [fit for fit in fits if fit.is_reference]
    fits = [fit for fit in fits if not fit.is_reference]
    metric = metric or ("evidence" if all(fit.has("evidence") for fit in fits) else "bic")
    values = np.column_stack([fit.values(metric) for fit in fits])
    scores = fits[0].by_person(values)
    several = len(scores) > 1
    first_alike = [[_are_alike(x, fit, metric) for x in fits].index(True) for fit in fits]
    rows = []
    for fit, column, original in zip(fits, scores.T, first_alike, strict=True):
        testable = several and original and np.ptp(column - scores[:, 0]) > 1e-9
        t, p = scipy.stats.ttest_rel(column, scores[:, 0]) if testable else (np.nan, np.nan)
        rows.append(
            {
                "model": fit.model.name,
                "parameters": max(len(person.parameters) for person in fit.participants),
                metric: fit.mean(metric),
                "sem": column.std(ddof=1) / len(column) ** 0.5 if several else np.nan,
                "nll": fit.mean("nll"),
                **_other_scores(fit, metric),
                "t": t,
                "p": p,
            }
        )
    distinct, places = np.unique(first_alike, return_inverse=True)
    selection = group_selection(-fits[0].by_person(values, "sum")[:, distinct] / 2)
    table = pd.DataFrame(rows).assign(
        exceedance=selection.exceedance[places],
        protected_exceedance=selection.protected_exceedance[places],
    )
    if len(distinct) < len(fits):
        table["same_as"] = [fits[x].model.name if x != i else "" for i, x in enumerate(first_alike)]
    if len(distinct) == 1 < len(fits):  # there is nothing to exceed
        table[["exceedance", "protected_exceedance"]] = np.nan
    if any(flags := [table_caution(fit.model) for fit in fits]):
        table["caution"] = ["literal table" if flag else "" for flag in flags]
    for fit in references:
        row = {"model": fit.model.name, **_other_scores(fit, metric)}
        row |= {metric: fit.mean(metric)} if fit.has(metric) else {}
        row |= {"caution": "too few data"} if fit.notes else {}
        table = pd.concat([table, pd.DataFrame([row])], ignore_index=True)
    return table.astype({"parameters": "Int64"}) if references else table


def _are_alike(first: Fit, second: Fit, metric: str) -> bool:
    gap, bic_gap = (np.abs(first.values(x) - second.values(x)).max() for x in (metric, "bic"))
    return first is second or bool(gap < (_ALIKE_BY_SAMPLING if bic_gap < _ALIKE else _ALIKE))


def responses_in_common(models: Sequence[Model], layout: Layout) -> tuple[str, ...]:
    """Refuses models that cannot be compared, before any is fitted."""
    found = {contract.as_predicted(x.source, layout).responses: x.name for x in models}
    _require_alike(found)
    return next(iter(found))


def _require_alike(names: Mapping[tuple[str, ...], str]) -> None:
    if len(names) > 1:
        each = [f"{name} predicts {contract.in_words(x)}" for x, name in names.items()]
        raise CogsmithError(
            f"Likelihoods of different responses cannot be compared: {'; '.join(each)}."
        )


def _other_scores(fit: Fit, metric: str) -> dict[str, float]:
    """Those that a population fit has besides."""
    scores = {}
    if fit.has("evidence"):
        scores = {name: fit.mean(name) for name in ("bic", "evidence") if name != metric}
        scores["mc_error"] = fit.error("evidence")
    for name in HELD_OUT:
        if fit.has(name):
            scores[f"p_{name}"] = p = fit.per_choice(name)
            if fit.population and name in fit.population.errors:
                # The score of a person is -2 log p for each of their choices.
                counts = fit.values(SCORES[name].counted_in)
                scores[f"{name}_error"] = p * fit.error(name) / 2 / counts.mean()
    return scores


def table_caution(model: Model) -> str | None:
    if (n_values := n_listed_values(model.source)) < _TABLE:
        return None
    return (
        f"its literal table of {n_values} values is taken as a fact of the design, so no score "
        "charges for it"
    )


def cautions(fit: Fit, constants_are_charged: bool = False) -> list[str]:
    """What was assumed of this model, or found in fitting it."""
    if fit.is_reference:
        return list(fit.notes)
    notes = [caution] if (caution := table_caution(fit.model)) else []
    notes += [f"{name} has no effect on the likelihood, so no estimate" for name in fit.no_effect]
    first = fit.participants[0]
    if first.parameters == first.best_point:  # a posterior mean is never at a bound
        notes += [
            f"{name} sits at a bound for {share:.0%} of participants"
            for name, share in fit.share_at_bound().items()
            if share >= 0.25
        ]
    if not constants_are_charged and (constants := numeric_constants(fit.model.source)):
        listed = ", ".join(f"{x:g}" for x in constants)
        notes.append(f"constants that are taken as known, and not charged for: {listed}")
    if not fit.compiled and not plain_code.is_plain(fit.model.source):
        where = f" ({fit.why_interpreted})" if fit.why_interpreted else ""
        notes.append(f"it ran interpreted, because Numba cannot type it{where}")
    return [*notes, *fit.notes]
