"""A small recurrent network, as a reference for how much of people's choices can be predicted."""

import logging
import warnings
from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from pytorch_lightning.callbacks import EarlyStopping
from pytorch_lightning.plugins.environments import LightningEnvironment
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader

from cogsmith.fits.gru.events import Events
from cogsmith.tasks.layout import Floats

HIDDEN = 24
_STOPPING_SHARE = 0.15  # of the training people, who decide when to stop
_BATCHES = 8  # in an epoch
_LARGEST_BATCH = 32
_MOST_EPOCHS = 150
_PATIENCE = 8

Batch = list[torch.Tensor]


class ChoiceNetwork(pl.LightningModule):
    def __init__(self, n_inputs: int, n_options: int) -> None:
        super().__init__()
        self.memory = torch.nn.GRU(n_inputs, HIDDEN, batch_first=True)
        self.readout = torch.nn.Linear(HIDDEN + n_inputs, n_options)
        self.best = (np.inf, deepcopy(self.state_dict()))

    def log_chances(self, batch: Batch) -> torch.Tensor:
        """Of each choice that was made: (people, events)."""
        inputs, offered, chosen, _ = batch
        states, _ = self.memory(inputs)
        logits = self.readout(torch.cat([states, inputs], -1)).masked_fill(~offered, -1e9)
        return logits.log_softmax(-1).gather(-1, chosen[..., None])[..., 0]

    def training_step(self, batch: Batch, _: int) -> torch.Tensor:
        scored = batch[-1]
        return -(self.log_chances(batch) * scored).sum() / scored.sum().clamp(min=1)

    def validation_step(self, batch: Batch, index: int) -> None:
        n_scored = max(1, int(batch[-1].sum()))
        self.log("loss", self.training_step(batch, index), batch_size=n_scored)

    def on_validation_end(self) -> None:
        if (loss := float(self.trainer.callback_metrics["loss"])) < self.best[0]:
            self.best = (loss, deepcopy(self.state_dict()))

    def configure_optimizers(self) -> Any:
        return torch.optim.AdamW(self.parameters(), lr=0.01, weight_decay=0.05)


def train_and_score(
    training: Sequence[Events], held: Sequence[Events], seed: int
) -> tuple[list[Floats], int]:
    """The log probability of each event of `held`, and the number of weights.

    Nothing of `held` has a part in the training, or in when it stops.
    """
    torch.manual_seed(seed)
    order = np.random.default_rng(seed).permutation(len(training))
    n_stopping = max(1, round(_STOPPING_SHARE * len(training)))
    stopping = [training[index] for index in order[:n_stopping]]
    learning = [training[index] for index in order[n_stopping:]] or stopping
    everything = np.concatenate([person.inputs for person in learning])
    centre = everything.mean(axis=0)
    scale = np.where(everything.std(axis=0) > 1e-9, everything.std(axis=0), 1)

    def batch_of(people: Sequence[Events]) -> Batch:
        parts = [
            [((x.inputs - centre) / scale).astype(np.float32), x.offered, x.chosen, x.scored]
            for x in people
        ]
        return [
            pad_sequence([torch.from_numpy(array) for array in arrays], batch_first=True)
            for arrays in zip(*parts, strict=True)
        ]

    def loader(people: Any, size: int, shuffle: bool = False) -> DataLoader[Any]:
        return DataLoader(people, size, shuffle, collate_fn=batch_of)

    network = ChoiceNetwork(everything.shape[1], training[0].offered.shape[1])
    size = min(_LARGEST_BATCH, -(-len(learning) // _BATCHES))
    logging.getLogger("pytorch_lightning").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # its advice on workers and unused GPUs
        _trainer().fit(network, loader(learning, size, True), loader(stopping, _LARGEST_BATCH))
    network.load_state_dict(network.best[1])
    with torch.no_grad():
        scores = [network.log_chances(batch_of([x]))[0].double().numpy() for x in held]
    return scores, sum(weights.numel() for weights in network.parameters())


def _trainer() -> pl.Trainer:
    return pl.Trainer(
        accelerator="cpu",  # a network this small gains nothing elsewhere
        devices=1,
        plugins=[LightningEnvironment()],  # whatever a Slurm job's variables say
        max_epochs=_MOST_EPOCHS,
        gradient_clip_val=1,
        callbacks=[EarlyStopping("loss", min_delta=1e-4, patience=_PATIENCE)],
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        num_sanity_val_steps=0,
    )
