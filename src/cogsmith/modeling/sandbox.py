"""Hands jobs to separate, killable processes, which get no secrets and answer in JSON."""

import atexit
import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from cogsmith.errors import CogsmithError
from cogsmith.modeling.contract import ModelError

_idle: list[subprocess.Popen[bytes]] = []  # warm workers; a list's append and pop are atomic


def run_in_sandbox(job: dict[str, Any], seconds: float, megabytes: int) -> dict[str, Any]:
    """Raises ModelError if the model fails. Threads may call it at once."""
    try:
        worker = _idle.pop()
    except IndexError:
        worker = _start()
    assert worker.stdin and worker.stdout
    limits = {"seconds": seconds, "megabytes": megabytes}
    try:
        worker.stdin.write(f"{json.dumps(limits)}\n{json.dumps(job)}\n".encode())
        worker.stdin.flush()
        answer: dict[str, Any] = json.loads(worker.stdout.readline())
    except (BrokenPipeError, ValueError):
        _stop(worker)
        raise CogsmithError("The sandbox process ended unexpectedly.") from None
    except KeyboardInterrupt:
        _stop(worker)
        raise
    _idle.append(worker)
    if "error" in answer:
        raise ModelError(**answer["error"])
    return answer


def _start() -> subprocess.Popen[bytes]:
    # A fresh interpreter, not a fork: this process may hold torch, keys and test participants.
    environment = {
        "PYTHONPATH": str(Path(__file__).parents[2]),
        "PYTHONHASHSEED": "0",
        **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
        **{name: os.environ[name] for name in ("HOME", "LD_LIBRARY_PATH") if name in os.environ},
    }
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "cogsmith.modeling.worker.server"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=environment,
        cwd="/",
    )


def _stop(worker: subprocess.Popen[bytes]) -> None:
    assert worker.stdin and worker.stdout
    with suppress(BrokenPipeError):
        worker.stdin.close()
    worker.stdout.close()
    worker.wait()


@atexit.register
def stop_workers() -> None:
    while _idle:
        _stop(_idle.pop())
