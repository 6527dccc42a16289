"""Translated loops give what Python gives."""

import numpy as np
import pytest

from cogsmith.engine import kernels
from cogsmith.engine.bayes.prior import Floats
from cogsmith.engine.compiler import loops, machine_code


def sums(table: Floats, found: Floats) -> None:
    for i in range(1, len(table)):
        inner = sum(sum(table[i, j] for j in range(i, 3)) * table[i, 0] for i in range(len(table)))
        found[i] = inner + sum(table[i, j] for j in range(5, 3))


def filtered(table: Floats) -> None:
    table[0] = sum(table[i] for i in range(len(table)) if i)


def test_a_sum_has_its_own_variables_and_a_range_may_have_a_start():
    text = loops.translate_kernels([sums], {})
    code = machine_code.build(machine_code.parse(text), {"run_sums"}, unroll=False)
    table = np.random.default_rng(0).normal(size=(4, 3))
    expected, found = np.zeros((2, 4))
    sums(table, expected)
    kernels.bind(machine_code.load(code), sums, table, found)()
    assert found.tolist() == expected.tolist()


def test_a_sum_with_a_condition_is_refused():
    with pytest.raises(NotImplementedError, match="cannot use"):
        loops.translate_kernels([filtered], {})
