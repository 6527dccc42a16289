"""Weights files: safetensors, with the settings and a format version in the header."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from cogsmith.errors import CogsmithError
from cogsmith.papers.arithmetic_gpt.network.gpt import GPT
from cogsmith.papers.arithmetic_gpt.network.settings import NetworkSettings
from cogsmith.storage import atomic_path, check_format

FORMATS = {"checkpoint": 2, "predictor": 3}  # the newest; earlier ones open too


@dataclass(frozen=True)
class Checkpoint:
    model: GPT
    about: dict[str, Any]  # the equations and the training that produced it
    snapshots: dict[int, GPT] = field(default_factory=dict)  # by the equations trained on

    @property
    def candidates(self) -> dict[str, GPT]:
        """For predicting people, with the paper's choice first."""
        earlier = {f"after {n:,} equations": x for n, x in sorted(self.snapshots.items())}
        return {"with the lowest validation loss": self.model, **earlier}


def save_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    about = {**checkpoint.about, "network": checkpoint.model.settings.model_dump()}
    tensors = checkpoint.model.state_dict()
    for equations, model in checkpoint.snapshots.items():
        tensors |= model.state_dict(prefix=f"{equations}.")
    write_tensors(path, "checkpoint", tensors, about)


def load_checkpoint(path: Path) -> Checkpoint:
    tensors, about = read_tensors(path, "checkpoint")
    own = {name: x for name, x in tensors.items() if not name.partition(".")[0].isdecimal()}
    stages = {name.partition(".")[0] for name in tensors.keys() - own.keys()}
    snapshots = {
        int(stage): network_from(part_of(tensors, stage), about.get("network"), path)
        for stage in sorted(stages, key=int)
    }
    return Checkpoint(network_from(own, about.get("network"), path), about, snapshots)


def network_from(tensors: Mapping[str, torch.Tensor], settings: Any, path: Path) -> GPT:
    network = NetworkSettings.parse(settings, path)
    with torch.device("meta"):  # allocates nothing until the header is known to match the tensors
        model = GPT(network)
    try:
        model.load_state_dict(tensors, assign=True)
    except RuntimeError:
        raise CogsmithError(f"The weights in {path} do not match its settings.") from None
    return model.eval()


def part_of(tensors: Mapping[str, torch.Tensor], part: str) -> dict[str, torch.Tensor]:
    prefix = f"{part}."
    return {name.removeprefix(prefix): x for name, x in tensors.items() if name.startswith(prefix)}


def write_tensors(
    path: Path, kind: str, tensors: Mapping[str, torch.Tensor], about: dict[str, Any]
) -> None:
    # One entry, since safetensors orders several at random and DVC would see a changed file.
    header = json.dumps({"format": FORMATS[kind], "kind": kind, "about": about})
    with atomic_path(path) as scratch:
        on_cpu = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
        save_file(on_cpu, scratch, {"cogsmith": header})


def read_tensors(path: Path, kind: str) -> tuple[dict[str, torch.Tensor], dict[str, Any]]:
    if not path.is_file():
        raise CogsmithError(f"{path} does not exist. `cogsmith run` writes a {kind}.")
    try:
        with safe_open(path, "pt") as file:
            header = json.loads(file.metadata()["cogsmith"])
            if header["kind"] != kind:
                raise CogsmithError(f"{path} is a {header['kind']}, and a {kind} is needed.")
            if header["format"] not in range(1, FORMATS[kind]):
                check_format(path, header["format"], FORMATS[kind])
            names = file.keys()
            return {name: file.get_tensor(name) for name in names}, header["about"]
    except (SafetensorError, KeyError, TypeError, ValueError):
        raise CogsmithError(f"{path} is not a cogsmith {kind} (a .safetensors file).") from None
