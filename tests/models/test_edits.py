"""Edits to a model's source leave its other parameters as they were."""

import pytest

from cogsmith.models.contract import bounds_of
from cogsmith.models.edits import with_fixed, without_parameter

MODEL = """def model({task}, rate=(0, 1), beta=(0, 9), bias=(-2, 2)):
    while task.next_trial():
        task.choose(softmax([rate * beta, bias]))
"""


@pytest.mark.parametrize("task", ["task", "task=None"])
@pytest.mark.parametrize("name", ["rate", "beta", "bias"])
def test_the_other_parameters_keep_their_bounds(task, name):
    source = MODEL.format(task=task)
    others = {x: pair for x, pair in bounds_of(source).items() if x != name}
    assert bounds_of(without_parameter(source, name, "1")) == others
    assert bounds_of(with_fixed(source, {name: 1})) == others
