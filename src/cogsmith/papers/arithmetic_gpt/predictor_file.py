"""A predictor as one safetensors file, so that opening it unpickles nothing."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from cogsmith.papers.arithmetic_gpt.combined import Combined
from cogsmith.papers.arithmetic_gpt.evaluation import ProbeSettings
from cogsmith.papers.arithmetic_gpt.network.weights import network_from, read_tensors, write_tensors
from cogsmith.papers.arithmetic_gpt.predictor import Predictor
from cogsmith.papers.arithmetic_gpt.probe import Probe
from cogsmith.papers.arithmetic_gpt.trees import Forest


def save_predictor(path: Path, predictor: Predictor) -> None:
    parts = {"probe": vars(predictor.probe), "forest": vars(predictor.forest)}
    if combined := predictor.combined:
        parts["combined"] = {"theories": combined.theories, "axes": combined.axes}
        parts["combined_forest"] = vars(combined.forest)
    tensors = {f"gpt.{name}": weight for name, weight in predictor.model.state_dict().items()}
    for part, arrays in parts.items():
        tensors |= {f"{part}.{name}": torch.tensor(np.array(x)) for name, x in arrays.items()}
    about = {name: getattr(predictor, name) for name in ("trained_on", "errors", "ranges")}
    about |= predictor.reading.model_dump(include={"layers", "pairs"})
    about["network"] = predictor.model.settings.model_dump()
    write_tensors(path, "predictor", tensors, about)


def load_predictor(path: Path) -> Predictor:
    tensors, about = read_tensors(path, "predictor")

    def part(prefix: str) -> dict[str, Any]:
        return {n.removeprefix(prefix): x for n, x in tensors.items() if n.startswith(prefix)}

    def arrays(prefix: str) -> dict[str, Any]:
        return {name: x.numpy() for name, x in part(prefix).items()}

    combined = None
    if arrays("combined."):
        combined = Combined(**arrays("combined."), forest=Forest(**arrays("combined_forest.")))
    return Predictor(
        about["trained_on"],
        network_from(part("gpt."), about["network"], path),
        ProbeSettings(layers=about["layers"], pairs=about.get("pairs", False)),
        Probe(**arrays("probe.")),
        Forest(**arrays("forest.")),
        combined,
        about["errors"],
        about["ranges"],
    )
