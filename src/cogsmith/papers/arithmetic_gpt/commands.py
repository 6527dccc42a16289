"""Pretraining, probing and predicting, as the commands and the Python API offer them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from cogsmith.console import say, warn
from cogsmith.data.choice_files import read_choice_problems
from cogsmith.data.problems import has_delays, in_group_order
from cogsmith.errors import CogsmithError
from cogsmith.fits.cross_validation import FoldSettings, Row
from cogsmith.papers.arithmetic_gpt.baselines import baseline_rows
from cogsmith.papers.arithmetic_gpt.embeddings import probe_networks
from cogsmith.papers.arithmetic_gpt.network.equations import generate
from cogsmith.papers.arithmetic_gpt.network.gpt import GPT
from cogsmith.papers.arithmetic_gpt.network.settings import profile_recipe
from cogsmith.papers.arithmetic_gpt.network.weights import (
    Checkpoint,
    load_checkpoint,
    save_checkpoint,
)
from cogsmith.papers.arithmetic_gpt.prediction.predictor import EVERYONE, load_predictor
from cogsmith.papers.arithmetic_gpt.probe import ProbeSettings

DEFAULT_PREDICTORS = {"risky": "choices13k", "delayed": "ericson15"}


def pretrain(
    out: str | Path, variant: str, profile: str, changes: Mapping[str, Any]
) -> pd.DataFrame:
    """Trains with a profile's recipe and any changes to it. Returns the learning curve."""
    from cogsmith.papers.arithmetic_gpt.network.trainer import pretrain_on

    recipe = profile_recipe(profile, variant).with_sections(changes)
    if Path(out).is_dir():
        raise CogsmithError(f"{out} is a folder. Name a file, such as {out}/model.safetensors.")
    checkpoint = pretrain_on(generate(recipe.equations), recipe)
    save_checkpoint(Path(out), checkpoint)
    return pd.DataFrame(checkpoint.about["history"])


def probe(
    checkpoint: str | Path,
    rates: pd.DataFrame,
    probing: Mapping[str, Any],
    folds: Mapping[str, int],
) -> pd.DataFrame:
    """Cross-validates a checkpoint, beside its untrained control and expected value."""
    settings = ProbeSettings.parse(probing)
    fold_settings = FoldSettings.parse(folds, "folds")
    table = in_group_order(rates)
    trained, rows = load_checkpoint(Path(checkpoint)), dict[str, Row]()
    untrained = Checkpoint(GPT(trained.model.settings), {})
    for name, network in (("checkpoint", trained), ("untrained", untrained)):
        found, notes, [best] = probe_networks([network], table, settings, fold_settings)
        rows |= {f"{name}, {row.name}": row for row in found}
        if network.snapshots:
            say(f"The best checkpoint is the one {best}.")
    [rows["expected value"]] = baseline_rows(table, ["expected_value"], fold_settings)
    for note in notes:
        say(f"{note}.")
    scores = [{"model": name, **vars(row.score)} for name, row in rows.items()]
    return pd.DataFrame(scores).drop(columns=["fold_r2", "seed_r2"])


def predict(
    problems: str | Path | pd.DataFrame,
    predictor: str | Path | None,
    people: str | None,
    encoding: str,
) -> pd.DataFrame:
    """The share choosing B, a row a problem. By default with the study's own predictor, and then
    for no dataset's people in particular."""
    table = read_choice_problems(problems, with_rates=False, encoding=encoding)
    if predictor is None:
        kind = "delayed" if has_delays(table) else "risky"
        # The two studies of delays share no task, so their mean would describe neither.
        people = people or (EVERYONE if kind == "risky" else None)
        predictor = Path("outputs", "predictors", f"{DEFAULT_PREDICTORS[kind]}.safetensors")
        if not predictor.is_file():
            raise CogsmithError(
                f"{predictor}, the default for {kind} choices, is not here. List {predictor.stem} "
                "under `predictor.datasets` in params.yaml, run `dvc repro`, or name a predictor."
            )
    result, notes = load_predictor(Path(predictor)).predict(table, people)
    for note in notes:
        say(f"For the network, {note}.")
    if n_refused := result["rate"].isna().sum():
        warn(
            f"{n_refused} of {len(result)} problems are too far from those in training, and have "
            "no rate. The column `warning` says why."
        )
    if n_outside := (result["warning"] != "").sum() - n_refused:
        say(f"{n_outside} of {len(result)} problems lie outside the training range.")
    return result
