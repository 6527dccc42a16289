"""The sweep's tables and heat maps, and which of their differences are within noise."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from cogsmith.fits.cross_validation import Score, over_seeds, paired_test
from cogsmith.papers.arithmetic_gpt.report import published
from cogsmith.papers.arithmetic_gpt.report.figures import heat_maps
from cogsmith.report.sections import Item, Picture, Section
from cogsmith.report.tables import Table

ALPHA = 0.05
_NAMES = {"count": "equations", "hidden": "hidden size"}


@dataclass(frozen=True)
class CellResult:
    table: str
    levels: dict[str, Any]
    settings: dict[str, Any]
    undertrained: bool
    scores: dict[str, dict[str, Any]]  # by dataset

    @property
    def trained(self) -> bool:
        return "training" in self.settings


def sweep_section(
    results: Sequence[CellResult],
    factors: Mapping[str, Mapping[str, Sequence[Any]]],
    datasets: Mapping[str, bool],  # whether each is the published data
) -> Section:
    items, findings = list[Item](), []
    for name, levels in factors.items():
        own = [result for result in results if result.table == name]
        if not any(result.trained for result in own):
            continue
        maps, bests = {}, []
        for dataset, comparable in datasets.items():
            table, maps[dataset], best = _table(name, levels, own, dataset, comparable)
            items.append(table)
            bests.append(best)
        findings.append(f"The best cell of Table {name} has {'; and '.join(bests)}.")
        title = f"Table {name}: cross-validated R² in percent"
        items.append(Picture(f"{name}-map", title, heat_maps(maps)))
    return Section("The pretraining sweep", "Final-layer probes.", findings, items)


def _table(
    name: str,
    factors: Mapping[str, Sequence[Any]],
    results: Sequence[CellResult],
    dataset: str,
    comparable: bool,
) -> tuple[Table, pd.DataFrame, str]:
    seeds: dict[tuple[Any, ...], list[Score]] = {}  # a control's key is its hidden size alone
    for result in results:
        seeds.setdefault(tuple(result.levels.values()), []).append(Score(**result.scores[dataset]))
    scores = {key: over_seeds(found) for key, found in seeds.items()}
    cells = {key: score for key, score in scores.items() if len(key) == 2}
    best = max(cells, key=lambda key: cells[key].r2)
    tied = [k for k in cells if k != best and not paired_test(cells[best], cells[k])[1] < ALPHA]
    undertrained = {tuple(result.levels.values()) for result in results if result.undertrained}

    def shown(key: tuple[Any, ...]) -> str:
        if key not in seeds:
            return "failed"
        mean, se = scores[key].r2, scores[key].se
        marks = "*" * (key == best) + "=" * (key in tied) + "u" * (key in undertrained)
        return f"{100 * mean:.1f} ({100 * se:.1f}) {marks:2}"

    rows, columns = factors.values()
    labels = [_NAMES.get(factor, factor.replace("_", " ")) for factor in factors]
    theirs = published.SWEEPS.get((*factors, dataset), {}) if comparable else {}  # type: ignore[arg-type]
    lines = []
    for row in rows:
        line = {labels[0]: _level(row)}
        line |= {f"{labels[1]} {_level(column)}": shown((row, column)) for column in columns}
        known = [column for column in columns if (row, column) in theirs]
        lines.append(line | {f"published {c:g}": f"{theirs[row, c]:.1f}" for c in known})
    controls = "; ".join(
        f"hidden size {key[0]}, {shown(key).strip()}" for key in seeds if len(key) == 1
    )
    n_seeds = max(len(seeds[key]) for key in cells)
    noise = (
        f"The SE and the paired test include both the folds and the {n_seeds} seeds"
        if n_seeds > 1
        else "With one seed, the SE and a paired test are over folds, and miss the seed's share"
    )
    notes = (
        f"Untrained controls: {controls}.",
        f"* is the best cell, and = is within noise of it (p >= {ALPHA}). {noise}.",
        "u is undertrained: the validation loss was still falling when the budget ran out.",
        _budget([result.settings for result in results if result.trained]),
    )
    title = f"Table {name} on {dataset}: cross-validated R² in percent (SE)"
    means = [100 * cells[k].r2 if k in cells else np.nan for k in product(rows, columns)]
    heat = pd.DataFrame(
        np.reshape(means, (len(rows), -1)),
        pd.Index(map(_level, rows), name=labels[0]),
        pd.Index(map(_level, columns), name=labels[1]),
    )
    finding = (
        f"{labels[0]} {_level(best[0])} and {labels[1]} {_level(best[1])} on {dataset} "
        f"({np.nanmax(means):.1f}%, with {len(tied)} of the other {len(cells) - 1} within noise)"
    )
    return Table(f"{name}-{dataset}", title, pd.DataFrame(lines), notes, True), heat, finding


def _level(level: Any) -> str:
    return f"{level:,}" if type(level) is int else str(level)


def _budget(settings: Sequence[Mapping[str, Any]]) -> str:
    def listed(section: str, name: str) -> list[int]:
        return sorted({own[section][name] for own in settings})

    budgets, sizes = listed("training", "budget"), listed("network", "hidden")
    unseen = [count for count in listed("equations", "count") if count > budgets[-1]]
    text = (
        f"Hidden size {', '.join(map(str, sizes))}; {settings[0]['network']['layers']} layers; "
        f"a budget of {' or '.join(map(_level, budgets))} equations, repeats included."
    )
    partly = f" So a set of {' or '.join(map(_level, unseen))} is seen only in part."
    return text + partly if unseen else text
