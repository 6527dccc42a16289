"""Runs a model over a tape: compiled where Numba can type it, otherwise interpreted."""

import ast
import builtins
import math
import traceback
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from cogsmith.engine import given, native, optimiser, tape, tape_responses
from cogsmith.engine.broken_rules import broken_rule
from cogsmith.engine.compiler import rewrite, supply
from cogsmith.engine.optimiser import Descent
from cogsmith.engine.sandbox import pulse
from cogsmith.models import allowed, contract
from cogsmith.models.contract import ModelError
from cogsmith.tasks.layout import Choice, Floats, Layout, Rating, Trials

AtRows = Callable[[Floats], Floats]  # an NLL for each row of parameters


# Is told of each prediction once the harness has taken it: the tape, the step and the numbers. What
# it returns, if anything, is what the model gets as the response.
Watcher = Callable[[list[float], Choice | Rating, list[float]], float | None]


def _interpreted_choose(cells: tape.Tape, probabilities: Any) -> int:
    if isinstance(probabilities, given.Timed):
        return tape_responses.choose_in_time(cells, probabilities.numbers.tolist())
    if isinstance(probabilities, given.Rated):
        raise TypeError("normal and ordinal go to task.respond")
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
            if not watcher or cells[tape.ERROR]:
                return response
            numbers = [float(x) for x in getattr(prediction, "numbers", prediction)]
            replaced = watcher(cells, steps[int(cells[tape.STEP]) - 1], numbers)
            return response if replaced is None else replaced

        commits: list[Any] = [_interpreted_choose, tape_responses.respond]
        return _define(self.code, *(partial(watched, x) if watcher else x for x in commits))

    def compile(self) -> None:
        def for_numba(tree: ast.Module) -> dict[str, Any]:
            return _define(rewrite.to_code(tree), tape.choose, tape_responses.respond)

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
            depends = cells[tape.ERROR] in tape.OF_PARAMETERS and values
            reason = broken_rule(cells, self.layout)
            raise ModelError("contract", f"{reason} (with {values})" if depends else reason)
        return value

    def likelihood(self, trials: Trials, layout: Layout | None = None) -> AtRows:
        """The NLL at each row of an array of parameters, on their own scale."""
        cells, edges = tape.write_tape(layout or self.layout, trials)

        def at(listed: list[float], point: Floats) -> float:
            try:
                return self.run(self.interpreted, listed, edges, point)
            except ModelError:
                if listed[tape.ERROR] != tape.RULED_OUT:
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
        """Another `layout` may differ in its contaminants."""
        interpreted = interpreted_descent(self.likelihood(trials, layout), self.low, self.span)
        if not self.compiled:
            return interpreted
        cells, edges = tape.write_tape(layout or self.layout, trials)
        evaluator = native.Evaluator(self.compiled, cells, edges, len(self.low))
        wiring = np.array([self.low, self.span, np.arange(len(self.low))], dtype=float)

        def compiled(points: Floats, values: Floats, n_done: int) -> None:
            starts = points.copy()
            evaluator.descend(points, values, n_done, wiring)
            if np.isnan(values).any():  # this retraces its steps, and so raises with the line
                points[:] = starts
                interpreted(points, values, n_done)

        return compiled


def _define(code: Any, choose: Any, respond: Any) -> dict[str, Any]:
    # NumPy imports lazily through its caller's builtins; a model cannot name `__import__`.
    visible = {name: getattr(builtins, name) for name in (*allowed.BUILTINS, "__import__")}
    namespace = {
        "__builtins__": visible,
        **{"np": np, "math": math, "softmax": given.softmax, "sigmoid": given.sigmoid},
        **{name: getattr(given, name) for name in allowed.FOR_TIMES | allowed.FOR_RATINGS},
        **{
            "_next_trial": tape.next_trial,
            "_rule_out": tape.rule_out,
            "_choose": choose,
            "_respond": respond,
            "_see": tape.see,
        },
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
