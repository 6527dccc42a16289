"""How a report stage saves its section, and its metrics for DVC."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

from cogsmith.report.sections import Section
from cogsmith.storage import write_text
from cogsmith.study.params import OUTPUTS, REPORT, Params, metrics_file


def save_section(params: Params, name: str, section: Section) -> Path:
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
    write_text(metrics_file(engine), json.dumps(metrics, indent=1) + "\n")
