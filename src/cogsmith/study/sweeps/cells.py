"""One cell: a recipe to pretrain with, and datasets to probe it on. This runs on a worker."""

import os
import tempfile
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cogsmith.code_hashes import code_hash
from cogsmith.data.problems import problems_in, targets_in
from cogsmith.errors import CogsmithError
from cogsmith.executor import SCHEDULER_VARIABLE, capacity, compute, in_own_process
from cogsmith.fits.cross_validation import squared_r
from cogsmith.hardware import best_device
from cogsmith.papers.arithmetic_gpt.embeddings import embed_problems
from cogsmith.papers.arithmetic_gpt.evaluation import (
    FoldSettings,
    ProbeSettings,
    cross_validate,
    layer_features,
    probe_learner,
)
from cogsmith.papers.arithmetic_gpt.network.equations import generate
from cogsmith.papers.arithmetic_gpt.network.gpt import GPT
from cogsmith.papers.arithmetic_gpt.network.settings import (
    EquationSettings,
    NetworkSettings,
    TrainingSettings,
)
from cogsmith.papers.arithmetic_gpt.probe import Penalty, fit_probe
from cogsmith.storage import fingerprint
from cogsmith.study.params import Params

# The code of cogsmith 0.2.0 gives the results that version 1 stored under another hash. Never
# update this: once the code has moved on, those cells are out of date too.
_AS_IN_VERSION_1 = {"701425445fedf65a": "145c1c493125f100"}
_STILL_IMPROVING = 0.005  # the share by which the last check lowered the best validation loss


@dataclass(frozen=True)
class Recipe:
    equations: EquationSettings
    network: NetworkSettings
    training: TrainingSettings
    penalty: Penalty
    folds: FoldSettings
    trained: bool = True

    def changed(self, changes: Mapping[str, Any]) -> "Recipe":
        """Each name is looked up in `equations`, `network` and `training`; `seed` is in two."""
        parts = {name: getattr(self, name) for name in ("equations", "network", "training")}
        if unknown := set(changes).difference(*(type(p).model_fields for p in parts.values())):
            raise CogsmithError(f"{min(unknown)!r} is not a pretraining setting.")
        for name, part in parts.items():
            own = {key: value for key, value in changes.items() if key in type(part).model_fields}
            parts[name] = part.changed(**own)
        return replace(self, **parts)

    def settings(self) -> dict[str, Any]:
        """All that decides the result. An untrained network has only its shape and seed."""
        probe = {"probe": {"penalty": self.penalty}, "folds": self.folds.model_dump()}
        if not self.trained:
            return {**probe, "network": self.network.model_dump(), "seed": self.training.seed}
        parts = ("equations", "network", "training")
        return {**probe, **{name: getattr(self, name).model_dump() for name in parts}}

    def key(self, data: str) -> str:
        code = code_hash(_train_and_probe)
        return fingerprint(self.settings(), data, _AS_IN_VERSION_1.get(code, code))

    def cost(self) -> float:
        """Roughly in proportion to its time."""
        size = self.network.layers * (self.network.hidden + 50) ** 2
        return size * (5000 + self.training.budget * self.trained)


def study_recipe(params: Params) -> Recipe:
    return Recipe(
        params.section("equations", EquationSettings),
        params.section("network", NetworkSettings),
        params.section("training", TrainingSettings),
        params.section("probe", ProbeSettings).penalty,
        params.section("folds", FoldSettings),
    )


@dataclass(frozen=True)
class Job:
    recipe: Recipe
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
    scores = {}
    for name, table in job.datasets.items():
        features = layer_features(embed_problems(model.to(best_device()), problems_in(table))[0])
        if (held := job.held_out.get(name)) is not None:
            targets = targets_in(table)
            predicted = fit_probe(features[~held], targets[~held], recipe.penalty).predict
            scores[name] = {"r2": squared_r(predicted(features[held]), targets.rates[held])}
        else:
            score = cross_validate(probe_learner(recipe.penalty), features, table, recipe.folds)
            scores[name] = asdict(score)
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
