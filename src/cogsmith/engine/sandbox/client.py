"""Hands jobs to separate, killable processes, which get no secrets and answer in JSON."""

import atexit
import hashlib
import json
import os
import select
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from cogsmith.console import say
from cogsmith.engine.sandbox import messages
from cogsmith.errors import CogsmithError
from cogsmith.executor import CHECK_SECONDS, ONE_THREAD, python_path, stop_if_abandoned
from cogsmith.models.contract import ModelError

MEGABYTES = 2048  # by default; it is address space, which Numba's own takes half of
CACHE_VARIABLE = "COGSMITH_CACHE"
SERVER = ["-m", "cogsmith.engine.sandbox.server"]
_COMPILING = ("fit", "population", "chain", "jump", "screen", "terms")  # kinds of job

Worker = subprocess.Popen[bytes]
_idle: list[Worker] = []  # warm workers; a list's append and pop are atomic
_warned: dict[str, object] = {}  # the protections that are off, and who said so
# Is told of the progress of this thread's jobs. A job on a cluster has none.
listener: ContextVar[Callable[[int], None] | None] = ContextVar("listener", default=None)


def run_in_sandbox(job: dict[str, Any], seconds: float, megabytes: int) -> dict[str, Any]:
    """Raises ModelError if the model fails. `seconds` are CPU time. Threads may call it at once."""
    stop_if_abandoned()
    body = messages.encode(job)
    header = {
        "kind": job.get("kind"),
        "cache": str(cache_folder()),
        "key": _model_key(job) if job.get("kind") in _COMPILING else None,
        "size": len(body),
        "seconds": seconds,
        "megabytes": megabytes,
    }
    line = _ask_any(json.dumps(header).encode() + b"\n" + body)
    try:
        answer: dict[str, Any] = messages.decode(line)
    except (ValueError, TypeError):
        raise ModelError("crash", "it ended in the middle of its answer") from None
    if "error" in answer:
        raise ModelError(**answer["error"])
    return answer


def cache_folder() -> Path:
    """Where compiled code is kept."""
    return Path(os.environ.get(CACHE_VARIABLE) or user_cache_path("cogsmith")).absolute() / "code"


def _model_key(job: dict[str, Any]) -> str:
    sources = job.get("sources") or [job["source"]]
    return hashlib.sha256(json.dumps([sources, job["layout"]]).encode()).hexdigest()


def _ask_any(request: bytes) -> bytes:
    with suppress(IndexError, BrokenPipeError):  # there is no idle worker, or it has died
        return _ask(_idle.pop(), request, is_new=False)
    try:
        return _ask(_start(), request, is_new=True)
    except (BrokenPipeError, json.JSONDecodeError):
        raise CogsmithError("The sandbox process ended unexpectedly.") from None


def _ask(worker: Worker, request: bytes, is_new: bool) -> bytes:
    try:
        if is_new:
            _warn_once(json.loads(_receive(worker)))
        _send(worker, request)
        line = _receive(worker)
    except BaseException:  # such as Ctrl-C: the worker is in the middle of a job that no one wants
        _stop(worker)
        raise
    _idle.append(worker)
    return line


def _send(worker: Worker, request: bytes) -> None:
    assert worker.stdin
    unsent = memoryview(request)
    while unsent:
        _wait_for(worker.stdin.fileno(), select.POLLOUT)
        with suppress(BlockingIOError):
            unsent = unsent[os.write(worker.stdin.fileno(), unsent) :]


def _receive(worker: Worker) -> bytes:
    """One line of JSON, after which a worker waits for its next job."""
    assert worker.stdout
    line = bytearray()
    while not line.endswith(b"\n"):
        _wait_for(worker.stdout.fileno(), select.POLLIN)
        if not (chunk := os.read(worker.stdout.fileno(), 1 << 20)):
            raise BrokenPipeError
        line += chunk
        while line[:1].isdigit() and b"\n" in line:
            progress, _, line = line.partition(b"\n")
            if (tell := listener.get()) and progress.isdigit():
                tell(int(progress))
    return bytes(line)


def _wait_for(pipe: int, event: int) -> None:
    waiting = select.poll()
    waiting.register(pipe, event)
    while not waiting.poll(1000 * CHECK_SECONDS):
        stop_if_abandoned()


def _warn_once(off: list[str]) -> None:
    mine, listed = object(), ", or from ".join(off)
    if off and _warned.setdefault(listed, mine) is mine:
        say(f"On this system, only the allow-list keeps a model from {listed}.")


def _start() -> Worker:
    # A fresh interpreter, not a fork: this process may hold torch, keys and test participants.
    environment = {
        "PYTHONPATH": python_path(),
        "PYTHONHASHSEED": "0",
        **ONE_THREAD,
        # The sampler's idle threads, one a core, would each reserve much of the address space.
        "TOKIO_WORKER_THREADS": "1",
        "MALLOC_ARENA_MAX": "2",
        **{name: os.environ[name] for name in ("HOME", "LD_LIBRARY_PATH") if name in os.environ},
    }
    # It inherits this mask, so Ctrl-C reaches only this process, which ends the jobs that it must.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        worker = subprocess.Popen(
            [sys.executable, "-P", *SERVER],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            cwd="/",
        )
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    assert worker.stdin
    os.set_blocking(worker.stdin.fileno(), False)
    return worker


def _stop(worker: Worker) -> None:
    """A worker that has a child sees its input close at once, and ends the child first."""
    assert worker.stdin and worker.stdout
    worker.stdin.close()
    worker.stdout.close()
    try:
        worker.wait(timeout=1)
    except subprocess.TimeoutExpired:  # it is starting, or compiling the harness
        worker.kill()
        worker.wait()


@atexit.register
def stop_workers() -> None:
    while _idle:
        _stop(_idle.pop())
