"""Runs Great Expectations over tables, and words each failure for the person who must fix it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import great_expectations as gx
import great_expectations.expectations as expect
import numpy as np
import pandas as pd
from great_expectations.data_context.types.base import ProgressBarsConfig

from cogsmith.datasets.tables import describe_rows
from cogsmith.errors import CogsmithError


@dataclass(frozen=True)
class Suite:
    """What one table must satisfy. Each column named must exist and, unless optional, be full."""

    ranges: Mapping[str, tuple[float | None, float | None]] = field(default_factory=dict)
    codes: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    present: Sequence[str] = ()
    optional: Sequence[str] = ()
    unique: Sequence[str] = ()  # together
    n_rows: int | None = None
    n_distinct: Mapping[str, int] = field(default_factory=dict)

    def columns(self) -> list[str]:
        named = [*self.ranges, *self.codes, *self.present, *self.unique, *self.n_distinct]
        return list(dict.fromkeys(named))


def validate(tables: Mapping[str, tuple[pd.DataFrame, Suite]]) -> int:
    """Returns how many expectations held, or raises with every one that did not."""
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("files").add_dataframe_asset("file")
    batches = asset.add_batch_definition_whole_dataframe("whole")
    problems, n_checked = [], 0
    for name, (table, suite) in tables.items():
        expectations = _expectations(suite, set(table.columns))
        # Text in a numeric column would stop a range check; as infinity it fails it, row by row.
        numeric = {column: _as_numbers(table[column]) for column in suite.ranges if column in table}
        batch = batches.get_batch({"dataframe": table.assign(**numeric)})
        outcome = batch.validate(
            gx.ExpectationSuite("suite", expectations), result_format="COMPLETE"
        )
        problems += sorted(f"{name}{_describe(r, table)}" for r in outcome.results if not r.success)
        n_checked += len(expectations)
    if problems:
        raise CogsmithError("\n  ".join(["The data failed validation:", *problems]))
    return n_checked


def _as_numbers(column: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(column, errors="coerce").astype(float)
    return numbers.mask(numbers.isna() & column.notna(), np.inf)


def _expectations(suite: Suite, found: set[str]) -> list[Any]:
    checks: list[Any] = []

    def add(kind: Any, rule: str, **arguments: Any) -> None:
        checks.append(kind(**arguments, meta={"rule": rule}))

    rows = {"min_value": suite.n_rows or 1, "max_value": suite.n_rows}
    add(expect.ExpectTableRowCountToBeBetween, f"rows, not {suite.n_rows or 'one or more'}", **rows)
    for column in suite.columns():
        if column not in found:
            add(expect.ExpectColumnToExist, "is missing", column=column)
            continue
        if column not in suite.optional:
            add(expect.ExpectColumnValuesToNotBeNull, "needs a value", column=column)
        if column in suite.ranges:
            low, high = suite.ranges[column]
            rule = "is not a number" + f" from {low}" * (low is not None)
            rule += f" up to {high}" * (high is not None)
            limits = {"min_value": -1e300 if low is None else low, "max_value": high or 1e300}
            add(expect.ExpectColumnValuesToBeBetween, rule, column=column, **limits)
        if column in suite.codes:
            codes = list(suite.codes[column])
            add(
                expect.ExpectColumnValuesToBeInSet,
                f"is not one of {codes}",
                column=column,
                value_set=codes,
            )
        if n := suite.n_distinct.get(column):
            kind = expect.ExpectColumnUniqueValueCountToBeBetween
            add(kind, f"distinct values, not {n}", column=column, min_value=n, max_value=n)
    if len(suite.unique) == 1 and found >= set(suite.unique):
        add(expect.ExpectColumnValuesToBeUnique, "is repeated", column=suite.unique[0])
    elif suite.unique and found >= set(suite.unique):
        add(expect.ExpectCompoundColumnsToBeUnique, "is repeated", column_list=list(suite.unique))
    return checks


def _describe(result: Any, table: pd.DataFrame) -> str:
    arguments, rule = result.expectation_config.kwargs, result.expectation_config.meta["rule"]
    columns = [*arguments.get("column_list", ()), *filter(None, [arguments.get("column")])]
    where = f", column {', '.join(map(repr, columns))}" if columns else ""
    if rows := result.result.get("unexpected_index_list"):
        cells = table.loc[rows[0], columns]
        value = ", ".join("an empty cell" if pd.isna(cell) else f"{cell!s:.60}" for cell in cells)
        return f"{where}, {describe_rows([int(row) for row in rows])}: {value} {rule}"
    if "observed_value" in result.result:
        return f"{where}: {result.result['observed_value']} {rule}"
    return f"{where} {rule}"
