"""`cogsmith trace`: one network's arithmetic, implicit functions and R² over its training.

Each run does a piece of the work, and its folder says what is left.
"""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from cogsmith import __version__
from cogsmith.console import say
from cogsmith.data.choice_files import read_rates
from cogsmith.data.problems import in_group_order, problems_in
from cogsmith.errors import CogsmithError
from cogsmith.hardware import best_device
from cogsmith.papers.arithmetic_gpt.embeddings import embed_problems
from cogsmith.papers.arithmetic_gpt.evaluation import FoldSettings, ProbeSettings, probe_rows
from cogsmith.papers.arithmetic_gpt.inspection import arithmetic_of, functions_of
from cogsmith.papers.arithmetic_gpt.network.equations import generate
from cogsmith.papers.arithmetic_gpt.network.gpt import GPT
from cogsmith.papers.arithmetic_gpt.network.weights import load_checkpoint
from cogsmith.papers.arithmetic_gpt.report.trace_tables import trace_section
from cogsmith.papers.arithmetic_gpt.trace.device_check import check_device
from cogsmith.papers.arithmetic_gpt.trace.pieces import FINAL, checkpoints_in, train_piece
from cogsmith.papers.arithmetic_gpt.trace.recipes import Recipe
from cogsmith.report.page import render_page
from cogsmith.report.tables import as_text
from cogsmith.storage import holding, read_record, write_record, write_text

_TEST_EQUATIONS, _CHECKED_EQUATIONS = 2000, 256


def trace(folder: Path, recipe: Recipe, minutes: float) -> str:
    """Measures or trains at least once, however few the minutes. Gives the tables so far."""
    deadline = time.monotonic() + 60 * minutes
    tables = {name: in_group_order(read_rates(name)) for name in recipe.datasets}
    for table in tables.values():
        FoldSettings().of(table)  # too few problems should not show only after hours
    folder.mkdir(parents=True, exist_ok=True)
    with holding(folder / "lock"):
        _require_same(folder / "recipe.json", recipe)
        device = torch.device("cpu") if recipe.training.accelerator == "cpu" else best_device()
        _check_once(folder / "device_check.txt", device, recipe)
        has_measured = _measure(folder, recipe, tables, device, deadline, at_least_one=True)
        # Training cannot pause before its next check, so it does not start late in a piece.
        is_late = has_measured and deadline - time.monotonic() < 60 * minutes / 2
        if not is_late and not (folder / FINAL).exists():
            reached = train_piece(folder, recipe, deadline)
            say(f"Trained on {reached:,} of at most {recipe.training.budget:,} equations.")
            _measure(folder, recipe, tables, device, deadline, at_least_one=False)
        return _report(folder, recipe)


def _require_same(path: Path, recipe: Recipe) -> None:
    if not path.exists():
        write_record(path, recipe.model_dump())
    elif Recipe.parse(read_record(path), path) != recipe:
        raise CogsmithError(
            f"{path.parent} was begun with other settings, which {path.name} lists. Repeat those, "
            "or name a new folder."
        )


def _check_once(path: Path, device: torch.device, recipe: Recipe) -> None:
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


def _measure(
    folder: Path,
    recipe: Recipe,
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
        write_record(measures, _measures(load_checkpoint(path).model.to(device), recipe, tables))
        has_measured, seconds = True, time.monotonic() - started
    return has_measured


def _measures(model: GPT, recipe: Recipe, tables: Mapping[str, pd.DataFrame]) -> dict[str, Any]:
    scores: dict[str, list[float]] = {}
    for name, table in tables.items():
        embeddings = embed_problems(model, problems_in(table), pairs=True)[0]
        rows = probe_rows([embeddings], table, ProbeSettings(pairs=True), FoldSettings())
        scores |= {f"{name}, {row.name}": [row.score.r2, row.score.se] for row in rows}
    arithmetic = arithmetic_of(model, recipe.equations, _TEST_EQUATIONS)
    return {**arithmetic, **functions_of(model, recipe.equations), "scores": scores}


def _measures_file(folder: Path, equations: int) -> Path:
    return folder / "measures" / f"{equations}.json"


def _report(folder: Path, recipe: Recipe) -> str:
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
    write_text(
        page := folder / "report.html", render_page([folder / "report"], False, None, provenance)
    )
    summary = (folder / "report" / "summary.txt").read_text("utf-8")
    return f"{summary}\nThe figures are in {page}. {ending}"
