"""What a search is run on."""

from collections.abc import Sequence
from dataclasses import dataclass

from cogsmith.search.loop import Feedback
from cogsmith.search.proposers.brief import Brief, brief_for
from cogsmith.search.proposers.prompt import score_feedback
from cogsmith.tasks.layout import Layout, Trials
from cogsmith.tasks.task import Task


@dataclass(frozen=True)
class Subject:
    """All that a search may know. Nothing from the test split is in it."""

    name: str
    brief: Brief
    layout: Layout
    validation: Sequence[Trials]
    seen: tuple[str, ...]  # the participants or problems in the prompt or in validation
    feedback: Feedback = score_feedback
    feedback_key: str = ""  # changes whenever the feedback would


def task_subject(task: Task) -> Subject:
    seen = (*task.ids_in("prompt"), *task.ids_in("validation"))
    return Subject(task.name, brief_for(task), task.layout, task.participants("validation"), seen)
