"""What a report says of each kind of response."""

from collections.abc import Sequence

from cogsmith.fits.analysis import Plan
from cogsmith.fits.result import Fit
from cogsmith.tasks.layout import RATINGS, TIMES


def response_notes(responses: Sequence[str]) -> list[str]:
    notes = []
    if TIMES in responses:
        notes.append(
            "With times, p is a density per second: it may pass 1, and scores may be negative."
        )
    if RATINGS in responses:
        notes.append("Each rating counts as a choice among the points of its scale.")
    return notes


def joined(items: Sequence[object]) -> str:
    *others, last = map(str, items)
    return f"{', '.join(others)} and {last}" if others else last


def response_methods(plan: Plan, fit: Fit) -> list[str]:
    layout = plan.task.layout.only(fit.responses)
    sentences = []
    for choice in layout.choices:
        if not (timing := choice.timing):
            continue
        sentences.append(
            f"The likelihood of {choice.name} was the joint density of option and time, with unit "
            "noise and no variability between trials beyond the model's own."
        )
        limits = [f"from {timing.earliest:g} s"] if timing.earliest else []
        latest = "the trial's deadline" if timing.own_deadline else f"{timing.longest:g} s"
        limits += [f"under {latest}"] if timing.deadline or timing.own_deadline else []
        if limits:
            sentences.append(
                f"Only times {joined(limits)} were scored, and the density was truncated to them."
            )
        if timing.contaminants:
            sentences.append(
                f"A fixed {100 * timing.contaminants:g}% of responses were contaminants: guesses "
                f"at a uniform time from {timing.earliest:g} to {latest}."
            )
    for rating in layout.ratings:
        sentences.append(
            f"The likelihood of {rating.name} was the probability of the nearest of "
            f"{rating.n_points:,} points from {rating.low:g} to {rating.high:g}, whose ends took "
            "the distribution's tails."
        )
    return sentences
