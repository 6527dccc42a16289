"""What every back end offers: many independent replies at once."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol
from urllib.parse import urlsplit

from pydantic import (
    Field,
    JsonValue,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from cogsmith.errors import CogsmithError
from cogsmith.settings import Settings

Guidance = Literal["continue", "redo_token", "redo_line", "done"]
Precision = Literal["auto", "float32", "bfloat16", "float16"]

SHORTEST_LIMIT = 400  # tokens of a reply: ample for an edit, and barely enough for a function
REMOTE_CONTEXT = 32_768  # assumed where the model cannot be asked
MAX_REPLY_CHARACTERS = 200_000
_LONGEST_REMOTE_LIMIT = 16_384
_LONGEST_LOCAL_LIMIT = 4096  # a laptop would spend hours on a reply that never ends
_BYTES_PER_TOKEN = 2  # cautious, as prompts hold many digits
_OPENAI = "https://api.openai.com/v1"
# How a request travels does not change its reply. The address counts as `server`.
_TRANSPORT = {
    *("timeout", "retries", "concurrency", "api_key_variable", "base_url"),
    *("device_map", "precision", "folder", "give_up"),
}
_NOT_OPTIONS = {"model", "messages", "stream", "n", "max_tokens", "max_completion_tokens"}


class LLMUnavailable(CogsmithError):
    """The LLM cannot be loaded, reached or used. The message says what to set."""


class LLMSettings(Settings):
    # By default endpoint if there is a `base_url`. With none, the library searches alone.
    backend: Literal["local", "endpoint", "file", "replay", "none"] = "local"
    # A Hugging Face name or folder, the endpoint's name for a model, whoever answers the files,
    # or a search folder to replay.
    model: str = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
    temperature: float = Field(default=0.8, ge=0, le=2)
    max_tokens: PositiveInt | None = None  # of one reply; by default as in `reply_limit`
    context: PositiveInt | None = None  # by default a local model's own, or else 32,768
    token_budget: PositiveInt | None = None  # prompt and reply tokens for one whole search
    give_up: bool = True  # on a search whose first round wholly fails
    device_map: str = "auto"  # local
    precision: Precision = "auto"  # local
    base_url: str | None = None  # endpoint; by default OPENAI_BASE_URL, or else OpenAI itself
    api_key_variable: str = Field(default="OPENAI_API_KEY", pattern=r"^[A-Z_][A-Z0-9_]*$")
    options: dict[str, JsonValue] = {}  # endpoint; more fields of each request
    timeout: PositiveFloat = 600  # endpoint; seconds for one request, its retries included
    retries: NonNegativeInt = 5  # endpoint
    concurrency: PositiveInt = 4  # endpoint
    folder: str = "prompts"  # file

    @model_validator(mode="before")
    @classmethod
    def _implied(cls, values: Any) -> Any:
        """Either key can say that there is no LLM, and then the others mean nothing."""
        if not isinstance(values, dict):
            return values
        backend = values.get("backend", "endpoint" if values.get("base_url") else "local")
        is_named_none = "model" in values and str(values["model"]).lower() == "none"
        if backend == "none" or (is_named_none and values.get("backend", "local") == "local"):
            return {"backend": "none", "model": "none"}
        unnamed = {"model": "an unnamed LLM"} if backend == "file" else {}
        return {**unnamed, **values, "backend": backend}

    @field_validator("options")
    @classmethod
    def _only_extras(cls, options: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if taken := _NOT_OPTIONS & set(options):
            raise ValueError(f"cogsmith sets `{min(taken)}` itself")
        return options

    @property
    def address(self) -> str:
        return (self.base_url or os.environ.get("OPENAI_BASE_URL") or _OPENAI).strip()

    @property
    def server(self) -> str | None:
        """The endpoint's address, without any password or query, which may hold a key."""
        if self.backend != "endpoint":
            return None
        try:
            url = urlsplit(self.address)
            is_valid = url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0
        except ValueError:
            is_valid = False
        if not is_valid:
            raise LLMUnavailable(
                "The LLM's `base_url` should be a whole address, such as http://localhost:11434/v1."
            )
        return f"{url.scheme}://{url.netloc.rpartition('@')[2].lower()}{url.path.rstrip('/')}"

    @property
    def label(self) -> str:
        return f"{self.model} (through files)" if self.backend == "file" else self.model

    def in_effect(self) -> dict[str, Any]:
        """What decides the replies, but for the server."""
        return self.model_dump(exclude=_TRANSPORT)

    def reply_limit(self, context: int) -> int:
        """Unless it is set: room for reasoning, as far as the context and the budget allow."""
        if self.max_tokens:
            return self.max_tokens
        limits = [_LONGEST_LOCAL_LIMIT if self.backend == "local" else _LONGEST_REMOTE_LIMIT]
        if context < REMOTE_CONTEXT:
            limits.append(context // 5)
        if self.token_budget:
            limits.append(self.token_budget // 8)
        return max(SHORTEST_LIMIT, min(limits))


@dataclass(frozen=True)
class Request:
    system: str
    prompt: str
    seed: int
    prefill: str = ""  # how the reply should begin
    # Judges the reply so far after each token. Only a local model can follow it.
    guide: Callable[[str], Guidance] | None = field(default=None, compare=False)
    rules: str = ""  # whatever the guide judges by that the prompt and the prefill do not show
    needs_prefill: bool = False  # the reply means nothing unless it goes on from the prefill
    certain: str = ""  # what the guide is sure to demand right after the prefill
    # Whether a reply that was cut off at this point has lost nothing that will be read.
    is_whole: Callable[[str], bool] | None = field(default=None, compare=False)

    @property
    def prompt_with_prefill(self) -> str:
        """Few servers can continue a reply, so its beginning is asked for in words."""
        if not self.prefill:
            return self.prompt
        return f"{self.prompt}\n\nBegin your answer like this:\n{self.prefill}"


@dataclass(frozen=True)
class Reply:
    text: str  # the whole reply, with its prefill if that was used
    prompt_tokens: int
    reply_tokens: int
    truncated: bool = False
    reasoning: str = ""
    error: str = ""  # why there is no reply to this request, though others may get one
    # What was really sent, and who answered. The settings may have asked for something else.
    sent: dict[str, Any] = field(default_factory=dict, compare=False)


class LLM(Protocol):
    def context(self) -> int:
        """The most tokens that a prompt and its reply may take together."""

    def count_tokens(self, text: str) -> int: ...

    def complete(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        """Yields each reply with its request's index as soon as it is whole."""


def estimate_tokens(text: str) -> int:
    """For a model whose tokenizer is unknown."""
    return -(-len(text.encode(errors="replace")) // _BYTES_PER_TOKEN)
