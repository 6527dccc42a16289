"""Arithmetic-GPT's stages: pretraining, probes, baselines, inspection and the predictor.

Each imports torch and MLflow only if it needs them, since they take seconds to load.
"""

import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from safetensors.numpy import load_file, save_file

from cogsmith.data import sources
from cogsmith.data.problems import problems_in
from cogsmith.fits.cross_validation import FoldSettings, Row
from cogsmith.llm.interface import LLMSettings
from cogsmith.papers.arithmetic_gpt.baselines import baseline_rows
from cogsmith.papers.arithmetic_gpt.network.equations import generate
from cogsmith.papers.arithmetic_gpt.network.settings import (
    VARIANTS,
    EquationSettings,
    NetworkSettings,
    Recipe,
    TrainingSettings,
)
from cogsmith.papers.arithmetic_gpt.prediction.combined import related_problems
from cogsmith.papers.arithmetic_gpt.probe import ProbeSettings
from cogsmith.storage import atomic_path, write_record
from cogsmith.study import params as paths
from cogsmith.study.params import Params, checkpoint_file, prepared
from cogsmith.study.sources import choice_dataset, open_reader

if TYPE_CHECKING:
    from cogsmith.study.tracker import Tracker


def study_recipe(params: Params) -> Recipe:
    return Recipe(
        equations=params.section("equations", EquationSettings),
        network=params.section("network", NetworkSettings),
        training=params.section("training", TrainingSettings),
    )


def equations(params: Params, variant: str) -> None:
    tokens = generate(params.section("equations", EquationSettings).variant(variant))
    with atomic_path(paths.equations_file(variant)) as scratch:
        save_file({"tokens": tokens}, scratch)


def pretrain(params: Params, variant: str) -> None:
    _pretrain(params, variant, study_recipe(params).variant(variant), checkpoint_file(variant))


def pretrain_again(params: Params, variant: str, seed: str) -> None:
    """The seed draws the equations, the first weights and the order of the batches."""
    recipe = study_recipe(params).variant(variant).with_settings({"seed": seed})
    _pretrain(params, variant, recipe, paths.reseeded_file(variant, seed))


def _pretrain(params: Params, variant: str, recipe: Recipe, path: Path) -> None:
    from cogsmith.papers.arithmetic_gpt.network.trainer import is_first_process, pretrain_on
    from cogsmith.papers.arithmetic_gpt.network.weights import save_checkpoint
    from cogsmith.study.stages.logs import ARITHMETIC, tracker
    from cogsmith.study.tracker import log_files, log_metrics

    if path == checkpoint_file(variant):
        name, inputs = variant, {f"{variant} equations": paths.equations_file(variant)}
        tokens = load_file(paths.equations_file(variant))["tokens"]
    else:
        name, inputs = f"{variant}, seed {recipe.training.seed}", {}
        tokens = generate(recipe.equations)
    if not is_first_process(recipe.training):
        pretrain_on(tokens, recipe)
        return
    logged = {"variant": variant, **recipe.model_dump()}
    with tracker(params).run(ARITHMETIC, f"pretrain {name}", logged, inputs) as log_curve:
        checkpoint = pretrain_on(tokens, recipe, log_curve)
        save_checkpoint(path, checkpoint)
        log_metrics((0, {"parameters": checkpoint.model.n_parameters()}))
        log_files(path)


def probe(params: Params, variant: str, dataset: str) -> None:
    from cogsmith.hardware import best_device
    from cogsmith.papers.arithmetic_gpt.embeddings import embed_problems, probe_networks
    from cogsmith.papers.arithmetic_gpt.network.gpt import GPT
    from cogsmith.papers.arithmetic_gpt.network.weights import (
        Checkpoint,
        load_checkpoint,
        save_checkpoint,
    )

    log, inputs = _tracker(params), {}
    settings, folds = params.section("probe", ProbeSettings), params.section("folds", FoldSettings)
    shape = params.section("network", NetworkSettings)
    if variant == "untrained":
        networks = [Checkpoint(GPT(shape, seed), {}) for seed in params.seeds]
    else:
        inputs[f"{variant} checkpoint"] = checkpoint_file(variant)
        for seed in params.more_seeds:
            inputs[f"{variant} checkpoint, seed {seed}"] = paths.reseeded_file(variant, seed)
        networks = [load_checkpoint(path) for path in inputs.values()]
    for network in networks:
        for model in network.candidates.values():
            model.to(best_device())
    rows, notes, best = probe_networks(networks, table := _table(dataset), settings, folds)
    embeddings = embed_problems(networks[0].model, problems_in(table))[0]
    logged: dict[str, Any] = {"probe": settings.model_dump(), "network": shape.model_dump()}
    logged |= {"folds": params.folds, "seeds": params.seeds, "best_checkpoints": best}
    if inputs:
        about = {**networks[0].about, "best_for": dataset, "checkpoint": best[0]}
        kept = Checkpoint(networks[0].candidates[best[0]], about)
        save_checkpoint(paths.best_checkpoint_file(variant, dataset), kept)
    with tempfile.TemporaryDirectory() as scratch:
        np.save(artifact := Path(scratch, "final_layer_embeddings.npy"), embeddings[:, :, -1])
        save_scores(log, variant, dataset, rows, logged, notes, inputs, [artifact])


def baselines(params: Params, dataset: str) -> None:
    log = _tracker(params)
    rows = baseline_rows(_table(dataset), params.baselines, params.section("folds", FoldSettings))
    save_scores(log, "baselines", dataset, rows, {"folds": params.folds})


def llm_rows(params: Params, llm: str, dataset: str) -> None:
    from cogsmith.papers.arithmetic_gpt.llm_rows import reader_rows

    log, folds = _tracker(params), params.section("folds", FoldSettings)
    penalty = params.section("probe", ProbeSettings).penalty
    rows = reader_rows(open_reader(params, llm), _table(dataset), folds, penalty)
    model = params.llm(llm, LLMSettings).model
    logged = {"llm": model, "probe": {"penalty": penalty}, "folds": params.folds}
    save_scores(log, f"llm-{llm}", dataset, rows, logged)


def inspect(params: Params, variant: str) -> None:
    from cogsmith.papers.arithmetic_gpt.inspection import inspect_network

    log, settings = _tracker(params), params.section("equations", EquationSettings)
    record = inspect_network(checkpoint_file(variant), settings, params.inspection.equations)
    _save_inspection(log, variant, record)


def inspect_llm(params: Params, llm: str) -> None:
    from cogsmith.papers.arithmetic_gpt.llm_rows import inspect_reader

    log, settings = _tracker(params), params.section("equations", EquationSettings)
    record = inspect_reader(open_reader(params, llm), settings, params.llm_rows.equations)
    _save_inspection(log, f"llm-{llm}", record)


def related(params: Params, dataset: str) -> None:
    """A stage of its own, so that a change to a task or an unrelated dataset refits nothing."""
    tables = {name: _table(name) for name in params.choice_datasets}
    for name in sources.CHOICE_RATES:
        if name not in tables and (sources.DATA_FOLDER / sources.folder_name(name)).is_dir():
            tables[name] = choice_dataset(name)
    with atomic_path(paths.related_file(dataset)) as scratch:
        related_problems(tables.pop(dataset), tables).to_parquet(scratch)


def predictor(params: Params, dataset: str) -> None:
    from cogsmith.papers.arithmetic_gpt.network.weights import load_checkpoint
    from cogsmith.papers.arithmetic_gpt.prediction.assessment import fit_predictor
    from cogsmith.papers.arithmetic_gpt.prediction.predictor import save_predictor
    from cogsmith.study.stages.logs import ARITHMETIC
    from cogsmith.study.tracker import log_files, log_metrics, log_predictor

    log, variant = _tracker(params), params.predictor.variant
    settings, folds = params.section("probe", ProbeSettings), params.section("folds", FoldSettings)
    network = load_checkpoint(checkpoint_file(variant))
    others = pd.read_parquet(paths.related_file(dataset))
    fitted, assessment = fit_predictor(network, dataset, _table(dataset), others, settings, folds)
    save_predictor(path := paths.predictor_file(dataset), fitted)
    record = {
        "rows": {row.name: asdict(row) for row in assessment.rows},
        "best": fitted.best,
        "tests": assessment.tests,
        "related": others["source"].value_counts(sort=False).to_dict(),
    }
    write_record(scores := paths.scores_file("predictor", dataset), record)
    logged = {"dataset": dataset, "variant": variant, "probe": settings.model_dump()}
    listed = [name for name in record["related"] if name in params.choice_datasets]
    inputs = {name: prepared(name) for name in [dataset, *listed]}
    inputs[f"problems related to {dataset}"] = paths.related_file(dataset)
    inputs[f"{variant} checkpoint"] = checkpoint_file(variant)
    with log.run(ARITHMETIC, f"predictor for {dataset}", logged, inputs):
        errors = fitted.errors.items()
        metrics = {f"{method}/{name}": x for method, found in errors for name, x in found.items()}
        log_metrics((0, {**metrics, "coverage": assessment.tests[0]["coverage"]}))
        log_files(scores)
        log_predictor(path)


def save_scores(
    log: "Tracker",
    model: str,
    dataset: str,
    rows: Iterable[Row],
    settings: Mapping[str, Any],
    notes: Sequence[str] = (),
    inputs: Mapping[str, Path] | None = None,
    artifacts: Sequence[Path] = (),
) -> None:
    """Writes a model's rows on a dataset, and logs a run for each."""
    from cogsmith.study.stages.logs import ARITHMETIC
    from cogsmith.study.tracker import log_files, log_metrics

    path, finished, times = paths.scores_file(model, dataset), [], [log.started]
    for row in rows:  # each is computed here; work that they share counts for the first
        finished.append(row)
        times.append(time.time())
    write_record(path, {"rows": {row.name: asdict(row) for row in finished}, "notes": notes})
    files = {dataset: prepared(dataset), **(inputs or {})}
    for row, span in zip(finished, pairwise(times), strict=True):
        logged = {"model": model, "row": row.name, "dataset": dataset, **settings}
        name = f"{model}, {row.name} on {dataset}"
        with log.during(*span).run(ARITHMETIC, name, logged, files):
            scores = {name: getattr(row.score, name) for name in ("r2", "se", "pooled_r2", "mse")}
            log_metrics((0, {**scores, "in_sample_r2": row.in_sample}))
            log_files(path, *(artifacts if row is finished[0] else ()))


def _save_inspection(log: "Tracker", model: str, record: dict[str, Any]) -> None:
    from cogsmith.study.stages.logs import ARITHMETIC
    from cogsmith.study.tracker import log_files, log_metrics

    write_record(path := paths.inspection_file(model), record)
    metrics: dict[str, float] = {}
    for test, measures in record["arithmetic"].items():
        metrics |= {f"{test}/{name}": mean for name, (mean, _) in measures.items()}
    for curve in record["functions"].values():
        metrics |= curve["parameters"]
    inputs = {f"{model} checkpoint": checkpoint_file(model)} if model in VARIANTS else {}
    logged = {"model": model, "equations": record["equations"]}
    with log.run(ARITHMETIC, f"inspect {model}", logged, inputs):
        log_metrics((0, metrics))
        log_files(path)


def _tracker(params: Params) -> "Tracker":
    from cogsmith.study.stages.logs import tracker

    return tracker(params)


def _table(dataset: str) -> pd.DataFrame:
    return pd.read_parquet(prepared(dataset))
