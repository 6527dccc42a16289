"""A task as its user gives it: a name, a task file, a mapping, or a table of choice rates."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from cogsmith.console import say
from cogsmith.data import sources
from cogsmith.data.choice_files import is_choice_data, read_rates
from cogsmith.data.suites import validate_dataset
from cogsmith.errors import CogsmithError
from cogsmith.tasks.account import account_of, account_text, describe_data
from cogsmith.tasks.layout import Trials
from cogsmith.tasks.ledger import Ledger, is_study
from cogsmith.tasks.rates import Rates
from cogsmith.tasks.splits import TooFewPeople
from cogsmith.tasks.task import GivenTask, Task, load_task

Data: TypeAlias = str | Path | pd.DataFrame | None  # in place of a task's own
_PILOT = 3  # participants, at most


@dataclass(frozen=True)
class Validation:
    summary: str
    n_expectations: int  # all of which held
    docs: Path | None  # the first page of the Data Docs
    notes: tuple[str, ...] = ()  # how the data was understood, and who or what was left out


def open_task(
    task: GivenTask | pd.DataFrame, data: Data, shows_splits: bool = False, by: Sequence[str] = ()
) -> Task | Rates:
    if not is_choice_data(task):
        return open_trials(task, data, shows_splits, by)
    if data is not None:
        raise CogsmithError("A table of choice rates is its own data; leave out --data.")
    return Rates("rates", read_rates(task))


def open_trials(
    task: GivenTask, data: Data, shows_splits: bool = False, by: Sequence[str] = ()
) -> Task:
    """Loads a task, and says what was understood."""
    loaded = load_task(task, data, by=by)
    say(account_text(loaded))
    if shows_splits:
        say(f"  {loaded.describe_splits()}")
    return loaded


def ledger_of(loaded: Task | Rates, task: GivenTask | pd.DataFrame, data: Data) -> Ledger | None:
    """Its own; or that of a study in the working folder, for a built-in task or its own rates."""
    if isinstance(loaded, Task) and loaded.ledger:
        return loaded.ledger
    if not isinstance(task, str | Path) or data is not None or not is_study(Path()):
        return None
    is_inside = Path(task).resolve().is_relative_to(Path.cwd().resolve())
    return Ledger(Path(), Path(task).stem) if is_inside else None


def outside_test(loaded: Task, task: GivenTask, data: Data) -> list[Trials]:
    """Fitting a study's test participants would be a look at them."""
    frozen = ledger.frozen() if (ledger := ledger_of(loaded, task, data)) else {}
    return [person for person in loaded.participants() if frozen.get(person.id) != "test"]


def validate(task: GivenTask, data: Data, folder: Path | None) -> Validation:
    """Data Docs go into the folder, whether or not the data is sound."""
    page = folder / "index.html" if folder else None
    if not is_choice_data(task):
        loaded = load_task(task, data, folder, always_validate=True)
        loaded.require_sound_rules()
        notes = (*account_of(loaded), _splits_if_any(loaded, data))
        return Validation(describe_data(loaded), loaded.n_expectations, page, notes)
    if data is not None:
        raise CogsmithError(f"{task} is its own data; leave out --data.")
    if task not in sources.TIDIERS:
        return Validation(f"{task}: {len(read_rates(task)):,} problems", 0, None)
    n_held = validate_dataset(sources.folder_name(str(task)), sources.read_files(str(task)), folder)
    return Validation(f"{task}: {len(sources.load_dataset(str(task))):,} rows", n_held, page)


def _splits_if_any(task: Task, data: Data) -> str:
    """A pilot, or data that stands in for the task's own, need not fill the splits."""
    try:
        return task.describe_splits()
    except TooFewPeople as error:
        if data is None and len(task.participants()) > _PILOT:
            raise
        return f"Models can be fitted, but a search needs more people. {error}"
