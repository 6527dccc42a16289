"""The stage that runs GeCCo on the validation participants."""

from cogsmith.discovery.settings import SearchSettings
from cogsmith.discovery.trials import search_task
from cogsmith.llm.interface import LLMSettings
from cogsmith.modeling.fitting import FitSettings
from cogsmith.modeling.task import load_task
from cogsmith.pipeline.params import Params, prepared, search_folder
from cogsmith.storage import write_text


def search(params: Params, task: str, llm: str) -> None:
    settings, fitting = (
        params.section("search", SearchSettings),
        params.section("fitting", FitSettings),
    )
    llm_settings, folder = params.llm(llm, LLMSettings), search_folder(task, llm)
    if llm_settings.backend == "replay":  # one entry replays a folder for each task
        llm_settings = llm_settings.changed(model=llm_settings.model.replace("{task}", task))
    found = search_task(load_task(task, prepared(task)), folder, settings, llm_settings, fitting)
    write_text(folder / "mechanisms.csv", found.mechanisms().to_csv(index=False))

    from cogsmith.pipeline.stages.logs import GECCO, tracker
    from cogsmith.tracking import log_files, log_metrics

    logged = {
        "task": task,
        "llm": {
            "model": found.label,
            **llm_settings.model_dump(include={"backend", "temperature", "max_tokens"}),
        },
        "search": found.settings.model_dump(),
        "fitting": fitting.model_dump(),
    }
    metric, curves, inputs = (
        found.settings.metric,
        found.best_by_iteration(),
        {task: prepared(task)},
    )
    with tracker(params).run(GECCO, f"search {task} with {found.label}", logged, inputs):
        summary = {
            f"template_{metric}": found.template.mean(metric),
            f"winner_{metric}": found.winner and found.winner.mean(metric),
            "prompt_tokens": found.prompt_tokens,
            "reply_tokens": found.reply_tokens,
            **{f"mechanism/{row.mechanism}": row.uses for row in found.mechanisms().itertuples()},
        }
        by_iteration = [
            (iteration, {f"best_{metric}_mean": runs.mean(), f"best_{metric}_sem": runs.sem()})
            for iteration, runs in curves.iterrows()
        ]
        log_metrics((0, summary | found.validity()), *by_iteration)
        log_files(folder)
        for run, curve in curves.items():
            with tracker(params).run(GECCO, f"{task}, run {run}", {**logged, "run": run}, inputs):
                steps = [(iteration, {f"best_{metric}": best}) for iteration, best in curve.items()]
                log_metrics((0, found.validity(run)), *steps)
