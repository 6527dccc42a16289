"""Pretraining with Lightning. An "epoch" is the stretch of steps between two validations."""

import hashlib
import logging
import math
import os
import shutil
import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.callbacks import EarlyStopping, ModelCheckpoint
from pytorch_lightning.plugins.environments import LightningEnvironment, SLURMEnvironment
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from cogsmith.code_hashes import code_hash
from cogsmith.console import progress
from cogsmith.errors import CogsmithError
from cogsmith.hardware import best_device, has_fast_bfloat16, keep_freed_memory
from cogsmith.papers.arithmetic_gpt.network.batches import Batcher, token_losses
from cogsmith.papers.arithmetic_gpt.network.equations import Tokens
from cogsmith.papers.arithmetic_gpt.network.gpt import GPT
from cogsmith.papers.arithmetic_gpt.network.optimizer import MuonAdamW
from cogsmith.papers.arithmetic_gpt.network.settings import (
    NetworkSettings,
    Recipe,
    TrainingSettings,
)
from cogsmith.papers.arithmetic_gpt.network.weights import Checkpoint, network_from
from cogsmith.storage import fingerprint, resumable, seed_from

LAST_CHECKPOINT = "last.ckpt"
_WARM_UP, _DECAY = 0.04, 0.6  # as shares of the steps
_MEMORY = 9  # a snapshot averages the weights over about the last ninth of its steps

Callbacks = tuple[pl.Callback, ...]
Report = Callable[[list[tuple[int, dict[str, float]]]], None]  # entries, by equations seen


@dataclass(frozen=True)
class Trained:
    model: GPT  # at its best validation loss
    history: list[dict[str, float]]  # for each validation: equations, train_loss, validation_loss
    snapshots: dict[int, GPT]  # by the equations trained on


def halvings(settings: TrainingSettings) -> list[int]:
    """The last step, half of it, and so on."""
    total = settings.steps_per_check * settings.checks
    return [total >> k for k in range(total.bit_length())]


class EquationData(pl.LightningDataModule):
    def __init__(self, tokens: Tokens, settings: TrainingSettings) -> None:
        super().__init__()
        self.tokens, self.settings = tokens, settings

    def setup(self, stage: str) -> None:
        device = self.trainer.strategy.root_device
        n_validation = math.ceil(len(self.tokens) * self.settings.validation_share)
        self.train = Batcher(self.tokens[:-n_validation], self.settings.batch_size, device)
        self.validation = Batcher(self.tokens[-n_validation:], self.settings.batch_size, device)

    def train_dataloader(self) -> "_Stretch":
        return _Stretch(self)

    def val_dataloader(self) -> Batcher:
        return self.validation


@dataclass(frozen=True)
class _Stretch:
    data: EquationData

    def __len__(self) -> int:
        return self.data.settings.steps_per_check

    def __iter__(self) -> Iterator[torch.Tensor]:
        trainer, batcher = self.data.trainer, self.data.train
        batches = batcher.shuffled(self.data.settings.seed, trainer.global_step)
        for rows in islice(batches, len(self)):
            yield batcher.batch(rows[trainer.global_rank :: trainer.world_size])


class Pretraining(pl.LightningModule):
    def __init__(self, network: NetworkSettings, settings: TrainingSettings) -> None:
        super().__init__()
        self.model, self.settings = GPT(network, settings.seed), settings
        self.history: list[dict[str, float]] = []
        self.best_weights: dict[str, torch.Tensor] = {}
        self.average: list[torch.Tensor] = []
        self.snapshots: dict[int, dict[str, torch.Tensor]] = {}
        self.sums: dict[str, torch.Tensor] = {}  # of losses and tokens; they stay on the device

    def on_fit_start(self) -> None:
        keep_freed_memory()
        if self.device.type == "cuda":
            self.model.compile()

    def on_train_epoch_start(self) -> None:
        # Seeded by the step, so that dropout is the same whether or not the run was interrupted.
        torch.manual_seed(seed_from(self.settings.seed, self.global_step, self.global_rank))
        self.sums = {name: torch.zeros(2, device=self.device) for name in ("train", "validation")}

    def training_step(self, batch: torch.Tensor) -> torch.Tensor:
        return self._loss(batch, "train")

    @torch.no_grad()
    def on_train_batch_end(self, *_: Any) -> None:
        """Until the learning rate has decayed, the weights jitter: their average is better."""
        if not self.settings.snapshots:
            return
        weights, step = dict(self.model.named_parameters()), self.global_step
        self.average = [
            x.to(self.device) for x in self.average or map(torch.clone, weights.values())
        ]
        for mean, weight in zip(self.average, weights.values(), strict=True):
            mean.lerp_(weight, _MEMORY / (step + _MEMORY - 1))
        if step in halvings(self.settings)[: self.settings.snapshots]:
            kept = {name: x.cpu().clone() for name, x in zip(weights, self.average, strict=True)}
            self.snapshots[step * self.settings.batch_size] = kept

    def validation_step(self, batch: torch.Tensor) -> None:
        self._loss(batch, "validation")

    def _loss(self, batch: torch.Tensor, part: str) -> torch.Tensor:
        losses, scored = token_losses(self.model, batch, self.settings.loss_on == "answer")
        sums = torch.stack([losses.detach().sum(), scored.sum()])
        if part == "train":  # every process validates on everything
            sums = self.trainer.strategy.reduce(sums, reduce_op="mean")
        self.sums[part] += sums
        return losses.sum() / sums[1]

    def on_validation_epoch_end(self) -> None:
        entry = {f"{part}_loss": float(total / n) for part, (total, n) in self.sums.items()}
        if not math.isfinite(entry["validation_loss"]):
            raise CogsmithError("Training diverged. Lower `learning_rate`.")
        if all(entry["validation_loss"] < past["validation_loss"] for past in self.history):
            self.best_weights = {n: w.cpu().clone() for n, w in self.model.state_dict().items()}
        self.history.append({"equations": self.global_step * self.settings.batch_size, **entry})
        self.log("validation_loss", entry["validation_loss"])

    def configure_optimizers(self) -> tuple[list[Any], list[Any]]:
        settings = self.settings
        optimizer: torch.optim.Optimizer
        if settings.optimizer == "muon":
            optimizer = MuonAdamW(self.model, settings.learning_rate)
        else:
            optimizer = torch.optim.AdamW(self.parameters(), settings.learning_rate)
        n_steps = settings.steps_per_check * settings.checks

        def share_of_peak(step: int) -> float:
            if settings.schedule == "constant":
                return 1
            return min(1, (step + 1) / (_WARM_UP * n_steps), (1 - step / n_steps) / _DECAY)

        scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, share_of_peak)
        return [optimizer], [{"scheduler": scheduler, "interval": "step"}]

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint.update(history=self.history, best_weights=self.best_weights)
        checkpoint.update(average=self.average, snapshots=self.snapshots)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.history, self.best_weights = checkpoint["history"], checkpoint["best_weights"]
        self.average, self.snapshots = (
            checkpoint.get("average", []),
            checkpoint.get("snapshots", {}),
        )


class ProgressBar(pl.Callback):
    """Lightning's own bar writes to standard output, where results go."""

    def on_train_start(self, trainer: pl.Trainer, module: Pretraining) -> None:
        total = module.settings.steps_per_check * module.settings.checks
        hidden = not trainer.is_global_zero
        self.bar = progress("pretraining", total=total, initial=trainer.global_step, disable=hidden)

    def on_train_batch_end(self, *_: Any) -> None:
        self.bar.update()

    def on_validation_end(self, trainer: pl.Trainer, module: Pretraining) -> None:
        self.bar.set_postfix(loss=module.history[-1]["validation_loss"], refresh=False)

    def on_train_end(self, *_: Any) -> None:
        self.bar.close()


class Reporting(pl.Callback):
    """Hands over each entry of the history once, as soon as there is one."""

    def __init__(self, report: Report) -> None:
        self.report = report
        self.n_reported = 0

    def on_validation_end(self, trainer: pl.Trainer, module: Pretraining) -> None:
        if trainer.is_global_zero:
            self.report([(int(x["equations"]), x) for x in module.history[self.n_reported :]])
            self.n_reported = len(module.history)

    on_fit_end = on_validation_end  # a training that resumes at its end validates no more


def training_device(settings: TrainingSettings) -> torch.device:
    return torch.device("cpu") if settings.accelerator == "cpu" else best_device()


def is_first_process(settings: TrainingSettings) -> bool:
    """False in the other processes of DDP, which run the whole command only to help."""
    if _has_a_slurm_task_for_each_device(settings):
        return bool(SLURMEnvironment().global_rank() == 0)
    return settings.devices == 1 or int(os.environ.get("LOCAL_RANK", 0)) == 0


def _has_a_slurm_task_for_each_device(settings: TrainingSettings) -> bool:
    """Lightning would take any job's task count for its own, though nothing starts those tasks."""
    devices = settings.devices if isinstance(settings.devices, int) else len(settings.devices)
    if devices == 1 or "spawn" in settings.strategy or not SLURMEnvironment.detect():
        return False
    return os.environ.get("SLURM_STEP_NUM_TASKS") == str(devices)  # only `srun` sets it


def train(
    tokens: Tokens,
    network: NetworkSettings,
    settings: TrainingSettings,
    state: Path,
    callbacks: Callbacks = (),
    pause_after: int | None = None,
) -> Trained:
    """Keeps its last checkpoint in `state`, and resumes from there. It can pause at a check."""
    if tokens.shape[1] - 1 > network.context:
        raise CogsmithError(
            f"The longest equation needs a context of {tokens.shape[1] - 1} tokens, and `context` "
            f"is {network.context}. Raise it, or use fewer terms."
        )
    logging.getLogger("pytorch_lightning").setLevel(logging.ERROR)
    logging.getLogger("lightning_fabric").setLevel(logging.ERROR)
    last = state / LAST_CHECKPOINT
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="pytorch_lightning")
        trainer = _trainer(settings, last, callbacks, pause_after)
        module, data = Pretraining(network, settings), EquationData(tokens, settings)
        trainer.fit(module, data, ckpt_path=last if last.exists() else None, weights_only=True)
    if not trainer.is_global_zero:  # DDP ran this whole program again, only to help with training
        sys.exit()
    # Read from the file, since a spawning strategy trains in other processes than this one.
    saved = torch.load(last, "cpu", weights_only=True)
    model = network_from(saved["best_weights"], network.model_dump(), last)
    snapshots = {
        equations: network_from(weights, network.model_dump(), last)
        for equations, weights in saved.get("snapshots", {}).items()
    }
    return Trained(model, saved["history"], snapshots)


def _trainer(
    settings: TrainingSettings, last: Path, callbacks: Callbacks, pause_after: int | None
) -> pl.Trainer:
    device = training_device(settings)
    saving = ModelCheckpoint(
        last.parent, last.stem, enable_version_counter=False, save_on_train_epoch_end=True
    )
    stopping = EarlyStopping("validation_loss", patience=settings.patience)
    by_slurm = _has_a_slurm_task_for_each_device(settings)
    try:
        trainer = pl.Trainer(
            accelerator=device.type,
            devices=settings.devices,
            strategy=settings.strategy,
            plugins=[SLURMEnvironment() if by_slurm else LightningEnvironment()],
            precision="bf16-mixed" if has_fast_bfloat16(device) else "32-true",
            max_epochs=pause_after or settings.checks,
            gradient_clip_val=1,
            callbacks=[stopping, saving, *callbacks],
            logger=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            num_sanity_val_steps=0,
        )
    except (ValueError, TypeError, MisconfigurationException) as error:
        raise CogsmithError(f"Lightning refuses `devices` or `strategy`: {error}") from None
    if trainer.world_size > settings.batch_size:
        raise CogsmithError("`batch_size` must be at least the number of devices.")
    return trainer


def pretrain_on(tokens: Tokens, recipe: Recipe, report: Report | None = None) -> Checkpoint:
    """Resumes any interrupted training with the same recipe and equations."""
    data_hash = hashlib.sha256(tokens.tobytes()).hexdigest()
    key = fingerprint(recipe.model_dump(), data_hash, code_hash(train))
    callbacks = (ProgressBar(), Reporting(report)) if report else (ProgressBar(),)
    # DDP's other processes come this way too, while the first one holds the lock.
    with resumable(f"pretrain-{key}", locked=is_first_process(recipe.training)) as state:
        trained = train(tokens, recipe.network, recipe.training, state / "lightning", callbacks)
        shutil.rmtree(state / "lightning", ignore_errors=True)
    about = recipe.model_dump(exclude={"network"})
    return Checkpoint(trained.model, {**about, "history": trained.history}, trained.snapshots)
