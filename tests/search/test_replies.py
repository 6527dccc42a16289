import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cogsmith.models import contract
from cogsmith.search.proposers.edits import (
    Edit,
    EditGuide,
    guide_declaration,
    plain_lines,
    plan_edits,
)
from cogsmith.search.proposers.replies import models_in
from cogsmith.tasks.coder import layout_of
from cogsmith.tasks.task import BUILT_IN
from cogsmith.tasks.task_file import read_task_file

MODELS = [
    f"def model_{i}(\n    task, x=(0, {i + 1})\n):\n    y = x\n\n    task.choose((y, 1 - y))\n"
    for i in range(3)
]
PROSE = st.sampled_from(
    ["", "Here is one:", "**Model 2** (uses `def`)", "# Heading", "1. It's good.", "print(3)"]
)
WRAPPERS = st.sampled_from(
    ["```python\n{}```", "```\n{}\n```", "{}", "```py\nimport os\n\n{}\nfit()\n```", "~~~\n{}~~~"]
)


@given(
    st.lists(st.tuples(PROSE, WRAPPERS, st.sampled_from(["", "   "])), min_size=1, max_size=3),
    st.booleans(),
)
def test_every_model_is_found_whatever_surrounds_it(parts, crlf):
    reply = "<think>def draft(task):\n    pass</think>" + "\n".join(
        f"{prose}\n{textwrap.indent(wrapper.format(model), indent)}\nThat is all."
        for (prose, wrapper, indent), model in zip(parts, MODELS, strict=False)
    )
    assert models_in(reply.replace("\n", "\r\n" if crlf else "\n")) == MODELS[: len(parts)]


@given(
    st.lists(
        st.sampled_from(["def f(task", "):", "\n", "    ", "```", "x", "\0", "'''", "def g("])
    ).map("".join)
)
def test_any_text_gives_only_functions_of_task(reply):
    *earlier, last = models_in(f"{reply}\n```python\n{MODELS[0]}```")
    assert last == MODELS[0]
    assert len(earlier) <= reply.count("def f(task")
    assert all("def f(task" in source for source in earlier)


@pytest.mark.parametrize(
    ("reply", "found"),
    [
        ("def f(task):\n    x = (\nSorry.", ["def f(task):\n    x = (\n"]),  # for its repair
        ("def f(task):\n    pass\n\ndef f(task):\n    pass", ["def f(task):\n    pass\n"]),
        ("def f(task):\n\xa0\xa0\xa0\xa0pass", ["def f(task):\n    pass\n"]),
        ("def f(tasks):\n    pass", []),
        ("<think>def f(task):\n    pass", []),
        ("<thought>\ndef draft(task):\n    pass\n</thought>", []),
    ],
)
def test_what_counts_as_a_model(reply, found):
    assert models_in(reply) == found


def test_a_model_takes_only_its_own_helpers():
    reply = "def a():\n    return b()\ndef b():\n    return 1\n"
    reply += "def c():\n    return 2\ndef m(task):\n    a()\n"
    assert models_in(reply) == [
        "def a():\n    return b()\n\n\ndef b():\n    return 1\n\n\ndef m(task):\n    a()\n"
    ]


TEMPLATE = (BUILT_IN / "learning_full" / "template.py").read_text()
LAYOUT = layout_of(read_task_file(BUILT_IN / "learning_full" / "task.yaml"))
INDENT = " " * 8


def follow(site, *lines):
    """Types the lines a character at a time. Returns the first final verdict, and the model."""
    edit = Edit("gamma", plain_lines(TEMPLATE, "gamma=(0, 1)"), site, INDENT)
    guide, reply = EditGuide(edit, LAYOUT, ()), edit.prefill
    for line in [*lines, "z"]:
        depth = len(line) - len(line.lstrip())
        for piece in [f"\n{INDENT[1:]}{' ' * depth}", f" {line.lstrip()[0]}", *line.lstrip()[1:]]:
            reply += piece
            if (verdict := guide(reply)) != "continue":
                return verdict, edit.splice(reply)
    raise AssertionError("the guide never decided")


@pytest.mark.parametrize(
    ("site", "lines", "n_lines"),
    [
        (5, ["values *= gamma"], 6),
        (4, ["values[choice] += gamma * task.forgone"], 5),
        (3, ["choice = task.choose(softmax(gamma * values))"], 5),
        (5, ["if task.reward > 0:", "    values *= gamma"], 7),
        (5, ["if task.reward > 0:", "    values *= gamma", "else:", "    values -= gamma"], 9),
    ],
)
def test_sound_edits_are_inserted_or_replace_their_line(site, lines, n_lines):
    verdict, source = follow(site, *lines)
    assert verdict == "done"
    assert list(contract.check(source, LAYOUT)) == ["learning_rate", "beta", "gamma"]
    assert (len(source.splitlines()), lines[-1] in source) == (n_lines, True)


@pytest.mark.parametrize(
    ("site", "line"),
    [
        (5, "values *= 0.9"),
        (5, "gamma = 0.9"),
        (5, "values *= gamma * delta"),
        (5, "values *= gamma * np.random.rand()"),
        (5, "values *= gamma[0]"),
        (5, "values[task.forgone] *= gamma"),
        (5, "choice = task.choose(softmax(gamma * values))"),
        (3, "values *= gamma * task.reward"),
    ],
)
def test_unsound_edits_are_stopped_at_the_token(site, line):
    assert follow(site, line)[0] == "redo_token"


@pytest.mark.parametrize(
    ("written", "verdict"),
    [
        (" decay=(0, 1)", "done"),
        (" decay=(-", "continue"),
        (" decay=0", "redo_token"),
        (" beta=", "redo_token"),
        (" decay=(1, 0)", "redo_token"),
        (" reward_", "continue"),
        (" reward_bias", "redo_token"),
    ],
)
def test_declarations(written, verdict):
    assert guide_declaration("", {"beta"}, {"reward_bias"}, written) == verdict


def test_ignored_inputs_are_offered_only_once_revealed():
    edits = plan_edits(TEMPLATE, ["gamma=(0, 1)"], LAYOUT, 12, seed=0)
    assert [edit.target for edit in edits] == ["gamma"] * 8 + ["task.forgone"] * 4
    assert all(edit.steps_taken() == 1 for edit in edits[8:])
