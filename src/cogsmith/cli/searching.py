"""Commands on the search and its library."""

import textwrap
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import cogsmith
from cogsmith.cli.llms import BaseUrl, Files, Library, LLMName, chosen_llm
from cogsmith.cli.shared import Changes, Data, Scheduler, sections, show, use_cluster
from cogsmith.errors import CogsmithError

TaskOrRates = Annotated[str, Argument(help="A task, or a dataset or file of choice rates.")]
_HEADINGS = {
    "task's model": "The task's own and generic models",
    "classic model": "Classic models",
    "mechanism": "Mechanisms, which `fit` takes joined by +",
}


def models(
    task: TaskOrRates,
    name: Annotated[str | None, Argument(help="Prints this one's code.")] = None,
    data: Data = None,
) -> None:
    """List the standard models and mechanisms that suit a task."""
    if name:
        [row] = cogsmith.list_models(task, name, data=data).to_dict("records")
        about = [
            *row["equation"].splitlines(),
            *([f"Source: {row['source']}."] if row["source"] else []),
        ]
        comments = [f"# {line}" for text in about for line in textwrap.wrap(text, 98)]
        show("\n".join([*comments, row["code"].rstrip()]))
        return
    for kind, rows in cogsmith.list_models(task, data=data).groupby("type", sort=False):
        show(f"{_HEADINGS[kind]}:")
        for row in rows.to_dict("records"):
            origin = "; ".join(filter(None, [row["family"], row["source"]]))
            show(f"  {row['name']}({row['parameters']})" + (f"  [{origin}]" if origin else ""))
            for equation in row["equation"].splitlines():
                show(
                    textwrap.fill(equation, 100, initial_indent=" " * 6, subsequent_indent=" " * 8)
                )
        show("")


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
    """Search for a model with the library, and any LLM named. Sections: llm, search, fitting."""
    from cogsmith.console import say
    from cogsmith.fits.comparison import cautions
    from cogsmith.report.search_tables import explanation_tables, outcome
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
    for table in explanation_tables(search.explanation, search.settings.metric):
        show(f"\n{table.text().rstrip()}")
    for caution in cautions(search.winner, constants_are_charged=bool(search.explanation)):
        say(f"The winner: {caution}.")
    if test:
        show("\nOn the test split:")
        show(cogsmith.score_on_test(task, out, data=data, checkpoint=checkpoint))
