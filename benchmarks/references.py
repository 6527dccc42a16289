"""Records what the main commands and public functions give, to show that a change moves no result.

    python -m benchmarks.references before [PART...]   # and, after the change, into `after`
    diff -r before after

It uses only the public interface. The part `human` needs the data; keep its record out of git.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from contextlib import chdir
from hashlib import sha256
from http.server import ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
from ruamel.yaml import YAML

import cogsmith
from tests.mock_endpoint import completion, handler_for

ROOT = Path(__file__).parents[1]
BUILT_IN = ("decision", "learning_full", "learning_partial", "memory", "planning")
REWARD = {"see": "reward", "simulate": {"given": ["choice"], "probability": [0.3, 0.7]}}
CHOICE = {"choose": "choice", "options": [0, 1]}
STICKY = """\
def model(task, rate=(0, 1), beta=(0, 10), stay=(-3, 3)):
    values = np.zeros(2)
    last = np.zeros(2)
    while task.next_trial():
        choice = task.choose(softmax(beta * values + stay * last))
        values[choice] += rate * (task.reward - values[choice])
        last[:] = 0
        last[choice] = 1
"""
LIKELIHOOD = """\
def likelihood(choice, reward, model_parameters):
    \"\"\"Bounds:
    rate: [0, 1]
    beta: [0, 10]
    \"\"\"
    rate, beta = model_parameters
    values, total = np.zeros(2), 0.0
    for t in range(len(choice)):
        chances = np.exp(beta * values) / np.exp(beta * values).sum()
        total -= np.log(chances[choice[t]])
        values[choice[t]] += rate * (reward[t] - values[choice[t]])
    return total
"""
RATED = STICKY.replace("stay=(-3, 3)", "stay=(-3, 3), weight=(0, 90), sd=(1, 50)") + (
    "        task.respond(normal(30 + weight * values[choice], sd))\n"
)
EXPECTED_VALUE = """\
def model(task, beta=(0, 5), power=(0.2, 2)):
    while task.next_trial():
        worth = np.sign(task.outcomes) * np.abs(task.outcomes) ** power
        task.choose(softmax(beta * (task.probabilities * worth).sum(axis=1)))
"""
# Times, ports, scratch folders and hashes of code differ between runs of the same code.
_UNSTABLE = (
    r"/tmp/[\w-]+|127\.0\.0\.1:\d+|\b1[78]\d{8}\.\d+|(?<![.\d])20\d\d-?\d\d-?\d\d[T -][\d:+]+"
    r"|cogsmith \d+\.\d+\.\d+|\"seconds\": [\d.e-]+|data:[\w/+;=-]+,[\w/+=]+"
)
_log: list[str] = []


def command(line: str) -> None:
    """What is printed on standard output, with any error."""
    done = subprocess.run(["cogsmith", *line.split()], capture_output=True, text=True)
    lines = re.split(r"[\r\n]+", done.stderr)
    said = sorted({x for x in lines if x.strip() and not re.search(r"\[\d\d:\d\d|\x1b", x)})
    _log.append(f"$ {line}\n{done.stdout}exit {done.returncode}\n" + "\n".join(said))


def value(name: str, result: object) -> None:
    if isinstance(result, pd.DataFrame):
        result = result.to_csv(float_format="%.9g")
    _log.append(f">>> {name}\n{result}")


def write_yaml(path: str, document: object) -> None:
    YAML().dump(document, Path(path))


def learners() -> None:
    """Simulated people, with times and moods, and a task file for each kind of response."""
    rng, rows = np.random.default_rng(0), []
    for person in range(16):
        rate, beta = rng.uniform([0.15, 2], [0.6, 6])
        for block in (1, 2):
            values, last = np.zeros(2), 0
            for _ in range(40):
                logit = beta * (values[1] - values[0]) + 0.8 * last
                choice = int(rng.random() < 1 / (1 + np.exp(-logit)))
                reward = int(rng.random() < (0.3, 0.7)[choice])
                values[choice] += rate * (reward - values[choice])
                last = 2 * choice - 1
                time = round(0.3 + rng.gamma(2, 0.25 / (1 + abs(logit) / 3)), 3)
                mood = np.clip(round(rng.normal(30 + 50 * values[choice], 9)), 0, 100)
                rows.append((person, "ab"[person % 2], block, choice, reward, time, mood))
    columns = ["id", "group", "block", "choice", "reward", "rt", "mood"]
    pd.DataFrame(rows, columns=columns).to_csv("d.csv", index=False)
    keys = {"description": "Two slot machines.", "data": "d.csv", "participant": "id"}
    keys |= {"block": "block", "splits": {"prompt": 2, "validation": 8}}
    trials = {
        "bandit": [CHOICE, REWARD],
        "timed": [CHOICE | {"time": "rt"}, REWARD],
        "rated": [CHOICE, REWARD, {"respond": "mood", "range": [0, 100]}],
        "unsimulated": [CHOICE | {"time": "rt"}, {"see": "reward"}],
    }
    for name, trial in trials.items():
        write_yaml(f"{name}.yaml", {"name": name, **keys, "trial": trial})
    ddm = (ROOT / "examples/rl_ddm.py").read_text().replace("feedback", "reward")
    sources = {"sticky": STICKY, "likelihood": LIKELIHOOD, "mood": RATED, "ddm": ddm}
    for name, source in sources.items():
        Path(f"{name}.py").write_text(source)


def gambles() -> None:
    cogsmith.init_study("source", simulated=True)
    pd.read_csv("source/data/simulated_gambles.csv")[:150].to_csv("rates.csv", index=False)
    shutil.rmtree("source")
    Path("power.py").write_text(EXPECTED_VALUE)


def fits() -> None:
    learners()
    for options in ("", "--csv", "--json", "--metric bic --split validation", "--export plain"):
        command(f"fit bandit.yaml sticky.py delta_rule random {options}")
    command("fit bandit.yaml sticky.py --fix rate=0.3 --bounds beta=0,5 --csv")
    command("fit bandit.yaml likelihood.py sticky.py --starts 2 --split prompt")
    command("audit bandit.yaml likelihood.py")
    command("simulate bandit.yaml sticky.py --parameter beta=3")
    command("recover bandit.yaml sticky.py delta_rule --participants 8 --metric bic")
    found = cogsmith.fit("bandit.yaml", "sticky.py", "delta_rule")
    value("fit", json.dumps([fit.to_json() for fit in found], indent=1))
    value("compare", cogsmith.compare(found))
    value("simulate", cogsmith.simulate("bandit.yaml", "sticky.py", parameters=found[0]))
    recovery = cogsmith.recover("bandit.yaml", "sticky.py", "repeat", participants=8)
    value("recover", pd.concat([recovery.parameters, recovery.confusion]))


def populations() -> None:
    learners()
    models = "bandit.yaml sticky.py delta_rule"
    command(f"fit {models} --covariate group --report page.html --export groups")
    command("fit bandit.yaml sticky.py --by block --shared stay --json")
    command(f"fit {models} --mixture --hold-out blocks")


def responses() -> None:
    learners()
    for task, model in (("timed", "ddm.py"), ("rated", "mood.py")):
        command(f"validate {task}.yaml")
        value("models", cogsmith.list_models(f"{task}.yaml"))
        command(f"fit {task}.yaml {model} sticky.py template --metric bic --export {task}")
        command(f"simulate {task}.yaml {model}")
        command(f"simulate {task}.yaml sticky.py")
        command(f"discover {task}.yaml --test -S search.library_candidates=8 -S search.metric=bic")
    command("fit unsimulated.yaml ddm.py --split validation --report timed.html")
    command("fit rated.yaml mood.py --split validation --fix weight=50 --report rated.html")


def rates() -> None:
    gambles()
    command("validate rates.csv")
    value("models", cogsmith.list_models("rates.csv"))
    command("fit rates.csv template power.py")
    command("fit rates.csv power.py --split test --fix power=0.8 --json")
    command("discover rates.csv --test -S search.library_candidates=20")


def searches() -> None:
    learners()
    gambles()
    command("discover bandit.yaml --test -S search.library_candidates=40")
    requests: list[dict] = []
    reply = [""]
    handler = handler_for(lambda _: completion(f"```python\n{reply[0]}```"), requests)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        llm = f"--llm m --base-url http://127.0.0.1:{server.server_port} -S llm.concurrency=1"
        short = "-S search.iterations=2 -S search.candidates=2 -S search.library_candidates=8"
        short += " -S search.metric=bic -S fitting.starts=3"
        for name, task, reply[0], options in (
            ("jobs", "bandit.yaml", STICKY, "--library"),
            ("function", "bandit.yaml", STICKY, "-S search.library=false"),
            ("paper", "bandit.yaml", STICKY, "-S search.protocol=paper"),
            ("rated", "rated.yaml", RATED, "-S search.library=false -S search.protocol=jobs"),
            ("rates", "rates.csv", EXPECTED_VALUE, "-S search.library=false"),
        ):
            command(f"discover {task} --out {name} {llm} {short} {options}")
            value("prompts", "\n".join(x["content"] for y in requests for x in y["messages"]))
            requests.clear()
        server.shutdown()
    command("discover bandit.yaml --replay function --out again")


def networks() -> None:
    gambles()
    tiny = "-S equations.count=600 -S network.hidden=16 -S network.layers=2 -S network.heads=2"
    command(f"pretrain net.safetensors {tiny} -S training.budget=640 -S training.checks=2")
    command("probe net.safetensors rates.csv --folds 3 --pairs")
    for version in (1, 2):
        shutil.copy(ROOT / f"tests/stored/{version}/predictor.safetensors", ".")
        command("predict rates.csv --predictor predictor.safetensors --csv")


def drafts() -> None:
    """Every case that has a task file is read, and drafted where it has one table."""
    for case in sorted((ROOT / "tests/cases").iterdir()):
        with (
            tempfile.TemporaryDirectory() as copy,
            chdir(shutil.copytree(case, Path(copy, "case"))),
        ):
            for task in sorted(Path().glob("*.yaml")):
                try:
                    found = cogsmith.validate(task)
                    value(f"{case.name}/{task}", "\n".join([found.summary, *found.notes]))
                except cogsmith.CogsmithError as error:
                    value(f"{case.name}/{task}", error)
    for number, source in enumerate(sorted(ROOT.glob("tests/cases/*draft*/*.csv"))):
        cogsmith.init_study(f"draft{number}", source=source)
        value(source.name, [x.read_text() for x in Path(f"draft{number}/tasks").glob("*.yaml")])
        shutil.rmtree(f"draft{number}")


def human() -> None:
    cogsmith.fetch_data("data")
    for task in BUILT_IN:
        value(task, cogsmith.validate(task).notes)
        value(task, listed := cogsmith.list_models(task))
        own = listed["name"][listed["type"] == "task's model"]
        for fit in cogsmith.fit(task, *own, split="prompt", starts=3):
            value(task, fit.to_frame())
    command("fit choices13k template --split validation")
    shutil.rmtree("data")


def study() -> None:
    cogsmith.init_study("study", simulated=True)
    with chdir("study"):
        gambles_file = Path("data/simulated_gambles.csv")
        pd.read_csv(gambles_file)[:60].to_csv(gambles_file, index=False)
        params = YAML().load(Path("params.yaml"))
        params |= {"variants": ["ecological"], "tasks": ["learning_full"], "recovery": 4}
        changes = {
            "equations": {"count": 600},
            "network": {"hidden": 16, "layers": 2, "heads": 2},
            "training": {"budget": 640, "checks": 2},
            "folds": {"count": 3},
            "search": {"library_candidates": 6},
            "fitting": {"starts": 2},
            "inspection": {"variants": ["ecological"], "equations": 20},
            "rates": {"datasets": ["simulated_gambles"]},
        }
        for name, values in changes.items():
            params[name].update(values)
        params["proposers"] = ["library"]
        write_yaml("params.yaml", params)
        done = subprocess.run(["dvc", "repro"], capture_output=True, text=True)
        value("dvc repro", done.returncode and done.stderr[-2000:])
    shutil.move("study/outputs", "outputs")
    shutil.rmtree("study")


PARTS = (fits, populations, responses, rates, searches, networks, drafts, human, study)


def record(part, folder: Path) -> None:
    """What it printed, the text of the files that it wrote, and a hash of its pictures."""
    _log.clear()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        part()
        for path in sorted(Path().rglob("*.*")):
            if re.search(r"(^|/)\.|data_docs|replies/|token_counts/", str(path)):
                continue
            if path.suffix in (".csv", ".json", ".txt", ".tex", ".py", ".html"):
                value(str(path), path.read_text("utf-8"))
            elif path.suffix == ".png":
                value(str(path), sha256(path.read_bytes()).hexdigest())
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{part.__name__}.txt").write_text(re.sub(_UNSTABLE, "*", "\n".join(_log)) + "\n")


if __name__ == "__main__":
    os.environ |= {"OPENAI_API_KEY": "unused", "DVC_NO_ANALYTICS": "1", "OMP_NUM_THREADS": "1"}
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    out, *names = sys.argv[1:]
    for one in PARTS:
        if one.__name__ in names or not names:
            record(one, Path(out).absolute())
