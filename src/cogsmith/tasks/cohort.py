"""The people in a population fit: their trials by session or condition, and their covariates."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cogsmith.data import tables
from cogsmith.errors import CogsmithError
from cogsmith.tasks import covariates
from cogsmith.tasks.columns import BLOCK, PARTICIPANT, joined
from cogsmith.tasks.design import (
    Design,
    Formula,
    Term,
    Variable,
    design_of,
    plain_design,
    read_formula,
)
from cogsmith.tasks.layout import Layout, Trials
from cogsmith.tasks.measures import Slope
from cogsmith.tasks.task import Task, within_columns

_MOST_LEVELS = 8  # of one factor
_MOST_CELLS = 16  # of all factors crossed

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


@dataclass(frozen=True)
class Cohort:
    sittings: tuple[Sitting, ...]
    known: pd.DataFrame  # a row for each person, and a column for each covariate that is theirs
    design: Design  # for the same people
    factors: Factors = field(default_factory=dict)  # within people
    notes: tuple[str, ...] = ()
    named: tuple[str, ...] = ()  # the parameters that have formulas of their own
    slopes: tuple[Slope, ...] = ()  # on trials' own measures

    @property
    def ids(self) -> list[str]:
        return list(self.known.index)

    @property
    def levels(self) -> list[str | None]:
        return crossed_levels(self.factors)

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
        design = self.design.of_people(kept)
        return replace(self, sittings=sittings, known=self.known[kept], design=design)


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


def plain_cohort(people: Sequence[Trials]) -> Cohort:
    """For fitting alone: with no task at hand, it cannot be simulated."""
    sittings = tuple(Sitting(person.id, None, person, np.zeros(0, int)) for person in people)
    return Cohort(sittings, pd.DataFrame(index=[x.id for x in people]), plain_design(len(people)))


def cohort_of(
    task: Task,
    people: Sequence[Trials],
    names: Sequence[str] = (),
    by: Sequence[str] = (),
    formulas: Sequence[str | Formula] = (),
) -> Cohort:
    """`names` are the covariates. Whoever lacks one is left out, with a note."""
    notes: list[str] = []
    sittings = whole_sittings(task, people)
    factors: Factors = {}
    read = _formulas(task, names, formulas)
    references = {name: x for formula in read for name, x in formula.references.items()}
    if by:
        named = (covariates.named_with_reference(task, name) for name in by)
        wanted = {name: reference or references.get(name) for name, reference in named}
        sittings, factors = _by_level(task, sittings, wanted, notes)

    # Each covariate's text for each sitting, less the sittings that lack one.
    variables = dict.fromkeys(x for formula in read for x in formula.variables)
    numbers = {x.column for formula in read for x in formula.variables if x.is_number}
    columns = dict.fromkeys(x.column for x in variables if x.column not in factors)
    texts = pd.DataFrame({name: _covariate(task, sittings, name) for name in columns})
    texts = texts.reindex(range(len(sittings)))
    for name in columns:
        texts = _with_value(texts, name, references.get(name), sittings, notes)
    kept = [sittings[place] for place in texts.index]
    texts.index = pd.Index([sitting.person for sitting in kept])

    # The design has a cell for each person at each level, whether or not they were there.
    known = pd.DataFrame(index=texts.index.unique())
    rows = pd.MultiIndex.from_tuples([(x.person, x.level or "") for x in kept])
    grid = pd.MultiIndex.from_product([known.index, [x or "" for x in crossed_levels(factors)]])
    cells = pd.DataFrame(list(product(*factors.values())) * len(known), grid, list(factors))
    terms = {
        name: [Term(name, 1 / len(levels), 1, level, levels[0]) for level in levels[1:]]
        for name, levels in factors.items()
    }
    changing = [x for x in columns if tables.varies_within(texts[x], texts.index)]
    for variable in variables:
        name, column = variable.name, variable.column
        if column in factors:
            if variable.function:
                raise CogsmithError(f"{column!r} is in `by`, so it has levels, and no {name}.")
            continue
        own = texts[column]
        if column not in changing:
            own = own.groupby(level=0, sort=False).first()
        values = covariates.as_values(task, own, column in references, column in numbers)
        if not pd.api.types.is_float_dtype(values) and values.nunique() <= covariates.MOST_GROUPS:
            covariates.check_groups(task, values, references.get(column))
        values = covariates.transformed(values, variable.function).rename(name)
        terms[name] = covariates.terms_of(values, references.get(column))
        notes.append(_describe(values))
        if column in changing:
            cells[name] = values.set_axis(rows)
        else:
            known[name] = values
            cells[name] = values[grid.get_level_values(0)].to_numpy()
    is_present = grid.isin(rows).reshape(len(known), -1)
    design = design_of(read, list(factors), terms, cells, changing, is_present)
    own_formulas = dict.fromkeys(name for formula in read for name in formula.parameters)
    return Cohort(tuple(kept), known, design, factors, tuple(notes), tuple(own_formulas))


def require_whole_people(task: Task, cohort: Cohort) -> None:
    """A population takes its members as independent, which one person's sessions are not."""
    if not (named := within_columns(task.spec, cohort.factors)):
        return
    others = [name for name in task.spec.id_columns if name not in named]
    places = [sitting.places[0] for sitting in cohort.sittings]
    members = task.coder.cells.iloc[places][[*others, *named]].drop_duplicates()
    if members.duplicated(others).any():
        raise CogsmithError(
            f"With {named[0]!r} under `participant`, each person would count once for each "
            f"{named[0]}. Say `--by {named[0]}` for parameters in each, or move it to `block` for "
            "one set. If they are different people, say `similar_ids: different`."
        )


def _by_level(
    task: Task, whole: Sequence[Sitting], references: Mapping[str, str | None], notes: list[str]
) -> tuple[list[Sitting], Factors]:
    """`references` has each factor, with the level that was named as its reference."""
    cells = task.coder.cells
    used = np.concatenate([sitting.places for sitting in whole])
    columns = {name: column_of_trials(task, name) for name in references}
    factors = {name: _levels(x.iloc[used], references[name]) for name, x in columns.items()}
    levels = crossed_levels(factors)
    named, either = (word.join(map(repr, factors)) for word in (" and ", " or "))
    if len(levels) > _MOST_CELLS:
        raise CogsmithError(f"{named} cross into {len(levels)} cells. The limit is {_MOST_CELLS}.")
    owners = cells[PARTICIPANT]
    others = [name for name in task.spec.id_columns if name not in factors]
    if others and (among_ids := [x for x in factors if x in task.spec.id_columns]):
        owners = joined(cells, others, "/")
        parts = tables.listed(map(repr, among_ids))
        notes.append(f"Ids that differ only in {parts} are one person.")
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
            raise CogsmithError(
                f"{either} goes back and forth within a block of participant {person}. If people "
                "learn each condition apart, or models learn nothing, add it to `block`, with "
                "`order` and `recurring_blocks: resume`. Otherwise make it a `see`, and let the "
                "model choose between two parameters."
            )
        restarts |= stretches[-1] > new_block.sum()
        for number, level in enumerate(levels):
            inside = own == number
            ends = np.unique(stretches[inside], return_counts=True)[1].cumsum()
            trials = Trials(f"{person}/{level}", one.trials.rows[inside], tuple(ends.tolist()))
            if trials.n_scored(task.layout):
                sittings.append(Sitting(person, level, trials, one.places[inside]))
    if restarts:
        notes.append(f"So models also restart where {either} changes.")
    counts = pd.Series([sitting.person for sitting in sittings]).value_counts()
    if len(partial := counts.index[counts < len(levels)]):
        notes.append(f"Kept, without every {named}: participant {tables.in_order(partial)}.")
    return sittings, factors


def _levels(used: pd.Series, reference: str | None) -> list[str]:
    tables.refuse(used, covariates.is_absent(used, reference), "names no session or condition")
    levels = covariates.ordered_levels(used, reference)
    if not 2 <= len(levels) <= _MOST_LEVELS:
        raise CogsmithError(
            f"`by` needs 2 to {_MOST_LEVELS} sessions or conditions, and {used.name!r} has "
            f"{tables.listed(levels)}."
        )
    return levels


def _formulas(task: Task, names: Sequence[str], texts: Sequence[str | Formula]) -> list[Formula]:
    """A covariate is short for a formula, in which a column's name may be anything."""
    columns = [*task.rows.people, *task.cells]
    found = []
    for text in names:
        name, reference = covariates.named_with_reference(task, text)
        if name not in columns and set(name) & set(":*+("):
            found.append(read_formula(f"~ {text}", columns))
        else:
            references = {} if reference is None else {name: reference}
            found.append(Formula((), ((Variable(name),),), references))
    return found + [read_formula(x, columns) if isinstance(x, str) else x for x in texts]


def _with_value(
    texts: pd.DataFrame,
    name: str,
    reference: str | None,
    sittings: Sequence[Sitting],
    notes: list[str],
) -> pd.DataFrame:
    """Of the rows, which are numbered as the sittings are, those with a value in this column."""
    is_empty = covariates.is_absent(texts[name], reference)
    if is_empty.all():
        raise CogsmithError(f"No participant has a value of {name!r}.")
    staying = {sittings[place].person for place in texts.index[~is_empty]}
    lacking = [sittings[place] for place in texts.index[is_empty]]
    if out := dict.fromkeys(x.trials.id if x.person in staying else x.person for x in lacking):
        who = tables.in_order(out)
        notes.append(f"Left out, with no {name!r} ({len(out)}): participant {who}.")
    return texts[~is_empty]


def _describe(values: pd.Series) -> str:
    if not pd.api.types.is_float_dtype(values):
        sizes = tables.listed(f"{n} {x}" for x, n in values.value_counts(sort=False).items())
        return f"The covariate {values.name!r} is taken as groups: {sizes}."
    span = f"from {values.min():g} to {values.max():g}"
    return f"The covariate {values.name!r} is taken as a number, {span}."


def _covariate(task: Task, sittings: Sequence[Sitting], name: str) -> pd.Series:
    """Text for each sitting."""
    cells = task.coder.cells
    if (of_people := covariates.column_of_people(task, name)) is not None:
        owners = cells[PARTICIPANT].iloc[[sitting.places[0] for sitting in sittings]]
        return of_people[owners].reset_index(drop=True)
    places = np.concatenate([sitting.places for sitting in sittings])
    numbers = np.repeat(range(len(sittings)), [len(sitting.places) for sitting in sittings])
    owned = cells[name].iloc[places].set_axis(numbers)
    if (texts := covariates.one_for_each(owned, pd.RangeIndex(len(sittings)))) is None:
        within = "a session or condition" if sittings[0].level else "a participant"
        raise CogsmithError(
            f"{name!r} changes within {within}, so it is no covariate. If it has one value for "
            "each session or condition, name those with `by`. If it is a trial's own measure, "
            f"name the parameter that follows it, as in the formula 'beta ~ {name}'."
        )
    return texts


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
