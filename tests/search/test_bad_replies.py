"""A search that meets bad replies, wrong limits and more than one server."""

import json
from pathlib import Path

import pytest
from mock_endpoint import completion, failure, handler_for
from test_search import BIASED, PEEKING, STICKY

import cogsmith
from cogsmith import CogsmithError
from cogsmith.llm.interface import LLMSettings, Reply, Request
from cogsmith.llm.recorder import RecordedLLM
from cogsmith.storage import fingerprint, write_record


def cut_at_limit(body):
    is_cut = body["max_tokens"] < 150
    status, reply = completion(STICKY[:120], "length") if is_cut else completion(STICKY)
    reply["usage"]["completion_tokens"] = min(150, body["max_tokens"])
    return status, reply


def test_a_first_round_that_is_cut_off_stops_the_search_until_the_limit_goes(discover):
    with pytest.raises(CogsmithError, match=r"cut off at the limit of 70 tokens.*`max_tokens`"):
        discover(cut_at_limit, llm={"max_tokens": 70}, iterations=4, candidates=12)
    assert len(discover.requests) == 12
    assert discover(cut_at_limit)[0].winner.model.source == STICKY


@pytest.mark.parametrize(
    ("reply", "message", "n_requests"),
    [
        ("I cannot help with that.", "I cannot help with that.*`model`", 3),
        (completion("def", "length"), "as if the context were full", 3),
        (PEEKING, "read before it is revealed.*`model`", 12),
    ],
)
def test_other_hopeless_first_rounds_name_their_cause(discover, reply, message, n_requests):
    with pytest.raises(CogsmithError, match=message):
        discover(lambda _: reply, iterations=2, candidates=3)
    assert len(discover.requests) == n_requests
    found, _ = discover(lambda _: reply, iterations=2, candidates=3, llm={"give_up": False})
    assert (found.winner, found.candidates[-1].iteration) == (None, 2)
    assert "wrote no valid new model. " in found.notes[-1]


def test_a_round_without_answers_stops_a_search_at_any_point_and_is_not_kept(discover):
    def down(body):
        return "OK" if "Say OK" in str(body) else failure(500, "out of memory")

    with pytest.raises(CogsmithError, match=r"all 3 requests.*out of memory"):
        discover(BIASED, BIASED, BIASED, down, iterations=2, candidates=3)
    found, prompts = discover(lambda _: STICKY, iterations=2, candidates=3)
    assert (len(prompts), found.winner.model.source) == (3, STICKY)


@pytest.mark.parametrize(
    ("bad", "kind"),
    [
        (BIASED.replace("1 - bias", "1 - \ud83d"), "syntax"),
        (BIASED.replace("1 - bias", "1 - \0"), "syntax"),
        (BIASED + "        bias += 1\n" * 60_000, "no_reply"),
        (BIASED + "        bias += 1\n" * 5000, "syntax"),
        (completion(STICKY, "error"), "no_reply"),
        (failure(400, "The prompt was flagged."), "no_reply"),
    ],
    ids=["surrogate", "null", "1 MB", "90 kB", "error", "flagged"],
)
def test_a_bad_reply_is_one_failed_candidate(bandit, discover, bad, kind):
    found, prompts = discover(bad, BIASED, BIASED, candidates=2)
    assert [x.failure for x in found.candidates if not x.repair_of] == [kind, None]
    assert max(map(len, prompts)) < 5000
    assert cogsmith.load_search("found") == found
    replayed = cogsmith.discover(bandit, "again", llm={"backend": "replay", "model": "found"})
    assert replayed.candidates == found.candidates


def test_a_reply_with_countless_models_gives_a_few(discover):
    many = "\n".join(BIASED.replace("bias", f"bias_{n}") for n in range(500))
    assert len(discover(many)[0].candidates) == 20


@pytest.mark.parametrize("protocol", ["function", "paper"])
def test_a_whole_function_counts_though_the_prose_after_it_is_cut(discover, protocol):
    cut = completion(f"```python\n{STICKY}```\nThis model assumes th", "length")
    assert discover(cut, protocol=protocol)[0].winner.model.source == STICKY


def test_a_budget_leaves_room_for_a_whole_round_and_is_replayed(bandit, discover):
    search = {"iterations": 9, "candidates": 12, "reruns": 0}
    found, prompts = discover(lambda _: BIASED, llm={"token_budget": 4000}, **search)
    assert len(prompts) > 12
    assert found.prompt_tokens + found.reply_tokens <= 4000
    replayed = cogsmith.discover(bandit, "again", llm={"backend": "replay", "model": "found"})
    assert (replayed.candidates, replayed.notes) == (found.candidates, found.notes)


def test_two_servers_with_one_models_name_do_not_share_replies(discover, serve):
    discover(BIASED)
    with serve(handler_for(lambda _: completion(STICKY), [])) as url:
        with pytest.raises(CogsmithError, match="holds another search"):
            discover(llm={"base_url": url})
        assert discover(out="other", llm={"base_url": url})[0].winner.model.source == STICKY
    assert discover(out="same", llm={"base_url": discover.url + "/"})[1] == []
    [record] = [json.loads(path.read_text()) for path in Path("other/replies").iterdir()]
    assert record["reply"]["sent"]["server"] == url


class Fresh:
    def complete(self, requests):
        yield 0, Reply("fresh", 1, 1)


@pytest.mark.parametrize(("truncated", "first"), [(False, "paid ?"), (True, "fresh")])
def test_an_earlier_releases_reply_goes_to_the_first_server_that_asks(truncated, first):
    asked = {"system": "s", "prompt": "p", "prefill": ""}
    key = fingerprint("endpoint", "m", [0.8, 400], f"{fingerprint(7, '')}.json", asked)
    reply = {"text": "paid \ud83d", "prompt_tokens": 1, "reply_tokens": 1, "truncated": truncated}
    write_record(Path(".cogsmith/llm", f"{key}.json"), {"request": asked, "reply": reply})
    texts = []
    for port in (1, 2, 1):
        llm = RecordedLLM(Fresh(), LLMSettings(model="m", base_url=f"http://127.0.0.1:{port}"))
        texts += [reply.text for _, reply in llm.complete([Request("s", "p", 7)])]
    assert texts == [first, "fresh", first]


@pytest.mark.parametrize(
    ("reply", "setting"),
    [(Reply("", 0, 0, error="Timeout"), "`timeout`"), (Reply("", 9, 48, True), "reasoning_tokens")],
)
def test_a_control_does_not_score_a_failed_request_as_a_wrong_answer(reply, setting):
    from cogsmith.papers.gecco.identification import identify_heuristics

    class Failing:
        def complete(self, requests):
            return enumerate(reply for _ in requests)

    with pytest.raises(CogsmithError, match=setting):
        identify_heuristics(Failing(), 2, 4, 0)
