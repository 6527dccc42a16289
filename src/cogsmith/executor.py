"""Where pieces of work run: on this machine, or on the Dask cluster in COGSMITH_SCHEDULER.

Work takes and returns values, never paths, so that a worker needs no shared disk.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from cogsmith.code_hashes import package_hash
from cogsmith.console import say
from cogsmith.errors import CogsmithError

Item = TypeVar("Item")
Result = TypeVar("Result")

SCHEDULER_VARIABLE = "COGSMITH_SCHEDULER"
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
CHECK_SECONDS = 0.1  # how often work that waits asks whether it is still wanted
_connecting = threading.Lock()
# An event for each `parallel_map` that this thread works for, set once it wants no more results.
_callers: ContextVar[tuple[threading.Event, ...]] = ContextVar("callers", default=())


class Abandoned(BaseException):
    """Ends work that no one waits for. Like KeyboardInterrupt, it is no failure of that work."""


def available_cores() -> int:
    """Within a batch job's share of them, or a container's quota."""
    from joblib import cpu_count

    return int(cpu_count())


def python_path() -> str:
    """With which another interpreter imports what this one does, from any working folder."""
    others = [path for x in sys.path if (path := Path(x).absolute()) != Path.cwd()]
    return os.pathsep.join(map(str, dict.fromkeys([Path(__file__).parents[1], *others])))


def capacity() -> int:
    """How many pieces of work can run at once."""
    client = _cluster()
    return max(1, sum(client.nthreads().values())) if client else available_cores()


def compute(work: Callable[..., Result], *arguments: Any) -> Result:
    """Waits for one piece of work. If its worker dies, Dask gives it to another."""
    if not (client := _cluster()):
        return work(*arguments)
    from distributed import KilledWorker

    # In a box, since Dask would otherwise walk every list in the arguments looking for futures.
    boxed = pickle.dumps((work, arguments))
    future = client.submit(_on_worker, package_hash(), boxed, pure=False)
    try:
        while not future.done():
            stop_if_abandoned()
            with suppress(TimeoutError):
                future.exception(timeout=10 * CHECK_SECONDS)  # waits, and does not raise it
        result: Result = future.result()
    except KilledWorker:
        raise CogsmithError("A job ended several Dask workers in turn.") from None
    return result


def parallel_map(
    work: Callable[[Item], Result], items: Iterable[Item], workers: int | None = None
) -> Iterator[Result]:
    """Results in order. Threads are enough, as each only waits on another process."""
    abandoned = threading.Event()
    callers = (*_callers.get(), abandoned)

    def for_callers(item: Item) -> Result:
        _callers.set(callers)
        return work(item)

    with ThreadPoolExecutor(workers or capacity()) as pool:
        try:
            yield from pool.map(for_callers, items)
        finally:  # after Ctrl-C or an error, the pool would otherwise wait for every running job
            abandoned.set()


def stop_if_abandoned() -> None:
    """For work that waits: Ctrl-C is raised in the main thread alone, and reaches others so."""
    if any(abandoned.is_set() for abandoned in _callers.get()):
        raise Abandoned


def in_own_process(work: Callable[..., Result], *arguments: Any) -> Result:
    """Runs cogsmith's own code on one thread of a fresh interpreter, which ends with this one.

    A crash then costs one job. It is a subprocess because Dask workers refuse `multiprocessing`.
    """
    environment = {**os.environ, **ONE_THREAD, "PYTHONPATH": python_path()}
    command = [sys.executable, "-P", "-m", "cogsmith.executor"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment
    ) as child:
        assert child.stdin and child.stdout
        try:
            pickle.dump((work, arguments), child.stdin)
            child.stdin.flush()
            outcome: Result | Exception = pickle.load(child.stdout)
        except (EOFError, pickle.UnpicklingError, BrokenPipeError):
            raise CogsmithError(f"Its process ended with code {child.wait()}.") from None
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _cluster() -> Any:
    address = os.environ.get(SCHEDULER_VARIABLE)
    with _connecting:
        return _connect(address) if address else None


@cache
def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise CogsmithError("A scheduler needs Dask: install cogsmith's `cluster` extra.") from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError):
        raise CogsmithError(f"No Dask scheduler answers at {address}.") from None
    if not client.nthreads():
        say(f"Waiting for a worker to join {address}.")
        client.wait_for_workers(1)
    return client


def _on_worker(code: str, boxed: bytes) -> Any:
    if code != package_hash():
        raise CogsmithError("A Dask worker has another version of cogsmith. Install the same one.")
    work, arguments = pickle.loads(boxed)
    return work(*arguments)


def _serve_one() -> None:
    work, arguments = pickle.load(sys.stdin.buffer)
    answer = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must not mix with the answer

    def end_with_parent() -> None:
        os.read(0, 1)
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
    try:
        outcome = work(*arguments)
    except Exception as error:
        known = isinstance(error, CogsmithError)
        outcome = CogsmithError(str(error) if known else f"{type(error).__name__}: {error}")
    with answer:
        pickle.dump(outcome, answer)


if __name__ == "__main__":
    _serve_one()
