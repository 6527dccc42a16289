"""Arithmetic-GPT's stages: pretraining, probes, baselines, inspection and the predictor."""

import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from safetensors.numpy import load_file, save_file

from cogsmith.data.problems import problems_in
from cogsmith.hardware import best_device
from cogsmith.llm.interface import LLMSettings
from cogsmith.papers.arithmetic_gpt import inspection
from cogsmith.papers.arithmetic_gpt.baselines import baseline_rows
from cogsmith.papers.arithmetic_gpt.embeddings import embed_problems
from cogsmith.papers.arithmetic_gpt.evaluation import FoldSettings, ProbeSettings, probe_rows
from cogsmith.papers.arithmetic_gpt.implicit import ONE_TERM, implicit_functions, mds_name
from cogsmith.papers.arithmetic_gpt.inspection import (
    arithmetic_of,
    as_json,
    functions_of,
    mean_and_se,
)
from cogsmith.papers.arithmetic_gpt.network.equations import Tokens, generate
from cogsmith.papers.arithmetic_gpt.network.gpt import GPT
from cogsmith.papers.arithmetic_gpt.network.settings import (
    VARIANTS,
    EquationSettings,
    NetworkSettings,
    TrainingSettings,
)
from cogsmith.papers.arithmetic_gpt.network.weights import load_checkpoint
from cogsmith.storage import atomic_path, write_record
from cogsmith.study import params as paths
from cogsmith.study.params import (
    Params,
    checkpoint_file,
    equations_file,
    inspection_file,
    prepared,
    reseeded_file,
    scores_file,
)
from cogsmith.study.sources import open_reader
from cogsmith.study.stages.logs import ARITHMETIC, tracker
from cogsmith.study.tracker import Tracker, log_files, log_metrics


def equations(params: Params, variant: str) -> None:
    tokens = generate(params.section("equations", EquationSettings).variant(variant))
    with atomic_path(equations_file(variant)) as scratch:
        save_file({"tokens": tokens}, scratch)


def pretrain(params: Params, variant: str) -> None:
    data = params.section("equations", EquationSettings).variant(variant)
    training = params.section("training", TrainingSettings)
    tokens = load_file(equations_file(variant))["tokens"]
    _pretrain(params, variant, tokens, data, training, checkpoint_file(variant))


def pretrain_again(params: Params, variant: str, seed: str) -> None:
    """The seed draws the equations, the first weights and the order of the batches."""
    data = params.section("equations", EquationSettings, seed=seed).variant(variant)
    training = params.section("training", TrainingSettings, seed=seed)
    _pretrain(params, variant, generate(data), data, training, reseeded_file(variant, seed))


def _pretrain(
    params: Params,
    variant: str,
    tokens: Tokens,
    data: EquationSettings,
    training: TrainingSettings,
    path: Path,
) -> None:
    from cogsmith.papers.arithmetic_gpt.network.trainer import is_first_process, pretrain_on
    from cogsmith.papers.arithmetic_gpt.network.weights import save_checkpoint
    from cogsmith.study.stages.logs import ARITHMETIC, tracker
    from cogsmith.study.tracker import log_files, log_metrics

    network = params.section("network", NetworkSettings)
    if not is_first_process(training):
        pretrain_on(tokens, data, network, training)
        return
    settings = {"equations": data, "network": network, "training": training}
    logged = {"variant": variant, **{name: part.model_dump() for name, part in settings.items()}}
    name, inputs = f"pretrain {variant}, seed {training.seed}", {}
    if path == checkpoint_file(variant):
        name, inputs = f"pretrain {variant}", {f"{variant} equations": equations_file(variant)}
    with tracker(params).run(ARITHMETIC, name, logged, inputs) as log_curve:
        checkpoint = pretrain_on(tokens, data, network, training, log_curve)
        save_checkpoint(path, checkpoint)
        log_metrics((0, {"parameters": checkpoint.model.n_parameters()}))
        log_files(path)


def probe(params: Params, variant: str, dataset: str) -> None:
    log = tracker(params)
    settings, folds = params.section("probe", ProbeSettings), params.section("folds", FoldSettings)
    inputs = {}
    if variant == "untrained":
        models = [GPT(params.section("network", NetworkSettings), seed) for seed in params.seeds]
    else:
        inputs[f"{variant} checkpoint"] = checkpoint_file(variant)
        for seed in params.more_seeds:
            inputs[f"{variant} checkpoint, seed {seed}"] = reseeded_file(variant, seed)
        models = [load_checkpoint(path).model for path in inputs.values()]
    table = pd.read_parquet(prepared(dataset))
    problems, networks = problems_in(table), []
    for model in models:
        embeddings, notes = embed_problems(model.to(best_device()), problems, settings.pairs)
        networks.append(embeddings)
    rows = probe_rows(networks, table, settings, folds)
    logged = {
        "probe": settings.model_dump(),
        "network": models[0].settings.model_dump(),
        "folds": params.folds,
        "seeds": params.seeds,
    }
    with tempfile.TemporaryDirectory() as scratch:
        np.save(artifact := Path(scratch, "final_layer_embeddings.npy"), networks[0][:, :3, -1])
        save_scores(log, variant, dataset, rows, logged, notes, inputs, [artifact])


def baselines(params: Params, dataset: str) -> None:
    log = tracker(params)
    table = pd.read_parquet(prepared(dataset))
    rows = baseline_rows(table, params.baselines, params.section("folds", FoldSettings))
    save_scores(log, "baselines", dataset, rows, {"folds": params.folds})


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
    for name in inspection.TEST_SETS:
        tokens = inspection.fresh_equations(settings, name, count)
        correct = integer_part_correct(reader, *inspection.questions_and_answers(tokens))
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


def related(params: Params, dataset: str) -> None:
    """A stage of its own, so that a change to a task or an unrelated dataset refits nothing."""
    from cogsmith.papers.arithmetic_gpt.combined import related_problems

    tables = {name: pd.read_parquet(paths.prepared(name)) for name in params.choice_datasets}
    with atomic_path(paths.related_file(dataset)) as scratch:
        related_problems(tables.pop(dataset), tables).to_parquet(scratch)


def predictor(params: Params, dataset: str) -> None:
    from cogsmith.papers.arithmetic_gpt.evaluation import FoldSettings, ProbeSettings
    from cogsmith.papers.arithmetic_gpt.network.weights import load_checkpoint
    from cogsmith.papers.arithmetic_gpt.predictor import fit_predictor, save_predictor
    from cogsmith.study.stages.logs import ARITHMETIC, tracker
    from cogsmith.study.tracker import log_files, log_metrics, log_predictor

    log = tracker(params)
    settings, folds = params.section("probe", ProbeSettings), params.section("folds", FoldSettings)
    variant = params.predictor.variant
    model = load_checkpoint(paths.checkpoint_file(variant)).model
    table, others = map(pd.read_parquet, (paths.prepared(dataset), paths.related_file(dataset)))
    fitted, assessment = fit_predictor(model, dataset, table, others, settings, folds)
    save_predictor(path := paths.predictor_file(dataset), fitted)
    record = {
        "rows": {row.name: row.to_json() for row in assessment.rows},
        "best": fitted.best,
        "coverage": assessment.coverage,
        "related": others["source"].value_counts(sort=False).to_dict(),
    }
    write_record(scores := paths.scores_file("predictor", dataset), record)
    logged = {"dataset": dataset, "variant": variant, "probe": settings.model_dump()}
    inputs = {name: paths.prepared(name) for name in [dataset, *record["related"]]}
    inputs[f"{variant} checkpoint"] = paths.checkpoint_file(variant)
    with log.run(ARITHMETIC, f"predictor for {dataset}", logged, inputs):
        errors = fitted.errors.items()
        metrics = {f"{method}/{name}": x for method, found in errors for name, x in found.items()}
        log_metrics((0, {**metrics, "coverage": assessment.coverage["all"]}))
        log_files(scores)
        log_predictor(path)


def save_scores(
    log: Tracker,
    model: str,
    dataset: str,
    rows: Iterable[Any],
    settings: Mapping[str, Any],
    notes: Sequence[str] = (),
    inputs: Mapping[str, Path] | None = None,
    artifacts: Sequence[Path] = (),
) -> None:
    """Writes a model's rows on a dataset, and logs a run for each."""
    path = scores_file(model, dataset)
    finished = []
    times = [log.started]
    for row in rows:  # each is computed here; work that they share counts for the first
        finished.append(row)
        times.append(time.time())
    write_record(path, {"rows": {row.name: row.to_json() for row in finished}, "notes": notes})
    sources = {dataset: prepared(dataset), **(inputs or {})}
    for row, span in zip(finished, pairwise(times), strict=True):
        logged = {"model": model, "row": row.name, "dataset": dataset, **settings}
        name = f"{model}, {row.name} on {dataset}"
        with log.during(*span).run(ARITHMETIC, name, logged, sources):
            scores = {name: getattr(row.score, name) for name in ("r2", "se", "pooled_r2", "mse")}
            log_metrics((0, {**scores, "in_sample_r2": row.in_sample}))
            log_files(path, *(artifacts if row is finished[0] else ()))
