"""Both engines' figures. Each function draws one from plain results."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cogsmith.arithmetic.equations import sample_probabilities, sample_values
from cogsmith.arithmetic.settings import EquationSettings
from cogsmith.modeling.predictive import OBSERVED
from cogsmith.storage import atomic_path

_AXIS_LABELS = {"probability": "probability", "value": "amount", "discount": "delay t in 0.99^t"}


def save_figure(figure: Figure, title: str, path: Path) -> None:
    figure.suptitle(title, fontsize=10, parse_math=False, wrap=True)
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    with atomic_path(path) as scratch:
        figure.savefig(scratch, dpi=130)


def _panels(n_rows: int, n_columns: int, height: float = 3.4) -> tuple[Figure, Any]:
    figure = Figure((max(7, 4.2 * n_columns), height * n_rows + 0.4), layout="constrained")
    return figure, figure.subplots(n_rows, n_columns, squeeze=False)


def distributions(settings: EquationSettings) -> Figure:
    figure, [[left, right]] = _panels(1, 2)
    for name in ("ecological", "uniform"):
        rng, own = np.random.default_rng(0), settings.variant(name)
        style = {"density": True, "histtype": "step", "label": name}
        left.hist(sample_probabilities(rng, own, (200_000,)), 25, **style)
        right.hist(sample_values(rng, own, (200_000,)), np.geomspace(1, 300, 25), **style)
    left.set(xlabel="probability", ylabel="density")
    right.set(xlabel="value", ylabel="density", xscale="log", yscale="log")
    left.legend(frameon=False)
    return figure


def learning(inspections: Mapping[str, Any]) -> Figure:
    figure, [[left, right]] = _panels(1, 2)
    for index, (name, record) in enumerate(inspections.items()):
        history = pd.DataFrame(record["history"]).set_index("equations")
        left.plot(history["validation_loss"], color=f"C{index}", label=name.replace("_", " "))
        left.plot(history["train_loss"], color=f"C{index}", linestyle=":")
        errors = np.clip(record["errors"]["ecological"], -50, 50)
        right.hist(errors, np.linspace(-51, 51, 52), histtype="step", color=f"C{index}", log=True)
    left.set(xlabel="equations trained on", ylabel="loss (solid: validation; dotted: training)")
    left.locator_params(axis="x", nbins=5)
    left.legend(frameon=False, fontsize=8)
    right.set(
        xlabel="greedy answer minus truth, clipped at ±50", ylabel="ecological test equations"
    )
    return figure


def implicit_functions(inspections: Mapping[str, Any]) -> Figure:
    figure, rows = _panels(len(inspections), 3, height=2.5)
    for row, (model, record) in zip(rows, inspections.items(), strict=True):
        row[0].set_ylabel(model.replace("_", " "), parse_math=False)
        for axes, (name, curve) in zip(row, record["functions"].items(), strict=True):
            axes.plot(curve["inputs"], curve["positions"], "k.", markersize=3)
            axes.plot(curve["inputs"], curve["fitted"], "C3")
            fitted = ", ".join(
                f"{k} {x:.2f}" for k, x in curve["parameters"].items() if k != "scale"
            )
            axes.set_title(f"{fitted}; R² {curve['r2']:.2f}", fontsize=9)
            axes.set_xlabel(_AXIS_LABELS[name])
    return figure


def search_progress(curves: pd.DataFrame, metric: str, levels: Mapping[str, float]) -> Figure:
    figure, [[axes]] = _panels(1, 1)
    label = f"the LLM's best (mean and SEM over {curves.shape[1]} runs)"
    axes.errorbar(
        curves.index, curves.mean(axis=1), curves.sem(axis=1).fillna(0), marker="o", label=label
    )
    for index, (name, level) in enumerate(levels.items(), 1):
        axes.axhline(level, color=f"C{index}", linestyle="--", label=name)
    axes.set(xlabel="iteration", ylabel=f"validation {metric.upper()}", xticks=curves.index)
    axes.legend(frameon=False)
    return figure


def predictive_check(check: pd.DataFrame) -> Figure:
    figure, [[left, right]] = _panels(1, 2, height=4.4)
    by_condition = check.groupby(level="condition")
    means, errors = by_condition.mean(), by_condition.sem().fillna(0)
    for index, name in enumerate(check.columns):
        colour = "k" if name == OBSERVED else f"C{index - 1}"
        places = np.arange(len(means)) + 0.18 * (index - 1)
        left.errorbar(
            places, means[name], errors[name], fmt="o", markersize=4, color=colour, label=name
        )
        if name != OBSERVED:
            right.plot(check[OBSERVED], check[name], ".", color=colour, alpha=0.5)
    left.set_xticks(
        range(len(means)), means.index, rotation=45, ha="right", fontsize=8, parse_math=False
    )
    left.set_ylabel("share of choices (mean and SEM)")
    left.legend(frameon=False)
    right.axline((0.5, 0.5), slope=1, color="grey", linewidth=0.8)
    right.set(
        xlabel="observed, a point a participant and condition", ylabel="simulated from the fit"
    )
    return figure
