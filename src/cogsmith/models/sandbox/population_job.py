from typing import Any


def population_job(job: dict[str, Any]) -> dict[str, Any]:
    raise NotImplementedError
