"""The stages that only generate or join tables must start quickly."""

import sys

from conftest import tool


def test_the_stages_module_loads_neither_torch_nor_mlflow():
    code = (
        "import sys, cogsmith.study.stages.arithmetic; "
        "print(sorted({'torch', 'mlflow'} & set(sys.modules)))"
    )
    assert tool(sys.executable, "-c", code, check=True).stdout.strip() == "[]"
