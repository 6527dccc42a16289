"""Stages that generate equations and pretrain on them."""

from safetensors.numpy import load_file, save_file

from cogsmith.arithmetic.equations import generate
from cogsmith.arithmetic.settings import EquationSettings, NetworkSettings, TrainingSettings
from cogsmith.pipeline.params import Params, checkpoint_file, equations_file
from cogsmith.storage import atomic_path


def equations(params: Params, variant: str) -> None:
    tokens = generate(params.section("equations", EquationSettings).variant(variant))
    with atomic_path(equations_file(variant)) as scratch:
        save_file({"tokens": tokens}, scratch)


def pretrain(params: Params, variant: str) -> None:
    from cogsmith.arithmetic.pretraining import pretrain_on
    from cogsmith.arithmetic.training import is_first_process
    from cogsmith.arithmetic.weights import save_checkpoint
    from cogsmith.pipeline.stages.logs import ARITHMETIC, tracker
    from cogsmith.pipeline.tracking import log_files, log_metrics

    data = params.section("equations", EquationSettings).variant(variant)
    network = params.section("network", NetworkSettings)
    training = params.section("training", TrainingSettings)
    tokens = load_file(equations_file(variant))["tokens"]
    if not is_first_process(training):
        pretrain_on(tokens, data, network, training)
        return
    settings = {"equations": data, "network": network, "training": training}
    logged = {"variant": variant, **{name: part.model_dump() for name, part in settings.items()}}
    inputs = {f"{variant} equations": equations_file(variant)}
    with tracker(params).run(ARITHMETIC, f"pretrain {variant}", logged, inputs) as log_curve:
        checkpoint = pretrain_on(tokens, data, network, training, log_curve)
        save_checkpoint(checkpoint_file(variant), checkpoint)
        log_metrics((0, {"parameters": checkpoint.model.n_parameters()}))
        log_files(checkpoint_file(variant))
