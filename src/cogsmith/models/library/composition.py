"""Composes parts into a readable model."""

import ast
import copy
import re
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from cogsmith.models.edits import folded
from cogsmith.models.library.definitions import BEFORE_ANSWER
from cogsmith.models.library.inputs import Stage
from cogsmith.models.library.parts import AGAIN, CARRY, Library, Part, write_out
from cogsmith.syntax import changed_by, names_read, parse_code, parse_expression, substituted

SHARED = "  # fitted once, for everyone"
_WIDTH = 100
_PROCESSES = {
    "race": "race(drift, threshold, latency{})",
    "ballistic_race": "lba(drift, threshold, start_share * threshold, latency{})",
    "diffusion": "diffusion(drift, threshold, sigmoid(lean), latency{})",
}
# A diffusion's optional arguments, and the variable in which mechanisms give each.
_IN_FULL = {
    "drift_sd": "drift_scatter",
    "start_range": "start_scatter",
    "delay_range": "delay_scatter",
    "collapse": "closing_speed",
}
_APPRAISED = re.compile(r"( *)(\w+) = appraised\((.+)\)")

Lines = Callable[[Part, str], list[str]]  # a part's, in a place

# They carry a value from one part's line to the next, and nothing reads them a trial later.
_PASSING = frozenset(
    """start reward other_reward rate logits policy reliance utilities weights k_times_delay worth
    importance""".split()
)
_OF_RESPONSES = frozenset(
    """drift threshold lean latency start_share expected scatter likely_answer swapped""".split()
) | set(_IN_FULL.values())
_NEEDLESS_IF_UNREAD = frozenset({"amounts", "chances", "delays"})
_INLINED_WIDTH = 88


@dataclass(frozen=True)
class Composition:
    parts: tuple[str, ...] = ()  # in the library's order, without bookkeeping
    ties: tuple[tuple[str, ...], ...] = ()  # the dials in each are one, which the first stands for
    shared: tuple[str, ...] = ()  # dials with one value for everyone

    def leader(self, dial: str) -> str:
        return next((group[0] for group in self.ties if dial in group), dial)

    def dials(self, library: Library) -> list[str]:
        """Those that are fitted, to each person or to everyone."""
        names = [name for part in self.parts for name in library.parts[part].dials]
        return [name for name in names if self.leader(name) == name]

    def n_unfitted(self, library: Library) -> int:
        """Its mechanisms that have no parameter of their own. They too make a model larger."""
        fitted = set(self.dials(library))
        parts = [library.parts[x] for x in self.parts]
        has_own = {x.general_name for x in parts if fitted & set(x.dials)}
        return len({x.general_name for x in parts} - has_own)

    def n_rivals(self, library: Library) -> tuple[int, ...]:
        """For each term of the grammar's, among how many it was chosen."""
        return tuple(term.n_rivals for x in self.parts if (term := library.parts[x].term))

    def __str__(self) -> str:
        ties = ["=".join(group) for group in self.ties]
        shared = f"; shared: {', '.join(self.shared)}" if self.shared else ""
        return (" + ".join([*self.parts, *ties]) or "guessing") + shared


def written_names(library: Library, composition: Composition) -> dict[str, str]:
    """Each dial's name in the code. It has its choice's number only where that tells it apart."""
    leaders = composition.dials(library)
    bases = [library.dials[name].base for name in leaders]
    names = {x: y if bases.count(y) == 1 else x for x, y in zip(leaders, bases, strict=True)}
    dials = [name for part in composition.parts for name in library.parts[part].dials]
    return {name: names[composition.leader(name)] for name in dials}


def compose(
    library: Library, composition: Composition, values: Mapping[str, float] | None = None
) -> str:
    """`values` has those of the shared dials."""
    parts = library.with_needs(composition.parts)
    names = written_names(library, composition)
    body = model_body(library.stages, gated(parts), _own_lines)
    renamed = ast.unparse(substituted(parse_code("\n".join(body)), names))
    lines = [f"{names[x]} = {(values or {}).get(x, 0):.4g}{SHARED}" for x in composition.shared]
    lines += _tidied(renamed, any(part.response for part in parts)).splitlines()
    free = [name for name in composition.dials(library) if name not in composition.shared]
    parameters = [
        f"{names[x]}=({library.dials[x].low:g},\0{library.dials[x].high:g})" for x in free
    ]
    head = _wrapped(f"def model({', '.join(['task', *parameters])}):", "", " " * 10)
    about = _wrapped(f'"""{_in_words(library, composition)}"""', " " * 4, " " * 4)
    return "\n".join([head.replace("\0", " "), about, *indented(lines), ""])


def is_within(library: Library, composition: Composition, most_lines: int) -> bool:
    """Most are so short that they need not be written out to know it."""
    parts = library.with_needs(composition.parts)
    n_lines = len(model_body(library.stages, parts, _own_lines))
    n_letters = sum(len(x) + 20 for x in [*composition.parts, *composition.dials(library)])
    if n_lines + len(composition.shared) + 2 + n_letters // (_WIDTH // 2) <= most_lines:
        return True
    return len(compose(library, composition).splitlines()) <= most_lines


def _own_lines(part: Part, place: str) -> list[str]:
    return part.code[place].splitlines()


def _wrapped(text: str, first: str, later: str) -> str:
    return textwrap.fill(
        text, _WIDTH, initial_indent=first, subsequent_indent=later, break_long_words=False
    )


def _in_words(library: Library, composition: Composition) -> str:
    names = [library.parts[name].general_name for name in composition.parts]
    titles = [name.replace("_", " ").replace(":", ": ") for name in names]
    text = ", ".join(dict.fromkeys(titles)) or "guesses at random"
    return f"{text[0].upper()}{text[1:]}."


def gated(parts: Sequence[Part], switches: Mapping[str, str] | None = None) -> list[Part]:
    """With what each gate makes of its dial, in that dial's place. In a switchboard, a gate acts
    only while the variable that `switches` names for it is on."""
    meanings: dict[str, str] = {}
    for part in parts:
        for dial, expression in part.gates.items():
            before = {dial: meanings.get(dial, dial)}
            after = ast.unparse(substituted(parse_expression(expression), before))
            condition = f" if {switches[part.name]} else ({before[dial]})" if switches else ""
            meanings[dial] = after + condition

    def rewritten(code: str) -> str:
        return ast.unparse(substituted(parse_code(code), meanings))

    if not meanings:
        return list(parts)
    return [replace(x, code={at: rewritten(code) for at, code in x.code.items()}) for x in parts]


def model_body(stages: Sequence[Stage], parts: Sequence[Part], lines: Lines) -> list[str]:
    def placed(among: Sequence[Part], *places: str) -> list[str]:
        written = [(part, at) for at in places for part in among if at in part.code]
        return [y for part, at in written for x in lines(part, at) for y in appraised(x, part)]

    def appraised(line: str, part: Part) -> list[str]:
        """`name = appraised(x)` does to another outcome what was done to the one received."""
        if not (match := _APPRAISED.fullmatch(line)):
            return [line]
        indent, name, outcome = match.groups()
        again = placed([x for x in parts if x.stage == part.stage], AGAIN)
        tree = parse_code("\n".join(["reward = outcome", *again]))
        code = ast.unparse(substituted(tree, {"reward": name, "outcome": outcome}))
        return [indent + x for x in code.splitlines()]

    def rating(name: str) -> list[str]:
        answering = placed([part for part in parts if part.rating == name], *BEFORE_ANSWER)
        return [*answering, "task.respond(likely_answer)"] if answering else []

    def choice(stage: Stage, present: Sequence[Part]) -> list[str]:
        deciding = [
            *placed(present, "value", "total"),
            f"logits = np.zeros({stage.n_options})",
            *placed(present, "choose", "scale"),
        ]
        if pacing := placed(present, "pace"):
            own = {part.mechanism for part in present}
            process = next((x for x in _PROCESSES if x in own), "diffusion")
            written = names_read(" ".join(x.code.get("pace", "") for x in present))
            full = {key: x for key, x in _IN_FULL.items() if x in written}
            call = _PROCESSES[process].format("".join(f", {key}={x}" for key, x in full.items()))
            absent = [f"{x} = 0.0" for x in full.values()]
            return [*deciding, *absent, *pacing, f"{stage.choice} = task.choose({call})"]
        mixing = [write_out("policy = softmax(logits)", stage, {}), *placed(present, "mix")]
        return [*deciding, *mixing, f"{stage.choice} = task.choose(policy)"]

    choosing = []
    learning = []
    for index, stage in enumerate(stages):
        present = [part for part in parts if part.stage == index and not part.rating]
        choosing += [line for name in stage.rated_before for line in rating(name)]
        choosing += choice(stage, present) if stage.n_options else []
        choosing += [line for name in stage.rated_after for line in rating(name)]
        updates = placed(present, "appraise", "rate")
        # What appraises learns last, so that all of a trial's outcomes are on one scale.
        updates += placed(sorted(present, key=lambda part: AGAIN in part.code), "learn")
        if "outcome" in stage.optional:
            updates = _only_if(f"not np.isnan({stage.roles['outcome']})", updates)
        # Bookkeeping comes last, so that mechanisms still see the trial before.
        updates += placed(sorted(present, key=lambda part: part.is_bookkeeping), "remember")
        learning += _only_if(f"{stage.choice} >= 0", updates) if stage.may_be_unasked else updates
    of_answers = sorted((x for x in parts if x.rating), key=lambda part: part.is_bookkeeping)
    learning += placed(of_answers, "remember")
    learning += placed(parts, CARRY)
    return [*placed(parts, "setup"), "while task.next_trial():", *indented(choosing + learning)]


def _only_if(condition: str, lines: list[str]) -> list[str]:
    return [f"if {condition}:", *indented(lines)] if lines else []


def indented(lines: Sequence[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def _tidied(code: str, has_responses: bool) -> str:
    """Makes composed lines read as one person's: what passes from part to part is written in place.
    `has_responses` if it predicts times or ratings."""
    tree = folded(parse_code(code))
    _inline_all(tree.body, _PASSING | _OF_RESPONSES if has_responses else _PASSING)
    tree = folded(
        parse_code(
            ast.unparse(tree).replace("sigmoid(0.0)", "0.5").replace("sigmoid(-abs(0.0))", "0.5")
        )
    )
    for node in ast.walk(tree):
        block = getattr(node, "body", None)
        for index, line in enumerate(block if isinstance(block, list) else ()):
            name = _assigned(line)
            if name.startswith("choice") and not _reads(tree, name):
                block[index] = ast.Expr(line.value)  # type: ignore[index]
    return ast.unparse(tree)


def _inline_all(block: list[ast.stmt], passing: frozenset[str]) -> None:
    while any(_inline(block, index, passing) for index in range(len(block))):
        pass
    for line in block:
        _inline_all(getattr(line, "body", []), passing)


def _assigned(line: ast.stmt) -> str:
    match line:
        case ast.Assign([ast.Name(name), *_]):
            return name
    return ""


def _reads(tree: ast.AST, name: str) -> int:
    names = [x for x in ast.walk(tree) if isinstance(x, ast.Name) and x.id == name]
    return sum(isinstance(x.ctx, ast.Load) for x in names)


def _inline(block: list[ast.stmt], index: int, passing: frozenset[str]) -> bool:
    """Removes this line if what it sets can be written where it is read."""
    name = _assigned(block[index])
    kind = name.rstrip("_0123456789")
    if kind not in passing | _NEEDLESS_IF_UNREAD:
        return False
    value: ast.expr = block[index].value  # type: ignore[attr-defined]
    sources = {x.id for x in ast.walk(value) if isinstance(x, ast.Name)}
    is_atom = isinstance(value, ast.Name | ast.Constant | ast.Attribute)
    readers = {}
    is_stale = False
    for position in range(index + 1, len(block)):
        line = _as_assignment(block[position], name)
        changed = changed_by(line)
        if name in changed and _assigned(line) != name:
            return False  # it is changed in place, or only sometimes
        if _reads(line, name):
            is_compound = hasattr(line, "body")
            if is_stale or (is_compound and (not is_atom or changed & sources)):
                return False
            readers[position] = line
        if _assigned(line) == name:
            break
        is_stale |= bool(changed & sources)
    n_reads = sum(_reads(line, name) for line in readers.values())
    if n_reads and (kind not in passing or (n_reads > 1 and not is_atom)):
        return False
    rewritten = {position: _with_value(line, name, value) for position, line in readers.items()}
    if not is_atom and any(len(ast.unparse(line)) > _INLINED_WIDTH for line in rewritten.values()):
        return False
    for position, line in rewritten.items():
        block[position] = line
    del block[index]
    return True


def _as_assignment(line: ast.stmt, name: str) -> ast.stmt:
    if isinstance(line, ast.AugAssign) and ast.unparse(line.target) == name:
        operation = ast.BinOp(ast.Name(name, ast.Load()), line.op, line.value)
        return parse_code(f"{name} = {ast.unparse(operation)}").body[0]
    return line


def _with_value(line: ast.stmt, name: str, value: ast.expr) -> ast.stmt:
    line = copy.deepcopy(line)
    if _assigned(line) == name:
        assert isinstance(line, ast.Assign)
        line.value = _without_neutral_start(line.value, name, ast.unparse(value))
        line.value = substituted(line.value, {name: ast.unparse(value)})  # type: ignore[assignment]
    else:
        substituted(line, {name: ast.unparse(value)})
    return parse_code(ast.unparse(line)).body[0]


def _without_neutral_start(node: ast.expr, name: str, value: str) -> ast.expr:
    """Zeros plus a term are that term, if it is a new array and no other name for an old one."""
    match node:
        case ast.BinOp(ast.Name(left), operator, ast.BinOp() | ast.Call() as term) if left == name:
            if value.startswith("np.zeros(") and value.count("(") == 1:
                if isinstance(operator, ast.Add):
                    return term
                if isinstance(operator, ast.Sub):
                    return _negated(term)
            if value.startswith("np.ones(") and value.count("(") == 1:
                return term if isinstance(operator, ast.Mult) else node
    return node


def _negated(term: ast.expr) -> ast.expr:
    if isinstance(term, ast.BinOp) and isinstance(term.op, ast.Mult | ast.Div):
        return ast.BinOp(_negated(term.left), term.op, term.right)
    return ast.UnaryOp(ast.USub(), term)
