"""Fits a predictor, and tests it twice: on random folds, and on unseen kinds of problem."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cogsmith.console import progress
from cogsmith.data.problems import targets_in
from cogsmith.fits.cross_validation import (
    FoldSettings,
    Row,
    cross_predict,
    score_held_out,
    squared_r,
)
from cogsmith.papers.arithmetic_gpt import baselines
from cogsmith.papers.arithmetic_gpt.embeddings import candidates_from, probe_features
from cogsmith.papers.arithmetic_gpt.network.weights import Checkpoint
from cogsmith.papers.arithmetic_gpt.prediction import intervals
from cogsmith.papers.arithmetic_gpt.prediction.combined import (
    COMBINED,
    THEORIES,
    Material,
    Rows,
    fit_combined,
    material_from,
    theory_rates,
)
from cogsmith.papers.arithmetic_gpt.prediction.offers import kind_of
from cogsmith.papers.arithmetic_gpt.prediction.predictor import EVERYONE, Predictor
from cogsmith.papers.arithmetic_gpt.probe import ProbeSettings, best_of, by_best, fit_probe
from cogsmith.tasks.layout import Floats

RANDOM, KINDS = "random folds", "kinds of problem"
_FEWEST_LEFT = 30  # problems to learn from, without a kind


@dataclass(frozen=True)
class HeldOut:
    """For each row that was scored, what a fit without its fold says."""

    folds: Rows
    by_people: Floats
    theories: Floats  # each one's rate for the predicted dataset's people
    widening: Floats


@dataclass(frozen=True)
class Assessment:
    rows: list[Row]  # the combined method, and its theories
    tests: list[dict[str, Any]]  # of the combined method and its intervals


def fit_predictor(
    network: Checkpoint,
    name: str,
    table: pd.DataFrame,
    related: pd.DataFrame,
    settings: ProbeSettings,
    folds: FoldSettings,
) -> tuple[Predictor, Assessment]:
    """Only the combined method learns from `related`, which `related_problems` gives."""
    joined = pd.concat([table.assign(source=name), related], ignore_index=True)
    # choices13k_all is the same people's other problems.
    labels = {"choices13k_all": "choices13k", EVERYONE: f"dataset {EVERYONE}"}
    people, names = pd.factorize(joined["source"].replace(labels))
    material, own = material_from(joined, people), np.arange(len(table))
    judged = [material.plain_rows(x) for x in range(len(names))]
    judged[0] = own
    scored, rates = np.concatenate(judged), material.targets.rates

    random = _random_folds(material, folds.of(table), folds)
    held_out = {RANDOM: _held_out(material, random, scored, len(table))}
    kinds = pd.factorize(np.array([kind_of(problem) for problem in material.offers.problems]))[0]
    if len(kinds) - np.bincount(kinds).max() >= _FEWEST_LEFT:
        held_out[KINDS] = _held_out(material, kinds, scored, len(table))

    problems, targets = material.offers.problems[: len(table)], targets_in(table)
    described = baselines.derived_features(problems)
    models = list(network.candidates.values())
    candidates = candidates_from(models, table, settings, folds)
    model = models[best_of(candidates)]
    predicted = {
        "trees": cross_predict(baselines.trees_learner, described, table, folds),
        "probe": by_best(candidates, table, folds),
        COMBINED: held_out[RANDOM].by_people[own, 0],
    }
    scores = {method: score_held_out(x, table, folds) for method, x in predicted.items()}
    errors = {
        method: {
            "rmse": scores[method].mse ** 0.5,
            "r2": scores[method].r2,
            "reach": intervals.calibrate(x, targets.rates),
        }
        for method, x in predicted.items()
    }
    measures = intervals.measures_of(material.offers.problems)
    ranges = {x: intervals.ranges_of(measures[people == i]) for i, x in enumerate(names)}
    predictor = Predictor(
        name,
        model,
        settings,
        fit_probe(probe_features(model, problems, settings)[0], targets, settings.penalty),
        baselines.fit_forest(described, targets),
        fit_combined(material, len(names)),
        intervals.familiar_with(material.offers),
        errors,
        dict(zip(names, _reaches(held_out[RANDOM], rates, judged), strict=True)),
        ranges | {EVERYONE: intervals.ranges_of(measures)},
    )
    theories = zip(THEORIES, held_out[RANDOM].theories[own].T, strict=False)  # none for delays
    rows = [Row(theory, score_held_out(x, table, folds), None) for theory, x in theories]
    tests = _tests(held_out, rates, dict(zip([name, *names[1:]], judged, strict=True)))
    return predictor, Assessment([*rows, Row(COMBINED, scores[COMBINED], None)], tests)


def _random_folds(material: Material, own: Rows, folds: FoldSettings) -> Rows:
    """The predicted dataset keeps the folds that every other model gets."""
    offers = material.targets.groups
    by_offer = np.random.default_rng(folds.seed).permutation(offers.max() + 1) % folds.count
    by_offer[offers[: len(own)]] = own
    return np.append(own, by_offer[offers[len(own) :]])


def _held_out(material: Material, folds: Rows, scored: Rows, n_own: int) -> HeldOut:
    n_people, offers = material.people.max() + 1, material.targets.groups
    by_people, widening = np.empty((len(folds), n_people)), np.empty(len(folds))
    n_theories = 0 if any(x.delayed for x in material.offers.problems) else len(THEORIES)
    theories, is_related = np.empty((len(folds), n_theories)), np.arange(len(folds)) >= n_own
    for fold in progress("cross-validating", np.unique(folds[scored]), leave=False):
        # A held-out problem is withheld from every dataset, with or without feedback.
        is_withheld = (folds == fold) | (is_related & np.isin(offers, offers[folds == fold]))
        kept, rows = material[np.flatnonzero(~is_withheld)], scored[folds[scored] == fold]
        fitted, new = fit_combined(kept, n_people), material.offers[rows]
        by_people[rows] = fitted.predict(new)
        theories[rows] = theory_rates(fitted.theories[:1], new)[:, 0]
        widening[rows] = intervals.familiar_with(kept.offers).widening(new)
    return HeldOut(folds, by_people, theories, widening)


def _reaches(random: HeldOut, rates: Floats, judged: list[Rows]) -> list[float]:
    return [
        intervals.calibrate(random.by_people[rows, people], rates[rows])
        for people, rows in enumerate(judged)
    ]


def _tests(
    held_out: dict[str, HeldOut], rates: Floats, judged: dict[str, Rows]
) -> list[dict[str, Any]]:
    """Each dataset, as predicted for its own people and for everyone."""
    tests, everyone = [], list(range(len(judged)))
    for people, (dataset, rows) in enumerate(judged.items()):
        choices = {dataset: [people]} | ({EVERYONE: everyone} if len(everyone) > 1 else {})
        for chosen, columns in choices.items():
            for scheme, held in held_out.items():
                predicted, low, high = np.empty((3, len(rates)))
                for fold in np.unique(held.folds[rows]):
                    new = rows[held.folds[rows] == fold]
                    # A fold never sizes its own intervals, unless it is all of a dataset.
                    others = [x[held.folds[x] != fold] for x in judged.values()]
                    others = [
                        x if len(x) else y for x, y in zip(others, judged.values(), strict=True)
                    ]
                    reaches = np.take(_reaches(held_out[RANDOM], rates, others), columns).tolist()
                    predicted[new], low[new], high[new] = intervals.interval(
                        held.by_people[new][:, columns], reaches, held.widening[new]
                    )
                found = _summary(predicted[rows], low[rows], high[rows], rates[rows])
                tests.append({"dataset": dataset, "people": chosen, "held_out": scheme, **found})
    return tests


def _summary(predicted: Floats, low: Floats, high: Floats, rates: Floats) -> dict[str, float]:
    return {
        "r2": squared_r(predicted, rates),
        "rmse": float(np.sqrt(np.mean((predicted - rates) ** 2))),
        "coverage": float(np.mean((low <= rates) & (rates <= high))),
        "width": float(np.mean(high - low)),
    }
