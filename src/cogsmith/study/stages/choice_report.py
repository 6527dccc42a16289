"""The stage that turns Arithmetic-GPT's results into its section of the report."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from cogsmith.data.sources import CHOICE_RATES
from cogsmith.fits.cross_validation import Row, noise_ceiling
from cogsmith.llm.interface import LLMSettings
from cogsmith.papers.arithmetic_gpt.implicit import ONE_TERM, mds_name
from cogsmith.papers.arithmetic_gpt.network import settings
from cogsmith.papers.arithmetic_gpt.report import choice_tables, inspection_tables
from cogsmith.papers.arithmetic_gpt.report.choice_tables import Result
from cogsmith.papers.arithmetic_gpt.report.figures import distributions, learning
from cogsmith.report.sections import Item, Picture, Section
from cogsmith.storage import from_plain, read_record
from cogsmith.study import params as paths
from cogsmith.study.params import Params
from cogsmith.study.sources import credits_for, data_notes
from cogsmith.study.stages.sections import save_metrics, save_section

_DATASET_NOTES = {
    "choices13k": "Our recipe, the outcome pairs and the discovered theory's form were all "
    "chosen on choices13k alone. The combined predictor was chosen on it and on cpc18.",
    "cpc18": "cpc18 has the 210 problems with a public source, and the paper had 270.",
    "ericson15": "ericson15 is not in the paper, and pools its five framings.",
    "choices13k_all": "choices13k_all adds the problems with feedback, as in the paper's Table A2. "
    "It holds all of choices13k, so it is no independent test.",
}
_TUNED_ON = ("choices13k", "choices13k_all")


def choice_report(params: Params) -> None:
    llms = {f"llm-{name}": params.llm(name, LLMSettings).model for name in params.llm_rows.llms}
    results, notes = list[Result](), list[str]()
    for model in [*params.variants, "untrained", *llms, "baselines"]:
        for dataset in params.llm_rows.datasets if model in llms else params.choice_datasets:
            record = read_record(paths.scores_file(model, dataset))
            results += _results(record, dataset, llms.get(model, model), model in llms)
            notes += [f"{dataset}: {note}." for note in record["notes"]]
    predictors = {}
    for dataset in params.predictor.datasets:
        predictors[dataset] = read_record(paths.scores_file("predictor", dataset))
        results += _results(predictors[dataset], dataset, "predictor", False)
    network = params.section("network", settings.NetworkSettings)
    recipe = (
        f"Hidden size {network.hidden}, {network.layers} layers, a budget of "
        f"{params.section('training', settings.TrainingSettings).budget:,} equations."
    )
    items = _scores(params, results, notes) if results else []
    if predictors:
        tests = choice_tables.intervals(predictors)
        lent = {name for record in predictors.values() for name in record["related"]}
        credits = [credits_for(public)] if (public := sorted(lent & set(CHOICE_RATES))) else []
        items.append(replace(tests, notes=(*tests.notes, *credits)))
    items += _insides(params, llms)
    findings = choice_tables.findings(results, [] if params.profile == "paper" else _TUNED_ON)
    details = [*choice_tables.best_rows(results), *choice_tables.worth_of_combining(results)]
    section = Section("Arithmetic-GPT", recipe, findings, items, details)
    save_section(params, "choice", section)
    save_metrics("choice", [(r.dataset, r.label, r.row.score.r2) for r in results])


def _results(record: dict[str, Any], dataset: str, model: str, is_llm: bool) -> list[Result]:
    return [Result(dataset, model, is_llm, from_plain(Row, x)) for x in record["rows"].values()]


def _scores(params: Params, results: list[Result], notes: list[str]) -> list[Item]:
    datasets = {name: pd.read_parquet(paths.prepared(name)) for name in params.choice_datasets}
    comparable = [name for name, table in datasets.items() if table.attrs.get("published")]
    ceilings = {name: noise_ceiling(table) for name, table in datasets.items()}
    errors = "One seed: the SE is over folds, and leaves out the luck of training."
    if params.more_seeds:
        errors = f"Probes are means of {len(params.seeds)} seeds, with an SE over folds and seeds."
    about_datasets = [note for name, note in _DATASET_NOTES.items() if name in datasets]
    remarks = (
        "The networks train on equations whose numbers are uniform, or ecological: as common as in "
        "everyday life. Ablated ones get answers with random signs. The final-layer probe is the "
        "paper's.",
        errors,
        "Expected value alone sees the true probabilities of ambiguous gambles.",
        "Published LLM figures are Llama-3-70B-Instruct's."
        * bool(params.llm_rows.llms and comparable),
        *(about_datasets if params.profile != "paper" else ()),
        *data_notes(params, params.choice_datasets),
    )
    headline = choice_tables.cross_validated(results, comparable, ceilings)
    return [
        replace(headline, notes=remarks, headline=True),
        choice_tables.in_sample(results, comparable),
        replace(choice_tables.errors(results), notes=tuple(dict.fromkeys(notes))),
        choice_tables.paired_tests(results),
    ]


def _insides(params: Params, llms: dict[str, str]) -> list[Item]:
    variants: Sequence[str] = params.inspection.variants
    networks = {name: read_record(paths.inspection_file(name)) for name in variants}
    inspections = networks | {x: read_record(paths.inspection_file(n)) for n, x in llms.items()}
    items = list[Item]()
    if params.variants:
        drawn = distributions(params.section("equations", settings.EquationSettings))
        items.append(Picture("distributions", "The numbers in the equations", drawn))
    if networks:
        items.append(Picture("learning", "Learning and errors", learning(networks)))
    if inspections:
        models = {
            name: record.get("methods") or {mds_name(ONE_TERM): record["functions"]}
            for name, record in inspections.items()
        }
        if networks:  # they all start from the same weights
            models["untrained"] = next(iter(networks.values()))["untrained"]["methods"]
        items.append(inspection_tables.arithmetic(inspections, not params.simulated))
        items += inspection_tables.implicit_items(models, not params.simulated)
    return items
