"""The only stage that predicts the test problems."""

from dataclasses import asdict
from typing import Any

import pandas as pd

from cogsmith.fits.comparison import cautions
from cogsmith.fits.cross_validation import noise_ceiling
from cogsmith.papers.arithmetic_gpt.baselines import rivals_for
from cogsmith.papers.gecco.rate_verdict import score_rates
from cogsmith.search.record import load_search
from cogsmith.search.verdict import WINNER
from cogsmith.storage import write_record
from cogsmith.study import params as paths
from cogsmith.study.params import Params
from cogsmith.study.sources import record_test
from cogsmith.study.stages.logs import RATES, as_inputs, tracker
from cogsmith.study.stages.rate_search import study_probe
from cogsmith.tasks.rates import split_problems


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
