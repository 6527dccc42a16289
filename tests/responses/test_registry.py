"""What the files of every family of responses must keep to."""

import ast
import re
import sys
from collections import Counter

import pytest
from conftest import copy_of_package, edit, tool

from cogsmith.code_hashes import PACKAGE
from cogsmith.syntax import parse_code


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


@pytest.mark.slow
def test_a_changed_density_outdates_compiled_code_and_fits():
    source = copy_of_package("elsewhere")
    code = (
        "from cogsmith.engine.compiler.code_cache import toolchain; print(toolchain()); "
        "from cogsmith.study.stamps import stage_stamps; print(stage_stamps()['compare'])"
    )

    def hashes():
        return tool(sys.executable, "-c", code, check=True, PYTHONPATH=str(source)).stdout

    before = hashes().splitlines()
    edit(source / "cogsmith/responses/wiener.py", "8.0", "9.0")
    assert not set(before) & set(hashes().splitlines())
