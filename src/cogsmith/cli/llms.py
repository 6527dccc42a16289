"""Commands on LLMs, and the options that choose one."""

from typing import Annotated, Any

from typer import Argument, Exit, Option

import cogsmith
from cogsmith.cli.shared import Changes, Data, sections, show
from cogsmith.errors import CogsmithError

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


def chosen_llm(name: str | None, base_url: str | None, files: bool) -> dict[str, Any]:
    if base_url and files:
        raise CogsmithError("Give --base-url or --files, not both.")
    settings: dict[str, Any] = {"model": name} if name else {}
    settings |= {"backend": "endpoint", "base_url": base_url} if base_url else {}
    return settings | ({"backend": "file"} if files else {})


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
