"""What the stages share in logging to MLflow."""

from pathlib import Path

from cogsmith.study.params import Params, prepared
from cogsmith.study.tracker import Tracker

ARITHMETIC, GECCO = "Arithmetic-GPT", "GeCCo"
POPULATIONS, PLANS = "Populations", "Plans"
RATES, CONTROLS = "GeCCo on choice rates", "GeCCo controls"


def as_inputs(name: str) -> dict[str, Path]:
    """Of a run on this task or dataset."""
    return {name: prepared(name)}


def tracker(params: Params) -> Tracker:
    """Its runs begin now."""
    return Tracker(Path(params.mlruns), params.profile, params.simulated)
