"""What the stages share in logging to MLflow."""

from pathlib import Path

from cogsmith.study.params import Params
from cogsmith.study.tracker import Tracker

ARITHMETIC, GECCO = "Arithmetic-GPT", "GeCCo"
POPULATIONS = "Populations"
RATES, CONTROLS = "GeCCo on choice rates", "GeCCo controls"


def tracker(params: Params) -> Tracker:
    """Its runs begin now."""
    return Tracker(Path(params.mlruns), params.profile, params.simulated)
