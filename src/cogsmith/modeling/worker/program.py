"""Runs a model over a tape: compiled where Numba can type it, otherwise interpreted."""

import builtins
import math
import traceback
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic, register_jitable

from cogsmith.modeling import allowed, contract
from cogsmith.modeling.contract import ModelError
from cogsmith.modeling.layout import Floats, Layout, Trials
from cogsmith.modeling.worker import given, rewrite, tape

Objective = Callable[[Floats], tuple[float, Floats]]

_STEP = 1e-8  # of the finite differences, as a share of a parameter's range
_POINTER = types.CPointer(types.float64)
_MODEL_TYPE = types.void(_POINTER, _POINTER)
_VECTOR = types.float64[::1]

for _function in (tape.fail, tape.next_trial, tape.see, tape.see_array, tape.choose):
    register_jitable(error_model="numpy", forceinline=True)(_function)
register_jitable(tape.negative_log_likelihood)


@intrinsic
def _pointer(typing_context: Any, array: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.make_array(signature.args[0])(context, builder, arguments[0]).data

    return _POINTER(array), generate


@numba.njit(
    types.float64(types.FunctionType(_MODEL_TYPE), *[_VECTOR] * 6), cache=True, error_model="numpy"
)
def _value_and_gradient(
    model: Any, cells: Floats, edges: Floats, low: Floats, span: Floats, unit: Floats, slope: Floats
) -> float:
    """Forward differences in the unit cube. The model is an argument, so this compiles once."""
    point = low + span * unit
    value = tape.negative_log_likelihood(model, _pointer(cells), edges, _pointer(point))
    for index in range(len(slope)):
        if cells[tape.ERROR]:
            break
        step = _STEP if unit[index] < 0.5 else -_STEP
        before = point[index]
        point[index] += step * span[index]
        moved = tape.negative_log_likelihood(model, _pointer(cells), edges, _pointer(point))
        slope[index], point[index] = (moved - value) / step, before
    return value


def _interpreted_choose(cells: tape.Tape, probabilities: Any) -> int:
    if np.ndim(probabilities) != 1:
        raise TypeError("task.choose needs one probability for each option")
    return tape.choose(cells, [float(probability) for probability in probabilities])


class Program:
    def __init__(self, source: str, layout: Layout) -> None:
        self.source, self.layout = source, layout
        self.code, self.helpers = rewrite.rewrite(source, layout)
        self.bounds = contract.bounds_of(source)
        self.low, high = np.array([*self.bounds.values()], dtype=float).reshape(-1, 2).T.copy()
        self.span = high - self.low
        self.interpreted = self.define(_interpreted_choose)["_model"]
        self.compiled: Any = None

    def define(self, choose: Callable[[tape.Tape, Any], int]) -> dict[str, Any]:
        # NumPy imports lazily through its caller's builtins; a model cannot name `__import__`.
        visible = {name: getattr(builtins, name) for name in (*allowed.BUILTINS, "__import__")}
        namespace = {
            "__builtins__": visible,
            **{"np": np, "math": math, "softmax": given.softmax, "sigmoid": given.sigmoid},
            **{"_next_trial": tape.next_trial, "_choose": choose, "_see": tape.see},
            **{"_see_array": tape.see_array, "_int": int, "_float": np.float64},
        }
        exec(self.code, namespace)
        return namespace

    def compile(self) -> None:
        namespace = self.define(tape.choose)
        options = {"boundscheck": True, "error_model": "numpy"}
        for name in self.helpers:
            namespace[name] = numba.njit(**options)(namespace[name])
        try:
            self.compiled = numba.njit(_MODEL_TYPE, **options)(namespace["_model"])
        except Exception:  # Numba rejects valid Python with many kinds of error
            self.compiled = None

    def run(self, model: Any, cells: list[float], edges: Floats, point: Floats) -> float:
        """One interpreted pass, which is also how a compiled failure gets its line number."""
        try:
            value = tape.negative_log_likelihood(model, cells, edges, point)
        except MemoryError:
            raise
        except Exception as error:
            if not cells[tape.ERROR]:  # otherwise this is only the broken rule's consequence
                raise ModelError("runtime", self._describe(error)) from None
        if cells[tape.ERROR]:
            values = ", ".join(f"{n}={v:.3g}" for n, v in zip(self.bounds, point, strict=True))
            depends = cells[tape.ERROR] in (tape.NOT_PROBABILITY, tape.WRONG_SUM) and values
            reason = tape.broken_rule(cells, self.layout)
            raise ModelError("contract", f"{reason} (with {values})" if depends else reason)
        return value

    def evaluate(self, trials: Trials, unit: Floats) -> float:
        return self.objective(trials, gradient=False)(unit)[0]

    def objective(self, trials: Trials, gradient: bool = True) -> Objective:
        """The NLL and its gradient, as a function of a point in the unit cube."""
        cells, edges = tape.write_tape(self.layout, trials)
        n_slopes = len(self.low) if gradient else 0

        def interpreted(unit: Floats) -> tuple[float, Floats]:
            listed, steps = cells.tolist(), np.where(unit < 0.5, _STEP, -_STEP)
            points = self.low + self.span * np.vstack([unit, unit + np.diag(steps)[:n_slopes]])
            values = np.array([self.run(self.interpreted, listed, edges, p) for p in points])
            return values[0], (values[1:] - values[0]) / steps[:n_slopes]

        def compiled(unit: Floats) -> tuple[float, Floats]:
            slope = np.empty(n_slopes)
            try:
                value = _value_and_gradient(
                    self.compiled, cells, edges, self.low, self.span, unit, slope
                )
            except Exception:
                return interpreted(unit)
            return interpreted(unit) if cells[tape.ERROR] else (value, slope)

        return compiled if self.compiled else interpreted

    def _describe(self, error: Exception) -> str:
        frames = traceback.extract_tb(error.__traceback__)
        line = [frame.lineno or 1 for frame in frames if frame.filename == rewrite.FILE_NAME][-1]
        text = self.source.splitlines()[line - 1].strip()
        return f"line {line}, `{text}`: {type(error).__name__}: {str(error)[:300]}"
