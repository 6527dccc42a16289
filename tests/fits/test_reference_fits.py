"""Against figures from an independent implementation, for every participant."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cogsmith.checks.signatures import OBSERVED, agreement, predictive_check
from cogsmith.fits.people import FitSettings, evaluate_model, fit_model
from cogsmith.models.catalog import find_model, literature_models
from cogsmith.models.contract import bounds_of
from cogsmith.tasks.task import built_in_tasks, load_task

REFERENCE = pd.read_csv(
    Path(__file__).parents[1] / "reference" / "fits.csv", dtype={"participant": str}
)
pytestmark = pytest.mark.usefixtures("with_human_data")


@pytest.mark.parametrize(("name", "model_name"), REFERENCE.groupby(["task", "model"]).groups)
def test_literature_models_agree_with_the_reference(name, model_name):
    task, expected = load_task(name), REFERENCE.query("task == @name and model == @model_name")
    model, people = find_model(task, model_name), task.participants()
    assert [person.id for person in people] == expected["participant"].tolist()
    middle = {parameter: np.mean(pair) for parameter, pair in bounds_of(model.source).items()}
    at_middle = evaluate_model(model, task.layout, people, [middle] * len(people), FitSettings())
    np.testing.assert_allclose(at_middle, expected["nll_at_mid_bounds"], atol=1e-5, rtol=0)
    fit = fit_model(model, task.layout, people, FitSettings())
    assert fit.compiled
    assert [person.n_choices for person in fit.participants] == expected["scored_choices"].tolist()
    assert fit.mean("nll") <= expected["best_nll"].mean() + 0.1
    assert fit.mean("bic") == pytest.approx(expected["bic"].mean(), abs=0.2)


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("decision", [3, 23, 53]),
        ("learning_full", [2, 6, 16]),
        ("learning_partial", [2, 6, 16]),
        ("planning", [2, 6, 16]),
        ("memory", [3, 8, 25]),
    ],
)
def test_splits(name, sizes):
    task = load_task(name)
    assert [len(task.ids_in(split)) for split in ("prompt", "validation", "test")] == sizes


@pytest.mark.parametrize("name", built_in_tasks())
def test_every_model_beats_guessing_and_the_main_one_reproduces_the_check(name):
    task, settings = load_task(name), FitSettings(starts=3, workers=1)
    people = task.participants("validation")[:6]
    models = [*literature_models(task), find_model(task, "template"), find_model(task, "random")]
    *fits, guessing = [fit_model(model, task.layout, people, settings) for model in models]
    for fit in fits:
        assert (fit.compiled, fit.no_effect) == (True, ()), fit.model.name
        assert fit.mean("nll") < 0.95 * guessing.mean("nll"), fit.model.name
    check = predictive_check(task, [fits[0], guessing], repeats=2, seed=0)
    misses = check.sub(check[OBSERVED], axis=0).abs().mean()
    assert misses[fits[0].model.name] < 0.7 * misses["random"]
    assert agreement(check)[fits[0].model.name].mean() > 0.2


@pytest.mark.parametrize("name", ["learning_full", "memory"])
def test_relabelling_leaves_no_option_to_favour(name):
    task = load_task(name)
    rows = np.concatenate([person.rows for person in task.everyone])
    [choice] = task.layout.choices
    if name == "memory":
        rows = rows[rows[:, task.layout.field("stimulus").offset] == 0]
    shares = np.bincount(rows[:, choice.offset].astype(int)) / len(rows)
    assert shares.max() < 1 / choice.n_options + 0.08
