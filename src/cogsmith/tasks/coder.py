"""Codes a task's text cells as the numbers that a model sees."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cogsmith.data import tables
from cogsmith.data.numbers import numbers
from cogsmith.errors import CogsmithError
from cogsmith.responses.choices import NOT_ASKED, Choice
from cogsmith.responses.scales import Scale
from cogsmith.responses.times import TimedChoice
from cogsmith.storage import seed_from
from cogsmith.tasks import times
from cogsmith.tasks.answers import was_asked
from cogsmith.tasks.columns import BLOCK, PARTICIPANT
from cogsmith.tasks.layout import Field, Floats, Layout
from cogsmith.tasks.steps import (
    FLAG,
    Choose,
    Codebook,
    Grid,
    Respond,
    See,
    Step,
    grid_shape,
    leaves,
)
from cogsmith.tasks.task_file import TaskFile

_NUMBERS = Codebook()
_NO_DEADLINE = 1e6  # seconds
_NO_LIMIT = 1e30


def layout_of(spec: TaskFile, cells: pd.DataFrame | None = None) -> Layout:
    """Only a task with times or ratings needs its `cells`, for their scales."""
    scales = []
    fields, choices, width = [Field("skipped", 0, 0, "category")], list[Choice](), 1
    for step in spec.trial:
        if isinstance(step, Choose):
            n, before = len(step.options), len(choices)
            choice = Choice(step.name, width, n)
            fields.append(Field(step.name, choice.chosen, before + 1, "category", n_codes=n))
            if step.available:
                fields.append(
                    Field(f"{step.name}_available", choice.mask.start, before, "mask", (n,))
                )
            width = choice.mask.stop
            if step.time:
                timing = times.timing_of(spec, step, cells, width)
                choice = TimedChoice(step.name, choice.offset, n, timing)
                fields.append(Field(timing.field, timing.offset, before + 1, "number"))
                width = (timing.own_deadline or choice.is_free) + 1
            choices.append(choice)
        elif isinstance(step, Respond):
            seen = _numbers_seen(spec, cells, fields) if step.circular else {}
            scales.append(step.family.of(step, width, scale_values(spec, step, cells), seen))
            fields.append(Field(step.name, width, len(choices), "number"))
            width = scales[-1].end
        else:
            shape, n = grid_shape(step.source), len(step.levels)
            fields.append(
                Field(step.name, width, len(choices), "category" if n else "number", shape, n)
            )
            width = fields[-1].span.stop
    return Layout(width, tuple(fields), tuple(choices), dict(spec.constants), scales=tuple(scales))


def _numbers_seen(
    spec: TaskFile, cells: pd.DataFrame, fields: Sequence[Field]
) -> dict[int, tuple[See, Floats]]:
    """The single ones, by their slots."""
    slots = {x.name: x.offset for x in fields if x.kind == "number" and not x.shape}
    steps = [step for step in spec.sees if step.name in slots]
    return {slots[step.name]: (step, Coder(spec, cells).seen(step)) for step in steps}


def scale_values(spec: TaskFile, step: Respond, cells: pd.DataFrame) -> Floats:
    """NaN where there is none. Levels count from 0."""
    column = cells[step.source]
    if step.levels:
        values = step.codebook.positions(column)
    else:
        values = numbers(column.mask(step.codebook.is_missed(column), ""), optional=True)
    return np.where(was_asked(spec, step, cells), values, np.nan)


@dataclass(frozen=True)
class Coder:
    spec: TaskFile
    cells: pd.DataFrame  # complete trials only

    @cached_property
    def layout(self) -> Layout:
        return layout_of(self.spec, self.cells)

    def rows(self, skipped: NDArray[np.int64]) -> Floats:
        rows = np.zeros((len(self.cells), self.layout.width))
        rows[:, 0] = skipped
        for step in self.spec.trial:
            field = self.layout.field(step.name)
            if isinstance(step, See):
                axes = [step.by_option] if step.by_option else []
                rows[:, field.span] = self.relabel_axes(self.seen(step), axes).reshape(
                    len(rows), -1
                )
            elif isinstance(step, Choose):
                self._write_choice(step, rows)
            else:
                [scale] = [x for x in self.layout.scales if x.name == step.name]
                rows[:, scale.offset] = self.seen(step)
                rows[:, scale.scored] = np.isfinite(rows[:, scale.offset])
                if scale.has_limit:
                    rows[:, scale.limit_slot] = self._limits(step, scale)
        self.layout.unscore_lone_options(rows)
        return rows

    def _limits(self, step: Respond, scale: Scale) -> Floats:
        answers = self.seen(step)
        if step.censored_if:
            is_censored = self.grid(step.censored_if, FLAG, optional=True)
            is_unknown = pd.Series((is_censored < 0) & np.isfinite(answers), self.cells.index)
            tables.refuse(self.cells[step.censored_if], is_unknown, "must say if it was cut short")
            return np.where((is_censored == 1) & np.isfinite(answers), answers, _NO_LIMIT)
        limits = np.nan_to_num(self.grid(step.limit, optional=True), nan=_NO_LIMIT)
        is_over = pd.Series(answers > limits + scale.step / 2, self.cells.index)
        reason = f"is above its trial's limit, {step.limit}. If it may be, leave `limit` out"
        tables.refuse(self.cells[step.source], is_over, reason)
        return limits

    def _write_choice(self, step: Choose, rows: Floats) -> None:
        slots = self.layout.choice(step.name)
        trials = np.arange(len(rows))
        written = self.seen(step).astype(int)
        asked = written != NOT_ASKED
        choice = self.orders[step.name].argsort(axis=1)[trials, written * asked]
        mask = np.ones((len(rows), len(step.options)))
        if step.available:
            given = [rows[:, self.layout.field(x).offset].astype(int) for x in step.available.given]
            mask = self.masks(step)[(trials, *given)]
        unavailable = pd.Series(asked & (mask[trials, choice] == 0), self.cells.index)
        tables.refuse(self.cells[step.source], unavailable, "was chosen, but was not available")
        rows[:, slots.chosen] = np.where(asked, choice, NOT_ASKED)
        rows[:, slots.scored] = rows[:, slots.is_free] = self.is_free(step) * asked
        rows[:, slots.mask] = np.where(asked[:, None], mask, 1)
        if isinstance(slots, TimedChoice):
            seconds = times.seconds_of(self.spec, step, self.cells)
            rows[:, slots.timing.offset] = seconds
            rows[:, slots.scored] *= times.are_scored(step, seconds, self.cells)
            if own := slots.timing.own_deadline:
                rows[:, own] = np.minimum(times.deadlines_of(step, self.cells), _NO_DEADLINE)

    def check_scales(self) -> list[str]:
        """Notes on how each was read."""
        notes = []
        for step, scale in zip(self.spec.scales, self.layout.scales, strict=True):
            values = self.seen(step)
            is_off, reason = scale.off_scale(values)
            tables.refuse(self.cells[step.source], pd.Series(is_off, self.cells.index), reason)
            notes.append(scale.describe(step))
            if scale.has_limit:
                n_cut = (values > self._limits(step, scale) - scale.step / 2).sum()
                notes[-1] += f" {n_cut:,} reach their limit, and count as that or more."
            if targets := [x.name for x in self.layout.fields if x.offset == scale.target]:
                notes[-1] += f" Its target is {targets[0]}."
            if n_absent := np.isnan(values).sum():
                notes[-1] += f" {n_absent:,} trials have none; there, task.respond returns NaN."
        return notes

    def seen(self, step: Step) -> Floats:
        """A step's value in every trial, before any relabelling."""
        if isinstance(step, See):
            return self.grid(step.source, step.codebook, step.may_be_absent)
        if isinstance(step, Respond):
            return scale_values(self.spec, step, self.cells)
        positions = step.codebook.positions(self.cells[step.source])
        return np.where(was_asked(self.spec, step, self.cells), positions, NOT_ASKED)

    def is_free(self, step: Choose) -> Floats:
        """1 in each trial that `scored_if` does not mark as forced."""
        return self.grid(step.scored_if, FLAG) if step.scored_if else np.ones(len(self.cells))

    def masks(self, step: Choose) -> Floats:
        assert step.available
        masks = self.grid(step.available.mask, FLAG)
        return self.relabel_axes(masks, [*step.available.given, step.name])

    def grid(self, grid: Grid, codebook: Codebook = _NUMBERS, optional: bool = False) -> Floats:
        """A grid's value in every trial: (trials, *shape). With codes, their positions."""
        columns = [self._leaf(leaf, codebook, optional) for leaf in leaves(grid)]
        return np.stack(columns, axis=1).reshape(len(self.cells), *grid_shape(grid))

    def relabel_axes(self, table: Floats, steps: Sequence[str]) -> Floats:
        """Reorders the axes that follow relabelled choices; the first axis is the trial."""
        for axis, name in enumerate(steps, 1):
            if name in self.orders:
                shape = [1] * table.ndim
                shape[0], shape[axis] = len(table), -1
                table = np.take_along_axis(table, self.orders[name].reshape(shape), axis)
        return table

    @cached_property
    def orders(self) -> dict[str, NDArray[np.int64]]:
        """For each choice and trial, the written option behind each one that the model sees."""
        blocks = self.cells[[PARTICIPANT, BLOCK]].drop_duplicates()
        keys = list(zip(blocks[PARTICIPANT], blocks.groupby(PARTICIPANT).cumcount(), strict=True))
        block_of_trial = pd.factorize(self.cells[BLOCK])[0]
        orders = {}
        for step in self.spec.choices:
            by_block = np.tile(np.arange(len(step.options)), (len(keys), 1))
            if step.relabel:
                for order, key in zip(by_block, keys, strict=True):
                    np.random.default_rng(seed_from(step.name, *key)).shuffle(order)
            orders[step.name] = by_block[block_of_trial]
        return orders

    def as_written(self, choice: str, chosen: Floats, places: Any) -> NDArray[np.intp]:
        """Undoes the relabelling of what was chosen in these trials. -1 where nothing was."""
        written = self.orders[choice][places][np.arange(len(chosen)), chosen.clip(0).astype(int)]
        return np.where(chosen >= 0, written, -1)

    def _leaf(self, leaf: str | float, codebook: Codebook, optional: bool) -> Floats:
        codes = list(codebook.names)
        if not isinstance(leaf, str):
            value = codebook.labels().get(tables.label(leaf)) if codes else leaf
            if value is None:
                raise CogsmithError(f"In the task file, {leaf} is not one of {codes}.")
            return np.full(len(self.cells), value, float)
        tables.require_columns(self.cells, [leaf], "The data")
        column = self.cells[leaf]
        is_missed = codebook.is_missed(column)
        if not codes:
            return np.asarray(numbers(column.mask(is_missed, ""), optional), float)
        values = codebook.positions(column)
        unknown = values.isna() & ~((tables.is_empty(column) | is_missed) & optional)
        tables.refuse(column, unknown, f"is not one of {codes}")
        return np.asarray(values.fillna(-1), float)
