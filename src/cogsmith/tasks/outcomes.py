"""Which of the numbers that people saw is learned from, and in which state."""

from dataclasses import dataclass

import numpy as np

from cogsmith.tasks import columns
from cogsmith.tasks.coder import Coder
from cogsmith.tasks.layout import Floats
from cogsmith.tasks.steps import See, grid_shape
from cogsmith.tasks.task_file import TaskFile


@dataclass(frozen=True)
class Learning:
    """What the generic models learn from."""

    outcome: str | None = None
    rivals: tuple[str, ...] = ()  # the other steps that could be the outcome

    def question(self) -> str:
        return (
            f"It is not clear if people learn from {' or '.join(self.rivals)}. Give the one `see` "
            "that they learn from the key `role: outcome`."
        )


def learning_in(coder: Coder) -> Learning:
    spec = coder.spec
    numbers = [step for step in spec.sees if not step.levels and not grid_shape(step.source)]
    last_choice = spec.trial.index(spec.choices[-1]) if spec.choices else -1
    if not spec.choices:  # then nothing but its name tells an outcome from a stimulus
        numbers = [
            x for x in numbers if x.role or columns.named_like(columns.OUTCOME_NAMES, [x.name])
        ]
    declared = [step for step in numbers if step.role == "outcome"]
    candidates = declared or [
        x for x in numbers if not x.role and spec.trial.index(x) > last_choice
    ]
    chosen = declared or _likely_outcomes(candidates)
    if len(chosen) != 1:
        return Learning(rivals=tuple(step.name for step in candidates))
    [step] = chosen
    rivals = tuple(other.name for other in candidates if other != step)
    return Learning(step.name, rivals)


def _likely_outcomes(steps: list[See]) -> list[See]:
    """The first, if the names say so. A response time is never one."""

    def is_called(pattern: str, step: See) -> bool:
        return bool(columns.named_like(pattern, [step.name, step.source]))

    steps = [
        step
        for step in steps
        if is_called(columns.OUTCOME_NAMES, step) or not is_called(columns.TIME_NAMES, step)
    ]
    return (
        steps[:1]
        if [x for x in steps if is_called(columns.OUTCOME_NAMES, x)] == steps[:1]
        else steps
    )


def typical_size(values: Floats) -> float:
    """It is 1 for outcomes of 0 and 1, or -1 and 1, and scales with them. A rare jackpot does not
    change it, and outcomes that differ little from one another make it small."""
    values = values[np.isfinite(values)]
    if not values.any():
        return 1
    low, high = np.quantile(values, [0.25, 0.75], method="nearest")
    size = np.quantile(np.abs(values[values != 0]), 0.5, method="lower")
    return float(min(size, high - low or np.ptp(values) or size))


def state_of(spec: TaskFile, number: int) -> tuple[See | None, list[See]]:
    """For the choice of this number, the category that has values of its own, and those that it
    could be. Without a role, it is the last one seen since the previous choice."""
    end = spec.trial.index(spec.choices[number])
    start = spec.trial.index(spec.choices[number - 1]) if number else 0
    categories = [
        x for x in spec.trial[:end] if isinstance(x, See) and x.levels and not grid_shape(x.source)
    ]
    declared = [step for step in categories if step.role == "state"]
    recent = [x for x in categories if not x.role and spec.trial.index(x) >= start]
    candidates = declared[-1:] or recent
    return (candidates[-1] if candidates else None), candidates
