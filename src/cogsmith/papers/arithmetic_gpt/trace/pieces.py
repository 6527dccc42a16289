"""Trains until a deadline, and keeps the network each time its training has doubled."""

import shutil
import time
from pathlib import Path
from typing import Any

import pytorch_lightning as pl

from cogsmith.papers.arithmetic_gpt.network.equations import generate
from cogsmith.papers.arithmetic_gpt.network.gpt import GPT
from cogsmith.papers.arithmetic_gpt.network.trainer import (
    Pretraining,
    ProgressBar,
    steps_per_check,
    train,
)
from cogsmith.papers.arithmetic_gpt.network.weights import Checkpoint, save_checkpoint
from cogsmith.papers.arithmetic_gpt.trace.recipes import Recipe

FINAL = "final.safetensors"
_FEWEST_STEPS = 30  # before these, a network is as good as untrained


def checkpoints_in(folder: Path) -> dict[int, Path]:
    """By the equations that each was trained on."""
    paths = (folder / "checkpoints").glob("*.safetensors")
    return dict(sorted((int(path.stem), path) for path in paths if path.stem.isdecimal()))


def train_piece(folder: Path, recipe: Recipe, deadline: float) -> int:
    """Gives the equations trained on so far. Once training ends, FINAL has its best weights."""
    settings, state = recipe.training, folder / "lightning"
    _keep(folder, recipe, GPT(recipe.network, settings.seed), 0)
    pausing = _Deadline(deadline)
    callbacks = (ProgressBar(), _Doublings(folder, recipe), pausing)
    trained = train(generate(recipe.equations), recipe.network, settings, state, callbacks)
    if not pausing.has_paused:
        best = min(trained.history, key=lambda entry: entry["validation_loss"])
        _keep(folder, recipe, trained.model, int(best["equations"]))
        about = {**_about(recipe), "history": trained.history}
        save_checkpoint(folder / FINAL, Checkpoint(trained.model, about))
        shutil.rmtree(state)
    return int(trained.history[-1]["equations"])


class _Doublings(pl.Callback):
    def __init__(self, folder: Path, recipe: Recipe) -> None:
        self.folder, self.recipe = folder, recipe
        total = steps_per_check(recipe.training) * recipe.training.checks
        halvings = (total >> k for k in range(1, total.bit_length()))
        self.steps = {step for step in halvings if step >= _FEWEST_STEPS}

    def on_train_batch_end(self, trainer: pl.Trainer, module: Pretraining, *_: Any) -> None:
        if trainer.global_step in self.steps:
            equations = trainer.global_step * self.recipe.training.batch_size
            _keep(self.folder, self.recipe, module.model, equations)


class _Deadline(pl.Callback):
    """Pauses at a check, if the next one would come too late."""

    def __init__(self, deadline: float) -> None:
        self.deadline, self.has_paused = deadline, False

    def on_train_epoch_start(self, *_: Any) -> None:
        self.started = time.monotonic()

    def on_train_epoch_end(self, trainer: pl.Trainer, module: Pretraining) -> None:
        now = time.monotonic()
        losses, settings = [entry["validation_loss"] for entry in module.history], module.settings
        since_best = len(losses) - 1 - losses.index(min(losses))
        has_ended = len(losses) == settings.checks or since_best >= settings.patience
        if not has_ended and now + (now - self.started) > self.deadline:
            trainer.should_stop = self.has_paused = True


def _keep(folder: Path, recipe: Recipe, model: GPT, equations: int) -> None:
    path = folder / "checkpoints" / f"{equations}.safetensors"
    save_checkpoint(path, Checkpoint(model, _about(recipe)))


def _about(recipe: Recipe) -> dict[str, Any]:
    return recipe.model_dump(include={"equations", "training"})
