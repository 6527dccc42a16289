"""An LLM as a proposer: one round of requests, with repairs."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from cogsmith.executor import parallel_map
from cogsmith.fits.result import Row
from cogsmith.llm.interface import MAX_REPLY_CHARACTERS, Reply
from cogsmith.models import contract
from cogsmith.models.constants import n_chosen_numbers, statements_of
from cogsmith.models.library.composition import SHARED
from cogsmith.search.evaluator import Evaluator, Point
from cogsmith.search.population import Population
from cogsmith.search.proposers import jobs
from cogsmith.search.proposers.meter import Meter, stop_if_hopeless, stop_if_unanswered
from cogsmith.search.proposers.prompt import fit_opening, near_misses
from cogsmith.search.proposers.protocols import Ask, Round, job_asks, plan_asks
from cogsmith.search.proposers.simplifier import pruned
from cogsmith.search.record import Arm, Candidate
from cogsmith.search.settings import Protocol, SearchSettings
from cogsmith.search.subject import Subject
from cogsmith.storage import seed_from

# Kept free in the context for the feedback: the best model, and the list of what was tried.
_MAX_MODEL_TOKENS, _TRIED_TOKENS = 2000, 600
_POPULATION_TOKENS = 4000  # under `jobs`
_MAX_SETS_LISTED = 30
_MAX_MODELS_READ = 20  # from one reply, unless more were asked for
_ITERATIONS_PER_NAME = 2  # a small model would otherwise declare its favourite for ever


def reserved_tokens(settings: SearchSettings, reply_limit: int) -> int:
    """For the feedback and the reply."""
    if settings.protocol == "jobs":
        return reply_limit + _POPULATION_TOKENS
    return reply_limit + min(reply_limit, _MAX_MODEL_TOKENS) + _TRIED_TOKENS


def opening_for(subject: Subject, settings: SearchSettings, meter: Meter) -> tuple[str, str | None]:
    """What every prompt begins with, and a note if the context cut its trials."""
    reserved = reserved_tokens(settings, meter.limit)
    rules = ""
    if settings.protocol == "jobs":
        by_rate = subject.layout.by_rate
        rules = jobs.RULES.format(
            block="problem" if by_rate else "block of trials",
            fitted="all problems at once" if by_rate else "each person",
            max_lines=settings.max_lines,
        )
    system = settings.system_prompt
    text, cut = fit_opening(subject.brief, system, settings.prompt_trials, meter.llm, reserved)
    return "\n\n".join(filter(None, [text, rules])), cut


@dataclass
class LLMProposer:
    """For one run, whose candidates it adds to `population`."""

    subject: Subject
    protocol: Protocol
    opening: str
    meter: Meter
    evaluator: Evaluator
    population: Population
    arm: Arm
    run: int
    screened: Sequence[Row] = ()  # what the library tried

    def iterate(self, iteration: int) -> list[Candidate]:
        """Returns the round's candidates."""
        settings = self.population.settings
        first = len(self.population.candidates)
        start, planned = self._round(iteration)
        for attempt in range(1 + settings.reruns):
            marks = [self.arm] if self.arm != "llm" else []
            seed = seed_from(settings.seed, self.run, iteration, attempt, *marks)
            if self.protocol == "jobs":
                asks = job_asks(start, planned, seed)
            else:
                asks = plan_asks(self.protocol, start, settings.candidates, seed, self.meter.ask)
                asks = [replace(ask, parents=(start.parent_name,)) for ask in asks]
            originals: list[str | None] = [None] * len(asks)
            for _ in range(1 + settings.repairs):
                tried = self._try(asks, originals, iteration)
                stop_if_hopeless(self.population.candidates[first:], self.meter, False)
                if not (failed := [(ask, c) for ask, c in tried if _is_repairable(c)]):
                    break
                asks = [_repair(ask, c, seed_from(seed, c.name)) for ask, c in failed]
                originals = [candidate.name for _, candidate in failed]
            if any(x.fit for x in self.population.candidates[first:]):
                break
        stop_if_hopeless(self.population.candidates[first:], self.meter, True)
        return self.population.candidates[first:]

    def tidied(self, candidate: Candidate) -> Candidate:
        """Pruned, and with its constants counted, if the search seeks the simplest model."""
        if candidate.failure or not self.population.settings.seeks_simplest:
            return candidate
        source, removed = pruned(candidate.source, self.evaluator)
        try:
            n_constants = n_chosen_numbers(source, self.subject.layout, self._given_statements())
        except contract.ModelError:
            return candidate
        inherited = max((self.population.named(x).n_unfitted for x in candidate.parents), default=0)
        return replace(
            candidate, source=source, pruned=removed, n_constants=n_constants, n_unfitted=inherited
        )

    def next_name(self, waiting: int = 0) -> str:
        n_made = sum(x.arm == self.arm and x.proposer == "llm" for x in self.population.candidates)
        return f"{'both' if self.arm == 'both' else 'run'}{self.run}_model{n_made + waiting + 1}"

    def _given_statements(self) -> Collection[str]:
        """The numbers in these are facts of the task or the literature's, but for shared values."""
        given = statements_of(self.population.template.model.source)
        for one in self.population.candidates:
            if one.is_composed:
                lines = [x for x in one.source.splitlines() if not x.endswith(SHARED)]
                given |= statements_of("\n".join(lines))
        return given

    def _round(self, iteration: int) -> tuple[Round, list[jobs.Job]]:
        population = self.population
        settings = population.settings
        sees_feedback = "feedback" not in settings.without
        parent = population.ranked()[0] if sees_feedback else population.named("template")
        assert parent.fit
        text = ""
        misfits = list[str]()
        if sees_feedback and self.protocol == "jobs":
            misfits = self.subject.misfits(parent.fit, self.evaluator.settings)
            text = jobs.describe_population(population, misfits, self.screened)
        elif sees_feedback:
            text = self.subject.feedback(parent.fit, self._parameter_sets(), settings.metric)
        text = "\n\n".join(filter(None, [text, near_misses(parent.left)]))
        start = Round(
            settings.system_prompt,
            self.opening,
            text,
            parent.source,
            self.subject.brief.layout,
            population.seen,
            self._worn_out_names(),
            parent.name,
        )
        return start, jobs.plan_jobs(population, len(misfits), settings.candidates, iteration)

    def _parameter_sets(self) -> list[tuple[str, ...]]:
        """Of the library's, only the best, whose source the feedback then shows."""
        fitted = [x for x in self.population.candidates if x.fit and x.proposer == "llm"]
        leader = [x for x in self.population.ranked()[:1] if x.is_composed]
        sets = [tuple(contract.bounds_of(x.source)) for x in fitted or leader]
        return list(dict.fromkeys(sets))[-_MAX_SETS_LISTED:]

    def _worn_out_names(self) -> set[str]:
        """Parameters that were fitted in several iterations, and are not in the best model."""
        fitted = [x for x in self.population.candidates if x.fit and x.proposer == "llm"]
        uses = {(name, x.iteration) for x in fitted for name in contract.bounds_of(x.source)}
        counts = Counter(name for name, _ in uses)
        kept = contract.bounds_of(self.population.ranked()[0].source)
        return {name for name, n in counts.items() if n >= _ITERATIONS_PER_NAME} - set(kept)

    def _try(
        self, asks: Sequence[Ask], originals: Sequence[str | None], iteration: int
    ) -> list[tuple[Ask, Candidate]]:
        askers = []
        proposed = list[Candidate]()
        replies = self.meter.ask([ask.request for ask in asks])
        stop_if_unanswered(replies, self.meter)
        most = max(_MAX_MODELS_READ, self.population.settings.candidates)
        for ask, original, reply in zip(asks, originals, replies, strict=False):
            fault = _fault(reply)
            sources = [] if fault else ask.read(reply.text)[: 1 if original else most]
            for source in sources or [""]:
                candidate = Candidate(
                    self.next_name(len(proposed)),
                    self.run,
                    iteration,
                    source,
                    repair_of=original,
                    arm=self.arm,
                    parents=ask.parents,
                    job=ask.job or self.protocol,
                )
                if fault:
                    candidate = replace(candidate, failure="no_reply", error=fault)
                # The last function of a reply that was cut off may parse and yet be incomplete.
                elif reply.truncated and source == (sources or [""])[-1]:
                    error = "the reply was cut off at the token limit; write shorter code"
                    candidate = replace(candidate, failure="truncated", error=error)
                elif not source:
                    candidate = replace(candidate, failure="empty", error="the reply has no model")
                askers.append(ask)
                proposed.append(candidate)
        return list(zip(askers, self.evaluate(proposed), strict=True))

    def evaluate(
        self, proposed: Sequence[Candidate], near: Sequence[Point] = ()
    ) -> list[Candidate]:
        population = self.population
        tidied = parallel_map(self.tidied, proposed, self.evaluator.settings.workers)
        checked = [population.checked(candidate) for candidate in tidied]
        return population.add(self.evaluator.fitted(checked, near))


def _fault(reply: Reply) -> str:
    if len(reply.text) > MAX_REPLY_CHARACTERS:
        return f"the reply is over {MAX_REPLY_CHARACTERS:,} characters long"
    return reply.error


def _is_repairable(candidate: Candidate) -> bool:
    """The request for a repair quotes the code."""
    return bool(candidate.failure) and 0 < len(candidate.source) <= contract.MAX_SOURCE_CHARACTERS


def _repair(ask: Ask, failed: Candidate, seed: int) -> Ask:
    repair = ask.repair(failed.source, str(failed.error), seed)
    return replace(repair, job=ask.job, parents=ask.parents)
