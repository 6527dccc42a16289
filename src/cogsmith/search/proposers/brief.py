"""What the LLM is told about a task. Only the prompt participants' trials are ever put in words."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from cogsmith.data.tables import label
from cogsmith.models.catalog import find_model
from cogsmith.models.contract import Model
from cogsmith.models.guesser import random_source
from cogsmith.responses.family import SCORED
from cogsmith.search.settings import Part
from cogsmith.tasks.layout import Field, Floats, Layout
from cogsmith.tasks.steps import Choose, Respond, See
from cogsmith.tasks.task import Task
from cogsmith.tasks.task_file import TaskFile


@dataclass(frozen=True)
class Brief:
    description: str
    interface: str  # what a model can read and must do, in order
    examples: tuple[tuple[str, ...], ...]  # for each prompt participant, a line a trial
    template: Model
    layout: Layout
    example_name: str = "Person"

    def without(self, parts: Collection[Part]) -> "Brief":
        """In place of a template there is random guessing, which shows no more than the syntax."""
        guessing = Model("template", random_source(self.layout))
        return replace(
            self,
            description="" if "description" in parts else self.description,
            examples=() if "data" in parts else self.examples,
            template=guessing if "template" in parts else self.template,
        )


def brief_for(task: Task) -> Brief:
    examples = []
    for person in task.participants("prompt") if task.ids_in("prompt") else ():
        lines = [narrate(task.spec, task.layout, row) for row in person.rows]
        for start in person.block_ends[:-1]:
            lines[start] = f"(new block) {lines[start]}"
        examples.append(tuple(lines))
    interface = _interface(task.spec, task.layout)
    return Brief(
        task.spec.description, interface, tuple(examples), find_model(task, "template"), task.layout
    )


def narrate(spec: TaskFile, layout: Layout, row: Floats) -> str:
    """One trial as a model sees it, relabelled options included."""
    words = {}
    for step in spec.trial:
        field = layout.field(step.name)
        values = row[field.span].reshape(field.shape)
        is_code = step.codes and not field.shape and values >= 0
        written = step.codes[int(values)] if is_code else values
        labels = {label(code): text for code, text in spec.labels.get(step.name, {}).items()}
        words[step.name] = labels.get(label(written), in_figures(values))
        is_unrated = isinstance(step, Respond) and np.isnan(values)
        if is_unrated or (isinstance(step, Choose) and values < 0):
            words[step.name] = "(not asked)"
        elif isinstance(step, Choose) and not row[field.offset + SCORED]:
            words[step.name] += " (not scored)" if step.time else " (forced)"
        if time := spec.time_names.get(step.name):
            words[time] = f"{row[layout.field(time).offset]:.3g}"
    narrative = spec.narrative or ", ".join(f"{name} {{{name}}}" for name in words)
    return re.sub(r"{(\w+)}", lambda match: words[match[1]], narrative)


def in_figures(values: Floats) -> str:
    return f"[{' '.join(map(in_figures, values))}]" if values.ndim else f"{values:g}"


def _interface(spec: TaskFile, layout: Layout) -> str:
    lines = [f"- task.{name} is {value}" for name, value in layout.constants.items()]
    predicted = {step.name: step for step in layout.steps}
    for step in spec.trial:
        field = layout.field(step.name)
        if isinstance(step, Choose) and step.available:
            lines.append(f"- task.{step.name}_available has a 1 for each option on offer")
        if own := predicted.get(step.name):
            line = f"- {step.name} = task.{own.verb}(p) {own.instructions()}"
        elif isinstance(step, Choose):
            line = f"- task.{step.name} is the option chosen, {_kind(field)}"
        elif isinstance(step, See):
            line = f"- task.{step.name} is {_kind(field)}"
            if step.may_be_absent:
                line += f", or {-1 if step.levels else np.nan} if not shown"
        else:
            noun = step.family.noun
            line = f"- task.{step.name} is the person's {noun}, or nan if there was none"
        if isinstance(step, Choose) and step.asked_if:
            line += ", or a negative number if they were not asked; call it either way"
        lines.append(line)
        if time := spec.time_names.get(step.name):
            lines.append(f"- task.{time} is that choice's time in seconds, or nan if it has none")
    return "\n".join(lines)


def _kind(field: Field) -> str:
    if field.shape:
        return f"an array of shape {field.shape}"
    return f"an index from 0 to {field.n_codes - 1}" if field.n_codes else "a number"
