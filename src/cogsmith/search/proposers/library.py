"""The library as a proposer: a beam search over compositions of its mechanisms, by rough fits."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from cogsmith.console import progress
from cogsmith.models.library.composition import Composition
from cogsmith.models.library.moves import classics, guessing, neighbours
from cogsmith.models.library.parts import Library
from cogsmith.models.library.switchboard import switchboard
from cogsmith.search.evaluator import Evaluator
from cogsmith.search.proposers.bench import Bench, Step, Tried, ranked
from cogsmith.search.selection import front_of
from cogsmith.search.settings import SearchSettings

_MOVES_AT_ONCE = 16  # for each model in the beam
_CONTENDING = 0.85  # a rival's share of the leader's gain over guessing


@dataclass
class LibrarySearch:
    bench: Bench
    settings: SearchSettings
    gains: dict[str, float] = field(default_factory=dict)  # of each move, when it was last made
    untried: dict[Composition, dict[Composition, str]] = field(default_factory=dict)

    @property
    def library(self) -> Library:
        return self.bench.library

    @property
    def tried(self) -> dict[Composition, Tried]:
        return self.bench.tried

    @property
    def limit(self) -> int:
        """Of candidates. Among many options, each takes long."""
        most, n_options = self.settings.library_candidates, self.library.most_options
        return math.ceil(4 * most / n_options) if self.library.has_many_options else most

    def run(self) -> bool:
        """From guessing and the classic models, until no move is left for those that lead.
        False if the limit on candidates stops it first. Costly mechanisms are then tried on the
        best alone."""
        seeds = {"guessing": guessing(self.library), **classics(self.library)}
        steps: list[Step] = [(x, None, name) for name, x in seeds.items() if self.bench.is_short(x)]
        limit = self.limit
        with progress("searching the library", unit="model") as bar:
            while steps and len(self.tried) < limit:
                self.screen(steps[: limit - len(self.tried)])
                bar.set_postfix(best=self.ranked()[0].score, refresh=False)
                bar.update(len(self.tried) - bar.n)
                steps = [step for parent in self._parents() for step in self._next_steps(parent)]
                steps = steps or [
                    step for one in front_of(self.ranked()) for step in self._smaller(one)
                ]
            is_finished = not steps
            while steps := self._costly_steps(self.ranked()[0]):
                self.screen(steps)
        return is_finished

    def _costly_steps(self, leader: Tried) -> list[Step]:
        moves = {"add"}.intersection(self.settings.allowed_moves)
        found = neighbours(self.library, leader.composition, moves) if self._costly else {}
        return [
            (x, leader, move)
            for x, move in found.items()
            if move.removeprefix("add ") in self._costly
            if x not in self.tried and self.bench.is_short(x)
        ]

    @cached_property
    def _costly(self) -> set[str]:
        return {part.name for part in self.library.mechanisms if part.definition.costly}

    def screen(self, steps: Sequence[Step]) -> None:
        for one in self.bench.screen(steps):
            if one.parent and one.parent.composition != guessing(self.library):
                self.gains[one.move] = one.parent.score - one.score

    def ranked(self) -> list[Tried]:
        return ranked(self.tried.values())

    def runners_up(self, count: int) -> list[Tried]:
        """The best with ideas that the leader lacks."""
        leader, *rest = self.ranked()
        known = set(leader.composition.parts)
        others: list[Tried] = []
        for one in rest:
            if len(others) < count and not known.issuperset(one.composition.parts):
                others.append(one)
                known.update(one.composition.parts)
        return others

    def most_useful(self, count: int) -> list[str]:
        """The mechanisms that gained most, and those that only mix in guesses."""
        parts = self.library.mechanisms
        gains = {part.name: self.gains.get(f"add {part.name}", -math.inf) for part in parts}
        guesses = [part.name for part in parts if set(part.code) == {"mix"}]
        return [*guesses, *sorted(gains, key=lambda name: -gains[name])[:count]]

    def _parents(self) -> list[Tried]:
        """The beam. Guessing takes every move, so that each mechanism is also seen by itself."""
        required = self.library.required
        plain = self.tried[guessing(self.library)]
        # Tied mechanisms are free, and would pile up for gains that are mere chance.
        ranked = sorted(self.ranked(), key=lambda x: x.score + x.handicap)
        parents = [*ranked[: self.settings.beam], plain]
        # A theory of another kind may start behind and end ahead: the best model without the
        # mechanism that does most for the leader by itself.
        parts = ranked[0].composition.parts
        alone = {}
        for name in (x for x in parts if x not in required):
            by_itself = Composition(tuple(x for x in parts if x in (name, *required)))
            if by_itself in self.tried:
                alone[name] = self.tried[by_itself].score
        if core := min(alone, key=alone.__getitem__, default=None):
            rival = next((x for x in ranked if core not in x.composition.parts), plain)
            if plain.score - rival.score > _CONTENDING * (plain.score - ranked[0].score):
                parents.append(rival)
        return list({x.composition: x for x in parents}.values())

    def _smaller(self, parent: Tried) -> list[Step]:
        """The way up may have passed by the best model of a smaller size."""
        moves = {"drop", "tie"}.intersection(self.settings.allowed_moves)
        found = neighbours(self.library, parent.composition, moves)
        return [
            (x, parent, move)
            for x, move in found.items()
            if x not in self.tried and self.bench.is_short(x)
        ]

    def _next_steps(self, parent: Tried) -> list[Step]:
        """Moves that are new come first, and then those that gained most when last made."""
        if parent.composition not in self.untried:
            moves = self.settings.allowed_moves - (
                {"share"} if len(self.bench.screener.people) < 2 else set()
            )
            found = neighbours(self.library, parent.composition, moves)
            cheap = {x: move for x, move in found.items() if self._costly.isdisjoint(x.parts)}
            self.untried[parent.composition] = cheap
        untried = self.untried[parent.composition]
        steps: list[Step] = []
        for composition in sorted(untried, key=lambda x: -self.gains.get(untried[x], math.inf)):
            move = untried[composition]
            if len(steps) >= _MOVES_AT_ONCE and move in self.gains:
                break
            del untried[composition]
            if composition not in self.tried and self.bench.is_short(composition):
                steps.append((composition, parent, move))
        return steps


def library_search(
    library: Library, evaluator: Evaluator, settings: SearchSettings
) -> LibrarySearch:
    screener = evaluator.screener(*switchboard(library))
    return LibrarySearch(Bench(library, screener, settings.max_lines), settings)
