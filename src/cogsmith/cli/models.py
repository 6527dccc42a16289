"""Commands on tasks and cognitive models."""

import sys
import textwrap
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

import cogsmith
from cogsmith.cli.shared import (
    Bounds,
    Columns,
    Data,
    TaskName,
    bounds_map,
    column_map,
    number_map,
    show,
)


def validate(
    task: Annotated[str, Argument(help="A task, a public dataset or a file of choice rates.")],
    data: Data = None,
    docs: Annotated[Path | None, Option(help="By default outputs/data_docs/TASK.")] = None,
) -> None:
    """Check the data, report every problem, and write Data Docs."""
    result = cogsmith.validate(
        task, data=data, docs=docs or Path("outputs", "data_docs", Path(task).stem)
    )
    show("\n  ".join([f"{result.summary}.", *result.notes]))
    if result.docs:
        show(f"All {result.n_expectations} expectations hold. Data Docs: {result.docs}")


def audit(
    task: TaskName,
    files: Annotated[list[Path], Argument(help="Files with a function in the paper's format.")],
    data: Data = None,
    columns: Columns = None,
    bounds: Bounds = None,
    seed: int = 0,
) -> None:
    """Test likelihood functions for leaks. Exits with 1 on a finding."""
    options: dict[str, Any] = {"data": data, "columns": column_map(columns), "seed": seed}
    options["bounds"] = bounds_map(bounds)
    if len(files) == 1:
        results = [cogsmith.audit(task, files[0], **options)]
        show(str(results[0]))
    else:
        results = cogsmith.audit(task, files, **options)
        for file, result in zip(files, results, strict=True):
            show(f"{file}\n{textwrap.indent(str(result), '  ')}")
        n_faulty = sum(bool(result.findings) for result in results)
        n_failed = sum(bool(result.error) for result in results)
        show(f"Of {len(files)} files, {n_faulty} have findings and {n_failed} were not audited.")
    raise typer.Exit(1 if any(result.findings or result.error for result in results) else 0)


def simulate(
    task: TaskName,
    model: Annotated[str, Argument(help="A built-in name or a .py file.")],
    parameter: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="Others are drawn within their bounds.")
    ] = None,
    data: Data = None,
    seed: int = 0,
) -> None:
    """Print simulated participants as CSV, on the task's own trials."""
    from cogsmith.report.tables import as_csv

    values = number_map(parameter, "--parameter")
    sys.stdout.write(
        as_csv(cogsmith.simulate(task, model, parameters=values, data=data, seed=seed))
    )


def recover(
    task: TaskName,
    models: Annotated[list[str], Argument(help="Built-in names or .py files.")],
    data: Data = None,
    participants: Annotated[int, Option(help="Simulated from each model.")] = 40,
    metric: Literal["bic", "aic", "evidence"] = "evidence",
    draw: Annotated[
        Literal["population", "uniform"],
        Option(help="Parameters come from the fitted population, or evenly from their bounds."),
    ] = "population",
    starts: int = 20,
    seed: int = 0,
    out: Annotated[Path | None, Option(help="By default outputs/recovery/TASK.")] = None,
) -> None:
    """Simulate from each model, and see if fitting finds its parameters and the model."""
    from cogsmith.report import figures
    from cogsmith.report.tables import as_csv
    from cogsmith.storage import write_text

    result = cogsmith.recover(
        task,
        *models,
        data=data,
        participants=participants,
        metric=metric,
        starts=starts,
        seed=seed,
        draw=draw,
    )
    out, confusion = (
        out or Path("outputs", "recovery", Path(task).stem),
        result.confusion.reset_index(),
    )
    write_text(out / "parameters.csv", as_csv(result.parameters))
    write_text(out / "confusion.csv", as_csv(confusion))
    title = f"Recovery on {participants} simulated participants a model ({draw} draws)"
    figures.save_figure(
        figures.recovery(result.parameters, result.confusion), title, out / "recovery", True
    )
    for part in (title, result.agreement(), "\nThe share that each column fits best", confusion):
        show(part)
    show(f"\nThe plots and tables are in {out}.")
