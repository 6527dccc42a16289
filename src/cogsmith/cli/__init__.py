"""The command line. Each command imports what it needs, so that `--help` answers at once."""

import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer

from cogsmith import __version__
from cogsmith.cli import choices, fitting, llms, models, searching, studies
from cogsmith.errors import AwaitingReplies, CogsmithError, MissingData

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

_COMMANDS: list[Callable[..., None]] = [
    *(studies.init, studies.run, studies.sweep, studies.ui, studies.upgrade),
    *(models.validate, fitting.fit, models.audit, models.simulate, models.recover),
    *(searching.models, searching.discover),
    *(choices.pretrain, choices.trace, choices.probe, choices.predict),
]
for command in _COMMANDS:
    app.command()(command)
app.command(hidden=True)(studies.stage)
data_app.command()(studies.fetch)
data_app.command()(studies.audit)
llm_app.command()(llms.check)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"cogsmith {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


def _run() -> None:
    try:
        app()
    except MissingData:
        from cogsmith.study.folder import require_pulled_data

        require_pulled_data()
        raise


def main() -> None:
    try:
        _run()
    except (CogsmithError, OSError) as error:
        from cogsmith.console import say

        is_waiting = isinstance(error, AwaitingReplies)
        say(str(error) if is_waiting else f"Error: {error}")
        sys.exit(_WAITING if is_waiting else 1)
