"""Calls the compiled harness on a compiled model, with no Python between evaluations."""

import ctypes
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from cogsmith.engine.compiler import derivatives, machine_code, supply
from cogsmith.engine.compiler.machine_code import Loaded, MachineCode
from cogsmith.engine.sandbox import pulse
from cogsmith.tasks.layout import Floats

_WATCHED = pulse.Watched()


@dataclass(frozen=True)
class Compiled:
    address: int
    owner: Loaded


def load_model(code: MachineCode) -> Compiled:
    loaded = machine_code.load(code)
    return Compiled(loaded.address("model"), loaded)


class Evaluator:
    """A compiled model on one participant's tape. A value is NaN where the model failed."""

    def __init__(self, model: Compiled, cells: Floats, edges: Floats, n_parameters: int) -> None:
        self._alive = (model, cells, edges)
        self._n_parameters = n_parameters
        person = (model.address, cells.ctypes.data, edges.ctypes.data, len(edges), n_parameters)
        self._values_at = partial(_function("values_at", 8, 0), *person)
        self._block_values = partial(_function("block_values", 7, 0), *person)
        self._find_minima = partial(_function("find_minima", 13, 1), *person)

    def values_at(self, points: Floats) -> tuple[Floats, int]:
        """Also says how many failed."""
        points = np.array(points, dtype=float, order="C")
        if points.shape[1:] != (self._n_parameters,):
            raise ValueError(f"each row needs {self._n_parameters} parameters")
        values = np.empty(len(points))
        with _WATCHED:
            return values, self._values_at(_address(points), len(points), _address(values))

    def block_values(self, point: Floats) -> Floats:
        point = np.array(point, dtype=float)
        values = np.empty(len(self._alive[2]) - 1)
        with _WATCHED:
            self._block_values(_address(point), _address(values))
        return values

    def descend(
        self,
        points: Floats,
        values: Floats,
        n_done: int,
        wiring: Floats,
        tolerance: float = 0,
        sloped: Compiled | None = None,
    ) -> None:
        """As `harness.find_minima`, in the unit cube."""
        rows = (_address(points), len(points), _address(values), n_done)
        exact = (sloped.address, derivatives.width_for(self._n_parameters)) if sloped else (0, 0)
        with _WATCHED:
            self._find_minima(*rows, _address(wiring), points.shape[1], *exact, tolerance)


def _address(array: Floats) -> int:
    """`array.ctypes.data`, in a quarter of the time."""
    return ctypes.addressof(ctypes.c_char.from_buffer(array.data)) if array.size else 0


@cache
def _harness() -> Loaded:
    return machine_code.load(supply.our_code("harness"))


@cache
def _function(name: str, n_integers: int, n_floats: int) -> Any:
    # It holds the interpreter's lock, which some of Numba's helpers count on.
    arguments: list[Any] = [ctypes.c_int64] * n_integers + [ctypes.c_double] * n_floats
    prototype = ctypes.PYFUNCTYPE(ctypes.c_int64, *arguments)
    return prototype(_harness().address(name))
