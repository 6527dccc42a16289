"""Writes a term out as a part of a model, with its name, its equation and its sentence."""

import ast
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from cogsmith.models.edits import folded
from cogsmith.models.grammar import memories
from cogsmith.models.grammar.known import source_of
from cogsmith.models.grammar.recipes import Gating, Recipe
from cogsmith.models.grammar.sentences import sentences
from cogsmith.models.grammar.vocabulary import Vocabulary, names_in
from cogsmith.models.grammar.words import Outlet
from cogsmith.models.library.definitions import Mechanism
from cogsmith.models.library.parts import Dial, Library, Part, Term
from cogsmith.models.slopes import link_of
from cogsmith.syntax import names_read, parse_code, parse_expression, substituted

_LARGEST = 20  # change of a logit, at a weight's bound
_LARGEST_FACTOR = 4  # its log, by which a gate multiplies a dial
_ODDS = (1, 50)
_REACH = (0.1, 8)


@dataclass(frozen=True)
class Screened:
    """What the score test found of a term."""

    rate: float
    weight: float
    spread: float  # of its values
    n_rivals: int


def part_of(
    recipe: Recipe | Gating, screened: Screened, vocabulary: Vocabulary, library: Library
) -> Part:
    """Its names differ from all in the library."""
    taken = names_in(library) | library.parts.keys()
    name = _unused(recipe.name, taken)
    if isinstance(recipe, Gating):
        weight = _unused(f"{recipe.gate.name}_effect", taken)
        return _gating_part(name, weight, recipe, screened, vocabulary, library)
    outlet = vocabulary.outlets[recipe.outlet]
    weight = f"{name}_weight"
    dials = {weight: _weight(weight, _LARGEST * outlet.unit / screened.spread, screened)}
    value, code = recipe.signal.or_zero(), dict[str, str]()
    if recipe.memory:
        value, code, more = _remembered(name, recipe, screened.rate)
        dials |= more
    gate = recipe.gate.or_zero() if recipe.gate else "1"
    parts = {"weight": weight, "gate": gate, "value": value}
    code[outlet.place] = _filled(outlet.line("weight * gate * value", recipe.is_lean), parts)
    known, source = source_of(recipe)
    term = Term(sentences(recipe, vocabulary, library), weight, screened.n_rivals, known)
    equation = "; ".join(code[x] for x in ("setup", outlet.place, "remember") if x in code)
    return _part(name, recipe, code, dials, equation, source, term, vocabulary, outlet)


def _part(
    name: str,
    recipe: Recipe | Gating,
    code: dict[str, str],
    dials: dict[str, Dial],
    equation: str,
    source: str,
    term: Term,
    vocabulary: Vocabulary,
    outlet: Outlet | None = None,
    gates: dict[str, str] | None = None,
) -> Part:
    needs = needs_of(" ".join([*code.values(), *(gates or {}).values()]), vocabulary)
    helping = [x for x in vocabulary.library.with_needs(needs) if x.name.startswith("(")]
    given = "; ".join(line for helper in helping for line in helper.code.values())
    equation = _on_one_line(f"{equation}; where {given}" if given else equation)
    needs += (recipe.part,) if isinstance(recipe, Gating) else ()
    kind = "idea" if recipe.is_idea else "term"
    definition = Mechanism.model_construct(equation=equation, source=source, kind=kind)
    stage, rating = (outlet.stage, outlet.rating) if outlet else (0, None)
    return Part(
        name, name, definition, stage, dials, code, needs, equation, rating, gates or {}, term
    )


def needs_of(code: str, vocabulary: Vocabulary) -> tuple[str, ...]:
    """The bookkeeping that sets the variables of this code."""
    used = names_read(code)
    needs = [part.name for variable, part in vocabulary.helpers.items() if variable in used]
    if used & {"amounts", "chances"}:
        needs += [x.name for x in vocabulary.library.parts.values() if x.mechanism == "prospects"]
    return tuple(needs)


def _unused(name: str, taken: Collection[str]) -> str:
    endings = ("", "_weight", "_rate", "_count", "_odds", "_reach")
    tried = (name if number == 1 else f"{name}_{number}" for number in range(1, len(taken) + 2))
    return next(x for x in tried if not any(x + ending in taken for ending in endings))


def _weight(name: str, bound: float, screened: Screened) -> Dial:
    bound = float(f"{bound:.2g}")
    start = max(-bound / 4, min(bound / 4, screened.weight))
    return Dial(name, -bound, bound, start, None, False)


def _remembered(
    name: str, recipe: Recipe, rate: float
) -> tuple[str, dict[str, str], dict[str, Dial]]:
    """Its value, the lines that keep it, and their dials."""
    memory, address, context = recipe.memory, recipe.address, recipe.context
    assert memory and address

    def indexed(table: str, *indices: str) -> str:
        return f"{table}[{', '.join(x for x in indices if x)}]" if any(indices) else table

    def filled(value: str) -> str:
        shape = (*context.sizes, *address.shape)
        if not shape:
            return value
        size = shape if len(shape) > 1 else shape[0]
        return {"0.0": f"np.zeros({size})", "1.0": f"np.ones({size})"}.get(
            value, f"np.full({size}, {value})"
        )

    is_belief = memory == memories.BELIEF
    setup = [f"{name} = {filled(f'1 / {address.shape[0]}' if is_belief else '0.0')}"]
    setup += [f"{name}_count = {filled('1.0')}"] * memory.has_counts
    share = _filled(address.share or "1", {"reach": f"{name}_reach"})
    lines = memory.update if address.shape or memory != memories.LAST else "cell = signal"
    if memory.has_counts and address.reach:  # it is long, and slow
        lines, share = f"{name}_share = {share}\n{lines}", f"{name}_share"
    meanings = {
        "memory": indexed(name, *context.keys),
        "cell": indexed(name, *context.keys, address.at),
        "count": indexed(f"{name}_count", *context.keys, address.at),
        "share": share,
        "signal": recipe.signal.code,
        "rate": f"{name}_rate",
        "odds": f"{name}_odds",
        "size": str(address.shape[0] if address.shape else 1),
    }
    update = _filled(lines, meanings)
    if when := " and ".join(dict.fromkeys(filter(None, [address.when, recipe.signal.when]))):
        update = "\n    ".join([f"if {when}:", *update.splitlines()])
    ranges: dict[str, tuple[float, float, float]] = {}
    ranges |= {"rate": (0, recipe.top_rate, rate)} if memory.has_rate else {}
    ranges |= {"odds": (*_ODDS, memories.FIRST_ODDS)} if is_belief else {}
    ranges |= {"reach": (*_REACH, address.reach)} if address.reach else {}
    dials = {f"{name}_{x}": Dial(f"{name}_{x}", *y, None, False) for x, y in ranges.items()}
    value = _filled(memory.read, {"memory": address.read(meanings["memory"])})
    return value, {"setup": "\n".join(setup), "remember": update}, dials


def _filled(code: str, meanings: Mapping[str, str]) -> str:
    return ast.unparse(folded(parse_code(ast.unparse(substituted(parse_code(code), meanings)))))


def _on_one_line(code: str) -> str:
    return (
        re.sub(r"\n *", "; ", re.sub(r":\n *", ": ", code)).replace("task.", "").replace("np.", "")
    )


def gated_dial(name: str, dial: Dial, push: str) -> str:
    """A share stays within 0 and 1, and what is positive stays so."""
    if (link := link_of(dial.low, dial.high)) == "identity":
        return f"{name} + {push}"
    factor = f"np.exp(min({push}, 20))"
    return f"{name} ** (1 / {factor})" if link == "logit" else f"{name} * {factor}"


def _gating_part(
    name: str,
    weight: str,
    recipe: Gating,
    screened: Screened,
    vocabulary: Vocabulary,
    library: Library,
) -> Part:
    dial = library.dials[recipe.dial]
    bound = (dial.high if dial.low < 0 else _LARGEST_FACTOR) / recipe.gate_size
    push = _filled("weight * gate", {"weight": weight, "gate": recipe.gate.or_zero()})
    expression = gated_dial(recipe.dial, dial, push)
    if recipe.gate.is_flag:  # it cannot overflow
        expression = expression.replace(f"min({push}, 20)", push)
    expression = ast.unparse(parse_expression(expression))
    term = Term(sentences(recipe, vocabulary, library), weight, screened.n_rivals, "")
    dials = {weight: _weight(weight, bound, screened)}
    equation = f"{recipe.dial} becomes {expression}"
    gates = {recipe.dial: expression}
    return _part(name, recipe, {}, dials, equation, "", term, vocabulary, gates=gates)
