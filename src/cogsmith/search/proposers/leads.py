"""Asks the score test which terms a fitted model lacks, and how surely it needs those it has."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from cogsmith.engine.sandbox.client import run_in_sandbox
from cogsmith.executor import compute, parallel_map
from cogsmith.fits.cache import recalled
from cogsmith.fits.screener import COMPILING_SECONDS, Screener, Variant
from cogsmith.models.grammar import probes
from cogsmith.models.grammar.known import library_twin
from cogsmith.models.grammar.probes import Asked, Board
from cogsmith.models.grammar.recipes import Gating, Recipe
from cogsmith.models.grammar.terms import Screened
from cogsmith.models.grammar.vocabulary import Vocabulary
from cogsmith.models.library.parts import Library
from cogsmith.search.evaluator import Evaluator
from cogsmith.search.proposers.stock import Stock, stock_of
from cogsmith.storage import fingerprint
from cogsmith.tasks.layout import Floats, Trials, key_of, packed

# Beyond these, terms are screened on some of the people. They are always refitted to all.
_MOST_PEOPLE, _MOST_CELLS, _FEWEST_PEOPLE = 200, 300_000, 12
_PARTS_OF_RATES = 40  # which stand for people
_PHRASE_JOBS = 2


@dataclass(frozen=True)
class Lead:
    recipe: Recipe | Gating
    screened: Screened
    gain: float  # in log evidence, as estimated, less its charges
    twin: str | None  # the library's part, if that is the same


@dataclass(frozen=True)
class Answer:
    leads: list[Lead]
    n_terms: int  # that were screened, whatever their rates
    returns: float | None


@dataclass(frozen=True)
class ScoreTest:
    vocabulary: Vocabulary
    evaluator: Evaluator
    groups_of_problems: Floats | None = None

    @cached_property
    def sample(self) -> list[int]:
        people = self.evaluator.people
        n_cells = sum(len(x.rows) for x in people) * sum(x.size for x in self.vocabulary.outlets)
        count = max(_FEWEST_PEOPLE, min(_MOST_PEOPLE, len(people) * _MOST_CELLS // n_cells))
        return np.unique(np.linspace(0, len(people) - 1, count).round().astype(int)).tolist()

    @cached_property
    def people(self) -> list[Trials]:
        return [self.evaluator.people[index] for index in self.sample]

    @cached_property
    def stock(self) -> Stock:
        return stock_of(self.vocabulary, self.measure)

    def measure(self, asked: Sequence[Asked]) -> list[Floats]:
        """Each one's value in every trial of the sample. Raises ModelError."""
        source, point = probes.phrase_recorder(self.vocabulary, asked)
        names = [str(index) for index in range(len(asked))]

        def of(places: Any) -> dict[str, Any]:
            people = [packed(self.people[index]) for index in places]
            job = {"source": source, "point": point, "names": names, "people": people}
            return self._run("phrases", job)

        shares = np.array_split(np.arange(len(self.people)), min(_PHRASE_JOBS, len(self.people)))
        found = list(parallel_map(of, shares, self.evaluator.settings.workers))
        return [_joined([part[name] for part in found]) for name in names]

    def run(
        self,
        board: Board,
        screener: Screener,
        library: Library,
        variant: Variant,
        n_leads: int,
        watched: Recipe | Gating | None = None,
    ) -> Answer:
        """From the variant's starts, which are its estimates. `library` is the board's."""
        dials = [x for x in variant.follows if probes.dial_switch(x) in board.parameters]
        recipes: list[Sequence[Recipe | Gating]] = [x.recipes for x in self.stock.groups]
        groups = [x.job for x in self.stock.groups]
        for dial in dials:
            own, job = self._gating(dial, library, board)
            recipes += [own] * bool(own)
            groups += [job] * bool(own)
        rivals = self._rivals(recipes)
        groups = [
            job | {"charges": [self._charges(x, rivals) for x in own]}
            for job, own in zip(groups, recipes, strict=True)
        ]
        held = {**variant.held, **dict.fromkeys(board.recorders, 1)}
        asked = screener.as_json(replace(variant, held=held))
        job = {
            "source": board.source,
            "widths": list(board.widths.items()),
            "wiring": asked["wiring"],
            "shares": [asked["starts"][index][0] for index in self.sample],
            "groups": groups,
            "n_leads": n_leads,
            "watched": watched and self._place_of(watched, recipes),
            "seed": self.evaluator.settings.seed,
        }

        def work() -> list[Any]:
            answer = self._run("terms", job | self._data(board))
            return [answer["leads"], answer["returns"]]

        found, returns = recalled([job, self._key], work)
        leads = [self._lead(x, recipes, rivals) for x in found]
        return Answer(leads, sum(rivals.values()), returns)

    @cached_property
    def _key(self) -> str:
        layout, n_people = self.evaluator.layout.to_json(), len(self.evaluator.people)
        return fingerprint(layout, key_of(self.people), n_people, repr(self.vocabulary.outlets))

    def _run(self, kind: str, job: dict[str, Any]) -> dict[str, Any]:
        settings = self.evaluator.settings
        job = {"kind": kind, "layout": self.evaluator.layout.to_json(), **job}
        seconds = COMPILING_SECONDS + settings.unhurried().seconds_for(len(self.people))
        return compute(run_in_sandbox, job, seconds, settings.megabytes)

    def _data(self, board: Board) -> dict[str, Any]:
        layout = self.evaluator.layout
        rows = np.vstack([person.rows for person in self.people])
        begins = [np.isin(np.arange(len(x.rows)), [0, *x.block_ends]) for x in self.people]
        units = np.repeat(np.arange(len(self.people)), [len(x.rows) for x in self.people])
        if self.groups_of_problems is not None:
            units = np.unique(self.groups_of_problems, return_inverse=True)[1] % _PARTS_OF_RATES
        outlets = []
        for index, outlet in enumerate(self.vocabulary.outlets):
            step: Any = next(x for x in layout.steps if x.name == outlet.step)
            outlets.append(
                {
                    "name": f"outlet_{index}",
                    "unit": outlet.unit if outlet.size == 1 else 1,
                    "switch": board.parameters.index(probes.outlet_switch(index)),
                    "nudge": board.parameters.index(probes.NUDGE),
                    "option": board.parameters.index(probes.NUDGED_OPTION),
                    "scored": rows[:, step.scored],
                    "offered": rows[:, step.mask] if outlet.size > 1 else None,
                    "gates": [place for _, place in self.stock.gates[index]],
                }
            )
        return {
            "people": [packed(person) for person in self.people],
            "tables": self.stock.tables,
            "outlets": outlets,
            "begins": np.concatenate(begins),
            "units": units,
            "varies": not layout.by_rate,
            "weight_of_sample": len(self.evaluator.people) / len(self.people),
        }

    def _gating(self, dial: str, library: Library, board: Board) -> tuple[list[Gating], Any]:
        moment = probes.moment_of(dial, library, self.vocabulary.outlets)
        assert moment
        outlet, is_late = moment
        gates = self.stock.gates[outlet] + (self.stock.late_gates[outlet] if is_late else [])
        owner = next(part.name for part in library.mechanisms if dial in part.dials)
        sizes = [float(np.abs(self.stock.tables[place]).max()) for _, place in gates]
        job = {
            "signals": [place for _, place in gates],
            "rates": [0],
            "switch": board.parameters.index(probes.dial_switch(dial)),
            "nudge": board.parameters.index(probes.NUDGE),
        }
        return [
            Gating(owner, dial, x, size) for (x, _), size in zip(gates, sizes, strict=True)
        ], job

    def _rivals(self, recipes: Sequence[Sequence[Recipe | Gating]]) -> dict[object, int]:
        """How many terms there are of each kind."""
        counts: dict[object, int] = {}
        for own in recipes:
            first = own[0]
            n_gates = 0 if isinstance(first, Gating) else len(self.stock.gates[first.outlet])
            for is_gated, count in ((False, 1), (True, n_gates)):
                kind = _kind(first, is_gated)
                counts[kind] = counts.get(kind, 0) + len(own) * count
        return counts

    @cached_property
    def _charge_of_dial(self) -> float:
        layout = self.evaluator.layout
        log_choices = math.log(sum(x.n_scored(layout) for x in self.evaluator.people))
        return log_choices / 2 if layout.by_rate else log_choices

    def _charges(self, recipe: Recipe | Gating, rivals: dict[object, int]) -> list[float]:
        """Without a gate, and with one."""
        counts = [max(1, rivals[_kind(recipe, is_gated)]) for is_gated in (False, True)]
        return [recipe.n_dials * self._charge_of_dial + math.log(count) for count in counts]

    def _place_of(
        self, recipe: Recipe | Gating, recipes: Sequence[Sequence[Recipe | Gating]]
    ) -> list[int] | None:
        gate = -1
        if isinstance(recipe, Recipe) and recipe.gate:
            gate = [x for x, _ in self.stock.gates[recipe.outlet]].index(recipe.gate)
            recipe = replace(recipe, gate=None)
        places = ([i, own.index(recipe), gate] for i, own in enumerate(recipes) if recipe in own)
        return next(places, None)

    def _lead(
        self,
        found: dict[str, Any],
        recipes: Sequence[Sequence[Recipe | Gating]],
        rivals: dict[object, int],
    ) -> Lead:
        group, signal, gate = found["place"]
        recipe, twin = recipes[group][signal], None
        if isinstance(recipe, Recipe):
            if gate >= 0:
                recipe = replace(recipe, gate=self.stock.gates[recipe.outlet][gate][0])
            outlet = self.vocabulary.outlets[recipe.outlet]
            twin = library_twin(recipe, self.vocabulary.library, outlet.stage)
        n_rivals = rivals[_kind(recipe, gate >= 0)]
        screened = Screened(found["rate"], found["weight"], found["spread"], n_rivals)
        return Lead(recipe, screened, found["gain"], twin)


def _kind(recipe: Recipe | Gating, is_gated: bool) -> object:
    return (type(recipe), isinstance(recipe, Recipe) and bool(recipe.memory), is_gated)


def _joined(parts: Sequence[Floats]) -> Floats:
    """A phrase that some people never have is a plain NaN for them, whatever its shape."""
    shape = max((part.shape[1:] for part in parts), key=len)
    whole = [x if x.shape[1:] == shape else np.full((len(x), *shape), np.nan) for x in parts]
    return np.concatenate(whole, dtype=np.float32)
