"""The stage that checks a winner: recovery, and that no later trial moves its probabilities."""

from dataclasses import replace
from typing import Any

from cogsmith.checks.recovery import look_ahead, recover_models
from cogsmith.console import say
from cogsmith.errors import CogsmithError
from cogsmith.fits.people import FitSettings
from cogsmith.fits.result import Fit
from cogsmith.models.catalog import find_model, literature_models
from cogsmith.models.contract import Model, ModelError, as_predicted
from cogsmith.search.record import load_search
from cogsmith.search.verdict import WINNER
from cogsmith.storage import to_plain, write_record
from cogsmith.study.params import Params, recovery_file, search_folder
from cogsmith.study.sources import study_task
from cogsmith.study.stages.logs import GECCO, as_inputs, tracker
from cogsmith.study.tracker import log_files, log_metrics
from cogsmith.tasks.task import Task


def recover(params: Params, task: str, llm: str) -> None:
    log = tracker(params)
    found, path = load_search(search_folder(task, llm)), recovery_file(task, llm)
    if not found.winner:
        write_record(path, {})
        return
    fitting = params.section("fitting", FitSettings).unhurried()
    record = check_winner(
        study_task(params, task), found.winner, params.recovery, found.settings.metric, fitting
    )
    write_record(path, record)
    logged = {"task": task, "llm": found.label, "simulated_participants": params.recovery}
    with log.run(GECCO, f"recover {task} with {found.label}", logged, as_inputs(task)):
        log_metrics((0, {name: record.get(name) for name in ("look_ahead", "winner_recovered")}))
        log_files(path)


def check_winner(
    task: Task, winner: Fit, count: int, metric: str, fitting: FitSettings
) -> dict[str, Any]:
    people, model = task.participants("validation"), replace(winner.model, name=WINNER)
    moved = look_ahead(model, task.layout, people[0], winner.participants[0].parameters)
    if moved:
        raise CogsmithError(
            f"The winner looks ahead: later trials move a probability by {moved:g}."
        )
    if unexplained := task.spec.unexplained_outcomes():
        return {
            "look_ahead": moved,
            "note": f"There is no recovery, since {unexplained[0]} has no `simulate` rule.",
        }
    # A model that is there twice would take half of its own participants from itself.
    distinct: dict[str, Model] = {}
    for one in [model, find_model(task, "template"), *literature_models(task)[:1]]:
        if as_predicted(one.source, task.layout).responses == winner.responses:
            distinct.setdefault(one.source, one)
    models = list(distinct.values())
    try:
        recovery = recover_models(task, models, people, count, metric, fitting, intervals=False)
    except ModelError as error:
        say(note := f"There is no recovery, since a model failed on simulated data: {error}")
        return {"look_ahead": moved, "note": note}
    return {
        "look_ahead": moved,
        "winner_recovered": recovery.confusion.loc[WINNER, WINNER],
        **to_plain(recovery),
    }
