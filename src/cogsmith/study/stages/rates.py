"""GeCCo's stages on choice rates. Only `rate_compare` touches the test problems."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from cogsmith.fits.comparison import cautions
from cogsmith.fits.cross_validation import Features, Learner, noise_ceiling
from cogsmith.fits.people import FitSettings
from cogsmith.llm.interface import LLMSettings
from cogsmith.papers.arithmetic_gpt.baselines import BASELINES, rivals_for
from cogsmith.papers.arithmetic_gpt.probe import ProbeSettings
from cogsmith.papers.gecco.rate_verdict import reference_learner, score_rates
from cogsmith.search.rates import rates_subject, reference_predictions
from cogsmith.search.record import load_search
from cogsmith.search.settings import SearchSettings
from cogsmith.search.verdict import WINNER
from cogsmith.storage import read_record, write_record
from cogsmith.study import params as paths
from cogsmith.study.params import Params
from cogsmith.study.sources import record_test
from cogsmith.study.stages.logs import RATES, as_inputs, tracker
from cogsmith.study.stages.searches import SearchWork, search_and_log
from cogsmith.tasks.rates import Rates, split_problems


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


def rate_compare(params: Params, dataset: str, llm: str) -> None:
    log = tracker(params)
    searches = {
        kind: load_search(paths.rate_search_folder(dataset, kind, llm))
        for kind in params.rates.feedback
    }
    first, table = next(iter(searches.values())), pd.read_parquet(paths.prepared(dataset))
    metric, splits = first.settings.metric, split_problems(table)
    winners = {kind: search.chosen for kind, search in searches.items() if search.chosen}
    fits = {"template": first.template}
    record: dict[str, Any] = {"llm": first.label, "metric": metric, "budget": first.budget}
    if winners:
        kind = min(winners, key=lambda name: winners[name].score(metric))
        best = searches[kind]
        assert best.winner
        fits = {WINNER: best.winner, **best.controls(), **fits}
        record |= {
            "feedback": kind,
            "winner": fits[WINNER].to_json(),
            "cautions": cautions(fits[WINNER], constants_are_charged=bool(best.explanation)),
            "credit": best.credit,
            "explanation": best.explanation and asdict(best.explanation),
        }
    rivals = {**rivals_for(table), "probe": study_probe(params)}
    scores = score_rates(fits, rivals, splits.validation, splits.test, metric)
    record_test(dataset, f"rate_compare, with {llm}", [fits[WINNER].model] if winners else [])
    runs = {
        f"{kind} {run}": fit
        for kind, search in searches.items()
        if not search.settings.library or any(x.arm == "llm" for x in search.candidates)
        for run, fit in search.best_of_runs().items()
    }
    record |= {
        "table": scores.to_dict("records"),
        "runs": score_rates(runs, {}, splits.validation, splits.test, metric).to_dict("records"),
        "ceiling": noise_ceiling(splits.test),
        "problems": {name: len(part) for name, part in vars(splits).items()},
        "n": first.template.participants[0].n_choices,
    }
    if other := params.rates.transfer.get(dataset):
        unseen = pd.read_parquet(paths.prepared(other))
        transfer = score_rates(fits, rivals, splits.validation, unseen, metric)
        record["transfer"] = transfer.to_dict("records")
    write_record(path := paths.rate_verdict_file(dataset, llm), record)
    name, logged = f"test {dataset} with {first.label}", {"dataset": dataset, "llm": first.label}
    log.record(RATES, name, logged, as_inputs(dataset), path, scores.set_index("model"))
