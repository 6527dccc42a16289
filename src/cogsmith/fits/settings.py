"""What is asked of an analysis: by `fit`'s flags, or for a task under `analysis` in params.yaml."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PositiveInt

from cogsmith.fits.convergence import LEAST_SIZE
from cogsmith.settings import Settings, as_list


def _as_names(value: Any) -> Any:
    """YAML reads a column called 2020 as a number."""
    if value is None:
        return []
    return [str(name) if isinstance(name, int) else name for name in as_list(value)]


Names = Annotated[tuple[str, ...], BeforeValidator(_as_names)]
HeldOut = Literal["people", "blocks"] | PositiveInt


class AnalysisSettings(Settings):
    covariates: Names = ()  # what is known of each person; NAME=VALUE also gives a reference group
    formulas: Names = ()  # such as "beta ~ group * age"; with no left side, for every parameter
    by: Names = ()  # columns of sessions or conditions; each crossing has its own parameters
    mixture: bool = False  # each person follows one of the models
    sample_rivals: bool = True  # or else only the first model gets intervals and effects
    draws: int = Field(default=LEAST_SIZE, ge=LEAST_SIZE, le=20_000)  # effective ones, at least
    shared: Names = ()  # parameters with one value for everyone
    fixed: dict[str, float] = {}  # parameters that are not fitted
    hold_out: Annotated[tuple[HeldOut, ...], BeforeValidator(as_list)] = ()  # numbers are blocks
    gru: bool = False  # adds the network's row, on whatever is held out
    sensitivity: str | None = None  # a column of `include` or `exclude`; effects without it too
    conditions: Names = ()  # more columns to draw the predictive checks against
    recovery: int = Field(default=100, ge=3)  # at most, people simulated from each model
