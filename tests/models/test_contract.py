import math
import os
import textwrap
import time
from pathlib import Path

import numpy as np
import pytest
from conftest import wait_for

from cogsmith.engine.sandbox import client as sandbox
from cogsmith.fits.people import FitSettings, evaluate_model, fit_model
from cogsmith.models import contract
from cogsmith.models.catalog import find_model
from cogsmith.models.constants import numeric_constants
from cogsmith.models.contract import Model, ModelError
from cogsmith.tasks.task import load_task

QUICK = FitSettings(starts=2, workers=1)
GUESS = "task.choose(np.ones(2) / 2)"


def in_loop(*lines, before="pass", parameters="x=(0, 1)"):
    body = textwrap.indent("\n".join(lines), " " * 8)
    return f"def model(task, {parameters}):\n    {before}\n    while task.next_trial():\n{body}\n"


@pytest.fixture
def fit(bandit):
    task = load_task(bandit)
    return lambda source, settings=QUICK: fit_model(
        Model("m", source), task.layout, task.participants()[:2], settings
    )


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("import os\n" + in_loop(GUESS), "only `import numpy as np`"),
        ("from numpy import load\n" + in_loop(GUESS), "only `import numpy as np`"),
        ("seen = []\n" + in_loop(GUESS), "outside a function"),
        ("def note(seen=[]):\n    return seen\n" + in_loop(GUESS), "outlive a call"),
        ("def other(open):\n    return 0\n" + in_loop("open('f')", GUESS), "open is not defined"),
        (in_loop("np.save('f', x)", GUESS), "np.save` is not on the allow-list"),
        (in_loop("np.zeros(1).tofile('f')", GUESS), "tofile` is not on the allow-list"),
        (in_loop("y = x.__class__", GUESS), "not on the allow-list"),
        (in_loop("y = np", GUESS), "np can only be used as"),
        (in_loop("y = task[0]", GUESS), "task can only be used as"),
        (in_loop("y = task.choose", GUESS), "call it as task.choose"),
        (in_loop("y = task.p_left", GUESS), "task.p_left does not exist"),
        (in_loop("softmax.mean = x", GUESS), "cannot be assigned to"),
        (in_loop("y = _see(0, 0, 0)", GUESS), "_see is not defined"),
        (in_loop("_parameters = 1", GUESS), "underscore"),
        (in_loop("y = np.random.rand()", GUESS), "random"),
        (in_loop("y = np.exp(x, where=False)", GUESS), "where="),
        (in_loop("try:", f"    {GUESS}", "except:", "    pass"), "`try` is not allowed"),
        (in_loop(GUESS, before="global y"), "`global` is not allowed"),
        (in_loop(GUESS, parameters="x=0.5"), "needs its bounds"),
        (in_loop(GUESS, parameters="x, y=(0, 1)"), "x needs its bounds"),
        (in_loop(GUESS, parameters="x=(1, 0)"), "must be finite and rise"),
        (in_loop(GUESS, parameters="x=(0, 1e999)"), "must be finite and rise"),
        (in_loop("y = task.reward", GUESS), "task.reward was read before it is revealed"),
        (in_loop("y = task.choice", GUESS), "task.choice was read before it is revealed"),
        (
            in_loop(
                "if x > 0.99 or x < 0.01:",
                "    y = task.reward",
                "task.choose((x, 1 - x) if x > 0.5 else (x / 4, 1 - x / 4))",
            ),
            "before it is revealed",
        ),
        (in_loop("pass"), "ended after 0 choices"),
        (in_loop(GUESS, GUESS), "too often"),
        (in_loop(GUESS, "return"), "stopped before"),
        (in_loop("task.choose((1.0, 1.0))"), "sum to 2"),
        (in_loop("task.choose((1.5, -0.5))"), "got -0.5"),
        (in_loop("task.choose((np.nan, 0.5))"), "got nan"),
        (in_loop("task.choose(np.ones(3) / 3)"), "needs 2 probabilities"),
        (in_loop("task.choose(0.5)"), "one probability for each option"),
        (in_loop("y = np.zeros(2)[5]", GUESS), r"line 4, `y = np.zeros\(2\)\[5\]`: IndexError"),
        ("def model(task:\n", "line 1"),
    ],
)
def test_refusals_give_the_reason(fit, source, reason):
    with pytest.raises(ModelError, match=reason):
        fit(source, QUICK.changed(starts=6))


def test_compiled_code_checks_its_indices(fit):
    source = in_loop(
        "task.choose(softmax(np.array([0, values[int(abs(x - 0.5) * 1000)]])))",
        before="values = np.ones(2)",
    )
    with pytest.raises(ModelError, match="IndexError"):
        fit(source)


def test_the_best_bias_is_the_observed_share(fit, bandit):
    result, task = fit(in_loop("task.choose((1 - x, x))")), load_task(bandit)
    for person, trials in zip(result.participants, task.participants(), strict=False):
        share = trials.rows[:, task.layout.choices[0].offset].mean()
        nll = -80 * (share * math.log(share) + (1 - share) * math.log(1 - share))
        assert person.parameters["x"] == pytest.approx(share, abs=1e-4)
        assert (person.bic, person.aic) == pytest.approx((2 * nll + math.log(80), 2 * nll + 2))


def test_slack_within_the_tolerance_is_no_free_likelihood(fit):
    result = fit(in_loop("task.choose((0.50004, 0.50004))"))
    assert result.values("nll") == pytest.approx(80 * math.log(2), abs=1e-9)
    assert result.no_effect == ("x",)


def test_untypeable_python_runs_interpreted_with_the_same_result(fit):
    compiled = fit(Path("learner.py").read_text())
    interpreted = fit(
        Path("learner.py")
        .read_text()
        .replace("    while", "    mixed = [1.5]\n    mixed.append([2])\n    while")
    )
    assert (compiled.compiled, interpreted.compiled) == (True, False)
    np.testing.assert_allclose(interpreted.values("nll"), compiled.values("nll"), atol=1e-5)


def test_helpers_imports_and_np_empty(fit):
    source = (
        "import math\nimport numpy as np\ndef half(y: float = 2.0):\n    return 1 / y\n"
        + in_loop(
            "task.choose(memory + half() * math.exp(0))",
            "junk = np.ones(2)",
            before="memory = np.empty(2)",
        )
    )
    result = fit(source + "    return 5\n")
    assert result.compiled
    assert result.values("nll") == pytest.approx(80 * math.log(2))


def children_of(pid):
    return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()


@pytest.mark.skipif(not Path("/proc/self/environ").exists(), reason="reads /proc")
@pytest.mark.parametrize(
    ("lines", "kind"),
    [
        (["while True:", "    pass"], "timeout"),
        (["while x != 0.5:", "    y = np.zeros(2)"], "timeout"),  # passes the interpreted first run
        (["y = np.ones(10**10)"], "memory"),
    ],
)
def test_runaway_models_fail_by_name_and_leave_no_process(fit, lines, kind):
    with pytest.raises(ModelError) as caught:
        fit(in_loop(*lines, GUESS))
    assert caught.value.kind == kind
    assert kind != "timeout" or "is a loop endless" in caught.value.reason  # not the job's limit
    assert not [child for worker in sandbox._idle for child in children_of(worker.pid)]
    assert fit(in_loop(GUESS)).mean("nll") == pytest.approx(80 * math.log(2))


@pytest.mark.skipif(not Path("/proc/self/environ").exists(), reason="reads /proc")
def test_the_sandbox_gets_no_secret_and_survives_a_crash(fit, monkeypatch):
    from concurrent.futures import ThreadPoolExecutor

    sandbox.stop_workers()
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-for-models")
    fit(in_loop(GUESS))
    [worker] = sandbox._idle
    assert b"sk-not-for-models" not in Path(f"/proc/{worker.pid}/environ").read_bytes()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(fit, in_loop("while True:", "    pass"))
        while not (children := children_of(worker.pid)):
            time.sleep(0.01)
        stat = Path(f"/proc/{children[0]}/stat")
        wait_for(lambda: int(stat.read_text().split()[13]) > 20)  # ticks of work: it has its job
        os.kill(int(children[0]), 11)
        assert running.exception().kind == "crash"
    assert fit(in_loop(GUESS)).participants


def test_fits_do_not_depend_on_the_number_of_workers(bandit):
    task = load_task(bandit)
    one, two = (
        fit_model(
            find_model(task, "template"), task.layout, task.participants(), QUICK.changed(workers=n)
        )
        for n in (1, 2)
    )
    assert one == two
    values = [person.parameters for person in one.participants]
    np.testing.assert_allclose(
        evaluate_model(one.model, task.layout, task.participants(), values, QUICK),
        one.values("nll"),
    )


def test_duplicates_and_constants():
    source = in_loop(
        "y = np.zeros(3)[2] * 0.25 + x", "task.choose(softmax((y, 7.0)))", parameters="x=(0, 9)"
    )
    renamed = source.replace("y ", "z ").replace("(y", "(z").replace("model", "other") + "# note\n"
    assert contract.structure_hash(source) == contract.structure_hash(renamed)
    assert contract.structure_hash(source) != contract.structure_hash(source.replace("9)", "8)"))
    assert numeric_constants(source) == [0.25, 7]


def test_a_model_with_a_jump_is_scored_at_the_point_that_is_reported(bandit, fit):
    source = in_loop("task.choose((x, 1 - x) if x > 0.5 else (x / 4, 1 - x / 4))")
    task = load_task(bandit)
    for person, fitted in zip(task.participants()[:2], fit(source).participants, strict=True):
        x = fitted.parameters["x"]
        first = x if x > 0.5 else x / 4
        chose_second = person.rows[:, task.layout.field("choice").offset] == 1
        assert fitted.nll == pytest.approx(-np.log(np.where(chose_second, 1 - first, first)).sum())
