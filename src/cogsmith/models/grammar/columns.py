"""A task's columns, sorted by what they hold and by when they are known."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from cogsmith.data.tables import label
from cogsmith.models.grammar.words import Context, Phrase
from cogsmith.models.library.inputs import Sample, Stage, as_word, number
from cogsmith.tasks.layout import Field, Floats, Layout
from cogsmith.tasks.steps import Choose, See
from cogsmith.tasks.task import Task

_MOST_LEVELS = 8  # of a category whose levels each get a flag
_MOST_ENTRIES = 12  # of an array whose entries are each a number


@dataclass(frozen=True)
class Column:
    """One number, or an array."""

    name: str
    code: str
    known_at: int  # the responses of a trial that come before it
    shape: tuple[int, ...] = ()
    levels: tuple[str, ...] = ()  # of a category
    when: str = ""  # if it may be absent
    values: Floats = field(default_factory=lambda: np.zeros(0), compare=False)  # that it takes
    is_choice: bool = False
    is_response: bool = False  # a choice, time or rating
    is_positive: bool = False  # it is never below zero

    @property
    def is_binary(self) -> bool:
        return len(self.levels) == 2 or (not self.levels and len(np.unique(self.values)) == 2)

    @property
    def mean(self) -> str:
        return number(self.values.mean()) if len(self.values) else "0"

    def phrase(self, name: str = "{}", code: str = "{}", words: str = "{}") -> Phrase:
        said = words.format(self.name.replace("previous_", "the last "))
        kind = "column" if name == "{}" and not self.name.startswith("previous_") else ""
        return Phrase(name.format(self.name), code.format(self.code), said, False, self.when, kind)

    def flags(self) -> list[Phrase]:
        """One for each level, or for each of its two values."""
        if self.levels:
            tests = [(level, f"== {index}") for index, level in enumerate(self.levels)]
        else:
            tests = [(f"{x:g}", f"== {float(x)!r}") for x in np.unique(self.values)]
        if len(tests) > (_MOST_LEVELS if self.levels else 2):
            return []
        said = self.phrase().words + (" was" if self.name.startswith("previous_") else " is")
        return [
            Phrase(f"{self.name}_{as_word(level)}", f"{self.code} {test}", f"{said} {level}", True)
            for level, test in tests
        ]

    def context(self) -> Context | None:
        words = self.phrase().words.removeprefix("the ")
        if self.levels:
            return Context(self.name, words, (self.code,), (len(self.levels) + bool(self.when),))
        if not self.is_binary:
            return None
        return Context(
            self.name, words, (f"int({self.code} >= {float(self.values.max())!r})",), (2,)
        )

    def entries(self) -> list["Column"]:
        """Itself, if it is no array."""
        if not self.shape:
            return [self]
        if np.prod(self.shape) > _MOST_ENTRIES:
            return []
        return [self.entry(index) for index in np.ndindex(self.shape)]

    def entry(self, index: tuple[int, ...]) -> "Column":
        code = f"{self.code}[{', '.join(map(str, index))}]"
        values = np.moveaxis(self.values, 0, -1)[index]
        return replace(
            self,
            name="_".join([self.name, *(str(i + 1) for i in index)]),
            code=code,
            shape=(),
            when=_presence(code, bool(self.levels)) if self.when else "",
            values=values[np.isfinite(values)],
        )


def _presence(code: str, is_category: bool) -> str:
    return f"{code} >= 0" if is_category else f"not np.isnan({code})"


def columns_of(task: Task, sample: Sample, stages: Sequence[Stage]) -> Iterator[Column]:
    """`sample` gives their scales. Whether a root can be taken is a fact of everyone's trials."""
    layout = sample.layout
    design = Sample(layout, np.vstack([person.rows for person in task.everyone]))
    variables = {choice.name: x.choice for choice, x in zip(layout.choices, stages, strict=False)}
    for step in task.spec.trial:
        found = layout.field(step.name)
        levels = tuple(map(label, step.codes)) if found.kind == "category" else ()
        if isinstance(step, See):
            may_be_absent = step.may_be_absent
        else:
            may_be_absent = not isinstance(step, Choose) or bool(step.asked_if)
        column = _column(layout, found, sample, variables.get(step.name), levels, may_be_absent)
        yield replace(
            column,
            is_choice=isinstance(step, Choose),
            is_response=not isinstance(step, See),
            is_positive=not (design.values(step.name) < 0).any(),
        )
        if time := task.spec.time_names.get(step.name):
            timed = _column(layout, layout.field(time), sample, None, (), True)
            code = f"np.log(max({timed.code}, 0.001))"
            values = np.log(timed.values.clip(0.001))
            yield replace(timed, code=code, values=values, is_response=True)


def columns_of_rates(sample: Sample) -> list[Column]:
    fields = sample.layout.fields
    return [_column(sample.layout, found, sample, None, (), False) for found in fields]


def _column(
    layout: Layout,
    found: Field,
    sample: Sample,
    variable: str | None,
    levels: tuple[str, ...],
    may_be_absent: bool,
) -> Column:
    code = variable or f"task.{found.name}"
    values = sample.values(found.name)
    values = values if found.shape else values[np.isfinite(values)]
    when = _presence(code, bool(levels)) if may_be_absent else ""
    return Column(found.name, code, layout.steps_before(found), found.shape, levels, when, values)
