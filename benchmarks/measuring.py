"""Timing, and printing a figure beside its target."""

import resource
import sys
import time
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")

_missed: list[str] = []


def timed(work: Callable[[], Result]) -> tuple[Result, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def peak_gigabytes(who: int = resource.RUSAGE_SELF) -> float:
    return resource.getrusage(who).ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)


def report(
    name: str, value: float, at_least: float | None = None, at_most: float | None = None
) -> None:
    target = ""
    if at_least is not None or at_most is not None:
        met = (at_least is None or value >= at_least) and (at_most is None or value <= at_most)
        ends = {">=": at_least, "<=": at_most}
        limit = " and ".join(f"{sign} {end:g}" for sign, end in ends.items() if end is not None)
        target = f"  target {limit}: {'met' if met else 'MISSED'}"
        _missed.extend([] if met else [name])
    print(f"{name:<68}{value:>10.2f}{target}", flush=True)


def finish() -> None:
    sys.exit(bool(_missed))
