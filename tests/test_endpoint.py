import time

import pytest
from mock_endpoint import completion, failure, handler_for

from cogsmith.llm.endpoint import EndpointLLM
from cogsmith.llm.interface import LLMSettings, LLMUnavailable, Reply, Request

KEY = "sk-secret-0123456789"


@pytest.fixture
def ask(serve, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)

    def asking(answer, **settings):
        requests = []
        with serve(handler_for(answer, requests)) as url:
            llm = EndpointLLM(LLMSettings(backend="endpoint", model="m", base_url=url, **settings))
            [(_, reply)] = llm.complete([Request("system words", "prompt words", 1)])
        return reply, requests

    return asking


def test_a_rate_limit_is_waited_out(ask):
    answers, times = iter([failure(429, "slow down"), failure(503, "busy"), completion("hi")]), []
    reply, requests = ask(lambda _: times.append(time.monotonic()) or next(answers))
    assert reply == Reply("hi", 100, 50)
    assert times[1] - times[0] >= 0.7
    assert requests[0]["authorization"] == f"Bearer {KEY}"


def test_refused_parameters_are_dropped_or_renamed(ask, capsys):
    def answer(body):
        if "max_tokens" in body:
            return failure(400, "'max_tokens' is not supported. Use 'max_completion_tokens'.")
        if "temperature" in body:
            return failure(400, "Unsupported value: 'temperature'")
        if body["messages"][0]["role"] == "system":
            return failure(400, "System role not supported")
        return completion("hi")

    reply, requests = ask(answer, max_tokens=77)
    assert (reply.text, requests[-1]["max_completion_tokens"]) == ("hi", 77)
    assert requests[-1]["messages"] == [{"role": "user", "content": "system words\n\nprompt words"}]
    assert "refuses `temperature`" in capsys.readouterr().err


def test_empty_truncated_and_reasoning_replies(ask):
    reply, _ = ask(lambda _: completion(None, "length", reasoning_content=f"hmm {KEY}"))
    assert reply == Reply("", 100, 50, truncated=True, reasoning="hmm [key]")


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda _: failure(401, f"Incorrect key: {KEY}"), r"Incorrect key: \[key\]"),
        (lambda _: failure(400, "max_tokens exceeds the context length"), "context length"),
        (lambda _: (200, {"hello": 1}), "not a chat completion"),
        (lambda _: time.sleep(1.5) or completion("late"), "Timeout"),
    ],
)
def test_failures_say_what_to_check_and_never_show_the_key(ask, answer, message):
    with pytest.raises(LLMUnavailable, match=message) as caught:
        ask(answer, timeout=1, retries=0)
    assert KEY not in str(caught.value)
