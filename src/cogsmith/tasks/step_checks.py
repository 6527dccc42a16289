"""Checks that a trial's steps fit together."""

import re
from collections.abc import Sequence

from cogsmith.data.tables import label
from cogsmith.tasks.steps import (
    Choose,
    Grid,
    Outcome,
    Respond,
    See,
    Step,
    grid_columns,
    grid_shape,
    leaves,
)


def check_steps(steps: Sequence[Step]) -> None:
    _check_responses_are_unseen(steps)
    sizes: dict[str, int] = {}  # of the choices and categories so far
    options = {step.name: len(step.options) for step in steps if isinstance(step, Choose)}

    not_always_asked = {step.name for step in steps if isinstance(step, Choose) and step.asked_if}

    def check_grid(name: str, given: tuple[str, ...], grid: Grid, *tails: tuple[int, ...]) -> None:
        if unknown := [step for step in given if step not in sizes]:
            raise ValueError(f"{name}: {unknown[0]!r} is not an earlier choice or category")
        shapes = [(*(sizes[step] for step in given), *tail) for tail in tails]
        if shapes and grid_shape(grid) not in shapes:
            raise ValueError(f"{name}: {grid} has shape {grid_shape(grid)}, not {shapes[0]}")

    for step in steps:
        _check_codes(step)
        if isinstance(step, Respond):
            continue
        if isinstance(step, Choose):
            if rule := step.available:
                if unsure := set(rule.given) & not_always_asked:
                    raise ValueError(f"{step.name}: {min(unsure)} is not always asked")
                check_grid(step.name, rule.given, rule.mask, (len(step.options),))
        else:
            shape = grid_shape(step.source)
            _check_role(step, follows_choice=bool(sizes.keys() & options.keys()) or not options)
            if len(grid_columns(step.source)) != len(leaves(step.source)):
                raise ValueError(f"{step.name}: `column` must hold column names; quote numbers")
            if step.by_option and shape[:1] != (options.get(step.by_option),):
                raise ValueError(f"{step.name} needs one entry for each option of {step.by_option}")
            if isinstance(outcome := step.simulate, Outcome):
                if shape and (outcome.correct or outcome.probability is not None):
                    raise ValueError(f"{step.name}: simulate an array with `stored` or `mean`")
                if step.levels and outcome.mean is not None:
                    raise ValueError(f"{step.name}: a category has no `mean`")
                n_values = len(step.levels or outcome.values)
                tails = [] if outcome.correct else [shape]
                if outcome.probability is not None:
                    tails = [(), (2,)] if n_values == 2 else [(n_values,)]
                check_grid(step.name, outcome.given, outcome.grid, *tails)
        if step.codes and not grid_shape(step.source):
            sizes[step.name] = len(step.codes)


def _check_responses_are_unseen(steps: Sequence[Step]) -> None:
    """A second step on the column of a time or a rating would give it away."""
    times = [x.time for x in steps if isinstance(x, Choose) and x.time]
    used = [*times, *(name for step in steps for name in grid_columns(step.source))]
    for name in [*times, *(x.source for x in steps if isinstance(x, Respond))]:
        if used.count(name) > 1:
            raise ValueError(
                f"{name!r} is a time or a rating, and no other step may use it. Models can read "
                "it once they have predicted it"
            )


def _check_codes(step: Step) -> None:
    spellings = step.codebook.spellings
    if not all(spellings) or (isinstance(step, Choose) and len(spellings) < 2):
        raise ValueError(f"{step.name}: a choice needs at least 2 options, and each one a code")
    groups = [set(map(label, codes)) for codes in (*spellings, step.missed)]
    if sum(map(len, groups)) > len(set().union(*groups)):
        raise ValueError(f"{step.name}: a code is listed twice (letter case does not count)")
    owners: dict[str, int] = {}
    for code, index in step.codebook.labels().items():
        bare = re.sub(r"""^\[\s*u?(['"])(.+)\1\s*\]$""", r"\2", code)
        if owners.setdefault(bare, index) != index:
            raise ValueError(
                f"{step.name}: two options are both {bare!r}, in other brackets or quotes. Give "
                "one option several codes, as in `options: {left: [a, b], right: [c, d]}`"
            )


def _check_role(step: See, follows_choice: bool) -> None:
    if step.role == "outcome" and (step.levels or not follows_choice):
        raise ValueError(f"{step.name}: an outcome is a number that follows a choice")
    if step.role == "state" and (not step.levels or grid_shape(step.source)):
        raise ValueError(f"{step.name}: a state is one column, with `levels`")
    if step.range and (step.levels or step.range[0] > step.range[1]):
        raise ValueError(f"{step.name}: `range` is the lowest and the highest of a number")
