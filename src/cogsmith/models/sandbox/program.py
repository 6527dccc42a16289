"""Runs a model over a tape: compiled where Numba can type it, otherwise interpreted."""

import builtins
import math
import traceback
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from cogsmith.models import allowed, contract
from cogsmith.models.contract import ModelError
from cogsmith.models.sandbox import given, native, rewrite, tape
from cogsmith.tasks.layout import Floats, Layout, Trials

Objective = Callable[[Floats], tuple[float, Floats]]


def _interpreted_choose(cells: tape.Tape, probabilities: Any) -> int:
    if np.ndim(probabilities) != 1:
        raise TypeError("task.choose needs one probability for each option")
    return tape.choose(cells, [float(probability) for probability in probabilities])


class Program:
    def __init__(self, source: str, layout: Layout, instrument: rewrite.Instrument = None) -> None:
        self.source, self.layout = source, layout
        self.code, self.helpers = rewrite.rewrite(source, layout, instrument)
        self.bounds = contract.bounds_of(source)
        self.low, high = np.array([*self.bounds.values()], dtype=float).reshape(-1, 2).T.copy()
        self.span = high - self.low
        self.interpreted = self.define(_interpreted_choose)["_model"]
        self.compiled: native.Compiled | None = None

    def define(self, choose: Callable[[tape.Tape, Any], int]) -> dict[str, Any]:
        # NumPy imports lazily through its caller's builtins; a model cannot name `__import__`.
        visible = {name: getattr(builtins, name) for name in (*allowed.BUILTINS, "__import__")}
        namespace = {
            "__builtins__": visible,
            **{"np": np, "math": math, "softmax": given.softmax, "sigmoid": given.sigmoid},
            **{"_next_trial": tape.next_trial, "_choose": choose, "_see": tape.see},
            **{"_see_array": tape.see_array, "_see_table": tape.see_table},
            **{"_int": int, "_float": np.float64},
        }
        exec(self.code, namespace)
        return namespace

    def compile(self) -> None:
        self.compiled = native.compile_model(self.define(tape.choose), self.helpers)

    def run(self, model: Any, cells: list[float], edges: Floats, point: Floats) -> float:
        """One interpreted pass, which is also how a compiled failure gets its line number."""
        try:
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

    def likelihood(self, trials: Trials) -> Callable[[Floats], Floats]:
        """The NLL at each row of an array of parameters, on their own scale."""
        cells, edges = tape.write_tape(self.layout, trials)

        def at(points: Floats) -> Floats:
            values = np.full(len(points), np.nan)
            if self.compiled:
                points = np.ascontiguousarray(points)
                native.values_at(self.compiled.address, cells, edges, points, values)
            for index in np.flatnonzero(np.isnan(values)):
                values[index] = self.run(self.interpreted, cells.tolist(), edges, points[index])
            return values

        return at

    def objective(self, trials: Trials, gradient: bool = True) -> Objective:
        """The NLL and its gradient, as a function of a point in the unit cube."""
        cells, edges = tape.write_tape(self.layout, trials)
        n_slopes = len(self.low) if gradient else 0
        address = self.compiled.address if self.compiled else 0

        def interpreted(unit: Floats) -> tuple[float, Floats]:
            nll = partial(self.run, self.interpreted, cells.tolist(), edges)
            return forward_differences(nll, self.low, self.span, unit, gradient)

        def compiled(unit: Floats) -> tuple[float, Floats]:
            slope = np.empty(n_slopes)
            value = native.value_and_gradient(
                address, cells, edges, self.low, self.span, unit, slope
            )
            return interpreted(unit) if cells[tape.ERROR] else (value, slope)

        return compiled if self.compiled else interpreted


def forward_differences(
    nll: Callable[[Floats], float], low: Floats, span: Floats, unit: Floats, gradient: bool
) -> tuple[float, Floats]:
    steps = np.where(unit < 0.5, native.STEP, -native.STEP)[: len(unit) * gradient]
    points = low + span * np.vstack([unit, unit + np.eye(len(steps), len(unit)) * steps[:, None]])
    values = np.array([nll(point) for point in points])
    return values[0], (values[1:] - values[0]) / steps


def describe_error(error: Exception, source: str) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno or 1 for frame in frames if frame.filename == rewrite.FILE_NAME]
    place = f"line {lines[-1]}, `{source.splitlines()[lines[-1] - 1].strip()}`: " if lines else ""
    return f"{place}{type(error).__name__}: {str(error)[:300]}"
