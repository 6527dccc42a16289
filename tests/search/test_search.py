"""The loop, driven by a scripted endpoint."""

import json
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from mock_endpoint import KEY, completion, handler_for

import cogsmith
from cogsmith import CogsmithError
from cogsmith.fits.people import FitSettings
from cogsmith.fits.result import Fit, ParticipantFit
from cogsmith.llm.interface import LLMSettings, Reply, Request
from cogsmith.llm.recorder import RecordedLLM
from cogsmith.models.contract import bounds_of
from cogsmith.search.evaluator import Evaluator
from cogsmith.search.loop import run_search
from cogsmith.search.proposers.meter import Meter
from cogsmith.search.settings import SearchSettings
from cogsmith.search.subject import task_subject
from cogsmith.tasks.task import load_task

STICKY = """def model(task, rate=(0, 1), beta=(0, 10), stickiness=(-5, 5)):
    values, last = np.zeros(2), np.zeros(2)
    while task.next_trial():
        choice = task.choose(softmax(beta * values + stickiness * last))
        values[choice] += rate * (task.reward - values[choice])
        last[choice], last[1 - choice] = 1, 0
"""
BIASED = """def model(task, bias=(0, 1)):
    while task.next_trial():
        task.choose((bias, 1 - bias))
"""
PEEKING = BIASED.replace("(bias, 1 - bias)", "(task.reward, 1 - task.reward)")


class Stubborn:
    """Declares its favourite parameter whenever the guide allows, and does nothing with it."""

    def context(self):
        return 100_000

    def count_tokens(self, text):
        return len(text)

    def complete(self, requests):
        for index, request in enumerate(requests):
            if request.prefill.endswith(","):
                texts = [f"{request.prefill} {name}=(0, 1)" for name in ("favourite", "other")]
                text = next(text for text in texts if request.guide(text) == "done")
            else:
                text = f"{request.prefill}\n        values += {request.seed}\n"
            yield index, Reply(text, 0, 0)


def test_a_parameter_that_fails_in_two_iterations_makes_way_for_another(bandit, monkeypatch):
    def evaluate(model):
        values = dict.fromkeys(bounds_of(model.source), 0.5)
        return Fit(model, (ParticipantFit("1", 10, 5.0, values),), True, ())

    monkeypatch.setattr(Evaluator, "fit", lambda _, model, *more: evaluate(model))
    settings = SearchSettings(protocol="edit", metric="bic", iterations=3, candidates=1)
    subject = task_subject(load_task(bandit))
    evaluator = Evaluator(subject.layout, subject.validation, "bic", FitSettings())
    found = run_search(subject, evaluator, Meter(Stubborn(), LLMSettings()), settings)
    added = [[*bounds_of(candidate.source)][-1] for candidate in found.candidates]
    assert added == ["favourite", "favourite", "other"]


def test_repairs_duplicates_feedback_and_replay(bandit, discover):
    renamed = BIASED.replace("bias", "lean")
    found, prompts = discover(
        BIASED, PEEKING, STICKY, renamed, STICKY, iterations=2, candidates=2, reruns=0
    )
    _, peeking, repaired, duplicate, _ = found.candidates
    assert (peeking.fit, peeking.failure) == (None, "contract")
    assert "read before it is revealed" in prompts[2]
    assert (repaired.repair_of, found.winner) == (peeking.name, repaired.fit)
    assert (duplicate.fit, duplicate.duplicate_of) == (None, "run1_model1")
    assert len(list(Path(".cogsmith").glob("fitted/*.json"))) == 4
    assert STICKY in prompts[3]
    assert "already tried: bias; rate, beta, stickiness." in prompts[3]
    assert found.validity() == {
        "valid_at_first": 0.75,
        "valid_after_repair": 1,
        "valid_and_new": 0.5,
    }
    assert set(found.mechanisms()["mechanism"]) == {"bias", "stickiness"}
    assert (found.prompt_tokens, found.reply_tokens) == (500, 250)
    assert cogsmith.load_search("found") == found
    assert not [path for path in Path().rglob("*.json") if KEY in path.read_text()]

    replayed = cogsmith.discover(bandit, "again", llm={"backend": "replay", "model": "found"})
    assert (replayed.candidates, replayed.label) == (found.candidates, "replay of m")
    table = cogsmith.score_on_test(bandit, "found").set_index("model")
    assert table["bic"].idxmin() == "winner"
    bandit.write_text(bandit.read_text().replace("validation: 3", "validation: 2"))
    with pytest.raises(CogsmithError, match="004 was part of the search"):
        cogsmith.score_on_test(bandit, "found")


def test_test_participants_cannot_change_a_search(discover):
    before, prompts = discover(BIASED, prompt_trials=None)
    lines = Path("trials.csv").read_text().splitlines(keepends=True)
    Path("trials.csv").write_text(
        "".join(x.replace("left", "right") if "005" <= x < "009" else x for x in lines)
    )
    Path(".cogsmith").rename("old")
    assert discover(BIASED, out="other", prompt_trials=None) == (before, prompts)
    assert prompts[0].count("reward ") == 80 + 2


@pytest.mark.slow
@pytest.mark.parametrize("metric", ["evidence", "new_person"])
def test_a_search_can_go_by_a_score_of_the_population(bandit, discover, metric):
    found, prompts = discover(STICKY, BIASED, iterations=2, metric=metric)
    options = {"split": "validation", "starts": 2, "hold_out": "people"}
    [alone] = cogsmith.fit(bandit, "found/winner.py", **options)
    assert (found.winner.model.source, found.winner.mean(metric)) == (STICKY, alone.mean(metric))
    assert f"score {alone.mean(metric):.1f} (lower is better)" in prompts[1]
    assert cogsmith.load_search("found") == found
    tested = cogsmith.score_on_test(bandit, "found")
    assert tested.loc[tested[metric].idxmin(), "model"] == "winner"


def test_an_endless_loop_is_a_failure_that_is_not_kept(discover):
    endless = BIASED + "        while bias >= 0:\n            bias += 0\n"
    found, _ = discover(endless, STICKY, candidates=2, repairs=0)
    assert [candidate.failure for candidate in found.candidates] == ["timeout", None]
    kept = [json.loads(path.read_text()) for path in Path(".cogsmith").glob("fitted/*.json")]
    assert ["participants" in record for record in kept] == [True, True]  # with the template


def test_a_barren_iteration_is_rerun_and_a_cut_reply_gets_no_score(discover):
    found, _ = discover("No idea.", completion(BIASED, "length"), STICKY, reruns=2, repairs=0)
    assert [candidate.failure for candidate in found.candidates] == ["empty", "truncated", None]


def test_the_papers_protocol_and_independent_runs(discover):
    found, prompts = discover(
        f"{BIASED}\nand\n{STICKY}", BIASED, protocol="paper", candidates=2, runs=2
    )
    assert prompts[0] == prompts[1]
    assert [(c.run, bool(c.fit)) for c in found.candidates] == [(1, True), (1, True), (2, True)]
    assert found.best_by_iteration().loc[1].tolist() == [
        found.candidates[i].fit.mean("bic") for i in (1, 2)
    ]


def test_the_token_budget_stops_cleanly_and_raising_it_goes_on(discover):
    limits = {"max_tokens": 50, "token_budget": 600}
    found, prompts = discover(*[BIASED] * 9, iterations=9, reruns=0, prompt_trials=0, llm=limits)
    assert 0 < found.prompt_tokens + found.reply_tokens <= 600
    assert "budget of 600 tokens stopped" in found.notes[0]
    _, later = discover(
        *[BIASED] * 9, iterations=9, reruns=0, prompt_trials=0, llm={"max_tokens": 50}
    )
    assert len(prompts) + len(later) == 9


def test_no_request_is_paid_for_twice_whatever_else_changes(discover):
    first, prompts = discover(BIASED)
    assert len(prompts) == 1
    longer, prompts = discover(STICKY, out="longer", iterations=2, llm={"timeout": 5})
    assert (len(prompts), longer.candidates[0]) == (1, first.candidates[0])
    assert len(list(Path("longer/replies").iterdir())) == 2
    for n, other in enumerate([{"model": "other"}, {"temperature": 0.1}, {"max_tokens": 300}]):
        assert len(discover(BIASED, out=f"llm{n}", llm=other)[1]) == 1
    for n, other in enumerate([{"seed": 1}, {"prompt_trials": 1}, {"system_prompt": "Be brief."}]):
        assert len(discover(BIASED, out=f"request{n}", **other)[1]) == 1


def test_a_guided_reply_is_reused_only_under_the_same_rules():
    class Counting:
        n = 0

        def complete(self, requests):
            self.n += 1
            yield 0, Reply(str(self.n), 1, 1)

    llm = RecordedLLM(Counting(), LLMSettings())
    replies = [dict(llm.complete([Request("s", "p", 0, rules=x)]))[0].text for x in "aba"]
    assert replies == ["1", "2", "1"]


def test_the_prompt_is_cut_to_the_context_and_says_so(discover):
    found, [prompt] = discover(BIASED, prompt_trials=None, llm={"context": 2000})
    assert len(prompt) / 2 < 2000 - 400
    assert f"has {prompt.count('reward ') - 2} of 80 trials" in found.notes[0]
    with pytest.raises(CogsmithError, match="holds another search"):
        discover(BIASED)


def test_a_killed_search_asks_for_nothing_twice_and_keeps_its_fits(bandit, serve):
    requests, reached, killed = [], threading.Event(), threading.Event()

    def answer(body):
        if len(requests) == 3:
            reached.set()
            killed.wait(60)
        return completion(BIASED.replace("(0, 1)", f"(0, 0.9{body['seed']})"))

    with serve(handler_for(answer, requests)) as url:
        command = [
            sys.executable,
            "-m",
            "cogsmith",
            "discover",
            bandit,
            "--llm",
            "m",
            "--base-url",
            url,
        ]
        command += ["-Ssearch.iterations=3", "-Ssearch.candidates=1", "-Sfitting.starts=2"]
        command += ["-Ssearch.library=false"]
        with subprocess.Popen(command) as process:
            assert reached.wait(120)
            process.kill()
        killed.set()
        fits = {path: path.stat().st_mtime_ns for path in Path(".cogsmith").glob("fitted/*.json")}
        subprocess.run(command, check=True)
    seeds = [request["seed"] for request in requests]
    assert (len(fits), len(seeds), seeds[2]) == (3, 4, seeds[3])
    assert fits == {path: path.stat().st_mtime_ns for path in fits}
    assert len(json.loads(Path("searches/bandit/search.json").read_text())["candidates"]) == 3
