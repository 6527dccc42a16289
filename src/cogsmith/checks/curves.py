"""Predictive checks for any task: people's curves, with the band that a fitted model allows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cogsmith.checks.quantiles import QUANTILE_COLUMNS, Dataset, quantile_points
from cogsmith.checks.simulation import simulate_sittings
from cogsmith.checks.summaries import Setting, axes_of, measures_of
from cogsmith.checks.traces import drawn_one_step_ahead, trace_model
from cogsmith.errors import CogsmithError
from cogsmith.fits.population import points_of
from cogsmith.fits.result import Fit, Row
from cogsmith.responses.choices import CHOICES
from cogsmith.storage import seed_from
from cogsmith.tasks.cohort import Cohort
from cogsmith.tasks.layout import Floats
from cogsmith.tasks.task import Task

BAND_LEVEL = 0.9
_BAND = 1.645  # standard deviations
_FEWEST_REPEATS, _MOST_REPEATS = 5, 40
_SIMULATED_TRIALS = 150_000  # for each model. A band pools its noise over people, so few will do
_FEWEST_CHOICES = 10  # at a point of a curve

CURVE_COLUMNS = "model choice measure axis x choices observed predicted low high".split()
_Key = tuple[str, str, str]  # choice, measure, axis


@dataclass(frozen=True)
class Curves:
    points: pd.DataFrame  # of choices
    n_repeats: int
    why_one_step: Mapping[str, str]  # for each model that could not be simulated
    quantiles: pd.DataFrame  # of times and ratings


def predictive_curves(
    task: Task, cohort: Cohort, fits: Sequence[Fit], conditions: Sequence[str], seed: int
) -> Curves:
    setting = Setting.of(task, cohort, conditions)
    real = np.concatenate([sitting.trials.rows for sitting in cohort.sittings])
    n_repeats = int(np.clip(_SIMULATED_TRIALS // len(real), _FEWEST_REPEATS, _MOST_REPEATS))
    observed = dict(_counts(setting, (real, real))) if CHOICES in fits[0].responses else {}
    parts = []
    quantiles: list[Row] = []
    why_one_step = {}
    for fit in fits:
        try:
            datasets = _simulated(task, cohort, fit, n_repeats, seed)
        except CogsmithError as error:
            why_one_step[fit.model.name] = str(error)
            datasets = list(_one_step_ahead(task, cohort, fit, real, n_repeats, seed))
        quantiles += quantile_points(setting, fit, real, datasets, BAND_LEVEL)
        repeats = [dict(_counts(setting, dataset)) for dataset in datasets]
        for key, (labels, counts) in observed.items():
            curve = _curve(counts, np.array([repeat[key][1] for repeat in repeats]))
            named = dict(zip(("choice", "measure", "axis"), key, strict=True))
            parts.append(pd.DataFrame({"model": fit.model.name, **named, "x": labels, **curve}))
    points = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=CURVE_COLUMNS)
    shown = points[points["choices"] >= _FEWEST_CHOICES]
    return Curves(shown, n_repeats, why_one_step, pd.DataFrame(quantiles, columns=QUANTILE_COLUMNS))


def _simulated(task: Task, cohort: Cohort, fit: Fit, n_repeats: int, seed: int) -> list[Dataset]:
    """At draws from each posterior. At its mean, even the true model is too consistent."""
    datasets = []
    for repeat in range(n_repeats):
        points = points_of(fit, cohort, repeat)
        twins = simulate_sittings(task, fit.model, cohort.sittings, points, seed_from(seed, repeat))
        rows = np.concatenate([twin.rows for twin in twins])
        datasets.append((rows, rows))
    return datasets


def _one_step_ahead(
    task: Task, cohort: Cohort, fit: Fit, real: Floats, n_repeats: int, seed: int
) -> Iterator[Dataset]:
    """Each choice is drawn given the person's real past."""
    if fit.responses != (CHOICES,):
        for repeat in range(n_repeats):
            sample = (cohort.sittings, points_of(fit, cohort, repeat))
            yield (
                real,
                drawn_one_step_ahead(fit.model, task.layout, *sample, seed_from(seed, repeat)),
            )
        return
    traces = [
        trace_model(fit.model, task.layout, cohort.sittings, points_of(fit, cohort, draw))
        for draw in range(_FEWEST_REPEATS)
    ]
    rng = np.random.default_rng(seed)
    for trace in traces * (_MOST_REPEATS // _FEWEST_REPEATS):
        rows = real.copy()
        for choice, chances in zip(task.layout.choices, trace.probabilities, strict=True):
            passed = rng.random((len(rows), 1)) >= chances.cumsum(axis=1)[:, :-1]
            rows[:, choice.chosen] = passed.sum(axis=1)
        yield real, rows


def _counts(setting: Setting, dataset: Dataset) -> Iterator[tuple[_Key, tuple[list[str], Floats]]]:
    """For each curve: its labels, and (hits and choices, people, points)."""
    history, made = dataset
    n_people = setting.people.max() + 1
    for number, choice in enumerate(setting.task.layout.choices):
        axes = axes_of(setting, number, history)
        for measure, hits in measures_of(setting, number, history, made).items():
            for axis, (labels, places) in axes.items():
                used = (history[:, choice.scored] > 0) & ~np.isnan(hits) & (places >= 0)
                cells = setting.people[used] * len(labels) + places[used]
                sums = [np.bincount(cells, x, n_people * len(labels)) for x in (hits[used], None)]
                yield (choice.name, measure, axis), (labels, np.reshape(sums, (2, n_people, -1)))


def _curve(observed: Floats, repeats: Floats) -> dict[str, Floats]:
    """People are independent, so the variance of their pooled share is a sum of their own."""
    hits, choices = repeats[:, 0], repeats[:, 1]
    with np.errstate(invalid="ignore", divide="ignore"):  # a point may have no choices
        share = hits.sum(axis=(0, 1)) / choices.sum(axis=(0, 1))
        variance = (hits - share * choices).var(axis=0, ddof=1).sum(axis=0)
        # The model's own mean is uncertain too, as it comes from few repeats.
        spread = np.sqrt(variance * (1 + 1 / len(repeats))) / choices.sum(axis=1).mean(axis=0)
        return {
            "choices": observed[1].sum(axis=0).astype(int),
            "observed": observed[0].sum(axis=0) / observed[1].sum(axis=0),
            "predicted": share,
            "low": np.clip(share - _BAND * spread, 0, 1),
            "high": np.clip(share + _BAND * spread, 0, 1),
        }


def misfit(points: pd.DataFrame, by: Sequence[str] = ("axis",)) -> pd.DataFrame:
    """For each model and axis: how many points lie within the band, and the largest gap."""
    table = points.assign(
        inside=points["observed"].between(points["low"] - 1e-9, points["high"] + 1e-9),
        gap=(points["observed"] - points["predicted"]).abs(),
    )
    by_axis = table.groupby(["model", *by], sort=False)
    columns = {
        "points": by_axis.size(),
        "share within the band": by_axis["inside"].mean(),
        "largest gap": by_axis["gap"].max(),
    }
    return pd.DataFrame(columns).reset_index()
