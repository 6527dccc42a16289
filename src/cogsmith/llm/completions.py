"""Reads a chat completion in each shape that servers give it, and parts off its reasoning."""

import re
from typing import Any

from pydantic import BaseModel, NonNegativeInt

from cogsmith.llm.interface import Reply, estimate_tokens

_CUT_OFF = ("length", "model_length", "max_tokens")
_NAMES = "think|thinking|thought|reasoning"
_OPENS = re.compile(rf"<(?:{_NAMES})>|\[THINK\]")
_ENDS = re.compile(rf"</(?:{_NAMES})>|\[/THINK\]")


class _Message(BaseModel):
    content: str | list[Any] | None = None
    reasoning_content: Any = None
    reasoning: Any = None
    refusal: Any = None


class _Choice(BaseModel):
    message: _Message | None = None  # Gemini gives none if it only thought
    finish_reason: str | None = None
    error: Any = None


class _Usage(BaseModel):
    prompt_tokens: NonNegativeInt | None = None
    completion_tokens: NonNegativeInt | None = None
    total_tokens: NonNegativeInt | None = None


class Completion(BaseModel):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: Any = None  # OpenRouter's, with HTTP 200
    model: Any = None
    provider: Any = None

    @property
    def failure(self) -> str | None:
        choice = self.choices[0] if self.choices else None
        if error := self.error or (choice and choice.error):
            return str(error.get("message", error) if isinstance(error, dict) else error)
        if not choice:
            return "the answer is not a chat completion"
        return "it failed while writing the reply" if choice.finish_reason == "error" else None

    @property
    def counted_prompt(self) -> int:
        """0 if the server does not say."""
        return (self.usage and self.usage.prompt_tokens) or 0

    def reply(self, prompt: str, sent: dict[str, Any]) -> Reply:
        assert self.choices
        choice = self.choices[0]
        message = choice.message or _Message()
        text, reasoning = _text_and_reasoning(message)
        usage = self.usage or _Usage()
        # Gemini leaves its thinking out of `completion_tokens`, though it is paid for.
        n_total, n_prompt = usage.total_tokens or 0, self.counted_prompt
        n_reply = max(usage.completion_tokens or 0, n_total - n_prompt if n_prompt else 0)
        answered = {
            "answered_by": self.model,
            "provider": self.provider,
            "finish_reason": choice.finish_reason,
        }
        is_filtered = "content_filter" in (choice.finish_reason or "")
        declined = message.refusal or ("a content filter stopped it" if is_filtered else None)
        return Reply(
            "" if declined else text,
            n_prompt or estimate_tokens(prompt),
            n_reply or estimate_tokens(text + reasoning),
            truncated=(choice.finish_reason or "").lower() in _CUT_OFF,
            reasoning=reasoning,
            error=f"the model declined: {declined}"[:400] if declined else "",
            sent={
                **sent,
                **{name: str(x)[:200] for name, x in answered.items() if x},
                "tokens_are_estimated": not (n_prompt and n_reply),
            },
        )


def _text_and_reasoning(message: _Message) -> tuple[str, str]:
    thoughts = [str(message.reasoning_content or message.reasoning or "")]
    text = message.content or ""
    if isinstance(text, list):  # Mistral's parts
        parts = [part if isinstance(part, dict) else {"text": part} for part in text]
        text = "".join(str(x.get("text") or "") for x in parts if x.get("type", "text") == "text")
        thoughts += [_words(part["thinking"]) for part in parts if "thinking" in part]
    text, tagged = apart_from_reasoning(text)
    return text, "".join([*thoughts, tagged])


def _words(thinking: Any) -> str:
    if isinstance(thinking, list):
        return "".join(str(x.get("text", "") if isinstance(x, dict) else x) for x in thinking)
    return str(thinking)


def apart_from_reasoning(reply: str) -> tuple[str, str]:
    """The answer, and the reasoning. A prompt may have opened it, and a limit may have cut it."""
    *before, rest = _ENDS.split(reply)
    answer, *unfinished = _OPENS.split(rest)
    return answer, _OPENS.sub("", "".join([*before, *unfinished]))
