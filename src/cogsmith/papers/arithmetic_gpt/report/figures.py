"""Arithmetic-GPT's figures. Each function draws one from plain results."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cogsmith.papers.arithmetic_gpt.network.equations import sample_probabilities, sample_values
from cogsmith.papers.arithmetic_gpt.network.settings import EquationSettings
from cogsmith.report.figures import grid_of_panels, heat_map

_AXIS_LABELS = {"probability": "probability", "value": "amount", "discount": "delay t in 0.99^t"}


def distributions(settings: EquationSettings) -> Figure:
    figure, [[left, right]] = grid_of_panels(1, 2)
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
    figure, [[left, right]] = grid_of_panels(1, 2)
    for index, (name, record) in enumerate(inspections.items()):
        history = pd.DataFrame(record["history"]).set_index("equations")
        left.plot(history["validation_loss"], color=f"C{index}", label=name.replace("_", " "))
        left.plot(history["train_loss"], color=f"C{index}", linestyle=":")
        errors = np.clip(record["errors"]["ecological"], -50, 50)
        right.hist(errors, np.linspace(-51, 51, 52), histtype="step", color=f"C{index}", log=True)
    left.set(xlabel="equations trained on", ylabel="loss (solid: validation; dotted: training)")
    left.locator_params(axis="x", nbins=5)
    left.legend(frameon=False, fontsize=8)
    right.set_xlabel("greedy answer minus truth, clipped at ±50")
    right.set_ylabel("ecological test equations")
    return figure


def implicit_functions(models: Mapping[str, Mapping[str, Any]]) -> Figure:
    figure, rows = grid_of_panels(len(models), 3, height=2.5)
    for row, (model, curves) in zip(rows, models.items(), strict=True):
        row[0].set_ylabel(model.replace("_", " "), parse_math=False)
        for axes, (name, curve) in zip(row, curves.items(), strict=True):
            axes.plot(curve["inputs"], curve["positions"], "k.", markersize=3)
            axes.plot(curve["inputs"], curve["fitted"], "C3")
            fitted = ", ".join(
                f"{k} {x:.2f}" for k, x in curve["parameters"].items() if k != "scale"
            )
            axes.set_title(f"{fitted}; R² {curve['r2']:.2f}", fontsize=9)
            axes.set_xlabel(_AXIS_LABELS[name])
    return figure


def over_training(panels: Mapping[str, pd.DataFrame]) -> Figure:
    """Each table is indexed by the equations trained on, from zero."""
    figure, [row] = grid_of_panels(1, len(panels))
    for axes, (label, table) in zip(row, panels.items(), strict=True):
        for name, column in table.items():
            axes.plot(column, ".-", label=name)
        first_tick = 10 ** int(np.log10(max([1, *table.index[1:2]])))
        axes.set_xscale("symlog", linthresh=first_tick, linscale=0.5)
        axes.set(xlabel="equations trained on", ylabel=label)
        axes.legend(frameon=False, fontsize=8)
    return figure


def heat_maps(tables: Mapping[str, pd.DataFrame]) -> Figure:
    figure, [panels] = grid_of_panels(1, len(tables))
    for axes, (title, table) in zip(panels, tables.items(), strict=True):
        heat_map(axes, title, table, 1)
    return figure
