"""What a trace trains: the paper's two-term equations, on a small network or the paper's."""

from collections.abc import Mapping
from typing import Any

from cogsmith.errors import CogsmithError
from cogsmith.papers.arithmetic_gpt.network.settings import (
    EquationSettings,
    NetworkSettings,
    TrainingSettings,
    require_variant,
)
from cogsmith.settings import Settings, profile_values


class Recipe(Settings):
    variant: str
    equations: EquationSettings
    network: NetworkSettings
    training: TrainingSettings
    datasets: tuple[str, ...]


# What differs from the `paper` profile. A piece can only end at a check, so checks are frequent.
_CHANGES: dict[str, dict[str, dict[str, Any]]] = {
    "laptop": {
        "network": {"hidden": 128, "layers": 4, "heads": 4, "dropout": 0},
        "training": {
            "budget": 8_192_000,
            "batch_size": 256,
            "optimizer": "muon",
            "learning_rate": 0.002,
            "schedule": "warmup_decay",
            "loss_on": "answer",
            "validation_share": 0.005,
            "checks": 64,
            "patience": 64,
        },
    },
    # A check after every pass, with the paper's patience of 100 passes.
    "paper": {"training": {"checks": 2000, "patience": 100}},
}


def make_recipe(
    size: str, variant: str, datasets: tuple[str, ...], changes: Mapping[str, Mapping[str, Any]]
) -> Recipe:
    if size not in _CHANGES:
        raise CogsmithError(f"There is no size {size!r}; there are {', '.join(_CHANGES)}.")
    require_variant(variant)
    paper = profile_values("paper")
    paper["equations"] = EquationSettings.parse(paper["equations"]).variant(variant).model_dump()
    sections = {
        name: {**paper[name], **_CHANGES[size].get(name, {}), **changes.get(name, {})}
        for name in ("equations", "network", "training")
    }
    recipe = Recipe.parse({"variant": variant, "datasets": datasets, **sections})
    if recipe.training.devices != 1:
        raise CogsmithError("A trace trains on one device. `cogsmith pretrain` takes several.")
    return recipe
