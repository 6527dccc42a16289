"""Constrained decoding for edits: judges the text after each token, without running it."""

import ast
import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from cogsmith.llm.interface import Guidance
from cogsmith.models import allowed, contract
from cogsmith.models.contract import ModelError
from cogsmith.search.proposers.edits import Edit
from cogsmith.tasks.layout import Layout

_MAX_LINES = 4
_MAX_LINE_LENGTH = 110
_KEYWORDS = {"if", "else", "elif", "and", "or", "not", "task"}
_NUMBER = r"-?\d{1,3}(?:\.\d{1,3})?"
_DECLARATION = re.compile(rf" ([a-z][a-z_0-9]{{2,30}})=\(({_NUMBER}), ({_NUMBER})\)")
# Each of these finishes a declaration that was cut off at some point.
_COMPLETIONS = ("abc=(0, 1)", "=(0, 1)", "(0, 1)", "0, 1)", ", 1)", " 1)", "1)")
_NAME = re.compile(r"(?<![\w.])(?:(task|np|math)\.(\w*)|([A-Za-z_]\w*))")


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
