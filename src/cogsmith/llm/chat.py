"""Puts a request in a local model's own chat format."""

from contextlib import suppress
from typing import Any

from jinja2 import TemplateError

THINKING_OPENS, THINKING_ENDS = "<think>", "</think>"


def chat_text(tokenizer: Any, system: str, prompt: str) -> str:
    """The conversation up to where the answer begins, past any chance to think."""
    text = conversation(tokenizer, system, prompt, enable_thinking=False)
    return f"{text}\n{THINKING_ENDS}\n\n" if opens_thinking(text) else text


def opens_thinking(text: str) -> bool:
    return text.rstrip().endswith(THINKING_OPENS)


def conversation(tokenizer: Any, system: str, prompt: str, **switches: bool) -> str:
    """As the model's makers would have it, so it may think first. A base model gets plain text."""
    marked = [token.content for token in tokenizer.added_tokens_decoder.values() if token.special]
    for special in [*tokenizer.all_special_tokens, *marked]:  # a task's text cannot end its turn
        system, prompt = (text.replace(special, " ".join(special)) for text in (system, prompt))
    if not tokenizer.chat_template:
        return f"{tokenizer.bos_token or ''}{system}\n\n{prompt}\n\n"

    def render(**turns: str) -> str:
        messages = [{"role": role, "content": content} for role, content in turns.items()]
        options = {"add_generation_prompt": True, "tokenize": False, **switches}
        return str(tokenizer.apply_chat_template(messages, **options))

    # Some templates refuse a system message, and some drop it without a word.
    with suppress(TemplateError):
        if system.strip() in (text := render(system=system, user=prompt)):
            return text
    return render(user=f"{system}\n\n{prompt}")
