"""Edits: the LLM continues the best model from some line on, and its lines are spliced in.

A small model that writes a whole function spends most tokens copying, and breaks what it copies.
An edit says where to write, never what. Its only cue is a name: a new parameter that the LLM has
declared, or an input that the model ignores.
"""

import ast
import math
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice

import numpy as np

from cogsmith.models import contract
from cogsmith.models.contract import ModelError
from cogsmith.syntax import parse_code
from cogsmith.tasks.layout import Layout

_INPUT_SHARE = 1 / 3  # of the edits, while the model ignores an input
_COMMITMENT = re.compile(r"task\.(choose|respond)\(")


@dataclass(frozen=True)
class Edit:
    target: str  # such as gamma or task.forgone
    lines: tuple[str, ...]  # the parent, a statement a line
    site: int  # the new lines go before this one
    indent: str
    complaint: str = ""  # why an earlier try failed

    @property
    def prefill(self) -> str:
        lead = f"# Also use {self.target}:"
        own = [f"# {self.complaint}", lead] if self.complaint else [lead]
        return "\n".join(["```python", *self.lines[: self.site], *(self.indent + x for x in own)])

    def steps_taken(self) -> int:
        """The choices and ratings that come before it."""
        return len(_COMMITMENT.findall("\n".join(self.lines[: self.site])))

    def written(self, reply: str) -> tuple[str, list[str]]:
        """The rest of the cue's line, and the lines after it, of which the last is unfinished."""
        first, *lines = reply[len(self.prefill) :].split("\n")
        return first, lines

    def splice(self, reply: str) -> str:
        """The edited model, not yet checked; empty if the reply holds no finished line."""
        new = [line for line in self.written(reply)[1][:-1] if line.strip()]
        rest = list(self.lines[self.site :])
        if rest and _supersedes(new, rest[0]):
            del rest[0]
        return "\n".join([*self.lines[: self.site], *new, *rest, ""]) if new else ""


def plain_lines(parent: str, declaration: str | None = None) -> tuple[str, ...]:
    """A statement a line, with one more parameter if given, and without the outdated docstring."""
    tree = contract.parse(parent)
    function = contract.model_function(tree)
    if ast.get_docstring(function):
        del function.body[0]
    function.name, function.returns = "model", None
    for argument in function.args.args:
        argument.annotation = None
    if declaration:
        added = contract.model_function(contract.parse(f"def f(task, {declaration}): 0")).args
        function.args.args += added.args[1:]
        function.args.defaults += added.defaults
    return tuple(ast.unparse(tree).splitlines())


def plan_edits(
    parent: str, declarations: Sequence[str], layout: Layout, count: int, seed: int
) -> list[Edit]:
    lines = plain_lines(parent)
    text = "\n".join(lines)
    function = contract.model_function(parse_code(text))
    given = {"skipped", *(step.name for step in layout.steps)}
    inputs = {x.name: layout.steps_before(x) for x in layout.fields if x.name not in given}
    sites = _sites(function, any(inputs.values()))
    adding = [
        Edit(declaration.partition("=")[0], plain_lines(parent, declaration), *site)
        for declaration in declarations
        for site in sites
    ]
    using = [
        edit
        for name, after in (inputs | dict.fromkeys(layout.constants, 0)).items()
        for edit in (Edit(f"task.{name}", lines, *site) for site in sites)
        if not re.search(rf"task\.{name}\b", text) and edit.steps_taken() >= after
    ]
    n_using = (math.ceil(_INPUT_SHARE * count) if adding else count) * bool(using)
    rng, edits = np.random.default_rng(seed), list[Edit]()
    for pool, n in ((adding, count - n_using), (using, n_using)):
        edits += islice(cycle(pool[index] for index in rng.permutation(len(pool))), n)
    return edits


def _sites(function: ast.FunctionDef, has_outcomes: bool) -> list[tuple[int, str]]:
    """Before each plain statement of the trial loop and, half of the time, at its end."""
    loops = [node for node in ast.walk(function) if isinstance(node, ast.While)]
    loop: ast.While | ast.FunctionDef = loops[0] if loops else function
    statements = [
        node
        for node in ast.walk(loop)
        if isinstance(node, ast.Assign | ast.AugAssign | ast.Expr)
        and "np.zeros" not in ast.unparse(node)
    ]
    sites = [(node.lineno - 1, " " * node.col_offset) for node in statements]
    learns = has_outcomes or not _COMMITMENT.search(ast.unparse(loop.body[-1]))
    end = (loop.end_lineno or 0, " " * loop.body[0].col_offset)
    return sorted(sites) + [end] * (len(sites) if learns else not sites)


def _supersedes(new: list[str], old: str) -> bool:
    """Whether the new lines do the old line's job: make its choice, or set what it sets."""
    if commitment := _COMMITMENT.search(old):
        return any(commitment[0] in line for line in new)
    return bool(_assigned(old) & _assigned("\n".join(new)))


def _assigned(code: str) -> set[str]:
    try:
        nodes = list(ast.walk(contract.parse(textwrap.dedent(code))))
    except ModelError:
        return set()
    return {
        ast.unparse(node) for node in nodes if isinstance(getattr(node, "ctx", None), ast.Store)
    }
