"""The compositions that are one step from another, and those that a name stands for."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import combinations

from cogsmith.errors import CogsmithError
from cogsmith.models.library.composition import Composition
from cogsmith.models.library.parts import Library, Part

Ties = Iterable[Collection[str]]


def composition_of(
    library: Library, names: Collection[str], ties: Ties = (), shared: Collection[str] = ()
) -> Composition | None:
    """With what these parts need, in the one order. None if two of them exclude each other."""
    wanted = library.with_needs([*names, *library.required])
    responses = {part.response for part in wanted}
    for base in (x for x in library.mechanisms if x.is_base and x.response in responses):
        if not any(part.is_base and part.clashes_with(base) for part in wanted):
            wanted = library.with_needs([base.name, *(part.name for part in wanted)])
    parts = [part for part in wanted if not part.is_bookkeeping]
    if any(one.clashes_with(other) for one, other in combinations(parts, 2)):
        return None
    dials = [name for part in parts for name in part.dials]
    groups: list[set[str]] = []
    for tie in map(set, ties):
        joined = tie.union(*(group for group in groups if group & tie))
        groups = [*(group for group in groups if not group & tie), joined]
    ordered = sorted(tuple(name for name in dials if name in group) for group in groups)
    tied = Composition(tuple(x.name for x in parts), tuple(x for x in ordered if len(x) > 1))
    leaders = {tied.leader(name) for name in shared}
    return Composition(tied.parts, tied.ties, tuple(name for name in dials if name in leaders))


def guessing(library: Library) -> Composition:
    return Composition(library.required)


def without(library: Library, composition: Composition, name: str) -> Composition:
    """What needs that part goes too."""
    kept = [x for x in composition.parts if library.parts[name] not in library.with_needs([x])]
    shared = [x for x in library.dials if composition.leader(x) in composition.shared]
    dropped = composition_of(library, kept, composition.ties, shared)
    assert dropped
    return dropped


def neighbours(
    library: Library, composition: Composition, moves: Collection[str]
) -> dict[Composition, str]:
    """Each with the move that leads to it, in words."""
    found: dict[Composition, str] = {}
    for words, other in _steps(library, composition):
        if other and other != composition and words.split()[0].removeprefix("un") in moves:
            found.setdefault(other, words)
    return found


def _steps(library: Library, current: Composition) -> Iterator[tuple[str, Composition | None]]:
    def adding(base: Composition, names: Sequence[str], ties: Ties = ()) -> Composition | None:
        return composition_of(library, [*base.parts, *names], [*base.ties, *ties], base.shared)

    fitted = current.dials(library)
    absent = [part for part in library.mechanisms if part.name not in current.parts]
    for part in absent:
        yield f"add {part.name}", adding(current, [part.name])
        # With a rate that the model has, a mechanism may cost nothing.
        for name in part.dials:
            if partner := next((x for x in fitted if _can_tie(library, name, x)), None):
                yield f"add {part.name}, tied", adding(current, [part.name], [(name, partner)])
        twins = [x for x in absent if x.general_name == part.general_name]
        if len(twins) > 1 and part is twins[0]:
            ties = zip(*(twin.dials for twin in twins), strict=True)
            yield f"add {part.general_name}", adding(current, [x.name for x in twins], ties)
    for name in (x for x in current.parts if x not in library.required):
        part = library.parts[name]
        yield f"drop {name}", (rest := without(library, current, name))
        for other in absent:
            is_alike = other.definition.kind == part.definition.kind and other.stage == part.stage
            if (is_alike or other.clashes_with(part)) and name not in other.needs:
                yield f"swap {name} for {other.name}", adding(rest, [other.name])
    for pair in combinations(fitted, 2):
        if _can_tie(library, *pair):
            yield f"tie {' and '.join(pair)}", adding(current, [], [pair])
    for group in current.ties:
        for name in group[1:]:
            looser = [[x for x in tie if x != name] for tie in current.ties]
            yield f"untie {name}", composition_of(library, current.parts, looser, current.shared)
    for name in fitted:
        words = f"unshare {name}" if name in current.shared else f"share {name}"
        shared = set(current.shared) ^ {name}
        yield words, composition_of(library, current.parts, current.ties, shared)


def _can_tie(library: Library, name: str, other_name: str) -> bool:
    """Only where the tie has a meaning, and would not just switch a mechanism off."""
    one, other = library.dials[name], library.dials[other_name]
    is_alike = one.base == other.base or one.like == other_name or other.like == name
    is_alike &= (one.low, one.high) == (other.low, other.high)
    return is_alike and one.start != other_name and other.start != name


def named(library: Library, text: str) -> Composition:
    """From mechanisms, classic models and ties, joined by +."""
    parts: list[str] = []
    ties: list[list[str]] = []
    for word in _expanded(library, [word.strip() for word in text.split("+")], ()):
        if "=" in word:
            ties.append([name.strip() for name in word.split("=")])
            continue
        if not (matches := _matches(library, word)):
            raise CogsmithError(f"{word!r} is no mechanism that suits this task")
        parts += [part.name for part in matches]
    dials = {x: dial for part in library.with_needs(parts) for x, dial in part.dials.items()}
    known = {*dials, *(dial.base for dial in dials.values())}
    groups = []
    for tie in ties:
        if lacking := [name for name in tie if name not in known]:
            raise CogsmithError(f"it has no parameter {lacking[0]!r} to tie")
        # A name without its choice's number is tied within each choice.
        for number in range(1, len(library.stages) + 1):
            group = [x if x in dials else f"{x}_{number}" for x in tie]
            groups.append([name for name in group if name in dials])
            if len({(dials[x].low, dials[x].high) for x in groups[-1]}) > 1:
                raise CogsmithError(f"{' and '.join(tie)} have other bounds, and cannot be tied")
    if not (composition := composition_of(library, parts, groups)):
        raise CogsmithError("two of its mechanisms exclude each other")
    return composition


def _matches(library: Library, word: str) -> list[Part]:
    return [x for x in library.mechanisms if word in (x.name, x.mechanism, x.general_name)]


def _expanded(library: Library, words: Sequence[str], within: tuple[str, ...]) -> list[str]:
    found = []
    for word in words:
        if word in library.classics and word not in within:
            classic = library.classics[word]
            found += _expanded(library, classic.mechanisms, (*within, word))
            if all("=" in x or _matches(library, x) for x in classic.where_suited):
                found += classic.where_suited
        else:
            found.append(word)
    return found


def classics(library: Library) -> dict[str, Composition]:
    """Those whose mechanisms all suit the task."""
    found = {}
    for name in library.classics:
        try:
            found[name] = named(library, name)
        except CogsmithError:
            continue
    return found
