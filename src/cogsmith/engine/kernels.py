"""The loops of a posterior and of a score test as machine code, each bound to its arrays once."""

import ctypes
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from cogsmith.engine import harness, tape, term_kernels
from cogsmith.engine.bayes import placement, spread
from cogsmith.engine.compiler import loops, machine_code
from cogsmith.engine.compiler.machine_code import Loaded, MachineCode
from cogsmith.engine.optimiser import EDGE
from cogsmith.tasks.layout import Floats


def slopes_at(
    model: Floats, tapes: Floats, bounds: Floats, logits: Floats, values: Floats, slopes: Floats
) -> None:
    """Each person's log likelihood, and its slope in each logit. NaN where either fails.

    `model` is the address of a differentiated one, and the width of its tangents. `tapes` has the
    addresses of the cells and the edges of each person and level, and the number of edges.
    """
    size = logits.shape[1]
    width = int(model[1])
    point = np.zeros(size + 2 * width)
    stretch = np.zeros(size)
    for person in range(len(logits)):
        values[person] = 0.0
        for level in range(logits.shape[2]):
            for index in range(size, len(point)):
                point[index] = 0.0
            for index in range(size):
                share = 1 / (1 + math.exp(-logits[person, index, level]))
                span = bounds[1, index] - bounds[0, index]
                point[index] = bounds[0, index] + span * (EDGE + (1 - 2 * EDGE) * share)
                stretch[index] = span * share * (1 - share)
            cells = harness.row(int(tapes[person, level, 0]), 0, 0)
            edges = harness.row(int(tapes[person, level, 1]), 0, int(tapes[person, level, 2]))
            values[person] -= tape.negative_log_likelihood(int(model[0]), cells, edges, point)
            for index in range(size):
                slope = harness.log_slope(cells, point, size + index, width)
                slopes[person, index, level] = slope * stretch[index]
                values[person] += 0 * slope


_KERNELS = [slopes_at, *spread.KERNELS, *placement.KERNELS, *term_kernels.KERNELS]


def compile_kernels() -> MachineCode:
    text = loops.translate_kernels(_KERNELS, harness.SUBSTITUTES)
    entries = {f"run_{kernel.__name__}" for kernel in _KERNELS}
    return machine_code.build(machine_code.parse(text), entries, unroll=False)


def bind(loaded: Loaded, kernel: Any, *tables: Floats, locks: bool = True) -> Callable[[], None]:
    """The call of a kernel on these arrays. If it `locks`, no other thread runs meanwhile."""
    described = np.ones((len(tables), 1 + loops.N_AXES), np.int64)
    for row, table in zip(described, tables, strict=True):
        assert table.dtype == float and table.flags.c_contiguous
        lengths = table.shape[: loops.N_AXES]
        row[: 1 + len(lengths)] = table.ctypes.data, *lengths
    prototype = (ctypes.PYFUNCTYPE if locks else ctypes.CFUNCTYPE)(None, ctypes.c_void_p)
    function = prototype(loaded.address(f"run_{kernel.__name__}"))
    address = described.ctypes.data

    def call(_alive: object = (loaded, tables, described)) -> None:
        function(address)

    return call
