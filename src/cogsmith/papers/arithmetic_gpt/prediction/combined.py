"""The best predictor: two theories, and a regression and trees that learn what those miss.

The people of each dataset get their own fit of the theories. What the fits miss is largely shared,
so it is learnt from all datasets. Every part changes sign with the options, so swapping them
mirrors the rate exactly. Choices with delays have no theory.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve
from scipy.special import logit

from cogsmith.data.problems import Targets, has_delays, problem_keys, problems_in
from cogsmith.papers.arithmetic_gpt.baselines import Forest, fit_forest
from cogsmith.papers.arithmetic_gpt.prediction.offers import Offers, offers_in
from cogsmith.papers.arithmetic_gpt.prediction.sampling import (
    draws_from,
    fit_sampling,
    predict_sampling,
)
from cogsmith.papers.arithmetic_gpt.theories import fit_discovered, gambles_in, predict_discovered
from cogsmith.tasks.layout import Floats

Rows = NDArray[Any]  # of whole numbers

COMBINED = "combined"
THEORIES = ("discovered theory", "sampling theory")
_MOST_FOR_A_THEORY = 2500  # problems; more would hardly move its nine parameters
# The regression is a Gaussian process, by random waves (Rahimi & Recht 2007). These were chosen on
# choices13k and cpc18, with kinds of problem held out. Lengths are in SDs of a typical feature.
_N_WAVES, _LEAD_LENGTH, _CONTEXT_LENGTH = 1200, 0.8, 2.0
_PENALTIES, _SLOPE_SIZE = (0.1, 0.3, 1.0, 3.0, 10.0), 0.4
_CLIP = 4  # SDs


@dataclass(frozen=True)
class Material:
    """The predicted dataset's problems, followed by those of the related ones."""

    offers: Offers
    targets: Targets  # a group is the problems that differ at most in feedback
    people: Rows  # 0 is those of the predicted dataset

    def __getitem__(self, rows: Rows) -> "Material":
        return Material(self.offers[rows], self.targets[rows], self.people[rows])

    def plain_rows(self, people: int) -> Rows:
        """Theirs without feedback, of which the theories know nothing; or all, if none is so."""
        rows = np.flatnonzero(self.people == people)
        plain = np.array([not self.offers.problems[row].feedback for row in rows], bool)
        return rows[plain] if plain.any() else rows


@dataclass(frozen=True)
class Regression:
    centres: Floats  # of the leads, which are zero, and then of the context
    spreads: Floats
    lead_waves: NDArray[np.float32]  # (leads, waves)
    context_waves: NDArray[np.float32]  # (context, people and a phase; waves)
    coefficients: Floats

    def terms(self, leads: Floats, context: Floats, people: Floats) -> Floats:
        scaled = ((np.hstack([leads, context]) - self.centres) / self.spreads).clip(-_CLIP, _CLIP)
        odd, even = np.hsplit(scaled.astype(np.float32), [leads.shape[1]])
        groups = np.column_stack([people, np.ones(len(people))]).astype(np.float32)
        waves = np.sin(odd @ self.lead_waves)
        waves *= np.cos(np.hstack([even, groups]) @ self.context_waves)
        slopes = (groups[:, :, None] * odd[:, None]).reshape(len(leads), -1)
        sizes = 2 / waves.shape[1] ** 0.5, _SLOPE_SIZE / leads.shape[1] ** 0.5
        return np.hstack([sizes[0] * waves, sizes[1] * slopes])


@dataclass(frozen=True)
class Combined:
    theories: Floats  # (people, theory, parameter); no theory for delays
    regression: Regression
    forest: Forest

    def predict(self, offers: Offers) -> Floats:
        """A column for the people of each dataset."""
        rates, columns = theory_rates(self.theories, offers), []
        for people in range(len(self.theories)):
            inputs, expected = _inputs(offers, rates, np.full(len(rates), people))
            smooth = self.regression.terms(*inputs) @ self.regression.coefficients
            given, swapped = map(self.forest.predict, _both_ways(*inputs, expected))
            columns.append(expected + (smooth + (given - swapped) / 2) / 2)
        return np.column_stack(columns).clip(0, 1)


def related_problems(table: pd.DataFrame, others: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """The rows of the datasets of its kind, risky or delayed, with their `source`. A row that
    several datasets hold is taken once."""
    alike = {name: x for name, x in others.items() if has_delays(x) == has_delays(table)}
    parts = [table.assign(source=""), *(x.assign(source=name) for name, x in alike.items())]
    joined = pd.concat(parts, ignore_index=True)
    first_holder = joined.groupby([problem_keys(joined), "rate"])["source"].transform("first")
    is_new = (joined["source"] == first_holder) & (joined["source"] != "")
    return joined[is_new].reset_index(drop=True)


def material_from(joined: pd.DataFrame, people: Rows) -> Material:
    counts = joined["count"].fillna(1)
    # Counts weigh problems within a dataset. A small dataset's rows count for somewhat more, or
    # the largest would settle everything.
    sizes = np.bincount(people)[people]
    weights = counts / counts.groupby(people).transform("mean") * (sizes.max() / sizes) ** 0.25
    groups = pd.factorize(problem_keys(joined.assign(feedback=False)))[0]
    targets = Targets(joined["rate"].to_numpy(float), weights.to_numpy(float), groups)
    return Material(offers_in(problems_in(joined)), targets, people)


def fit_combined(material: Material, n_people: int) -> Combined:
    theories = np.empty((n_people, 0, 0))
    if not any(problem.delayed for problem in material.offers.problems):
        theories = np.array([_fit_theories(material, people) for people in range(n_people)])
    rates = theory_rates(theories, material.offers)
    inputs, expected = _inputs(material.offers, rates, material.people)
    misses = replace(material.targets, rates=material.targets.rates - expected)
    twice = misses[np.tile(np.arange(len(expected)), 2)]
    mirrored = replace(twice, rates=np.append(misses.rates, -misses.rates))
    forest = fit_forest(np.vstack(_both_ways(*inputs, expected)), mirrored, 30, 5, 0.25)
    return Combined(theories, _fit_regression(*inputs, misses), forest)


def theory_rates(theories: Floats, offers: Offers) -> Floats:
    """(problems, people, theory)."""
    if not theories.size:
        return np.empty((len(offers.problems), len(theories), 0))
    gambles, draws = gambles_in(offers.problems), draws_from(offers.draws)
    rates = [[predict_discovered(a, gambles), predict_sampling(b, draws)] for a, b in theories]
    return np.array(rates).transpose(2, 0, 1)


def _fit_theories(material: Material, people: int) -> Floats:
    rows = material.plain_rows(people)
    if not len(rows):  # all their problems are held out
        rows = np.arange(len(material.people))
    own = material[np.random.default_rng(0).permutation(rows)[:_MOST_FOR_A_THEORY]]
    discovered = fit_discovered(gambles_in(own.offers.problems), own.targets)
    return np.array([discovered, fit_sampling(draws_from(own.offers.draws), own.targets)])


def _inputs(
    offers: Offers, rates: Floats, people: Rows
) -> tuple[tuple[Floats, Floats, Floats], Floats]:
    """The leads, the context and whose rate it is. Also the rate that their theories expect."""
    leads = np.hstack([offers.leads, logit(rates.clip(0.02, 0.98)).reshape(len(rates), -1)])
    own = rates[np.arange(len(rates)), people]
    expected = own.mean(axis=1) if own.size else np.full(len(rates), 0.5)
    return (leads, offers.context, np.eye(rates.shape[1])[people]), expected


def _both_ways(leads: Floats, context: Floats, people: Floats, expected: Floats) -> list[Floats]:
    leads = np.column_stack([leads, expected - 0.5])
    return [np.hstack([side * leads, context, people]) for side in (1, -1)]


def centres_and_spreads(leads: Floats, context: Floats) -> tuple[Floats, Floats]:
    """What never varies gets an endless spread, and so counts for nothing."""
    centres = np.append(np.zeros(leads.shape[1]), context.mean(axis=0))
    spreads = np.sqrt(((np.hstack([leads, context]) - centres) ** 2).mean(axis=0))
    return centres, np.where(spreads > 1e-6, spreads, np.inf)


def _fit_regression(leads: Floats, context: Floats, people: Floats, misses: Targets) -> Regression:
    rng, (centres, spreads) = np.random.default_rng(0), centres_and_spreads(leads, context)
    varying = [max(1, x.sum()) for x in np.split(np.isfinite(spreads), [leads.shape[1]])]
    lead_waves = rng.normal(0, varying[0] ** -0.5 / _LEAD_LENGTH, (leads.shape[1], _N_WAVES))
    shape = (context.shape[1] + people.shape[1], _N_WAVES)
    context_waves = rng.normal(0, varying[1] ** -0.5 / _CONTEXT_LENGTH, shape)
    with_phases = np.vstack([context_waves, rng.uniform(0, 2 * np.pi, _N_WAVES)])
    waves = lead_waves.astype(np.float32), with_phases.astype(np.float32)
    unfitted = Regression(centres, spreads, *waves, np.empty(0))
    roots = np.sqrt(misses.weights)
    terms = unfitted.terms(leads, context, people) * roots[:, None].astype(np.float32)
    return replace(unfitted, coefficients=_ridge(terms, roots * misses.rates))


def _ridge(terms: Floats, values: Floats) -> Floats:
    """With the penalty of the highest marginal likelihood, as datasets differ in their noise."""
    gram, moments = terms.T @ terms, (terms.T @ values.astype(np.float32)).astype(float)
    fits = []
    for penalty in _PENALTIES:
        root = cho_factor(gram + penalty * np.eye(len(gram)), check_finite=False)
        coefficients = cho_solve(root, moments, check_finite=False)
        left = max(values @ values - moments @ coefficients, 1e-12)
        deviance = len(values) * np.log(left) + np.log(root[0].diagonal() ** 2 / penalty).sum()
        fits.append((deviance, coefficients))
    return np.asarray(min(fits, key=lambda fit: fit[0])[1])
