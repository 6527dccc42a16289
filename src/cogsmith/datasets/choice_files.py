"""Reads a user's own choice problems. docs/datasets.md describes the table."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from cogsmith.datasets import readers, sources, tables
from cogsmith.datasets.choice_table import choice_table
from cogsmith.errors import CogsmithError

_UNITS = ("day", "week", "month", "year")
_PROBLEM = [
    *(f"{side}_{part}" for side in "ab" for part in ("outcomes", "probabilities", "delay")),
    *("delay_unit", "correlation", "feedback"),
]
COLUMNS = [*_PROBLEM, "rate", "count", "choice", "group"]
_UNKNOWN = ("?", "unknown")
_SUM_TOLERANCE = 0.011  # three times 0.33


def is_choice_data(name: str | Path | pd.DataFrame) -> bool:
    """Whether it is a dataset or a table, and so not a task."""
    if isinstance(name, pd.DataFrame):
        return True
    return name in readers.TIDIERS or Path(name).suffix.lower() in tables.ENDINGS


def read_rates(dataset: str | Path | pd.DataFrame, encoding: str = "utf-8-sig") -> pd.DataFrame:
    """A built-in dataset by its name, or a user's table."""
    if isinstance(dataset, str) and dataset in readers.TIDIERS:
        if "rate" not in (table := sources.load_dataset(dataset)):
            raise CogsmithError(f"{dataset} holds trials, not choice rates.")
        return table
    return read_choice_problems(dataset, encoding=encoding)


def read_choice_problems(
    data: str | Path | pd.DataFrame, with_rates: bool = True, encoding: str = "utf-8-sig"
) -> pd.DataFrame:
    """A tidy table. Without rates it has one row for each of the input's, in order."""
    if isinstance(data, pd.DataFrame):
        cells, source = tables.as_cells(data, COLUMNS, "DataFrame"), "DataFrame"
    else:
        cells, source = tables.read_table(Path(data), COLUMNS, encoding), str(data)
    tables.require_columns(cells, ["a_outcomes", "b_outcomes"], source)
    if cells.empty:
        raise CogsmithError(f"{source} has no problems.")
    given, comma = set(cells.columns), bool(cells.attrs.get("decimal_comma"))
    cells = cells.reindex(columns=COLUMNS, fill_value="")
    table = pd.DataFrame(index=cells.index)
    for side in "ab":
        table = table.assign(**_option_columns(cells, side, comma))
    units = cells["delay_unit"].str.casefold().str.removesuffix("s")
    delayed = (table["a_delay"] > 0) | (table["b_delay"] > 0)
    tables.refuse(cells["delay_unit"], delayed & ~units.isin(_UNITS), f"is not one of {_UNITS}")
    table["delay_unit"] = units.where(delayed, "day")
    table["correlation"] = _number_in(cells["correlation"], comma, -1, 1).fillna(0)
    table["feedback"] = _number_in(cells["feedback"], comma, 0, 1).fillna(0) > 0
    if not with_rates:
        return choice_table(table)

    # The same problem twice must not predict itself across folds.
    table["problem"] = pd.factorize(table.map(str).agg("|".join, axis=1))[0]
    if "group" in given:
        tables.refuse(cells["group"], tables.is_empty(cells["group"]), "needs a value")
    table["group"] = tables.labels(cells["group"]) if "group" in given else table["problem"]
    if len(given & {"rate", "choice"}) != 1:
        raise CogsmithError(f"{source} needs either a `rate` column or a `choice` column.")
    if "choice" in given:
        return choice_table(_pooled(table, cells["choice"]))
    table["rate"] = _number_in(cells["rate"], comma, 0, 1, optional=False)
    table["count"] = _number_in(cells["count"], comma, 1, np.inf, optional="count" not in given)
    return choice_table(table)


def _pooled(table: pd.DataFrame, choices: pd.Series) -> pd.DataFrame:
    chose_b = tables.labels(choices).map({"a": 0, "b": 1})
    tables.refuse(choices, chose_b.isna() & ~tables.is_empty(choices), "is neither A nor B")
    by_problem = table.assign(rate=chose_b).dropna(subset="rate").groupby(["problem", "group"])
    rates = by_problem["rate"].agg(rate="mean", count="size")
    return by_problem.first().assign(**rates).reset_index()


def _option_columns(cells: pd.DataFrame, side: str, comma: bool) -> dict[str, pd.Series]:
    outcomes = _lists(cells[f"{side}_outcomes"], comma)
    written = cells[f"{side}_probabilities"]
    unknown, empty = written.str.casefold().isin(_UNKNOWN), tables.is_empty(written)
    chances = _lists(written.mask(unknown | empty, "1"), comma)
    chances = chances.mask(unknown, outcomes.map(lambda x: [1 / len(x)] * len(x)))
    mismatched = chances.map(len) != outcomes.map(len)
    tables.refuse(written, mismatched, "needs one probability for each outcome, or ? if unknown")
    improper = chances.map(lambda p: min(p) < 0 or abs(sum(p) - 1) > _SUM_TOLERANCE)
    tables.refuse(written, improper, "must be probabilities from 0 to 1 that sum to 1")
    return {
        f"{side}_outcomes": outcomes,
        f"{side}_probabilities": chances.map(lambda p: [share / sum(p) for share in p]),
        f"{side}_ambiguous": unknown,
        f"{side}_delay": _number_in(cells[f"{side}_delay"], comma, 0, np.inf).fillna(0),
    }


def _lists(cells: pd.Series, comma: bool) -> pd.Series:
    """Numbers apart by spaces, `;`, `|` or a comma and a space, perhaps in square brackets."""
    grouped = cells.str.fullmatch(r"-?[1-9]\d{0,2}(?:[\u00a0\u202f]\d{3}| 0\d\d)+(?:[.,]\d+)?")
    tables.refuse(cells, grouped, "looks like one number in groups of thousands; write it whole")
    parts = cells.map(lambda cell: re.split(r"(?:,?\s|[;|])+", cell.strip("[] "))).explode()
    numbers = tables.numbers(parts.astype(str), comma)
    return numbers.groupby(level=[0, 1], sort=False).agg(list)


def _number_in(
    cells: pd.Series, comma: bool, low: float, high: float, optional: bool = True
) -> pd.Series:
    values = tables.numbers(cells, comma, optional)
    tables.refuse(cells, (values < low) | (values > high), f"is outside {low:g} to {high:g}")
    return values
