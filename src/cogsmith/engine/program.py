"""Runs a model over a tape: compiled where Numba can type it, otherwise interpreted."""

import builtins
import math
import traceback
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from cogsmith.engine import given, native, optimiser, tape
from cogsmith.engine.compiler import rewrite, supply
from cogsmith.engine.optimiser import Descent
from cogsmith.engine.sandbox import pulse
from cogsmith.models import allowed, contract
from cogsmith.models.contract import ModelError
from cogsmith.responses.family import Response
from cogsmith.responses.header import ERROR, RULES, STEP
from cogsmith.responses.registry import DISTRIBUTIONS
from cogsmith.tasks.layout import Floats, Layout, Trials

AtRows = Callable[[Floats], Floats]  # an NLL for each row of parameters

# Is told of each prediction once the harness has taken it: the tape, the step and the numbers. What
# it returns, if anything, is what the model gets as the response.
Watcher = Callable[[list[float], Response, list[float]], float | None]


class Program:
    def __init__(
        self,
        source: str,
        layout: Layout,
        instrument: rewrite.Instrument = None,
        limited: bool = True,
    ) -> None:
        self.source = source
        self.layout = contract.as_predicted(source, layout, limited)
        self.tree = rewrite.rewrite(source, layout, instrument, limited)
        self.code = rewrite.to_code(self.tree)
        self.bounds = contract.bounds_of(source, limited)
        self.low, high = np.array([*self.bounds.values()], dtype=float).reshape(-1, 2).T.copy()
        self.span = high - self.low
        self.interpreted = self.define()["_model"]
        self.compiled: native.Compiled | None = None
        self.why_interpreted: str | None = None  # set if `compile` fails

    def define(self, watcher: Watcher | None = None) -> dict[str, Any]:
        steps = self.layout.steps

        def watched(commit: Any, cells: list[float], prediction: Any) -> Any:
            response = commit(cells, prediction)
            if not watcher or cells[ERROR]:
                return response
            numbers = [float(x) for x in getattr(prediction, "numbers", prediction)]
            replaced = watcher(cells, steps[int(cells[STEP]) - 1], numbers)
            return response if replaced is None else replaced

        namespace = _define(self.code)
        for name in ("_choose", "_respond") if watcher else ():
            namespace[name] = partial(watched, namespace[name])
        return namespace

    def compile(self) -> None:
        outcome = supply.model_code(self.tree, lambda x: _define(rewrite.to_code(x)), self.source)
        self.compiled = native.load_model(outcome.code) if outcome.code else None
        self.why_interpreted = outcome.why_not

    @cached_property
    def sloped(self) -> native.Compiled | None:
        """With its exact gradient, which is worth its compiling where densities are costly."""
        if not (self.compiled and self.layout.measures and len(self.low) > 1):
            return None
        code = supply.differentiated_code(self.tree, len(self.low))
        # What passes through a list loses its slope.
        has_lists = code and any(name.startswith("NRT_") for name in code.needs)
        return native.load_model(code) if code and not has_lists else None

    def run(
        self, model: Any, cells: list[float], edges: Floats, point: Floats, whose: str
    ) -> float:
        """One interpreted pass, which is also how a compiled failure gets its line number."""
        try:
            with pulse.Watched():
                value = tape.negative_log_likelihood(model, cells, edges, point)
        except MemoryError:
            raise
        except Exception as error:
            if not cells[ERROR]:  # otherwise this is only the broken rule's consequence
                raise ModelError("runtime", describe_error(error, self.source)) from None
        if cells[ERROR]:
            values = ", ".join(f"{n}={v:.3g}" for n, v in zip(self.bounds, point, strict=True))
            depends = RULES[int(cells[ERROR])].of_parameters
            reason = tape.broken_rule(cells, self.layout)
            if depends and self.layout.measures:
                trial = tape.trial_number(cells, int(edges[0]))
                reason = f"in trial {trial} of participant {whose}, {reason}"
            raise ModelError("contract", reason + f" (with {values})" * bool(depends and values))
        return value

    def interpret(self, trials: Trials, point: Any, model: Any = None) -> tuple[float, list[float]]:
        """The NLL at one point, and the tape afterwards. `model` may be one from `define`."""
        written, edges = tape.write_tape(self.layout, trials)
        cells = written.tolist()
        return self.run(model or self.interpreted, cells, edges, np.array(point), trials.id), cells

    def likelihood(self, trials: Trials, layout: Layout | None = None) -> AtRows:
        """The NLL at each row of an array of parameters, on their own scale."""
        cells, edges = tape.write_tape(layout or self.layout, trials)

        def at(listed: list[float], point: Floats) -> float:
            try:
                return self.run(self.interpreted, listed, edges, point, trials.id)
            except ModelError:
                if listed[ERROR] >= 0:
                    raise
                return tape.RULED_OUT_NLL

        def interpreted(points: Floats) -> Floats:
            return np.array([*map(partial(at, cells.tolist()), points)])

        if not self.compiled:
            return interpreted
        evaluator = native.Evaluator(self.compiled, cells, edges, len(self.low))

        def compiled(points: Floats) -> Floats:
            values, n_failed = evaluator.values_at(points)
            if n_failed:
                failed = np.isnan(values)
                values[failed] = interpreted(points[failed])
            return values

        return compiled

    def descent(self, trials: Trials, layout: Layout | None = None) -> Descent:
        """Another `layout` may be a `strict` one."""
        interpreted = interpreted_descent(self.likelihood(trials, layout), self.low, self.span)
        if not self.compiled:
            return interpreted
        cells, edges = tape.write_tape(layout or self.layout, trials)
        evaluator = native.Evaluator(self.compiled, cells, edges, len(self.low))
        wiring = np.array([self.low, self.span, np.arange(len(self.low))], dtype=float)

        def compiled(points: Floats, values: Floats, n_done: int) -> None:
            starts = points.copy()
            evaluator.descend(points, values, n_done, wiring, sloped=self.sloped)
            if self.sloped and not np.isnan(values).any():
                # Differences have the last word, since a slope misleads beside a kink or a wall.
                best = n_done + int(values[n_done:].argmin())
                evaluator.descend(points[best : best + 1], values[best : best + 1], 0, wiring)
            if np.isnan(values).any():  # this retraces its steps, and so raises with the line
                points[:] = starts
                interpreted(points, values, n_done)

        return compiled


def _define(code: Any) -> dict[str, Any]:
    # NumPy imports lazily through its caller's builtins; a model cannot name `__import__`.
    visible = {name: getattr(builtins, name) for name in (*allowed.BUILTINS, "__import__")}
    on_tape = (tape.next_trial, tape.rule_out, tape.see, tape.see_array, tape.see_table)
    recording = (tape.keep, tape.keep_all, tape.log_likelihood)
    namespace = {
        "__builtins__": visible,
        **{"np": np, "math": math, "softmax": given.softmax, "sigmoid": given.sigmoid},
        **{name: distribution.make for name, distribution in DISTRIBUTIONS.items()},
        **{f"_{x.__name__}": x for x in (*on_tape, *recording, given.choose, given.respond)},
        **{"_int": int, "_float": np.float64, "_shaped": np.ndarray.reshape},
    }
    exec(code, namespace)
    return namespace


def interpreted_descent(nll: AtRows, low: Floats, span: Floats) -> Descent:
    def in_cube(unit: Floats) -> float:
        return float(nll((low + span * unit)[np.newaxis])[0])

    def descend(points: Floats, values: Floats, n_done: int) -> None:
        optimiser.descend_all(in_cube, points.reshape(-1), values, n_done, len(low), 0.0)

    return descend


def describe_error(error: Exception, source: str) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno or 1 for frame in frames if frame.filename == rewrite.FILE_NAME]
    place = rewrite.quote_line(source, lines[-1]) if lines else ""
    return f"{place}{type(error).__name__}: {str(error)[:300]}"
