"""The people in a population fit: their trials in each session, and their covariates."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cogsmith.data import tables
from cogsmith.errors import CogsmithError
from cogsmith.tasks import covariates
from cogsmith.tasks.columns import PARTICIPANT
from cogsmith.tasks.covariates import Term
from cogsmith.tasks.design import Design, design_of, plain_design
from cogsmith.tasks.filters import in_order
from cogsmith.tasks.formulas import Formula, Variable, read_formula
from cogsmith.tasks.layout import Layout, Trials
from cogsmith.tasks.sittings import Factors, Sitting, by_level, crossed_levels, whole_sittings
from cogsmith.tasks.task import Task, within_columns


@dataclass(frozen=True)
class Cohort:
    sittings: tuple[Sitting, ...]
    known: pd.DataFrame  # a row for each person, and a column for each covariate that is theirs
    design: Design  # for the same people
    factors: Factors = field(default_factory=dict)  # within people
    notes: tuple[str, ...] = ()
    named: tuple[str, ...] = ()  # the parameters that have formulas of their own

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


def plain_cohort(people: Sequence[Trials]) -> Cohort:
    """For fitting alone: with no task at hand, it cannot be simulated."""
    sittings = tuple(Sitting(person.id, None, person, np.zeros(0, int)) for person in people)
    return Cohort(sittings, pd.DataFrame(index=[x.id for x in people]), plain_design(len(people)))


def cohort_of(
    task: Task,
    people: Sequence[Trials],
    names: Sequence[str] = (),
    by: Sequence[str] = (),
    formulas: Sequence[str] = (),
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
        sittings, factors = by_level(task, sittings, wanted, notes)
    variables = dict.fromkeys(x for formula in read for one in formula.products for x in one)
    numbers = {x.column for formula in read for one in formula.products for x in one if x.is_number}
    columns = dict.fromkeys(x.column for x in variables if x.column not in factors)
    texts = pd.DataFrame({name: _covariate(task, sittings, name) for name in columns})
    texts = texts.reindex(range(len(sittings)))
    for name in columns:
        texts = _with_value(texts, name, references.get(name), sittings, notes)
    kept = [sittings[place] for place in texts.index]
    texts.index = pd.Index([sitting.person for sitting in kept])
    known = pd.DataFrame(index=texts.index.unique())
    rows = pd.MultiIndex.from_tuples([(x.person, x.level or "") for x in kept])
    grid = pd.MultiIndex.from_product([known.index, [x or "" for x in crossed_levels(factors)]])
    cells = pd.DataFrame(list(product(*factors.values())) * len(known), grid, list(factors))
    terms = {
        name: [Term(name, 1 / len(levels), 1, level, levels[0]) for level in levels[1:]]
        for name, levels in factors.items()
    }
    changing = [x for x in columns if tables.labels(texts[x]).groupby(level=0).nunique().max() > 1]
    for variable in variables:
        name, column = variable.name, variable.column
        if column in factors:
            if variable.function:
                raise CogsmithError(f"{column!r} is in `by`, so it has levels, and no {name}.")
            continue
        own = (
            texts[column]
            if column in changing
            else texts[column].groupby(level=0, sort=False).first()
        )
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


def _formulas(task: Task, names: Sequence[str], texts: Sequence[str]) -> list[Formula]:
    """A covariate is short for a formula, in which a column's name may be anything."""
    columns = [*task.rows.people, *task.cells]
    found = []
    for text in names:
        name, reference = covariates.named_with_reference(task, text)
        if name not in columns and set(name) & set(":*+("):
            found.append(read_formula(f"~ {text}", columns))
        else:
            references = {} if reference is None else {name: reference}
            found.append(Formula((), ((Variable(name),),), {**references}))
    return found + [read_formula(text, columns) for text in texts]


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
        notes.append(f"Left out, with no {name!r} ({len(out)}): participant {in_order(out)}.")
    return texts[~is_empty]


def _describe(values: pd.Series) -> str:
    if not pd.api.types.is_float_dtype(values):
        sizes = tables.listed(f"{n} {x}" for x, n in values.value_counts(sort=False).items())
        return f"The covariate {values.name!r} is taken as groups: {sizes}."
    return (
        f"The covariate {values.name!r} is taken as a number, from {values.min():g} to "
        f"{values.max():g}."
    )


def _covariate(task: Task, sittings: Sequence[Sitting], name: str) -> pd.Series:
    """Text for each sitting."""
    cells = task.coder.cells
    if (of_people := covariates.column_of_people(task, name)) is not None:
        owners = cells[PARTICIPANT].iloc[[sitting.places[0] for sitting in sittings]]
        return of_people[owners].reset_index(drop=True)
    places = np.concatenate([sitting.places for sitting in sittings])
    numbers = np.repeat(range(len(sittings)), [len(sitting.places) for sitting in sittings])
    filled = cells[name].iloc[places].set_axis(numbers)
    filled = filled[~covariates.is_absent(filled)]
    if tables.labels(filled).groupby(level=0).nunique().max() > 1:
        within = "a session or condition" if sittings[0].level else "a participant"
        raise CogsmithError(
            f"{name!r} changes within {within}, so it is no covariate. If it has one value for "
            "each session or condition, name those with `by`."
        )
    return filled.groupby(level=0).first().reindex(range(len(sittings)), fill_value="")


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
