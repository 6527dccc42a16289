"""One small request to an LLM, and what a search with it would cost."""

import time
from dataclasses import dataclass

from cogsmith.errors import CogsmithError
from cogsmith.llm.dialect import advice_on
from cogsmith.llm.interface import LLM, LLMSettings, Reply, estimate_tokens
from cogsmith.llm.recorder import open_llm
from cogsmith.search.proposers.ideas import requests_for_ideas
from cogsmith.search.proposers.llm import opening_for, reserved_tokens
from cogsmith.search.proposers.meter import Meter, why_cut_off
from cogsmith.search.proposers.protocols import NEW_PARAMETERS, function_request
from cogsmith.search.proposers.replies import models_in
from cogsmith.search.run import suited
from cogsmith.search.settings import SearchSettings
from cogsmith.search.subject import Subject

_PROMPT = (
    "Write a Python function `model(task, bias=(0, 1))`. In each pass of "
    "`while task.next_trial():`, it calls `task.choose((bias, 1 - bias))`. Give the code alone."
)
# Tokens, as seen on the built-in tasks.
_USUAL_OPENING = 1500
_USUAL_FEEDBACK = {"jobs": 1800, "function": 400, "paper": 400, "edit": 400}
_USUAL_FUNCTION = 400
_USUAL_EDIT = 30
_MARKUP = 20  # that a server counts around a reply


@dataclass(frozen=True)
class Cost:
    """Of one search. The most has every repair and rerun, and every reply at its limit."""

    task: str
    requests: int
    prompt_tokens: int
    reply_tokens: int
    most_requests: int
    most_tokens: int


@dataclass(frozen=True)
class LLMCheck:
    model: str
    works: bool
    refused: tuple[str, ...]
    findings: tuple[str, ...]
    cost: Cost

    def __str__(self) -> str:
        cost = self.cost
        estimate = (
            f"A search on {cost.task}: {cost.requests:,} requests, with about "
            f"{cost.prompt_tokens:,} prompt and {cost.reply_tokens:,} reply tokens. With every "
            f"repair and rerun, and each reply at its limit: {cost.most_requests:,} requests "
            f"and {cost.most_tokens:,} tokens."
        )
        verdict = "works" if self.works else "does not work yet"
        return "\n- ".join([f"{self.model} {verdict}.", *self.findings, estimate])


def check(
    llm_settings: LLMSettings, settings: SearchSettings, subject: Subject | None, name: str
) -> LLMCheck:
    """The cache takes no part. A subject of None stands for a usual task."""
    if llm_settings.backend in ("none", "replay"):
        raise CogsmithError(f"The back end `{llm_settings.backend}` has no LLM to check.")
    settings, llm_settings = suited(settings, llm_settings)
    llm = open_llm(llm_settings, "check")
    meter = Meter(llm, llm_settings)
    findings = [*_about(llm, llm_settings), f"A search uses the `{settings.protocol}` protocol."]
    reply = Reply("", 0, 0)
    fault = None
    if llm_settings.backend != "file":
        llm.count_tokens("")  # a local model loads before the clock starts
        start = time.perf_counter()
        [(_, reply)] = llm.complete([function_request(settings.system_prompt, _PROMPT, 0)])
        fault = _fault(reply, meter.limit, settings)
        findings += _about_reply(reply, time.perf_counter() - start, fault, llm_settings)
    n_reasoning = max(0, reply.reply_tokens - estimate_tokens(reply.text) - _MARKUP)
    cost = _cost(name, subject, settings, meter, n_reasoning)
    if n_reasoning:
        findings.append("It reasons, and may spend many times more on a real prompt than on this.")
    if budget := llm_settings.token_budget:
        findings.append(f"`token_budget` stops each search at {budget:,} tokens.")
    refused = tuple(reply.sent.get("refused", ()))
    return LLMCheck(llm_settings.label, not fault, refused, tuple(findings), cost)


def _about(llm: LLM, settings: LLMSettings) -> list[str]:
    limits = f"A reply may take {settings.reply_limit(llm.context()):,} tokens"
    if settings.backend == "file":
        return [f"Its prompts go to {settings.folder}/, so there is nothing to ask."]
    if settings.backend == "endpoint":
        return [
            f"Server: {settings.server}.",
            f"{limits}. The `context` is taken to be {llm.context():,}, which a small request "
            "cannot test.",
        ]
    from cogsmith.llm.plan import plan_for

    plan = plan_for(settings)
    memory = f", in about {plan.gigabytes:.1f} GB" if plan.gigabytes else ""
    decoder = "the branching decoder" if plan.branches else "transformers' generation"
    return [
        f"It runs on the {plan.device.type} in {plan.precision}{memory}, with {decoder}.",
        f"{limits}, in a context of {llm.context():,}.",
    ]


def _fault(reply: Reply, limit: int, settings: SearchSettings) -> str | None:
    if reply.error:
        return f"The request failed: {reply.error}. {advice_on(reply.error)}"
    if settings.protocol == "edit":  # which asks for no whole function
        return None
    if reply.truncated:
        return why_cut_off(reply, limit)
    if not models_in(reply.text):
        return f"The reply holds no function: {reply.text[:150]!r}. Try another `model`."
    if limit < _USUAL_FUNCTION:
        return f"A real model takes more than {limit} tokens. Remove the LLM's `max_tokens`."
    return None


def _about_reply(
    reply: Reply, seconds: float, fault: str | None, settings: LLMSettings
) -> list[str]:
    sent = reply.sent
    counted = "estimated here" if sent.get("tokens_are_estimated") else "counted"
    findings = [
        f"{sent.get('answered_by', 'It')} answered in {seconds:.1f} s, with "
        f"{reply.prompt_tokens:,} prompt and {reply.reply_tokens:,} reply tokens, {counted}."
    ]
    if settings.backend == "endpoint":
        names = ("temperature", "seed", "max_tokens", "max_completion_tokens", *settings.options)
        accepted = [f"`{name}`" for name in names if name in sent]
        findings.append(f"Accepted: {', '.join(accepted) or 'none of the settings'}.")
        findings.append(
            f"Refused, and left out: {', '.join(sent.get('refused', ())) or 'nothing'}."
        )
    return [*([] if reply.error else findings), *([fault] if fault else [])]


def _cost(
    name: str, subject: Subject | None, settings: SearchSettings, meter: Meter, n_reasoning: int
) -> Cost:
    opening = _USUAL_OPENING
    if subject:
        opening = meter.llm.count_tokens(opening_for(subject, settings, meter)[0])
    n_arms = 2 if settings.library and settings.llm_alone else 1
    n_rounds = n_arms * settings.runs * settings.iterations
    n_proposals = n_rounds * settings.candidates
    requests = {"paper": n_rounds, "edit": n_proposals + n_rounds * NEW_PARAMETERS}.get(
        settings.protocol, n_proposals
    )
    most_requests = (requests + n_proposals * settings.repairs) * (1 + settings.reruns)
    n_for_ideas = requests_for_ideas(settings)
    requests, most_requests = requests + n_for_ideas, most_requests + n_for_ideas
    written = n_proposals * (_USUAL_EDIT if settings.protocol == "edit" else _USUAL_FUNCTION)
    most_tokens = most_requests * (opening + reserved_tokens(settings, meter.limit))
    return Cost(
        name,
        requests,
        round(requests * (opening + _USUAL_FEEDBACK[settings.protocol]), -2),
        round(written + requests * n_reasoning, -2),
        most_requests,
        round(most_tokens, -2),
    )
