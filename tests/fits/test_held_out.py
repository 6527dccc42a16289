"""Scores on new people and new blocks, for models and for the GRU."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import cogsmith
from benchmarks.learners import MEANS, SPREADS, log_evidence, simulate_learners
from cogsmith.fits import held_out
from cogsmith.fits.gru.events import events_of
from cogsmith.fits.people import FitSettings
from cogsmith.fits.population import Request, fit_evidence
from cogsmith.models.catalog import find_model
from cogsmith.search.verdict import ComparisonSettings, judge
from cogsmith.tasks.cohort import cohort_of, plain_cohort
from cogsmith.tasks.task import load_task


def opened(learners):
    path, model = learners.save(Path())
    task = load_task(path)
    return task, Request(find_model(task, model), task.layout, FitSettings(starts=3))


def population_of(request, cohort):
    means, log_spreads = np.reshape(fit_evidence(request, cohort).population.vector, (2, 2))
    return means, np.exp(log_spreads)


def test_a_new_person_is_scored_under_a_population_that_never_saw_them():
    learners = simulate_learners(1, 10, 60)
    task, request = opened(learners)
    [fit] = cogsmith.fit("task.yaml", "learner.py", hold_out="people", starts=3)
    folds = held_out.folds_of(cohort_of(task, task.participants()), 0)
    assert sorted(name for _, held in folds for name in held.ids) == sorted(
        folds[0][0].ids + folds[0][1].ids
    )
    expected = np.zeros(10)
    for fitted, held in folds:
        assert not set(fitted.ids) & set(held.ids)
        population = population_of(request, fitted)
        for index in np.array(held.ids, int) - 1:
            expected[index] = log_evidence(
                learners.choices[index], learners.rewards[index], *population
            )
    assert fit.values("log_new_person") == pytest.approx(expected, abs=0.1)
    assert fit.per_choice("new_person") == pytest.approx(np.exp(expected.sum() / 600), abs=3e-4)
    assert fit.values("log_new_person").sum() < fit.values("log_evidence").sum() - 1


def test_held_out_blocks_are_scored_given_the_others():
    learners = simulate_learners(2, 12, 40, 3, reliability=1)
    fitted = replace(learners, choices=learners.choices[:, :2], rewards=learners.rewards[:, :2])
    task, request = opened(fitted)
    population = population_of(request, plain_cohort(task.participants()))
    expected = [
        log_evidence(choices, rewards, *population)
        - log_evidence(choices[:2], rewards[:2], *population)
        for choices, rewards in zip(learners.choices, learners.rewards, strict=True)
    ]
    [fit] = cogsmith.fit(*learners.save(Path()), hold_out="blocks", starts=3)
    assert fit.values("log_new_blocks") == pytest.approx(expected, abs=0.15)
    assert set(fit.values("n_in_new_blocks")) == {40}
    for blocks in ([4], [1, 2, 3]):
        with pytest.raises(cogsmith.CogsmithError, match="Blocks count from 1 to 3"):
            cogsmith.fit("task.yaml", "learner.py", hold_out=blocks)


def test_the_test_stage_freezes_the_population_of_everyone_else():
    learners = simulate_learners(3, 24, 60)
    task, request = opened(learners)
    settings = ComparisonSettings(held_out_trials=False, simulations=1)
    verdict = judge(task, request.model, "bic", settings, request.settings)
    tested = [person.id for person in task.participants("test")]
    others = [person for person in task.participants() if person.id not in tested]
    population = population_of(request, plain_cohort(others))
    places = np.array(tested, int) - 1
    expected = [log_evidence(learners.choices[i], learners.rewards[i], *population) for i in places]
    assert verdict.fits[0].values("log_new_person") == pytest.approx(expected, abs=0.1)
    assert {"bic", "evidence", "p_new_person"} < set(verdict.table)


def test_a_network_sees_nothing_of_a_choice_or_its_outcome_before_it():
    learners = simulate_learners(4, 2, 30)
    inputs = []
    for _ in range(2):
        task, _ = opened(learners)
        inputs.append(events_of(plain_cohort(task.participants()), task.layout)[0].inputs)
        learners.choices[..., 12:] ^= 1
        learners.rewards[..., 12:] ^= 1
    assert (inputs[0] != inputs[1]).any(axis=1).tolist() == [False] * 13 + [True] * 17


@pytest.mark.slow
def test_the_gru_comes_near_the_true_model_and_is_marked_on_few_data():
    from cogsmith.fits.gru.reference import reference_fit

    learners = simulate_learners(5, 70, 80)
    task, _ = opened(learners)
    people = task.participants()
    fold = (plain_cohort(people[:50]), plain_cohort(people[50:]))
    network = reference_fit(fold[1], task.layout, [fold], (), 0)
    held = zip(learners.choices[50:], learners.rewards[50:], strict=True)
    best = np.exp(sum(log_evidence(*person, MEANS, SPREADS) for person in held) / 1600)
    assert best - 0.03 < network.per_choice("new_person") < best + 0.005
    assert best > 0.58
    [note] = network.notes
    assert "too few for it (4,000 choices of 50 people" in note


@pytest.mark.slow
def test_the_gru_has_a_row_of_its_own_on_whatever_is_held_out(run):
    simulate_learners(6, 8, 20, 2).save(Path())
    code, output, errors = run("fit", "task.yaml", "learner.py", "--gru", "--hold-out", "blocks")
    header, _, network, *_ = [x for x in output.splitlines() if x.strip(" -")]
    assert (code, network.split()[0], "p_new_blocks" in header) == (0, "GRU", True)
    assert ("too few data" in network, "GRU: the data are too few" in errors) == (True, True)
