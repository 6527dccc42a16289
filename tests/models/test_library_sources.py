"""The library's models mean what their sources do, and are offered only where that fits."""

import re

import numpy as np
import pandas as pd
import pytest
from conftest import learners, load, task_file
from scipy.special import expit
from test_library import design, nll, table, with_mechanism

import cogsmith
from cogsmith import CogsmithError
from cogsmith.fits.people import committed_probabilities
from cogsmith.models.catalog import find_model, search_library_of, task_library
from cogsmith.models.contract import bounds_of
from cogsmith.models.library.definitions import PLACES, with_responses
from cogsmith.models.library.moves import classics
from cogsmith.models.library.roles import SCALES
from cogsmith.tasks.task import load_task

CHOICE = {"choose": "choice", "options": [0, 1]}


def nll_at(task, name, **point):
    source = find_model(task, name).source
    return nll(source, task.layout, task.everyone[0], [point[x] for x in bounds_of(source)])


@pytest.mark.parametrize(
    "learner",
    [
        "counterfactual_learning+forgone_rate=learning_rate",
        "counterfactual_valence+regret_rate=learning_rate+relief_rate=learning_rate",
        "confirmation_bias+disconfirming_rate=learning_rate",
        "fictive_update+fictive_rate=learning_rate",
    ],
)
@pytest.mark.parametrize("outcomes", [(0, 1), (-3, 1, 5), (101, 104, 109)])
def test_a_context_that_both_options_share_cancels(learner, outcomes):
    rng = np.random.default_rng(0)
    reward, forgone = rng.choice(outcomes, (2, 60))
    steps = [CHOICE, {"see": "reward"}, {"see": "forgone", "role": "forgone"}]
    task = load(table(choice=rng.integers(2, size=60), reward=reward, forgone=forgone), trial=steps)
    name = f"delta_rule+relative_outcomes+{learner}"
    without, within = (
        nll_at(task, name, learning_rate=0.3, beta=0.7, context_rate=x) for x in (0, 0.5)
    )
    assert within == pytest.approx(without)


def test_a_users_appraisal_reaches_the_forgone_outcome_and_updates_once():
    with_mechanism(
        """\
mechanisms:
  habituation:
    equation: r is divided by the trial's number
    needs: delta_rule
    setup: met = 0
    appraise: |
      met += 1
      reward = outcome / met
"""
    )
    trials = learners().assign(forgone=lambda x: np.arange(len(x)) % 3 // 2)
    trials.to_csv("d.csv", index=False)
    steps = [CHOICE, {"see": "reward"}, {"see": "forgone", "role": "forgone"}]
    task = load_task(task_file(trial=steps))
    values, expected = np.zeros(2), 0
    for met, row in enumerate(trials[trials["id"] == trials["id"][0]].itertuples(), 1):
        order = [row.choice, 1 - row.choice]
        expected -= np.log(expit(4 * (values[order[0]] - values[order[1]])))
        values[order] += 0.3 * (np.array([row.reward, row.forgone]) / met - values[order])
    point = {"learning_rate": 0.3, "beta": 4, "forgone_rate": 0.3}
    assert nll_at(task, "counterfactual_learning+habituation", **point) == pytest.approx(expected)


def test_a_win_and_an_equal_loss_do_not_cancel():
    trials = table(choice=0 * np.arange(60), gain=np.tile([50, 100], 30), loss=50)
    trials.loc[[20, 21, 50], ["choice", "loss"]] = [1, 250]
    steps = [CHOICE, {"see": "gain", "role": "outcome"}, {"see": "loss", "role": "outcome"}]
    task = load(trials, trial=steps)
    point = {"learning_rate": 1, "beta": 0.1, "attention_to_wins": 0.8, "sharpening": 0}
    model = find_model(task, "expectancy_valence")
    second = committed_probabilities(model, task.layout, task.everyone[0], point)[1]
    assert second[0] == pytest.approx(expit(0.1 * (0.8 * 50 - 0.2 * 50)))


@pytest.mark.parametrize("chances", [(0.5, 0.5), (0.1, 0.7, 0.2), (0.33, 0.33, 0.33)])
def test_a_gamble_between_equal_amounts_is_a_sure_thing(chances):
    places = range(len(chances))
    columns = {f"x{k}": np.tile([20, -5, 8], 20) for k in places}
    columns |= {f"p{k}": chances[k] for k in places} | {"one": 1, "none": 0}
    trials = table(choice=np.arange(60) // 7 % 2, **columns)
    amounts = [["x0"] * len(chances), [f"x{k}" for k in places]]
    shares = [["one"] + ["none"] * (len(chances) - 1), [f"p{k}" for k in places]]
    steps = [
        {"see": "amounts", "column": amounts, "role": "amount"},
        {"see": "shares", "column": shares, "role": "probability"},
    ]
    task = load(trials, trial=[*steps, CHOICE])
    point = {"sensitivity": 5, "curvature": 0.8, "loss_aversion": 2, "gamma": 0.61, "certainty": 2}
    found = nll_at(task, "prospect_theory+certainty_effect", **point)
    assert found == pytest.approx(30 * np.log(2), abs=1e-4)


def questionnaire(log_k, slope=0):
    """Simulated answers to 27 items, indifferent at k from 0.00016 to 0.25, as Kirby's are."""
    rng = np.random.default_rng(0)
    k = np.geomspace(0.00016, 0.25, 9).repeat(3)
    delay = np.array([170, 160, 135, 110, 90, 55, 25, 15, 7]).repeat(3)
    later = np.tile([30, 55, 80], 9)
    items = pd.DataFrame({"now": later / (1 + k * delay), "later": later, "delay": delay})
    trials = pd.DataFrame({"id": range(len(log_k)), "log_k": log_k}).merge(items, how="cross")
    own = np.exp(trials["log_k"]) * (trials["later"] / 50) ** -slope
    gain = trials["later"] / (1 + own * trials["delay"]) - trials["now"]
    trials["choice"] = np.where(rng.random(len(trials)) < expit(0.7 * gain), "later", "now")
    trials.drop(columns="log_k").to_csv("d.csv", index=False)
    steps = [{"see": name, "role": "amount"} for name in ("now", "later")]
    steps += [{"see": "delay", "role": "delay"}, {"choose": "choice", "options": ["now", "later"]}]
    return task_file(trial=steps)


def test_steep_discounters_get_their_own_rates():
    log_k = np.log(np.geomspace(0.002, 0.22, 60))
    [fit] = cogsmith.fit(questionnaire(log_k), "hyperbolic", starts=5)
    found = fit.to_frame()["log_discount_rate"]
    assert np.corrcoef(found, log_k)[0, 1] > 0.95
    assert found.tail(5).mean() == pytest.approx(log_k[-5:].mean(), abs=0.3)
    assert bounds_of(fit.model.source)["log_discount_rate"][0] < np.log(1e-4)
    assert found.max() > np.log(0.2)


def test_a_planted_magnitude_effect_is_recovered():
    path = questionnaire(np.log(np.geomspace(0.01, 0.05, 40)), slope=1)
    [fit] = cogsmith.fit(path, "hyperbolic_with_magnitude", starts=5)
    assert fit.to_frame()["magnitude_slope"].median() == pytest.approx(1, abs=0.3)


def test_no_one_explores_where_nothing_can_be_found_out():
    def kinds(task):
        return {part.definition.kind for part in task_library(task).mechanisms}

    assert "exploration" not in kinds(load_task(questionnaire(np.linspace(-6, -2, 8))))
    trials = learners().assign(forgone=lambda x: np.arange(len(x)) % 2)
    assert "exploration" in kinds(load(trials))
    steps = [CHOICE, {"see": "reward"}, {"see": "forgone", "role": "forgone"}]
    assert "exploration" not in kinds(load(trials, trial=steps))
    assert "pavlovian_bias@2" not in task_library(design("two-step")).parts


def test_two_options_may_race():
    task = design("timed")
    assert "race(" in find_model(task, "rl_race").source
    assert "diffusion(" in find_model(task, "delta_rule+changing_boundary").source
    with pytest.raises(CogsmithError, match="exclude each other"):
        find_model(task, "rl_race+starting_bias")
    assert "rl_race" in classics(task_library(task))
    assert search_library_of(task, task.everyone).required == ("diffusion",)


def test_an_equation_names_its_parameters_and_the_scales_that_its_lines_use():
    for name, mechanism in with_responses().mechanisms.items():
        code = " ".join(getattr(mechanism, place) for place in PLACES)
        wanted = {*mechanism.parameters, *SCALES.intersection(re.findall(r"\w+", code))}
        said = set(re.findall(r"\w+", mechanism.equation))
        assert not mechanism.equation or wanted - said <= {"typical_amount"}, name


@pytest.mark.parametrize(
    ("name", "parameter"), [("magnitude_effect", "tiring"), ("fatigue", "attention_to_wins")]
)
def test_a_users_file_keeps_names_that_the_library_took_later(name, parameter):
    path = with_mechanism(
        f"""\
mechanisms:
  {name}:
    equation: logit -= {parameter} * the times chosen
    needs: counting
    parameters:
      {parameter}: {{bounds: [0, 1], off: 0}}
    choose: logits -= {parameter} * counts[state]
"""
    )
    assert list(bounds_of(find_model(load_task(path), name).source)) == [parameter]


@pytest.mark.usefixtures("case")
def test_two_delta_rules():
    fits = cogsmith.fit("task.yaml", "delta_rule", "delta_rule+lapse", fixed={"lapse": 0}, starts=5)
    assert fits[0].values("bic") == pytest.approx(fits[1].values("bic"), abs=0.01)
    assert fits[0].to_frame()["beta"].median() > 10


@pytest.mark.parametrize("name", ["two-step", "stimuli", "iowa", "some on offer", "timed"])
def test_one_name_is_one_model(name):
    task = design(name)
    for generic, composed in [
        ("delta_rule", "rescorla_wagner"),
        ("delta_rule_repeat", "sticky_learner"),
        ("repeat", "perseveration"),
    ]:
        assert find_model(task, generic).source == find_model(task, composed).source
