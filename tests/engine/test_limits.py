"""Endless loops, slow machines and Ctrl-C."""

import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from subprocess import PIPE

import psutil
import pytest
from conftest import wait_for

from cogsmith.engine.sandbox import client
from cogsmith.executor import parallel_map
from cogsmith.models.contract import ModelError

# A server that runs the job's code as it is, and whose patience is short.
IMPATIENT = """
from cogsmith.engine.sandbox import server
server.BLOCKED_TICKS = 12
server.serve(lambda job: exec(job["code"], {}) or {"done": True})
"""
SLOW_TRIALS = """
import time
from cogsmith.engine.sandbox import pulse
with pulse.Watched(1):
    while time.process_time() < 1.5:
        pulse.beat()
"""
# The sandbox allows no call that sleeps, but a lock can be waited for.
WAIT = "import threading; lock = threading.Lock(); lock.acquire(); lock.acquire(timeout={})"
BUSY = "while True: pass"


@pytest.fixture(scope="module")
def run():
    client.stop_workers()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(client, "SERVER", ["-c", IMPATIENT])
        yield lambda code, seconds=30: client.run_in_sandbox({"code": code}, seconds, 2048)
        client.stop_workers()


def working_child(parent):
    """Waits for a child of one of its servers to be well into a job."""

    def found():
        try:
            children = [x for server in parent.children() for x in server.children()]
            return next((x for x in children if x.cpu_times().user > 0.1), None)
        except psutil.NoSuchProcess:
            return None

    return wait_for(found)


def test_time_without_work_is_not_counted_unless_it_never_ends(run):
    assert run(WAIT.format(0.6), seconds=0.3)["done"]
    with pytest.raises(ModelError, match="did nothing") as caught:
        run(WAIT.format(-1))
    assert caught.value.kind == "timeout"


def test_a_long_pass_is_no_endless_loop_while_its_trials_go_by(run):
    assert run(SLOW_TRIALS)["done"]


def test_an_interrupt_in_the_main_thread_ends_the_jobs_of_the_others(run, request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's `&` ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))

    def interrupt():
        child = working_child(psutil.Process())
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return child

    with ThreadPoolExecutor() as pool:
        interrupting = pool.submit(interrupt)
        with pytest.raises(KeyboardInterrupt):
            list(parallel_map(lambda jobs: list(parallel_map(run, jobs, 1)), [[BUSY, BUSY]], 1))
    assert not interrupting.result().is_running()
    assert run("pass")["done"]


def test_an_idle_server_that_has_died_is_replaced(run):
    run("pass")
    for worker in client._idle:
        worker.kill()
    assert run("pass")["done"]


def test_ctrl_c_to_the_whole_group_is_quiet_and_spares_the_next_job(background):
    program = f"""
import signal
from cogsmith.executor import parallel_map
from cogsmith.engine.sandbox import client
signal.signal(signal.SIGINT, signal.default_int_handler)
client.SERVER = ["-c", {IMPATIENT!r}]
def run(code):
    return client.run_in_sandbox({{"code": code}}, 600, 2048)
try:
    list(parallel_map(run, [{BUSY!r}, "pass"], 2))
except KeyboardInterrupt:
    print(run("pass"))
"""
    process = background(sys.executable, "-c", program, stdout=PIPE, stderr=PIPE, text=True)
    child = working_child(psutil.Process(process.pid))
    os.killpg(process.pid, signal.SIGINT)
    output, errors = process.communicate()
    assert output == "{'done': True}\n"
    assert "Traceback" not in errors
    assert not child.is_running()
