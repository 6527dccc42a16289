"""One function for each stage of dvc.yaml. A stage imports only the module that holds it."""

from importlib import import_module

from cogsmith.errors import CogsmithError
from cogsmith.pipeline.params import read_params

_MODULES = {
    **dict.fromkeys(("validate", "prepare", "prepare_task"), "data"),
    **dict.fromkeys(("equations", "pretrain"), "pretraining"),
    "probe": "probing",
    "baselines": "baselines",
    **dict.fromkeys(("inspect", "inspect_llm", "llm_rows"), "inspecting"),
    "predictor": "predicting",
    "search": "searching",
    "compare": "comparing",
    "recover": "recovering",
    **dict.fromkeys(("reference", "rate_search"), "rate_search"),
    "rate_compare": "rate_comparing",
    **dict.fromkeys(("vary_search", "generate", "logprober", "explainable_variance"), "controls"),
    **dict.fromkeys(("identify_heuristics", "identify_learners"), "controls"),
    **{name: name for name in ("choice_report", "gecco_report", "rates_report", "controls_report")},
    "report": "page",
}


def run_stage(name: str, arguments: list[str]) -> None:
    if name not in _MODULES:
        raise CogsmithError(f"There is no stage {name!r}.")
    getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)(read_params(), *arguments)
