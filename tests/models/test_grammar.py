"""The grammar's terms: what is screened is what is written, and ideas stay within their rules."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import log_softmax
from test_library import design, designs, nll

from benchmarks import planted_terms
from cogsmith import CogsmithError
from cogsmith.engine.bayes.score_test import Parent, gains
from cogsmith.engine.jobs.phrases import phrases_job
from cogsmith.engine.jobs.terms import Ledger
from cogsmith.engine.recording import recording_program
from cogsmith.models.catalog import search_library_of
from cogsmith.models.contract import ModelError, bounds_of
from cogsmith.models.grammar import memories
from cogsmith.models.grammar.ideas import idea_of, parsed_idea, readable_names
from cogsmith.models.grammar.probes import Asked, phrase_recorder
from cogsmith.models.grammar.terms import Screened, part_of
from cogsmith.models.grammar.vocabulary import task_vocabulary
from cogsmith.models.library.composition import compose
from cogsmith.models.library.moves import composition_of, guessing
from cogsmith.responses.choices import CHOICES
from cogsmith.search.proposers.ideas import _PREFILL, guide_idea
from cogsmith.search.proposers.stock import stock_of
from cogsmith.tasks.layout import packed
from cogsmith.tasks.steps import Choose
from cogsmith.tasks.task import load_task

PLANTED = ("copies_the_other", "learns_colours", "generalises_along_a_line", "adds_up_cues")


def task_named(name):
    if name in designs():
        return design(name)
    agent = getattr(planted_terms, name)
    return load_task(planted_terms.planted_task(agent, *planted_terms.AGENTS[agent][:3], 0, 2))


def stocked(task):
    """For its first person. It is the grammar's own code, and so safe to run here."""
    person = task.everyone[0]
    vocabulary = task_vocabulary(task, task.everyone, search_library_of(task, task.everyone))

    def measure(asked):
        source, point = phrase_recorder(vocabulary, asked)
        job = {"source": source, "point": point, "names": list(map(str, range(len(asked))))}
        job |= {"layout": task.layout.to_json(), "people": [packed(person)]}
        return list(phrases_job(job).values())

    return person, vocabulary, stock_of(vocabulary, measure)


@pytest.mark.parametrize("name", [*designs(), *PLANTED])
def test_a_memory_is_screened_just_as_its_code_runs(name):
    task = task_named(name)
    person, vocabulary, stock = stocked(task)
    assert stock.groups
    if task.layout.responses != (CHOICES,):
        return
    rng = np.random.default_rng(0)
    remembered = [x for x in stock.groups if x.recipes[0].memory]
    kinds = {
        (first.outlet, first.memory.name, first.address.kind): group
        for group in rng.permutation(remembered)
        for first in group.recipes[:1]
    }
    begins = np.isin(np.arange(len(person.rows)), [0, *person.block_ends])
    plain = nll(compose(vocabulary.library, guessing(vocabulary.library)), task.layout, person, [])
    for group in kinds.values():
        place = rng.integers(len(group.recipes))
        recipe, rate = group.recipes[place], group.job["rates"][-1]
        ledger = Ledger.of(group.job, {"tables": stock.tables, "begins": begins})
        values = ledger.values([stock.tables[group.job["signals"][place]]], [rate])[..., 0]
        values = values * (group.job["direction"] or 1)
        weight = 1 / (1e-9 + np.abs(values).max())

        part = part_of(recipe, Screened(rate, 0, 1 / weight, 1), vocabulary, vocabulary.library)
        library = replace(vocabulary.library, parts=vocabulary.library.parts | {part.name: part})
        source = compose(library, composition_of(library, [part.name], (), ()))
        point = {"weight": weight, "rate": rate, "odds": memories.FIRST_ODDS}
        point["reach"] = recipe.address.reach
        written = nll(
            source, task.layout, person, [point[x.split("_")[-1]] for x in bounds_of(source)]
        )

        step = next(
            x for x in task.layout.steps if x.name == vocabulary.outlets[recipe.outlet].step
        )
        rows = person.rows[:, step.scored] > 0
        offered = np.where(person.rows[rows][:, step.mask] > 0, 0, -np.inf)
        gain = log_softmax(weight * values[rows] + offered, 1) - log_softmax(offered, 1).clip(-99)
        chosen = person.rows[rows, step.chosen].astype(int)
        assert plain - written == pytest.approx(
            gain[np.arange(len(gain)), chosen].sum(), abs=1e-3
        ), source
        assert not [x for x in part.term.sentences if "{" in x or ", ," in x or " ." in x]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["learns_colours", "generalises_along_a_line"])
def test_every_phrase_compiles(name):
    task = task_named(name)
    _, vocabulary, stock = stocked(task)
    recipes = [x for group in stock.groups for x in group.recipes if not x.memory]
    codes = [f"np.ones(1) * {'' if x.is_lean else 'np.sum'}({x.signal.or_zero()})" for x in recipes]
    source, _ = phrase_recorder(vocabulary, [Asked(0, False, code) for code in codes])
    assert recording_program(source, task.layout).compiled


def test_the_score_test_is_raos_for_one_weight_and_the_normal_integral_for_many():
    rng = np.random.default_rng(0)
    information = np.full(400, 20.0)
    none = (np.zeros((400, 0)), np.zeros((400, 0, 0)), np.zeros(0))

    def tested(scores, varies):
        sums = np.stack([scores, information], axis=1)[:, None]
        return [x.item() for x in gains(Parent.of(*none, varies), sums, np.ones((1, 400)))]

    scores = rng.normal(4, np.sqrt(20), 400)
    assert tested(scores, False) == pytest.approx([scores.sum() ** 2 / 16_000, scores.sum() / 8000])

    # Weights with an SD of 0.27 and a mean of zero, which one weight for everyone cannot see.
    scores = rng.normal(20 * rng.normal(0, np.sqrt(0.075), 400), np.sqrt(20))
    scores -= scores.mean()
    weights = np.linspace(-3, 3, 6001)
    heights = np.exp(scores[:, None] * weights - 10 * weights**2 - weights**2 / 0.15)
    integrals = heights.sum(axis=1) * 0.001 / np.sqrt(2 * np.pi * 0.075)
    assert tested(scores, True)[0] == pytest.approx(np.log(integrals).sum(), rel=1e-4)
    assert tested(scores, False)[0] == pytest.approx(0, abs=1e-9)


def test_options_may_be_counted_and_laid_out():
    step = Choose.model_validate({"choose": "tile", "options": 6, "layout": {"grid": [2, 3]}})
    assert (step.codes, step.arrangement) == ((0, 1, 2, 3, 4, 5), (2, 3))
    for wrong, why in [
        ({"layout": {"grid": [2, 4]}}, "does not hold 6"),
        ({"layout": "circle"}, "line, ring"),
        ({"layout": "ring", "relabel": True}, "shuffles"),
        ({"options": 10**9}, "from 2 to"),
    ]:
        with pytest.raises((ValueError, CogsmithError), match=why):
            Choose.model_validate({"choose": "tile", "options": 6} | wrong)


@pytest.mark.parametrize(
    "line",
    [
        "x1 = __import__('os')",
        "x1 = task.choose((0.5, 0.5))",
        "x1 = load.__class__",
        "x1 = np.load(load)",
        "x1 = (lambda: load)()",
        "x1 = [load for _ in options]",
        "x1 = (y := load)",
        "x1 = load; import os",
        "x1 = 'load'",
        "x1 = load",
        "x1 = 3",
        "x1 == load + 1",
        f"x1 = {'load + ' * 30}1",
    ],
)
def test_an_idea_is_one_short_expression_of_the_columns(line):
    with pytest.raises(ModelError):
        parsed_idea(line, ["load", "options"])


def test_an_idea_is_known_only_once_its_columns_are():
    task = task_named("copies_the_other")
    _, vocabulary, _ = stocked(task)
    assert set(readable_names(task.layout)) == {*vocabulary.columns, "options"}
    lines = ["aa = task.load * previous_reward", "bb = load * reward", "cc = options == choice"]
    assert [idea_of(line, vocabulary).known_at for line in lines] == [0, 1, 1]


@pytest.mark.parametrize(
    ("written", "guidance"),
    [
        (" np.ab", "continue"),
        (" abs(task.lo", "continue"),
        (" (load >", "continue"),
        (" load i", "continue"),
        (" load if options[0] el", "continue"),
        (" abs(load - 2)\n", "done"),
        (" abs(load\n", "redo_token"),
        (" lord", "redo_token"),
        (" load 1", "redo_token"),
        (" load, 1", "redo_token"),
        (" load)", "redo_token"),
    ],
)
def test_a_small_model_is_guided_to_an_idea(written, guidance):
    assert guide_idea(["load", "options"], _PREFILL + written) == guidance
