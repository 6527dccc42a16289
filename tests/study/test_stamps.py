"""Which stages a change to the package puts out of date."""

import json
import sys

import pytest
from conftest import copy_of_package, edit, tool

from cogsmith.study.stamps import stage_stamps

SEARCHES = {"search", "rate_search", "vary_search", "generate"}
SECTIONS = {"population_report", "choice_report", "gecco_report", "rates_report", "controls_report"}


@pytest.fixture
def package():
    return copy_of_package("elsewhere") / "cogsmith"


def out_of_date(package):
    code = (
        "import json, cogsmith.study.stamps as s; "
        f"assert s.__file__.startswith({str(package)!r}); print(json.dumps(s.stage_stamps()))"
    )
    result = tool(sys.executable, "-c", code, check=True, PYTHONPATH=str(package.parent))
    return {name for name, x in json.loads(result.stdout).items() if x != stage_stamps()[name]}


def test_a_path_comments_litter_and_a_moved_file_change_nothing(package):
    for path in package.rglob("*.py"):
        if (path.parent / "__init__.py").exists():
            text = path.read_text().replace('"""', '"""Reworded. ', 1)
            text = text.replace("search.proposers.replies", "search.answers")
            path.write_text(f"# A comment.\n\n{text}", newline="\r\n")
    edit(package / "fits/people.py", "def fit_model", "def unused(): ...\ndef fit_model")
    (package / "search/proposers/replies.py").rename(package / "search/answers.py")
    edit(package / "tasks/builtin/planning/task.yaml", "trial:", "# A comment.\ntrial:")
    for name in (".DS_Store", "._task.yaml", "template.pyc"):
        (package / "tasks/builtin/planning" / name).write_bytes(b"\xff")
    assert out_of_date(package) == set()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "old", "new", "stages"),
    [
        (
            "papers/arithmetic_gpt/network/trainer.py",
            "0.04, 0.6",
            "0.05, 0.6",
            {"pretrain", "pretrain_again"},
        ),
        ("search/proposers/llm.py", "_MAX_SETS_LISTED = 30", "_MAX_SETS_LISTED = 3", SEARCHES),
        (
            "models/library/mechanisms/1_learning.yaml",
            "[0, 20]",
            "[0, 30]",
            {"prepare_task", "search", "rate_search"},
        ),
        ("study/stages/searches.py", '"mechanisms.csv"', '"other.csv"', SEARCHES),
        ("study/stages/arithmetic.py", '{"tokens": tokens}', "{}", {"equations"}),
        ("report/page.html", "<h1", "<h2", {"report"}),
        ("report/sections.py", '"summary.txt"', '"other.txt"', SECTIONS),
        ("tasks/builtin/planning/models/hybrid.py", "(0, 1)", "(0, 2)", {"prepare_task"}),
    ],
)
def test_a_change_reruns_just_the_stages_that_it_reaches(package, file, old, new, stages):
    edit(package / file, old, new)
    assert out_of_date(package) == stages


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("optimiser.py", "ROUNDS = 3", "ROUNDS = 4"),  # reached through another process
        ("optimiser.py", "weight = 1 + scale", "weight = 2 + scale"),
        ("harness.py", "tape.RAISED, 0.0", "tape.RAISED, 1.0"),
        (
            "compiler/numba_model.py",
            "1.0 if gap == 0",
            "2.0 if gap == 0",
        ),  # through Numba's registry
    ],
)
def test_code_that_only_the_sandbox_runs_counts_for_whatever_fits(package, file, old, new):
    edit(package / "engine" / file, old, new)
    stale = out_of_date(package)
    assert stale >= SEARCHES | {"compare", "recover", "rate_compare"}
    assert not stale & {"pretrain", "probe", "prepare"}
