"""The candidates that a search has so far, and which of them lead."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from cogsmith.fits.result import Fit
from cogsmith.models import contract
from cogsmith.models.contract import ModelError
from cogsmith.search.record import Candidate, as_candidate
from cogsmith.search.settings import SearchSettings

_ALIKE = 0.01  # in every participant's NLL


@dataclass
class Population:
    template: Fit
    settings: SearchSettings
    candidates: list[Candidate] = field(default_factory=list)
    seen: dict[str, str] = field(default_factory=dict)  # structure hash to name

    def __post_init__(self) -> None:
        for candidate in [as_candidate(self.template), *self.candidates]:
            if candidate.fit:
                self.seen.setdefault(contract.structure_hash(candidate.source), candidate.name)

    def score(self, candidate: Candidate) -> float:
        return candidate.score(self.settings.metric)

    def ranked(self) -> list[Candidate]:
        """The distinct models that were fitted, the template among them, from the best down."""
        fitted = [x for x in self.candidates if x.fit and not x.duplicate_of]
        return sorted([as_candidate(self.template), *fitted], key=lambda x: round(self.score(x), 3))

    def candidate(self, name: str) -> Candidate:
        return next(x for x in [as_candidate(self.template), *self.candidates] if x.name == name)

    def named(self, name: str) -> Candidate:
        """The one that was fitted, if this name's is its duplicate."""
        found = self.candidate(name)
        return self.named(found.duplicate_of) if found.duplicate_of and not found.fit else found

    def amend(self, candidate: Candidate, **changes: Any) -> Candidate:
        amended = replace(candidate, **changes)
        self.candidates[self.candidates.index(candidate)] = amended
        return amended

    def checked(self, candidate: Candidate) -> Candidate:
        """Before its fit: marked if it does not parse, or differs from another only in names."""
        if candidate.failure:
            return candidate
        try:
            first = self.seen.setdefault(contract.structure_hash(candidate.source), candidate.name)
        except ModelError as error:
            return replace(candidate, failure=error.kind, error=error.reason)
        return candidate if first == candidate.name else replace(candidate, duplicate_of=first)

    def add(self, fitted: Sequence[Candidate]) -> list[Candidate]:
        """Returns them as they were added."""
        failed = {x.name: x for x in [*self.candidates, *fitted] if x.failure}
        for candidate in fitted:
            if twin := failed.get(candidate.duplicate_of or ""):
                candidate = replace(candidate, failure=twin.failure, error=twin.error)
            elif candidate.fit and self.settings.seeks_simplest:
                candidate = replace(candidate, duplicate_of=self._alike(candidate, self.ranked()))
            self.candidates.append(candidate)
        return self.candidates[len(self.candidates) - len(fitted) :]

    def _alike(self, new: Candidate, earlier: Iterable[Candidate]) -> str | None:
        """The first to predict so keeps the credit, unless the new one does it with less."""
        for old in earlier:
            assert old.fit and new.fit
            gaps = np.abs(old.fit.values("nll") - new.fit.values("nll"))
            # Only of a composed model is it known how many mechanisms it has.
            saved = old.size - new.size
            saved -= 0 if new.is_composed else old.n_unfitted - new.n_unfitted
            if saved <= 0 and old.n_parameters <= new.n_parameters and gaps.max() < _ALIKE:
                return old.name
        return None
