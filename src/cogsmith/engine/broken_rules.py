"""Says in words which rule of the contract a tape's header notes as broken."""

import math

import numpy as np

from cogsmith.engine import tape
from cogsmith.tasks.layout import Choice, Layout, Rating

_NUMBERS = {
    tape.BAD_DRIFT: "a drift must be finite",
    tape.BAD_BOUNDARY: "a boundary must be finite and not negative",
    tape.BAD_BIAS: "a diffusion's bias is a share of the way to the upper boundary, from 0 to 1",
    tape.BAD_DELAY: "a delay must be finite and not negative",
    tape.BAD_MEAN: "a rating's mean must be finite",
    tape.BAD_SD: "a rating's sd must be finite and not negative",
}
_IF_ABSENT = (
    "Some trials lack a number, which is then NaN: skip what uses it with `if not np.isnan(...)`"
)


def broken_rule(cells: tape.Tape, layout: Layout) -> str:
    error, detail = int(cells[tape.ERROR]), cells[tape.DETAIL]
    may_be_absence = math.isnan(detail) and np.isnan(cells[tape.ENTRIES :]).any()
    if error == tape.TOO_EARLY:
        field = next(f for f in layout.fields if f.span.start <= detail < f.span.stop)
        moment = "task.next_trial()"
        if n_before := layout.steps_before(field):
            step = layout.steps[n_before - 1]
            moment = f"{_function(step)} for {step.name}"
        return f"task.{field.name} was read before it is revealed; read it after {moment}"
    if error == tape.WRONG_KIND:
        return _expected(layout.steps[int(detail)])
    if error in _NUMBERS:
        rule = f"{_NUMBERS[error]}, and it is {detail:g}"
        return f"{rule}. {_IF_ABSENT}" if may_be_absence else rule
    if error == tape.NOT_PROBABILITY and may_be_absence:
        return f"task.choose got nan. {_IF_ABSENT}"
    functions = " or ".join(dict.fromkeys(map(_function, layout.steps)))
    names = ", ".join(step.name for step in layout.steps)
    each_trial = f"call {functions} once for each of {names} in every trial"
    made = "responses" if layout.ratings else "choices"
    return {
        tape.TOO_FEW: f"a trial ended after {detail:g} {made}: {each_trial}",
        tape.TOO_MANY: f"{functions} was called too often or outside a trial: {each_trial}",
        tape.WRONG_LENGTH: f"task.choose needs {detail:g} probabilities, one for each option",
        tape.NOT_PROBABILITY: (
            f"task.choose got {detail:g}: probabilities are finite and not negative"
        ),
        tape.WRONG_SUM: f"the probabilities given to task.choose sum to {detail:g}, not 1",
        tape.NONE_AVAILABLE: "task.choose got probability zero for every available option",
        tape.RULED_OUT: "task.require rules these values out",
        tape.RAISED: "the compiled model raised an error",
        tape.STOPPED_EARLY: "the model stopped before task.next_trial() returned False",
        tape.NO_TIME: "it predicts times, and the data has none",
        tape.BAD_CUTS: (
            f"ordinal needs {detail:g} cuts, one between each two points, and they must not fall. "
            "np.cumsum of positive gaps never does"
        ),
    }[error]


def _function(step: Choice | Rating) -> str:
    return "task.respond" if isinstance(step, Rating) else "task.choose"


def _expected(step: Choice | Rating) -> str:
    if isinstance(step, Rating):
        return f"the rating {step.name} comes next, and needs task.respond"
    if not step.timing:
        return f"the choice {step.name} comes next, and needs {step.n_options} probabilities"
    either = "diffusion(drift, boundary, bias, delay) or " if step.n_options == 2 else ""
    return (
        f"the timed choice {step.name} comes next. In a model that predicts times, it always needs "
        f"task.choose with {either}race(drifts, boundary, delay), with {step.n_options} drifts"
    )
