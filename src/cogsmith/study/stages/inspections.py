"""Stages that look inside a network or an LLM, and score the LLM on choices."""

from typing import Any

import pandas as pd

from cogsmith.hardware import best_device
from cogsmith.llm.interface import LLMSettings
from cogsmith.papers.arithmetic_gpt.evaluation import FoldSettings, ProbeSettings
from cogsmith.papers.arithmetic_gpt.implicit import ONE_TERM, implicit_functions, mds_name
from cogsmith.papers.arithmetic_gpt.inspection import (
    arithmetic_of,
    as_json,
    functions_of,
    mean_and_se,
)
from cogsmith.papers.arithmetic_gpt.network import ability
from cogsmith.papers.arithmetic_gpt.network.gpt import GPT
from cogsmith.papers.arithmetic_gpt.network.settings import VARIANTS, EquationSettings
from cogsmith.papers.arithmetic_gpt.network.weights import load_checkpoint
from cogsmith.storage import write_record
from cogsmith.study.params import Params, checkpoint_file, inspection_file, prepared
from cogsmith.study.sources import open_reader
from cogsmith.study.stages.logs import ARITHMETIC, save_scores, tracker
from cogsmith.study.tracker import Tracker, log_files, log_metrics


def inspect(params: Params, variant: str) -> None:
    log = tracker(params)
    checkpoint = load_checkpoint(checkpoint_file(variant))
    model, settings = (
        checkpoint.model.to(best_device()),
        params.section("equations", EquationSettings),
    )
    untrained = GPT(model.settings, checkpoint.about["training"]["seed"]).to(best_device())
    record = arithmetic_of(model, settings, params.inspection.equations)
    record |= functions_of(model, settings)
    record |= {
        "functions": record["methods"][mds_name(ONE_TERM)],
        "untrained": functions_of(untrained, settings),
        "history": checkpoint.about["history"],
    }
    _save(log, variant, record)


def inspect_llm(params: Params, llm: str) -> None:
    from cogsmith.papers.arithmetic_gpt.llm_rows import integer_part_correct

    log = tracker(params)
    reader, settings = open_reader(params, llm), params.section("equations", EquationSettings)
    count, arithmetic = params.llm_rows.equations, {}
    for name in ability.TEST_SETS:
        tokens = ability.fresh_equations(settings, name, count)
        correct = integer_part_correct(reader, *ability.questions_and_answers(tokens))
        arithmetic[name] = {"integer_correct": mean_and_se(correct)}
    functions = as_json(implicit_functions(reader.embed))
    _save(log, f"llm-{llm}", {"equations": count, "arithmetic": arithmetic, "functions": functions})


def llm_rows(params: Params, llm: str, dataset: str) -> None:
    from cogsmith.papers.arithmetic_gpt.llm_rows import llm_rows as score_llm

    log = tracker(params)
    folds, penalty = (
        params.section("folds", FoldSettings),
        params.section("probe", ProbeSettings).penalty,
    )
    rows = score_llm(open_reader(params, llm), pd.read_parquet(prepared(dataset)), folds, penalty)
    logged = {
        "llm": params.llm(llm, LLMSettings).model,
        "probe": {"penalty": penalty},
        "folds": params.folds,
    }
    save_scores(log, f"llm-{llm}", dataset, rows, logged)


def _save(log: Tracker, model: str, record: dict[str, Any]) -> None:
    write_record(inspection_file(model), record)
    metrics = {
        f"{test}/{name}": mean
        for test, found in record["arithmetic"].items()
        for name, (mean, _) in found.items()
    }
    for curve in record["functions"].values():
        metrics |= curve["parameters"]
    inputs = {f"{model} checkpoint": checkpoint_file(model)} if model in VARIANTS else {}
    logged = {"model": model, "equations": record["equations"]}
    with log.run(ARITHMETIC, f"inspect {model}", logged, inputs):
        log_metrics((0, metrics))
        log_files(inspection_file(model))
