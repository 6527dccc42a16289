"""A mechanism written out for one choice of one task is a part. A library holds all that apply."""

import ast
import copy
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from cogsmith.errors import CogsmithError
from cogsmith.models.allowed import bound_names
from cogsmith.models.library.answers import ANSWER_FACTS
from cogsmith.models.library.definitions import (
    OF_RATINGS,
    OF_TIMES,
    PLACES,
    Classic,
    Definitions,
    Mechanism,
    Parameter,
    with_responses,
)
from cogsmith.models.library.inputs import MOST_TARGETS, Stage, Target
from cogsmith.models.library.roles import FACTS, RESPONSE_ROLES, ROLES, SCALES, TIME_FACTS
from cogsmith.responses.ratings import RATINGS
from cogsmith.responses.registry import DISTRIBUTIONS
from cogsmith.responses.times import TIMES
from cogsmith.syntax import changed_by, parse_code, parse_expression, substituted

NEXT = "next."
AGAIN = "appraise again"  # a part's lines for an outcome other than the one received
CARRY = "carry"  # lines that end a trial, after all else
_GIVEN = """task np math softmax sigmoid state choice rivals other logits policy appraised
    on_offer""".split()
_OF_ANY_OUTCOME = {
    "outcome": "outcome",
    "amount_won": "max(outcome, 0)",
    "amount_lost": "max(-outcome, 0)",
}


@dataclass(frozen=True)
class Dial:
    """A part's parameter, in the task's own units."""

    base: str  # its name without the number of the choice
    low: float
    high: float
    start: float | str  # for a fit: where it is off, if anywhere. A name is another dial's value
    like: str | None  # a dial to which it may be tied, besides its twins for other choices
    is_off_at_start: bool


@dataclass(frozen=True)
class Term:
    """What a part that the grammar made has besides."""

    sentences: tuple[str, str]  # for a weight above zero, and below
    weight: str  # the dial
    n_rivals: int  # it was chosen from among so many
    known_as: str  # in the literature


@dataclass(frozen=True)
class Part:
    name: str  # such as perseveration, perseveration@1 or bias:left
    mechanism: str
    definition: Mechanism
    stage: int
    dials: dict[str, Dial]
    code: dict[str, str]  # by place
    needs: tuple[str, ...]  # other parts
    equation: str  # with the values of its scales in this task
    rating: str | None = None  # whose prediction it is part of
    # For another part's dial, the expression that takes its place.
    gates: dict[str, str] = field(default_factory=dict)
    term: Term | None = None  # if the grammar made it

    @property
    def general_name(self) -> str:
        """Without the number of its choice."""
        return self.name.partition("@")[0]

    @property
    def response(self) -> str | None:
        """What a model with it predicts, besides choices."""
        return RATINGS if self.rating else TIMES if self.definition.pace else None

    @property
    def is_base(self) -> bool:
        """Whether every model that predicts its response has it."""
        return bool(self.response) and self.mechanism in (*OF_TIMES, *OF_RATINGS)

    @property
    def is_bookkeeping(self) -> bool:
        return not self.definition.equation

    def clashes_with(self, other: "Part") -> bool:
        is_apart = self.rating and other.rating and self.rating != other.rating
        return (
            self.stage == other.stage
            and not is_apart
            and (
                other.mechanism in self.definition.excludes
                or self.mechanism in other.definition.excludes
                # A timed choice has no probabilities to mix.
                or ("mix" in self.code and "pace" in other.code)
                or ("pace" in self.code and "mix" in other.code)
            )
        )


@dataclass(frozen=True)
class Library:
    stages: Sequence[Stage]
    parts: dict[str, Part]  # in the order in which their lines are written
    classics: Mapping[str, Classic]  # not all of which need apply
    notes: tuple[str, ...]  # what was assumed, or left out
    unsuited: tuple[str, ...]  # mechanisms that have no part
    required: tuple[str, ...] = ()  # parts that every composition has

    @cached_property
    def dials(self) -> dict[str, Dial]:
        return {name: dial for part in self.parts.values() for name, dial in part.dials.items()}

    @cached_property
    def mechanisms(self) -> list[Part]:
        return [part for part in self.parts.values() if not part.is_bookkeeping]

    @property
    def most_options(self) -> int:
        return max(stage.n_options for stage in self.stages)

    @property
    def has_many_options(self) -> bool:
        return any(stage.has_many_options for stage in self.stages)

    @property
    def has_responses(self) -> bool:
        """Besides plain choices."""
        return any(stage.has_responses for stage in self.stages)

    def with_needs(self, names: Collection[str]) -> list[Part]:
        wanted = set(names)
        while missing := {x for name in wanted for x in self.parts[name].needs} - wanted:
            wanted |= missing
        return [part for name, part in self.parts.items() if name in wanted]

    def without(self, names: Collection[str]) -> "Library":
        """What needs those parts goes too."""
        return replace(self, parts=_whole({k: x for k, x in self.parts.items() if k not in names}))


def _whole(parts: dict[str, Part]) -> dict[str, Part]:
    while lacking := [x for x in parts if not set(parts[x].needs) <= parts.keys()]:
        parts = {name: part for name, part in parts.items() if name not in lacking}
    return parts


def library_of(definitions: Definitions, stages: Sequence[Stage]) -> Library:
    has_responses = any(stage.has_responses for stage in stages)
    mechanisms = definitions.mechanisms if has_responses else _of_choices(definitions.mechanisms)
    roles = ROLES | RESPONSE_ROLES if has_responses else ROLES
    _check_references(mechanisms, roles | frozenset(DISTRIBUTIONS) if has_responses else roles)
    # What lasts between trials, or is fitted, is told apart by the number of its choice.
    lasting = {x for one in mechanisms.values() for x in one.lasting}
    notes = [note for stage in stages for note in stage.notes]
    parts = {}
    for name, mechanism in mechanisms.items():
        for index, stage in enumerate(stages):
            kind = mechanism.for_each
            targets = stage.targets.get(kind, []) if kind else [Target("", {})]
            if len(targets) > MOST_TARGETS:
                notes.append(f"{name} is tried for the first {MOST_TARGETS} of {len(targets)}.")
            for target in targets[:MOST_TARGETS]:
                if _applies(mechanism, stage, target, roles):
                    part = _part(name, mechanisms, stages, index, target, lasting)
                    parts[part.name] = part
    parts = _whole(parts)
    suited = {part.mechanism for part in parts.values()}
    unsuited = tuple(name for name in definitions.mechanisms if name not in suited)
    return Library(stages, parts, definitions.models, tuple(dict.fromkeys(notes)), unsuited)


def _of_choices(mechanisms: Mapping[str, Mechanism]) -> dict[str, Mechanism]:
    """Without those that a study has for its tasks with times or ratings."""
    absent = (with_responses().mechanisms.keys() | TIME_FACTS | ANSWER_FACTS) - mechanisms.keys()
    absent |= {name for name, one in mechanisms.items() if one.pace or one.is_of_answers}
    while more := {x for x in mechanisms if absent & set(mechanisms[x].needs)} - absent:
        absent |= more
    return {
        name: one.model_copy(update={"excludes": tuple(x for x in one.excludes if x not in absent)})
        for name, one in mechanisms.items()
        if name not in absent
    }


def _check_references(mechanisms: Mapping[str, Mechanism], reserved: Collection[str]) -> None:
    """All mechanisms share one function, so one's names must not overwrite another's."""
    owners = dict.fromkeys([*reserved, *_GIVEN], "every model")
    nameable = {*mechanisms, *FACTS, *TIME_FACTS, *ANSWER_FACTS}
    for name, mechanism in mechanisms.items():
        for other in [*mechanism.needs, *mechanism.excludes]:
            if other.removeprefix(NEXT) not in nameable:
                raise CogsmithError(
                    f"The mechanism {name} names {other!r}, which is neither a mechanism nor one "
                    f"of {', '.join(sorted(FACTS))}."
                )
    passing: dict[str, str] = {}
    for name, mechanism in mechanisms.items():
        lasting = {*mechanism.parameters, *_set_up_by(mechanism, mechanisms)}
        written = mechanism.written - lasting - {"logits", "policy", "other"}
        # Two that exclude each other may have the very same parameter.
        rivals = [mechanisms[x].parameters for x in mechanism.excludes if x in mechanisms]
        common = {x for x, one in mechanism.parameters.items() if one in [y.get(x) for y in rivals]}
        taken = {x: (owners | passing)[x] for x in (lasting - common) & (owners | passing).keys()}
        taken |= {x: owners[x] for x in written & owners.keys() if owners[x] not in mechanism.needs}
        if taken:
            variable = min(taken)
            raise CogsmithError(
                f"In the mechanism {name}, rename {variable}: it is a name in {taken[variable]}."
            )
        owners |= dict.fromkeys(lasting, name)
        passing = dict.fromkeys(written - owners.keys(), name) | passing


def _set_up_by(mechanism: Mechanism, mechanisms: Mapping[str, Mechanism]) -> set[str]:
    """It may set again what a mechanism that it needs has set up."""
    needed = [mechanisms[name].setup for name in mechanism.needs if name in mechanisms]
    return bound_names(parse_code(mechanism.setup)) - bound_names(parse_code("\n".join(needed)))


def _applies(mechanism: Mechanism, stage: Stage, target: Target, roles: frozenset[str]) -> bool:
    if not (stage.n_options or target.rating) or (mechanism.pace and "timed" not in stage.facts):
        return False
    trees = [parse_code(getattr(mechanism, place)) for place in PLACES]
    used = {x.id for tree in trees for x in ast.walk(tree) if isinstance(x, ast.Name)}
    used |= {y for x in mechanism.parameters.values() for y in (x.per, x.times, x.around) if y}
    used -= {name for tree in trees for name in bound_names(tree)}
    attributes = [x for tree in trees for x in ast.walk(tree) if isinstance(x, ast.Attribute)]
    if not {x.attr for x in attributes if _is_name(x.value, "task")} <= stage.readable:
        return False
    if mechanism.appraise or mechanism.rate or mechanism.learn:
        used.add("outcome")
    if mechanism.remember and "one_shot" in stage.facts:
        return False
    known = stage.roles.keys() | target.roles.keys() | {"n_states"}
    facts = _facts(stage, target) & set(mechanism.needs)
    return used & roles <= known and facts <= stage.facts | target.facts


def _facts(stage: Stage, target: Target) -> frozenset[str]:
    """Elsewhere, a fact of times or answers is a mechanism that is lacking, or a user's own."""
    facts = FACTS | TIME_FACTS if "timed" in stage.facts else FACTS
    return facts | ANSWER_FACTS if target.rating else facts


def _part(
    name: str,
    mechanisms: Mapping[str, Mechanism],
    stages: Sequence[Stage],
    index: int,
    target: Target,
    lasting: Collection[str],
) -> Part:
    mechanism = mechanisms[name]
    stage = stages[index]

    def numbered(text: str, mark: str, later: int = 0) -> str:
        return f"{text}{mark}{index + 1 + later}" if len(stages) > 1 else text

    own = {*mechanism.parameters, *_set_up_by(mechanism, mechanisms)} if target.name else set()
    bases = {x: f"{x}_{target.name}" if x in own else x for x in lasting}
    # Among several ratings, it needs the parts of its own.
    of_rating = [
        x for x in mechanism.needs if x in mechanisms and mechanisms[x].for_each == "rating"
    ]
    owners = {x: f"{x}:{target.owner}" for x in of_rating if target.owner}
    bases |= {x: f"{x}_{target.owner}" for name in owners for x in mechanisms[name].lasting}
    names = {x: numbered(base, "_") for x, base in bases.items()}
    roles = stage.roles | target.roles
    meanings = roles | names | {"choice": stage.choice}
    code = {
        place: write_out(text, stage, meanings)
        for place in PLACES
        if (text := getattr(mechanism, place))
    }
    if mechanism.equation and (again := _without_updates(mechanism.appraise, lasting)):
        code[AGAIN] = write_out(again, stage, meanings | _OF_ANY_OUTCOME)
    dials = {
        names[x]: _dial(bases[x], parameter, roles, names)
        for x, parameter in mechanism.parameters.items()
    }
    needs = [
        f"{x.removeprefix(NEXT)}@{index + 2}"
        if x.startswith(NEXT)
        else numbered(owners.get(x, x), "@")
        for x in mechanism.needs
        if x not in _facts(stage, target)
    ]
    label = numbered(f"{name}:{target.name}" if target.name else name, "@")
    equation = _with_scales(mechanism, roles)
    return Part(label, name, mechanism, index, dials, code, tuple(needs), equation, target.rating)


def _without_updates(code: str, lasting: Collection[str]) -> str:
    """What lasts must change once in a trial, however many outcomes are appraised."""
    return "\n".join(
        ast.unparse(line) for line in parse_code(code).body if changed_by(line).isdisjoint(lasting)
    )


def _with_scales(mechanism: Mechanism, roles: Mapping[str, str]) -> str:
    """Those that its lines use, and any other that its equation names."""
    code = " ".join(getattr(mechanism, place) for place in PLACES)
    words = [*re.findall(r"\w+", code), *re.findall(r"\w+_\w+", mechanism.equation)]
    values = {x: roles[x].replace("task.", "") for x in words if x in SCALES and x in roles}
    where = ", ".join(f"{x} = ({y})" if " " in y else f"{x} = {y}" for x, y in values.items())
    return f"{mechanism.equation}; where {where}" if where else mechanism.equation


def _dial(
    base: str, parameter: Parameter, roles: Mapping[str, str], names: Mapping[str, str]
) -> Dial:
    def size(role: str | None) -> float:
        if role and not re.fullmatch(r"[\d.e+-]+", roles.get(role, "")):
            raise CogsmithError(f"{base} cannot be scaled by {role!r}, which is no role's number.")
        return float(roles[role]) if role else 1.0

    scale = size(parameter.times) / size(parameter.per)
    middle = size(parameter.around) if parameter.around else 0
    low, high = (middle + float(f"{bound * scale:.4g}") for bound in parameter.bounds)
    start = parameter.off if parameter.off is not None else parameter.start
    for relation, other in (("off at", start), ("like", parameter.like)):
        if isinstance(other, str) and other not in names:
            raise CogsmithError(
                f"{base} is {relation} {other!r}, which is no mechanism's parameter."
            )
    if start is None:
        start = sum(parameter.bounds) / 2
    return Dial(
        base,
        low,
        high,
        names[start] if isinstance(start, str) else middle + start * scale,
        names.get(parameter.like or ""),
        parameter.off is not None,
    )


def write_out(code: str, stage: Stage, meanings: Mapping[str, str]) -> str:
    """A mechanism's lines for one choice, with its roles filled in."""
    tree = _Calls(meanings).visit(_ForStage(stage).visit(parse_code(code)))
    return ast.unparse(ast.fix_missing_locations(substituted(tree, meanings)))


def _is_name(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.Name) and node.id == name


class _Calls(ast.NodeTransformer):
    """Writes out the roles that take arguments."""

    def __init__(self, meanings: Mapping[str, str]) -> None:
        self.meanings = meanings

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if "{1}" not in (meaning := self.meanings.get(ast.unparse(node.func), "")):
            return node
        if len(node.args) != 2:
            raise CogsmithError(f"In a mechanism, {ast.unparse(node.func)} takes two arguments.")
        return parse_expression(meaning.format(*(f"({ast.unparse(x)})" for x in node.args)))


class _ForStage(ast.NodeTransformer):
    """Mechanisms are written for a table of states and options. A task may have no states, or
    may show other stimuli as its options in each trial."""

    def __init__(self, stage: Stage) -> None:
        self.stage = stage

    def visit_Tuple(self, node: ast.Tuple) -> ast.AST:
        self.generic_visit(node)
        if len(node.elts) > 1 and _is_name(node.elts[0], "n_states") and not self.stage.state:
            del node.elts[1 if self.stage.items else 0]
            return node if len(node.elts) > 1 else node.elts[0]
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        was_subscript = isinstance(node.targets[0], ast.Subscript)
        self.generic_visit(node)
        if was_subscript and isinstance(node.targets[0], ast.Name):  # the whole table is its row
            node.targets[0] = ast.Subscript(node.targets[0], ast.Slice(), ast.Store())
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        self.generic_visit(node)
        first, *rest = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        if not _is_name(first, "state"):
            return node
        if self.stage.state:
            rest.insert(0, parse_expression(self.stage.state))
        elif self.stage.items:
            items = parse_expression(self.stage.items)
            rest[:1] = [ast.Subscript(items, rest[0], ast.Load()) if rest else items]
        if not rest:
            return node.value
        node.slice = ast.Tuple(rest, ast.Load()) if len(rest) > 1 else rest[0]
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if ast.unparse(node) == "np.zeros(n_states)" and "n_states" not in self.stage.roles:
            return ast.Constant(0.0)
        if _is_name(node.func, "on_offer") and len(node.args) == 1:
            if not self.stage.offered:
                return node.args[0]
            return ast.Subscript(node.args[0], parse_expression(f"{self.stage.offered} > 0"))
        if _is_name(node.func, "softmax") and self.stage.offered and node.args:
            masked = f"np.where({self.stage.offered} > 0, {ast.unparse(node.args[0])}, -np.inf)"
            node.args[0] = parse_expression(masked)
        return node

    def visit_For(self, node: ast.For) -> ast.AST | list[ast.stmt]:
        """`for other in rivals` takes each option that was on offer and not chosen."""
        self.generic_visit(node)
        if not _is_name(node.iter, "rivals"):
            return node
        stage = self.stage
        other = ast.unparse(node.target)
        conditions = [f"{stage.offered}[{other}]"] if stage.offered else []
        if any(_is_name(x, "forgone") for x in ast.walk(node)):
            forgone = stage.roles["forgone"].replace("[other]", f"[{other}]")
            substituted(node, {"forgone": forgone})
            conditions += [f"not np.isnan({forgone})"] if "forgone" in stage.optional else []
        if stage.n_options > 2:
            conditions.insert(0, f"{other} != choice")
        if conditions:
            node.body = [ast.If(parse_expression(" and ".join(conditions)), node.body, [])]
        if stage.n_options > 2:
            node.iter = parse_expression("range(n_options)")
            return node
        block = ast.Module(copy.deepcopy(node.body), [])
        substituted(block, {other: "1 - choice"})
        return block.body
