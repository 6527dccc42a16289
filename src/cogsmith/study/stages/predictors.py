"""The stages that fit the predictor behind `cogsmith predict`."""

import pandas as pd

from cogsmith.storage import atomic_path, write_record
from cogsmith.study import params as paths
from cogsmith.study.params import Params


def related(params: Params, dataset: str) -> None:
    """A stage of its own, so that a change to a task or an unrelated dataset refits nothing."""
    from cogsmith.papers.arithmetic_gpt.combined import related_problems

    tables = {name: pd.read_parquet(paths.prepared(name)) for name in params.choice_datasets}
    with atomic_path(paths.related_file(dataset)) as scratch:
        related_problems(tables.pop(dataset), tables).to_parquet(scratch)


def predictor(params: Params, dataset: str) -> None:
    from cogsmith.papers.arithmetic_gpt.evaluation import FoldSettings, ProbeSettings
    from cogsmith.papers.arithmetic_gpt.network.weights import load_checkpoint
    from cogsmith.papers.arithmetic_gpt.predictor import fit_predictor
    from cogsmith.papers.arithmetic_gpt.predictor_file import save_predictor
    from cogsmith.study.stages.logs import ARITHMETIC, tracker
    from cogsmith.study.tracker import log_files, log_metrics, log_predictor

    log = tracker(params)
    settings, folds = params.section("probe", ProbeSettings), params.section("folds", FoldSettings)
    variant = params.predictor.variant
    model = load_checkpoint(paths.checkpoint_file(variant)).model
    table, others = map(pd.read_parquet, (paths.prepared(dataset), paths.related_file(dataset)))
    fitted, assessment = fit_predictor(model, dataset, table, others, settings, folds)
    save_predictor(path := paths.predictor_file(dataset), fitted)
    record = {
        "rows": {row.name: row.to_json() for row in assessment.rows},
        "best": fitted.best,
        "coverage": assessment.coverage,
        "related": others["source"].value_counts(sort=False).to_dict(),
    }
    write_record(scores := paths.scores_file("predictor", dataset), record)
    logged = {"dataset": dataset, "variant": variant, "probe": settings.model_dump()}
    inputs = {name: paths.prepared(name) for name in [dataset, *record["related"]]}
    inputs[f"{variant} checkpoint"] = paths.checkpoint_file(variant)
    with log.run(ARITHMETIC, f"predictor for {dataset}", logged, inputs):
        errors = fitted.errors.items()
        metrics = {f"{method}/{name}": x for method, found in errors for name, x in found.items()}
        log_metrics((0, {**metrics, "coverage": assessment.coverage["all"]}))
        log_files(scores)
        log_predictor(path)
