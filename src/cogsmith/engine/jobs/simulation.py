"""Simulates a participant: drawn responses, and what follows from them, go onto the tape just
ahead of the model."""

import math
from typing import Any

import numpy as np

from cogsmith.engine import tape
from cogsmith.engine.program import Program
from cogsmith.responses.family import Response
from cogsmith.responses.header import ROW, STEP
from cogsmith.tasks.layout import Layout, Lookup, Trials


def simulate(program: Program, trials: Trials, person: dict[str, Any]) -> dict[str, Any]:
    layout, rng = program.layout, np.random.default_rng(person["seed"])
    for step in layout.steps:
        if step.is_free != step.scored:  # its real time, which may be missing, is not to be scored
            trials.rows[:, step.scored] = 0
    written, edges = tape.write_tape(layout, trials)
    cells = written.tolist()
    first = int(edges[0])
    lookups = [Lookup.from_json(lookup) for lookup in person["lookups"]]
    # A response's own lookup says whether it is asked.
    asking = {x.field: x for x in lookups if x.field in [step.name for step in layout.steps]}
    lookups = [lookup for lookup in lookups if lookup.field not in asking]
    # What comes before a trial's first response cannot depend on it, and is drawn at once.
    for trial in range(len(trials.rows)):
        _follow(cells, layout, lookups, first, trial, after=0)

    def respond(cells: list[float], step: Response, numbers: list[float]) -> Any:
        start = int(cells[ROW])
        trial = (start - first) // layout.width
        row = cells[start : start + layout.width]
        is_asked = None
        if step.name in asking:
            is_asked = _look_up(cells, layout, asking[step.name], start, trial) == [1]
        _replace(row, step, is_asked, numbers, rng)
        cells[start : start + layout.width] = row
        _follow(cells, layout, lookups, first, trial, int(cells[STEP]))
        return step.returns(row[step.offset])

    model = program.define(respond)["_model"]
    program.run(model, cells, edges, np.array(person["point"]), trials.id)
    return {"rows": cells[first : int(edges[-1])]}


def _replace(
    row: list[float],
    step: Response,
    is_asked: bool | None,
    numbers: list[float],
    rng: np.random.Generator,
) -> None:
    """A forced choice is replayed. If `is_asked` is None, it is as in the real trial."""
    if is_asked is not None:
        is_forced = step.verb == "choose" and row[step.offset] >= 0 and not row[step.is_free]
        row[step.is_free] = float(is_asked and not is_forced)
    row[step.scored] = row[step.is_free]
    if row[step.is_free] or is_asked is False:
        values = step.draw(row, numbers, rng) if row[step.is_free] else step.absent
        for slot, value in zip(step.slots, values, strict=True):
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
