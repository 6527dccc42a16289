"""What tables must satisfy, with each failure worded for the person who must fix it."""

import html
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cogsmith.data.tables import describe_rows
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


@dataclass(frozen=True)
class _Expectation:
    kind: str  # a class of Great Expectations
    arguments: dict[str, Any]
    # By a quick check, which never passes what Great Expectations would fail. It spares sound data
    # the seconds that importing that library takes.
    holds: bool


def check_tables(
    tables: Mapping[str, tuple[pd.DataFrame, Suite]], docs: Path | None = None
) -> tuple[int, list[Failure]]:
    """How many expectations there were, and those that failed. Data Docs go into `docs`."""
    checks = {}
    for name, (table, suite) in tables.items():
        checked = _for_checking(table, suite)
        checks[name] = (checked, _expectations(suite, checked))
    everything = [x for _, listed in checks.values() for x in listed]
    failures = []
    if docs or not all(x.holds for x in everything):
        for name, failed in _run_expectations(checks, docs):
            about, result = failed.expectation_config, failed.result
            named = [*about.kwargs.get("column_list", ()), about.kwargs.get("column", "")]
            columns = [x for x in tables[name][1].columns() if _inert(x) in named]
            rows = [int(row) for row in result.get("unexpected_index_list") or ()]
            rule = html.unescape(about.meta["rule"])
            failures.append(Failure(name, columns, rows, rule, result.get("observed_value")))
    return len(everything), failures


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
    if isinstance(value, list):
        return list(map(_inert, value))
    if not isinstance(value, str):
        return value
    return html.escape(value).replace("$", "&#36;").replace("{", "&#123;")


def _inert_cells(column: pd.Series) -> pd.Series:
    return column.map({cell: _inert(cell) for cell in column.unique()})


def _for_checking(table: pd.DataFrame, suite: Suite) -> pd.DataFrame:
    checked = table[[name for name in suite.columns() if name in table]]
    for name in checked.columns.intersection(list(suite.ranges)):
        # Text would stop a range check; as infinity it fails it, row by row.
        numbers = pd.to_numeric(table[name], errors="coerce").astype(float)
        checked[name] = numbers.mask(numbers.isna() & table[name].notna(), np.inf)
    return checked


def _expectations(suite: Suite, table: pd.DataFrame) -> list[_Expectation]:
    found = []

    def add(kind: str, rule: str, holds: Any, **arguments: Any) -> None:
        inert = {name: _inert(value) for name, value in arguments.items()}
        found.append(_Expectation(kind, {**inert, "meta": {"rule": _inert(rule)}}, bool(holds)))

    n = suite.n_rows
    rule, holds = f"rows, not {n or 'one or more'}", len(table) == n if n else len(table) > 0
    add("ExpectTableRowCountToBeBetween", rule, holds, min_value=n or 1, max_value=n)
    for name in suite.columns():
        expect = partial(add, column=name)
        if name not in table:
            expect("ExpectColumnToExist", "is missing", False)
            continue
        values = table[name].dropna()
        if name not in suite.optional:
            expect("ExpectColumnValuesToNotBeNull", "needs a value", len(values) == len(table))
        if name in suite.ranges:
            low, high = suite.ranges[name]
            rule = "is not a number" + f" from {low}" * (low is not None)
            rule += f" up to {high}" * (high is not None)
            low, high = -1e300 if low is None else low, 1e300 if high is None else high
            holds = values.between(low, high).all()
            expect("ExpectColumnValuesToBeBetween", rule, holds, min_value=low, max_value=high)
        if name in suite.codes:
            codes = list(suite.codes[name])
            holds = values.isin(codes).all()
            expect("ExpectColumnValuesToBeInSet", f"is not one of {codes}", holds, value_set=codes)
        if n := suite.n_distinct.get(name):
            rule, holds = f"distinct values, not {n}", values.nunique() == n
            expect("ExpectColumnUniqueValueCountToBeBetween", rule, holds, min_value=n, max_value=n)
    if (unique := list(suite.unique)) and set(unique) <= set(table):
        holds = not table.duplicated(unique).any()
        if len(unique) == 1:
            add("ExpectColumnValuesToBeUnique", "is repeated", holds, column=unique[0])
        else:
            add("ExpectCompoundColumnsToBeUnique", "is repeated", holds, column_list=unique)
    return found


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


def _run_expectations(
    checks: Mapping[str, tuple[pd.DataFrame, list[_Expectation]]], docs: Path | None
) -> list[tuple[str, Any]]:
    """By Great Expectations. Returns the table's name and the result for each one that fails."""
    import great_expectations as gx
    from great_expectations.data_context.types.base import ProgressBarsConfig

    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("files").add_dataframe_asset("file")
    batches = asset.add_batch_definition_whole_dataframe("whole")
    failed = []
    for name, (table, listed) in checks.items():
        title = re.sub(r"\W", "_", name)
        expectations = [getattr(gx.expectations, x.kind)(**x.arguments) for x in listed]
        suite = context.suites.add(gx.ExpectationSuite(title, expectations))
        definition = gx.ValidationDefinition(name=title, data=batches, suite=suite)
        shown = table.apply(_inert_cells).rename(columns=_inert)
        outcome = context.validation_definitions.add(definition).run(
            batch_parameters={"dataframe": shown}, result_format="COMPLETE"
        )
        failed += [(name, result) for result in outcome.results if not result.success]
    if docs:
        _write_docs(context, docs)
    return failed


def _write_docs(context: Any, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        store = {"class_name": "TupleFilesystemStoreBackend", "base_directory": scratch}
        index = {"class_name": "DefaultSiteIndexBuilder"}
        site = {"class_name": "SiteBuilder", "store_backend": store, "site_index_builder": index}
        context.delete_data_docs_site("local_site")
        context.add_data_docs_site("site", site)
        context.build_data_docs()
        shutil.copytree(scratch, folder, dirs_exist_ok=True)
