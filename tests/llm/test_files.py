"""The back end for a chat window."""

from pathlib import Path

import pytest
from conftest import change, make_tiny, tool
from test_search import BIASED, PEEKING, STICKY

import cogsmith
from cogsmith import AwaitingReplies, CogsmithError
from cogsmith.llm.files import FileLLM
from cogsmith.llm.interface import LLMSettings, Request
from cogsmith.search.proposers.replies import models_in

REPLY = f"Voilà — a model:\n\n```python\n{STICKY}```\n"


def test_the_same_command_goes_on_as_replies_are_saved(bandit, run):
    command = ["discover", bandit, "--files", "--llm", "my chat", "-Sfitting.starts=2"]
    command += ["-Ssearch.iterations=1", "-Ssearch.candidates=2", "-Ssearch.library=false"]
    code, _, said = run(*command)
    [first] = Path("prompts/bandit").iterdir()
    assert (code, f"2 of 2 replies in {first.absolute()}" in said, "Error" in said) == (
        3,
        True,
        False,
    )
    assert "Two slot machines." in (first / "01-prompt.txt").read_text()
    (first / "01-reply.txt").write_text(BIASED)
    assert "1 of 2 replies" in run(*command)[2]
    (first / "02-reply.txt").write_text(PEEKING)
    assert run(*command)[0] == 3
    [second] = Path("prompts/bandit").glob("round-2-*")
    assert "read before it is revealed" in (second / "01-prompt.txt").read_text()
    (second / "01-reply.txt").write_text(REPLY, "utf-8")
    code, out, _ = run(*command)
    assert (code, STICKY in out, "my chat (through files)" in out) == (0, True, True)

    Path("prompts").rename("gone")
    replayed = cogsmith.discover(
        bandit, "again", llm={"backend": "replay", "model": "searches/bandit"}
    )
    assert replayed.candidates == cogsmith.load_search("searches/bandit").candidates
    assert replayed.credit == "replay of my chat (through files)"


@pytest.mark.slow
def test_a_study_waits_for_its_replies_and_goes_on():
    study = cogsmith.init_study("study", simulated=True)
    make_tiny(study)
    change(study, llms={"chat": {"backend": "file", "model": "me"}}, proposers=["chat"])
    change(study, search={"llm_alone": False}, comparison={"gru": False})
    change(study, choice_datasets=[], variants=[], predictor={"datasets": []})
    waiting = tool("cogsmith", "run", cwd=study)
    assert (waiting.returncode, "A stage failed" in waiting.stderr) == (3, False)
    [reply] = study.glob("prompts/learning_full/*/01-reply.txt")
    reply.write_text(STICKY)
    tool("cogsmith", "run", cwd=study, check=True)
    assert "me (through files)" in (study / "outputs/report.html").read_text()


def answered(content, prompt="Write a model."):
    def ask():
        return dict(FileLLM(LLMSettings(backend="file"), "t").complete([Request("s", prompt, 0)]))

    with pytest.raises(AwaitingReplies) as waiting:
        ask()
    [reply_file] = waiting.value.files.values()
    reply_file.write_bytes(content)
    return ask()[0].text


@pytest.mark.parametrize(
    "content",
    [
        REPLY.replace("\n", "\r\n").encode(),
        STICKY.encode("utf-8-sig"),
        REPLY.replace("    ", "\xa0" * 4).encode(),
        REPLY.replace("    ", "\t").encode(),
    ],
)
def test_a_reply_as_people_save_it_gives_the_same_model(content):
    assert models_in(answered(content)) == [STICKY]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (REPLY.encode("utf-16"), "UTF-8"),
        (STICKY.encode("utf-16-le"), "UTF-8"),
        (REPLY.encode("cp1252"), "UTF-8"),
        (b"{\\rtf1 def model", "plain text"),
        (f"s\n\nWrite a model.\n{REPLY}".encode(), "holds its prompt"),
        (b" \n", "Waiting"),
    ],
)
def test_what_is_no_reply_is_named(content, message):
    with pytest.raises(CogsmithError, match=f"(?s)(?=.*01-reply.txt)(?=.*{message})"):
        answered(content)


def test_a_reply_never_meets_another_prompt():
    assert answered(b"one") == "one"
    assert answered(b"two", "Write another.") == "two"
