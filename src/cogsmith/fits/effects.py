"""Reads a population's draws: means, spreads, effects, correlations and reliability."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, logit, stdtr

from cogsmith.engine.bayes.density import Hierarchy, Parts
from cogsmith.fits.population import Request
from cogsmith.fits.result import Row
from cogsmith.models.slopes import link_of
from cogsmith.tasks.cohort import Cohort
from cogsmith.tasks.layout import Floats

LEVEL = 0.9  # of intervals around estimates
EFFECT_LEVEL = 0.95  # so that an interval leaves out zero when p < 0.05
_TREND_POINTS = 9
_FEW_DRAWS = 10  # beyond zero; so few say little of how small p is
_NODES = np.linspace(-4.5, 4.5, 19, dtype=np.float32)
_WEIGHTS = np.exp(-(_NODES**2) / 2) / np.exp(-(_NODES**2) / 2).sum()


@dataclass(frozen=True)
class Quantity:
    """Something that is reported."""

    kind: str  # its column in a table
    of: Row  # the cells that name its row
    draws: Floats  # of all chains, one after another

    @property
    def label(self) -> str:
        return ", ".join(str(x) for x in self.of.values() if x is not None)

    def summary(self, level: float) -> Row:
        low, high = np.quantile(self.draws, [(1 - level) / 2, (1 + level) / 2])
        numbers = [self.draws.mean(dtype=float), low, high, self.draws.std(ddof=1, dtype=float)]
        names = [self.kind + ending for ending in ("", "_low", "_high", "_sd")]
        return dict(zip(names, map(float, numbers), strict=True))


@dataclass(frozen=True)
class Drawn:
    """One model's population. Each array's first axis is the draws of all chains."""

    request: Request
    cohort: Cohort
    hierarchy: Hierarchy
    parts: Parts
    varying_spreads: Floats
    fractions: Floats  # (draws, varying parameters, strata)
    triangles: Floats  # (draws, 1 or 2, varying parameters, varying parameters)

    @cached_property
    def names(self) -> list[str]:
        return list(self.request.bounds)

    @cached_property
    def spreads(self) -> Floats:
        """(draws, parameters), of the logits."""
        found: NDArray[Any] = np.zeros((len(self.varying_spreads), len(self.names)), np.float32)
        found[:, self.hierarchy.varying] = self.varying_spreads
        return found

    def moments(self, index: int, rows: Floats, step: Floats | float = 0) -> Floats:
        """A parameter's mean and mean square as shares of its range, over people with these rows
        of the design, if their logits were moved by a step."""
        distinct, counts = np.unique(rows.astype(np.float32), axis=0, return_counts=True)
        grouping = list(self.cohort.design.grouping)
        found = np.zeros((2, len(self.spreads)))
        for row, count in zip(distinct, counts, strict=True):
            centre = (self.parts.coefficients[..., index] @ row + step).astype(np.float32)
            spread = self.spreads[:, index] * np.exp(self.parts.ratios[..., index] @ row[grouping])
            shares = 1 / (1 + np.exp(np.minimum(80, -centre - spread * _NODES[:, None])))
            first = _WEIGHTS @ shares
            variance = _WEIGHTS @ np.square(shares - first)
            found += count * np.array([first, variance + first.astype(float) ** 2])
        return np.asarray(found / len(rows))

    def covariance(self, first: int, second: int) -> Floats:
        """(draws, varying, varying): the correlation of a person's logits between two levels."""
        hierarchy = self.hierarchy
        roots = np.sqrt(self.fractions)
        matrices = self.triangles @ self.triangles.mT
        found = np.zeros(matrices[:, 0].shape)
        for column, stratum in enumerate(hierarchy.strata.astype(int)):
            weight = hierarchy.contrasts[first, column] * hierarchy.contrasts[second, column]
            shares = roots[:, :, None, stratum] * roots[:, None, :, stratum]
            found += weight * shares * matrices[:, min(1, stratum)]
        return found

    @cached_property
    def varies(self) -> NDArray[np.bool_]:
        """For each of a person's logits."""
        hierarchy = self.hierarchy
        return np.isin(range(len(self.names)), hierarchy.varying).repeat(hierarchy.n_levels)

    def correlations(self) -> Floats:
        """(draws, logits, logits), of those that vary."""
        levels = range(self.hierarchy.n_levels)
        blocks = np.array([[self.covariance(x, y) for y in levels] for x in levels])
        size = self.hierarchy.n_standard
        return blocks.transpose(2, 3, 0, 4, 1).reshape(len(self.spreads), size, size)

    def prior_of(self, person: int) -> tuple[Floats, Floats]:
        """The means and SDs of their logits that vary, in each draw."""
        design = self.cohort.design
        means = (design.values[person] @ self.parts.coefficients).mT
        scales = self.spreads[..., None] * np.exp(design.groups[person] @ self.parts.ratios).mT
        first, second = (x.reshape(len(x), -1)[:, self.varies] for x in (means, scales))
        return first, second


def quantities_of(drawn: Drawn) -> list[Quantity]:
    effects = [*_effects(drawn), *_slopes(drawn)]
    return [*_parameters(drawn), *effects, *_correlations(drawn), *_reliabilities(drawn)]


def _parameters(drawn: Drawn) -> Iterator[Quantity]:
    """The mean and SD over people like these, with their covariates."""
    for index, (name, (low, high)) in enumerate(drawn.request.bounds.items()):
        varies = index in drawn.hierarchy.varying
        for place, level in enumerate(drawn.cohort.levels if varies else [None]):
            rows = drawn.cohort.design.values[:, place]
            first, second = drawn.moments(index, rows if varies else rows[:1])
            of = {"parameter": name, "level": level}
            yield Quantity("mean", of, low + (high - low) * first)
            yield Quantity("spread", of, varies * (high - low) * np.sqrt(abs(second - first**2)))
        of = {"parameter": name}
        yield Quantity("logit_mean", of, drawn.parts.coefficients[:, 0, index])
        yield Quantity("logit_spread", of, drawn.spreads[:, index])


def _effects(drawn: Drawn) -> Iterator[Quantity]:
    """Each is averaged over everything else. An interaction has only its logit."""
    columns = drawn.cohort.design.columns
    for index in drawn.hierarchy.varying:
        name = drawn.names[index]
        for place, column in enumerate(columns):
            if not (column.terms and column.is_for(name)):
                continue
            of = {"parameter": name, "term": column.label}
            shift = drawn.parts.coefficients[:, place, index]
            if len(column.terms) == 1:
                rows = _midway(drawn.cohort, place)
                above, below = (drawn.moments(index, rows, x * shift)[0] for x in (0.5, -0.5))
                yield Quantity("effect", of, np.ptp(drawn.request.bounds[name]) * (above - below))
            yield Quantity("logit", of, shift)


def _slopes(drawn: Drawn) -> Iterator[Quantity]:
    """People's mean slope on a trial's own measure, which is on its parameter's link; and what it
    does to the mean of that parameter."""
    bounds, design = drawn.request.bounds, drawn.cohort.design
    rows = design.values.reshape(-1, len(design.columns))

    def mean(name: str) -> Floats:
        low, high = bounds[name]
        return np.asarray(low + (high - low) * drawn.moments(drawn.names.index(name), rows)[0])

    for slope in (x for x in drawn.cohort.slopes if {x.name, x.parameter} <= bounds.keys()):
        of = {"parameter": slope.parameter, "term": slope.label}
        centre, size = mean(slope.parameter), mean(slope.name)
        link = link_of(*bounds[slope.parameter])
        if link == "logit":
            change = expit(logit(centre) + size / 2) - expit(logit(centre) - size / 2)
        else:
            change = 2 * centre * np.sinh(size / 2) if link == "log" else size
        yield Quantity("effect", of, change)
        yield Quantity("logit", of, size)


def _midway(cohort: Cohort, place: int) -> Floats:
    """Rows of the design, with everyone halfway between the two groups that a column compares."""
    design = cohort.design
    [compared] = design.columns[place].terms
    rows = design.values.reshape(-1, len(design.columns)).copy()
    if compared.group is not None:
        for other, column in enumerate(design.columns):
            if any(term.covariate == compared.covariate for term in column.terms):
                rows[:, other] = 0
        for other, term in design.main_effects(compared.covariate).items():
            rows[:, other] = (0.5 if term == compared else 0) - term.centre
    return rows


def _correlations(drawn: Drawn) -> Iterator[Quantity]:
    """Of people's logits in one sitting, beyond what covariates explain."""
    matrices = drawn.covariance(0, 0)
    for (i, first), (j, second) in combinations(enumerate(drawn.request.varying_names), 2):
        yield Quantity("correlation", {"parameter": first, "other": second}, matrices[:, i, j])


def _reliabilities(drawn: Drawn) -> Iterator[Quantity]:
    """The correlation of people's logits between two levels of a factor, with the others alike."""
    stride = drawn.hierarchy.n_levels
    for factor, levels in drawn.cohort.factors.items():
        stride //= len(levels)
        matrices = drawn.covariance(0, stride)
        for index, name in enumerate(drawn.request.varying_names):
            of = {"parameter": name, "across": factor}
            yield Quantity("reliability", of, matrices[:, index, index])


def rows_of(quantities: Sequence[Quantity], kinds: Sequence[str], level: float) -> list[Row]:
    rows: dict[tuple[object, ...], Row] = {}
    unknown = {kind + end: None for kind in kinds for end in ("", "_low", "_high", "_sd")}
    for one in quantities:
        if one.kind in kinds:
            rows.setdefault(tuple(one.of.values()), one.of | unknown).update(one.summary(level))
    return list(rows.values())


def effect_rows(quantities: Sequence[Quantity], n_people: int) -> list[Row]:
    rows = rows_of(quantities, ["effect", "logit"], EFFECT_LEVEL)
    tails = [tail_probability(x.draws, n_people) for x in quantities if x.kind == "logit"]
    parts = zip(rows, tails, _holm(tails), strict=True)
    return [row | {"p": p, "p_holm": corrected} for row, p, corrected in parts]


def tail_probability(draws: Floats, n_people: int) -> float:
    """Twice the posterior probability of the less likely sign. Beyond the draws, it is that of a t
    distribution with their mean and SD."""
    n_beyond = min((draws > 0).sum(), (draws < 0).sum())
    if n_beyond >= _FEW_DRAWS:
        return float(2 * n_beyond / len(draws))
    freedom = max(3, n_people - 2)
    scale = draws.std(dtype=float) * np.sqrt((freedom - 2) / freedom)
    smooth = stdtr(freedom, -abs(draws.mean(dtype=float)) / scale)
    return float(2 * np.clip(smooth, n_beyond / len(draws), _FEW_DRAWS / len(draws)))


def _holm(values: Sequence[float]) -> list[float]:
    order = np.argsort(values)
    adjusted = np.maximum.accumulate(np.sort(values) * np.arange(len(values), 0, -1))
    return list(map(float, np.minimum(1, adjusted)[np.argsort(order)]))


def trend_rows(drawn: Drawn) -> list[Row]:
    """The mean along each covariate, with the others at their average."""
    design = drawn.cohort.design
    rows = []
    for covariate, values in drawn.cohort.known.items():
        terms = design.main_effects(covariate)
        first = next(iter(terms.values()))
        grid = [first.reference, *(term.group for term in terms.values())]
        if first.group is None:
            grid = np.linspace(values.min(), values.max(), _TREND_POINTS).tolist()
        points = np.eye(1, len(design.columns)).repeat(len(grid), axis=0)
        for place, term in terms.items():
            points[:, place] = term.column(pd.Series(grid))
        for index in drawn.hierarchy.varying:
            low, high = drawn.request.bounds[name := drawn.names[index]]
            for x, point in zip(grid, points, strict=True):
                of = {"covariate": covariate, "parameter": name, "x": x}
                mean = low + (high - low) * drawn.moments(index, point[None])[0]
                rows.append(of | Quantity("mean", of, mean).summary(EFFECT_LEVEL))
    return rows


def typical_of(drawn: Drawn) -> Row:
    """The population that new people are simulated from: the logits' coefficients, and their
    covariance by parameter and then level, in a group of average spread."""
    hierarchy = drawn.hierarchy
    size, n_levels = len(drawn.names), hierarchy.n_levels
    covariance = np.zeros((size, n_levels, size, n_levels))
    scales = drawn.varying_spreads[:, :, None] * drawn.varying_spreads[:, None]
    for first, second in np.ndindex(n_levels, n_levels):
        block = (scales * drawn.covariance(first, second)).mean(axis=0)
        covariance[:, first, :, second][np.ix_(hierarchy.varying, hierarchy.varying)] = block
    return {
        "coefficients": drawn.parts.coefficients.mean(axis=0, dtype=float).tolist(),
        "covariance": covariance.reshape(size * n_levels, -1).tolist(),
    }
