"""A plan that is made in a study is also a run in its MLflow."""

from dataclasses import replace
from pathlib import Path

from cogsmith.planning.arguments import Study
from cogsmith.planning.forecast import forecast
from cogsmith.report.study_plan import StudyPlan
from cogsmith.study.params import read_params
from cogsmith.study.stages.logs import PLANS, tracker
from cogsmith.study.tracker import log_files, log_metrics


def logged_plan(study: Study, folder: Path) -> StudyPlan:
    """Each metric is a curve, whose steps are the numbers of people."""
    log = replace(tracker(read_params()), simulated=True)
    found = StudyPlan(forecast(study))
    paths = found.save(folder)
    settings = study.settings.model_dump() | {"seed": study.fitting.seed}
    settings["models"] = [model.name for model in study.models]
    with log.run(PLANS, f"plan for {study.task.name}", settings, {}):
        for row in found.table.to_dict("records"):
            about = [f"{row.pop('trials')} trials", *filter(None, [row.pop("parameter", None)])]
            step = row.pop("people")
            log_metrics((step, {"/".join([*about, name]): x for name, x in row.items()}))
        log_files(*paths)
    return found
