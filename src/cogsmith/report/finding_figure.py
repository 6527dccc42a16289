"""The picture that opens a report: a panel for each of its two sentences."""

import textwrap
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cogsmith.checks.curves import BAND_LEVEL
from cogsmith.fits.effects import EFFECT_LEVEL
from cogsmith.fits.result import Fit
from cogsmith.fits.scores import SCORES
from cogsmith.report.figures import AS_WORDS
from cogsmith.report.findings import ALPHA, Analysis
from cogsmith.report.population_figures import draw_curve
from cogsmith.report.sections import Picture

_MOST_ROWS = 10
Panel = tuple[Callable[[Any], None], str]  # what draws it, and its note


def finding_picture(analysis: Analysis) -> Picture | None:
    first = [_models(analysis)] if len(analysis.ranked) > 1 else []
    effects = [_effects(fit)] if (fit := analysis.tested) else []
    others = _behaviour(analysis)
    if not (panels := [*[*first, *others][: 2 - len(effects)], *effects]):
        return None
    figure = Figure((4.6 * len(panels), 3.3), layout="constrained")
    for axes, (draw, _) in zip(
        figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True
    ):
        draw(axes)
    notes = list(dict.fromkeys(note for _, note in panels))
    if len(notes) > 1:
        notes = [
            f"{side}: {note[0].lower()}{note[1:]}"
            for side, note in zip(("Left", "Right"), notes, strict=True)
        ]
    return Picture("finding", "The main results", figure, (" ".join(notes),))


def _name_rows(axes: Any, names: list[str]) -> None:
    labels = [textwrap.fill(name, 26, max_lines=2) for name in names]
    axes.set_yticks(range(len(labels)), labels, fontsize=9, **AS_WORDS)
    axes.set_ylim(len(labels) - 0.5, -0.5)


def _models(analysis: Analysis) -> Panel:
    best, metric = analysis.best, analysis.metric
    if analysis.is_mixture:
        rows = {x.model.name: x.values("p_model") for x in analysis.ranked}
        label, meaning = "probability of following the model", "Each dot is a participant"
    else:
        own = best.values(metric)
        rows = {x.model.name: x.by_person(x.values(metric) - own) for x in analysis.ranked[1:]}
        label = textwrap.fill(f"{SCORES[metric].title}, minus that of {best.model.name}", 44)
        meaning = f"Each dot is a participant, whom {best.model.name} explains better if above zero"
    rows = dict(list(rows.items())[:_MOST_ROWS])

    def draw(axes: Any) -> None:
        rng = np.random.default_rng(0)
        for place, values in enumerate(rows.values()):
            axes.plot(values, place + rng.uniform(-0.2, 0.2, len(values)), "C0.", alpha=0.45)
            axes.plot(values.mean(), place, "k|", markersize=26, markeredgewidth=2)
        axes.axvline(0, color="grey", linewidth=0.8)
        _name_rows(axes, list(rows))
        axes.set_xlabel(label, **AS_WORDS)

    return draw, f"{meaning}; bars are means."


def _effects(fit: Fit) -> Panel:
    assert fit.population
    every = pd.DataFrame(fit.population.effects)
    rows = every.nsmallest(_MOST_ROWS, "p").sort_index()

    def draw(axes: Any) -> None:
        for place, row in enumerate(rows.itertuples()):
            colour = "C3" if row.p_holm < ALPHA else "0.35"
            axes.hlines(place, row.logit_low, row.logit_high, color=colour)
            axes.plot(row.logit, place, "o", color=colour)
        axes.axvline(0, color="grey", linewidth=0.8)
        is_alike = every["term"].nunique() == 1
        _name_rows(axes, list(rows["parameter"] + ("" if is_alike else " by " + rows["term"])))
        what = f"effect of {every['term'][0]}" if is_alike else "effect"
        axes.set_xlabel(textwrap.fill(f"{what}, in logits", 44), **AS_WORDS)

    which = (
        "Effects"
        if len(rows) == len(every)
        else f"The clearest {len(rows)} of {len(every)} effects"
    )
    note = f"{which} in {fit.model.name}, with {EFFECT_LEVEL:.0%} credible intervals"
    return draw, note + "; red ones are reliable after correction" * bool(
        (rows["p_holm"] < ALPHA).any()
    ) + "."


def _behaviour(analysis: Analysis) -> list[Panel]:
    """The best model's first predictive checks, whether or not they flatter it."""
    name, curves = analysis.best.model.name, analysis.checks.curves
    note = f"What participants did, beside the {BAND_LEVEL:.0%} range that {name} predicts."
    points = curves.points[curves.points["model"] == name]
    parts = points.groupby(["choice", "measure", "axis"], sort=False)
    draws: list[Callable[[Any], None]] = [partial(_curve, part) for _, part in parts]
    if len(quantiles := curves.quantiles):
        own = quantiles[quantiles["model"] == name].groupby("measure", sort=False)
        draws[1:1] = [partial(_quantiles, part) for _, part in own]
    return [(draw, note) for draw in draws]


def _curve(points: pd.DataFrame, axes: Any) -> None:
    draw_curve(axes, points, list(points["model"][:1]))
    for text in axes.legend(frameon=False, fontsize=9).get_texts():
        text.set(**AS_WORDS)


def _quantiles(points: pd.DataFrame, axes: Any) -> None:
    observed, name = points["observed"], points["measure"].iloc[0]
    axes.vlines(observed, points["low"], points["high"], color="C0", alpha=0.5)
    axes.plot(observed, points["predicted"], "C0.")
    axes.axline((observed.mean(),) * 2, slope=1, color="grey", linewidth=0.8)
    axes.set_xlabel(f"observed quantiles of {name}", **AS_WORDS)
    axes.set_ylabel("predicted")
