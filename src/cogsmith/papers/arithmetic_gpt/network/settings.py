"""Settings for the equations, the network and its training, which together are a recipe."""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from cogsmith.errors import CogsmithError
from cogsmith.settings import Settings, profile_values

Share = Annotated[float, Field(ge=0, le=1)]

VARIANTS = ("uniform", "uniform_ablated", "ecological", "ecological_ablated")
UNIFORM = {"probability_shape": 1, "value_exponent": 0}


class EquationSettings(Settings):
    count: int = Field(default=100_000, ge=20, le=20_000_000)  # validation equations included
    probability_shape: PositiveFloat = 0.27  # probabilities follow Beta(shape, shape)
    value_exponent: float = Field(default=-0.945, ge=-10, le=10)  # density of values; 0 is uniform
    min_value: float = Field(default=1.0, gt=0, lt=300)  # of a power law; uniform starts at 0
    ablation: Literal["none", "random_sign", "sign_only"] = "none"
    # Each equation draws its number of terms from this list.
    terms: tuple[Annotated[int, Field(ge=1, le=4)], ...] = Field(default=(2,), min_length=1)
    gamble_share: Share = 0.0  # equations whose terms pair up as p and 1 - p
    whole_share: Share = 0.5  # equations whose values have no decimals
    power_share: Share = 0.25  # other equations' terms whose probability has a power
    max_power: int = Field(default=36, ge=1, le=300)
    ambiguous_share: Share = 0.1  # probabilities shown as <AMB>
    seed: NonNegativeInt = 0

    def variant(self, name: str) -> Self:
        """One of the paper's four datasets. An ablated one keeps a chosen kind of ablation."""
        uniform = UNIFORM if "uniform" in name else {}
        kind = "random_sign" if self.ablation == "none" else self.ablation
        return self.changed(**uniform, ablation=kind if name.endswith("ablated") else "none")


class NetworkSettings(Settings):
    """The defaults are the paper's Table 1."""

    hidden: int = Field(default=320, ge=2, le=4096)
    layers: int = Field(default=8, ge=1, le=64)
    heads: PositiveInt = 8
    context: int = Field(default=26, ge=8, le=512)
    dropout: float = Field(default=0.2, ge=0, lt=1)

    @model_validator(mode="after")
    def _heads_divide_hidden(self) -> Self:
        if self.hidden % self.heads:
            raise ValueError(f"hidden ({self.hidden}) must be a multiple of heads ({self.heads})")
        return self


class TrainingSettings(Settings):
    budget: PositiveInt = 100_000  # equations to train on, repeats included
    batch_size: PositiveInt = 128
    optimizer: Literal["muon", "adamw"] = "muon"
    learning_rate: PositiveFloat = 3e-3
    schedule: Literal["warmup_decay", "constant"] = "warmup_decay"
    loss_on: Literal["answer", "equation"] = "answer"
    validation_share: float = Field(default=0.02, gt=0, lt=1)
    checks: PositiveInt = 10  # validations and checkpoints, spread evenly over the budget
    patience: PositiveInt = 3  # checks without a better validation loss before stopping
    # Networks to keep besides the best: after the whole budget, half of it, a quarter, and so on.
    snapshots: int = Field(default=0, ge=0, le=20)
    accelerator: Literal["auto", "cpu"] = "auto"  # auto takes CUDA if there is any
    # These two go to Lightning. Each batch is shared out, so its size stays the same.
    devices: PositiveInt | tuple[NonNegativeInt, ...] = 1
    strategy: str = "auto"
    seed: NonNegativeInt = 0

    @property
    def steps_per_check(self) -> int:
        return math.ceil(self.budget / (self.batch_size * self.checks))

    def has_stalled(self, history: Sequence[Mapping[str, float]]) -> bool:
        """Whether training stops here, as its validation loss no longer falls."""
        losses = [entry["validation_loss"] for entry in history]
        return bool(losses) and len(losses) - 1 - losses.index(min(losses)) >= self.patience


class Recipe(Settings):
    equations: EquationSettings
    network: NetworkSettings
    training: TrainingSettings

    def variant(self, name: str) -> Self:
        return self.model_copy(update={"equations": self.equations.variant(name)})

    def with_sections(self, changes: Mapping[str, Mapping[str, Any] | None]) -> Self:
        """`changes` go by section, and then by setting."""
        parts = {name: getattr(self, name).changed(**(own or {})) for name, own in changes.items()}
        return self.model_copy(update=parts)

    def with_settings(self, changes: Mapping[str, Any]) -> Self:
        """Each name is looked up in every section; `seed` is in two."""
        sections: dict[str, dict[str, Any]] = {name: {} for name in Recipe.model_fields}
        for name in sorted(changes):
            for section in self.sections_with(name):
                sections[section][name] = changes[name]
        return self.with_sections(sections)

    def sections_with(self, name: str) -> list[str]:
        if found := [x for x in Recipe.model_fields if name in vars(getattr(self, x))]:
            return found
        raise CogsmithError(f"{name!r} is not a pretraining setting.")


def profile_recipe(profile: str, variant: str) -> Recipe:
    if variant not in VARIANTS:
        raise CogsmithError(f"There is no variant {variant!r}; there are {', '.join(VARIANTS)}.")
    values = profile_values(profile)
    return Recipe.parse({name: values[name] for name in Recipe.model_fields}).variant(variant)
