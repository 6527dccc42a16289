"""Stages that aim GeCCo at choice rates. They never touch the test problems."""

import numpy as np
import pandas as pd

from cogsmith.fits.cross_validation import Features, Learner
from cogsmith.fits.people import FitSettings
from cogsmith.llm.interface import LLMSettings
from cogsmith.papers.arithmetic_gpt.baselines import BASELINES
from cogsmith.papers.arithmetic_gpt.probe import ProbeSettings
from cogsmith.papers.gecco.rate_verdict import reference_learner
from cogsmith.search.rates import rates_subject, reference_predictions
from cogsmith.search.settings import SearchSettings
from cogsmith.storage import read_record, write_record
from cogsmith.study import params as paths
from cogsmith.study.params import Params
from cogsmith.study.stages.logs import RATES, as_inputs, tracker
from cogsmith.study.stages.searches import SearchWork, search_and_log
from cogsmith.tasks.rates import Rates


def study_probe(params: Params) -> tuple[Learner, Features]:
    checkpoint = paths.checkpoint_file(params.predictor.variant)
    return reference_learner(checkpoint, params.section("probe", ProbeSettings))


def reference(params: Params, dataset: str) -> None:
    learner = study_probe(params) if params.rates.reference == "probe" else BASELINES["trees"]
    predicted = reference_predictions(pd.read_parquet(paths.prepared(dataset)), *learner)
    write_record(paths.reference_file(dataset), {"rates": predicted.round(6).tolist()})


def rate_search(params: Params, dataset: str, feedback: str, llm: str) -> None:
    log = tracker(params)
    plain = {"regret_problems": 0} if feedback == "score" else {}
    settings = params.section("search", SearchSettings, **params.rates.search | plain)
    task = Rates(dataset, pd.read_parquet(paths.prepared(dataset)))
    predicted = np.array(read_record(paths.reference_file(dataset))["rates"])
    subject = rates_subject(task, predicted, settings.regret_problems)
    fitting = params.section("fitting", FitSettings, **params.rates.fitting)
    work = SearchWork(subject, settings, params.llm(llm, LLMSettings), fitting)
    folder = paths.rate_search_folder(dataset, feedback, llm)
    search_and_log(log, RATES, f"{dataset}, {feedback}", work, folder, as_inputs(dataset))
