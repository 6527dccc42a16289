"""`cogsmith fit`."""

import json
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from cogsmith.cli.shared import (
    Bounds,
    Columns,
    Data,
    MetricName,
    Scheduler,
    TaskName,
    bounds_map,
    column_map,
    number_map,
    show,
    use_cluster,
)
from cogsmith.errors import CogsmithError

if TYPE_CHECKING:
    from cogsmith.fits.analysis import Estimates


def fit(
    task: TaskName,
    models: Annotated[list[str], Argument(help="Built-in names or .py files.")],
    data: Data = None,
    split: Annotated[
        str | None, Option(help="prompt, validation or test; by default everyone.")
    ] = None,
    metric: Annotated[
        MetricName | None, Option(help="By default evidence; bic is quicker, and the paper's.")
    ] = None,
    starts: int = 20,
    seed: int = 0,
    columns: Columns = None,
    bounds: Bounds = None,
    fix: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="Holds a parameter at a value.")
    ] = None,
    population: Annotated[
        bool,
        Option(
            "--population",
            help="Samples a hierarchical model. The options down to --report imply it.",
        ),
    ] = False,
    covariate: Annotated[
        list[str] | None,
        Option(metavar="NAME[=REFERENCE]", help="A score or group on which parameters depend."),
    ] = None,
    formula: Annotated[
        list[str] | None,
        Option(metavar="'beta ~ a * b'", help="With no left side, it is for every parameter."),
    ] = None,
    by: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN[=REFERENCE]",
            help="Parameters for each session or condition. Several are crossed.",
        ),
    ] = None,
    mixture: Annotated[
        bool, Option("--mixture", help="Each person follows one of the models.")
    ] = False,
    draws: Annotated[
        int | None, Option(metavar="N", help="The least effective sample size; by default 400.")
    ] = None,
    shared: Annotated[
        list[str] | None, Option(metavar="NAME", help="A parameter with one value for everyone.")
    ] = None,
    hold_out: Annotated[
        list[str] | None, Option(help="people, blocks (every third), or blocks such as 3,6,9.")
    ] = None,
    gru: Annotated[bool, Option("--gru", help="Adds a small network as a reference.")] = False,
    sensitivity: Annotated[
        str | None,
        Option(metavar="COLUMN", help="Repeats the effects with no exclusion on this column."),
    ] = None,
    condition: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="The report's checks are split by it.")
    ] = None,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Writes a page with the whole analysis.")
    ] = None,
    export: Annotated[
        Path | None, Option(metavar="FOLDER", help="Writes tables by person and by trial.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print each participant's fit.")] = False,
    as_csv: Annotated[
        bool, Option("--csv", help="Print a row for each participant and model.")
    ] = False,
    scheduler: Scheduler = None,
) -> None:
    """Fit models to each participant or to their population, and compare them."""
    from cogsmith.api.fitting import Asked, fit_as_asked
    from cogsmith.console import say
    from cogsmith.fits.comparison import cautions
    from cogsmith.fits.people import FitSettings
    from cogsmith.fits.result import POPULATION_METRICS
    from cogsmith.fits.settings import AnalysisSettings

    if as_json and as_csv:
        raise CogsmithError("Give either --json or --csv.")
    use_cluster(scheduler)
    held = _items(hold_out) + (["people"] if metric == "new_person" else [])
    if wrong := [x for x in held if x not in ("people", "blocks") and not x.isdecimal()]:
        raise CogsmithError(
            f"--hold-out takes people, blocks or blocks' numbers, not {wrong[0]!r}."
        )
    analysis = {
        "covariates": covariate or [],
        "formulas": formula or [],
        "by": by,
        "mixture": mixture,
        **({} if draws is None else {"draws": draws}),
        "shared": _items(shared),
        "fixed": number_map(fix, "--fix"),
        "hold_out": held,
        "gru": gru,
        "sensitivity": sensitivity,
        "conditions": condition or [],
    }
    asked = Asked(
        FitSettings.parse({"starts": starts, "seed": seed}),
        AnalysisSettings.parse(analysis),
        population or draws is not None or metric in POPULATION_METRICS,
        data,
        split,
        column_map(columns),
        bounds_map(bounds),
        report,
        export,
        metric or "evidence",
    )
    found = fit_as_asked(task, models, asked)
    if len(models) > 1 and metric is None:
        found = _with_evidence(found, is_needed=not (as_json or as_csv))
    if as_json:
        _print_json(found)
    elif as_csv:
        _print_csv(found)
    else:
        _print_tables(found, metric, sensitivity)
    for one in found.fits:
        for caution in cautions(one):
            say(f"{one.model.name}: {caution}.")
    for one in found.wider:
        for note in one.notes:
            say(f"{one.model.name}, with no exclusion on {sensitivity}: {note}.")


def _with_evidence(found: "Estimates", is_needed: bool) -> "Estimates":
    from cogsmith.console import say
    from cogsmith.fits.comparison import with_evidence

    try:
        found = replace(found, fits=with_evidence(found.fits))
    except CogsmithError as error:
        if is_needed:
            raise
        say(str(error))
    if is_needed and not found.fits[0].has("evidence"):
        say(
            "These go by BIC: evidence needs four people or more, and models that call task.choose."
        )
    return found


def _items(texts: list[str] | None) -> list[str]:
    return [item for text in texts or [] for item in text.replace(",", " ").split()]


def _print_json(found: "Estimates") -> None:
    from cogsmith.fits.comparison import cautions

    samples = {"models": found.fits, "without_exclusion": found.wider}
    document = {
        name: [{**one.to_json(), "cautions": cautions(one)} for one in fits]
        for name, fits in samples.items()
        if fits
    }
    print(json.dumps(document, indent=1))


def _print_csv(found: "Estimates") -> None:
    from cogsmith.report.exports import participant_table
    from cogsmith.report.tables import as_csv

    sys.stdout.write(as_csv(participant_table(found.fits, found.known)))


def _print_tables(found: "Estimates", metric: MetricName | None, lifted: str | None) -> None:
    import textwrap

    from cogsmith.models.contract import in_words
    from cogsmith.report import population_tables

    kinds = dict.fromkeys(one.responses for one in found.fits)
    notes = []
    for responses in kinds:
        if len(kinds) > 1:
            show(f"Models that predict {in_words(responses)}:")
        alike = [one for one in found.fits if one.responses == responses]
        show(cells := population_tables.comparison_cells(alike, metric))
        notes += population_tables.column_notes(cells, responses)
    if len(kinds) > 1:
        notes.append("These are likelihoods of different responses: never compare across tables.")
    for note in dict.fromkeys(notes):
        show(textwrap.fill(note, 100, subsequent_indent="  "))
    for table in population_tables.estimate_tables(found.models, found.wider, lifted):
        show(f"\n{table.text().rstrip()}")
