"""Runs Great Expectations, which finds the rows that fail and writes the Data Docs."""

import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import great_expectations as gx
import pandas as pd
from great_expectations.data_context.types.base import ProgressBarsConfig


def run_expectations(
    checks: Mapping[str, tuple[pd.DataFrame, Sequence[tuple[str, dict[str, Any]]]]],
    docs: Path | None,
) -> list[tuple[str, Any]]:
    """Each expectation is its class's name and its arguments. Returns the table's name and the
    result for each one that fails."""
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
