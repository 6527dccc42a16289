"""The stage that runs GeCCo on the validation participants, and how any search is logged."""

from pathlib import Path
from typing import Any, NamedTuple

from cogsmith.fits.people import FitSettings
from cogsmith.llm.cache import read_settings
from cogsmith.llm.interface import LLMSettings
from cogsmith.report.tables import as_csv
from cogsmith.search.record import TEMPLATE, Search
from cogsmith.search.run import search_to_folder
from cogsmith.search.settings import SearchSettings
from cogsmith.search.subject import Subject, task_subject
from cogsmith.storage import write_text
from cogsmith.study.params import Params, search_folder
from cogsmith.study.sources import study_task
from cogsmith.study.stages.logs import GECCO, as_inputs, tracker
from cogsmith.study.tracker import Tracker, log_files, log_metrics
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
            span = found.times[run - 1 : run + 1]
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
        **{
            f"{x['arm'].replace(' ', '_').lower()}_{metric}": x.get("score")
            for x in explanation.arms
        },
        **{f"front/size_{x['size']}": x["score"] for x in explanation.front if x["by"] != TEMPLATE},
        **{f"worth/{x['name']}": x.get("gap") for x in explanation.worth},
    }
