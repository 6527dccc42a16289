"""The likelihood and the optimiser as machine code.

They take a model as an address, so they are compiled once for all models. Vectors arrive from
Python as addresses too.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir

from cogsmith.engine import optimiser, tape
from cogsmith.engine.compiler import loops, machine_code
from cogsmith.engine.compiler.machine_code import MachineCode
from cogsmith.engine.sandbox import pulse
from cogsmith.tasks.layout import Floats


def compile_harness() -> MachineCode:
    text = loops.translate([values_at, block_values, find_minima], SUBSTITUTES)
    entries = {"values_at", "block_values", "find_minima"}
    return machine_code.build(machine_code.parse(text), entries, unroll=False)


def values_at(
    model: int, cells: int, edges: int, n_edges: int, n: int, points: int, n_points: int, out: int
) -> int:
    """The NLL at each row of parameters. Returns how many are NaN."""
    values = row(out, 0, n_points)
    n_failed = 0
    for index in range(n_points):
        values[index] = tape.negative_log_likelihood(
            model, row(cells, 0, 0), row(edges, 0, n_edges), row(points, index, n)
        )
        n_failed += math.isnan(values[index])
    return n_failed


def block_values(
    model: int, cells: int, edges: int, n_edges: int, n: int, point: int, out: int
) -> None:
    """The NLL of each block by itself."""
    values = row(out, 0, n_edges)
    ends = np.zeros(2)
    for block in range(n_edges - 1):
        for side in range(2):
            ends[side] = row(edges, 0, n_edges)[block + side]
        values[block] = tape.negative_log_likelihood(
            model, row(cells, 0, 0), ends, row(point, 0, n)
        )


def find_minima(
    model: int,
    cells: int,
    edges: int,
    n_edges: int,
    n: int,
    points: int,
    n_points: int,
    values: int,
    n_done: int,
    wiring: int,
    n_free: int,
    sloped: int,
    width: int,
    tolerance: float,
) -> None:
    """`wiring` has three rows: each parameter's lowest value, its span, and which of a point's
    `n_free` numbers moves it. A span of zero holds it, and one number can move several.

    `sloped` is the same model, differentiated with tangents of this `width`; or 0.
    """
    person = (row(cells, 0, 0), row(edges, 0, n_edges))
    rows = (row(wiring, 0, n), row(wiring, 1, n), row(wiring, 2, n))
    optimiser.descend_all(
        (model, person, rows, np.zeros(n), (sloped, width, np.zeros(n + 2 * width))),
        row(points, 0, n_free * n_points),
        row(values, 0, n_points),
        n_done,
        n_free,
        tolerance,
    )


def _value_of_model(function: Any, point: Floats) -> float:
    model, (cells, edges), (low, span, moved_by), parameters, _ = function
    for i in range(len(parameters)):
        parameters[i] = low[i] + span[i] * point[int(moved_by[i])]
    return tape.negative_log_likelihood(model, cells, edges, parameters)


def _slope_of_model(function: Any, point: Floats, slope: Floats) -> bool:
    _, (cells, edges), (low, span, moved_by), _parameters, (sloped, width, given) = function
    if not sloped:
        return False
    n = len(low)
    for i in range(len(given)):
        given[i] = 0.0
    for i in range(n):
        given[i] = low[i] + span[i] * point[int(moved_by[i])]
    total = tape.negative_log_likelihood(sloped, cells, edges, given)
    for i in range(len(slope)):
        slope[i] = 0.0
    for i in range(0 if cells[tape.ERROR] else n):
        own = span[i] * log_slope(cells, given, n + i, width)
        slope[int(moved_by[i])] -= own
        total += own
    return abs(total) < math.inf


def log_slope(cells: Floats, tangents: Floats, at: int, width: int) -> float:
    """Of the log likelihood in one parameter, after a differentiated model has run."""
    return float(tangents[at] / cells[tape.PRODUCT] + tangents[at + width])


def _call_by_address(model: int, cells: Floats, parameters: Floats) -> None:
    if _raises(model, cells, parameters):
        tape.fail(cells, tape.RAISED, 0.0)


def write_beat(builder: Any) -> None:
    """A call of the function that `pulse.BEAT_IR` defines."""
    module = builder.module
    shape = ir.FunctionType(ir.VoidType(), [])
    builder.call(module.globals.get("beat") or ir.Function(module, shape, "beat"), [])


def _write_row(builder: Any, address: Any, index: Any, width: Any) -> Any:
    first = builder.inttoptr(address, loops.FLOAT.as_pointer())
    return loops.pack(builder, builder.gep(first, [builder.mul(index, width)]), width)


def _write_model_call(builder: Any, address: Any, *vectors: Any) -> Any:
    pointers = [builder.extract_value(vector, 0) for vector in vectors]
    shape = ir.FunctionType(ir.IntType(32), [pointer.type for pointer in pointers])
    return builder.call(builder.inttoptr(address, shape.as_pointer()), pointers)


row: Any = loops.Written(_write_row)  # (address, index, width): that row of the table there
_raises: Any = loops.Written(_write_model_call)  # (address, cells, parameters): runs the model
SUBSTITUTES = {
    optimiser.value_at: _value_of_model,
    optimiser.exact_slope: _slope_of_model,
    tape.call: _call_by_address,
    pulse.beat: loops.Written(write_beat),
}
