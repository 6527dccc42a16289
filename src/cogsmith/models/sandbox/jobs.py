"""The jobs that a sandboxed child can do. Each takes and returns plain data."""

import math
from typing import Any

import numpy as np

from cogsmith.models.contract import ModelError
from cogsmith.models.sandbox import tape
from cogsmith.models.sandbox.multistart import best_minimum
from cogsmith.models.sandbox.optimiser import EDGE
from cogsmith.models.sandbox.plain import PlainProgram, call_each
from cogsmith.models.sandbox.population_job import population_job
from cogsmith.models.sandbox.program import AtRows, Program
from cogsmith.models.sandbox.screening_job import screening_job
from cogsmith.models.sandbox.trace_job import trace_job
from cogsmith.tasks.layout import NOT_ASKED, Floats, Layout, Lookup, Trials


def run_job(job: dict[str, Any]) -> dict[str, Any]:
    if job["kind"] == "call":
        return call_each(job)
    if job["kind"] == "population":
        return population_job(job)
    if job["kind"] == "screen":
        return screening_job(job)
    if job["kind"] == "trace":
        return trace_job(job)
    if job["kind"] == "fit_likelihood":
        likelihood = PlainProgram(job["source"])
        fits = [_fit(likelihood, person["arguments"], person) for person in job["people"]]
        return {"people": fits, "compiled": False, "why_interpreted": None}
    program = Program(job["source"], Layout.from_json(job["layout"]))
    people = [(Trials.from_json(person["trials"]), person) for person in job["people"]]
    # One interpreted pass finds most faults in milliseconds; compiling would take a second.
    program.likelihood(people[0][0])(np.array([program.low + program.span / 2]))
    if job["kind"] == "fit":
        program.compile()
    return {
        "people": [_WORK[job["kind"]](program, trials, person) for trials, person in people],
        "compiled": program.compiled is not None,
        "why_interpreted": program.why_interpreted,
    }


def _fit(program: Program | PlainProgram, data: Any, person: dict[str, Any]) -> dict[str, Any]:
    # A model without parameters has one point, which is empty.
    starts = np.array(person["starts"] if len(program.low) else [[]], dtype=float)
    likelihood = program.likelihood(data)

    def in_cube(points: Floats) -> Floats:
        return likelihood(program.low + program.span * points)

    best, nll = best_minimum(program.descent(data), starts)
    if not abs(in_cube(best[np.newaxis])[0] - nll) <= 1e-6 * max(1, nll):
        raise ModelError("contract", "the same parameters gave two different likelihoods")
    return {
        "nll": nll,
        "point": (program.low + program.span * best).tolist(),
        "matters": _matters(in_cube, [best, *starts[:3]]),
    }


def _matters(in_cube: AtRows, points: list[Floats]) -> list[bool]:
    """Whether moving each parameter by half its range changes the likelihood anywhere."""
    shifts = np.eye(len(points[0])) / 2
    matters = np.zeros(len(shifts), dtype=bool)
    for point in points:
        if matters.all():
            break
        moved = np.clip((point + shifts[~matters]) % 1, EDGE, 1 - EDGE)
        matters[~matters] = abs(in_cube(moved) - in_cube(point[np.newaxis])) > 1e-6
    return list(matters.tolist())


def _predict(program: Program, trials: Trials, person: dict[str, Any]) -> dict[str, Any]:
    """The probabilities that the model commits to, a list for each choice in turn."""
    committed = []

    def choose(cells: list[float], probabilities: Any) -> int:
        committed.append([float(probability) for probability in probabilities])
        return tape.choose(cells, committed[-1])

    cells, edges = tape.write_tape(program.layout, trials)
    program.run(program.define(choose)["_model"], cells.tolist(), edges, np.array(person["point"]))
    return {"probabilities": committed}


def _evaluate(program: Program, trials: Trials, person: dict[str, Any]) -> dict[str, Any]:
    cells, edges = tape.write_tape(program.layout, trials)
    return {
        "nll": program.run(program.interpreted, cells.tolist(), edges, np.array(person["point"]))
    }


def _simulate(program: Program, trials: Trials, person: dict[str, Any]) -> dict[str, Any]:
    """Writes sampled choices and their outcomes onto the tape, just ahead of the harness."""
    layout, rng = program.layout, np.random.default_rng(person["seed"])
    written, edges = tape.write_tape(layout, trials)
    cells = written.tolist()
    lookups = [Lookup.from_json(lookup) for lookup in person["lookups"]]
    # A choice's own lookup says whether it is asked.
    asking = {x.field: x for x in lookups if x.field in [choice.name for choice in layout.choices]}
    lookups = [lookup for lookup in lookups if lookup.field not in asking]
    # What comes before a trial's first choice cannot depend on it, and is drawn at once.
    for trial in range(len(trials.rows)):
        _follow(cells, layout, lookups, int(edges[0]), trial, after=0)

    def choose(cells: list[float], probabilities: Any) -> int:
        step, row = int(cells[tape.STEP]), int(cells[tape.ROW])
        probabilities = [float(probability) for probability in probabilities]
        tape.choose(cells, probabilities)  # applies the contract's checks
        if cells[tape.ERROR]:
            return 0
        choice = layout.choices[step]
        trial = int(row - edges[0]) // layout.width
        if choice.name in asking:
            is_forced = cells[row + choice.chosen] >= 0 and not cells[row + choice.scored]
            is_asked = _look_up(cells, layout, asking[choice.name], row, trial) == [1]
            cells[row + choice.scored] = float(is_asked and not is_forced)
            if not is_asked:
                cells[row + choice.chosen] = NOT_ASKED
        mask = cells[row + choice.mask.start : row + choice.mask.stop]
        if cells[row + choice.scored]:  # a forced choice is replayed
            weights = np.cumsum(np.multiply(probabilities, mask))
            cells[row + choice.chosen] = int(
                weights.searchsorted(rng.random() * weights[-1], "right")
            )
        _follow(cells, layout, lookups, int(edges[0]), trial, step + 1)
        return int(cells[row + choice.chosen])

    program.run(program.define(choose)["_model"], cells, edges, np.array(person["point"]))
    return {"rows": cells[int(edges[0]) : int(edges[-1])]}


def _follow(
    cells: list[float], layout: Layout, lookups: list[Lookup], first: int, trial: int, after: int
) -> None:
    row = first + trial * layout.width
    for lookup in lookups:
        field = layout.field(lookup.field)
        if field.after == after:
            absent = [np.nan if field.kind == "number" else -1] * math.prod(field.shape)
            values = _look_up(cells, layout, lookup, row, trial)
            cells[row + field.span.start : row + field.span.stop] = values or absent


def _look_up(
    cells: list[float], layout: Layout, lookup: Lookup, row: int, trial: int
) -> list[float] | None:
    """None if one of the steps that it follows from is absent."""
    given = [int(cells[row + layout.field(name).offset]) for name in lookup.given]
    return None if min(given, default=0) < 0 else np.ravel(lookup.table[(trial, *given)]).tolist()


_WORK = {"fit": _fit, "evaluate": _evaluate, "predict": _predict, "simulate": _simulate}
