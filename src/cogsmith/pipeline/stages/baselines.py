"""The stage that scores the models which use no embeddings."""

import pandas as pd

from cogsmith.choice.baselines import baseline_rows
from cogsmith.choice.evaluation import FoldSettings
from cogsmith.pipeline.params import Params, prepared
from cogsmith.pipeline.stages.logs import save_scores, tracker


def baselines(params: Params, dataset: str) -> None:
    log = tracker(params)
    table = pd.read_parquet(prepared(dataset))
    rows = baseline_rows(table, params.baselines, params.section("folds", FoldSettings))
    save_scores(log, "baselines", dataset, rows, {"folds": params.folds})
