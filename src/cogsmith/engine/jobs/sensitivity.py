"""How a fitted model's likelihood answers to what a term could add, trial by trial.

It is measured by nudging the compiled model itself, so it holds for any mechanism and response.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cogsmith.engine.bayes.prior import share_of_range
from cogsmith.engine.bayes.score_test import Parent
from cogsmith.engine.recording import Recorder, recording_program
from cogsmith.engine.term_kernels import CENTRE, CROSSED, SLOPE, WEIGHT
from cogsmith.models.contract import ModelError
from cogsmith.tasks.layout import Floats, Layout, Trials

_NUDGE = 0.02  # in an outlet's units. The likelihood's curvature needs more than a slope does
SLIGHT = 1e-5
_LEAST_VARIANCE = 0.05  # of a logit over people
_NO_VARIANCE = 1e-7

Changes = Mapping[int, float]  # of parameters, by their place


@dataclass(frozen=True)
class Fitted:
    """A switchboard at each person's estimates."""

    people: Sequence[Recorder]
    wiring: Floats
    logits: Floats  # (people, fitted parameters)
    widths: dict[str, int]  # of what it keeps, in order

    @classmethod
    def of(cls, job: dict[str, Any]) -> "Fitted":
        program = recording_program(job["source"], Layout.from_json(job["layout"]))
        widths = dict(job["widths"])
        trials = map(Trials.from_json, job["people"])
        people = [Recorder(program, person, sum(widths.values()), 1) for person in trials]
        shares = np.clip(np.array(job["shares"]).reshape(len(people), -1), 1e-6, 1 - 1e-6)
        return cls(people, np.array(job["wiring"]), np.log(shares / (1 - shares)), widths)

    def run(self, changes: Changes, shift: Floats | float = 0) -> dict[str, Floats]:
        """What it keeps, for everyone's trials together. `shift` moves the logits."""
        low, span, moved_by = self.wiring
        shares = np.column_stack([share_of_range(self.logits + shift), np.zeros(len(self.people))])
        points = low + span * shares[:, moved_by.astype(int)]
        points[:, list(changes)] = list(changes.values())
        parts = []
        for person, point in zip(self.people, points, strict=True):
            nll, [kept] = person.record(point[None])
            if np.isnan(nll).any():
                raise ModelError("contract", "it has no likelihood just beside its estimates")
            kept[1:, -1] = np.diff(kept[:, -1])  # the score so far is kept last
            parts.append(kept)
        columns = np.split(np.vstack(parts), np.cumsum([*self.widths.values()])[:-1], axis=1)
        return dict(zip(self.widths, columns, strict=True))

    def set_gate(self, values: Floats) -> None:
        ends = np.cumsum([len(person.gate) for person in self.people])
        for person, own in zip(self.people, np.split(values, ends), strict=False):
            person.gate[:] = own


@dataclass(frozen=True)
class Response:
    """Of one outlet."""

    name: str
    options: Floats  # as `term_kernels` takes them
    scale: Floats  # by which the model multiplies whatever is added
    units: Floats  # each trial's person, or -1 if it is not scored


def responses_of(
    fitted: Fitted, outlets: Sequence[dict[str, Any]], units: Floats, varies: bool
) -> tuple[list[Response], Parent]:
    base = fitted.run({})
    size = fitted.logits.shape[1]
    moved = [fitted.run({}, SLIGHT * step) for step in np.eye(size)]
    n_units = int(units.max()) + 1
    scores, information = np.zeros((n_units, size)), np.zeros((n_units, size, size))
    found = []
    for outlet in outlets:
        name = outlet["name"]
        options, scale = _nudged(fitted, outlet, base, size)
        for index, kept in enumerate(moved):
            options[..., CROSSED + index] = (kept[name] - base[name]) / (SLIGHT * scale)
        slopes = options[..., CROSSED:]
        slopes -= options[:, None, :, CENTRE] @ slopes
        weighted = slopes * options[..., WEIGHT, None]
        np.add.at(scores, units.astype(int), (options[:, None, :, SLOPE] @ slopes)[:, 0])
        np.add.at(information, units.astype(int), weighted.transpose(0, 2, 1) @ slopes)
        slopes[:] = weighted
        found.append(Response(name, options, scale, np.where(outlet["scored"] > 0, units, -1.0)))
    variances = fitted.logits.var(axis=0) + (_LEAST_VARIANCE if varies else _NO_VARIANCE)
    return found, Parent.of(scores, information, 1 / variances, varies)


def _nudged(
    fitted: Fitted, outlet: dict[str, Any], base: dict[str, Floats], n_parameters: int
) -> tuple[Floats, Floats]:
    name, step = outlet["name"], _NUDGE * outlet["unit"]
    n_trials, n_options = base[name].shape
    options = np.zeros((n_trials, n_options, CROSSED + n_parameters))
    curvature = np.zeros(n_trials)
    for option in range(n_options):
        which = {outlet["switch"]: 1, outlet["option"]: option}
        up, down = (fitted.run(which | {outlet["nudge"]: x}) for x in (step, -step))
        options[:, option, SLOPE] = (up["score"] - down["score"])[:, 0] / (2 * step)
        curvature += (2 * base["score"] - up["score"] - down["score"])[:, 0] / step**2
    scale = ((up[name] - base[name])[:, -1:] / step).clip(1e-6)
    options[..., WEIGHT] = curvature.clip(0)[:, None]
    if n_options > 1:  # the curvature is shared out as a softmax's is
        logits = np.where(outlet["offered"] > 0, base[name], -np.inf)
        chances = np.exp(np.nan_to_num(logits - logits.max(axis=1, keepdims=True)).clip(-25))
        chances /= chances.sum(axis=1, keepdims=True)
        options[..., CENTRE] = chances
        options[..., WEIGHT] *= chances / (chances * (1 - chances)).sum(axis=1, keepdims=True)
    return options * (outlet["scored"] > 0)[:, None, None], scale
