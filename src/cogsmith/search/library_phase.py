"""The library's share of a search: screening, full fits for the finalists, and removals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from cogsmith.fits.result import Row
from cogsmith.models.library.composition import Composition, written_names
from cogsmith.models.library.moves import without
from cogsmith.models.library.parts import Dial, Library
from cogsmith.search.evaluator import Evaluator
from cogsmith.search.population import Population
from cogsmith.search.proposers.library import LibrarySearch, Tried, library_search
from cogsmith.search.record import Candidate, Search
from cogsmith.search.selection import Selection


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
    while (picked := selection.pick(population.ranked())).parts and "without" not in picked.parts[
        0
    ]:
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
