"""What tables must satisfy, with each failure worded for the person who must fix it."""

import html
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cogsmith.data.tables import describe_rows
from cogsmith.errors import CogsmithError

_MAX_LISTED = 60

Expectation = tuple[str, dict[str, Any]]  # a class of Great Expectations, and its arguments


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
    checks = {
        name: (_for_checking(table, suite), _expectations(suite, set(table.columns)))
        for name, (table, suite) in tables.items()
    }
    n_checked = sum(len(expectations) for _, expectations in checks.values())
    if not docs and all(_holds(x, table) for table, listed in checks.values() for x in listed):
        return n_checked, []

    failures = []
    for name, failed in run_expectations(checks, docs):
        about, result = failed.expectation_config, failed.result
        columns = [c for c in tables[name][1].columns() if _inert(c) in _columns_of(about.kwargs)]
        rows = [int(row) for row in result.get("unexpected_index_list") or ()]
        rule = html.unescape(about.meta["rule"])
        failures.append(Failure(name, columns, rows, rule, result.get("observed_value")))
    return n_checked, failures


def _holds(expectation: Expectation, table: pd.DataFrame) -> bool:
    """Never true where Great Expectations would fail it, and so spares sound data the seconds that
    importing that library takes."""
    kind, given = expectation
    low, high = given.get("min_value", 0), given.get("max_value", 0)
    if kind == "ExpectTableRowCountToBeBetween":
        return bool(low <= len(table) <= (high or len(table)))
    if kind == "ExpectCompoundColumnsToBeUnique":
        return not table.duplicated(given["column_list"]).any()
    if (column := table.get(given["column"])) is None:
        return False
    tests = {
        "ExpectColumnValuesToNotBeNull": lambda: column.notna().all(),
        "ExpectColumnValuesToBeBetween": lambda: column.dropna().between(low, high).all(),
        "ExpectColumnValuesToBeInSet": lambda: column.dropna().isin(given["value_set"]).all(),
        "ExpectColumnUniqueValueCountToBeBetween": lambda: low <= column.nunique() <= high,
        "ExpectColumnValuesToBeUnique": lambda: column.is_unique,
    }
    return bool(tests[kind]())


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


def _as_numbers(column: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(column, errors="coerce").astype(float)
    return numbers.mask(numbers.isna() & column.notna(), np.inf)


def _expectations(suite: Suite, found: set[str]) -> list[Expectation]:
    checks = []

    def add(kind: str, rule: str, **arguments: Any) -> None:
        for name, x in arguments.items():
            arguments[name] = list(map(_inert, x)) if isinstance(x, list) else _inert(x)
        checks.append((kind, {**arguments, "meta": {"rule": _inert(rule)}}))

    rows = {"min_value": suite.n_rows or 1, "max_value": suite.n_rows}
    add("ExpectTableRowCountToBeBetween", f"rows, not {suite.n_rows or 'one or more'}", **rows)
    for column in suite.columns():
        if column not in found:
            add("ExpectColumnToExist", "is missing", column=column)
            continue
        if column not in suite.optional:
            add("ExpectColumnValuesToNotBeNull", "needs a value", column=column)
        if column in suite.ranges:
            low, high = suite.ranges[column]
            rule = "is not a number" + f" from {low}" * (low is not None)
            rule += f" up to {high}" * (high is not None)
            limits = {
                "min_value": -1e300 if low is None else low,
                "max_value": 1e300 if high is None else high,
            }
            add("ExpectColumnValuesToBeBetween", rule, column=column, **limits)
        if column in suite.codes:
            codes = list(suite.codes[column])
            add(
                "ExpectColumnValuesToBeInSet",
                f"is not one of {codes}",
                column=column,
                value_set=codes,
            )
        if n := suite.n_distinct.get(column):
            kind = "ExpectColumnUniqueValueCountToBeBetween"
            add(kind, f"distinct values, not {n}", column=column, min_value=n, max_value=n)
    if len(suite.unique) == 1 and found >= set(suite.unique):
        add("ExpectColumnValuesToBeUnique", "is repeated", column=suite.unique[0])
    elif suite.unique and found >= set(suite.unique):
        add("ExpectCompoundColumnsToBeUnique", "is repeated", column_list=list(suite.unique))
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


def run_expectations(
    checks: Mapping[str, tuple[pd.DataFrame, Sequence[tuple[str, dict[str, Any]]]]],
    docs: Path | None,
) -> list[tuple[str, Any]]:
    """Each expectation is its class's name and its arguments. Returns the table's name and the
    result for each one that fails."""
    import great_expectations as gx
    from great_expectations.data_context.types.base import ProgressBarsConfig

    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("files").add_dataframe_asset("file")
    batches = asset.add_batch_definition_whole_dataframe("whole")
    failed = []
    for name, (table, listed) in checks.items():
        title = re.sub(r"\W", "_", name)
        expectations = [getattr(gx.expectations, kind)(**arguments) for kind, arguments in listed]
        definition = gx.ValidationDefinition(
            name=title,
            data=batches,
            suite=context.suites.add(gx.ExpectationSuite(title, expectations)),
        )
        outcome = context.validation_definitions.add(definition).run(
            batch_parameters={"dataframe": table}, result_format="COMPLETE"
        )
        failed += [(name, result) for result in outcome.results if not result.success]
    if docs:
        _write_docs(context, docs)
    return failed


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
