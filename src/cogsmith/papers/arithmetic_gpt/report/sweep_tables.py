"""The sweep's tables and heat maps, and which of their differences are within noise."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from cogsmith.fits.cross_validation import Score, paired_test
from cogsmith.papers.arithmetic_gpt.report import published
from cogsmith.papers.arithmetic_gpt.report.figures import heat_maps
from cogsmith.report.sections import Item, Picture, Section
from cogsmith.report.tables import Table

ALPHA = 0.05
RISING = 0.01  # the gain in R² from a doubling of training, at which a cell is undertrained
_NAMES = {"count": "equations", "hidden": "hidden size"}
_METHODS = {"papers": "the paper's", "best": "best"}  # the fields of a result, as checkpoints


@dataclass(frozen=True)
class CellResult:
    """At one rung, over its seeds."""

    table: str
    levels: dict[str, Any]
    settings: dict[str, Any]
    rung: int  # higher is later
    budget: int
    is_rising: bool
    has_stopped: bool  # early, by its validation loss
    papers: dict[str, Score]  # by dataset
    best: dict[str, Score]

    @property
    def trained(self) -> bool:
        return "training" in self.settings


def sweep_section(
    results: Sequence[CellResult],
    factors: Mapping[str, Mapping[str, Sequence[Any]]],
    datasets: Mapping[str, bool],  # whether each is the published data
) -> Section:
    """Each table once at the rung that all its cells reached, and again where some went further."""
    items, findings = list[Item](), []
    for name, levels in factors.items():
        own = [result for result in results if result.table == name]
        last_rungs = {x.settings["network"]["hidden"]: x.rung for x in own if x.trained}
        for number, rung in enumerate(sorted(set(last_rungs.values()))):
            cells = {tuple(x.levels.values()): x for x in own if x.trained and x.rung == rung}
            label, maps, bests = f"{name}-longer{number}" if number else name, {}, []
            for dataset, comparable in datasets.items():
                frame, maps[dataset], best = _table(levels, cells, dataset, comparable, not number)
                notes = _notes([*cells.values()], [x for x in own if not x.trained], dataset)
                title = (
                    f"Table {name} on {dataset}, after {_budgets(cells.values())} equations: "
                    "cross-validated R² in percent (SE)"
                )
                items.append(Table(f"{label}-{dataset}", title, frame, notes, True))
                bests.append(best)
            if not number:
                findings.append(f"The best cell of Table {name} has {'; and '.join(bests)}.")
                title = f"Table {name}: cross-validated R² in percent, at the paper's checkpoint"
                items.append(Picture(f"{name}-map", title, heat_maps(maps)))
    return Section("The pretraining sweep", "Final-layer probes.", findings, items)


def _table(
    factors: Mapping[str, Sequence[Any]],
    cells: Mapping[tuple[Any, ...], CellResult],
    dataset: str,
    comparable: bool,
    is_whole: bool,
) -> tuple[pd.DataFrame, pd.DataFrame, str]:
    """Also the heat map and the best cell, by the paper's method."""
    rows, columns = (
        [level for level in levels if is_whole or any(key[axis] == level for key in cells)]
        for axis, levels in enumerate(factors.values())
    )
    labels = [_NAMES.get(factor, factor.replace("_", " ")) for factor in factors]
    theirs = published.SWEEPS.get((*factors, dataset), {}) if comparable else {}  # type: ignore[arg-type]
    lines, findings = [], []
    for field, method in _METHODS.items():
        scores = {key: getattr(cell, field)[dataset] for key, cell in cells.items()}
        best = max(scores, key=lambda key: scores[key].r2)
        tied = [
            k for k in scores if k != best and not paired_test(scores[best], scores[k])[1] < ALPHA
        ]
        shown = dict.fromkeys(product(rows, columns), "failed")
        for key, cell in cells.items():
            marks = "*" * (key == best) + "=" * (key in tied)
            marks += "u" * cell.is_rising + "s" * cell.has_stopped
            shown[key] = f"{_percent(scores[key])} {marks:2}"
        for row in rows:
            line = {"checkpoint": method, labels[0]: _level(row)}
            line |= {f"{labels[1]} {_level(column)}": shown[row, column] for column in columns}
            known = [column for column in columns if (row, column) in theirs and field == "papers"]
            lines.append(line | {f"published {c:g}": f"{theirs[row, c]:.1f}" for c in known})
        findings.append(
            f"{labels[0]} {_level(best[0])} and {labels[1]} {_level(best[1])} on {dataset} "
            f"({scores[best].r2:.1%}, with {len(tied)} of the other {len(cells) - 1} within noise)"
        )
    means = {key: 100 * cell.papers[dataset].r2 for key, cell in cells.items()}
    heat = pd.DataFrame(
        [[means.get((row, column), np.nan) for column in columns] for row in rows],
        pd.Index(map(_level, rows), name=labels[0]),
        pd.Index(map(_level, columns), name=labels[1]),
    )
    return pd.DataFrame(lines), heat, findings[0]


def _notes(
    cells: Sequence[CellResult], controls: Sequence[CellResult], dataset: str
) -> tuple[str, ...]:
    sizes = sorted({cell.settings["network"]["hidden"] for cell in cells})
    untrained = "; ".join(
        f"hidden size {x.levels['hidden']}, {_percent(x.papers[dataset])}"
        for x in controls
        if x.levels["hidden"] in sizes
    )
    n_seeds = max(len(cell.papers[dataset].seed_r2) for cell in cells)
    noise = (
        f"The SE and the paired test include both the folds and the {n_seeds} seeds"
        if n_seeds > 1
        else "With one seed, the SE and a paired test are over folds, and miss the seed's share"
    )
    budget = (
        f"Hidden size {', '.join(map(str, sizes))}; {cells[0].settings['network']['layers']} "
        f"layers; a budget of {_budgets(cells)} equations for each cell, repeats included."
    )
    counts = {cell.settings["equations"]["count"] for cell in cells}
    if unseen := sorted(x for x in counts if x > max(cell.budget for cell in cells)):
        budget += f" So a set of {' or '.join(map(_level, unseen))} is seen only in part."
    return (
        "The paper's checkpoint has the lowest validation loss. The best one is chosen inside each "
        f"fold. Untrained controls: {untrained}.",
        f"* is the best cell of its kind, and = is within noise of it (p >= {ALPHA}). {noise}.",
        f"u is undertrained: its last doubling gained {100 * RISING:g} point or more on the first "
        "dataset. s stopped short of the budget, as its validation loss no longer fell.",
        budget,
    )


def _percent(score: Score) -> str:
    return f"{100 * score.r2:.1f} ({100 * score.se:.1f})"


def _budgets(cells: Iterable[CellResult]) -> str:
    """Several, if the budget or the batch size is a factor."""
    return " or ".join(map(_level, sorted({cell.budget for cell in cells})))


def _level(level: Any) -> str:
    return f"{level:,}" if type(level) is int else str(level)
