"""Edits a model's source: holds parameters, takes them out, and drops needless arithmetic."""

import ast
import copy
from collections.abc import Collection, Mapping
from typing import TypeVar

from cogsmith.errors import CogsmithError
from cogsmith.models import contract
from cogsmith.syntax import parse_code

Tree = TypeVar("Tree", bound=ast.AST)


def with_fixed(source: str, values: Mapping[str, float]) -> str:
    """They become the function's first lines. Other models' parameters are ignored."""
    bounds = contract.bounds_of(source)
    if not (fixed := {name: float(values[name]) for name in bounds if name in values}):
        return source
    for name, value in fixed.items():
        low, high = bounds[name]
        if not low <= value <= high:
            raise CogsmithError(f"{name}={value:g} is outside its bounds ({low:g}, {high:g}).")
    tree = contract.parse(source)
    function = contract.model_function(tree)
    _take_out(function, fixed)
    _begin_with(function, [f"{name} = {value!r}" for name, value in fixed.items()])
    return ast.unparse(tree) + "\n"


def without_parameter(source: str, name: str, stand_in: str) -> str:
    """The model with a number, or another of its parameters, wherever this one was."""
    tree = contract.parse(source)
    function = contract.model_function(tree)
    _take_out(function, [name])
    uses = [x for x in ast.walk(function) if isinstance(x, ast.Name) and x.id == name]
    is_rebound = any(isinstance(x.ctx, ast.Store) for x in uses)
    if is_rebound or any(isinstance(x, ast.arg) and x.arg == name for x in ast.walk(function)):
        _begin_with(function, [f"{name} = {stand_in}"])
    else:
        for use in uses:
            use.id = stand_in  # as text, which is parsed again below
    return ast.unparse(folded(contract.parse(ast.unparse(tree)))) + "\n"


def _take_out(function: ast.FunctionDef, names: Collection[str]) -> None:
    """Defaults are counted from the end, since `task` may have one too."""
    parameters, defaults = function.args.args, function.args.defaults
    for name in names:
        from_end = [x.arg for x in parameters].index(name) - len(parameters)
        del parameters[from_end], defaults[from_end]


def _begin_with(function: ast.FunctionDef, lines: list[str]) -> None:
    first = 0 if ast.get_docstring(function) is None else 1
    function.body[first:first] = parse_code("\n".join(lines)).body


def folded(tree: Tree) -> Tree:
    """Without the arithmetic that does nothing: adding 0, or multiplying by 1."""
    result: Tree = _Folding().visit(tree)
    return ast.fix_missing_locations(result)


def _is(node: ast.AST, value: float) -> bool:
    number = node.value if isinstance(node, ast.Constant) else None
    return type(number) in (int, float) and number == value


def _is_neutral(operator: ast.operator, node: ast.AST) -> bool:
    if isinstance(operator, ast.Add | ast.Sub):
        return _is(node, 0)
    return isinstance(operator, ast.Mult | ast.Div | ast.Pow) and _is(node, 1)


def _is_times_zero(node: ast.AST) -> bool:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult | ast.Div):
        factors = [node.left, node.right] if isinstance(node.op, ast.Mult) else [node.left]
        return any(_is(x, 0) or _is_times_zero(x) for x in factors)
    return False


class _Folding(ast.NodeTransformer):
    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        """`a = b * 1` is a copy, where `a = b` would be a second name for one array."""
        value = self.visit(copy.deepcopy(node.value))
        is_named = isinstance(node.targets[0], ast.Name)
        if not (is_named and isinstance(value, ast.Name | ast.Subscript)):
            node.value = value
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.op, ast.Add | ast.Sub) and _is_times_zero(node.right):
            return node.left
        if isinstance(node.op, ast.Add) and _is_times_zero(node.left):
            return node.right
        if _is_neutral(node.op, node.right):
            return node.left
        if isinstance(node.op, ast.Add | ast.Mult) and _is_neutral(node.op, node.left):
            # 1.0 times a comparison makes numbers of it.
            return node if isinstance(node.right, ast.Compare | ast.Call) else node.right
        if isinstance(node.op, ast.Sub) and _is(node.left, 1) and _is(node.right, 1):
            return ast.Constant(0)
        if isinstance(node.op, ast.Sub) and _is(node.left, 0):
            return ast.UnaryOp(ast.USub(), node.right)
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        match node:
            case ast.Call(
                ast.Attribute(ast.Name("np") as np, "full"), [shape, ast.Constant(float(0))], []
            ):
                return ast.Call(ast.Attribute(np, "zeros", ast.Load()), [shape], [])
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        self.generic_visit(node)
        match node:
            case ast.AugAssign(
                target, ast.Add(), ast.BinOp(rate, ast.Mult(), ast.UnaryOp(ast.USub(), fading))
            ) if ast.unparse(target) == ast.unparse(fading):
                kept = ast.BinOp(ast.Constant(1), ast.Sub(), rate)
                return ast.AugAssign(target, ast.Mult(), kept)
        return node
