"""A table with its title and notes, as text, CSV and LaTeX."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from tabulate import tabulate

from cogsmith.console import printable
from cogsmith.report.latex_text import escaped
from cogsmith.storage import write_text

_WORD = re.compile(r"(?!\d+e[-+]?\d)\d*[^\W\d_]")  # `7d` is a name, and `1e-5` is not
_CHANCES = ("p", "p_holm", "p without run", "exceedance", "protected_exceedance", "PXP")


@dataclass(frozen=True)
class Table:
    name: str  # of its files
    title: str
    cells: pd.DataFrame
    notes: tuple[str, ...] = ()
    headline: bool = False  # printed when the pipeline ends
    data: pd.DataFrame | None = None  # for its CSV, where the cells are worded for reading

    def text(self) -> str:
        notes = [textwrap.fill(note, 100, subsequent_indent="  ") for note in self.notes if note]
        return "\n".join([self.title, as_text(self.cells), *notes]) + "\n"

    def save(self, folder: Path, **labels: str) -> None:
        """A CSV has no room for a title, so `labels` go in as columns."""
        write_text(folder / f"{self.name}.txt", self.text())
        data = self.cells if self.data is None else self.data
        write_text(folder / f"{self.name}.csv", as_csv(data.assign(**labels)))
        write_text(folder / f"{self.name}.tex", self.latex())

    def latex(self) -> str:
        """It needs the booktabs package."""
        header, *rows = (" & ".join(map(escaped, row)) + r" \\" for row in grid(self.cells))
        sides = "".join("l" if has_words(column) else "r" for _, column in self.cells.items())
        lines = [r"\begin{table}", r"\centering", rf"\caption{{{escaped(self.title)}}}"]
        lines += [rf"\begin{{tabular}}{{{sides}}}", r"\toprule", header, r"\midrule", *rows]
        lines += [r"\bottomrule", r"\end{tabular}"]
        lines += [rf"\par{{\footnotesize {escaped(note)}}}" for note in self.notes if note]
        return "\n".join([*lines, r"\end{table}", ""])


def grid(cells: pd.DataFrame) -> list[list[str]]:
    """The header and the rows, as they are shown."""
    columns = [_texts(name, column) for name, column in cells.items()]
    return list(map(list, zip(*columns, strict=True))) or [[]]


def has_words(column: pd.Series) -> bool:
    return any(isinstance(x, str) and _WORD.match(x) and x != "n/a" for x in column)


def as_text(cells: pd.DataFrame) -> str:
    """Words to the left and numbers to the right."""
    if not len(cells.columns):
        return "(no rows)"
    sides = ["left" if has_words(column) else "right" for _, column in cells.items()]
    text = tabulate(
        grid(cells),
        tablefmt="plain",
        colalign=sides,
        disable_numparse=True,
        preserve_whitespace=True,
    )
    header, *rows = text.split("\n")
    return "\n".join([header, "-" * max(map(len, [header, *rows])), *rows])


def _texts(name: object, column: pd.Series) -> list[str]:
    return [str(name), *(_format(value, name in _CHANCES) for value in column)]


def _format(value: object, is_chance: bool) -> str:
    if pd.isna(value):
        return ""
    if not isinstance(value, float):
        return str(value)
    if is_chance and value < 0.001:
        return "<0.001"
    if not is_chance and abs(value) < 0.001:  # an error or an estimate keeps its size and its sign
        return f"{value + 0.0:.2g}"
    return f"{value:.{2 if abs(value) >= 1 else 3}f}"


def as_csv(cells: pd.DataFrame) -> str:
    """A spreadsheet would run text that starts like a formula, so such text gets an apostrophe.
    A terminal would obey control characters."""

    def inert(value: object) -> object:
        if not isinstance(value, str):
            return value
        text = printable(value)
        risky = text.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{text}" if risky and pd.isna(pd.to_numeric(text, errors="coerce")) else text

    return str(cells.map(inert).rename(columns=inert).to_csv(index=False))
