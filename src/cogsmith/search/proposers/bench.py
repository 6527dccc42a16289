"""Rough fits of compositions, each from its parent's, in one compiled model."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from cogsmith.errors import CogsmithError
from cogsmith.fits.screener import Estimate, Screener, Variant, charge_for_choosing
from cogsmith.models.contract import ModelError
from cogsmith.models.library.composition import Composition, compose, is_within, written_names
from cogsmith.models.library.parts import Library
from cogsmith.tasks.layout import Floats

_SAME_SCORE = 0.02


class Unrunnable(CogsmithError):
    """A switchboard cannot be compiled or run."""


@dataclass(frozen=True, eq=False)
class Tried:
    composition: Composition
    parent: "Tried | None"
    move: str
    estimate: Estimate | None  # None if it failed
    size: int
    handicap: float  # in the beam, for mechanisms that cost no parameter
    luck: float = 0  # what its terms are charged for having been chosen among many

    @property
    def score(self) -> float:
        return self.estimate.score + self.luck if self.estimate else math.inf

    def charge_over(self, other: "Tried") -> float:
        assert self.estimate and other.estimate
        return self.estimate.charge + self.luck - other.estimate.charge - other.luck


Step = tuple[Composition, Tried | None, str]


def ranked(tried: Iterable[Tried]) -> list[Tried]:
    """Of several with one score, which are the same model in other words, only the shortest."""
    kept: list[Tried] = []
    for one in sorted((x for x in tried if x.estimate), key=lambda x: x.score):
        if not kept or one.score - kept[-1].score > _SAME_SCORE or one.size != kept[-1].size:
            kept.append(one)
        elif len(one.composition.parts) < len(kept[-1].composition.parts):
            kept[-1] = one
    return kept


@dataclass
class Bench:
    library: Library
    screener: Screener  # of its switchboard
    max_lines: int
    tried: dict[Composition, Tried] = field(default_factory=dict)

    def screen(self, steps: Sequence[Step]) -> list[Tried]:
        """Returns those that are new."""
        new = {step[0]: step for step in reversed(steps) if step[0] not in self.tried}
        ordered = list(reversed(new.values()))
        try:
            estimates = self.screener.screen([self.variant(x, parent) for x, parent, _ in ordered])
        except ModelError as error:
            raise Unrunnable(f"The mechanisms for this task cannot be run: {error}") from None
        for (composition, parent, move), estimate in zip(ordered, estimates, strict=True):
            n_unfitted = composition.n_unfitted(self.library)
            size = len(composition.dials(self.library)) + n_unfitted
            luck = charge_for_choosing(
                composition.n_rivals(self.library), len(self.screener.people)
            )
            handicap = n_unfitted * self.screener.charge
            self.tried[composition] = Tried(
                composition, parent, move, estimate, size, handicap, luck
            )
        return [self.tried[composition] for composition, _, _ in ordered]

    def screen_again(self, steps: Sequence[Step]) -> None:
        """From other parents. A rough fit may have stopped short, so the better one is kept."""
        for one in replace(self, tried={}).screen(steps):
            old = self.tried.setdefault(one.composition, one)
            if one.score < old.score - _SAME_SCORE:
                self.tried[one.composition] = one

    def source(self, one: Tried) -> str:
        assert one.estimate
        return compose(self.library, one.composition, one.estimate.first)

    def point(self, one: Tried) -> dict[str, float]:
        """The first participant's, by the names in the code."""
        assert one.estimate
        names = written_names(self.library, one.composition)
        return {names[name]: value for name, value in one.estimate.first.items()}

    def is_short(self, composition: Composition) -> bool:
        return is_within(self.library, composition, self.max_lines)

    def variant(self, composition: Composition, parent: Tried | None) -> Variant:
        library = self.library
        inherited: dict[str, Floats | float] = {}
        if parent and parent.estimate:
            for name in written_names(library, parent.composition):
                inherited[name] = parent.estimate.values[parent.composition.leader(name)]
        follows = {name: composition.leader(name) for name in written_names(library, composition)}
        fitted = composition.dials(library)
        starts = {}
        for name in fitted:
            known = [inherited[x] for x in follows if follows[x] == name and x in inherited]
            starts[name] = sum(known) / len(known) if known else self._guess(name, inherited)
        return Variant(
            {name: (library.dials[name].low, library.dials[name].high) for name in fitted},
            starts,
            {f"{part.name}?": 1 for part in library.with_needs(composition.parts)},
            follows,
            composition.shared,
            [name for name in fitted if name not in inherited],
        )

    def _guess(self, name: str, inherited: Mapping[str, Floats | float]) -> Floats | float:
        start = self.library.dials[name].start
        if isinstance(start, str):
            return inherited[start] if start in inherited else self._guess(start, inherited)
        return start
