from typing import Any


def trace_job(job: dict[str, Any]) -> dict[str, Any]:
    raise NotImplementedError
