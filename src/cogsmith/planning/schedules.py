"""What a planned study shows in each trial: from a trial list, from data, or from no more than the
task file."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from cogsmith.console import say
from cogsmith.data import tables
from cogsmith.data.formats import read_sheet
from cogsmith.data.numbers import Notation, parse_numbers
from cogsmith.data.sheets import Reading, Request, sheet_of
from cogsmith.errors import CogsmithError
from cogsmith.tasks import codes, columns
from cogsmith.tasks.columns import BLOCK, PARTICIPANT
from cogsmith.tasks.steps import Outcome, See, grid_columns
from cogsmith.tasks.task import Task
from cogsmith.tasks.task_file import TaskFile
from cogsmith.tasks.trial_files import number_columns


@dataclass(frozen=True)
class Schedule:
    name: str
    lists: tuple[pd.DataFrame, ...]  # text cells and BLOCK; people take them in turn
    shown: tuple[str, ...] = ()  # the columns that belong in a trial list

    @property
    def n_trials(self) -> int:
        return int(np.median([len(x) for x in self.lists]))

    @property
    def n_blocks(self) -> int:
        return int(np.median([x[BLOCK].nunique() for x in self.lists]))

    def of_length(self, n_trials: int, block_length: int | None) -> "Schedule":
        """A list that is too short starts again: in new blocks if it has several."""
        lists = []
        for cells in self.lists:
            passes, places = np.divmod(np.arange(n_trials), len(cells))
            blocks, labels = pd.factorize(cells[BLOCK])
            blocks = blocks[places] + passes * len(labels) * (len(labels) > 1)
            blocks = np.arange(n_trials) // block_length if block_length else blocks
            lists.append(cells.iloc[places].assign(**{BLOCK: blocks}))
        return replace(self, lists=tuple(lists))

    def with_values(self, values: Mapping[str, Sequence[float]]) -> "Schedule":
        """Each column takes its values in turn, for equally many trials."""

        def filled(cells: pd.DataFrame, own: Sequence[float]) -> list[str]:
            return [f"{own[x * len(own) // len(cells)]:.12g}" for x in range(len(cells))]

        lists = [x.assign(**{name: filled(x, y) for name, y in values.items()}) for x in self.lists]
        return replace(self, lists=tuple(lists), shown=tuple({*self.shown, *values}))


def drawn_columns(spec: TaskFile) -> list[str]:
    """Those that a simulation fills in."""
    steps = [x for x in spec.trial if not isinstance(x, See) or isinstance(x.simulate, Outcome)]
    return grid_columns([[x.source for x in steps], [x.time for x in spec.choices]])


def design_columns(spec: TaskFile) -> list[str]:
    """Those that the experimenter decides."""
    read = [x for x in spec.trial_columns() if x not in drawn_columns(spec)]
    return list(dict.fromkeys([*read, *spec.rule_columns()]))


def require_design(spec: TaskFile, schedule: Schedule) -> None:
    missing = [name for name in design_columns(spec) if name not in schedule.lists[0]]
    if not missing:
        return
    name = missing[0]
    lacks = f"{schedule.name} has no column {name!r}" if schedule.name else "There is no trial list"
    ways = f"give a trial list with that column (--schedule FILE), or a value (--vary {name}=0.5)"
    if steps := [x for x in spec.sees if name == x.source and x.levels]:
        n_levels = len(steps[0].levels)
        chances = 0.5 if n_levels == 2 else [round(1 / n_levels, 4)] * n_levels
        ways = f"give {steps[0].name} a rule such as `simulate: {{probability: {chances}}}`, or "
        ways += "give a trial list with that column (--schedule FILE)"
    elif steps := [x for x in spec.sees if name == x.source]:
        ways = f"give {steps[0].name} a rule such as `simulate: {{mean: 0, sd: 1}}`, or {ways}"
    raise CogsmithError(f"{lacks}, so {name!r} is not known in each trial. To plan, {ways}.")


def blank_schedule(n_trials: int) -> Schedule:
    index = pd.MultiIndex.from_product([["The schedule"], range(1, n_trials + 1)])
    return Schedule("", (pd.DataFrame({BLOCK: 0}, index),))


def schedule_in(task: Task, name: str, ids: Collection[str]) -> Schedule:
    """The trials that these people had. Their responses only hold places."""
    spec, cells = task.spec, task.coder.cells
    design = [x for x in design_columns(spec) if x in cells]
    kept = list(dict.fromkeys([*design, *drawn_columns(spec), BLOCK]))
    lists = [own[kept] for person, own in cells.groupby(PARTICIPANT, sort=False) if person in ids]
    return Schedule(name, tuple(lists), tuple(design))


def read_schedule(spec: TaskFile, given: str | Path | pd.DataFrame, number: int) -> Schedule:
    """A row is a trial. With the task's column of ids, each id has a list of its own."""
    wanted = [*design_columns(spec), *spec.block, *spec.id_columns, *drawn_columns(spec)]
    wanted += spec.order
    if isinstance(given, pd.DataFrame):
        sheet = sheet_of(given, Request(f"schedule {number}", wanted))
    else:
        sheet = read_sheet(Path(given), wanted, Reading(decimal=spec.decimal))
    cells = sheet.cells.copy()
    if cells.empty:
        raise CogsmithError(f"There are no trials in {sheet.name}.")
    notation = Notation(sheet.cells, {sheet.name: sheet.separator}, spec.decimal)
    for name in (x for x in number_columns(spec) if x in cells):
        cells[name] = notation.plain(cells[name])
    cells = cells.drop(columns=[x for x in drawn_columns(spec) if _is_blank(cells, x)])
    cells = codes.with_values(spec, cells)
    blocks = [x for x in spec.block if x in cells]
    ids = [x for x in spec.id_columns if x in cells]
    for name in [*blocks, *ids]:
        tables.refuse(cells[name], tables.is_empty(cells[name]), "names no block or list")
    labels = _labels(cells, blocks)
    cells[BLOCK] = labels if spec.recurring_blocks == "resume" else (labels.diff() != 0).cumsum()
    lists = [own for _, own in cells.groupby(_labels(cells, ids), sort=False)]
    for own, name in product(lists, [x for x in spec.order[:1] if x in cells]):
        is_back = parse_numbers(own[name]).groupby(own[BLOCK]).diff() < 0
        reason = "comes after a later trial. Sort the list, or name its blocks under `block`"
        tables.refuse(own[name], is_back, reason)
    if ruled := [
        x.name for x in spec.sees if x.name in spec.outcomes() and x.source in list(cells)
    ]:
        say(f"{sheet.name} has {tables.listed(ruled)}, but the task's `simulate` rule is followed.")
    shown = [x for x in sheet.cells if x not in drawn_columns(spec)]
    return Schedule(
        sheet.name if isinstance(given, pd.DataFrame) else str(given), (*lists,), (*shown,)
    )


def _is_blank(cells: pd.DataFrame, name: str) -> bool:
    return name in cells and bool(tables.is_empty(cells[name]).all())


def _labels(cells: pd.DataFrame, names: Sequence[str]) -> pd.Series:
    if not names:
        return pd.Series(0, cells.index)
    joined = columns.joined(cells[list(names)].apply(tables.labels), names, "/")
    return pd.Series(pd.factorize(joined)[0], cells.index)


def trial_list(spec: TaskFile, schedule: Schedule) -> pd.DataFrame:
    """As an experiment's software loads it: of people's responses, it has only the forced ones."""
    parts = []
    for cells in schedule.lists:
        part = cells[[name for name in cells if name in schedule.shown]].reset_index(drop=True)
        for step in (x for x in spec.choices if x.scored_if and x.source in cells):
            is_forced = tables.labels(cells[step.scored_if]) == "0"
            part[step.source] = cells[step.source].where(is_forced, "").to_numpy()
        if cells[BLOCK].nunique() > 1:
            part[min(spec.block, default="block")] = pd.factorize(cells[BLOCK])[0] + 1
        parts.append(part)
    return pd.concat(parts, ignore_index=True)
