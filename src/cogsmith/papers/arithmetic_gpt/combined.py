"""The best predictor: trees over the task features, the embeddings and the discovered theory,
which learn from related datasets too.

Each dataset gets its own fit of the theory, since their people differ. The trees learn what
those fits miss, which the datasets largely share. Choices with delays have no theory.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cogsmith.data.problems import Problem, Targets, problem_keys, problems_in
from cogsmith.fits.cross_validation import Learner, Predict
from cogsmith.papers.arithmetic_gpt.baselines import Forest, derived_features, fit_forest
from cogsmith.papers.arithmetic_gpt.theories import fit_discovered, gambles_in, predict_discovered
from cogsmith.tasks.layout import Floats

Rows = NDArray[Any]  # of whole numbers

COMBINED, WITHOUT_EMBEDDINGS = "combined", "combined, without embeddings"
THEORY = "discovered theory"
_N_AXES = 16  # principal axes of the embeddings; hundreds of columns would crowd out the rest


@dataclass(frozen=True)
class Combined:
    theories: Floats  # a row for each dataset, the predicted one first; none for delays
    axes: Floats  # (embedded features, axes)
    forest: Forest

    def predict(self, problems: Sequence[Problem], described: Floats, embedded: Floats) -> Floats:
        """For people like those of the predicted dataset."""
        sources = np.zeros(len(problems), int)
        features, expected = _inputs(
            problems, described, embedded @ self.axes, self.theories, sources
        )
        return np.clip(expected + self.forest.predict(features), 0, 1)


@dataclass(frozen=True)
class Material:
    """The predicted dataset's problems, followed by those of the related ones."""

    problems: list[Problem]
    described: Floats
    embedded: Floats
    targets: Targets  # a group is the problems that differ at most in feedback
    sources: Rows  # 0 is the predicted dataset

    def without_embeddings(self) -> "Material":
        return replace(self, embedded=self.embedded[:, :0])

    def __getitem__(self, rows: Rows) -> "Material":
        arrays = {name: part[rows] for name, part in vars(self).items() if name != "problems"}
        return Material([self.problems[row] for row in rows], **arrays)


def has_delays(table: pd.DataFrame) -> bool:
    return bool((table[["a_delay", "b_delay"]] > 0).any(axis=None))


def related_problems(table: pd.DataFrame, others: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """The rows of the datasets of its kind, risky or delayed, with their `source`. A row that
    several datasets hold is taken once."""
    alike = {name: x for name, x in others.items() if has_delays(x) == has_delays(table)}
    parts = [table.assign(source=""), *(x.assign(source=name) for name, x in alike.items())]
    joined = pd.concat(parts, ignore_index=True)
    first_holder = joined.groupby([problem_keys(joined), "rate"])["source"].transform("first")
    is_new = (joined["source"] == first_holder) & (joined["source"] != "")
    return joined[is_new].reset_index(drop=True)


def material_from(joined: pd.DataFrame, embedded: Floats) -> Material:
    """`joined` has the predicted dataset first, and each row's `source`."""
    problems = problems_in(joined)
    # Next to counted rates, an uncounted one is taken as typical, and not as one person's.
    counts = joined["count"].fillna(joined["count"].median()).fillna(1).to_numpy(float)
    offers = pd.factorize(problem_keys(joined.assign(feedback=False)))[0]
    targets = Targets(joined["rate"].to_numpy(float), counts, offers)
    sources = pd.factorize(joined["source"])[0]
    return Material(problems, derived_features(problems), embedded, targets, sources)


def fit_combined(material: Material, rows: Rows) -> Combined:
    """On these rows of the predicted dataset, and the related rows that offer none of its rest."""
    predicted = np.flatnonzero(material.sources == 0)
    offers = material.targets.groups
    withheld = np.isin(offers, offers[np.setdiff1d(predicted, rows)])
    rows = np.append(rows, np.flatnonzero((material.sources > 0) & ~withheld))
    chosen = material[rows]
    sources = pd.factorize(chosen.sources)[0]
    theories = np.empty((0, 0))
    if not any(problem.delayed for problem in material.problems):
        theories = np.array([_fit_theory(material[rows[sources == x]]) for x in np.unique(sources)])
    axes = _principal_axes(chosen.embedded)
    features, expected = _inputs(
        chosen.problems, chosen.described, chosen.embedded @ axes, theories, sources
    )
    misses = replace(chosen.targets, rates=chosen.targets.rates - expected)
    forest = fit_forest(features, misses, n_trees=100, min_leaf=5, share=1 / 3)
    return Combined(theories, axes, forest)


def combined_learner(material: Material) -> Learner:
    """Its features are row numbers."""

    def learn(rows: Rows, _: Targets) -> Predict:
        fitted = fit_combined(material, rows)

        def predict(new: Rows) -> Floats:
            held = material[new]
            return fitted.predict(held.problems, held.described, held.embedded)

        return predict

    return learn


def theory_learner(material: Material) -> Learner:
    """Its features are row numbers."""

    def learn(rows: Rows, _: Targets) -> Predict:
        theory = _fit_theory(material[rows])
        return lambda new: predict_discovered(theory, gambles_in(material[new].problems))

    return learn


def _fit_theory(material: Material) -> Floats:
    return fit_discovered(gambles_in(material.problems), material.targets)


def _inputs(
    problems: Sequence[Problem], described: Floats, scores: Floats, theories: Floats, sources: Rows
) -> tuple[Floats, Floats]:
    """The trees' features, and the rate that each row's own fit of the theory expects."""
    features = np.column_stack([described, scores, sources])
    if not len(theories):
        return features, np.zeros(len(problems))
    gambles = gambles_in(problems)
    rates = np.column_stack([predict_discovered(theory, gambles) for theory in theories])
    return np.hstack([features, rates]), rates[np.arange(len(problems)), sources]


def _principal_axes(embedded: Floats) -> Floats:
    spread = embedded.std(axis=0)
    spread[spread < 1e-6] = np.inf
    scaled = (embedded - embedded.mean(axis=0)) / spread
    return np.asarray(np.linalg.eigh(scaled.T @ scaled)[1][:, -_N_AXES:] / spread[:, None])
