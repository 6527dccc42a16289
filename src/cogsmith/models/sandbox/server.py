"""Forks a confined child for each job that arrives on standard input. Numba is warmed once.

A job is a line of JSON with its size and limits, and then the job. The child reads the job
itself, so that no participant's trials stay in this process for a later child to inherit.
"""

import gc
import json
import os
import select
import signal
import sys
import time
import warnings
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NoReturn

from cogsmith.models.contract import ModelError
from cogsmith.models.sandbox import confinement, native
from cogsmith.models.sandbox.jobs import run_job
from cogsmith.models.sandbox.program import Program
from cogsmith.tasks.layout import Choice, Field, Layout

MAX_ANSWER_BYTES = 200_000_000
_WARM_UP = """
def model(task, rate=(0, 1)):
    values = np.zeros(2)
    while task.next_trial():
        values[task.choose(softmax(rate * values))] += sigmoid(task.seen)
"""

Work = Callable[[dict[str, Any]], dict[str, Any]]


def serve(work: Work = run_job) -> None:
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends a job at once, with no traceback
    layers = confinement.working_layers()
    gc.freeze()  # a child's collector would otherwise copy every page that it looks at
    _send(json.dumps([name for name in confinement.LAYERS if name not in layers]).encode())
    with open(0, "rb", buffering=0) as unbuffered:
        while header := unbuffered.readline():
            limits = json.loads(header)
            if limits.pop("compiles"):
                _warm_up()
            _send(_supervise(work, layers, **limits))


@cache
def _warm_up() -> None:
    """It takes seconds, which jobs that only interpret a model are spared."""
    native.compile_evaluator()
    layout = Layout(5, (Field("seen", 0, 0, "number"),), (Choice("choice", 1, 2),), {})
    Program(_WARM_UP, layout).compile()
    gc.freeze()


def _send(line: bytes) -> None:
    try:
        sys.stdout.buffer.write(line.replace(b"\n", b" ") + b"\n")
        sys.stdout.buffer.flush()
    except BrokenPipeError:  # the parent is gone
        os._exit(0)


def _supervise(
    work: Work, layers: Sequence[str], size: int, seconds: float, megabytes: int
) -> bytes:
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        os.close(reader)
        _be_child(work, layers, writer, size, seconds, megabytes)
    os.close(writer)
    try:
        if not os.read(reader, 1):  # it has not read its job, so the input is out of step
            sys.exit(1)
        answer, deadline = bytearray(), time.monotonic() + seconds
        while len(answer) <= MAX_ANSWER_BYTES:
            ready = select.select([reader, 0], [], [], max(0, deadline - time.monotonic()))[0]
            if not ready:
                return _failure("timeout", f"it did not finish within {seconds:g} seconds")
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
    work: Work, layers: Sequence[str], writer: int, size: int, seconds: float, megabytes: int
) -> NoReturn:
    try:
        with open(0, "rb", closefd=False) as incoming:
            job = incoming.read(size)
        nowhere = os.open(os.devnull, os.O_RDWR)
        for stream in range(3):
            os.dup2(nowhere, stream)
        with os.fdopen(writer, "wb") as pipe:
            confinement.limit_resources(seconds, megabytes)
            for name in layers:
                confinement.LAYERS[name]()
            os.write(writer, b".")
            pipe.write(_answer(work, job, megabytes))
    finally:
        os._exit(0)


def _answer(work: Work, job: bytes, megabytes: int) -> bytes:
    try:
        return json.dumps(work(json.loads(job))).encode()
    except ModelError as error:
        return _failure(error.kind, error.reason)
    except MemoryError:
        return _failure("memory", f"it needed more than {megabytes} MB of memory")
    except Exception as error:
        return _failure("crash", f"{type(error).__name__}: {str(error)[:300]}")


def _failure(kind: str, reason: str) -> bytes:
    return json.dumps({"error": {"kind": kind, "reason": reason}}).encode()


if __name__ == "__main__":
    serve()
