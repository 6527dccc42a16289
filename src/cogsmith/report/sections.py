"""A part of the report: its findings, tables, figures and code, and how they are saved."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from cogsmith.report.equations import Line
from cogsmith.report.figures import save_figure
from cogsmith.report.tables import Table, grid, has_words
from cogsmith.storage import write_record, write_text


@dataclass(frozen=True)
class Picture:
    name: str  # of its files
    title: str
    figure: Figure
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Code:
    name: str
    title: str
    source: str


@dataclass(frozen=True)
class Prose:
    name: str
    title: str
    lines: Sequence[str]


@dataclass(frozen=True)
class Equations:
    name: str
    title: str
    about: str
    lines: Sequence[Line]


Item = Table | Picture | Code | Prose | Equations | str  # text is a heading


@dataclass(frozen=True)
class Section:
    title: str
    recipe: str  # the model size, budget and LLM behind it
    findings: Sequence[str]  # these open the page, so together they cover the whole section
    items: Sequence[Item]
    details: Sequence[str] = ()  # further findings, shown in the section
    # A page or a manuscript of this section alone begins with these sentences, and this picture.
    opening: Sequence[str] = ()
    picture: Picture | None = None

    def save(self, folder: Path, profile: str | None, simulated: bool) -> None:
        """Every table and figure says what produced it, and whether its data is simulated."""
        mark = " [simulated data]" if simulated else ""
        recipe = f"Profile {profile}. {self.recipe}" if profile else self.recipe
        labels = {"profile": profile} if profile else {}
        labels["data"] = "simulated" if simulated else "human"
        listed, summary = list[dict[str, Any]](), []
        for item in [*filter(None, [self.picture]), *self.items]:
            if isinstance(item, str):
                listed.append({"kind": "heading", "title": item})
                continue
            entry: dict[str, Any] = {"name": item.name, "title": item.title + mark}
            if isinstance(item, Table):
                table = replace(item, title=entry["title"], notes=(recipe, *item.notes))
                table.save(folder, **labels)
                summary += [table.text()] * item.headline
                words = [has_words(column) for _, column in item.cells.items()]
                notes = [note for note in item.notes if note]
                quoted = ["published" in str(name) for name in item.cells]
                entry |= {
                    "rows": grid(item.cells),
                    "words": words,
                    "quoted": quoted,
                    "notes": notes,
                }
            elif isinstance(item, Picture):
                entry["notes"] = [*item.notes, *[recipe] * (not self.opening)]
                caption = " ".join([f"{entry['title']}.", *item.notes, recipe])
                save_figure(item.figure, caption, folder / item.name, simulated)
            elif isinstance(item, Prose):
                entry["lines"] = item.lines
            elif isinstance(item, Equations):
                entry |= {"about": item.about, "lines": item.lines}
            else:
                write_text(folder / f"{item.name}.py", item.source)
                entry["source"] = item.source
            listed.append({"kind": type(item).__name__.lower(), **entry})
        write_text(folder / "summary.txt", "\n".join(summary))
        record: dict[str, Any] = {
            "title": self.title,
            "recipe": recipe,
            "findings": self.findings,
            "items": listed,
            "details": self.details,
        }
        if self.opening:
            record |= {"opening": self.opening, "picture": listed.pop(0) if self.picture else None}
        write_record(folder / "section.json", record)
