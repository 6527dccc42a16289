"""The report: one HTML page that holds its own figures and downloads."""

import base64
from collections.abc import Mapping, Sequence
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from cogsmith.report.mathematics import as_mathml
from cogsmith.storage import read_record

_TYPES = {"png": "image/png", "pdf": "application/pdf", "csv": "text/csv", "tex": "text/x-tex"}


def render_page(
    folders: Sequence[Path],
    simulated: bool,
    not_run: Sequence[str] | None,
    provenance: Mapping[str, str],
    warnings: Sequence[str] = (),
) -> str:
    """From the folders of saved sections. `not_run` is None for a page of one analysis."""

    def embedded(folder: Path, name: str, ending: str) -> str:
        content = base64.b64encode((folder / f"{name}.{ending}").read_bytes()).decode()
        return f"data:{_TYPES[ending]};base64,{content}"

    source = Path(__file__).with_name("page.html").read_text("utf-8")
    return (
        Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
        .from_string(source)
        .render(
            sections=[
                {**read_record(folder / "section.json"), "folder": folder} for folder in folders
            ],
            simulated=simulated,
            not_run=not_run,
            warnings=warnings,
            provenance=provenance,
            embedded=embedded,
            mathml=as_mathml,
        )
    )
