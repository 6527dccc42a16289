"""What the LLM is told about a task. Only the prompt participants' trials are ever put in words."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from cogsmith.data.tables import label
from cogsmith.models.catalog import find_model
from cogsmith.models.contract import Model
from cogsmith.models.guesser import random_source
from cogsmith.search.settings import Part
from cogsmith.tasks.layout import SCORED, Choice, Field, Floats, Layout, Rating
from cogsmith.tasks.steps import Choose, Respond
from cogsmith.tasks.task import Task
from cogsmith.tasks.task_file import TaskFile

_MOST_LEVELS = 11  # of a scale for which cuts are worth their parameters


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
        written = (
            step.codes[int(values)] if step.codes and not field.shape and values >= 0 else values
        )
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
    for step in spec.trial:
        field = layout.field(step.name)
        predicted = next((x for x in layout.steps if x.name == step.name), None)
        if isinstance(step, Choose):
            if step.available:
                lines.append(f"- task.{step.name}_available has a 1 for each option on offer")
            if isinstance(predicted, Choice):
                lines.append(_how_to_choose(predicted))
            else:
                lines.append(f"- task.{step.name} is the option chosen, {_kind(field)}")
            if step.asked_if:
                lines[-1] += ", or a negative number if they were not asked; call it either way"
            if time := spec.time_names.get(step.name):
                lines.append(
                    f"- task.{time} is that choice's time in seconds, or nan if it has none"
                )
        elif isinstance(predicted, Rating):
            lines.append(_how_to_respond(predicted))
        elif isinstance(step, Respond):
            lines.append(f"- task.{step.name} is the person's rating, or nan if there was none")
        else:
            empty = (
                f", or {-1 if step.levels else np.nan} if not shown" if step.may_be_absent else ""
            )
            lines.append(f"- task.{step.name} is {_kind(field)}{empty}")
    return "\n".join(lines)


def _how_to_choose(choice: Choice) -> str:
    returns = "returns the option that the person chose"
    if not choice.timing:
        return (
            f"- {choice.name} = task.choose(p) takes {choice.n_options} probabilities and {returns}"
        )
    ways = [
        f"race(drifts, boundary, delay), in which {choice.n_options} drifts race to the boundary"
    ]
    if choice.n_options == 2:
        ways.insert(
            0,
            "diffusion(drift, boundary, bias, delay), in which a positive drift favours option 1 "
            "and a bias of 0.5 starts half way",
        )
    return (
        f"- {choice.name} = task.choose(p) predicts the choice and its time, typically "
        f"{choice.timing.typical:g} s. p is {'; or '.join(ways)}. The noise is 1, the boundary is "
        f"positive, and the delay is the non-decision time in seconds. It {returns}"
    )


def _how_to_respond(rating: Rating) -> str:
    ordinal = ""
    if rating.n_points <= _MOST_LEVELS:
        ordinal = f", or ordinal(mean, cuts) with {rating.n_points - 1} rising cuts on unit noise"
    return (
        f"- {rating.name} = task.respond(p) predicts a rating from {rating.low:g} to "
        f"{rating.high:g}. p is normal(mean, sd){ordinal}. It returns the person's rating, or nan "
        "if there was none; call it either way"
    )


def _kind(field: Field) -> str:
    if field.shape:
        return f"an array of shape {field.shape}"
    return f"an index from 0 to {field.n_codes - 1}" if field.n_codes else "a number"
