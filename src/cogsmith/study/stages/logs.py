"""What the stages share in logging to MLflow."""

import time
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from cogsmith.storage import write_record
from cogsmith.study.params import Params, prepared, scores_file
from cogsmith.study.tracker import Tracker, log_files, log_metrics

ARITHMETIC, GECCO = "Arithmetic-GPT", "GeCCo"
POPULATIONS = "Populations"
RATES, CONTROLS = "GeCCo on choice rates", "GeCCo controls"


def tracker(params: Params) -> Tracker:
    """Its runs begin now."""
    return Tracker(Path(params.mlruns), params.profile, params.simulated)


def save_scores(
    log: Tracker,
    model: str,
    dataset: str,
    rows: Iterable[Any],
    settings: Mapping[str, Any],
    notes: Sequence[str] = (),
    inputs: Mapping[str, Path] | None = None,
    artifacts: Sequence[Path] = (),
) -> None:
    """Writes a model's rows on a dataset, and logs a run for each."""
    path = scores_file(model, dataset)
    finished = []
    times = [log.started]
    for row in rows:  # each is computed here; work that they share counts for the first
        finished.append(row)
        times.append(time.time())
    write_record(path, {"rows": {row.name: row.to_json() for row in finished}, "notes": notes})
    sources = {dataset: prepared(dataset), **(inputs or {})}
    for row, span in zip(finished, pairwise(times), strict=True):
        logged = {"model": model, "row": row.name, "dataset": dataset, **settings}
        name = f"{model}, {row.name} on {dataset}"
        with log.during(*span).run(ARITHMETIC, name, logged, sources):
            scores = {name: getattr(row.score, name) for name in ("r2", "se", "pooled_r2", "mse")}
            log_metrics((0, {**scores, "in_sample_r2": row.in_sample}))
            log_files(path, *(artifacts if row is finished[0] else ()))
