"""Edits: the LLM continues the best model from some line on, and its lines are spliced in.

A small model that writes a whole function spends most tokens copying, and breaks what it copies.
An edit costs a quarter of the tokens. It says where to write, never what: the only cues are "a new
parameter", "an input that the model ignores" and "a parameter to do without".
"""

import ast
import re
import textwrap
from dataclasses import dataclass
from typing import Literal

import numpy as np

from cogsmith.modeling import contract
from cogsmith.modeling.contract import ModelError
from cogsmith.modeling.layout import Layout

Kind = Literal["add_parameter", "use_input", "fix_parameter"]

_SHARES: dict[Kind, float] = {"add_parameter": 0.6, "use_input": 0.3, "fix_parameter": 0.1}


@dataclass(frozen=True)
class Edit:
    kind: Kind
    lines: tuple[str, ...]  # the parent, a statement a line
    site: int  # the new lines go before this one
    indent: str
    target: str = ""  # the input to use, or the parameter to fix
    complaint: str = ""  # why an earlier try failed

    @property
    def prefill(self) -> str:
        lead = {
            "add_parameter": "# New parameter and its bounds:",
            "use_input": f"# Also use task.{self.target}:",
            "fix_parameter": f"{self.target} =",
        }[self.kind]
        own = [f"# {self.complaint}", lead] if self.complaint else [lead]
        return "\n".join(["```python", *self.lines[: self.site], *(self.indent + x for x in own)])

    def choices_made(self) -> int:
        return sum(line.count("task.choose(") for line in self.lines[: self.site])

    def written(self, reply: str) -> tuple[str, list[str]]:
        """The rest of the lead's line, and the lines after it, of which the last is unfinished."""
        first, *lines = reply[len(self.prefill) :].split("\n")
        return first.strip(), lines

    def splice(self, reply: str) -> str:
        """The edited model. It is not checked here."""
        first, lines = self.written(reply)
        new = [line for line in lines[:-1] if line.strip()]
        if self.kind == "fix_parameter":
            new = [f"{self.indent}{self.target} = {first}"]
        rest = list(self.lines[self.site :])
        if rest and self.kind != "fix_parameter" and _supersedes(new, rest[0], self.indent):
            del rest[0]
        source = "\n".join([*self.lines[: self.site], *new, *rest]) + "\n"
        try:
            tree = contract.parse(source)
            arguments = contract.model_function(tree).args
            if self.kind == "add_parameter":
                added = contract.model_function(contract.parse(f"def f(task, {first}): 0")).args
                arguments.args += added.args[1:]
                arguments.defaults += added.defaults
        except ModelError:
            return source
        if self.kind == "fix_parameter":
            index = [argument.arg for argument in arguments.args].index(self.target)
            del arguments.args[index], arguments.defaults[index - 1]
        return ast.unparse(tree) + "\n"


def plan_edits(parent: str, layout: Layout, count: int, seed: int) -> list[Edit]:
    tree = contract.parse(parent)
    function = contract.model_function(tree)
    if ast.get_docstring(function):  # it would describe the parent, not the child
        del function.body[0]
    text = ast.unparse(tree)
    lines, function = tuple(text.splitlines()), contract.model_function(ast.parse(text))
    sites = _sites(function)
    revealed_after = {field.name: field.after for field in layout.fields if field.name != "skipped"}
    revealed_after = {n: after for n, after in revealed_after.items() if not _is_choice(n, layout)}
    ignored = [
        name for name in [*revealed_after, *layout.constants] if not re.search(rf"task\.{name}\b", text)
    ]
    using = [Edit("use_input", lines, *site, name) for name in ignored for site in sites]
    pools: dict[Kind, list[Edit]] = {
        "add_parameter": [Edit("add_parameter", lines, *site) for site in sites],
        "use_input": [e for e in using if e.choices_made() >= revealed_after.get(e.target, 0)],
        "fix_parameter": [
            Edit("fix_parameter", lines, function.lineno, "    ", name)
            for name in contract.bounds_of(parent)
        ],
    }
    rng, edits = np.random.default_rng(seed), list[Edit]()
    shares = np.cumsum([_SHARES[kind] * bool(pool) for kind, pool in pools.items()])
    kinds = shares.searchsorted(shares[-1] * (np.arange(count) + 0.5) / count)
    for index, pool in enumerate(pools.values()):
        order = rng.permutation(len(pool))
        edits += [pool[order[turn % len(pool)]] for turn in range((kinds == index).sum())]
    return edits


def _is_choice(name: str, layout: Layout) -> bool:
    return any(choice.name == name for choice in layout.choices)


def _sites(function: ast.FunctionDef) -> list[tuple[int, str]]:
    """Before each plain statement of the trial loop and, with the most weight, at its end."""
    loops = [node for node in ast.walk(function) if isinstance(node, ast.While)]
    loop: ast.While | ast.FunctionDef = loops[0] if loops else function
    statements = [
        node
        for node in ast.walk(loop)
        if isinstance(node, ast.Assign | ast.AugAssign | ast.Expr) and "np.zeros" not in ast.unparse(node)
    ]
    sites = [(node.lineno - 1, " " * node.col_offset) for node in statements]
    learns = "task.choose(" not in ast.unparse(loop.body[-1])
    end = (loop.end_lineno or 0, " " * loop.body[0].col_offset)
    return sorted(sites) + [end] * (len(sites) if learns else not sites)


def _supersedes(new: list[str], old: str, indent: str) -> bool:
    """Whether the new lines do the old line's job: make its choice, or set what it sets."""
    if len(old) - len(old.lstrip()) != len(indent):
        return False
    if "task.choose(" in old:
        return any("task.choose(" in line for line in new)
    return bool(assigned(old) & assigned("\n".join(new)))


def assigned(code: str) -> set[str]:
    try:
        nodes = list(ast.walk(contract.parse(textwrap.dedent(code))))
    except ModelError:
        return set()
    return {ast.unparse(node) for node in nodes if isinstance(getattr(node, "ctx", None), ast.Store)}
