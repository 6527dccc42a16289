"""The grammar as a proposer. In each round, a score test ranks all its terms from a model's fit,
the best are compiled beside that model's parts, and what earns its charge is added.

Usually one line of models begins with guessing, and one with the library's pick. Each may take the
other's parts, and the library's most useful mechanisms.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from cogsmith.console import progress
from cogsmith.engine.bayes.score_test import CLOSE_RIVALS
from cogsmith.executor import parallel_map
from cogsmith.fits.result import Row
from cogsmith.models.grammar.probes import Board, nudging_board
from cogsmith.models.grammar.recipes import Gating, Recipe
from cogsmith.models.grammar.sentences import sentences
from cogsmith.models.grammar.terms import part_of
from cogsmith.models.library.composition import Composition
from cogsmith.models.library.moves import composition_of, without
from cogsmith.models.library.parts import Library
from cogsmith.search.evaluator import Evaluator
from cogsmith.search.proposers.bench import Bench, Tried, ranked
from cogsmith.search.proposers.leads import Answer, Lead, ScoreTest
from cogsmith.search.settings import SearchSettings

_LONG_SHOT = -4.0  # a lead's estimated gain, after its charges, that is still worth a refit
_SWAPS = 2  # additions that do not pay by themselves, and may replace another part
_NEAR_MISSES = 3
_CONTENDING = 0.6  # a line's share of the leader's gain over guessing


@dataclass(frozen=True)
class Effort:
    n_leads: int = 10  # for each line, in each round
    most_added: int = 10  # before the terms are ranked again
    n_finalists: int = 2
    most_parameters: int = 20


@dataclass
class GrammarSearch:
    test: ScoreTest
    evaluator: Evaluator
    settings: SearchSettings
    library: Library  # with every term that was ever compiled
    mechanisms: Sequence[str]  # of the library's, that any line may take
    effort: Effort
    is_for_ideas: bool = False  # it adds only terms with an LLM's idea in them
    tried: dict[Composition, Tried] = field(default_factory=dict)
    recipes: dict[str, Recipe | Gating] = field(default_factory=dict)  # by their parts' names
    answers: dict[Composition, Answer] = field(default_factory=dict)
    n_screened: int = 0  # the most terms in one test
    compiled: frozenset[str] = frozenset()  # the parts on the board
    bench: Bench = field(init=False)
    board: Board = field(init=False)

    def run(self, lines: list[Tried]) -> None:
        self.tried |= {one.composition: one for one in lines}
        plain = max(one.score for one in lines)
        self._compile([name for one in lines for name in one.composition.parts])
        moving = lines
        with progress("searching the grammar", unit="round") as bar:
            for number in range(self.settings.grammar_rounds):
                leads = list(parallel_map(self._leads_for, moving, self.evaluator.settings.workers))
                offered = [[self._part_for(lead) for lead in own] for own in leads]
                if not any(offered):
                    break
                present = [name for one in lines for name in one.composition.parts]
                self._compile([*present, *self.mechanisms, *(x for own in offered for x in own)])
                steps = zip(moving, offered, strict=True)
                ends = [self._climb(one, [*own, *present, *self.mechanisms]) for one, own in steps]
                rest = [one for one in lines if one not in moving]
                lines = ranked({one.composition: one for one in [*ends, *rest]}.values())
                least = _CONTENDING * (plain - lines[0].score)
                moving = [x for x in lines if x.composition not in self.answers]
                moving = [x for x in moving if x.size < self.effort.most_parameters]
                moving = [x for x in moving if plain - x.score >= least or not number]
                bar.set_postfix(best=lines[0].score, refresh=False)
                bar.update()
                if not moving:
                    break

    def contenders(self) -> list[Tried]:
        """Those that the last board holds, so that they can be taken apart."""
        return ranked(filter(self._holds, self.tried.values()))

    def has_added_to(self, one: Tried) -> bool:
        """A model of the library's parts alone is not the grammar's, nor is one without an idea
        an LLM's."""
        own = [self.recipes[name] for name in one.composition.parts if name in self.recipes]
        return any(recipe.is_idea or not self.is_for_ideas for recipe in own)

    def stability(self, removals: Mapping[str, Tried]) -> dict[str, Row]:
        """How often each of the grammar's terms returns to the model without it."""
        rests = {k: x for k, x in removals.items() if k in self.recipes and x.estimate}

        def returns(name: str) -> Row:
            return {"returns": self._test(rests[name], 0, self.recipes[name]).returns}

        found = parallel_map(returns, rests, self.evaluator.settings.workers)
        return dict(zip(rests, found, strict=True))

    def near_misses(self, one: Tried) -> tuple[Row, ...]:
        """What it leaves in the residuals, the strongest first."""
        if not self._holds(one):
            self._compile(one.composition.parts)
        self._leads_for(one)
        rows = []
        for lead in self.answers[one.composition].leads:
            ways = sentences(lead.recipe, self.test.vocabulary, self.library)
            sentence = ways[lead.screened.weight < 0]
            rows.append({"sentence": sentence, "gain": 2 * lead.gain / len(self.evaluator.people)})
        return (*rows[:1], *rows[CLOSE_RIVALS:])[:_NEAR_MISSES]

    def _holds(self, one: Tried) -> bool:
        return self.compiled >= set(one.composition.parts)

    def _compile(self, names: Collection[str]) -> None:
        parts = self.library.with_needs([*names, *self.library.required])
        pool = replace(self.library, parts={part.name: part for part in parts})
        self.compiled = frozenset(pool.parts)
        self.board = nudging_board(pool, self.test.vocabulary.outlets)
        screener = self.evaluator.screener(self.board.source, self.board.parameters)
        self.bench = Bench(pool, screener, self.settings.max_lines, self.tried)

    def _test(self, one: Tried, n_leads: int, watched: Recipe | Gating | None = None) -> Answer:
        bench = self.bench
        variant = bench.variant(one.composition, one)
        return self.test.run(self.board, bench.screener, bench.library, variant, n_leads, watched)

    def _leads_for(self, one: Tried) -> list[Lead]:
        if one.composition not in self.answers:
            self.answers[one.composition] = self._test(one, self.effort.n_leads)
        answer = self.answers[one.composition]
        self.n_screened = max(self.n_screened, answer.n_terms)
        leads = [lead for lead in answer.leads if lead.recipe.is_idea or not self.is_for_ideas]
        return [lead for lead in leads if lead.gain > _LONG_SHOT]

    def _part_for(self, lead: Lead) -> str:
        known = (name for name, recipe in self.recipes.items() if recipe == lead.recipe)
        if name := lead.twin or next(known, None):
            return name
        part = part_of(lead.recipe, lead.screened, self.test.vocabulary, self.library)
        self.library = replace(self.library, parts=self.library.parts | {part.name: part})
        self.recipes[part.name] = lead.recipe
        return part.name

    def _climb(self, one: Tried, names: Sequence[str]) -> Tried:
        """Adds the best of these parts while one pays, and drops what they have made needless."""
        for _ in range(self.effort.most_added):
            longer = self._screened(one, self._additions(one, names))
            if not (longer and longer[0].score < one.score):
                break
            names = [x.move.removeprefix("add ") for x in longer[1:] if x.score < one.score]
            one, longer = longer[0], []
        swaps = [
            self._pruned(x) for x in longer[:_SWAPS] if x.score < one.score + 2 * x.charge_over(one)
        ]
        return min([self._pruned(one), *swaps], key=lambda x: x.score)

    def _additions(self, one: Tried, names: Sequence[str]) -> Iterator[tuple[Composition, str]]:
        now = one.composition
        for name in (x for x in dict.fromkeys(names) if x not in now.parts):
            if longer := composition_of(
                self.bench.library, [*now.parts, name], now.ties, now.shared
            ):
                yield longer, f"add {name}"

    def _pruned(self, one: Tried) -> Tried:
        library = self.bench.library
        names = [name for name in one.composition.parts if name not in library.required]
        while True:
            drops = ((without(library, one.composition, x), f"drop {x}") for x in names)
            shorter = [x for x in self._screened(one, drops) if x.score < one.score]
            if not shorter:
                return one
            one = shorter[0]
            names = [x.move.removeprefix("drop ") for x in shorter[1:]]

    def _has_room_for(self, composition: Composition) -> bool:
        n_parameters = len(composition.dials(self.library))
        return n_parameters <= self.effort.most_parameters and self.bench.is_short(composition)

    def _screened(self, parent: Tried, steps: Iterator[tuple[Composition, str]]) -> list[Tried]:
        """From the best down, each with this move, though it may have been reached by another."""
        moves = {x: move for x, move in steps if self._has_room_for(x)}
        self.bench.screen([(x, parent, move) for x, move in moves.items()])
        found = [replace(self.tried[x], move=move) for x, move in moves.items()]
        return sorted((x for x in found if x.estimate), key=lambda x: x.score)
