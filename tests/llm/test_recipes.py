"""Each recipe of docs/llms.md, against a mock with that server's documented habits."""

import re
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from conftest import ROOT, change
from mock_endpoint import completion, failure, handler_for
from test_search import STICKY

import cogsmith
from cogsmith.llm.cache import read_settings
from cogsmith.llm.endpoint import key_variable
from cogsmith.llm.interface import LLMSettings

DOCS = (ROOT / "docs/llms.md").read_text()
RECIPES = {
    name: (address, key)
    for name, address, key in re.findall(r"^\| (\S+) \| `(http\S+)` \| (?:`(\w+)`)?", DOCS, re.M)
}
REPLY = f"Here it is.\n```python\n{STICKY}```\nIt adds stickiness."


def within(limit, n_reasoning=0):
    n_tokens = n_reasoning + 150
    status, body = completion(REPLY) if limit >= n_tokens else completion(REPLY[:99], "length")
    body["usage"]["completion_tokens"] = min(limit, n_tokens)
    return status, body


def openai(body):
    if "max_tokens" in body:
        return failure(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'.")
    if "temperature" in body:
        return failure(400, "Unsupported value: 'temperature' does not support 0.8.")
    if body["max_completion_tokens"] < 3000:
        return failure(400, "max_tokens or model output limit was reached.")
    return within(body["max_completion_tokens"], 2800)


def anthropic(body):
    if (limit := body["max_tokens"]) > 8192:
        return failure(400, f"max_tokens: {limit} > 8192, which is the maximum allowed")
    return within(limit)


def gemini(body):
    if "seed" in body:
        return 400, [{"error": {"code": 400, "message": 'Unknown name "seed": Cannot find field.'}}]
    status, reply = within(body["max_tokens"], 2000)
    reply["usage"] = {"prompt_tokens": 100, "completion_tokens": 150, "total_tokens": 2250}
    return status, reply


def openrouter(body, seen=set()):  # noqa: B006
    if (request := str(body)) not in seen:
        seen.add(request)
        return 200, {"error": {"code": 502, "message": "Provider returned error"}}
    status, reply = within(body["max_tokens"])
    return status, reply | {"provider": "Somewhere"}


def ollama(body):
    return completion(REPLY, reasoning="def model(task): pass")


def vllm(body):
    if (limit := body["max_tokens"]) + 1000 > 8192:
        too_large = f"'max_tokens' or 'max_completion_tokens' is too large: {limit}."
        return failure(400, f"{too_large} This model's maximum context length is 8192 tokens.")
    return within(limit)


def llama_cpp(body):
    return completion(REPLY, reasoning_content="def model(task): pass")


SERVERS = {
    "OpenAI": (openai, {"max_completion_tokens": [16384], "refused": [["`temperature`"]]}),
    "Anthropic": (anthropic, {"max_tokens": [8192]}),
    "Gemini": (gemini, {"refused": [["`seed`"]]}),
    "OpenRouter": (openrouter, {"provider": ["Somewhere"]}),
    "Ollama": (ollama, {"temperature": [0.8]}),
    "vLLM": (vllm, {"max_tokens": [4096]}),
    "llama.cpp": (llama_cpp, {"refused": [[]]}),
}


@pytest.mark.parametrize("name", SERVERS)
def test_a_model_and_a_server_are_enough(name, bandit, serve, run, monkeypatch):
    (answer, sent), (address, key), requests = SERVERS[name], RECIPES[name], []
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    assert key_variable(LLMSettings(base_url=address)) == (key or "OPENAI_API_KEY")
    with serve(handler_for(answer, requests)) as url:
        path = urlsplit(address).path
        options = [bandit, "--llm", "m", "--base-url", url + path, "-Ssearch.candidates=1"]
        assert run("llm", "check", *options)[0] == 0
        options += ["-Ssearch.library=false", "-Ssearch.iterations=1", "-Sfitting.starts=2"]
        code, out, _ = run("discover", *options)
    assert (code, STICKY in out) == (0, True)
    assert requests[-1]["path"] == f"{path.rstrip('/')}/chat/completions"
    assert read_settings(Path("searches/bandit"))["sent"].items() >= sent.items()


def test_check_names_what_is_refused_and_costs_what_a_search_then_asks(bandit, discover, capsys):
    search = {"iterations": 2, "candidates": 2, "repairs": 0, "reruns": 0, "library": False}
    found, prompts = discover(openai, **search)
    assert "The server refused `temperature`" in found.notes[0]
    assert "tokens=12,200" in capsys.readouterr().err
    discover.requests.clear()
    checked = cogsmith.check_llm(
        bandit, llm={"model": "m", "base_url": discover.url}, search=search
    )
    assert (checked.works, checked.refused) == (True, ("`temperature`",))
    assert "slot machines" not in str(discover.requests)
    assert (len(discover.requests), checked.cost.requests, len(prompts)) == (3, 4, 6)  # 2 refused
    assert checked.cost.reply_tokens == pytest.approx(found.reply_tokens, rel=0.2)
    assert checked.cost.most_tokens > 4 * 16384


@pytest.mark.slow
def test_a_study_is_switched_by_two_settings(serve, run, monkeypatch):
    from cogsmith.settings import read_yaml
    from cogsmith.study.tracker import mlflow

    def answer(body):
        status, reply = openai(body)
        return (status, reply) if status != 200 else completion(REPLY)

    monkeypatch.chdir(cogsmith.init_study("study", simulated=True))
    search = {"candidates": 2, "library_candidates": 4, "grammar": False, "metric": "bic"}
    change(".", tasks=["learning_full"], search=search, fitting={"starts": 2})
    with serve(handler_for(answer, [])) as url:
        llm = read_yaml(Path("params.yaml"))["llms"]["smollm2"] | {"model": "m", "base_url": url}
        change(".", llms={"smollm2": llm})
        code, out, _ = run("llm", "check")
        assert (code, "m works." in out, "4 requests" in out) == (0, True, True)
        code, out, _ = run("llm", "check", "-Sllm.max_tokens=70")
        assert (code, "while reasoning at the limit of 70" in out) == (1, True)
        for stage in (["prepare_task", "learning_full"], ["search", "learning_full", "smollm2"]):
            assert run("stage", *stage)[0] == 0
    found = cogsmith.load_search("outputs/gecco/searches/learning_full-smollm2")
    assert (found.settings.protocol, found.validity()["valid_at_first"]) == ("jobs", 1)
    runs = mlflow.search_runs(search_all_experiments=True, output_format="list")
    logged = next(x.data.params for x in runs if x.info.run_name.startswith("search"))
    assert (logged["llm.server"], logged["llm.refused"]) == (url, "`temperature`")
    assert "llm.temperature" not in logged
