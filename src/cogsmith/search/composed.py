"""The part of a search that needs no LLM: first the library, and then the grammar."""

from dataclasses import dataclass, field, replace

from cogsmith.fits.result import Row
from cogsmith.models.library.moves import guessing
from cogsmith.search.evaluator import Evaluator
from cogsmith.search.population import Population
from cogsmith.search.proposers.finalists import Finalists, rows_of
from cogsmith.search.proposers.grammar import Effort, GrammarSearch
from cogsmith.search.proposers.leads import ScoreTest
from cogsmith.search.proposers.library import LibrarySearch, library_search
from cogsmith.search.record import Arm, Candidate, Search
from cogsmith.search.selection import Selection, losers
from cogsmith.search.subject import Subject

_FRUGAL = Effort(n_leads=4, n_mechanisms=0)


@dataclass
class Composed:
    picks: dict[Arm, Candidate] = field(default_factory=dict)
    screened: tuple[Row, ...] = ()
    notes: tuple[str, ...] = ()
    left: dict[str, list[Row]] = field(default_factory=dict)  # in a pick's residuals, by its name
    n_terms: int = 0
    grammar: GrammarSearch | None = None


def search_composed(
    subject: Subject, population: Population, evaluator: Evaluator, selection: Selection
) -> Composed:
    """Adds its candidates to the population."""
    settings = population.settings
    search = library_search(subject.library(), evaluator, settings)
    is_finished = search.run()
    is_frugal = search.library.has_many_options
    finalists = Finalists(search.bench, population, evaluator, selection, "library", "library")
    front = finalists.of_front(search.ranked(), 1 if is_frugal else 4)
    finalists.fit([*front, *search.runners_up(0 if is_frugal else 2)])
    picked = selection.pick(population.ranked())
    if picked.name in finalists.fitted:
        picked = finalists.explain(picked)
    found = Composed({"library": picked}, rows_of(search.tried), _notes(search, is_finished))
    if not settings.grammar:
        return found
    vocabulary = subject.vocabulary(search.library)
    if not vocabulary.outlets:
        return found
    effort = _FRUGAL if is_frugal else Effort()
    start = finalists.fitted.get(picked.name, front[0])
    mechanisms = [*start.composition.parts, *search.most_useful(effort.n_mechanisms)]
    test = ScoreTest(vocabulary, evaluator, subject.groups)
    grammar = GrammarSearch(test, evaluator, settings, vocabulary.library, mechanisms, effort)
    plain = search.tried[guessing(search.library)]
    grammar.run(list(dict.fromkeys([start, plain])))
    own = Finalists(grammar.bench, population, evaluator, selection, "grammar", "grammar")
    new = [x for x in own.of_front(grammar.contenders(), 1 if is_frugal else 3)]
    own.fit([x for x in new if x.composition.n_rivals(grammar.library)])
    earlier = losers(population, found.picks) - own.fitted.keys()
    picked = selection.pick(population.ranked(), earlier)
    if one := own.fitted.get(picked.name):
        picked = own.explain(picked, grammar.stability(own, one))
    found.picks["grammar"] = picked
    if one or picked.name in finalists.fitted:
        found.left[picked.name] = grammar.near_misses(one or start)
    screened = rows_of(search.tried | grammar.tried)
    return replace(found, screened=screened, n_terms=grammar.n_screened, grammar=grammar)


def _notes(search: LibrarySearch, is_finished: bool) -> tuple[str, ...]:
    notes = list(search.library.notes)
    if not is_finished:
        notes.append(
            f"The library's search stopped at {search.limit:,} models, with moves left to try. "
            "Raise `search.library_candidates`."
        )
    if failed := [x for x in search.tried.values() if not x.estimate]:
        notes.append(
            f"{len(failed)} of the library's models gave no likelihood, the first being "
            f"{failed[0].composition}. `cogsmith fit` says why."
        )
    return tuple(notes)


def replay_composed(
    recorded: Search, population: Population, evaluator: Evaluator, selection: Selection
) -> Composed:
    """The finalists are fitted again. They are not searched for, as the library may have grown."""
    found = Composed(screened=recorded.screened)
    return found
