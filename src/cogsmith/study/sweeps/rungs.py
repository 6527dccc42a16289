"""Spends a sweep's budget. Training doubles from rung to rung, for as long as R² is still rising.

A table's cells of one hidden size are a group, and climb together, so their budgets stay equal.
Each group is an Optuna trial, which is pruned once none of its cells gains from a doubling.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import optuna

from cogsmith.console import say
from cogsmith.data.problems import targets_in
from cogsmith.papers.arithmetic_gpt.report.sweep_tables import RISING
from cogsmith.study.sweeps.cells import cells_at_once
from cogsmith.study.sweeps.coordinator import Datasets
from cogsmith.study.sweeps.records import Cell, Results, Stretch, finished, run_missing


@dataclass(frozen=True)
class Climbed:
    stretches: list[Stretch]  # of every cell at every rung that it was given; some may have failed
    results: Results

    def snapshots(self, stretch: Stretch | None, dataset: str) -> dict[int, dict[str, Any]]:
        """Up to its end, by their equations."""
        if stretch is None:
            return {}
        own = self.results[stretch.key]["snapshots"].items()
        return self.snapshots(stretch.before, dataset) | {int(n): x[dataset] for n, x in own}

    def gain(self, seeds: Sequence[Stretch], datasets: Datasets) -> float:
        """In R² on the first dataset's training folds, from a cell's last doubling."""
        name, table = next(iter(datasets.tables.items()))
        targets, gains = targets_in(table), []
        variance = np.cov(targets.rates, aweights=targets.weights, ddof=0)
        for stretch in seeds:
            errors = {n: np.mean(x["errors"]) for n, x in self.snapshots(stretch, name).items()}
            last = errors.pop(stretch.equations, None)  # none, if training stopped before
            gains.append(0 if last is None else (min(errors.values(), default=last) - last))
        return float(np.mean(gains) / variance)

    def by_cell(self, stretches: Iterable[Stretch]) -> list[list[Stretch]]:
        """The seeds of each cell, without any that failed."""
        seeds = defaultdict(list)
        for x in stretches:
            if x.key in self.results:
                seeds[x.cell.table, *x.cell.levels.items(), x.checks].append(x)
        return list(seeds.values())

    def seconds(self, key: str) -> float:
        start, end = self.results[key]["span"]
        return float(end - start)


def climb(
    cells: Sequence[Cell],
    n_rungs: int,
    minutes: float | None,
    datasets: Datasets,
    studies: dict[str, optuna.Study],
) -> Climbed:
    climbed, data = Climbed([], finished()), datasets.fingerprint()

    def stretch_of(cell: Cell, before: Stretch | None) -> Stretch:
        checks = 2 * before.checks if before else cell.recipe.training.checks >> (n_rungs - 1)
        key = cell.recipe.as_far_as(checks).key(data, checks * cell.recipe.trained)
        if before and cell.recipe.training.has_stalled(climbed.results[before.key]["history"]):
            key = before.key
        return Stretch(cell, checks, key, before)

    budgets = optuna.create_study(pruner=optuna.pruners.ThresholdPruner(lower=RISING))
    trials, groups = defaultdict[Any, optuna.Trial](budgets.ask), defaultdict(list)
    for cell in cells:
        groups[cell.table, cell.recipe.network.hidden].append(stretch_of(cell, None))
    for rung in range(1, n_rungs + 1):
        stretches = [stretch for group in groups.values() for stretch in group]
        run_missing(stretches, datasets, studies, climbed.results)
        climbed.stretches.extend(stretches)
        rising = {}
        for name, group in groups.items():
            done = climbed.by_cell(x for x in group if x.cell.recipe.trained)
            gain = max((climbed.gain(seeds, datasets) for seeds in done), default=0)
            trials[name].report(gain, rung)
            if rung < n_rungs and not trials[name].should_prune():
                rising[name] = gain, [stretch_of(x.cell, x) for seeds in done for x in seeds]
        groups = defaultdict(list, _affordable(rising, climbed, minutes))
    return climbed


def _affordable(
    rising: dict[Any, tuple[float, list[Stretch]]], climbed: Climbed, minutes: float | None
) -> dict[Any, list[Stretch]]:
    """Those that gain most for their time come first. It goes by the times on record, so a sweep
    that is run again decides the same."""

    def seconds(stretches: list[Stretch]) -> dict[str, float]:
        new = [x for x in stretches if x.key not in spent]
        return {x.key: 2 * climbed.seconds(x.before.key) for x in new if x.before}

    keys = {stretch.key for stretch in climbed.stretches} & climbed.results.keys()
    spent, chosen = {key: climbed.seconds(key) for key in keys}, {}
    allowed = 60 * (minutes or np.inf) * cells_at_once()
    worth = {name: gain / (1 + sum(seconds(x).values())) for name, (gain, x) in rising.items()}
    for table, hidden in sorted(worth, key=lambda name: -worth[name]):
        stretches = rising[table, hidden][1]
        if sum((seconds(stretches) | spent).values()) > allowed:
            say(f"Table {table} stops at hidden size {hidden}, to keep within `sweep.minutes`.")
        else:
            spent |= seconds(stretches)
            chosen[table, hidden] = stretches
    return chosen
