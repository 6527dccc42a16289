"""`cogsmith trace`: one network's arithmetic, implicit functions and R² over its training.

Each run does a piece of the work, and its folder says what is left. The network is kept each time
its training has doubled.
"""

import copy
import shutil
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytorch_lightning as pl
import torch
from torch import Tensor

from cogsmith import __version__
from cogsmith.console import say
from cogsmith.data.choice_files import read_rates
from cogsmith.data.problems import in_group_order
from cogsmith.errors import CogsmithError
from cogsmith.fits.cross_validation import FoldSettings
from cogsmith.hardware import has_fast_bfloat16
from cogsmith.papers.arithmetic_gpt.embeddings import probe_networks
from cogsmith.papers.arithmetic_gpt.inspection import arithmetic_of, functions_of
from cogsmith.papers.arithmetic_gpt.network import weights
from cogsmith.papers.arithmetic_gpt.network.batches import Batcher, token_losses
from cogsmith.papers.arithmetic_gpt.network.equations import Tokens, generate
from cogsmith.papers.arithmetic_gpt.network.gpt import GPT
from cogsmith.papers.arithmetic_gpt.network.prefixes import prefixes_of
from cogsmith.papers.arithmetic_gpt.network.settings import (
    UNIFORM,
    EquationSettings,
    NetworkSettings,
    TrainingSettings,
    profile_recipe,
)
from cogsmith.papers.arithmetic_gpt.network.tokenizer import PAD
from cogsmith.papers.arithmetic_gpt.network.trainer import (
    Pretraining,
    ProgressBar,
    halvings,
    train,
    training_device,
)
from cogsmith.papers.arithmetic_gpt.probe import ProbeSettings
from cogsmith.papers.arithmetic_gpt.report.inspection_tables import trace_section
from cogsmith.report.page import render_page
from cogsmith.report.tables import as_text
from cogsmith.settings import Settings
from cogsmith.storage import holding, read_record, write_record, write_text

FINAL = "final.safetensors"
_FEWEST_STEPS = 30  # before these, a network is as good as untrained
_TEST_EQUATIONS, _CHECKED_EQUATIONS = 2000, 256
# Of the relative error. bfloat16 keeps only eight bits of each number.
_LIMITS = {"float32": 1e-3, "as in training": 5e-2}
# What differs from the `paper` profile. A piece can only end at a check, so checks are frequent.
_CHANGES: dict[str, dict[str, dict[str, Any]]] = {
    "laptop": {
        "network": {"hidden": 128, "layers": 4, "heads": 4, "dropout": 0},
        "training": {
            "budget": 8_192_000,
            "batch_size": 256,
            "optimizer": "muon",
            "learning_rate": 0.002,
            "schedule": "warmup_decay",
            "loss_on": "answer",
            "validation_share": 0.005,
            "checks": 64,
            "patience": 64,
        },
    },
    # The paper's network, with a recipe that learns the sums many times sooner.
    "paper-quick": {
        "equations": {"count": 8_000_000},
        "network": {"dropout": 0},
        "training": {
            "budget": 40_000_000,
            "optimizer": "muon",
            "learning_rate": 0.002,
            "schedule": "warmup_decay",
            "loss_on": "answer",
            "validation_share": 0.005,
            "checks": 40,
            "patience": 40,
        },
    },
    # A check after every pass, with the paper's patience of 100 passes.
    "paper": {"training": {"checks": 2000, "patience": 100}},
}


class TraceRecipe(Settings):
    variant: str
    equations: EquationSettings
    network: NetworkSettings
    training: TrainingSettings
    datasets: tuple[str, ...]


def make_recipe(
    size: str, variant: str, datasets: tuple[str, ...], changes: Mapping[str, Mapping[str, Any]]
) -> TraceRecipe:
    if size not in _CHANGES:
        raise CogsmithError(f"There is no size {size!r}; there are {', '.join(_CHANGES)}.")
    sections = {
        name: {**papers, **_CHANGES[size].get(name, {}), **changes.get(name, {})}
        for name, papers in profile_recipe("paper", variant).model_dump().items()
    }
    recipe = TraceRecipe.parse({"variant": variant, "datasets": datasets, **sections})
    recipe = recipe.model_copy(update={"training": recipe.training.changed(snapshots=0)})
    if recipe.training.devices != 1:
        raise CogsmithError("A trace trains on one device. `cogsmith pretrain` takes several.")
    return recipe


def trace(folder: Path, recipe: TraceRecipe, minutes: float) -> str:
    """Measures or trains at least once, however few the minutes. Gives the tables so far."""
    deadline = time.monotonic() + 60 * minutes
    tables = {name: in_group_order(read_rates(name)) for name in recipe.datasets}
    for table in tables.values():
        FoldSettings().of(table)  # too few problems should not show only after hours
    folder.mkdir(parents=True, exist_ok=True)
    with holding(folder / "lock"):
        _require_same(folder / "recipe.json", recipe)
        device = training_device(recipe.training)
        _check_once(folder / "device_check.txt", device, recipe)
        has_measured = _measure(folder, recipe, tables, device, deadline, at_least_one=True)
        # Training cannot pause before its next check, so it does not start late in a piece.
        is_late = has_measured and deadline - time.monotonic() < 60 * minutes / 2
        if not is_late and not (folder / FINAL).exists():
            reached = train_piece(folder, recipe, deadline)
            say(f"Trained on {reached:,} of at most {recipe.training.budget:,} equations.")
            _measure(folder, recipe, tables, device, deadline, at_least_one=False)
        return _report(folder, recipe)


def _require_same(path: Path, recipe: TraceRecipe) -> None:
    if not path.exists():
        write_record(path, recipe.model_dump())
    elif TraceRecipe.parse(read_record(path), path) != recipe:
        raise CogsmithError(
            f"{path.parent} was begun with other settings, which {path.name} lists. Repeat those, "
            "or name a new folder."
        )


def _check_once(path: Path, device: torch.device, recipe: TraceRecipe) -> None:
    if device.type != "cuda":
        say("This runs on the CPU, so the CUDA path is not checked.")
        return
    if path.exists():
        return
    tokens = generate(recipe.equations.changed(count=_CHECKED_EQUATIONS))
    found = check_device(device, GPT(recipe.network), tokens)
    text = f"{torch.cuda.get_device_name(device)} against the CPU\n{as_text(found)}\n"
    if not found["agrees"].all():
        raise CogsmithError(f"The GPU does not compute what the CPU does.\n{text}")
    say(text)
    write_text(path, text)


def check_device(device: torch.device, model: GPT, tokens: Tokens) -> pd.DataFrame:
    """Whether it computes what the CPU does, on the same weights and equations."""
    reference, rows = outputs_on(torch.device("cpu"), model, tokens, as_in_training=False), []
    for mode, limit in _LIMITS.items():
        found = outputs_on(device, model, tokens, as_in_training=mode != "float32")
        for name, expected in reference.items():
            error = float((found[name] - expected).norm() / expected.norm())
            row = {"mode": mode, "quantity": name, "relative error": f"{error:.1e}"}
            rows.append({**row, "limit": f"{limit:.0e}", "agrees": error <= limit})
    return pd.DataFrame(rows)


def outputs_on(
    device: torch.device, model: GPT, tokens: Tokens, as_in_training: bool
) -> dict[str, Tensor]:
    """With the device's own attention and batches, and without dropout, which is random."""
    model = copy.deepcopy(model).to(device).eval()
    if as_in_training and device.type == "cuda":
        model.compile()
    batch = Batcher(tokens, len(tokens), device).batch(np.arange(len(tokens)))
    with torch.autocast(device.type, torch.bfloat16, as_in_training and has_fast_bfloat16(device)):
        losses = token_losses(model, batch, answer_only=True)[0].sum(dim=1)
        inputs = batch[:, : tokens.shape[1] - 1]
        prefixes = prefixes_of(inputs, inputs != PAD)
        states = prefixes.read.spread(model.states(prefixes)[-1])[inputs != PAD]
    gradients = torch.autograd.grad(losses.mean(), list(model.parameters()))
    gradient = torch.cat([part.flatten() for part in gradients])
    outputs = {"losses": losses, "gradient": gradient, "states": states}
    return {name: x.detach().float().cpu() for name, x in outputs.items()}


def checkpoints_in(folder: Path) -> dict[int, Path]:
    """By the equations that each was trained on."""
    paths = (folder / "checkpoints").glob("*.safetensors")
    return dict(sorted((int(path.stem), path) for path in paths if path.stem.isdecimal()))


def train_piece(folder: Path, recipe: TraceRecipe, deadline: float) -> int:
    """Gives the equations trained on so far. Once training ends, FINAL has its best weights."""
    settings, state = recipe.training, folder / "lightning"
    _keep(folder, recipe, GPT(recipe.network, settings.seed), 0)
    pausing = _Deadline(deadline)
    callbacks = (ProgressBar(), _Doublings(folder, recipe), pausing)
    trained = train(generate(recipe.equations), recipe.network, settings, state, callbacks)
    if not pausing.has_paused:
        best = min(trained.history, key=lambda entry: entry["validation_loss"])
        _keep(folder, recipe, trained.model, int(best["equations"]))
        _save(folder / FINAL, recipe, trained.model, history=trained.history)
        shutil.rmtree(state)
    return int(trained.history[-1]["equations"])


class _Doublings(pl.Callback):
    def __init__(self, folder: Path, recipe: TraceRecipe) -> None:
        self.folder, self.recipe = folder, recipe
        self.steps = {step for step in halvings(recipe.training)[1:] if step >= _FEWEST_STEPS}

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
        history, settings = module.history, module.settings
        has_ended = len(history) == settings.checks or settings.has_stalled(history)
        if not has_ended and now + (now - self.started) > self.deadline:
            trainer.should_stop = self.has_paused = True


def _keep(folder: Path, recipe: TraceRecipe, model: GPT, equations: int) -> None:
    _save(folder / "checkpoints" / f"{equations}.safetensors", recipe, model)


def _save(path: Path, recipe: TraceRecipe, model: GPT, **more: Any) -> None:
    about = recipe.model_dump(include={"equations", "training"})
    weights.save_checkpoint(path, weights.Checkpoint(model, about | more))


def _measure(
    folder: Path,
    recipe: TraceRecipe,
    tables: Mapping[str, pd.DataFrame],
    device: torch.device,
    deadline: float,
    at_least_one: bool,
) -> bool:
    has_measured, seconds = False, 0.0
    for equations, path in checkpoints_in(folder).items():
        if (measures := _measures_file(folder, equations)).exists():
            continue
        started = time.monotonic()
        if started + seconds > deadline and (has_measured or not at_least_one):
            break
        say(f"Measuring the network after {equations:,} equations.")
        write_record(
            measures, _measures(weights.load_checkpoint(path).model.to(device), recipe, tables)
        )
        has_measured, seconds = True, time.monotonic() - started
    return has_measured


def _measures(
    model: GPT, recipe: TraceRecipe, tables: Mapping[str, pd.DataFrame]
) -> dict[str, Any]:
    scores: dict[str, list[float]] = {}
    for name, table in tables.items():
        rows = probe_networks(
            [weights.Checkpoint(model, {})], table, ProbeSettings(pairs=True), FoldSettings()
        ).rows
        scores |= {f"{name}, {row.name}": [row.score.r2, row.score.se] for row in rows}
    tested = recipe.equations
    if "uniform" in recipe.variant:  # or the ecological test equations would be uniform too
        papers = profile_recipe("paper", "ecological").equations
        tested = tested.changed(**papers.model_dump(include=set(UNIFORM)))
    arithmetic = arithmetic_of(model, tested, _TEST_EQUATIONS)
    return {**arithmetic, **functions_of(model, tested), "scores": scores}


def _measures_file(folder: Path, equations: int) -> Path:
    return folder / "measures" / f"{equations}.json"


def _report(folder: Path, recipe: TraceRecipe) -> str:
    files = {equations: _measures_file(folder, equations) for equations in checkpoints_in(folder)}
    measures = {equations: read_record(x) for equations, x in files.items() if x.exists()}
    is_done = (folder / FINAL).exists() and len(measures) == len(files)
    ending = "The trace is complete." if is_done else "Run the same command again to go on."
    if not measures:
        return ending
    network = recipe.network
    about = (
        f"The {recipe.variant.replace('_', ' ')} network: hidden size {network.hidden}, "
        f"{network.layers} layers, one seed."
    )
    trace_section(measures, about).save(folder / "report", None, simulated=False)
    provenance = {"Version": f"cogsmith {__version__}", "Recipe": recipe.model_dump_json()}
    page = folder / "report.html"
    write_text(page, render_page([folder / "report"], False, None, provenance))
    summary = (folder / "report" / "summary.txt").read_text("utf-8")
    return f"{summary}\nThe figures are in {page}. {ending}"
