"""Every distribution compiles to what is interpreted, with an exact gradient."""

import numpy as np
import pandas as pd
import pytest
from conftest import load

from cogsmith.engine.bayes.prior import share_of_range
from cogsmith.engine.program import Program
from cogsmith.engine.slopes import slopes_of

SCALES = """\
def model(task, a=(0, 1), b=(0, 1), c=(0, 1)):
    while task.next_trial():
        near = von_mises([(100 * a - task.x) % 360, 40], 4000 * b**4)
        task.respond(mixture((c / 2, near), (c / 2, normal(90 * a, 99 * b)), (1 - c, uniform())))
        spread = mixture((c, negative_binomial(9 * a, 9 * b)), (1 - c, lognormal(9 * a, b)))
        task.respond(mixture((0.5, spread), (0.3, poisson(9 * b)), (0.2, binomial(9, a))))
"""
TIMES = """\
def model(task, a=(0, 1), b=(0, 1), c=(0, 1)):
    while task.next_trial():
        full = diffusion(a, 1 + b, 0.3 + c / 3, 0.2 + a / 9, b, c / 3, a / 3, b / 2)
        task.choose(mixture((c, full), (1 - c, lba([a, 2 * b], 1 + c, a, b / 5, c + 0.3))))
        task.choose(mixture((c, full), (1 - c, diffusion(a - 0.5, 1 + b, c, a / 4))))
"""
TIMED = {"options": [0, 1], "too_fast": 0.22, "deadline": 1.3}
STEPS = {
    SCALES: [
        {"see": "x"},
        {"respond": "angle", "range": [0, 360], "circular": True},
        {"respond": "count", "count": True, "limit": 7},
    ],
    TIMES: [
        {"choose": "key", "time": "rt", **TIMED},
        {"choose": "press", "time": "wait", "withheld": 0, **TIMED},
    ],
}


@pytest.mark.parametrize("source", STEPS, ids=["scales", "times"])
def test_the_compiled_value_and_slope_are_the_interpreted_ones(source):
    rng = np.random.default_rng(0)
    highest = {"x": 50, "angle": 360, "count": 8, "key": 2, "press": 2}
    trials = pd.DataFrame({name: rng.integers(top, size=40) for name, top in highest.items()})
    trials[["rt", "wait"]] = rng.uniform(0.25, 1.4, (40, 2))
    task = load(trials.assign(id=1), trial=STEPS[source])
    [person], program = task.everyone, Program(source, task.layout)
    interpreted = program.likelihood(person)
    points = rng.normal(size=(3, 3))
    found = slopes_of(program, [[person]] * 3, points)
    assert found.__name__ == "exact" and program.sloped
    for point, value, slope in zip(points, *found(points), strict=True):
        nlls = interpreted(
            share_of_range(point + 1e-4 * np.vstack([0 * point, np.eye(3), -np.eye(3)]))
        )
        assert value == pytest.approx(-nlls[0], rel=1e-10)
        assert slope == pytest.approx((nlls[4:] - nlls[1:4]) / 2e-4, rel=1e-3, abs=2e-3)
