"""Readable models of human behaviour. `__all__` lists the public names; submodules are private."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cogsmith.errors import AwaitingReplies, CogsmithError, CogsmithWarning

if TYPE_CHECKING:
    from cogsmith.api import (
        audit,
        audit_data,
        check_llm,
        compare,
        discover,
        fetch_data,
        fit,
        init_study,
        list_models,
        load_search,
        plan,
        predict,
        pretrain,
        probe,
        recover,
        score_on_test,
        simulate,
        sweep,
        upgrade,
        validate,
    )

__version__ = "0.8.0"
__all__ = [
    "AwaitingReplies",
    "CogsmithError",
    "CogsmithWarning",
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
    "plan",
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


def __getattr__(name: str) -> Any:
    """Imports on first use, so that the sandbox and `cogsmith --help` do not wait for pandas."""
    if name not in __all__:
        raise AttributeError(f"module 'cogsmith' has no attribute {name!r}")
    return getattr(import_module("cogsmith.api"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
