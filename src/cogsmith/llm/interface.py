"""What every back end offers: many independent replies at once."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from cogsmith.errors import CogsmithError
from cogsmith.settings import Settings

Guidance = Literal["continue", "redo_token", "redo_line", "done"]


class LLMUnavailable(CogsmithError):
    """The LLM cannot be loaded or reached. The message says what to set."""


class LLMSettings(Settings):
    backend: Literal["local", "endpoint", "replay", "none"] = "local"  # none: the library alone
    # A Hugging Face name or folder, the endpoint's name for a model, or a search folder to replay.
    model: str = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
    temperature: float = Field(default=0.8, ge=0, le=2)
    max_tokens: PositiveInt = 400  # of one reply
    context: PositiveInt | None = None  # by default a local model's own, or 32,768 at an endpoint
    token_budget: PositiveInt | None = None  # prompt and reply tokens for one whole search
    device_map: str = "auto"  # local
    base_url: str | None = None  # endpoint; by default OPENAI_BASE_URL, or else OpenAI itself
    api_key_variable: str = Field(default="OPENAI_API_KEY", pattern=r"^[A-Z_][A-Z0-9_]*$")
    timeout: PositiveFloat = 600  # endpoint, seconds for one request
    retries: NonNegativeInt = 5  # endpoint
    concurrency: PositiveInt = 4  # endpoint

    @model_validator(mode="before")
    @classmethod
    def _no_llm(cls, values: Any) -> Any:
        """Either key can say that there is none, and then the others mean nothing."""
        if isinstance(values, dict):
            is_local = values.get("backend", "local") == "local"
            is_named = is_local and str(values.get("model")).lower() == "none" and "model" in values
            if is_named or values.get("backend") == "none":
                return {"backend": "none", "model": "none"}
        return values


@dataclass(frozen=True)
class Request:
    system: str
    prompt: str
    seed: int
    prefill: str = ""  # how the reply should begin
    # Judges the reply so far after each token. Only a local model can follow it.
    guide: Callable[[str], Guidance] | None = field(default=None, compare=False)
    rules: str = ""  # whatever the guide judges by that the prompt and the prefill do not show


@dataclass(frozen=True)
class Reply:
    text: str  # the whole reply, with its prefill if that was used
    prompt_tokens: int
    reply_tokens: int
    truncated: bool = False
    reasoning: str = ""


class LLM(Protocol):
    def context(self) -> int:
        """The most tokens that a prompt and its reply may take together."""

    def count_tokens(self, text: str) -> int: ...

    def complete(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        """Yields each reply with its request's index as soon as it is whole."""
