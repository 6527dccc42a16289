"""Stages that generate equations and pretrain on them."""

from pathlib import Path

from safetensors.numpy import load_file, save_file

from cogsmith.papers.arithmetic_gpt.network.equations import Tokens, generate
from cogsmith.papers.arithmetic_gpt.network.settings import (
    EquationSettings,
    NetworkSettings,
    TrainingSettings,
)
from cogsmith.storage import atomic_path
from cogsmith.study.params import Params, checkpoint_file, equations_file, reseeded_file


def equations(params: Params, variant: str) -> None:
    tokens = generate(params.section("equations", EquationSettings).variant(variant))
    with atomic_path(equations_file(variant)) as scratch:
        save_file({"tokens": tokens}, scratch)


def pretrain(params: Params, variant: str) -> None:
    data = params.section("equations", EquationSettings).variant(variant)
    training = params.section("training", TrainingSettings)
    tokens = load_file(equations_file(variant))["tokens"]
    _pretrain(params, variant, tokens, data, training, checkpoint_file(variant))


def pretrain_again(params: Params, variant: str, seed: str) -> None:
    """The seed draws the equations, the first weights and the order of the batches."""
    data = params.section("equations", EquationSettings, seed=seed).variant(variant)
    training = params.section("training", TrainingSettings, seed=seed)
    _pretrain(params, variant, generate(data), data, training, reseeded_file(variant, seed))


def _pretrain(
    params: Params,
    variant: str,
    tokens: Tokens,
    data: EquationSettings,
    training: TrainingSettings,
    path: Path,
) -> None:
    from cogsmith.papers.arithmetic_gpt.network.checkpoints import pretrain_on
    from cogsmith.papers.arithmetic_gpt.network.trainer import is_first_process
    from cogsmith.papers.arithmetic_gpt.network.weights import save_checkpoint
    from cogsmith.study.stages.logs import ARITHMETIC, tracker
    from cogsmith.study.tracker import log_files, log_metrics

    network = params.section("network", NetworkSettings)
    if not is_first_process(training):
        pretrain_on(tokens, data, network, training)
        return
    settings = {"equations": data, "network": network, "training": training}
    logged = {"variant": variant, **{name: part.model_dump() for name, part in settings.items()}}
    name, inputs = f"pretrain {variant}, seed {training.seed}", {}
    if path == checkpoint_file(variant):
        name, inputs = f"pretrain {variant}", {f"{variant} equations": equations_file(variant)}
    with tracker(params).run(ARITHMETIC, name, logged, inputs) as log_curve:
        checkpoint = pretrain_on(tokens, data, network, training, log_curve)
        save_checkpoint(path, checkpoint)
        log_metrics((0, {"parameters": checkpoint.model.n_parameters()}))
        log_files(path)
