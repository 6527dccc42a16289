"""Simulates a participant: drawn responses, and what follows from them, go onto the tape just
ahead of the model."""

import math
from typing import Any

import numpy as np

from cogsmith.engine import predictions, tape
from cogsmith.engine.program import Program
from cogsmith.tasks.layout import NOT_ASKED, Choice, Layout, Lookup, Rating, Trials


def simulate(program: Program, trials: Trials, person: dict[str, Any]) -> dict[str, Any]:
    layout, rng = program.layout, np.random.default_rng(person["seed"])
    for choice in layout.choices:
        if choice.timing:  # its real time, which may be missing, is not to be scored
            trials.rows[:, choice.scored] = 0
    written, edges = tape.write_tape(layout, trials)
    cells = written.tolist()
    first = int(edges[0])
    steps = layout.steps
    lookups = [Lookup.from_json(lookup) for lookup in person["lookups"]]
    # A response's own lookup says whether it is asked.
    asking = {x.field: x for x in lookups if x.field in [step.name for step in steps]}
    lookups = [lookup for lookup in lookups if lookup.field not in asking]
    # What comes before a trial's first response cannot depend on it, and is drawn at once.
    for trial in range(len(trials.rows)):
        _follow(cells, layout, lookups, first, trial, after=0)

    def respond(cells: list[float], step: Choice | Rating, numbers: list[float]) -> float:
        start = int(cells[tape.ROW])
        trial = (start - first) // layout.width
        row = cells[start : start + layout.width]
        is_asked = None
        if step.name in asking:
            is_asked = _look_up(cells, layout, asking[step.name], start, trial) == [1]
        _replace(row, step, is_asked, numbers, rng)
        cells[start : start + layout.width] = row
        _follow(cells, layout, lookups, first, trial, int(cells[tape.STEP]))
        return int(row[step.offset]) if isinstance(step, Choice) else np.float64(row[step.offset])

    program.run(program.define(respond)["_model"], cells, edges, np.array(person["point"]))
    return {"rows": cells[first : int(edges[-1])]}


def _replace(
    row: list[float],
    step: Choice | Rating,
    is_asked: bool | None,
    numbers: list[float],
    rng: np.random.Generator,
) -> None:
    """A forced choice is replayed. If `is_asked` is None, it is as in the real trial."""
    timing = step.timing if isinstance(step, Choice) else None
    is_free = timing.is_free if timing else step.scored
    slots = [step.offset, timing.offset] if timing else [step.offset]
    if is_asked is not None:
        is_forced = isinstance(step, Choice) and row[step.chosen] >= 0 and not row[is_free]
        row[is_free] = float(is_asked and not is_forced)
    row[step.scored] = row[is_free]
    if row[is_free]:
        values = predictions.of(step, row, numbers).draw(rng)
    elif is_asked is False:
        values = [NOT_ASKED, math.nan] if isinstance(step, Choice) else [math.nan]
    else:
        return
    for slot, value in zip(slots, values, strict=False):
        row[slot] = value


def _follow(
    cells: list[float], layout: Layout, lookups: list[Lookup], first: int, trial: int, after: int
) -> None:
    row = first + trial * layout.width
    for lookup in lookups:
        field = layout.field(lookup.field)
        if layout.steps_before(field) == after:
            absent = [np.nan if field.kind == "number" else -1] * math.prod(field.shape)
            values = _look_up(cells, layout, lookup, row, trial)
            cells[row + field.span.start : row + field.span.stop] = values or absent


def _look_up(
    cells: list[float], layout: Layout, lookup: Lookup, row: int, trial: int
) -> list[float] | None:
    """None if one of the steps that it follows from is absent."""
    given = [int(cells[row + layout.field(name).offset]) for name in lookup.given]
    return None if min(given, default=0) < 0 else np.ravel(lookup.table[(trial, *given)]).tolist()
