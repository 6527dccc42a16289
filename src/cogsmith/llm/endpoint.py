"""Any OpenAI-compatible server. The `openai` client retries, and honours `Retry-After`."""

import math
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import cached_property
from typing import Any

import openai

from cogsmith.console import say
from cogsmith.llm.interface import LLMSettings, LLMUnavailable, Reply, Request

_DEFAULT_CONTEXT = 32_768
_BYTES_PER_TOKEN = 2  # cautious, as prompts hold many digits; the server's tokenizer is unknown
_OPTIONAL = ("max_tokens", "max_completion_tokens", "temperature", "seed", "system")


class EndpointLLM:
    def __init__(self, settings: LLMSettings) -> None:
        self.settings = settings
        self._key = os.environ.get(settings.api_key_variable, "").strip()
        self._refused: set[str] = set()

    @cached_property
    def _client(self) -> openai.OpenAI:
        base_url = self.settings.base_url or os.environ.get("OPENAI_BASE_URL")
        if not self._key and not base_url:
            raise LLMUnavailable(
                f"Set {self.settings.api_key_variable} to use OpenAI, or `base_url` (--base-url) "
                "to use another server."
            )
        return openai.OpenAI(
            base_url=base_url,
            api_key=self._key or "none",
            timeout=self.settings.timeout,
            max_retries=self.settings.retries,
        )

    def context(self) -> int:
        return self.settings.context or _DEFAULT_CONTEXT

    def count_tokens(self, text: str) -> int:
        return math.ceil(len(text.encode()) / _BYTES_PER_TOKEN)

    def complete(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        failure = None
        with ThreadPoolExecutor(self.settings.concurrency) as pool:
            asked = {pool.submit(self._ask, request): i for i, request in enumerate(requests)}
            for future in as_completed(asked):
                if future.cancelled():
                    continue
                if error := future.exception():
                    # Replies under way are paid for, so they are still handed over.
                    failure = failure or error
                    for waiting in asked:
                        waiting.cancel()
                else:
                    yield asked[future], future.result()
        if failure:
            raise failure

    def _ask(self, request: Request) -> Reply:
        arguments = self._arguments(request)
        sent = {*arguments, arguments["messages"][0]["role"]}
        try:
            completion = self._client.chat.completions.create(**arguments)
        except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
            complaint = str(error).lower()
            named = [name for name in _OPTIONAL if name in sent and name in complaint]
            if not named or "context" in complaint:
                raise self._unavailable(error) from None
            if named[0] not in self._refused:
                self._refused.add(named[0])
                say(f"{self.settings.model} refuses `{named[0]}`, so it is asked without it.")
            return self._ask(request)
        except (openai.OpenAIError, ValueError) as error:
            raise self._unavailable(error) from None
        if not getattr(completion, "choices", None):
            raise self._unavailable(ValueError("the answer is not a chat completion"))
        choice, usage = completion.choices[0], completion.usage
        text, extra = choice.message.content or "", choice.message.model_extra or {}
        reasoning = str(extra.get("reasoning_content") or extra.get("reasoning") or "")
        return Reply(
            self._without_key(text),
            getattr(usage, "prompt_tokens", 0)
            or self.count_tokens(request.system + request.prompt),
            getattr(usage, "completion_tokens", 0) or self.count_tokens(text + reasoning),
            truncated=choice.finish_reason == "length",
            reasoning=self._without_key(reasoning),
        )

    def _arguments(self, request: Request) -> dict[str, Any]:
        prompt = request.prompt
        if request.prefill:  # few servers can continue a reply, so it is asked for in words
            prompt += f"\n\nBegin your answer like this:\n{request.prefill}"
        messages = [
            {"role": "system", "content": request.system},
            {"role": "user", "content": prompt},
        ]
        if "system" in self._refused:
            messages = [{"role": "user", "content": f"{request.system}\n\n{prompt}"}]
        limit = "max_completion_tokens" if "max_tokens" in self._refused else "max_tokens"
        arguments = {
            "model": self.settings.model,
            "messages": messages,
            "temperature": self.settings.temperature,
            "seed": request.seed % 2**31,
            limit: self.settings.max_tokens,
        }
        return {name: value for name, value in arguments.items() if name not in self._refused}

    def _unavailable(self, error: Exception) -> LLMUnavailable:
        return LLMUnavailable(
            f"The endpoint failed for {self.settings.model}: {type(error).__name__}: "
            f"{self._without_key(str(error))[:400]}\nCheck the LLM's `model`, `base_url` and "
            f"`context`, and {self.settings.api_key_variable}. Run again to resume."
        )

    def _without_key(self, text: str) -> str:
        """Servers quote a bad key back. A short one is a placeholder that may be any word."""
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text
