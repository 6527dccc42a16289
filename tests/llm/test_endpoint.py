"""Each server's habits, on a loopback mock."""

import asyncio
import time

import pytest
from mock_endpoint import KEY, completion, failure, handler_for

from cogsmith.llm.endpoint import EndpointLLM, key_variable
from cogsmith.llm.interface import LLMSettings, LLMUnavailable, Reply, Request


def dripping():
    for _ in range(100):
        time.sleep(0.1)
        yield b" "
    yield b'{"choices": [{"message": {"content": "late"}}]}'


@pytest.fixture
def ask(serve, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)

    def asking(answer, prompt="prompt words", **settings):
        requests = []
        with serve(handler_for(answer, requests)) as url:
            llm = EndpointLLM(LLMSettings(backend="endpoint", model="m", base_url=url, **settings))
            [(_, reply)] = llm.complete([Request("system words", prompt, 1)])
        return reply, requests

    return asking


def test_a_rate_limit_is_waited_out(ask):
    answers, times = iter([failure(429, "slow down"), failure(503, "busy"), completion("hi")]), []
    reply, requests = ask(lambda _: times.append(time.monotonic()) or next(answers))
    assert reply == Reply("hi", 100, 50)
    assert times[1] - times[0] >= 0.7
    assert requests[0]["authorization"] == f"Bearer {KEY}"


def test_a_wait_that_is_given_in_the_body_is_kept(ask):
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "1.2s"}]
    answers, times = iter([(429, [{"error": {"details": details}}]), completion("hi")]), []
    assert ask(lambda _: times.append(time.monotonic()) or next(answers))[0].text == "hi"
    assert times[1] - times[0] >= 1.2


def test_a_limit_over_vllms_context_is_lowered_and_a_long_prompt_gets_advice(ask):
    def answer(body):
        said = f"max_tokens={body['max_tokens']} cannot be greater than max_model_len=4096"
        return failure(400, said) if body["max_tokens"] > 4096 else completion("hi")

    assert [x["max_tokens"] for x in ask(answer)[1]] == [16384, 8192, 4096]
    said = "The decoder prompt (length 16476) is longer than the maximum model length of 16384"
    with pytest.raises(LLMUnavailable, match="--max-model-len"):
        ask(lambda _: failure(400, said))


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
    assert "temperature" not in reply.sent
    assert reply.sent["refused"] == ["`temperature`", "a system message"]


def test_empty_truncated_and_reasoning_replies(ask):
    reply, _ = ask(lambda _: completion(None, "length", reasoning_content=f"hmm {KEY}"))
    assert reply == Reply("", 100, 50, truncated=True, reasoning="hmm [key]")


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda _: failure(401, f"Incorrect key: {KEY}"), r"key: \[key\]\n.*OPENAI_API_KEY"),
        (lambda _: failure(404, "no such model"), "`model`"),
        (lambda _: failure(429, "slow down"), "`concurrency`"),
        (lambda _: failure(400, "the request exceeds the available context size"), "`context`"),
        (lambda _: (200, {"error": {"code": 502, "message": "model is down"}}), "model is down"),
        (lambda _: (200, {"choices": "none"}), "not a chat completion"),
        (lambda _: (200, (x for x in [b"<html>"])), "not a chat completion"),
        (lambda _: (200, dripping()), "Timeout.*\n.*`timeout`"),
        (lambda _: failure(400, "max_tokens exceeds the context length"), "context length"),
        (lambda _: (200, {"hello": 1}), "not a chat completion"),
        (lambda _: time.sleep(1.5) or completion("late"), "Timeout"),
    ],
)
def test_failures_say_what_to_check_and_never_show_the_key(ask, answer, message):
    with pytest.raises(LLMUnavailable, match=message) as caught:
        ask(answer, timeout=1, retries=0)
    assert KEY not in str(caught.value)


def test_a_limit_spent_on_reasoning_is_a_reply_that_was_cut_off(ask):
    spent = "Could not finish the message because max_tokens or model output limit was reached."
    reply, requests = ask(lambda _: failure(400, spent), max_tokens=500)
    assert (reply.truncated, reply.reply_tokens, len(requests)) == (True, 500, 1)


def test_gemini_may_omit_the_message_and_its_thinking_is_counted(ask):
    usage = {"prompt_tokens": 10, "completion_tokens": 0, "total_tokens": 910}
    reply, _ = ask(lambda _: (200, {"choices": [{"finish_reason": "length"}], "usage": usage}))
    assert reply == Reply("", 10, 900, truncated=True)


def test_content_may_be_a_list_of_parts(ask):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "hmm"}]}
    parts = [thinking, {"type": "text", "text": "a"}, {"type": "text", "text": "b"}]
    assert ask(lambda _: completion(parts))[0] == Reply("ab", 100, 50, reasoning="hmm")


@pytest.mark.parametrize("tag", ["think", "thought"])
@pytest.mark.parametrize(("content", "text"), [("<X>hmm</X>a", "a"), ("<X>hmm", "")])
def test_reasoning_in_the_text_is_set_apart(ask, tag, content, text):
    content = content.replace("X", tag)
    assert ask(lambda _: completion(content))[0] == Reply(text, 100, 50, reasoning="hmm")


def test_errors_that_come_with_200_are_retried(ask):
    answers = iter(
        [(200, {"error": {"message": "busy"}}), completion("def half(", "error"), completion("hi")]
    )
    assert ask(lambda _: next(answers))[0].text == "hi"


@pytest.mark.parametrize(
    "bad",
    [
        lambda: completion("def half(", "error"),
        lambda: completion("def half(", "content_filter"),
        lambda: failure(500, "could not parse the model's output"),
        lambda: (200, dripping()),
        lambda: (200, (b"x" * 2**20 for _ in range(100))),
    ],
)
def test_a_request_that_fails_at_a_working_server_is_a_reply_with_an_error(ask, bad):
    def answer(body):
        return bad() if "prompt words" in str(body) else completion("OK")

    reply, _ = ask(answer, timeout=2, retries=0)
    assert (reply.text, bool(reply.error)) == ("", True)


def counting(context, kept):
    """Three bytes a token, and as many of them as Ollama keeps."""

    def answer(body):
        n_tokens = len(str(body["messages"])) // 3
        status, reply = completion("hi")
        reply["usage"]["prompt_tokens"] = n_tokens if n_tokens <= context else kept
        return status, reply

    return answer


@pytest.mark.parametrize(("context", "kept"), [(4096, 4096), (4096, 2050), (1500, 1500)])
def test_a_prompt_that_the_server_cut_is_noticed(ask, context, kept):
    with pytest.raises(LLMUnavailable, match=f"only {kept:,} tokens.*\n.*OLLAMA_CONTEXT_LENGTH"):
        ask(counting(context, kept), "abc" * 4200)


def test_a_whole_prompt_of_a_round_length_is_not_taken_for_a_cut_one(ask):
    reply, requests = ask(counting(9000, 9000), "abc" * 4070)
    assert (reply.text, abs(reply.prompt_tokens - 4096) < 8, len(requests)) == ("hi", True, 2)


def test_options_are_sent_and_recorded_and_a_password_is_not(serve):
    requests = []
    with serve(handler_for(lambda _: completion("hi"), requests)) as url:
        address = url.replace("//", "//me:hunter2@") + "/v1/"
        settings = LLMSettings(model="m", base_url=address, options={"reasoning_effort": "low"})

        async def in_a_notebook():
            return dict(EndpointLLM(settings).complete([Request("s", "p", 1)]))[0]

        sent = asyncio.run(in_a_notebook()).sent
    assert requests[0]["reasoning_effort"] == sent["reasoning_effort"] == "low"
    assert sent["server"] == f"{url}/v1"


@pytest.mark.parametrize("address", ["localhost:11434/v1", "SET-ME", "http://localhost:port"])
def test_half_an_address_is_refused(address):
    with pytest.raises(LLMUnavailable, match="whole address"):
        EndpointLLM(LLMSettings(base_url=address))


def test_a_providers_usual_variable_holds_its_key(monkeypatch):
    settings = LLMSettings(base_url="https://api.anthropic.com/v1/")  # never contacted
    monkeypatch.setenv("OPENAI_API_KEY", "one")
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    assert key_variable(settings) == "OPENAI_API_KEY"
    monkeypatch.setenv("ANTHROPIC_API_KEY", "another")
    assert key_variable(settings) == "ANTHROPIC_API_KEY"
    assert key_variable(settings.changed(api_key_variable="MINE")) == "MINE"
