"""Files that released versions wrote, from simulated data and a scripted LLM. Never edit them."""

from collections import Counter
from pathlib import Path

import pytest

import cogsmith
from cogsmith.fits.result import Fit
from cogsmith.llm.cache import cache_replies_in
from cogsmith.llm.interface import LLMSettings, Request
from cogsmith.llm.recorder import RecordedLLM
from cogsmith.models.library.definitions import built_in, with_files
from cogsmith.report.page import render_page
from cogsmith.report.population_tables import estimate_tables
from cogsmith.report.search_tables import explanation_tables
from cogsmith.storage import read_record
from cogsmith.study.params import read_params
from cogsmith.study.simulated import write_simulated_data
from cogsmith.tasks.ledger import Ledger, repeated_scorings
from cogsmith.tasks.task_file import read_task_file

VERSION_1 = Path(__file__).parents[1] / "stored" / "1"


def test_the_reply_of_version_1_replays_to_its_model():
    write_simulated_data(Path("data"))
    replay = {"backend": "replay", "model": str(VERSION_1 / "search")}
    search = cogsmith.discover("learning_full", "again", data="data/learning_full.csv", llm=replay)
    assert search.best_proposal.model.source == (VERSION_1 / "search" / "winner.py").read_text()
    assert search.label == "replay of mock"


def test_replies_of_version_1_are_not_paid_for_again():
    cache_replies_in(VERSION_1 / "search")
    [stored] = map(read_record, (VERSION_1 / "search" / "replies").iterdir())
    request = Request(seed=3410148055, **stored["request"])
    settings = LLMSettings(model="mock", base_url="http://127.0.0.1:8123/v1")
    [(_, reply)] = RecordedLLM(None, settings).complete([request])
    assert reply.text == (VERSION_1 / "search" / "winner.py").read_text()


def test_a_search_of_version_1_opens_whole():
    search = cogsmith.load_search(VERSION_1 / "search")
    assert search.winner.model.source == (VERSION_1 / "search" / "winner.py").read_text()
    assert (search.winner.mean("bic"), search.template.mean("bic")) == pytest.approx(
        (121.40, 128.14), abs=0.01
    )


def test_a_search_of_version_2_opens_whole_and_its_mechanism_file_too():
    stored = VERSION_1.with_name("2")
    search = cogsmith.load_search(stored / "search")
    assert search.winner.model.source == (stored / "search" / "winner.py").read_text()
    assert (search.credit, len(search.screened)) == ("the library", 9)
    assert len(explanation_tables(search.explanation, "bic")) == 4
    assert "tired_learner" in with_files(built_in(), [stored / "mechanisms.yaml"]).models


def test_a_population_fit_by_em_opens_whole():
    [stored] = read_record(VERSION_1.with_name("2") / "fits.json")["fits"]
    fit = Fit.from_json(stored)
    assert fit.to_json()["participants"] == stored["participants"]
    assert fit.to_json()["population"].items() >= stored["population"].items()
    assert fit.mean("evidence") == stored["mean_evidence"]
    tables = estimate_tables([fit], [], None)
    assert [table.name for table in tables] == ["population", "effects", "reliability"]
    assert cogsmith.compare([fit], "evidence")["mc_error"][0] > 0


def test_replies_of_version_2_are_not_paid_for_again():
    cache_replies_in(VERSION_1.with_name("2") / "asked")
    options = {"reasoning_effort": "low"}
    settings = LLMSettings(model="mock", base_url="http://127.0.0.1:8123/v1", options=options)
    [(_, reply)] = RecordedLLM(None, settings).complete([Request("system", "prompt", 7)])
    assert (reply.text, reply.sent["max_tokens"]) == ("A scripted reply.", 16384)


def test_a_task_and_a_study_of_version_1_open():
    assert [step.name for step in read_task_file(VERSION_1 / "task.yaml").trial] == [
        "choice_1",
        "state",
        "choice_2",
        "reward",
    ]
    assert read_params(VERSION_1 / "params.yaml").profile == "standard"


def test_a_section_of_version_1_still_goes_on_the_page():
    page = render_page([VERSION_1 / "section"], True, [], {})
    assert ("A finding." in page, "12.3 (4.5)" in page) == (True, True)


def test_splits_and_scorings_of_version_1_still_count():
    ledger = Ledger(VERSION_1, "bandit")
    frozen = ledger.frozen({"seed": 0, "stratify": []})
    assert Counter(frozen.values()) == {"prompt": 1, "validation": 5, "test": 2}
    [warning] = repeated_scorings(VERSION_1)
    assert "bandit was scored 2 times, with 2 different sets of models" in warning
