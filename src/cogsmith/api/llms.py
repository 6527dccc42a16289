"""Trying an LLM before a search."""

from collections.abc import Mapping
from typing import Any

from cogsmith.api.library import rates_in
from cogsmith.api.models import Data, open_task
from cogsmith.errors import CogsmithError
from cogsmith.search.llm_check import LLMCheck, check
from cogsmith.search.rates import rates_subject
from cogsmith.search.settings import proposers
from cogsmith.search.subject import Subject, task_subject
from cogsmith.tasks.task import GivenTask


def check_llm(
    task: GivenTask | None = None,
    *,
    data: Data = None,
    llm: Mapping[str, Any] | None = None,
    search: Mapping[str, Any] | None = None,
) -> LLMCheck:
    """Makes one small request, which holds no data. Settings are as for `discover`.

    The cost is of a search on `task`, or else on a task of the usual size.
    """
    settings, llm_settings = proposers(llm or {}, search)
    if llm_settings.backend in ("none", "replay"):
        raise CogsmithError(f"The back end `{llm_settings.backend}` has no LLM to check.")
    subject: Subject | None = None
    if task is not None and (table := rates_in(task, data)) is not None:
        subject = rates_subject("rates", table, None, 0)
    elif task is not None:
        subject = task_subject(open_task(task, data))
    return check(
        llm_settings,
        settings,
        subject,
        subject.name if isinstance(task, Mapping) and subject else str(task or "a usual task"),
    )
