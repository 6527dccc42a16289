"""Population fits of version 1, which were by EM alone."""

import math
from typing import Any


def migrated_fit(record: dict[str, Any]) -> dict[str, Any]:
    """They have the Monte Carlo error of each person's evidence, and not that of its sum."""
    population = record.get("population")
    if not population or "errors" in population:
        return record
    error = math.hypot(*(person["evidence_error"] for person in record["participants"]))
    return record | {"population": population | {"errors": {"evidence": error}}}
