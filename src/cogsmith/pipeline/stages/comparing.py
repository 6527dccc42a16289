"""The only stage that fits the test participants."""

from cogsmith.discovery.record import load_search
from cogsmith.modeling import comparison
from cogsmith.modeling.fitting import FitSettings
from cogsmith.modeling.task import load_task
from cogsmith.modeling.verdict import WINNER, ComparisonSettings, judge
from cogsmith.pipeline.params import Params, prepared, search_folder, verdict_folder
from cogsmith.pipeline.stages.logs import GECCO, tracker
from cogsmith.storage import write_record, write_text
from cogsmith.tracking import log_files, log_metrics


def compare(params: Params, task: str, llm: str) -> None:
    settings = params.section("comparison", ComparisonSettings)
    # The search's time limit only keeps it moving; a chosen model gets all the time it needs.
    searched = params.section("fitting", FitSettings)
    fitting = FitSettings(starts=searched.starts, seed=searched.seed, workers=searched.workers)
    found, folder = load_search(search_folder(task, llm)), verdict_folder(task, llm)
    metric, winner = found.settings.metric, found.winner.model if found.winner else None
    verdict = judge(load_task(task, prepared(task)), winner, metric, settings, fitting)
    rival = verdict.rival_on_validation
    pair = [fit for fit in verdict.fits if fit.model.name in (WINNER, rival.model.name)]
    record = {
        "table": verdict.table.to_dict("records"),
        "pair": comparison.compare(pair, metric).to_dict("records"),
        "cautions": {fit.model.name: comparison.cautions(fit) for fit in verdict.fits},
        "notes": verdict.notes,
        "rival_on_validation": rival.to_json(),
        "fits": [fit.to_json() for fit in verdict.fits],
    }
    write_record(folder / "verdict.json", record)
    if verdict.check is not None:
        write_text(folder / "predictive_check.csv", verdict.check.to_csv())
    logged = {"task": task, "llm": found.label, "comparison": settings.model_dump()}
    with tracker(params).run(
        GECCO, f"test {task} with {found.label}", logged, {task: prepared(task)}
    ):
        log_metrics(
            (
                0,
                {
                    f"{m}/{name}": x
                    for m, row in verdict.table.set_index("model").iterrows()
                    for name, x in row.items()
                },
            )
        )
        log_files(folder)
