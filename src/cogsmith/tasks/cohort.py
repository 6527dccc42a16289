"""The people in a population fit: their trials in each session, and their covariates."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cogsmith.datasets import tables
from cogsmith.errors import CogsmithError
from cogsmith.tasks import covariates
from cogsmith.tasks.columns import BLOCK, PARTICIPANT, joined
from cogsmith.tasks.covariates import Term
from cogsmith.tasks.filters import in_order
from cogsmith.tasks.layout import Floats, Layout, Trials
from cogsmith.tasks.task import Task

MOST_LEVELS = 8


@dataclass(frozen=True)
class Sitting:
    """Trials over which one person's parameters hold: all of theirs, or those of one level."""

    person: str
    level: str | None
    trials: Trials
    places: NDArray[np.intp]  # of its trials among the task's complete ones

    def key(self, parameter: str) -> str:
        return key_of(parameter, self.level)

    def point(self, values: Mapping[str, float], names: Iterable[str]) -> dict[str, float]:
        """From all of its person's parameters, in which a shared one has no level."""
        return {name: values[name if name in values else self.key(name)] for name in names}


def key_of(parameter: str, level: str | None) -> str:
    return parameter if level is None else f"{parameter}[{level}]"


@dataclass(frozen=True)
class Cohort:
    sittings: tuple[Sitting, ...]
    known: pd.DataFrame  # a row for each person, and a column for each covariate
    design: Floats  # the same rows; a column of ones, and then the terms
    terms: tuple[Term, ...] = ()
    by: str | None = None
    levels: tuple[str | None, ...] = (None,)
    notes: tuple[str, ...] = ()

    @property
    def ids(self) -> list[str]:
        return list(self.known.index)

    def by_person(self) -> dict[str, list[Sitting]]:
        found: dict[str, list[Sitting]] = {name: [] for name in self.ids}
        for sitting in self.sittings:
            found[sitting.person].append(sitting)
        return found

    def only(self, ids: Collection[str]) -> "Cohort":
        """Its terms keep their meaning."""
        wanted = set(ids)
        kept = self.known.index.isin(wanted)
        sittings = tuple(sitting for sitting in self.sittings if sitting.person in wanted)
        return replace(self, sittings=sittings, known=self.known[kept], design=self.design[kept])

    def in_terms_of(self, other: "Cohort") -> "Cohort":
        """With each number in the other's standard deviations, so that their effects compare."""
        scales = {term.covariate: term.scale for term in other.terms if term.group is None}
        terms = tuple(
            term if term.group else replace(term, scale=scales.get(term.covariate, term.scale))
            for term in self.terms
        )
        return replace(self, terms=terms, design=covariates.design_matrix(terms, self.known))


def plain_cohort(people: Sequence[Trials]) -> Cohort:
    """For fitting alone: with no task at hand, it cannot be simulated."""
    sittings = tuple(Sitting(person.id, None, person, np.zeros(0, int)) for person in people)
    return Cohort(sittings, pd.DataFrame(index=[x.id for x in people]), np.ones((len(people), 1)))


def whole_sittings(task: Task, people: Sequence[Trials]) -> list[Sitting]:
    places = task.coder.cells.groupby(PARTICIPANT, sort=False).indices
    return [Sitting(person.id, None, person, places[person.id]) for person in people]


def cohort_of(
    task: Task, people: Sequence[Trials], names: Sequence[str] = (), by: str | None = None
) -> Cohort:
    """`names` are the covariates. Whoever lacks one is left out, with a note."""
    notes: list[str] = []
    sittings = whole_sittings(task, people)
    levels: Sequence[str | None] = [None]
    if by:
        by, reference = covariates.named_with_reference(task, by)
        sittings, levels = _by_level(task, sittings, by, reference, notes)
    references = dict(covariates.named_with_reference(task, name) for name in names)
    known = pd.DataFrame(index=list(dict.fromkeys(sitting.person for sitting in sittings)))
    for name in references:
        known[name] = _covariate(task, sittings, name)
    for name in references:
        is_empty = tables.is_empty(known[name])
        if is_empty.all():
            raise CogsmithError(f"No participant has a value of {name!r}.")
        if len(out := known.index[is_empty]):
            notes.append(f"Left out, with no {name!r} ({len(out)}): participant {in_order(out)}.")
        known = known[~is_empty]
    terms: list[Term] = []
    for name, reference in references.items():
        known[name] = covariates.as_values(task, known[name], is_groups=reference is not None)
        terms += covariates.terms_of(known[name], reference)
        notes.append(_describe(known[name]))
    design = covariates.design_matrix(terms, known)
    kept = tuple(sitting for sitting in sittings if sitting.person in known.index)
    return Cohort(kept, known, design, tuple(terms), by, tuple(levels), tuple(notes))


def _describe(values: pd.Series) -> str:
    if not pd.api.types.is_float_dtype(values):
        sizes = tables.listed(f"{n} {x}" for x, n in values.value_counts(sort=False).items())
        line = f"The covariate {values.name!r} is taken as groups: {sizes}."
        for person, group in values.drop_duplicates(keep=False).items():
            line += f" Only participant {person} is {group!r}: is it misspelt?"
        return line
    line = (
        f"The covariate {values.name!r} is taken as a number, from {values.min():g} to "
        f"{values.max():g}."
    )
    if values.nunique() <= 5:
        line += f" If it codes groups, name the reference: {values.name}={values.min():g}."
    return line


def _covariate(task: Task, sittings: Sequence[Sitting], name: str) -> pd.Series:
    if (cells := covariates.column_of_people(task, name)) is not None:
        owners = task.coder.cells[PARTICIPANT].iloc[[sitting.places[0] for sitting in sittings]]
        found = cells[owners].set_axis([sitting.person for sitting in sittings])
        if tables.labels(found).groupby(level=0).nunique().max() == 1:
            return found.groupby(level=0).first()
    raise CogsmithError(
        f"{name!r} changes within a participant, so it is no covariate. For sessions or "
        "conditions, use `by`."
    )


def column_of_trials(task: Task, name: str) -> pd.Series:
    """Text for each complete trial, from the trials or else from a participant table."""
    cells = task.coder.cells
    if name in cells:
        return covariates.in_one_spelling(cells[name])
    of_people = covariates.column_of_people(task, name)
    assert of_people is not None
    return covariates.in_one_spelling(cells[PARTICIPANT].map(of_people).rename(name))


def _by_level(
    task: Task, whole: Sequence[Sitting], by: str, reference: str | None, notes: list[str]
) -> tuple[list[Sitting], list[str]]:
    cells = task.coder.cells
    column = column_of_trials(task, by)
    used = column.iloc[np.concatenate([sitting.places for sitting in whole])]
    tables.refuse(used, tables.is_empty(used), "names no session or condition")
    levels = covariates.ordered_levels(used, reference)
    if not 2 <= len(levels) <= MOST_LEVELS:
        raise CogsmithError(
            f"`by` needs 2 to {MOST_LEVELS} sessions or conditions, and {by!r} has "
            f"{tables.listed(levels)}."
        )
    owners = cells[PARTICIPANT]
    if by in task.spec.id_columns and len(task.spec.id_columns) > 1:
        owners = joined(cells, [name for name in task.spec.id_columns if name != by], "/")
        notes.append(f"Ids that differ only in {by!r} are one person.")
    labels = column.to_numpy()
    blocks = cells[BLOCK].to_numpy()
    sittings = []
    restarts = False
    for one in whole:
        person = owners.iloc[one.places[0]]
        new_block = np.diff(blocks[one.places], prepend=-1) != 0
        new_level = labels[one.places] != np.roll(labels[one.places], 1)
        stretches = np.cumsum(new_block | new_level)
        if stretches[-1] > len(set(zip(blocks[one.places], labels[one.places], strict=True))):
            raise CogsmithError(_interleaved(by, person))
        restarts |= stretches[-1] > new_block.sum()
        for level in levels:
            inside = labels[one.places] == level
            ends = np.unique(stretches[inside], return_counts=True)[1].cumsum()
            trials = Trials(f"{person}/{level}", one.trials.rows[inside], tuple(ends.tolist()))
            if trials.n_scored(task.layout):
                sittings.append(Sitting(person, level, trials, one.places[inside]))
    counts = pd.Series([sitting.person for sitting in sittings]).value_counts()
    if counts.max() == 1:
        raise CogsmithError(
            f"No participant has more than one value of {by!r}. For groups, use a covariate."
        )
    notes.append(f"Each {by!r} has its own parameters: {tables.listed(levels)}.")
    if restarts:
        notes.append(f"So models also restart where {by!r} changes.")
    if len(partial := counts.index[counts < len(levels)]):
        notes.append(f"Kept, without every {by!r}: participant {in_order(partial)}.")
    return sittings, levels


def _interleaved(by: str, person: str) -> str:
    return (
        f"{by!r} goes back and forth within a block of participant {person}. If people learn each "
        "condition apart, or models learn nothing, add it to `block`, with `order` and "
        "`recurring_blocks: resume`. Otherwise make it a `see`, and let the model choose between "
        "two parameters."
    )


def scoring_blocks(cohort: Cohort, layout: Layout, numbers: Collection[int], held: bool) -> Cohort:
    """With only these blocks of each sitting scored, or with all but these. They count from 1."""
    flags = [step.scored for step in layout.steps]
    sittings = []
    for sitting in cohort.sittings:
        trials = sitting.trials
        rows = trials.rows.copy()
        rows[np.ix_(np.isin(block_numbers(trials), list(numbers)) != held, flags)] = 0
        sittings.append(replace(sitting, trials=replace(trials, rows=rows)))
    return replace(cohort, sittings=tuple(sittings))


def block_numbers(trials: Trials) -> NDArray[np.intp]:
    return np.searchsorted(trials.block_ends, np.arange(len(trials.rows)), "right") + 1
