"""Reads formulas in Wilkinson's notation, such as `beta ~ group * anxiety + age`.

formulaic parses them. Nothing in one is run as code: the few functions are recognised as text.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

from cogsmith.errors import CogsmithError

_COLUMN = r"`?(?P<column>[^`(),]+?)`?"
_FUNCTIONS = {
    "log": rf"(?:np\.)?log\({_COLUMN}\)",
    "sqrt": rf"(?:np\.)?sqrt\({_COLUMN}\)",
    "square": rf"I\({_COLUMN} ?(?:\^|\*\*) ?2\)",
    "number": rf"(?:scale|center)\({_COLUMN}\)",
    "groups": rf"(?:C|factor)\({_COLUMN}(?:, ?['\"]?(?P<reference>[^'\"()]+)['\"]?)?\)",
}


@dataclass(frozen=True)
class Variable:
    column: str
    function: str | None = None  # "log", "sqrt" or "square"
    is_number: bool = field(default=False, compare=False)  # it is said to be one

    @property
    def name(self) -> str:
        if self.function == "square":
            return f"{self.column} squared"
        return f"{self.function}({self.column})" if self.function else self.column


Product = tuple[Variable, ...]  # one is a main effect, and several an interaction


@dataclass(frozen=True)
class Formula:
    parameters: tuple[str, ...]  # with none, it is for every parameter
    products: tuple[Product, ...]
    references: dict[str, str | None]  # the columns that it takes as groups


def read_formula(text: str, columns: Collection[str]) -> Formula:
    """`columns` are those of the data, so that a name such as `7d` needs no quotes."""
    import formulaic
    from formulaic.errors import FormulaicError

    if "|" in text:
        raise CogsmithError(
            f"The formula {text!r} has a `|`. Every parameter already has a random effect for each "
            "person, and `by` adds one for each session or condition."
        )
    try:
        parsed: Any = formulaic.Formula(_quoted(text, columns))
    except (FormulaicError, SyntaxError, ValueError) as error:
        reason = str(error).splitlines()[0]
        raise CogsmithError(f"The formula {text!r} cannot be read: {reason}") from None
    terms = [[factor.expr for factor in term.factors] for term in getattr(parsed, "rhs", parsed)]
    if ["1"] not in terms:
        raise CogsmithError(f"The formula {text!r} drops the intercept, which every mean needs.")
    references: dict[str, str | None] = {}
    products = [
        tuple(_variable(x, text, columns, references) for x in term)
        for term in terms
        if term != ["1"]
    ]
    parameters = tuple(str(term) for term in getattr(parsed, "lhs", ()))
    return Formula(parameters, tuple(products), references)


def _quoted(text: str, columns: Collection[str]) -> str:
    odd = [x for x in columns if re.search(r"[^\W\d]", x) and not x.isidentifier() and "`" not in x]
    names = "|".join(map(re.escape, sorted(odd, key=len, reverse=True))) or "(?!)"
    return re.sub(
        rf"(`[^`]*`|'[^']*'|\"[^\"]*\")|(?<![\w.])({names})(?![\w.])",
        lambda found: found[1] or f"`{found[2]}`",
        text,
    )


def _variable(
    written: str, text: str, columns: Collection[str], references: dict[str, str | None]
) -> Variable:
    if written in columns or not re.search(r"[(^*+]", written):
        return Variable(written)
    for function, pattern in _FUNCTIONS.items():
        if found := re.fullmatch(pattern, written):
            if function == "groups":
                references[found["column"]] = found["reference"]
            applied = None if function in ("groups", "number") else function
            return Variable(found["column"], applied, function != "groups")
    raise CogsmithError(
        f"The formula {text!r} has {written}. It can use scale(x), log(x), sqrt(x), I(x^2), "
        "and C(x) or C(x, 'reference') for groups. Make anything else a column."
    )


def require_margins(products: Collection[Product]) -> None:
    """Variables are centred, so an interaction without its parts would not be the one expected."""
    present = set(map(frozenset, products))
    for product in products:
        for part in combinations(product, len(product) - 1):
            if part and frozenset(part) not in present:
                names = [x.name for x in product]
                raise CogsmithError(
                    f"The interaction {':'.join(names)} needs {':'.join(x.name for x in part)} "
                    f"too. Write {' * '.join(names)}."
                )
