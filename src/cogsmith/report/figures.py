"""Both engines' figures. Each function draws one from plain results."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cogsmith.arithmetic.equations import sample_probabilities, sample_values
from cogsmith.arithmetic.settings import EquationSettings
from cogsmith.checks.predictive import OBSERVED
from cogsmith.inference.fits import metric_name
from cogsmith.search.record import Explanation
from cogsmith.storage import atomic_path, write_text

_AXIS_LABELS = {"probability": "probability", "value": "amount", "discount": "delay t in 0.99^t"}


def save_figure(figure: Figure, caption: str, path: Path, simulated: bool = False) -> None:
    """As PNG and PDF, with the caption in a file beside them; `path` has no ending.

    Only the mark of simulated data is drawn, as that must not be lost with the caption.
    """
    if simulated:
        figure.suptitle("simulated data", x=0.99, ha="right", fontsize=8, color="grey")
    write_text(path.with_name(f"{path.name}.caption.txt"), f"{caption}\n")
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    # Without a date in it, the same figure is the same file to DVC.
    for ending, metadata in ((".png", {}), (".pdf", {"CreationDate": None})):
        with atomic_path(path.with_name(path.name + ending)) as scratch:
            figure.savefig(scratch, dpi=160, metadata=metadata)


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


def implicit_functions(models: Mapping[str, Mapping[str, Any]]) -> Figure:
    figure, rows = _panels(len(models), 3, height=2.5)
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
    figure, [row] = _panels(1, len(panels))
    for axes, (label, table) in zip(row, panels.items(), strict=True):
        for name, column in table.items():
            axes.plot(column, ".-", label=name)
        first_tick = 10 ** int(np.log10(max([1, *table.index[1:2]])))
        axes.set_xscale("symlog", linthresh=first_tick, linscale=0.5)
        axes.set(xlabel="equations trained on", ylabel=label)
        axes.legend(frameon=False, fontsize=8)
    return figure


def search_progress(curves: pd.DataFrame, metric: str, levels: Mapping[str, float]) -> Figure:
    figure, [[axes]] = _panels(1, 1)
    runs = curves.shape[1]
    label = "the LLM's best" + (f" (mean and SEM over {runs} runs)" if runs > 1 else "")
    axes.errorbar(
        curves.index, curves.mean(axis=1), curves.sem(axis=1).fillna(0), marker="o", label=label
    )
    for index, (name, level) in enumerate(levels.items(), 1):
        axes.axhline(level, color=f"C{index}", linestyle="--", label=name)
    axes.set(xlabel="iteration", ylabel=f"validation {metric_name(metric)}", xticks=curves.index)
    axes.legend(frameon=False)
    return figure


def front(
    explanation: Explanation,
    screened: Sequence[Mapping[str, Any]],
    metric: str,
    levels: Mapping[str, float],
) -> Figure:
    figure, [[axes]] = _panels(1, 1)
    rows = pd.DataFrame(explanation.front)
    if tried := [(row["size"], row["score"]) for row in screened if row["score"] is not None]:
        axes.plot(*zip(*tried, strict=True), ".", color="0.8", label="library models, screened")
    for by, found in rows[rows["by"] != "template"].groupby("by", sort=False):
        axes.plot(found["size"], found["score"], "o", label=f"finalists: {by}")
    winner = rows[rows["model"] == explanation.winner]
    axes.plot(winner["size"], winner["score"], "ko", fillstyle="none", ms=13, label="the winner")
    for index, (name, level) in enumerate(levels.items(), 3):
        axes.axhline(level, color=f"C{index}", linestyle="--", label=name)
    # Guessing is so far off that it would flatten the rest.
    lowest = min(rows["score"].min(), *levels.values())
    reach = max(levels.values()) - lowest or 1
    axes.set(xlabel="size", ylabel=f"validation {metric_name(metric)}")
    axes.set_ylim(lowest - 0.1 * reach, lowest + 1.2 * reach)
    axes.xaxis.get_major_locator().set_params(integer=True)
    axes.legend(frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    figure.set_figwidth(1.5 * figure.get_figwidth())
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
    # Inside the axes, the legend's markers would pass for data.
    figure.legend(loc="outside lower center", ncols=len(check.columns), frameon=False)
    right.axline((0.5, 0.5), slope=1, color="grey", linewidth=0.8)
    right.set(xlabel="observed, by participant and condition", ylabel="simulated from the fit")
    return figure


def cumulative(curves: Mapping[str, list[float]]) -> Figure:
    figure, [[axes]] = _panels(1, 1)
    for name, curve in curves.items():
        axes.plot(curve, label=name)
    axes.set(xlabel="tokens", ylabel="cumulative log probability")
    axes.legend(frameon=False)
    return figure


def heat_maps(tables: Mapping[str, pd.DataFrame]) -> Figure:
    figure, [panels] = _panels(1, len(tables))
    for axes, (title, table) in zip(panels, tables.items(), strict=True):
        _heat_map(axes, title, table, 1)
    return figure


def _heat_map(axes: Any, title: str, table: pd.DataFrame, digits: int) -> None:
    image = axes.imshow(table.to_numpy(float), cmap="Blues", aspect="auto")
    for (row, column), value in np.ndenumerate(table.to_numpy(float)):
        if np.isfinite(value):
            colour = "white" if image.norm(value) > 0.6 else "black"
            axes.text(column, row, f"{value:.{digits}f}", ha="center", va="center", color=colour)
    axes.set_xticks(range(table.shape[1]), table.columns, parse_math=False)
    axes.set_yticks(range(len(table)), table.index, parse_math=False)
    axes.set(xlabel=table.columns.name, ylabel=table.index.name)
    axes.set_title(title, fontsize=9, parse_math=False)


def recovery(parameters: pd.DataFrame, confusion: pd.DataFrame) -> Figure:
    """True against fitted for each parameter, and then the confusion matrix."""
    groups = parameters.groupby(["model", "parameter"], sort=False)
    n_panels = len(groups) + (len(confusion) > 1 or not len(groups))
    n_columns = min(4, n_panels)
    n_rows = -(-n_panels // n_columns)
    figure = Figure((max(5, 3.1 * n_columns), 2.9 * n_rows + 0.5), layout="constrained")
    panels = [figure.add_subplot(n_rows, n_columns, place + 1) for place in range(n_panels)]
    for axes, ((model, name), part) in zip(panels, groups, strict=False):
        axes.plot(part["true"], part["fitted"], "C0.")
        axes.axline((part["true"].mean(),) * 2, slope=1, color="grey", linewidth=0.8)
        axes.set(xlabel="true", ylabel="fitted")
        axes.set_title(f"{model}: {name}", fontsize=9, parse_math=False)
    if n_panels > len(groups):
        _heat_map(panels[-1], "share of simulated participants", confusion, 2)
        panels[-1].tick_params(labelsize=8)
        panels[-1].tick_params("x", rotation=30)
    return figure
