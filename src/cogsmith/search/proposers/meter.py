"""Counts a search's tokens, and keeps it within its budget."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from cogsmith.llm.interface import LLM, LLMSettings, Reply, Request


class BudgetSpent(Exception):
    pass


@dataclass
class Meter:
    llm: LLM
    settings: LLMSettings
    replies: list[Reply] = field(default_factory=list)
    on_reply: Callable[[], None] = lambda: None
    has_valid_model: bool = False  # among all the replies so far

    @cached_property
    def limit(self) -> int:
        """Of one reply's tokens."""
        return self.settings.reply_limit(self.llm.context())

    @property
    def prompt_tokens(self) -> int:
        return sum(reply.prompt_tokens for reply in self.replies)

    @property
    def reply_tokens(self) -> int:
        return sum(reply.reply_tokens for reply in self.replies)

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.reply_tokens

    def ask(self, requests: list[Request]) -> list[Reply]:
        """Replies to the first ones, or all. Most are far under their limit, which leaves room."""
        answered: list[Reply] = []
        while affordable := self._affordable(requests[len(answered) :]):
            new = {}
            for index, reply in self.llm.complete(affordable):
                new[index] = reply
                self.replies.append(reply)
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
