"""A report's items in the order of a manuscript, which is the same in Word and in LaTeX."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cogsmith.report.figures import save_drawing
from cogsmith.report.references import Reference, cited_in
from cogsmith.report.sections import Code, Equations, Picture, Prose, Section
from cogsmith.report.tables import Table, grid, has_words
from cogsmith.storage import write_text

# The headings of a report that do not go under Results.
SAMPLE, MODELS, METHODS = "Sample and exclusions", "Models", "Methods"
READING, CODE, REFERENCES = "How the data were read", "The models' code", "References"
_IN_METHOD = {SAMPLE: "Participants", MODELS: "Models", METHODS: "Analysis"}
_STATISTIC = r"(?<![^\s(])(?:[ptrdn](?= ?[=<]|\(\d)|^(?:[ptrM]|SD|SE)$|(?<=Corrected )p$)"
_WIDEST_FIGURE = 9.0  # inches; on a page, the letters of a wider one would be too small
_FONT_SIZES = ((88, 10), (100, 9), (115, 8))  # the characters in a table's line, and its points

Content = Table | Picture | Code | Prose | Equations


@dataclass(frozen=True)
class Part:
    level: int
    heading: str
    items: Sequence[Content] = ()

    @property
    def shown(self) -> list[Table | Picture]:
        """What its text refers to."""
        return [item for item in self.items if isinstance(item, Table | Picture)]


@dataclass(frozen=True)
class Outline:
    title: str
    cautions: Sequence[str]
    parts: Sequence[Part]
    references: Sequence[Reference]
    appendix: Sequence[Part]
    folder: Path  # of its figures and its BibTeX

    def label(self, item: Table | Picture) -> str:
        """Such as "Table 2"."""
        alike = [x for part in self.parts for x in part.shown if type(x) is type(item)]
        number = [x is item for x in alike].index(True) + 1
        return f"{'Table' if isinstance(item, Table) else 'Figure'} {number}"

    def key(self, item: Table | Picture) -> str:
        """For a file's name, and for LaTeX to refer to."""
        return self.label(item).lower().replace(" ", "-")

    def drawing(self, picture: Picture, ending: str) -> Path:
        return self.folder / f"{self.key(picture)}.{ending}"


def outline_of(
    section: Section, path: Path, cautions: Sequence[str], provenance: Mapping[str, str]
) -> Outline:
    under: dict[str, list[Content]] = {}
    for item in section.items:
        if isinstance(item, str):
            own = under[item] = []
        else:
            own.append(item)
    opening: list[Content] = [
        Prose("finding", "", [" ".join(section.opening)]),
        *filter(None, [section.picture]),
    ]
    method = [Part(2, name, under.pop(heading)) for heading, name in _IN_METHOD.items()]
    appendix = [Part(2, heading, under.pop(heading)) for heading in (READING, CODE)]
    facts = Prose("provenance", "", [f"{name}: {text}." for name, text in provenance.items()])
    del under[REFERENCES]
    results = [Part(2, heading, items) for heading, items in under.items()]
    # LaTeX takes few marks in a file's name, and a user's own references must not be replaced.
    folder = path.with_name(re.sub(r"[^A-Za-z0-9]+", "-", f"{path.stem} files").lstrip("-"))
    return Outline(
        section.title,
        cautions,
        [Part(1, "Summary", opening), Part(1, "Method"), *method, Part(1, "Results"), *results],
        cited_in(line for x in section.items if isinstance(x, Prose) for line in x.lines),
        [Part(1, "Appendix"), *appendix, Part(2, "Provenance", [facts])],
        folder,
    )


def save_files(outline: Outline, endings: Sequence[str], simulated: bool) -> None:
    write_text(outline.folder / "references.bib", "\n".join(x.bibtex() for x in outline.references))
    for picture in (x for part in outline.parts for x in part.shown if isinstance(x, Picture)):
        picture.figure.set_figwidth(min(picture.figure.get_figwidth(), _WIDEST_FIGURE))
        save_drawing(picture.figure, [outline.drawing(picture, x) for x in endings], simulated)


def figure_width(picture: Picture) -> float:
    """In inches, on a page with 6.5 by 9 of them for it and its caption."""
    width, height = picture.figure.get_size_inches()
    return float(min(6.35, 0.85 * width, 7.5 * width / height))


def with_statistics(text: str) -> list[tuple[str, bool]]:
    """Its stretches, and whether each is a statistical symbol, which is set in italics."""
    parts = re.split(f"({_STATISTIC})", text)
    return [(part, bool(place % 2)) for place, part in enumerate(parts) if part]


def column_shares(table: Table) -> tuple[list[float], list[bool], int]:
    """Of the page's width; whether each column has words; and the size of font that fits."""
    header, *rows = grid(table.cells)
    words = [has_words(column) for _, column in table.cells.items()]
    widths = []
    for name, has_text, *cells in zip(header, words, *rows, strict=True):
        longest = max(map(len, cells))
        unbroken = max(len(x) for text in [name, *cells] for x in text.split() or [""])
        widths.append(2.5 + min(30, max(unbroken, min(longest, 22) if has_text else longest)))
    size = next((points for length, points in _FONT_SIZES if sum(widths) <= length), 7)
    return list(np.divide(widths, sum(widths))), words, size
