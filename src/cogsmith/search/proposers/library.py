"""The library as a proposer: a beam search over compositions of its mechanisms, by rough fits.
Then its finalists are fitted in full, and so is the pick without each of its parts."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from cogsmith.console import progress
from cogsmith.errors import CogsmithError
from cogsmith.fits.result import Row
from cogsmith.fits.screener import Estimate, Screener, Variant
from cogsmith.models.contract import ModelError
from cogsmith.models.library.composition import Composition, compose, switchboard, written_names
from cogsmith.models.library.moves import classics, guessing, neighbours, without
from cogsmith.models.library.parts import Dial, Library
from cogsmith.search.evaluator import Evaluator
from cogsmith.search.population import Population
from cogsmith.search.record import Candidate, Search
from cogsmith.search.selection import Selection, front_of
from cogsmith.search.settings import SearchSettings
from cogsmith.tasks.layout import Floats

_MOVES_AT_ONCE = 16  # for each model in the beam
_SAME_SCORE = 0.02
_RUNNERS_UP = 3
_CONTENDING = 0.85  # a rival's share of the leader's gain over guessing


@dataclass(frozen=True)
class Tried:
    composition: Composition
    parent: "Tried | None"
    move: str
    estimate: Estimate | None  # None if it failed
    size: int
    handicap: float  # in the beam, for mechanisms that cost no parameter

    @property
    def score(self) -> float:
        return self.estimate.score if self.estimate else math.inf


Step = tuple[Composition, Tried | None, str]


@dataclass
class LibrarySearch:
    library: Library
    screener: Screener
    settings: SearchSettings
    tried: dict[Composition, Tried] = field(default_factory=dict)
    gains: dict[str, float] = field(default_factory=dict)  # of each move, when it was last made
    untried: dict[Composition, dict[Composition, str]] = field(default_factory=dict)

    def run(self) -> bool:
        """From guessing and the classic models, until no move is left for those that lead.
        False if the limit on candidates stops it first."""
        seeds = {"guessing": guessing(self.library), **classics(self.library)}
        steps: list[Step] = [(x, None, name) for name, x in seeds.items() if self._is_short(x)]
        limit = self.settings.library_candidates
        with progress("searching the library", unit="model") as bar:
            while steps and len(self.tried) < limit:
                self.screen(steps[: limit - len(self.tried)])
                bar.set_postfix(best=self.ranked()[0].score, refresh=False)
                bar.update(len(self.tried) - bar.n)
                steps = [step for parent in self._parents() for step in self._next_steps(parent)]
                steps = steps or [
                    step for one in front_of(self.ranked()) for step in self._smaller(one)
                ]
        return not steps

    def screen(self, steps: Sequence[Step]) -> None:
        new = {step[0]: step for step in reversed(steps) if step[0] not in self.tried}
        ordered = list(reversed(new.values()))
        try:
            estimates = self.screener.screen([self._variant(x, parent) for x, parent, _ in ordered])
        except ModelError as error:
            raise CogsmithError(f"The mechanisms for this task cannot be run: {error}") from None
        for (composition, parent, move), estimate in zip(ordered, estimates, strict=True):
            n_unfitted = composition.n_unfitted(self.library)
            size = len(composition.dials(self.library)) + n_unfitted
            one = Tried(
                composition, parent, move, estimate, size, n_unfitted * self.screener.charge
            )
            self.tried[composition] = one
            if parent and parent.composition != guessing(self.library):
                self.gains[move] = parent.score - one.score

    def ranked(self) -> list[Tried]:
        """Of several with one score, which are the same model in other words, only the shortest."""
        kept: list[Tried] = []
        for one in sorted((x for x in self.tried.values() if x.estimate), key=lambda x: x.score):
            if not kept or one.score - kept[-1].score > _SAME_SCORE or one.size != kept[-1].size:
                kept.append(one)
            elif len(one.composition.parts) < len(kept[-1].composition.parts):
                kept[-1] = one
        return kept

    def finalists(self) -> list[Tried]:
        """Those that might lead: each that no smaller one beats, and the best with other ideas."""
        ranked = self.ranked()
        known = set(ranked[0].composition.parts)
        others = ranked[1:2]
        for one in ranked:
            if len(others) <= _RUNNERS_UP and not known.issuperset(one.composition.parts):
                others.append(one)
                known.update(one.composition.parts)
        return list(
            {x.composition: x for x in [*reversed(front_of(self.ranked())), *others]}.values()
        )

    def source(self, one: Tried) -> str:
        assert one.estimate
        return compose(self.library, one.composition, one.estimate.first)

    def point(self, one: Tried) -> dict[str, float]:
        """The first participant's, by the names in the code."""
        assert one.estimate
        names = written_names(self.library, one.composition)
        return {names[name]: value for name, value in one.estimate.first.items()}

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
            if x not in self.tried and self._is_short(x)
        ]

    def _next_steps(self, parent: Tried) -> list[Step]:
        """Moves that are new come first, and then those that gained most when last made."""
        if parent.composition not in self.untried:
            moves = self.settings.allowed_moves - (
                {"share"} if len(self.screener.people) < 2 else set()
            )
            self.untried[parent.composition] = neighbours(self.library, parent.composition, moves)
        untried = self.untried[parent.composition]
        steps: list[Step] = []
        for composition in sorted(untried, key=lambda x: -self.gains.get(untried[x], math.inf)):
            move = untried[composition]
            if len(steps) >= _MOVES_AT_ONCE and move in self.gains:
                break
            del untried[composition]
            if composition not in self.tried and self._is_short(composition):
                steps.append((composition, parent, move))
        return steps

    def _is_short(self, composition: Composition) -> bool:
        return len(compose(self.library, composition).splitlines()) <= self.settings.max_lines

    def _variant(self, composition: Composition, parent: Tried | None) -> Variant:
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


def library_search(
    library: Library, evaluator: Evaluator, settings: SearchSettings
) -> LibrarySearch:
    return LibrarySearch(library, evaluator.screener(*switchboard(library)), settings)


@dataclass(frozen=True)
class LibraryResult:
    screened: tuple[Row, ...] = ()
    notes: tuple[str, ...] = ()


def search_library(
    library: Library, population: Population, evaluator: Evaluator, selection: Selection
) -> LibraryResult:
    """Adds its candidates to the population. The one that is picked has each part's removal."""
    search = library_search(library, evaluator, population.settings)
    is_finished = search.run()
    names: dict[Composition, str] = {}
    _fit(search.finalists(), search, population, evaluator, names)
    while True:
        picked = selection.pick(population.ranked())
        if not picked.parts or "without" in picked.parts[0]:
            break
        parent = next(search.tried[x] for x, name in names.items() if name == picked.name)
        optional = [name for name in parent.composition.parts if name not in library.required]
        rests = {name: without(library, parent.composition, name) for name in optional}
        search.screen([(x, parent, "drop") for x in rests.values()])
        _fit([search.tried[x] for x in rests.values()], search, population, evaluator, names)
        removals = {name: names.get(rest) for name, rest in rests.items()}
        parts = tuple(part | {"without": removals.get(part["name"])} for part in picked.parts)
        population.candidates[population.candidates.index(picked)] = replace(picked, parts=parts)
    notes = list(library.notes)
    if not is_finished:
        notes.append(
            f"The library's search stopped at {population.settings.library_candidates:,} models, "
            "with moves left to try. Raise `search.library_candidates`."
        )
    if failed := [x for x in search.tried.values() if not x.estimate]:
        notes.append(
            f"{len(failed)} of the library's models gave no likelihood, the first being "
            f"{failed[0].composition}. `cogsmith fit` says why."
        )
    return LibraryResult(tuple(map(_row, search.tried.values())), tuple(notes))


def replay_library(recorded: Search, population: Population, evaluator: Evaluator) -> LibraryResult:
    """The finalists are fitted again. They are not searched for, as the library may have grown."""
    finalists = [x for x in recorded.candidates if x.proposer == "library"]
    near = [x.fit.participants[0].parameters if x.fit else None for x in finalists]
    unfitted = [population.checked(replace(x, fit=None, duplicate_of=None)) for x in finalists]
    population.add(evaluator.fitted(unfitted, near))
    return LibraryResult(recorded.screened)


def _fit(
    finalists: Sequence[Tried],
    search: LibrarySearch,
    population: Population,
    evaluator: Evaluator,
    names: dict[Composition, str],
) -> None:
    candidates = []
    points = []
    for one in finalists:
        if one.estimate and one.composition not in names:
            names[one.composition] = name = f"library_{len(names) + 1}"
            candidate = Candidate(
                name,
                0,
                0,
                search.source(one),
                proposer="library",
                arm="library",
                parents=(str(one.parent.composition),) if one.parent else (),
                job=str(one.composition),
                n_constants=len(one.composition.shared),
                n_unfitted=one.composition.n_unfitted(search.library),
                parts=_parts(search.library, one.composition),
            )
            candidates.append(population.checked(candidate))
            points.append(search.point(one))
    population.add(evaluator.fitted(candidates, points))


def _parts(library: Library, composition: Composition) -> tuple[Row, ...]:
    names = written_names(library, composition)
    return tuple(
        {
            "name": part.name,
            "parameters": list(dict.fromkeys(names[x] for x in part.dials)),
            "equation": part.equation,
            "ties": [
                f"{d.base} is {names[x]}" for x, d in part.dials.items() if d.base != names[x]
            ],
            "source": part.definition.source,
            "stand_ins": {names[x]: _stand_ins(dial, names) for x, dial in part.dials.items()},
        }
        for part in (library.parts[name] for name in composition.parts)
    )


def _stand_ins(dial: Dial, names: Mapping[str, str]) -> list[str]:
    """What the library's own moves would put in its place: where it is off, or its like."""
    off = dial.start if dial.is_off_at_start else None
    numbers = [repr(float(off))] if isinstance(off, int | float) else []
    return numbers + [names[x] for x in (off, dial.like) if isinstance(x, str) and x in names]


def _row(one: Tried) -> Row:
    return {
        "model": str(one.composition),
        "parent": str(one.parent.composition) if one.parent else None,
        "move": one.move,
        "size": one.size,
        "score": one.score if one.estimate else None,
        "gain": one.parent.score - one.score if one.parent and one.estimate else None,
    }
