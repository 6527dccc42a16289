"""An LLM's idea: one line, `name = expression`, which the grammar takes as a new part of speech.

What it can be, a signal, a gate, a context or an address, follows from its values and from when
they are known. Like any model's code, it only ever runs in the sandbox.
"""

import ast
import copy
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cogsmith.models import allowed
from cogsmith.models.contract import ModelError
from cogsmith.models.grammar.vocabulary import Vocabulary
from cogsmith.models.grammar.words import Address, Context, Outlet, Phrase
from cogsmith.syntax import names_read, parse_expression, substituted
from cogsmith.tasks.layout import Floats, Layout

OPTIONS = "options"
LONGEST_LINE = 140
NAME = r"[a-z][a-z0-9_]{1,29}"
FUNCTIONS = frozenset({"np", "abs", "min", "max", "int", "float", "sigmoid"})
_SYNTAX = (
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Call, ast.Constant),
    *(ast.Attribute, ast.Subscript, ast.Slice, ast.Tuple, ast.List, ast.Name, ast.keyword),
    *(ast.Load, ast.operator, ast.boolop, ast.unaryop, ast.cmpop),
)
_MOST_LEVELS = 8  # of one that selects a table


@dataclass(frozen=True)
class Idea:
    name: str
    written: str  # with the columns' own names
    code: str
    known_at: int  # the responses of a trial that come before it
    when: str  # if something that it reads may be absent


def readable_names(layout: Layout) -> list[str]:
    steps = {step.name for step in layout.steps}
    hidden = {"skipped", *(f"{name}_available" for name in steps)}
    fields = [x for x in layout.fields if x.name not in hidden]
    last = [f"previous_{x.name}" for x in fields if not (x.shape or layout.by_rate)]
    return [*(x.name for x in fields), *last, OPTIONS]


def parsed_idea(line: str, names: Collection[str]) -> tuple[str, str]:
    """Its name and its expression. Raises ModelError."""
    if len(line) > LONGEST_LINE:
        raise ModelError("contract", f"it is over {LONGEST_LINE} characters long")
    if not (match := re.fullmatch(rf"({NAME}) *=(?!=) *(.+)", line.strip())):
        raise ModelError("syntax", "it is not `name = expression`")
    try:
        tree = parse_expression(re.sub(r"(?<![\w.])task\.", "", match[2]))
    except (SyntaxError, ValueError):
        raise ModelError("syntax", "it is not one Python expression") from None
    for node in ast.walk(tree):
        if not _is_allowed(node, names):
            raise ModelError("contract", f"`{ast.unparse(node)}` cannot be used in an idea")
    if isinstance(tree, ast.Name) or not names_read(written := ast.unparse(tree)) & set(names):
        raise ModelError("contract", "it makes nothing new of the task's columns")
    return match[1], written


def _is_allowed(node: ast.AST, names: Collection[str]) -> bool:
    match node:
        case ast.Name(name):
            return name in names or name in FUNCTIONS
        case ast.Attribute(ast.Name("np"), name):
            return name in allowed.NUMPY
        case ast.Attribute(_, name):
            return name in allowed.METHODS
        case ast.Constant(value):
            return value is None or isinstance(value, int | float)
    return isinstance(node, _SYNTAX)


def idea_of(line: str, vocabulary: Vocabulary) -> Idea:
    """Raises ModelError."""
    columns = vocabulary.columns
    name, written = parsed_idea(line, [*columns, OPTIONS])
    read = [columns[x] for x in sorted(names_read(written) & columns.keys())]
    n_options = next((x.size for x in vocabulary.outlets if x.size > 1), 1)
    meanings = {OPTIONS: f"np.arange({n_options})"} | {x.name: x.code for x in read}
    code = ast.unparse(substituted(parse_expression(f"1.0 * ({written})"), meanings))
    when = " and ".join(x.when for x in read if x.when and not x.shape)
    # Its prefix keeps it apart from the names of the task and of Python.
    return Idea(f"idea_{name}", written, code, max((x.known_at for x in read), default=0), when)


def with_ideas(vocabulary: Vocabulary, ideas: Sequence[tuple[Idea, Floats]]) -> Vocabulary:
    """Each comes with its values, trial by trial."""
    outlets = copy.deepcopy(vocabulary.outlets)
    for outlet in outlets:
        for idea, values in ideas:
            if values.ndim == 1:
                _add_number(outlet, idea, values[~np.isnan(values)])
            elif values.shape[1:] == (outlet.size,):
                _add_by_option(outlet, idea)
    return replace(vocabulary, outlets=outlets)


def _add_number(outlet: Outlet, idea: Idea, values: Floats) -> None:
    words = f"`{idea.written}`"
    phrase = Phrase(idea.name, idea.code, words, when=idea.when, is_idea=True)
    n_levels = int(values.max()) + 1 if values.min() >= 0 and not (values % 1).any() else 0
    is_pointer = 2 < n_levels == outlet.size
    gate = replace(phrase, is_flag=True, words=f"{words} holds") if n_levels == 2 else phrase
    outlet.signals.append(phrase)
    if idea.known_at > outlet.position:
        outlet.late_gates.append(gate)
        if is_pointer or n_levels == outlet.size == 2:
            at = f"int({idea.code}) % {outlet.size}"
            outlet.addresses.append(
                replace(_address(idea, outlet), event=f"named by {words}", at=at)
            )
        return
    outlet.gates.append(gate)
    if 1 < n_levels <= _MOST_LEVELS:
        key = f"int({phrase.or_zero()}) % {n_levels}"
        outlet.contexts.append(Context(idea.name, f"value of {words}", (key,), (n_levels,), True))
    if is_pointer:
        named = f"1.0 * (np.arange({outlet.size}) == {phrase.or_zero()})"
        outlet.by_option.append(Phrase(idea.name, named, f"that {words} names", is_idea=True))


def _add_by_option(outlet: Outlet, idea: Idea) -> None:
    code = f"np.nan_to_num({idea.code})"
    if idea.known_at <= outlet.position:
        words = f"for which `{idea.written}` is higher"
        outlet.by_option.append(Phrase(idea.name, code, words, is_idea=True))
    event = f"high in `{idea.written}`"
    outlet.addresses.append(replace(_address(idea, outlet), event=event, share=code))


def _address(idea: Idea, outlet: Outlet) -> Address:
    return Address(idea.name, "pointed", (outlet.size,), "the option", when=idea.when, is_idea=True)
