"""Records each scoring of a study's test split, since only the first is a clean test."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from cogsmith.console import say
from cogsmith.models.contract import Model
from cogsmith.tasks.ledger import SCORINGS_FOLDER, Ledger, read_scorings


def record_scoring(ledger: Ledger, by: str, models: Sequence[Model]) -> None:
    count = ledger.record_scoring(by, {model.name: model.source for model in models})
    if count > 1:
        say(f"The test split of {ledger.name} has now been scored {count} times in this study.")


def repeated_scorings(study: Path) -> list[str]:
    """A line for each test split that was scored more than once."""
    lines = []
    by_name = sorted(read_scorings(study), key=lambda scoring: scoring["name"])
    for name, group in groupby(by_name, lambda scoring: scoring["name"]):
        if len(scorings := list(group)) > 1:
            n_sets = len({scoring["hash"] for scoring in scorings})
            models = "the same models" if n_sets == 1 else f"{n_sets} different sets of models"
            lines.append(
                f"The test split of {name} was scored {len(scorings)} times, with {models}, from "
                f"{scorings[0]['when'][:10]} on ({SCORINGS_FOLDER}/ lists them). Only the first "
                "was on data that no one had looked at."
            )
    return lines
