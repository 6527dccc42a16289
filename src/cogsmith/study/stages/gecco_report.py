"""The stage that turns the searches on trials into their section of the report."""

from dataclasses import replace

import pandas as pd

from cogsmith.papers.gecco import discovery_tables
from cogsmith.papers.gecco.discovery_tables import Discovery
from cogsmith.report.sections import Item, Section
from cogsmith.search.record import load_search
from cogsmith.storage import read_record
from cogsmith.study import params as paths
from cogsmith.study.params import Params
from cogsmith.study.sources import data_notes
from cogsmith.study.stages.sections import save_metrics, save_section


def gecco_report(params: Params) -> None:
    found = [_discovery(params, task, llm) for task in params.tasks for llm in params.proposers]
    items, recipe = list[Item](), ""
    if found:
        test = discovery_tables.on_test(found)
        test = replace(test, notes=(*test.notes, *data_notes(params, params.tasks)))
        items = [
            discovery_tables.on_validation(found),
            *discovery_tables.on_new_people(found),
            test,
        ]
        items += [item for one in found for item in discovery_tables.details(one)]
        llms = "; ".join(dict.fromkeys(map(_who, found)))
        recipe = f"{found[0].search.budget}; {llms}."
    summary, details = discovery_tables.findings(found)
    save_section(params, "gecco", Section("GeCCo", recipe, summary, items, details))
    scores = [
        (one.name, row["model"], row[one.search.settings.metric])
        for one in found
        for row in one.verdict["table"]
        if pd.notna(row[one.search.settings.metric])
    ]
    save_metrics("gecco", scores)


def _who(found: Discovery) -> str:
    search = found.search
    if search.settings.library:
        return f"{found.llm} searches with {search.label}"
    return f"{found.llm} is {search.label}"


def _discovery(params: Params, task: str, llm: str) -> Discovery:
    folder = paths.verdict_folder(task, llm)
    checked = folder / "predictive_check.csv"
    return Discovery(
        task,
        llm,
        load_search(paths.search_folder(task, llm)),
        read_record(folder / "verdict.json"),
        pd.read_csv(checked, index_col=[0, 1], converters={0: str}) if checked.exists() else None,
        read_record(paths.recovery_file(task, llm)),
        bool(pd.read_parquet(paths.prepared(task)).attrs.get("published")),
    )
