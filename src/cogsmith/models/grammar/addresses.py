"""The addresses that an outlet offers: its options, their features, places and cues."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from cogsmith.models.grammar.columns import Column
from cogsmith.models.grammar.history import Helpers
from cogsmith.models.grammar.words import Address, Outlet
from cogsmith.models.library.inputs import number
from cogsmith.tasks.steps import Choose

_FEWEST_ON_GRID = 9
_REACHES = (0.7, 2.0)  # in steps between neighbours
_N_BUMPS = 6  # that cover a number's range
_MOST_CUES = 32
_MOST_GENERALISED = 4  # numbers


def layouts_of(step: Choose, helpers: Helpers) -> dict[str, str]:
    """In words, with the variable that holds the distances between options. If the task file does
    not say how numbered options lie, each way that they might is tried."""
    count = len(step.options)
    side = math.isqrt(count)
    if step.relabel or count < 3:
        return {}
    is_numbered = all(isinstance(code, int | float) for code in step.codes)
    guessed: list[str | tuple[int, int]] = ["ring"] if count == 3 else []
    guessed += ["line"] if is_numbered else []
    guessed += ["ring"] if is_numbered and count > 3 else []
    guessed += [(side, side)] if is_numbered and side**2 == count >= _FEWEST_ON_GRID else []
    found = {}
    for layout in [step.arrangement] if step.arrangement else guessed:
        places = f"np.arange({count})"
        gaps = f"np.abs({places}[:, None] - {places})"
        kind, words = layout, f"on a {layout}"
        if layout == "ring":
            gaps = f"{count / 2:g} - np.abs({count / 2:g} - {gaps})"
        elif isinstance(layout, tuple):
            kind, words = "grid", f"on a grid of {layout[0]} by {layout[1]}"
            row = helpers.carried(f"{step.name}_row", f"{places} // {layout[1]}")
            column = helpers.carried(f"{step.name}_column", f"{places} % {layout[1]}")
            gaps = f"np.sqrt(({row}[:, None] - {row}) ** 2 + ({column}[:, None] - {column}) ** 2)"
        found[words] = helpers.carried(f"{step.name}_{kind}_distances", gaps)
    return found


def choice_addresses(
    outlet: Outlet,
    choice: Column,
    before: Sequence[Column],
    after: Sequence[Column],
    layouts: Mapping[str, str],
    helpers: Helpers,
) -> Iterator[Address]:
    count = outlet.size
    own = Address(choice.name, "option", (count,), "the option", at=choice.code)
    pointed = [
        Address(x.name, "pointed", (count,), "the option", f"the {x.name}", x.code, when=x.when)
        for x in pointers(after, count)
    ]
    yield from (own, *pointed)
    is_ring = count == 2 or "on a ring" in layouts
    anchors = [*pointers(before, count), *map(helpers.previous, [choice, *pointers(after, count)])]
    for target in (own, *pointed) if is_ring else ():
        yield from _around_ring(target, anchors, count)
    for words, distances in layouts.items() if count > 3 else ():
        for target, reach in ((x, y) for x in (own, *pointed) for y in _REACHES):
            yield replace(
                target,
                name=f"near_{target.name}",
                kind="nearby",
                subject=f"whatever is near, {words}, to the option",
                at="",
                share=f"np.exp(-{distances}[{target.at}] / reach)",
                reach=reach,
            )
    yield from _by_features(outlet, choice, before, helpers)
    for name, cues, n_cues, words in _cues(outlet, before, helpers):
        for target in (own, *pointed):
            yield replace(
                target,
                name=name if target is own else f"{target.name}_{name}",
                kind="cues",
                shape=(count, n_cues),
                subject=f"the option, {words},",
                share=cues,
                cues=cues,
            )
    for column in (*before, *after):
        if column.shape == (count,) and not column.levels:
            share = f"np.nan_to_num({column.code})" if column.when else column.code
            event = f"high in {column.name}"
            yield Address(column.name, "every", (count,), "the option", event, share=share)


def lean_addresses(outlet: Outlet, before: Sequence[Column], helpers: Helpers) -> Iterator[Address]:
    yield Address("", "lean", ())
    for name, cues, n_cues, words in _cues(outlet, before, helpers):
        yield Address(name, "lean", (n_cues,), words, share=cues, cues=cues)


def pointers(columns: Sequence[Column], n_options: int) -> list[Column]:
    """Categories with a level for each option, so that each may name one."""
    return [x for x in columns if len(x.levels) == n_options and not x.shape]


def _around_ring(target: Address, anchors: Sequence[Column], count: int) -> Iterator[Address]:
    for name, sign in (("after", "+"), ("before", "-")) if count > 2 else ():
        yield replace(
            target,
            name=f"{name}_{target.name}",
            kind="pointed",
            subject=f"the option {name} the one",
            at=f"({target.at} {sign} 1) % {count}",
        )
    for anchor in anchors:
        words = anchor.phrase().words
        step = f"the step from {words}" if count > 2 else f"the move, matching {words} or not,"
        yield replace(
            target,
            name=f"{target.name}_step",
            kind="relative",
            subject=step,
            at=f"({target.at} - {anchor.code}) % {count}",
            cells=f"(np.arange({count}) - {anchor.code}) % {count}",
            when=" and ".join(filter(None, [target.when, anchor.when])),
        )


def _by_features(
    outlet: Outlet, choice: Column, before: Sequence[Column], helpers: Helpers
) -> Iterator[Address]:
    count = outlet.size

    def having(name: str, code: str, size: int, subject: str) -> Address:
        table = helpers.worked_out(f"{name}_of_options", code, outlet)
        share = f"{table}[{choice.code}]"
        return Address(name, "feature", (size,), subject, share=share, features=table)

    if len(naming := pointers(before, count)) > 1:
        codes = ", ".join(x.code for x in naming)
        matches = f"1.0 * (np.arange({count})[:, None] == np.array([{codes}]))"
        names = ", ".join(x.name for x in naming)
        yield having(
            "match", matches, len(naming), f"the option that matches on the dimension ({names})"
        )
    described = [x for x in before if x.shape[:1] == (count,) and len(x.shape) < 3 and not x.when]
    kinds = [x for x in described if x.levels]
    for column in (x for x in kinds if len(x.shape) == 1):
        subject, at = f"the {column.name}", f"{column.code}[{choice.code}]"
        yield Address(
            column.name, "feature", (len(column.levels),), subject, at=at, cells=column.code
        )
    flags = [code for x in kinds for code in _one_hot(x)]
    n_flags = sum(len(x.levels) * math.prod(x.shape[1:]) for x in kinds)
    if len(flags) > 1 and n_flags <= _MOST_CUES:
        names = " or ".join(x.name for x in kinds)
        table = f"1.0 * np.hstack(({', '.join(flags)}))"
        yield having("feature", table, n_flags, f"options with the feature (of {names})")
    amounts = [x for x in described if not x.levels and np.ptp(x.values)]
    if 0 < (size := sum(math.prod(x.shape[1:]) for x in amounts)) <= _MOST_CUES:
        names = " or ".join(x.name for x in amounts)
        table = f"np.column_stack(({', '.join(map(_scaled, amounts))},))"
        yield having("attribute", table, size, f"options with much of the attribute (of {names})")


def _one_hot(column: Column) -> list[str]:
    levels = f"np.arange({len(column.levels)})"
    if len(column.shape) == 1:
        return [f"{column.code}[:, None] == {levels}"]
    return [f"{column.code}[:, {k}:{k + 1}] == {levels}" for k in range(column.shape[1])]


def _scaled(column: Column) -> str:
    """Within -1 and 1, about. What is present or absent stays 1 or 0."""
    low, high = np.nanmin(column.values), np.nanmax(column.values)
    if low in (0, -1) and high == 1:
        return column.code
    return f"({column.code} - {number((low + high) / 2)}) / {number((high - low) / 2)}"


def _cues(
    outlet: Outlet, before: Sequence[Column], helpers: Helpers
) -> Iterator[tuple[str, str, int, str]]:
    """Vectors that describe a trial: each one's name, variable, length and words."""
    numbers = [x for x in before if not (x.levels or x.when or x.is_response) and np.ptp(x.values)]
    for column in numbers:
        if len(column.shape) == 1 and column.shape[0] <= _MOST_CUES:
            code = _scaled(column)
            if code != column.code:
                code = helpers.worked_out(f"{column.name}_cues", code, outlet)
            yield column.name, code, column.shape[0], f"given the cues in {column.name}"
    single = [x for x in numbers if not x.shape]
    if 1 < len(single) <= _MOST_CUES:
        code = helpers.worked_out("cues", f"np.array([{', '.join(map(_scaled, single))}])", outlet)
        yield "cues", code, len(single), f"given {' and '.join(x.name for x in single)}"
    kinds = [x for x in before if x.levels and not x.shape and not x.is_response]
    if len(kinds) > 1 and (size := sum(len(x.levels) for x in kinds)) <= _MOST_CUES:
        flags = ", ".join(f"np.arange({len(x.levels)}) == {x.code}" for x in kinds)
        code = helpers.worked_out("levels", f"1.0 * np.concatenate(({flags}))", outlet)
        yield "levels", code, size, f"given each of {' and '.join(x.name for x in kinds)}"
    for column in [x for x in single if not x.is_binary][:_MOST_GENERALISED]:
        low, high = np.quantile(column.values, [0.01, 0.99])
        if high > low:
            centres = f"np.linspace({number(low)}, {number(high)}, {_N_BUMPS})"
            width = number((high - low) / (_N_BUMPS - 1))
            bumps = f"np.exp(-((({column.code} - {centres}) / {width}) ** 2))"
            code = helpers.worked_out(f"like_{column.name}", bumps, outlet)
            yield f"like_{column.name}", code, _N_BUMPS, f"at a similar {column.name}"
