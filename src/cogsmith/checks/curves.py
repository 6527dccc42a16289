"""Predictive checks for any task: people's curves of choices and quantiles of times and ratings,
each with the band that a fitted model allows."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import PlainSerializer, PlainValidator
from scipy.special import stdtrit

from cogsmith.checks.simulation import drawn_one_step_ahead, twins_of
from cogsmith.checks.summaries import Setting, axes_before, axes_of, measures_of, options_of
from cogsmith.errors import CogsmithError
from cogsmith.fits.result import Fit
from cogsmith.responses.choices import CHOICES
from cogsmith.tasks.cohort import Cohort
from cogsmith.tasks.layout import Floats, Layout
from cogsmith.tasks.task import Task

BAND_LEVEL = 0.9
_BAND = 1.645  # standard deviations
_FEWEST_REPEATS, _MOST_REPEATS = 5, 40
_SIMULATED_TRIALS = 150_000  # for each model. A band pools its noise over people, so few will do
_FEWEST_CHOICES = 10  # at a point of a curve

_FEWEST_TRIALS = 20  # in a cell of quantiles, so that each tail has some

QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
CURVE_COLUMNS = "model choice measure axis x choices observed predicted low high".split()
_QUANTILE_COLUMNS = (
    "model measure response axis x place quantile trials observed predicted low high".split()
)

# Trials that give the history, and those that give the responses: the same, or real and predicted.
Dataset = tuple[Floats, Floats]
_Key = tuple[str, str, str]  # choice, measure, axis
_Cell = tuple[str, str, str, str, int]  # measure, response, axis, and a label and place on it

StoredFrame = Annotated[
    pd.DataFrame, PlainValidator(pd.DataFrame), PlainSerializer(lambda x: x.to_dict("list"))
]


@dataclass(frozen=True)
class Curves:
    points: StoredFrame  # of choices
    n_repeats: int
    why_one_step: Mapping[str, str]  # for each model that could not be simulated
    quantiles: StoredFrame = dataclasses.field(default_factory=pd.DataFrame)  # of times and ratings


def predictive_curves(
    task: Task, cohort: Cohort, fits: Sequence[Fit], conditions: Sequence[str], seed: int
) -> Curves:
    setting = Setting.of(task, cohort, conditions)
    real = np.concatenate([sitting.trials.rows for sitting in cohort.sittings])
    n_repeats = int(np.clip(_SIMULATED_TRIALS // len(real), _FEWEST_REPEATS, _MOST_REPEATS))
    observed = dict(_counts(setting, (real, real))) if CHOICES in fits[0].responses else {}
    parts = []
    quantiles = list[tuple[object, ...]]()
    why_one_step = {}
    for fit in fits:
        try:
            datasets = [(rows, rows) for rows in twins_of(task, cohort, fit, n_repeats, seed)]
        except CogsmithError as error:
            why_one_step[fit.model.name] = str(error)
            drawn = drawn_one_step_ahead(task, cohort, fit, n_repeats, seed)
            datasets = [(real, rows) for rows in drawn]
        quantiles += _quantile_points(setting, fit, real, datasets)
        repeats = [dict(_counts(setting, dataset)) for dataset in datasets]
        for key, (labels, counts) in observed.items():
            curve = _curve(counts, np.array([repeat[key][1] for repeat in repeats]))
            named = dict(zip(("choice", "measure", "axis"), key, strict=True))
            parts.append(pd.DataFrame({"model": fit.model.name, **named, "x": labels, **curve}))
    points = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=CURVE_COLUMNS)
    shown = points[points["choices"] >= _FEWEST_CHOICES]
    table = pd.DataFrame(quantiles, columns=_QUANTILE_COLUMNS)
    return Curves(shown, n_repeats, why_one_step, table)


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


def _quantile_points(
    setting: Setting, fit: Fit, real: Floats, datasets: Sequence[Dataset]
) -> Iterator[tuple[object, ...]]:
    """Everyone's trials are pooled, in the data and in each of the model's datasets alike."""
    layout = setting.task.layout.only(fit.responses)
    repeats = [dict(_cells(setting, layout, dataset)) for dataset in datasets]
    for cell, (count, observed) in _cells(setting, layout, (real, real)):
        simulated = np.array([repeat[cell][1] for repeat in repeats if cell in repeat])
        if count < _FEWEST_TRIALS:
            continue
        predicted = reach = np.full(len(QUANTILES), np.nan)  # if the model hardly ever does this
        if (n := len(simulated)) > 2:
            predicted = simulated.mean(axis=0)
            # The model's own mean and spread are uncertain too, as they come from few repeats.
            spread = simulated.std(axis=0, ddof=1) * np.sqrt(1 + 1 / n)
            reach = spread * stdtrit(n - 1, (1 + BAND_LEVEL) / 2)
        for quantile, seen, centre, half in zip(QUANTILES, observed, predicted, reach, strict=True):
            yield fit.model.name, *cell, quantile, count, seen, centre, centre - half, centre + half


def _cells(
    setting: Setting, layout: Layout, dataset: Dataset
) -> Iterator[tuple[_Cell, tuple[int, Floats]]]:
    history, made = dataset
    for name, step in layout.measures.items():
        field = layout.field(name)
        responses, chosen = [""], np.zeros(len(made), int)
        if step in layout.choices:
            responses, chosen = options_of(setting, layout.choices.index(step), made)
        axes = axes_before(setting, field, history)
        plotted = step.plotted(history, made)
        for index, response in enumerate(responses):
            given = (history[:, step.scored] > 0) & (chosen == index) & ~np.isnan(plotted)
            for axis, (labels, places) in axes.items():
                for place, label in enumerate(labels):
                    if len(values := plotted[given & (places == place)]):
                        cell = (name, response, axis, label, place)
                        yield cell, (len(values), step.quantiles(values, QUANTILES))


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
