"""What a report says of each kind of response."""

from collections.abc import Sequence

from cogsmith.fits.plan import Plan
from cogsmith.fits.result import Fit
from cogsmith.responses.registry import FAMILIES


def response_notes(responses: Sequence[str]) -> list[str]:
    return [x.score_note for x in FAMILIES if x.kind in responses and x.score_note]


def joined(items: Sequence[object]) -> str:
    *others, last = map(str, items)
    return f"{', '.join(others)} and {last}" if others else last


def response_methods(plan: Plan, fit: Fit) -> list[str]:
    layout = plan.layout.only(fit.responses)
    return [line for step in (*layout.choices, *layout.scales) for line in step.methods()]
