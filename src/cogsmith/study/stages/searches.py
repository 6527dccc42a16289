"""GeCCo's stages on trials: the search, the only stage that fits the test participants, and the
winner's checks."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from cogsmith.checks.recovery import look_ahead, recover_models
from cogsmith.console import say
from cogsmith.errors import CogsmithError
from cogsmith.fits import comparison
from cogsmith.fits.people import FitSettings
from cogsmith.fits.result import Fit
from cogsmith.llm.cache import read_settings
from cogsmith.llm.interface import LLMSettings
from cogsmith.models.catalog import find_model, literature_models
from cogsmith.models.contract import Model, ModelError, as_predicted
from cogsmith.report.tables import as_csv
from cogsmith.search.record import TEMPLATE, Search, load_search
from cogsmith.search.run import FolderTaken, search_to_folder
from cogsmith.search.settings import SearchSettings
from cogsmith.search.subject import Subject, task_subject
from cogsmith.search.verdict import WINNER, ComparisonSettings, judge
from cogsmith.storage import to_plain, write_record, write_text
from cogsmith.study.params import Params, recovery_file, search_folder, verdict_folder
from cogsmith.study.sources import record_test, study_task
from cogsmith.study.stages.logs import GECCO, as_inputs, tracker
from cogsmith.study.tracker import Tracker, log_files, log_metrics
from cogsmith.tasks.account import account_of, describe_data
from cogsmith.tasks.task import Task


class SearchWork(NamedTuple):
    subject: Subject
    settings: SearchSettings
    llm: LLMSettings
    fitting: FitSettings


def search_work(params: Params, task: Task, llm: str, **changes: Any) -> SearchWork:
    """As params.yaml asks, but for these changes to `search`."""
    settings = params.section("search", SearchSettings, **changes)
    fitting = params.section("fitting", FitSettings)
    return SearchWork(task_subject(task), settings, params.llm(llm, LLMSettings), fitting)


def search(params: Params, task: str, llm: str) -> None:
    log, work = tracker(params), search_work(params, study_task(params, task), llm)
    search_and_log(log, GECCO, task, work, search_folder(task, llm), as_inputs(task))


def search_and_log(
    log: Tracker,
    experiment: str,
    name: str,
    work: SearchWork,
    folder: Path,
    inputs: dict[str, Path],
) -> Search:
    subject, settings, llm, fitting = work
    if llm.backend == "replay":  # one entry replays a folder for each search
        llm = llm.changed(model=llm.model.replace("{task}", name.replace(", ", "-")))
    try:
        found = search_to_folder(subject, folder, settings, llm, fitting)
    except FolderTaken:  # by an earlier release's search of other settings or data
        shutil.rmtree(folder)
        found = search_to_folder(subject, folder, settings, llm, fitting)
    write_text(folder / "mechanisms.csv", as_csv(found.mechanisms()))
    logged = {
        "task": name,
        "llm": {"model": found.label, "backend": llm.backend, **_as_sent(folder)},
        "responses": ", ".join(found.template.responses),
        "winner_by": found.credit,
        "search": found.settings.model_dump(),
        "fitting": fitting.model_dump(),
    }
    metric, curves = found.settings.metric, found.best_by_iteration()
    with log.run(experiment, f"search {name} with {found.label}", logged, inputs):
        summary = {
            f"template_{metric}": found.template.mean(metric),
            f"winner_{metric}": found.chosen and found.chosen.score(metric),
            **_explained(found),
            "prompt_tokens": found.prompt_tokens,
            "reply_tokens": found.reply_tokens,
            **{f"mechanism/{row.mechanism}": row.uses for row in found.mechanisms().itertuples()},
        }
        by_iteration = [
            (iteration, {f"best_{metric}_mean": runs.mean(), f"best_{metric}_sem": runs.sem()})
            for iteration, runs in curves.iterrows()
        ]
        log_metrics((0, summary | (found.validity() if found.proposals else {})), *by_iteration)
        log_files(folder)
        for run, curve in curves.items():
            span = found.times[run - 1 : run + 1] or (log.started, log.started)  # if it was kept
            own = logged | {"run": run}
            with log.during(*span).run(experiment, f"{name}, run {run}", own, inputs):
                steps = [(iteration, {f"best_{metric}": best}) for iteration, best in curve.items()]
                log_metrics((0, found.validity(run)), *steps)
    return found


def _as_sent(folder: Path) -> dict[str, str]:
    """Not as the settings ask, which a server may refuse."""
    sent = read_settings(folder).get("sent", {})
    sent["refused"] = sorted({what for refused in sent.get("refused", ()) for what in refused})
    return {name: ", ".join(map(str, values)) for name, values in sent.items() if values}


def _explained(found: Search) -> dict[str, float | None]:
    if not (explanation := found.explanation):
        return {}
    metric = found.settings.metric
    return {
        "library_models": len(found.screened),
        "grammar_terms": found.n_terms,
        **{
            f"{x['arm'].replace(' ', '_').lower()}_{metric}": x.get("score")
            for x in explanation.arms
        },
        **{f"front/size_{x['size']}": x["score"] for x in explanation.front if x["by"] != TEMPLATE},
        **{f"worth/{x['name']}": x.get("gap") for x in explanation.worth},
        **{f"returns/{x['name']}": x["returns"] for x in explanation.worth if "returns" in x},
    }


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
