"""Reads a user's own choice problems. docs/datasets.md describes the table."""

import re
from pathlib import Path
from typing import TypeGuard

import numpy as np
import pandas as pd

from cogsmith.console import say
from cogsmith.data import sources, tables
from cogsmith.data.formats import ENDINGS, read_sheet
from cogsmith.data.numbers import Notation, numbers
from cogsmith.data.problems import choice_table, join_twins
from cogsmith.data.sheets import Reading, Request, Sheet, sheet_of
from cogsmith.errors import CogsmithError

_UNITS = ("day", "week", "month", "year")
_PROBLEM = [
    *(f"{side}_{part}" for side in "ab" for part in ("outcomes", "probabilities", "delay")),
    *("delay_unit", "correlation", "feedback"),
]
COLUMNS = [*_PROBLEM, "rate", "count", "choice", "group"]
RATE_ENDINGS = ENDINGS[: ENDINGS.index(".json")]  # a task file may have any of the others
_SHORT = {"corr": "correlation", **dict.fromkeys(("p", "prob", "probability"), "probabilitie")}
_UNKNOWN = ("?", "unknown")
_SUM_TOLERANCE = 0.011  # three times 0.33


def is_choice_data(name: object) -> TypeGuard[str | Path | pd.DataFrame]:
    """Whether it is a dataset or a table, and so not a task."""
    if not isinstance(name, str | Path):
        return isinstance(name, pd.DataFrame)
    return name in sources.TIDIERS or Path(name).suffix.lower() in RATE_ENDINGS


def read_rates(dataset: str | Path | pd.DataFrame, encoding: str = "utf-8-sig") -> pd.DataFrame:
    """A built-in dataset by its name, or a user's table."""
    if isinstance(dataset, str) and dataset in sources.TIDIERS:
        if "rate" not in (table := sources.load_dataset(dataset)):
            raise CogsmithError(f"{dataset} holds trials, not choice rates.")
        return table
    return read_choice_problems(dataset, encoding=encoding)


def read_choice_problems(
    data: str | Path | pd.DataFrame, with_rates: bool = True, encoding: str = "utf-8-sig"
) -> pd.DataFrame:
    """A tidy table. Without rates it has one row for each of the input's, in order."""
    if isinstance(data, pd.DataFrame):
        sheet = sheet_of(data, Request("DataFrame", COLUMNS))
    else:
        sheet = read_sheet(Path(data), COLUMNS, Reading(encoding=encoding))
    source = sheet.name
    tables.require_columns(sheet.cells, ["a_outcomes", "b_outcomes"], source)
    if sheet.cells.empty:
        raise CogsmithError(f"{source} has no problems.")
    given = set(sheet.cells.columns)
    _check_other_headers(sheet, COLUMNS if with_rates else _PROBLEM)
    notation = Notation(sheet.cells, dict.fromkeys(sheet.cells.index.unique(0), sheet.separator))
    cells = sheet.cells.reindex(columns=COLUMNS, fill_value="")
    table = pd.DataFrame(index=cells.index)
    for side in "ab":
        table = table.assign(**_option_columns(cells, side, notation))
    units = cells["delay_unit"].str.casefold().str.removesuffix("s")
    delayed = (table["a_delay"] > 0) | (table["b_delay"] > 0)
    tables.refuse(cells["delay_unit"], delayed & ~units.isin(_UNITS), f"is not one of {_UNITS}")
    table["delay_unit"] = units.where(delayed, "day")
    table["correlation"] = _number_in(cells["correlation"], notation, -1, 1).fillna(0)
    table["feedback"] = _number_in(cells["feedback"], notation, 0, 1).fillna(0) > 0
    table = _with_rates(table, cells, given, notation) if with_rates else choice_table(table)
    for note in (*sheet.notes, *notation.notes):
        say(f"{source}: {note}")
    return table


def _with_rates(
    table: pd.DataFrame, cells: pd.DataFrame, given: set[str], notation: Notation
) -> pd.DataFrame:
    table["problem"] = pd.factorize(table.map(str).agg("|".join, axis=1))[0]
    if "group" in given:
        tables.refuse(cells["group"], tables.is_empty(cells["group"]), "needs a value")
    table["group"] = tables.labels(cells["group"]) if "group" in given else table["problem"]
    if len(given & {"rate", "choice"}) != 1:
        source = cells.index[0][0]
        raise CogsmithError(f"{source} needs either a `rate` column or a `choice` column.")
    if "choice" in given:
        table = _pooled(table, cells["choice"])
    else:
        table["rate"] = _number_in(cells["rate"], notation, 0, 1, optional=False)
        table["count"] = _number_in(cells["count"], notation, 1, np.inf, "count" not in given)
    # Numbered by what they hold, the groups split alike in any order of rows.
    return join_twins(choice_table(table), by_content=True)


def _check_other_headers(sheet: Sheet, needed: list[str]) -> None:
    """A misspelt optional column would silently get its default."""
    absent = [name for name in needed if name not in sheet.cells and name not in ("rate", "choice")]
    others = [name for name in sheet.cells if name not in COLUMNS]
    has_delays = "a_delay" in sheet.cells or "b_delay" in sheet.cells
    for name in others:
        words = _words(name)
        same = [known for known in absent if _words(known) == words]
        meant = same[0] if same else tables.closest(name, absent, cutoff=0.85)
        if not (meant or has_delays) and "delay" in words and "unit" not in words:
            meant = "a_delay" if "a" in words else "b_delay"
        if meant:
            raise CogsmithError(
                f"{sheet.name} has a column {name!r}. If it is `{meant}`, call it that; if not, "
                "give it a name less like it."
            )
    if others := [name for name in others if not name.startswith("Unnamed")]:
        is_unweighted = "count" in absent and "rate" in sheet.cells
        hint = " Only `count` weights the rates." if is_unweighted else ""
        say(f"{sheet.name}: these columns are not used: {tables.listed(others)}.{hint}")


def _words(header: str) -> set[str]:
    """In any order, singular, and without a unit."""
    spaced = re.sub(r"([a-z])([A-Z])", r"\1 \2", re.sub(r"\(.*\)|\[.*\]", "", header))
    words = {word.removesuffix("s") for word in re.findall(r"[a-z]+", spaced.lower())}
    return {_SHORT.get(word, word) for word in words} - {*_UNITS, "in", "option"}


def _pooled(table: pd.DataFrame, choices: pd.Series) -> pd.DataFrame:
    chose_b = tables.labels(choices).map({"a": 0, "b": 1})
    tables.refuse(choices, chose_b.isna() & ~tables.is_empty(choices), "is neither A nor B")
    by_problem = table.assign(rate=chose_b).dropna(subset="rate").groupby(["problem", "group"])
    rates = by_problem["rate"].agg(rate="mean", count="size")
    return by_problem.first().assign(**rates).reset_index()


def _option_columns(cells: pd.DataFrame, side: str, notation: Notation) -> dict[str, pd.Series]:
    outcomes = _lists(cells[f"{side}_outcomes"], notation)
    written = cells[f"{side}_probabilities"]
    unknown, empty = written.str.casefold().isin(_UNKNOWN), tables.is_empty(written)
    merged = unknown & (outcomes.map(len) == 1) & cells[f"{side}_outcomes"].str.contains(",")
    tables.refuse(cells[f"{side}_outcomes"], merged, "is one amount; part amounts by spaces")
    chances = _lists(written.mask(unknown | empty, "1"), notation)
    chances = chances.mask(unknown, outcomes.map(lambda x: [1 / len(x)] * len(x)))
    mismatched = chances.map(len) != outcomes.map(len)
    tables.refuse(written, mismatched, "needs one probability for each outcome, or ? if unknown")
    improper = chances.map(lambda p: min(p) < 0 or abs(sum(p) - 1) > _SUM_TOLERANCE)
    tables.refuse(written, improper, "must be probabilities from 0 to 1 that sum to 1")
    return {
        f"{side}_outcomes": outcomes,
        f"{side}_probabilities": chances.map(lambda p: [share / sum(p) for share in p]),
        f"{side}_ambiguous": unknown,
        f"{side}_delay": _number_in(cells[f"{side}_delay"], notation, 0, np.inf).fillna(0),
    }


def _lists(cells: pd.Series, notation: Notation) -> pd.Series:
    """Numbers apart by spaces, `;`, `|` or a comma and a space, perhaps in square brackets."""
    grouped = cells.str.fullmatch(r"-?[1-9]\d{0,2}(?:[\u00a0\u202f]\d{3}| 0\d\d)+(?:[.,]\d+)?")
    tables.refuse(cells, grouped, "looks like one number in groups of thousands; write it whole")
    parts = cells.map(lambda cell: re.split(r"(?:,?\s|[;|])+", cell.strip("[] "))).explode()
    return numbers(notation.plain(parts.astype(str))).groupby(level=[0, 1], sort=False).agg(list)


def _number_in(
    cells: pd.Series, notation: Notation, low: float, high: float, optional: bool = True
) -> pd.Series:
    values = numbers(notation.plain(cells), optional)
    tables.refuse(cells, (values < low) | (values > high), f"is outside {low:g} to {high:g}")
    return values
