"""Counts a search's tokens and keeps it within its budget. A search whose requests all fail is
stopped, with the setting that would mend them."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from cogsmith.llm.dialect import LONGER_CONTEXT, advice_on
from cogsmith.llm.interface import LLM, LLMSettings, LLMUnavailable, Reply, Request
from cogsmith.search.record import Candidate


class BudgetSpent(Exception):
    pass


@dataclass
class Meter:
    llm: LLM
    settings: LLMSettings
    replies: list[Reply] = field(default_factory=list)
    aside: list[Reply] = field(default_factory=list)  # to requests that ask for no model
    on_reply: Callable[[], None] = lambda: None
    has_valid_model: bool = False  # among all the replies so far

    @cached_property
    def limit(self) -> int:
        """Of one reply's tokens."""
        return self.settings.reply_limit(self.llm.context())

    @property
    def prompt_tokens(self) -> int:
        return sum(reply.prompt_tokens for reply in [*self.aside, *self.replies])

    @property
    def reply_tokens(self) -> int:
        return sum(reply.reply_tokens for reply in [*self.aside, *self.replies])

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.reply_tokens

    def ask(self, requests: list[Request], is_aside: bool = False) -> list[Reply]:
        """Replies to the first ones, or all. Most are far under their limit, which leaves room."""
        answered: list[Reply] = []
        while affordable := self._affordable(requests[len(answered) :]):
            new = {}
            for index, reply in self.llm.complete(affordable):
                new[index] = reply
                (self.aside if is_aside else self.replies).append(reply)
                self.on_reply()
            answered += [new[index] for index in sorted(new)]
            if len(new) < len(affordable):  # a replay, where the recorded budget ended
                break
        if requests and not answered:
            raise BudgetSpent
        return answered

    def notes(self) -> list[str]:
        """Where the requests were not what the settings ask for, or got no reply."""
        refused = sorted({what for x in self.replies for what in x.sent.get("refused", ())})
        notes = [f"The server refused {what}, so it was asked without that." for what in refused]
        if errors := sorted(reply.error for reply in self.replies if reply.error):
            notes.append(
                f"{len(errors)} of {len(self.replies)} requests failed, such as with: {errors[0]}."
            )
        if errors := sorted(reply.error for reply in self.aside if reply.error):
            notes.append(f"A request for ideas failed: {errors[0]}.")
        if n_cut := sum(x.truncated for x in self.replies if "server" in x.sent):
            notes.append(f"{n_cut} of {len(self.replies)} replies were cut off; see `max_tokens`.")
        return notes

    def _affordable(self, requests: Sequence[Request]) -> Sequence[Request]:
        """As many as the budget is sure to cover."""
        if not self.settings.token_budget:
            return requests
        left = self.settings.token_budget - self.tokens
        for index, request in enumerate(requests):
            left -= self.llm.count_tokens(request.system + request.prompt + request.prefill)
            left -= self.limit
            if left < 0:
                return requests[:index]
        return requests


_ENOUGH = 3  # failures. Fewer may be bad luck
_NO_MODEL = {"truncated", "empty", "no_reply"}


def stop_if_unanswered(replies: Sequence[Reply], meter: Meter) -> None:
    """At any point of a search. These are not cached, so it can go on once the cause is mended."""
    is_live = meter.settings.backend != "replay"
    if is_live and len(replies) >= _ENOUGH and all(reply.error for reply in replies):
        error = replies[0].error
        raise LLMUnavailable(
            f"The search has stopped, as all {len(replies)} requests of a round to "
            f"{meter.settings.model} failed: {error}.\n{advice_on(error)} Run again to resume."
        )


def stop_if_hopeless(written: Sequence[Candidate], meter: Meter, is_round_over: bool) -> None:
    """Until the first valid model. Code that fails gets its repairs and reruns first."""
    meter.has_valid_model |= any(not candidate.failure for candidate in written)
    settings = meter.settings
    if meter.has_valid_model or len(meter.replies) < _ENOUGH or not (written and settings.give_up):
        return
    kinds = {candidate.failure for candidate in written}
    # A small local model may simply need more tries, and they cost nothing but time.
    if (settings.backend == "local" and kinds == {"truncated"}) or (
        settings.backend == "endpoint" and (is_round_over or kinds <= _NO_MODEL)
    ):
        raise LLMUnavailable(
            f"The search has stopped, as none of the first {len(meter.replies)} replies of "
            f"{settings.model} held a valid model ({meter.tokens:,} tokens spent). "
            f"{diagnosis(written, meter)}\nTo go on regardless, set the LLM's `give_up` to false."
        )


def diagnosis(failed: Sequence[Candidate], meter: Meter) -> str:
    """Of the commonest failure."""
    [(kind, _)] = Counter(candidate.failure for candidate in failed).most_common(1)
    error = next(str(candidate.error) for candidate in failed if candidate.failure == kind)
    if kind == "truncated":
        cut = [reply for reply in meter.replies if reply.truncated]
        return why_cut_off(min(cut, key=lambda x: (x.reply_tokens, x.text)), meter.limit)
    if kind == "no_reply":
        return f"The commonest failure: {error}. {advice_on(error)}"
    if kind == "timeout":
        return f"The commonest failure: {error}. Raise `fitting.seconds`."
    if kind == "empty":
        # Not the first: fresh replies arrive in another order than cached ones.
        example = min((x.text for x in meter.replies if x.text.strip()), default="")
        error = f"a reply without a function, such as {example[:150]!r}" if example else "no text"
    return f"The commonest failure: {error}. Set the LLM's `model` to one that writes better code."


def why_cut_off(reply: Reply, limit: int) -> str:
    limit = reply.sent.get("max_tokens") or reply.sent.get("max_completion_tokens") or limit
    how = "while reasoning " if not reply.text.strip() else ""
    advice = (
        f"Replies were cut off {how}at the limit of {limit:,} tokens. Raise the LLM's "
        "`max_tokens`, or remove it for a limit that suits the back end."
    )
    if reply.reply_tokens < 0.9 * limit:
        advice += f" One ended after {reply.reply_tokens:,}, as if the context were full. "
        advice += LONGER_CONTEXT
    return advice
