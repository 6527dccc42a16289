"""A manuscript in LaTeX. `manuscript.tex` has its layout, and every text in it is escaped."""

import re
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from cogsmith.report import outline as outlines
from cogsmith.report.latex_text import escaped, stand_ins
from cogsmith.report.mathematics import as_latex
from cogsmith.report.outline import Outline
from cogsmith.report.references import KNOWN
from cogsmith.report.response_notes import joined
from cogsmith.report.sections import Picture
from cogsmith.report.tables import Table, grid
from cogsmith.storage import write_text

_CITATIONS = {str(reference): reference.key for reference in KNOWN}


def write_latex(outline: Outline, path: Path, simulated: bool) -> None:
    outlines.save_files(outline, ["pdf"], simulated)

    def callout(items: list[Table | Picture]) -> str:
        return joined([rf"{outline.label(x).split()[0]}~\ref{{{outline.key(x)}}}" for x in items])

    jinja = Environment(
        block_start_string="<%",
        block_end_string="%>",
        variable_start_string="<<",
        variable_end_string=">>",
        comment_start_string="<#",
        trim_blocks=True,
        undefined=StrictUndefined,
    )
    jinja.filters |= {"text": _text, "code": _code, "math": as_latex, "label": outline.key}
    jinja.filters |= {"callout": callout, "grid": grid, "kind": lambda x: type(x).__name__}
    jinja.filters |= {"shares": outlines.column_shares, "width": outlines.figure_width}
    jinja.filters["number"] = lambda mark: f"{ord(mark):04X}"
    template = jinja.from_string(Path(__file__).with_name("manuscript.tex").read_text("utf-8"))
    text = template.render(outline=outline, stand_ins={})
    write_text(path, template.render(outline=outline, stand_ins=stand_ins(text)) + "\n")


def _text(text: str) -> str:
    """A citation is recognised whole, so no other text can become a command."""
    written = ""
    for part in re.split(f"({'|'.join(map(re.escape, _CITATIONS))})", text):
        if part in _CITATIONS:
            written += rf"\citep{{{_CITATIONS[part]}}}"
            continue
        for stretch, is_symbol in outlines.with_statistics(part):
            plain = re.sub(r"\S+", lambda word: escaped(word[0]), re.sub(r"\s+", " ", stretch))
            written += rf"\textit{{{plain}}}" if is_symbol else plain
    return written.replace(r"\_", r"\_\allowbreak{}")


def _code(line: str) -> str:
    """Not verbatim, which a line of the code itself could end."""
    return "~" * (len(line) - len(line.lstrip())) + escaped(line)
