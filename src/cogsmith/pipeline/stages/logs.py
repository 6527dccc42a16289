"""What the stages share in saving results and logging them to MLflow."""

import json
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cogsmith.pipeline.params import OUTPUTS, REPORT, Params, prepared, scores_file
from cogsmith.pipeline.tracking import Tracker, log_files, log_metrics
from cogsmith.storage import write_record, write_text

if TYPE_CHECKING:
    from cogsmith.report.sections import Section

ARITHMETIC, GECCO = "Arithmetic-GPT", "GeCCo"
RATES, CONTROLS = "GeCCo on choice rates", "GeCCo controls"


def tracker(params: Params) -> Tracker:
    return Tracker(Path(params.mlruns), params.profile, params.simulated)


def save_section(params: Params, name: str, section: "Section") -> Path:
    """Replaces a section of the report whole, so that no table of an earlier run stays in it."""
    folder = REPORT / name
    with tempfile.TemporaryDirectory(dir=OUTPUTS, prefix=".section-") as scratch:
        section.save(Path(scratch, name), params.profile, params.simulated)
        REPORT.mkdir(exist_ok=True)
        if folder.exists():
            folder.rename(Path(scratch, "earlier"))
        Path(scratch, name).rename(folder)
    return folder


def save_metrics(engine: str, values: Sequence[tuple[str, str, float]]) -> None:
    """For `dvc metrics`, from (data, model, score)."""
    metrics: dict[str, dict[str, float]] = {}
    for data, model, value in values:
        metrics.setdefault(data, {})[model] = round(value, 4)
    write_text(OUTPUTS / f"{engine}_metrics.json", json.dumps(metrics, indent=1) + "\n")


def save_scores(
    params: Params,
    model: str,
    dataset: str,
    rows: Sequence[Any],
    settings: Mapping[str, Any],
    notes: Sequence[str] = (),
    inputs: Mapping[str, Path] | None = None,
    artifacts: Sequence[Path] = (),
) -> None:
    """Writes a model's rows on a dataset, and logs a run for each."""
    path = scores_file(model, dataset)
    write_record(path, {"rows": {row.name: row.to_json() for row in rows}, "notes": notes})
    for row in rows:
        logged = {
            "model": model,
            "row": row.name,
            "dataset": dataset,
            "folds": params.folds,
            **settings,
        }
        sources = {dataset: prepared(dataset), **(inputs or {})}
        with tracker(params).run(ARITHMETIC, f"{model}, {row.name} on {dataset}", logged, sources):
            scores = {name: getattr(row.score, name) for name in ("r2", "se", "pooled_r2", "mse")}
            log_metrics((0, {**scores, "in_sample_r2": row.in_sample}))
            log_files(path, *(artifacts if row is rows[0] else ()))
