"""The grammar in a search: what it finds, what it claims, and what an LLM's idea adds."""

import re
from pathlib import Path

import numpy as np
import pytest
from mock_endpoint import completion, handler_for

import cogsmith
from benchmarks import planted_terms
from cogsmith.report.search_tables import claims, explanation_tables, ideas_tables, outcome
from cogsmith.search.proposers.bench import Unrunnable
from cogsmith.search.proposers.grammar import GrammarSearch

SHORT = {"library": True, "library_candidates": 12, "grammar_rounds": 2}
FITTING = {"starts": 3}


@pytest.mark.slow
def test_a_planted_term_is_found_in_words_and_charged_for():
    agent = planted_terms.beats_the_others_last_move
    *design, pattern = planted_terms.AGENTS[agent]
    path = planted_terms.planted_task(agent, *design, 5, n_people=8)
    found = cogsmith.discover(path, "found", llm="none", search=SHORT, fitting=FITTING)
    [term] = [x for x in found.explanation.worth if x["proposer"] == "grammar"]
    assert re.search(pattern, term["sentence"]) and term["sentence"] in outcome(found)
    assert (term["returns"] > 0.9, term["agree"], term["gap"] > 20) == (True, 1, True)
    assert found.credit == "the grammar and the library"
    [n_rivals] = found.chosen.n_rivals
    charge = found.chosen.score("evidence") - found.winner.mean("evidence")
    assert (n_rivals > 100, charge) == (True, pytest.approx(2 * np.log(n_rivals) / 8))
    weights = [x.parameters[term["parameters"][0]] for x in found.winner.participants]
    assert np.mean(weights) == pytest.approx(1.4, abs=0.3)
    tables = explanation_tables(found.explanation, "evidence")
    assert [x.name[7:] for x in tables] == ["arms", "front", "worth", "terms", "equations", "left"]
    assert cogsmith.load_search("found") == found


def test_only_stable_terms_are_claimed():
    parts = [{"sentence": "Sure.", "returns": 0.9}, {"sentence": "Lucky.", "returns": 0.5}, {}]
    assert claims(parts) == ["Sure."]


def test_the_librarys_work_outlives_a_grammar_that_cannot_run(bandit, monkeypatch):
    def fail(*_):
        raise Unrunnable("line 9")

    monkeypatch.setattr(GrammarSearch, "run", fail)
    found = cogsmith.discover(bandit, "found", llm="none", search=SHORT, fitting=FITTING)
    assert found.credit == "the library"
    assert found.notes[-1] == "The grammar could not search this task: line 9"


@pytest.mark.slow
def test_one_good_idea_is_enough_and_is_credited_and_replayed(serve):
    def minds_odd_loads(world, rate, weight):
        planted_terms.learner(
            world, rate, lambda _: 2 * weight * (world.load % 2 - 0.5) * np.arange(2)
        )

    path = planted_terms.planted_task(minds_odd_loads, 2, "option", "", 0, n_people=8)
    ideas = [
        "peek = 1.0 * (options == choice) * 5",
        "odd = load % 2  # parity",
        "sly = open('trials.csv')",
        "endless = 1 / (load - load)",
    ]
    requests = []

    def answer(body):
        is_for_ideas = "Do not write a model now" in body["messages"][-1]["content"]
        return completion("\n".join(["```python", *ideas, "```"]) if is_for_ideas else "No.")

    search = SHORT | {"iterations": 1, "candidates": 1, "reruns": 0, "llm_alone": False}
    with serve(handler_for(answer, requests)) as url:
        llm = {"model": "m", "base_url": url}
        found = cogsmith.discover(path, "found", llm=llm, search=search, fitting=FITTING)
    assert found.credit == "the grammar, with an idea of m"
    [term] = [x for x in found.explanation.worth if x["proposer"] == "LLM"]
    assert ("`load % 2`" in term["sentence"], term["gap"] > 20) == (True, True)
    [table] = ideas_tables(found)
    results = [x.partition(":")[0] for x in table.cells["result"]]
    assert results == ["not in the winner", "in the winner", "refused", "refused"]
    first, second = (request["messages"][-1]["content"] for request in requests)
    missed = found.candidate(found.explanation.arms[1]["model"]).left
    assert missed[0]["sentence"] in first and found.chosen.left[0]["sentence"] in second

    replayed = cogsmith.discover(path, "again", llm={"backend": "replay", "model": "found"})
    assert (replayed.candidates, replayed.explanation) == (found.candidates, found.explanation)
    assert Path("again/winner.py").read_text() == found.winner.model.source
