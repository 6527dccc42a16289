"""A model's code as equations, line for line, so that they are those that ran."""

import ast
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from cogsmith.models import contract
from cogsmith.report.latex_text import GREEK

# A kind, and then its text or its parts. `mathematics.py` lists the kinds, and writes each out.
Formula = tuple[Any, ...]
Line = tuple[int, Formula]  # with its depth

_MINUS, _TIMES = "\N{MINUS SIGN}", "\N{MIDDLE DOT}"
_UPDATE, _DRAWN = "\N{LEFTWARDS ARROW}", "\N{TILDE OPERATOR}"
_WORDS, _COMPARISON, _SUM, _PRODUCT, _POWER, _ATOM = range(6)  # how tightly each binds
_OPERATORS: dict[type, tuple[Formula, int]] = {
    ast.Add: (("sign", "+"), _SUM),
    ast.Sub: (("sign", _MINUS), _SUM),
    ast.Mult: (("sign", _TIMES), _PRODUCT),
    ast.Mod: (("text", " mod "), _PRODUCT),
    ast.BitAnd: (("text", " and "), _WORDS),
    ast.BitOr: (("text", " or "), _WORDS),
}
_COMPARISONS: dict[type, str] = {
    ast.Eq: "=",
    ast.NotEq: "\N{NOT EQUAL TO}",
    ast.Lt: "<",
    ast.LtE: "\N{LESS-THAN OR EQUAL TO}",
    ast.Gt: ">",
    ast.GtE: "\N{GREATER-THAN OR EQUAL TO}",
}
_FILLED = {"np.zeros": "0", "np.empty": "0", "np.ones": "1", "np.full": None}
_CONSTANTS = {"pi": ("name", GREEK["pi"]), "inf": ("number", "\N{INFINITY}")}
_JUMPS = {ast.Break: "stop repeating", ast.Continue: "go on to the next", ast.Pass: "do nothing"}
_MEANINGS = {
    _UPDATE: f"{_UPDATE} gives a quantity its new value",
    _DRAWN: f"{_DRAWN} marks a response, and is followed by its probabilities or its distribution",
    "'softmax'": "softmax(x) is exp(x) divided by its sum over the options",
    "'sigmoid'": f"sigmoid(x) is 1 / (1 + exp({_MINUS}x))",
    "'sub'": "options and states are numbered from 0",
}


def equations(source: str) -> list[Line]:
    tree = contract.parse(source)
    model = contract.model_function(tree)
    stored = [x for x in ast.walk(tree) if isinstance(getattr(x, "ctx", None), ast.Store)]
    names = [ast.unparse(x).partition("[")[0] for x in stored]
    counts = Counter([*names, *(x.arg for x in ast.walk(tree) if isinstance(x, ast.arg))])
    assigned = {ast.unparse(x) for x in ast.walk(tree) if isinstance(x, ast.Assign)}
    aliases = [x for x in counts if counts[x] == 1 and f"{x} = task.{x}" in assigned]
    writer = _Writer(counts, aliases)
    lines = list(writer.block([x for x in tree.body if x is not model], 0))
    is_loop = [isinstance(x, ast.While) and "next_trial" in ast.unparse(x.test) for x in model.body]
    first = is_loop.index(True) if any(is_loop) else 0
    if start := list(writer.block(model.body[:first], 1)):
        lines += [(0, ("text", "At the start of each block:")), *start]
    return lines + list(writer.block(model.body[first:], 0))


def notation(lines: Sequence[Line]) -> str:
    """Of the signs that these lines use."""
    used = [meaning for mark, meaning in _MEANINGS.items() if mark in repr(lines)]
    return f"In these equations, {'; '.join(used)}. A name that is not defined is part of the task."


def symbol(name: str) -> Formula:
    """`alpha_gain` and `beta2` get a Greek letter and a subscript."""
    stem, rest = re.findall(r"([^_\d]*)_?(.*)", name)[0]
    if stem not in GREEK and len(stem) != 1:
        return ("name", name)
    letter = ("name", GREEK.get(stem, stem))
    return ("sub", letter, ("word", rest)) if rest else letter


def _row(*parts: Formula | str) -> Formula:
    return ("row", *(("text", x) if isinstance(x, str) else x for x in parts))


def _between(mark: Formula, parts: Sequence[Formula]) -> Formula:
    return _row(*[x for part in parts for x in (mark, part)][1:])


def _list(parts: Sequence[Formula]) -> Formula:
    return _between(("comma", ","), parts)


@dataclass(frozen=True)
class _Writer:
    n_bindings: Counter[str]
    aliases: Collection[str]  # names that only ever stand for the task's own of that name

    def block(self, statements: Sequence[ast.stmt], depth: int) -> Iterator[Line]:
        for statement in statements:
            if formula := self.statement(statement):
                yield depth, formula
            yield from self.block(getattr(statement, "body", []), depth + 1)
            if others := getattr(statement, "orelse", []):
                yield depth, ("text", "Otherwise:" if isinstance(statement, ast.If) else "Then:")
                yield from self.block(others, depth + 1)

    def statement(self, node: ast.stmt) -> Formula | None:
        """Of one with a body, only its head."""
        match node:
            case ast.Expr(ast.Constant()) | ast.Import() | ast.AnnAssign(value=None):
                return None
            case ast.Assign([ast.Name(name)]) if name in self.aliases:
                return None
            case ast.Assign(targets, value):
                return self.assignment(targets, value)
            case ast.AnnAssign(target, _, ast.expr() as value):
                return self.assignment([target], value)
            case ast.AugAssign(target, operator, value):
                return self.assignment([target], ast.BinOp(target, operator, value))
            case ast.Expr(ast.Call(ast.Attribute(ast.Name("task"), "require"), [condition])):
                return _row("Provided that ", self.of(condition))
            case ast.Expr(ast.Call(ast.Attribute(ast.Name("task"), verb)) as call):
                return self.assignment([ast.Name("choice" if verb == "choose" else "answer")], call)
            case ast.Expr(value):
                return self.of(value)
            case ast.While(test) if ast.unparse(test) == "task.next_trial()":
                return ("text", "In each trial:")
            case ast.While(test) | ast.If(test):
                return _row("If " if isinstance(node, ast.If) else "While ", self.of(test), ":")
            case ast.For(target, ast.Call(ast.Name("range"), [count])):
                end = _row(self.of(count, _SUM), ("sign", _MINUS), ("number", "1"))
                if (text := ast.unparse(count)).isdecimal():
                    end = ("number", str(int(text) - 1))
                return _row("For ", self.of(target), " from 0 to ", end, ":")
            case ast.For(target, items):
                return _row("For each ", self.of(target), " in ", self.of(items), ":")
            case ast.FunctionDef(name, arguments) if not arguments.defaults:
                given = ("group", _list([symbol(x.arg) for x in arguments.args]))
                return _row("To work out ", ("word", name), given, ":")
            case ast.Return(value):
                return _row("The result is ", self.of(value)) if value else ("text", "Stop")
        return ("text", _JUMPS.get(type(node)) or ast.unparse(node).partition("\n")[0])

    def assignment(self, targets: Sequence[ast.expr], value: ast.expr) -> Formula:
        is_once = all(isinstance(x, ast.Name) and self.n_bindings[x.id] <= 1 for x in targets)
        sign, right = "=" if is_once else _UPDATE, self.of(value)
        match value:
            case ast.Call(ast.Attribute(ast.Name("task"), "choose" | "respond"), [predicted]):
                sign, right = _DRAWN, self.of(predicted)
            case ast.Call(function, [shape, *rest], []) if ast.unparse(function) in _FILLED:
                digit = _FILLED[ast.unparse(function)]
                right = self.filled(shape, ("number", digit) if digit else self.of(rest[0]))
        return _between(("sign", sign), [*map(self.of, targets), right])

    def filled(self, shape: ast.expr, value: Formula) -> Formula:
        if ast.unparse(shape) in ("2", "3", "4"):
            return ("group", _list([value] * int(ast.unparse(shape))))
        sides = [self.of(x, _POWER) for x in getattr(shape, "elts", [shape])]
        size = _between(("sign", "\N{MULTIPLICATION SIGN}"), sides)
        return _row(value, " in each of ", size, " cells")

    def of(self, node: ast.expr, needed: int = _WORDS) -> Formula:
        """In parentheses, unless it binds as tightly as is `needed`."""
        formula, strength = self.expression(node)
        return formula if strength >= needed else ("group", formula)

    def expression(self, node: ast.expr) -> tuple[Formula, int]:
        match node:
            case ast.BinOp(left, ast.Div(), right):
                return ("fraction", self.of(left), self.of(right)), _POWER
            case ast.BinOp(left, ast.Pow(), right):
                return ("power", self.of(left, _ATOM), self.of(right)), _POWER
            case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
                mark, own = _OPERATORS[type(operator)]
                # The order of a sum's or a product's terms matters only to rounding.
                is_plain = isinstance(operator, ast.Add | ast.Mult) and not isinstance(
                    right, ast.UnaryOp
                )
                sides = self.of(left, own or _COMPARISON), self.of(right, own + (not is_plain))
                return _row(sides[0], mark, sides[1]), _COMPARISON if isinstance(
                    operator, ast.Mod
                ) else own
            case ast.UnaryOp(ast.USub(), operand):
                return _row(("sign", _MINUS), self.of(operand, _PRODUCT)), _PRODUCT
            case ast.UnaryOp(ast.Not(), operand):
                return _row("not ", self.of(operand, _SUM)), _WORDS
            case ast.BoolOp(operator, values):
                word = ("text", " and " if isinstance(operator, ast.And) else " or ")
                return _between(word, [self.of(x, _COMPARISON) for x in values]), _WORDS
            case ast.Compare(left, signs, others) if all(type(x) in _COMPARISONS for x in signs):
                parts = [self.of(left, _SUM)]
                for sign, other in zip(signs, others, strict=True):
                    parts += [("sign", _COMPARISONS[type(sign)]), self.of(other, _SUM)]
                return _row(*parts), _COMPARISON
            case ast.IfExp(test, chosen, other):
                first, condition = (self.of(x, _COMPARISON) for x in (chosen, test))
                return _row(first, " if ", condition, ", else ", self.of(other)), _WORDS
        return self.atom(node), _ATOM

    def atom(self, node: ast.expr) -> Formula:
        match node:
            case ast.Constant(int() | float() as value):
                return ("number", repr(value + 0).removesuffix(".0"))
            case ast.Name(name):
                return symbol(name)
            case ast.Attribute(ast.Name("task"), name):
                is_taken = name in self.n_bindings and name not in self.aliases
                return ("sub", symbol(name), ("word", "task")) if is_taken else symbol(name)
            case ast.Attribute(ast.Name("np" | "math"), name):
                return _CONSTANTS.get(name, ("word", name))
            case ast.Tuple(items) | ast.List(items):
                return ("group", _list([self.of(x) for x in items]))
            case ast.Subscript(whole, ast.Slice(None, None, None)):
                return self.of(whole, _ATOM)
            case ast.Subscript(whole, index):
                places = index.elts if isinstance(index, ast.Tuple) else [index]
                base, below = self.of(whole, _ATOM), [self.of(x) for x in places]
                return ("sub", ("group", base) if base[0] == "sub" else base, _list(below))
            case ast.Slice(None, None, None):
                return ("word", "all")
            case ast.Call(function, given, named):
                return self.call(function, given, named)
            case ast.ListComp(item, [loop]) | ast.GeneratorExp(item, [loop]) if not loop.ifs:
                each = self.of(loop.target), " in ", self.of(loop.iter)
                return ("group", _row(self.of(item), " for each ", *each))
        return ("group", ("code", ast.unparse(node)))

    def call(self, function: ast.expr, given: list[ast.expr], named: list[ast.keyword]) -> Formula:
        name = re.sub(r"^(np|math|task)\.(?=\w+$)", "", ast.unparse(function))
        if isinstance(function, ast.Attribute) and "." in name:  # values.sum() is sum(values)
            name, given = function.attr, [function.value, *given]
        if len(given) == 1 and not named and name in ("sqrt", "array", "asarray", "copy", "float"):
            return ("root", self.of(given[0])) if name == "sqrt" else self.of(given[0], _ATOM)
        parts = [self.of(x) for x in given]
        parts += [_row(("word", x.arg), ("sign", "="), self.of(x.value)) for x in named]
        is_enclosed = len(parts) == 1 and parts[0][0] == "group"
        return _row(("word", name), parts[0] if is_enclosed else ("group", _list(parts)))
