"""The mechanism library: what it writes, for which tasks, and that the code means the equations."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, learners, load, task_file

import cogsmith
from cogsmith import CogsmithError
from cogsmith.data.choice_files import read_rates
from cogsmith.data.problems import problems_in
from cogsmith.engine.program import Program
from cogsmith.fits.people import FitSettings, committed_probabilities, evaluate_model
from cogsmith.models.catalog import find_model, rates_library, search_library_of, task_library
from cogsmith.models.contract import Model, bounds_of
from cogsmith.models.library.composition import compose, written_names
from cogsmith.models.library.definitions import with_responses
from cogsmith.models.library.moves import classics, composition_of, named, neighbours
from cogsmith.models.library.switchboard import switchboard
from cogsmith.papers.arithmetic_gpt import theories
from cogsmith.storage import seed_from
from cogsmith.tasks.rates import as_trials
from cogsmith.tasks.task import load_task

N = 60


def table(**columns):
    return pd.DataFrame({"id": np.arange(N) // 30, **columns})


def designs():
    """One of each kind of task, with random responses."""
    rng = np.random.default_rng(0)

    def draw(*values):
        return rng.choice(values, N)

    two = {"choose": "choice", "options": [0, 1]}
    reward = {"see": "reward"}
    pair = draw(0, 1, 2)
    pay = draw(0, 1)
    times = 0.3 + np.random.default_rng(1).wald(0.6, 1.5, N).round(3)
    return {
        "full feedback": (
            table(choice=draw(0, 1), reward=draw(-1, 1), other=draw(-1, 1, np.nan)),
            {"trial": [two, reward, {"see": "other", "role": "forgone", "optional": True}]},
        ),
        "iowa": (
            table(deck=draw(*"ABCD"), gain=draw(50, 100), loss=draw(0, 0, 250, 1250)),
            {
                "trial": [
                    {"choose": "deck", "options": list("ABCD")},
                    {"see": "gain", "role": "outcome"},
                    {"see": "loss", "role": "outcome"},
                ]
            },
        ),
        "go/no-go": (
            table(cue=draw(1, 2, 3, 4), key=draw("go", "nogo"), reward=draw(-1, 0, 1)),
            {
                "trial": [
                    {"see": "cue", "levels": [1, 2, 3, 4]},
                    {"choose": "key", "options": ["go", "nogo"]},
                    reward,
                ]
            },
        ),
        "stimuli": (
            table(
                left=draw(*"ACE"), right=draw(*"BDF"), choice=draw(0, 1), reward=draw(0, 1, np.nan)
            ),
            {
                "trial": [
                    {"see": "left", "levels": list("ABCDEF")},
                    {"see": "right", "levels": list("ABCDEF")},
                    two,
                    reward | {"optional": True},
                ]
            },
        ),
        "some on offer": (
            table(
                choice=(pair + draw(1, 2)) % 3,
                reward=draw(101, 104, 109),
                **{f"has{i}": 1 * (pair != i) for i in range(3)},
            ),
            {
                "trial": [
                    {
                        "choose": "choice",
                        "options": [0, 1, 2],
                        "available": ["has0", "has1", "has2"],
                    },
                    reward,
                ]
            },
        ),
        "two-step": (
            table(first=draw(0, 1), state=draw(0, 1, 2), choice=draw(0, 1), reward=draw(0, 1)),
            {
                "trial": [
                    {"choose": "first", "options": [0, 1]},
                    {"see": "state", "levels": [0, 1, 2]},
                    two,
                    reward,
                ]
            },
        ),
        "sometimes asked": (
            table(pay=pay, choice=np.where(pay, draw(0, 1), np.nan), reward=draw(0, 1)),
            {
                "trial": [
                    {"choose": "pay", "options": [0, 1]},
                    two | {"asked_if": {"pay": [1]}},
                    reward,
                ]
            },
        ),
        "gamble": (
            table(
                sure=draw(5, 10),
                prize=draw(-20, 30, 50),
                chance=draw(25, 75, np.nan),
                wait=draw(0, 7, 30),
                choice=draw("sure", "prize"),
            ),
            {
                "trial": [
                    {"see": "prize", "role": "amount"},
                    {"see": "sure", "role": "amount"},
                    {"see": "chance", "role": "probability", "optional": True},
                    {"see": "wait", "role": "delay"},
                    {"choose": "choice", "options": ["sure", "prize"]},
                ]
            },
        ),
        "attributes": (
            table(
                choice=draw(0, 1, 2),
                **{f"x{i}{k}": draw(0, 1 + k) for i in range(3) for k in range(3)},
            ),
            {
                "constants": {"validities": [0.6, 0.9, 0.7]},
                "trial": [
                    {"see": "cues", "column": [[f"x{i}{k}" for k in range(3)] for i in range(3)]},
                    {"choose": "choice", "options": [0, 1, 2]},
                ],
            },
        ),
        "timed": (
            table(size=draw(1, 2, 5), choice=draw(0, 1), rt=times, reward=draw(0, 1)),
            {"trial": [{"see": "size"}, two | {"time": "rt"}, reward]},
        ),
        "raced and rated": (
            table(choice=draw(0, 1, 2), rt=times, reward=draw(0, 1), mood=draw(*range(9), np.nan)),
            {
                "trial": [
                    {"choose": "choice", "options": [0, 1, 2], "time": "rt"},
                    reward,
                    {"respond": "mood", "range": [0, 8]},
                ]
            },
        ),
        "rated gamble": (
            table(
                sure=draw(5, 10),
                prize=draw(30, 50),
                chance=draw(0.25, 0.75),
                choice=draw("sure", "prize"),
                reward=draw(0, 5, 30),
                mood=draw(*range(9)),
            ),
            {
                "trial": [
                    {"see": "sure", "role": "amount"},
                    {"see": "prize", "role": "amount"},
                    {"see": "chance", "role": "probability"},
                    {"choose": "choice", "options": ["sure", "prize"]},
                    reward,
                    {"respond": "mood", "range": [0, 8]},
                ]
            },
        ),
        "estimates": (
            table(guess=draw(*range(20, 80)), reward=draw(*range(100))),
            {"trial": [{"respond": "guess", "range": [0, 100]}, reward]},
        ),
        **answer_designs(),
    }


def answer_designs():
    rng = np.random.default_rng(3)

    def draw(*values):
        return rng.choice(values, N)

    reward = {"see": "reward"}
    sizes = draw(1, 2, 3)
    colours = {x: np.where(i < sizes, draw(*range(360)), np.nan) for i, x in enumerate("tab")}
    angle = {"respond": "guess", "range": [0, 360], "circular": True}
    estimate = {"respond": "guess", "range": [0, 100]}
    hint = {"see": "hint", "optional": True}
    return {
        "colours": (
            table(set_size=sizes, target=colours.pop("t"), guess=draw(*range(360)), **colours),
            {
                "trial": [
                    *({"see": x} for x in ("set_size", "target")),
                    {"see": "others", "column": ["a", "b"], "optional": True},
                    angle,
                ]
            },
        ),
        "predictions": (
            table(noise=draw(15, 30), guess=draw(*range(100)), reward=draw(*range(100))).assign(
                hint=draw(np.nan, np.nan, *range(0, 100, 9))
            ),
            {"trial": [{"see": "noise", "role": "noise"}, estimate, reward, hint]},
        ),
        "directions": (
            table(guess=draw(*range(360), *[np.nan] * 40), reward=draw(*range(360))),
            {"trial": [angle, reward]},
        ),
        "counts": (
            table(size=draw(1, 2, 5), guess=draw(*range(12)), reward=draw(*range(12))),
            {"trial": [{"see": "size"}, {"respond": "guess", "count": True}, reward]},
        ),
    }


def design(name):
    trials, keys = designs()[name]
    return load(trials, **keys)


def gambles(n=40):
    rng = np.random.default_rng(1)
    rows = []
    for _ in range(n):
        chances = rng.multinomial(17, [1 / 3] * 3) / 20 + 0.05
        amounts = rng.choice(np.arange(-30, 60), 3, replace=False)
        rows.append(
            {
                "a_outcomes": rng.integers(1, 30),
                "b_outcomes": " ".join(map(str, amounts)),
                "b_probabilities": " ".join(f"{p:.2f}" for p in chances),
                "rate": rng.uniform(0.1, 0.9),
                "count": 30,
            }
        )
    return pd.DataFrame(rows)


def nll(source, layout, person, values, limited=True):
    """The library's own code, and so safe to run here."""
    program = Program(source, layout, limited=limited)
    return program.likelihood(person)(np.array([values], float))[0]


def random_compositions(library, rng):
    """Each mechanism by itself, and then a walk through every kind of move."""
    yield from filter(None, (composition_of(library, [x.name]) for x in library.mechanisms))
    current = composition_of(library, [])
    for _ in range(25):
        moves = ["add", "swap", "tie", "share"] if len(current.parts) < 7 else ["drop", "tie"]
        found = list(neighbours(library, current, moves))
        current = found[rng.integers(len(found))]
        yield current


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", [*designs(), "rates"])
def test_the_readable_code_and_the_switchboard_are_one_model(name):
    if name == "rates":
        layout, person = as_trials(read_rates(gambles(15)))
        library = rates_library(layout, person)
    else:
        task = design(name)
        layout, person = task.layout, task.everyone[0]
        library = search_library_of(task, task.everyone)
    source, parameters = switchboard(library)
    board = Program(source, layout, limited=False).likelihood(person)
    rng = np.random.default_rng(0)
    seen = set()
    for composition in random_compositions(library, rng):
        dials = {x: library.dials[x] for x in composition.dials(library)}
        values = {x: float(f"{rng.uniform(dial.low, dial.high):.3g}") for x, dial in dials.items()}
        on = {f"{part.name}?": 1 for part in library.with_needs(composition.parts)}
        tied = {x: values[composition.leader(x)] for x in written_names(library, composition)}
        [expected] = board(np.array([[(on | tied).get(x, 0) for x in parameters]], float))
        free = [x for key, x in values.items() if key not in composition.shared]
        written = compose(library, composition, values)
        assert nll(written, layout, person, free) == pytest.approx(expected, rel=1e-9), written
        seen.add(round(expected, 6))
    assert len(seen) > len(library.mechanisms)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "name", ["full feedback", "iowa", "go/no-go", "two-step", "gamble", "attributes"]
)
def test_a_mechanism_changes_nothing_where_it_is_off_and_something_elsewhere(name):
    task = design(name)
    library = task_library(task)
    bases = [
        x.name
        for x in library.mechanisms
        if x.mechanism in ("delta_rule", "expected_value", "attribute_sum")
    ]
    person = task.everyone[0]

    def at(composition, changes):
        dials = {x: library.dials[x] for x in composition.dials(library)}
        values = {
            x: d.low + seed_from(x) % 97 / 500 * (d.high - d.low) + 0.01 for x, d in dials.items()
        }
        values |= {x: values[y] if isinstance(y, str) else y for x, y in changes.items()}
        return nll(compose(library, composition), task.layout, person, list(values.values()))

    n_checked = 0
    for part in library.mechanisms:
        off = {x: dial.start for x, dial in part.dials.items() if dial.is_off_at_start}
        if off and part.name not in bases:
            rest = composition_of(
                library,
                [
                    *bases,
                    *part.needs,
                    *(["hyperbolic_discounting"] if part.name == "time_sensitivity" else []),
                ],
            )
            whole = composition_of(library, [*rest.parts, part.name])
            assert at(whole, off) == pytest.approx(at(rest, {}), rel=1e-5), part.name
            assert at(whole, {}) != pytest.approx(at(rest, {}), rel=1e-9), part.name
            n_checked += 1
    assert n_checked > 10


def test_every_mechanism_and_classic_model_suits_some_task_and_names_its_source():
    libraries = [task_library(design(name)) for name in designs()]
    definitions = with_responses()
    assert {x.mechanism for one in libraries for x in one.parts.values()} == set(
        definitions.mechanisms
    )
    assert {name for one in libraries for name in classics(one)} == set(definitions.models)
    described = [
        *definitions.models.values(),
        *(x for x in definitions.mechanisms.values() if x.equation),
    ]
    assert all(x.source.removesuffix(" (unconfirmed)")[-4:].isdecimal() for x in described)


def test_prospect_theory_agrees_with_the_baseline_that_was_written_apart():
    rates = read_rates(gambles())
    layout, trials = as_trials(rates)
    library = rates_library(layout, trials)
    model = Model("cpt", compose(library, named(library, "prospect_theory")))
    point = {"sensitivity": 2, "curvature": 0.7, "loss_aversion": 1.8, "gamma": 0.6}
    p = np.array(committed_probabilities(model, layout, trials, point))[:, 1]
    values = theories.CUMULATIVE_PROSPECT.values(
        theories.as_arrays(problems_in(rates)), 0.7, 0.7, 1.8, 0.6, 0.6
    )
    typical = float(library.stages[0].roles["given_amounts"].rpartition("/")[2])
    expected = 2 * (values[:, 1] - values[:, 0]) / typical**0.7
    assert np.log(p / (1 - p)) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("task", "composed", "reference"),
    [
        ("learning_partial", "gain_loss_learner", "rw_two_rates"),
        (
            "learning_full",
            "delta_rule+valence_rates+counterfactual_valence+perseveration",
            "rw_four_rates",
        ),
    ],
)
def test_compositions_reach_the_independent_reference_fits(
    with_human_data, task, composed, reference
):
    [fit] = cogsmith.fit(task, composed, bounds={"beta": (0, 10)}, split="validation")
    known = pd.read_csv(ROOT / "tests/reference/fits.csv", dtype={"participant": str})
    known = known[(known["task"] == task) & (known["model"] == reference)].set_index("participant")
    expected = known.loc[[person.id for person in fit.participants], "best_nll"]
    assert fit.values("nll") == pytest.approx(expected, abs=0.1)


def test_no_unit_changes_a_likelihood():
    trials = learners()
    found = []
    for unit in (1, 250, 0.01):
        task = load(trials.assign(reward=trials["reward"] * unit))
        model = find_model(task, "delta_rule+initial_value+associability+fictive_update+win_stay")
        bounds = bounds_of(model.source)
        point = {name: low + 0.3 * (high - low) for name, (low, high) in bounds.items()}
        found += list(evaluate_model(model, task.layout, task.everyone[:1], [point], FitSettings()))
    assert found == pytest.approx([found[0]] * 3)


def test_what_was_assumed_is_said():
    notes = {name: " ".join(task_library(design(name)).notes) for name in designs()}
    assert "The outcome of deck is gain - loss." in notes["iowa"]
    assert "Option sure of choice pays sure." in notes["gamble"]
    assert "Option prize of choice pays prize with chance" in notes["gamble"]
    assert "Values belong to the stimuli in task.left, task.right" in notes["stimuli"]
    assert "logits[0] += pavlovian" in find_model(design("go/no-go"), "pavlovian_go_nogo").source


def test_a_search_has_no_bias_that_would_know_the_answer():
    def has_bias(trials, **keys):
        steps = [{"choose": "choice", "options": [0, 1], **keys}, {"see": "reward"}]
        task = load(trials, trial=steps)
        assert "bias" in task_library(task).parts
        return "bias" in search_library_of(task, task.everyone).parts

    trials = learners(n_trials=200)
    assert (has_bias(trials), has_bias(trials, relabel=False)) == (False, True)
    assert has_bias(trials.assign(choice=np.arange(len(trials)) % 2))


def test_an_offer_goes_to_the_option_that_people_take_when_it_is_good():
    offers = np.tile(np.arange(1, 31), 2)
    steps = [{"see": "offer", "role": "amount"}, {"choose": "choice", "options": ["f", "j"]}]
    for takes, leaves in ("fj", "jf"):
        task = load(table(offer=offers, choice=np.where(offers > 12, takes, leaves)), trial=steps)
        assert f"Option {takes} of choice pays offer." in task_library(task).notes


def test_amounts_describe_only_the_choice_that_follows_them():
    trials = table(offer=np.arange(N), choice=np.arange(N) // 9 % 2, sure=np.arange(N) % 3)
    steps = [{"see": "offer", "role": "amount"}, {"choose": "choice", "options": [0, 1]}]
    library = task_library(load(trials, trial=[*steps, {"choose": "sure", "options": [0, 1, 2]}]))
    assert [x for x in library.parts if x.startswith("expected_value")] == ["expected_value@1"]


def test_amounts_that_fit_no_option_are_refused():
    steps = [{"see": name, "role": "amount"} for name in "abc"]
    trials = table(a=1, b=2, c=3, choice=np.arange(N) % 2)
    task = load(trials, trial=[*steps, {"choose": "choice", "options": [0, 1]}])
    with pytest.raises(CogsmithError, match="not clear which of the 2 options a, b, c describe"):
        task_library(task)


FATIGUE = """\
mechanisms:
  fatigue:
    equation: logit -= tiring * the times that the option was chosen
    source: Our lab's pilot
    needs: counting
    parameters:
      tiring: {bounds: [0, 1], off: 0}
    choose: logits -= tiring * counts[state]
models:
  tired_learner: {mechanisms: [delta_rule, fatigue]}
"""


def with_mechanism(text):
    learners().to_csv("d.csv", index=False)
    Path("mechanisms").mkdir(exist_ok=True)
    Path("mechanisms/ours.yaml").write_text(text)
    return task_file()


def test_a_users_mechanism_is_listed_shown_and_fitted(run):
    path = with_mechanism(FATIGUE)
    code, out, _ = run("models", path)
    assert (code, "fatigue(tiring)  [other; Our lab's pilot]" in out) == (0, True)
    assert "rescorla_wagner(learning_rate, beta)  [bandits; Rescorla & Wagner 1972]" in out
    assert "prospect_theory" not in out
    Path("saved.py").write_text(run("models", path, "tired_learner")[1])
    by_name, by_file = cogsmith.fit(path, "delta_rule+fatigue", "saved.py", starts=2)
    assert by_name.participants == by_file.participants
    assert list(by_name.participants[0].parameters) == ["learning_rate", "beta", "tiring"]


def test_a_mechanism_of_choices_keeps_the_names_that_times_and_ratings_use():
    [usual] = cogsmith.fit(with_mechanism(FATIGUE), "tired_learner", starts=2)
    taken = FATIGUE.replace("fatigue", "diffusion").replace("tiring", "threshold")
    taken = taken.replace("choose: logits -=", "choose: rated = 1; logits -= rated *")
    [renamed] = cogsmith.fit(with_mechanism(taken), "tired_learner", starts=2)
    assert renamed.values("nll") == pytest.approx(usual.values("nll"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("counts[state]", "count[state]", "fatigue is not valid: count is not defined"),
        ("counts[state]", "open('x')", "fatigue is not valid: open is not defined"),
        ("counts[state]", "counts[state", "choose: line 1"),
        ("needs: counting", "needs: countng", "names 'countng', which is neither"),
        ("tiring", "beta", "rename beta: it is a name in delta_rule"),
        ("tiring", "rate", "rename rate: it is a name in delta_rule"),
        ("tiring", "choice", "rename choice: it is a name in every model"),
        (
            "choose: logits",
            "choose: habit = 1; logits",
            "rename habit: it is a name in choice_trace",
        ),
        ("[0, 1]", "[1, 0]", "the bounds must rise"),
        ("  fatigue:", "  lapse:", "there already is a 'lapse'"),
        ("    choose:", "    chose:", "chose: there is no such setting"),
        ("mechanisms:\n  f", "format: 2\nmechanisms:\n  f", "format version 2"),
    ],
)
def test_a_slip_in_a_mechanism_is_named(old, new, message):
    path = with_mechanism(FATIGUE.replace(old, new))
    with pytest.raises(CogsmithError, match=message):
        task_library(load_task(path))


def test_fit_takes_classic_models_of_choice_rates(run):
    problems = gambles(60)
    amounts = problems["b_outcomes"].str.split(expand=True).astype(float)
    chances = problems["b_probabilities"].str.split(expand=True).astype(float)
    utility = (chances * np.sign(amounts) * amounts.abs() ** 0.6).sum(axis=1)
    problems["rate"] = 1 / (1 + np.exp(problems["a_outcomes"] ** 0.6 - utility))
    problems.to_csv("rates.csv", index=False)
    [fit] = cogsmith.fit("rates.csv", "expected_utility", starts=3)
    assert fit.participants[0].parameters["curvature"] == pytest.approx(0.6, abs=0.01)
    code, out, _ = run("fit", "rates.csv", "template", "expected_utility", "--starts", 3)
    assert (code, "expected_utility" in out) == (0, True)
    assert "no population" in run("fit", "rates.csv", "template", "--population")[2]
    assert "no mechanism that suits" in run("fit", "rates.csv", "delta_rule")[2]
