"""A task with its data: the participants and their splits."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cogsmith.data import sources, tables
from cogsmith.errors import CogsmithError
from cogsmith.tasks import answers, times
from cogsmith.tasks.coder import Coder
from cogsmith.tasks.codes import as_recoded, with_received_outcomes
from cogsmith.tasks.columns import (
    BLOCK,
    PARTICIPANT,
    SIMULATED_FROM,
    WITHIN_NAMES,
    joined,
    named_like,
)
from cogsmith.tasks.exclusions import without_copied_people, without_criterion
from cogsmith.tasks.layout import Layout, Trials
from cogsmith.tasks.ledger import Ledger, splits_file
from cogsmith.tasks.outcomes import Learning, check_numbers, learning_in
from cogsmith.tasks.people import matching_ids
from cogsmith.tasks.rules import Mismatch, mismatches
from cogsmith.tasks.sequence import arrange
from cogsmith.tasks.splits import SPLITS, assign_splits, default_splits, of_whole_people
from cogsmith.tasks.steps import Step
from cogsmith.tasks.task_file import TaskFile, read_task_file
from cogsmith.tasks.trial_files import Rows, matching_files, read_rows

BUILT_IN = Path(__file__).with_name("builtin")
_MOST_STRATA = 12

GivenTask = str | Path | Mapping[str, Any]  # a built-in name, a task file, or what one would hold


@dataclass(frozen=True)
class Task:
    spec: TaskFile
    folder: Path
    layout: Layout
    rows: Rows  # as they were read
    cells: pd.DataFrame  # every kept row as text, in order
    complete: pd.Series  # which of those rows had every response
    coder: Coder
    everyone: tuple[Trials, ...]  # in the order of `coder.cells`
    learning: Learning
    notes: tuple[str, ...]  # on what was assumed or left out
    n_expectations: int  # that were checked
    is_published: bool = False  # a public dataset, as pinned
    ledger: Ledger | None = None  # in a study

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
        return [person.id for person in self.everyone if self.splits.get(person.id) == split]

    @cached_property
    def splits(self) -> dict[str, str]:
        """Each participant's. In a study, the first look at them freezes them."""
        if not self.ledger:
            return self._assign({})
        method = self._method()
        frozen = self.ledger.frozen(method)
        if frozen.items() >= (assigned := self._assign(frozen)).items():
            return assigned
        with self.ledger.locked():
            frozen = self.ledger.frozen(method)
            assigned = self._assign(frozen)
            self.ledger.freeze(frozen | assigned, method)
        return assigned

    def describe_splits(self) -> str:
        counts = Counter(self.splits.values())
        method = self._method()
        how = "in order of id, or as listed"
        if method["seed"] is not None:
            how = f"at random with seed {method['seed']}"
            if groups := Counter(self._strata(list(self.splits)).values()):
                sizes = tables.listed(
                    f"{n} {name or 'unknown'}" for name, n in sorted(groups.items())
                )
                how += f", stratified by {' and '.join(method['stratify'])} ({sizes})"
        if any(trials.person for trials in self.everyone):
            how += ", with each person's sessions together"
        line = f"Splits: {', '.join(f'{counts[split]} {split}' for split in SPLITS)}; {how}."
        if self.ledger:
            line += f" They are frozen in {splits_file(self.ledger.name)}."
            if self.spec.splits and Counter(self._assign({}).values()) != counts:
                line += " `splits` asks for other sizes, but places only newcomers: no one moves."
        return line

    @cached_property
    def mismatches(self) -> list[Mismatch]:
        return mismatches(self.coder)

    def require_sound_rules(self) -> None:
        if ruled_out := [one.message for one in self.mismatches if one.rules_it_out]:
            raise CogsmithError("\n".join(ruled_out))

    def _method(self) -> dict[str, Any]:
        """A task file that states none leaves it to the study, whose splits may be older."""
        if not (settings := self.spec.splits):
            return (self.ledger and self.ledger.method()) or {"seed": 0, "stratify": []}
        seed = (settings.seed or 0) if settings.is_random else None
        return {"seed": seed, "stratify": list(settings.stratify)}

    def _assign(self, frozen: dict[str, str]) -> dict[str, str]:
        ids = [person.id for person in self.participants()]
        # A spreadsheet may have made 7 of 007 since they were frozen.
        gone = [name for name in frozen if name not in ids]
        respelt = zip(ids, matching_ids(ids, gone), strict=True)
        if self.spec.similar_ids != "different":
            frozen = {name: frozen[old[0]] for name, old in respelt if old} | frozen
        left_out = set(self.rows.all_ids) - set(ids)
        if self.spec.similar_ids == "same":
            left_out = {name for name in left_out if not any(matching_ids([name], ids))}
        owners = {trials.id: trials.person or trials.id for trials in self.participants()}
        people = list(dict.fromkeys(owners.values()))
        settings = self.spec.splits or default_splits(len(people))
        strata = self._strata(ids)
        if not settings.is_random or any(isinstance(x, list) for x in vars(settings).values()):
            assigned = assign_splits(ids, settings, left_out, strata, frozen)
            of_whole_people(assigned, owners)
            return assigned
        groups = {owners[name]: group for name, group in strata.items()}
        assigned = assign_splits(people, settings, (), groups, of_whole_people(frozen, owners))
        return {name: assigned[person] for name, person in owners.items() if person in assigned}

    def _strata(self, ids: Sequence[str]) -> dict[str, str]:
        if not (self.spec.splits and (names := self.spec.splits.stratify)):
            return {}
        groups = self.rows.people.loc[list(ids), list(names)].apply(tables.labels)
        for name, n_values in groups.nunique().items():
            if n_values > max(_MOST_STRATA, len(ids) // 4):
                raise CogsmithError(f"`stratify` needs groups, and {name!r} has {n_values} values.")
        return dict(joined(groups, names, "/"))


def built_in_tasks() -> list[str]:
    return sorted(path.parent.name for path in BUILT_IN.glob("*/task.yaml"))


def task_path(task: str | Path) -> Path:
    path = BUILT_IN / task / "task.yaml" if task in built_in_tasks() else Path(task)
    if not path.is_file():
        raise CogsmithError(
            f"{str(task)!r} is neither a task file nor one of: {', '.join(built_in_tasks())}."
        )
    return path


def read_task(task: GivenTask) -> tuple[TaskFile, Path, Any]:
    """With where it is, and the data that a mapping names or holds."""
    if not isinstance(task, Mapping):
        return read_task_file(path := task_path(task)), path, None
    path, document = Path("The task"), {"name": "task", **task}
    data = document.pop("data", None)
    return TaskFile.parse(document, path), path, data


def load_task(
    task: GivenTask,
    data: str | Path | pd.DataFrame | None = None,
    docs: Path | None = None,
    always_validate: bool = False,
    ledger: Ledger | None = None,
    lifted: str | None = None,
    by: Collection[str] = (),
) -> Task:
    """Loads and validates a built-in task or a task file. `data` replaces the data that it names,
    and Data Docs go into `docs`. A task file in a study has that study's ledger.
    `lifted` names a column whose `include` or `exclude` is not applied, and `by` those at whose
    changes the caller has models restart."""
    spec, path, own = read_task(task)
    data = own if data is None else data
    if lifted:
        spec = without_criterion(spec, lifted)
    source, is_published = _source(spec, path, data)
    # For a built-in task on its pinned files, the hashes are the check.
    validates = bool(
        docs or always_validate or not (is_published and path.is_relative_to(BUILT_IN))
    )
    loaded = task_of(spec, source, path.parent, data is None, by, validates, docs)
    # Simulated twins that stand in for people must not be frozen, or count as a test of them.
    is_stand_in = data is not None and SIMULATED_FROM in loaded.cells
    if path.is_file() and not (ledger or is_stand_in or path.is_relative_to(BUILT_IN.parents[1])):
        ledger = Ledger.of_task_file(path)
    return replace(loaded, is_published=is_published, ledger=ledger)


def task_of(
    spec: TaskFile,
    source: list[Path] | pd.DataFrame,
    folder: Path,
    is_own_data: bool = True,
    by: Collection[str] = (),
    validates: bool = True,
    docs: Path | None = None,
) -> Task:
    spec = with_received_outcomes(spec)
    rows = read_rows(spec, source, folder, is_own_data)
    notes = list(rows.notes)
    spec = answers.with_unasked_choices(as_recoded(spec), rows.cells)
    restarts = [*by, *(name.rpartition("=")[0].strip() for name in by)]
    cells = answers.with_flags_filled(spec, arrange(spec, rows.cells, notes, restarts))
    n_expectations = 0
    if validates:
        from cogsmith.tasks.validation import validate_rows

        n_expectations = validate_rows(spec, cells, docs)
    answers.check_responses(spec, cells, notes)
    complete = answers.complete_trials(spec, cells)
    if not complete.any():
        raise CogsmithError("The data has no trial with every response.")
    spec = times.with_withheld(spec, cells[complete])
    times.check_times(spec, cells[complete])
    cells = times.without_breaks(spec, cells, notes)
    coder = Coder(spec, cells[complete])
    notes += times.describe_times(spec, coder.cells)
    notes += coder.check_scales()
    learning = learning_in(coder)
    check_numbers(coder, learning, notes)
    everyone = coded_trials(coder, cells, complete)
    layout = coder.layout
    if SIMULATED_FROM not in cells:
        ids = [person.id for person in without_copied_people(spec, layout, everyone, notes)]
        if len(ids) < len(everyone):
            is_kept = cells[PARTICIPANT].isin(ids)
            cells, complete = cells[is_kept], complete[is_kept]
            coder = Coder(spec, cells[complete])
            everyone = coded_trials(coder, cells, complete)
    if not any(person.n_scored(layout) for person in everyone):
        raise CogsmithError(f"The data has no scored {(layout.choices or layout.scales)[0].noun}.")
    return Task(
        spec=spec,
        folder=folder,
        layout=layout,
        rows=rows,
        cells=cells,
        complete=complete,
        coder=coder,
        everyone=everyone,
        learning=learning,
        notes=tuple(notes),
        n_expectations=n_expectations,
    )


def with_steps(task: Task, steps: Sequence[Step], columns: pd.DataFrame) -> Task:
    """The same trials, shown by other steps. They may read these further `columns` of the complete
    ones."""
    spec = task.spec.model_copy(update={"trial": tuple(steps)})
    cells = task.cells.assign(**dict.fromkeys(columns, ""))
    cells.loc[task.complete, list(columns)] = columns.to_numpy()
    coder = Coder(spec, cells[task.complete])
    everyone = coded_trials(coder, cells, task.complete)
    return replace(
        task, spec=spec, layout=coder.layout, cells=cells, coder=coder, everyone=everyone
    )


def _source(
    spec: TaskFile, path: Path, data: str | Path | pd.DataFrame | None
) -> tuple[list[Path] | pd.DataFrame, bool]:
    """The trials, and whether they are published ones."""
    if data is not None:
        return data if isinstance(data, pd.DataFrame) else matching_files(Path(), str(data)), False
    if spec.dataset:
        table = sources.load_dataset(spec.dataset)
        return table, table.attrs["published"]
    if not spec.data:
        raise CogsmithError(f"{path} names no data. Add `data:` to it, or pass --data.")
    return matching_files(path.parent, spec.data), False


def coded_trials(coder: Coder, cells: pd.DataFrame, complete: pd.Series) -> tuple[Trials, ...]:
    misses_so_far = (~complete).groupby(cells[BLOCK]).cumsum()[complete]
    skipped = misses_so_far - misses_so_far.groupby(cells[BLOCK][complete]).shift(fill_value=0)
    rows = coder.rows(skipped.to_numpy())
    blocks = coder.cells[BLOCK].to_numpy()
    owners = _owners(coder)
    everyone = []
    for name, indices in coder.cells.groupby(PARTICIPANT, sort=False).indices.items():
        ends = np.unique(blocks[indices], return_counts=True)[1].cumsum()
        everyone.append(Trials(str(name), rows[indices], tuple(ends.tolist()), owners.get(name)))
    return tuple(everyone)


def within_columns(spec: TaskFile, modelled: Collection[str] = ()) -> list[str]:
    """The id columns that tell a person's sessions or conditions apart, less the `modelled`."""
    named = named_like(WITHIN_NAMES, [x for x in spec.id_columns if x not in modelled])
    return [] if len(named) == len(spec.id_columns) or spec.similar_ids == "different" else named


def _owners(coder: Coder) -> dict[str, str]:
    """The person behind each id, if sessions or conditions give people several ids."""
    if not (within := within_columns(coder.spec)):
        return {}
    others = [name for name in coder.spec.id_columns if name not in within]
    firsts = coder.cells.drop_duplicates(PARTICIPANT).set_index(PARTICIPANT)
    owners = joined(firsts, others, "/")
    return dict(owners) if owners.duplicated().any() else {}
