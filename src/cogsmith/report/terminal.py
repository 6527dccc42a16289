"""What the commands on models print, and the files that `fit` and `recover` are asked for."""

import json
import textwrap
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from cogsmith.checks.analysis import check
from cogsmith.checks.recovery import Recovery
from cogsmith.console import say
from cogsmith.errors import CogsmithError
from cogsmith.fits.arguments import Asked
from cogsmith.fits.comparison import cautions, with_evidence
from cogsmith.fits.plan import Plan
from cogsmith.fits.result import Fit, Fits
from cogsmith.models.contract import in_words
from cogsmith.report import population_tables
from cogsmith.report.exports import export, participant_table
from cogsmith.report.tables import as_csv, as_text
from cogsmith.storage import write_text
from cogsmith.tasks.given import ledger_of
from cogsmith.tasks.ledger import repeated_scorings

_HEADINGS = {
    "task's model": "The task's own and generic models",
    "classic model": "Classic models",
    "mechanism": "Mechanisms, which `fit` takes joined by +",
}


def conclude(fits: Fits, plan: Plan, asked: Asked, metric: str) -> None:
    """Says what the fits decided, records any look at the test split, and writes the files."""
    for fit in fits.models:
        for line in population_tables.statements(fit):
            say(f"  {fit.model.name}: {line}.")
    assert plan.source
    if ledger := ledger_of(plan.source, asked.task, asked.data):
        has_test = plan.layout.by_rate or "test" in ledger.frozen().values()
        if asked.split == "test" or (asked.split is None and has_test):
            by = f"fit to {'the test split' if asked.split else 'everyone'}"
            ledger.record_scoring(by, [fit.model for fit in fits.models])
    if asked.export:
        say(f"In {asked.export}: {', '.join(export(Path(asked.export), plan, fits))}.")
    if asked.report:
        from cogsmith.report.population_page import population_section, write_report

        section = population_section(plan, fits, check(plan, fits.models), metric)
        warnings = repeated_scorings(ledger.study) if ledger else []
        write_report(Path(asked.report), section, plan, asked.split, warnings)
        say(f"The report: {asked.report}")


def fit_output(fits: Fits, metric: str | None, form: str) -> Iterator[str]:
    """What `cogsmith fit` prints, as "tables", "csv" or "json". Cautions follow it."""
    lifted = fits[0].plan.settings.sensitivity
    if len(fits.models) > 1 and metric is None:
        fits = Fits(_with_any_evidence(fits, form == "tables"), fits.wider)
    if form == "json":
        samples = {"models": fits, "without_exclusion": fits.wider}
        document = {
            name: [{**fit.to_json(), "cautions": cautions(fit)} for fit in sample]
            for name, sample in samples.items()
            if sample
        }
        yield json.dumps(document, indent=1)
    elif form == "csv":
        yield as_csv(participant_table(fits, fits[0].plan.cohort.known)).removesuffix("\n")
    else:
        yield from _comparisons(fits, metric)
        for table in population_tables.estimate_tables(fits.models, fits.wider, lifted):
            yield f"\n{table.text().rstrip()}"
    for fit in fits:
        for caution in cautions(fit):
            say(f"{fit.model.name}: {caution}.")
    for fit in fits.wider:
        for note in fit.notes:
            say(f"{fit.model.name}, with no exclusion on {lifted}: {note}.")


def _with_any_evidence(fits: Fits, is_needed: bool) -> list[Fit]:
    try:
        found = with_evidence(fits)
    except CogsmithError as error:
        if is_needed:
            raise
        say(str(error))
        return fits
    if is_needed and not found[0].has("evidence"):
        say(
            "These go by BIC: evidence needs four people or more, and models that call task.choose."
        )
    return found


def _comparisons(fits: Fits, metric: str | None) -> Iterator[str]:
    kinds = dict.fromkeys(fit.responses for fit in fits)
    notes = []
    for responses in kinds:
        if len(kinds) > 1:
            yield f"Models that predict {in_words(responses)}:"
        alike = [fit for fit in fits if fit.responses == responses]
        yield as_text(cells := population_tables.comparison_cells(alike, metric))
        notes += population_tables.column_notes(cells, responses)
    if len(kinds) > 1:
        notes.append("These are likelihoods of different responses: never compare across tables.")
    for note in dict.fromkeys(notes):
        yield textwrap.fill(note, 100, subsequent_indent="  ")


def save_recovery(recovery: Recovery, title: str, folder: Path) -> list[str | pd.DataFrame]:
    """Returns what `cogsmith recover` prints."""
    from cogsmith.report import figures

    confusion = recovery.confusion.reset_index()
    write_text(folder / "parameters.csv", as_csv(recovery.parameters))
    write_text(folder / "confusion.csv", as_csv(confusion))
    drawn = figures.recovery(recovery.parameters, recovery.confusion)
    figures.save_figure(drawn, title, folder / "recovery", simulated=True)
    where = f"\nThe plots and tables are in {folder}."
    return [title, recovery.agreement(), "\nThe share that each column fits best", confusion, where]


def model_text(table: pd.DataFrame, as_code: bool) -> str:
    """What `cogsmith models` prints: a list, or one model's code."""
    if as_code:
        [row] = table.to_dict("records")
        about = row["equation"].splitlines() + [f"Source: {row['source']}."] * bool(row["source"])
        comments = [f"# {line}" for text in about for line in textwrap.wrap(text, 98)]
        return "\n".join([*comments, row["code"].rstrip()])
    lines = []
    for kind, rows in table.groupby("type", sort=False):
        lines.append(f"{_HEADINGS[kind]}:")
        for row in rows.to_dict("records"):
            origin = "; ".join(filter(None, [row["family"], row["source"]]))
            lines.append(f"  {row['name']}({row['parameters']})" + f"  [{origin}]" * bool(origin))
            for equation in row["equation"].splitlines():
                lines += textwrap.wrap(
                    equation, 100, initial_indent=" " * 6, subsequent_indent=" " * 8
                )
        lines.append("")
    return "\n".join(lines)
