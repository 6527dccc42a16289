"""Runs Great Expectations over tables, and words each failure for the person who must fix it."""

import html
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import great_expectations as gx
import great_expectations.expectations as expect
import numpy as np
import pandas as pd
from great_expectations.data_context.types.base import ProgressBarsConfig

from cogsmith.datasets.tables import describe_rows
from cogsmith.errors import CogsmithError

_MAX_LISTED = 60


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


@dataclass(frozen=True)
class Failure:
    table: str
    columns: list[str]
    rows: list[int]  # labels of the table's index
    rule: str
    observed: Any  # for a rule about the whole table or column


def check_tables(
    tables: Mapping[str, tuple[pd.DataFrame, Suite]], docs: Path | None = None
) -> tuple[int, list[Failure]]:
    """How many expectations there were, and those that failed. Data Docs go into `docs`."""
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("files").add_dataframe_asset("file")
    batches = asset.add_batch_definition_whole_dataframe("whole")
    failures, n_checked = [], 0
    for name, (table, suite) in tables.items():
        expectations, title = _expectations(suite, set(table.columns)), re.sub(r"\W", "_", name)
        definition = gx.ValidationDefinition(
            name=title,
            data=batches,
            suite=context.suites.add(gx.ExpectationSuite(title, expectations)),
        )
        outcome = context.validation_definitions.add(definition).run(
            batch_parameters={"dataframe": _for_checking(table, suite)}, result_format="COMPLETE"
        )
        for result in outcome.results:
            if not result.success:
                about, rows = result.expectation_config, result.result.get("unexpected_index_list")
                columns = [c for c in suite.columns() if _inert(c) in _columns_of(about.kwargs)]
                rule, observed = (
                    html.unescape(about.meta["rule"]),
                    result.result.get("observed_value"),
                )
                failures.append(Failure(name, columns, [*map(int, rows or ())], rule, observed))
        n_checked += len(expectations)
    if docs:
        _write_docs(context, docs)
    return n_checked, failures


def validate(tables: Mapping[str, tuple[pd.DataFrame, Suite]], docs: Path | None = None) -> int:
    """Returns how many expectations held, or raises with every one that did not."""
    n_checked, failures = check_tables(tables, docs)
    refuse_if_any([_describe(failure, tables[failure.table][0]) for failure in failures])
    return n_checked


def refuse_if_any(problems: list[str]) -> None:
    if problems:
        more = [f"and {len(problems) - _MAX_LISTED} more"] * (len(problems) > _MAX_LISTED)
        listed = ["The data failed validation:", *sorted(problems)[:_MAX_LISTED], *more]
        raise CogsmithError("\n  ".join(listed))


def _inert(value: Any) -> Any:
    """Data Docs would read a file's text as HTML, and as a template."""
    if not isinstance(value, str):
        return value
    return html.escape(value).replace("$", "&#36;").replace("{", "&#123;")


def _for_checking(table: pd.DataFrame, suite: Suite) -> pd.DataFrame:
    columns = {}
    for name in suite.columns():
        if name in suite.ranges and name in table:
            # Text would stop a range check; as infinity it fails it, row by row.
            columns[_inert(name)] = _as_numbers(table[name])
        elif name in table:
            columns[_inert(name)] = table[name].map({x: _inert(x) for x in table[name].unique()})
    return pd.DataFrame(columns, table.index)


def _columns_of(arguments: Mapping[str, Any]) -> list[str]:
    return [*arguments.get("column_list", ()), arguments.get("column", "")]


def _write_docs(context: Any, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        context.delete_data_docs_site("local_site")
        site = {
            "class_name": "SiteBuilder",
            "store_backend": {
                "class_name": "TupleFilesystemStoreBackend",
                "base_directory": scratch,
            },
            "site_index_builder": {"class_name": "DefaultSiteIndexBuilder"},
        }
        context.add_data_docs_site("site", site)
        context.build_data_docs()
        shutil.copytree(scratch, folder, dirs_exist_ok=True)


def _as_numbers(column: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(column, errors="coerce").astype(float)
    return numbers.mask(numbers.isna() & column.notna(), np.inf)


def _expectations(suite: Suite, found: set[str]) -> list[Any]:
    checks: list[Any] = []

    def add(kind: Any, rule: str, **arguments: Any) -> None:
        for name, x in arguments.items():
            arguments[name] = list(map(_inert, x)) if isinstance(x, list) else _inert(x)
        checks.append(kind(**arguments, meta={"rule": _inert(rule)}))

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


def _describe(failure: Failure, table: pd.DataFrame) -> str:
    columns = f", column {', '.join(map(repr, failure.columns))}" * bool(failure.columns)
    where = failure.table + columns
    if failure.rows:
        cells = table.loc[failure.rows[0], failure.columns]
        value = ", ".join("an empty cell" if pd.isna(cell) else f"{cell!s:.60}" for cell in cells)
        return f"{where}, {describe_rows(failure.rows)}: {value} {failure.rule}"
    if failure.observed is not None:
        return f"{where}: {failure.observed} {failure.rule}"
    return f"{where} {failure.rule}"
