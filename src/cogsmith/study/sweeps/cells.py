"""One cell: a recipe to pretrain with, and datasets to probe it on. This runs on a worker."""

import os
import tempfile
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cogsmith.code_hashes import code_hash
from cogsmith.data.problems import targets_in
from cogsmith.executor import SCHEDULER_VARIABLE, capacity, compute, in_own_process
from cogsmith.fits.cross_validation import FoldSettings, cross_validate, squared_r
from cogsmith.hardware import best_device
from cogsmith.papers.arithmetic_gpt.embeddings import probe_baseline
from cogsmith.papers.arithmetic_gpt.network.equations import generate
from cogsmith.papers.arithmetic_gpt.network.gpt import GPT
from cogsmith.papers.arithmetic_gpt.network.settings import Recipe
from cogsmith.papers.arithmetic_gpt.probe import Penalty, ProbeSettings
from cogsmith.storage import fingerprint

_STILL_IMPROVING = 0.005  # the share by which the last check lowered the best validation loss


class CellRecipe(Recipe):
    penalty: Penalty
    folds: FoldSettings
    trained: bool = True

    def settings(self) -> dict[str, Any]:
        """All that decides the result. An untrained network has only its shape and seed."""
        probe = {"probe": {"penalty": self.penalty}, "folds": self.folds.model_dump()}
        if not self.trained:
            return {**probe, "network": self.network.model_dump(), "seed": self.training.seed}
        return {**probe, **self.model_dump(include=set(Recipe.model_fields))}

    def key(self, data: str) -> str:
        return fingerprint(self.settings(), data, code_hash(_train_and_probe))

    def cost(self) -> float:
        """Roughly in proportion to its time."""
        size = self.network.layers * (self.network.hidden + 50) ** 2
        return size * (5000 + self.training.budget * self.trained)


@dataclass(frozen=True)
class Job:
    recipe: CellRecipe
    datasets: Mapping[str, pd.DataFrame]
    # By dataset, problems to score with a probe fitted to the rest, in place of cross-validation.
    held_out: Mapping[str, NDArray[np.bool_]] = field(default_factory=dict)
    pause_after: int | None = None  # checks
    state: bytes | None = None  # from a pause


def run_cell(job: Job) -> dict[str, Any]:
    """`history`, `scores` and the `span` of time, and after a pause the `state` to go on from."""
    started = time.time()
    result = compute(in_own_process, _train_and_probe, job)
    return {**result, "span": [started, time.time()]}


def cells_at_once() -> int:
    """Each cell is a process of its own, and a local GPU has room for one."""
    has_one_gpu = best_device().type == "cuda" and not os.environ.get(SCHEDULER_VARIABLE)
    return 1 if has_one_gpu else capacity()


def still_improving(history: list[dict[str, float]]) -> bool:
    *earlier, last = [entry["validation_loss"] for entry in history] or [np.inf]
    return last < (1 - _STILL_IMPROVING) * min(earlier, default=np.inf)


def _train_and_probe(job: Job) -> dict[str, Any]:
    recipe = job.recipe
    model, result = GPT(recipe.network, recipe.training.seed), dict[str, Any](history=[])
    if recipe.trained:
        model, result = _train(job)
    settings = ProbeSettings(penalty=recipe.penalty)
    learner, describe = probe_baseline(model.to(best_device()), settings)
    scores = {}
    for name, table in job.datasets.items():
        features, targets = describe(table), targets_in(table)
        if (held := job.held_out.get(name)) is None:
            scores[name] = asdict(cross_validate(learner, features, table, recipe.folds))
        else:
            predicted = learner(features[~held], targets[~held])(features[held])
            scores[name] = {"r2": squared_r(predicted, targets.rates[held])}
    return {**result, "scores": scores}


def _train(job: Job) -> tuple[GPT, dict[str, Any]]:
    from cogsmith.papers.arithmetic_gpt.network.trainer import LAST_CHECKPOINT, train

    settings = job.recipe.training
    if settings.devices != 1 and settings.strategy in ("auto", "ddp"):
        # Plain DDP runs the command line again, and a job does not come from one.
        settings = settings.changed(strategy="ddp_spawn")
    with tempfile.TemporaryDirectory() as scratch:
        last = Path(scratch, LAST_CHECKPOINT)
        if job.state:
            last.write_bytes(job.state)
        tokens = generate(job.recipe.equations)
        trained = train(tokens, job.recipe.network, settings, last.parent, (), job.pause_after)
        state = {"state": last.read_bytes()} if job.pause_after else {}
    return trained.model, {"history": trained.history, **state}
