"""cogsmith's public Python API is what `__all__` lists. Submodules are private, and may change."""

from typing import TYPE_CHECKING, Any

from cogsmith.errors import CogsmithError

__version__ = "0.1.0"
__all__ = [
    "CogsmithError",
    "audit",
    "audit_data",
    "compare",
    "discover",
    "fetch_data",
    "fit",
    "init_study",
    "load_search",
    "predict",
    "pretrain",
    "probe",
    "recover",
    "score_on_test",
    "simulate",
    "sweep",
    "validate",
]

if TYPE_CHECKING:
    from cogsmith.choice.api import predict, pretrain, probe
    from cogsmith.datasets.fetch import fetch_data
    from cogsmith.discovery.api import discover, score_on_test
    from cogsmith.discovery.record import load_search
    from cogsmith.modeling.api import audit, compare, fit, recover, simulate, validate
    from cogsmith.pipeline.data_audit import audit_data
    from cogsmith.pipeline.run import sweep
    from cogsmith.pipeline.starting import init_study

_HOMES = {
    **dict.fromkeys(("predict", "pretrain", "probe"), "choice.api"),
    **dict.fromkeys(("discover", "score_on_test"), "discovery.api"),
    **dict.fromkeys(("audit", "compare", "fit", "recover", "simulate", "validate"), "modeling.api"),
    "fetch_data": "datasets.fetch",
    "load_search": "discovery.record",
    "init_study": "pipeline.starting",
    "audit_data": "pipeline.data_audit",
    "sweep": "pipeline.run",
}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that fitting a model does not wait for torch."""
    from importlib import import_module

    if name not in _HOMES:
        raise AttributeError(f"module 'cogsmith' has no attribute {name!r}")
    return getattr(import_module(f"cogsmith.{_HOMES[name]}"), name)
