"""The header of a predictor from before cogsmith 0.8.0."""

import math
from typing import Any


def header_of_version_2(about: dict[str, Any]) -> dict[str, Any]:
    """Version 1's probe read no pairs of outcomes, and it calibrated no intervals."""
    errors = {method: {"reach": math.nan, **own} for method, own in about["errors"].items()}
    return {"pairs": False, **about, "errors": errors}
