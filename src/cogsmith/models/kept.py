"""The names by which a switchboard asks the engine to record values, and to supply a gate."""

import re

# What is assigned to a name that begins so is recorded, in a job that asks for that.
KEPT = "kept__"
KEPT_SCORE = f"{KEPT}score"  # whatever it is given, it stands for the log likelihood so far
GATE = "nudge__gate"  # a parameter in whose place each trial has a number of its own


def kept_names(source: str) -> list[str]:
    """In the order in which a trial records them."""
    return re.findall(rf"^ *{KEPT}(\w+) =", source, re.MULTILINE)
