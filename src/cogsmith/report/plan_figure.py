"""The plot of a plan: power, model recovery and parameter recovery."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from cogsmith.planning.forecast import Forecast
from cogsmith.report.figures import AS_WORDS, flow_of_panels


def plan(found: Forecast) -> Figure:
    settings = found.study.settings
    curves = [(f"Power for {name}", "power", x) for name, x in _parts(found.power, "parameter")]
    for name, rows in _parts(found.identification, "model"):
        curves.append((f"{name} is found, if true", "identified", rows[rows["people"] > 1]))
    models = _parts(found.recovery.dropna(), "model")
    figure, panels = flow_of_panels(len(curves) + len(models), 3, 3.1)
    figure.set_figwidth(1.15 * figure.get_figwidth())
    for axes, (title, column, rows) in zip(panels, curves, strict=False):
        for trials, own in rows.groupby("trials"):
            _curve(axes, own["people"], own, column, f"{trials} trials")
        axes.axhline(settings.power, color="grey", linestyle=":", linewidth=1)
        _finish(axes, title, settings.counted, "share of studies")
    for axes, (model, rows) in zip(panels[len(curves) :], models, strict=True):
        for name, own in rows.groupby("parameter", sort=False):
            _curve(axes, own["trials"], own, "r", str(name))
        axes.set_xticks(settings.trials)
        _finish(axes, f"Recovery in {model}", "trials", "correlation with the true value")
    return figure


def _parts(rows: pd.DataFrame, name: str) -> list[tuple[Any, pd.DataFrame]]:
    return list(rows.groupby(name, sort=False)) if len(rows) else []


def _curve(axes: Any, x: pd.Series, rows: pd.DataFrame, name: str, label: str) -> None:
    reach = [rows[name] - rows[f"{name}_low"], rows[f"{name}_high"] - rows[name]]
    axes.errorbar(x, rows[name], reach, marker="o", markersize=4, label=label)


def _finish(axes: Any, title: str, x_label: str, y_label: str) -> None:
    axes.set(xlabel=x_label, ylabel=y_label, ylim=(min(0, axes.get_ylim()[0]), 1.03))
    axes.set_title(title, fontsize=10, **AS_WORDS)
    axes.legend(frameon=False, fontsize=9)
