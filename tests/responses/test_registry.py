"""A new family of responses is one file and its entry in the registry."""

import ast
import re
import shutil
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import copy_of_package, edit, tool
from scipy import optimize, stats

from cogsmith.code_hashes import PACKAGE
from cogsmith.syntax import parse_code

TASK = """\
name: balloons
data: pumps.csv
participant: id
trial:
  - {choose: colour, options: [0, 1]}
  - {see: size, simulate: replay}
  - {respond: pumps, count: true}
  - {respond: mood, range: [1, 7]}
"""
MODEL = """\
def model(task, lean=(0, 1), level=(-1, 4), slope=(-2, 2)):
    while task.next_trial():
        task.choose([1 - lean, lean])
        pumps = task.respond(poisson(np.exp(level + slope * task.size)))
        task.respond(normal(4, 2))
"""
PROGRAM = """\
import cogsmith, pandas as pd
from cogsmith.search.proposers.brief import brief_for
from cogsmith.tasks.task import load_task

fit, guessing = cogsmith.fit("task.yaml", "model.py", "template")
assert fit.compiled and guessing.compiled and fit.responses == ("choices", "ratings", "counts")
pd.DataFrame([{"nll": x.nll, **x.parameters} for x in fit.participants]).to_csv("fits.csv")
truth = {"lean": 0.5, "level": 1.5, "slope": 0.5}
cogsmith.simulate("task.yaml", "model.py", parameters=truth).to_csv("simulated.csv")
print(brief_for(load_task("task.yaml")).interface)
"""


@pytest.fixture
def run():
    """Runs Python with a copy of the package that has counts too, on some people's counts."""
    source = copy_of_package("elsewhere")
    folder = source / "cogsmith/responses"
    shutil.copy(Path(__file__).with_name("counts.py"), folder)
    edit(folder / "registry.py", "from ", "from cogsmith.responses.counts import Count\nfrom ")
    edit(folder / "registry.py", "Rating)", "Rating, Count)")
    rng = np.random.default_rng(0)
    trials = pd.DataFrame({"id": np.repeat(range(6), 100), "size": rng.normal(size=600).round(2)})
    trials["colour"] = rng.integers(2, size=600)
    trials["pumps"] = rng.poisson(np.exp(rng.normal(2, 0.3, 6).repeat(100) + 0.4 * trials["size"]))
    trials["mood"] = rng.integers(1, 8, size=600)
    trials.to_csv("pumps.csv", index=False)
    Path("task.yaml").write_text(TASK)
    Path("model.py").write_text(MODEL)
    return lambda *words, **keys: tool(sys.executable, *words, PYTHONPATH=str(source), **keys)


def nll(point, trials):
    lean, level, slope = point
    moods = np.diff(stats.norm.cdf([-np.inf, *np.arange(1.5, 7), np.inf], 4, 2))
    return -np.sum(
        stats.bernoulli.logpmf(trials["colour"], lean)
        + stats.poisson.logpmf(trials["pumps"], np.exp(level + slope * trials["size"]))
        + np.log(moods[trials["mood"] - 1])
    )


def test_a_new_family_is_fitted_compiled_as_scipy_does_and_is_simulated(run):
    told = run("-c", PROGRAM, check=True)
    assert "- pumps = task.respond(p) predicts a count. p is poisson(mean)." in told.stdout
    fits = pd.read_csv("fits.csv")
    for person, trials in pd.read_csv("pumps.csv").groupby("id"):
        fitted = fits.loc[person]
        assert fitted["nll"] == pytest.approx(nll(fitted[["lean", "level", "slope"]], trials))
        best = optimize.minimize(nll, [0.5, 1, 0], (trials,), bounds=[(0.1, 0.9), (-1, 4), (-2, 2)])
        assert fitted["nll"] == pytest.approx(best.fun, abs=1e-3)
    simulated = pd.read_csv("simulated.csv")
    means = np.exp(1.5 + 0.5 * simulated["size"])
    errors = (simulated["pumps"] - means) / np.sqrt(means)
    assert (errors.mean(), errors.std()) == pytest.approx((0, 1), abs=0.15)


@pytest.mark.slow
def test_a_new_family_has_a_posterior_and_a_report(run):
    fit = "-m cogsmith fit task.yaml model.py --report page.html --export tables"
    told = run(*fit.split(), check=True)
    assert "pumps is a count, of up to" in told.stderr
    page = Path("page.html").read_text()
    assert "pumps: quantiles of people and models" in page
    assert "The likelihood of pumps was a Poisson probability." in page
    assert any("p_pumps" in path.read_text() for path in Path("tables").glob("*.csv"))


def test_a_new_family_refuses_in_its_own_words(run):
    def refusal(file, old, new):
        edit(file, old, new)
        return run("-m", "cogsmith", "fit", "task.yaml", "model.py").stderr

    assert "the count pumps comes next" in refusal("model.py", "poisson(", "normal(1, ")
    assert "a count's mean must be finite" in refusal("model.py", "normal(1, ", "poisson(-")
    assert "is no count" in refusal("pumps.csv", "\n", "\n0,0,0,2.5,4\n")


def test_no_two_functions_of_the_tape_share_a_name():
    """`loops` knows a function by its name alone, and a model may call several families."""
    paths = [*PACKAGE.glob("responses/*.py"), PACKAGE / "engine/tape.py"]
    statements = [node for path in paths for node in parse_code(path.read_text()).body]
    names = Counter(node.name for node in statements if isinstance(node, ast.FunctionDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_one_module_uses_the_internals_of_numba():
    internal = re.compile(r"(from|import) numba\.")
    users = [path.name for path in PACKAGE.rglob("*.py") if internal.search(path.read_text())]
    assert users == ["numba_internals.py"]


def test_the_sandbox_loads_no_heavy_library():
    code = "import sys, cogsmith.engine.sandbox.server; print(*sys.modules)"
    loaded = tool(sys.executable, "-c", code, check=True).stdout.split()
    assert not {"pandas", "pydantic", "scipy", "numba"} & set(loaded)


def test_a_changed_density_outdates_compiled_code_and_fits():
    source = copy_of_package("elsewhere")
    code = (
        "from cogsmith.engine.compiler.code_cache import toolchain; print(toolchain()); "
        "from cogsmith.study.stamps import stage_stamps; print(stage_stamps()['compare'])"
    )

    def hashes():
        return tool(sys.executable, "-c", code, check=True, PYTHONPATH=str(source)).stdout

    before = hashes().splitlines()
    edit(source / "cogsmith/responses/first_passage.py", "math.inf", "1e300")
    assert not set(before) & set(hashes().splitlines())
