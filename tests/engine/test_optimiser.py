"""The optimiser against SciPy, and its machine code against the same functions interpreted."""

import numpy as np
import pytest
from scipy.optimize import lsq_linear, rosen

from cogsmith.engine.optimiser import best_minimum
from cogsmith.engine.program import Program, interpreted_descent
from cogsmith.models.catalog import find_model
from cogsmith.tasks.task import load_task


def minimum_of(function, starts):
    n = starts.shape[1]
    descend = interpreted_descent(lambda rows: [function(rows[0])], np.zeros(n), np.ones(n))
    return best_minimum(descend, starts)


@pytest.mark.parametrize("n", [1, 3, 12])
def test_bounded_least_squares_agree_with_an_exact_solver(n):
    rng = np.random.default_rng(n)
    for _ in range(5):
        design = rng.normal(size=(2 * n, n)) * np.logspace(0, 1.5, n)
        target = design @ rng.uniform(-0.5, 1.5, n)  # so that about half end on a bound
        exact = lsq_linear(design, target, (0, 1), method="bvls")
        point, value = minimum_of(
            lambda x: np.sum((design @ x - target) ** 2) / 2,  # noqa: B023
            rng.uniform(size=(1, n)),
        )
        assert value == pytest.approx(exact.cost, rel=1e-6, abs=1e-6)
        assert point == pytest.approx(exact.x, abs=5e-3)
        assert ((point > 0) & (point < 1)).all()


def test_it_follows_a_curved_valley_and_stays_put_on_a_plain():
    point, _ = minimum_of(lambda x: rosen(4 * x - 2), np.array([[0.2, 0.75]]))
    assert point == pytest.approx([0.75, 0.75], abs=1e-3)
    assert minimum_of(lambda x: 1.0, np.array([[0.2, 0.7]]))[0].tolist() == [0.2, 0.7]


def test_starts_that_disagree_lead_to_a_search_around_the_best():
    def wells(x):
        depths = {(0.1, 0.1): 2, (0.9, 0.9): 1, (0.5, 0.1): 3}
        return -sum(d * np.exp(-200 * np.sum((x - at) ** 2)) for at, d in depths.items())

    point, value = minimum_of(wells, np.array([[0.12, 0.12], [0.88, 0.88]]))
    assert (*point, value) == pytest.approx((0.5, 0.1, -3), abs=1e-3)


def test_machine_code_takes_the_same_steps_as_python(bandit):
    task = load_task(bandit)
    program = Program(find_model(task, "delta_rule_repeat").source, task.layout)
    program.compile()
    assert program.compiled
    starts = np.random.default_rng(0).uniform(size=(5, len(program.low)))
    for person in task.participants()[:3]:
        in_python = interpreted_descent(program.likelihood(person), program.low, program.span)
        point, value = best_minimum(program.descent(person), starts)
        expected_point, expected = best_minimum(in_python, starts)
        assert (point.tolist(), value) == (expected_point.tolist(), expected)
