"""cogsmith's public Python API is what `__all__` lists. Submodules are private, and may change."""

from typing import TYPE_CHECKING, Any

from cogsmith.errors import AwaitingReplies, CogsmithError

__version__ = "0.8.0"
__all__ = [
    "AwaitingReplies",
    "CogsmithError",
    "audit",
    "audit_data",
    "check_llm",
    "compare",
    "discover",
    "fetch_data",
    "fit",
    "init_study",
    "list_models",
    "load_search",
    "predict",
    "pretrain",
    "probe",
    "recover",
    "score_on_test",
    "simulate",
    "sweep",
    "upgrade",
    "validate",
]

if TYPE_CHECKING:
    from cogsmith.api.fitting import fit
    from cogsmith.api.library import list_models
    from cogsmith.api.llms import check_llm
    from cogsmith.api.models import audit, compare, recover, simulate, validate
    from cogsmith.api.search import discover, score_on_test
    from cogsmith.data.download import fetch_data
    from cogsmith.papers.arithmetic_gpt.commands import predict, pretrain, probe
    from cogsmith.search.record import load_search
    from cogsmith.study.data_audit import audit_data
    from cogsmith.study.init import init_study
    from cogsmith.study.run import sweep
    from cogsmith.study.upgrade import upgrade

_HOMES = {
    **dict.fromkeys(("predict", "pretrain", "probe"), "papers.arithmetic_gpt.commands"),
    **dict.fromkeys(("discover", "score_on_test"), "api.search"),
    **dict.fromkeys(("audit", "compare", "recover", "simulate", "validate"), "api.models"),
    "check_llm": "api.llms",
    "fit": "api.fitting",
    "list_models": "api.library",
    "fetch_data": "data.download",
    "load_search": "search.record",
    "init_study": "study.init",
    "audit_data": "study.data_audit",
    "sweep": "study.run",
    "upgrade": "study.upgrade",
}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that fitting a model does not wait for torch."""
    from importlib import import_module

    if name not in _HOMES:
        raise AttributeError(f"module 'cogsmith' has no attribute {name!r}")
    return getattr(import_module(f"cogsmith.{_HOMES[name]}"), name)
