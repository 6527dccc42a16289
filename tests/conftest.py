import os
import re
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.server import ThreadingHTTPServer
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # tests run side by side
os.environ.pop("COGSMITH_SCHEDULER", None)
os.environ.pop("DVC_ROOT", None)

import pytest
from hypothesis import settings

ROOT = Path(__file__).parents[1]
CASES = ROOT / "tests" / "cases"
MIRROR = ROOT / os.environ.get("COGSMITH_DATA_MIRROR", "data")
SMALL_LLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
IDENTITY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "test"), ("EMAIL", "test@example.invalid"))
}

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def fresh_cache_of_code(tmp_path_factory):
    os.environ["COGSMITH_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COGSMITH_DATA_MIRROR", "no-such-folder")  # never the real hosts
    monkeypatch.setenv("DVC_NO_ANALYTICS", "1")
    os.environ.pop("MLFLOW_TRACKING_URI", None)  # the user's, or one that MLflow set in a test
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


@pytest.fixture
def case(request, in_scratch_folder):
    """The files of the folder that the test is named after."""
    if (folder := CASES / request.node.originalname.removeprefix("test_")).is_dir():
        shutil.copytree(folder, ".", dirs_exist_ok=True)


def add(line):
    with Path("task.yaml").open("a") as file:
        file.write(f"{line}\n")


def tool(*command, cwd=".", check=False, **environment):
    result = subprocess.run(
        command, cwd=cwd, env={**os.environ, **environment}, capture_output=True, text=True
    )
    assert not (check and result.returncode), result.stdout + result.stderr
    return result


def stages_run(result):
    return set(re.findall(r"Running stage '([^']+)'", result.stdout + result.stderr))


def copy_of_package(folder):
    """Another installation. With the folder that it returns as PYTHONPATH, commands use it."""
    ignored = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(ROOT / "src", Path(folder).absolute(), ignore=ignored)


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new, 1))


def commit(folder):
    tool("git", "add", "--all", cwd=folder, check=True)
    tool("git", "commit", "-m", "Save", cwd=folder, check=True, **IDENTITY)


def change(study, **sections):
    from cogsmith.settings import read_yaml
    from cogsmith.study.folder import write_yaml

    params = read_yaml(path := Path(study, "params.yaml"))
    for name, value in sections.items():
        params[name] = {**params[name], **value} if isinstance(value, dict) else value
    write_yaml(path, params)


def make_tiny(study, has_library=True):
    """Every engine of a simulated study, on the least data that they take."""
    import pandas as pd

    gambles = Path(study, "data", "simulated_gambles.csv")
    pd.read_csv(gambles)[:60].to_csv(gambles, index=False)
    change(
        study,
        variants=["ecological"],
        equations={"count": 600},
        network={"hidden": 16, "layers": 2, "heads": 2},
        training={"budget": 640, "checks": 2},
        folds={"count": 3},
        tasks=["learning_full"],
        search={
            "candidates": 1,
            **({"library_candidates": 6, "grammar": False} if has_library else {}),
        },
        fitting={"starts": 2},
        recovery=4,
    )


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def background():
    """Starts programs that are killed, with their children, when the test ends."""
    started = []

    def start(*command, **options):
        started.append(subprocess.Popen(list(map(str, command)), start_new_session=True, **options))
        return started[-1]

    yield start
    for process in started:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, 9)
        process.wait()


@pytest.fixture
def run(monkeypatch, capsys):
    """The command line, in this process. Gives the exit code, the output and the errors."""
    from cogsmith.cli import main

    def running(*arguments):
        monkeypatch.setattr(sys, "argv", ["cogsmith", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return running


@pytest.fixture(scope="session")
def human_data():
    """A folder with every pinned file. Tests never download them from their real hosts."""
    from cogsmith.data.sources import manifest

    for folder in (MIRROR, ROOT / "data"):
        if all(source.is_in(folder) for source in manifest()):
            return folder.resolve()
    pytest.skip("needs the human data: run `make setup`, or set COGSMITH_DATA_MIRROR to a folder")


@pytest.fixture
def with_human_data(human_data, tmp_path):
    (tmp_path / "data").symlink_to(human_data)


@pytest.fixture(scope="session")
def small_llm():
    from huggingface_hub import snapshot_download

    try:
        return snapshot_download(SMALL_LLM, allow_patterns=["*.json", "*.safetensors", "*.txt"])
    except Exception as error:
        pytest.skip(f"needs {SMALL_LLM}: {error}")


@pytest.fixture
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := os.environ.get("CHROMIUM") or shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH, or its path in CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def serve():
    """Runs a request handler on loopback, and yields its address."""

    @contextmanager
    def running(handler, port=0):
        with ThreadingHTTPServer(("127.0.0.1", port), handler) as server:
            threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
            try:
                yield f"http://127.0.0.1:{server.server_port}"
            finally:
                server.shutdown()

    return running


@pytest.fixture
def discover(bandit, serve, monkeypatch):
    """A search of `bandit` at a scripted endpoint. A reply is a text, a status with a body, or a
    function that answers every request from then on. Gives the search and its prompts."""
    from mock_endpoint import KEY, completion, handler_for

    import cogsmith

    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    script, requests = [], []

    def answer(body):
        reply = script[0](body) if callable(script[0]) else script.pop(0)
        return completion(reply) if isinstance(reply, str) else reply

    def searching(*replies, out="found", llm=None, **search):
        script[:] = replies
        requests.clear()
        llm = {"model": "m", "base_url": url, "concurrency": 1, "retries": 0, **(llm or {})}
        search = {"iterations": 1, "candidates": 1, "library": False, **search}
        found = cogsmith.discover(
            bandit, out, llm=llm, search=search, fitting={"starts": 2, "workers": 1}
        )
        return found, [request["messages"][-1]["content"] for request in requests]

    with serve(handler_for(answer, requests)) as url:
        searching.url, searching.requests = url, requests
        yield searching


@pytest.fixture
def bandit(tmp_path):
    """A user's task: eight simulated learners who also tend to alternate."""
    import numpy as np

    rng, lines = np.random.default_rng(0), ["id,block,choice,reward,p_left,p_right"]
    for person in range(1, 9):
        for block in (1, 2):
            values, last = np.zeros(2), 0
            for _ in range(40):
                logit = 4 * (values[1] - values[0]) - 1.2 * last
                choice = int(rng.random() < 1 / (1 + np.exp(-logit)))
                reward = int(rng.random() < (0.3, 0.7)[choice])
                values[choice] += 0.3 * (reward - values[choice])
                last = 2 * choice - 1
                lines.append(f"00{person},{block},{('left', 'right')[choice]},{reward},0.3,0.7")
    (tmp_path / "trials.csv").write_text("\n".join(lines) + "\n")
    (tmp_path / "learner.py").write_text(
        "def model(task, rate=(0, 1), beta=(0, 10)):\n"
        "    values = np.zeros(2)\n"
        "    while task.next_trial():\n"
        "        choice = task.choose(softmax(beta * values))\n"
        "        values[choice] += rate * (task.reward - values[choice])\n"
    )
    (tmp_path / "bandit.yaml").write_text(
        "name: bandit\n"
        "description: Two slot machines.\n"
        "data: trials.csv\n"
        "participant: id\n"
        "block: block\n"
        "template: learner.py\n"
        "splits: {prompt: 1, validation: 3}\n"
        "trial:\n"
        "  - {choose: choice, options: [left, right], missed: [timeout]}\n"
        "  - {see: reward, simulate: {given: [choice], probability: [p_left, p_right]}}\n"
    )
    return tmp_path / "bandit.yaml"


def learners(n_people=4, n_trials=40, seed=0):
    """Simulated trials of a bandit: id, trial, choice and reward."""
    import numpy as np
    import pandas as pd

    rng = np.random.default_rng(seed)
    choices = rng.integers(0, 2, n_people * n_trials)
    return pd.DataFrame(
        {
            "id": np.arange(1, n_people + 1).repeat(n_trials),
            "trial": np.tile(np.arange(1, n_trials + 1), n_people),
            "choice": choices,
            "reward": (rng.random(len(choices)) < 0.3 + 0.4 * choices).astype(int),
        }
    )


def task_file(path="task.yaml", **keys):
    """For `learners` in d.csv, unless the keys say otherwise. None removes a key."""
    from cogsmith.study.folder import write_yaml

    trial = [{"choose": "choice", "options": [0, 1]}, {"see": "reward"}]
    document = {"name": "t", "data": "d.csv", "participant": "id", "trial": trial, **keys}
    write_yaml(Path(path), {key: value for key, value in document.items() if value is not None})
    return path


def load(trials=None, /, **keys):
    from cogsmith.tasks.task import load_task

    if trials is not None:
        trials.to_csv("d.csv", index=False)
    return load_task(task_file(**keys))


def coded(task):
    """All that a model can be shown."""
    return [(person.id, repr(person.rows.tolist()), person.block_ends) for person in task.everyone]


def told(task):
    from cogsmith.tasks.account import account_of

    return "\n".join(account_of(task))
