"""Settings of a search."""

from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from cogsmith.inference.fits import Metric
from cogsmith.settings import Settings

Protocol = Literal["edit", "function", "paper"]
Part = Literal["feedback", "data", "description", "template"]
SYSTEM = "You are a cognitive scientist who writes computational models of behaviour in Python."


class SearchSettings(Settings):
    # edit: a few guided lines at a time, for small local models. function: one whole function a
    # reply. paper: all of an iteration's functions in one reply. auto: edit if the LLM is local.
    protocol: Protocol | Literal["auto"] = "auto"
    runs: PositiveInt = 1  # independent of each other; the best is chosen on validation
    iterations: PositiveInt = 4
    candidates: int = Field(default=12, ge=1, le=256)  # in each iteration
    repairs: NonNegativeInt = 1  # times that a failed candidate's error goes back to the LLM
    reruns: NonNegativeInt = 1  # of an iteration that yields no new valid model
    prompt_trials: NonNegativeInt | None = 4  # of each prompt participant; null for all that fit
    metric: Metric = "bic"
    system_prompt: str = SYSTEM
    # For choice rates: how many problems the feedback shows. With none, it is the score alone.
    regret_problems: int = Field(default=4, ge=0, le=50)
    without: tuple[Part, ...] = ()  # for ablations
    seed: NonNegativeInt = 0
