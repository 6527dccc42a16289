"""A person's trials as a network reads them: an event for each choice, with all that a model of
the contract could have seen by then, and nothing more."""

import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cogsmith.tasks.cohort import Cohort, Sitting, block_numbers
from cogsmith.tasks.layout import Field, Floats, Layout


@dataclass(frozen=True)
class Events:
    inputs: Floats  # (events, features)
    offered: NDArray[np.bool_]  # (events, the most options of any choice)
    chosen: NDArray[np.int64]
    scored: NDArray[np.bool_]
    is_held: NDArray[np.bool_]  # in a held-out block

    def taken(self, places: NDArray[np.intp]) -> "Events":
        return Events(*(array[places] for array in vars(self).values()))


def events_of(cohort: Cohort, layout: Layout, held_blocks: Collection[int] = ()) -> list[Events]:
    """For each person. Held-out blocks come last, since models are given all the others too."""
    people = []
    for sittings, rows in zip(cohort.by_person().values(), cohort.design.values, strict=True):
        known = dict(zip(cohort.levels, rows[:, 1:], strict=True))
        parts = [vars(_of_sitting(x, known[x.level], layout, held_blocks)) for x in sittings]
        events = Events(**{x: np.concatenate([part[x] for part in parts]) for x in parts[0]})
        people.append(events.taken(np.argsort(events.is_held, kind="stable")))
    return people


def _of_sitting(
    sitting: Sitting,
    constant: Floats,
    layout: Layout,
    held_blocks: Collection[int],
) -> Events:
    rows = sitting.trials.rows
    blocks = block_numbers(sitting.trials)
    is_first = np.diff(blocks, prepend=0) > 0
    features = [_features(field, rows) for field in layout.fields]
    revealed_after = np.repeat([x.after for x in layout.fields], [x.shape[1] for x in features])
    now = np.hstack(features)
    last_trial = np.roll(np.hstack([now, _credit(layout, rows)]), 1, axis=0) * ~is_first[:, None]
    always = np.column_stack([is_first, last_trial, np.tile(constant, (len(rows), 1))])
    n_choices = len(layout.choices)
    inputs = [
        np.hstack([np.tile(step, (len(rows), 1)), now * (revealed_after <= number), always])
        for number, step in enumerate(np.eye(n_choices))
    ]
    offered = np.zeros((len(rows), n_choices, max(x.n_options for x in layout.choices)), bool)
    for number, choice in enumerate(layout.choices):
        offered[:, number, : choice.n_options] = rows[:, choice.mask]
    n_events = len(rows) * n_choices
    return Events(
        np.stack(inputs, axis=1).reshape(n_events, -1),
        offered.reshape(n_events, -1),
        rows[:, [choice.chosen for choice in layout.choices]].clip(0).astype(np.int64).ravel(),
        rows[:, [choice.scored for choice in layout.choices]].ravel() > 0,
        np.isin(blocks, list(held_blocks)).repeat(n_choices),
    )


def _features(field: Field, rows: Floats) -> Floats:
    values = rows[:, field.span]
    if field.n_codes:
        return (values[..., None] == np.arange(field.n_codes)).reshape(len(rows), -1).astype(float)
    return np.hstack([np.nan_to_num(values), np.isnan(values)])


def _credit(layout: Layout, rows: Floats) -> Floats:
    """Each outcome under the option that it followed, which a small network is slow to find."""
    outcomes = [
        np.nan_to_num(rows[:, field.span])
        for field in layout.fields
        if field.kind == "number" and field.after and math.prod(field.shape) == 1
    ]
    choices = [_features(layout.field(choice.name), rows) for choice in layout.choices]
    return np.hstack([rows[:, :0], *(outcome * x for outcome in outcomes for x in choices)])
