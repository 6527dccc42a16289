"""Forks a confined child for each job that arrives on standard input.

A job is a line of JSON with its size and limits, and then the job. The child reads the job
itself, so that no participant's trials stay in this process for a later child to inherit. The
answer is a line of JSON too. Before it may come lines with a number, the job's progress.
"""

import gc
import json
import os
import select
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

import psutil

from cogsmith.engine.compiler import supply
from cogsmith.engine.jobs.dispatch import run_job
from cogsmith.engine.sandbox import confinement, messages, pulse
from cogsmith.models.contract import ModelError

MAX_ANSWER_BYTES = 200_000_000

TICK_SECONDS = 0.1  # at most, between two looks at a child
# Looks in a row that find no work done. Counting them, a laptop's night asleep is only one.
BLOCKED_TICKS = 3000
# What a kind of job imports, so that its children need not each do so.
_IMPORTS = {"population": ("scipy.optimize", "scipy.special")}

Work = Callable[[dict[str, Any]], dict[str, Any]]
Layers = Sequence[Callable[[], None]]


def serve(work: Work = run_job) -> NoReturn:
    warnings.simplefilter("ignore")
    gc.set_threshold(100_000)  # importing and compiling make many objects, and free few
    layers = confinement.working_layers()
    _send(json.dumps([name for name in confinement.LAYERS if name not in layers]).encode())
    with open(0, "rb", buffering=0) as unbuffered:
        while (line := unbuffered.readline()).endswith(b"\n"):
            _send(_do(work, layers, **json.loads(line)))
    os._exit(0)  # there is nothing to tidy, and Python would be slow about it


def _do(
    work: Work, layers: Sequence[str], kind: str, cache: str, key: str | None, **limits: Any
) -> bytes:
    """`key` names the model and layout, if the job compiles them."""
    for name in _IMPORTS.get(kind, ()):
        import_module(name)
    if key:
        supply.prepare(Path(cache), key, has_kernels=kind in ("chain", "terms"))
    restrictions = [confinement.LAYERS[name] for name in layers]
    if kind == "chain":
        restrictions = confinement.with_threads(restrictions)
    gc.freeze()  # a child's collector would otherwise copy every page that it looks at
    made, _, answer = _supervise(work, restrictions, **limits).rpartition(b"\n")
    if key:
        supply.keep(Path(cache), key, made)
    return answer


def _send(line: bytes) -> None:
    try:
        sys.stdout.buffer.write(line.replace(b"\n", b" ") + b"\n")
        sys.stdout.buffer.flush()
    except BrokenPipeError:  # the parent is gone
        os._exit(0)


class Watchdog:
    """Says when a child has run too long. It counts CPU time, so a busy machine fails no model."""

    def __init__(self, child: int, seconds: float) -> None:
        self._process = psutil.Process(child)
        self._seconds = seconds
        self._used = 0.0
        self._idle_ticks = 0
        self._beats = pulse.shared[pulse.BEATS]
        self._used_at_beat = 0.0

    def overrun(self) -> str | None:
        """The limit that the child has passed, in words."""
        before = self._used
        with suppress(psutil.Error):  # it has just ended
            times = self._process.cpu_times()
            self._used = times.user + times.system
        self._idle_ticks = self._idle_ticks + 1 if self._used == before else 0
        patience = pulse.shared[pulse.PATIENCE]
        beats = pulse.shared[pulse.BEATS]
        if beats != self._beats or not patience:
            self._beats = beats
            self._used_at_beat = self._used
        if self._used > self._seconds:
            return f"it did not finish within {self._seconds:g} seconds of CPU time"
        if self._used - self._used_at_beat > patience:
            return f"it made no progress in {patience} seconds of CPU time: is a loop endless?"
        if self._idle_ticks > BLOCKED_TICKS:
            return f"it did nothing for {BLOCKED_TICKS * TICK_SECONDS:g} seconds"
        return None


def _supervise(work: Work, layers: Layers, size: int, seconds: float, megabytes: int) -> bytes:
    """The child's answer, after a line with any code that it compiled."""
    pulse.shared[pulse.PATIENCE] = 0  # the last child may have been ended in the middle of a trial
    pulse.shared[pulse.PROGRESS] = told = 0
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        os.close(reader)
        _be_child(work, layers, writer, size, seconds, megabytes)
    os.close(writer)
    try:
        if not os.read(reader, 1):  # it has not read its job, so the input is out of step
            sys.exit(1)
        answer = bytearray()
        watchdog = Watchdog(child, seconds)
        while len(answer) <= MAX_ANSWER_BYTES:
            ready = select.select([reader, 0], [], [], TICK_SECONDS)[0]
            if overrun := watchdog.overrun():
                return _failure("timeout", overrun)
            if told != (progress := pulse.shared[pulse.PROGRESS]):
                _send(str(told := progress).encode())
            if not ready:
                continue
            if 0 in ready:  # the parent is gone
                sys.exit()
            if not (chunk := os.read(reader, 1 << 20)):
                return bytes(answer) or _failure("crash", "it crashed the process that ran it")
            answer += chunk
        return _failure("output", "its result is too large")
    finally:
        os.close(reader)
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)


def _be_child(
    work: Work, layers: Layers, writer: int, size: int, seconds: float, megabytes: int
) -> NoReturn:
    try:
        with open(0, "rb", closefd=False) as incoming:
            job = incoming.read(size)
        nowhere = os.open(os.devnull, os.O_RDWR)
        for stream in range(3):
            os.dup2(nowhere, stream)
        with os.fdopen(writer, "wb") as pipe:
            confinement.limit_resources(seconds, megabytes)
            for restrict in layers:
                restrict()
            os.write(writer, b".")
            answer = _answer(work, job, megabytes)
            pipe.write(supply.made() + b"\n" + answer)
    finally:
        os._exit(0)


def _answer(work: Work, job: bytes, megabytes: int) -> bytes:
    try:
        return messages.encode(work(messages.decode(job)))
    except ModelError as error:
        return _failure(error.kind, error.reason)
    except MemoryError:
        return _failure("memory", f"it needed more than {megabytes} MB of memory")
    except Exception as error:
        return _failure("crash", f"{type(error).__name__}: {str(error)[:300]}")


def _failure(kind: str, reason: str) -> bytes:
    return messages.encode({"error": {"kind": kind, "reason": reason}})


if __name__ == "__main__":
    serve()
