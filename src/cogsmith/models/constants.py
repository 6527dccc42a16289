"""Counts the numbers that a model's author chose. They fit the data as shared parameters would."""

import ast
import math
from collections.abc import Collection, Iterator

from cogsmith.models import contract
from cogsmith.responses.angles import Angle
from cogsmith.responses.registry import DISTRIBUTIONS
from cogsmith.tasks.layout import Layout

_TINY = 1e-6  # and below: a guard against dividing by zero
_LONGEST_FREE_TABLE = 8  # zeros and ones, such as a small mask
_SIZED = ("range", "np.zeros", "np.ones", "np.full", "np.empty", "np.eye", "np.arange")


def statements_of(source: str) -> set[str]:
    return {ast.unparse(node) for node in _statements(source)}


def n_chosen_numbers(source: str, layout: Layout, given: Collection[str] = ()) -> int:
    """Each distinct constant, and each entry of a table. Free are 0, 1, sizes, indices, codes,
    squares, division by the number of options, a circle's turn, and the statements that were
    `given`."""
    counts = {field.n_codes for field in layout.fields} | {x.n_options for x in layout.choices}
    periods = [scale.period for scale in layout.scales if isinstance(scale, Angle)]
    of_circles = [x * share for x in periods for share in (1, 0.5, 1 / math.tau)]
    numbers = set[float]()
    n_named = 0
    for node in _statements(source):
        if ast.unparse(node) in given:
            continue
        found = {x for x in _numbers(node, counts) if abs(x) > _TINY and abs(x) != 1}
        found = {x for x in found if not any(math.isclose(x, y, rel_tol=1e-4) for y in of_circles)}
        # Two names for one value are still two choices.
        is_named = isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name)
        if found and is_named and not any(isinstance(x, ast.Name) for x in ast.walk(node.value)):  # type: ignore[attr-defined]
            n_named += len(found)
        else:
            numbers |= found
    n_listed = n_listed_values(source)
    return max(n_named + len(numbers), n_listed if n_listed > _LONGEST_FREE_TABLE else 0)


def _statements(source: str) -> Iterator[ast.AST]:
    """Simple statements, and the heads of the others."""
    tree = contract.parse(source)
    model = contract.model_function(tree)
    for node in ast.walk(tree):
        if isinstance(node, ast.If | ast.While):
            yield node.test
        elif isinstance(node, ast.For):
            yield node.iter
        elif isinstance(node, ast.FunctionDef):
            yield from node.args.defaults if node is not model else ()
        elif isinstance(node, ast.stmt):
            yield node


def _numbers(node: ast.AST, counts: Collection[int]) -> Iterator[float]:
    parts = list(ast.iter_child_nodes(node))
    match node:
        case ast.Constant(int() | float() as value):
            yield float(value)
        case ast.Subscript(value):
            parts = [value]
        case ast.keyword("axis" | "shape"):
            parts = []
        case ast.Call(_, arguments, []) if neutral := _neutral_arguments(node):
            parts = [argument for argument in arguments if argument not in neutral]
        case ast.Call(ast.Attribute(owner, "reshape")):
            parts = [owner]
        case ast.Call(called, [_, *rest]) if ast.unparse(called) in _SIZED:
            parts = list(rest) if ast.unparse(called) == "np.full" else []
        case ast.Compare(left, [ast.Eq() | ast.NotEq()], [ast.Constant()]) if ast.unparse(
            left
        ).startswith("task."):
            parts = []
        case ast.BinOp(left, ast.Pow(), ast.Constant(2)):
            parts = [left]
        case ast.BinOp(left, ast.Div(), ast.Constant(count)) if count in counts:
            parts = [left]
        case ast.BinOp(op=ast.Mult()) | ast.AugAssign(op=ast.Mult()):
            # As a factor, 1 / 2 is a number like any other.
            for part in parts:
                match part:
                    case ast.BinOp(ast.Constant(1), ast.Div(), ast.Constant(int() as count)):
                        yield from [1 / count] if count in counts and count else []
    for part in parts:
        yield from _numbers(part, counts)


def _neutral_arguments(call: ast.Call) -> list[ast.expr]:
    """Those of a distribution that stand for no effect, as a diffusion's bias of 0.5 does."""
    if not (distribution := DISTRIBUTIONS.get(ast.unparse(call.func))):
        return []
    written = {place: str(value) for place, value in distribution.neutral.items()}
    return [x for place, x in enumerate(call.args) if ast.unparse(x) == written.get(place)]


def numeric_constants(source: str) -> list[float]:
    """Numbers in the code, which BIC does not charge for: all but 0, 1, indices and sizes."""
    tree = contract.parse(source)
    structural = []
    for node in tree.body:
        if isinstance(node, ast.FunctionDef) and contract.takes_task(node):
            structural += node.args.defaults
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        structural += call.args if ast.unparse(call.func) == "range" else _neutral_arguments(call)
    values = [node.value for node in _constants(tree, structural)]
    return sorted({float(value) for value in values if isinstance(value, int | float)} - {0, 1})


def n_listed_values(source: str) -> int:
    """How many values the code spells out in lists, tuples, dicts and strings of digits."""
    tree = contract.parse(source)
    structural = []
    listed = set[ast.AST]()
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef):
            structural += node.args.defaults
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):  # a docstring
            structural.append(node.value)
        elif isinstance(node, ast.List | ast.Tuple | ast.Dict | ast.Set):
            listed.update(ast.walk(node))
    count = 0
    for constant in _constants(tree, structural):
        value = constant.value
        if isinstance(value, str) and len(set(value)) <= len(value) / 4:  # such as "0110..."
            count += len(value)
        elif isinstance(value, int) and len(str(value).rstrip("0")) > 9:  # bits packed in a number
            count += value.bit_length()
        elif value is not None:
            count += constant in listed
    return count


def _constants(tree: ast.Module, structural: Collection[ast.expr]) -> list[ast.Constant]:
    """All but those in indices, sizes and these parts."""
    parts = list(structural)
    for node in ast.walk(tree):
        if isinstance(node, ast.Subscript):
            parts.append(node.slice)
        elif isinstance(node, ast.Call) and ast.unparse(node.func) in _SIZED:
            parts += node.args[:1]
    ignored = {node for part in parts for node in ast.walk(part)}
    return [x for x in ast.walk(tree) if isinstance(x, ast.Constant) and x not in ignored]
