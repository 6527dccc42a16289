"""The regression behind each parameter's mean, from its formula to its columns.

Formulas are in Wilkinson's notation, such as `beta ~ group * anxiety + age`, and formulaic parses
them. Nothing in one is run as code: the few functions are recognised as text.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cogsmith.data import tables
from cogsmith.errors import CogsmithError
from cogsmith.tasks.layout import Floats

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
    references: Mapping[str, str | None]  # the columns that it takes as groups

    @property
    def variables(self) -> list[Variable]:
        return [variable for one in self.products for variable in one]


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
    effects = [term for term in terms if term != ["1"]]
    products = [tuple(_variable(x, text, columns, references) for x in term) for term in effects]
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


@dataclass(frozen=True)
class Term:
    """A column of the design: a number in standard deviations, or a group against another."""

    covariate: str
    centre: float  # what was taken off, so that the first column is the sample's average
    scale: float = 1
    group: str | None = None
    reference: str | None = None

    @property
    def label(self) -> str:
        if self.group is None:
            return f"{self.covariate}, per SD ({self.scale:.3g})"
        return f"{self.covariate}: {self.group} - {self.reference}"

    def column(self, values: pd.Series) -> Floats:
        raw = values if self.group is None else values == self.group
        return (np.asarray(raw, float) - self.centre) / self.scale


@dataclass(frozen=True)
class Column:
    """A product of centred terms. The intercept has none."""

    terms: tuple[Term, ...] = ()
    parameters: tuple[str, ...] = ()  # that it is for; with none, it is for all

    @property
    def label(self) -> str:
        if len(self.terms) == 1:
            return self.terms[0].label
        return " x ".join(f"({term.label})" for term in self.terms)

    def is_for(self, parameter: str) -> bool:
        return not self.parameters or parameter in self.parameters


@dataclass(frozen=True)
class Design:
    columns: tuple[Column, ...]
    values: Floats  # (people, levels, columns)
    grouping: tuple[int, ...] = ()  # the columns on which SDs may depend too

    @property
    def groups(self) -> Floats:
        return self.values[..., list(self.grouping)]

    def of_people(self, which: NDArray[Any]) -> "Design":
        return replace(self, values=self.values[which])

    def main_effects(self, covariate: str) -> dict[int, Term]:
        """By their places among the columns."""
        alone = {place: x.terms[0] for place, x in enumerate(self.columns) if len(x.terms) == 1}
        return {place: term for place, term in alone.items() if term.covariate == covariate}

    def in_terms_of(self, other: "Design") -> "Design":
        """With each number in the other's standard deviations, so that their effects compare."""
        numbers = [term for x in other.columns for term in x.terms if term.group is None]
        scales = {term.covariate: term.scale for term in numbers}
        columns, stretches = [], []
        for column in self.columns:
            terms = [replace(x, scale=scales.get(x.covariate, x.scale)) for x in column.terms]
            columns.append(replace(column, terms=tuple(terms)))
            ratios = [a.scale / b.scale for a, b in zip(column.terms, terms, strict=True)]
            stretches.append(np.prod(ratios))
        return replace(self, columns=tuple(columns), values=self.values * stretches)


def plain_design(n_people: int, n_levels: int = 1) -> Design:
    return Design((Column(),), np.ones((n_people, n_levels, 1)))


def design_of(
    formulas: Sequence[Formula],
    factors: Sequence[str],
    terms: Mapping[str, Sequence[Term]],
    cells: pd.DataFrame,
    changing: Collection[str],
    is_present: NDArray[np.bool_],
) -> Design:
    """`cells` has every variable, and a row for each person at each level. `is_present` is
    (people, levels), and `changing` names the covariates that differ between levels."""
    named = dict.fromkeys(name for formula in formulas for name in formula.parameters)
    general = _products([x for x in formulas if not x.parameters], factors, changing)
    products, owners = dict(general), defaultdict(list)
    for name in named:
        own = [x for x in formulas if name in x.parameters or not x.parameters]
        for key, one in _products(own, factors, changing).items():
            if key not in general:
                products.setdefault(key, one)
                owners[key].append(name)
    columns = [Column()]
    for key in sorted(products, key=lambda key: any(x.column in factors for x in key)):
        each = product(*(terms[variable.name] for variable in products[key]))
        columns += [Column(parts, tuple(owners[key])) for parts in each]
    values = np.ones((len(cells), len(columns)))
    for place, column in enumerate(columns):
        for term in column.terms:
            values[:, place] *= np.nan_to_num(term.column(cells[term.covariate]))
    alone = {place: x.terms[0] for place, x in enumerate(columns) if len(x.terms) == 1}
    grouping = [place for place, term in alone.items() if term.group is not None]
    design = Design(tuple(columns), values.reshape(*is_present.shape, -1), tuple(grouping))
    for name in ["", *named]:
        _require_distinct(design, name, is_present, [*factors, *changing])
    return design


def _products(
    formulas: Sequence[Formula], factors: Sequence[str], changing: Collection[str]
) -> dict[frozenset[Variable], Product]:
    """Factors are always fully crossed. Where a formula names none, each of its effects between
    people may differ by level too."""
    within = [Variable(name) for name in factors]
    crossed = [x for size in range(len(within)) for x in combinations(within, size + 1)]
    written = [x for formula in formulas for x in formula.products]
    without_factors = [x for x in formulas if not set(x.variables) & set(within)]
    effects = [one for x in without_factors for one in x.products]
    between = [one for one in effects if not any(x.column in changing for x in one)]
    found = [*written, *crossed, *(first + second for second in crossed for first in between)]
    _require_margins(found)
    products: dict[frozenset[Variable], Product] = {}
    for one in found:
        products.setdefault(frozenset(one), tuple(sorted(one, key=lambda x: x in within)))
    return products


def _require_margins(products: Collection[Product]) -> None:
    """Variables are centred, so an interaction without its parts would not be the one expected."""
    present = set(map(frozenset, products))
    for one in products:
        for part in combinations(one, len(one) - 1):
            if part and frozenset(part) not in present:
                names = [x.name for x in one]
                raise CogsmithError(
                    f"The interaction {':'.join(names)} needs {':'.join(x.name for x in part)} "
                    f"too. Write {' * '.join(names)}."
                )


def _require_distinct(
    design: Design, parameter: str, is_present: NDArray[np.bool_], within: Collection[str]
) -> None:
    places = [place for place, x in enumerate(design.columns) if x.is_for(parameter)]
    columns = [design.columns[place] for place in places]
    n_between = sum(all(term.covariate not in within for term in x.terms) for x in columns)
    if n_between > 1 and len(is_present) < n_between + 2:
        raise CogsmithError(f"These covariates need at least {n_between + 2} participants.")
    if np.linalg.matrix_rank(design.values[is_present][:, places], 1e-6) < len(places):
        names = dict.fromkeys(term.covariate for x in columns for term in x.terms)
        raise CogsmithError(
            f"Among {tables.listed(names)}, one follows from the others, or some combination of "
            "them never occurs, so their effects cannot be told apart. Leave one out."
        )
