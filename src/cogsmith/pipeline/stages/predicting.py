"""The stage that fits the predictor behind `cogsmith predict`."""

import pandas as pd

from cogsmith.arithmetic.weights import load_checkpoint
from cogsmith.choice.evaluation import FoldSettings, ProbeSettings
from cogsmith.choice.predictor import fit_predictor, save_predictor
from cogsmith.pipeline.params import Params, checkpoint_file, predictor_file, prepared
from cogsmith.pipeline.stages.logs import ARITHMETIC, tracker
from cogsmith.pipeline.tracking import log_metrics, log_predictor


def predictor(params: Params, dataset: str) -> None:
    log = tracker(params)
    settings, folds = params.section("probe", ProbeSettings), params.section("folds", FoldSettings)
    variant = params.predictor.variant
    model = load_checkpoint(checkpoint_file(variant)).model
    fitted = fit_predictor(model, pd.read_parquet(prepared(dataset)), dataset, settings, folds)
    save_predictor(path := predictor_file(dataset), fitted)
    logged = {"dataset": dataset, "variant": variant, "probe": settings.model_dump()}
    inputs = {dataset: prepared(dataset), f"{variant} checkpoint": checkpoint_file(variant)}
    with log.run(ARITHMETIC, f"predictor for {dataset}", logged, inputs):
        errors = fitted.errors.items()
        log_metrics(
            (0, {f"{method}/{name}": x for method, own in errors for name, x in own.items()})
        )
        log_predictor(path)
