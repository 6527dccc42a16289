"""How one server wants to be asked, learnt from its complaints, and advice on the rest."""

import re
from dataclasses import dataclass, replace
from typing import Any

from cogsmith.llm.interface import SHORTEST_LIMIT, LLMSettings, Request

SYSTEM_MESSAGE = "a system message"
LONGER_CONTEXT = (
    "Give the model a longer context (Ollama: OLLAMA_CONTEXT_LENGTH=32768; llama.cpp: -c; vLLM: "
    "--max-model-len), or set the LLM's `context` to what it has."
)
_LIMIT = re.compile(r"max_(?:completion_|output_?)?tokens")
_TOO_LARGE = re.compile(
    r"too (?:large|high|big)|at most|(?:less|greater|larger|more) than|maximum|exceed|range|<|>"
)
_CONTEXT = re.compile(
    r"context.(?:length|size|window)|(?:prompt|input) is too long|max(?:imum)?.model.len"
)


@dataclass(frozen=True)
class Dialect:
    limit: int
    limit_name: str | None = "max_tokens"
    refused: tuple[str, ...] = ()  # as they are told to the user

    def body(self, settings: LLMSettings, request: Request) -> dict[str, Any]:
        turns = {"system": request.system, "user": request.prompt_with_prefill}
        if SYSTEM_MESSAGE in self.refused:
            turns = {"user": "\n\n".join(turns.values())}
        sampling = {"temperature": settings.temperature, "seed": request.seed % 2**31}
        return {
            "model": settings.model,
            "messages": [{"role": role, "content": text} for role, text in turns.items()],
            **{name: x for name, x in sampling.items() if f"`{name}`" not in self.refused},
            **({self.limit_name: self.limit} if self.limit_name else {}),
            **settings.options,
        }

    def after(self, complaint: str) -> "Dialect | None":
        """One that may do better, or None if the complaint is of something else."""
        complaint = complaint.lower()
        names_limit = bool(_LIMIT.search(complaint))
        counts_limit = is_about_context(complaint) and _counts(complaint, self.limit)
        if counts_limit or (names_limit and _TOO_LARGE.search(complaint)):
            return self._with_half_the_limit()
        if is_about_context(complaint):
            return None
        if names_limit and self.limit_name == "max_tokens":
            return replace(self, limit_name="max_completion_tokens")
        if names_limit and self.limit_name:
            return replace(self, limit_name=None, refused=(*self.refused, "a limit on the reply"))
        for pattern, what in (
            (r"\btemperature\b", "`temperature`"),
            (r"\bseed\b", "`seed`"),
            (r"\bsystem\b|developer instruction", SYSTEM_MESSAGE),
        ):
            if what not in self.refused and re.search(pattern, complaint):
                return replace(self, refused=(*self.refused, what))
        return None

    def _with_half_the_limit(self) -> "Dialect | None":
        if not self.limit_name or (half := self.limit // 2) < SHORTEST_LIMIT:
            return None
        others = [x for x in self.refused if not x.startswith("`max_tokens`")]
        return replace(self, limit=half, refused=(*others, f"`max_tokens` of {self.limit:,}"))


def _counts(complaint: str, limit: int) -> bool:
    """Whether it has the reply's limit in it, other than as the length of the context."""
    without_context = re.sub(r"(?:context|model) length (?:of|is) \d+", "", complaint)
    return str(limit) in re.findall(r"\d+", without_context)


def is_about_context(complaint: str) -> bool:
    return bool(_CONTEXT.search(complaint.lower()))


def spent_limit_on_reasoning(complaint: str) -> bool:
    """OpenAI reports this as a bad request."""
    return bool(re.search(r"output limit was reached|higher max_", complaint.lower()))


def advice_on(error: str) -> str:
    if error.startswith("Timeout"):
        return "Raise the LLM's `timeout`, or lower its `concurrency`."
    if is_about_context(error) or "`context`" in error:
        return LONGER_CONTEXT
    return "Check the LLM's `model`, `base_url` and `options`, and its key."
