"""The GeCCo loop: ask, fit, feed back. It is handed its LLM, its evaluator and its feedback.

Given the same replies and fits it takes the same steps, so resuming is simply running it again.
"""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from cogsmith.console import progress, say
from cogsmith.errors import CogsmithError
from cogsmith.executor import parallel_map
from cogsmith.inference.fits import Fit, Metric
from cogsmith.llm.interface import LLM, LLMSettings, Reply, Request
from cogsmith.models import contract
from cogsmith.models.contract import Model, ModelError
from cogsmith.search.proposers.brief import Brief
from cogsmith.search.proposers.prompt import fit_opening, score_feedback
from cogsmith.search.proposers.protocols import Ask, Round, plan_asks
from cogsmith.search.record import Candidate, Search
from cogsmith.search.settings import Protocol, SearchSettings
from cogsmith.storage import seed_from

Evaluate = Callable[[Model], Fit]  # raises ModelError
Feedback = Callable[[Fit, Sequence[tuple[str, ...]], Metric], str]

# Kept free in the context for the feedback: the best model, and the list of what was tried.
_MAX_MODEL_TOKENS, _TRIED_TOKENS = 2000, 600
_MAX_SETS_LISTED = 30
_ITERATIONS_PER_NAME = 2  # a small model would otherwise declare its favourite for ever


class _BudgetSpent(Exception):
    pass


def run_search(
    brief: Brief,
    llm: LLM,
    evaluate: Evaluate,
    settings: SearchSettings,
    llm_settings: LLMSettings,
    workers: int | None = None,
    feedback: Feedback = score_feedback,
) -> Search:
    local = llm_settings.backend == "local"
    protocol: Protocol = "edit" if local else "function"
    protocol = protocol if settings.protocol == "auto" else settings.protocol
    if protocol == "edit" and llm_settings.backend == "endpoint":
        raise CogsmithError("The `edit` protocol needs a local LLM. Use `function` or `paper`.")
    brief, system = brief.without(settings.without), settings.system_prompt
    template = evaluate(brief.template)
    reserved = (
        llm_settings.max_tokens + min(llm_settings.max_tokens, _MAX_MODEL_TOKENS) + _TRIED_TOKENS
    )
    opening, cut = fit_opening(brief, system, settings.prompt_trials, llm, reserved)
    notes = [cut] if cut else []
    meter, runs = _Meter(llm, llm_settings), list[_Run]()
    with progress("searching", total=settings.runs * settings.iterations, unit="iteration") as bar:
        try:
            for number in range(1, settings.runs + 1):
                runs.append(run := _Run(number, template, settings, meter, evaluate, workers))
                for iteration in range(1, settings.iterations + 1):
                    parent, text = template, ""
                    if "feedback" not in settings.without:
                        parent = run.best()
                        text = feedback(parent, run.parameter_sets(), settings.metric)
                    source, worn_out = parent.model.source, run.worn_out_names()
                    start = Round(system, opening, text, source, brief.layout, run.seen, worn_out)
                    run.iterate(protocol, start, iteration)
                    bar.set_postfix(best=run.best().mean(settings.metric), refresh=False)
                    bar.update()
        except _BudgetSpent:
            notes.append(
                f"The budget of {llm_settings.token_budget:,} tokens stopped the search in run "
                f"{number}, iteration {iteration}."
            )
    for note in notes:
        say(note)
    return Search(
        llm=llm_settings.model,
        replay=False,
        settings=settings.changed(protocol=protocol),
        template=template,
        candidates=tuple(candidate for run in runs for candidate in run.candidates),
        prompt_tokens=meter.prompt_tokens,
        reply_tokens=meter.reply_tokens,
        notes=tuple(notes),
        times=(*(run.started for run in runs), time.time()),
    )


@dataclass
class _Meter:
    """Counts tokens, and asks only for as many replies as the budget is sure to cover."""

    llm: LLM
    settings: LLMSettings
    prompt_tokens: int = 0
    reply_tokens: int = 0

    def ask(self, requests: list[Request]) -> list[Reply]:
        if self.settings.token_budget and requests:
            left = self.settings.token_budget - self.prompt_tokens - self.reply_tokens
            for index, request in enumerate(requests):
                asked = request.system + request.prompt + request.prefill
                left -= self.llm.count_tokens(asked) + self.settings.max_tokens
                if left < 0:
                    requests = requests[:index]
                    break
            if not requests:
                raise _BudgetSpent
        replies = [reply for _, reply in sorted(self.llm.complete(requests), key=lambda x: x[0])]
        self.prompt_tokens += sum(reply.prompt_tokens for reply in replies)
        self.reply_tokens += sum(reply.reply_tokens for reply in replies)
        return replies


@dataclass
class _Run:
    number: int
    template: Fit
    settings: SearchSettings
    meter: _Meter
    evaluate: Evaluate
    workers: int | None
    candidates: list[Candidate] = field(default_factory=list)
    seen: dict[str, str] = field(default_factory=dict)  # structure hash to name
    started: float = field(default_factory=time.time)

    def __post_init__(self) -> None:
        self.seen[contract.structure_hash(self.template.model.source)] = "template"

    def best(self) -> Fit:
        fits = [self.template, *(c.fit for c in self.candidates if c.fit)]
        return min(fits, key=lambda fit: round(fit.mean(self.settings.metric), 3))

    def parameter_sets(self) -> list[tuple[str, ...]]:
        sets = [tuple(contract.bounds_of(c.source)) for c in self.candidates if c.fit]
        return list(dict.fromkeys(sets))[-_MAX_SETS_LISTED:]

    def worn_out_names(self) -> set[str]:
        """Parameters that were fitted in several iterations, and are not in the best model."""
        fitted = [c for c in self.candidates if c.fit]
        uses = {(name, c.iteration) for c in fitted for name in contract.bounds_of(c.source)}
        counts = Counter(name for name, _ in uses)
        kept = contract.bounds_of(self.best().model.source)
        return {name for name, n in counts.items() if n >= _ITERATIONS_PER_NAME} - set(kept)

    def iterate(self, protocol: Protocol, start: Round, iteration: int) -> None:
        first = len(self.candidates)
        for attempt in range(1 + self.settings.reruns):
            seed = seed_from(self.settings.seed, self.number, iteration, attempt)
            asks = plan_asks(protocol, start, self.settings.candidates, seed, self.meter.ask)
            originals: list[str | None] = [None] * len(asks)
            for _ in range(1 + self.settings.repairs):
                failed = [
                    (ask, c)
                    for ask, c in self._try(asks, originals, iteration)
                    if c.failure and c.source
                ]
                if not failed:
                    break
                asks = [
                    a.repair(c.source, str(c.error), seed_from(seed, c.name)) for a, c in failed
                ]
                originals = [candidate.name for _, candidate in failed]
            if any(candidate.fit for candidate in self.candidates[first:]):
                return

    def _try(
        self, asks: Sequence[Ask], originals: Sequence[str | None], iteration: int
    ) -> list[tuple[Ask, Candidate]]:
        askers, proposed = [], list[Candidate]()
        replies = self.meter.ask([ask.request for ask in asks])
        for ask, original, reply in zip(asks, originals, replies, strict=False):
            sources = ask.read(reply.text)[: 1 if original else None]
            for source in sources or [""]:
                name = f"run{self.number}_model{len(self.candidates) + len(proposed) + 1}"
                candidate = Candidate(name, self.number, iteration, source, repair_of=original)
                # The last function of a reply that was cut off may parse and yet be incomplete.
                if reply.truncated and source == (sources or [""])[-1]:
                    error = "the reply was cut off at the token limit; write shorter code"
                    candidate = replace(candidate, failure="truncated", error=error)
                elif not source:
                    candidate = replace(candidate, failure="empty", error="the reply has no model")
                askers.append(ask)
                proposed.append(self._marked_if_duplicate(candidate))
        fitted = list(parallel_map(self._fitted, proposed, self.workers))
        failed = {c.name: c for c in [*self.candidates, *fitted] if c.failure}
        for candidate in fitted:
            if twin := failed.get(candidate.duplicate_of or ""):
                candidate = replace(candidate, failure=twin.failure, error=twin.error)
            self.candidates.append(candidate)
        return list(zip(askers, self.candidates[len(self.candidates) - len(fitted) :], strict=True))

    def _marked_if_duplicate(self, candidate: Candidate) -> Candidate:
        if candidate.failure:
            return candidate
        try:
            first = self.seen.setdefault(contract.structure_hash(candidate.source), candidate.name)
        except ModelError as error:
            return replace(candidate, failure=error.kind, error=error.reason)
        return candidate if first == candidate.name else replace(candidate, duplicate_of=first)

    def _fitted(self, candidate: Candidate) -> Candidate:
        if candidate.failure or candidate.duplicate_of:
            return candidate
        try:
            return replace(candidate, fit=self.evaluate(Model(candidate.name, candidate.source)))
        except ModelError as error:
            return replace(candidate, failure=error.kind, error=error.reason)
