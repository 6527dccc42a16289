"""One cell: a recipe to pretrain with, and datasets to probe it on. This runs on a worker."""

import math
import os
import tempfile
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cogsmith.code_hashes import code_hash
from cogsmith.data.problems import targets_in
from cogsmith.executor import SCHEDULER_VARIABLE, capacity, compute, in_own_process
from cogsmith.fits.cross_validation import FoldSettings, score_held_out, squared_r
from cogsmith.hardware import best_device
from cogsmith.papers.arithmetic_gpt.embeddings import candidates_from, probe_baseline
from cogsmith.papers.arithmetic_gpt.network.batches import BLOCK
from cogsmith.papers.arithmetic_gpt.network.equations import generate
from cogsmith.papers.arithmetic_gpt.network.gpt import GPT
from cogsmith.papers.arithmetic_gpt.network.settings import Recipe
from cogsmith.papers.arithmetic_gpt.network.tokenizer import PAD
from cogsmith.papers.arithmetic_gpt.network.weights import Checkpoint
from cogsmith.papers.arithmetic_gpt.probe import Penalty, ProbeSettings
from cogsmith.storage import fingerprint

_VALIDATION_SEED = 2_000_003


class CellRecipe(Recipe):
    penalty: Penalty
    folds: FoldSettings
    trained: bool = True
    validation: int | None = None  # further equations to validate on, in place of a share

    def settings(self) -> dict[str, Any]:
        """All that decides the result. An untrained network has only its shape and seed."""
        probe = {"probe": {"penalty": self.penalty}, "folds": self.folds.model_dump()}
        if not self.trained:
            return {**probe, "network": self.network.model_dump(), "seed": self.training.seed}
        return {**probe, **self.model_dump(include={*Recipe.model_fields, "validation"})}

    def key(self, *more: Any) -> str:
        return fingerprint(self.settings(), *more, code_hash(_train_and_probe))

    def equations_by(self, checks: int) -> int:
        steps = checks * self.training.steps_per_check
        return steps * self.training.batch_size * self.trained

    def as_far_as(self, checks: int) -> Self:
        """With only the equations that training reaches by then, so that cells with more of them
        are the same cell until they part."""
        block = BLOCK * self.training.batch_size
        reached = block * math.ceil(self.equations_by(checks) / block)
        return self.with_settings({"count": min(self.equations.count, reached or block)})

    def cost(self, equations: int) -> float:
        """Roughly in proportion to its time."""
        return self.network.layers * (self.network.hidden + 50) ** 2 * (5000 + equations)


@dataclass(frozen=True)
class Job:
    recipe: CellRecipe
    datasets: Mapping[str, pd.DataFrame]
    # By dataset, problems to score with a probe fitted to the rest, in place of cross-validation.
    held_out: Mapping[str, NDArray[np.bool_]] = field(default_factory=dict)
    pause_after: int | None = None  # checks
    state: bytes | None = None  # from a pause
    scored_until: float = math.inf  # snapshots after more equations than this are scored


def run_cell(job: Job) -> dict[str, Any]:
    """`history`, `scores` and the `span` of time, and after a pause the `state` to go on from.
    `final` and `snapshots` have the cross-validations that a best checkpoint is chosen from."""
    started = time.time()
    result = compute(in_own_process, _train_and_probe, job)
    return {**result, "span": [started, time.time()]}


def cells_at_once() -> int:
    """Each cell is a process of its own, and a local GPU has room for one."""
    has_one_gpu = best_device().type == "cuda" and not os.environ.get(SCHEDULER_VARIABLE)
    return 1 if has_one_gpu else capacity()


def _train_and_probe(job: Job) -> dict[str, Any]:
    recipe = job.recipe
    network = Checkpoint(GPT(recipe.network, recipe.training.seed), {})
    result: dict[str, Any] = {"history": []}
    if recipe.trained:
        network, result = _train(job)
    settings = ProbeSettings(penalty=recipe.penalty)
    later = {n: model for n, model in network.snapshots.items() if n > job.scored_until}
    models = [model.to(best_device()) for model in (network.model, *later.values())]
    scores, stored = {}, [dict[str, Any]() for _ in models]
    for name, table in job.datasets.items():
        if (held := job.held_out.get(name)) is None:
            candidates = candidates_from(models, table, settings, recipe.folds)
            scores[name] = asdict(score_held_out(candidates[0].predicted, table, recipe.folds))
            for own, found in zip(stored, candidates, strict=True):
                predicted = found.predicted.round(5).tolist()
                own[name] = {"predicted": predicted, "errors": found.errors.tolist()}
        else:
            learner, describe = probe_baseline(models[0], settings)
            features, targets = describe(table), targets_in(table)
            predicted = learner(features[~held], targets[~held])(features[held])
            scores[name] = {"r2": squared_r(predicted, targets.rates[held])}
    snapshots = dict(zip(later, stored[1:], strict=True))
    return {**result, "scores": scores, "final": stored[0], "snapshots": snapshots}


def _train(job: Job) -> tuple[Checkpoint, dict[str, Any]]:
    from cogsmith.papers.arithmetic_gpt.network.trainer import LAST_CHECKPOINT, train

    settings, equations = job.recipe.training, job.recipe.equations
    if settings.devices != 1 and settings.strategy in ("auto", "ddp"):
        # Plain DDP runs the command line again, and a job does not come from one.
        settings = settings.changed(strategy="ddp_spawn")
    tokens = generate(equations)
    if count := job.recipe.validation:
        fresh = {"count": count, "seed": equations.seed + _VALIDATION_SEED}
        parts = tokens, generate(equations.model_copy(update=fresh))
        width = max(part.shape[1] for part in parts)
        tokens = np.vstack(
            [np.pad(x, [(0, 0), (0, width - x.shape[1])], constant_values=PAD) for x in parts]
        )
        settings = settings.changed(validation_share=(count - 0.5) / len(tokens))  # rounded up
    with tempfile.TemporaryDirectory() as scratch:
        last = Path(scratch, LAST_CHECKPOINT)
        if job.state:
            last.write_bytes(job.state)
        trained = train(tokens, job.recipe.network, settings, last.parent, (), job.pause_after)
        state = {"state": last.read_bytes()} if job.pause_after else {}
    return Checkpoint(trained.model, {}, trained.snapshots), {"history": trained.history, **state}
