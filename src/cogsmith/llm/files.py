"""Prompts and replies as text files, for a chat window or a coding assistant."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from cogsmith.errors import AwaitingReplies, CogsmithError
from cogsmith.llm.interface import (
    MAX_REPLY_CHARACTERS,
    REMOTE_CONTEXT,
    LLMSettings,
    Reply,
    Request,
    estimate_tokens,
)
from cogsmith.storage import fingerprint, study_root, write_text


class FileLLM:
    def __init__(self, settings: LLMSettings, name: str) -> None:
        self.settings = settings
        self.folder = study_root() / settings.folder / name
        self.n_rounds = 0

    def context(self) -> int:
        return self.settings.context or REMOTE_CONTEXT

    def count_tokens(self, text: str) -> int:
        return estimate_tokens(text)

    def complete(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        """A round's folder is named after its prompts, so no reply meets another's prompt."""
        self.n_rounds += 1
        prompts = [f"{x.system}\n\n{x.prompt_with_prefill}\n" for x in requests]
        mark = fingerprint(self.settings.model, prompts, [x.seed for x in requests])[:8]
        folder = self.folder / f"round-{self.n_rounds}-{mark}"
        texts, waiting = [], {}
        for number, prompt in enumerate(prompts, 1):
            prompt_file = folder / f"{number:02}-prompt.txt"
            reply_file = folder / f"{number:02}-reply.txt"
            if not prompt_file.exists():
                write_text(prompt_file, prompt)
            if not reply_file.exists():
                reply_file.touch()
            texts.append(_read_reply(reply_file, prompt))
            if not texts[-1].strip():
                waiting[prompt_file] = reply_file
        if waiting:
            raise AwaitingReplies(
                f"Waiting for {len(waiting)} of {len(prompts)} replies in {folder.absolute()}: "
                f"{', '.join(path.name for path in waiting.values())}.\n"
                "Give each prompt to a new chat, save its reply in the file with the same number, "
                f"and run the same command again.\nThe replies are credited to "
                f"{self.settings.model}; the LLM's `model` (--llm) says who writes them.",
                waiting,
            )
        for index, (prompt, text) in enumerate(zip(prompts, texts, strict=True)):
            sent = {"tokens_are_estimated": True}
            yield index, Reply(text, estimate_tokens(prompt), estimate_tokens(text), sent=sent)


def _read_reply(path: Path, prompt: str) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_REPLY_CHARACTERS + 1)
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text or text.startswith("{\\rtf"):
        raise CogsmithError(f"{path} is not plain text in UTF-8. Save it as that, and run again.")
    if prompt.strip() in text:  # its models would be taken for proposals
        raise CogsmithError(f"{path} holds its prompt. Save the reply alone, and run again.")
    return text
