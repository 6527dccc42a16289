"""A table with its title and notes, as text and as CSV."""

import textwrap
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from cogsmith.storage import write_text


@dataclass(frozen=True)
class Table:
    name: str  # of its files
    title: str
    cells: pd.DataFrame
    notes: tuple[str, ...] = ()

    def text(self) -> str:
        notes = [textwrap.fill(note, 100, subsequent_indent="  ") for note in self.notes if note]
        return "\n".join([self.title, as_text(self.cells), *notes]) + "\n"

    def save(self, folder: Path, **labels: str) -> None:
        """A CSV has no room for a title, so `labels` go in as columns."""
        write_text(folder / f"{self.name}.txt", self.text())
        write_text(folder / f"{self.name}.csv", as_csv(self.cells.assign(**labels)))


def as_text(cells: pd.DataFrame) -> str:
    """Words to the left and numbers to the right."""
    columns = []
    for name, column in cells.items():
        texts = [str(name), *map(_format, column)]
        width = max(map(len, texts))
        words = any(isinstance(x, str) and x[:1].isalpha() and x != "n/a" for x in column)
        columns.append([text.ljust(width) if words else text.rjust(width) for text in texts])
    header, *rows = ("  ".join(row).rstrip() for row in zip(*columns, strict=True))
    return "\n".join([header, "-" * max(map(len, [header, *rows])), *rows])


def _format(value: object) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, float):
        return "<0.001" if 0 < value < 0.0005 else f"{value:.{2 if abs(value) >= 1 else 3}f}"
    return str(value)


def as_csv(cells: pd.DataFrame) -> str:
    """A spreadsheet would run text that starts like a formula, so such text gets an apostrophe."""

    def inert(value: object) -> object:
        risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{value}" if risky and pd.isna(pd.to_numeric(value, errors="coerce")) else value

    return str(cells.map(inert).rename(columns=inert).to_csv(index=False))
