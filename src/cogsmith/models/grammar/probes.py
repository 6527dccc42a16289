"""Switchboards with instruments: one records every phrase, and one can be nudged."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from cogsmith.models.grammar.terms import gated_dial, needs_of
from cogsmith.models.grammar.vocabulary import Vocabulary
from cogsmith.models.grammar.words import Outlet
from cogsmith.models.kept import GATE, KEPT, KEPT_SCORE, kept_names
from cogsmith.models.library.definitions import WITH_OUTCOME
from cogsmith.models.library.parts import CARRY, Library
from cogsmith.models.library.switchboard import plain_part, switchboard
from cogsmith.syntax import names_read

NUDGE, NUDGED_OPTION = "nudge__size", "nudge__option"
_LATE = {*WITH_OUTCOME, "remember"}
_SAFE_TO_SCALE = {"choose", "total", "expect", "blend", "remember"}


@dataclass(frozen=True)
class Asked:
    """A phrase's code, which is worked out before an outlet's response, or after the trial."""

    outlet: int
    is_late: bool
    code: str
    when: str = ""


def phrase_recorder(vocabulary: Vocabulary, asked: Sequence[Asked]) -> tuple[str, list[float]]:
    """A model that keeps each under its number, and a point at which it runs."""
    library = vocabulary.library
    recorders = []
    for index, one in enumerate(asked):
        outlet = vocabulary.outlets[one.outlet]
        when = " and ".join(filter(None, [outlet.asked * one.is_late, one.when]))
        line = f"{KEPT}{index} = " + (f"({one.code}) if {when} else None" if when else one.code)
        place = CARRY if one.is_late else outlet.place
        recorders.append(plain_part(f"{KEPT}{index}", outlet.stage, {place: line}, outlet.rating))
    needs = needs_of(" ".join(f"{x.code} {x.when}" for x in asked), vocabulary)
    parts = [x for x in recorders if CARRY in x.code]  # before the helpers move on
    parts += library.with_needs([*needs, *library.required])
    parts += [x for x in recorders if CARRY not in x.code]
    own = replace(library, parts={x.name: x for x in parts}, required=tuple(x.name for x in parts))
    source, parameters = switchboard(own, keeps_score=False)
    starts = {name: (dial.low + dial.high) / 2 for name, dial in own.dials.items()}
    return source, [starts.get(name, 1.0) for name in parameters]


@dataclass(frozen=True)
class Board:
    source: str
    parameters: list[str]
    widths: dict[str, int]  # of what it keeps while its recorders are on, in order
    recorders: list[str]  # their switches


def nudging_board(library: Library, outlets: Sequence[Outlet]) -> Board:
    nudgers, recorders = [], []
    widths = {f"policy_{index}": x.n_options for index, x in enumerate(library.stages)}
    for index, outlet in enumerate(outlets):
        line, place, kept = outlet.line(NUDGE, True), outlet.place, f"np.full(1, {outlet.variable})"
        if outlet.size > 1:
            line, place, kept = f"logits[int({NUDGED_OPTION})] += {NUDGE}", "scale", "logits"
        kept = f"np.log({kept})" if outlet.is_positive else kept
        where = (outlet.stage, {place: f"{KEPT}outlet_{index} = {kept}"}, outlet.rating)
        recorders.append(plain_part(f"(record {index})", *where))
        where = (outlet.stage, {outlet.place: line}, outlet.rating)
        nudgers.append(plain_part(outlet_switch(index).removesuffix("?"), *where))
        widths[f"outlet_{index}"] = outlet.size
    if not library.has_responses:  # or else the switchboard records it
        recorders.append(plain_part("(record score)", 0, {CARRY: f"{KEPT_SCORE} = 0"}))
    for name in (x for x in library.dials if moment_of(x, library, outlets) is not None):
        gates = {name: gated_dial(name, library.dials[name], f"{NUDGE} * {GATE}")}
        nudgers.append(replace(plain_part(dial_switch(name).removesuffix("?"), 0, {}), gates=gates))
    parts = library.parts | {x.name: x for x in [*nudgers, *recorders]}
    source, parameters = switchboard(replace(library, parts=parts), [NUDGE, NUDGED_OPTION, GATE])
    widths = {name: widths.get(name, 1) for name in kept_names(source)}
    return Board(source, parameters, widths, [f"{x.name}?" for x in recorders])


def outlet_switch(index: int) -> str:
    return f"(nudge {index})?"


def dial_switch(name: str) -> str:
    return f"(nudge {name})?"


def moment_of(dial: str, library: Library, outlets: Sequence[Outlet]) -> tuple[int, bool] | None:
    """The outlet whose gates are known wherever this dial is read, and whether that is only in
    learning. None if it can have no gate."""
    uses = [
        (x, at) for x in library.parts.values() for at in x.code if dial in names_read(x.code[at])
    ]
    places = {place for _, place in uses}
    own = library.dials[dial]
    is_scaled = own.low >= 0 and own.high > 1
    if not places or places & {"setup", "mix", "scale", "pace"} or any(x.is_base for x, _ in uses):
        return None
    if is_scaled and not places <= _SAFE_TO_SCALE:
        return None
    served = {(part.stage, part.rating) for part, _ in uses}
    first = [i for i, x in enumerate(outlets) if (x.stage, x.rating) in served]
    return (first[0], places <= _LATE) if first else None
