"""Jobs and answers cross to and from the sandbox unchanged, and as nothing but data."""

import numpy as np
import pytest

from cogsmith.engine.sandbox import client, messages
from cogsmith.models.contract import ModelError


@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_an_array_keeps_its_precision_and_shape_at_any_depth(kind):
    values = np.random.default_rng(0).normal(size=(2, 3)).astype(kind).T
    [found] = messages.decode(messages.encode({"people": [{"draws": values}]}))["people"]
    assert found["draws"].dtype == kind
    assert found["draws"].tolist() == values.tolist()


@pytest.mark.parametrize("array", ["1", "[true]", '[true, [9], "AAAA"]', "[true, [0], 5]"])
def test_an_answer_with_a_damaged_array_is_a_crash(array, monkeypatch):
    monkeypatch.setattr(client, "_ask_any", lambda request: f'{{"<array>": {array}}}'.encode())
    with pytest.raises(ModelError, match="in the middle of its answer"):
        client.run_in_sandbox({}, 1, 2048)
