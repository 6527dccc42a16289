"""Makes a row for each stimulus from Presentation's log, which has one for each event."""

from itertools import takewhile
from typing import Any

import pandas as pd

from cogsmith.errors import CogsmithError

_STIMULI = ("Picture", "Sound", "Video", "Nothing", "Force Feedback")
_TICKS = 10  # in a millisecond

Event = dict[str, str]


def stimuli_of(text: str, source: str) -> pd.DataFrame:
    """Each has its response, if it had one, and the codes of the stimuli around it."""
    events = _events(text, source)
    places = [i for i, event in enumerate(events) if event["Event Type"] in _STIMULI]
    paired = {int(events[i].get("Pair Index") or 0) - 1 for i in places}
    rows = []
    for place, end in zip(places, [*places[1:], len(events)], strict=False):
        own = int(events[place].get("Pair Index") or 0) - 1
        candidates = [own, *(i for i in range(place, end) if i not in paired)]
        responses = [events[i] for i in candidates if _is_response(events, i)]
        rows.append(_row(events[place], responses[0] if responses else None))
    table = pd.DataFrame(rows, columns=["subject", "code", "onset", "response", "rt"])
    codes = table["code"]
    return table.assign(
        previous_code=codes.shift(1), next_code=codes.shift(-1), second_next_code=codes.shift(-2)
    ).dropna(axis=1, how="all")


def _events(text: str, source: str) -> list[Event]:
    """The first table's. A second one, of stimuli alone, may follow it."""
    rows = [line.split("\t") for line in text.splitlines() if line.strip()]
    for place, header in enumerate(rows):
        if {"Trial", "Event Type", "Code", "Time"} <= set(header):
            body = takewhile(lambda row: row[0] != "Event Type", rows[place + 1 :])
            return [dict(zip(header, row, strict=False)) for row in body]
    raise CogsmithError(f"{source} is Presentation's log, but has no table of events.")


def _is_response(events: list[Event], place: int) -> bool:
    return 0 <= place < len(events) and events[place]["Event Type"] == "Response"


def _row(stimulus: Event, response: Event | None) -> dict[str, Any]:
    onset = int(stimulus["Time"])
    row = {"subject": stimulus.get("Subject"), "code": stimulus["Code"], "onset": onset / _TICKS}
    if response:
        row |= {"response": response["Code"], "rt": (int(response["Time"]) - onset) / _TICKS}
    return row
