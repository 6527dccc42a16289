"""What a search is run on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from cogsmith.console import say
from cogsmith.fits.people import FitSettings
from cogsmith.fits.result import Fit
from cogsmith.models import contract
from cogsmith.models.catalog import find_model, search_library_of, users_mechanisms
from cogsmith.models.grammar.vocabulary import Vocabulary, task_vocabulary
from cogsmith.models.library.parts import Library
from cogsmith.search.proposers.brief import Brief, brief_for
from cogsmith.search.proposers.misfits import misfits
from cogsmith.search.proposers.prompt import score_feedback
from cogsmith.search.selection import ByProblem
from cogsmith.storage import file_hash, fingerprint
from cogsmith.tasks.layout import Floats, Layout, Trials
from cogsmith.tasks.task import Task

Feedback = Callable[[Fit, Sequence[tuple[str, ...]], str], str]


@dataclass(frozen=True)
class Subject:
    """All that a search may know. Nothing from the test split is in it."""

    name: str
    brief: Brief
    layout: Layout
    validation: Sequence[Trials]
    seen: tuple[str, ...]  # the participants or problems in the prompt or in validation
    library: Callable[[], Library]  # only a search that uses it needs the task's roles
    vocabulary: Callable[[Library], Vocabulary]
    library_key: str  # changes with those roles, and with the user's own mechanisms
    misfits: Callable[[Fit, FitSettings], list[str]]
    feedback: Feedback = score_feedback
    feedback_key: str = ""  # changes whenever the feedback would
    by_problem: ByProblem | None = None
    groups: Floats | None = None  # of choice rates: each problem's


def task_subject(task: Task, people: Sequence[Trials] | None = None) -> Subject:
    """On the validation participants, unless others are given, and on the template's responses."""
    layout = contract.as_predicted(find_model(task, "template").source, task.layout)
    if layout != task.layout:
        say(
            f"The template predicts {contract.in_words(layout.responses)}, and so does the search. "
            f"Without `template`, it predicts {contract.in_words(task.layout.responses)}."
        )
    task = replace(task, layout=layout)
    people = people or task.participants("validation")
    seen = dict.fromkeys([*task.ids_in("prompt"), *(person.id for person in people)])
    roles: dict[str, object] = {step.name: step.role for step in task.spec.sees}
    roles |= {step.name: step.layout for step in task.spec.choices if step.layout}
    return Subject(
        task.name,
        brief_for(task),
        task.layout,
        people,
        tuple(seen),
        partial(search_library_of, task, people),
        partial(task_vocabulary, task, people),
        fingerprint(roles, [file_hash(path) for path in users_mechanisms(task)]),
        partial(misfits, task, people),
    )
