"""The stage that scores the models which use no embeddings."""

import pandas as pd

from cogsmith.papers.arithmetic_gpt.baselines import baseline_rows
from cogsmith.papers.arithmetic_gpt.evaluation import FoldSettings
from cogsmith.study.params import Params, prepared
from cogsmith.study.stages.logs import save_scores, tracker


def baselines(params: Params, dataset: str) -> None:
    log = tracker(params)
    table = pd.read_parquet(prepared(dataset))
    rows = baseline_rows(table, params.baselines, params.section("folds", FoldSettings))
    save_scores(log, "baselines", dataset, rows, {"folds": params.folds})
