"""Warms Numba once, then forks a limited child for each job that arrives on standard input.

A job is two lines of JSON, its limits and then the job itself, and the answer is one line.
"""

import gc
import json
import os
import resource
import select
import signal
import sys
import time
import warnings
from typing import Any, NoReturn

from cogsmith.modeling.contract import ModelError
from cogsmith.modeling.layout import Choice, Field, Layout
from cogsmith.modeling.worker.jobs import run_job
from cogsmith.modeling.worker.program import Program

_MAX_ANSWER_BYTES = 500_000_000
_WARM_UP = """
def model(task, rate=(0, 1)):
    values = np.zeros(2)
    while task.next_trial():
        values[task.choose(softmax(rate * values))] += sigmoid(task.seen)
"""


def serve() -> None:
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends a job at once, with no traceback
    layout = Layout(5, (Field("seen", 0, 0, "number"),), (Choice("choice", 1, 2),), {})
    Program(_WARM_UP, layout).compile()
    gc.freeze()  # a child's collector would otherwise copy every page that it looks at
    while limits := sys.stdin.buffer.readline():
        answer = _supervise(sys.stdin.buffer.readline(), **json.loads(limits))
        sys.stdout.buffer.write(answer + b"\n")
        sys.stdout.buffer.flush()


def _supervise(job: bytes, seconds: float, megabytes: int) -> bytes:
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        os.close(reader)
        _work(job, writer, seconds, megabytes)
    os.close(writer)
    answer, deadline = bytearray(), time.monotonic() + seconds
    try:
        while len(answer) <= _MAX_ANSWER_BYTES:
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


def _work(job: bytes, writer: int, seconds: float, megabytes: int) -> NoReturn:
    try:
        nowhere = os.open(os.devnull, os.O_RDWR)
        for stream in range(3):
            os.dup2(nowhere, stream)
        _limit(seconds, megabytes)
        try:
            answer = json.dumps(run_job(json.loads(job))).encode()
        except ModelError as error:
            answer = _failure(error.kind, error.reason)
        except MemoryError:
            answer = _failure("memory", f"it needed more than {megabytes} MB of memory")
        except Exception as error:
            answer = _failure("crash", f"{type(error).__name__}: {str(error)[:300]}")
        with os.fdopen(writer, "wb") as pipe:
            pipe.write(answer)
    finally:
        os._exit(0)


def _limit(seconds: float, megabytes: int) -> None:
    limits: dict[Any, int] = {
        resource.RLIMIT_CPU: int(seconds) + 5,  # ends the child even if its supervisor is killed
        resource.RLIMIT_FSIZE: 0,
        resource.RLIMIT_CORE: 0,
    }
    if sys.platform == "linux":  # other systems refuse or ignore this one
        limits[resource.RLIMIT_AS] = megabytes << 20
    for kind, limit in limits.items():
        resource.setrlimit(kind, (limit, limit))


def _failure(kind: str, reason: str) -> bytes:
    return json.dumps({"error": {"kind": kind, "reason": reason}}).encode()


if __name__ == "__main__":
    serve()
