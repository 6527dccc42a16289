"""The command line. Each command parses its options, calls one function and shows the result.
Libraries load only then, so that `--help` answers at once."""

import atexit
import gc
import json
import os
import re
import sys
import textwrap
import warnings
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Exit, Option

import cogsmith
from cogsmith.errors import AwaitingReplies, CogsmithError, CogsmithWarning, MissingData
from cogsmith.fits.scores import METRICS

_WAITING = 3  # the exit status while replies are awaited in files
_PLAIN: dict[str, Any] = {"rich_markup_mode": None, "no_args_is_help": True}
app = typer.Typer(
    help="Builds models of human behaviour with language models.",
    add_completion=False,
    pretty_exceptions_enable=False,
    **_PLAIN,
)
data_app = typer.Typer(help="The human datasets.", **_PLAIN)
app.add_typer(data_app, name="data")
llm_app = typer.Typer(help="Language models.", **_PLAIN)
app.add_typer(llm_app, name="llm")


TaskName = Annotated[str, Argument(help="A built-in task or a task file.")]
Data = Annotated[str | None, Option(help="A file or glob to use in place of the task's data.")]
Encoding = Annotated[str, Option(help="The text encoding of the file.")]
Profile = Annotated[str | None, Option(help="quick, standard, controls or paper.")]
Scheduler = Annotated[
    str | None, Option(envvar="COGSMITH_SCHEDULER", help="A Dask scheduler's address.")
]
Changes = Annotated[
    list[str] | None,
    Option("--set", "-S", metavar="SECTION.NAME=VALUE", help="Changes a setting of params.yaml."),
]
Columns = Annotated[
    list[str] | None,
    Option("--map", metavar="ARGUMENT=COLUMN", help="For a function in the paper's format."),
]
Bounds = Annotated[
    list[str] | None,
    Option("--bounds", metavar="NAME=LOW,HIGH", help="A parameter's, in place of the model's own."),
]
Fixed = Annotated[
    list[str] | None, Option(metavar="NAME=VALUE", help="Holds a parameter at a value.")
]
Models = Annotated[list[str], Argument(help="Built-in names or .py files.")]
LLMName = Annotated[
    str | None,
    Option(help="A Hugging Face name, a folder, an endpoint's model, or none."),
]
BaseUrl = Annotated[str | None, Option(help="An OpenAI-compatible endpoint.")]
Files = Annotated[
    bool, Option("--files", help="Write the prompts to files, for a chat window or an assistant.")
]
Library = Annotated[
    bool,
    Option("--library", help="With no --llm, the default LLM goes on from the library's models."),
]
Variant = Annotated[str, Option(help="ecological or uniform, perhaps with _ablated.")]
TaskOrRates = Annotated[str, Argument(help="A task, or a dataset or file of choice rates.")]


def _show_version(asked: bool) -> None:
    if asked:
        print(f"cogsmith {cogsmith.__version__}")
        raise Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


@app.command()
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


@app.command()
def run(profile: Profile = None, scheduler: Scheduler = None) -> None:
    """Fetch the data, run the pipeline and print the results."""
    from cogsmith.study.run import run_pipeline

    use_cluster(scheduler)
    run_pipeline(profile)


@app.command()
def sweep(
    profile: Profile = None,
    tune: Annotated[bool, Option("--tune", help="Run the TPE study, not the tables.")] = False,
    scheduler: Scheduler = None,
) -> None:
    """Pretrain and probe over a grid of settings: Tables A3 and A4."""
    use_cluster(scheduler)
    show(cogsmith.sweep(profile, tune))


@app.command()
def ui(port: int = 5000) -> None:
    """Serve this study's MLflow runs on 127.0.0.1."""
    from cogsmith.study.ui import serve_ui

    serve_ui(port)


@app.command()
def upgrade(folder: Annotated[Path, Argument(help="The study.")] = Path()) -> None:
    """Migrate a study from an earlier release, and say what will rerun."""
    show(str(cogsmith.upgrade(folder)))


@app.command()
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


@app.command()
def fit(
    task: TaskName,
    models: Models,
    data: Data = None,
    split: Annotated[
        str | None, Option(help="prompt, validation or test; by default everyone.")
    ] = None,
    metric: Annotated[
        str | None,
        Option(
            metavar="|".join(METRICS), help="By default evidence; bic is quicker, and the paper's."
        ),
    ] = None,
    starts: int = 20,
    seed: int = 0,
    columns: Columns = None,
    bounds: Bounds = None,
    fix: Fixed = None,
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
        Option(
            metavar="'beta ~ a * b'",
            help="With no left side, it is for every parameter. It may have a trial's own measure.",
        ),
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
        list[str] | None,
        Option(metavar="COLUMN", help="The report's checks are split by it. 'a * b' crosses two."),
    ] = None,
    report: Annotated[
        Path | None,
        Option(metavar="FILE", help="The whole analysis: a page (.html), or .docx or .tex."),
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
    from cogsmith.report.terminal import fit_output

    if as_json and as_csv:
        raise CogsmithError("Give either --json or --csv.")
    use_cluster(scheduler)
    held = _items(hold_out)
    if wrong := [x for x in held if x not in ("people", "blocks") and not x.isdecimal()]:
        raise CogsmithError(
            f"--hold-out takes people, blocks or blocks' numbers, not {wrong[0]!r}."
        )
    fits = cogsmith.fit(
        task,
        *models,
        data=data,
        split=split,
        starts=starts,
        seed=seed,
        columns=column_map(columns),
        bounds=bounds_map(bounds),
        population=population,
        covariates=covariate or (),
        formulas=formula or (),
        by=by,
        mixture=mixture,
        draws=draws,
        shared=_items(shared),
        fixed=number_map(fix, "--fix"),
        hold_out=held,
        gru=gru,
        sensitivity=sensitivity,
        conditions=condition or (),
        report=report,
        export=export,
        metric=metric,
    )
    for text in fit_output(fits, metric, "json" if as_json else "csv" if as_csv else "tables"):
        show(text)


@app.command()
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
    raise Exit(1 if any(result.findings or result.error for result in results) else 0)


@app.command()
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


@app.command()
def recover(
    task: TaskName,
    models: Models,
    data: Data = None,
    participants: Annotated[int, Option(help="Simulated from each model.")] = 40,
    metric: Annotated[str, Option(metavar="|".join(METRICS))] = "evidence",
    draw: Annotated[
        Literal["population", "uniform"],
        Option(help="Parameters come from the fitted population, or evenly from their bounds."),
    ] = "population",
    starts: int = 20,
    seed: int = 0,
    out: Annotated[Path | None, Option(help="By default outputs/recovery/TASK.")] = None,
) -> None:
    """Simulate from each model, and see if fitting finds its parameters and the model."""
    from cogsmith.report.terminal import save_recovery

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
    out = out or Path("outputs", "recovery", Path(task).stem)
    title = f"Recovery on {participants} simulated participants a model ({draw} draws)"
    for part in save_recovery(result, title, out):
        show(part)


@app.command()
def plan(
    task: TaskName,
    models: Models,
    people: Annotated[
        list[str] | None, Option(metavar="20,40", help="In each group; by default 20 to 160.")
    ] = None,
    trials: Annotated[
        list[str] | None, Option(metavar="100,200", help="By default the schedule's, or 100.")
    ] = None,
    effect: Annotated[
        list[str] | None,
        Option(metavar="NAME=SIZE", help="Cohen's d or, for a covariate, a correlation."),
    ] = None,
    design: Annotated[
        Literal["between", "within", "covariate"],
        Option(help="The effect is between two groups, within people, or of a covariate."),
    ] = "between",
    retest: Annotated[
        float, Option(help="Within people, how their true values correlate across conditions.")
    ] = 0.5,
    parameter: Annotated[
        list[str] | None, Option(metavar="NAME=MEAN,SD", help="In the population.")
    ] = None,
    pilot: Annotated[
        str | None, Option(metavar="FILE", help="Data to fit the other parameters to.")
    ] = None,
    alpha: Annotated[float, Option(help="Of the two-sided test.")] = 0.05,
    power: Annotated[float, Option(help="That is wanted.")] = 0.8,
    schedule: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="A trial list. The best of several is chosen."),
    ] = None,
    block_length: Annotated[int | None, Option(help="Trials after which models restart.")] = None,
    vary: Annotated[
        list[str] | None,
        Option(metavar="COLUMN=LOW,HIGH", help="A range to choose from, or one value."),
    ] = None,
    phases: Annotated[int, Option(help="Stretches of trials that each get their own values.")] = 1,
    pin: Annotated[
        str | None, Option(metavar="NAME", help="Chooses the schedule that measures it best.")
    ] = None,
    tries: Annotated[int, Option(help="Schedules to try within the ranges.")] = 40,
    bounds: Bounds = None,
    fix: Fixed = None,
    simulations: Annotated[int, Option(help="People simulated from each model.")] = 2048,
    seed: int = 0,
    out: Annotated[Path | None, Option(help="By default outputs/plans/TASK.")] = None,
    as_csv: Annotated[bool, Option("--csv", help="Print a row for each size of study.")] = False,
    scheduler: Scheduler = None,
) -> None:
    """Find the power, recovery and best schedule of a study that has not been run."""
    from cogsmith.console import say
    from cogsmith.report import tables

    use_cluster(scheduler)
    out = out or Path("outputs", "plans", Path(task).stem)
    sizes: dict[str, Any] = {"people": _items(people), "trials": _items(trials)}
    found = cogsmith.plan(
        task,
        *models,
        **{name: counts for name, counts in sizes.items() if counts},
        effect=number_map(effect, "--effect"),
        design=design,
        retest=retest,
        parameters=numbers_map(parameter, "NAME=MEAN,SD, as in beta=5,2"),
        pilot=pilot,
        alpha=alpha,
        power=power,
        schedules=schedule or (),
        block_length=block_length,
        vary=numbers_map(vary, "COLUMN=LOW,HIGH, as in p_left=0.1,0.9"),
        phases=phases,
        pin=pin,
        tries=tries,
        bounds=bounds_map(bounds),
        fixed=number_map(fix, "--fix"),
        simulations=simulations,
        seed=seed,
        out=out,
    )
    say(f"The plot and the tables are in {out}.")
    show(tables.as_csv(found.table).removesuffix("\n") if as_csv else str(found))


@app.command()
def models(
    task: TaskOrRates,
    name: Annotated[str | None, Argument(help="Prints this one's code.")] = None,
    data: Data = None,
) -> None:
    """List the standard models and mechanisms that suit a task."""
    from cogsmith.report.terminal import model_text

    table = cogsmith.list_models(task, *filter(None, [name]), data=data)
    show(model_text(table, as_code=bool(name)))


@app.command()
def discover(
    task: TaskOrRates,
    llm: LLMName = None,
    library: Library = False,
    base_url: BaseUrl = None,
    files: Files = False,
    replay: Annotated[Path | None, Option(help="A finished search to replay, with no LLM.")] = None,
    out: Annotated[
        Path | None, Option(help="By default searches/TASK-library; with an LLM, TASK-both.")
    ] = None,
    test: Annotated[bool, Option("--test", help="Then score the test split. Do it once.")] = False,
    data: Data = None,
    checkpoint: Annotated[
        Path | None, Option(help="For rates: its probe is the reference.")
    ] = None,
    scheduler: Scheduler = None,
    changes: Changes = None,
) -> None:
    """Search with the library, the grammar and any LLM named. Sections: llm, search, fitting."""
    from cogsmith.console import say
    from cogsmith.fits.comparison import cautions
    from cogsmith.report.search_tables import explanation_tables, ideas_tables, outcome
    from cogsmith.search.settings import proposers

    use_cluster(scheduler)
    given = sections(changes, "llm", "search", "fitting")
    given["search"] |= {"library": True} if library else {}
    given["llm"] |= chosen_llm(llm, base_url, files)
    if str(given["llm"].get("model", "")).lower() == "none":
        given["llm"].setdefault("backend", "none")
    given["llm"] |= {"backend": "replay", "model": str(replay)} if replay else {}
    settings, llm_settings = proposers(given["llm"] or None, given["search"])
    endings = {"replay": "-replay", "none": "-library"}
    ending = endings.get(llm_settings.backend, "-both" if settings.library else "")
    out = out or Path("searches", Path(task).stem + ending)
    search = cogsmith.discover(
        task,
        out,
        data=data,
        llm=given["llm"] or None,
        search=given["search"],
        fitting=given["fitting"],
        checkpoint=checkpoint,
    )
    if not search.winner:
        why = next((x for x in search.notes if "wrote no valid" in x), None)
        why = why or f"{search.label} wrote no valid new model."
        raise CogsmithError(f"{why} Its replies are in {out}.")
    show(f"{search.winner.model.source}\n{outcome(search)}\nSaved in {out}.")
    tables = explanation_tables(search.explanation, search.settings.metric)
    for table in [*tables, *ideas_tables(search)]:
        show(f"\n{table.text().rstrip()}")
    for caution in cautions(search.winner, constants_are_charged=bool(search.explanation)):
        say(f"The winner: {caution}.")
    if test:
        show("\nOn the test split:")
        show(cogsmith.score_on_test(task, out, data=data, checkpoint=checkpoint))


@app.command()
def pretrain(
    out: Annotated[Path, Argument(help="The .safetensors file to write.")],
    variant: Variant = "ecological",
    profile: Annotated[str, Option(help="Whose recipe to start from.")] = "quick",
    changes: Changes = None,
) -> None:
    """Pretrain Arithmetic-GPT. Sections: equations, network, training."""
    given = sections(changes, "equations", "network", "training")
    show(cogsmith.pretrain(out, variant=variant, profile=profile, **given))


@app.command()
def trace(
    folder: Annotated[Path, Argument(help="For the checkpoints, the measures and the report.")],
    size: Annotated[
        str, Option(help="laptop; or on a GPU, the 10M network: paper, or paper-quick.")
    ] = "laptop",
    variant: Variant = "ecological",
    dataset: Annotated[
        list[str] | None, Option(help="Choice rates to probe; by default choices13k.")
    ] = None,
    minutes: Annotated[float, Option(min=0, help="When to pause; run it again to go on.")] = 9,
    changes: Changes = None,
) -> None:
    """Follow one network over its training, in pieces. On a GPU, check it against the CPU first."""
    from cogsmith.papers.arithmetic_gpt import trace as tracing

    given = sections(changes, "equations", "network", "training")
    recipe = tracing.make_recipe(size, variant, tuple(dataset or ["choices13k"]), given)
    show(tracing.trace(folder, recipe, minutes))


@app.command()
def probe(
    checkpoint: Path,
    dataset: Annotated[str, Argument(help="A built-in dataset or a file of choice problems.")],
    layer: Annotated[
        list[int] | None, Option(help="Layers for a second probe to read together.")
    ] = None,
    pairs: Annotated[
        bool, Option("--pairs", help="A second probe that also reads each pair of outcomes.")
    ] = False,
    mirrored: Annotated[
        bool, Option("--mirrored", help="It reads only what changes if the options are swapped.")
    ] = False,
    penalty: Annotated[str, Option(help="ridge or lasso.")] = "ridge",
    folds: int = 10,
    seed: int = 0,
    encoding: Encoding = "utf-8-sig",
) -> None:
    """Score a checkpoint's embeddings on choice rates, cross-validated."""
    show(
        cogsmith.probe(
            checkpoint,
            dataset,
            layers=layer or (),
            pairs=pairs,
            mirrored=mirrored,
            penalty=penalty,
            folds=folds,
            seed=seed,
            encoding=encoding,
        )
    )


@app.command()
def predict(
    file: Annotated[
        Path | None, Argument(help="Choice problems; or give one with --a and --b.")
    ] = None,
    a: Annotated[str | None, Option("--a", help='Outcomes, such as "100 0".')] = None,
    a_probabilities: Annotated[str, Option(help='Such as "0.5 0.5", or "?" if unknown.')] = "",
    a_delay: float = 0,
    b: Annotated[str | None, Option("--b")] = None,
    b_probabilities: str = "",
    b_delay: float = 0,
    delay_unit: Annotated[str, Option(help="day, week, month or year.")] = "",
    predictor: Annotated[Path | None, Option(help="By default one of outputs/predictors.")] = None,
    people: Annotated[
        str | None, Option(help="The dataset whose people to predict, such as cpc18; or all.")
    ] = None,
    as_csv: Annotated[bool, Option("--csv")] = False,
    encoding: Encoding = "utf-8-sig",
) -> None:
    """Predict the share of people who choose B, with a 90% interval."""
    import pandas as pd

    from cogsmith.report import tables

    if (a is None, b is None) != (bool(file),) * 2:
        raise CogsmithError("Give either a file, or both --a and --b.")
    row = {"a_outcomes": a, "a_probabilities": a_probabilities, "a_delay": a_delay}
    row |= {"b_outcomes": b, "b_probabilities": b_probabilities, "b_delay": b_delay}
    row["delay_unit"] = delay_unit
    problems = file or pd.DataFrame([row])
    result = cogsmith.predict(problems, predictor, people=people, encoding=encoding)
    show(tables.as_csv(result).rstrip() if as_csv else result)


@app.command(hidden=True)
def stage(name: str, arguments: Annotated[list[str] | None, Argument()] = None) -> None:
    """One stage of dvc.yaml."""
    from cogsmith.study.stages.run import run_stage

    # Collecting among the libraries' objects, as they load and at exit, takes a second or more.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    run_stage(name, arguments or [])


@data_app.command()
def fetch(
    folder: Annotated[Path, Option(help="Where the files go.")] = Path("data"),
    example: Annotated[
        str | None, Option(metavar="NAME", help="Only this study of examples/.")
    ] = None,
) -> None:
    """Download and verify the human data, from COGSMITH_DATA_MIRROR if that is set."""
    show(f"Added {len(cogsmith.fetch_data(folder, example))} files to {folder}.")


@data_app.command("audit")
def audit_data(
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


@llm_app.command()
def check(
    task: Annotated[str | None, Argument(help="The task whose search is costed.")] = None,
    llm: LLMName = None,
    base_url: BaseUrl = None,
    files: Files = False,
    library: Library = False,
    data: Data = None,
    changes: Changes = None,
) -> None:
    """Make one small request, and say what works, what is refused and what a search will cost.

    In a study, it checks the proposers of params.yaml, unless options name another LLM.
    Sections: llm, search.
    """
    from cogsmith.study.params import PARAMS, read_params

    given = sections(changes, "llm", "search")
    given["search"] |= {"library": True} if library else {}
    given["llm"] |= chosen_llm(llm, base_url, files)
    llms: list[dict[str, Any]] = [{}]
    if PARAMS.is_file() and not {"model", "base_url", "backend"} & set(given["llm"]):
        from cogsmith.llm.interface import LLMSettings

        params = read_params()
        given["search"] = {"library": False, **params.search, **given["search"]}
        named = [params.llm(name, LLMSettings) for name in params.proposers]
        llms = [x.model_dump() for x in named if x.backend not in ("none", "replay")]
        if not llms:
            raise CogsmithError(f"No proposer in {PARAMS} asks an LLM. Name one with --llm.")
    all_work = True
    for settings in llms:
        found = cogsmith.check_llm(
            task, data=data, llm=settings | given["llm"], search=given["search"]
        )
        show(str(found))
        all_work &= found.works
    if not all_work:
        raise Exit(1)


def use_cluster(scheduler: str | None) -> None:
    if scheduler:  # in the environment, it reaches DVC's stages and reruns none of them
        os.environ["COGSMITH_SCHEDULER"] = scheduler


def assignments(texts: list[str] | None) -> dict[str, Any]:
    values = {}
    for text in texts or []:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not equals:
            raise CogsmithError(f"{text!r} should be NAME=VALUE.")
        try:
            values[name] = json.loads(value)
        except ValueError:
            values[name] = value
    return values


def sections(changes: list[str] | None, *names: str) -> dict[str, dict[str, Any]]:
    given: dict[str, dict[str, Any]] = {name: {} for name in names}
    for key, value in assignments(changes).items():
        section, _, setting = key.partition(".")
        if section not in given:
            raise CogsmithError(f"{key!r} should begin with one of: {', '.join(names)}.")
        given[section][setting] = value
    return given


def show(result: Any) -> None:
    from cogsmith.console import printable

    if not isinstance(result, str):
        from cogsmith.report.tables import as_text

        result = as_text(result)
    print(printable(result))


def column_map(texts: list[str] | None) -> dict[str, str]:
    return {name: str(column) for name, column in assignments(texts).items()}


def number_map(texts: list[str] | None, option: str) -> dict[str, float]:
    try:
        return {name: float(value) for name, value in assignments(texts).items()}
    except (ValueError, TypeError):
        raise CogsmithError(f"Each {option} needs a number, as in beta=3.") from None


def numbers_map(texts: list[str] | None, form: str, n_least: int = 1) -> dict[str, list[float]]:
    """From beta=0,10. Brackets and a colon will do too, and several may be parted by spaces."""
    number = r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*"
    second = f"(?:[,:]{number})" + "?" * (n_least < 2)
    end = r"(?:[\])][\s,;]*|[\s,;]+|$)"
    entry = re.compile(rf"\s*([^\s=,;][^=,;]*?)\s*=\s*[\[(]?{number}{second}{end}")
    found: dict[str, list[float]] = {}
    for text in texts or []:
        if not text or entry.sub("", text):
            raise CogsmithError(f"{text!r} should be {form}.")
        found |= {name: [float(x) for x in ends if x] for name, *ends in entry.findall(text)}
    return found


def bounds_map(texts: list[str] | None) -> dict[str, list[float]]:
    return numbers_map(texts, "NAME=LOW,HIGH, as in beta=0,10", 2)


def _items(texts: list[str] | None) -> list[str]:
    return [item for text in texts or [] for item in text.replace(",", " ").split()]


def chosen_llm(name: str | None, base_url: str | None, files: bool) -> dict[str, Any]:
    if base_url and files:
        raise CogsmithError("Give --base-url or --files, not both.")
    settings: dict[str, Any] = {"model": name} if name else {}
    settings |= {"backend": "endpoint", "base_url": base_url} if base_url else {}
    return settings | ({"backend": "file"} if files else {})


def _run() -> None:
    try:
        app()
    except MissingData:
        from cogsmith.study.folder import require_pulled_data

        require_pulled_data()
        raise


def _show_warning(
    message: Any, category: Any, filename: str, lineno: int, file: Any = None, line: Any = None
) -> None:
    from cogsmith.console import say

    usual = warnings.formatwarning(message, category, filename, lineno).rstrip()
    say(str(message) if category is CogsmithWarning else usual)


def main() -> None:
    try:
        with warnings.catch_warnings(action="always", category=CogsmithWarning):
            warnings.showwarning = _show_warning
            _run()
    except (CogsmithError, OSError) as error:
        from cogsmith.console import say

        is_waiting = isinstance(error, AwaitingReplies)
        say(str(error) if is_waiting else f"Error: {error}")
        sys.exit(_WAITING if is_waiting else 1)
