"""Checkpoints and predictors that released versions wrote, from simulated data."""

from pathlib import Path

import pandas as pd
import pytest

import cogsmith
from cogsmith.papers.arithmetic_gpt.network.weights import load_checkpoint

VERSION_1 = Path(__file__).parents[1] / "stored" / "1"


def test_weights_of_version_1_open_and_predict_the_same():
    assert load_checkpoint(VERSION_1 / "checkpoint.safetensors").model.settings.hidden == 16
    problem = pd.DataFrame({"a_outcomes": [20], "b_outcomes": "50 0", "b_probabilities": "0.5 0.5"})
    [row] = cogsmith.predict(problem, VERSION_1 / "predictor.safetensors").itertuples()
    assert (row.trees, row.probe) == pytest.approx((0.33990, 0.32999), abs=1e-4)
    methods = ("trees", "trees_rmse", "probe", "probe_rmse")
    assert row._fields[1:] == ("rate", "low", "high", "best", *methods, "trained_on", "warning")
    assert (row.rate, pd.isna(row.low)) == (getattr(row, row.best), True)


def test_a_predictor_of_version_2_predicts_the_same():
    problem = pd.DataFrame({"a_outcomes": [20], "b_outcomes": "50 0", "b_probabilities": "0.5 0.5"})
    stored = VERSION_1.with_name("2") / "predictor.safetensors"
    [row] = cogsmith.predict(problem, stored).itertuples()
    assert (row.combined, row.probe, row.low, row.high) == pytest.approx(
        (0.26153, 0.40615, 0.00316, 0.51991), abs=1e-4
    )
