"""The only stage that fits the test participants."""

from typing import Any

from cogsmith.fits import comparison
from cogsmith.fits.people import FitSettings
from cogsmith.fits.result import Fit
from cogsmith.report.tables import as_csv
from cogsmith.search.record import load_search
from cogsmith.search.verdict import WINNER, ComparisonSettings, judge
from cogsmith.storage import write_record, write_text
from cogsmith.study.params import Params, search_folder, verdict_folder
from cogsmith.study.sources import record_test, study_task
from cogsmith.study.stages.logs import GECCO, as_inputs, tracker
from cogsmith.tasks.account import account_of, describe_data


def compare(params: Params, task: str, llm: str) -> None:
    log = tracker(params)
    settings = params.section("comparison", ComparisonSettings)
    fitting = params.section("fitting", FitSettings).unhurried()
    found, folder = load_search(search_folder(task, llm)), verdict_folder(task, llm)
    metric, winner = found.settings.metric, found.winner.model if found.winner else None
    loaded = study_task(params, task)
    verdict = judge(loaded, winner, metric, settings, fitting, found.controls())
    record_test(task, f"compare, with {llm}", [fit.model for fit in verdict.fits])
    rival = verdict.rival_on_validation
    pair = [fit for fit in verdict.fits if fit.model.name in (WINNER, rival.model.name)]
    charged = [WINNER, *found.controls()] if found.explanation else []
    record = {
        "table": verdict.table.to_dict("records"),
        "pair": comparison.compare(pair, metric).to_dict("records"),
        "pair_on_new_people": _on_new_people(pair),
        "cautions": {
            fit.model.name: comparison.cautions(fit, fit.model.name in charged)
            for fit in verdict.fits
        },
        "notes": verdict.notes,
        "sample": [f"{describe_data(loaded)}.", *account_of(loaded), loaded.describe_splits()],
        "rival_on_validation": rival.to_json(),
        "fits": [fit.to_json() for fit in verdict.fits],
    }
    write_record(folder / "verdict.json", record)
    if verdict.check is not None:
        write_text(folder / "predictive_check.csv", as_csv(verdict.check.reset_index()))
    logged = {"task": task, "llm": found.label, "comparison": settings.model_dump()}
    logged["responses"] = ", ".join(found.template.responses)
    name, scores = f"test {task} with {found.label}", verdict.table.set_index("model")
    log.record(GECCO, name, logged, as_inputs(task), folder, scores)


def _on_new_people(pair: list[Fit]) -> list[dict[str, Any]]:
    if not all(fit.has("new_person") for fit in pair):
        return []
    return list(comparison.compare(pair, "new_person").to_dict("records"))
