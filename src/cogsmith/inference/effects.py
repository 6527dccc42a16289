"""Reads a fitted population: means, spreads, effects and reliability, on the parameters' scale."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from cogsmith.bayes.em import LEVEL
from cogsmith.bayes.prior import Prior, prior_draws, share_of_range
from cogsmith.inference.fits import Row
from cogsmith.models.contract import Bounds
from cogsmith.tasks.cohort import Cohort
from cogsmith.tasks.layout import Floats

EFFECT_LEVEL = 0.95  # so that an interval leaves out zero when p < 0.05
_N_DRAWS = 1000
_TREND_POINTS = 9
_NODES = np.linspace(-5, 5, 41)
_WEIGHTS = np.exp(-(_NODES**2) / 2) / np.exp(-(_NODES**2) / 2).sum()


@dataclass(frozen=True)
class Estimated:
    prior: Prior
    covariance: Floats  # of its vector
    bounds: Bounds
    shared: Sequence[str]
    cohort: Cohort

    @cached_property
    def varying(self) -> list[str]:
        return [name for name in self.bounds if name not in self.shared]

    @cached_property
    def logits(self) -> list[tuple[str, str | None]]:
        """The parameter and level of each."""
        return [(name, level) for name in self.varying for level in self.cohort.levels]

    def logits_of(self, name: str) -> list[int]:
        return [place for place, (parameter, _) in enumerate(self.logits) if parameter == name]

    def spread_of(self, logits: list[int]) -> float:
        return float(np.sqrt(np.mean(self.prior.spreads[logits] ** 2)))

    def on_own_scale(self, shares: Floats) -> Floats:
        low, high = np.reshape([self.bounds[name] for name, _ in self.logits], (-1, 2)).T
        return np.asarray(low + (high - low) * shares)

    @property
    def degrees_of_freedom(self) -> int:
        return max(1, len(self.cohort.ids) - self.prior.shape.n_columns)

    def interval(self, contrast: Floats, level: float) -> tuple[Floats, float]:
        """A weighted sum of the vector with its interval's ends, and its two-sided p."""
        value = contrast @ self.prior.vector
        error = np.sqrt(contrast @ self.covariance @ contrast)
        reach = stdtrit(self.degrees_of_freedom, (1 + level) / 2) * error
        p = 2 * stdtr(self.degrees_of_freedom, -abs(value) / error)
        return value + reach * np.array([0, -1, 1]), float(p)

    @cached_property
    def units(self) -> list[Floats]:
        """For each part of the vector, the contrast of each entry, along the last axis."""
        parts = self.prior.shape.parts(np.eye(len(self.prior.vector)))
        return [np.moveaxis(part, 0, -1) for part in parts]


def parameter_rows(estimated: Estimated, seed: int) -> list[Row]:
    """The mean and SD over people like these, with their covariates."""
    prior = estimated.prior
    rows: list[Row] = []
    if estimated.varying:
        design, counts = np.unique(estimated.cohort.design, axis=0, return_counts=True)
        drawn = prior_draws(prior, estimated.covariance, _N_DRAWS, seed)
        vectors = np.vstack([prior.vector, drawn])
        coefficients, log_spreads, *_ = prior.shape.parts(vectors)
        first = np.zeros(log_spreads.shape)
        second = np.zeros(log_spreads.shape)
        for row, weight in zip(design, counts / counts.sum(), strict=True):
            logits = (row @ coefficients)[..., None] + np.exp(log_spreads)[..., None] * _NODES
            shares = share_of_range(logits)
            first += weight * shares @ _WEIGHTS
            second += weight * shares**2 @ _WEIGHTS
        means = estimated.on_own_scale(_with_interval(first))
        spreads = _with_interval(np.sqrt(np.maximum(0, second - first**2)))
        for index, (name, level) in enumerate(estimated.logits):
            span = np.ptp(estimated.bounds[name])
            numbers = _named("mean", means[:, index]) | _named("spread", span * spreads[:, index])
            rows.append({"parameter": name, "level": level, **numbers})
    for name, contrast in zip(estimated.shared, estimated.units[3], strict=True):
        low, high = estimated.bounds[name]
        ends = low + (high - low) * share_of_range(estimated.interval(contrast, LEVEL)[0])
        numbers = _named("mean", ends) | _named("spread", np.zeros(3))
        rows.append({"parameter": name, "level": None, **numbers})
    return sorted(rows, key=lambda row: list(estimated.bounds).index(row["parameter"]))


def _with_interval(values: Floats) -> Floats:
    """From the fitted value and then the draws."""
    return np.vstack([values[0], np.quantile(values[1:], [(1 - LEVEL) / 2, (1 + LEVEL) / 2], 0)])


def _named(name: str, values: Floats) -> Row:
    return dict(zip((name, f"{name}_low", f"{name}_high"), values.tolist(), strict=True))


def effect_rows(estimated: Estimated) -> list[Row]:
    """A covariate's effect is averaged over any levels. Each level is set against the first."""
    cohort = estimated.cohort
    units = estimated.units[0]
    rows = []
    for name in estimated.varying:
        logits = estimated.logits_of(name)
        for column, term in enumerate(cohort.terms, 1):
            change = _on_scale(estimated, name, _midway(cohort, column), logits)
            rows.append(_row(estimated, name, term.label, units[column, logits].mean(0), change))
        for level, logit in zip(cohort.levels[1:], logits[1:], strict=True):
            label = f"{cohort.by}: {level} - {cohort.levels[0]}"
            gaps = units[:, logit] - units[:, logits[0]]
            change = _on_scale(estimated, name, cohort.design, [logits[0], logit])
            rows.append(_row(estimated, name, label, gaps[0], change))
            for term, gap in zip(cohort.terms, gaps[1:], strict=True):
                rows.append(_row(estimated, name, f"({term.label}) x ({label})", gap, None))
    return [row | {"p_holm": p} for row, p in zip(rows, _holm([x["p"] for x in rows]), strict=True)]


def trend_rows(estimated: Estimated) -> list[Row]:
    cohort = estimated.cohort
    rows = []
    for covariate, values in cohort.known.items():
        terms = [term for term in cohort.terms if term.covariate == covariate]
        grid = [terms[0].reference, *(term.group for term in terms)]
        if terms[0].group is None:
            grid = np.linspace(values.min(), values.max(), _TREND_POINTS).tolist()
        columns = [
            x.column(pd.Series(grid)) if x in terms else np.zeros(len(grid)) for x in cohort.terms
        ]
        design = np.column_stack([np.ones(len(grid)), *columns])
        for name in estimated.varying:
            logits = estimated.logits_of(name)
            low, high = estimated.bounds[name]
            for x, row in zip(grid, design, strict=True):
                contrast = row @ estimated.units[0][:, logits].mean(axis=1)
                ends, _ = estimated.interval(contrast, EFFECT_LEVEL)
                shares = share_of_range(ends[:, None] + estimated.spread_of(logits) * _NODES)
                numbers = _named("mean", low + (high - low) * shares @ _WEIGHTS)
                rows.append({"covariate": covariate, "parameter": name, "x": x, **numbers})
    return rows


def _midway(cohort: Cohort, column: int) -> Floats:
    """The design with everyone halfway between the two groups that a column compares."""
    design = cohort.design.copy()
    compared = cohort.terms[column - 1]
    for place, term in enumerate(cohort.terms, 1):
        if term.covariate == compared.covariate and term.group is not None:
            design[:, place] = (0.5 if term == compared else 0) - term.centre
    return design


def _on_scale(
    estimated: Estimated, name: str, design: Floats, logits: list[int]
) -> Callable[[float], float]:
    """From a change in these logits' mean to the change in the parameter's, at the same spread."""
    prior = estimated.prior
    means = (design @ prior.coefficients[:, logits]).mean(axis=1)
    around = means[:, None] + estimated.spread_of(logits) * _NODES

    def change(step: float) -> float:
        gaps = share_of_range(around + step / 2) - share_of_range(around - step / 2)
        return float(np.ptp(estimated.bounds[name]) * (gaps @ _WEIGHTS).mean())

    return change


def _row(
    estimated: Estimated,
    name: str,
    term: str,
    contrast: Floats,
    change: Callable[[float], float] | None,
) -> Row:
    logit, p = estimated.interval(contrast, EFFECT_LEVEL)
    effect = np.array([change(step) if change else None for step in logit])
    numbers = _named("effect", effect) | _named("logit", logit)
    return {"parameter": name, "term": term, **numbers, "p": p}


def _holm(values: Sequence[float]) -> list[float]:
    order = np.argsort(values)
    adjusted = np.maximum.accumulate(np.sort(values) * np.arange(len(values), 0, -1))
    return list(map(float, np.minimum(1, adjusted)[np.argsort(order)]))


def reliability_rows(estimated: Estimated) -> list[Row]:
    """The correlation of people's true logits between levels, beyond what covariates explain."""
    rows = []
    for name, contrast in zip(estimated.varying, estimated.units[2], strict=False):
        ends = estimated.prior.shape.correlations(estimated.interval(contrast, EFFECT_LEVEL)[0])
        rows.append({"parameter": name, **_named("reliability", ends)})
    return rows
