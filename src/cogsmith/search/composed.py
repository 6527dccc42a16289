"""The models that are composed of parts: first the library's, then the grammar's, and then the
grammar's with an LLM's ideas."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from cogsmith.fits.result import Row
from cogsmith.models.contract import ModelError
from cogsmith.models.grammar.ideas import with_ideas
from cogsmith.models.library.moves import guessing
from cogsmith.responses.choices import CHOICES
from cogsmith.search.evaluator import Evaluator
from cogsmith.search.population import Population
from cogsmith.search.proposers.bench import Tried, Unrunnable
from cogsmith.search.proposers.finalists import Finalists, rows_of
from cogsmith.search.proposers.grammar import Effort, GrammarSearch
from cogsmith.search.proposers.ideas import measured_ideas
from cogsmith.search.proposers.leads import ScoreTest
from cogsmith.search.proposers.library import LibrarySearch, library_search
from cogsmith.search.record import TEMPLATE, Arm, Candidate, Search
from cogsmith.search.selection import Selection, losers
from cogsmith.search.subject import Subject

_MECHANISMS = 5  # of the library's that the grammar may take, besides those of its pick
_MEASURED = ("gap", "se", "worse", "returns", "agree")  # of a part, on the search's own people


@dataclass(frozen=True)
class Composed:
    picks: dict[Arm, Candidate] = field(default_factory=dict)
    screened: tuple[Row, ...] = ()
    notes: tuple[str, ...] = ()
    n_terms: int = 0
    ideas: tuple[Row, ...] = ()
    grammar: tuple[GrammarSearch, Tried] | None = None  # with the model from which ideas start


def search_composed(
    subject: Subject, population: Population, evaluator: Evaluator, selection: Selection
) -> Composed:
    """Adds its candidates to the population."""
    settings = population.settings
    search = library_search(subject.library(), evaluator, settings)
    notes = _notes(search, search.run())
    is_frugal = search.library.has_many_options
    finalists = Finalists(search.bench, population, evaluator, selection, "library", "library")
    front = finalists.of_front(search.ranked(), 1 if is_frugal else 3)
    finalists.fit([*front, *search.runners_up(0 if is_frugal else 1)])
    picked = selection.pick(population.ranked())
    if picked.name in finalists.fitted:
        picked = finalists.explain(picked)
    picks: dict[Arm, Candidate] = {"library": picked}
    if not settings.grammar:
        return Composed(picks, rows_of(search.tried), notes)

    vocabulary = subject.vocabulary(search.library)
    start = finalists.fitted.get(picked.name, front[0])
    effort, lines, mechanisms = _plan(search, subject, start)
    test = ScoreTest(vocabulary, evaluator, subject.groups)
    grammar = GrammarSearch(test, evaluator, settings, vocabulary.library, mechanisms, effort)
    try:
        grammar.run(lines)
    except (ModelError, Unrunnable) as error:  # the library's work is not lost for that
        notes += (f"The grammar could not search this task: {error}",)
        return Composed(picks | {"grammar": picked}, rows_of(search.tried), notes)
    own = Finalists(grammar.bench, population, evaluator, selection, "grammar", "grammar")
    picks["grammar"], start = _pick(grammar, own, picks, start)
    screened = rows_of(search.tried | grammar.tried)
    return Composed(picks, screened, notes, grammar.n_screened, grammar=(grammar, start))


def _plan(
    search: LibrarySearch, subject: Subject, start: Tried
) -> tuple[Effort, list[Tried], list[str]]:
    """The grammar's effort, the models that it starts from, and the mechanisms that it may take.
    It does less where each fit costs more."""
    plain = search.tried[guessing(search.library)]
    if search.library.has_many_options:
        return Effort(n_leads=6, most_added=1, n_finalists=1, most_parameters=8), [plain], []
    if subject.layout.by_rate:
        return Effort(), [start], []
    if subject.layout.responses != (CHOICES,):
        room = start.size + 3
        return Effort(n_leads=4, most_added=1, n_finalists=1, most_parameters=room), [start], []
    mechanisms = [*start.composition.parts, *search.most_useful(_MECHANISMS)]
    return Effort(), list(dict.fromkeys([start, plain])), mechanisms


def try_ideas(
    found: Composed,
    lines: Sequence[str],
    population: Population,
    evaluator: Evaluator,
    selection: Selection,
) -> Composed:
    """The grammar goes on from its pick, and adds only terms that have an idea in them."""
    if not found.grammar:
        return found
    earlier, start = found.grammar
    usable, rows = measured_ideas(lines, earlier.test)
    found = replace(found, ideas=tuple(rows))
    if not usable:
        return found
    test = replace(earlier.test, vocabulary=with_ideas(earlier.test.vocabulary, usable))
    grammar = replace(earlier, test=test, is_for_ideas=True, mechanisms=(), answers={})
    try:
        grammar.run([start])
    except (ModelError, Unrunnable) as error:
        return replace(found, notes=(*found.notes, f"The LLM's ideas could not be run: {error}"))
    own = Finalists(grammar.bench, population, evaluator, selection, "grammar", "both")
    picked, _ = _pick(grammar, own, found.picks, start)
    return replace(found, picks=found.picks | ({"both": picked} if picked.arm == "both" else {}))


def _pick(
    grammar: GrammarSearch, own: Finalists, picks: dict[Arm, Candidate], start: Tried
) -> tuple[Candidate, Tried]:
    """Of the earlier picks and this search's finalists: explained, and as it was screened."""
    population = own.population
    earlier = losers(population, picks)
    leaders = own.of_front(grammar.contenders(), grammar.effort.n_finalists)
    own.fit([one for one in leaders if grammar.has_added_to(one)])
    picked = _next_pick(population, own.selection, picks, earlier)
    if one := own.fitted.get(picked.name):
        picked = own.explain(picked, grammar.stability)
    if picked.name != TEMPLATE and (one or not picked.left):
        picked = population.amend(picked, left=grammar.near_misses(one or start))
    return picked, one or start


def _next_pick(
    population: Population, selection: Selection, picks: dict[Arm, Candidate], lost: set[str]
) -> Candidate:
    """A model must score better than the earlier picks to replace them. Were being smaller and
    within noise enough, each proposer in turn could give a little away."""
    to_beat = min(map(population.score, picks.values()), default=np.inf)
    ranked = population.ranked()
    worse = {x.name for x in ranked if population.score(x) > to_beat}
    return selection.pick(ranked, lost | (worse - {x.name for x in picks.values()}))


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
    picks: dict[Arm, Candidate] = {}
    arms: list[Arm] = ["library", "grammar", "both"] if recorded.settings.grammar else ["library"]
    for arm in arms:
        earlier = losers(population, picks)
        finalists = [x for x in recorded.candidates if x.is_composed and x.arm == arm]
        near = [x.fit.participants[0].parameters if x.fit else None for x in finalists]
        unfitted = [population.checked(replace(x, fit=None, duplicate_of=None)) for x in finalists]
        population.add(list(map(_as_refitted, finalists, evaluator.fitted(unfitted, near))))
        picked = _next_pick(population, selection, picks, earlier)
        picks |= {arm: picked} if arm != "both" or picked.arm == arm else {}
    return Composed(picks, recorded.screened, (), recorded.n_terms, recorded.ideas)


def _as_refitted(old: Candidate, new: Candidate) -> Candidate:
    """What was measured of its parts does not hold for other people or trials."""
    if old.fit and new.fit:
        before, after = old.fit.values("n_choices"), new.fit.values("n_choices")
        if np.array_equal(before, after) and np.allclose(
            old.fit.values("nll"), new.fit.values("nll"), rtol=1e-3
        ):
            return new
    parts = tuple({k: x for k, x in part.items() if k not in _MEASURED} for part in new.parts)
    return replace(new, parts=parts)
