"""Compiled models against NumPy, and what is kept of them."""

import math
import os
from pathlib import Path

import numpy as np
import pytest

from cogsmith.engine import native, tape
from cogsmith.engine.compiler import code_cache
from cogsmith.engine.program import Program
from cogsmith.engine.sandbox import client
from cogsmith.models import contract
from cogsmith.models.contract import ModelError
from cogsmith.responses.choices import Choice
from cogsmith.tasks.layout import Field, Layout, Trials

LAYOUT = Layout(5, (Field("seen", 0, 0, "number"),), (Choice("choice", 1, 2),), {})
# Three of the second option in four, with both on offer.
PERSON = Trials("a", np.array([[0.0, chosen, 1, 1, 1] for chosen in (1, 1, 0, 1)]), (4,))
BIAS = "def model(task, x=(0, 1)):\n    while task.next_trial():\n        task.choose((1 - x, x))\n"

# `weigh` makes one number of a result's shape and of each value in its place.
PREAMBLE = """
def weigh(result):
    values = np.asarray(result)
    total = 0.0
    for size in values.shape:
        total = total / 2 + size / 10
    flat = values.flatten()
    for place in range(len(flat)):
        total += (7.0 if flat[place] != flat[place] else flat[place] / 10) * math.sin(place + 1)
    return total

def model(task, case=(0, 99)):
    x = 0.4
    v = np.array([0.3, -1.2, 0.3])
    m = np.array([[0.5, 2, -1], [4, 0.25, 0]])
    cube = np.sin(np.arange(24.0)).reshape(2, 3, 4)
    gaps = np.array([1.0, np.nan, 3.0])
    listed = [0, 0]
    listed[1] += x
    y = 0.0
"""
EVERYDAY = {
    "reductions": [
        *(f"m.{name}(axis=1)" for name in ("max", "sum", "std", "argmax")),
        *(f"np.{name}(m, 0)" for name in ("min", "mean")),
        *("cube.sum(axis=-2)", "m.T.max(axis=0)", "v.sum(axis=0)", "np.std(v, ddof=1)"),
        *("m - m.max(axis=1, keepdims=True)", "m.sum(keepdims=True)", "np.sum(v > 0)"),
        *("np.max(gaps)", "np.argmin(gaps)", "np.argmax(v)", "np.nanmean(gaps)", "np.nansum(gaps)"),
        *("np.median(m)", "np.prod(v)", "np.all(v > 0)", "np.count_nonzero(m)"),
        *("np.average(v, weights=[1, 2, 3])", "np.average(m, weights=m)", "np.average(m)"),
        *("np.linalg.norm(m)", "np.linalg.norm(v, 1)", "np.linalg.norm(v, ord=np.inf)"),
    ],
    "the rest": [
        *("np.clip(x, 0, 0.3)", "v.clip(0, None)", "np.clip(gaps, a_min=2, a_max=2.5)"),
        *("m @ v", "np.dot([1, 2], m)", "m.dot(m.T)", "np.arange(3) @ v"),
        *("np.array([v * k for k in range(2)])", "np.tile(v, (2, 2))", "np.exp(listed)"),
        *("np.where(x > 0.2, 1, x)", "np.ones([2, 3], dtype=bool)", "v[[2, 1]]", "abs(v)"),
        *("(lambda a: a * x)(v)", "sum(a * x for a in v)", "any(a > 1 for a in v)"),
        "[a for a in reversed(range(3))]",
    ],
}


@pytest.mark.parametrize("expressions", EVERYDAY.values(), ids=EVERYDAY)
def test_everyday_numpy_compiles_and_equals_numpy(expressions):
    cases = [f"    if case == {n}:\n        y = weigh({x})\n" for n, x in enumerate(expressions)]
    source = PREAMBLE + "".join(cases)
    loop = "    while task.next_trial():\n        task.choose([sigmoid(-y), sigmoid(y)])\n"
    program = Program(source + loop, LAYOUT)
    program.compile()
    assert program.why_interpreted is None
    # Not `program.likelihood`, which would hide a failure by interpreting the model.
    evaluator = native.Evaluator(program.compiled, *tape.write_tape(LAYOUT, PERSON), 1)
    exec(source + "    return y", plain := {"np": np, "math": math})
    for case, expression in enumerate(expressions):
        y = plain["model"](None, case)
        expected = 3 * math.log1p(math.exp(-y)) + math.log1p(math.exp(y))
        [found], _ = evaluator.values_at(np.array([[case]]))
        assert found == pytest.approx(expected, rel=1e-12), expression


def with_lines(*lines):
    return BIAS.replace("    while", "".join(f"    {line}\n" for line in lines) + "    while")


def fit(source, layout=LAYOUT):
    people = [{"trials": PERSON.to_json(), "starts": [[0.1], [0.9]]}]
    job = {"kind": "fit", "source": source, "layout": layout.to_json(), "people": people}
    return client.run_in_sandbox(job, 60, client.MEGABYTES)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv(client.CACHE_VARIABLE, str(tmp_path / "cache"))
    return client.cache_folder()


@pytest.mark.parametrize(
    ("source", "why"),
    [
        (with_lines("y = [1.5]", "y.append([2])"), "line 3, `y.append([2])`: a list's values"),
        (with_lines("y = list(range(2))", "y[0] = x"), "line 3, `y[0] = x`: it puts a float"),
        (
            "def flipped(m):\n    return np.flip(m, axis=1)\n" + with_lines("flipped(np.eye(2))"),
            "line 2, `return np.flip(m, axis=1)`: flip cannot be compiled",
        ),
    ],
)
def test_a_model_that_cannot_compile_is_told_its_line(source, why):
    answer = fit(source)
    assert not answer["compiled"]
    assert answer["why_interpreted"].startswith(why)
    assert answer["people"][0]["point"] == pytest.approx([0.75], abs=1e-4)
    assert fit(source) == answer


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("y = np.linalg", "not on the allow-list"),
        ("y = np.linalg.inv(x)", "np.linalg.inv` is not on the allow-list"),
        ("y = np.linalg.sum(x)", "np.linalg.sum` is not on the allow-list"),
        ("y = x.norm", "not on the allow-list"),
        ("np.linalg.norm = x", "cannot be assigned to"),
        ("y = lambda: task", "task can only be used as"),
        ("y = lambda task: 0", "cannot be given to anything else"),
        ("y = lambda _see: 0", "underscore"),
        ("y = lambda: open", "open is not defined"),
        ("def kept(note=lambda seen=[]: seen): pass", "outlive a call"),
    ],
)
def test_lambda_and_linalg_open_nothing_else(line, reason):
    with pytest.raises(ModelError, match=reason):
        contract.check(with_lines(line), LAYOUT)


def test_arrays_of_any_size_and_lists_of_them_keep_their_values():
    source = with_lines(
        "kept = [np.full(size, x * size) for size in range(1, 80)]",
        "spent = [np.zeros(size).sum() for size in range(1, 80)]",
        "x = sum([a.mean() / len(a) for a in kept]) / 79 + sum(spent)",
    )
    answer = fit(source)
    assert answer["compiled"]
    assert answer["people"][0]["point"] == pytest.approx([0.75], abs=1e-4)
    client.stop_workers()
    assert fit(source) == answer  # kept code finds Numba's functions for lists in a new server


def test_compiled_code_is_held_to_the_memory_limit():
    with pytest.raises(ModelError) as caught:
        fit(with_lines("x *= np.ones(2 if x == 0.5 else 10**10)[1]"))
    assert caught.value.kind == "memory"


def files_in(folder):
    """A file that is written again has another inode."""
    return {path.name: path.stat().st_ino for path in folder.iterdir()}


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="reads /proc")
def test_a_later_command_compiles_nothing_and_a_damaged_file_is_replaced(folder):
    first = fit(BIAS)
    assert (first["compiled"], first["why_interpreted"]) == (True, None)
    written = files_in(folder)
    assert len(written) == 2  # the harness and the model
    client.stop_workers()
    assert fit(BIAS) == first
    assert files_in(folder) == written
    [worker] = client._idle
    assert "/numba/" not in Path(f"/proc/{worker.pid}/maps").read_text()

    client.stop_workers()
    one, other = folder.iterdir()
    whole = one.read_bytes()
    other.write_bytes(whole)
    one.write_bytes(whole[:-100])
    assert fit(BIAS) == first
    assert one.read_bytes() != whole[:-100] and other.read_bytes() != whole


def test_code_serves_only_its_own_layout():
    source = with_lines("x = x * task.scale")
    for scale in (0.8, 1.0):
        layout = Layout(LAYOUT.width, LAYOUT.fields, LAYOUT.choices, {"scale": scale})
        assert fit(source, layout)["people"][0]["point"] == pytest.approx([0.75 / scale], abs=1e-4)


def test_a_folder_that_cannot_be_made_costs_nothing_but_time(folder):
    folder.parent.write_text("a file in its way")
    assert fit(BIAS)["compiled"]
    code_cache.write(folder, "key", b"code")
    assert code_cache.read(folder, "key") == b"code"


def test_the_folder_is_bounded_and_loses_what_was_used_longest_ago(folder, monkeypatch):
    monkeypatch.setattr(code_cache, "MAX_FOLDER_BYTES", 2500)
    for key in "ab":
        code_cache.write(folder, key, bytes(1000))
    for path in folder.iterdir():
        os.utime(path, (0, 0))
    code_cache.read(folder, "a")
    code_cache.write(folder, "c", bytes(1000))
    monkeypatch.setattr(code_cache, "_remembered", {})
    assert [key for key in "abc" if code_cache.read(folder, key)] == ["a", "c"]
    monkeypatch.setattr(code_cache, "toolchain", lambda: "another processor")
    assert code_cache.read(folder, "a") is None
