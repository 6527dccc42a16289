"""All that a task gives the grammar to build with. It goes by what columns hold, never by name."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from cogsmith.data.tables import label
from cogsmith.models.grammar import addresses, angles, prospects
from cogsmith.models.grammar.columns import Column, columns_of, columns_of_rates
from cogsmith.models.grammar.history import Helpers
from cogsmith.models.grammar.words import NO_CONTEXT, ONE, Context, Outlet, Phrase
from cogsmith.models.library.inputs import Sample, Stage, as_word
from cogsmith.models.library.parts import Library, Part
from cogsmith.responses.angles import Angle
from cogsmith.responses.scales import Scale
from cogsmith.syntax import names_read
from cogsmith.tasks.layout import Layout, Trials
from cogsmith.tasks.steps import Choose
from cogsmith.tasks.task import Task

_MOST_NUMBERS = 8  # that are transformed, remembered or compared
_MOST_GATES = 48
_MOST_CONTEXTS = 12
_MOST_ROWS = 128  # of a context
_MOST_REMEMBERED_LEVELS = 8  # of a last choice that selects a table


@dataclass(frozen=True)
class Vocabulary:
    library: Library  # with the helpers
    outlets: list[Outlet]
    helpers: dict[str, Part]  # the bookkeeping that sets each variable of the phrases
    columns: dict[str, Column]  # that an idea may read, by name


def task_vocabulary(task: Task, people: Sequence[Trials], library: Library) -> Vocabulary:
    layout = task.layout
    sample = Sample(layout, np.vstack([person.rows for person in people]))
    columns = list(columns_of(task, sample, library.stages))
    helpers = Helpers(names_in(library))
    outlets = []
    for position, response in enumerate(layout.steps):
        before = [x for x in columns if x.known_at <= position]
        after = [x for x in columns if x.known_at > position]
        own = next(x for x in columns if x.name == response.name)
        step = next(x for x in task.spec.trial if x.name == response.name)
        index = max(0, layout.field(own.name).after - 1)
        stage = library.stages[index]
        outcome = _outcome(stage, task, columns)
        if isinstance(response, Scale):
            outlets += _of_answer(response, own, index, stage, (before, after), outcome, helpers)
            continue
        assert isinstance(step, Choose)
        layouts = addresses.layouts_of(step, helpers)
        outlet = _choice(own.name, index, stage, step, "on a line" in layouts)
        outlet.position = position
        after.remove(own)
        outlet.by_option = [*_by_option(outlet, step, before, layouts), *prospects.by_option(stage)]
        outlet.by_option += _near_numbers(step, [*before, *map(helpers.previous, _numbers(after))])
        outlet.gates = prospects.gates(stage)
        outlet.addresses += addresses.choice_addresses(outlet, own, before, after, layouts, helpers)
        outlets.append(_with_leanings(outlet, before, [own, *after], outcome, helpers))
        if response.measure:
            boundary = replace(_boundary(outlet), position=position)
            outlets.append(_with_leanings(boundary, before, [own, *after], outcome, helpers))
    columns += [helpers.previous(x) for x in columns if not x.shape]
    return _with_helpers(library, outlets, helpers, columns)


def rates_vocabulary(layout: Layout, trials: Trials, library: Library) -> Vocabulary:
    [stage] = library.stages
    outlet = _choice("choice", 0, stage, Choose(choose="choice", options=("A", "B")), False)
    outlet.by_option = prospects.by_option(stage)
    columns = columns_of_rates(Sample(layout, trials.rows))
    single = [x for x in columns if not x.shape]
    outlet.gates = [*prospects.gates(stage), *(gate for x in single for gate in _gates_of(x))]
    return _with_helpers(library, [outlet], Helpers(names_in(library)), columns)


def names_in(library: Library) -> set[str]:
    lines = [code for part in library.parts.values() for code in part.code.values()]
    return {*library.dials, *names_read("\n".join(lines))}


def _with_helpers(
    library: Library, outlets: list[Outlet], helpers: Helpers, columns: Sequence[Column]
) -> Vocabulary:
    def needs(name: str) -> tuple[str, ...]:
        used = names_read(" ".join(helpers.parts[name].code.values()))
        return tuple(helpers.parts[x].name for x in helpers.parts if x in used and x != name)

    parts = {name: replace(part, needs=needs(name)) for name, part in helpers.parts.items()}
    library = replace(library, parts=library.parts | {part.name: part for part in parts.values()})
    return Vocabulary(library, outlets, parts, {x.name: x for x in columns})


def _choice(name: str, index: int, stage: Stage, step: Choose, is_line: bool) -> Outlet:
    outlet = Outlet(name, index, name, stage.n_options, "choose", "logits")
    outlet.asked = f"{stage.choice} >= 0" if stage.may_be_unasked else ""
    if not (step.relabel or stage.gives_answer_away) and (stage.n_options == 2 or is_line):
        towards = f"a higher {name}" if is_line else f"{name} = {label(step.codes[1])}"
        outlet.direction = tuple(np.linspace(0, 1, stage.n_options))
        outlet.leaning = (f"lean towards {towards}", f"lean away from {towards}")
    return outlet


def _boundary(of: Outlet) -> Outlet:
    leaning = tuple(f"want {x} evidence for their {of.step}" for x in ("more", "less"))
    outlet = Outlet("boundary", of.stage, of.step, 1, "pace", "threshold", asked=of.asked)
    return replace(outlet, direction=(1,), leaning=leaning, unit=0.1)  # type: ignore[arg-type]


def _of_answer(
    scale: Scale,
    own: Column,
    index: int,
    stage: Stage,
    columns: tuple[list[Column], list[Column]],
    outcome: tuple[Column, str] | None,
    helpers: Helpers,
) -> list[Outlet]:
    """Its mean and its SD. `columns` are those before and after it."""
    [target] = [x for x in stage.targets["rating"] if x.rating == own.name]
    mean = Outlet(own.name, index, own.name, 1, "expect", "expected", own.name, own.known_at - 1)
    mean.direction = (1,)
    spread = replace(mean, name="scatter", variable="scatter", unit=0.1, addresses=[], gates=[])
    spread.leaning = (f"vary more in their {own.name}", f"vary less in their {own.name}")
    mean.leaning = (f"give a higher {own.name}", f"give a lower {own.name}")
    mean.unit = float(target.roles["scale_span"]) / (50 if isinstance(scale, Angle) else 10)
    around = [x for group in columns for x in group if angles.is_on(scale, x, target)]
    before, after = ([x for x in group if x not in around] for group in columns)
    outcome = None if outcome and outcome[0] in around else outcome
    for outlet in (mean, spread):
        _with_leanings(outlet, before, after, outcome, helpers)
        outlet.inputs += angles.phrases(scale, around, target, helpers, outlet is spread)
    return [mean, spread]


def _outcome(stage: Stage, task: Task, columns: Sequence[Column]) -> tuple[Column, str] | None:
    """With the condition that it is a win."""
    named = [x for x in columns if x.name == task.learning.outcome]
    if "won" not in stage.roles:
        return next(((x, f"{x.code} > {x.mean}") for x in named if len(x.values)), None)
    code = stage.roles["outcome"]
    parts = [x for x in columns if x.code in re.findall(r"task\.\w+", code)]
    if len(parts) == 1:
        return parts[0], stage.roles["won"]
    signs = [-1 if re.search(rf"-\s*(np.nan_to_num\(-?)?{x.code}\b", code) else 1 for x in parts]
    sizes = np.array(
        [
            sign * np.quantile(x.values, [0.1, 0.5, 0.9])
            for sign, x in zip(signs, parts, strict=True)
        ]
    )
    summed = Column("outcome", f"({code})", parts[-1].known_at, values=sizes.sum(axis=0))
    return summed, stage.roles["won"]


def _numbers(columns: Sequence[Column]) -> list[Column]:
    """A category with two levels is a number too."""
    single = [entry for x in columns for entry in x.entries()]
    return [x for x in single if not x.levels and len(np.unique(x.values)) > 1][:_MOST_NUMBERS]


def _gates_of(column: Column) -> list[Phrase]:
    return [*([] if column.levels else [column.phrase()]), *column.flags()]


def _with_leanings(
    outlet: Outlet,
    before: Sequence[Column],
    after: Sequence[Column],
    outcome: tuple[Column, str] | None,
    helpers: Helpers,
) -> Outlet:
    """With all that is one number a trial: gates, signals and contexts."""
    of_trial = [x for x in before if x.shape[:1] != (outlet.size,)]
    seen = [entry for x in of_trial for entry in x.entries()]
    results = [entry for x in after if not x.shape for entry in x.entries()]
    results = [x for x in results if len(x.levels) <= _MOST_REMEMBERED_LEVELS]
    earlier = [x for x in seen if x.is_response]
    last = [helpers.previous(x) for x in [*results, *earlier]]
    gates = [*outlet.gates, *(gate for x in seen for gate in _gates_of(x))]
    gates += _summaries(before, outlet.size)
    trial = helpers.trial()
    gates.append(Phrase("trial", trial, "the trial's number in its block"))
    gates.append(Phrase("log_trial", f"np.log1p({trial})", "the log of the trial's number"))
    gates += _of_history(outcome, results, last, helpers)
    gates += [gate for x in last for gate in _gates_of(x)]
    outlet.gates = gates[:_MOST_GATES]
    outlet.late_gates = [gate for x in results if not x.is_choice for gate in _gates_of(x)]
    outlet.signals = [ONE, *_of_outcome(outcome, results, helpers)]
    outlet.late_gates += [x for x in outlet.signals if x.kind == "surprise"]
    others = [x for x in [*results, *seen] if not x.is_choice and (not outcome or x != outcome[0])]
    outlet.signals += [x.phrase() for x in _numbers(others)]
    outlet.signals += [
        x.phrase(code="1.0 * {}", words=f"chance of {{}} = {escaped(x.levels[1])}")
        for x in others
        if len(x.levels) == 2
    ][:_MOST_NUMBERS]
    outlet.contexts = _contexts(seen, last, outcome, helpers)
    if outlet.direction:
        outlet.addresses += addresses.lean_addresses(outlet, before, helpers)
        outlet.inputs = [*_transformed(_numbers(seen), helpers)]
        outlet.lean_signals = [*_on_occasions(_numbers([*seen, *results]), results, outcome)]
    return outlet


def _summaries(before: Sequence[Column], n_options: int) -> Iterator[Phrase]:
    for column in before:
        if column.shape == (n_options,) and not (column.levels or column.when):
            yield column.phrase("mean_{}", "{}.mean()", "the options' mean {}")
            yield column.phrase("gap_in_{}", "{0}.max() - {0}.min()", "the options' gap in {}")


def _of_history(
    outcome: tuple[Column, str] | None,
    results: Sequence[Column],
    last: Sequence[Column],
    helpers: Helpers,
) -> Iterator[Phrase]:
    kinds = [x for x in last if x.levels]
    for one, other in combinations(kinds, 2):
        if one.is_choice and len(one.levels) == len(other.levels):
            words = f"{one.phrase().words} was the same as {other.phrase().words}"
            name = f"{one.name}_as_{other.name.removeprefix('previous_')}"
            yield Phrase(name, f"{one.code} == {other.code}", words, True)
    if not outcome:
        return
    column, _ = outcome
    yield Phrase(f"usual_{column.name}", helpers.recent(column), f"the recent {column.name}")
    yield Phrase("surprise", helpers.surprise(column), f"the surprise at the last {column.name}")
    if column not in results:
        yield helpers.previous(column).phrase()
    if not column.is_binary:
        won = _previous_win(outcome, helpers)
        yield Phrase("a_win", f"{won} == 1", f"the last {column.name} was good", True)
        yield Phrase("no_win", f"{won} == 0", f"the last {column.name} was not good", True)


def _previous_win(outcome: tuple[Column, str], helpers: Helpers) -> str:
    column, won = outcome
    return helpers.carried(f"was_good_{column.name}", "-1", f"{{}} = int({won})", column.when)


def _of_outcome(
    outcome: tuple[Column, str] | None, results: Sequence[Column], helpers: Helpers
) -> Iterator[Phrase]:
    if not outcome:
        return
    column, won = outcome
    name, code = column.name, column.code
    good, bad = f"high {name}", f"low {name}"
    either = f"high rather than low {name}"
    if column.is_binary:
        low, high = np.unique(column.values)
        good, bad = f"{name} = {high:g}", f"{name} = {low:g}"
        either = f"{good} rather than {low:g}"
    usual = helpers.recent(column)
    signed = name if column.is_binary else f"{name}_sign"
    signals = [
        *([] if column.is_binary else [Phrase(name, code, name, kind="outcome")]),
        Phrase(
            signed,
            f"1.0 if {won} else -1.0",
            either,
            kind="sign",
            is_whole=True,
        ),
        Phrase(f"high_{name}", won, good, kind="win", is_whole=True),
        Phrase(f"low_{name}", f"not {won}", bad, kind="loss", is_whole=True),
        Phrase(f"{name}_gain", f"{code} - {usual}", f"{name}, against the recent one", kind="gain"),
        Phrase(
            f"{name}_surprise", f"abs({code} - {usual})", f"surprise at {name}", kind="surprise"
        ),
    ]
    for other in [x for x in _numbers(results) if x != column and not (x.is_response or x.when)][
        :3
    ]:
        words = f"{name}, against {other.name}"
        signals.append(Phrase(f"{name}_over_{other.name}", f"{code} - {other.code}", words))
    yield from (replace(signal, when=column.when) for signal in signals)
    if not column.is_binary:
        is_record = f"{code} >= {helpers.highest(column)}"
        words = f"a record {name}"
        yield Phrase(f"record_{name}", "1", words, when=is_record, kind="record", is_whole=True)


def _contexts(
    seen: Sequence[Column],
    last: Sequence[Column],
    outcome: tuple[Column, str] | None,
    helpers: Helpers,
) -> list[Context]:
    # A choice that was not asked is no index.
    present = [y for x in seen if not (x.is_choice and x.when) and (y := x.context())]
    past = [y for x in last if (y := x.context())]
    if outcome and not outcome[0].is_binary:
        name, key = outcome[0].name, _previous_win(outcome, helpers)
        past.append(Context(f"previous_{name}", f"kind of last {name}", (key,), (3,)))
    pairs = [one.crossed(other) for one, other in combinations(present, 2)][:3]
    pairs += [past[0].crossed(other) for other in [*past[1:], *present[-1:]] if past]
    if len(present) > 2:
        whole = present[0]
        for other in present[1:]:
            whole = whole.crossed(other)
        pairs.insert(0, whole)
    found = [x for x in [*present[-6:], *past, *pairs] if np.prod(x.sizes) <= _MOST_ROWS]
    return [NO_CONTEXT, *found[:_MOST_CONTEXTS]]


def _transformed(numbers: Sequence[Column], helpers: Helpers) -> Iterator[Phrase]:
    graded = [x for x in numbers if not x.is_binary]
    for column in graded:
        yield from _curves(column)
        record = column.phrase("record_{}", f"{{}} > {helpers.highest(column)}", "{} is a record")
        yield replace(record, is_flag=True)
    for one, other in combinations([x for x in graded if not x.when][:5], 2):
        pair = (one.name, other.name)
        gap = f"{one.code} - {other.code}"
        yield Phrase("{}_less_{}".format(*pair), gap, "{} less {}".format(*pair))
        words = "{} is above {}".format(*pair)
        yield Phrase("{}_above_{}".format(*pair), f"{one.code} > {other.code}", words, True)
        if one.is_positive and other.is_positive:
            share = f"{one.code} / ({one.code} + {other.code} + 1e-9)"
            yield Phrase("{}_to_{}".format(*pair), share, "{} in proportion to {}".format(*pair))


def _curves(column: Column) -> Iterator[Phrase]:
    if column.is_positive:
        typical = f"{np.nanmedian(column.values[column.values > 0]) / 4:.2g}"
        yield column.phrase("{}_squared", "{} ** 2", "the square of {}")
        yield column.phrase("log_{}", f"np.log({{}} + {typical})", "the log of {}")
    else:
        yield column.phrase("size_of_{}", "np.abs({})", "the size of {}")
        yield column.phrase("sign_of_{}", "np.sign({})", "the sign of {}")
        yield column.phrase("root_of_{}", "np.sign({0}) * np.sqrt(np.abs({0}))", "the root of {}")


def _on_occasions(
    numbers: Sequence[Column], results: Sequence[Column], outcome: tuple[Column, str] | None
) -> Iterator[Phrase]:
    """A number that is remembered only when something happens."""
    occasions = [flag for x in results if x.is_binary for flag in x.flags()]
    if outcome and not outcome[0].is_binary:
        occasions.append(Phrase("a_win", outcome[1], f"{outcome[0].name} is good"))
    for column in numbers[:4]:
        for occasion in (x for x in occasions[:6] if not x.code.startswith(f"{column.code} ==")):
            when = " and ".join(filter(None, [column.when, occasion.code]))
            words = f"{column.name}, in trials in which {occasion.words},"
            yield Phrase(f"{column.name}_at_{occasion.name}", column.code, words, when=when)


def _by_option(
    outlet: Outlet, step: Choose, before: Sequence[Column], layouts: dict[str, str]
) -> Iterator[Phrase]:
    count = outlet.size
    options = f"np.arange({count})"
    naming = addresses.pointers(before, count)
    for column in (replace(x, when="") for x in naming):
        yield column.phrase("{}", f"1.0 * ({options} == {{}})", "that {} names")
        for words, distances in layouts.items():
            name, far = (
                f"{words.split()[2]}_distance_to_{{}}",
                f"that is further from {{}}, {words}",
            )
            yield column.phrase(name, f"{distances}[{{0}}] * ({{0}} >= 0)", far)
    if len(naming) > 1:
        matches = " + ".join(f"1.0 * ({options} == {x.code})" for x in naming)
        names = ", ".join(x.name for x in naming)
        yield Phrase("matches", matches, f"that matches on more of {names}")
        either = " | ".join(f"({options} == {x.code})" for x in naming)
        yield Phrase("any_match", f"1.0 * ({either})", f"that matches on any of {names}")
    for column in (x for x in before if x.shape[:1] == (count,)):
        yield from _of_each_option(column)
    for words, distances in layouts.items() if outlet.direction or count > _MOST_NUMBERS else ():
        kind = words.split()[2]
        if kind != "ring":
            yield Phrase(
                f"{kind}_edge", f"1.0 * {distances}.max(axis=1)", f"nearer the edge, {words}"
            )
    if len(outlet.direction) > 2:
        yield Phrase(f"higher_{step.name}", f"np.linspace(0, 1, {count})", "that is higher")


def _of_each_option(column: Column) -> Iterator[Phrase]:
    if len(column.shape) == 2:
        for k in range(min(column.shape[1], _MOST_NUMBERS)):
            name, code = f"{column.name}_{k + 1}", f"{column.code}[:, {k}]"
            values = column.values[..., k]
            yield from _of_each_option(
                replace(column, name=name, code=code, shape=column.shape[:1], values=values)
            )
    elif len(column.shape) == 1 and column.levels:
        for index, level in enumerate(column.levels[: 2 * _MOST_NUMBERS]):
            found = replace(column, when="")
            name = f"{{}}_{as_word(level)}"
            yield found.phrase(name, f"1.0 * ({{}} == {index})", f"whose {{}} is {escaped(level)}")
    elif len(column.shape) == 1:
        code = f"np.nan_to_num({column.code})" if column.when else column.code
        known = replace(column, code=code, when="")
        for phrase in (known.phrase(), *([] if known.is_binary else _curves(known))):
            yield replace(phrase, words=f"for which {phrase.words} is higher")
        yield known.phrase("highest_{}", "1.0 * ({0} == {0}.max())", "with the highest {}")
        relative = "{0} / (np.abs({0}).sum() + 1e-9)"
        yield known.phrase("share_of_{}", relative, "with a higher share of {}")


def escaped(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def _near_numbers(step: Choose, columns: Sequence[Column]) -> Iterator[Phrase]:
    """Options that are amounts, evenly spaced, may follow a number on the same scale."""
    codes = [x for x in step.codes if isinstance(x, int | float)]
    if step.relabel or not 2 < len(codes) == len(step.codes) or np.ptp(np.diff(codes)) > 1e-9:
        return
    amounts = f"np.linspace({codes[0]}, {codes[-1]}, {len(codes)})"
    for column in _numbers([x for x in columns if not x.shape]):
        if min(codes) <= np.median(column.values) <= max(codes) and not (
            column.is_binary or column.when
        ):
            gaps = f"np.abs({amounts} - {{}})"
            yield column.phrase("distance_to_{}", gaps, "that is further from {}")
