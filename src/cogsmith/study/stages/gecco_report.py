"""The stages that turn the searches, on trials and on choice rates, into sections of the report."""

from dataclasses import replace

import pandas as pd

from cogsmith.papers.gecco import discovery_tables
from cogsmith.papers.gecco.discovery_tables import Discovery
from cogsmith.papers.gecco.rate_tables import RateVerdict, rates_section
from cogsmith.papers.gecco.rate_verdict import regret_effect
from cogsmith.report.sections import Item, Section
from cogsmith.search.record import load_search
from cogsmith.storage import read_record
from cogsmith.study import params as paths
from cogsmith.study.params import Params, rate_verdict_file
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


def rates_report(params: Params) -> None:
    verdicts = []
    for dataset in params.rates.datasets:
        other = params.rates.transfer.get(dataset)
        notes = data_notes(params, [dataset, other] if other else [dataset])
        for llm in params.proposers:
            record = read_record(rate_verdict_file(dataset, llm))
            effect = regret_effect(pd.DataFrame(record["runs"]), record["metric"])
            verdicts.append(RateVerdict(dataset, llm, other, record, effect, tuple(notes)))
    save_section(params, "rates", rates_section(verdicts, params.rates.reference))
    scores = [
        (one.name, row["model"], row["r2"]) for one in verdicts for row in one.record["table"]
    ]
    save_metrics("rates", scores)
