"""Runs a plain function, interpreted, on arrays that it gets afresh for every call."""

import ast
import builtins
import math
from typing import Any

import numpy as np

from cogsmith.engine.compiler.rewrite import FILE_NAME
from cogsmith.engine.optimiser import Descent
from cogsmith.engine.program import AtRows, describe_error, interpreted_descent
from cogsmith.engine.sandbox import pulse
from cogsmith.models import plain_code
from cogsmith.models.contract import ModelError
from cogsmith.tasks.layout import Floats

_WORST = 1e12  # stands for a likelihood that is not finite, which would stop the optimiser
# Such a function shows no progress from trial to trial, so the limit is on a whole call.
_CALL_SECONDS = 10
_TRIALS_A_SECOND = 200


class Function:
    def __init__(self, source: str, name: str) -> None:
        tree = plain_code.checked_tree(source)
        for node in ast.walk(tree):
            if isinstance(node, ast.Attribute):  # np.empty would hold the last call's memory
                node.attr = node.attr.replace("empty", "zeros")
        visible = {name: getattr(builtins, name) for name in (*plain_code.BUILTINS, "__import__")}
        namespace: dict[str, Any] = {"__builtins__": visible, "np": np, "math": math}
        self.source = source
        try:
            with pulse.Watched(_CALL_SECONDS):
                exec(compile(tree, FILE_NAME, "exec"), namespace)
        except SyntaxError as error:
            raise ModelError("syntax", f"line {error.lineno}: {error.msg}") from None
        except MemoryError:
            raise
        except Exception as error:
            raise ModelError("runtime", describe_error(error, source)) from None
        if name not in namespace:
            raise ModelError("contract", f"it has no function called {name}")
        self.function = namespace[name]

    def __call__(self, arguments: dict[str, Any]) -> float:
        fresh = {name: np.array(x)[()] for name, x in arguments.items()}
        n_trials = max((len(x) for x in fresh.values() if np.ndim(x)), default=0)
        try:
            with pulse.Watched(_CALL_SECONDS + n_trials // _TRIALS_A_SECOND):
                result = np.asarray(self.function(**fresh))
        except MemoryError:
            raise
        except Exception as error:
            raise ModelError("runtime", describe_error(error, self.source)) from None
        if result.size != 1 or result.dtype.kind not in "biuf":
            raise ModelError("contract", "it must return one number")
        return float(result.item())


class PlainProgram:
    """A function in the paper's format, with what fitting needs of a `Program`."""

    def __init__(self, source: str) -> None:
        definition = plain_code.likelihood_function(source)
        self.function = Function(source, definition.name)
        self.vector = str(plain_code.vector_name(definition))
        self.low, high = np.transpose([*plain_code.bounds_of(source).values()])
        self.span = high - self.low

    def likelihood(self, arguments: dict[str, Any]) -> AtRows:
        arrays = {name: np.array(x) for name, x in arguments.items()}

        def nll(point: Floats) -> float:
            value = self.function({**arrays, self.vector: point})
            return value if math.isfinite(value) else _WORST

        return lambda points: np.array([nll(point) for point in points])

    def descent(self, arguments: dict[str, Any]) -> Descent:
        return interpreted_descent(self.likelihood(arguments), self.low, self.span)


def call_each(job: dict[str, Any]) -> dict[str, Any]:
    """Each call's number, or else its error."""
    function, results = Function(job["source"], job["function"]), list[float | str]()
    for arguments in job["calls"]:
        try:
            results.append(function(arguments))
        except ModelError as error:
            results.append(error.reason)
    return {"results": results}
