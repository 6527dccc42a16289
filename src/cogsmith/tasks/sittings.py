"""Divides each person's trials by session or condition, for one factor or several crossed ones."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cogsmith.data import tables
from cogsmith.errors import CogsmithError
from cogsmith.tasks import covariates
from cogsmith.tasks.columns import BLOCK, PARTICIPANT, joined
from cogsmith.tasks.filters import in_order
from cogsmith.tasks.layout import Trials
from cogsmith.tasks.task import Task

MOST_LEVELS = 8  # of one factor
MOST_CELLS = 16  # of all factors crossed

Factors = Mapping[str, Sequence[str]]  # each one's levels, the reference first


@dataclass(frozen=True)
class Sitting:
    """Trials over which one person's parameters hold: all of theirs, or those of one level."""

    person: str
    level: str | None  # with several factors, a level of each
    trials: Trials
    places: NDArray[np.intp]  # of its trials among the task's complete ones

    def key(self, parameter: str) -> str:
        return key_of(parameter, self.level)

    def point(self, values: Mapping[str, float], names: Iterable[str]) -> dict[str, float]:
        """From all of its person's parameters, in which a shared one has no level."""
        return {name: values[name if name in values else self.key(name)] for name in names}


def key_of(parameter: str, level: str | None) -> str:
    return parameter if level is None else f"{parameter}[{level}]"


def crossed_levels(factors: Factors) -> list[str | None]:
    return [",".join(cell) or None for cell in product(*factors.values())]


def whole_sittings(task: Task, people: Sequence[Trials]) -> list[Sitting]:
    places = task.coder.cells.groupby(PARTICIPANT, sort=False).indices
    return [Sitting(person.id, None, person, places[person.id]) for person in people]


def column_of_trials(task: Task, name: str) -> pd.Series:
    """Text for each complete trial, from the trials or else from a participant table."""
    cells = task.coder.cells
    if name in cells:
        return covariates.in_one_spelling(cells[name])
    of_people = covariates.column_of_people(task, name)
    assert of_people is not None
    return covariates.in_one_spelling(cells[PARTICIPANT].map(of_people).rename(name))


def by_level(
    task: Task, whole: Sequence[Sitting], references: Mapping[str, str | None], notes: list[str]
) -> tuple[list[Sitting], Factors]:
    """`references` has each factor, with the level that was named as its reference."""
    cells = task.coder.cells
    used = np.concatenate([sitting.places for sitting in whole])
    columns = {name: column_of_trials(task, name) for name in references}
    factors = {name: _levels(x.iloc[used], references[name]) for name, x in columns.items()}
    levels = crossed_levels(factors)
    named = " and ".join(map(repr, factors))
    if len(levels) > MOST_CELLS:
        raise CogsmithError(f"{named} cross into {len(levels)} cells. The limit is {MOST_CELLS}.")
    owners = cells[PARTICIPANT]
    others = [name for name in task.spec.id_columns if name not in factors]
    if others and (among_ids := [x for x in factors if x in task.spec.id_columns]):
        owners = joined(cells, others, "/")
        notes.append(
            f"Ids that differ only in {tables.listed(map(repr, among_ids))} are one person."
        )
    numbers = np.zeros(len(cells), int)
    for name, column in columns.items():
        of_people = pd.DataFrame({0: owners, name: column}).iloc[used].drop_duplicates()
        covariates.refuse_slips(task, of_people.set_index(0)[name], references[name])
        codes = pd.Index(factors[name]).get_indexer(column)
        if pd.Series(codes[used]).groupby(owners.to_numpy()[used]).nunique().max() == 1:
            raise CogsmithError(
                f"No participant has more than one value of {name!r}. For groups, use a covariate."
            )
        numbers = numbers * len(factors[name]) + codes
        notes.append(f"Each {name!r} has its own parameters: {tables.listed(factors[name])}.")
    blocks = cells[BLOCK].to_numpy()
    sittings = []
    restarts = False
    for one in whole:
        person = owners.iloc[one.places[0]]
        own = numbers[one.places]
        new_block = np.diff(blocks[one.places], prepend=-1) != 0
        stretches = np.cumsum(new_block | (own != np.roll(own, 1)))
        if stretches[-1] > len(set(zip(blocks[one.places], own, strict=True))):
            raise CogsmithError(_interleaved(" or ".join(map(repr, factors)), person))
        restarts |= stretches[-1] > new_block.sum()
        for number, level in enumerate(levels):
            inside = own == number
            ends = np.unique(stretches[inside], return_counts=True)[1].cumsum()
            trials = Trials(f"{person}/{level}", one.trials.rows[inside], tuple(ends.tolist()))
            if trials.n_scored(task.layout):
                sittings.append(Sitting(person, level, trials, one.places[inside]))
    if restarts:
        notes.append(f"So models also restart where {' or '.join(map(repr, factors))} changes.")
    counts = pd.Series([sitting.person for sitting in sittings]).value_counts()
    if len(partial := counts.index[counts < len(levels)]):
        notes.append(f"Kept, without every {named}: participant {in_order(partial)}.")
    return sittings, factors


def _levels(used: pd.Series, reference: str | None) -> list[str]:
    tables.refuse(used, covariates.is_absent(used, reference), "names no session or condition")
    levels = covariates.ordered_levels(used, reference)
    if not 2 <= len(levels) <= MOST_LEVELS:
        raise CogsmithError(
            f"`by` needs 2 to {MOST_LEVELS} sessions or conditions, and {used.name!r} has "
            f"{tables.listed(levels)}."
        )
    return levels


def _interleaved(by: str, person: str) -> str:
    return (
        f"{by} goes back and forth within a block of participant {person}. If people learn each "
        "condition apart, or models learn nothing, add it to `block`, with `order` and "
        "`recurring_blocks: resume`. Otherwise make it a `see`, and let the model choose between "
        "two parameters."
    )
