"""The jobs that a sandboxed child can do. Each takes and returns plain data."""

from contextlib import suppress
from typing import Any

import numpy as np

from cogsmith.engine import tape
from cogsmith.engine.jobs.phrases import phrases_job
from cogsmith.engine.jobs.population import chain_job, jump_job, population_job
from cogsmith.engine.jobs.screen import screening_job
from cogsmith.engine.jobs.simulation import simulate
from cogsmith.engine.jobs.terms import terms_job
from cogsmith.engine.jobs.trace import trace_job
from cogsmith.engine.optimiser import EDGE, best_minimum
from cogsmith.engine.plain import PlainProgram, call_each
from cogsmith.engine.program import AtRows, Program
from cogsmith.models.contract import ModelError
from cogsmith.responses.header import N_IMPOSSIBLE
from cogsmith.tasks.layout import Floats, Layout, Trials

_GUIDED_STARTS = 3
_WHOLE_JOBS = {
    "call": call_each,
    "population": population_job,
    "chain": chain_job,
    "jump": jump_job,
    "screen": screening_job,
    "phrases": phrases_job,
    "terms": terms_job,
    "trace": trace_job,
}


def run_job(job: dict[str, Any]) -> dict[str, Any]:
    if work := _WHOLE_JOBS.get(job["kind"]):
        return work(job)
    if job["kind"] == "fit_likelihood":
        likelihood = PlainProgram(job["source"])
        fits = [_fit(likelihood, person["arguments"], person) for person in job["people"]]
        return {"people": fits, "compiled": False, "why_interpreted": None}
    program = Program(job["source"], Layout.from_json(job["layout"]))
    people = [(Trials.from_json(person["trials"]), person) for person in job["people"]]
    # One interpreted pass finds most faults in milliseconds; compiling would take a second.
    if job["kind"] in _WORK:
        program.likelihood(people[0][0])(np.array([program.low + program.span / 2]))
    if job["kind"] == "fit":
        program.compile()
    do = (_WORK | _WITHOUT_RESPONSES)[job["kind"]]
    return {
        "people": [do(program, trials, person) for trials, person in people],
        "compiled": program.compiled is not None,
        "why_interpreted": program.why_interpreted,
    }


def _fit_in_contract(program: Program, trials: Trials, person: dict[str, Any]) -> dict[str, Any]:
    layout = program.layout
    if len(program.low) and layout.strict() != layout:
        strict = program.descent(trials, layout.strict())
        start, _ = best_minimum(strict, np.array(person["starts"][:_GUIDED_STARTS]), rounds=0)
        person = {**person, "starts": [start.tolist(), *person["starts"]]}
    fit = _fit(program, trials, person)
    if fit["nll"] == tape.RULED_OUT_NLL:
        _refuse_bounds(program, trials, fit["point"])
    if "task.require" in program.source:
        values = program.likelihood(trials)(program.low + program.span * person["starts"])
        fit["ruled_out"] = float(np.mean(values == tape.RULED_OUT_NLL))
    if any(step.may_be_impossible for step in layout.steps):
        _, cells = program.interpret(trials, fit["point"])
        fit["n_impossible"] = cells[N_IMPOSSIBLE]
    return fit


def _refuse_bounds(program: Program, trials: Trials, point: list[float]) -> None:
    """Unless the model itself rules every start out, running it says which rule does."""
    if "task.require" not in program.source:
        program.interpret(trials, point)
    raise ModelError("contract", "task.require rules out every start. Narrow the bounds")


def _fit(program: Program | PlainProgram, data: Any, person: dict[str, Any]) -> dict[str, Any]:
    # A model without parameters has one point, which is empty.
    starts = np.array(person["starts"] if len(program.low) else [[]], dtype=float)
    likelihood = program.likelihood(data)

    def in_cube(points: Floats) -> Floats:
        return likelihood(program.low + program.span * points)

    best, nll = best_minimum(program.descent(data), starts)
    if not abs(in_cube(best[np.newaxis])[0] - nll) <= 1e-6 * max(1, abs(nll)):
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
    """The numbers that the model commits to, a list for each response in turn."""
    committed: list[list[float]] = []
    model = program.define(lambda cells, step, numbers: committed.append(numbers))["_model"]
    program.interpret(trials, person["point"], model)
    return {"probabilities": committed}


def _evaluate(program: Program, trials: Trials, person: dict[str, Any]) -> dict[str, Any]:
    return {"nll": program.interpret(trials, person["point"])[0]}


def _is_ruled_out(program: Program, trials: Trials, person: dict[str, Any]) -> dict[str, Any]:
    """Any other fault is left for the simulation to name."""
    trials.rows[:, [step.scored for step in program.layout.steps]] = 0
    with suppress(ModelError):
        [nll] = program.likelihood(trials)(np.array([person["point"]]))
        return {"is_ruled_out": bool(nll == tape.RULED_OUT_NLL)}
    return {"is_ruled_out": False}


_WORK = {"fit": _fit_in_contract, "evaluate": _evaluate, "predict": _predict}
_WITHOUT_RESPONSES = {"simulate": simulate, "rule_out": _is_ruled_out}
