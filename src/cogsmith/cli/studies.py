"""Commands on a study folder."""

import atexit
import gc
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import cogsmith
from cogsmith.cli.shared import Encoding, Profile, Scheduler, show, use_cluster


def run(profile: Profile = None, scheduler: Scheduler = None) -> None:
    """Fetch the data, run the pipeline and print the results."""
    from cogsmith.study.run import run_pipeline

    use_cluster(scheduler)
    run_pipeline(profile)


def sweep(
    profile: Profile = None,
    tune: Annotated[bool, Option("--tune", help="Run the TPE study, not the tables.")] = False,
    scheduler: Scheduler = None,
) -> None:
    """Pretrain and probe over a grid of settings: Tables A3 and A4."""
    use_cluster(scheduler)
    show(cogsmith.sweep(profile, tune))


def init(
    folder: Path,
    source: Annotated[
        Path | None, Option("--from", help="Trials, a folder of them, or the paper's config.yaml.")
    ] = None,
    profile: Annotated[str, Option(help="quick, standard, controls or paper.")] = "quick",
    simulated: Annotated[bool, Option("--simulated", help="Fill it with simulated data.")] = False,
    encoding: Encoding = "utf-8-sig",
    header: Annotated[
        str | None, Option(help="The header's row or, if there is none, names such as choice,rt.")
    ] = None,
    skip_row: Annotated[list[int] | None, Option(help="A row that is no trial.")] = None,
    table: Annotated[str | None, Option(help="The sheet, variable or zipped files.")] = None,
) -> None:
    """Make a study folder with the same pipeline."""
    names = [name.strip() for name in header.split(",")] if header else None
    cogsmith.init_study(
        folder,
        profile,
        simulated=simulated,
        source=source,
        encoding=encoding,
        header=int(header) if header and header.isdecimal() else names,
        skip_rows=skip_row or (),
        table=table,
    )
    show(f"Made {folder}. In it, run `cogsmith run` or `dvc repro`.")


def upgrade(folder: Annotated[Path, Argument(help="The study.")] = Path()) -> None:
    """Migrate a study from an earlier release, and say what will rerun."""
    show(str(cogsmith.upgrade(folder)))


def ui(port: int = 5000) -> None:
    """Serve this study's MLflow runs on 127.0.0.1."""
    from cogsmith.study.ui import serve_ui

    serve_ui(port)


def fetch(
    folder: Annotated[Path, Option(help="Where the files go.")] = Path("data"),
    example: Annotated[
        str | None, Option(metavar="NAME", help="Only this study of examples/.")
    ] = None,
) -> None:
    """Download and verify the human data, from COGSMITH_DATA_MIRROR if that is set."""
    show(f"Added {len(cogsmith.fetch_data(folder, example))} files to {folder}.")


def audit(
    revision: Annotated[str | None, Argument(help="A git revision to compare data/ with.")] = None,
    runs: Annotated[bool, Option("--runs", help="List every run, not only their number.")] = False,
) -> None:
    """Show each dataset, what has changed, and which runs used which version."""
    found = cogsmith.audit_data(revision)
    show(found.datasets)
    if revision:
        show(
            f"\nSince {revision}:"
            if len(found.files)
            else f"\nNo file has changed since {revision}."
        )
        for table in (found.files, found.contents):
            if len(table):
                show(table)
    show("\nMLflow runs:" if len(found.runs) else "\nNo MLflow run has used the data.")
    if len(found.runs):
        versions = found.runs.groupby(["dataset", "version", "current"], as_index=False)["run"]
        show(found.runs if runs else versions.agg(runs="size", latest="first"))
    for note in found.notes:
        show(f"\n{note}")


def stage(name: str, arguments: Annotated[list[str] | None, Argument()] = None) -> None:
    """One stage of dvc.yaml."""
    from cogsmith.study.stages.run import run_stage

    # Collecting among the libraries' objects, as they load and at exit, takes a second or more.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    run_stage(name, arguments or [])
