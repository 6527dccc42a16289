"""Edits: the LLM continues the best model from some line on, and its lines are spliced in.

A small model that writes a whole function spends most tokens copying, and breaks what it copies.
An edit says where to write, never what. Its only cue is a name: a new parameter that the LLM has
declared, or an input that the model ignores. A guide constrains the decoding: it judges the text
after each token, without running it.
"""

import ast
import math
import re
import textwrap
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle, islice

import numpy as np

from cogsmith.llm.interface import Guidance
from cogsmith.models import allowed, contract
from cogsmith.models.contract import ModelError
from cogsmith.syntax import parse_code
from cogsmith.tasks.layout import Layout

_INPUT_SHARE = 1 / 3  # of the edits, while the model ignores an input
_COMMITMENT = re.compile(r"task\.(choose|respond)\(")
_MAX_LINES = 4
_MAX_LINE_LENGTH = 110
_KEYWORDS = {"if", "else", "elif", "and", "or", "not", "task"}
_NUMBER = r"-?\d{1,3}(?:\.\d{1,3})?"
_DECLARATION = re.compile(rf" ([a-z][a-z_0-9]{{2,30}})=\(({_NUMBER}), ({_NUMBER})\)")
# Each of these finishes a declaration that was cut off at some point.
_COMPLETIONS = ("abc=(0, 1)", "=(0, 1)", "(0, 1)", "0, 1)", ", 1)", " 1)", "1)")
_NAME = re.compile(r"(?<![\w.])(?:(task|np|math)\.(\w*)|([A-Za-z_]\w*))")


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


def declared_parameter(written: str) -> str | None:
    """`name=(low, high)` from the text that continues a signature, if it is whole and sound."""
    found = _DECLARATION.match(written)
    return found[0].strip() if found and float(found[2]) < float(found[3]) else None


def guide_declaration(
    prefill: str, taken: Collection[str], worn_out: Collection[str], reply: str
) -> Guidance:
    written = reply[len(prefill) :]
    name, equals, _ = written.strip().partition("=")
    if name.startswith(tuple(worn_out)):  # refused only at the `=`, it would just get a suffix
        return "redo_token"
    if equals and (name in taken or name in _KEYWORDS | allowed.GIVEN | allowed.BUILTINS):
        return "redo_token"
    if declared_parameter(written):
        return "done"
    promising = any(_DECLARATION.fullmatch(written + end) for end in _COMPLETIONS)
    return "continue" if promising else "redo_token"


@dataclass(frozen=True)
class EditGuide:
    """Allows one statement, which uses the target to change a variable or make the next choice."""

    edit: Edit
    layout: Layout
    tried: Collection[str]  # structure hashes

    def __call__(self, reply: str) -> Guidance:
        first, lines = self.edit.written(reply)
        if first:
            return "redo_token"
        if not lines:
            return "continue"
        *whole, current = lines
        if whole and not current.strip():  # a line has just ended
            return self._judge_line_end(reply, whole, current)
        if self._in_branch(whole) and _depth(current) <= len(self.edit.indent):
            if not "else:".startswith(current.strip()):
                return "done"
        elif _depth(current) < len(self.edit.indent) - (not current.strip()):
            return "redo_token"
        if len(current) > _MAX_LINE_LENGTH:
            return "redo_line"
        return "continue" if self._is_promising(current, whole) else "redo_token"

    def _judge_line_end(self, reply: str, whole: list[str], current: str) -> Guidance:
        last = whole[-1]
        if not last.strip() or last.endswith(" ") or not self._is_promising(f"{last} ", whole[:-1]):
            return "redo_token"
        if last.endswith(":"):
            return "continue" if len(whole) < _MAX_LINES else "redo_line"
        # Refusing the line's end makes the model go on, and work the missing name in.
        if not self._uses_target("\n".join(whole)):
            return "redo_token"
        verdict = self._judge_model(reply)
        may_be_else = self._in_branch(whole) and len(whole) == 2 and len(current) < _depth(last) - 1
        return "continue" if verdict == "done" and may_be_else else verdict

    def _judge_model(self, reply: str) -> Guidance:
        source = self.edit.splice(reply)
        try:
            contract.check(source, self.layout)
        except ModelError:
            return "redo_line"
        return "redo_line" if contract.structure_hash(source) in self.tried else "done"

    def _is_promising(self, line: str, above: list[str]) -> bool:
        text = line.lstrip()
        if re.search(r"[#\"'`;\\^]|  ", text) or text.count(")") > text.count("("):
            return False
        if re.search(r"\S +if\b", text) and not self._uses_target("\n".join([*above, text])):
            return False  # a way of never reaching the target
        opener = "else" if above else "if"  # branches do not nest
        by_owner = {"task": self._on_task, "np": allowed.NUMPY, "math": allowed.MATH}
        for match in _NAME.finditer(text):
            plain = self._known if match.start() else self._variables | {"task", opener}
            names, name = (by_owner[match[1]], match[2]) if match[1] else (plain, match[3])
            before, after = text[: match.start()], text[match.end() :]
            if name not in names and (after or not any(known.startswith(name) for known in names)):
                return False
            # A number can be neither indexed nor called, nor be an index.
            if match[0] in self._numbers and (
                after[:1] in tuple("[(.") or (before.endswith("[") and after)
            ):
                return False
        return True

    def _in_branch(self, whole: list[str]) -> bool:
        return bool(whole) and _depth(whole[-1]) > len(self.edit.indent)

    def _uses_target(self, text: str) -> bool:
        return bool(re.search(rf"(?<![\w.]){re.escape(self.edit.target)}\b", text))

    @cached_property
    def _tree(self) -> ast.Module:
        return contract.parse("\n".join(self.edit.lines))

    @cached_property
    def _variables(self) -> set[str]:
        """What a statement may begin with: those set so far, or by the line that it may replace."""
        names = [node for node in ast.walk(self._tree) if isinstance(node, ast.Name)]
        return {
            n.id for n in names if isinstance(n.ctx, ast.Store) and n.lineno <= self.edit.site + 1
        }

    @cached_property
    def _known(self) -> set[str]:
        above = re.findall(r"(?<![\w.])[A-Za-z]\w*", "\n".join(self.edit.lines[: self.edit.site]))
        own = set(above) & allowed.bound_names(self._tree)
        own |= contract.distributions_for(self.layout)
        return (own | allowed.BUILTINS | allowed.GIVEN | _KEYWORDS) - {"model"}

    @cached_property
    def _numbers(self) -> set[str]:
        fields = [f.name for f in self.layout.fields if f.kind == "number" and not f.shape]
        constants = [name for name, x in self.layout.constants.items() if isinstance(x, float)]
        parameters = contract.bounds_of("\n".join(self.edit.lines))
        return {*parameters, *(f"task.{name}" for name in fields + constants)}

    @cached_property
    def _on_task(self) -> set[str]:
        made = self.edit.steps_taken()
        layout = self.layout
        names = {x.name for x in layout.fields if layout.steps_before(x) <= made} - {"skipped"}
        line = "".join(self.edit.lines[self.edit.site : self.edit.site + 1])
        names |= {name for name in ("choose", "respond") if f"task.{name}(" in line}
        return names | set(self.layout.constants)


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())
