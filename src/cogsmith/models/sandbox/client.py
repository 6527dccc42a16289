"""Hands jobs to separate, killable processes, which get no secrets and answer in JSON."""

import atexit
import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from cogsmith.console import say
from cogsmith.errors import CogsmithError
from cogsmith.executor import ONE_THREAD
from cogsmith.models.contract import ModelError

MEGABYTES = 2048  # by default; it is address space, which Numba's own takes half of
SERVER = ["-m", "cogsmith.models.sandbox.server"]
_idle: list[subprocess.Popen[bytes]] = []  # warm workers; a list's append and pop are atomic
_warned: dict[str, object] = {}  # the protections that are off, and who said so


def run_in_sandbox(job: dict[str, Any], seconds: float, megabytes: int) -> dict[str, Any]:
    """Raises ModelError if the model fails. Threads may call it at once."""
    try:
        worker, new = _idle.pop(), False
    except IndexError:
        worker, new = _start(), True
    assert worker.stdin and worker.stdout
    body = json.dumps(job).encode()
    header = {
        "size": len(body),
        "seconds": seconds,
        "megabytes": megabytes,
        "compiles": job.get("kind") in ("fit", "population"),
    }
    try:
        if new:
            _warn_once(json.loads(worker.stdout.readline()))
        worker.stdin.write(json.dumps(header).encode() + b"\n" + body)
        worker.stdin.flush()
        if not (line := worker.stdout.readline()):
            raise BrokenPipeError
    except (BrokenPipeError, ValueError):
        _stop(worker)
        raise CogsmithError("The sandbox process ended unexpectedly.") from None
    except KeyboardInterrupt:
        _stop(worker)
        raise
    _idle.append(worker)
    try:
        answer: dict[str, Any] = json.loads(line)
    except ValueError:
        raise ModelError("crash", "it ended in the middle of its answer") from None
    if "error" in answer:
        raise ModelError(**answer["error"])
    return answer


def _warn_once(off: list[str]) -> None:
    mine, listed = object(), ", or from ".join(off)
    if off and _warned.setdefault(listed, mine) is mine:
        say(f"On this system, only the allow-list keeps a model from {listed}.")


def _start() -> subprocess.Popen[bytes]:
    # A fresh interpreter, not a fork: this process may hold torch, keys and test participants.
    environment = {
        "PYTHONPATH": str(Path(__file__).parents[3]),
        "PYTHONHASHSEED": "0",
        **ONE_THREAD,
        **{name: os.environ[name] for name in ("HOME", "LD_LIBRARY_PATH") if name in os.environ},
    }
    return subprocess.Popen(
        [sys.executable, "-P", *SERVER],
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
