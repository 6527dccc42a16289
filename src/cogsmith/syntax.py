"""Python source to syntax trees, safely from any thread, and the names in those trees.

Python 3.11.7 counts a tree's depth in one place for all threads. If the collector runs
mid-tree and lets another thread parse, one of them raises SystemError (CPython issue 106905).
"""

import ast
import gc
import re
import threading
from collections.abc import Mapping
from typing import Any

_parsing = threading.Lock()


def parse_code(source: str | bytes) -> ast.Module:
    tree: ast.Module = _undisturbed(source, "exec")
    return tree


def parse_expression(source: str) -> ast.expr:
    tree: ast.Expression = _undisturbed(source, "eval")
    return tree.body


def _undisturbed(source: str | bytes, mode: str) -> Any:
    with _parsing:
        collecting = gc.isenabled()
        gc.disable()  # the lock alone would not stop other libraries' parsing
        try:
            return ast.parse(source, mode=mode)  # noqa: TID251
        finally:
            if collecting:
                gc.enable()


def substituted(tree: ast.AST, meanings: Mapping[str, str]) -> ast.AST:
    class Substitution(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.AST:
            return parse_expression(meanings[node.id]) if node.id in meanings else node

    return Substitution().visit(tree)


def names_read(code: str) -> set[str]:
    """Every word that is no attribute, which is much quicker than parsing."""
    return set(re.findall(r"(?<![.\w])\w+", code))


def changed_by(line: ast.stmt) -> set[str]:
    targets = [x for x in ast.walk(line) if isinstance(getattr(x, "ctx", None), ast.Store)]
    return {ast.unparse(target).partition("[")[0] for target in targets}
