"""The stage that probes a pretrained or an untrained network."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from cogsmith.data.problems import problems_in
from cogsmith.hardware import best_device
from cogsmith.papers.arithmetic_gpt.embeddings import embed_problems
from cogsmith.papers.arithmetic_gpt.evaluation import FoldSettings, ProbeSettings, probe_rows
from cogsmith.papers.arithmetic_gpt.network.gpt import GPT
from cogsmith.papers.arithmetic_gpt.network.settings import NetworkSettings
from cogsmith.papers.arithmetic_gpt.network.weights import load_checkpoint
from cogsmith.study.params import Params, checkpoint_file, prepared, reseeded_file
from cogsmith.study.stages.logs import save_scores, tracker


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
