"""From equations to a checkpoint, resuming any interrupted training with the same recipe."""

import hashlib
import shutil

from cogsmith.code_hashes import code_hash
from cogsmith.papers.arithmetic_gpt.network.equations import Tokens
from cogsmith.papers.arithmetic_gpt.network.settings import (
    EquationSettings,
    NetworkSettings,
    TrainingSettings,
)
from cogsmith.papers.arithmetic_gpt.network.trainer import (
    ProgressBar,
    Report,
    Reporting,
    is_first_process,
    train,
)
from cogsmith.papers.arithmetic_gpt.network.weights import Checkpoint
from cogsmith.storage import fingerprint, resumable


def pretrain_on(
    tokens: Tokens,
    equations: EquationSettings,
    network: NetworkSettings,
    training: TrainingSettings,
    report: Report | None = None,
) -> Checkpoint:
    about = {"equations": equations.model_dump(), "training": training.model_dump()}
    data_hash = hashlib.sha256(tokens.tobytes()).hexdigest()
    key = fingerprint(about, network.model_dump(), data_hash, code_hash(train))
    callbacks = (ProgressBar(), Reporting(report)) if report else (ProgressBar(),)
    # DDP's other processes come this way too, while the first one holds the lock.
    with resumable(f"pretrain-{key}", locked=is_first_process(training)) as state:
        trained = train(tokens, network, training, state / "lightning", callbacks)
        shutil.rmtree(state / "lightning", ignore_errors=True)
    return Checkpoint(trained.model, {**about, "history": trained.history})
