"""Stages that aim GeCCo at choice rates. They never touch the test problems."""

import numpy as np
import pandas as pd

from cogsmith.choice.baselines import BASELINES
from cogsmith.choice.evaluation import ProbeSettings
from cogsmith.choice.scoring import Features, Learner
from cogsmith.inference.fitting import FitSettings
from cogsmith.llm.interface import LLMSettings
from cogsmith.pipeline import params as paths
from cogsmith.pipeline.params import Params
from cogsmith.pipeline.stages.logs import RATES, tracker
from cogsmith.pipeline.stages.searching import search_and_log
from cogsmith.search.rates import rates_subject, reference_predictions
from cogsmith.search.settings import SearchSettings
from cogsmith.storage import read_record, write_record


def study_probe(params: Params) -> tuple[Learner, Features]:
    from cogsmith.arithmetic.weights import load_checkpoint
    from cogsmith.choice.embedding import probe_baseline

    model = load_checkpoint(paths.checkpoint_file(params.predictor.variant)).model
    return probe_baseline(model, params.section("probe", ProbeSettings))


def reference(params: Params, dataset: str) -> None:
    learner = study_probe(params) if params.rates.reference == "probe" else BASELINES["trees"]
    predicted = reference_predictions(pd.read_parquet(paths.prepared(dataset)), *learner)
    write_record(paths.reference_file(dataset), {"rates": predicted.round(6).tolist()})


def rate_search(params: Params, dataset: str, feedback: str, llm: str) -> None:
    plain = {"regret_problems": 0} if feedback == "score" else {}
    settings = params.section("search", SearchSettings, **params.rates.search | plain)
    table = pd.read_parquet(paths.prepared(dataset))
    predicted = np.array(read_record(paths.reference_file(dataset))["rates"])
    search_and_log(
        tracker(params),
        f"{dataset}, {feedback}",
        rates_subject(dataset, table, predicted, settings.regret_problems),
        paths.rate_search_folder(dataset, feedback, llm),
        settings,
        params.llm(llm, LLMSettings),
        params.section("fitting", FitSettings, **params.rates.fitting),
        {dataset: paths.prepared(dataset)},
        RATES,
    )
