"""Turns a checked model into a plain function of a tape and a parameter vector."""

import ast
import math
from collections.abc import Callable
from types import CodeType
from typing import Any

from cogsmith.models import contract
from cogsmith.syntax import parse_code, parse_expression
from cogsmith.tasks.layout import Layout

FILE_NAME = "<model>"

# Adds statements to the checked model function, as it was written.
Instrument = Callable[[ast.FunctionDef], None] | None


def rewrite(
    source: str, layout: Layout, instrument: Instrument = None, limited: bool = True
) -> ast.Module:
    """Returns a module that defines the model as `_model`.

    It calls the harness by names with a leading underscore, which a model cannot write.
    """
    names = list(contract.check(source, layout, limited))
    tree = contract.parse(source, limited)
    function = contract.model_function(tree)
    if instrument:
        instrument(function)
    [header] = parse_code("def _model(task, _parameters): pass").body
    assert isinstance(header, ast.FunctionDef)
    function.name, function.args = header.name, header.args
    rewriter = _Rewriter(contract.as_predicted(source, layout, limited))
    rewriter.visit(tree)
    prologue = [f"{name} = _parameters[{index}]" for index, name in enumerate(names)]
    prologue += [f"_constant_{name} = {_literal(layout.constants[name])}" for name in rewriter.used]
    function.body = [*parse_code("\n".join(prologue)).body, *function.body]
    return tree


def to_code(tree: ast.Module) -> CodeType:
    try:
        return compile(ast.fix_missing_locations(tree), FILE_NAME, "exec")
    except SyntaxError as error:
        raise contract.ModelError("syntax", f"line {error.lineno}: {error.msg}") from None


def quote_line(source: str, number: int) -> str:
    """How a message about that line begins."""
    lines = source.splitlines()
    return f"line {number}, `{lines[number - 1].strip()}`: " if 0 < number <= len(lines) else ""


def _literal(value: Any) -> str:
    return f"np.array({value!r})" if isinstance(value, list) else repr(value)


class _Rewriter(ast.NodeTransformer):
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.used: set[str] = set()  # constants
        self.function = ""

    def visit_Import(self, node: ast.Import) -> ast.AST:
        return ast.Pass()

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        outer, self.function, node.returns = self.function, node.name, None
        self.generic_visit(node)
        self.function = outer
        return node

    def visit_arg(self, node: ast.arg) -> ast.AST:
        node.annotation = None
        return node

    def visit_Return(self, node: ast.Return) -> ast.AST | list[ast.AST]:
        self.generic_visit(node)
        if self.function == "_model" and node.value:  # whatever a model returns is ignored
            return [ast.copy_location(ast.Expr(node.value), node), ast.Return()]
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        called = ast.unparse(node.func)
        if called == "task.require":
            holds = ast.copy_location(self.visit(node.args[0]), node)
            return ast.IfExp(holds, ast.Constant(True), parse_expression("_rule_out(task)"))
        if called in ("task.next_trial", "task.choose", "task.respond"):
            node.func = ast.Name(called.replace("task.", "_"), ast.Load())
            node.args = [ast.Name("task", ast.Load()), *node.args]
        return self.generic_visit(node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        owner = ast.unparse(node.value)
        if owner == "np" and node.attr.startswith("empty"):  # it would hold the last call's memory
            node.attr = node.attr.replace("empty", "zeros")
        if owner != "task":
            return self.generic_visit(node)
        replacement: ast.AST = parse_expression(self._read(node.attr))
        for part in ast.walk(replacement):
            ast.copy_location(part, node)
        return replacement

    def _read(self, name: str) -> str:
        if name in self.layout.constants:
            self.used.add(name)
            return f"_constant_{name}"
        field = self.layout.field(name)
        after = self.layout.steps_before(field)
        if not field.shape:
            read = f"_see(task, {field.offset}, {after})"
            return f"_int({read})" if field.kind == "category" else f"_float({read})"
        if field.lengths:
            n_rows, room = field.shape
            lengths_at = self.layout.field(field.lengths).offset
            return f"_see_table(task, {field.offset}, {after}, {n_rows}, {room}, {lengths_at})"
        read = f"_see_array(task, {field.offset}, {after}, {math.prod(field.shape)})"
        read = f"_shaped({read}, {field.shape})" if len(field.shape) > 1 else read
        return f"{read}.astype(np.int64)" if field.kind == "category" else read
