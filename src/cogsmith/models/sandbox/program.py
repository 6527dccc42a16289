"""Runs a model over a tape: compiled where Numba can type it, otherwise interpreted."""

import ast
import builtins
import math
import traceback
from collections.abc import Callable
from typing import Any

import numpy as np

from cogsmith.models import allowed, contract
from cogsmith.models.contract import ModelError
from cogsmith.models.sandbox import given, native, optimiser, pulse, rewrite, supply, tape
from cogsmith.models.sandbox.multistart import Descent
from cogsmith.tasks.layout import Floats, Layout, Trials

AtRows = Callable[[Floats], Floats]  # an NLL for each row of parameters


def _interpreted_choose(cells: tape.Tape, probabilities: Any) -> int:
    if np.ndim(probabilities) != 1:
        raise TypeError("task.choose needs one probability for each option")
    return tape.choose(cells, [float(probability) for probability in probabilities])


class Program:
    def __init__(
        self,
        source: str,
        layout: Layout,
        instrument: rewrite.Instrument = None,
        limited: bool = True,
    ) -> None:
        self.source, self.layout = source, layout
        self.tree = rewrite.rewrite(source, layout, instrument, limited)
        self.code = rewrite.to_code(self.tree)
        self.bounds = contract.bounds_of(source, limited)
        self.low, high = np.array([*self.bounds.values()], dtype=float).reshape(-1, 2).T.copy()
        self.span = high - self.low
        self.interpreted = self.define(_interpreted_choose)["_model"]
        self.compiled: native.Compiled | None = None
        self.why_interpreted: str | None = None  # set if `compile` fails

    def define(self, choose: Callable[[tape.Tape, Any], int]) -> dict[str, Any]:
        return _define(self.code, choose)

    def compile(self) -> None:
        def for_numba(tree: ast.Module) -> dict[str, Any]:
            return _define(rewrite.to_code(tree), tape.choose)

        outcome = supply.model_code(self.tree, for_numba, self.source)
        self.compiled = native.load_model(outcome.code) if outcome.code else None
        self.why_interpreted = outcome.why_not

    def run(self, model: Any, cells: list[float], edges: Floats, point: Floats) -> float:
        """One interpreted pass, which is also how a compiled failure gets its line number."""
        try:
            with pulse.Watched():
                value = tape.negative_log_likelihood(model, cells, edges, point)
        except MemoryError:
            raise
        except Exception as error:
            if not cells[tape.ERROR]:  # otherwise this is only the broken rule's consequence
                raise ModelError("runtime", describe_error(error, self.source)) from None
        if cells[tape.ERROR]:
            values = ", ".join(f"{n}={v:.3g}" for n, v in zip(self.bounds, point, strict=True))
            depends = cells[tape.ERROR] in (tape.NOT_PROBABILITY, tape.WRONG_SUM) and values
            reason = tape.broken_rule(cells, self.layout)
            raise ModelError("contract", f"{reason} (with {values})" if depends else reason)
        return value

    def likelihood(self, trials: Trials) -> AtRows:
        """The NLL at each row of an array of parameters, on their own scale."""
        cells, edges = tape.write_tape(self.layout, trials)

        def interpreted(points: Floats) -> Floats:
            listed = cells.tolist()
            return np.array([self.run(self.interpreted, listed, edges, point) for point in points])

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

    def descent(self, trials: Trials) -> Descent:
        interpreted = interpreted_descent(self.likelihood(trials), self.low, self.span)
        if not self.compiled:
            return interpreted
        cells, edges = tape.write_tape(self.layout, trials)
        evaluator = native.Evaluator(self.compiled, cells, edges, len(self.low))
        wiring = np.array([self.low, self.span, np.arange(len(self.low))], dtype=float)

        def compiled(points: Floats, values: Floats, n_done: int) -> None:
            starts = points.copy()
            evaluator.descend(points, values, n_done, wiring)
            if np.isnan(values).any():  # this retraces its steps, and so raises with the line
                points[:] = starts
                interpreted(points, values, n_done)

        return compiled


def _define(code: Any, choose: Callable[[tape.Tape, Any], int]) -> dict[str, Any]:
    # NumPy imports lazily through its caller's builtins; a model cannot name `__import__`.
    visible = {name: getattr(builtins, name) for name in (*allowed.BUILTINS, "__import__")}
    namespace = {
        "__builtins__": visible,
        **{"np": np, "math": math, "softmax": given.softmax, "sigmoid": given.sigmoid},
        **{"_next_trial": tape.next_trial, "_choose": choose, "_see": tape.see},
        **{"_see_array": tape.see_array, "_see_table": tape.see_table},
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
