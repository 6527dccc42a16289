"""The stage that probes a pretrained or an untrained network."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from cogsmith.arithmetic.gpt import GPT
from cogsmith.arithmetic.settings import NetworkSettings, TrainingSettings
from cogsmith.arithmetic.weights import load_checkpoint
from cogsmith.choice.embedding import embed_problems
from cogsmith.choice.evaluation import FoldSettings, ProbeSettings, probe_rows
from cogsmith.choice.problems import problems_in
from cogsmith.hardware import best_device
from cogsmith.pipeline.params import Params, checkpoint_file, prepared
from cogsmith.pipeline.stages.logs import save_scores, tracker


def probe(params: Params, variant: str, dataset: str) -> None:
    log = tracker(params)
    settings, folds = params.section("probe", ProbeSettings), params.section("folds", FoldSettings)
    if variant == "untrained":
        seed = params.section("training", TrainingSettings).seed
        model, inputs = GPT(params.section("network", NetworkSettings), seed), {}
    else:
        model = load_checkpoint(checkpoint_file(variant)).model
        inputs = {f"{variant} checkpoint": checkpoint_file(variant)}
    table = pd.read_parquet(prepared(dataset))
    embeddings, notes = embed_problems(model.to(best_device()), problems_in(table))
    rows = probe_rows(embeddings, table, settings, folds)
    logged = {
        "probe": settings.model_dump(),
        "network": model.settings.model_dump(),
        "folds": params.folds,
    }
    with tempfile.TemporaryDirectory() as scratch:
        np.save(artifact := Path(scratch, "final_layer_embeddings.npy"), embeddings[:, :, -1])
        save_scores(log, variant, dataset, rows, logged, notes, inputs, [artifact])
