"""Predictive checks of times and ratings: their quantiles, for each response and condition."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import stdtrit

from cogsmith.checks.summaries import Setting, axes_before, options_of
from cogsmith.fits.result import Fit, Row
from cogsmith.tasks.layout import Floats, Layout

QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
QUANTILE_COLUMNS = (
    "model measure response axis x place quantile trials observed predicted low high".split()
)
_FEWEST_TRIALS = 20  # in a cell, so that each tail has some

# Trials that give the history, and those that give the responses: the same, or real and predicted.
Dataset = tuple[Floats, Floats]
_Cell = tuple[str, str, str, str, int]  # measure, response, axis, and a label and place on it


def quantile_points(
    setting: Setting, fit: Fit, real: Floats, datasets: Sequence[Dataset], level: float
) -> Iterator[Row]:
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
            reach = (
                simulated.std(axis=0, ddof=1) * np.sqrt(1 + 1 / n) * stdtrit(n - 1, (1 + level) / 2)
            )
        for quantile, seen, centre, half in zip(QUANTILES, observed, predicted, reach, strict=True):
            values = (
                fit.model.name,
                *cell,
                quantile,
                count,
                seen,
                centre,
                centre - half,
                centre + half,
            )
            yield dict(zip(QUANTILE_COLUMNS, values, strict=True))


def _cells(
    setting: Setting, layout: Layout, dataset: Dataset
) -> Iterator[tuple[_Cell, tuple[int, Floats]]]:
    history, made = dataset
    for step in layout.steps:
        if not step.measure:
            continue
        field = layout.field(step.measure)
        responses, chosen = [""], np.zeros(len(made), int)
        if step in layout.choices:
            responses, chosen = options_of(setting, layout.choices.index(step), made)
        axes = axes_before(setting, field, history)
        for index, response in enumerate(responses):
            given = (history[:, step.scored] > 0) & (chosen == index)
            for axis, (labels, places) in axes.items():
                for place, label in enumerate(labels):
                    if len(values := made[given & (places == place), field.offset]):
                        cell = (field.name, response, axis, label, place)
                        yield cell, (len(values), step.quantiles(values, QUANTILES))
