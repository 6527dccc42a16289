"""From equations to a checkpoint, resuming any interrupted training with the same recipe."""

import hashlib
import shutil

from pytorch_lightning.utilities import rank_zero_only

from cogsmith.arithmetic.equations import Tokens
from cogsmith.arithmetic.settings import EquationSettings, NetworkSettings, TrainingSettings
from cogsmith.arithmetic.training import train
from cogsmith.arithmetic.weights import Checkpoint
from cogsmith.storage import fingerprint, resumable, source_hash


def pretrain_on(
    tokens: Tokens,
    equations: EquationSettings,
    network: NetworkSettings,
    training: TrainingSettings,
) -> Checkpoint:
    about = {"equations": equations.model_dump(), "training": training.model_dump()}
    data_hash = hashlib.sha256(tokens.tobytes()).hexdigest()
    key = fingerprint(about, network.model_dump(), data_hash, source_hash("arithmetic"))
    # DDP's other processes come this way too, while the first one holds the lock.
    with resumable(f"pretrain-{key}", locked=rank_zero_only.rank == 0) as state:
        trained = train(tokens, network, training, state / "lightning")
        shutil.rmtree(state / "lightning", ignore_errors=True)
    return Checkpoint(trained.model, {**about, "history": trained.history})
