"""The stage that scores the models which use no embeddings."""

import pandas as pd

from cogsmith.choice.baselines import baseline_rows
from cogsmith.choice.evaluation import FoldSettings
from cogsmith.pipeline.params import Params, prepared
from cogsmith.pipeline.stages.logs import save_scores


def baselines(params: Params, dataset: str) -> None:
    table = pd.read_parquet(prepared(dataset))
    rows = baseline_rows(table, params.baselines, params.section("folds", FoldSettings))
    save_scores(params, "baselines", dataset, rows, {})
