"""Stages that turn each engine's results into tables and figures."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from cogsmith.arithmetic.settings import EquationSettings, NetworkSettings, TrainingSettings
from cogsmith.choice.evaluation import Row
from cogsmith.choice.scoring import noise_ceiling
from cogsmith.datasets.sources import CREDITS
from cogsmith.discovery.record import load_search
from cogsmith.llm.interface import LLMSettings
from cogsmith.modeling.task import task_path
from cogsmith.modeling.task_file import read_task_file
from cogsmith.pipeline import params as paths
from cogsmith.pipeline.params import Params
from cogsmith.report import choice_tables, figures, gecco_tables
from cogsmith.report.tables import Table
from cogsmith.storage import read_record, write_text

REPORT = paths.OUTPUTS / "report"

_DATASET_NOTES = {
    "choices13k": "Our recipe was tuned on choices13k; the other datasets had no part in that.",
    "cpc18": "cpc18 has the 210 problems with a public source, and the paper had 270.",
    "ericson15": "ericson15 is not in the paper, and pools its five framings.",
    "choices13k_all": "choices13k_all adds the problems with feedback, as in the paper's Table A2.",
}


def choice_report(params: Params) -> None:
    datasets = {name: pd.read_parquet(paths.prepared(name)) for name in params.choice_datasets}
    llms = {f"llm-{name}": params.llm(name, LLMSettings).model for name in params.llm_rows.llms}
    results, notes = [], []
    for model in [*params.variants, "untrained", *llms, "baselines"]:
        for dataset in params.llm_rows.datasets if model in llms else datasets:
            record = read_record(paths.scores_file(model, dataset))
            rows = map(Row.from_json, record["rows"].values())
            results += [
                choice_tables.Result(dataset, llms.get(model, model), model in llms, r)
                for r in rows
            ]
            notes += [f"{dataset}: {note}." for note in record["notes"]]
    comparable = [name for name, table in datasets.items() if table.attrs.get("published")]
    ceilings = {name: noise_ceiling(table) for name, table in datasets.items()}
    remarks = [
        "Expected value alone sees the true probabilities of ambiguous gambles.",
        "Published LLM figures are Llama-3-70B-Instruct's." * bool(llms and comparable),
        *(
            note
            for name, note in _DATASET_NOTES.items()
            if name in datasets and params.profile != "paper"
        ),
        *_provenance(
            {name: (name.removesuffix("_all"), table) for name, table in datasets.items()}
        ),
    ]
    headline = choice_tables.cross_validated(results, comparable, ceilings)
    tables = [
        replace(headline, notes=tuple(remarks)),
        choice_tables.in_sample(results, comparable),
        replace(choice_tables.errors(results), notes=tuple(dict.fromkeys(notes))),
        choice_tables.paired_tests(results),
    ]
    drawn = {"distributions": figures.distributions(params.section("equations", EquationSettings))}
    networks: dict[str, Any] = {
        name: read_record(paths.inspection_file(name)) for name in params.inspection.variants
    }
    inspections = networks | {own: read_record(paths.inspection_file(n)) for n, own in llms.items()}
    if networks:
        drawn["learning"] = figures.learning(networks)
    if inspections:
        drawn["implicit_functions"] = figures.implicit_functions(inspections)
        tables.append(choice_tables.arithmetic(inspections, not params.simulated))
        tables.append(choice_tables.implicit_parameters(inspections, not params.simulated))

    network, training = (
        params.section("network", NetworkSettings),
        params.section("training", TrainingSettings),
    )
    recipe = (
        f"Profile {params.profile}: hidden size {network.hidden}, {network.layers} layers, "
        f"a budget of {training.budget:,} equations."
    )
    _save(params, "choice", tables, tables[:1], drawn, recipe)
    metrics: dict[str, dict[str, float]] = {}
    for result in results:
        metrics.setdefault(result.dataset, {})[result.label] = round(result.row.score.r2, 4)
    _save_metrics("choice", metrics)


def gecco_report(params: Params) -> None:
    discoveries, datasets = [], {}
    for task in params.tasks:
        table = pd.read_parquet(paths.prepared(task))
        datasets[task] = (str(read_task_file(task_path(task)).dataset), table)
        for llm in params.proposers:
            search, folder = (
                load_search(paths.search_folder(task, llm)),
                paths.verdict_folder(task, llm),
            )
            checked = folder / "predictive_check.csv"
            check = pd.read_csv(checked, index_col=[0, 1]) if checked.exists() else None
            verdict, comparable = (
                read_record(folder / "verdict.json"),
                bool(table.attrs.get("published")),
            )
            discoveries.append(
                gecco_tables.Discovery(task, llm, search, verdict, check, comparable)
            )
    if not discoveries:
        write_text(
            REPORT / "gecco" / "summary.txt", "GeCCo was not run: no task or proposer is listed.\n"
        )
        _save_metrics("gecco", {})
        return

    test = gecco_tables.on_test(discoveries)
    credits = [] if params.simulated else _provenance(datasets)
    headline = [
        gecco_tables.on_validation(discoveries),
        replace(test, notes=(*test.notes, *credits)),
    ]
    drawn, metrics = {}, {}
    for found in discoveries:
        search, rival = found.search, found.verdict["rival_on_validation"]
        metric = search.settings.metric
        metrics[found.name] = {
            row["model"]: round(row[metric], 2) for row in found.verdict["table"]
        }
        if search.winner:
            write_text(REPORT / "gecco" / f"{found.name}.py", search.winner.model.source)
            levels = {
                "template": search.template.mean(metric),
                rival["name"]: rival[f"mean_{metric}"],
            }
            drawn[f"{found.name}-search"] = figures.search_progress(
                search.best_by_iteration(), metric, levels
            )
        if found.check is not None:
            drawn[f"{found.name}-check"] = figures.predictive_check(found.check)
    llms = "; ".join(dict.fromkeys(f"{found.llm} is {found.search.label}" for found in discoveries))
    budget = discoveries[0].search.settings
    recipe = (
        f"Profile {params.profile}: {budget.runs} x {budget.iterations} x {budget.candidates} "
        f"runs, iterations and candidates; {llms}."
    )
    details = [table for found in discoveries for table in gecco_tables.details(found)]
    _save(params, "gecco", headline + details, headline, drawn, recipe)
    _save_metrics("gecco", metrics)


def _provenance(datasets: dict[str, tuple[str, pd.DataFrame]]) -> list[str]:
    public = {source: table for source, table in datasets.values() if source in CREDITS}
    credits = "; ".join(f"{source} ({CREDITS[source]})" for source in public)
    edited = [name for name, table in public.items() if not table.attrs.get("published")]
    return [
        f"Data: {credits}." * bool(public),
        *(f"{name} has edited or added files, so it is not the published data." for name in edited),
    ]


def _save_metrics(engine: str, metrics: dict[str, dict[str, float]]) -> None:
    write_text(paths.OUTPUTS / f"{engine}_metrics.json", json.dumps(metrics, indent=1) + "\n")


def _save(
    params: Params,
    engine: str,
    tables: Sequence[Table],
    headline: Sequence[Table],
    drawn: dict[str, Any],
    recipe: str,
) -> None:
    """Every table and figure says what produced it, and whether its data is simulated."""
    folder, mark = Path(REPORT, engine), " [simulated data]" * params.simulated

    def labelled(table: Table) -> Table:
        return replace(table, title=table.title + mark, notes=(recipe, *table.notes))

    for table in tables:
        labelled(table).save(
            folder, profile=params.profile, data="simulated" if params.simulated else "human"
        )
    for name, figure in drawn.items():
        figures.save_figure(figure, f"{name}{mark}\n{recipe}", folder / f"{name}.png")
    write_text(folder / "summary.txt", "\n".join(labelled(table).text() for table in headline))
