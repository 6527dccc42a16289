"""A stage of a trial, and what is seen before it, as terms that a weight can multiply."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from cogsmith.data.tables import label
from cogsmith.tasks import columns
from cogsmith.tasks.layout import Floats, Layout
from cogsmith.tasks.steps import Choose, See

MOST_TARGETS = 24  # of one mechanism, for one choice
_MOST_LEVELS = 8  # of a category whose levels each get a term
_LOSS_NAMES = r"(.*[_.])?(loss(es)?|lose|cost|penalty|fine|punishment)([_.].*)?"


@dataclass(frozen=True, eq=False)
class Seen:
    step: See
    values: Floats  # (trials, *shape)

    @property
    def code(self) -> str:
        return f"task.{self.step.name}"

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape[1:]

    def signed(self) -> tuple[str, Floats]:
        """A loss that the file writes as a positive number counts as negative."""
        if columns.named_like(_LOSS_NAMES, [self.step.name]) and not (self.values < 0).any():
            return f"-{self.code}", -self.values
        return self.code, self.values

    def or_zero(self, code: str) -> str:
        return f"np.nan_to_num({code})" if self.step.may_be_absent else code


@dataclass(frozen=True)
class Sample:
    layout: Layout
    rows: Floats

    def values(self, name: str) -> Floats:
        found = self.layout.field(name)
        return self.rows[:, found.span].reshape(len(self.rows), *found.shape)

    def seen(self, step: See) -> Seen:
        return Seen(step, self.values(step.name))


@dataclass(frozen=True)
class Target:
    """One of the things that a mechanism is repeated for."""

    name: str
    roles: dict[str, str]
    rating: str | None = None  # whose prediction it is part of
    facts: frozenset[str] = frozenset()  # of that rating
    owner: str = ""  # the name of that rating's own target


@dataclass
class Stage:
    """One choice of a trial, with the ratings around it. Without a choice, it has no options."""

    n_options: int
    choice: str = "choice"  # the variable that holds it
    roles: dict[str, str] = field(default_factory=dict)  # each as an expression
    facts: set[str] = field(default_factory=set)
    state: str | None = None  # picks the row of a table with a column for each option
    items: str | None = None  # or else, picks each option's entry from a list of all stimuli
    offered: str | None = None  # is 1 for each option on offer, if not all always are
    may_be_unasked: bool = False
    readable: set[str] = field(default_factory=set)  # as task.<name>
    optional: set[str] = field(default_factory=set)  # the roles that may be NaN
    targets: dict[str, list[Target]] = field(default_factory=dict)  # for `for_each`
    notes: list[str] = field(default_factory=list)  # what was assumed
    gives_answer_away: bool = False  # one option's code is the better one throughout
    rated_before: list[str] = field(default_factory=list)
    rated_after: list[str] = field(default_factory=list)

    @property
    def has_many_options(self) -> bool:
        return self.n_options > 8

    @property
    def has_responses(self) -> bool:
        return bool("timed" in self.facts or self.rated_before or self.rated_after)


def number(value: float) -> str:
    """A scale, as a person would write it."""
    return f"{float(f'{value:.3g}'):.12g}"


def targets_of(seen: Sequence[Seen], step: Choose) -> dict[str, list[Target]]:
    n_options = len(step.options)
    # The first option is the reference. Relabelled options differ in nothing that lasts.
    options = [] if step.relabel else list(enumerate(map(as_word, step.codes)))[1:]
    by_option = [term for x in seen for term in _option_terms(x, n_options)]
    conditions = [term for x in seen for term in trial_terms(x, n_options)]
    crossed = [
        Target(x.name if n_options == 2 else f"{x.name}_on_{name}", x.roles | {"target": str(i)})
        for x in conditions
        for i, name in options
    ]
    if n_options == 2:  # `bias` says as much as `bias_1`
        options = [(index, "" if name.isdecimal() else name) for index, name in options]
    found = {
        "option": [Target(name, {"target": str(index)}) for index, name in options],
        "option_input": by_option,
        "trial_input": crossed,
        "condition": conditions,
    }
    return {kind: _distinct(targets) for kind, targets in found.items()}


def _option_terms(seen: Seen, n_options: int) -> list[Target]:
    name = seen.step.name
    if seen.step.levels and not seen.shape and len(seen.step.codes) == n_options > 2:
        pointed = seen.values[:, None] == np.arange(n_options)
        return _term(name, f"np.arange({n_options}) == {seen.code}", pointed * 1.0)
    if seen.shape[:1] != (n_options,) or seen.step.levels or len(seen.shape) > 2:
        return []
    if len(seen.shape) == 1:
        return _term(name, seen.or_zero(seen.code), seen.values)
    terms = []
    for k in range(seen.shape[1]):
        terms += _term(f"{name}_{k + 1}", seen.or_zero(f"{seen.code}[:, {k}]"), seen.values[..., k])
    return terms


def trial_terms(seen: Seen, n_options: int) -> list[Target]:
    name = seen.step.name
    terms = []
    if seen.step.levels:
        levels = [] if seen.shape or len(seen.step.codes) > _MOST_LEVELS else seen.step.codes
        for i, level in enumerate(levels[1:], 1):
            is_level = 1.0 * (seen.values == i)
            terms += _term(f"{name}_{as_word(level)}", f"{seen.code} == {i}", is_level)
        return terms
    if seen.shape[:1] == (n_options,):
        return []
    for index in np.ndindex(seen.shape):
        values = seen.values[(slice(None), *index)]
        code = f"{seen.code}[{', '.join(map(str, index))}]" if index else seen.code
        known = values[np.isfinite(values)]
        # Centred, so that it helps before there is a bias. A signed input has its own zero.
        if len(known) and not known.min() < 0 < known.max():
            code = f"{code} - {known.mean():.{digits_for(known)}g}"
        terms += _term("_".join([name, *(str(i + 1) for i in index)]), seen.or_zero(code), values)
    return terms


def digits_for(values: Floats) -> int:
    """Enough to write their mean to a tenth of their spread."""
    return 2 + int(np.log10(max(1, abs(values.mean()) / (values.std() or 1))))


def _term(name: str, code: str, values: Floats) -> list[Target]:
    known = values[np.isfinite(values)]
    if not len(known) or not np.ptp(known):
        return []
    return [Target(name, {"input": code, "input_spread": number(2 * known.std())})]


def as_word(code: object) -> str:
    return re.sub(r"[^a-z0-9]+", "_", label(code).replace("-", "minus_")).strip("_")[:20] or "other"


def _distinct(targets: Sequence[Target]) -> list[Target]:
    named: dict[str, Target] = {}
    for index, target in enumerate(targets):
        name = f"{target.name}_{index + 1}" if target.name in named else target.name
        named[name] = Target(name, target.roles)
    return list(named.values())
