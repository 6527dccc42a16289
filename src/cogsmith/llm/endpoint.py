"""Any OpenAI-compatible server. The `openai` client retries, and honours `Retry-After`."""

import asyncio
import json
import os
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

import httpx2
import openai

from cogsmith.console import say
from cogsmith.llm.completions import Completion
from cogsmith.llm.dialect import LONGER_CONTEXT, Dialect, advice_on, spent_limit_on_reasoning
from cogsmith.llm.interface import (
    REMOTE_CONTEXT,
    SHORTEST_LIMIT,
    LLMSettings,
    LLMUnavailable,
    Reply,
    Request,
    estimate_tokens,
)

# Where each provider's own tools look for the key.
_KEY_VARIABLES = {
    "api.anthropic.com": "ANTHROPIC_API_KEY",
    "api.mistral.ai": "MISTRAL_API_KEY",
    "generativelanguage.googleapis.com": "GEMINI_API_KEY",
    "openrouter.ai": "OPENROUTER_API_KEY",
}
_MAX_ANSWER_BYTES = 16_000_000
_LONGEST_PAUSE = 8  # seconds
_GREETING = Request("Be brief.", "Say OK.", 0)
_PADDING = " Then say OK." * 40
_MOST_BYTES_PER_TOKEN = 5  # real prompts have about 3
_LEAST_CONTEXT = 256


class _Failed(Exception):
    """Of one request. Others may yet be answered."""


class _Rejected(_Failed):
    """The server will not take the request as it is."""


class EndpointLLM:
    def __init__(self, settings: LLMSettings) -> None:
        self.settings = settings
        self._key_variable = key_variable(settings)
        self._key = os.environ.get(self._key_variable, "").strip()
        self._dialect = Dialect(settings.reply_limit(self.context()))
        self._told: set[str] = set()

    def context(self) -> int:
        return self.settings.context or REMOTE_CONTEXT

    def count_tokens(self, text: str) -> int:
        return estimate_tokens(text)

    def complete(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        """A request that fails is a reply with an error, as long as the server answers others."""
        if not (self._key or self.settings.base_url or os.environ.get("OPENAI_BASE_URL")):
            raise LLMUnavailable(
                f"Set {self._key_variable} to use OpenAI, or `base_url` (--base-url) to use "
                "another server."
            )
        failures: dict[int, str] = {}
        fatal = None
        with ThreadPoolExecutor(self.settings.concurrency) as pool:
            asked = {pool.submit(self._ask, request): i for i, request in enumerate(requests)}
            try:
                for future in as_completed(asked):
                    if future.cancelled():
                        continue
                    if isinstance(error := future.exception(), _Failed):
                        failures[asked[future]] = self._without_key(str(error))[:400]
                    elif error:
                        # Replies under way are paid for, so they are still handed over.
                        fatal = fatal or error
                        for waiting in asked:
                            waiting.cancel()
                    else:
                        yield asked[future], future.result()
            finally:
                for waiting in asked:  # after Ctrl-C, nobody would keep their replies
                    waiting.cancel()
            if fatal:
                raise fatal
            is_in_doubt = failures and len(failures) == len(requests)
            if is_in_doubt and pool.submit(self._ask, _GREETING).exception():
                raise self._unavailable(failures[0], advice_on(failures[0]))
        for index, cause in failures.items():
            yield index, Reply("", 0, 0, error=cause, sent={"server": self.settings.server})

    def _ask(self, request: Request) -> Reply:
        """In a thread of its own, as a notebook already has an event loop."""
        return asyncio.run(self._ask_in_time(request))

    async def _ask_in_time(self, request: Request) -> Reply:
        settings = self.settings
        client = openai.AsyncOpenAI(
            base_url=settings.address,
            api_key=self._key or "none",
            timeout=None,  # the client's own is for each read, which a dripping reply never passes
            max_retries=settings.retries,
            http_client=openai.DefaultAsyncHttpx2Client(event_hooks={"response": [_state_wait]}),
        )
        try:
            async with client, asyncio.timeout(settings.timeout):
                return await self._converse(client, request)
        except TimeoutError:
            raise _Failed(f"Timeout: no whole reply in {settings.timeout:g} s") from None

    async def _converse(self, client: openai.AsyncOpenAI, request: Request) -> Reply:
        dialect = self._dialect
        prompt = request.system + request.prompt_with_prefill
        while True:
            body = dialect.body(self.settings, request)
            sent = {name: value for name, value in body.items() if name != "messages"}
            sent |= {"server": self.settings.server, "refused": list(dialect.refused)}
            try:
                completion = await self._answered(client, body)
                break
            except _Rejected as complaint:
                if spent_limit_on_reasoning(str(complaint)):
                    return Reply("", estimate_tokens(prompt), dialect.limit, True, sent=sent)
                if not (adapted := dialect.after(str(complaint))):
                    raise
                dialect = adapted
        self._adopt(dialect)
        if _may_be_cut(prompt, completion.counted_prompt):
            await self._require_whole_prompt(client, request, completion.counted_prompt)
        reply = completion.reply(prompt, sent)
        return replace(
            reply, text=self._without_key(reply.text), reasoning=self._without_key(reply.reasoning)
        )

    def _adopt(self, dialect: Dialect) -> None:
        """Only one that has worked, so that an odd request does not change the others."""
        self._dialect = dialect
        for what in set(dialect.refused) - self._told:
            self._told.add(what)
            say(f"{self.settings.model} refuses {what}, so it is asked without that.")

    async def _require_whole_prompt(
        self, client: openai.AsyncOpenAI, request: Request, n_counted: int
    ) -> None:
        """A server that cuts prompts counts no more tokens in a longer one."""
        longer = replace(request, prompt=request.prompt + _PADDING)
        body = replace(self._dialect, limit=SHORTEST_LIMIT).body(self.settings, longer)
        try:
            is_cut = (await self._answered(client, body)).counted_prompt == n_counted
        except _Failed:
            return
        if is_cut:
            cause = f"it read only {n_counted:,} tokens of the prompt, and dropped the rest"
            raise self._unavailable(cause, LONGER_CONTEXT)

    async def _answered(self, client: openai.AsyncOpenAI, body: dict[str, Any]) -> Completion:
        """The client retries by the HTTP status. An error can also come with 200."""
        for attempt in range(1 + self.settings.retries):
            if attempt:
                await asyncio.sleep(min(_LONGEST_PAUSE, 2**attempt / 4))
            completion = await self._post(client, body)
            if not completion.failure:
                return completion
            if not (completion.error or completion.choices):
                break  # not a chat server, and it will not become one
        raise _Failed(completion.failure)

    async def _post(self, client: openai.AsyncOpenAI, body: dict[str, Any]) -> Completion:
        answer = bytearray()
        try:
            async with client.chat.completions.with_streaming_response.create(
                model=body["model"], messages=body["messages"], extra_body=body
            ) as response:
                async for chunk in response.iter_bytes():
                    answer += chunk
                    if len(answer) > _MAX_ANSWER_BYTES:
                        raise _Failed(f"the answer is over {_MAX_ANSWER_BYTES:,} bytes long")
        except openai.APIStatusError as error:
            raise self._for_status(error) from None
        except (openai.OpenAIError, ValueError) as error:
            advice = "Check the LLM's `base_url`, and that the server is running."
            raise self._unavailable(f"{type(error).__name__}: {error}", advice) from None
        except httpx2.HTTPError as error:
            return Completion(error=f"the answer broke off ({type(error).__name__})")
        try:
            return Completion.model_validate(json.loads(answer.decode(errors="replace")))
        except (ValueError, RecursionError):
            return Completion()

    def _for_status(self, error: openai.APIStatusError) -> Exception:
        said = error.body.get("message") if isinstance(error.body, dict) else None
        is_wrapped = isinstance(error.body, dict) and "metadata" in error.body  # another's error
        cause = f"HTTP {error.status_code}: {said if said and not is_wrapped else error.body}"
        advice = {
            401: f"Check the key in {self._key_variable}, or set `api_key_variable`.",
            402: "Add credit to the account, or lower the LLM's `max_tokens`.",
            404: "Check the LLM's `model`, and its `base_url`, which usually ends in /v1.",
            429: "Lower the LLM's `concurrency`, raise its `retries`, or check your quota.",
            503: "The server is down or busy.",
        }.get(error.status_code)
        if advice:
            return self._unavailable(cause, advice)
        return _Rejected(cause) if error.status_code in (400, 422) else _Failed(cause)

    def _unavailable(self, cause: str, advice: str) -> LLMUnavailable:
        return LLMUnavailable(
            f"{self.settings.server} failed for {self.settings.model}: "
            f"{self._without_key(cause)[:400]}\n{advice} Run again to resume."
        )

    def _without_key(self, text: str) -> str:
        """Servers quote a bad key back. A short one is a placeholder that may be any word."""
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text


def key_variable(settings: LLMSettings) -> str:
    """The provider's usual one, unless another is named or it is only OpenAI's that is set."""
    usual = _KEY_VARIABLES.get(urlsplit(settings.server or "").hostname or "")
    named = settings.api_key_variable
    if usual and named == "OPENAI_API_KEY" and (usual in os.environ or named not in os.environ):
        return usual
    return named


async def _state_wait(response: httpx2.Response) -> None:
    """Gemini says how long to wait in the body. The client looks for that in a header."""
    if response.status_code not in (429, 503):
        return
    if delay := re.search(rb'"retryDelay":\s*"([0-9.]+)s"', await response.aread()):
        response.headers.setdefault("Retry-After", delay[1].decode())


def _may_be_cut(prompt: str, n_counted: int) -> bool:
    """Ollama keeps as much as fills its context, or half of that, and says nothing."""
    is_round = (n_counted + 8) % 1024 <= 16
    is_few = len(prompt.encode(errors="replace")) > _MOST_BYTES_PER_TOKEN * n_counted
    return n_counted >= _LEAST_CONTEXT and (is_round or is_few)
