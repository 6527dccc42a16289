"""Trying an LLM before a search."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cogsmith.api.library import rates_in
from cogsmith.api.models import Data, open_task
from cogsmith.errors import CogsmithError
from cogsmith.llm.interface import LLMSettings
from cogsmith.search.checking import LLMCheck, check
from cogsmith.search.rates import rates_subject
from cogsmith.search.settings import SearchSettings
from cogsmith.search.subject import Subject, task_subject


def check_llm(
    task: str | Path | None = None,
    *,
    data: Data = None,
    llm: Mapping[str, Any] | None = None,
    search: Mapping[str, Any] | None = None,
) -> LLMCheck:
    """Makes one small request, which holds no data. Settings are as for `discover`.

    The cost is of a search on `task`, or else on a task of the usual size.
    """
    settings = SearchSettings.parse(search or {}, "search")
    llm_settings = LLMSettings.parse(llm or {}, "llm")
    if llm_settings.backend in ("none", "replay"):
        raise CogsmithError(f"The back end `{llm_settings.backend}` has no LLM to check.")
    subject: Subject | None = None
    if task is not None and (table := rates_in(task, data)) is not None:
        subject = rates_subject("rates", table, None, 0)
    elif task is not None:
        subject = task_subject(open_task(task, data))
    return check(llm_settings, settings, subject, str(task or "a usual task"))
