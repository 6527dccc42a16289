"""Keeps the generic template that an LLM was shown before the generic models joined the library.

Another template would make other prompts, whose replies would have to be paid for.
"""

import re
from contextlib import suppress
from pathlib import Path

from cogsmith.errors import CogsmithError
from cogsmith.search.record import load_search
from cogsmith.storage import atomic_path, write_text
from cogsmith.study.params import Params, search_folder
from cogsmith.study.sources import TASKS_FOLDER

_GENERIC_LINE = re.compile(rb"(?m)^(template: *)(['\"]?)(delta_rule(_repeat)?|repeat)\2(?=\s|$)")
_EARLY = re.compile(r'"""(Learns the value of the chosen option|Tends to repeat, or to avoid)')


def early_templates(params: Params) -> dict[Path, str]:
    """For each task file that still names one, the template's code as it was searched from."""
    found = {}
    for task in params.tasks:
        path = TASKS_FOLDER / f"{task}.yaml"
        if not (path.is_file() and _GENERIC_LINE.search(path.read_bytes())):
            continue
        for llm in params.proposers:
            with suppress(CogsmithError):  # it has not been searched
                search = load_search(search_folder(task, llm))
                if search.proposals and _EARLY.search(code := search.template.model.source):
                    found[path] = code
    return found


def pin_template(task_file: Path, code: str) -> None:
    """As bytes, so that all else in the user's file stays as it was typed."""
    name = f"{task_file.stem}-earlier-template.py"
    write_text(task_file.with_name(name), code)
    edited = _GENERIC_LINE.sub(rb"\g<1>" + name.encode(), task_file.read_bytes())
    with atomic_path(task_file) as scratch:
        scratch.write_bytes(edited)
