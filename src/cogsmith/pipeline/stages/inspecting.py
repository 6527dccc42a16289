"""Stages that look inside a network or an LLM, and score the LLM on choices."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import sem

from cogsmith.arithmetic import ability
from cogsmith.arithmetic.embeddings import embed
from cogsmith.arithmetic.settings import VARIANTS, EquationSettings
from cogsmith.arithmetic.weights import load_checkpoint
from cogsmith.choice.evaluation import FoldSettings, ProbeSettings
from cogsmith.choice.implicit import Curve, implicit_functions
from cogsmith.hardware import best_device
from cogsmith.llm.interface import LLMSettings
from cogsmith.pipeline.params import Params, checkpoint_file, inspection_file, prepared
from cogsmith.pipeline.sources import open_reader
from cogsmith.pipeline.stages.logs import ARITHMETIC, save_scores, tracker
from cogsmith.pipeline.tracking import Tracker, log_files, log_metrics
from cogsmith.storage import write_record


def inspect(params: Params, variant: str) -> None:
    log = tracker(params)
    checkpoint = load_checkpoint(checkpoint_file(variant))
    model, arithmetic, errors = checkpoint.model.to(best_device()), {}, {}
    settings = params.section("equations", EquationSettings)
    for name in ability.TEST_SETS:
        tokens = ability.fresh_equations(settings, name, params.inspection.equations)
        measures = vars(ability.measure_ability(model, tokens)).copy()
        misses = measures.pop("errors")
        errors[name] = misses[np.isfinite(misses)].round(2).tolist()
        arithmetic[name] = {measure: _mean_and_se(values) for measure, values in measures.items()}
    curves = implicit_functions(lambda texts: embed(model, texts)[:, -1])
    extra = {"errors": errors, "history": checkpoint.about["history"]}
    _save(log, variant, params.inspection.equations, arithmetic, curves, extra)


def inspect_llm(params: Params, llm: str) -> None:
    from cogsmith.choice.llm_rows import integer_part_correct

    log = tracker(params)
    reader, settings = open_reader(params, llm), params.section("equations", EquationSettings)
    arithmetic = {}
    for name in ability.TEST_SETS:
        tokens = ability.fresh_equations(settings, name, params.llm_rows.equations)
        correct = integer_part_correct(reader, *ability.questions_and_answers(tokens))
        arithmetic[name] = {"integer_correct": _mean_and_se(correct)}
    _save(
        log,
        f"llm-{llm}",
        params.llm_rows.equations,
        arithmetic,
        implicit_functions(reader.embed),
        {},
    )


def llm_rows(params: Params, llm: str, dataset: str) -> None:
    from cogsmith.choice.llm_rows import llm_rows as score_llm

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


def _mean_and_se(values: Any) -> list[float]:
    return [float(np.mean(values)), float(sem(values.astype(float)))]


def _save(
    log: Tracker,
    model: str,
    n_equations: int,
    arithmetic: dict[str, dict[str, list[float]]],
    curves: dict[str, Curve],
    extra: dict[str, Any],
) -> None:
    functions = {
        name: {
            **{part: getattr(curve, part).tolist() for part in ("inputs", "positions", "fitted")},
            "parameters": curve.parameters,
            "r2": curve.r2,
        }
        for name, curve in curves.items()
    }
    record = {"equations": n_equations, "arithmetic": arithmetic, "functions": functions, **extra}
    write_record(inspection_file(model), record)
    metrics = {
        f"{test}/{name}": x[0] for test, found in arithmetic.items() for name, x in found.items()
    }
    metrics |= {name: x for curve in curves.values() for name, x in curve.parameters.items()}
    inputs = {f"{model} checkpoint": checkpoint_file(model)} if model in VARIANTS else {}
    with log.run(
        ARITHMETIC, f"inspect {model}", {"model": model, "equations": n_equations}, inputs
    ):
        log_metrics((0, metrics))
        log_files(inspection_file(model))
