"""Finds the models in an LLM's reply, whatever prose and fences surround them."""

import ast
import re
import textwrap

from cogsmith.llm.completions import apart_from_reasoning
from cogsmith.models import contract

_FUNCTION = re.compile(r"(\s*)def \w+\s*\(")
_TAKES_TASK = re.compile(r"def \w+\s*\(\s*task\b")


def models_in(reply: str) -> list[str]:
    """Each function of `task`, with the helpers that it calls.

    One that does not parse is returned too, so that its error can go back to the LLM.
    """
    pieces = functions_in(reply)
    helpers: dict[int, ast.FunctionDef] = {}
    for index, text in enumerate(pieces):
        if not _TAKES_TASK.match(text) and (function := _parsed(text)):
            helpers[index] = function
    sources = []
    for index, text in enumerate(pieces):
        if _TAKES_TASK.match(text):
            # Of two helpers with one name, the nearer one belongs to this model.
            nearest_last = sorted(helpers, key=lambda other: (-abs(other - index), -other))
            by_name = {helpers[other].name: other for other in nearest_last}
            needed, pending = set[int](), [_parsed(text)]
            while pending and (function := pending.pop()):
                names = {node.id for node in ast.walk(function) if isinstance(node, ast.Name)}
                new = {by_name[name] for name in names & by_name.keys()} - needed
                needed |= new
                pending += [helpers[other] for other in new]
            sources.append(
                "\n\n\n".join([*(pieces[other] for other in sorted(needed)), text]) + "\n"
            )
    return list(dict.fromkeys(sources))


def function_has_ended(reply: str) -> bool:
    """Whether the text has gone on past its first model."""
    lines = reply[start.start() :].splitlines() if (start := _TAKES_TASK.search(reply)) else []
    return any(_ends_function(line, 0) for line in lines[1:])


def last_function_has_ended(reply: str) -> bool:
    """Whether the text has a model, and stops outside any function."""
    functions, is_inside = _scan(reply)
    return not is_inside and any(_TAKES_TASK.search(lines[0]) for lines in functions)


def functions_in(reply: str) -> list[str]:
    """The text of each function, outside any reasoning."""
    return [_without_trailing_prose(textwrap.dedent("\n".join(x))) for x in _scan(reply)[0]]


def _scan(reply: str) -> tuple[list[list[str]], bool]:
    """Each function's lines, and whether the text stops inside the last."""
    reply = apart_from_reasoning(reply)[0]
    reply = reply.replace("\N{NO-BREAK SPACE}", " ")  # as copied from a chat window
    functions: list[list[str]] = []
    indent = None  # of the function that is being read
    for line in re.sub(r"```\w*", "\n```\n", reply).expandtabs(4).splitlines():
        if indent is not None and not _ends_function(line, indent):
            functions[-1].append(line)
        elif opening := _FUNCTION.match(line):
            indent = len(opening[1])
            functions.append([line])
        else:
            indent = None
    return functions, indent is not None


def _ends_function(line: str, indent: int) -> bool:
    text = line.lstrip()
    outdented = bool(text) and len(line) - len(text) <= indent
    return text.startswith("```") or (outdented and not text.startswith((")", "#")))


def _without_trailing_prose(text: str) -> str:
    function = _parsed(text)
    return "\n".join(text.splitlines()[: function.end_lineno]) if function else text.rstrip()


def _parsed(text: str) -> ast.FunctionDef | None:
    try:
        first = contract.parse(text).body[0]
    except contract.ModelError:
        return None
    return first if isinstance(first, ast.FunctionDef) else None
