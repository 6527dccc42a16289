"""Constrained decoding for edits: judges the text after each token, without running it."""

import ast
import re
from collections.abc import Collection
from dataclasses import dataclass

from cogsmith.discovery.edits import Edit, assigned
from cogsmith.llm.interface import Verdict
from cogsmith.modeling import allowed, contract
from cogsmith.modeling.contract import ModelError
from cogsmith.modeling.layout import Layout

_MAX_LINES = 4
_MAX_LINE_LENGTH = 130
_KEYWORDS = {"if", "else", "elif", "and", "or", "not", "in", "for", "task"}
_NUMBER = r"-?\d{1,3}(\.\d{1,3})?"
_DECLARATION = re.compile(rf"([a-z][a-z_0-9]{{2,30}}) ?= ?\(({_NUMBER}), ?({_NUMBER})\)")
# Each of these finishes a declaration that was cut off at some point.
_COMPLETIONS = ("abc=(0,1)", "=(0,1)", "(0,1)", "0,1)", ",1)", "1)", ")", "")
_NAME = re.compile(r"(?<![\w.])(?:(task|np|math)\.(\w*)|([A-Za-z_]\w*))")


@dataclass(frozen=True)
class EditGuide:
    edit: Edit
    layout: Layout
    tried: Collection[str]  # structure hashes

    def __call__(self, reply: str) -> Verdict:
        first, lines = self.edit.written(reply)
        if not self._lead_is_fine(first, finished=bool(lines)):
            return "redo_token"
        if not lines:
            return "continue"
        if self.edit.kind == "fix_parameter":
            return "redo_line" if self._is_tried(self.edit.splice(reply)) else "done"
        *whole, current = lines
        new_line = not current.strip()
        ends_if = bool(whole) and _depth(whole[-1]) > len(self.edit.indent)
        may_be_else = ends_if and (new_line or current.strip().startswith("el"))
        if whole and (new_line or ends_if):
            verdict = self._judge_lines(reply, first, whole)
            if verdict != "continue" and not (verdict == "done" and may_be_else):
                return verdict
        if len(current) > _MAX_LINE_LENGTH:
            return "redo_line"
        blank = any(not line.strip() for line in whole)
        outdented = _depth(current) < len(self.edit.indent) - new_line
        if outdented and may_be_else and verdict == "done":
            return "done"
        fine = not blank and not outdented and self._names_are_known(first, whole, current)
        return "continue" if fine else "redo_token"

    def _lead_is_fine(self, first: str, finished: bool) -> bool:
        if self.edit.kind == "use_input":
            return not first
        if self.edit.kind == "fix_parameter":
            return any(re.fullmatch(_NUMBER, first + end) for end in ("", "" if finished else "0"))
        name, equals, _ = first.partition("=")
        if equals and name.strip() in self._known_names() | {"np", "math"}:
            return False
        if finished or first.endswith(")"):
            found = _DECLARATION.fullmatch(first)
            return bool(found and float(found[2]) < float(found[4]))
        return any(_DECLARATION.fullmatch(first + end) for end in _COMPLETIONS)

    def _judge_lines(self, reply: str, first: str, whole: list[str]) -> Verdict:
        if not self._names_are_known(first, whole[:-1], whole[-1] + " "):
            return "redo_token"
        room = len(whole) < _MAX_LINES
        if whole[-1].rstrip().endswith(":"):
            return "continue" if room else "redo_line"
        source = self.edit.splice(reply)
        try:
            contract.check(source, self.layout)
        except ModelError:
            return "redo_line"
        nodes = list(ast.walk(contract.parse(source)))
        read = {ast.unparse(n) for n in nodes if isinstance(getattr(n, "ctx", None), ast.Load)}
        fresh = {name for name in assigned("\n".join(whole)) if name.isidentifier()}
        if (fresh - self._known_names()) - read:  # a new variable that nothing reads yet
            return "continue" if room else "redo_line"
        # Refusing the line's end makes the model go on, and work the missing name in.
        if self._subject(first) not in read:
            return "redo_token"
        return "redo_line" if self._is_tried(source) else "done"

    def _names_are_known(self, first: str, whole: list[str], current: str) -> bool:
        if re.search(r"[#\"'`;\\]", current):
            return False
        subject = self._subject(first)
        if re.match(rf"\s*{subject}\s*[-+*/]?=", current):  # overwriting it is no use of it
            return False
        local = {*re.findall(r"(?:^\s*|for )(\w+)", "\n".join(whole), re.MULTILINE), subject}
        plain = self._known_names() | local | set(re.findall(r"for (\w+)", current))
        by_owner = {"task": self._on_task(whole), "np": allowed.NUMPY, "math": allowed.MATH}
        for match in _NAME.finditer(current):
            names, name = (by_owner[match[1]], match[2]) if match[1] else (plain, match[3])
            before, after = current[: match.start()], current[match.end() :]
            being_defined = not before.strip() and after[:2] in ("", " ", " =", "= ", "=")
            if name in names or (being_defined and not match[1]):
                continue
            if after or not any(known.startswith(name) for known in names):
                return False
        return True

    def _on_task(self, whole: list[str]) -> set[str]:
        made = self.edit.choices_made() + sum("task.choose(" in line for line in whole)
        names = {field.name for field in self.layout.fields if field.after <= made}
        following = self.edit.lines[self.edit.site : self.edit.site + 1]
        if made == self.edit.choices_made() and any("task.choose(" in line for line in following):
            names.add("choose")
        return (names | set(self.layout.constants)) - {"skipped"}

    def _known_names(self) -> set[str]:
        above = re.findall(r"(?<![\w.])[A-Za-z]\w*", "\n".join(self.edit.lines[: self.edit.site]))
        return (set(above) | allowed.BUILTINS | allowed.GIVEN | _KEYWORDS) - {"def", "while", "model"}

    def _subject(self, first: str) -> str:
        using = self.edit.kind == "use_input"
        return f"task.{self.edit.target}" if using else first.partition("=")[0].strip()

    def _is_tried(self, source: str) -> bool:
        return contract.structure_hash(source) in self.tried


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())
