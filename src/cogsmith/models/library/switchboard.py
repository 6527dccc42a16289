"""One model that is any composition of a library's parts, so that all are compiled at once."""

from collections.abc import Mapping, Sequence

from cogsmith.models.kept import KEPT, KEPT_SCORE
from cogsmith.models.library.composition import gated, indented, model_body
from cogsmith.models.library.definitions import Mechanism
from cogsmith.models.library.parts import CARRY, Library, Part


def switchboard(
    library: Library, more: Sequence[str] = (), keeps_score: bool = True
) -> tuple[str, list[str]]:
    """Returns its source, and its parameters: every dial, then `more`, and then the name of each
    part with a `?`, which is 1 if that is on. In each trial it records the probabilities of plain
    choices or, among other responses, the score so far."""
    switches = {name: f"is_on_{index}" for index, name in enumerate(library.parts)}
    recorders = [
        plain_part(f"{KEPT}policy", index, {"mix": f"{KEPT}policy_{index} = policy"})
        for index in range(len(library.stages))
    ]
    if library.has_responses:
        recorders = [plain_part(KEPT_SCORE, 0, {CARRY: f"{KEPT_SCORE} = 0"})] * keeps_score

    def guarded(part: Part, place: str) -> list[str]:
        if part.name in library.required or part.name not in switches:
            return part.code[place].splitlines()
        return [f"if {switches[part.name]}:", *indented(part.code[place].splitlines())]

    parameters = [f"{name}=(0, 1)" for name in [*library.dials, *more, *switches.values()]]
    parts = [*gated(list(library.parts.values()), switches), *recorders]
    body = model_body(library.stages, parts, guarded)
    source = "\n".join([f"def model({', '.join(['task', *parameters])}):", *indented(body), ""])
    return source, [*library.dials, *more, *(f"{name}?" for name in switches)]


def plain_part(name: str, stage: int, code: Mapping[str, str], rating: str | None = None) -> Part:
    """Bookkeeping that is written by the program, and not in a file of mechanisms."""
    return Part(name, name, Mechanism.model_construct(), stage, {}, dict(code), (), "", rating)
