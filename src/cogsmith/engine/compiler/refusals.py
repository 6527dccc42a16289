"""Turns Numba's pages about a model that it cannot compile into a line and a short reason."""

import re

from cogsmith.engine.compiler.rewrite import FILE_NAME, quote_line

# What Numba says, and how to put it. The first that is found anywhere in its text is used.
_REASONS = {
    r"Cannot unify (.+?) and (.+?) for '([A-Za-z]\w*)": "{2} is both {0} and {1}; keep it one type",
    r"Can't unify return type|Cannot unify": "it gives values of different types",
    r"Cannot capture|escape": "a function that is passed on cannot use the model's variables",
    r"Untyped global name '(\w+)'": "{0} cannot be compiled here",
    r"list\.(?:append|extend)": "a list's values must be of one type",
    r">>> (?:static_)?[gs]etitem\((.+?)(?:\)|, )": "this kind of indexing cannot be compiled",
    r">>> (\w+?)(?:_with)?(?:_of)?\(": "{0} cannot be compiled with these arguments",
    r"Unknown attribute '(\w+)'": ".{0} cannot be compiled for this value",
    r"yield in a closure|generator": "use a list in place of the generator",
    r"Cannot infer|imprecise|be determined": "a type is unclear, such as an empty list's",
}


class Truncation(Exception):
    """Numba would silently round a number to store it among integers."""

    def __init__(self, line: int) -> None:
        super().__init__(line)
        self.line = line


def explain(error: Exception, source: str) -> str:
    if isinstance(error, Truncation):
        return f"{quote_line(source, error.line)}it puts a float among integers; begin with floats"
    text = re.sub(r"\x1b\[\d+m", "", str(error))
    # The first place that it names is the innermost, such as a line of a helper.
    place = re.search(rf'{FILE_NAME}(?:", line | \()(\d+)', text)
    return (quote_line(source, int(place[1])) if place else "") + _reason(text)


def _reason(text: str) -> str:
    for pattern, reason in _REASONS.items():
        if found := re.search(pattern, text):
            return reason.format(*map(_plainly, found.groups()))
    said = [line for line in text.splitlines() if line.strip() and "mode pipeline" not in line]
    return said[0].strip()[:120] if said else "Numba cannot compile it"


def _plainly(name: str) -> str:
    """A type of Numba's. Any other text is left as it is."""
    if array := re.match(r"array\(([a-z]+)\d*, (\d)d", name):
        return f"a {array[2]}-D array of {array[1]}s"
    if re.match(r"(Literal\[int\]|int64|float64)", name):
        return "a number"
    if collection := re.match(r"(list|Tuple|UniTuple)\(", name):
        return f"a {collection[1].removeprefix('Uni').lower()}"
    return name[:40]
