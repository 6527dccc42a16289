"""A task with its data: the participants and their splits."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from cogsmith.console import say
from cogsmith.datasets import sources, tables
from cogsmith.errors import CogsmithError
from cogsmith.tasks.coding import Coder, complete_trials, layout_of
from cogsmith.tasks.layout import Layout, Trials
from cogsmith.tasks.task_file import Splits, TaskFile, read_task_file
from cogsmith.tasks.trial_files import BLOCK, PARTICIPANT, arrange, matching_files, read_rows

BUILT_IN = Path(__file__).with_name("builtin")
SPLITS = ("prompt", "validation", "test")


@dataclass(frozen=True)
class Task:
    spec: TaskFile
    folder: Path
    layout: Layout
    cells: pd.DataFrame  # every kept row as text, in order
    complete: pd.Series  # which of those rows had every response
    coder: Coder
    everyone: tuple[Trials, ...]  # in the order of `coder.cells`

    @property
    def name(self) -> str:
        return self.spec.name

    def participants(self, split: str | None = None) -> list[Trials]:
        """Those with a scored choice: all of them, or one split's."""
        scored = [person for person in self.everyone if person.n_scored(self.layout)]
        if split is None:
            return scored
        if not (ids := self.ids_in(split)):
            raise CogsmithError(f"The {split} split of {self.name} is empty. Change `splits`.")
        return [person for person in scored if person.id in ids]

    def ids_in(self, split: str) -> list[str]:
        if split not in SPLITS:
            raise CogsmithError(f"There is no split {split!r}; there are {', '.join(SPLITS)}.")
        scored = [person.id for person in self.participants()]
        return split_ids(scored, self.spec.splits, set(self.cells[PARTICIPANT]) - set(scored))[
            split
        ]


def built_in_tasks() -> list[str]:
    return sorted(path.parent.name for path in BUILT_IN.glob("*/task.yaml"))


def task_path(task: str | Path) -> Path:
    path = BUILT_IN / task / "task.yaml" if task in built_in_tasks() else Path(task)
    if not path.is_file():
        raise CogsmithError(
            f"{str(task)!r} is neither a task file nor one of: {', '.join(built_in_tasks())}."
        )
    return path


def load_task(
    task: str | Path,
    data: str | Path | pd.DataFrame | None = None,
    docs: Path | None = None,
    always_validate: bool = False,
) -> Task:
    """Loads and validates a built-in task or a task file. `data` replaces the data that it names,
    and Data Docs go into `docs`."""
    path = task_path(task)
    spec, pinned = read_task_file(path), False
    if isinstance(data, pd.DataFrame):
        rows = read_rows(spec, data)
    elif data is not None:
        rows = read_rows(spec, matching_files(Path(), str(data)))
    elif spec.dataset:
        table = sources.load_dataset(spec.dataset)
        rows = read_rows(spec, table)
        rows.attrs["published"] = table.attrs["published"]
        pinned = table.attrs["published"] and path.is_relative_to(BUILT_IN)
    elif spec.data:
        rows = read_rows(spec, matching_files(path.parent, spec.data))
    else:
        raise CogsmithError(f"{path} names no data. Add `data:` to it, or pass --data.")
    # For a built-in task on its pinned files, the hashes are the check.
    if docs or always_validate or not pinned:
        from cogsmith.tasks.validation import validate_rows

        rows.attrs["n_expectations"] = validate_rows(spec, rows, docs)

    cells = arrange(spec, rows)
    complete = complete_trials(spec, cells)
    if not complete.any():
        raise CogsmithError("The data has no trial with every response.")
    misses_so_far = (~complete).groupby(cells[BLOCK]).cumsum()[complete]
    skipped = misses_so_far - misses_so_far.groupby(cells[BLOCK][complete]).shift(fill_value=0)
    coder = Coder(spec, cells[complete], cells.attrs["decimal_comma"])
    rows, blocks = coder.rows(skipped.to_numpy()), coder.cells[BLOCK].to_numpy()
    everyone = []
    for name, indices in coder.cells.groupby(PARTICIPANT, sort=False).indices.items():
        ends = np.unique(blocks[indices], return_counts=True)[1].cumsum()
        everyone.append(Trials(str(name), rows[indices], tuple(ends.tolist())))
    loaded = Task(spec, path.parent, layout_of(spec), cells, complete, coder, tuple(everyone))
    if left_out := set(cells[PARTICIPANT]) - {person.id for person in loaded.participants()}:
        say(f"Left out, with no scored choice: participant {', '.join(sorted(left_out))}.")
    if not loaded.participants():
        raise CogsmithError("The data has no scored choice.")
    return loaded


def describe_data(task: Task) -> str:
    n_kept, n_filtered = int(task.complete.sum()), task.cells.attrs["n_filtered"]
    return (
        f"{task.name}: {len(task.participants())} participants; {n_kept:,} trials kept, "
        f"{len(task.cells) - n_kept:,} missed, {n_filtered:,} rows filtered"
    )


def split_ids(ids: list[str], splits: Splits | None, unscored: set[str]) -> dict[str, list[str]]:
    """Without `splits`, about a twelfth is for the prompt and a quarter for validation."""
    splits = splits or Splits(prompt=max(1, len(ids) // 12), validation=max(1, len(ids) // 4))
    assigned: dict[str, list[str]] = {}
    owners: dict[str, str] = {}
    for split in SPLITS:
        if isinstance(listed := getattr(splits, split), list):
            named = [_find_id(code, [*ids, *unscored], split) for code in listed]
            assigned[split] = [name for name in named if name not in unscored]
            for name in named:
                if owners.setdefault(name, split) != split:
                    raise CogsmithError(
                        f"Participant {name} is in both the {owners[name]} and the {split} split."
                    )
    rest = [name for name in ids if name not in owners]
    for split in SPLITS:
        if split not in assigned:
            count = getattr(splits, split)
            count = len(rest) if count is None else count
            if count > len(rest):
                raise CogsmithError(
                    f"The {split} split asks for {count} participants, and {len(rest)} are left."
                )
            assigned[split], rest = rest[:count], rest[count:]
    return assigned


def _find_id(code: object, ids: list[str], split: str) -> str:
    """YAML reads 007 as 7, so an id that is not there as written is matched by its number."""
    matches = [name for name in ids if name == str(code)]
    matches = matches or [name for name in ids if tables.label(name) == tables.label(code)]
    if len(matches) != 1:
        found = f"matches {matches}; quote it" if matches else "is not in the data"
        raise CogsmithError(f"Participant {code!r} of the {split} split {found}.")
    return matches[0]
