"""Writes a mechanism's lines out for one choice, with its roles filled in."""

import ast
import copy
from collections.abc import Mapping

from cogsmith.models.library.roles import Stage
from cogsmith.syntax import parse_code, parse_expression


def write_out(code: str, stage: Stage, meanings: Mapping[str, str]) -> str:
    tree = _ForStage(stage).visit(parse_code(code))
    return ast.unparse(ast.fix_missing_locations(substituted(tree, meanings)))


def substituted(tree: ast.AST, meanings: Mapping[str, str]) -> ast.AST:
    class Substitution(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.AST:
            return parse_expression(meanings[node.id]) if node.id in meanings else node

    return Substitution().visit(tree)


def changed_by(line: ast.stmt) -> set[str]:
    targets = [x for x in ast.walk(line) if isinstance(getattr(x, "ctx", None), ast.Store)]
    return {ast.unparse(target).partition("[")[0] for target in targets}


def _is_name(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.Name) and node.id == name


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
            logits = ast.unparse(node.args[0])
            node.args[0] = parse_expression(
                f"np.where({self.stage.offered} > 0, {logits}, -np.inf)"
            )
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
