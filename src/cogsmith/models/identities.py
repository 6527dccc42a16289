"""Takes the arithmetic that does nothing out of a model: adding 0, or multiplying by 1."""

import ast
import copy
from typing import TypeVar

Tree = TypeVar("Tree", bound=ast.AST)


def folded(tree: Tree) -> Tree:
    result: Tree = _Folding().visit(tree)
    return ast.fix_missing_locations(result)


def _is(node: ast.AST, value: float) -> bool:
    return (
        isinstance(node, ast.Constant) and type(node.value) in (int, float) and node.value == value
    )


def _is_neutral(operator: ast.operator, node: ast.AST) -> bool:
    return _is(node, 0 if isinstance(operator, ast.Add | ast.Sub) else 1) and isinstance(
        operator, ast.Add | ast.Sub | ast.Mult | ast.Div | ast.Pow
    )


def _is_times_zero(node: ast.AST) -> bool:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult | ast.Div):
        factors = [node.left, node.right] if isinstance(node.op, ast.Mult) else [node.left]
        return any(_is(x, 0) or _is_times_zero(x) for x in factors)
    return False


class _Folding(ast.NodeTransformer):
    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        """`a = b * 1` is a copy, where `a = b` would be a second name for one array."""
        value = self.visit(copy.deepcopy(node.value))
        is_alias = isinstance(value, ast.Name | ast.Subscript) and isinstance(
            node.targets[0], ast.Name
        )
        node.value = node.value if is_alias else value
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
