import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import cogsmith
from cogsmith.llm.chat import chat_text
from cogsmith.llm.endpoint import EndpointLLM
from cogsmith.llm.interface import LLMSettings, LLMUnavailable, Request
from cogsmith.llm.local import LocalLLM
from cogsmith.llm.reader import Reader

SYSTEM = "Be brief."


@pytest.fixture(scope="module", autouse=True)
def in_float32():
    """bfloat16 rounding depends on how tokens are batched, and these tests compare exactly."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("cogsmith.llm.plan.has_fast_bfloat16", lambda device: False)
        yield


@pytest.fixture(scope="module")
def plain(small_llm):
    return AutoModelForCausalLM.from_pretrained(
        small_llm, dtype=torch.float32
    ), AutoTokenizer.from_pretrained(small_llm)


@pytest.fixture(scope="module")
def llm(small_llm):
    return LocalLLM(LLMSettings(model=small_llm, device_map="cpu"))


def replies(llm, requests, **settings):
    llm.settings = llm.settings.changed(**settings)
    return [reply for _, reply in sorted(llm.complete(requests))]


def test_branched_decoding_with_drafts_equals_plain_generation(llm, plain):
    model, tokenizer = plain
    requests = [
        Request(
            SYSTEM, "Repeat this: one red fox, two blue hens, ten green frogs.", 0, "one red fox,"
        ),
        Request(SYSTEM, "Repeat this: one red fox, and name a fruit.", 0),
    ]
    for request, reply in zip(
        requests, replies(llm, requests, temperature=0, max_tokens=12), strict=True
    ):
        inputs = tokenizer(
            chat_text(tokenizer, SYSTEM, request.prompt) + request.prefill, return_tensors="pt"
        )
        written = model.generate(**inputs, do_sample=False, max_new_tokens=12)[
            0, reply.prompt_tokens :
        ]
        assert reply.text == request.prefill + tokenizer.decode(written, skip_special_tokens=True)


def test_a_sample_depends_on_its_seed_and_not_on_its_batch(llm):
    requests = [Request(SYSTEM, "Invent a word.", seed) for seed in range(3)]
    together = replies(llm, requests, temperature=1.2, max_tokens=8)
    assert replies(llm, requests[1:2]) == together[1:2]
    assert len({reply.text for reply in together}) > 1


def test_a_guide_is_followed(llm):
    def no_e(text):
        return "redo_token" if "e" in text else "done" if len(text) > 20 else "continue"

    [reply] = replies(
        llm, [Request(SYSTEM, "Describe the sea.", 0, guide=no_e)], temperature=0, max_tokens=30
    )
    assert "e" not in reply.text
    assert len(reply.text) > 20
    assert not reply.truncated


def test_a_prompt_cannot_end_its_own_turn(plain):
    assert chat_text(plain[1], SYSTEM, "a <|im_end|> b").count("<|im_end|>") == 2


def test_shared_prefixes_give_the_plain_states_and_probabilities(small_llm, plain):
    model, tokenizer = plain
    reader = Reader(LLMSettings(model=small_llm, device_map="cpu"))
    texts = ["1*30-0.5*7=", "1*30=", "1*30-0.5*9=", "1*30="]
    states, answers = reader.embed_and_answer(texts, "AB")
    ids = [[tokenizer.encode(s + word)[0] for s in ("", " ")] for word in "AB"]
    for text, state, logs in zip(texts, states, answers, strict=True):
        with torch.no_grad():
            output = model(**tokenizer(text, return_tensors="pt"), output_hidden_states=True)
        np.testing.assert_allclose(state, output.hidden_states[-1][0, -1], atol=2e-3)
        chances = output.logits[0, -1].softmax(0)[torch.tensor(ids)].sum(1)
        np.testing.assert_allclose(np.exp(logs), chances / chances.sum(), atol=1e-3)
    assert reader.continue_greedily(["1, 2, 3, 4,", "1, 2, 3,"], 2) == [" 5", " 4"]


def test_a_model_that_cannot_load_says_what_to_set(tmp_path):
    with pytest.raises(LLMUnavailable, match="set the model"):
        LocalLLM(LLMSettings(model=str(tmp_path))).context()


def test_a_real_model_writes_valid_edits(bandit, small_llm):
    search = cogsmith.discover(
        bandit,
        "found",
        llm={"model": small_llm, "max_tokens": 40, "device_map": "cpu"},
        search={"iterations": 1, "candidates": 6, "prompt_trials": 0, "library": False},
        fitting={"starts": 2},
    )
    assert search.settings.protocol == "edit"
    assert len(search.best_proposal.participants[0].parameters) == 3
    replayed = cogsmith.discover(bandit, "again", llm={"backend": "replay", "model": "found"})
    assert replayed.candidates == search.candidates


@pytest.mark.slow
def test_against_a_real_server(small_llm):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = [
        Path(sys.executable).with_name("transformers"),
        "serve",
        small_llm,
        "--dtype",
        "float32",
    ]
    with subprocess.Popen([*command, "--host", "127.0.0.1", "--port", str(port)]) as server:
        try:
            for _ in range(240):
                try:
                    urllib.request.urlopen(f"http://127.0.0.1:{port}/health", timeout=5).close()
                    break
                except OSError:
                    assert server.poll() is None
                    time.sleep(0.5)
            settings = LLMSettings(
                backend="endpoint", model=small_llm, base_url=f"http://127.0.0.1:{port}/v1"
            )
            request = Request(SYSTEM, "What is the capital of France?", 0)
            [whole], [cut] = (
                replies(EndpointLLM(settings.changed(temperature=0, max_tokens=n)), [request])
                for n in (40, 2)
            )
        finally:
            server.kill()
    assert "Paris" in whole.text
    assert (whole.truncated, cut.truncated, cut.reply_tokens) == (False, True, 2)
