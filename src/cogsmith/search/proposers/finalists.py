"""Takes screened compositions into the population: fits them in full, and says what each part of
the one that is picked is worth."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from cogsmith.fits.result import Row, by_person
from cogsmith.models.contract import Model
from cogsmith.models.library.composition import Composition, written_names
from cogsmith.models.library.moves import without
from cogsmith.models.library.parts import Dial, Part
from cogsmith.search.evaluator import Evaluator
from cogsmith.search.population import Population
from cogsmith.search.proposers.bench import Bench, Tried
from cogsmith.search.record import Arm, Candidate
from cogsmith.search.selection import Selection, front_of
from cogsmith.tasks.layout import Floats

_MARGIN = 0.2  # by which a screened score may be out

More = Callable[[Mapping[str, Tried]], dict[str, Row]]  # of parts, from the model without each


@dataclass
class Finalists:
    bench: Bench
    population: Population
    evaluator: Evaluator
    selection: Selection
    proposer: Literal["library", "grammar"]
    arm: Arm
    fitted: dict[str, Tried] = field(default_factory=dict)  # by their candidates' names

    def of_front(self, ranked: Sequence[Tried], most: int) -> list[Tried]:
        """The smallest that is within noise of the best, the best, and the pick's neighbours."""
        front = front_of(ranked)
        best = self._scores(front[0])
        near = [
            index
            for index, one in enumerate(front)
            if self.selection.is_within_noise(
                self._scores(one) - best + _MARGIN, front[0].luck - one.luck
            )
            or not index
        ]
        wanted = dict.fromkeys([near[-1], 0, near[-1] + 1, near[-1] - 1, *range(len(front))[::-1]])
        places = [index for index in wanted if 0 <= index < len(front)][:most]
        return [front[index] for index in sorted(places, reverse=True)]

    def fit(self, finalists: Sequence[Tried]) -> None:
        bench = self.bench
        candidates, points = [], []
        for one in (x for x in finalists if x.estimate):
            stem = "idea" if self.arm == "both" else self.proposer
            self.fitted[name := f"{stem}_{len(self.fitted) + 1}"] = one
            candidate = Candidate(
                name,
                0,
                0,
                bench.source(one),
                proposer=self.proposer,
                arm=self.arm,
                parents=(str(one.parent.composition),) if one.parent else (),
                job=str(one.composition),
                n_constants=len(one.composition.shared),
                n_unfitted=one.composition.n_unfitted(bench.library),
                n_rivals=one.composition.n_rivals(bench.library),
                parts=tuple(self._row(name, one) for name in one.composition.parts),
            )
            candidates.append(self.population.checked(candidate))
            points.append(bench.point(one))
        self.population.add(self.evaluator.fitted(candidates, points))

    def _removals(self, one: Tried) -> dict[str, Tried]:
        """For each part, the model without it, refitted."""
        library = self.bench.library
        optional = [name for name in one.composition.parts if name not in library.required]
        rests = {name: without(library, one.composition, name) for name in optional}
        self.bench.screen_again([(rest, one, "drop") for rest in rests.values()])
        return {name: self.bench.tried[rest] for name, rest in rests.items()}

    def explain(self, picked: Candidate, more: More = lambda _: {}) -> Candidate:
        """With each part's worth, and anything `more`, here and in the population."""
        one = self.fitted[picked.name]
        removals = self._removals(one)
        rows, scores = more(removals), self._scores(one)
        for name, rest in removals.items():
            if rest.estimate:
                gone = set(one.composition.parts) - {*rest.composition.parts, name}
                gap = self.selection.gap_of(self._scores(rest) - scores)
                rows[name] = rows.get(name, {}) | gap | {"takes_with_it": sorted(gone)}
        parts = tuple(x | rows.get(x["name"], {}) for x in picked.parts)
        return self.population.amend(picked, parts=parts)

    def _scores(self, one: Tried) -> Floats:
        """As `Selection.scores`, from the screened fit."""
        assert one.estimate
        values = by_person([x.person for x in self.evaluator.people], one.estimate.scores)
        if by_problem := self.selection.by_problem:
            losses = by_problem(Model("", self.bench.source(one)), self.bench.point(one))
            values = losses * len(losses)
        return values - values.mean() + one.score

    def _row(self, name: str, one: Tried) -> Row:
        part = self.bench.library.parts[name]
        names = written_names(self.bench.library, one.composition)
        row = {
            "name": part.name,
            "parameters": list(dict.fromkeys(names[x] for x in part.dials)),
            "equation": part.equation,
            "ties": [
                f"{d.base} is {names[x]}" for x, d in part.dials.items() if d.base != names[x]
            ],
            "source": part.definition.source,
            "stand_ins": {names[x]: _stand_ins(dial, names) for x, dial in part.dials.items()},
        }
        return row | (_of_term(part, one) if part.term else {})


def _of_term(part: Part, one: Tried) -> Row:
    assert part.term and one.estimate
    weights = one.estimate.values[part.term.weight]
    is_negative = bool(np.median(weights) < 0)
    return {
        "proposer": "LLM" if part.definition.kind == "idea" else "grammar",
        "sentence": part.term.sentences[is_negative],
        "agree": float(np.mean((weights < 0) == is_negative)) if len(weights) > 1 else None,
        "known_as": part.term.known_as,
        "stand_ins": {name: ["0.0"] * (name == part.term.weight) for name in part.dials},
    }


def _stand_ins(dial: Dial, names: Mapping[str, str]) -> list[str]:
    """What the library's own moves would put in its place: where it is off, or its like."""
    off = dial.start if dial.is_off_at_start else None
    numbers = [repr(float(off))] if isinstance(off, int | float) else []
    return numbers + [names[x] for x in (off, dial.like) if isinstance(x, str) and x in names]


def rows_of(tried: Mapping[Composition, Tried]) -> tuple[Row, ...]:
    return tuple(
        {
            "model": str(one.composition),
            "parent": str(one.parent.composition) if one.parent else None,
            "move": one.move,
            "size": one.size,
            "score": one.score if one.estimate else None,
            "gain": one.parent.score - one.score if one.parent and one.estimate else None,
        }
        for one in tried.values()
    )
