"""Each layer beneath the allow-list, alone, against files and a server that the test sets up."""

import socket
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from cogsmith.engine.sandbox import client as sandbox
from cogsmith.engine.sandbox.confinement import LAYERS
from cogsmith.models.contract import ModelError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the layers are Linux's")
LANDLOCK, SECCOMP = LAYERS

# A server with no allow-list: it runs the job's code as it is.
BARE = """
from cogsmith.engine.sandbox import server
def work(job):
    exec(job["code"], names := {})
    return {"result": names.get("result")}
server.serve(work)
"""


def attempt(layer, code, options=""):
    """Whether the code is allowed in a process with only this layer, or with none."""
    program = f"""
import os, socket, subprocess, sys, threading, numpy as np
from cogsmith.engine.sandbox import confinement
if {layer!r}:
    if {layer!r} not in confinement.working_layers():
        sys.exit(3)
    confinement.LAYERS[{layer!r}]({options})
try:
    {code}
except PermissionError:
    os._exit(2)
os._exit(0)
"""
    status = subprocess.run([sys.executable, "-c", program]).returncode
    if status == 3:
        pytest.skip(f"this system cannot prevent {layer}")
    assert status in (0, 2)
    return status == 0


@pytest.mark.parametrize(
    ("layer", "code"),
    [
        (LANDLOCK, "open('trials.csv').read()"),
        (LANDLOCK, "np.fromfile('trials.csv')"),
        (LANDLOCK, "os.listdir('.')"),
        (LANDLOCK, "np.save('new.npy', 1)"),
        (SECCOMP, "np.zeros(1).tofile('new.npy')"),
        (SECCOMP, "os.remove('trials.csv')"),
        (SECCOMP, "os.fork() or os._exit(0)"),
        (SECCOMP, "os.execv(sys.executable, ['python', '-c', ''])"),
        (SECCOMP, "socket.socket().connect(('127.0.0.1', PORT))"),
    ],
)
def test_a_layer_denies_what_is_otherwise_allowed(layer, code):
    Path("trials.csv").write_text("private")
    with socket.create_server(("127.0.0.1", 0)) as server:
        code = code.replace("PORT", str(server.getsockname()[1]))
        assert not attempt(layer, code)
        assert [path.name for path in Path().iterdir()] == ["trials.csv"]
        assert attempt(None, code)


def test_a_sampler_may_start_threads_and_still_no_process_or_socket():
    assert attempt(SECCOMP, "threading.Thread().start()", "threads=True")
    for code in ("os.fork() or os._exit(0)", "socket.socket()", "open('new.txt', 'w')"):
        assert not attempt(SECCOMP, code, "threads=True")


@pytest.fixture(scope="module")
def bare():
    sandbox.stop_workers()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sandbox, "SERVER", ["-c", BARE])
        yield lambda code, seconds=20: sandbox.run_in_sandbox(
            {"code": textwrap.dedent(code)}, seconds, 2048
        )["result"]
        sandbox.stop_workers()


@pytest.mark.parametrize(
    ("code", "kind", "seconds"),
    [
        ("while True: pass", "timeout", 0.5),
        ("x = bytearray(10**10)", "memory", 20),
        ("import ctypes; ctypes.string_at(0)", "crash", 20),
        ("result = 'x' * 210_000_000", "output", 60),
        ("result = object()", "crash", 20),  # only plain data comes back
    ],
)
def test_without_the_allow_list_a_runaway_still_fails_by_name(bare, code, kind, seconds):
    with pytest.raises(ModelError) as caught:
        bare(code, seconds)
    assert caught.value.kind == kind
    [worker] = sandbox._idle
    assert Path(f"/proc/{worker.pid}/task/{worker.pid}/children").read_text() == ""
    assert bare("result = 2") == 2


def test_a_job_remembers_nothing_of_the_last(bare):
    code = "import math; result = hasattr(math, 'choices'); math.choices = [1, 0]"
    assert [bare(code), bare(code)] == [False, False]


def test_the_server_applies_the_layers_even_after_an_attribute_trick(bare, tmp_path):
    (tmp_path / "test_split.csv").write_text("private")
    reading = (
        f"result = (lambda: 0).__builtins__['open']({str(tmp_path / 'test_split.csv')!r}).read()"
    )
    assert not attempt(LANDLOCK, reading)
    with pytest.raises(ModelError, match="PermissionError"):
        bare(reading)


def test_a_missing_protection_is_named_once(capsys, monkeypatch):
    monkeypatch.setattr(sandbox, "_warned", {})
    for _ in range(2):
        sandbox._warn_once([LANDLOCK])
    assert capsys.readouterr().err.count("Landlock") == 1
