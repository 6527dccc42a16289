"""Both engines' figures. Each function draws one from plain results."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cogsmith.checks.signatures import OBSERVED
from cogsmith.fits.scores import SCORES
from cogsmith.search.record import Explanation
from cogsmith.storage import atomic_path, write_text

AS_WORDS: dict[str, Any] = {"parse_math": False}  # users' names are never mathematics


def for_notebooks(figure: Figure) -> Figure:
    """So that one shows it without pyplot."""

    def as_png() -> bytes:
        figure.savefig(image := io.BytesIO(), format="png")
        return image.getvalue()

    vars(figure)["_repr_png_"] = as_png
    return figure


def save_figure(figure: Figure, caption: str, path: Path, simulated: bool = False) -> None:
    """As PNG and PDF, with the caption in a file beside them; `path` has no ending."""
    write_text(path.with_name(f"{path.name}.caption.txt"), f"{caption}\n")
    save_drawing(figure, [path.with_name(f"{path.name}.{x}") for x in ("png", "pdf")], simulated)


def save_drawing(figure: Figure, paths: Sequence[Path], simulated: bool) -> None:
    """Only the mark of simulated data is drawn, as that must not be lost with the caption."""
    if simulated:
        figure.suptitle("simulated data", x=0.99, ha="right", fontsize=8, color="grey")
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    for path in paths:
        # Without a date in it, the same figure is the same file to DVC.
        metadata = {"CreationDate": None} if path.suffix == ".pdf" else {}
        with atomic_path(path) as scratch:
            figure.savefig(scratch, dpi=160, metadata=metadata)


def grid_of_panels(n_rows: int, n_columns: int, height: float = 3.4) -> tuple[Figure, Any]:
    figure = Figure((max(7, 4.2 * n_columns), height * n_rows + 0.4), layout="constrained")
    return figure, figure.subplots(n_rows, n_columns, squeeze=False)


def flow_of_panels(
    count: int, n_columns: int = 4, height: float = 2.7, margin: float = 0.4
) -> tuple[Figure, Any]:
    n_columns = min(count, n_columns)
    n_rows = -(-count // n_columns)
    figure = Figure((max(5, 3.1 * n_columns), height * n_rows + margin), layout="constrained")
    return figure, [figure.add_subplot(n_rows, n_columns, place + 1) for place in range(count)]


def search_progress(curves: pd.DataFrame, metric: str, levels: Mapping[str, float]) -> Figure:
    figure, [[axes]] = grid_of_panels(1, 1)
    runs = curves.shape[1]
    label = "the LLM's best" + (f" (mean and SEM over {runs} runs)" if runs > 1 else "")
    axes.errorbar(
        curves.index, curves.mean(axis=1), curves.sem(axis=1).fillna(0), marker="o", label=label
    )
    for index, (name, level) in enumerate(levels.items(), 1):
        axes.axhline(level, color=f"C{index}", linestyle="--", label=name)
    axes.set(xlabel="iteration", ylabel=f"validation {SCORES[metric].title}", xticks=curves.index)
    axes.legend(frameon=False)
    return figure


def front(
    explanation: Explanation,
    screened: Sequence[Mapping[str, Any]],
    metric: str,
    levels: Mapping[str, float],
) -> Figure:
    figure, [[axes]] = grid_of_panels(1, 1)
    rows = pd.DataFrame(explanation.front)
    if tried := [(row["size"], row["score"]) for row in screened if row["score"] is not None]:
        axes.plot(*zip(*tried, strict=True), ".", color="0.8", label="screened")
    for by, found in rows[rows["by"] != "template"].groupby("by", sort=False):
        axes.plot(found["size"], found["score"], "o", label=f"finalists: {by}")
    winner = rows[rows["model"] == explanation.winner]
    axes.plot(winner["size"], winner["score"], "ko", fillstyle="none", ms=13, label="the winner")
    for index, (name, level) in enumerate(levels.items(), 3):
        axes.axhline(level, color=f"C{index}", linestyle="--", label=name)
    # Guessing is so far off that it would flatten the rest.
    lowest = min(rows["score"].min(), *levels.values())
    reach = max(levels.values()) - lowest or 1
    axes.set(xlabel="size", ylabel=f"validation {SCORES[metric].title}")
    axes.set_ylim(lowest - 0.1 * reach, lowest + 1.2 * reach)
    axes.xaxis.get_major_locator().set_params(integer=True)
    axes.legend(frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    figure.set_figwidth(1.5 * figure.get_figwidth())
    return figure


def predictive_check(check: pd.DataFrame) -> Figure:
    figure, [[left, right]] = grid_of_panels(1, 2, height=4.4)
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
    figure, [[axes]] = grid_of_panels(1, 1)
    for name, curve in curves.items():
        axes.plot(curve, label=name)
    axes.set(xlabel="tokens", ylabel="cumulative log probability")
    axes.legend(frameon=False)
    return figure


def heat_map(axes: Any, title: str, table: pd.DataFrame, digits: int) -> None:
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
    figure, panels = flow_of_panels(n_panels, height=2.9, margin=0.5)
    for axes, ((model, name), part) in zip(panels, groups, strict=False):
        axes.plot(part["true"], part["fitted"], "C0.")
        axes.axline((part["true"].mean(),) * 2, slope=1, color="grey", linewidth=0.8)
        axes.set(xlabel="true", ylabel="fitted")
        axes.set_title(f"{model}: {name}", fontsize=9, parse_math=False)
    if n_panels > len(groups):
        heat_map(panels[-1], "share of simulated participants", confusion, 2)
        panels[-1].tick_params(labelsize=8)
        panels[-1].tick_params("x", rotation=30)
    return figure
