"""The command line. Each command imports what it needs, so that `--help` answers at once."""

import json
import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import cogsmith
from cogsmith.errors import CogsmithError

_PLAIN: dict[str, Any] = {"rich_markup_mode": None, "no_args_is_help": True}
app = typer.Typer(
    help="Builds models of human behaviour with language models.",
    add_completion=False,
    pretty_exceptions_enable=False,
    **_PLAIN,
)
data_app = typer.Typer(help="The human datasets.", **_PLAIN)
app.add_typer(data_app, name="data")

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


@app.command()
def run(profile: Profile = None, scheduler: Scheduler = None) -> None:
    """Fetch the data, run the pipeline and print the results."""
    from cogsmith.pipeline.run import run_pipeline

    _use_cluster(scheduler)
    run_pipeline(profile)


@app.command()
def sweep(
    profile: Profile = None,
    tune: Annotated[bool, Option("--tune", help="Run the TPE study, not the tables.")] = False,
    scheduler: Scheduler = None,
) -> None:
    """Pretrain and probe over a grid of settings: Tables A3 and A4."""
    from cogsmith.pipeline.run import run_sweep

    _use_cluster(scheduler)
    _show(run_sweep(profile, tune))


@app.command()
def init(
    folder: Path,
    profile: Annotated[str, Option(help="quick, standard or paper.")] = "quick",
    simulated: Annotated[bool, Option("--simulated", help="Fill it with simulated data.")] = False,
) -> None:
    """Make a study folder with the same pipeline."""
    cogsmith.init_study(folder, profile, simulated)
    _show(f"Made {folder}. In it, run `cogsmith run`.")


@data_app.command()
def fetch(folder: Annotated[Path, Option(help="Where the files go.")] = Path("data")) -> None:
    """Download and verify the human data, from COGSMITH_DATA_MIRROR if that is set."""
    _show(f"Added {len(cogsmith.fetch_data(folder))} files to {folder}.")


@app.command()
def fit(
    task: TaskName,
    models: Annotated[list[str], Argument(help="Built-in names or .py files.")],
    data: Data = None,
    split: Annotated[
        str | None, Option(help="prompt, validation or test; by default everyone.")
    ] = None,
    metric: Annotated[str, Option(help="bic or aic.")] = "bic",
    starts: int = 20,
    seed: int = 0,
    as_json: Annotated[bool, Option("--json", help="Print each participant's fit.")] = False,
) -> None:
    """Fit models to each participant, and compare them."""
    from cogsmith.console import say
    from cogsmith.modeling.comparison import cautions

    if metric not in ("bic", "aic"):
        raise CogsmithError(f"--metric is bic or aic, not {metric!r}.")
    fits = cogsmith.fit(task, *models, data=data, split=split, starts=starts, seed=seed)
    if as_json:
        print(json.dumps({"models": [one.to_json() for one in fits]}, indent=1))
    else:
        table = cogsmith.compare(fits, "aic" if metric == "aic" else "bic")
        _show(table if len(fits) > 1 else table.loc[:, :"nll"])
    for one in fits:
        for caution in cautions(one):
            say(f"{one.model.name}: {caution}.")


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

    values = _assignments(parameter)
    if not all(isinstance(value, int | float) for value in values.values()):
        raise CogsmithError("Each --parameter needs a number, as in beta=3.")
    sys.stdout.write(
        as_csv(cogsmith.simulate(task, model, parameters=values, data=data, seed=seed))
    )


@app.command()
def discover(
    task: TaskName,
    llm: Annotated[
        str | None, Option(help="A Hugging Face name, a folder, or an endpoint's model.")
    ] = None,
    base_url: Annotated[str | None, Option(help="An OpenAI-compatible endpoint.")] = None,
    replay: Annotated[Path | None, Option(help="A finished search to replay, with no LLM.")] = None,
    out: Annotated[Path | None, Option(help="By default searches/TASK.")] = None,
    test: Annotated[
        bool, Option("--test", help="Then score the test participants. Do it once.")
    ] = False,
    data: Data = None,
    changes: Changes = None,
) -> None:
    """Have an LLM propose and refine models. Sections: llm, search, fitting."""
    sections = _sections(changes, "llm", "search", "fitting")
    sections["llm"] |= {"model": llm} if llm else {}
    sections["llm"] |= {"backend": "endpoint", "base_url": base_url} if base_url else {}
    sections["llm"] |= {"backend": "replay", "model": str(replay)} if replay else {}
    out = out or Path("searches", Path(task).stem + "-replay" * bool(replay))
    search = cogsmith.discover(task, out, data=data, **sections)
    if not search.winner:
        raise CogsmithError(f"{search.label} wrote no valid new model. Its replies are in {out}.")
    metric = search.settings.metric
    _show(
        f"{search.winner.model.source}\nBy {search.label}; saved in {out}.\n"
        f"Validation {metric.upper()}: {search.winner.mean(metric):.2f}, "
        f"and the template's is {search.template.mean(metric):.2f}."
    )
    if test:
        _show("\nOn the test participants:")
        _show(cogsmith.score_on_test(task, out, data=data))


@app.command()
def pretrain(
    out: Annotated[Path, Argument(help="The .safetensors file to write.")],
    variant: Annotated[
        str, Option(help="ecological or uniform, perhaps with _ablated.")
    ] = "ecological",
    profile: Annotated[str, Option(help="Whose recipe to start from.")] = "quick",
    changes: Changes = None,
) -> None:
    """Pretrain Arithmetic-GPT. Sections: equations, network, training."""
    sections = _sections(changes, "equations", "network", "training")
    _show(cogsmith.pretrain(out, variant=variant, profile=profile, **sections))


@app.command()
def probe(
    checkpoint: Path,
    dataset: Annotated[str, Argument(help="A built-in dataset or a file of choice problems.")],
    layer: Annotated[
        list[int] | None, Option(help="Layers for a second probe to read together.")
    ] = None,
    penalty: Annotated[str, Option(help="ridge or lasso.")] = "ridge",
    folds: int = 10,
    seed: int = 0,
    encoding: Encoding = "utf-8-sig",
) -> None:
    """Score a checkpoint's embeddings on choice rates, cross-validated."""
    options: dict[str, Any] = {
        "penalty": penalty,
        "folds": folds,
        "seed": seed,
        "encoding": encoding,
    }
    _show(cogsmith.probe(checkpoint, dataset, layers=layer or (), **options))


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
    as_csv: Annotated[bool, Option("--csv")] = False,
    encoding: Encoding = "utf-8-sig",
) -> None:
    """Predict the share of people who choose B."""
    import pandas as pd

    from cogsmith.report import tables

    if (a is None, b is None) != (bool(file),) * 2:
        raise CogsmithError("Give either a file, or both --a and --b.")
    row = {
        "a_outcomes": a,
        "a_probabilities": a_probabilities,
        "a_delay": a_delay,
        "delay_unit": delay_unit,
    }
    row |= {"b_outcomes": b, "b_probabilities": b_probabilities, "b_delay": b_delay}
    result = cogsmith.predict(file or pd.DataFrame([row]), predictor, encoding=encoding)
    _show(tables.as_csv(result).rstrip() if as_csv else result)


@app.command(hidden=True)
def stage(name: str, arguments: Annotated[list[str] | None, Argument()] = None) -> None:
    """One stage of dvc.yaml."""
    from cogsmith.pipeline.stages import run_stage

    run_stage(name, arguments or [])


def _use_cluster(scheduler: str | None) -> None:
    if scheduler:  # in the environment, it reaches DVC's stages and reruns none of them
        os.environ["COGSMITH_SCHEDULER"] = scheduler


def _assignments(texts: list[str] | None) -> dict[str, Any]:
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


def _sections(changes: list[str] | None, *names: str) -> dict[str, dict[str, Any]]:
    sections: dict[str, dict[str, Any]] = {name: {} for name in names}
    for key, value in _assignments(changes).items():
        section, _, setting = key.partition(".")
        if section not in sections:
            raise CogsmithError(f"{key!r} should begin with one of: {', '.join(names)}.")
        sections[section][setting] = value
    return sections


def _show(result: Any) -> None:
    from cogsmith.console import printable

    if not isinstance(result, str):
        from cogsmith.report.tables import as_text

        result = as_text(result)
    print(printable(result))


def main() -> None:
    try:
        app()
    except (CogsmithError, OSError) as error:
        from cogsmith.console import say

        say(f"Error: {error}")
        sys.exit(1)
